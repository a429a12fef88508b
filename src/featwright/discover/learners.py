"""The quick models that test candidates: like the user's model, at a fraction of its cost."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from featwright.discover import thresholds as th
from featwright.models import Dataset, Fold, Problem
from featwright.models.base import as_predictions
from featwright.models.glm import glm_path
from featwright.models.lgbm import objective_parameters
from featwright.models.metrics import loss
from featwright.numerics.regression import Regression, probabilities


class FittedLearner(NamedTuple):
    y_pred: np.ndarray  # for the validation rows
    weak_y_pred: np.ndarray  # of the model part of the way through its training
    importance: np.ndarray  # of each column
    without: Callable[[np.ndarray], np.ndarray]  # `y_pred` when the model has no use of these columns


def _validation_loss(fold: Fold, problem: Problem, y_pred: np.ndarray) -> float:
    y_true, weights = fold.validation.y, fold.validation.weights
    if problem.classes:
        return loss(y_true, y_pred, weights)
    return float(np.average(problem.loss.of(y_true, y_pred), weights=weights))


def _with_shuffled(X: np.ndarray, columns: np.ndarray, seed: int) -> np.ndarray:
    """Trees lose columns this way. Training again would differ by more, through chance, than most features add."""
    X = X.copy()
    X[:, columns] = np.random.default_rng(seed).permutation(X[:, columns])
    return X


def train_trees(fold: Fold, problem: Problem) -> FittedLearner:
    return (_train_forest if problem.classes > th.MAX_BOOSTED_CLASSES else _train_boosting)(fold, problem)


def _train_forest(fold: Fold, problem: Problem) -> FittedLearner:
    """One tree serves all classes, where boosting would grow one for each."""
    from sklearn.ensemble import ExtraTreesClassifier

    def finite(X: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(X), X, np.nan)

    forest = ExtraTreesClassifier(**th.FOREST, random_state=problem.seed)
    forest.fit(finite(fold.train.X), fold.train.y, fold.train.weights)

    def predict(X: np.ndarray) -> np.ndarray:
        y_pred = np.full((len(X), problem.classes), th.FOREST_SMOOTHING / problem.classes)
        y_pred[:, forest.classes_] += (1 - th.FOREST_SMOOTHING) * forest.predict_proba(finite(X))
        return y_pred

    def without(columns: np.ndarray) -> np.ndarray:
        return predict(_with_shuffled(fold.validation.X, columns, problem.seed))

    y_pred = predict(fold.validation.X)
    return FittedLearner(y_pred, y_pred, forest.feature_importances_, without)


def _train_boosting(fold: Fold, problem: Problem) -> FittedLearner:
    import lightgbm

    (rows, columns), y_true = fold.train.X.shape, fold.validation.y
    many, small = problem.has_many_classes, rows < th.SMALL_TRAIN_ROWS
    leaves = th.MANY_CLASS_LEAVES if many else th.FEW_LEAVES if small or problem.outputs > 1 else th.LEAVES
    parameters: dict[str, Any] = {
        # LightGBM can't constrain a quantile's trees.
        **objective_parameters(problem, fold.train if problem.loss.level is None else replace(fold.train, monotone=())),
        **({"max_delta_step": th.MAX_LOG_STEP} if problem.loss.log_link else {}),
        "learning_rate": th.LEARNING_RATE,
        "num_leaves": leaves,
        "feature_fraction": min(th.COLUMN_SHARE, th.MAX_TREE_COLUMNS / columns),
        "lambda_l2": th.CLASS_LEAF_PENALTY if problem.classes else th.LEAF_PENALTY,
        "min_data_in_leaf": int(np.clip(rows // th.LEAVES_PER_TABLE, *th.LEAF_ROWS)),
        "max_bin": th.COARSE_MAX_BIN if small or many else th.MAX_BIN,
        "bin_construct_sample_cnt": th.BINNING_ROWS,
        "seed": problem.seed,
    } | {"enable_bundle": False, "metric": "None", "num_threads": 1, "force_col_wise": True, "verbose": -1}
    train = lightgbm.Dataset(fold.train.X, fold.train.y, weight=fold.train.weights, params=parameters)
    booster = lightgbm.Booster(parameters, train)
    booster.add_valid(train.create_valid(fold.validation.X, y_true, params=parameters), "")
    history: list[tuple[float, np.ndarray, int]] = []

    def record(raw: np.ndarray, _: Any) -> tuple[str, float, bool]:
        y_pred = as_predictions(raw, problem.classes == 2)
        history.append((_validation_loss(fold, problem, y_pred), y_pred, booster.current_iteration()))
        return "", 0.0, False

    for trees in th.TREE_BATCHES[: th.MULTICLASS_BATCHES if problem.outputs > 1 else None]:
        for _ in range(trees):
            booster.update()
        booster.eval_valid(record)
        lowest, best, iteration = min(history, key=lambda entry: entry[0])
        if booster.current_iteration() - iteration >= th.PATIENCE:
            break
    enough = history[0][0] - th.WEAK_PROGRESS * (history[0][0] - lowest)
    weak = next(y_pred for error, y_pred, _ in history if error <= enough)

    def without(columns: np.ndarray) -> np.ndarray:
        X = _with_shuffled(fold.validation.X, columns, problem.seed)
        return as_predictions(
            np.asarray(booster.predict(X, num_iteration=iteration, num_threads=1)), problem.classes == 2
        )

    return FittedLearner(best, weak, booster.feature_importance("gain", iteration).astype(float), without)


def train_linear(fold: Fold, problem: Problem) -> FittedLearner:
    classes, rows = problem.classes, len(fold.train)
    X = standardised(np.concatenate([fold.train.X, fold.validation.X], dtype=float), rows)
    design, penalty = np.column_stack([np.ones(rows), X[:rows]]), np.append(0.0, np.ones(X.shape[1]))
    strengths = np.array(th.SMALL_PENALTIES if rows < th.SMALL_TRAIN_ROWS else th.PENALTIES)
    strengths = strengths / (1 if classes else th.RIDGE_DIVISOR)
    weights = _linear_weights(replace(fold.train, X=design), problem, penalty, strengths)

    def predict(own: np.ndarray) -> np.ndarray:
        scores = X[rows:] @ own[1:] + own[0]
        return predictions(np.exp(scores) if problem.loss.log_link else scores, classes)

    y_preds = [predict(own) for own in weights.swapaxes(0, 1)]
    best = int(np.argmin([_validation_loss(fold, problem, y_pred) for y_pred in y_preds]))
    chosen = weights[:, best]

    @functools.cache
    def inverse_hessian() -> np.ndarray:
        scores = design @ chosen
        curvature = np.exp(scores * (2 - problem.loss.power) * problem.loss.log_link)
        if classes:
            curvature = (probabilities(scores) * (1 - probabilities(scores))).mean(axis=1, keepdims=True)
        scaled = design * np.sqrt(curvature if fold.train.weights is None else curvature * fold.train.weights[:, None])
        gram = scaled.T @ scaled
        return np.linalg.inv(gram + np.diag(penalty * strengths[best] * gram[0, 0] / rows + 1e-9))

    def without(columns: np.ndarray) -> np.ndarray:
        """One Newton step makes the other weights up for them, which for least squares is the exact refit."""
        inverse, at = inverse_hessian(), columns + 1
        return predict(chosen - inverse[:, at] @ np.linalg.solve(inverse[np.ix_(at, at)], chosen[at]))

    return FittedLearner(y_preds[best], y_preds[best], (chosen[1:] ** 2).sum(axis=1), without)


def _linear_weights(data: Dataset, problem: Problem, penalty: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """(columns, strengths, outputs), where the first column is the intercept's."""
    if problem.loss.name in ("squared", "absolute") and not (any(data.monotone) and problem.outputs == 1):
        regression = Regression(data.X, None, penalty, np.zeros(len(data), int), data.weights)
        return regression.fit(data.y, problem.classes, np.ones((len(strengths), 1), bool), strengths)
    path = glm_path(replace(data, X=data.X[:, 1:]), problem, strengths.tolist())
    return np.array([[intercept, *slopes] for slopes, intercept in path]).T[:, :, None]


def predictions(scores: np.ndarray, classes: int) -> np.ndarray:
    """Numbers or class probabilities, from a linear model's (rows, outputs)."""
    if not classes:
        return scores[:, 0]
    return as_predictions(probabilities(scores).squeeze(-1 if classes == 2 else ()), classes == 2)


def standardised(X: np.ndarray, train_rows: int | None = None) -> np.ndarray:
    """What `assembly.linear_steps` give when fitted on the first so many rows, without the cost of a recipe."""
    missing = ~np.isfinite(X)
    X = np.where(missing, 0, X)
    train = X[:train_rows]
    mean = train.sum(axis=0, dtype=float) / np.maximum(len(train) - missing[:train_rows].sum(axis=0), 1)
    X -= mean.astype(X.dtype)
    X[missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->j", train, train, dtype=float) / len(train))
    X /= np.where(spread > 1e-9 * np.abs(mean), spread, np.inf).astype(X.dtype)  # a constant's is rounding error
    return X.clip(-th.LINEAR_CLIP, th.LINEAR_CLIP, out=X)
