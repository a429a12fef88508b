"""Samples of rows, as positions in the table's order. The same seed draws the same rows."""

from __future__ import annotations

import numpy as np


def sample_rows(among: int, most: int, seed: int = 0) -> np.ndarray:
    if among <= most:
        return np.arange(among)
    return np.sort(np.random.default_rng(seed).choice(among, most, replace=False, shuffle=False))


def stratified_sample(rows: np.ndarray, most: int, classes: np.ndarray | None, seed: int) -> np.ndarray:
    """Every class keeps its share, and at least one row."""
    if len(rows) <= most:
        return rows
    shuffled = np.random.default_rng(seed).permutation(rows)
    if classes is None:
        return np.sort(shuffled[:most])
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    firsts = np.unique(classes[by_class], return_index=True)[1]
    return np.sort(by_class[np.union1d(np.linspace(0, len(rows) - 1, most).astype(int), firsts)])
