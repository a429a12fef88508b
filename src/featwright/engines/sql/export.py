"""Exporting plans as SQL: the user's options, and each database's limits on names."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

from featwright.engines.sql.compiler import SourceColumn, select
from featwright.engines.sql.ctes import qualified
from featwright.engines.sql.lookups import values_of
from featwright.errors import ExportError, ParameterError, listed, no_such_choice, no_such_columns, notify
from featwright.expr import Expr, Input, Type
from featwright.expr.sql.dialects import Dialect, dialect_named
from featwright.expr.sql.inputs import Stored
from featwright.expr.sql.writer import Writer
from featwright.plan import Plan
from featwright.plan.history import Attached, table_inputs

_STORED = (*get_args(Type), "instant", "duration")

# How the database stores the input columns: as in training, or by column name.
StoredTypes = Literal["training"] | Mapping[str, Stored]


class Script(str):
    """SQL as text. For a client that takes one statement at a time, `setup` makes the tables that `query` joins."""

    setup: Sequence[str] = ()
    query: str = ""


class Attachment(NamedTuple):
    """The parts of a WITH clause that give rows their features from related tables."""

    parts: dict[str, str]  # each query by its name
    table: str  # the last part
    sources: dict[Input, SourceColumn]  # where it has the attached columns
    position: str | None  # its column that numbers the rows


# From the leaves, the table, its inputs' sources, the columns to carry along, and whether to number the rows.
Attacher = Callable[
    [Sequence[Attached], str | Sequence[str], Mapping[Input, SourceColumn], Sequence[str], Dialect, bool], Attachment
]


def export(
    outputs: Mapping[str, Expr],
    plans: Sequence[Plan],
    table: str | Sequence[str],
    dialect: str,
    *,
    keep: str | Sequence[str] = (),
    types: StoredTypes | None = None,
    columns: Mapping[str, str] | None = None,
    ordered: bool = True,
    tables_over: int | None = None,
    table_prefix: str = "featwright",
    attach: Attacher | None = None,
) -> Script:
    """Compile the outputs of the plans to one SELECT over the raw table. docs/sql.md describes the options."""
    syntax, keep = dialect_named(dialect), list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
    if tables_over is not None and not (type(tables_over) is int and tables_over >= 0):
        raise ParameterError(f"tables_over must be a number of rows, not {tables_over!r}.")
    sources = _sources(plans, types or {}, columns or {})
    _check_distinct([*keep, *(source.name for source in sources.values())], syntax)
    outputs = {name: x for name, x in outputs.items() if not (x in sources and sources[x].name == name in keep)}
    if both := [name for name in keep if name in outputs]:
        raise ParameterError(f"keep can't have {listed(both)}, as the result has a new column of that name.")
    if not outputs and not keep:
        raise ExportError("There is no column to select.")
    outputs = dict(zip(_shortened(outputs, syntax), outputs.values(), strict=True))
    compile_over = functools.partial(
        select, outputs, dialect=dialect, plans=plans, tables_over=tables_over, table_prefix=table_prefix
    )
    if not (leaves := list({x: None for plan in plans for x in plan.attached})):
        query = compile_over(table, sources=sources, keep=keep, ordered=ordered)
    elif attach is None:
        raise ExportError("Features from related tables can't be exported here.")
    else:
        carried = list(dict.fromkeys([*keep, *(source.name for source in sources.values())]))
        parts, attached, added, position = attach(leaves, table, sources, carried, syntax, ordered)
        query = compile_over(attached, sources=sources | added, keep=[*keep, *filter(None, [position])])
        named = ",\n".join(f"{name} AS (\n{sql}\n)" for name, sql in (parts | {"featwright_result": query.sql}).items())
        items, order = ",\n  ".join(map(syntax.quoted, [*keep, *outputs])), f"\nORDER BY {position}" * bool(position)
        query = replace(query, sql=f"WITH {named}\nSELECT\n  {items}\nFROM featwright_result{order}")
    setup = []
    for name, frame in query.tables.items():
        if syntax.identity(own := name.rpartition(".")[2]) != own and syntax.name == "postgres":
            raise ParameterError(f"The prefix {table_prefix!r} makes names too long for {syntax.title}.")
        rows, names = values_of(Writer(syntax), frame), ", ".join(map(syntax.quoted, frame.columns))
        setup.append(
            f"CREATE TABLE IF NOT EXISTS {qualified(name, syntax)} AS SELECT * FROM (\n  {rows}\n) AS t ({names})"
        )
    script = Script(";\n\n".join([*setup, query.sql]))
    script.setup, script.query = setup, query.sql
    return script


def stored_in_training(x: Input) -> Stored:
    return "instant" if x.zone else x.type


def _sources(plans: Sequence[Plan], types: StoredTypes, columns: Mapping[str, str]) -> dict[Input, SourceColumn]:
    inputs = [x for plan in plans for x in table_inputs(plan.outputs)]
    known = dict.fromkeys(name for plan in plans for name in plan.training_columns)
    if types == "training":
        types = {x.name: stored_in_training(x) for x in reversed(inputs)}
    if not (isinstance(types, Mapping) and isinstance(columns, Mapping)):
        raise ParameterError("types must be 'training' or a dict by column, and columns must be a dict of names.")
    if unknown := [name for name in (*types, *columns) if name not in known]:
        raise no_such_columns(unknown, known, "The training table")
    for name, stored in types.items():
        if stored not in _STORED:
            raise no_such_choice(f"The type of {name!r}", stored, _STORED)
    return {x: SourceColumn(columns.get(x.name, x.name), types.get(x.name)) for x in inputs}


def _check_distinct(names: Iterable[str], dialect: Dialect) -> None:
    """Refuse names that the database takes for one. Spark raises its own error, unless it is set to mind case."""
    seen: dict[str, str] = {}
    for name in names if dialect.name != "spark" else ():
        if (other := seen.setdefault(dialect.identity(name), name)) != name:
            raise ExportError(
                f"{dialect.title} can't tell the columns {other!r} and {name!r} apart. "
                "Say what the table calls them, with columns= or --column."
            )


def _shortened(names: Iterable[str], dialect: Dialect) -> list[str]:
    """Shorten names that are too long for the database, which would truncate them. A digest keeps them distinct."""
    names, max_bytes = list(names), dialect.longest_name - 9
    short = {
        name: f"{name.encode()[:max_bytes].decode(errors='ignore')}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        for name in names
        if len(name.encode()) > dialect.longest_name
    }
    if short:
        notify(
            f"{dialect.title} allows {dialect.longest_name} bytes in a name. Some became {listed(short.values(), 3)}."
        )
    return [short.get(name, name) for name in names]
