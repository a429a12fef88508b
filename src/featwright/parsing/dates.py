"""Dates and times of day in text."""

from __future__ import annotations

import datetime as dt
import re
from collections import Counter
from typing import Literal

import polars as pl

from featwright.parsing.text import SPACES

# How 01/02/2020 is read. With no order, only a date that can mean one day is read.
Order = Literal["dmy", "mdy"]

OTHER_ORDER: dict[Order, Order] = {"dmy": "mdy", "mdy": "dmy"}
ORDER_NAMES: dict[Order, str] = {"dmy": "day first", "mdy": "month first"}
LAST_YEAR = 2068  # that two digits stand for, unless training shows otherwise. This is POSIX's rule.
_PRESENT = 2030  # roughly. It is fixed, as the same input must give the same recipe on any day.
_FEW_YEARS = 5
_BIRTH = re.compile("birth|geburt|geboorte|naissance|nacimiento|nascita|nascimento|(?<![a-z])(?:born|dob)(?![a-z])")
_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
MONTHS = {name[:size]: i for i, name in enumerate(_MONTH_NAMES, 1) for size in (3, 4, len(name))}

# These apply to trimmed text in lower case.
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_BETWEEN = "[-/., ]{1,2}"
DAY = rf"{_WEEKDAY}{_PART}{_BETWEEN}{_PART}{_BETWEEN}([0-9]{{1,4}})[,.]?"
COMPACT_DAY = r"((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})"
CLOCK = (
    r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,9}))?)?"
    r" ?(?:([ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:[+-][0-9]{2}(?::?[0-9]{2})?)?"
)
# These apply to text as it is written.
CLOCK_START = r"[T ][0-9]{1,2}:[0-9]"
OFFSET = r":[0-9]{2}(?:[.,][0-9]+)? ?(?:[AaPp]\.?[Mm]\.?)? ?((?:UTC|GMT)?[+-][0-9]{2}(?::?[0-9]{2})?|Z|UTC|GMT)$"
_DAY_OR_MONTH = f"(?:[0-9]{{1,2}}[a-z]{{0,2}}|[A-Za-z]{{3,9}}){_BETWEEN}"
# Captures the day of a date that ends in its year. Only such a date can leave its order or its century open.
YEAR_LAST = rf"^ *((?:[A-Za-z]{{3,9}},? )?{_DAY_OR_MONTH}{_DAY_OR_MONTH}(?:[0-9]{{4}}|[0-9]{{2}}))(?:[^0-9:]|$)"

_DAY, _COMPACT_DAY, _CLOCK, _CLOCK_START, _OFFSET = map(re.compile, (DAY, COMPACT_DAY, CLOCK, CLOCK_START, OFFSET))
_YEAR_LAST = re.compile(YEAR_LAST)


def _day(year: str, month: str, day: str, last_year: int) -> dt.datetime | None:
    if not (year.isdigit() and day.isdigit() and len(year) in (2, 4)):
        return None
    full_year = int(year) if len(year) == 4 else last_year - (last_year - int(year)) % 100
    try:
        return dt.datetime(full_year, MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


def read_day(text: str, order: Order | None, last_year: int = LAST_YEAR) -> dt.datetime | None:
    """`last_year` is the latest that two digits stand for."""
    text = text.strip(SPACES).lower()
    match = text.isascii() and (_DAY.fullmatch(text) or _COMPACT_DAY.fullmatch(text))
    if not match:
        return None
    a, b, c = match.groups()
    if a.isdigit() and len(a) == 4:
        return _day(a, b, c, last_year)
    day_first, month_first = _day(c, b, a, last_year), _day(c, a, b, last_year)
    if order and a.isdigit() and b.isdigit():
        return day_first if order == "dmy" else month_first
    return None if day_first and month_first and day_first != month_first else day_first or month_first


def read_clock(text: str) -> dt.timedelta | None:
    """The time since midnight."""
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


def read_date(text: str, order: Order | None = None, last_year: int = LAST_YEAR) -> dt.datetime | None:
    """A day with or without a time, by the clock that it is written in."""
    text = text.strip(SPACES)
    start = _CLOCK_START.search(text)
    if not start:
        return read_day(text, order, last_year)
    day, clock = read_day(text[: start.start()], order, last_year), read_clock(text[start.start() + 1 :])
    return None if day is None or clock is None else day + clock


def with_iso_day(text: str, order: Order | None, last_year: int) -> str:
    """The text with its day, if that ends in the year, rewritten in the ISO order. A time after it stays as it is."""
    match = _YEAR_LAST.search(text)
    day = match and read_day(match[1], order, last_year)
    return f"{day.date().isoformat()}{text[match.end(1) :]}" if match and day else text


def read_offset(text: str) -> float | None:
    """The seconds by which the time is ahead of UTC, if it says."""
    match = _OFFSET.search(text.strip(SPACES))
    return suffix_seconds(match[1]) if match else None


def suffix_seconds(suffix: str) -> float:
    """Of what `OFFSET` captures."""
    digits = re.sub("[^0-9]", "", suffix).ljust(4, "0")
    return (-1.0 if "-" in suffix else 1.0) * (int(digits[:2]) * 3600 + int(digits[2:]) * 60)


class DateEvidence:
    """What a column's dates, seen in any number of parts, say about their order and their century."""

    def __init__(self, name: str = "") -> None:
        self.name = name  # of the column
        self.rows = 0  # with a date that ends in its year
        self.shown = Counter[Order]()  # rows that only this order can read
        self.example: dict[Order | None, str] = {}  # of those, and under None of a date that both orders read
        self.ambiguous = 0  # rows that the orders read differently
        self._ambiguous_days: set[tuple[dt.datetime, dt.datetime]] = set()  # as day first, and as month first
        self._short_years: set[int] = set()

    def add(self, text: pl.Series) -> DateEvidence:
        counts = text.str.extract(YEAR_LAST).alias("day").value_counts(name="rows")
        return self.add_days(counts["day"], counts["rows"])

    def add_days(self, days: pl.Series, rows: pl.Series) -> DateEvidence:
        """Distinct captures of `YEAR_LAST`, with the rows that have each."""
        for day, count in sorted((day, count) for day, count in zip(days, rows, strict=True) if day):
            day_first, month_first = read_day(day, "dmy"), read_day(day, "mdy")
            if not (date := day_first or month_first):
                continue
            self.rows += count
            if not day[-3].isdigit():
                self._short_years.add(date.year % 100)
            if not (day_first and month_first):
                self.shown["dmy" if day_first else "mdy"] += count
                self.example.setdefault("dmy" if day_first else "mdy", day)
            elif day_first != month_first:
                self.ambiguous += count
                self._ambiguous_days.add((day_first, month_first))
                self.example.setdefault(None, day)
        return self

    @property
    def shown_order(self) -> Order | None:
        """The order that reads more of the dates."""
        lead = self.shown["dmy"] - self.shown["mdy"]
        return None if not lead else "dmy" if lead > 0 else "mdy"

    @property
    def order(self) -> Order | None:
        """The order shown, else the likelier one. None where it makes no difference."""
        if self.shown_order or not self.ambiguous:
            return self.shown_order
        # The first of every month is likelier than a few days of January.
        for position, order in enumerate(OTHER_ORDER):
            if len(self._ambiguous_days) > 1 and all(days[position].day == 1 for days in self._ambiguous_days):
                return order
        return "dmy" if "." in self.example[None] else "mdy"

    @property
    def last_year(self) -> int:
        """The latest year that two digits stand for.

        The years are taken as one run, which ends where the longest stretch of unused ones begins. The run lies in
        the past or, unless the column's name speaks of births, around the present. The hundred years are laid round it.
        """
        if not self._short_years:
            return LAST_YEAR
        first, last = self.short_years
        unused = 99 - (last - first)
        if last > _PRESENT - 20 and LAST_YEAR - 99 <= first <= last <= LAST_YEAR and not self._are_births:
            return LAST_YEAR
        return _PRESENT if unused < _FEW_YEARS else min(max(_PRESENT, last), last + unused)

    @property
    def short_years(self) -> tuple[int, int]:
        """The first and the last year of that run."""
        years = sorted(self._short_years)
        steps = zip(years, [*years[1:], years[0] + 100], strict=True)
        unused, last = max((following - year - 1, year) for year, following in steps)
        span = 99 - unused
        # Where a whole century is in use, it can only be the past one.
        latest = _PRESENT if self._are_births or unused < _FEW_YEARS else _PRESENT + _FEW_YEARS + span // 2
        last += (latest - last) // 100 * 100
        return last - span, last

    @property
    def is_century_in_doubt(self) -> bool:
        """Whether the run was put mostly in the future."""
        return bool(self._short_years) and sum(self.short_years) > 2 * _PRESENT

    @property
    def _are_births(self) -> bool:
        return _BIRTH.search(self.name.lower()) is not None
