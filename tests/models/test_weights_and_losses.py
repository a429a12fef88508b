"""Row weights, the losses for counts and quantiles, and monotone constraints, on plain matrices."""

import dataclasses
import json
import re

import duckdb
import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import linear_model
from sklearn import metrics as reference
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import featwright as fw
from featwright.engines.sql import export
from featwright.expr import call
from featwright.models import FAMILIES, MODEL_FORMATS, Dataset, Fold, Problem
from featwright.models.blending import cross_blend
from featwright.models.cross_fitting import ValidationRows
from featwright.models.evaluation import Objective, Predictions, bootstrap_intervals
from featwright.models.metrics import metric_named, metrics_for
from featwright.models.saving import serialise
from featwright.models.scikit_learn import UserEstimator
from featwright.models.validation import ModelConfig, cross_validate

ROWS = 400
PATH_VALUES = {"rounds": 25, "penalty": 1.0, "steps": 300, "max_depth": 3, "n_neighbors": 7}


def objective_for(metric, classes=0, positive=1):
    problem = Problem(classes, positive)
    return Objective.of(metric_named(metric, problem, np.ones(1)), problem)


def dataset(classes=0, rows=ROWS, seed=0):
    """A positive target, or classes, which rise with the first feature and wave with the second."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    y = 50 * np.exp(0.6 * X[:, 0] + 0.5 * np.sin(3 * X[:, 1])) * rng.gamma(4, 1 / 4, rows)
    y = np.digitize(y, [50, 90][: classes - 1]) if classes else y
    return Dataset(X, y, rng.integers(1, 4, rows).astype(float))


def copies(data):
    return dataclasses.replace(data.take(np.repeat(np.arange(len(data)), data.weights.astype(int))), weights=None)


def settings_of(family, problem):
    return family.defaults(ROWS, 3, problem) | ({family.path: PATH_VALUES[family.path]} if family.path else {})


def fitted(family, data, problem):
    family = FAMILIES.get(family, family)
    return ModelConfig(family, settings_of(family, problem), family.features, rows=len(data)).fit(data, problem)


def reloaded(member, classes=0):
    format_, content = serialise(member, 3, classes)
    return MODEL_FORMATS[format_].from_bytes(content, 3, classes)


def in_sql(model, X):
    rows = pl.DataFrame(X, ["a", "b", "c"])
    plan = fw.Recipe([]).fit(rows).plan_
    values = model.to_sql([call("number", x) for x in plan.outputs])
    query = export({f"p{i}": value for i, value in enumerate(values)}, [plan], "rows", "duckdb", keep=[])
    return duckdb.connect().register("rows", rows).sql(str(query)).pl().to_numpy().squeeze()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("classes", "positive"), [(0, 1), (2, 1), (2, 0), (4, 1)])
def test_metrics_equal_scikit_learns(classes, positive, weighted):
    rng = np.random.default_rng(0)
    w = {"sample_weight": rng.exponential(size=200) * (rng.random(200) > 0.1) if weighted else None}
    if classes:
        y, y_pred = rng.integers(0, classes, 200), rng.integers(1, 9, (200, classes)).astype(float)
        y_pred /= y_pred.sum(axis=1, keepdims=True)
        labels, how = y_pred.argmax(axis=1), w | ({"pos_label": positive} if classes == 2 else {"average": "macro"})
        ranked = y_pred[:, positive] if classes == 2 else y_pred
        expected = {
            "accuracy": reference.accuracy_score(y, labels, **w),
            "roc_auc": reference.roc_auc_score(y == positive if classes == 2 else y, ranked, multi_class="ovr", **w),
            "average_precision": reference.average_precision_score(y, ranked, **how),
            "mcc": reference.matthews_corrcoef(y, labels, **w),
            "f1": reference.f1_score(y, labels, **how),
            "precision": reference.precision_score(y, labels, **how),
            "recall": reference.recall_score(y, labels, **how),
            "log_loss": reference.log_loss(y, y_pred, **w),
        }
    else:
        (y, y_pred), labels = rng.lognormal(size=(2, 200)), None
        expected = {
            "rmse": reference.root_mean_squared_error(y, y_pred, **w),
            "mae": reference.mean_absolute_error(y, y_pred, **w),
            "rmsle": reference.root_mean_squared_log_error(y, y_pred, **w),
            "r2": reference.r2_score(y, y_pred, **w),
        }
    scores = Predictions(y, y_pred, labels, w["sample_weight"]).scores(Problem(classes, positive))
    assert scores == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "peer", "keywords"),
    [
        ("poisson", reference.mean_poisson_deviance, {}),
        ("gamma", reference.mean_gamma_deviance, {}),
        ("tweedie", reference.mean_tweedie_deviance, {"power": 1.5}),
        ("tweedie:1.2", reference.mean_tweedie_deviance, {"power": 1.2}),
        ("quantile", reference.mean_pinball_loss, {"alpha": 0.5}),
        ("quantile:0.9", reference.mean_pinball_loss, {"alpha": 0.9}),
    ],
)
def test_deviances_and_the_quantile_loss_equal_scikit_learns(metric, peer, keywords):
    y, y_pred, weights = np.random.default_rng(0).lognormal(size=(3, 200))
    y, objective = y if metric == "gamma" else y.round(), objective_for(metric)
    scores = Predictions(y, y_pred, None, weights).scores(objective.problem)
    assert scores[objective.metric.name] == pytest.approx(peer(y, y_pred, sample_weight=weights, **keywords))
    assert scores[objective.metric.name] == objective.error(y, y_pred, weights)


@pytest.mark.parametrize(
    ("metric", "y", "message"),
    [
        ("gamma", 0, "above 0"),
        ("poisson", -1, "0 or more"),
        ("tweedie:2.5", 1, "between 1 and 2"),
        ("quantile:high", 1, "between 0 and 1"),
        ("rmse:2", 1, "takes no number"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused(metric, y, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        metric_named(metric, Problem(0), np.array([y, 2.0]))


@pytest.mark.parametrize("metric", ["f1", "mcc"])
def test_a_threshold_and_the_scores_of_weighted_rows_are_those_of_copies(metric):
    data, objective = dataset(2), objective_for(metric, 2)
    data = dataclasses.replace(data, weights=np.where(data.y, data.weights - 1, 4 * data.weights))
    model = fitted("linear", dataset(2), objective.problem)
    weighted, copied = (objective.predictions(d.y, model.predict(d.X), d.weights) for d in (data, copies(data)))
    assert weighted.scores(objective.problem) == pytest.approx(copied.scores(objective.problem))
    assert weighted.per_class()[1]["f1"] == pytest.approx(copied.per_class()[1]["f1"])
    assert (weighted.classes != objective.predictions(data.y, weighted.y_pred).classes).any()


def test_a_bootstrap_interval_is_around_the_weighted_score():
    y = np.tile([1.0, 9.0], 100)
    predictions, problem = Predictions(y, 0 * y, None, y), Problem(0)
    low, high = bootstrap_intervals({"": predictions.bind(metrics_for(problem, y)["mae"], problem)}, np.arange(200), 0)[
        ""
    ]
    assert 7.5 < low < 8.2 < high < 8.6


@pytest.mark.parametrize(
    ("name", "classes", "settings"),
    [
        *((name, classes, {}) for name in ("baseline", "linear", "knn") for classes in (0, 2, 3)),
        ("tree", 0, {"min_samples_leaf": 1}),
        ("xgboost", 2, {"subsample": 1.0, "max_bin": 512}),
    ],
)
def test_a_weight_of_three_fits_as_three_copies(name, classes, settings):
    data, family, problem = dataset(classes, 150), FAMILIES[name], Problem(classes)
    settings = settings_of(family, problem) | settings
    weighted, copied = (family.fit(rows, problem, settings).predict(data.X) for rows in (data, copies(data)))
    assert weighted == pytest.approx(copied, abs=1e-3)


@pytest.mark.parametrize(
    "family",
    [
        *FAMILIES,
        UserEstimator("pipeline", make_pipeline(StandardScaler(), linear_model.Ridge())),
        UserEstimator("booster", LGBMRegressor(n_estimators=5, n_jobs=1)),
    ],
)
def test_every_family_follows_the_heavier_rows_in_any_unit(family):
    X, heavy = dataset().X, np.arange(ROWS) % 2
    data = Dataset(X, heavy + 0.01 * X[:, 0], 0.5 + 8 * heavy)
    y_pred = fitted(family, data, Problem(0)).predict(X[:50] + 0.1)
    assert y_pred.mean() > 0.7
    in_other_unit = dataclasses.replace(data, weights=data.weights * 1024)
    assert fitted(family, in_other_unit, Problem(0)).predict(X[:50] + 0.1) == pytest.approx(y_pred)


@pytest.mark.parametrize(("metric", "power"), [("poisson", 1), ("gamma", 2), ("tweedie:1.3", 1.3)])
def test_the_glm_equals_scikit_learns(metric, power):
    data = dataset()
    ours = FAMILIES["linear"].fit(data, objective_for(metric).problem, {"penalty": 30.0})
    peer = linear_model.TweedieRegressor(power=power, alpha=30 / data.weights.sum(), tol=1e-9, solver="newton-cholesky")
    assert ours.predict(data.X) == pytest.approx(peer.fit(data.X, data.y, data.weights).predict(data.X), rel=1e-4)


@pytest.mark.parametrize("metric", ["poisson", "gamma", "tweedie:1.3", "quantile:0.9"])
@pytest.mark.parametrize("name", ["baseline", "linear", "lightgbm", "xgboost", "tree", "mlp"])
def test_a_model_keeps_its_link_through_saving_and_sql(name, metric):
    data, problem = dataset(), objective_for(metric).problem
    if FAMILIES[name].why_not(problem):
        assert (name, metric) in [("tree", "quantile:0.9"), ("mlp", "quantile:0.9")]
        return
    member = fitted(name, data, problem)
    if problem.loss.log_link:
        assert member.predict(data.X) @ data.weights == pytest.approx(data.y @ data.weights)
        assert (member.predict(data.X * 1e4) > 0).all()
    else:
        assert np.average(data.y <= member.predict(data.X), weights=data.weights) == pytest.approx(0.9, abs=0.04)
    assert in_sql(reloaded(member), data.X[:20]) == pytest.approx(member.model.predict(data.X[:20]), 1e-4, 1e-5)


def test_cross_validation_and_blends_under_a_deviance_are_weighted_and_positive():
    data, objective, fold = dataset(), objective_for("poisson"), np.arange(ROWS) // 200
    folds = [Fold(data.take(fold != i), data.take(fold == i)) for i in range(2)]
    families = [FAMILIES[name] for name in ("baseline", "linear", "lightgbm", "xgboost")]
    configs = [ModelConfig(family, family.defaults(200, 3, objective.problem), "trees") for family in families]
    rows = ValidationRows(data.y, data.weights, fold, objective)
    baseline, *results = (cross_validate(config, folds, rows, objective.problem) for config in configs)
    for result in results:
        expected = reference.mean_poisson_deviance(data.y, result.y_pred, sample_weight=data.weights)
        assert result.error == pytest.approx(expected)
        assert result.error < 0.8 * baseline.error
    *_, blended = cross_blend([result.y_pred for result in results], rows, ["vote"])
    assert (blended.blend.intercept, sum(blended.blend.weights)) == (None, pytest.approx(1))


def test_a_blend_follows_the_heavier_rows():
    y, first = dataset().y, np.arange(ROWS) // 20 % 2 == 0
    candidates, fold = [y + 30 * ~first, y - 30 * first], np.arange(ROWS) % 3
    for heavy, rows in enumerate([first, ~first]):
        weighted = ValidationRows(y, 1 + 99.0 * rows, fold, objective_for("rmse"))
        for blended in cross_blend(candidates, weighted, ["vote", "stack"]):
            assert np.abs(blended.y_pred - y)[rows].mean() < 3, heavy


@pytest.mark.parametrize(
    ("metric", "classes", "positive"), [("rmse", 0, 1), ("tweedie", 0, 1), (None, 2, 1), (None, 2, 0)]
)
@pytest.mark.parametrize("name", ["linear", "lightgbm", "xgboost"])
def test_constraints_hold_against_the_data_and_names_are_stored(name, metric, classes, positive):
    problem, sign = objective_for(metric, classes, positive).problem, 1 if positive else -1
    data = dataclasses.replace(dataset(classes), monotone=[sign, -1, 0], names=["âge [y]", "a<b", "a b"])
    model = reloaded(fitted(name, data, problem), classes)
    for feature, direction in enumerate(data.monotone[:2]):
        swept = np.repeat(data.X[:10], 30, axis=0)
        swept[:, feature] = np.tile(np.linspace(-3, 3, 30), 10)
        y_pred = model.predict(swept)[:, positive] if classes else model.predict(swept)
        steps = direction * np.diff(y_pred.reshape(10, 30))
        assert steps.min() >= -1e-9
        assert feature or steps.max() > 0
    if name != "linear":
        stored = (
            re.search("feature_names=(.*)", model.text)[1].split()
            if name == "lightgbm"
            else json.loads(model.content)["learner"]["feature_names"]
        )
        assert stored == ["âge__y_", "a_b", "a_b_2"]


def test_a_family_says_what_it_cannot_honour():
    assert FAMILIES["forest"].why_not(Problem(0), monotone=True) == "can't keep monotone constraints"
    assert "absolute" in FAMILIES["lightgbm"].why_not(objective_for("mae").problem, monotone=True)
    assert FAMILIES["svm"].why_not(objective_for("gamma").problem) == "can't minimise the gamma loss"
    assert UserEstimator("pls", PLSRegression()).why_not(Problem(0), weighted=True) == "takes no sample_weight"
    assert not any(FAMILIES[name].why_not(Problem(2), weighted=True) for name in FAMILIES)


@pytest.mark.parametrize(
    ("estimator", "classes", "format_"),
    [
        (LGBMRegressor(n_estimators=5, objective="poisson", n_jobs=1), 0, "txt"),
        (LGBMClassifier(n_estimators=5, n_jobs=1), 3, "txt"),
        (XGBRegressor(n_estimators=5, objective="reg:gamma", n_jobs=1), 0, "xgb.json"),
        (XGBClassifier(n_estimators=5, n_jobs=1), 2, "xgb.json"),
    ],
)
def test_a_users_booster_is_saved_in_its_own_format(estimator, classes, format_):
    data, family = dataclasses.replace(dataset(classes), weights=None), UserEstimator("mine", estimator)
    family.check_storable(Problem(classes))
    model = reloaded(fitted(family, data, Problem(classes)), classes)
    estimator.set_params(random_state=0).fit(data.X, data.y)
    expected = estimator.predict_proba(data.X) if classes else estimator.predict(data.X)
    assert model.format == format_
    assert model.predict(data.X) == pytest.approx(expected, rel=1e-4)
    assert in_sql(model, data.X) == pytest.approx(expected, rel=1e-4)


def test_what_cannot_be_saved_is_known_before_training():
    with pytest.raises(fw.FileError, match="mine can't be stored"):
        UserEstimator("mine", LGBMRegressor(n_estimators=3, linear_tree=True, n_jobs=1)).check_storable(Problem(0))
