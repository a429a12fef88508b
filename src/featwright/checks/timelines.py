"""What may order a table's rows in time: a date, a date spread over columns, a period's number or a counter.

Values decide. A name only settles what values can't, such as whether 1 to 12 are months or sizes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.checks.rows import LabelledRows
from featwright.numerics.groups import variance_explained
from featwright.parsing.dates import MONTHS
from featwright.tables.kinds import named_like_an_id

_NEARLY_ALL = 0.95
_FEWEST_PERIODS = 3
_FIRST_VALUES = 100
_FEWEST_UNNAMED_PERIODS = 10  # fewer sorted numbers are more likely codes of a category
_MOST_COLUMNS = 60
_YEARS = (1900, 2100)
_CYCLES = (4, 7, 12, 24, 31, 52, 53, 365, 366)  # the lengths of those that a calendar has
_UNEVEN_PART, _UNEVEN_PERIOD = 5, 4  # how many times more rows the fullest month or period may have than a sparse one
_MOST_PERIODS_PRESENT = 0.9  # of those between the first and the last
_STEPS_OF_A_COUNTER = 3  # the most that a running number rises by on average, in a table that is a sample
_BLOCKS = 10  # into which a table is cut, to see what changes along it
_SORTED_BY = 0.5  # the share of a column's variance between those blocks, from which the table is sorted by it
_IN_ORDER = 0.98  # the share of the steps in one direction, from which the table is sorted by the target
_LEAST_DRIFT, _DRIFT_BY_CHANCE = 0.005, 15  # of the target's variance; the second, over the rows, is about p = 0.005
_NEIGHBOURS = 4  # how far from the year its other parts may stand, in columns
# The parts of a date, coarsest first: each one's highest value, and the names that it goes by.
_PARTS = {
    "quarter": (4, r"q(tr|uarter)?|trim"),
    "month": (12, r"mo(n|nth|nat|is)?|mn?th|mes|mm"),
    "week": (53, r"w(k|eek|oche)?|sem(aine|ana)"),
    "day": (31, r"d(d|ay|ia)?|jour|tag"),
}
_PERIOD_WORD = re.compile(r"year|yr|quarter|month|week|day|period|wave|time|timestamp|date|step|season|round|t")
_COUNT_WORD = re.compile(r"num|number|no|nr|index|idx|id|block")
_ROW_LABEL = re.compile(r"row[ _.]?names?|Unnamed: 0|column_1|X|index", re.IGNORECASE)  # as R and pandas write them
_BIRTH_WORD = re.compile(r"birth(day|date)?|born|dob")


@dataclass(frozen=True, eq=False)
class Timeline:
    columns: tuple[str, ...]  # coarsest first
    values: np.ndarray  # grow with time, and are NaN where it is missing
    is_date: bool = False
    is_named: bool = True  # a date, or a number whose name says that it counts time
    in_days: bool = False  # whether the values are days since 1970


def find_timelines(rows: LabelledRows) -> list[Timeline]:
    """The candidates, likeliest first. Among dates, that is one that the rows are sorted by."""
    dates = [
        Timeline((name,), rows.numbers(name), is_date=True, in_days=True)
        for name in rows.dates
        if not _is_of_birth(name)
    ]
    whole = {name: x for name in rows.raw if name not in rows.dates and (x := whole_numbers(rows, name)) is not None}
    calendars = sorted([*_spread_dates(rows, whole), *dates], key=lambda found: -round(share_in_order(found.values), 1))
    parts = {name for found in calendars for name in found.columns}
    periods = filter(None, (_period(rows, name, x) for name, x in whole.items() if name not in parts))
    return [*calendars, *sorted(periods, key=lambda found: not found.is_named)]


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _is_of_birth(name: str) -> bool:
    return any(map(_BIRTH_WORD.fullmatch, _words(name)))


def whole_numbers(rows: LabelledRows, name: str) -> np.ndarray | None:
    """Of a column of whole numbers or of month names that nearly every row has."""
    raw = rows.raw[name].alias("")
    if raw.dtype.is_numeric() and not (raw.head(_FIRST_VALUES).cast(pl.Float64) % 1).sum():
        values = rows.numbers(name)
    elif raw.dtype in (pl.String, pl.Categorical, pl.Enum) and _month_numbers(raw.drop_nulls().head(1)).count():
        values = _month_numbers(raw).to_numpy()
    else:
        return None
    is_whole = raw.dtype.is_integer() or not (values % 1 > 0).any()
    return values if is_whole and np.isnan(values).mean() <= 1 - _NEARLY_ALL else None


def _month_numbers(names: pl.Series) -> pl.Series:
    folded = names.cast(pl.String).str.strip_chars(" .").str.to_lowercase()
    return folded.replace_strict(MONTHS, default=None, return_dtype=pl.Float64)


def share_in_order(values: np.ndarray) -> float:
    """Of the steps from one row to the next that change the value, the share in the commoner direction."""
    steps = np.diff(values)
    up, down = (steps > 0).sum(), (steps < 0).sum()
    return float(max(up, down) / max(up + down, 1))


def _is_year(values: np.ndarray) -> bool:
    return bool(_YEARS[0] <= np.nanmin(values) and np.nanmax(values) <= _YEARS[1])


def _spread_dates(rows: LabelledRows, whole: dict[str, np.ndarray]) -> Iterator[Timeline]:
    """A year with its month, week or quarter, and perhaps its day."""
    position = {name: i for i, name in enumerate(rows.raw)}
    years = [name for name in whole if _is_year(whole[name]) and not _is_of_birth(name)]
    for year in years:
        near = sorted(whole, key=lambda name: abs(position[name] - position[year]))
        near = [name for name in near if 0 < abs(position[name] - position[year]) <= _NEIGHBOURS]
        parts: dict[str, str] = {}
        for part in _PARTS:
            free = (name for name in near if name not in parts.values())
            if found := next((name for name in free if _is_part(rows, name, whole[name], part)), None):
                parts[part] = found
        if "month" in parts:
            columns = (year, parts["month"], *([parts["day"]] if "day" in parts else []))
            months = (whole[year] - 1970) * 12 + whole[parts["month"]] - 1
            first_days = np.nan_to_num(months).astype("datetime64[M]").astype("datetime64[D]").astype(float)
            day = whole[parts["day"]] if "day" in parts else 1
            days = np.where(np.isnan(months), np.nan, first_days + day - 1)
            yield Timeline(columns, days, is_date=True, in_days="day" in parts)
        elif finer := parts.get("week") or parts.get("quarter"):
            yield Timeline((year, finer), whole[year] * 100 + whole[finer], is_date=True)


def _is_part(rows: LabelledRows, name: str, values: np.ndarray, part: str) -> bool:
    highest, names = _PARTS[part]
    if not rows.raw[name].dtype.is_numeric():
        return part == "month"
    if np.nanmin(values) < 1 or np.nanmax(values) > highest:
        return False
    if any(re.fullmatch(names, word) for word in _words(name)):
        return True
    counts = np.bincount(values[~np.isnan(values)].astype(np.int64), minlength=highest + 1)[1:]
    is_even = counts[:-1].all() and np.percentile(counts, 10) > counts.max() / _UNEVEN_PART
    return part != "quarter" and bool(is_even)


def _period(rows: LabelledRows, name: str, values: np.ndarray) -> Timeline | None:
    """Whole numbers that are years, periods or a running number, and not a quantity such as a duration."""
    words = [word for word in _words(name) if not _COUNT_WORD.fullmatch(word)]
    is_month = not rows.raw[name].dtype.is_numeric()
    is_year = _is_year(values) and not _is_of_birth(name)
    is_named = is_month or (len(words) == 1 and _PERIOD_WORD.fullmatch(words[0]) is not None)
    is_sorted = share_in_order(values) == 1
    if not (is_sorted or is_named or is_year) or _ROW_LABEL.fullmatch(name):
        return None
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < _FEWEST_PERIODS:
        return None
    if is_sorted:
        is_dense = levels[-1] - levels[0] < _STEPS_OF_A_COUNTER * len(levels) and len(levels) >= _FEWEST_UNNAMED_PERIODS
        is_running = is_dense or (len(levels) == len(values) and named_like_an_id(name))
        is_time = is_named or is_year or (is_running and not _is_sorted_otherwise(rows, name))
    else:  # then periods are told by having about as many rows each. A whole cycle, such as 12 months, has no order.
        is_even = np.percentile(counts, 25) >= counts.max() / _UNEVEN_PERIOD
        is_dense = len(levels) > _MOST_PERIODS_PRESENT * (levels[-1] - levels[0])
        is_cycle = levels[0] <= 1 and len(levels) in _CYCLES
        is_time = is_even and is_dense and not is_cycle
    return Timeline((name,), values, is_named=is_named or is_year) if is_time else None


def _is_sorted_otherwise(rows: LabelledRows, counter: str) -> bool:
    """A table that was sorted by its target or by another column, and then numbered, has no time in its numbers."""
    blocks = _blocks(rows)
    others = (rows.codes(name).astype(float) for name in list(rows.raw)[:_MOST_COLUMNS] if name != counter)
    changes_seldom = np.count_nonzero(np.diff(rows.y)) < len(rows) / _BLOCKS
    if share_in_order(rows.y) > _IN_ORDER or (changes_seldom and rows.explained_by(blocks) > _SORTED_BY):
        return True
    return any(variance_explained(blocks, x) > _SORTED_BY for x in others)


def varies_along_table(rows: LabelledRows) -> bool:
    """Whether the target differs between the table's parts by far more than chance."""
    return rows.explained_by(_blocks(rows)) > _LEAST_DRIFT + _DRIFT_BY_CHANCE / len(rows)


def _blocks(rows: LabelledRows) -> np.ndarray:
    return np.arange(len(rows)) * _BLOCKS // len(rows)
