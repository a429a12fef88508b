"""Time, entities and near-copies are found without being told, so that the score comes true."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from support.training import quick, summary_of

import featwright as fw


def trees(data, target="y", **options):
    return quick(data, target, **{"models": "lightgbm", "validation": None} | options)


def panel(people=150, visits=6, seed=0):
    """Each person has a level of their own, which their age and height give away but don't explain."""
    rng = np.random.default_rng(seed)
    person, rows = np.repeat(np.arange(people), visits), people * visits
    age, height, level = (rng.normal(*moments, people)[person] for moments in ((50, 9), (170, 8), (0, 1)))
    dose, pulse = rng.normal(size=(2, rows))
    columns = {"who": [f"p{seed}-{i}" for i in person], "age": age.round(1), "height": height.round(), "dose": dose}
    return pl.DataFrame(columns | {"pulse": pulse, "y": dose + level + rng.normal(0, 0.3, rows)})


def drifting(days=300, each=4):
    """The target's level wanders from day to day."""
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(days), each)
    x = rng.normal(size=len(day))
    y = x + (0.4 * rng.normal(size=days) + 0.02).cumsum()[day] + rng.normal(0, 0.3, len(day))
    return pl.DataFrame({"when": [dt.date(2020, 3, 1) + dt.timedelta(int(i)) for i in day], "x": x, "y": y})


def shuffled(data):
    return data.sample(fraction=1, shuffle=True, seed=0)


def rmse(run, data):
    return ((run.predict(data) - data["y"]) ** 2).mean() ** 0.5


@pytest.mark.parametrize(
    "changed",
    [
        lambda data: data,
        lambda data: shuffled(data.with_columns(pl.col("who").rank("dense").cast(int) * 7919 % 1009)),
        lambda data: shuffled(data.drop("who")),
        lambda data: data.drop("who").with_columns(pl.col("age") // 8, pl.col("height") // 6),
        lambda data: shuffled(
            data.drop("who")
            .with_columns(year=2001 + pl.int_range(pl.len()) % 6)
            .with_columns(pl.col("height") // 4, age=pl.col("age").cast(int) + pl.col("year") - 2001)
        ),
    ],
    ids=[
        "a key",
        "a numeric key, shuffled",
        "columns that repeat together",
        "coarse columns in runs",
        "ageing, shuffled",
    ],
)
def test_the_score_comes_true_for_new_people(changed):
    run = trees(changed(panel()))
    assert run.metrics["group_was_found"]
    assert run.score["rmse"] == pytest.approx(
        rmse(run, changed(panel(400, seed=1)).with_columns(**new_keys(changed))), rel=0.15
    )
    # Rows that are only grouped by standing together have no key by which their people are known again.
    assert run.metrics["easier_use"]["rmse"] < run.score["rmse"] * (
        1.05 if run.metrics["grouped_by"] == "runs" else 0.97
    )
    assert run.recipe.feature_names_in_.tolist() == changed(panel()).drop("y").columns


def new_keys(changed):
    is_numeric = changed(panel()).schema.get("who", pl.String).is_integer()
    return {"who": pl.col("who") + 5000} if is_numeric else {}


def test_the_model_serves_known_people_too(tmp_path):
    data = panel(visits=8).with_row_index()
    known, more = (data.filter((pl.col("index") % 8 < 6) == first).drop("index") for first in (True, False))
    run = trees(known, out=tmp_path / "run")
    assert "What to expect for new values of who" in summary_of(run)
    assert "For more rows of the values of who that it was trained on" in summary_of(run)
    assert rmse(run, more) < 0.6 * run.score["rmse"]
    assert 1 < run.metrics["easier_use"]["rmse"] / rmse(run, more) < 1.35  # it is measured with fewer rows of each
    assert fw.load(tmp_path / "run").predict_row(more.row(0, named=True)) == pytest.approx(run.predict(more)[0])


def test_a_dropped_key_still_groups_the_rows_and_is_not_needed_again():
    run = trees(panel(), drop="who")
    assert run.metrics["group"] == ["who"]
    assert len(run.predict(panel().drop("who"))) == 900


def test_an_amount_with_its_unit_is_no_key():
    data = panel().drop("who", "age").with_columns(height=pl.format("{} mm", pl.int_range(900) // 6 * 7 + 1500))
    assert "height" not in trees(data).metrics["columns_left_out"]


def test_what_the_user_says_settles_it():
    assumed, independent = trees(panel()), trees(panel(), group=False)
    assert independent.metrics["group"] is None
    assert independent.score["rmse"] < 0.7 * assumed.score["rmse"]
    assert trees(drifting(), time=False).metrics["time"] is None
    assert trees(panel().with_columns(k=pl.int_range(900) % 9), group="k").metrics["group"] == ["k"]


def test_a_test_table_settles_it():
    data = shuffled(panel())
    assert trees(data[:700], test=data[700:].drop("y")).metrics["group"] is None
    assert trees(data, test=panel(20, seed=1).drop("y")).metrics["group"] == ["who"]
    assert trees(data.drop("who"), test=panel(20, seed=1).drop("who", "y")).metrics["group_was_found"]
    weeks = drifting().with_columns(week=pl.int_range(1200) // 28).drop("when")
    assert trees(weeks[:1008], test=weeks[1008:].drop("y")).metrics["time"] == ["week"]
    assert trees(weeks.gather_every(2), test=weeks.gather_every(2, 1).drop("y")).metrics["time"] is None


WHEN = pl.col("when")
TIMES = {
    "a date": ({"when": WHEN}, ["when"]),
    "a date as text": ({"when": WHEN.dt.strftime("%d/%m/%Y")}, ["when"]),
    "a date that some rows lack": ({"when": pl.when(pl.int_range(pl.len()) % 50 > 0).then(WHEN)}, ["when"]),
    "three columns, with month names": (
        {"a": WHEN.dt.day(), "b": WHEN.dt.strftime("%B"), "c": WHEN.dt.year() + (WHEN.dt.month() > 8)},
        ["c", "b", "a"],
    ),
    "month names alone": ({"b": WHEN.dt.strftime("%b")}, ["b"]),
    "a period's number": ({"week_no": WHEN.dt.ordinal_day() // 7}, ["week_no"]),
}


@pytest.mark.parametrize(("columns", "time"), TIMES.values(), ids=TIMES)
def test_time_is_found_in_shuffled_rows(columns, time):
    run = trees(shuffled(drifting().select("x", "y", **columns)))
    assert run.metrics["time"] == time
    assert "forward in time" in run.metrics["scored_by"]
    assert "assumed that new rows come later" in summary_of(run)
    assert run.metrics["easier_use"]["rmse"] < run.score["rmse"]


def test_a_running_number_is_the_time_unless_the_table_was_sorted():
    data = drifting().drop("when")
    run = trees(data.with_row_index("order_id", 5000))
    assert (run.metrics["time"], run.id) == (["order_id"], "order_id")
    for by in ("x", "y"):
        assert trees(data.sort(by).with_row_index("order_id")).metrics["time"] is None


def test_a_first_column_of_days_is_no_id():
    rng = np.random.default_rng(0)
    day = np.arange(1, 101)
    data = pl.DataFrame({"day": day, "x": rng.normal(size=100), "y": day / 2 + rng.normal(0, 2, 100)})
    run = fw.train(data, "y", effort="quick")
    assert (run.id, run.metrics["time"]) == (None, ["day"])
    assert run.score["r2"] > 0.9
    assert run.predict_row({"day": 110, "x": 0}) == pytest.approx(55, abs=4)


def test_a_date_without_drift_is_not_assumed():
    data = drifting().with_columns(y=pl.col("x") + np.random.default_rng(1).normal(0, 0.5, 1200))
    assert trees(data).metrics["time"] is None


def test_the_time_may_be_several_columns_or_one_that_the_recipe_makes():
    data = drifting().select("x", "y", year=WHEN.dt.year(), month=WHEN.dt.strftime("%B"), day=WHEN.dt.day())
    made = fw.Derive({"date": "date(concat(year, '-', month, '-', day))"})
    given, derived = trees(data, time="year,month,day"), trees(data, time="date", recipe=made)
    assert derived.metrics["time"] == ["date"]
    assert given.out_of_fold.filter(model="honest")["row"].equals(derived.out_of_fold.filter(model="honest")["row"])
    assert derived.out_of_fold.filter(model="honest")["row"].min() > 250
    with pytest.raises(fw.ColumnError, match="time: The table has no column 'dat'"):
        trees(data, time="dat", recipe=made)


ROW, NOISE = pl.int_range(pl.len()), pl.Series(np.random.default_rng(2).normal(0, 0.001, 900))
COPIES = {
    "two ids": {"id": ROW, "uid": pl.format("u{}", ROW * 7)},
    "a time of loading": {"loaded_at": pl.datetime(2024, 1, 1) + pl.duration(seconds=ROW)},
    "a day of loading": {"loaded_at": pl.format("2024-01-0{}", ROW // 300 + 1)},
    "noise in one column": {"a": pl.col("a") + NOISE},
    "noise in all columns": {name: pl.col(name) + NOISE.shuffle(i) for i, name in enumerate("abcd")},
}


@pytest.mark.parametrize("changes", COPIES.values(), ids=COPIES)
def test_near_copies_of_coin_flips_score_at_chance(changes):
    rng = np.random.default_rng(0)
    once = pl.DataFrame({name: rng.normal(size=300) for name in "abcd"} | {"y": rng.integers(0, 2, 300)})
    data = pl.concat([once] * 3).with_columns(**changes)
    assert trees(data).score["roc_auc"] == pytest.approx(0.5, abs=0.09)


def test_the_features_command_assumes_the_same(command, tmp_path):
    fw.write(panel(), table := tmp_path / "t.csv")
    options = ["--target", "y", "--effort", "quick", "--out", tmp_path / "r.json"]
    assert "Rows with the same who belong together" in command("features", table, *options)[2]
    assert fw.load(tmp_path / "r.json").group == ["who"]
    assert "belong together" not in command("features", table, *options, "--no-group")[2]
    assert "contradict" in command("features", table, *options, "--no-group", "--group", "who")[2]


@pytest.mark.parametrize("name", ["titanic", "telco_churn", "adult", "dry_bean", "concrete"])
def test_nothing_is_assumed_of_independent_rows(data, name):
    (entry,) = (entry for entry in json.loads((data / "manifest.json").read_text()) if entry["name"] == name)
    run = quick(data / entry["file"], entry["target"], models="baseline")
    assert (run.metrics["time"], run.metrics["group"], run.metrics["suspected_leaks"]) == (None, None, [])


def test_a_status_date_is_a_leak_and_never_the_time(data):
    run = quick(data / "trust" / "hotels" / "train.csv.gz", "is_canceled", drop="reservation_status", models="linear")
    assert run.metrics["suspected_leaks"] == ["reservation_status_date"]
    assert run.metrics["time"] == ["arrival_date_year", "arrival_date_month", "arrival_date_day_of_month"]
    assert "--drop reservation_status_date" in run.summary()


@pytest.mark.parametrize("without", [[], ["patient"]])
def test_patients_are_scored_as_such_with_or_without_their_id(data, without):
    run = trees(fw.read(data / "trust" / "liver" / "train.csv.gz").drop(without), "died")
    assert run.metrics["suspected_leaks"] == []
    assert run.score["log_loss"] > 0.45


def test_the_remedy_for_a_key_that_leaks_is_to_group_by_it():
    data = panel().with_columns(y=pl.col("y").mean().over("who") > 0).drop("age", "height")
    assert "--group who" in trees(data, group=False).summary()
