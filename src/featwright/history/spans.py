"""Times and lengths of time as whole numbers of ticks, which compare exactly."""

from __future__ import annotations

import datetime as dt
import math
import numbers
import re
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import ParameterError
from featwright.plan.history import DATE_UNITS, MAX_TICKS, TICKS_PER_DAY, Link

Span = str | float | dt.timedelta

_MICROSECOND, _EPOCH = dt.timedelta(microseconds=1), dt.datetime(1970, 1, 1)
_SIZES = {
    word: size
    for symbol, noun, size in (*DATE_UNITS, ("w", "week", 7 * TICKS_PER_DAY), ("m", "minute", 60_000_000))
    for word in (symbol, symbol if symbol == "m" else symbol.upper(), noun, f"{noun}s")
}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_TERM = re.compile(rf"\s*({_NUMBER})\s*([A-Za-z]+)\s*")


def span_ticks(span: Span, link: Link, what: str) -> int:
    """A length of time that a user gave, such as "90d", on the link's clock. `what` names it in errors."""
    if link.time is None:
        raise ParameterError(f"{what} needs a time, and the related table {link.name!r} was given none.")
    if isinstance(span, str) and re.fullmatch(_NUMBER, span):
        span = float(span)
    is_number = isinstance(span, numbers.Real) and not isinstance(span, bool | np.timedelta64)
    if is_number and (span == 0 or not link.has_dates):
        ticks = float(span) * link.unit  # type: ignore[arg-type]
    elif not link.has_dates:
        raise ParameterError(
            f"{what} must be a number, as the times of {link.name!r} are, not {span!r}. "
            "If they are dates such as 20240131, read them as dates (--type COLUMN=date)."
        )
    elif isinstance(span, dt.timedelta):
        ticks = span // _MICROSECOND
    elif isinstance(span, str) and not _TERM.sub("", span) and (terms := _TERM.findall(span)):
        if unknown := [unit for _, unit in terms if unit not in _SIZES]:
            raise ParameterError(
                f"{what} has the unit {unknown[0]!r}. Use w, d, h, min or s, as in 90d: months vary in length."
            )
        ticks = sum(round(float(number) * _SIZES[unit]) for number, unit in terms)
    else:
        raise ParameterError(f"{what} must be a length of time such as '28d' or '1h', not {span!r}.")
    if not 0 <= ticks <= MAX_TICKS:
        raise ParameterError(f"{what} can't be {'negative' if ticks < 0 else 'so long'}: {span!r}.")
    return round(ticks)


def months_as_days(span: Span, is_monthly: bool) -> Span:
    """A horizon such as "6mo" or "1y" in days. Any other span is returned as it is.

    It is the longest that so many months can be, so that no row sees too far. For monthly rows it is the shortest,
    which lets each see exactly the rows from so many months before.
    """
    if not (match := isinstance(span, str) and re.fullmatch(r"\s*([0-9]{1,3})\s*(mo|months?|y|years?)\s*", span)):
        return span
    starts = np.arange("2000-01", "2004-01", dtype="datetime64[M]")  # with one leap year
    ends = starts + int(match[1]) * (12 if match[2].startswith("y") else 1)
    days = (ends.astype("datetime64[D]") - starts.astype("datetime64[D]")).astype(int)
    return f"{days.min() if is_monthly else days.max()}d"


def unit_for_numbers(largest: float) -> int:
    """The ticks in 1: a million, or fewer for times so large that a float would not hold their ticks exactly."""
    return int(10 ** min(max(15 - math.floor(math.log10(max(largest, 1))), 0), 6))


def ticks_of_column(times: pl.Series, link: Link) -> tuple[np.ndarray, np.ndarray]:
    """The ticks, and which of them are not missing."""
    if link.has_dates:
        ticks = (times.to_physical().fill_null(0) if times.has_nulls() else times.to_physical()).to_numpy()
    else:
        with np.errstate(over="ignore"):
            scaled = times.cast(pl.Float64).fill_null(0).to_numpy() * link.unit
        ticks = np.rint(scaled.clip(-8 * MAX_TICKS, 8 * MAX_TICKS)).astype(np.int64)
    return ticks, times.is_not_null().to_numpy() if times.has_nulls() else np.ones(len(times), bool)


def microseconds(time: dt.datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def ticks_of_value(time: Any, link: Link) -> int:
    if isinstance(time, dt.datetime):
        return microseconds(time)
    return int(round(min(max(float(time) * link.unit, -8 * MAX_TICKS), 8 * MAX_TICKS), 0))
