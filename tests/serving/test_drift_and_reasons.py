"""Drift and reasons at prediction."""

import numpy as np
import polars as pl
import pytest
from support.training import quick, table

import featwright as fw


@pytest.fixture(scope="module", params=["binary", "regression"])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    quick(table(request.param, rows=900).with_columns(idle=np.random.default_rng(5).random(900)), out=folder)
    return fw.load(folder)


def test_drift_is_reported_in_one_notice(run):
    new = table(run.task, seed=1).with_columns(idle=np.random.default_rng(6).random(300))
    run.predict(new)  # a warning would fail the test
    assert max(column["psi"] for column in run.drift(new).columns()) < 0.1
    changed = new.with_columns(
        pl.col("x") + 1.5,
        colour=pl.when(pl.col("row_id") < 1004).then(pl.lit("blue")).otherwise("colour"),
        idle=pl.when(pl.col("row_id") < 1002).then(pl.lit("?!")).otherwise(pl.col("idle").cast(pl.String)),
    )
    with pytest.warns(fw.FeatwrightWarning) as notices:
        run.predict(changed)
    assert [str(notice.message) for notice in notices] == [
        "The new rows have 2 unreadable values treated as missing ('idle'); 4 values of a category not seen in "
        "training ('colour'); 1 column shifted since training ('x')."
    ]
    assert not run.drift(changed.tail(10)).notice()  # too few rows to tell


def test_psi_is_the_usual_index(run):
    new = table(run.task, rows=20_000, seed=1).with_columns(
        colour=pl.Series(["red"] * 18_000 + ["green"] * 2_000), idle=0.5
    )
    old = (table(run.task, rows=900)["colour"] == "red").mean()
    expected = (0.9 - old) * np.log(0.9 / old) + (0.1 - (1 - old)) * np.log(0.1 / (1 - old))
    assert {c["column"]: c["psi"] for c in run.drift(new).columns()}["colour"] == pytest.approx(expected, rel=0.02)


def test_reasons_name_the_source_columns_that_moved_a_row(run):
    new = pl.DataFrame({"x": [2.5, -2.5, -0.1], "colour": ["green", "green", "red"], "idle": 0.5})
    made = run.predictions(new, reasons=4)
    assert made.columns == ["y", "reason_1", "reason_2", "reason_3", "reason_4"]
    assert [reason.split(" (")[0] for reason in made["reason_1"][:2]] == ["x = 2.5", "x = -2.5"]
    assert "(-" in made["reason_1"][1]
    assert run.labels or made["reason_1"][2].startswith("colour = red (+0.")
    assert made["reason_4"].null_count() == 3


@pytest.mark.parametrize(("positive", "sign"), [("yes", 1), ("no", -1)])
def test_reasons_are_about_the_positive_class_whichever_is_predicted(positive, sign, command, tmp_path):
    run = quick(table("binary"), positive=positive, models="linear", out=tmp_path / "run")
    fw.write(pl.DataFrame({"x": [2.5, -2.5], "colour": "red"}), tmp_path / "new.csv")
    _, output, message = command("predict", tmp_path / "run", tmp_path / "new.csv", "--reasons", 1)
    made = pl.read_csv(output.encode())
    assert made.equals(run.predictions(tmp_path / "new.csv", reasons=1))
    assert made["y"].to_list() == ["yes", "no"]
    assert made["reason_1"].str.extract(r"\((.*)\)").cast(float).sign().to_list() == [sign, -sign]
    assert f"probability of y = {positive}" in message


def test_levels_too_rare_to_store_are_no_drift_until_they_are_common():
    rare = pl.when(pl.row_index() < 15).then(pl.format("tint {}", pl.row_index())).otherwise("colour")
    run = quick(data := table("regression").with_columns(colour=rare), models="linear")
    assert not run.drift(data).notice()
    new = data.with_columns(colour=pl.when(pl.row_index() < 45).then(pl.lit("blue")).otherwise("colour"))
    assert "45 values of a category not seen in training, or seen once ('colour')" in run.drift(new).notice()


def test_the_reason_of_a_date_is_against_a_typical_one_though_no_two_are_alike():
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2020, 10, 26), eager=True).shuffle(0)
    data = pl.DataFrame({"day": days.dt.to_string("%d/%m/%Y"), "y": days.dt.month() + np.arange(300) % 7 / 10})
    run = quick(data, models="linear", time=False, recipe=[fw.DateParts("day", "month"), fw.Drop("day")])
    made = run.predictions({"day": ["15/01/2020", "15/10/2020"]}, reasons=1)
    assert made["reason_1"].str.extract(r"\((.*)\)").cast(float).to_list() == pytest.approx([-4, 5], abs=0.3)
    assert run.profiles["day"].typical == ["2020-05-29"]


def test_text_is_read_by_the_format_of_training(tmp_path):
    data = table("regression").with_columns(x=(pl.col("x") * 1000).round(1) + 5000, count=pl.row_index() * 7 % 307)
    data = data.with_columns(y=pl.col("y") + pl.col("count") / 50)
    data.write_csv(tmp_path / "train.csv", separator=";", decimal_comma=True)
    run = quick(tmp_path / "train.csv", models="linear")
    text = data.with_columns(pl.col("x").cast(pl.String).str.replace(r"^(\d)(\d{3})\.", "$1.$2,"))
    assert run.drift(text).columns() == run.drift(data).columns()
    effects = [
        run.predictions(rows, reasons=3).select(pl.col("^reason.*$").str.extract(r"\((.*)\)")) for rows in (text, data)
    ]
    assert effects[0].equals(effects[1])
