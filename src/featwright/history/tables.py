"""Related tables by name, and the choice of the engine that attaches their features."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from featwright.engines.base import LargeTable
from featwright.engines.large import as_large, is_spark
from featwright.engines.polars import Evaluator
from featwright.engines.streaming import Stream
from featwright.errors import DataError, ParameterError, listed, nearest, no_such_columns
from featwright.expr import Expr, Input
from featwright.expr.inputs import notify_unreadable
from featwright.history import streaming
from featwright.history.index import EventIndex
from featwright.history.memo import attached_columns
from featwright.plan import Plan
from featwright.plan.history import (
    Aggregation,
    Attached,
    Link,
    attached_in,
    by_link,
    event_columns,
    event_inputs,
    table_inputs,
)
from featwright.tables.frames import Frame, index_names, to_frame, with_index
from featwright.tables.reading import input_types, read
from featwright.tables.sources import is_path


class RelatedTables:
    """Each table is read, and its events are sorted, once: when they are first needed. None is a table not given.

    A file is read by the types that `leaves` had in training.
    """

    def __init__(self, tables: Mapping[str, Any], leaves: Sequence[Attached] = ()) -> None:
        self.tables, self.leaves = dict.fromkeys(event_inputs(leaves)) | dict(tables), leaves
        self._files: dict[str, pl.DataFrame] = {}
        self._large: dict[str, LargeTable | None] = {}
        self._frames: dict[str, Frame] = {}
        self._indexes: dict[Link, EventIndex] = {}
        self._nested: dict[Aggregation, pl.Series] = {}

    def replacing(self, tables: Mapping[str, Any] | None) -> RelatedTables:
        """With these tables in place of those of the same names."""
        if tables is None:
            return self
        check_table_names(tables, self.tables)
        return RelatedTables(self.tables | self._files | dict(tables), self.leaves) if tables else self

    def table(self, name: str) -> Any:
        """As the user gave it, unless that was a path."""
        if (table := self.tables.get(name)) is None:
            raise DataError(f"The related table {name!r} is needed. Give it as related={{{name!r}: table}}.")
        if is_path(table) and name not in self._files:
            types = input_types(Plan([], event_inputs(self.leaves).get(name, []), {}))
            self._files[name] = read(table, types=types or None)
        return self._files.get(name, table)

    def large(self, name: str) -> LargeTable | None:
        """The table, if it is not to be held in memory."""
        if name not in self._large:
            table = as_large(self.table(name))
            fits = isinstance(table, Stream) and table.rows * len(table.schema) <= streaming.PART_VALUES
            self._large[name] = None if fits else table
        return self._large[name]

    def frame(self, name: str) -> Frame:
        if name not in self._frames:
            if is_spark(self.table(name)):
                raise ParameterError(f"The related table {name!r} is on Spark, so the rows must be a Spark frame too.")
            table = self.table(name)
            self._frames[name] = to_frame(with_index(table, index_names(table)))
        return self._frames[name]

    def index(self, link: Link) -> EventIndex:
        if link not in self._indexes:
            columns = self.event_values(link.name, link.event_columns)
            self._indexes[link] = EventIndex(link, columns, self.frame(link.name).rows)
        return self._indexes[link]

    def event_values(self, name: str, expressions: Sequence[Expr]) -> list[pl.Series]:
        """Expressions of a related table, for all its rows, in memory."""
        frame = self.frame(name)
        check_event_columns(name, _names(expressions), frame.columns)
        leaves = attached_in(expressions)
        new = [x.aggregation for x in leaves if x.aggregation not in self._nested]
        self._nested.update(zip(new, self.attach(new, frame.columns, frame.rows), strict=True))
        columns = frame.columns | {x.name: self._nested[x.aggregation] for x in leaves}
        return _evaluate(expressions, columns, frame.rows, table=name)

    def attach(
        self, aggregations: Sequence[Aggregation], columns: Mapping[str, pl.Series], rows: int
    ) -> list[pl.Series]:
        """Each aggregation for rows in memory, given as their table's columns."""
        found: dict[Aggregation, pl.Series] = {}
        for link, group in by_link(aggregations).items():
            found.update(
                zip(group, self.aggregate(group, _evaluate(link.row_columns, columns, rows), rows), strict=True)
            )
        return [found[aggregation] for aggregation in aggregations]

    def with_leaves(self, leaves: Sequence[Attached], frame: Frame) -> dict[str, pl.Series]:
        """The frame's columns, and the leaves under their names."""
        made = attached_columns(self.attach, self.tables, leaves, frame.columns, frame.rows)
        return frame.columns | {x.name: column for x, column in zip(leaves, made, strict=True)}

    def aggregate(
        self, aggregations: Sequence[Aggregation], row_columns: Sequence[pl.Series], rows: int
    ) -> list[pl.Series]:
        """Aggregations of one link, for rows that are given as the values of the link's `row_columns`."""
        link, needed = aggregations[0].link, event_columns(aggregations)
        if (events := self.large(link.name)) is None:
            values = dict(zip(needed, self.event_values(link.name, needed), strict=True))
            return self.index(link).aggregate(aggregations, values, row_columns, rows)
        inputs = [Input(f"column{i}", x.type) for i, x in enumerate(link.row_columns)]
        link = replace(link, keys=tuple(inputs[: len(link.keys)]), cutoff=link.cutoff and inputs[-1])
        leaves = [Attached(f"result{i}", replace(x, link=link)) for i, x in enumerate(aggregations)]
        columns = {"row": pl.Series(range(rows)), **{x.name: c for x, c in zip(inputs, row_columns, strict=True)}}
        attached = self.attach_large(_on_engine_of(events, columns), leaves, [])
        result = attached.select({x.name: x for x in leaves})
        if isinstance(result, pl.LazyFrame):
            return result.collect().get_columns()
        from featwright.engines.spark.transfer import fetch

        return fetch(result).get_columns()

    def attach_large(self, table: LargeTable, leaves: Sequence[Attached], keep: Sequence[str]) -> LargeTable:
        """A table on the same engine, with the `keep` columns and the leaves."""
        events: dict[Link, LargeTable] = {}
        for link, group in by_link(x.aggregation for x in leaves).items():
            expressions = [*link.event_columns, *event_columns(group)]
            events[link] = self._events_for(table, link.name, names := _names(expressions))
            if nested := attached_in(expressions):
                events[link] = self.attach_large(events[link], nested, names)
        if isinstance(table, Stream):
            return streaming.attach_streamed(table, leaves, events, keep)
        from featwright.history.spark import attach_on_spark

        return attach_on_spark(table, leaves, events, keep)

    def _events_for(self, table: LargeTable, name: str, columns: Sequence[str]) -> LargeTable:
        """A related table on the engine of `table`."""
        events = self.large(name)
        if events is not None and isinstance(events, Stream) == isinstance(table, Stream):
            check_event_columns(name, columns, events.schema)
            return events
        frame = self.frame(name)
        check_event_columns(name, columns, frame.columns)
        return _on_engine_of(table, {name: frame.columns[name] for name in columns or frame.columns})


def _on_engine_of(table: LargeTable, columns: Mapping[str, pl.Series]) -> LargeTable:
    if isinstance(table, Stream):
        return Stream(pl.DataFrame(dict(columns)).lazy())
    from featwright.history.spark import uploaded

    return uploaded(columns, table)


def _names(expressions: Iterable[Expr]) -> list[str]:
    return list(dict.fromkeys(x.name for x in table_inputs(expressions)))


def _evaluate(
    expressions: Sequence[Expr], columns: Mapping[str, pl.Series], rows: int, table: str | None = None
) -> list[pl.Series]:
    """Full columns, each of its expression's type. A warning about unreadable values names the related `table`."""
    inputs = [*table_inputs(expressions), *attached_in(expressions)]
    evaluator = Evaluator({x: columns[x.name] for x in inputs}, rows)
    values = evaluator.values(expressions)
    notify_unreadable({f"{table}.{x.name}" if table else x.name: n for x, n in evaluator.unreadable.items()})
    return [evaluator.full(values[x]) for x in expressions]


def check_table_names(given: Any, known: Collection[str]) -> None:
    """A mistyped name would silently leave the old table in use."""
    if not isinstance(given, Mapping):
        raise ParameterError(
            f"Here related takes tables by name, as in {{'orders': table}}, not a {type(given).__name__}."
        )
    for name in given:
        if name not in known:
            hint = nearest(name, known) or (f" There are {listed(known)}." if known else "")
            raise ParameterError(f"There is no related table named {name!r}.{hint}")


def check_event_columns(table: str, needed: Sequence[str], present: Collection[str]) -> None:
    if absent := [name for name in needed if name not in present]:
        raise no_such_columns(absent, present, f"The related table {table!r}")
