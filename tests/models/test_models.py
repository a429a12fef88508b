"""The leaderboard, presets, blends, metrics, and how each model is stored."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as reference
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import BaggingClassifier, ExtraTreesRegressor, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Lasso, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from support.training import quick, table

import featwright as fw
from featwright.models import FAMILIES, Dataset, Problem

TASKS = ["binary", "multiclass", "regression"]


def values(run, rows):
    return run.predict_proba(rows) if run.labels else run.predict(rows).to_numpy()


@pytest.mark.parametrize("model", sorted(FAMILIES.keys() - {"baseline"}))
@pytest.mark.parametrize("task", TASKS)
def test_each_task_and_model_predicts_alike_in_every_way(task, model, tmp_path):
    with_nulls = pl.when(pl.col("row_id") % 50 > 0).then("x")
    run, new = quick(table(task).with_columns(with_nulls), models=[model]), table(task, seed=1).with_columns(with_nulls)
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
    assert low < run.score[metric] < high
    assert fresh > 0.65

    run.save(tmp_path / "run")
    loaded = fw.load(tmp_path / "run")
    assert values(loaded, new) == pytest.approx(values(run, new), abs=1e-4)
    assert loaded.metrics == run.metrics
    assert loaded.out_of_fold.equals(run.out_of_fold)
    alone = [loaded.predict_row(row) for row in new.head(20).to_dicts()]
    assert alone == pytest.approx(loaded.predict(new).head(20).to_list(), abs=1e-5)
    indexed = new.to_pandas().set_index(pd.Index(range(300, 0, -1)))
    assert run.predict(indexed).to_dict() == dict(zip(indexed.index, predicted, strict=True))
    assert run.predictions(new).columns == ["row_id", "y"]
    assert len(run.predict(new.clear())) == 0


@pytest.fixture(scope="module")
def full():
    """A smooth part that suits a linear model, and a jagged one that suits trees."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 10))
    signal = X[:, :8].sum(axis=1) + 3 * (np.sin(3 * X[:, 8]) > 0) * (X[:, 9] > 0)
    data = pl.DataFrame(X).with_columns(y=signal + rng.normal(0, 0.5, 900) > 0.5)
    return data, fw.train(data, "y", discover=False, validation=0.2, folds=3)


def test_the_leaderboard_has_every_model_on_shared_folds(full):
    data, run = full
    board = run.leaderboard
    assert set(board["model"]) == {*FAMILIES, "vote", "stack"}
    assert board["log_loss"].is_sorted()
    assert "baseline" in board["model"][-2:]
    assert board["folds"].list.len().unique().to_list() == [3]
    assert (board.filter(model="forest")["training"] < board.filter(model="forest")["log_loss"]).item()
    assert "only chosen if named" in board.filter(model="knn")["note"].item()
    assert run.out_of_fold.filter(pl.col("model") != "honest").select("row", "fold").n_unique() == 720
    for row in run.metrics["leaderboard"]:
        y_pred = run.out_of_fold.filter(model=row["model"])
        y_true = data["y"][y_pred["row"]]
        assert row["score"] == pytest.approx(reference.log_loss(y_true, y_pred["p_true"]), rel=1e-3)
        assert row["per_class"][1]["recall"] == pytest.approx(reference.recall_score(y_true, y_pred["p_true"] > 0.5))


def test_presets_are_tried_and_a_blend_that_wins_is_kept(full, tmp_path):
    data, run = full
    assert {row["model"] for row in run.metrics["leaderboard"] if row["tried"] > 1} == {"lightgbm", "mlp"}
    assert run.metrics["model"] == run.leaderboard["model"][0] in ("vote", "stack")
    assert not {"knn", "svm"} & {member["model"] for member in run.metrics["members"]}
    run.save(tmp_path)
    assert fw.load(tmp_path).predict_proba(data) == pytest.approx(run.predict_proba(data))
    assert [run.predict_row(row) for row in data.head(30).to_dicts()] == run.predict(data.head(30)).to_list()


def test_a_blend_that_does_not_win_is_not_kept():
    assert quick(table("regression"), models="linear,baseline").metrics["model"] == "linear"


def test_a_slow_model_learns_from_a_sample_and_the_leaderboard_says_so():
    board = quick(table("regression", rows=4000), models="all,svm").leaderboard
    assert "a sample of 1,500 rows" in board.filter(model="svm")["note"].item()
    assert board.filter(model="forest")["note"].item() == "skipped at this effort"


def test_a_grid():
    run = quick(
        table("binary"), models="lightgbm", grid={"lightgbm": {"num_leaves": np.array([2, 3]), "rounds": [1, 60]}}
    )
    (row,) = run.metrics["leaderboard"]
    assert (row["tried"], row["settings"]["rounds"]) == (4, 60)
    assert row["settings"]["num_leaves"] in (2, 3)
    with pytest.raises(fw.ParameterError, match="Did you mean 'num_leaves'"):
        quick(table("binary"), grid={"lightgbm": {"num_leafs": [2]}})


def test_portable_keeps_to_what_sql_can_run():
    run = quick(table("binary"), models="forest,baseline", portable=True)
    assert (run.metrics["model"], run.leaderboard["model"][0]) == ("baseline", "forest")
    with pytest.raises(fw.ParameterError, match="SQL"):
        quick(table("binary"), models="forest", portable=True)


@pytest.mark.parametrize(
    ("task", "estimator"),
    [
        ("regression", Lasso(0.01)),
        ("multiclass", GradientBoostingClassifier(n_estimators=10)),
        ("binary", RidgeClassifier()),
        ("binary", RandomForestClassifier(10)),
        ("regression", ExtraTreesRegressor(10)),
        ("multiclass", KNeighborsClassifier(weights="distance")),
    ],
)
def test_any_estimator_can_join_and_be_stored(task, estimator, tmp_path):
    data = table(task)
    run = quick(data, models=["baseline", estimator], out=tmp_path)
    assert type(estimator).__name__ in [member["model"] for member in run.metrics["members"]]
    new = table(task, seed=1).with_columns(x=pl.when(pl.row_index() % 3 > 0).then(pl.col("x") ** 3))
    with pytest.warns(fw.FeatwrightWarning, match="shifted"):
        assert values(fw.load(tmp_path), new) == pytest.approx(values(run, new), abs=1e-4)


def test_an_estimator_is_refused_if_only_rows_with_missing_values_would_change(tmp_path):
    with pytest.raises(fw.FileError, match=r"BaggingClassifier can't be stored.*something else for \d+ of"):
        quick(table("binary"), models=[BaggingClassifier()], out=tmp_path)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("classes", [0, 3])
def test_nearest_neighbours_equal_scikit_learns(classes, weights):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)).astype(np.float32), rng.integers(0, 3, 300)
    model = FAMILIES["knn"].fit(Dataset(X[:200], y[:200]), Problem(classes), {"n_neighbors": 7, "weights": weights})
    peer = (KNeighborsClassifier if classes else KNeighborsRegressor)(7, weights=weights).fit(X[:200], y[:200])
    assert model.predict(X) == pytest.approx(peer.predict_proba(X) if classes else peer.predict(X), abs=3e-4)


def test_of_equally_near_neighbours_the_earlier_count():
    data = Dataset(np.tile([[0.3], [0.7]], (500, 1)), np.arange(1000.0))
    model = FAMILIES["knn"].fit(data, Problem(0), {"n_neighbors": 3, "weights": "uniform"})
    assert model.predict(data.X).tolist() == [2, 3] * 500


class Homemade(RegressorMixin, BaseEstimator):
    def __init__(self, fails=False):
        self.fails = fails

    def fit(self, X, y):
        self.slopes_ = np.linalg.lstsq(X, y)[0] if not self.fails else 1 / 0
        return self

    def predict(self, X):
        return X @ self.slopes_


def test_an_estimator_that_cannot_be_stored_predicts_but_is_refused_at_saving(tmp_path):
    with pytest.warns(fw.FeatwrightWarning, match="mine can't be stored"):
        run = quick(table("regression"), models={"mine": Homemade()})
    assert run.score["r2"] > 0.7
    with pytest.raises(fw.FileError, match=r"mine can't be stored.*Homemade"):
        run.save(tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_model_that_fails_does_not_end_the_run():
    run = quick(table("regression"), models=[Homemade(fails=True), "linear"])
    assert run.metrics["model"] == "linear"
    assert "Homemade: failed: ZeroDivisionError" in run.summary()
    with pytest.raises(fw.DataError, match=r"No model could be trained.*ZeroDivisionError"):
        quick(table("regression"), models=Homemade(fails=True))


def skewed(rows=600):
    return table("regression", rows).with_columns((pl.col("y") / 2).exp())


def test_a_log_scale_is_used_where_it_wins():
    assert quick(skewed(), models="linear").metrics["members"][0]["settings"]["log_scale"]
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=600)
    straight = pl.DataFrame({"x": x, "y": 3 + x + rng.uniform(-1, 1, 600)})
    assert "log_scale" not in quick(straight, models="linear").metrics["members"][0]["settings"]


def test_rmsle_fits_on_the_log_scale_and_never_predicts_below_zero():
    data = skewed().with_columns((pl.col("y") - 0.5).clip(0))
    run = quick(data, metric="rmsle", discover=True)
    assert all(member["settings"]["log_scale"] for member in run.metrics["members"])
    assert np.log1p(run.predict(data).to_numpy()).mean() == pytest.approx(np.log1p(data["y"]).mean(), abs=0.02)
    assert run.score["rmsle"] < 0.6 * run.metrics["baseline"]["rmsle"]
    assert run.predict_row({"x": -50, "colour": "green"}) >= 0
    assert run.predict(data).min() >= 0
    with pytest.raises(fw.DataError, match="0 or more"):
        quick(table("regression"), metric="rmsle")


def test_mae_aims_at_the_median():
    rng = np.random.default_rng(0)
    data = table("regression", 1000).with_columns(pl.col("y") + 40 * (rng.random(1000) < 0.15))
    by_mae, by_rmse = (quick(data, metric=metric, models="lightgbm").score for metric in ("mae", "rmse"))
    assert by_mae["mae"] < 0.8 * by_rmse["mae"]


@pytest.mark.parametrize("metric", ["f1", "mcc"])
def test_a_threshold_is_chosen_out_of_fold(metric, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    data = pl.DataFrame({"x": x, "y": np.where(x + rng.normal(0, 1.5, 4000) > 2.5, "fraud", "ok")})
    chosen = quick(data, metric=metric, positive="fraud", models="linear", out=tmp_path)
    given = quick(data, metric=metric, positive="fraud", models="linear", threshold=0.5)
    assert chosen.metrics["threshold"] < 0.35
    assert chosen.score[metric] > given.score[metric] + 0.1
    y_pred = fw.load(tmp_path).predict(data) == "fraud"
    assert y_pred.to_list() == (chosen.predict_proba(data)[:, 0] >= chosen.metrics["threshold"]).tolist()
