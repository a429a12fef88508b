"""Piecewise-linear embeddings, which let a network bend at the quantiles of each feature (Gorishniy et al., 2022)."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featwright.plan.checks import need

_MAX_BINS = 512  # of all features together, which bounds the first layer's size
_TAIL = 0.002  # the share of rows beyond the outermost bins
_SPREADS = 3.5  # from the median to where a feature is clipped, in robust standard deviations
_PER_SPREAD, _PER_BIN = 0.5, 0.25  # how much an input rises over one standard deviation, and over one bin
_SIZES = (1e-30, 1e30)  # a narrower range is taken for a constant, and larger values are clipped


class Embedding(NamedTuple):
    """Each input is one feature, clipped to a range, less the range's low end.

    A feature has one wide range, one for each of its bins, and an empty one that only marks missing values.
    """

    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    if_missing: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, bins: int) -> tuple[Embedding, np.ndarray]:
        """The embedding, and for each input the factor that gives it a size that suits training."""
        columns = [np.sort(x[~np.isnan(x)]).clip(-_SIZES[1], _SIZES[1]) for x in X.T]
        has_bins = [bool(np.count_nonzero(np.diff(x)) > 1) for x in columns]
        bins = min(bins, _MAX_BINS // max(sum(has_bins), 1))
        inputs = [(0, 0.0, 0.0, 0.0, 0.0)] * (not any(len(x) and x[-1] - x[0] > _SIZES[0] for x in columns))
        for i, x in enumerate(columns):
            if 0 < len(x) < len(X):
                inputs.append((i, 0.0, 0.0, 1.0, 1.0))
            if not len(x) or x[-1] - x[0] <= _SIZES[0]:
                continue
            (median,), spread = _quantiles(x, np.array([0.5])), _spread(x)
            ranges = [(median - _SPREADS * spread, median + _SPREADS * spread, _PER_SPREAD / spread)]
            if has_bins[i] and bins > 1:
                edges = np.unique(_quantiles(x, np.linspace(_TAIL, 1 - _TAIL, bins + 1)))
                ranges += [(a, b, _PER_BIN / (b - a)) for a, b in pairwise(edges) if b - a > _SIZES[0]]
            inputs += [(i, low, high, min(max(median, low), high) - low, scale) for low, high, scale in ranges]
        feature, low, high, if_missing, scales = np.array(inputs).T.copy()
        return cls(feature.astype(int), low, high, if_missing), scales

    def of(self, X: np.ndarray) -> np.ndarray:
        inputs = X.take(self.feature, axis=1).astype(float, copy=False)
        np.maximum(inputs, self.low, out=inputs)
        np.minimum(inputs, self.high, out=inputs)
        inputs -= self.low
        if np.isnan(X).any():
            np.copyto(inputs, self.if_missing, where=np.isnan(inputs))
        return inputs

    def checked(self, n_features: int) -> Embedding:
        """One that was read from a file."""
        need(all(part.shape == (self.feature.size,) for part in self), "a network's inputs don't fit together")
        need(self.feature.dtype.kind == "i" and bool((self.low <= self.high).all()), "a network's inputs are not valid")
        need(0 <= self.feature.min() <= self.feature.max() < n_features, "a model doesn't fit its features")
        return self


def _quantiles(x: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Of sorted values. Each is halfway between two rows, so that a saved network holds no single row's value."""
    upper = (levels * len(x)).astype(int).clip(1, len(x) - 1)
    return np.asarray((x[upper - 1] + x[upper]) / 2)


def _spread(x: np.ndarray) -> float:
    """Of sorted values: the standard deviation that their quartiles imply, unless most are alike."""
    quartiles, deviation = x[3 * len(x) // 4] - x[len(x) // 4], x.std()
    return float(max(quartiles / 1.35, deviation / 3) if quartiles else max(2 * deviation, (x[-1] - x[0]) / 3))
