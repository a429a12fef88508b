"""Like columns are converted and evaluated in blocks. Each must get exactly what it gets by itself."""

import gc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.engines import assert_rows_equal

import featwright as fw

pytestmark = pytest.mark.filterwarnings("ignore:.*goes down to")


def numbers(rows, width=50):
    """Floats and integers of several dtypes, with nulls, NaN, infinities, and columns that are constant or empty."""
    rng, columns = np.random.default_rng(rows), {}
    for i in range(width):
        floats = rng.normal(size=rows) * 10.0 ** rng.integers(-2, 5)
        floats[rng.random(rows) < (i % 3) / 10] = [np.nan, np.inf][i % 7 == 0]
        columns[f"f{i}"] = pl.Series(
            {5: np.zeros(rows), 8: np.full(rows, np.nan)}.get(i, floats), nan_to_null=i % 2 == 0
        )
        whole = pl.Series(rng.integers(-3, 9, rows)).cast([pl.Int64, pl.Int16][i % 5 == 0])
        columns[f"i{i}"] = whole.set(pl.Series(rng.random(rows) < (i % 4 == 0) / 10), None)
    return pl.DataFrame(columns)


def categories(rows, width):
    rng = np.random.default_rng(rows)
    return pl.DataFrame(
        {f"t{i}": rng.choice([*"abcdefghijklmnop"[: i % 12 + 2], None], rows).tolist() for i in range(width)}
    )


def recipes(columns):
    return {
        "fill, clip and scale": [fw.Impute(columns, indicator=True), fw.Outliers(columns), fw.Scale(columns)],
        "clip with nulls": [fw.Outliers(columns, side="upper"), fw.Scale(columns, "minmax", between=(-1, 1))],
        "log": [fw.Transform(columns, "log1p"), fw.Bin(columns)],
        "flags": [fw.Outliers(columns, action="flag"), fw.Outliers(columns, "zscore", action="missing")],
        "shared nodes": [fw.Spline(columns, "linear", knots=3)],
    }


def one_by_one(make, table, new):
    parts = [(fw.Recipe(make([name])), name) for name in table.columns]
    training = pl.concat([recipe.fit_transform(table[[name]]) for recipe, name in parts], how="horizontal")
    return training, pl.concat([recipe.transform(new[[name]]) for recipe, name in parts], how="horizontal")


@pytest.mark.parametrize("name", recipes([]))
def test_columns_in_a_block_get_what_they_get_alone(name):
    table, new, recipe = numbers(200, 12), numbers(30, 12), fw.Recipe(recipes(numbers(1, 12).columns)[name])
    alone = one_by_one(lambda columns: recipes(columns)[name], table, new)
    for found, expected in zip((recipe.fit_transform(table), recipe.transform(new)), alone, strict=True):
        assert_frame_equal(found, expected, check_exact=True, check_column_order=False)
    assert_frame_equal(recipe.transform(new[:1]), recipe.transform(new)[:1], check_exact=True)
    assert recipe.transform(new[:0]).shape == (0, alone[1].width)


@pytest.mark.parametrize("step", [fw.OneHot, fw.BinaryEncode, fw.Ordinal])
@pytest.mark.parametrize("rows", [2, 9_000])
def test_categories_in_a_block_get_what_they_get_alone(step, rows):
    table = categories(200, 30).with_columns(pl.col("t4").cast(pl.Enum([*"zfedcba"])), t5=pl.lit(None, pl.String))
    new = categories(rows, 30).with_columns(t3=pl.lit("unseen"))
    whole, alone = step(), one_by_one(lambda columns: [step(columns)], table, new)
    for found, expected in zip((whole.fit_transform(table), whole.transform(new)), alone, strict=True):
        assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("rows", [8_000, 20_000], ids=["stacked in several parts", "too long to stack"])
def test_a_table_too_large_to_hold_every_value_of(rows):
    table = numbers(rows)
    recipe = fw.Recipe(recipes(table.columns)["fill, clip and scale"])
    features = recipe.fit_transform(table)
    assert_frame_equal(features, recipe.transform(table), check_exact=True)
    assert_rows_equal(features[-5:].to_dicts(), [recipe.transform_row(row) for row in table[-5:].to_dicts()])


def test_columns_that_come_as_text_are_read_one_by_one():
    table = numbers(50)
    step, names = fw.Scale().fit(table), [f"f{i}" for i in range(10, 16)]
    new = table.with_columns(pl.col(names).fill_nan(None).cast(pl.String).replace("inf", None))
    with pytest.warns(match="1 value in 'f11'"):
        found = step.transform(new.with_columns(f11=new["f11"].scatter(0, "many")))
    assert found["f11"][0] is None
    assert_frame_equal(found[1:], step.transform(table)[1:], check_exact=True)


def test_formulas_of_two_columns_in_a_block():
    table = numbers(100, 30)
    made = fw.Derive({f"r{i}": f"(f{i} + {i}) / i{i}" for i in range(30)}).fit_transform(table)
    ratios = [((pl.col(f"f{i}") + i) / pl.col(f"i{i}")).alias(f"r{i}") for i in range(30)]
    expected = table.select(ratios).select(pl.when(pl.all().is_finite()).then(pl.all()))
    assert_frame_equal(made[expected.columns], expected)


def test_a_wide_pandas_frame_keeps_its_index_order_and_dtypes():
    table = numbers(40).with_columns(text=pl.lit("a"))
    given = table.to_pandas().set_axis([7, 7, *range(38)]).astype({"i1": "Int64"})
    step = fw.IsMissing(table.columns[:60])
    found = step.fit_transform(given)
    expected = step.transform(pl.from_pandas(given)).to_pandas().set_axis(given.index).astype({"i1": "Int64"})
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    before = given.copy()
    found.iloc[:, :50] = 0
    pd.testing.assert_frame_equal(given, before)


@pytest.mark.parametrize("order", "CF")
def test_a_wide_array_gives_a_new_array(order):
    given = np.random.default_rng(0).normal(size=(50, 40)).copy(order)
    np.testing.assert_allclose(fw.Scale().fit_transform(given), (given - given.mean(axis=0)) / given.std(axis=0))
    same = fw.Impute().fit_transform(given)
    assert (same == given).all()
    assert same.flags.writeable
    assert not np.shares_memory(same, given)


def test_the_garbage_collector_is_left_as_it_was():
    before = gc.get_threshold()
    with pytest.raises(fw.FeatwrightError):
        fw.Recipe([fw.Scale(), fw.Scale("absent")]).fit(numbers(5))
    assert gc.get_threshold() == before
