"""Terms laid out as one query: a chain of steps, each adding the columns that the one before allows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from featwright.engines.sql.lookups import Join, Relation
from featwright.engines.sql.wrapping import wrapped
from featwright.errors import ParameterError
from featwright.expr.sql.dialects import Dialect, ExportError
from featwright.expr.sql.writer import Named, Term, Writer

_WIDEST_STAR = 600  # beyond this many columns, a step lists those that are still needed


def qualified(name: str | Sequence[str], dialect: Dialect) -> str:
    """`schema.table` is split at its dots. A list gives the parts as they are."""
    parts = name.split(".") if isinstance(name, str) else name
    if not (isinstance(parts, Sequence) and parts and all(isinstance(part, str) and part for part in parts)):
        raise ParameterError(
            f"table must be a name such as 'sales' or 'shop.sales', or a list of its parts, not {name!r}."
        )
    return ".".join(map(dialect.quoted, parts))


def _last_uses(outputs: Iterable[Term]) -> dict[Named, float]:
    """The columns that the outputs need, each with the last layer that reads it."""
    last: dict[Named, float] = {}
    pending = [(column, float("inf")) for term in outputs for column in term.uses]
    while pending:
        column, reader = pending.pop()
        if column not in last and column.term:
            pending += [(other, column.layer) for other in column.term.uses]
        last[column] = max(last.get(column, 0), reader)
    return last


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
    """The query, and the look-ups that it joins."""
    dialect, quoted = q.dialect, q.dialect.quoted
    source, last = qualified(table, dialect), _last_uses(term for _, term in outputs)
    # A step or a look-up must not hide the table.
    mark = "_" if re.fullmatch(r"(?i).(read|step|lookup)_\d+.", source) else ""
    layers: dict[int, list[Named]] = {}
    made = sorted(last, key=lambda column: column.position)
    for column in made:
        layers.setdefault(column.layer, []).append(column)
    joins: list[Join] = [column.join for column in made if column.join]
    relations = list(dict.fromkeys(join.relation for join in joins))
    names = {r: qualified(r.name, dialect) if r.apart else mark + r.name for r in relations}
    parts = [
        f"{names[r]} ({', '.join(map(quoted, r.frame.columns))}) AS (\n  {r.rows}\n)" for r in relations if not r.apart
    ]
    # Spark's broadcast joins leave the order as it is.
    position = [quoted(q.new_name("position"))] if ordered and joins and dialect.name != "spark" else []
    present = layers.get(0, [])
    for layer in range(1, max(layers, default=0) + 1):
        new = layers.get(layer, [])
        if layer > 1 and not new:
            continue
        items = [f"{column.term.sql} AS {quoted(column.name)}" for column in new if column.term]
        if layer == 1 or len(present) + len(new) > _WIDEST_STAR:
            present = [column for column in present if last[column] > layer]
            numbered = [f"row_number() OVER () AS {name}" if layer == 1 else name for name in position]
            items = [*numbered, *(quoted(column.name) for column in present), *items] or ["1 AS one"]
        else:
            items.insert(0, f"{source}.*")
        present, here = present + new, list(dict.fromkeys(column.join for column in new if column.join))
        source += "".join(f"\n  LEFT JOIN {names[j.relation]} AS {j.alias} ON {j.condition.sql}" for j in here)
        hint = f" /*+ BROADCAST({', '.join(j.alias for j in here)}) */" if here and dialect.name == "spark" else ""
        # Without the OFFSET, PostgreSQL would paste each named column's expression into all its uses.
        fence = "\n  OFFSET 0" if dialect.name == "postgres" else ""
        read = layer if q.reading_layers is None else q.reading_layers
        name = f"{mark}read_{layer}" if layer <= read else f"{mark}step_{layer - read}"
        parts.append(f"{name} AS (\n  {_select(items, source, dialect, '  ', hint)}{fence}\n)")
        source = name
    items = [term.sql if term.sql == quoted(name) else f"{term.sql} AS {quoted(name)}" for name, term in outputs]
    final = _select(items, source, dialect) + "".join(f"\nORDER BY {source}.{p}" for p in position)
    return ("WITH " + ",\n".join(parts) + "\n" if parts else "") + final, relations
