"""Values that break naive prefix sums, and the shapes of time that take paths of their own."""

import datetime as dt
import statistics

import numpy as np
import polars as pl
import pytest
from support.engines import on_both_engines

import featwright as fw


def own_past(table, **options):
    return fw.Related("past", table, time="t", at="t", **options)


def test_a_huge_value_outside_the_window_leaves_no_trace():
    table = pl.DataFrame({"t": range(6), "x": [1e300, -1e17, 0.1, 0.2, 0.3, 0.0]})
    result = on_both_engines(fw.Aggregate(own_past(table), "x", ["sum", "std"], 3).fit(table), table)
    assert result.row(-1)[2:] == pytest.approx((0.6, 0.1), rel=1e-14)


def test_the_spread_of_nearly_equal_values_is_exact():
    values = [1e9 + step for step in (0.001, 0.002, 0.004)] + [0.1] * 4
    table = pl.DataFrame({"t": range(7), "x": values})
    result = on_both_engines(fw.Aggregate(own_past(table), "x", "std", 3).fit(table), table)["past_x_std_3"]
    assert (result[3], result[6]) == (pytest.approx(statistics.stdev(values[:3]), rel=1e-12), 0)


def test_long_ids_and_dates_keep_every_digit():
    table = pl.DataFrame({"t": [1, 2], "id": [2**62 + 1, 0], "when": [dt.datetime(9999, 1, 1, 0, 0, 0, 1), None]})
    assert on_both_engines(fw.AsOfJoin(own_past(table)).fit(table), table).row(1)[3:] == table.row(0)[1:]


@pytest.mark.parametrize("delay", [0, 3])
def test_a_regular_panel_with_ragged_ends_equals_shift_and_rolling(delay):
    rng = np.random.default_rng(0)
    table = pl.DataFrame([(k, t) for k in range(9) for t in range(-k, 2 * k + 1)], ["k", "t"], orient="row")
    table = table.with_columns(x=rng.normal(size=len(table)))
    past, known = own_past(table, on="k", delay=delay), pl.col("x").shift(max(delay, 1))
    result = fw.Recipe([fw.Lag(past, "x"), fw.Aggregate(past, "x", "max", 4)]).fit_transform(table)
    expected = table.select(last=known.over("k"), top=known.rolling_max(4, min_samples=1).over("k"))
    assert result[:, 3:].rows() == expected.rows()


def test_many_keys_with_times_thousands_of_years_apart():
    ends = [dt.datetime(1, 1, 2), dt.datetime(9999, 1, 1)]
    table = pl.DataFrame({"k": np.repeat(range(100), 3), "t": [ends[1], dt.datetime(2020, 1, 1), ends[0]] * 100})
    result = fw.Aggregate(own_past(table, on="k"), statistics="count").fit_transform(table)
    assert result["past_count"].to_list() == [2, 1, 0] * 100
