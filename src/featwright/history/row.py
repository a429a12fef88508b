"""Attaching to one row, in plain Python: from an index that is built once, or from a few events that come with it."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from featwright.engines.row import compile_row
from featwright.errors import ColumnError
from featwright.expr import Expr, Feature
from featwright.history.index import repeated_key
from featwright.history.spans import ticks_of_value
from featwright.history.statistics import STATISTICS, Recent
from featwright.history.tables import RelatedTables, check_event_columns
from featwright.plan import Plan
from featwright.plan.history import Aggregation, Attached, Link, attached_in, event_columns, event_inputs, table_inputs
from featwright.tables.frames import to_frame

Row = Mapping[str, Any]
Key = tuple[Any, ...]
# One key's events in order of time: their ticks, and a list for each value or filter.
Events = tuple[Sequence[int], Sequence[Sequence[Any]]]
# From a key, and the bounds on the ticks that are wanted: after the first, and up to the second.
EventFinder = Callable[[Key, float, int], Events]

_BEFORE_ALL = -(2**63)
_MAX_UNINDEXED_EVENTS = 500  # with more, Polars sorts them sooner than Python


class RowAttacher:
    """Computes some leaves for one row at a time. `tables` are those to use unless a call gives others."""

    def __init__(self, leaves: Sequence[Attached], tables: RelatedTables) -> None:
        links = {x.aggregation.link: None for x in leaves}
        self._links = [_LinkedRow(link, [x for x in leaves if x.aggregation.link is link], tables) for link in links]

    def using(self, given: Mapping[str, Any]) -> Callable[[Row], dict[str, Any]]:
        """A function that adds the leaves to a row, with the given tables in place of those of their names."""
        finders = [(link, link.finder(given)) for link in self._links]

        def attach(row: Row) -> dict[str, Any]:
            attached: dict[str, Any] = {}
            for link, find in finders:
                attached |= link.values(row, find)
            return {**row, **attached}

        return attach


def _compiled(expressions: Sequence[Expr]) -> Callable[[Row], dict[str, Any]]:
    return compile_row(Plan([], [Feature(str(i), x, "", "", {}) for i, x in enumerate(expressions)], {}))


class _LinkedRow:
    def __init__(self, link: Link, leaves: Sequence[Attached], tables: RelatedTables) -> None:
        self.link, self.tables, self.names = link, tables, list(event_inputs(leaves))
        aggregations = [x.aggregation for x in leaves]
        self.columns = event_columns(aggregations)
        self.read_row = _compiled(link.row_columns)
        self.min_age = min(x.min_age for x in aggregations)
        self.max_age = max(x.min_age + (x.length or math.inf) for x in aggregations)
        self.is_join = any(x.statistic == "value" for x in aggregations)
        # Leaves with the same value and filter share the work of choosing their events.
        self.selections: dict[tuple[int | None, int | None, bool], list[Attached]] = {}
        position = {x: i for i, x in enumerate(self.columns)}
        for leaf, x in zip(leaves, aggregations, strict=True):
            selection = position.get(x.value), position.get(x.where), STATISTICS[x.statistic].keeps_missing  # type: ignore[arg-type]
            self.selections.setdefault(selection, []).append(leaf)

    def finder(self, given: Mapping[str, Any]) -> EventFinder:
        if given.keys().isdisjoint(self.names):
            return self._indexed
        table = given.get(self.link.name)
        if isinstance(table, list | dict) or getattr(table, "shape", [math.inf])[0] <= _MAX_UNINDEXED_EVENTS:
            return self._from_rows(table, given)
        return self._from_index(self.tables.replacing(given))

    @functools.cached_property
    def _indexed(self) -> EventFinder:
        return self._from_index(self.tables)

    def _from_index(self, tables: RelatedTables) -> EventFinder:
        index = tables.index(self.link)
        columns = [column.gather(index.order) for column in tables.event_values(self.link.name, self.columns)]

        def find(key: Key, after: float, until: int) -> Events:
            if (code := index.code_of(key)) is None:
                return (), [()] * len(columns)
            events = index.events_of(slice(code, code + 1))
            times = index.times[events]
            start, stop = times.searchsorted([max(after, _BEFORE_ALL), until], "right").tolist()
            return times[start:stop].tolist(), [x.slice(events.start + start, stop - start).to_list() for x in columns]

        return find

    @functools.cached_property
    def _event_reader(self) -> tuple[RowAttacher, Callable[[Row], dict[str, Any]], list[str]]:
        expressions = [*self.link.event_columns, *self.columns]
        names = list(dict.fromkeys(x.name for x in table_inputs(expressions)))
        return RowAttacher(attached_in(expressions), self.tables), _compiled(expressions), names

    def _from_rows(self, table: Any, given: Mapping[str, Any]) -> EventFinder:
        link, (nested, read, names) = self.link, self._event_reader
        if not isinstance(table, list):
            frame = to_frame(table, only=names)
            check_event_columns(link.name, names, frame.columns)
            rows = zip(*(frame.columns[name].to_list() for name in names), strict=True) if names else [()] * frame.rows
            table = [dict(zip(names, row, strict=False)) for row in rows]
        keys, own, by_key = len(link.keys), len(link.event_columns), dict[Key, list[tuple[Any, ...]]]()
        try:
            for event in map(read, map(nested.using(given), table) if nested._links else table):
                values = tuple(event.values())
                if None not in values[:own]:
                    ticks = 0 if link.time is None else ticks_of_value(values[keys], link)
                    by_key.setdefault(values[:keys], []).append((ticks, *values[own:]))
        except ColumnError as error:
            raise ColumnError(f"In the related table {link.name!r}: {error}") from None

        def find(key: Key, after: float, until: int) -> Events:
            events = sorted(by_key.get(key, ()), key=operator.itemgetter(0))
            times, *columns = zip(*events, strict=True) if events else [()] * (1 + len(self.columns))
            return times, columns

        return find

    def values(self, row: Row, find: EventFinder) -> dict[str, Any]:
        link, read = self.link, tuple(self.read_row(row).values())
        if link.time is not None and read[-1] is None:
            return {leaf.name: None for leaves in self.selections.values() for leaf in leaves}
        key, cutoff = read[: len(link.keys)], 1 if link.time is None else ticks_of_value(read[-1], link)
        times, columns = find(key, cutoff - self.max_age, cutoff - self.min_age)
        if self.is_join and len(times) > 1:
            raise repeated_key(link, key, len(times))
        has_ties, results = len(set(times)) < len(times), {}
        for (x, where, keeps_missing), leaves in self.selections.items():
            values = times if x is None else columns[x]
            chosen = _chosen(times, values, None if where is None else columns[where], keeps_missing, has_ties)
            for leaf in leaves:
                results[leaf.name] = _statistic(leaf.aggregation, *chosen, cutoff)
        return results


def _chosen(
    times: Sequence[int], values: Sequence[Any], where: Sequence[Any] | None, keeps_missing: bool, has_ties: bool
) -> tuple[Sequence[int], Sequence[Any]]:
    """The events that count, in order of time and then of value."""
    if where is None and not has_ties and (keeps_missing or None not in values):
        return times, values
    events = (
        zip(times, values, strict=True) if where is None else itertools.compress(zip(times, values, strict=True), where)
    )
    if keeps_missing:
        pairs = sorted(events, key=lambda pair: (pair[0], pair[1] is not None, pair[1]))
    else:
        pairs = sorted(pair for pair in events if pair[1] is not None)
    return [time for time, _ in pairs], [value for _, value in pairs]


def _statistic(aggregation: Aggregation, times: Sequence[int], values: Sequence[Any], cutoff: int) -> Any:
    entry, newest, length = STATISTICS[aggregation.statistic], cutoff - aggregation.min_age, aggregation.length
    start, stop = 0 if length is None else bisect_right(times, newest - length), bisect_right(times, newest)
    try:
        enough = stop - start >= entry.min_events
        result = (
            entry.python(Recent(values[start:stop], times[start:stop], cutoff, aggregation))
            if enough
            else entry.if_empty
        )
    except (ArithmeticError, ValueError):
        return None
    if result is None or aggregation.type != "number":
        return result
    return float(result) if math.isfinite(result) else None
