"""The six types of value, and how Python's and Polars' own types map to them."""

from __future__ import annotations

import datetime as dt
import decimal
import functools
import math
from typing import Any, Literal

import numpy as np
import polars as pl

# An integer is a number that was whole in training; a fraction that comes later is kept.
# A date is a local wall-clock time, a duration is a number of seconds, and a time of day is text.
# "other" (lists, binary, ...) can only pass through.
Type = Literal["number", "integer", "text", "boolean", "date", "other"]

NUMERIC: tuple[Type, ...] = ("number", "integer")
DTYPES: dict[Type, pl.DataType] = {
    "number": pl.Float64(),
    "integer": pl.Int64(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
    "date": pl.Datetime("us"),
}
INTEGER_LIMIT = 2**63


def type_of_dtype(dtype: pl.DataType) -> Type:
    return _type_of_class(type(dtype))


@functools.cache
def _type_of_class(kind: type[pl.DataType]) -> Type:
    if kind.is_float() or kind in (pl.Decimal, pl.Duration, pl.Null):
        return "number"
    if kind.is_integer():
        return "integer"
    if kind in (pl.String, pl.Categorical, pl.Enum, pl.Time):
        return "text"
    return "boolean" if kind is pl.Boolean else "date" if kind in (pl.Date, pl.Datetime) else "other"


def typed(value: Any) -> tuple[Any, Type]:
    """A value from anywhere as a plain one, with its type. Every kind of missing value becomes None."""
    if type(value) is float:
        return (value if math.isfinite(value) else None), "number"
    if isinstance(value, str):
        return str(value), "text"
    if isinstance(value, bool | np.bool_):
        return bool(value), "boolean"
    if isinstance(value, np.timedelta64):  # which NumPy counts among its integers
        return typed(float(value / np.timedelta64(1, "s")))
    if isinstance(value, int | np.integer) and -INTEGER_LIMIT <= value < INTEGER_LIMIT:
        return int(value), "integer"
    if isinstance(value, float | int | np.floating | np.integer | decimal.Decimal):
        number = float(decimal.Decimal(value) if isinstance(value, int) else value)
        return (number if math.isfinite(number) else None), "number"
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None, "number"
    if isinstance(value, np.datetime64):
        return typed(value.astype("datetime64[us]").item())
    if isinstance(value, dt.datetime):
        return dt.datetime.combine(value.date(), value.time()), "date"
    if isinstance(value, dt.date):
        return dt.datetime.combine(value, dt.time()), "date"
    if isinstance(value, dt.timedelta):
        return value / dt.timedelta(seconds=1), "number"
    return value, "other"
