"""Conversions of whole columns, such as to the types that the caller stated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import polars as pl

from featwright.errors import DataError, counted, no_such_columns, notify
from featwright.expr.inputs import read_column
from featwright.expr.types import DTYPES, Type, type_of_dtype
from featwright.tables.options import ReadOptions

# From a column's name, its dtype, an expression for it and the table: its new values, or None to leave it.
Conversion = Callable[[str, pl.DataType, pl.Expr, pl.LazyFrame], pl.Expr | None]


def with_conversions(table: pl.LazyFrame, names: Sequence[str], conversion: Conversion) -> pl.LazyFrame:
    """The table under these names. Columns go by position meanwhile, as Polars would take `^x$` for a pattern."""
    schema = table.collect_schema()
    numbered = table.rename({name: str(position) for position, name in enumerate(schema)})
    columns = enumerate(zip(names, schema.dtypes(), strict=True))
    made = {str(i): conversion(name, dtype, pl.col(str(i)), numbered) for i, (name, dtype) in columns}
    converted = {key: values for key, values in made.items() if values is not None}
    if not converted and list(names) == schema.names():
        return table
    return numbered.with_columns(**converted).rename(dict(zip(made, names, strict=True)))


def with_stated_types(table: pl.LazyFrame, options: ReadOptions) -> pl.LazyFrame:
    stated = {name: type_ for name, type_ in options.types.items() if isinstance(type_, str)}
    if not stated:
        return table
    names = table.collect_schema().names()
    if absent := [name for name in stated if name not in names]:
        raise no_such_columns(absent, names)

    def conversion(name: str, dtype: pl.DataType, column: pl.Expr, table: pl.LazyFrame) -> pl.Expr | None:
        if (wanted := stated.get(name, "other")) in ("other", type_of_dtype(dtype)):
            return None
        _check(table.select(column), name, wanted)
        return column.map_batches(functools.partial(_converted, wanted=wanted), DTYPES[wanted], is_elementwise=True)

    return with_conversions(table, names, conversion)


def _converted(raw: pl.Series, wanted: Type) -> pl.Series:
    return read_column(raw, wanted)[0].cast(DTYPES[wanted])


def _check(column: pl.LazyFrame, name: str, wanted: Type) -> None:
    unreadable = 0
    for batch in column.collect_batches(lazy=True):
        values, lost = read_column(batch.to_series(), wanted)
        if wanted == "integer" and values.dtype.is_float():
            raise DataError(f"{name!r} has fractions or very large values, so its type must be number, not integer.")
        unreadable += lost
    if unreadable:
        notify(f"Treated as missing, not being of the type {wanted}: {counted(unreadable, 'value')} in {name!r}.")
