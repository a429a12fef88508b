"""Dates and times read from text. A zone or an offset is ignored: features come from local time."""

from __future__ import annotations

import datetime as dt
import re
import zoneinfo
from typing import Any, Literal

import polars as pl

from featwright.errors import ParameterError, nearest
from featwright.expr.conversions import SPACES
from featwright.expr.series import by_distinct_text, first_present, same_length

# How 01/02/2020 is read. With no order, only a date that can mean one day is read.
Order = Literal["dmy", "mdy"]

EPOCH = dt.datetime(1970, 1, 1)
_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
MONTHS = {name[:size]: i for i, name in enumerate(_MONTH_NAMES, 1) for size in (3, 4, len(name))}
CLOCK_START = r"[T ][0-9]{1,2}:[0-9]"
_FIND_CLOCK = re.compile(CLOCK_START).search
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
DAY = rf"{_WEEKDAY}{_PART}[-/., ]{{1,2}}{_PART}[-/., ]{{1,2}}([0-9]{{1,4}})[,.]?"
COMPACT_DAY = r"((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})"
CLOCK = (
    r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,9}))?)?"
    r" ?(?:([ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:[+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_DAY, _COMPACT_DAY, _CLOCK = map(re.compile, (DAY, COMPACT_DAY, CLOCK))
OFFSET = r":[0-9]{2}(?:[.,][0-9]+)? ?(?:[AaPp]\.?[Mm]\.?)? ?((?:UTC|GMT)?[+-][0-9]{2}(?::?[0-9]{2})?|Z|UTC|GMT)$"
ZONED_YEARS = (1900, 2099)  # beyond these, engines' tables of zones disagree
_ISO_TIME = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$"


def _day(year: str, month: str, day: str) -> dt.datetime | None:
    if not (year.isdigit() and day.isdigit() and len(year) in (2, 4)):
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return dt.datetime(century + int(year), MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


def read_day(text: str, order: Order | None) -> dt.datetime | None:
    text = text.strip(SPACES).lower()
    match = text.isascii() and (_DAY.fullmatch(text) or _COMPACT_DAY.fullmatch(text))
    if not match:
        return None
    a, b, c = match.groups()
    if a.isdigit() and len(a) == 4:
        return _day(a, b, c)
    day_first, month_first = _day(c, b, a), _day(c, a, b)
    if order and a.isdigit() and b.isdigit():
        return day_first if order == "dmy" else month_first
    return None if day_first and month_first and day_first != month_first else day_first or month_first


def read_clock(text: str) -> dt.timedelta | None:
    match = _CLOCK.fullmatch(text.strip(SPACES).lower())
    if not match:
        return None
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    fraction, half = match.groups()[3:]
    if hour > (12 if half else 23) or minute > 59 or second > 59:
        return None
    if half:
        hour = hour % 12 + 12 * (half == "p")
    return dt.timedelta(0, hour * 3600 + minute * 60 + second, int((fraction or "").ljust(6, "0")[:6]))


def to_date(text: str, order: Order | None = None) -> dt.datetime | None:
    text = text.strip(SPACES)
    start = _FIND_CLOCK(text)
    if not start:
        return read_day(text, order)
    day, clock = read_day(text[: start.start()], order), read_clock(text[start.start() + 1 :])
    return None if day is None or clock is None else day + clock


def to_dates(text: pl.Series, order: Order | None = None) -> pl.Series:
    """Timestamps rarely repeat but their days and clock times do, so each half is read by itself."""
    if text.head(20).str.contains(_ISO_TIME).all() and text.str.contains(_ISO_TIME).all():
        spaced = text.str.replace("T", " ", literal=True)
        return spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    text = text.str.strip_chars(SPACES)
    start = text.str.find(CLOCK_START)
    day_text = first_present(text.str.slice(0, pl.lit(start)), text)
    days = by_distinct_text(lambda day: read_day(day, order), day_text, pl.Datetime("us"))
    clock_text = text.str.slice(pl.lit(start + 1)).fill_null("0:00")
    return days + by_distinct_text(read_clock, clock_text, pl.Duration("us"))


def clock_seconds(text: str) -> float | None:
    clock = read_clock(text)
    return None if clock is None else clock.total_seconds()


def offset_seconds(text: str) -> float | None:
    match = re.search(OFFSET, text.strip(SPACES))
    return _offset(match[1]) if match else None


def offsets(text: pl.Series) -> pl.Series:
    return by_distinct_text(_offset, text.str.strip_chars(SPACES).str.extract(OFFSET), pl.Float64())


def _offset(suffix: str) -> float:
    digits = re.sub("[^0-9]", "", suffix).ljust(4, "0")
    return (-1.0 if "-" in suffix else 1.0) * (int(digits[:2]) * 3600 + int(digits[2:]) * 60)


def shifted(moment: dt.datetime, seconds: float) -> dt.datetime | None:
    safe = abs(seconds) <= 86_400 and 1 < moment.year < 9999
    return moment + dt.timedelta(seconds=int(seconds)) if safe else None


def shifted_column(moments: pl.Series, seconds: pl.Series) -> pl.Series:
    moments, seconds = same_length(moments, seconds)
    safe = ((seconds.abs() <= 86_400) & moments.dt.year().is_between(2, 9998)).fill_null(False)
    return moments + (seconds.set(~safe, None).cast(pl.Int64) * 1_000_000).cast(pl.Duration("us"))


def zone(name: Any) -> zoneinfo.ZoneInfo:
    try:
        pl.Series(dtype=pl.Datetime("us")).dt.replace_time_zone(name)
        return zoneinfo.ZoneInfo(name)
    except (ValueError, TypeError, LookupError, OSError, pl.exceptions.PolarsError):
        raise ParameterError(
            f"There is no time zone {name!r}.{nearest(name, zoneinfo.available_timezones())}"
        ) from None


def in_zone(moment: dt.datetime, old: zoneinfo.ZoneInfo, new: zoneinfo.ZoneInfo) -> dt.datetime | None:
    if not ZONED_YEARS[0] <= moment.year <= ZONED_YEARS[1]:
        return None
    instant = moment.replace(tzinfo=old).astimezone(dt.UTC)
    skipped = instant.astimezone(old).replace(tzinfo=None) != moment
    return None if skipped else instant.astimezone(new).replace(tzinfo=None)


def column_in_zone(moments: pl.Series, old: zoneinfo.ZoneInfo, new: zoneinfo.ZoneInfo) -> pl.Series:
    moments = moments.set(~moments.dt.year().is_between(*ZONED_YEARS).fill_null(False), None)
    instants = moments.dt.replace_time_zone(old.key, ambiguous="earliest", non_existent="null")
    return instants.dt.convert_time_zone(new.key).dt.replace_time_zone(None)


def tzinfo(name: str) -> dt.tzinfo | None:
    """Of a zone as Polars names it, which may be a bare offset."""
    return dt.datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else zoneinfo.ZoneInfo(name)
