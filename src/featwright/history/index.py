"""Events sorted once by key and time, and their aggregations for any rows."""

from __future__ import annotations

import datetime as dt
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.engines.polars.coded import Coded, Keys, encode, positions_in
from featwright.errors import DataError
from featwright.expr import Expr, LookupTable
from featwright.expr.types import DTYPES
from featwright.history.ranges import Array, Ranges, SortedEvents, running_total
from featwright.history.spans import microseconds, ticks_of_column
from featwright.history.statistics import STATISTICS
from featwright.plan.history import Aggregation, Link
from featwright.threads import each

# Keys are worked on in blocks of about this many events, whose arrays stay in the processor's cache.
_BLOCK_EVENTS = 2**16
_BLOCK_TICKS = 2**61  # the periods of a block's keys are laid end to end, and must fit in 64 bits
_EXACT_INTEGERS = 2**53  # in a float


class EventIndex:
    """`columns` are the link's event keys and time. Events that lack any of them are left out."""

    def __init__(self, link: Link, columns: Sequence[pl.Series], rows: int) -> None:
        self.link = link
        keys, (times, has_time) = _keys(link, columns, rows), _times(link, columns, rows)
        self.keys = LookupTable(pl.DataFrame({str(i): x for i, x in enumerate(keys.levels)}), len(keys.levels))
        known = np.logical_and.reduce([level.is_not_null().to_numpy() for level in keys.levels])
        # `order` has the events' positions in their table.
        self.order, codes = _grouped(keys.codes, has_time if known.all() else has_time & known.take(keys.codes))
        self.starts, self.times = np.searchsorted(codes, np.arange(len(self.keys) + 1)), times[self.order]
        self.counts = np.diff(self.starts)
        self.earliest, self.latest = np.zeros((2, len(self.keys)), np.int64)
        if (found := self.counts > 0).any():
            self.earliest[found] = np.minimum.reduceat(self.times, self.starts[:-1][found])
            self.latest[found] = np.maximum.reduceat(self.times, self.starts[:-1][found])
        load = np.cumsum(self.counts / _BLOCK_EVENTS + (self.latest - self.earliest + 2) / _BLOCK_TICKS)
        edges = [0, *(np.flatnonzero(np.diff(load.astype(np.int64))) + 1).tolist(), len(self.keys)]
        self.blocks = [slice(*pair) for pair in itertools.pairwise(edges)]
        each(self._sort_by_time, self.blocks, rows)

    def code_of(self, key: Sequence[Any]) -> int | None:
        """A key's position among the distinct ones."""
        plain = [microseconds(part) if isinstance(part, dt.datetime) else part for part in key] or [0]
        return self.keys.positions.get(plain[0] if len(plain) == 1 else tuple(plain))

    def events_of(self, keys: slice) -> slice:
        return slice(int(self.starts[keys.start]), int(self.starts[keys.stop]))

    def timeline(self, keys: slice) -> tuple[Array, Array]:
        """What to add to each key's times so that it follows the previous key; and the times with that added."""
        periods = self.latest[keys] - self.earliest[keys] + 2
        shifts = running_total(periods)[:-1] - self.earliest[keys]
        return shifts, self.times[self.events_of(keys)] + np.repeat(shifts, self.counts[keys])

    def _sort_by_time(self, keys: slice) -> None:
        events, (_, line) = self.events_of(keys), self.timeline(keys)
        if (line[1:] < line[:-1]).any():
            order = np.argsort(line)
            self.order[events], self.times[events] = self.order[events][order], self.times[events][order]

    def aggregate(
        self,
        aggregations: Sequence[Aggregation],
        values: Mapping[Expr, pl.Series],
        columns: Sequence[pl.Series],
        rows: int,
    ) -> list[pl.Series]:
        """`values` has the aggregations' event columns, in the table's order. `columns` are the keys and cutoff."""
        if any(aggregation.statistic == "value" for aggregation in aggregations):
            self.check_keys_are_unique()
        keys, (cutoffs, has_cutoff) = _keys(self.link, columns, rows), _times(self.link, columns, rows, default=1)
        codes = positions_in(self.keys, keys.levels).cast(pl.Int64).fill_null(-1).to_numpy().take(keys.codes)
        matched = has_cutoff & (codes >= 0)
        (order, codes), unmatched = _grouped(codes, matched), np.flatnonzero(~matched)
        encoded = {x: _encoded(column) for x, column in values.items()}
        arrays, results = (
            {x: array for x, (array, _) in encoded.items()},
            {i: np.empty(rows) for i in range(len(aggregations))},
        )

        def work(keys: slice) -> None:
            mine = slice(*np.searchsorted(codes, [keys.start, keys.stop]))
            if mine.start == mine.stop:
                return
            positions = _as_slice(order[mine])
            block = _Block(self, keys, arrays, codes[mine] - keys.start, cutoffs[positions])
            with np.errstate(all="ignore"):
                for aggregation, result in zip(aggregations, results.values(), strict=True):
                    found = STATISTICS[aggregation.statistic].arrays(block.ranges(aggregation))
                    result[positions] = (
                        np.where(infinite, np.nan, found) if (infinite := np.isinf(found)).any() else found
                    )

        def finish(position: int) -> pl.Series:
            aggregation, result = aggregations[position], results.pop(position)
            entry = STATISTICS[aggregation.statistic]
            result[unmatched] = np.where(
                has_cutoff[unmatched], np.nan if entry.if_empty is None else entry.if_empty, np.nan
            )
            column, x = pl.Series(result, nan_to_null=True), aggregation.value if entry.gives is None else None
            return column.cast(DTYPES[aggregation.type]) if x is None else encoded[x][1](column)

        each(work, self.blocks, max(rows, len(self.order)))
        return each(finish, range(len(aggregations)), rows)

    def check_keys_are_unique(self) -> None:
        if self.counts.max(initial=0) > 1:
            worst = int(self.counts.argmax())
            parts = zip(self.keys.keys, self.link.event_keys, strict=False)
            key = [(part.cast(DTYPES["date"]) if x.type == "date" else part)[worst] for part, x in parts]
            raise repeated_key(self.link, key, int(self.counts[worst]))


def repeated_key(link: Link, key: Sequence[object], count: int) -> DataError:
    which = f"for the key {', '.join(map(str, key))}" if link.keys else "and no key"
    return DataError(f"The related table {link.name!r} has {count:,} rows {which}, but a join needs one row per key.")


class _Block:
    """Some keys' events, and the rows that have those keys. Aggregations share whatever they have in common."""

    def __init__(self, index: EventIndex, keys: slice, values: Mapping[Expr, Array], codes: Array, cutoffs: Array):
        events = index.events_of(keys)
        self.cutoffs, self.times = cutoffs, index.times[events]
        self.keys = np.repeat(np.arange(keys.stop - keys.start, dtype=np.int32), index.counts[keys])
        self.first = (index.starts[keys] - events.start).take(codes)
        self.earliest, self.latest = index.earliest[keys].take(codes), index.latest[keys].take(codes)
        self.step = _common_step(self.times, self.keys)
        if not self.step:
            shifts, self.line = index.timeline(keys)
            self.shifts = shifts.take(codes)
        self.counts, positions = index.counts[keys].take(codes), _as_slice(index.order[events])
        self.values = functools.cache(lambda x: values[x][positions])
        self._positions: dict[int | None, Array] = {None: self.first}
        self._selections: dict[object, tuple[SortedEvents, Array | None]] = {}

    def ranges(self, aggregation: Aggregation) -> Ranges:
        events, ranks = self._selection(aggregation)
        oldest = None if aggregation.length is None else aggregation.min_age + aggregation.length
        start, stop = self._position(oldest), self._position(aggregation.min_age)
        if ranks is not None:
            start, stop = ranks.take(start), ranks.take(stop)
        return Ranges(events, start, stop, self.cutoffs, aggregation)

    def _position(self, age: int | None) -> Array:
        """For each row, the end of its key's events that are at least this old."""
        if age not in self._positions:
            bounds = self.cutoffs - age
            if self.step:  # on a regular panel, no search is needed
                found = self.first + ((bounds - self.earliest) // self.step + 1).clip(0, self.counts)
            else:
                found = np.searchsorted(self.line, bounds.clip(self.earliest - 1, self.latest) + self.shifts, "right")
            self._positions[age] = found
        return self._positions[age]

    def _selection(self, aggregation: Aggregation) -> tuple[SortedEvents, Array | None]:
        """The events that count and, unless all do, how many of them come before each position."""
        x, where, keeps_missing = aggregation.value, aggregation.where, STATISTICS[aggregation.statistic].keeps_missing
        if (x, where, keeps_missing) not in self._selections:
            values = self.times if x is None else self.values(x)
            chosen = np.full(len(values), True) if where is None else self.values(where) == 1
            if x is not None and not keeps_missing:
                chosen &= ~np.isnan(values)
            parts, ranks = [self.keys, self.times, values], None
            if not chosen.all():
                kept = np.flatnonzero(chosen)
                parts, ranks = [part.take(kept) for part in parts], running_total(chosen)
            self._selections[x, where, keeps_missing] = SortedEvents(*parts), ranks
        return self._selections[x, where, keeps_missing]


def _keys(link: Link, columns: Sequence[pl.Series], rows: int) -> Keys:
    """With no key columns, all rows have the key 0."""
    if not link.keys:
        return Keys.of([Coded(np.zeros(rows, np.uint8), pl.Series([0]))])
    keys = columns[: len(link.keys)]
    return Keys.of([encode(key.to_physical() if key.dtype.is_temporal() else key) for key in keys])


def _times(link: Link, columns: Sequence[pl.Series], rows: int, default: int = 0) -> tuple[Array, Array]:
    """Without a time, all events are at 0 and all rows at 1."""
    if link.time is None:
        return np.full(rows, default, np.int64), np.full(rows, True)
    return ticks_of_column(columns[-1], link)


def _grouped(codes: Array, wanted: Array) -> tuple[Array, Array]:
    """The wanted positions in order of code and then of position, and their codes."""
    positions, codes = (np.arange(len(codes)), codes) if wanted.all() else (np.flatnonzero(wanted), codes[wanted])
    if (codes[1:] >= codes[:-1]).all():
        return positions, codes.astype(np.int64, copy=False)
    packed = np.left_shift(codes, 32, dtype=np.int64)
    packed |= positions
    packed.sort()  # several times quicker than a stable argsort
    return np.bitwise_and(packed, 0xFFFFFFFF, out=positions), np.right_shift(packed, 32, out=packed)


def _as_slice(positions: Array) -> Array | slice:
    """Consecutive positions as a slice, which copies nothing."""
    consecutive = len(positions) and positions[-1] - positions[0] == len(positions) - 1
    return slice(positions[0], positions[-1] + 1) if consecutive and (np.diff(positions) == 1).all() else positions


def _common_step(times: Array, keys: Array) -> int:
    """The time from each of a key's events to its next, if that is always the same; otherwise 0."""
    steps = np.diff(times)[keys[1:] == keys[:-1]]
    return int(steps[0]) if len(steps) and (steps == steps[0]).all() else int(not len(steps))


def _encoded(column: pl.Series) -> tuple[Array, Callable[[pl.Series], pl.Series]]:
    """Any values as floats in the same order, with NaN for missing ones; and the function that undoes this."""
    dtype = column.dtype
    if dtype.is_numeric() or dtype == pl.Boolean:
        floats = column.cast(pl.Float64)
        if not dtype.is_integer() or (floats.abs().max() or 0) < _EXACT_INTEGERS:  # type: ignore[operator]
            return floats.to_numpy(), lambda result: result.cast(dtype)
    coded = encode(column.to_physical() if dtype.is_temporal() else column)
    levels, ranks = coded.levels.drop_nulls().sort().cast(dtype), coded.levels.rank("ordinal").cast(pl.Float64) - 1
    return ranks.to_numpy().take(coded.codes), lambda result: levels.gather(result.cast(pl.UInt32))
