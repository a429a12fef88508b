"""Groups of rows as integer codes: combining them, and how much they explain."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import polars as pl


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


def crossed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A code for each pair of codes that occurs."""
    return np.unique(a * (b.max() + 1) + b, return_inverse=True)[1]


def collision_rate(codes: np.ndarray) -> float:
    """The probability that two different rows have the same code."""
    return collision_rate_of_counts(np.bincount(codes))


def collision_rate_of_counts(counts: np.ndarray) -> float:
    """The same, from the number of rows with each code."""
    rows = int(counts.sum())
    return (int(counts @ counts) - rows) / max(rows * (rows - 1), 1)


def row_codes(columns: Iterable[pl.Series]) -> np.ndarray:
    """A code from 0 for each combination of the columns' values."""
    table = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    return table.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()
