"""Related tables by name, and their features for rows in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from featwright.engines.polars import Evaluator
from featwright.errors import DataError, ParameterError, listed, nearest, no_such_columns
from featwright.expr import Expr
from featwright.expr.inputs import notify_unreadable
from featwright.history.index import EventIndex
from featwright.history.related import Related, all_related
from featwright.plan.history import Aggregation, Link, attached_in, by_link, event_columns, table_inputs
from featwright.tables.frames import Frame, to_frame
from featwright.tables.reading import read
from featwright.tables.sources import is_path


class RelatedTables:
    """Each table is read, and its events are sorted, once: when they are first needed."""

    def __init__(self, tables: Mapping[str, Any]) -> None:
        self.tables = dict(tables)
        self._frames: dict[str, Frame] = {}
        self._indexes: dict[Link, EventIndex] = {}
        self._nested: dict[Aggregation, pl.Series] = {}

    @classmethod
    def of(cls, related: Sequence[Related]) -> RelatedTables:
        return cls({item.name: item.table for item in all_related(related)})

    def __reduce__(self) -> tuple[Any, ...]:
        return RelatedTables, (self.tables,)

    def replacing(self, tables: Mapping[str, Any] | None) -> RelatedTables:
        """With these tables in place of those of the same names."""
        if tables is None:
            return self
        check_table_names(tables, self.tables)
        return RelatedTables(self.tables | dict(tables)) if tables else self

    def table(self, name: str) -> Any:
        """As the user gave it."""
        if self.tables.get(name) is None:
            raise DataError(f"The related table {name!r} is needed. Give it as related={{{name!r}: table}}.")
        return self.tables[name]

    def frame(self, name: str) -> Frame:
        if name not in self._frames:
            table = self.table(name)
            self._frames[name] = to_frame(read(table) if is_path(table) else table)
        return self._frames[name]

    def index(self, link: Link) -> EventIndex:
        if link not in self._indexes:
            columns = self.event_values(link.name, link.event_columns)
            self._indexes[link] = EventIndex(link, columns, self.frame(link.name).rows)
        return self._indexes[link]

    def event_values(self, name: str, expressions: Sequence[Expr]) -> list[pl.Series]:
        """Expressions of a related table, for all its rows."""
        frame = self.frame(name)
        check_event_columns(name, expressions, frame.columns)
        leaves = attached_in(expressions)
        new = [x.aggregation for x in leaves if x.aggregation not in self._nested]
        self._nested.update(zip(new, self.attach(new, frame.columns, frame.rows), strict=True))
        columns = frame.columns | {x.name: self._nested[x.aggregation] for x in leaves}
        return evaluate(expressions, columns, frame.rows, table=name)

    def attach(
        self, aggregations: Sequence[Aggregation], columns: Mapping[str, pl.Series], rows: int
    ) -> list[pl.Series]:
        """Each aggregation for these rows, of which it needs the keys and the cut-off."""
        found: dict[Aggregation, pl.Series] = {}
        for link, group in by_link(aggregations).items():
            needed = event_columns(group)
            values = dict(zip(needed, self.event_values(link.name, needed), strict=True))
            made = self.index(link).aggregate(group, values, evaluate(link.row_columns, columns, rows), rows)
            found.update(zip(group, made, strict=True))
        return [found[aggregation] for aggregation in aggregations]


def evaluate(
    expressions: Sequence[Expr], columns: Mapping[str, pl.Series], rows: int, table: str | None = None
) -> list[pl.Series]:
    """Full columns, each of its expression's type. A notice of unreadable values names the related `table`."""
    inputs = [*table_inputs(expressions), *attached_in(expressions)]
    evaluator = Evaluator({x: columns[x.name] for x in inputs}, rows)
    evaluator._values.update({x: evaluator._input(x) for x in attached_in(expressions)})
    values = evaluator.values(expressions)
    notify_unreadable({f"{table}.{x.name}" if table else x.name: n for x, n in evaluator.unreadable.items()})
    return [evaluator.full(values[x]) for x in expressions]


def check_table_names(given: Any, known: Mapping[str, Any]) -> None:
    """A mistyped name would silently leave the old table in use."""
    if not isinstance(given, Mapping):
        raise ParameterError(f"related must be a dict of tables by name here, not a {type(given).__name__}.")
    for name in given:
        if name not in known:
            hint = nearest(name, known) or (f" There are {listed(known)}." if known else "")
            raise ParameterError(f"There is no related table named {name!r}.{hint}")


def check_event_columns(name: str, expressions: Sequence[Expr], present: Mapping[str, Any]) -> None:
    if absent := list({x.name: None for x in table_inputs(expressions) if x.name not in present}):
        raise no_such_columns(absent, present, f"The related table {name!r}")
