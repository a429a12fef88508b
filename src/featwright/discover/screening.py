"""Candidates scored without training: by how much a model's residuals agree within their bins or levels.

For a bin with residuals g, (sum g)^2 - sum g^2 sums the products of all pairs. That is a split of the rows
into a half to train on and a half to test on, taken over every split at once: by chance it is 0.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate

_BATCH_VALUES = 200_000  # sorted at a time, to stay in the processor's cache


@dataclass(frozen=True)
class Agreement:
    """For each candidate, or for one: the share of the residuals that it explains, and its z-score."""

    gain: np.ndarray
    z: np.ndarray


def critical_z(candidates: int) -> float:
    """The z-score that a candidate needs as the best of so many, by Bonferroni's correction."""
    from scipy.special import ndtri

    return float(-ndtri(th.FALSE_POSITIVE_RATE / max(candidates, 1)))


class Residuals:
    """A model's residuals on validation rows, in a random order, so that any first part of them is a fair sample.

    With forward folds, `period` is each row's span of time. Rows of one period agree on whatever happened in it,
    which a model of earlier rows can't know. So each period is centred, and a key counts only pairs across periods.
    """

    def __init__(
        self,
        rows: np.ndarray,
        residuals: np.ndarray,
        y_pred: np.ndarray,
        hessian: np.ndarray,
        period: np.ndarray | None,
    ) -> None:
        self.rows, self.hessian, self._period = rows, hessian, period
        g = residuals - residuals.mean(axis=0)
        for own in () if period is None else np.unique(period):
            g[period == own] -= g[period == own].mean(axis=0)
        if g.shape[1] > 1:
            # Of many classes, a few contrasts do: those along which the predictions vary most.
            varying = np.cov(y_pred.T) + 1e-3 * np.cov(g.T)
            g = g @ np.linalg.eigh(varying)[1][:, : -min(th.MAX_CONTRASTS, g.shape[1] - 1) - 1 : -1]
        self.g = np.ascontiguousarray(g.T / (np.abs(g).max() or 1), dtype=np.float32)
        self._own: dict[tuple[Candidate, bool], float] = {}

    def copy(self) -> Residuals:
        other = copy.copy(self)
        other.g, other._own = self.g.copy(), dict(self._own)
        return other

    @property
    def count(self) -> int:
        return len(self.rows)

    def of_numbers(self, values: np.ndarray) -> Agreement:
        """`values` is (candidates, rows), for the first so many of `self.rows`. Bins have equal counts."""
        rows = values.shape[1]
        bins = _bins(rows)
        size, g = rows // bins, self.g[:, :rows]
        sums, squares = np.empty((2, len(g), len(values), bins), np.float32)
        step = max(_BATCH_VALUES // rows, 1)
        for start in range(0, len(values), step):
            part = slice(start, start + step)
            order = _order(values[part])[:, rows - bins * size :]
            for k, residuals in enumerate(g):
                binned = residuals.take(order).reshape(-1, bins, size)
                sums[k, part], squares[k, part] = binned @ _ones(size), np.einsum("ijk,ijk->ij", binned, binned)
        return _agreement(sums, squares, np.full(bins, size), float((g * g).sum()))

    def of_codes(self, codes: np.ndarray) -> Agreement:
        """`codes` is one candidate's level for each of `self.rows`."""
        counts = np.bincount(codes)
        shared = np.flatnonzero(counts > 1)
        g = self.g
        if self._period is not None:  # a level's rows in one period count as one
            periods = int(self._period.max()) + 1
            cells, cell = np.unique(codes * periods + self._period, return_inverse=True)
            codes, g = cells // periods, np.array([np.bincount(cell, row) for row in g])
        sums, squares = (np.array([np.bincount(codes, row)[shared] for row in part]) for part in (g, g**2))
        return _agreement(sums, squares, counts[shared], float((self.g**2).sum()))

    def of(self, x: Candidate, as_key: bool = False) -> Agreement:
        if as_key or x.is_category:
            return self.of_codes(x.codes[self.rows])
        found = self.of_numbers(x.numbers[None, self.rows])
        return Agreement(found.gain[0], found.z[0])

    def own_gain(self, candidates: Sequence[Candidate], as_keys: bool = False) -> float:
        """The most that any of these explains by itself. A candidate made from them has to beat it."""
        for x in candidates:
            if (x, as_keys) not in self._own:
                self._own[x, as_keys] = max(float(self.of(x, as_keys).gain), 0.0)
        return max((self._own[x, as_keys] for x in candidates), default=0.0)

    def remove_numbers(self, values: np.ndarray, share: float) -> None:
        codes = np.empty(self.count, np.intp)
        codes[_order(values[None])[0]] = np.arange(self.count) * _bins(self.count) // self.count
        self.remove_codes(codes, share)

    def remove_codes(self, codes: np.ndarray, share: float) -> None:
        """Remove what a chosen candidate explains, so that the next one has to add something."""
        counts = np.bincount(codes)[codes]
        for residuals in self.g:
            sums = np.bincount(codes, residuals)[codes]
            means = sums / (counts + th.SHRINK_ROWS) * (counts - 1) / counts
            residuals -= share * means.astype(np.float32)
        self._own.clear()


def _bins(rows: int) -> int:
    return int(np.clip(np.sqrt(rows) / th.BIN_DIVISOR, *th.BINS))


@functools.cache
def _ones(size: int) -> np.ndarray:
    return np.ones(size, np.float32)


def _order(values: np.ndarray) -> np.ndarray:
    """Like argsort, with missing values first and ties in the rows' order, but by one plain, far quicker sort."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = values.astype(np.float32)
    bits = single.view(np.int32)
    keys = np.where(np.isfinite(single), bits ^ ((bits >> 31) & 0x7FFFFFFF), np.int32(-(2**31))).astype(np.int64)
    keys <<= 32
    keys |= np.arange(values.shape[1])
    keys.sort(axis=1)
    keys &= 0xFFFFFFFF
    return keys


def _agreement(sums: np.ndarray, squares: np.ndarray, counts: np.ndarray, total: float) -> Agreement:
    """The first axis is for outputs and the last for bins."""
    axes, weight = (0, -1), 1 / (counts + th.SHRINK_ROWS)
    agreement = ((sums.astype(float) ** 2 - squares) * weight).sum(axis=axes)
    spread = squares * weight * np.sqrt(1 - 1 / counts)
    variance = 2 * (spread**2).sum(axis=axes) + 1e-30
    # By chance the agreement is a shifted chi-square, whose long tail Wilson and Hilferty's cube root removes.
    freedom = np.maximum(((spread**2).sum(axis=axes)) ** 3 / ((spread**3).sum(axis=axes) ** 2 + 1e-300), 1)
    ratio = 1 + agreement / np.sqrt(variance) * np.sqrt(2 / freedom)
    z = (np.cbrt(ratio) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom))
    return Agreement(agreement / (total or 1), z)
