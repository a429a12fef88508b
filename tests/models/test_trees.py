"""The one table of nodes predicts what each library does, in either evaluator."""

import dataclasses
import pickle

import lightgbm
import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from xgboost import XGBClassifier, XGBRegressor

from featwright.models import FAMILIES, Dataset, Fold, Problem
from featwright.models.forests import forest_model
from featwright.models.lgbm import LightGBMModel
from featwright.models.scikit_learn import UserEstimator
from featwright.models.tree_model import TreeModel
from featwright.models.trees import LEAF, Trees
from featwright.models.xgb import XGBoostModel


def dataset(classes, rows=1_200):
    """Only the first column has missing values."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)).round(2)
    X[rng.random(rows) < 0.2, 0] = np.nan
    y = np.exp(np.nan_to_num(X[:, 0], nan=1) + X[:, 1] * X[:, 2] / 2 + rng.normal(0, 0.3, rows))
    return Dataset(X, np.digitize(y, [1, 3][: classes - 1]) if classes else y)


def awkward_rows(X, trees, rows=1_003):
    """Rows with values on a threshold and next to it, missing or huge."""
    rng, X = np.random.default_rng(1), X[:rows].copy()
    nodes = rng.choice(np.flatnonzero(np.abs(trees.threshold) < 1e9), rows)
    X[np.arange(rows), trees.feature[nodes]] = np.nextafter(x := trees.threshold[nodes], x + rng.integers(-1, 2, rows))
    X = np.where(np.abs(X) < 1e-30, 0, X)  # LightGBM rounds those to 0
    return np.where(rng.random(X.shape) < 0.1, rng.choice([np.nan, 1e30, -1e30], X.shape), X)


def converted(estimator, classes):
    if hasattr(estimator, "booster_"):
        return LightGBMModel.of(estimator.booster_, classes)
    if hasattr(estimator, "get_booster"):
        return XGBoostModel.of(estimator.get_booster(), classes)
    return forest_model(estimator, classes)


@pytest.mark.parametrize(
    ("estimator", "classes", "tolerance"),
    [
        (LGBMRegressor(n_estimators=80, verbose=-1), 0, 0),
        (LGBMRegressor(n_estimators=9, num_leaves=256, min_child_samples=2, verbose=-1), 0, 0),
        (LGBMRegressor(n_estimators=9, min_child_samples=5_000, verbose=-1), 0, 0),
        (LGBMRegressor(n_estimators=9, objective="gamma", verbose=-1), 0, 1e-12),
        (LGBMClassifier(n_estimators=9, verbose=-1), 2, 1e-12),
        (LGBMClassifier(n_estimators=40, verbose=-1), 3, 1e-12),
        (XGBRegressor(n_estimators=80), 0, 0),
        (XGBRegressor(n_estimators=9, objective="count:poisson"), 0, 1e-5),
        (XGBClassifier(n_estimators=30, gamma=8), 2, 1e-6),
        (XGBClassifier(n_estimators=9), 3, 1e-6),
        (ExtraTreesRegressor(5, random_state=0), 0, 1e-12),
        (RandomForestClassifier(10, min_samples_leaf=30, random_state=0), 3, 3e-4),  # ours are never 0
    ],
    ids=lambda value: type(value).__name__,
)
def test_predictions_are_the_librarys_in_a_batch_of_any_size(estimator, classes, tolerance):
    data = dataset(classes)
    model = converted(estimator.set_params(n_jobs=1).fit(data.X, data.y), classes)
    X = awkward_rows(data.X, model.trees)
    y_pred = model.predict(X)
    assert y_pred == pytest.approx(estimator.predict_proba(X) if classes else estimator.predict(X), 0, tolerance)
    loaded = pickle.loads(pickle.dumps(model)).from_bytes(model.to_bytes(), 4, classes)
    parts = [loaded.predict(part) for part in np.split(X, [0, 1, 2, 9, 400])]
    assert np.array_equal(np.concatenate(parts), y_pred)


def test_more_rows_than_one_block():
    data = dataset(0)
    estimator = LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(data.X, data.y)
    X = np.asfortranarray(np.tile(data.X, (40, 1)))
    assert np.array_equal(converted(estimator, 0).predict(X), estimator.predict(X))


def stump(**changes):
    arrays = np.zeros(3, int), np.zeros(3), np.zeros(3, bool), np.array([[1, 2], [LEAF] * 2, [LEAF] * 2])
    return dataclasses.replace(Trees.joined([3], *arrays, np.array([[0.0], [1], [2]])), **changes)


def test_a_split_between_equal_leaves_is_pruned():
    assert stump().pruned().sizes.tolist() == [3]
    assert stump(value=np.array([[0.0], [7], [7]])).pruned().value.tolist() == [[7]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"children": np.array([[1, 1], [LEAF, LEAF], [LEAF, LEAF]])}, "meet"),
        ({"children": np.array([[LEAF, LEAF], [1, 2], [LEAF, LEAF]])}, "go round"),
        ({"children": np.array([[1, 3], [LEAF, LEAF], [LEAF, LEAF]])}, "leads nowhere"),
        ({"children": np.array([[1, LEAF], [LEAF, LEAF], [LEAF, LEAF]])}, "leads nowhere"),
        ({"roots": np.array([0, 9])}, "miscounted"),
        ({"feature": np.array([1, 0, 0])}, "there isn't"),
        ({"threshold": np.zeros(2)}, "don't fit together"),
        ({"value": np.array([[0.0], [np.inf], [1]])}, "lacks a number"),
        ({"value": np.zeros((3, 2))}, "doesn't fit its classes"),
        ({"groups": 2}, "lacks a tree"),
    ],
)
def test_damaged_trees_are_refused(changes, message):
    assert TreeModel.from_bytes(TreeModel(stump(), "exp").to_bytes(), 1, 0).link == "exp"
    with pytest.raises(ValueError, match=message):
        TreeModel.from_bytes(TreeModel(stump(**changes), "exp").to_bytes(), 1, 0)


@pytest.mark.parametrize(
    "estimator",
    [
        LGBMRegressor(n_estimators=5, linear_tree=True, verbose=-1),
        LGBMRegressor(n_estimators=5, zero_as_missing=True, verbose=-1),
        LGBMRegressor(n_estimators=5, reg_sqrt=True, verbose=-1),
        LGBMRegressor(boosting_type="rf", n_estimators=5, subsample=0.5, subsample_freq=1, verbose=-1),
        XGBRegressor(n_estimators=5, booster="dart", rate_drop=0.5),
        XGBRegressor(n_estimators=5, num_parallel_tree=2, subsample=0.5),
    ],
)
def test_a_users_unusual_booster_is_not_misread(estimator):
    data = dataset(0)
    X = data.X.round().astype(np.float32)
    model = UserEstimator("mine", estimator.set_params(n_jobs=1, random_state=0)).fit(
        Dataset(X, data.y), Problem(0), {}
    )
    assert model.predict(X) == pytest.approx(estimator.fit(X, data.y).predict(X), abs=1e-5)


def test_every_call_to_lightgbm_states_the_same_number_of_threads(monkeypatch):
    """The number is the whole process's. A call that changed it would crash the folds that train in other threads."""
    stated, as_text = [], lightgbm.basic._param_dict_to_str

    def spy(parameters):
        stated.append(parameters.get("num_threads"))
        return as_text(parameters)

    monkeypatch.setattr(lightgbm.basic, "_param_dict_to_str", spy)
    data, family, problem = dataset(0, 100), FAMILIES["lightgbm"], Problem(0, threads=2)
    settings = family.defaults(100, 4, problem) | {"num_leaves": 2}
    next(family.checkpoints(Fold(data, data), problem, settings)).predict(data.X)
    family.fit(data, problem, settings | {"rounds": 2}).predict(data.X)
    assert set(stated) == {2}
