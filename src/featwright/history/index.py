"""Events sorted once by key and time, and their aggregations for any rows."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from featwright.errors import DataError
from featwright.expr import Expr
from featwright.expr.types import DTYPES
from featwright.history.ranges import Array, Ranges, SortedEvents, running_total
from featwright.history.spans import ticks_of_column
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
        keys = _key_frame(columns[: len(link.keys)], rows)
        self.keys = keys.unique().drop_nulls()
        codes = self._codes(keys)
        times, has_time = _times(link, columns, rows)
        self.order = _grouped(np.where(has_time, codes, -1))  # the events' positions in their table
        self.counts = np.bincount(codes.take(self.order), minlength=len(self.keys))
        self.starts, self.times = running_total(self.counts), times.take(self.order)
        self.earliest, self.latest = np.zeros((2, len(self.keys)), np.int64)
        if (found := self.counts > 0).any():
            self.earliest[found] = np.minimum.reduceat(self.times, self.starts[:-1][found])
            self.latest[found] = np.maximum.reduceat(self.times, self.starts[:-1][found])
        load = np.cumsum(self.counts / _BLOCK_EVENTS + (self.latest - self.earliest + 2) / _BLOCK_TICKS)
        edges = [0, *(np.flatnonzero(np.diff(load.astype(np.int64))) + 1).tolist(), len(self.keys)]
        self.blocks = [slice(*pair) for pair in itertools.pairwise(edges)]
        each(self._sort_by_time, self.blocks, rows)

    def _codes(self, keys: pl.DataFrame) -> Array:
        """Each row's position among the distinct keys, or -1."""
        known = self.keys
        floats = {name: pl.Float64 for name in keys.columns if keys[name].dtype != known[name].dtype}
        known = known.cast(floats).with_row_index("code")  # type: ignore[arg-type]
        known = known.unique(keys.columns, keep="first") if floats else known
        found = keys.cast(floats).join(known, keys.columns, "left", maintain_order="left")  # type: ignore[arg-type]
        return found["code"].cast(pl.Int64).fill_null(-1).to_numpy()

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
        """`values` has the aggregations' event columns, in the table's order. `columns` are the keys and cut-off."""
        codes = self._codes(_key_frame(columns[: len(self.link.keys)], rows))
        cutoffs, has_cutoff = _times(self.link, columns, rows, default=1)
        order = _grouped(np.where(has_cutoff, codes, -1))
        codes, cutoffs = codes.take(order), cutoffs.take(order)
        encoded = {x: _encoded(column) for x, column in values.items()}
        arrays = {x: array for x, (array, _) in encoded.items()}
        empty = [STATISTICS[aggregation.statistic].if_empty for aggregation in aggregations]
        results = [np.full(rows, np.nan) if value is None else np.where(has_cutoff, value, np.nan) for value in empty]

        def work(keys: slice) -> None:
            mine = slice(*np.searchsorted(codes, [keys.start, keys.stop]))
            if mine.start < mine.stop:
                block, positions = _Block(self, keys, arrays, codes[mine] - keys.start, cutoffs[mine]), order[mine]
                with np.errstate(all="ignore"):
                    for aggregation, result in zip(aggregations, results, strict=True):
                        result[positions] = STATISTICS[aggregation.statistic].arrays(block.ranges(aggregation))

        if any(aggregation.statistic == "value" for aggregation in aggregations):
            self.check_keys_are_unique()
        each(work, self.blocks, max(rows, len(self.order)))
        columns = []
        for aggregation in aggregations:
            result = results.pop(0)
            result[np.isinf(result)] = np.nan
            column = pl.Series(result, nan_to_null=True)
            x = aggregation.value if STATISTICS[aggregation.statistic].gives is None else None
            columns.append(column.cast(DTYPES[aggregation.type]) if x is None else encoded[x][1](column))
        return columns

    def check_keys_are_unique(self) -> None:
        if self.counts.max(initial=0) > 1:
            worst = int(self.counts.argmax())
            raise repeated_key(self.link, self.keys.row(worst), int(self.counts[worst]))


def repeated_key(link: Link, key: Sequence[object], count: int) -> DataError:
    which = f"for the key {', '.join(map(str, key))}" if link.keys else "and no key"
    return DataError(f"The related table {link.name!r} has {count:,} rows {which}, but a join needs one row per key.")


class _Block:
    """Some keys' events, and the rows that have those keys. Aggregations share whatever they have in common."""

    def __init__(self, index: EventIndex, keys: slice, values: Mapping[Expr, Array], codes: Array, cutoffs: Array):
        events = index.events_of(keys)
        self.cutoffs, self.times = cutoffs, index.times[events]
        self.keys = np.repeat(np.arange(keys.stop - keys.start, dtype=np.int32), index.counts[keys])
        shifts, self.line = index.timeline(keys)
        self.shifts, self.first = shifts[codes], index.starts[keys][codes] - events.start
        self.before_all, self.latest = index.earliest[keys][codes] - 1, index.latest[keys][codes]
        self.values = functools.cache(lambda x: values[x].take(index.order[events]))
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
            bounds = np.minimum(np.maximum(self.cutoffs - age, self.before_all), self.latest)
            self._positions[age] = np.searchsorted(self.line, bounds + self.shifts, "right")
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


def _key_frame(keys: Sequence[pl.Series], rows: int) -> pl.DataFrame:
    """With no keys, all rows have the same one."""
    keys = keys or [pl.Series(np.zeros(rows, np.int8))]
    return pl.DataFrame({f"key{i}": _widened(key) for i, key in enumerate(keys)})


def _widened(key: pl.Series) -> pl.Series:
    if key.dtype == pl.UInt64:
        return key.cast(pl.Int128)
    return key.cast(pl.Int64) if key.dtype.is_integer() else key


def _times(link: Link, columns: Sequence[pl.Series], rows: int, default: int = 0) -> tuple[Array, Array]:
    """Without a time, all events are at 0 and all rows at 1."""
    if link.time is None:
        return np.full(rows, default, np.int64), np.full(rows, True)
    return ticks_of_column(columns[-1], link)


def _grouped(codes: Array) -> Array:
    """The positions whose code is not -1, in order of code and then of position."""
    packed = (codes << 32) | np.arange(len(codes))
    if (packed[1:] < packed[:-1]).any():
        packed.sort()  # several times quicker than a stable argsort
    positions: Array = packed[np.searchsorted(packed, 0) :] & 0xFFFFFFFF
    return positions


def _encoded(column: pl.Series) -> tuple[Array, Callable[[pl.Series], pl.Series]]:
    """Any values as floats in the same order, with NaN for missing ones; and the function that undoes this."""
    dtype = column.dtype
    if dtype.is_numeric() or dtype == pl.Boolean:
        floats = column.cast(pl.Float64)
        if not dtype.is_integer() or (floats.abs().max() or 0) < _EXACT_INTEGERS:  # type: ignore[operator]
            return floats.to_numpy(), lambda result: result.cast(dtype)
    levels = column.drop_nulls().unique().sort()
    ranks = pl.Series(np.arange(len(levels), dtype=float))
    floats = column.replace_strict(levels, ranks, default=None, return_dtype=pl.Float64)
    return floats.cast(pl.Float64).to_numpy(), lambda result: levels.gather(result.cast(pl.UInt32))
