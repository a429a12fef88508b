"""CatBoost's trees, once they are ours."""

import dataclasses
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support.training import quick, table

import featwright as fw
from featwright.models import Dataset, Fold, Loss, Problem
from featwright.models.catboost import CatBoost
from featwright.models.tree_model import TreeModel

PROBLEMS = [
    Problem(0),
    Problem(0, loss=Loss("absolute", level=0.5)),
    Problem(0, loss=Loss("quantile", level=0.8)),
    Problem(0, loss=Loss("poisson", 1)),
    Problem(0, loss=Loss("tweedie", 1.4)),
    Problem(2),
    Problem(4),
]
every_problem = pytest.mark.parametrize("problem", PROBLEMS, ids=lambda p: f"{p.classes}-{p.loss.name}")


def dataset(problem, rows=600, seed=0):
    """A constant column, one with missing values that matter, and two more. Of four classes, one has no row."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(rows), np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows))])
    X = np.column_stack([X, rng.normal(size=rows), rng.integers(0, 5, rows)])
    y = np.exp(0.5 * np.nan_to_num(X[:, 1], nan=1.5) + 0.5 * np.sin(2 * X[:, 2])) * rng.gamma(20, 1 / 20, rows)
    y = {0: y, 2: (y > 1).astype(int), 4: np.array([0, 1, 3])[np.digitize(y, [0.8, 1.6])]}[problem.classes]
    return Dataset(X, y, rng.integers(1, 4, rows) / 2)


def fit(data, problem, rounds=40):
    return CatBoost().fit(data, problem, CatBoost().defaults(len(data), 4, problem) | {"rounds": rounds})


def loss(problem, y_true, y_pred):
    return (
        -np.log(y_pred[np.arange(len(y_true)), y_true]) if problem.classes else problem.loss.of(y_true, y_pred)
    ).mean()


@every_problem
def test_each_checkpoint_predicts_what_catboost_does_and_improves(problem, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    fold, losses = Fold(dataset(problem), dataset(problem, seed=1)), []
    path = CatBoost().checkpoints(fold, problem, CatBoost().defaults(600, 4, problem))
    for checkpoint in [next(path), next(path)]:
        assert checkpoint.predict(fold.validation.X) == pytest.approx(checkpoint.y_pred, rel=1e-9)
        losses.append(loss(problem, fold.validation.y, checkpoint.y_pred))
    constant = fit(dataclasses.replace(fold.train, X=0 * fold.train.X[:, :1]), problem).predict(fold.validation.X)
    assert losses[1] < losses[0] < 0.8 * loss(problem, fold.validation.y, constant)
    assert (list(tmp_path.iterdir()), capfd.readouterr()) == ([], ("", ""))


@every_problem
def test_a_saved_model_is_the_same_on_any_number_of_threads(problem):
    data = dataset(problem)
    model, again = fit(data, problem), fit(data, dataclasses.replace(problem, threads=2))
    loaded = TreeModel.from_bytes(again.to_bytes(), 4, problem.classes)
    assert np.array_equal(loaded.predict(data.X), model.predict(data.X))
    assert np.array_equal(loaded.predict(data.X[:1]), model.predict(data.X)[:1])


@pytest.mark.parametrize("problem", [Problem(0), Problem(0, loss=Loss("poisson", 1)), Problem(2), Problem(2, 0)])
def test_monotone_constraints_hold_against_the_data(problem):
    data = dataclasses.replace(dataset(problem), monotone=[0, 0, 1, 0])
    swept = np.repeat(data.X[:20], 50, axis=0)
    swept[:, 2] = np.tile(np.linspace(-3, 3, 50), 20)
    y_pred = fit(data, problem).predict(swept)
    steps = np.diff((y_pred[:, problem.positive] if problem.classes else y_pred).reshape(20, 50))
    assert steps.min() >= -1e-12
    assert steps.max() > 0.01


@pytest.mark.parametrize("problem", [Problem(0), Problem(2), Problem(4)])
def test_a_constant_target_is_predicted(problem):
    data = dataset(problem)
    y_pred = fit(dataclasses.replace(data, y=np.ones_like(data.y)), problem).predict(data.X)
    assert (y_pred[:, 1] if problem.classes else y_pred) == pytest.approx(1, abs=1e-3)


def test_the_gamma_loss_is_left_to_other_models():
    assert CatBoost().why_not(Problem(0, loss=Loss("gamma", 2))) == "can't minimise the gamma loss"


def test_folds_in_parallel_print_nothing_and_agree(capfd):
    """CatBoost's log level belongs to the whole process."""
    problem = Problem(2)
    fold, settings = Fold(dataset(problem), dataset(problem, seed=1)), CatBoost().defaults(600, 4, problem)

    def third_checkpoint(_):
        return next(itertools.islice(CatBoost().checkpoints(fold, problem, settings), 2, None)).y_pred

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(third_checkpoint, range(9))
    assert all(np.array_equal(first, other) for other in others)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_run_gives_the_same_answers_once_saved_by_row_and_in_sql(task, tmp_path, monkeypatch):
    new = table(task, seed=1)
    run = quick(table(task), models="catboost", out=tmp_path)
    monkeypatch.setitem(sys.modules, "catboost", None)  # as if it were not installed
    loaded, proba = fw.load(tmp_path), bool(run.labels)
    expected = run.predictions(new, proba=proba)
    assert_frame_equal(loaded.predictions(new, proba=proba), expected, check_exact=True)
    assert list(map(loaded.predict_row, new.to_dicts())) == expected["y"].to_list()
    in_sql = duckdb.connect().register("new", new).sql(loaded.to_sql("new", proba=proba)).pl()
    assert_frame_equal(in_sql, expected, rel_tol=1e-9, check_dtypes=False)
    with pytest.raises(fw.ParameterError, match=r"pip install .featwright\[catboost\]"):
        quick(table(task), models="all,catboost")
