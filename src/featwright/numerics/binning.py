"""Supervised binning: merging narrow, ordered cells into the bins that best predict an event."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Decimal

import numpy as np

# In log likelihood, and tuned for the test AUC of scorecards. Ordered rates hardly overfit, so their bins are cheap.
_COST_OF_A_BIN = 0.1
_COST_OF_A_TURN = 10.0  # paid once, by a rate with a peak or a valley
_COST_OF_A_FREE_BIN = 6.0  # of a rate that may go up and down at will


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
    count, events = count[filled], events[filled]
    # Each shape: its direction, the blocks of cells that may be merged, the cost of a bin, and that of the shape.
    shapes = [(sign, _isotonic(count, events, sign)[0], _COST_OF_A_BIN, 0.0) for sign in directions if sign]
    if shapes and 0 in directions:
        shapes += [(0, _unimodal(count, events, sign), _COST_OF_A_BIN, _COST_OF_A_TURN) for sign in (1, -1)]
    if 0 in directions:
        shapes.append((0, np.arange(len(count)), _COST_OF_A_FREE_BIN if shapes else _COST_OF_A_BIN, 0.0))
    tries = []
    for direction, blocks, cost, fixed_cost in shapes:
        score, starts = _best_merge(np.bincount(blocks, count), np.bincount(blocks, events), max_bins, min_count, cost)
        tries.append((round(score - fixed_cost, 6), filled[np.searchsorted(blocks, starts)], direction))
    return max(tries, key=lambda entry: entry[0])[1:]


def _isotonic(count: np.ndarray, events: np.ndarray, direction: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's block in an isotonic regression, and the log likelihood of one on the first 0, 1, 2, ... cells.

    However the blocks are merged further, their rates stay in order.
    """
    blocks: list[tuple[float, float, int]] = []
    likelihoods = [0.0]
    for end, (rows, hits) in enumerate(zip(count.tolist(), events.tolist(), strict=True), 1):
        cells = 1
        while blocks and direction * (blocks[-1][1] / blocks[-1][0] - hits / rows) >= 0:
            last = blocks.pop()
            rows, hits, cells = rows + last[0], hits + last[1], cells + last[2]
        blocks.append((rows, hits, cells))
        likelihoods.append(likelihoods[end - cells] + sum(n * math.log(n / rows) for n in (hits, rows - hits) if n > 0))
    return np.repeat(np.arange(len(blocks)), [cells for _, _, cells in blocks]), np.array(likelihoods)


def _unimodal(count: np.ndarray, events: np.ndarray, direction: int) -> np.ndarray:
    """The blocks of a rate that goes in this direction, and turns back where that fits best."""
    before, after = _isotonic(count, events, direction)[1], _isotonic(count[::-1], events[::-1], direction)[1]
    turn = int((before + after[::-1]).round(7).argmax())
    first = _isotonic(count[:turn], events[:turn], direction)[0]
    return np.append(first, first.max(initial=-1) + 1 + _isotonic(count[turn:], events[turn:], -direction)[0])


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
