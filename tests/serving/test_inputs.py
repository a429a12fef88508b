"""Which input columns a table of predictions starts with."""

import duckdb
import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from support.training import quick

import featwright as fw


def test_predictions_without_an_id_name_the_keys_and_time_of_their_history():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"shop": list("abcdef") * 40, "week": np.arange(240) // 6, "x": rng.normal(size=240)})
    visits = rows.select("shop", day="week", count=rng.normal(size=240))
    rows = rows.with_columns(y=visits["count"].shift(6, fill_value=0) + rng.normal(0, 0.1, 240))
    run = quick(rows, time="week", related=[fw.Related("visits", visits, on="shop", time="day")], discover=True)
    new = rows.drop("y").tail(12)
    predictions = run.predictions(new)
    assert_frame_equal(predictions, new.select("shop", "week", y=run.predict(new)))
    assert_frame_equal(run.predictions(new.lazy()).collect(), predictions)
    database = duckdb.connect().register("new", new).register("visits", visits)
    assert_frame_equal(database.sql(run.to_sql("new")).pl(), predictions)
    assert run.predictions(new, keep=["x", "week"]).columns == ["shop", "week", "x", "y"]
