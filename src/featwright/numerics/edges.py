"""Learnt edges between bins."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np


def nudged(edges: np.ndarray, direction: np.ndarray | int) -> np.ndarray:
    """Edges moved just off the values that they were learnt from.

    Engines differ in a number's last bits, and that must not move a row to another bin.
    """
    if not len(edges):
        return edges
    size = np.where(edges != 0, np.abs(edges), np.abs(edges).max() or 1.0)
    spacing = np.diff(edges, prepend=-np.inf, append=np.inf)
    step = np.minimum(1e-9 * size, 1e-4 * np.minimum(spacing[:-1], spacing[1:]))
    return np.unique(edges + direction * np.maximum(step, np.spacing(np.abs(edges))))


def separating_edges(edges: Iterable[float | None], low: float | None, high: float | None, closed: str) -> list[float]:
    """Edges that each have training values on both sides. Ties at either end get a bin of their own."""
    if low is None or high is None or low == high:
        return []
    distinct = np.unique([min(max(edge, low), high) for edge in edges if edge is not None])
    side = 1 if closed == "right" else -1
    direction = np.where(distinct == high, -1, np.where(distinct == low, 1, side))
    moved: list[float] = nudged(np.array([*distinct]), direction).tolist()
    return moved
