"""The Python and Polars forms of the operators on dates. A date is a wall-clock time without a zone."""

from __future__ import annotations

import datetime as dt
import zoneinfo
from typing import Any, cast

import polars as pl

from featwright.errors import ParameterError
from featwright.expr.series import SHORT, SeriesFunction, by_distinct_text, first_present, same_length, scalar
from featwright.parsing import Format, Order
from featwright.parsing.dates import (
    CLOCK_START,
    LAST_YEAR,
    OFFSET,
    YEAR_LAST,
    read_clock,
    read_date,
    read_day,
    read_offset,
    suffix_seconds,
    with_iso_day,
)
from featwright.parsing.text import SPACES
from featwright.parsing.zones import ZONED_YEARS, fixed_offset, named_zone, tzinfo

_MICROSECONDS_A_DAY = 86_400 * 10**6
EPOCH = dt.datetime(1970, 1, 1)
UTC = zoneinfo.ZoneInfo("UTC")
_ISO_TIME = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$"


def to_date(
    text: str, order: Order | None = None, last_year: int = LAST_YEAR, zone: str | None = None
) -> dt.datetime | None:
    """With a zone, a time that states its offset is moved to that zone's clock."""
    date = read_date(text, order, last_year)
    if date is None or zone is None or (offset := read_offset(text)) is None:
        return date
    if (fixed := fixed_offset(zone)) is not None:
        return shifted(date, fixed - offset)
    utc = shifted(date, -offset)
    return utc and in_zone(utc, UTC, named_zone(zone))


def to_dates(
    text: pl.Series, order: Order | None = None, last_year: int = LAST_YEAR, zone: str | None = None
) -> pl.Series:
    """Timestamps rarely repeat but their days and clock times do, so each half is read by itself."""
    if text.head(20).str.contains(_ISO_TIME).all() and text.str.contains(_ISO_TIME).all():
        spaced = text.str.replace("T", " ", literal=True)
        return spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    text = text.str.strip_chars(SPACES)
    start = text.str.find(CLOCK_START)
    day_text = first_present(text.str.slice(0, pl.lit(start)), text)
    clock_text = text.str.slice(pl.lit(start + 1)).fill_null("0:00")
    dates = by_distinct_text(lambda day: read_day(day, order, last_year), day_text, pl.Datetime("us"))
    dates += by_distinct_text(read_clock, clock_text, pl.Duration("us"))
    if zone is None:
        return dates
    offset, fixed = offsets(clock_text), fixed_offset(zone)
    moved = shifted_column(dates, scalar(float(fixed or 0), "number") - offset)
    moved = column_in_zone(moved, UTC, named_zone(zone)) if fixed is None else moved
    return moved.zip_with(offset.is_not_null(), dates)


def in_iso_order(text: pl.Series, format: Format) -> pl.Series:
    """`with_iso_day` of each value."""
    day = text.str.extract(YEAR_LAST)
    days = by_distinct_text(lambda day: with_iso_day(day, format.date_order, format.last_year), day, pl.String())
    return first_present(days + text.str.strip_chars_start(" ").str.slice(pl.lit(day.str.len_chars())), text)


def day_part(moments: pl.Series, part: SeriesFunction) -> pl.Series:
    """A part of the calendar, such as the month. `part` takes a Series' `dt`. In a long column it runs once per day."""
    if len(moments) > SHORT and moments.count():
        days = moments.to_physical() // _MICROSECONDS_A_DAY
        first, last = cast(int, days.min()), cast(int, days.max())
        if last - first < len(moments) / 4:
            calendar = pl.int_range(first, last + 1, dtype=pl.Int32, eager=True).cast(pl.Date)
            return part(calendar.dt).cast(pl.Int32)[(days - first).cast(pl.UInt32)]
    return part(moments.dt).cast(pl.Int32)


def clock_part(moments: pl.Series, seconds: int, count: int) -> pl.Series:
    """The hour, minute or second: a unit of so many seconds, which starts again from 0 at `count`."""
    return (moments.to_physical() // (seconds * 10**6) % count).cast(pl.Int32)


def local_times(instants: pl.Series, zone: str) -> pl.Series:
    """Timestamps that have a zone, as the clock of this one shows them."""
    fixed = fixed_offset(zone)
    times = instants.dt.convert_time_zone(zone if fixed is None else "UTC").dt.replace_time_zone(None)
    return times + dt.timedelta(seconds=fixed) if fixed else times


def clock_seconds(text: str) -> float | None:
    clock = read_clock(text)
    return None if clock is None else clock.total_seconds()


def offsets(text: pl.Series) -> pl.Series:
    return by_distinct_text(suffix_seconds, text.str.strip_chars(SPACES).str.extract(OFFSET), pl.Float64())


def shifted(moment: dt.datetime, seconds: float) -> dt.datetime | None:
    safe = abs(seconds) <= 86_400 and 1 < moment.year < 9999
    return moment + dt.timedelta(seconds=int(seconds)) if safe else None


def shifted_column(moments: pl.Series, seconds: pl.Series) -> pl.Series:
    moments, seconds = same_length(moments, seconds)
    safe = ((seconds.abs() <= 86_400) & moments.dt.year().is_between(2, 9998)).fill_null(False)
    return moments + (seconds.set(~safe, None).cast(pl.Int64) * 1_000_000).cast(pl.Duration("us"))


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


def zone_option(name: Any) -> zoneinfo.ZoneInfo:
    """A named zone that both Python and Polars know."""
    zone = named_zone(name)
    try:
        pl.Series(dtype=pl.Datetime("us")).dt.replace_time_zone(name)
    except pl.exceptions.PolarsError:
        raise ParameterError(f"There is no time zone {name!r}.") from None
    return zone


def any_zone_option(zone: Any) -> str | None:
    """A named zone, a fixed offset, or None."""
    if zone is not None and not isinstance(tzinfo(str(zone)), dt.timezone):
        zone_option(zone)
    return None if zone is None else str(zone)


def year_option(year: Any) -> int:
    if type(year) is not int or not 100 <= year <= 9999:
        raise ParameterError(f"Expected a year, not {year!r}.")
    return year
