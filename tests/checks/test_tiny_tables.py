"""The search for structure on tables too small to show any."""

import datetime as dt

import polars as pl

import featwright as fw


def test_a_few_rows_with_a_date_each_are_no_panel():
    days = [dt.date(2000, 1, day) for day in range(1, 16)]
    table = pl.DataFrame({"a": [0.0, None, None] * 5, "day": days, "y": [0.0, 1.5, 4.0] * 5})
    assert fw.explore(table, "y", test=table).data["group"] is None
