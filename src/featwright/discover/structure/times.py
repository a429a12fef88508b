"""Dates and times, wherever they hide: in numbers, inside text, or spread over columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate, Derived, Measure, derive
from featwright.discover.structure.maker import Maker, signature
from featwright.errors import FeatwrightError, joined, without_notices
from featwright.expr.dates import to_dates
from featwright.parsing.dates import MONTHS
from featwright.steps import Cross, DateParts

CLOCK = r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?"
_NEARLY_ALL = 0.9
_MONTH = f"(?:{'|'.join(name for name in MONTHS if len(name) == 3)})[a-z]*"
_MONTH_AND_DAY = rf"(?i)(?:^|\s)({_MONTH} \d\d?|\d\d? {_MONTH})(?:[\s,]|$)"
_YEAR = r"(?:^|\s)((?:19|20)\d\d)(?:[\s,]|$)"
_ISO_DAY = r"(?:19|20)\d\d-\d\d-\d\d"
_STAMP = r"^(?:19|20)\d{6}[T_-]?\d\d(?:\d\d){0,2}Z?$"  # such as 20141013T093000
_FROM_STAMP = (
    r"date(concat(extract({}, '^\d{8}'), ' ', extract({}, '^\d{8}\D?(\d\d)'), ':',"
    r" coalesce(extract({}, '^\d{8}\D?\d\d(\d\d)'), '00')))"
)
_UNIX_SECONDS = (3e8, 2.2e9)  # 1979 to 2039


def parts_of_date(make: Maker, column: Candidate) -> Iterator[Candidate]:
    assert column.values is not None
    parts = ["elapsed", "month", "weekday", "hour", "year", "day", "day_of_year", "minute"]
    suffix = make.names.stem(column.name, parts)[len(column.name) :]
    try:
        with without_notices():  # the final fit gives them
            made = DateParts(column.name, parts, suffix=suffix or None).fit_transform({column.name: column.values})  # type: ignore[arg-type]
    except FeatwrightError:
        return
    for part, values in zip(parts, made.get_columns()[1:], strict=True):
        step = DateParts(column.name, part, suffix=suffix or None)  # type: ignore[arg-type]
        what = "days from 1970 to" if part == "elapsed" else f"{part.replace('_', ' ')} of"
        about, unit = f"the {what} {column.phrase}", {"elapsed": "day", "year": "year"}.get(part, "")
        candidate = Candidate(
            values.name,
            [step],
            [column],
            values=values.alias(""),
            about=about,
            measure=Measure.MOMENT if unit else Measure.CALENDAR,
            unit=unit,
            kind=Derived.DATE_PART,
            is_default=part in parts[:4],
        )
        yield candidate
        # By its number, not the text, which a new file may spell otherwise.
        if part == "elapsed" and candidate.levels < 0.9 * len(values):
            name = make.names.new(f"{column.name}_exact")
            yield make.made(
                candidate,
                name,
                Cross([candidate.name], name=name),
                f"the exact value of {column.phrase}",
                Derived.DATE_PART,
            )


def in_number(make: Maker, column: Candidate, levels: np.ndarray) -> Iterator[Candidate]:
    """`levels` are the column's distinct values, sorted."""
    name, whole = column.name, not (levels % 1).any()
    if whole and _like_clock_times(levels):
        about = f"{name}, a time such as 1430, in minutes since midnight"
        yield make.derived(
            column, "minutes", "{} - 40 * floor({} / 100)", about, default=True, measure=Measure.MOMENT, unit="minute"
        )
    if whole and levels[0] >= 19_000_101 and levels[-1] < 2.1e13:
        digits = pl.Series(levels).cast(pl.Int64).cast(pl.String)
        if not to_dates(digits.str.head(8)).has_nulls() and (levels[-1] < 1e8 or digits.str.contains(_STAMP).all()):
            date = column if levels[-1] < 1e8 else make.derived(column, "date", _FROM_STAMP, f"{name} as a date")
            yield from parts_of_date(make, date)
            return
    for ticks in (1, 1_000):
        if _UNIX_SECONDS[0] * ticks < levels[0] < levels[-1] < _UNIX_SECONDS[1] * ticks:
            hours, days = f"{{}} / {3_600 * ticks}", f"{{}} / {86_400 * ticks}"
            parts = {"hour": f"floor({hours}) % 24", "weekday": f"(floor({days}) + 3) % 7"}
            for part, formula in (parts | {"day_of_year": f"floor({days} % 365.25)"}).items():
                yield make.derived(
                    column,
                    part,
                    formula,
                    f"the {part.replace('_', ' ')} of {name}, as a Unix time",
                    measure=Measure.CALENDAR,
                )


def in_text(make: Maker, column: Candidate, share: Callable[[str], float]) -> list[Candidate]:
    """For spellings that no step reads by itself. `share` is that of the values in which a pattern occurs."""
    if share(_STAMP) > _NEARLY_ALL:
        formula = _FROM_STAMP
    else:
        if share(_ISO_DAY) > _NEARLY_ALL:
            day = f"extract({{}}, '{_ISO_DAY}')"
        elif min(share(_MONTH_AND_DAY), share(_YEAR)) > _NEARLY_ALL:
            day = f"extract({{}}, '{_MONTH_AND_DAY}'), ' ', extract({{}}, '{_YEAR}')"
        else:
            return []
        formula = f"date(concat({day}, ' ', coalesce(extract({{}}, '{CLOCK}'), '0:00')))"
    date = make.derived(column, "date", formula, f"the date in {column.name}")
    return list(parts_of_date(make, date)) if _count(date) > 0.8 * _count(column) else []


def across_columns(make: Maker, columns: Sequence[Candidate], known: Sequence[Candidate]) -> list[Candidate]:
    """The parts of a date that is spread over neighbouring columns, but for the known ones."""
    parts = [_calendar_part(column) for column in columns]

    def near(position: int, part: str) -> list[Candidate]:
        around = (position + step for step in (-1, 1, -2, 2, -3, 3))
        return [columns[i] for i in around if 0 <= i < len(parts) and parts[i] == part][:1]

    for i in (i for i, part in enumerate(parts) if part == "day" and near(i, "month")):
        given = [*near(i, "year"), *near(i, "month"), columns[i]]
        terms = ["2000", *(x.term for x in given)][-3:]  # a leap year, where there is none
        name, about = make.names.new("date"), f"the date that {joined(x.name for x in given)} give"
        step = derive(name, "date(concat({}, '-', {}, '-', {}))".format(*terms), about)
        date = Candidate(
            name,
            [step],
            given,
            values=step.fit_transform({x.name: x.values for x in given})[name].alias(""),
            about=about,
        )
        if _count(date) >= 0.995 * min(map(_count, given)):  # other numbers would give a 30 February
            distinct = {signature(x): x for x in (*given, *(x for x in known if x.kind is Derived.DATE_PART))}
            return [x for x in parts_of_date(make, date) if x.levels > 1 and distinct.setdefault(signature(x), x) is x]
    return []


def _count(candidate: Candidate) -> int:
    assert candidate.values is not None
    return candidate.values.count()


def _like_clock_times(levels: np.ndarray) -> bool:
    """By chance, two numbers in five would end in 60 to 99."""
    if len(levels) <= 30 or levels[0] < 0 or not 600 < levels[-1] <= 2_400:
        return False
    hours, minutes = map(np.unique, np.divmod(levels, 100))
    return bool(len(hours) > 3 and len(minutes) > 3 and minutes[-1] < 60)


def _calendar_part(column: Candidate) -> str | None:
    assert column.values is not None
    if column.values.dtype == pl.String and column.values.n_unique() <= 13:
        return "month" if set(column.values.drop_nulls().unique().str.to_lowercase()) <= MONTHS.keys() else None
    if not column.values.dtype.is_numeric() or not column.values.count():
        return None
    low, high = np.nanmin(column.numbers), np.nanmax(column.numbers)
    if low < 1 or high > 2_100 or np.nanmax(column.numbers % 1):
        return None
    return "year" if low >= 1_900 else "month" if high <= 12 else "day" if 28 <= high <= 31 else None
