"""`AutoClassifier` and `AutoRegressor` inside scikit-learn's own tools."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score

import featwright as fw

QUICK = {"models": "linear", "discover": False, "effort": "quick", "validation": 0.3}


def rows(count=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=count), "target": rng.normal(size=count), "c": rng.choice([*"ab"], count)})
    return X, (3 * X["x"] + (X["c"] == "a") + rng.normal(0, 0.3, count)).to_numpy()


def test_cross_validation_and_calibration():
    X, y = rows()
    labels, classifier = np.where(y > 0.5, "up", "down"), fw.AutoClassifier(**QUICK)
    assert is_classifier(classifier)
    assert is_regressor(fw.AutoRegressor())
    assert cross_val_score(fw.AutoRegressor(**QUICK), X, y, cv=2).min() > 0.95
    assert cross_val_score(classifier, X, labels, cv=2, scoring="roc_auc").min() > 0.95
    assert CalibratedClassifierCV(classifier, cv=2).fit(X, labels).score(X, labels) > 0.9


def test_permutation_importance_pickling_and_the_arrays_that_explainers_pass():
    X, y = rows()
    model = fw.AutoRegressor(**QUICK | {"models": "lightgbm"}).fit(X, y, sample_weight=np.arange(len(X)) % 3)
    assert model.feature_names_in_.tolist() == ["x", "target", "c"]
    x, noise, c = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    assert x > c > 2 * abs(noise)
    model.feature_names_in_ = None  # as SHAP does
    assert pickle.loads(pickle.dumps(model)).predict(X.to_numpy()).tolist() == model.predict(X).tolist()
    assert "feature_names=x " in model.run_.ensemble.members[0].model.text
    with pytest.raises(fw.ColumnError, match="expecting 3 features"):
        model.predict(X.to_numpy()[:, :2])


@pytest.mark.parametrize("as_labels", [np.asarray, lambda y: y > 5, lambda y: pd.Series(y, dtype="category")])
def test_classes_keep_their_type_and_order(as_labels):
    X, y = rows()
    X, labels = X[["x"]].to_numpy(), as_labels(np.where(y > 0.5, 10, 2))
    model = fw.AutoClassifier(**QUICK).fit(X, labels)
    assert (model.classes_.tolist(), model.classes_.dtype) == (np.unique(labels).tolist(), np.asarray(labels).dtype)
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    assert model.score(X, labels) > 0.85


def test_weights_are_routed_to_fit_and_score():
    X, y = rows()
    spoilt = np.arange(len(y)) % 2 == 0
    y = np.where(spoilt, -y, y)
    with sklearn.config_context(enable_metadata_routing=True):
        model = fw.AutoRegressor(**QUICK).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        assert cross_val_score(model, X, y, cv=2, params={"sample_weight": 1.0 - spoilt}).min() > 0.95


@pytest.mark.parametrize("estimator", [fw.AutoClassifier, fw.AutoRegressor])
def test_parameters_are_those_of_train(estimator):
    defaults = {name: parameter.default for name, parameter in inspect.signature(fw.train).parameters.items()}
    assert estimator().get_params().items() <= defaults.items()
    model = clone(estimator(seed=3).set_params(effort="quick"))
    assert repr(model) == f"{estimator.__name__}(effort='quick', seed=3)"
    with pytest.raises(NotFittedError):
        model.predict([[1]])


def test_a_regressor_forecasts_from_each_series_past():
    units = np.random.default_rng(0).normal(size=(40, 8)).cumsum(axis=0).ravel()
    X = pd.DataFrame({"week": np.arange(40).repeat(8), "store": list("abcdefgh") * 40})
    model = fw.AutoRegressor(**QUICK, time="week", entity="store", horizon=1).fit(X[:-8], units[:-8])
    assert model.run_.related_tables == ["past"]
    assert model.score(X[-8:], units[-8:]) > 0.9
