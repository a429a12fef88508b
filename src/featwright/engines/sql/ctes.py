"""Laying terms out as one query: a chain of CTEs, each adding columns that are computed from earlier ones."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from featwright.engines.sql.lookups import Relation
from featwright.engines.sql.wrapping import wrapped
from featwright.errors import ExportError, ParameterError
from featwright.expr.sql.dialects import Dialect
from featwright.expr.sql.writer import Named, Term, Writer

_WIDEST_STAR = 600  # beyond this many columns, a step lists those that are still needed
# Spark's analyser is slow on CTEs, and spends one of its 100 rounds on each *. So a deeper query does without both.
_MOST_SPARK_CTES = 8


def qualified(name: str | Sequence[str], dialect: Dialect) -> str:
    """`schema.table` is split at its dots. A list gives the parts as they are."""
    parts = name.split(".") if isinstance(name, str) else name
    if not (isinstance(parts, Sequence) and parts and all(isinstance(part, str) and part for part in parts)):
        raise ParameterError(
            f"table must be a name such as 'sales' or 'shop.sales', or a list of its parts, not {name!r}."
        )
    return ".".join(map(dialect.quoted, parts))


def _reads(column: Named) -> Iterable[Named]:
    return column.term.uses if column.term else ()


def _needed_for(columns: Iterable[Named]) -> list[Named]:
    """These columns and all that they depend on, in the order in which they were created."""
    found, pending = set(), list(columns)
    while pending:
        if (column := pending.pop()) not in found:
            found.add(column)
            pending += _reads(column)
    return sorted(found, key=lambda column: column.position)


def _joins_first(columns: Sequence[Named]) -> None:
    """Spark's planning time grows with the square of the expressions before a join, so move the others after it."""
    early = set(_needed_for(column for column in columns if column.join))
    last_join = max((column.layer for column in early), default=0)
    for column in columns:
        if column.term and column not in early:
            column.layer = max(column.layer, last_join + 1, *(other.layer + 1 for other in _reads(column)))


def _select(items: Sequence[str], source: str, dialect: Dialect, indent: str = "", hint: str = "") -> str:
    if len(items) > dialect.most_columns:
        raise ExportError(
            f"{dialect.title} allows {dialect.most_columns:,} columns at once, and this needs {len(items):,}."
        )
    lines = ",".join(f"\n{indent}  {wrapped(item, dialect.name, f'{indent}  ')}" for item in items)
    return f"SELECT{hint}{lines}\n{indent}FROM {source}"


def layout(
    q: Writer, outputs: Sequence[tuple[str, Term]], table: str | Sequence[str], ordered: bool
) -> tuple[str, list[Relation]]:
    """Return the query's text, and the lookup tables that it joins."""
    dialect, quoted = q.dialect, q.dialect.quoted
    source, selected = qualified(table, dialect), {column for _, term in outputs for column in term.uses}
    columns = _needed_for(selected)
    if dialect.name == "spark":
        _joins_first(columns)
    layers: dict[int, list[Named]] = {0: [], 1: []} if any(column.layer for column in columns) else {0: []}
    last_read: dict[Named, int] = {}
    for column in sorted(columns, key=lambda column: column.layer):
        layers.setdefault(column.layer, []).append(column)
        last_read |= dict.fromkeys(_reads(column), column.layer)

    prefix = "_" if re.fullmatch(r"(?i).(read|step|lookup)_\d+.", source) else ""  # no CTE may shadow the table
    relations = list(dict.fromkeys(column.join.relation for column in columns if column.join))
    names = {r: qualified(r.name, dialect) if r.apart else prefix + r.name for r in relations}
    parts = [
        f"{names[r]} ({', '.join(map(quoted, r.frame.columns))}) AS (\n  {r.rows}\n)" for r in relations if not r.apart
    ]
    # Spark's broadcast joins leave the order as it is.
    position = [quoted(q.new_name("position"))] if ordered and relations and dialect.name != "spark" else []
    # Without the OFFSET, PostgreSQL would paste each named column's expression into all its uses.
    fence = "\n  OFFSET 0" if dialect.name == "postgres" else ""
    present, counts, name = layers.pop(0), {"read": 0, "step": 0}, source
    nested = dialect.name == "spark" and len(layers) > _MOST_SPARK_CTES
    for layer, new in layers.items():
        carried = [f"{name}.*"]
        if layer == 1 or nested or len(present) + len(new) > _WIDEST_STAR:
            present = [column for column in present if column in selected or last_read[column] > layer]
            carried = [f"row_number() OVER () AS {number}" if layer == 1 else number for number in position]
            carried += [quoted(column.name) for column in present]
        items = carried + [f"{column.term.sql} AS {quoted(column.name)}" for column in new if column.term]
        present, joins = present + new, list(dict.fromkeys(column.join for column in new if column.join))
        source += "".join(f"\n  LEFT JOIN {names[j.relation]} AS {j.alias} ON {j.condition.sql}" for j in joins)
        hint = f" /*+ BROADCAST({', '.join(j.alias for j in joins)}) */" if joins and dialect.name == "spark" else ""
        body = _select(items or ["1 AS one"], source, dialect, "  ", hint)
        stage = "read" if q.reading_layers is None or layer <= q.reading_layers else "step"
        counts[stage] += 1
        source = name = f"{prefix}{stage}_{counts[stage]}"
        if nested:
            source = f"(\n  {body}\n) AS {name}"
        else:
            parts.append(f"{name} AS (\n  {body}{fence}\n)")
    items = [term.sql if term.sql == quoted(name) else f"{term.sql} AS {quoted(name)}" for name, term in outputs]
    final = _select(items, source, dialect) + "".join(f"\nORDER BY {name}.{number}" for number in position)
    return ("WITH " + ",\n".join(parts) + "\n" if parts else "") + final, relations
