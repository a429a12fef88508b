"""Predictions scored by the user's metric: thresholds, errors to minimise, scores and their intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from featwright.models.base import Problem, concatenated, weights_of
from featwright.models.ensemble import Decision
from featwright.models.metrics import Metric, Weighted, loss, metrics_for

_WITH_THRESHOLD = ("mcc", "f1")  # precision or recall alone is best at a useless extreme
_THRESHOLDS = 60
_RESAMPLES = (100, 400)  # the fewest and the most
_VALUES_RESAMPLED = 10_000_000  # in all resamples together, within those limits


@dataclass(frozen=True)
class Objective:
    """The user's metric, as an error to minimise."""

    metric: Metric
    problem: Problem
    threshold: float | None = None  # given by the user

    @classmethod
    def of(cls, metric: Metric, problem: Problem, threshold: float | None = None) -> Objective:
        """With a problem whose models minimise the loss that suits the metric."""
        return cls(metric, replace(problem, loss=metric.loss), threshold)

    def decision(self, y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None) -> Decision:
        """The threshold with the best score, averaged with its neighbours' so that a lucky spike doesn't win."""
        positive = self.problem.positive
        if self.threshold is not None or self.problem.classes != 2 or self.metric.name not in _WITH_THRESHOLD:
            return Decision(self.threshold, positive)
        weights = np.ones(len(y)) if weights is None else weights
        ranked, rank = np.unique(probabilities[weights > 0, positive], return_inverse=True)
        rows, hits = (np.bincount(rank, each[weights > 0]) for each in (weights, weights * (y == positive)))
        if not hits.any():
            return Decision(None, positive)
        # Evenly spaced among the positive rows, from the first to the last.
        places = np.linspace(0, hits.sum() - min(hits[hits > 0].min(), 1), _THRESHOLDS)
        tried = np.searchsorted(hits.cumsum(), places, "right").clip(max=np.flatnonzero(hits)[-1])
        flagged, correct = (counts[::-1].cumsum()[::-1][tried] for counts in (rows, hits))
        if self.metric.name == "f1":
            scores = 2 * correct / (flagged + hits.sum())
        else:  # MCC, but for a factor that is the same for all
            share = flagged / rows.sum()
            scores = (correct - share * hits.sum()) / np.sqrt(np.maximum(share * (1 - share), 1e-12))
        best = tried[np.convolve(np.pad(scores, 2, "edge"), [1, 2, 3, 2, 1], "valid").argmax()]
        return Decision(float(ranked[best] + ranked[max(best - 1, 0)]) / 2, positive)

    def predictions(self, y: np.ndarray, y_pred: np.ndarray, weights: np.ndarray | None = None) -> Predictions:
        decided = self.decision(y, y_pred, weights).of(y_pred) if self.problem.classes else None
        return Predictions(y, y_pred, decided, weights)

    def score(self, y: np.ndarray, y_pred: np.ndarray, weights: np.ndarray | None = None) -> float:
        scored = self.predictions(y, y_pred, weights).for_metric(self.metric) if self.metric.of_labels else y_pred
        return self.metric.score(y, scored, self.problem, weights)

    def smooth_error(self, y: np.ndarray, y_pred: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The error for early stopping. Metrics of ranks and labels change in steps, which is too coarse."""
        return loss(y, y_pred, weights) if self.problem.classes else self.error(y, y_pred, weights)

    def error(self, y: np.ndarray, y_pred: np.ndarray, weights: np.ndarray | None = None) -> float:
        """A metric of labels is combined with log loss, or a search would mostly fit its noise."""
        score = self.score(y, y_pred, weights)
        if not np.isfinite(score):
            return loss(y, y_pred, weights)
        error = 1 - score if self.metric.higher_is_better else score
        return float(np.sqrt((error + 1 / len(y)) * loss(y, y_pred, weights))) if self.metric.of_labels else error


@dataclass(frozen=True)
class Predictions:
    """Predictions for rows whose target is known."""

    y: np.ndarray
    y_pred: np.ndarray
    classes: np.ndarray | None  # the predicted classes
    weights: np.ndarray | None = None

    def for_metric(self, metric: Metric) -> np.ndarray:
        if metric.of_labels and self.classes is not None:
            return np.asarray(self.classes[:, None] == np.arange(self.y_pred.shape[1]))
        return self.y_pred

    def bind(self, metric: Metric, problem: Problem) -> Weighted:
        """The score as a function of how many times each row is drawn."""
        weighted, weights = metric.bind(self.y, self.for_metric(metric), problem), self.weights
        return weighted if weights is None else lambda draws: weighted(draws * weights)

    def score(self, metric: Metric, problem: Problem) -> float | None:
        score = metric.score(self.y, self.for_metric(metric), problem, self.weights)
        return score if np.isfinite(score) else None

    def scores(self, problem: Problem) -> dict[str, float]:
        """By every metric that has a value here."""
        scores = {name: self.score(metric, problem) for name, metric in metrics_for(problem, self.y).items()}
        return {name: score for name, score in scores.items() if score is not None}

    def per_class(self) -> list[dict[str, float]]:
        if self.classes is None:
            return []
        classes, weights = self.y_pred.shape[1], np.ones(len(self.y)) if self.weights is None else self.weights
        counted = (
            (self.y, None),
            (self.y, weights * (self.y == self.classes)),
            (self.y, weights),
            (self.classes, weights),
        )
        counts = zip(*(np.bincount(codes, each, classes).tolist() for codes, each in counted), strict=True)
        return [
            {"rows": rows, "precision": correct / (flagged or 1), "recall": correct / (true or 1),
             "f1": 2 * correct / (true + flagged or 1)}
            for rows, correct, true, flagged in counts
        ]  # fmt: skip

    def part(self, rows: np.ndarray) -> Predictions:
        decided = None if self.classes is None else self.classes[rows]
        return Predictions(self.y[rows], self.y_pred[rows], decided, weights_of(self.weights, rows))

    @classmethod
    def joined(cls, parts: Sequence[Predictions]) -> Predictions:
        y, y_pred = np.concatenate([part.y for part in parts]), np.concatenate([part.y_pred for part in parts])
        return cls(y, y_pred, concatenated([p.classes for p in parts]), concatenated([p.weights for p in parts]))


def bootstrap_intervals(
    statistics: Mapping[str, Weighted], units: np.ndarray, seed: int, outputs: int = 1
) -> dict[str, list[float]]:
    """95% bootstrap intervals. Rows of one unit, such as a group, are drawn together.

    `outputs` is the number of predictions for each row, as more of them make a resample slower to score.
    """
    units = np.unique(units, return_inverse=True)[1]
    rng, count = np.random.default_rng(seed), units.max() + 1
    draws: dict[str, list[float]] = {name: [] for name in statistics}
    with np.errstate(all="ignore"):
        for _ in range(np.clip(_VALUES_RESAMPLED // (len(units) * outputs), *_RESAMPLES)):
            weights = np.bincount(rng.integers(count, size=count), minlength=count)[units].astype(float)
            for name, weighted in statistics.items():
                draws[name].append(weighted(weights))
    finite = {name: [value for value in values if np.isfinite(value)] for name, values in draws.items()}
    return {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in finite.items() if values}
