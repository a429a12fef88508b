"""Metrics. Each is first bound to the predictions and then takes row weights, so that a bootstrap is cheap."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featwright.errors import DataError, no_such_choice
from featwright.models.base import Problem

Weighted = Callable[[np.ndarray], float]

_TINY = 1e-15
_OF_LABELS = ("accuracy", "mcc", "f1", "precision", "recall")


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    meaning: str
    for_classes: bool
    higher_is_better: bool
    bind: Callable[[np.ndarray, np.ndarray, Problem], Weighted]

    @property
    def of_labels(self) -> bool:
        """Whether it scores the predicted classes, and not their probabilities."""
        return self.name in _OF_LABELS

    def score(self, y: np.ndarray, y_pred: np.ndarray, problem: Problem) -> float:
        with np.errstate(all="ignore"):
            return self.bind(y, y_pred, problem)(np.ones(len(y)))


def _mean_of(values: np.ndarray) -> Weighted:
    return lambda weights: float(values @ weights / weights.sum())


def _negative_log_likelihood(y: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    return np.asarray(-np.log(np.maximum(y_pred[np.arange(len(y)), y], _TINY)))


def loss(y: np.ndarray, y_pred: np.ndarray) -> float:
    """What models minimise: log loss, or squared error."""
    return float(np.mean((y - y_pred) ** 2 if y_pred.ndim == 1 else _negative_log_likelihood(y, y_pred)))


def _rmse(y: np.ndarray, y_pred: np.ndarray, _: Problem) -> Weighted:
    mean_square = _mean_of((y - y_pred) ** 2)
    return lambda weights: float(np.sqrt(mean_square(weights)))


def _rmsle(y: np.ndarray, y_pred: np.ndarray, problem: Problem) -> Weighted:
    return _rmse(np.log1p(y), np.log1p(np.maximum(y_pred, 0)), problem)


def _r2(y: np.ndarray, y_pred: np.ndarray, _: Problem) -> Weighted:
    error, mean, square = (
        _mean_of((y - y_pred) ** 2),
        _mean_of(y - y.mean()),
        _mean_of((y - y.mean()) ** 2),
    )
    return lambda weights: float(1 - np.divide(error(weights), square(weights) - mean(weights) ** 2))


def _roc_auc(y: np.ndarray, y_pred: np.ndarray, problem: Problem) -> Weighted:
    """With more than two classes, the mean of each against the rest. A class of one row is skipped."""
    counts = np.bincount(y, minlength=problem.classes)
    classes = [problem.positive] if problem.classes == 2 else np.flatnonzero(counts >= min(counts.max(), 2))
    ranked = [(np.unique(y_pred[:, k], return_inverse=True)[1], y == k) for k in classes]

    def weighted(weights: np.ndarray) -> float:
        areas = []
        for rank, hit in ranked:
            hits, misses = np.bincount(rank, weights * hit), np.bincount(rank, weights * ~hit)
            if hits.any() and misses.any():
                areas.append(hits @ (misses.cumsum() - misses / 2) / (hits.sum() * misses.sum()))
        return float(np.mean(areas)) if areas else np.nan

    return weighted


def _from_counts(
    formula: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray | float],
) -> Callable[[np.ndarray, np.ndarray, Problem], Weighted]:
    """From each class's correct, true and predicted counts. A value for each class is averaged over them."""

    def bind(y: np.ndarray, y_pred: np.ndarray, problem: Problem) -> Weighted:
        labels, k = y_pred.argmax(axis=1), problem.classes
        cell = y * k + labels

        def weighted(weights: np.ndarray) -> float:
            confusion = np.bincount(cell, weights, k * k).reshape(k, k)
            true, flagged = confusion.sum(axis=1), confusion.sum(axis=0)
            value = np.nan_to_num(formula(confusion.diagonal(), true, flagged))
            if np.ndim(value) == 0:
                return float(value)
            return float(value[problem.positive] if k == 2 else value[true + flagged > 0].mean())

        return weighted

    return bind


def _mcc(correct: np.ndarray, true: np.ndarray, flagged: np.ndarray) -> float:
    rows = true.sum()
    spread = np.sqrt((rows**2 - flagged @ flagged) * (rows**2 - true @ true))
    return float((correct.sum() * rows - true @ flagged) / spread) if spread else 0.0


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "Accuracy", "the share of rows predicted correctly", True, True,
               _from_counts(lambda correct, true, _: correct.sum() / true.sum())),
        Metric("roc_auc", "ROC AUC", "how well rows are ranked: 0.5 is chance, 1 is perfect", True, True, _roc_auc),
        Metric("mcc", "MCC", "agreement with the truth: 0 is chance, 1 is perfect", True, True, _from_counts(_mcc)),
        Metric("f1", "F1", "the balance of precision and recall: 1 is perfect", True, True,
               _from_counts(lambda correct, true, flagged: 2 * correct / (true + flagged))),
        Metric("precision", "Precision", "of the rows predicted to be in a class, the share that are", True, True,
               _from_counts(lambda correct, _, flagged: correct / flagged)),
        Metric("recall", "Recall", "of the rows in a class, the share that are found", True, True,
               _from_counts(lambda correct, true, _: correct / true)),
        Metric("log_loss", "Log loss", "the error of the probabilities: lower is better", True, False,
               lambda y, y_pred, _: _mean_of(_negative_log_likelihood(y, y_pred))),
        Metric("rmse", "RMSE", "the typical error, with large ones counting more", False, False, _rmse),
        Metric("mae", "MAE", "the average error", False, False,
               lambda y, y_pred, _: _mean_of(np.abs(y - y_pred))),
        Metric("rmsle", "RMSLE", "the typical error as a ratio, on the scale of log(1 + value)", False, False, _rmsle),
        Metric("r2", "R²", "the share of the target's variation that is explained", False, True, _r2),
    )
}  # fmt: skip


def metrics_for(problem: Problem, y: np.ndarray) -> dict[str, Metric]:
    usable = (name for name, metric in METRICS.items() if metric.for_classes == bool(problem.classes))
    return {name: METRICS[name] for name in usable if name != "rmsle" or y.min(initial=0) >= 0}


def metric_named(name: str | None, problem: Problem, y: np.ndarray) -> Metric:
    """The default is the loss that models minimise."""
    name = name or ("log_loss" if problem.classes else "rmse")
    if name not in metrics_for(problem, y):
        if name == "rmsle" and not problem.classes:
            raise DataError(f"RMSLE needs a target of 0 or more, but it goes down to {y.min():g}.")
        raise no_such_choice(f"For a {problem.task} target, metric", name, metrics_for(problem, y))
    return METRICS[name]
