"""Some operators take a faster route on long columns. It gives what a single row gets."""

import numpy as np
import polars as pl
import pytest
from support.engines import assert_rows_equal

import featwright as fw

ROWS = 40_000
PARTS = ["year", "month", "week", "day", "day_of_year", "weekday", "hour", "minute", "second"]


def assert_as_single_rows(step, table):
    some = np.linspace(0, ROWS - 1, 400).astype(int)
    features = step.fit_transform(table)[some]
    assert_rows_equal(features.to_dicts(), [step.transform_row(row) for row in table[some].to_dicts()])


@pytest.mark.parametrize("years", [2, 900], ids=["few days", "many days"])
@pytest.mark.parametrize("unit", ["us", "ms"])
def test_parts_of_dates_on_both_sides_of_1970(years, unit):
    rng = np.random.default_rng(0)
    ticks = pl.Series(rng.integers(-years, years, ROWS) * 31_557_600 * 10**6 + rng.integers(0, 3 * 10**13, ROWS))
    moments = ticks.set(pl.Series(rng.random(ROWS) < 0.1), None).cast(pl.Datetime("us")).dt.cast_time_unit(unit)
    assert_as_single_rows(fw.DateParts("when", PARTS), moments.to_frame("when"))


@pytest.mark.parametrize("edges", [[], [0, 3, 4], list(range(30))], ids=len)
@pytest.mark.parametrize("closed", ["right", "left"])
def test_bins_of_values_on_their_edges(edges, closed):
    values = pl.Series([None, *range(-2, 9)] * (ROWS // 12 + 1))
    assert_as_single_rows(fw.Bin("x", edges=edges, closed=closed), values.to_frame("x"))
