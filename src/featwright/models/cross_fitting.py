"""Cross-fitted choices: validation rows are divided into parts, and each part gets what the other parts prefer.

Taking the best of several scores on the same rows would be optimistic. This way no row has a say in its own prediction.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.models.base import weights_of
from featwright.models.evaluation import Objective, Predictions

_CONFIDENCE = 0.975


@dataclass(frozen=True, eq=False)
class ValidationRows:
    """Their target, and the objective by which predictions for them are judged."""

    y: np.ndarray
    weights: np.ndarray | None
    part: np.ndarray  # rows that are not independent of each other share one
    objective: Objective

    def take(self, rows: np.ndarray) -> ValidationRows:
        return ValidationRows(self.y[rows], weights_of(self.weights, rows), self.part[rows], self.objective)

    def parts(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of each part's rows, and of the rows that choose for it. A part that is alone chooses for itself."""
        for code in np.unique(self.part):
            own = self.part == code
            yield own, own if own.all() else ~own

    def error(self, y_pred: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return self.objective.error(self.y[rows], y_pred[rows], weights_of(self.weights, rows))

    def smooth_error(self, y_pred: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return self.objective.smooth_error(self.y[rows], y_pred[rows], weights_of(self.weights, rows))

    def best(self, candidates: Sequence[np.ndarray], rows: np.ndarray | slice = slice(None)) -> int:
        """The position of the predictions with the lowest error. Of equals, the first."""
        return int(np.argmin([self.error(y_pred, rows) for y_pred in candidates])) if candidates[1:] else 0

    def is_clearly_better(self, y_pred: np.ndarray, other: np.ndarray) -> bool:
        """Whether its error is significantly lower: a t-test, with the standard error from a jackknife of the parts."""
        from scipy.special import stdtrit

        gains = np.array([self.error(other, others) - self.error(y_pred, others) for _, others in self.parts()])
        freedom = len(gains) - 1
        return bool(freedom and gains.mean() > stdtrit(freedom, _CONFIDENCE) * gains.std() * np.sqrt(freedom))

    def best_for_each_row(self, candidates: Sequence[np.ndarray]) -> np.ndarray:
        chosen = np.zeros(len(self.y), int)
        for own, others in self.parts():
            chosen[own] = self.best(candidates, others)
        return chosen

    def predictions(self, y_pred: np.ndarray) -> Predictions:
        """With classes, each part's are decided by the threshold that suits the other parts."""
        if y_pred.ndim == 1:
            return Predictions(self.y, y_pred, None, self.weights)
        classes = np.zeros(len(self.y), int)
        for own, others in self.parts():
            decision = self.objective.decision(self.y[others], y_pred[others], weights_of(self.weights, others))
            classes[own] = decision.of(y_pred[own])
        return Predictions(self.y, y_pred, classes, self.weights)
