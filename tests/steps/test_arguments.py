"""Plausible arguments and combinations of steps, which must neither leak nor give a wrong result silently."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.engines import applied, on_both_engines

import featwright as fw

RNG = np.random.default_rng(0)
NOISE = pl.DataFrame({"x": RNG.normal(size=200), "y": RNG.normal(size=200)})


class TestLeaks:
    def test_the_earliest_rows_are_not_filled_from_their_own_target(self):
        table = pl.DataFrame(
            {"t": range(2_000), "k": [f"k{i % 1_000}" for i in range(2_000)], "y": RNG.normal(size=2_000)}
        )
        steps = [fw.TargetEncode("k", suffix="_t", smoothing=1), fw.Impute("k_t", "mean", by="k")]
        earliest = fw.Recipe(steps, time="t").fit_transform(table, "y")["k_t"][:40]
        assert earliest.null_count() == 0
        assert earliest.n_unique() == 1

    def test_what_is_made_from_a_trees_bins_is_no_key_for_the_target(self):
        with pytest.raises(fw.ColumnError, match="'x' was made with the target"):
            fw.Recipe([fw.Bin("x", "tree"), fw.Scale("x"), fw.TargetEncode("x")]).fit(NOISE, "y")
        assert fw.Recipe([fw.Bin("x", "tree", bins=3), fw.OneHot("x")]).fit_transform(NOISE, "y").width == 3

    @pytest.mark.parametrize("y", [NOISE["y"].to_numpy(), NOISE["y"].to_list(), NOISE["y"].exp()])
    def test_the_target_left_in_the_table_is_removed(self, y):
        assert fw.Scale().fit_transform(NOISE, y).columns == ["x"]

    def test_only_out_of_fold_values_are_refused_as_a_group_statistic(self):
        table, mean = NOISE.with_columns(k=pl.Series(["a", "b"] * 100)), fw.GroupStat("x", by="k", name="mean")
        assert fw.Recipe([fw.Bin("x", "tree"), mean]).fit_transform(table, "y")["mean"].n_unique() == 2
        with pytest.raises(fw.ColumnError, match="can't be aggregated by group"):
            fw.Recipe([fw.TargetEncode("x"), mean]).fit(table, "y")


class TestAmounts:
    @pytest.mark.parametrize(
        "texts",
        [
            ["12.5 kg", "1,234.5kg", "1,200 kg", "-3 kg"],
            ["12,5 kg", "1.234,5 kg", "1.200kg", "-3 kg"],
            ["12,5 kg", "1 234,5 kg", "1\u00a0200 kg", "-3 kg"],
        ],
    )
    def test_the_decimal_mark_is_learnt(self, texts):
        step = fw.ReadNumber("x")
        assert applied(step, {"x": texts})["x_amount"] == [12.5, 1234.5, 1200, -3]
        assert step.transform_row({"x": texts[2]})["x_amount"] == 1200
        assert applied(fw.ReadNumber("x", "unit"), {"x": texts})["x_unit"] == ["kg"] * 4

    def test_or_given(self):
        assert applied(fw.ReadNumber("x", decimal=","), {"x": ["1,200 kg"]})["x_amount"] == [1.2]

    def test_discovery_keeps_the_decimals(self):
        weights = RNG.uniform(0, 3, 200).round(2)
        table = pl.DataFrame({"w": [f"{w:.2f} kg".replace(".", ",") for w in weights]})
        assert fw.AutoFeatures().fit_transform(table)["w_amount"].to_list() == weights.tolist()


class TestDates:
    def test_dates_in_text_are_found(self):
        table = {"when": ["2020-01-05", "2021-02-03"], "town": ["Ely", "Rye"]}
        assert applied(fw.DateParts(parts="year"), table) == table | {"when_year": [2020, 2021]}

    @pytest.mark.parametrize("spelling", ["01/{:02}/2020", "{:02}/01/2020", "{:02}.01.2020"])
    def test_monthly_dates_are_not_a_few_days_of_january(self, spelling):
        with pytest.warns(fw.FeatwrightWarning, match="day first or month first"):
            made = fw.DateParts("x", "month").fit_transform({"x": [spelling.format(month) for month in range(1, 13)]})
        assert made["x_month"].to_list() == list(range(1, 13))

    def test_looked_up_dates_are_saved(self, tmp_path):
        moment = dt.datetime(2020, 1, 2, 3, 4, 5, 6)
        table = pl.DataFrame({"d": [moment, None, dt.datetime(2019, 1, 1)], "g": ["a", "a", "b"]})
        fw.Impute("d", "mode", by="g").fit(table).save(tmp_path / "recipe.json")
        assert on_both_engines(fw.load(tmp_path / "recipe.json"), table)["d"][1] == moment


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (fw.Ordinal("size", order={"Size": ["s", "m"]}), "no column 'Size'. Did you mean 'size'"),
        (fw.Ordinal("size", "target", unseen=-7), "unseen doesn't go with"),
        (fw.LinearScore(parts=["sise"]), "no column 'sise'"),
    ],
)
def test_no_argument_is_ignored(step, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        step.fit(NOISE.with_columns(size=pl.Series(["s", "m"] * 100)), "y")


def test_given_words_may_have_punctuation():
    made = applied(fw.Tokens("x", words=["e-mail", "Don't"]), {"x": ["By E-mail.", "I don't know", "mail"]})
    assert list(made.values())[1:] == [[1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(("table", "target"), [(np.eye(3), "x2"), (pd.DataFrame(np.eye(3)), "2")])
def test_the_target_by_name_in_tables_without_names(table, target):
    X, y = fw.Scale().prepare(table, target)
    assert (X.shape, list(y)) == ((3, 2), [0, 0, 1])


def test_only_the_first_column_is_taken_for_a_row_counter():
    table = pl.DataFrame({"row": range(100), "size": RNG.permutation(100), "x": RNG.normal(size=100)})
    assert fw.Recipe([fw.Drop("row"), fw.AutoFeatures()]).fit_transform(table).columns == ["size", "x"]
    assert fw.AutoFeatures().fit_transform(table).columns == ["size", "x"]
    assert fw.AutoFeatures(not_ids="row").fit_transform(table).columns == table.columns


@pytest.mark.parametrize("levels", [3, 300, 20_000])
def test_long_columns_of_text_are_counted_exactly(levels):
    words = pl.Series([None, *(f"level {i}" for i in range(levels))])[RNG.zipf(1.3, 300_000) % levels]
    table = words.to_frame("x")
    counts = fw.CountEncode(min_count=1).fit_transform(table)["x"]
    assert counts.to_list() == table.select(pl.len().over("x"))["len"].to_list()


def test_categories_that_look_the_same_are_the_same():
    trained, later = {"x": ["São Paulo", "Zu\u0308rich", "Rye"]}, {"x": ["Sa\u0303o\u00a0Paulo", "zürich", "Zurich"]}
    assert applied(fw.Ordinal("x"), trained, later)["x"] == [1, 2, -1]
