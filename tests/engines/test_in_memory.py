"""The in-memory engine has faster paths for long tables. They give what its plain ones do."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.engines import assert_rows_equal

import featwright as fw

ROWS = 260_000  # past every threshold, that of threads included


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    missing = pl.Series(rng.random(ROWS) < 0.1)

    def text(codes):
        return "k" + pl.Series(codes).cast(pl.String)

    return pl.DataFrame(
        {
            "few": text(rng.integers(0, 5, ROWS)),
            "skewed": text(rng.zipf(2, ROWS)).set(missing, None),  # with rare values that no probe sees
            "many": text(rng.integers(0, 9_000, ROWS)),
            "enum": text(rng.integers(0, 3, ROWS)).set(missing, None).cast(pl.Enum(["k0", "k1", "k2", "unused"])),
            "sparse": rng.integers(0, 5_000, ROWS) * 1_000_003,
            "x": pl.Series(rng.normal(size=ROWS)).set(missing, None),
        }
    )


def test_statistics_of_a_long_table_are_those_of_polars(table):
    keys = ["skewed", "many", "enum", "sparse"]
    counts = fw.CountEncode(keys, min_count=1).fit_transform(table)
    assert_frame_equal(counts[keys], table.select(pl.len().over(key).alias(key) for key in keys), check_dtypes=False)
    means = fw.GroupStat("x", "mean", by=["few", "many"], name="mean", min_count=1).fit_transform(table)["mean"]
    expected = table.select(pl.col("x").mean().over("few", "many")).to_series()
    assert (means - expected).abs().max() < 1e-12


def test_a_long_table_is_transformed_as_each_row_alone(table):
    steps = [
        fw.Derive({"ratio": "x / 49", "curve": "log1p(abs(x)) * sin(x)", "pair": "few + enum"}),
        fw.CountEncode(["skewed", "many", "sparse", "pair"], min_count=1),
        fw.Impute("x"),
        fw.Transform("x", "yeojohnson"),
        fw.Bin("ratio", "quantile", bins=4),
        fw.OneHot(["few", "enum"]),
        fw.Scale("x"),
    ]
    recipe = fw.Recipe(steps).fit(table[: ROWS // 10])
    # Keys of another type and in another letter case must be found too.
    new = table.with_columns(pl.col("sparse").cast(pl.UInt64), pl.col("many").str.to_uppercase())
    features = recipe.transform(new)
    assert_frame_equal(features, recipe.transform(table))
    some = np.linspace(0, ROWS - 1, 300).astype(int)
    assert_rows_equal(features[some].to_dicts(), [recipe.transform_row(row) for row in new[some].to_dicts()])
