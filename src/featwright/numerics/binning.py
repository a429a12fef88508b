"""Supervised binning: merging narrow, ordered cells into the bins that best predict an event."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Decimal

import numpy as np

_COST_OF_A_BIN = 2.0  # in log likelihood
_COST_OF_A_TURN = 2.0  # for each bin, what a rate that may both rise and fall costs more


def round_edges(quantiles: Sequence[float]) -> list[float]:
    """Edges at or just above each distinct quantile but the last, with as few digits as possible."""
    return [_shortest(low, low / 2 + high / 2) for low, high in itertools.pairwise(sorted(set(quantiles)))]


def _shortest(low: float, high: float) -> float:
    if low <= 0 < high:
        return 0.0
    exact = Decimal(repr(low))
    units = (Decimal(1).scaleb(exact.adjusted() + 1 - digits) for digits in range(17))
    return next((edge for unit in units if (edge := float(exact.quantize(unit, ROUND_CEILING))) < high), low)


def best_bins(
    count: np.ndarray, events: np.ndarray, max_bins: int, min_count: float, directions: Sequence[int]
) -> tuple[np.ndarray, int]:
    """The first cell of each bin but the first, and the best of the rate's `directions`: +1, -1, or 0 for any."""
    filled = np.flatnonzero(count > 0)
    count, events, tries = count[filled], events[filled], []
    for direction in directions:
        blocks = _monotone_blocks(count, events, direction) if direction else np.arange(len(count))
        cost = _COST_OF_A_BIN + _COST_OF_A_TURN * (len(directions) > 1 and not direction)
        score, starts = _best_merge(np.bincount(blocks, count), np.bincount(blocks, events), max_bins, min_count, cost)
        tries.append((round(score, 6), filled[np.searchsorted(blocks, starts)], direction))
    _, starts, direction = max(tries, key=lambda entry: entry[0])
    return starts, direction


def _monotone_blocks(count: np.ndarray, events: np.ndarray, direction: int) -> np.ndarray:
    """Isotonic regression. However its blocks are merged further, their rates stay in order."""
    blocks: list[tuple[float, float, int]] = []
    for rows, total in zip(count.tolist(), (direction * events).tolist(), strict=True):
        cells = 1
        while blocks and blocks[-1][1] * rows >= total * blocks[-1][0]:
            last = blocks.pop()
            rows, total, cells = rows + last[0], total + last[1], cells + last[2]
        blocks.append((rows, total, cells))
    return np.repeat(np.arange(len(blocks)), [cells for _, _, cells in blocks])


def _best_merge(
    count: np.ndarray, events: np.ndarray, max_bins: int, min_count: float, cost: float
) -> tuple[float, list[int]]:
    """The best penalised log likelihood, by dynamic programming, and where each bin but the first then starts."""
    ends = [np.append(0, values.cumsum()) for values in (count, events)]
    rows, hits = (end - end[:, None] for end in ends)  # of a bin from cell i up to cell j
    allowed = rows >= min_count * (1 - 1e-9)
    gain = np.where(allowed, _n_log_n(hits) + _n_log_n(rows - hits) - _n_log_n(rows) - cost, -math.inf)
    best, last_start = [gain[0]], []
    for _ in range(min(max_bins, len(count)) - 1):
        totals = (best[-1][:, None] + gain).round(7)  # so that rounding errors break no ties
        best.append(totals.max(axis=0))
        last_start.append(totals.argmax(axis=0))
    cuts = int(np.argmax([scores[-1] for scores in best]))
    starts = [len(count)]
    for choices in reversed(last_start[:cuts]):
        starts.append(int(choices[starts[-1]]))
    return float(best[cuts][-1]), starts[:0:-1]


def _n_log_n(n: np.ndarray) -> np.ndarray:
    return np.asarray(n * np.log(np.where(n > 0, n, 1)))


def weights_of_evidence(count: np.ndarray, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's log odds minus the overall log odds, and its part of the information value. 0 for an empty bin."""
    others = np.maximum(count - events, 0)
    if not (events.any() and others.any()):
        return np.zeros(len(count)), np.zeros(len(count))
    # A bin of one class gets half a row of the rarer class, and as much of the other as keeps the overall odds.
    added = 0.5 / min(events.sum(), others.sum()) * (np.minimum(events, others) <= 1e-9 * count)
    of_events, of_others = events / events.sum(), others / others.sum()
    woe = np.log((of_events + added) / (of_others + added))
    return woe, (of_events - of_others) * woe
