"""Attaching in SQL: one query that gives rows their features from related tables."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from featwright.engines.sql import SourceColumn, SqlExpr, select
from featwright.engines.sql.export import Attacher, Attachment, stored_in_training
from featwright.expr import Expr, Input, call
from featwright.expr.sql.dates import microseconds
from featwright.expr.sql.dialects import Dialect
from featwright.expr.sql.inputs import Stored
from featwright.history.sql_windows import LinkQuery, Window
from featwright.history.statistics import STATISTICS
from featwright.plan.history import (
    MAX_TICKS,
    Aggregation,
    Attached,
    Link,
    as_read,
    attached_in,
    by_link,
    event_columns,
    table_inputs,
)

POSITION = "featwright_position"
_TICK_RANGE = -8 * MAX_TICKS, 8 * MAX_TICKS
TableName = str | Sequence[str]


def _link_columns(link: Link, keys: Sequence[Expr], time: Expr | None, prefix: str) -> dict[str, Expr]:
    columns = {f"{prefix}key{i}": as_read(key) for i, key in enumerate(keys)}
    if time is None:
        return columns
    if link.has_dates:
        return columns | {f"{prefix}t": SqlExpr(microseconds, [time])}
    return columns | {f"{prefix}t": call("int", call("round", call("clip", time * link.unit, *_TICK_RANGE)))}


class AttachQuery:
    """The query that attaches some leaves. Its sources need the columns in `row_columns` and `event_columns`."""

    def __init__(self, leaves: Sequence[Attached], prefix: str = "featwright") -> None:
        self.leaves, self.prefix = leaves, prefix
        self.groups = by_link(x.aggregation for x in leaves)
        self.names = {x: f"featwright_feature{i}" for i, x in enumerate(leaves)}
        self._row_columns = {
            link: _link_columns(link, link.keys, link.cutoff, f"featwright{i}_") for i, link in enumerate(self.groups)
        }
        self.row_columns = {name: x for columns in self._row_columns.values() for name, x in columns.items()}

    def event_columns(self, link: Link) -> dict[str, Expr]:
        values = {name: as_read(x) for x, name in self._value_names(link).items()}
        return _link_columns(link, link.event_keys, link.time, "") | values or {"one": call("flag", True)}

    def _value_names(self, link: Link) -> dict[Expr, str]:
        return {x: f"column{i}" for i, x in enumerate(event_columns(self.groups[link]))}

    def sql(self, rows: str, events: Mapping[Link, str], keep: Sequence[str], dialect: Dialect) -> str:
        """From the SQL names of the sources. It gives the rows' `keep` columns, then the leaves under `names`."""
        parts, joins, results = [], [], dict[Aggregation, str]()
        for number, (link, aggregations) in enumerate(self.groups.items()):
            name, own = f"{self.prefix}_link{number}", list(self._row_columns[link])
            query = LinkQuery(link, self._value_names(link), dialect)
            parts += query.parts(name, events[link], rows, own, [_statistic(query, x) for x in aggregations])
            matches = [f"given.{a} = {name}.{b}" for a, b in zip(own, [*query.keys, "t"], strict=False)]
            joins.append(f"\nLEFT JOIN {name} ON {' AND '.join(matches) or 'TRUE'}")
            for i, aggregation in enumerate(aggregations):
                sql = f"{name}.result{i}"
                if (empty := STATISTICS[aggregation.statistic].if_empty) is not None:
                    sql = f"coalesce({sql}, {empty})"
                    sql = sql if link.time is None else f"CASE WHEN given.{own[-1]} IS NOT NULL THEN {sql} END"
                results[aggregation] = sql
        items = [f"given.{dialect.quoted(name)}" for name in keep]
        items += [f"{results[x.aggregation]} AS {name}" for x, name in self.names.items()]
        return (
            "WITH "
            + ",\n".join(parts)
            + "\nSELECT\n  "
            + ",\n  ".join(items)
            + f"\nFROM {rows} AS given{''.join(joins)}"
        )


def _statistic(query: LinkQuery, aggregation: Aggregation) -> str:
    entry = STATISTICS[aggregation.statistic]
    return entry.sql(Window(query, aggregation, entry.takes in ("number", "boolean"), entry.keeps_missing))


def sql_attacher(names: Mapping[str, TableName] | None, types_as_in_training: bool) -> Attacher:
    """What `export` takes as `attach`. A related table goes by its own name, unless `names` gives another."""
    return functools.partial(_attachment, {} if names is None else names, types_as_in_training, "featwright")


def _attachment(
    names: Mapping[str, TableName],
    typed: bool,
    prefix: str,
    leaves: Sequence[Attached],
    table: TableName,
    sources: Mapping[Input, SourceColumn],
    keep: Sequence[str],
    dialect: Dialect,
    numbered: bool,
) -> Attachment:
    attaching, rows = AttachQuery(leaves, prefix), f"{prefix}_rows"
    read = select(attaching.row_columns, table, dialect.name, sources=sources, keep=keep).sql
    if numbered:
        number = "monotonically_increasing_id()" if dialect.name == "spark" else "row_number() OVER ()"
        read = f"SELECT {number} AS {POSITION}, * FROM (\n{read}\n) AS given"
    parts, events = {rows: read}, {link: f"{prefix}_events{i}" for i, link in enumerate(attaching.groups)}
    for link, name in events.items():
        columns, source = attaching.event_columns(link), names.get(link.name, [link.name])
        own = {
            x: SourceColumn(x.name, stored_in_training(x) if typed else None) for x in table_inputs(columns.values())
        }
        if nested := attached_in(columns.values()):
            needed = list(dict.fromkeys(x.name for x in own))
            inner = _attachment(names, typed, name, nested, source, own, needed, dialect, numbered=False)
            parts, source, own = parts | inner.parts, inner.table, own | inner.sources
        parts[name] = select(columns, source, dialect.name, sources=own).sql
    result = f"{prefix}_attached"
    parts[result] = attaching.sql(rows, events, [POSITION] * numbered + list(keep), dialect)
    stored: dict[Input, SourceColumn] = {x: SourceColumn(name, _stored(x)) for x, name in attaching.names.items()}
    return Attachment(parts, result, stored, POSITION if numbered else None)


def _stored(leaf: Attached) -> Stored | None:
    """An integer that is copied from the events keeps the type that their table has for it."""
    return None if leaf.type == "integer" and STATISTICS[leaf.aggregation.statistic].gives is None else leaf.type
