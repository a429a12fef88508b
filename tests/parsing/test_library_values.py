"""Values from other libraries mean the same in a frame and in a row."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.engines import assert_rows_equal, on_both_engines

import featwright as fw


def assert_rows_match_frame(fitted, frame):
    rows = [fitted.transform_row(row) for row in frame.to_dict("records")]
    assert_rows_equal(rows, pl.DataFrame(fitted.transform(frame)).to_dicts())
    return rows


@pytest.mark.parametrize(
    "column",
    [
        pd.cut([1, 2, 9, np.nan], [0, 5, 10]),
        pd.arrays.IntervalArray.from_tuples([(0, 5), (0, 5), (5, 10), None]),
        pd.PeriodIndex(["2020-01", "2020-01", "2020-02", None], freq="M"),
        [dt.time(9, 30), dt.time(9, 30), dt.time(9, 30, 0, 250), None],
    ],
    ids=["cut", "intervals", "periods", "times"],
)
def test_intervals_periods_and_times_of_day_are_categories(column):
    frame = pd.DataFrame({"x": column})
    rows = assert_rows_match_frame(fw.CountEncode("x").fit(frame), frame)
    assert [row["x"] for row in rows] == [2, 2, 1, 1]


def test_a_polars_time_of_day_is_text():
    table = pl.DataFrame({"x": [dt.time(9, 30), dt.time(0, 0, 1, 500_000), None]})
    made = on_both_engines(fw.Derive({"seconds": "clock(x)"}).fit(table), table)
    assert made.rows() == [("09:30:00", 34_200), ("00:00:01.500000", 1.5), (None, None)]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_durations_are_seconds(unit):
    waits = [dt.timedelta(minutes=1), dt.timedelta(seconds=-1.5), None, dt.timedelta(days=2)]
    table = pl.DataFrame({"wait": waits}, schema={"wait": pl.Duration(unit)})
    fitted = fw.Impute(fw.numeric(), "median").fit(table)
    assert on_both_engines(fitted, table)["wait"].to_list() == [60, -1.5, 60, 172_800]
    assert_rows_match_frame(fitted, table.to_pandas())
    assert [fitted.transform_row({"wait": np.timedelta64(n, "h")})["wait"] for n in (2, "NaT")] == [7_200, 60]


def test_a_row_may_have_the_integer_labels_of_its_pandas_frame():
    frame = pd.DataFrame([[1.0, 5.0], [3.0, 7.0]])
    fitted = fw.Scale(fw.numeric(), "standard").fit(frame)
    assert assert_rows_match_frame(fitted, frame)[0] == fitted.transform_row(frame.iloc[0]) == {"0": -1, "1": -1}
    with pytest.raises(fw.ColumnError, match="no column '1'"):
        fitted.transform_row({0: 1.0})


@pytest.mark.parametrize(
    "values",
    [np.arange(1, 1001) * scale for scale in (1e-300, -1e-20, 5e-324, 1, 0.1, 1e19, -1e300)]
    + [np.arange(1000) + 2**62, np.arange(1000, dtype=np.uint64) * 2**54 + 1],
    ids=lambda values: str(values[0]),
)
def test_the_hash_tells_numbers_of_any_size_apart(values):
    table = pl.DataFrame({"x": values})
    hashes = on_both_engines(fw.Derive({"h": "hash(x, 0, 2000000000)", "fold": "hash(x, 0, 5)"}).fit(table), table)
    assert hashes["h"].n_unique() == 1000
    assert hashes["fold"].value_counts()["count"].is_between(150, 250).all()


@pytest.mark.parametrize(("offset", "clock"), [("+05:30", (16, 30)), ("+03:30", (14, 30)), ("-08:00", (3, 0))])
def test_a_fixed_offset_is_a_zone(tmp_path, offset, clock):
    instants = pd.to_datetime(pd.Series(["2021-06-01T11:00:00Z"]))
    frame = pd.DataFrame({"t": instants.dt.tz_convert(dt.datetime.strptime(offset, "%z").tzinfo)})
    frame.to_parquet(tmp_path / "t.parquet")
    forms = [frame, pa.table(frame), frame.to_dict("records"), fw.read(tmp_path / "t.parquet")]
    recipe = fw.Recipe([fw.DateParts("t", ["hour", "minute"]), fw.Drop("t")])
    for training in forms:
        recipe.fit(training)
        for new in [*forms, {"t": instants}, {"t": ["2021-06-01T11:00:00Z"]}]:
            assert pl.DataFrame(recipe.transform(new)).row(0) == clock
        assert tuple(recipe.transform_row({"t": instants[0]}).values()) == clock
    assert fw.DateParts("t", "hour", zone="UTC").fit_transform(frame)["t_hour"][0] == 11


@pytest.mark.parametrize("width", [2, 4])
def test_an_array_must_be_as_wide_as_in_training(width):
    with pytest.raises(fw.ColumnError, match=f"{width} (columns|features)"):
        fw.Scale().fit(np.eye(3)).transform(np.ones((2, width)))


def test_an_absent_column_is_named_beside_all_that_are_there():
    recipe = fw.Keep(["age", "name"]).fit({"age": [1], "name": ["a"]})
    with pytest.raises(fw.ColumnError, match=r"no column 'name'\. It has 2 columns: 'id' and 'age'\."):
        recipe.transform({"id": [1], "age": [1]})
