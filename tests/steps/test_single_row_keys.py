"""By default no step stores a key that one training row alone has. Such a key acts as an unseen one."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone

import featwright as fw

pytestmark = pytest.mark.filterwarnings("ignore:.*(occur in one training row|get a column)")

STEPS = [
    fw.TargetEncode("email"),
    fw.TargetEncode("email", smoothing=5),
    fw.TargetEncode(["email", "shop"], cross=True),
    *(fw.Ordinal("email", method) for method in ("sorted", "first_seen", "count", "target")),
    *(fw.CountEncode("email", method) for method in ("count", "share", "others")),
    fw.OneHot("email", max_levels=1_000),
    fw.BinaryEncode("email"),
    fw.GroupRare("email", max_levels=1_000),
    fw.GroupStat("spent", by="email"),
    fw.Impute("spent", "mean", by="email"),
    fw.Impute("email", "random"),
    fw.Tidy("email"),
]


def customers(singles, repeated):
    emails = [f"alone{i}@example.org" for i in range(singles)] + [f"often{i}@example.org" for i in range(repeated)] * 3
    rng, rows = np.random.default_rng(0), len(emails)
    return pl.DataFrame(
        {"email": emails, "shop": ["north"] * rows, "spent": rng.random(rows), "y": rng.normal(size=rows)}
    )


def saved(step, table, tmp_path):
    step.fit(table, "y").save(tmp_path / "recipe.json")
    return (tmp_path / "recipe.json").read_text()


@pytest.mark.parametrize("step", [*STEPS, fw.LinearScore(["email", "spent"], parts=["email"])], ids=repr)
@pytest.mark.parametrize(("singles", "repeated"), [(300, 300), (1, 8)])
def test_a_single_row_key_is_not_saved_and_acts_as_unseen(step, singles, repeated, tmp_path):
    text = saved(step := clone(step), customers(singles, repeated), tmp_path)
    assert "often" in text
    assert "alone" not in text
    single, unseen = (
        step.transform({"email": [email], "shop": ["north"], "spent": [None]})
        for email in ("alone0@example.org", "new@example.org")
    )
    assert_frame_equal(*(row.select(pl.all().exclude(pl.String)) for row in (single, unseen)))


@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_min_count_1_asks_for_every_key(step, tmp_path):
    assert "alone0" in saved(clone(step).set_params(min_count=1), customers(5, 8), tmp_path)


@pytest.mark.parametrize(
    "step", [fw.Impute("email"), fw.Impute("email", "mode", by="shop"), fw.GroupRare("email", "commonest")], ids=repr
)
def test_the_mode_of_values_that_never_repeat_is_not_saved(step, tmp_path):
    assert "alone" not in saved(step, customers(50, 0), tmp_path)


def test_nor_is_that_of_a_group(tmp_path):
    table = customers(5, 8).with_columns(shop=pl.col("email").str.head(1))
    assert "alone" not in saved(fw.Impute("email", "mode", by="shop"), table, tmp_path)


def test_a_place_with_one_row_is_not_given_its_own_target():
    table = pl.DataFrame({"a": [0] * 29 + [9], "b": [0] * 29 + [9], "y": [0.5] * 29 + [30.5]})
    step = fw.LocalTarget(["a", "b"], smoothing=0).fit(table, "y")
    assert step.transform_row({"a": 9, "b": 9})["local_target"] == pytest.approx(table["y"].mean())


def test_a_toy_table_keeps_its_categories_but_not_their_targets():
    table = {"size": ["S", "M", "L"], "y": [1.5, 2.5, 8.0]}
    assert fw.Ordinal().fit_transform(table, "y")["size"].to_list() == [2, 1, 0]
    assert fw.TargetEncode().fit(table, "y").transform(table)["size"].to_list() == [4, 4, 4]
    assert fw.TargetEncode(smoothing=0).fit(table, "y").transform(table)["size"].to_list() == table["y"]


def test_a_notice_says_when_many_rows_are_affected():
    with pytest.warns(fw.FeatwrightWarning, match="300 values of 'email' .* min_count=1"):
        step = fw.CountEncode("email").fit(customers(300, 300))
    assert step.describe()["sentence"][0].endswith("or 0 if fewer than 2 rows have it.")
