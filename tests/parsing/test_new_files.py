"""What the reader settled in training holds for new rows, however few and in whatever form they come."""

import contextlib
import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.databases import DuckDB
from support.training import quick, table

import featwright as fw
from featwright.cli import main

AMOUNTS = np.random.default_rng(0).uniform(1, 9, 60).round(2)
NOISE = np.random.default_rng(1).normal(size=60)
DAYS = [dt.date(2020, 1, 1) + dt.timedelta(5 * i) for i in range(60)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(text, name="new.csv"):
    with open(name, "w", encoding="utf-8") as stream:
        stream.write(text)
    return name


def trained(values, signal=AMOUNTS, **options):
    pl.DataFrame({"v": values, "x": NOISE[::-1], "y": signal + NOISE}).write_csv("train.csv")
    quick("train.csv", models="linear", out="run", **options)
    return fw.load("run")


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([*arguments, "--out", "out.csv"]) == 0
    return fw.read("out.csv")


@pytest.mark.parametrize(
    ("values", "options", "written", "plain"),
    [
        ([str(v).replace(".", ",") for v in AMOUNTS], {}, "2,125", 2.125),
        ([f"{v * 1000:,.0f}".replace(",", ".") for v in AMOUNTS], {"decimal": ","}, "8.500", 8500),
        ([f"${v * 1000:,.0f}" for v in AMOUNTS], {}, "$8,500", 8500),
        ([f"{day:%d/%m/%Y}" for day in DAYS], {"date_order": "dmy"}, "01/02/2020", "2020-02-01"),
    ],
)
def test_a_value_is_read_as_in_training_alone_and_in_any_form(values, options, written, plain):
    run, row = trained(values, **options), {"v": written, "x": 0}
    expected = pytest.approx(run.predict_row({"v": plain, "x": 0}))
    assert run.predict_row(row) == expected
    assert run.predict([row])[0] == expected
    assert run.predict(pl.LazyFrame([row])).collect().item() == expected
    assert run.predict(file(f'v,x\n"{written}",0\n'))[0] == expected
    features = printed("transform", "run/recipe.json", "new.csv").row(0, named=True)
    assert features == pytest.approx(run.recipe.transform_row({"v": plain, "x": 0}))
    assert printed("predict", "run", file(f'v,x\n"{written}",0\noops,0\n'))["y"][0] == expected


def test_a_file_that_shows_the_other_mark_is_read_by_that():
    run = trained([str(v).replace(".", ",") for v in AMOUNTS])
    expected = run.predict({"v": [2.125], "x": [0.5]})[0]
    assert run.predict(file('v,x\n"2,125",0.5\n'))[0] == pytest.approx(expected)
    for text in ("v,x\n2.125,0.5\n", "v;x\n2,125;0,5\n"):
        with pytest.warns(fw.FeatwrightWarning, match="another decimal mark"):
            assert run.predict(file(text))[0] == pytest.approx(expected)


def test_an_empty_row_keeps_its_place_unless_an_id_names_the_rows():
    run = trained(AMOUNTS)
    expected = run.predict({"v": [2.5, None, 8.5], "x": [0, None, 0]}).to_list()
    assert run.predict(file("v,x\n2.5,0\n,\n\n8.5,0\n,\n\n")).to_list() == expected
    assert printed("predict", "run", "new.csv")["y"].to_list() == pytest.approx(expected)
    with_id = quick(table("binary", 60), models="baseline")
    assert len(with_id.predict(file("row_id,x,colour\n1,0,red\n,,\n2,0,red\n"))) == 2


def test_a_test_file_is_checked_before_the_training(monkeypatch):
    monkeypatch.delattr(fw.Recipe, "edit")
    with pytest.raises(fw.DataError, match="--date-order"):
        trained([str(day) for day in DAYS], test=file("v,x\n01/02/2020,0\n"))


def test_a_fault_in_the_test_rows_does_not_cost_the_run():
    with pytest.raises(fw.DataError, match="--date-order"):
        trained([None] * 9 + [str(day) for day in DAYS[9:]], test=file("v,x\n01/02/2020,0\n"))
    assert fw.load("run").task == "regression"


@pytest.mark.filterwarnings("ignore:The dates in .v. are month first")
def test_a_validation_file_is_read_in_trainings_date_order():
    fw.write({"v": [f"{day:%m/%d/%Y}" for day in DAYS], "x": NOISE, "y": np.arange(60) / 10}, "other.csv")
    run = trained([f"{day:%d/%m/%Y}" for day in DAYS], np.arange(60) / 10, validation="other.csv")
    assert run.score["mae"] == pytest.approx((run.predict("other.csv") - np.arange(60) / 10).abs().mean())


@pytest.mark.parametrize("spelling", ["01/{:02}/2020", "{:02}/01/2020", "02.{:02}.2020"])
def test_exploring_reads_dates_as_a_recipe_does(spelling):
    data = pl.DataFrame({"when": [spelling.format(month) for month in range(1, 13)] * 3})
    assert "2020-12-0" in str(fw.explore(data).data["columns"][0]["dates"])


def test_probabilities_for_the_test_rows_and_for_one_row():
    new = table("binary", 3, seed=1).drop("y")
    run = quick(table("binary", 60), models="linear", metric="roc_auc", test=new)
    assert run.test_predictions.columns == ["row_id", "y", "y_no", "y_yes"]
    expected = dict(zip(["no", "yes"], run.test_predictions.row(0)[2:], strict=True))
    assert run.predict_row(new.row(0, named=True), proba=True) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"max_rows": 40}])
def test_transform_refuses_the_training_rows(command, options):
    data = table("binary", 60).with_columns(pl.when(pl.col("row_id") > 2).then("y"))
    fw.write(data, "train.csv")
    quick("train.csv", models="linear", recipe=[fw.TargetEncode("colour")], out="run", **options)
    for same_rows in (data, data.drop("y").reverse()):
        fw.write(same_rows, "same.csv")
        code, out, message = command("transform", "run", "same.csv")
        assert (code, out) == (1, "")
        assert "--training-out" in message
    fw.write(other := table("binary", 60, seed=1), "other.csv")
    code, _, message = command("transform", "run", "other.csv")
    assert code == 0
    assert "--training-out" in message  # it has the target
    fw.write(other.drop("y"), "new.csv")
    code, out, message = command("transform", "run", "new.csv", "--keep", "row_id")
    assert (code, out.split()[0].split(",")[0]) == (0, "row_id")
    assert "--training-out" not in message


def test_a_run_and_its_query_read_amounts_alike():
    run, duckdb = trained([f"${v * 1000:,.0f}" for v in AMOUNTS]), DuckDB()
    duckdb.load(new := pl.DataFrame({"v": ["$8,500", "8500"], "x": 0.0}))
    expected = [run.predict_row({"v": 8500, "x": 0})] * 2
    assert [row["y"] for row in duckdb.rows(run.to_sql("t"))] == pytest.approx(expected)
    assert run.predict(new).to_list() == pytest.approx(expected)


def test_a_run_that_was_trained_on_a_frame_of_text_reads_files():
    frame = pd.DataFrame({"v": [f"{v * 10:.1f}%" for v in AMOUNTS], "y": AMOUNTS})
    run = quick(frame, models="linear")
    assert run.predict(fw.read(file("v,x\n45%,0\n")))[0] == pytest.approx(run.predict_row({"v": "45%"}))
    assert run.predict_row({"v": "45%"}) == pytest.approx(4.5, abs=0.2)


def test_a_runs_folder_is_a_recipe_to_explore_with():
    quick(data := table("binary", 60), models="linear", out="run")
    assert fw.explore(data, recipe="run").data["recipe"]["features"] == len(fw.load("run").recipe.describe())


def test_transform_keeps_an_empty_rows_place_as_it_writes_no_id():
    quick(table("binary", 60), out="run")
    fw.write(pl.DataFrame({"row_id": [1, None, 3], "x": [0.5, None, 1.5], "colour": ["red", None, "red"]}), "new.csv")
    assert len(printed("transform", "run", "new.csv")) == len(printed("transform", "run/recipe.json", "new.csv")) == 3


@pytest.mark.parametrize("new", ["v;n\n8.500;1\n", "v;n\n2,125;1\n", "v\tn\n2,125\t1\n"])
def test_a_frame_that_has_lost_its_files_format_leads_to_a_question(new):
    derived = pl.DataFrame(fw.read(file("v;n\n1.234,5;1\n2,25;2\n", "train.csv")).drop("n"))
    recipe = fw.Recipe([fw.Derive({"twice": "v * 2"})]).fit(derived)
    with pytest.raises(fw.DataError, match="--decimal"):
        fw.read(file(new), types=recipe.file_types())


def test_a_decimal_mark_that_was_given_in_training_is_not_asked_for_again():
    recipe = fw.Recipe([fw.Derive({"twice": "v * 2"})]).fit(fw.read(file("v;n\n1.234;1\n"), decimal="."))
    assert fw.read(file("v;n\n8.500;1\n"), types=recipe.file_types())["v"].to_list() == [8.5]


def test_births_lie_in_the_past_and_other_years_in_the_future_get_a_notice():
    days = [f"25/03/{year}" for year in range(20, 51)]
    births = fw.Recipe([fw.DateParts("birth_date")]).fit_transform(pl.DataFrame({"birth_date": days}))
    assert births["birth_date_year"].to_list() == list(range(1920, 1951))
    with pytest.warns(fw.FeatwrightWarning, match="'due' were read as 2020 to 2050"):
        fw.Recipe([fw.DateParts("due")]).fit(pl.DataFrame({"due": days}))
