"""Predictions scored by the user's metric: thresholds, errors to minimise, scores and their intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.models.base import Problem
from featwright.models.ensemble import Decision
from featwright.models.metrics import Metric, Weighted, loss, metrics_for

_WITH_THRESHOLD = ("mcc", "f1")  # precision or recall alone is best at a useless extreme
_THRESHOLDS = 60
_RESAMPLES = 400


@dataclass(frozen=True)
class Objective:
    """The user's metric, as an error to minimise."""

    metric: Metric
    problem: Problem
    threshold: float | None = None  # given by the user

    def decision(self, y: np.ndarray, probabilities: np.ndarray) -> Decision:
        """The threshold with the best score, averaged with its neighbours' so that a lucky spike doesn't win."""
        positive = self.problem.positive
        if self.threshold is not None or self.problem.classes != 2 or self.metric.name not in _WITH_THRESHOLD:
            return Decision(self.threshold, positive)
        ranked, hits = np.sort(probabilities[:, positive]), np.sort(probabilities[y == positive, positive])
        if not len(hits):
            return Decision(None, positive)
        tried = hits[np.linspace(0, len(hits) - 1, _THRESHOLDS).astype(int)]
        flagged, correct = (len(values) - np.searchsorted(values, tried) for values in (ranked, hits))
        if self.metric.name == "f1":
            scores = 2 * correct / (flagged + len(hits))
        else:  # MCC, but for a factor that is the same for all
            scores = (correct * len(y) - flagged * len(hits)) / np.sqrt(np.maximum(flagged * (len(y) - flagged), 1))
        best = tried[np.convolve(np.pad(scores, 2, "edge"), [1, 2, 3, 2, 1], "valid").argmax()]
        below = ranked[max(int(np.searchsorted(ranked, best)) - 1, 0)]
        return Decision(float(best + below) / 2, positive)

    def predictions(self, y: np.ndarray, predicted: np.ndarray) -> Predictions:
        return Predictions(y, predicted, self.decision(y, predicted).of(predicted) if self.problem.classes else None)

    def score(self, y: np.ndarray, predicted: np.ndarray) -> float:
        scored = self.predictions(y, predicted).for_metric(self.metric) if self.metric.of_labels else predicted
        return self.metric.score(y, scored, self.problem)

    def smooth_error(self, y: np.ndarray, predicted: np.ndarray) -> float:
        """The error for early stopping. Metrics of ranks and labels change in steps, which is too coarse."""
        return loss(y, predicted) if self.problem.classes else self.error(y, predicted)

    def error(self, y: np.ndarray, predicted: np.ndarray) -> float:
        """A metric of labels is combined with log loss, or a search would mostly fit its noise."""
        score = self.score(y, predicted)
        if not np.isfinite(score):
            return loss(y, predicted)
        error = 1 - score if self.metric.higher_is_better else score
        return float(np.sqrt((error + 1 / len(y)) * loss(y, predicted))) if self.metric.of_labels else error


@dataclass(frozen=True)
class Predictions:
    """Predictions for rows whose target is known."""

    y: np.ndarray
    predicted: np.ndarray
    decided: np.ndarray | None  # the predicted classes

    def for_metric(self, metric: Metric) -> np.ndarray:
        if metric.of_labels and self.decided is not None:
            return np.asarray(self.decided[:, None] == np.arange(self.predicted.shape[1]))
        return self.predicted

    def bind(self, metric: Metric, problem: Problem) -> Weighted:
        return metric.bind(self.y, self.for_metric(metric), problem)

    def score(self, metric: Metric, problem: Problem) -> float | None:
        score = metric.score(self.y, self.for_metric(metric), problem)
        return score if np.isfinite(score) else None

    def scores(self, problem: Problem) -> dict[str, float]:
        """By every metric that has a value here."""
        scores = {name: self.score(metric, problem) for name, metric in metrics_for(problem, self.y).items()}
        return {name: score for name, score in scores.items() if score is not None}

    def per_class(self) -> list[dict[str, float]]:
        if self.decided is None:
            return []
        classes = self.predicted.shape[1]
        counted = (self.y[self.y == self.decided], self.y, self.decided)
        counts = zip(*(np.bincount(codes, minlength=classes).tolist() for codes in counted), strict=True)
        return [
            {"rows": true, "precision": correct / max(flagged, 1), "recall": correct / max(true, 1),
             "f1": 2 * correct / max(true + flagged, 1)}
            for correct, true, flagged in counts
        ]  # fmt: skip

    def part(self, rows: np.ndarray) -> Predictions:
        return Predictions(self.y[rows], self.predicted[rows], None if self.decided is None else self.decided[rows])

    @classmethod
    def joined(cls, parts: Sequence[Predictions]) -> Predictions:
        y, predicted, decided = zip(*((part.y, part.predicted, part.decided) for part in parts), strict=True)
        return cls(
            np.concatenate(y), np.concatenate(predicted), None if decided[0] is None else np.concatenate(decided)
        )


def intervals(statistics: Mapping[str, Weighted], units: np.ndarray, seed: int) -> dict[str, list[float]]:
    """95% bootstrap intervals. Rows of one unit, such as a group, are drawn together."""
    units = np.unique(units, return_inverse=True)[1]
    rng, count = np.random.default_rng(seed), units.max() + 1
    draws: dict[str, list[float]] = {name: [] for name in statistics}
    with np.errstate(all="ignore"):
        for _ in range(_RESAMPLES):
            weights = np.bincount(rng.integers(count, size=count), minlength=count)[units].astype(float)
            for name, weighted in statistics.items():
                draws[name].append(weighted(weights))
    finite = {name: [value for value in values if np.isfinite(value)] for name, values in draws.items()}
    return {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in finite.items() if values}
