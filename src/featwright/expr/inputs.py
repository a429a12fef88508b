"""Input columns and values, read as the type that they had in training."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from featwright.errors import counted, joined, notify
from featwright.expr import conversions, dates
from featwright.expr.conversions import SPACES
from featwright.expr.series import finite
from featwright.expr.types import DTYPES, MISSING_WORDS, Type, type_of_dtype, typed

_TICKS_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_PLAIN: tuple[Type, ...] = ("number", "integer", "text", "boolean")
# For each wanted type: the types that can become it, how a value does, and how a column does.
_CONVERSIONS: dict[Type, tuple[tuple[Type, ...], Callable[[Any], Any], Callable[[pl.Series], pl.Series]]] = {
    "number": (_PLAIN, conversions.to_number, conversions.to_numbers),
    "integer": (_PLAIN, conversions.to_integer, conversions.to_integers),
    "boolean": (_PLAIN, conversions.to_boolean, conversions.to_booleans),
    "text": ((*_PLAIN, "date"), conversions.to_text, conversions.to_texts),
    "date": (("text",), dates.to_date, dates.to_dates),
}


def read_value(raw: Any, wanted: Type, zone: str | None = None) -> tuple[Any, bool]:
    """The value, and whether it was unreadable and so became a gap."""
    if zone and getattr(raw, "tzinfo", None):
        raw = raw.astimezone(dates.tzinfo(zone))
    value, found = typed(raw)
    if wanted == "other":
        return (value if value is None else raw), False
    if found == "other" and not isinstance(value, list | dict | bytes):
        value, found = str(value), "text"  # as in a frame: an interval, a period, a time of day
    if value is None or found == wanted:
        return value, False
    sources, convert, _ = _CONVERSIONS[wanted]
    converted = convert(value) if found in sources else None
    return converted, converted is None and not (found == "text" and value.strip(SPACES) in MISSING_WORDS)


def read_column(raw: pl.Series, wanted: Type, zone: str | None = None) -> tuple[pl.Series, int]:
    """The column, and how many of its values were unreadable and so became gaps."""
    if wanted == "other":
        return raw, 0
    found = type_of_dtype(raw.dtype)
    values = _plain(raw.alias("") if raw.name else raw, found, zone)
    if found == wanted:
        return values, 0
    sources, _, convert = _CONVERSIONS[wanted]
    converted = convert(values) if found in sources else pl.Series(dtype=DTYPES[wanted]).clear(len(raw))
    lost = converted.null_count() - values.null_count()
    if lost and found == "text":
        lost -= int(values.str.strip_chars(SPACES).is_in(list(MISSING_WORDS)).sum())
    return converted, lost


def _plain(raw: pl.Series, found: Type, zone: str | None) -> pl.Series:
    if found in ("integer", "other"):
        return raw
    if found == "date" and getattr(raw.dtype, "time_zone", None):
        raw = (raw.dt.convert_time_zone(zone) if zone else raw).dt.replace_time_zone(None)
    if isinstance(raw.dtype, pl.Duration):
        return pl.Series(raw.to_physical().to_numpy() / _TICKS_A_SECOND[raw.dtype.time_unit], nan_to_null=True)
    if isinstance(raw.dtype, pl.Time):
        return raw.dt.to_string("%H:%M:%S%.6f").str.strip_suffix(".000000")
    values = raw if raw.dtype == DTYPES[found] else raw.cast(DTYPES[found])
    return finite(values) if found == "number" else values


def passes_untouched(raw: Any, wanted: Type) -> bool:
    """Whether a column or value that no step used keeps its own form: a zone, say, or its categories."""
    if isinstance(raw, pl.Series):
        return wanted != "number" and raw.dtype != pl.Time and type_of_dtype(raw.dtype) == wanted
    return isinstance(raw, dt.date) and typed(raw)[1] == wanted


def notify_unreadable(counts: Mapping[str, int]) -> None:
    """One notice for all columns."""
    parts = [f"{counted(count, 'value')} in {name!r}" for name, count in counts.items() if count]
    if parts:
        shown = joined(parts if len(parts) <= 6 else [*parts[:5], f"some in {len(parts) - 5} more columns"])
        notify(f"Treated as missing, being of another type than in training: {shown}.")
