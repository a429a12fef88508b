"""Penalised least squares and logistic regression, for many sets of folds at once.

Each model depends on its own folds' rows alone, which is what makes its values for other rows out of fold.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

_ITERATIONS = 16
_CONVERGED = 1e-7
_EXACT_LEVELS = 150  # so many of the most frequent categories are solved for jointly, and the rest one by one


class Regression:
    """Ridge regression on a design matrix with a `dense` and a `sparse` part, whose first column is the intercept.

    `penalty` has a value for each column, as a number of rows. `fold` is each row's fold, and `sample_weight` its
    weight as a number of rows.
    """

    def __init__(
        self,
        dense: np.ndarray,
        sparse: Any,
        penalty: np.ndarray,
        fold: np.ndarray,
        sample_weight: np.ndarray | None = None,
    ) -> None:
        self.dense, self.sparse, self.penalty, self.fold = dense, sparse, penalty, fold
        self.sample_weight = sample_weight
        self._inverses: dict[float, np.ndarray] = {}
        self._single = dense.astype(np.float32)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """The linear predictor, as (rows, models, outputs), for weights of shape (columns, models, outputs)."""
        flat, split = weights.reshape(len(weights), -1).astype(np.float32), self.dense.shape[1]
        scores = self._single @ flat[:split]
        if self.sparse is not None:
            scores += self.sparse @ flat[split:]
        return np.asarray(scores.reshape(-1, *weights.shape[1:]))

    def fit(self, y: np.ndarray, classes: int, uses: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """A model for each row of `uses`, which marks its folds, with the penalty times its strength.

        By conjugate gradients. Two classes have one output, the log odds of the second.
        """
        used = self._weighted(uses.T[self.fold])[:, :, None].astype(np.float32)
        y_true = (y[:, None] == np.arange(classes == 2, classes) if classes else y[:, None])[:, None, :]
        mean = (
            np.einsum(
                "imk,im->mk", np.broadcast_to(y_true, (len(y), len(uses), y_true.shape[2])), used[:, :, 0], dtype=float
            )
            + 0.5 * bool(classes)
        ) / (used.sum(axis=0) + (1 if classes else 1e-9))
        penalty = self.penalty[:, None, None] * strengths[:, None]
        weights = np.zeros((len(self.penalty), *mean.shape))
        if classes:
            # Scaled by a row's Fisher information, so that the penalty still counts in rows.
            penalty = penalty * 0.7 * (mean * (1 - mean)).mean(axis=1, keepdims=True)
            weights[0] = np.log(mean if classes > 2 else mean / (1 - mean))
        y_true = (y_true if classes else y_true - mean).astype(np.float32)
        scores, direction, last_gradient, last_size = self.scores(weights), 0 * weights, 0 * weights, np.ones(len(uses))
        first_size = last_size
        for iteration in range(_ITERATIONS):
            y_pred = probabilities(scores) if classes else scores
            negative_gradient = self._transpose_times((y_true - y_pred) * used) - penalty * weights
            step = self._precondition(negative_gradient, strengths)
            beta = np.maximum((step * (negative_gradient - last_gradient)).sum(axis=(0, 2)) / last_size, 0)
            direction, last_gradient = step + beta[:, None] * direction, negative_gradient
            last_size = (step * negative_gradient).sum(axis=(0, 2)) + 1e-300
            first_size = first_size if iteration else last_size
            # A model stops by its own progress alone, or other folds' targets would influence it.
            direction[:, last_size < _CONVERGED * first_size] = 0
            if not direction.any():
                break
            change = self.scores(direction)
            curvature = _curvature(change, used, y_pred if classes else None) + (penalty * direction**2).sum(
                axis=(0, 2)
            )
            length = (negative_gradient * direction).sum(axis=(0, 2)) / (curvature + 1e-300)
            if classes:  # Newton's step, limited where the curvature may not hold that far
                rms_change = np.sqrt(_curvature(change, used, None) / (used.sum(axis=(0, 2)) + 1) / mean.shape[1])
                length = np.minimum(length, 2 / (rms_change + 1e-12))
            weights += length[:, None] * direction
            scores += length[:, None].astype(np.float32) * change
        weights[0] += 0 if classes else mean
        return weights

    def _weighted(self, matrix: Any) -> Any:
        return matrix if self.sample_weight is None else matrix * self.sample_weight[:, None]

    def _transpose_times(self, values: np.ndarray) -> np.ndarray:
        """The design's transpose times (rows, models, outputs)."""
        flat = values.reshape(len(values), -1)
        parts = [self._single.T @ flat] + ([] if self.sparse is None else [self.sparse.T @ flat])
        return np.concatenate(parts).astype(float).reshape(-1, *values.shape[1:])

    def _precondition(self, negative_gradient: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """Least squares on all rows, exact for the joint columns. It uses no target, so all models may share it."""
        joint, (gram, counts), step = self._joint, self._gram, np.empty_like(negative_gradient)
        for strength in np.unique(strengths):
            ridge, models = strength * self.penalty + 1e-6, np.flatnonzero(strengths == strength)
            if strength not in self._inverses:
                self._inverses[strength] = np.linalg.inv(gram + np.diag(ridge[joint] + 1e-9 * len(self.fold)))
            part = negative_gradient[:, models]
            exact = self._inverses[strength] @ part[joint].reshape(len(joint), -1)
            part /= (counts + ridge)[:, None, None]
            part[joint] = exact.reshape(-1, *part.shape[1:])
            step[:, models] = part
        return step

    @functools.cached_property
    def _joint(self) -> np.ndarray:
        split = self.dense.shape[1]
        rows = np.empty(0) if self.sparse is None else np.bincount(self.sparse.indices)
        return np.append(np.arange(split), split + np.sort(np.argsort(-rows, kind="stable")[:_EXACT_LEVELS]))

    @functools.cached_property
    def _gram(self) -> tuple[np.ndarray, np.ndarray]:
        """The joint columns' Gram matrix, and each category's count, inflated where many categories overlap."""
        split, dense = self.dense.shape[1], self._weighted(self.dense)
        gram = self.dense.T @ dense
        if self.sparse is None:
            return gram, np.zeros(split)
        levels = self.sparse[:, self._joint[split:] - split]
        cross, overlap = levels.T @ dense, max(1, self.sparse.nnz / len(self.fold) / 4)
        gram = np.block([[gram, cross.T], [cross, (levels.T @ self._weighted(levels)).toarray()]])
        return gram, np.append(np.zeros(split), overlap * self._weighted(self.sparse).sum(axis=0))


def _curvature(change: np.ndarray, used: np.ndarray, probability: np.ndarray | None) -> np.ndarray:
    """For each model, the loss's second derivative along a change of the scores."""
    weighted = change * used if probability is None else change * used * probability
    if probability is not None and probability.shape[2] == 1:
        weighted *= 1 - probability
    curvature = np.einsum("imk,imk->m", weighted, change).astype(float)
    if probability is not None and probability.shape[2] > 1:
        curvature -= (_row_sums(weighted) ** 2).sum(axis=(0, 2))
    return np.asarray(np.maximum(curvature, 0))


def _row_sums(values: np.ndarray) -> np.ndarray:
    """Sums over the last axis, which is too short for NumPy's own sum to be quick."""
    flat = values.reshape(-1, values.shape[-1]) @ np.ones(values.shape[-1], values.dtype)
    return np.asarray(flat.reshape(*values.shape[:-1], 1))


def probabilities(scores: np.ndarray) -> np.ndarray:
    """Softmax over the last axis. A single score is the log odds of the second of two classes."""
    if scores.shape[-1] == 1:
        return np.asarray(1 / (1 + np.exp(-scores.clip(-30, 30))))
    odds = np.exp(scores.clip(-40, 40))
    return np.asarray(odds / _row_sums(odds))
