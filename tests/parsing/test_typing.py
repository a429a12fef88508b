"""The type that a file's column gets from its values, or from the caller."""

import datetime as dt

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featwright as fw


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
        table = fw.read(path, **options)
        assert_frame_equal(fw.scan(path, **options).collect(), table, check_exact=True)
        return table

    return from_text


def lines(values):
    return "n,v\n" + "".join(f'1,"{value}"\n' for value in values)


@pytest.mark.parametrize("copies", [1, 1_500])
@pytest.mark.parametrize(
    "values", [["12E3", "7E10", "4E999"], ["1234", "7E10"], ["512e4", "77"], ["1.1", "1.10"], ["3.9", "3.10", "3.11"]]
)
def test_codes_and_versions_stay_text(read, values, copies):
    assert read(lines(values * copies))["v"].to_list() == values * copies


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1e5", "2"], [100_000, 2]),
        (["1.2E4", "7E10", "0.5"], [12_000, 7e10, 0.5]),
        (["1.10", "1.25", "3.20"], [1.1, 1.25, 3.2]),
        (["1.1", "1.10", "7.99"], [1.1, 1.1, 7.99]),
        (["1", ":", "..", "missing", "2"], [1, None, None, None, 2]),
        (["1.234"] * 3_000 + ["1,5"], [1.234] * 3_000 + [1.5]),
    ],
    ids=range(6),
)
def test_numbers(read, values, expected):
    assert read(lines(values))["v"].to_list() == expected


def test_a_typo_in_a_training_file_changes_no_other_value(read):
    text = 'v,x\n"8,500",0.5\n"12,000",0.5\n"12,00",0.5\n'
    with pytest.warns(fw.FeatwrightWarning, match="such as 12,00"):
        assert read(text)["v"].to_list() == [8500, 12000, None]
    with pytest.raises(fw.DataError, match=r"8,500 may have.*--decimal"):
        read(text.replace("0.5", "1"))


def test_types_states_any_columns_type(read):
    types = {"home_town": "text", "age": "number", "code": "integer", "on": "boolean", "when": "date"}
    with pytest.warns(fw.FeatwrightWarning, match="1 value in 'age'"):
        table = read("Home Town,AGE,code,on,when\n01,x,007,y,13/02/2020\n02,3,8,n,01/02/2020\n", types=types)
    assert table.dtypes == [pl.String, pl.Float64, pl.Int64, pl.Boolean, pl.Datetime("us")]
    assert table.rows() == [
        ("01", None, 7, True, dt.datetime(2020, 2, 13)),
        ("02", 3, 8, False, dt.datetime(2020, 2, 1)),
    ]


@pytest.mark.parametrize(
    ("types", "message"),
    [({"v": "nmber"}, "Did you mean 'number'"), ({"w": "text"}, "no column 'w'"), ({"v": "integer"}, "has fractions")],
)
def test_bad_types(read, types, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        read(lines(["1.5"]), types=types)


def test_an_order_of_dates_that_nothing_shows_is_asked_for(read):
    with pytest.raises(fw.DataError, match=r"01/02/2020 may have the day or the month first.*--date-order"):
        read("d\n01/02/2020\n", types={"d": "date"})
    assert read("d,t\n01/02/2020,x\n", date_order="dmy").row(0) == ("2020-02-01", "x")
    with pytest.raises(fw.DataError, match="in the order dmy"):
        read("d\n13/02/2020\n", date_order="mdy")


@pytest.mark.parametrize(
    ("years", "expected"),
    [
        (["55"], [1955]),
        (["30", "45", "60"], [1930, 1945, 1960]),
        (["38", "70", "99", "04"], [1938, 1970, 1999, 2004]),
        (["19", "28", "40"], [2019, 2028, 2040]),
        (["98", "12", "21"], [1998, 2012, 2021]),
    ],
)
def test_two_digit_years_are_one_run_that_is_not_far_in_the_future(years, expected):
    made = fw.DateParts("d", "year").fit_transform({"d": [f"25/03/{year}" for year in years]})
    assert made["d_year"].to_list() == expected
