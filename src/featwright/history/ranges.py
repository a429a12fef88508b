"""Statistics of ranges of sorted events, in NumPy.

Each result depends only on the events inside its range, to the last bit. So it can't change when other events are
added or removed, or when the table is shuffled.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.plan.history import Aggregation

Array = np.ndarray
# Joins the summaries of two adjacent ranges, given also the number of events in each.
Merge = Callable[[Sequence[Array], Sequence[Array], Array | int, int], Sequence[Array]]

_DIGIT_BITS = 32  # leaves room to add up 2**31 events in 64 bits
_SMALLEST = 2.0**-992  # below this, a digit's scale is not a float
_MAX_SQUARE = 1e290
# A variance below this share of the mean square has lost too many digits to the subtraction.
_MIN_RELATIVE_VARIANCE = 1e-5


def running_total(values: Array) -> Array:
    """Totals of the first 0, 1, 2, ... values."""
    totals = np.empty(len(values) + 1, np.int64)
    totals[0] = 0
    np.cumsum(values, out=totals[1:])
    return totals


class PrefixSums:
    """Sums of ranges without cancellation: values are split into digits on a fixed grid, which add up exactly."""

    def __init__(self, values: Array) -> None:
        self.digits: list[tuple[float, Array]] = []
        while len(values) and (largest := max(values.max(), -values.min())) >= _SMALLEST:
            scale = 2.0 ** ((math.frexp(largest)[1] - 1) // _DIGIT_BITS * _DIGIT_BITS)
            digits = (values * (1 / scale)).astype(np.int64)
            self.digits.append((scale, running_total(digits)))
            values = values - digits * scale

    def between(self, start: Array, stop: Array) -> Array:
        total = np.zeros(len(start))
        for scale, totals in self.digits:
            total += (totals.take(stop) - totals.take(start)) * scale
        return total


@dataclass(eq=False)
class SortedEvents:
    """Events in order of key and time, with one value each."""

    keys: Array
    times: Array
    values: Array

    @functools.cached_property
    def sums(self) -> PrefixSums:
        return PrefixSums(self.values)

    @functools.cached_property
    def sums_of_squares(self) -> PrefixSums:
        return PrefixSums(np.minimum(self.values * self.values, _MAX_SQUARE))

    @functools.cached_property
    def ordered_values(self) -> Array:
        """With events at the same time in order of value, missing ones first."""
        later = (self.times[1:] != self.times[:-1]) | (self.keys[1:] != self.keys[:-1])
        if later.all():
            return self.values
        pairs = np.empty(len(self.values), np.complex128)  # which sort by the real part, then the imaginary
        pairs.real, pairs.imag = running_total(later), np.fmax(self.values, -np.inf)
        return np.ascontiguousarray(np.sort(pairs, kind="stable").imag)

    @functools.cached_property
    def repeats(self) -> tuple[Array, Array]:
        """The positions of events whose value comes again for their key, and of the next such event."""
        order = np.argsort(self.values, kind="stable")
        values, keys = self.values[order], self.keys[order]
        same = (values[1:] == values[:-1]) & (keys[1:] == keys[:-1])
        return order[:-1][same], order[1:][same]


@dataclass(eq=False)
class Ranges:
    """For each row, the events from `start` up to `stop`. A result that is not finite stands for a missing value."""

    events: SortedEvents
    start: Array
    stop: Array
    cutoffs: Array
    aggregation: Aggregation

    def count(self) -> Array:
        counts: Array = self.stop - self.start
        return counts

    def sum(self) -> Array:
        return self.events.sums.between(self.start, self.stop)

    def mean(self) -> Array:
        means: Array = self.sum() / self.count()
        return means

    def std(self) -> Array:
        count, total, squares = self.count(), self.sum(), self.events.sums_of_squares.between(self.start, self.stop)
        spread = squares - total * total / count
        inexact = (count > 1) & ((spread < _MIN_RELATIVE_VARIANCE * squares) | (squares >= _MAX_SQUARE))
        if inexact.any():
            zeros = np.zeros(len(self.events.times))
            spread[inexact] = self._fold([self.events.ordered_values, zeros, zeros], _merge_variance, inexact)[2]
        return np.where(count > 1, np.sqrt(spread / (count - 1)), np.nan)

    def slope(self) -> Array:
        events, zeros = self.events, np.zeros(len(self.events.times))
        summaries, wanted = [events.times, zeros, zeros, events.ordered_values, zeros, zeros], self.count() > 1
        found = self._fold(summaries, _merge_covariance, wanted)
        return _scattered(found[5] / found[2] * self.aggregation.link.unit, wanted, np.nan)

    def _decayed(self, wanted: Array) -> list[Array]:
        """The latest time, and the total weight and weighted total where an event at that time weighs 1."""
        half_life = self.aggregation.half_life

        def merge(a: Sequence[Array], b: Sequence[Array], *_: object) -> Sequence[Array]:
            decay = np.exp2((a[0] - b[0]) / half_life)
            return b[0], a[1] * decay + b[1], a[2] * decay + b[2]

        summaries = [self.events.times, np.ones(len(self.events.times)), self.events.ordered_values]
        return self._fold(summaries, merge, wanted)

    def decayed_mean(self) -> Array:
        _, weight, total = self._decayed(wanted := self.count() > 0)
        return _scattered(total / weight, wanted, np.nan)

    def decayed_sum(self) -> Array:
        latest, _, total = self._decayed(wanted := self.count() > 0)
        return _scattered(total * np.exp2((latest - self.cutoffs[wanted]) / self.aggregation.half_life), wanted, 0.0)

    def extreme(self, pick: np.ufunc) -> Array:
        """From a doubling table: a range is covered by two blocks whose length is a power of two."""
        table, result = self.events.values, np.full(len(self.start), np.nan)
        levels = np.frexp(self.count())[1]
        for level in range(int(levels.max(initial=0))):
            size = 1 << level
            table = pick(table[: -size // 2], table[size // 2 :]) if level else table
            rows = np.flatnonzero(levels == level + 1)
            result[rows] = pick(table.take(self.start.take(rows)), table.take(self.stop.take(rows) - size))
        return result

    def distinct(self) -> Array:
        """A value's repeats form runs, with steps shorter than the window. A range meets at most one of its runs."""
        (earlier, later), times = self.events.repeats, self.events.times
        if self.aggregation.length is not None:
            near = times[later] - times[earlier] < self.aggregation.length
            earlier, later = earlier[near], later[near]
        opens, closes = np.ones((2, len(times)), bool)
        opens[later] = closes[earlier] = False
        counts: Array = running_total(opens)[self.stop] - running_total(closes)[self.start]
        return counts

    def last(self) -> Array:
        return self._at(self.events.ordered_values, self.stop - self.aggregation.lag)

    def age(self, positions: Array) -> Array:
        unit = self.aggregation.link.unit
        return self._at(self.events.times, positions, lambda times: (self.cutoffs - times) / unit)

    def _at(self, values: Array, positions: Array, then: Callable[[Array], Array] = np.asarray) -> Array:
        if not len(values):
            return np.full(len(positions), np.nan)
        inside = (self.start <= positions) & (positions < self.stop)
        return np.where(inside, then(values.take(positions, mode="clip")), np.nan)

    def _fold(self, summaries: Sequence[Array], merge: Merge, wanted: Array) -> list[Array]:
        """The wanted ranges' summaries, from single events' ones, in blocks whose lengths are powers of two."""
        rows = np.flatnonzero(wanted)
        start = self.start[rows]
        found, remaining, size = [part[start] for part in summaries], self.stop[rows] - start - 1, 1
        for level in range(int(remaining.max(initial=0)).bit_length()):
            if level:
                summaries = merge([x[:-size] for x in summaries], [x[size:] for x in summaries], size, size)
                size *= 2
            now = np.flatnonzero(remaining & size != 0)
            done = (remaining.take(now) & (size - 1)) + 1
            block = start.take(now) + done
            merged = merge([x.take(now) for x in found], [x.take(block) for x in summaries], done, size)
            for part, new in zip(found, merged, strict=True):
                part[now] = new
        return found


def _scattered(values: Array, wanted: Array, otherwise: float) -> Array:
    result = np.full(len(wanted), otherwise)
    result[wanted] = values
    return result


def _step(a: Sequence[Array], b: Sequence[Array]) -> Array:
    """From one mean to another. Each is held as a first value and an offset, which loses no digits to a large level."""
    step: Array = (b[0] - a[0]) + (b[1] - a[1])
    return step


def _merge_variance(a: Sequence[Array], b: Sequence[Array], in_a: Array | int, in_b: int) -> Sequence[Array]:
    """Of (first value, mean's offset, sum of squared deviations), by the update of Chan, Golub and LeVeque."""
    step, share = _step(a, b), in_b / (in_a + in_b)
    return a[0], a[1] + step * share, a[2] + b[2] + step * step * (share * in_a)


def _merge_covariance(a: Sequence[Array], b: Sequence[Array], in_a: Array | int, in_b: int) -> Sequence[Array]:
    """Of the same three for x, then y's first value and offset, and the sum of the products of both deviations."""
    step, share = _step(a[3:], b[3:]), in_b / (in_a + in_b)
    joint = a[5] + b[5] + _step(a, b) * step * (share * in_a)
    return *_merge_variance(a, b, in_a, in_b), a[3], a[4] + step * share, joint
