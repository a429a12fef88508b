"""Candidates judged without training: by how much a model's errors agree within their bins or levels.

For a bin with errors g, (sum g)^2 - sum g^2 sums the products of all pairs. That is a split of the rows
into a half to learn from and a half to test on, taken over every split at once: by chance it is 0.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featwright.discover.candidates import Candidate

_SHRINK_ROWS = 4
_MOST_OUTPUTS = 4
_BATCH_VALUES = 200_000


@dataclass(frozen=True)
class Evidence:
    """For each candidate, or for one: the share of the errors that it explains, and a normal score."""

    gain: np.ndarray
    z: np.ndarray


def needed_z(candidates: int, chance: float) -> float:
    """The score that the best of so many useless candidates passes with that chance."""
    from scipy.special import ndtri

    return float(-ndtri(chance / max(candidates, 1)))


class Errors:
    """A model's held-out errors, in a random order, so that any first part of them is a fair sample."""

    def __init__(self, rows: np.ndarray, errors: np.ndarray, predicted: np.ndarray, curvature: np.ndarray) -> None:
        self.rows, self.curvature = rows, curvature
        g = errors - errors.mean(axis=0)
        if g.shape[1] > 1:
            # Of many classes, a few contrasts do: those along which the predictions vary most.
            varying = np.cov(predicted.T) + 1e-3 * np.cov(g.T)
            g = g @ np.linalg.eigh(varying)[1][:, : -min(_MOST_OUTPUTS, g.shape[1] - 1) - 1 : -1]
        self.g = np.ascontiguousarray(g.T / (np.abs(g).max() or 1), dtype=np.float32)
        self._own: dict[tuple[Candidate, bool], float] = {}

    def copy(self) -> Errors:
        other = copy.copy(self)
        other.g, other._own = self.g.copy(), dict(self._own)
        return other

    @property
    def count(self) -> int:
        return len(self.rows)

    def of_numbers(self, values: np.ndarray) -> Evidence:
        """`values` is (candidates, rows), for the first so many of `self.rows`. Bins have equal counts."""
        rows = values.shape[1]
        bins = _bins(rows)
        size, g = rows // bins, self.g[:, :rows]
        sums, squares = np.empty((2, len(g), len(values), bins), np.float32)
        step = max(_BATCH_VALUES // rows, 1)
        for start in range(0, len(values), step):
            part = slice(start, start + step)
            order = _order(values[part])[:, rows - bins * size :]
            for k, errors in enumerate(g):
                binned = errors.take(order).reshape(-1, bins, size)
                sums[k, part], squares[k, part] = binned @ _ones(size), np.einsum("ijk,ijk->ij", binned, binned)
        return _evidence(sums, squares, np.full(bins, size), float((g * g).sum()))

    def of_codes(self, codes: np.ndarray) -> Evidence:
        """`codes` is one candidate's level for each of `self.rows`."""
        counts = np.bincount(codes)
        shared = np.flatnonzero(counts > 1)
        sums, squares = (np.array([np.bincount(codes, row)[shared] for row in g]) for g in (self.g, self.g**2))
        return _evidence(sums, squares, counts[shared], float((self.g**2).sum()))

    def of(self, idea: Candidate) -> Evidence:
        if idea.is_category:
            return self.of_codes(idea.codes[self.rows])
        found = self.of_numbers(idea.numbers[None, self.rows])
        return Evidence(found.gain[0], found.z[0])

    def own_gain(self, ideas: Sequence[Candidate], as_keys: bool = False) -> float:
        """The most that any of these explains by itself. A candidate made from them has to beat it."""
        for idea in ideas:
            if (idea, as_keys) not in self._own:
                found = self.of_codes(idea.codes[self.rows]) if as_keys else self.of(idea)
                self._own[idea, as_keys] = max(float(found.gain), 0.0)
        return max((self._own[idea, as_keys] for idea in ideas), default=0.0)

    def take_out_numbers(self, values: np.ndarray, share: float) -> None:
        codes = np.empty(self.count, np.intp)
        codes[_order(values[None])[0]] = np.arange(self.count) * _bins(self.count) // self.count
        self.take_out_codes(codes, share)

    def take_out_codes(self, codes: np.ndarray, share: float) -> None:
        """Remove what a chosen candidate explains, so that the next one has to add something."""
        counts = np.bincount(codes)[codes]
        for errors in self.g:
            sums = np.bincount(codes, errors)[codes]
            errors -= share * (sums / (counts + _SHRINK_ROWS) * (counts > 1) * (counts - 1) / counts).astype(np.float32)
        self._own.clear()


def _bins(rows: int) -> int:
    return int(np.clip(np.sqrt(rows) / 3, 2, 24))


@functools.cache
def _ones(size: int) -> np.ndarray:
    return np.ones(size, np.float32)


def _order(values: np.ndarray) -> np.ndarray:
    """Like argsort, with gaps first and ties in the rows' order, but by one plain sort, which is far quicker."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = values.astype(np.float32)
    bits = single.view(np.int32)
    keys = np.where(np.isfinite(single), bits ^ ((bits >> 31) & 0x7FFFFFFF), np.int32(-(2**31))).astype(np.int64)
    keys <<= 32
    keys |= np.arange(values.shape[1])
    keys.sort(axis=1)
    keys &= 0xFFFFFFFF
    return keys


def _evidence(sums: np.ndarray, squares: np.ndarray, counts: np.ndarray, total: float) -> Evidence:
    """The first axis is for outputs and the last for bins."""
    axes, weight = (0, -1), 1 / (counts + _SHRINK_ROWS)
    agreement = ((sums.astype(float) ** 2 - squares) * weight).sum(axis=axes)
    spread = squares * weight * np.sqrt(1 - 1 / counts)
    variance = 2 * (spread**2).sum(axis=axes) + 1e-30
    # By chance the agreement is a shifted chi-square, whose long tail Wilson and Hilferty's cube root removes.
    freedom = np.maximum(((spread**2).sum(axis=axes)) ** 3 / ((spread**3).sum(axis=axes) ** 2 + 1e-300), 1)
    ratio = 1 + agreement / np.sqrt(variance) * np.sqrt(2 / freedom)
    z = (np.cbrt(ratio) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom))
    return Evidence(agreement / (total or 1), z)
