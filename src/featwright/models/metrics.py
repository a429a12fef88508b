"""Metrics. Each is first bound to the predictions and then takes row weights, so that a bootstrap is cheap."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from featwright.errors import DataError, ParameterError, no_such_choice
from featwright.models.base import Problem
from featwright.models.losses import Loss

Weighted = Callable[[np.ndarray], float]

_TINY = 1e-15
_OF_LABELS = ("accuracy", "mcc", "f1", "precision", "recall")
_ON_REQUEST = ("poisson", "gamma", "tweedie", "quantile")  # they mean little for a model of another loss
# The field of its loss that "name:number" sets, that number's exclusive bounds, and an example.
_PARAMETERS = {"tweedie": ("power", 1, 2, 1.5), "quantile": ("level", 0, 1, 0.9)}


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    meaning: str
    for_classes: bool
    higher_is_better: bool
    bind: Callable[[np.ndarray, np.ndarray, Problem], Weighted]
    loss: Loss = field(default_factory=Loss)  # what a regression minimises for it

    @property
    def of_labels(self) -> bool:
        """Whether it scores the predicted classes, and not their probabilities."""
        return self.name in _OF_LABELS

    def score(self, y: np.ndarray, y_pred: np.ndarray, problem: Problem, weights: np.ndarray | None = None) -> float:
        with np.errstate(all="ignore"):
            return self.bind(y, y_pred, problem)(np.ones(len(y)) if weights is None else weights)


def _mean_of(values: np.ndarray) -> Weighted:
    return lambda weights: float(values @ weights / weights.sum())


def _negative_log_likelihood(y: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    return np.asarray(-np.log(np.maximum(y_pred[np.arange(len(y)), y], _TINY)))


def loss(y: np.ndarray, y_pred: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Log loss, or the mean squared error."""
    values = (y - y_pred) ** 2 if y_pred.ndim == 1 else _negative_log_likelihood(y, y_pred)
    return float(values.mean()) if weights is None else _mean_of(values)(weights)


def _of_loss(name: str, title: str, meaning: str, own: Loss) -> Metric:
    return Metric(name, title, meaning, False, False, lambda y, y_pred, _: _mean_of(own.of(y, y_pred)), own)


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


def _from_ranks(
    formula: Callable[[np.ndarray, np.ndarray], float],
) -> Callable[[np.ndarray, np.ndarray, Problem], Weighted]:
    """From the weights of a class's rows and of the others, at each distinct probability from the lowest up.

    With more than two classes, the mean of each against the rest. A class of one row is skipped.
    """

    def bind(y: np.ndarray, y_pred: np.ndarray, problem: Problem) -> Weighted:
        counts = np.bincount(y, minlength=problem.classes)
        classes = [problem.positive] if problem.classes == 2 else np.flatnonzero(counts >= min(counts.max(), 2))
        ranked = [(np.unique(y_pred[:, k], return_inverse=True)[1], y == k) for k in classes]

        def weighted(weights: np.ndarray) -> float:
            totals = ((np.bincount(rank, weights * hit), np.bincount(rank, weights * ~hit)) for rank, hit in ranked)
            areas = [formula(hits, misses) for hits, misses in totals if hits.any() and misses.any()]
            return float(np.mean(areas)) if areas else np.nan

        return weighted

    return bind


def _roc_auc(hits: np.ndarray, misses: np.ndarray) -> float:
    return float(hits @ (misses.cumsum() - misses / 2) / (hits.sum() * misses.sum()))


def _average_precision(hits: np.ndarray, misses: np.ndarray) -> float:
    hits, flagged = hits[::-1], (hits + misses)[::-1].cumsum()
    return float(hits @ (hits.cumsum() / np.where(flagged > 0, flagged, 1)) / hits.sum())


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
        Metric("roc_auc", "ROC AUC", "how well rows are ranked: 0.5 is chance, 1 is perfect", True, True,
               _from_ranks(_roc_auc)),
        Metric("average_precision", "Average precision",
               "the area under the precision-recall curve: the class's share is chance, 1 is perfect", True, True,
               _from_ranks(_average_precision)),
        Metric("mcc", "MCC", "the correlation of predicted and true classes: 0 is chance, 1 is perfect", True, True,
               _from_counts(_mcc)),
        Metric("f1", "F1", "the balance of precision and recall: 1 is perfect", True, True,
               _from_counts(lambda correct, true, flagged: 2 * correct / (true + flagged))),
        Metric("precision", "Precision", "of the rows predicted to be in a class, the share that are", True, True,
               _from_counts(lambda correct, _, flagged: correct / flagged)),
        Metric("recall", "Recall", "of the rows in a class, the share that are found", True, True,
               _from_counts(lambda correct, true, _: correct / true)),
        Metric("log_loss", "Log loss", "the error of the probabilities: lower is better", True, False,
               lambda y, y_pred, _: _mean_of(_negative_log_likelihood(y, y_pred))),
        Metric("rmse", "RMSE", "the typical error, with large ones counting more", False, False, _rmse),
        _of_loss("mae", "MAE", "the average error", Loss("absolute", level=0.5)),
        Metric("rmsle", "RMSLE", "the typical error as a ratio, on the scale of log(1 + value)", False, False, _rmsle),
        Metric("r2", "R²", "the share of the target's variation that is explained", False, True, _r2),
        _of_loss("poisson", "Poisson deviance", "the error of predicted counts: lower is better", Loss("poisson", 1)),
        _of_loss("gamma", "Gamma deviance", "the relative error of positive amounts: lower is better",
                 Loss("gamma", 2)),
        _of_loss("tweedie", "Tweedie deviance", "the error of amounts that are often 0: lower is better",
                 Loss("tweedie", 1.5)),
        _of_loss("quantile", "Quantile loss", "the error of a predicted quantile (pinball loss): lower is better",
                 Loss("quantile", level=0.5)),
    )
}  # fmt: skip


def metrics_for(problem: Problem, y: np.ndarray) -> dict[str, Metric]:
    """The metrics that a run reports."""
    usable = {name: metric for name, metric in _for_task(problem).items() if not _unmet_need(name, y)}
    own = {name: _with_loss(metric, problem.loss) for name, metric in usable.items() if name == problem.loss.name}
    return own | {name: metric for name, metric in usable.items() if name not in _ON_REQUEST}


def metric_named(name: str | None, problem: Problem, y: np.ndarray) -> Metric:
    """By default log loss or RMSE. "tweedie:1.2" gives the power, and "quantile:0.9" the level."""
    name, colon, number = (name or ("log_loss" if problem.classes else "rmse")).partition(":")
    if name not in _for_task(problem):
        raise no_such_choice(f"For a {problem.task} target, metric", name, _for_task(problem))
    metric = METRICS[name]
    if need := _unmet_need(name, y):
        raise DataError(f"{metric.title} needs a target {need}.")
    return _with_parameter(metric, number) if colon else metric


def is_for_regression(name: str | None) -> bool:
    metric = METRICS.get((name or "").partition(":")[0])
    return metric is not None and not metric.for_classes


def _for_task(problem: Problem) -> dict[str, Metric]:
    return {name: metric for name, metric in METRICS.items() if metric.for_classes == bool(problem.classes)}


def _unmet_need(name: str, y: np.ndarray) -> str:
    lowest = y.min(initial=1)
    if name == "gamma" and lowest <= 0:
        return f"above 0, but it goes down to {lowest:g}. Tweedie deviance allows zeros"
    if (name == "rmsle" or METRICS[name].loss.log_link) and lowest < 0:
        return f"of 0 or more, but it goes down to {lowest:g}"
    return ""


def _with_parameter(metric: Metric, text: str) -> Metric:
    if metric.name not in _PARAMETERS:
        raise ParameterError(f"The metric {metric.name} takes no number. Only tweedie and quantile do.")
    parameter, low, high, example = _PARAMETERS[metric.name]
    with contextlib.suppress(ValueError):
        if low < float(text) < high:
            return _with_loss(metric, replace(metric.loss, **dict[str, Any]({parameter: float(text)})))
    raise ParameterError(
        f"The {parameter} must be between {low} and {high}, as in '{metric.name}:{example}', not {text!r}."
    )


def _with_loss(metric: Metric, own: Loss) -> Metric:
    return _of_loss(metric.name, metric.title, metric.meaning, own)
