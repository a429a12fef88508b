"""Warnings about new rows of a table that is forecast from its own past."""

import datetime as dt
import warnings

import numpy as np
import polars as pl
import pytest
from support.training import quick

import featwright as fw


def test_the_calendar_alone_causes_no_warning():
    months = pl.date_range(dt.date(2018, 4, 1), dt.date(2023, 10, 1), "1mo", eager=True).alias("month")
    table = months.to_frame().join(pl.DataFrame({"shop": [f"s{i}" for i in range(40)]}), how="cross")
    table = table.with_columns(y=np.random.default_rng(0).normal(size=len(table)))
    past, future = table.filter(pl.col("month") <= dt.date(2023, 3, 1)), table.tail(80).drop("y")
    recipe = [fw.Aggregate("past", "y", ["count", "mean"]), fw.Drop(["month", "shop"])]
    run = quick(past, time="month", entity="shop", horizon="181d", recipe=recipe, models="linear")
    september, october = future.head(40), future.tail(40)  # 184 and 214 days after the last row
    with warnings.catch_warnings(action="error"):
        run.predict(september)
    assert any(column["shifted"] for column in run.drift(september).columns())
    with pytest.warns(fw.FeatwrightWarning, match="horizon is 181d"):
        run.predict(october)
