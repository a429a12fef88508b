"""Learnt edges between bins."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

_OF_SIZE, _OF_SPACING = 1e-9, 1e-4  # an edge moves by the lesser: these shares of itself and of the way to the next


def nudged(edges: Sequence[float], directions: Iterable[int]) -> list[float]:
    """Increasing edges, each moved up (1) or down (-1) just off the value that it was learnt from.

    Engines differ in a number's last bits, and that must not move a row to another bin.
    """
    largest, moved = max(map(abs, edges), default=0.0) or 1.0, set()
    for below, edge, above, direction in zip(
        [-math.inf, *edges], edges, [*edges[1:], math.inf], directions, strict=False
    ):
        step = min(_OF_SIZE * (abs(edge) or largest), _OF_SPACING * min(edge - below, above - edge))
        moved.add(edge + direction * max(step, math.ulp(edge)))
    return sorted(moved)


def separating_edges(edges: Iterable[float | None], low: float | None, high: float | None, closed: str) -> list[float]:
    """Edges that each have training values on both sides. Ties at either end get a bin of their own."""
    if low is None or high is None or low == high:
        return []
    distinct = sorted({float(min(max(edge, low), high)) for edge in edges if edge is not None})
    side = 1 if closed == "right" else -1
    return nudged(distinct, [-1 if edge == high else 1 if edge == low else side for edge in distinct])
