"""`train` as a whole: its options, its folds and its test score."""

import itertools
import json
import os
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from support.training import quick, table

import featwright as fw


def noise(rows, columns=8):
    rng = np.random.default_rng(0)
    key = rng.integers(0, rows // 4, rows).astype("U").astype(object) + "k"
    return pl.DataFrame(
        {f"x{i}": rng.normal(size=rows) for i in range(columns)} | {"key": key, "y": rng.integers(0, 2, rows)}
    )


def test_the_same_seed_gives_the_same_run():
    data = table("binary", rows=150)
    a, b, c = (fw.train(data, "y", seed=seed, folds=2, validation=0.3) for seed in (1, 1, 2))
    assert a.metrics == b.metrics
    assert a.out_of_fold.equals(b.out_of_fold)
    assert (a.predict_proba(data) == b.predict_proba(data)).all()
    assert a.score != c.score


def test_rows_without_a_target_are_left_out_and_counted():
    run = quick(table("regression").with_columns(y=pl.when(pl.col("row_id") >= 7).then("y")), validation=None, folds=2)
    assert (run.metrics["rows"], run.metrics["rows_without_target"]) == (293, 7)
    assert "Left out 7 rows with no y" in run.summary()
    assert run.out_of_fold.filter(model="honest")["row"].to_list() == list(range(7, 300))


def test_noise_in_200_columns_scores_at_chance_and_the_summary_says_so():
    run = fw.train(noise(400, columns=200), "y", folds=2, models="baseline,linear,lightgbm")
    low, high = run.metrics["interval"]["roc_auc"]
    assert low < 0.5 < high
    assert run.score["log_loss"] > 0.68
    assert "does no better" in run.summary().replace("\n", " ")


def test_copies_of_rows_do_not_inflate_the_score_even_with_ids():
    copies = pl.concat([noise(500)] * 3).with_row_index("id")
    run = quick(copies, validation=None, folds=3, models="lightgbm")
    assert run.score["roc_auc"] < 0.6
    for _, predictions in run.out_of_fold.group_by("model"):
        assert predictions.group_by(pl.col("row") % 500).agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_groups_stay_together():
    people = pl.concat([noise(120).with_row_index("person")] * 5)
    people = people.with_columns(visit=np.random.default_rng(1).random(600))
    assert quick(people, drop="person", group=False).score["roc_auc"] > 0.9
    run = quick(people, group="person", discover=True, validation=None, folds=3)
    assert run.score["roc_auc"] < 0.65
    assert len(run.predict(people.drop("person"))) == 600
    for _, predictions in run.out_of_fold.group_by("model"):
        assert predictions.group_by(pl.col("row") % 120).agg(pl.col("fold").n_unique())["fold"].max() == 1


@pytest.mark.parametrize("options", [{"validation": None}, {}, {"group": "shop", "validation": None}])
def test_time_runs_forward(options):
    rng = np.random.default_rng(0)
    walk = pl.DataFrame({"day": np.arange(400) * 7, "shop": np.arange(400) % 20, "y": rng.normal(size=400).cumsum()})
    shuffled, forward = (
        quick(walk, models="lightgbm", **extra) for extra in ({"time": False}, {"time": "day"} | options)
    )
    assert forward.score["rmse"] > 1.5 * shuffled.score["rmse"]
    assert "forward in time" in forward.metrics["scored_by"]


@pytest.mark.parametrize("options", [{"time": "k"}, {"group": "k"}, {"time": "k", "group": "other"}])
@pytest.mark.parametrize("levels", [2, 3, 6])
def test_few_periods_or_groups_are_enough(options, levels):
    rows = np.arange(240)
    data = table("binary", 240).with_columns(
        k=rows % levels, other=rows // 7 % 3, key=pl.Series(rows % 41).cast(pl.String) + "k"
    )
    assert quick(data, discover=True, validation=None, models="lightgbm", **options).score["roc_auc"] > 0.8


@pytest.mark.parametrize(("option", "message"), [("time", "the same in every row"), ("group", "one group")])
def test_one_period_or_group_is_refused(option, message):
    with pytest.raises(fw.DataError, match=message):
        quick(table("binary").with_columns(k=1), **{option: "k"})


@pytest.fixture(scope="module")
def bikes(data):
    return fw.read(data / "bike_sharing" / "hour.csv").drop("casual", "registered").gather_every(5)


def test_test_rows_that_come_later_make_the_folds_run_forward(bikes):
    earlier, later = (bikes.filter((pl.col("dteday") < "2012-10-01") == first) for first in (True, False))
    run = quick(earlier, "cnt", test=later.drop("cnt"), validation=None)
    assert run.metrics["time"] == ["dteday"]
    assert "forward in time" in run.summary().replace("\n", " ")
    true = ((run.test_predictions["cnt"] - later["cnt"]) ** 2).mean() ** 0.5
    shuffled = quick(earlier, "cnt", test=earlier.sample(100, seed=0).drop("cnt"))
    assert shuffled.metrics["time"] is None
    assert abs(run.score["rmse"] - true) < abs(shuffled.score["rmse"] - true)


def test_a_table_with_a_date_is_scored_on_later_rows(bikes):
    run = quick(bikes, "cnt")
    assert run.metrics["time"] == ["dteday"]
    assert run.score["rmse"] > 1.1 * run.metrics["easier_use"]["rmse"]


def test_validation_by_a_fraction_or_a_table():
    data, other = table("binary"), table("binary", rows=50, seed=1)
    assert quick(data, validation=0.25).metrics["scored_rows"] == 75
    run = quick(data, validation=other)
    assert run.score["accuracy"] == pytest.approx((run.predict(other) == other["y"]).mean())


def test_own_steps_run_first_and_trim_no_scored_row():
    steps = [fw.Derive({"square": "x * x + 0 * row_id"}), fw.Outliers("x", "percentile", action="trim")]
    run = quick(table("regression"), recipe=fw.Recipe(steps), validation=None, folds=2)
    assert "square" in run.recipe.describe()["feature"]
    assert "row_id" not in run.recipe.describe()["feature"]
    assert run.metrics["scored_rows"] == 300


def test_the_raw_columns_show_what_the_features_earned():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 5, (2, 600))
    run = quick(pl.DataFrame({"a": a, "b": b, "y": a / b + rng.normal(0, 0.2, 600)}), discover=True, models="linear")
    assert run.score["rmse"] < 0.8 * run.metrics["raw"]["rmse"]
    assert "on the raw columns" in run.summary()


def test_a_class_with_one_row():
    data = table("binary", rows=60).with_columns(y=pl.when(pl.col("row_id") == 0).then(pl.lit("odd")).otherwise("y"))
    run = fw.train(data, "y", folds=2)
    assert run.predict_proba(data).shape == (60, 3)
    assert not run.leaderboard["note"].str.contains("failed").any()


def test_heavy_imbalance():
    data = table("regression", rows=6000).with_columns(y=pl.col("y") > pl.col("y").quantile(0.995))
    run = quick(data, metric="f1", validation=None, folds=3)
    assert run.metrics["scored_rows"] == 6000  # a hold-out would have six of the rare class
    assert run.score["roc_auc"] > 0.95
    assert run.score["f1"] > 0.3


def test_the_smallest_table():
    run = fw.train(table("binary", rows=10), "y", folds=2)
    assert run.metrics["scored_rows"] == 10


def test_a_column_that_varies_in_one_row_is_enough_but_constants_are_not():
    data = table("regression", rows=40).select("y", rare=(pl.col("row_id") == 3).cast(pl.Int64))
    assert quick(data, validation=None).metrics["columns_used"] == 1
    with pytest.raises(fw.DataError, match="each is constant"):
        quick(data.with_columns(rare=0))


@pytest.mark.parametrize("changed", [pl.col("y") + 1.7e9, pl.col("y") * 1e15, pl.col("y") * 1e-12])
def test_the_targets_units_do_not_matter(changed):
    plain, other = (
        quick(data, models="lightgbm,xgboost", discover=True)
        for data in (table("regression"), table("regression").with_columns(changed))
    )
    assert other.score["r2"] == pytest.approx(plain.score["r2"], abs=0.03)


def test_a_time_limit_ends_with_the_best_run_so_far():
    run = fw.train(table("binary"), "y", time_limit=0)
    assert run.metrics["cut_short"] == "the time limit"
    assert run.leaderboard.filter(pl.col("note") == "")["model"].to_list() == ["lightgbm"]
    assert run.metrics["scored_rows"] == 60
    assert run.score["roc_auc"] > 0.85


@pytest.fixture
def interrupting():
    """A step that presses Ctrl-C when it is first fitted."""
    fits = itertools.count()

    class Interrupting(fw.Step):
        def edit(self, table):
            if next(fits) == 0:
                os.kill(os.getpid(), signal.SIGINT)
            return fw.Edit()

    other = signal.signal(signal.SIGINT, signal.default_int_handler)  # Spark installs its own
    yield Interrupting()
    signal.signal(signal.SIGINT, other)


def test_ctrl_c_ends_with_the_best_run_so_far(tmp_path, interrupting):
    run = fw.train(table("regression"), "y", recipe=interrupting, models=["linear", "xgboost"], out=tmp_path / "run")
    assert "Cut short by Ctrl-C" in run.summary()
    assert "time was up" in run.leaderboard.filter(model="xgboost")["note"].item()
    assert fw.load(tmp_path / "run").score["r2"] > 0.7
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_does_not_replace_a_finished_run(tmp_path, interrupting):
    finished = quick(table("regression"), models="linear", out=tmp_path / "run")
    with pytest.warns(fw.FeatwrightWarning, match="run-interrupted"):
        quick(table("regression"), recipe=interrupting, models="linear", out=tmp_path / "run")
    assert fw.load(tmp_path / "run").metrics == finished.metrics
    assert fw.load(tmp_path / "run-interrupted").metrics["cut_short"] == "Ctrl-C"


def test_compare_tells_a_useful_feature_from_a_useless_one():
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(1, 5, (3, 400))
    data = pl.DataFrame({"a": a, "b": b, "c": c, "y": a / b + rng.normal(0, 0.3, 400)})
    useful, useless = (fw.compare(data, "y", {"new": formula}, model="linear") for formula in ("a / b", "c * c"))
    assert useful.helps
    assert useful.interval[0] < useful.gain == useful.before - useful.after < useful.interval[1]
    assert not useless.helps
    assert "That helps" in repr(useful)
    assert (
        not fw.compare(
            data, "y", {"again": "a / b"}, base=fw.Derive({"new": "a / b"}), model="linear", metric="r2"
        ).gain
        > 0.01
    )


@pytest.mark.parametrize("position", range(15))
def test_on_every_real_table_the_score_agrees_with_fresh_rows(data, position):
    entry = json.loads((data / "manifest.json").read_text())[position]
    whole, target = fw.read(data / entry["file"]), entry["target"]
    assert len(whole) == entry["rows"]
    rows = whole.drop_nulls(target).unique(maintain_order=True).sample(fraction=1, shuffle=True, seed=0)
    cut = min(len(rows) * 2 // 3, 900)
    known, fresh = rows[:cut], rows[cut : cut + 2000]
    fresh = fresh if entry["task"] == "regression" else fresh.filter(pl.col(target).is_in(known[target].implode()))
    run = quick(known, target, drop=entry["drop"], discover=True, test=fresh.drop(target))
    assert (run.task, run.metrics["suspected_leaks"]) == (entry["task"], [])
    y_pred, y_true = run.test_predictions[target], fresh[target]
    metric, losses = ("mae", (y_pred - y_true).abs()) if run.task == "regression" else ("accuracy", y_pred == y_true)
    low, high = run.metrics["interval"][metric]
    error = np.hypot((high - low) / 4, losses.cast(pl.Float64).std() / len(fresh) ** 0.5)
    assert losses.mean() == pytest.approx(run.score[metric], abs=3 * error)
    loss = "rmse" if run.task == "regression" else "log_loss"
    assert run.metrics["interval"][loss][0] < run.metrics["baseline"][loss]


def test_predicting_on_several_threads_leaves_notices_on():
    run, rows = quick(table("binary", 60), models="baseline"), table("binary", 5)
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run.predict, [rows] * 60))
    assert warnings.filters == filters
