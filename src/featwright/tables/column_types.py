"""Columns converted to the types that the caller stated."""

from __future__ import annotations

import functools

import polars as pl

from featwright.errors import DataError, counted, notify
from featwright.expr.inputs import read_column
from featwright.expr.types import DTYPES, Type, type_of_dtype
from featwright.tables.options import Reading


def with_stated_types(table: pl.LazyFrame, reading: Reading) -> pl.LazyFrame:
    stated = {name: type_ for name, type_ in reading.types.items() if isinstance(type_, str)}
    schema = table.collect_schema() if stated else pl.Schema()
    for position, (name, dtype) in enumerate(schema.items()):
        if (wanted := stated.get(name, "other")) not in ("other", type_of_dtype(dtype)):
            _check(table.select(pl.nth(position)), name, wanted)
            convert = functools.partial(_converted, wanted=wanted)
            table = table.with_columns(pl.nth(position).map_batches(convert, DTYPES[wanted], is_elementwise=True))
    return table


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
