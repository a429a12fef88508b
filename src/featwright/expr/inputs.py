"""Input columns and values, read by the type and the format that they had in training."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from typing import Any

import polars as pl

from featwright.errors import counted, joined, notify
from featwright.expr import conversions, dates
from featwright.expr.series import by_distinct_text, finite, first_present
from featwright.expr.types import DTYPES, NUMERIC, Type, type_of_dtype, typed
from featwright.parsing import Format
from featwright.parsing.amounts import plain_amount
from featwright.parsing.dates import with_iso_day
from featwright.parsing.durations import elapsed_seconds
from featwright.parsing.formats import PLAIN
from featwright.parsing.missing import MISSING_AMONG_NUMBERS, MISSING_WORDS, missing_as_null
from featwright.parsing.text import SPACES, normalized_column, normalized_word
from featwright.parsing.zones import tzinfo

_TICKS_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
# How a value and how a column become each type.
_CONVERSIONS: dict[Type, tuple[Any, Any]] = {
    "number": (conversions.to_number, conversions.to_numbers),
    "integer": (conversions.to_integer, conversions.to_integers),
    "boolean": (conversions.to_boolean, conversions.to_booleans),
    "text": (conversions.to_text, conversions.to_texts),
}


def convertible(found: Type, wanted: Type) -> bool:
    """Whether a value of one type can be read as another."""
    if "date" in (found, wanted):
        return "text" in (found, wanted)
    return found != "other"


def missing_words(wanted: Type) -> frozenset[str]:
    return MISSING_AMONG_NUMBERS if wanted in NUMERIC else MISSING_WORDS


def read_value(raw: Any, wanted: Type, format: Format = PLAIN) -> tuple[Any, bool]:
    """The value, and whether it was unreadable and so became null. It makes no use of Polars."""
    if format.zone and isinstance(raw, dt.datetime) and raw.tzinfo:
        if wanted == "text":
            return f"{raw.astimezone(dt.UTC):%Y-%m-%d %H:%M:%S}Z", False
        raw = raw.astimezone(tzinfo(format.zone))
    value, found = typed(raw)
    if wanted == "other":
        return (value if value is None else raw), False
    if found == "other" and not isinstance(value, list | dict | bytes):
        value, found = str(value), "text"  # as in a frame: an interval, a period, a time of day
    if value is None or found == wanted:
        return value, False
    if not convertible(found, wanted):
        return None, True
    if found != "text":
        converted = _CONVERSIONS[wanted][0](value)
        if (found, wanted, format.decimal) == ("number", "text", ","):
            converted = converted.replace(".", ",")
        return converted, converted is None
    converted = _parse_value(value, wanted, format)
    return converted, converted is None and value.strip(SPACES) not in missing_words(wanted)


def _parse_value(text: str, wanted: Type, format: Format) -> Any:
    if wanted == "date":
        return dates.to_date(text, format.date_order, format.last_year, format.zone)
    if wanted == "boolean":
        return conversions.to_boolean(text)
    convert = _CONVERSIONS[wanted][0]
    if format.decimal != "," and (number := convert(text)) is not None:
        return number
    if plain := plain_amount(text, format.marks(wanted == "integer")):
        return convert(plain)
    return elapsed_seconds(text.strip(SPACES)) if format.duration else None


def read_column(raw: pl.Series, wanted: Type, format: Format = PLAIN) -> tuple[pl.Series, int]:
    """The column, and how many of its values were unreadable and so became null."""
    if wanted == "other":
        return raw, 0
    raw, dtype = raw.alias("") if raw.name else raw, raw.dtype
    if wanted == "number" and type(dtype) is pl.Float64:  # by far the most usual, and a table may have thousands
        return finite(raw), 0
    found = type_of_dtype(dtype)
    if format.zone and wanted == "text" and getattr(raw.dtype, "time_zone", None):
        return dates.local_times(raw, "UTC").dt.to_string("%Y-%m-%d %H:%M:%SZ"), 0
    values = _plain(raw, found, format.zone)
    if found == wanted:
        return values, 0
    if not convertible(found, wanted):
        return pl.Series(dtype=DTYPES[wanted]).clear(len(raw)), values.count()
    if found != "text":
        converted = _CONVERSIONS[wanted][1](values)
        if (found, wanted, format.decimal) == ("number", "text", ","):
            converted = converted.str.replace(".", ",", literal=True)
        return converted, converted.null_count() - values.null_count()
    converted = _parse_column(values, wanted, format)
    if converted.null_count() == values.null_count():
        return converted, 0
    return converted, missing_as_null(values.filter(converted.is_null()), missing_words(wanted)).count()


def _parse_column(text: pl.Series, wanted: Type, format: Format) -> pl.Series:
    if wanted == "date":
        return dates.to_dates(text, format.date_order, format.last_year, format.zone)
    if wanted == "boolean":
        return conversions.to_booleans(text)
    numbers: pl.Series = _CONVERSIONS[wanted][1](conversions.as_plain(text, format.marks(wanted == "integer")))
    if not format.duration:
        return numbers
    return first_present(numbers, by_distinct_text(elapsed_seconds, text.str.strip_chars(SPACES), pl.Float64()))


def _plain(raw: pl.Series, found: Type, zone: str | None) -> pl.Series:
    if found in ("integer", "other"):
        return raw
    if own_zone := getattr(raw.dtype, "time_zone", None):
        raw = dates.local_times(raw, zone or own_zone)
    if isinstance(raw.dtype, pl.Duration):
        return pl.Series(raw.to_physical().to_numpy() / _TICKS_A_SECOND[raw.dtype.time_unit], nan_to_null=True)
    if isinstance(raw.dtype, pl.Time):
        return raw.dt.to_string("%H:%M:%S%.6f").str.strip_suffix(".000000")
    values = raw if raw.dtype == DTYPES[found] else raw.cast(DTYPES[found])
    return finite(values) if found == "number" else values


def normalize_value(text: str, format: Format) -> str:
    """New text in the form that training's had."""
    text = text if text.isascii() else normalized_word(text, format.plain_spaces, format.composed)
    return with_iso_day(text, format.date_order, format.last_year) if format.date_order else text


def normalize_column(text: pl.Series, format: Format) -> pl.Series:
    text = normalized_column(text, format.plain_spaces, format.composed)
    return dates.in_iso_order(text, format) if format.date_order else text


def passes_untouched(raw: Any, wanted: Type) -> bool:
    """Whether a column or value that no step used keeps its own form: a zone, say, or its categories."""
    if isinstance(raw, pl.Series):
        return wanted != "number" and raw.dtype != pl.Time and type_of_dtype(raw.dtype) == wanted
    return isinstance(raw, dt.date) and typed(raw)[1] == wanted


def notify_unreadable(counts: Mapping[str, int]) -> None:
    """One warning for all columns."""
    parts = [f"{counted(count, 'value')} in {name!r}" for name, count in counts.items() if count]
    if parts:
        shown = joined(parts if len(parts) <= 6 else [*parts[:5], f"some in {len(parts) - 5} more columns"])
        notify(f"Treated as missing, being of another type or format than in training: {shown}.")
