"""The variance that groups of rows explain."""

from __future__ import annotations

import numpy as np


def variance_explained(codes: np.ndarray, values: np.ndarray, *, adjusted: bool = False) -> float:
    """The share of the values' variance that lies between the groups that `codes` number (eta squared)."""
    centred = values - values.mean()
    counts, sums = np.bincount(codes), np.bincount(codes, centred)
    return float(variance_explained_from_sums(counts, sums, centred @ centred, adjusted=adjusted))


def variance_explained_from_sums(
    counts: np.ndarray, sums: np.ndarray, squares: np.ndarray | float, *, adjusted: bool = False
) -> np.ndarray:
    """The same from each group's count and sum, along the first axis, and the sum of squares over all groups.

    `adjusted` subtracts what so many groups explain by chance. The result is 0 where it is undefined.
    """
    rows, groups = counts.sum(axis=0), np.count_nonzero(counts, axis=0)
    of_mean = sums.sum(axis=0) ** 2 / np.maximum(rows, 1)
    between, total = (sums**2 / np.maximum(counts, 1)).sum(axis=0) - of_mean, squares - of_mean
    defined = total > 1e-12 * squares
    share = between / np.where(defined, total, 1)
    if adjusted:
        defined = defined & (rows > groups)
        share = 1 - (1 - share) * (rows - 1) / np.maximum(rows - groups, 1)
    return np.asarray(np.where(defined, share, 0).clip(0, 1))
