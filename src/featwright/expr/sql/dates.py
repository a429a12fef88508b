"""Dates in SQL. Text is read by the patterns of `parsing.dates`: a database's own parser takes other spellings."""

from __future__ import annotations

import zoneinfo
from collections.abc import Callable

from featwright.expr.sql.text import group, matches, replaced, to_text, trim
from featwright.expr.sql.writer import Magnitude, Template, Term, Writer
from featwright.parsing import dates
from featwright.parsing.zones import ZONED_YEARS, fixed_offset

_SECONDS_SIZE = Magnitude(1e-6, 1e13)
_LATER = {
    "duckdb": "{0} + to_microseconds({1})",
    "postgres": "{0} + {1} * interval '1 microsecond'",
    "spark": "{0} + {1} * INTERVAL '0.000001' SECOND",
}
_DAYS_IN_MONTH = (
    "CASE WHEN {1} IN (4, 6, 9, 11) THEN 30 WHEN {1} <> 2 THEN 31"
    " WHEN {0} % 4 = 0 AND ({0} % 100 <> 0 OR {0} % 400 = 0) THEN 29 ELSE 28 END"
)


def _integer(q: Writer, digits: Term) -> Term:
    return q("CAST({0} AS <integer>)", "integer", digits)


def _if_digits(q: Writer, x: Term) -> Term:
    """Of a part that is all digits or all letters."""
    return q.named(q("CASE WHEN ascii({0}) <= 57 THEN CAST({0} AS INTEGER) END", "integer", x))


def _trimmed_lower(q: Writer, x: Term) -> Term:
    return q.named(q("lower({0}<by_code_point>)", "text", trim(q, x)))


def _day(q: Writer, text: Term, order: dates.Order | None, last_year: int) -> Term:
    text = _trimmed_lower(q, text)
    a, b, c = (
        q.named(q("coalesce({0}, {1})", "text", *(group(q, text, f"^{p}$", n) for p in (dates.DAY, dates.COMPACT_DAY))))
        for n in (1, 2, 3)
    )
    first, second = _if_digits(q, a), _if_digits(q, b)
    if_numbers = {
        "dmy": "ELSE 'dmy'",
        "mdy": "ELSE 'mdy'",
        None: "WHEN {0} > 12 OR {0} = {1} THEN 'dmy' WHEN {1} > 12 THEN 'mdy'",
    }[order]
    form = q(
        "CASE WHEN {0} IS NULL THEN 'mdy' WHEN length({2}) = 4 THEN 'ymd' WHEN {1} IS NULL THEN 'dmy'"
        f" {if_numbers} END",
        "text", first, second, a,
    )  # fmt: skip
    pick = "CASE {0} WHEN 'ymd' THEN {1} WHEN 'dmy' THEN {2} WHEN 'mdy' THEN {3} END"
    form = q.named(form)
    year, month, day = (q.named(q(pick, "text", form, *parts)) for parts in ((a, c, c), (b, b, a), (c, a, b)))
    year = q(
        "CASE length({0}) WHEN 4 THEN CAST({0} AS INTEGER) WHEN 2 THEN {1} - ({1} - CAST({0} AS INTEGER)) % 100 END",
        "integer", year, last_year,
    )  # fmt: skip
    names = [(q.constant(name), q.constant(number)) for name, number in dates.MONTHS.items()]
    year = q.named(year)
    month = q.named(q("coalesce({0}, {1})", "integer", _if_digits(q, month), q.case(names, of=month)))
    return q(
        "CASE WHEN {0} >= 1 AND {1} BETWEEN 1 AND 12 AND {2} BETWEEN 1 AND {3}"
        " THEN <make_date>({0}, {1}, {2}, 0, 0, 0) END",
        "date", year, month, _if_digits(q, day), q(_DAYS_IN_MONTH, "integer", year, month),
    )  # fmt: skip


def _microseconds_of_clock(q: Writer, text: Term) -> Term:
    text = _trimmed_lower(q, text)
    hour, minute, second, fraction, half = (group(q, text, f"^{dates.CLOCK}$", n) for n in range(1, 6))
    hour = q(
        "CASE WHEN {1} IS NULL THEN {0} WHEN {0} <= 12 THEN {0} % 12 + CASE {1} WHEN 'p' THEN 12 ELSE 0 END END",
        "integer", _integer(q, hour), half,
    )  # fmt: skip
    second = q("coalesce({0}, 0)", "integer", _integer(q, second))
    fraction = _integer(q, q("left(coalesce({0}, '') || '000000', 6)", "text", fraction))
    return q(
        "CASE WHEN {0} <= 23 AND {1} <= 59 AND {2} <= 59 THEN (({0} * 60 + {1}) * 60 + {2}) * 1000000 + {3} END",
        "integer", hour, _integer(q, minute), second, fraction,
    )  # fmt: skip


def to_date(q: Writer, text: Term, order: dates.Order | None, last_year: int, zone: str | None) -> Term:
    text = q.named(trim(q, text))
    day = q.named(replaced(q, text, f"(?s){dates.CLOCK_START}.*", ""))
    clock = q(
        "CASE WHEN {0} = {1} THEN '0:00' ELSE substr({0}, CAST(length({1}) AS INTEGER) + 2) END", "text", text, day
    )
    date = q(_LATER, "date", _day(q, day, order, last_year), _microseconds_of_clock(q, clock))
    if zone is None:
        return date
    date, ahead, fixed = q.named(date), q.named(offset(q, text)), fixed_offset(zone)
    moved = shifted(q, date, q("{0} - {1}", "number", float(fixed or 0), ahead))
    if fixed is None:
        moved = in_zone(q, moved, zoneinfo.ZoneInfo("UTC"), zoneinfo.ZoneInfo(zone))
    return q("CASE WHEN {0} IS NULL THEN {1} ELSE {2} END", "date", ahead, date, moved)


def with_iso_day(q: Writer, text: Term, order: dates.Order, last_year: int) -> Term:
    text = q.named(text)
    day = q.named(group(q, text, dates.YEAR_LAST, 1))
    iso = to_text(q, _day(q, day, order, last_year))
    return q("coalesce({0} || substr(ltrim({1}), CAST(length({2}) AS INTEGER) + 1), {1})", "text", iso, text, day)


def _as_seconds(q: Writer, microseconds: Term) -> Term:
    return q("CAST({0} AS <number>) / 1e6", "number", microseconds, size=_SECONDS_SIZE)


def clock(q: Writer, text: Term) -> Term:
    return _as_seconds(q, _microseconds_of_clock(q, text))


def microseconds(q: Writer, date: Term) -> Term:
    """Since 1970."""
    forms = {
        "duckdb": "epoch_us({0})",
        "postgres": "CAST(extract(epoch FROM {0}) * 1000000 AS bigint)",
        "spark": "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {0})",
    }
    return q(forms, "integer", date)


def seconds(q: Writer, date: Term) -> Term:
    return _as_seconds(q, microseconds(q, date))


def offset(q: Writer, text: Term) -> Term:
    suffix = q.named(group(q, trim(q, text), dates.OFFSET, 1))
    digits = _integer(q, q("left({0} || '0000', 4)", "text", replaced(q, suffix, "[^0-9]", "")))
    return q(
        "CAST(CASE WHEN {0} THEN -60 ELSE 60 END * ({1} <div> 100 * 60 + {1} % 100) AS <number>)",
        "number", matches(q, suffix, "-"), digits, size=_SECONDS_SIZE,
    )  # fmt: skip


def calendar(form: Template) -> Callable[[Writer, Term], Term]:
    return lambda q, date: q("CAST({0} AS INTEGER)", "integer", q(form, "integer", date))


def later(q: Writer, date: Term, seconds: Term | int) -> Term:
    return q(_LATER, "date", date, q("CAST({0} AS <integer>) * 1000000", "integer", seconds))


def shifted(q: Writer, date: Term, seconds: Term) -> Term:
    date = q.named(date)
    whole = q("CASE WHEN abs({0}) <= 86400 THEN sign({0}) * floor(abs({0})) END", "number", seconds)
    return q("CASE WHEN extract(year FROM {0}) BETWEEN 2 AND 9998 THEN {1} END", "date", date, later(q, date, whole))


def converted(q: Writer, date: Term, old: str, new: str) -> Term:
    if old == new:
        return date
    # PostgreSQL would take a name such as CET for an abbreviation, which has no summer time. A colon rules that out.
    names = [
        f":{name}" if q.dialect.name == "postgres" and "/" not in name and name != "UTC" else name
        for name in (old, new)
    ]
    return q(
        {"spark": "convert_timezone({1}, {2}, {0})", "": "timezone({2}, timezone({1}, {0}))"}, "date", date, *names
    )


def in_zone(q: Writer, date: Term, old: zoneinfo.ZoneInfo, new: zoneinfo.ZoneInfo) -> Term:
    known = "CASE WHEN extract(year FROM {0}) BETWEEN {1} AND {2} THEN {0} END"
    instant = date = q.named(q(known, "date", date, *ZONED_YEARS))
    if old.key != "UTC":
        # Databases differ on a repeated hour and a skipped one. The day before has the offset of the first reading.
        readings = [later(q, converted(q, later(q, date, -86_400), old.key, "UTC"), 86_400)]
        readings = [q.named(x) for x in (*readings, converted(q, date, old.key, "UTC"))]
        instant = q.case((q("{0} = {1}", "boolean", converted(q, x, "UTC", old.key), date), x) for x in readings)
    return converted(q, instant, "UTC", new.key)
