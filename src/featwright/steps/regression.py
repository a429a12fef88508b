"""Penalised least squares and logistic regression, for many sets of folds at once.

Each model depends on its own folds' rows alone, which is what makes its values for other rows out of fold.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

_ITERATIONS = 14


class Regression:
    """`dense` and `sparse` are the design's two parts. `penalty` is for each of their columns, in rows."""

    def __init__(self, dense: np.ndarray, sparse: Any, penalty: np.ndarray, fold: np.ndarray, folds: int) -> None:
        self.dense, self.sparse, self.penalty, self.fold, self.folds = dense, sparse, penalty, fold, folds
        self._dense32 = dense.astype(np.float32)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """From (columns, models, outputs) to (rows, models, outputs)."""
        flat, split = weights.reshape(len(weights), -1).astype(np.float32), self.dense.shape[1]
        scores = self._dense32 @ flat[:split]
        if self.sparse is not None:
            scores += self.sparse @ flat[split:]
        return np.asarray(scores.reshape(-1, *weights.shape[1:]))

    def least_squares(self, y: np.ndarray, uses: np.ndarray, strength: float) -> np.ndarray:
        """`y` is (rows, outputs), and `uses[model, fold]` says which rows a model learns from."""
        totals = self._totals(y[:, None, :] * uses.T[self.fold][:, :, None], exact=True)
        return np.stack([self._solver(use, strength)(totals[:, m]) for m, use in enumerate(uses)], axis=1)

    def logistic(self, y: np.ndarray, classes: int, uses: np.ndarray, strength: float) -> np.ndarray:
        """By conjugate gradients, with the least-squares system as the preconditioner. Two classes have one output."""
        hot = (y[:, None] == (np.arange(classes) if classes > 2 else 1)).astype(np.float32)[:, None, :]
        used = uses.T[self.fold][:, :, None].astype(np.float32)
        solvers = [self._solver(use, strength) for use in uses]
        # A row tells a logistic model about as much as this share of a row tells least squares.
        rate = ((hot * used).sum(axis=0) + 0.5) / (used.sum(axis=0) + 1)
        penalty = strength * self.penalty[:, None, None] * (rate * (1 - rate)).mean(axis=1)[:, None] * 0.7
        weights = np.zeros((len(self.penalty), *rate.shape))
        weights[0] = np.log(rate if classes > 2 else rate / (1 - rate))
        scores, direction, last, last_size = self.scores(weights), 0 * weights, 0 * weights, np.ones(len(uses))
        for _ in range(_ITERATIONS):
            chance = probabilities(scores)
            downhill = self._totals((hot - chance) * used) - penalty * weights
            step = np.stack([solve(downhill[:, m]) for m, solve in enumerate(solvers)], axis=1)
            turn = np.maximum((step * (downhill - last)).sum(axis=(0, 2)) / last_size, 0)
            direction, last = step + turn[:, None] * direction, downhill
            last_size = (step * downhill).sum(axis=(0, 2)) + 1e-300
            change = self.scores(direction)
            weighted = chance * change * used
            mean = weighted.sum(axis=2) if classes > 2 else None
            curvature = np.einsum("imk,imk->m", weighted, change if classes > 2 else change * (1 - chance))
            curvature = curvature - (0 if mean is None else (mean * mean).sum(axis=0))
            curvature = curvature + (penalty * direction**2).sum(axis=(0, 2)) + 1e-12
            length = (downhill * direction).sum(axis=(0, 2)) / curvature
            # Newton's step along the line, held back where the curvature may not last that far.
            reach = np.sqrt(np.einsum("imk,imk->m", change * used, change) / (used.sum(axis=(0, 2)) + 1) / hot.shape[2])
            length = np.minimum(length, 2 / (reach + 1e-12))[:, None]
            weights += length * direction
            scores += length.astype(np.float32) * change
        return weights

    def _totals(self, values: np.ndarray, exact: bool = False) -> np.ndarray:
        """The design's transpose times (rows, models, outputs)."""
        flat = values.reshape(len(values), -1)
        parts = [(self.dense if exact else self._dense32).T @ flat]
        parts += [] if self.sparse is None else [self.sparse.T @ flat]
        return np.concatenate(parts).astype(float).reshape(-1, *values.shape[1:])

    def _solver(self, use: np.ndarray, strength: float) -> Any:
        from scipy.linalg import cho_factor, cho_solve

        size = len(self.penalty)
        system = np.diag(strength * self.penalty + 1e-7 * max(len(self.fold), 1e2) * 1e-2)
        for fold in np.flatnonzero(use):
            system += self._grams[fold]
        factor = cho_factor(system.reshape(size, size).T, overwrite_a=True, check_finite=False)
        return functools.partial(cho_solve, factor, check_finite=False)

    @functools.cached_property
    def _grams(self) -> list[np.ndarray]:
        grams = []
        for fold in range(self.folds):
            rows = np.flatnonzero(self.fold == fold)
            dense = self.dense[rows]
            if self.sparse is None:
                grams.append(dense.T @ dense)
            else:
                sparse = self.sparse[rows]
                cross = sparse.T @ dense
                grams.append(np.block([[dense.T @ dense, cross.T], [cross, (sparse.T @ sparse).toarray()]]))
        return grams


def probabilities(scores: np.ndarray) -> np.ndarray:
    """Over the last axis. A single score is the log odds of the second of two classes."""
    if scores.shape[-1] == 1:
        return np.asarray(1 / (1 + np.exp(-scores.clip(-30, 30))))
    odds = np.exp(scores.clip(-40, 40))
    return np.asarray(odds / (odds @ np.ones((scores.shape[-1], 1), odds.dtype)))
