"""Ids, leaks and dropped columns stay out of a run, and the summary says truly what was left out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.training import quick, summary_of, table

import featwright as fw

DATA = table("binary", 120)
LEAKY = DATA.with_columns(after=pl.col("y").replace({"yes": "paid", "no": "lost"}))


def linear(data, **options):
    return quick(data, models="linear", **options)


def sources(recipe):
    return {name for names in recipe.describe()["sources"] for name in names}


@pytest.mark.parametrize("options", [{}, {"drop": "after"}, {"test": DATA.drop("y")}])
def test_selectors_see_nothing_that_is_set_aside(options):
    run = linear(LEAKY, recipe=[fw.OneHot(), fw.Scale(suffix="_scaled")], **options)
    assert sources(run.recipe) == {"x", "colour"}


def test_a_step_may_name_a_dropped_column_which_selectors_still_pass_over():
    data = DATA.with_columns(code=pl.format("{}-{}", pl.col("row_id") % 3, pl.col("row_id") % 7))
    run = linear(data, drop="code", recipe=[fw.DateParts(), fw.OneHot(), fw.Extract("code", "^(.)", name="deck")])
    made = [row["feature"] for row in run.recipe.describe().to_dicts() if "code" in row["sources"]]
    assert made
    assert all(name.startswith("deck") for name in made)


def test_a_step_may_drop_a_copy_of_the_target_but_not_use_it():
    assert "It was left out" in summary_of(linear(LEAKY, recipe=[fw.Drop("after")]))
    with pytest.raises(fw.DataError, match=r"'after'.*restates"):
        linear(LEAKY, recipe=[fw.OneHot("after")])


def test_a_saved_recipe_leaves_them_out_when_it_is_refitted(tmp_path):
    run = linear(LEAKY, out=tmp_path)
    assert fw.load(tmp_path / "recipe.json").fit_transform(LEAKY, "y").columns == run.recipe.transform(LEAKY).columns


def test_only_the_id_is_taken_for_a_row_counter():
    data = DATA.with_columns(size=pl.col("row_id").shuffle(0) + 50, shop_id=pl.col("row_id").shuffle(1))
    data = data.select("row_id", "size", "x", "shop_id", "y")
    assert sources(linear(data).recipe) == {"size", "x"}
    assert sources(linear(data, use="size,shop_id").recipe) == {"size", "shop_id"}


def test_a_copy_of_the_target_does_not_hide_another_leak():
    data = LEAKY.with_columns(note=pl.format("{} {}", "after", "row_id")).drop("colour")
    run = linear(data, recipe=[fw.Extract("note", "^([a-z]+)", name="word")])
    assert run.metrics["suspected_leaks"] == ["after", "note"]


def test_the_summary_names_the_step_that_dropped_a_column():
    run = linear(DATA.with_columns(unit=1), recipe=[fw.Drop("colour")])
    assert "colour (by your Drop) and unit (nothing to learn from)" in summary_of(run)


def test_the_summary_doubts_a_discovered_recipe_and_features_that_did_not_help():
    a, b = np.random.default_rng(0).uniform(1, 5, (2, 200))
    data = pl.DataFrame({"a": a, "b": b, "y": a / b + np.random.default_rng(1).normal(0, 0.3, 200)})
    run = linear(data, discover=True, validation=data.with_columns(y=pl.col("a") / 2.5 - pl.col("b") / 2 + 1.5))
    assert "Discovered features didn't help" in summary_of(run)
    assert run.recipe.describe()["feature"].to_list() == ["a", "b"]
    assert run.score["rmse"] < run.metrics["with_discovery"]["rmse"]
    assert "discovered with a target" not in summary_of(run)
    assert "discovered with a target" in summary_of(linear(data, recipe=linear(data, discover=True).recipe))


def test_digits_in_a_long_pandas_table_stay_numbers():
    digits = np.arange(50_001) % 300
    data = pd.DataFrame({"n": digits.astype(str), "y": np.random.default_rng(0).normal(digits, 100)})
    run = quick(data, models="baseline")
    assert run.recipe.transform({"n": ["1000"]}).row(0) != run.recipe.transform({"n": ["2000"]}).row(0)
