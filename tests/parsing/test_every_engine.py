"""A value that is written as text is read the same by every engine, in the format that training had."""

import datetime as dt
import unicodedata
import warnings
import zoneinfo

import pandas as pd
import polars as pl
import pytest
from support.engines import assert_rows_equal, in_database

import featwright as fw

AMOUNTS = {
    "$8,500": 8500, "1'234.50": 1234.5, "1,23,456.00": 123456, "(500.25)": -500.25, "12.5%": 0.125, "45 %": 0.45,
    "-$5": -5, "$-5": -5, "($1,200)": -1200, "7.50-": -7.5, "\u22123": -3, "1\u00a0234.5\u00a0€": 1234.5, "1e3": 1000,
    " 2.125 ": 2.125, "\uff11\uff12": 12, ".5": 0.5, "7,5": 7.5, "1.234,5": 1234.5,
    "1,2,3": None, "5)": None, "--5": None, "$": None, "1 2": None, "oops": None, "..": None, None: None,
}  # fmt: skip
INSTANT = dt.datetime(2021, 6, 1, 11, tzinfo=dt.UTC)


@pytest.fixture
def features(database, tmp_path):
    """Of new rows, by a recipe that has been saved and loaded, once all the engines have been seen to agree."""

    def on_every_engine(fitted, new):
        fitted.save(tmp_path / "recipe.json")
        recipe, table = fw.load(tmp_path / "recipe.json"), pl.DataFrame(new)
        with warnings.catch_warnings(action="ignore", category=fw.FeatwrightWarning):
            made = recipe.transform(table)
            assert_rows_equal([recipe.transform_row(row) for row in table.to_dicts()], made.to_dicts())
            assert_rows_equal(recipe.transform(table.lazy()).collect().to_dicts(), made.to_dicts())
            assert recipe.transform(pl.concat([table] * 600))[: len(table)].equals(made)  # which takes other paths
            in_database(database, recipe, table)
            if database.dialect == "spark":
                on_spark = recipe.transform(database.session.table("t")).collect()
                assert_rows_equal([row.asDict() for row in on_spark], made.to_dicts())
        return made.to_dict(as_series=False)

    return on_every_engine


def only(*steps, keep):
    return fw.Recipe([*steps, fw.Keep(keep)])


def copies(*names):
    return only(fw.Derive({f"{name}_": f"{name} + 0" for name in names}), keep=[f"{name}_" for name in names])


def read(tmp_path, text, **options):
    (tmp_path / "train.csv").write_text(text, encoding="utf-8")
    return fw.read(tmp_path / "train.csv", **options)


def test_a_column_of_numbers_takes_amounts_in_text(features):
    made = features(copies("v").fit({"v": [0.5, 2.0]}), {"v": list(AMOUNTS)})
    assert made["v_"] == list(AMOUNTS.values())


def test_the_training_files_format_holds(features, tmp_path):
    train = read(tmp_path, "a\tb\tc\td\n$1,208,500\t2,5\t1.200.000\t45%\n$900\t3,25\t800\t5%\n")
    new = {
        "a": ["$8,500", "12,000", "12,00"],
        "b": ["2,125", "2.125", "8.5"],
        "c": ["8.500", "12.00", "7"],
        "d": ["45%", "0.45", "4,5%"],
    }
    assert features(copies(*new).fit(train), new) == {
        "a_": [8500, 12000, None],
        "b_": [2.125, 2125, 8.5],
        "c_": [8500, None, 7],
        "d_": [0.45, 0.45, 0.045],
    }
    stored = {name: [2.125] for name in new}  # numbers are what they are
    assert features(copies(*new).fit(train), stored) == {f"{name}_": [2.125] for name in new}


def test_a_column_that_was_text_in_training_takes_numbers(features):
    train = pd.DataFrame({"share": ["45%", "5%"], "price": ["1.234,5 €", "2,5 €"]})
    steps = (
        fw.ReadNumber("share"),
        fw.Impute("price", "constant", value="0"),
        fw.Transform("price", "sqrt", suffix="_root"),
    )
    recipe = only(*steps, keep=["share_amount", "price_root"]).fit(train)
    expected = {"share_amount": [0.45], "price_root": [pytest.approx(2.125**0.5)]}
    assert features(recipe, {"share": ["45%"], "price": ["2,125 €"]}) == expected
    assert features(recipe, {"share": [0.45], "price": [2.125]}) == expected


def test_read_number_has_the_file_readers_grammar(features, tmp_path):
    whole = {text: value for text, value in AMOUNTS.items() if value is not None and text not in ("7,5", "1.234,5")}
    inside = {"about 1'234.50 CHF": 1234.5, "Rs 1,23,456.00 only": 123456, "up 12.5% on May": 0.125, "-$5 off": -5}
    expected = whole | inside
    recipe = only(fw.ReadNumber("v"), keep="v_amount").fit({"v": list(expected)})
    assert features(recipe, {"v": list(expected)})["v_amount"] == list(expected.values())
    assert read(tmp_path, "n\tv\n" + "".join(f"1\t{text}\n" for text in whole))["v"].to_list() == list(whole.values())


def test_durations_in_text_are_seconds(features):
    recipe = copies("wait").fit(pl.DataFrame({"wait": [dt.timedelta(1)]}))
    assert features(recipe, {"wait": ["30:00:00", "-0:00:01.5", "90", "1:75"]})["wait_"] == [108_000, -1.5, 90, None]


def test_an_order_that_was_given_to_the_reader_holds(features, tmp_path):
    train = read(tmp_path, "when,n\n01/02/55,1\n03/04/60,2\n", date_order="dmy")
    recipe = only(fw.Derive({"day": "text(date(when))"}), keep="day").fit(train)
    new = {"when": ["02/11/2021", "2.11.58 10:30", "2021-11-02", "30/02/2021"]}
    assert features(recipe, new)["day"] == ["2021-11-02", "1958-11-02 10:30:00", "2021-11-02", None]


def test_the_century_is_learnt_from_the_column(features):
    train = {"born": ["25/03/55", "14/07/71", "30/01/01"], "seen": ["25/03/20", "14/07/21", "30/01/22"]}
    recipe = only(fw.DateDiff("seen", "born", unit="years", name="age"), keep="age").fit(train)
    ages = features(recipe, {"born": ["25/03/55", "25-Mar-40", "25/03/05"], "seen": ["25/03/20"] * 3})["age"]
    assert ages == pytest.approx([65, 80, 15], abs=0.01)


def test_a_time_is_on_trainings_clock_as_text_and_as_a_timestamp(features):
    train = pl.DataFrame(
        {
            "zoned": [INSTANT.astimezone(zoneinfo.ZoneInfo("Asia/Tokyo"))] * 2,
            "offset": ["2021-06-01T20:00:00+09:00"] * 2,
            "summer": ["2021-06-01T13:00:00+02:00", "2021-01-01T13:00:00+01:00"],
        }
    )
    recipe = only(fw.DateParts(train.columns, "hour"), keep=[f"{name}_hour" for name in train.columns]).fit(train)
    expected = {"zoned_hour": [20], "offset_hour": [20], "summer_hour": [13]}
    for value in ("2021-06-01T11:00:00Z", INSTANT):
        assert features(recipe, {name: [value] for name in train.columns}) == expected


def test_special_spaces_and_decomposed_accents_change_nothing(features):
    steps = fw.Extract("name", r"\s(\pL+)\.\s", name="title"), fw.TextStat("name", "words"), fw.TextStat("name")
    recipe = only(*steps, keep=["title", "name_words", "name_length"]).fit({"name": ["Roe, Dña. Zoé", "Doe, Mr. John"]})
    names = ["Doe, Mr.\u00a0John", unicodedata.normalize("NFD", "Roe,\u202fDña. Zoé")]
    assert features(recipe, {"name": names}) == {"title": ["Mr", "Dña"], "name_words": [3, 3], "name_length": [13, 13]}
