import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as reference

import featwright as fw
from featwright.models import Problem
from featwright.models.metrics import metrics_for


def table(task, rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x, colour = rng.normal(size=rows), rng.choice(["red", "green"], rows)
    signal = 2 * x + (colour == "red") + rng.normal(0, 0.3, rows)
    y = {
        "binary": np.where(signal > 0.5, "yes", "no"),
        "multiclass": np.array([30, 10, 20])[np.digitize(signal, [-0.5, 1.5])],
        "regression": signal,
    }[task]
    return pl.DataFrame({"row_id": np.arange(rows) + 1000 * seed, "x": x, "colour": colour, "y": y})


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_each_task_and_model_predicts_alike_in_every_way(task, model, tmp_path):
    run, new = fw.train(table(task), target="y", models=[model], folds=3), table(task, seed=1)
    predicted = run.predict(new.drop("y"))
    assert (run.task, run.id, run.leaderboard["model"].to_list()) == (task, "row_id", [model])
    if task == "regression":
        metric, fresh = "r2", reference.r2_score(new["y"], predicted)
        with pytest.raises(fw.ParameterError, match="quantity"):
            run.predict_proba(new)
    else:
        metric, fresh = "accuracy", (predicted == new["y"]).mean()
        assert run.labels == sorted(set(new["y"]))
        assert np.array(run.labels)[run.predict_proba(new).argmax(axis=1)].tolist() == predicted.to_list()
        assert np.allclose(run.predict_proba(new).sum(axis=1), 1)
    low, high = run.metrics["interval"][metric]
    assert 0.75 < low < run.score[metric] < high
    assert fresh == pytest.approx(run.score[metric], abs=0.08)

    run.save(tmp_path / "run")
    loaded = fw.load(tmp_path / "run")
    assert loaded.predict(new).equals(predicted)
    assert loaded.metrics == run.metrics
    assert [loaded.predict_row(row) for row in new.head(20).to_dicts()] == pytest.approx(predicted.head(20).to_list())
    indexed = new.to_pandas().set_index(pd.Index(range(300, 0, -1)))
    assert run.predict(indexed).to_dict() == dict(zip(indexed.index, predicted, strict=True))
    assert run.predictions(new).columns == ["row_id", "y"]
    assert len(run.predict(new.clear())) == 0


def test_the_same_seed_gives_the_same_run():
    a, b, c = (fw.train(table("binary"), "y", seed=seed, folds=2) for seed in (1, 1, 2))
    assert a.metrics == b.metrics
    assert a.model.dump() == b.model.dump()
    assert a.score != c.score


def test_rows_without_a_target_are_left_out_and_counted():
    data = table("regression").with_columns(y=pl.when(pl.col("row_id") >= 7).then("y"))
    run = fw.train(data, "y", folds=2)
    assert (run.metrics["rows"], run.metrics["rows_without_target"]) == (293, 7)
    assert "Left out 7 rows with no y" in run.summary()


def noise(rows, seed=0):
    rng = np.random.default_rng(seed)
    columns = {f"x{i}": rng.normal(size=rows) for i in range(8)}
    return pl.DataFrame(
        columns
        | {
            "key": rng.integers(0, rows // 4, rows).astype("U").astype(object) + "k",
            "y": rng.integers(0, 2, rows),
        }
    )


def test_noise_scores_at_chance_and_the_summary_says_so():
    run = fw.train(noise(600), "y", folds=3)
    assert run.score["roc_auc"] < 0.56
    assert "does no better" in run.summary().replace("\n", " ")


def test_copies_of_rows_do_not_inflate_the_score_even_with_ids():
    copies = pl.concat([noise(500)] * 3).with_row_index("id")
    assert fw.train(copies, "y", folds=3).score["roc_auc"] < 0.6


def test_groups_stay_together():
    people = pl.concat([noise(120).with_row_index("person")] * 5)
    people = people.with_columns(visit=np.random.default_rng(1).random(600))
    assert fw.train(people, "y", folds=3, drop="person").score["roc_auc"] > 0.9
    run = fw.train(people, "y", folds=3, group="person")
    assert run.score["roc_auc"] < 0.65
    assert len(run.predict(people.drop("person"))) == 600


@pytest.mark.parametrize("options", [{}, {"validation": 0.3}, {"group": "shop"}])
def test_time_runs_forward(options):
    rng = np.random.default_rng(0)
    walk = pl.DataFrame({"day": np.arange(400) * 7, "shop": np.arange(400) % 20, "y": rng.normal(size=400).cumsum()})
    shuffled, forward = (fw.train(walk, "y", models="lightgbm", **extra) for extra in ({}, {"time": "day"} | options))
    assert forward.score["rmse"] > 1.5 * shuffled.score["rmse"]
    assert "forward in time" in forward.metrics["scored_by"]


def test_validation_by_a_fraction_or_a_table():
    data, other = table("binary"), table("binary", rows=50, seed=1)
    assert fw.train(data, "y", validation=0.25).metrics["scored_rows"] == 75
    run = fw.train(data, "y", validation=other, folds=3)
    assert run.score["accuracy"] == pytest.approx((run.predict(other) == other["y"]).mean())


def test_own_steps_run_first_and_trim_no_scored_row():
    steps = [fw.Derive({"square": "x * x + 0 * row_id"}), fw.Outliers("x", "percentile", action="trim")]
    run = fw.train(table("regression"), "y", recipe=fw.Recipe(steps), folds=2)
    assert "square" in run.recipe.describe()["feature"]
    assert "row_id" not in run.recipe.describe()["feature"]
    assert run.metrics["scored_rows"] == 300


def test_a_column_that_the_test_table_lacks_is_left_out():
    run = fw.train(table("binary"), "y", test=table("binary", seed=1).drop("colour", "y"), folds=2)
    assert run.metrics["columns_left_out"]["colour"] == "not in the test table"
    assert run.test_predictions.shape == (300, 2)


def test_a_class_with_one_row():
    data = table("binary", rows=60).with_columns(y=pl.when(pl.col("row_id") == 0).then(pl.lit("odd")).otherwise("y"))
    assert fw.train(data, "y").predict_proba(data).shape == (60, 3)


def test_the_smallest_table():
    assert fw.train(table("binary", rows=10), "y").metrics["scored_rows"] == 10


@pytest.mark.parametrize(("classes", "positive"), [(0, 1), (2, 1), (2, 0), (4, 1)])
def test_metrics_equal_scikit_learns(classes, positive):
    rng = np.random.default_rng(0)
    if classes:
        y, predicted = rng.integers(0, classes, 200), rng.integers(1, 9, (200, classes)).astype(float)
        predicted /= predicted.sum(axis=1, keepdims=True)
        said, how = (
            predicted.argmax(axis=1),
            {"pos_label": positive} if classes == 2 else {"average": "macro"},
        )
        expected = {
            "accuracy": reference.accuracy_score(y, said),
            "roc_auc": reference.roc_auc_score(y, predicted[:, 1] if classes == 2 else predicted, multi_class="ovr"),
            "mcc": reference.matthews_corrcoef(y, said),
            "f1": reference.f1_score(y, said, **how),
            "precision": reference.precision_score(y, said, **how),
            "recall": reference.recall_score(y, said, **how),
            "log_loss": reference.log_loss(y, predicted),
        }
    else:
        y, predicted = rng.normal(size=(2, 200))
        expected = {
            "rmse": reference.root_mean_squared_error(y, predicted),
            "mae": reference.mean_absolute_error(y, predicted),
            "r2": reference.r2_score(y, predicted),
        }
    problem = Problem(classes, positive)
    scores = {name: metric.score(y, predicted, problem) for name, metric in metrics_for(problem).items()}
    assert scores == pytest.approx(expected)


def test_titanic_is_honestly_above_80_percent(titanic):
    assert np.mean([fw.train(titanic, "Survived", seed=seed).score["accuracy"] for seed in range(5)]) >= 0.80


@pytest.mark.parametrize("position", range(15))
def test_every_real_table_is_read_and_learnt(data, position):
    entry = json.loads((data / "manifest.json").read_text())[position]
    whole = fw.read(data / entry["file"])
    assert len(whole) == entry["rows"]
    run = fw.train(whole.sample(800, seed=0), entry["target"], drop=entry["drop"], validation=0.3, folds=2)
    assert run.task == entry["task"]
    assert run.predict(data / entry["file"]).null_count() == 0
    loss = "rmse" if run.task == "regression" else "log_loss"
    assert run.score[loss] < 1.05 * run.metrics["baseline"][loss]
