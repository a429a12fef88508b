"""The target by period of time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.checks.rows import LabelledRows
from featwright.checks.timelines import find_timelines, whole_numbers
from featwright.errors import counted, joined
from featwright.report.counting import ChartData
from featwright.report.counting.grouping import MIN_GROUP_ROWS, RowGroups
from featwright.report.counting.target_by_group import TargetByGroup
from featwright.report.counting.variables import SECONDS_A_DAY
from featwright.report.wording import figure

_FEWEST_PERIODS, _MOST_PERIODS = 10, 160  # the most is three years of weeks
_ROWS_A_PERIOD = 50  # on average, or the line would be mostly noise
_STRAY_SHARE = 0.002  # of the times at each end, which may be typing errors that would stretch the axis
_ROWS_FOR_RANGE = 20_000
# Beyond a day, periods are whole weeks: any other length would turn a weekly pattern into false waves.
_PERIODS = {"second": (1, (1, 10)), "minute": (60, (1, 10)), "hour": (3_600, (1, 6)), "day": (SECONDS_A_DAY, (1,))}
_WEEKS = (1, 2, 4, 13, 26)


@dataclass(frozen=True)
class TimeAxis:
    name: str
    values: np.ndarray  # seconds since 1970, or the column's own numbers; NaN where missing
    is_date: bool

    @classmethod
    def of(cls, columns: Mapping[str, pl.Series]) -> TimeAxis | None:
        """From one column, or from the parts of a time, coarsest first. None if they are not dates or numbers."""
        (first, *finer), name = columns, joined(columns)
        rows = LabelledRows(columns, np.zeros(len(columns[first])), 0)
        if finer and (found := [x for x in find_timelines(rows) if x.in_days and x.columns == (first, *finer)]):
            return cls(name, found[0].values * SECONDS_A_DAY, True)
        if not rows.is_number(first):
            return None
        values, unit, is_date = rows.numbers(first), 1.0, first in rows.dates
        for part in (whole_numbers(rows, name) for name in finer):
            if part is not None:  # a month is a twelfth of its year, and an hour a part of its day
                unit /= np.nanmax(part) - np.nanmin(part) + 1
                values = values + unit * (part - np.nanmin(part))
        return cls(name, values * SECONDS_A_DAY if is_date else values, is_date)

    def period_lengths(self) -> Iterator[tuple[float, str]]:
        """Round lengths without end, shortest first, each also in words."""
        if not self.is_date:
            lengths = (times * 10.0**power for power in itertools.count(-6) for times in (1, 2, 5))
            yield from ((length, f"{figure(length)} in {self.name}") for length in lengths)
        yield from ((n * size, counted(n, unit)) for unit, (size, counts) in _PERIODS.items() for n in counts)
        for weeks in itertools.chain(_WEEKS, (52 * 2**power for power in itertools.count())):
            yield 7 * SECONDS_A_DAY * weeks, counted(weeks, "week")


def target_over_time(time: TimeAxis, by_group: TargetByGroup, y_pred: np.ndarray | None = None) -> ChartData | None:
    """`y_pred` has the predictions for the last rows, which then form a part of their own. None without a span."""
    known = np.isfinite(time.values) & ~np.isnan(by_group.y)
    if (count := np.count_nonzero(known)) < _FEWEST_PERIODS * MIN_GROUP_ROWS:
        return None
    low, high = np.quantile(time.values[known][:: count // _ROWS_FOR_RANGE + 1], [_STRAY_SHARE, 1 - _STRAY_SHARE])
    if low == high:
        return None
    most = np.clip(count // _ROWS_A_PERIOD, _FEWEST_PERIODS, _MOST_PERIODS)
    length, words = next(period for period in time.period_lengths() if high - low <= most * period[0])
    start, held_out, parts = (low // length - 1) * length, np.zeros(len(known), bool), []
    if y_pred is not None:
        held_out[-len(y_pred) :] = True
    for is_held_out, rows in (False, known & ~held_out), (True, known & held_out):
        if np.count_nonzero(rows) < MIN_GROUP_ROWS:
            continue
        own, times = by_group.take(rows), time.values[rows].clip(low - length, high + length)
        periods = _periods(time.name, ((times - start) / length).astype(np.intp))
        part = own.rates(periods) | {"held_out": is_held_out}
        part["x"] = np.bincount(periods.codes, times) / part["rows"]
        if y_pred is not None and is_held_out and by_group.target.task != "multiclass":
            predicted = (y_pred if y_pred.ndim == 1 else y_pred[:, by_group.positive])[known[held_out]]
            weights = np.ones(len(times)) if own.weights is None else own.weights
            part["predicted"] = np.bincount(periods.codes, weights * predicted) / np.bincount(periods.codes, weights)
        parts.append(part)
    return {"type": "over_time", "column": time.name, "seconds": int(time.is_date), "period": words, "parts": parts}


def _periods(name: str, positions: np.ndarray) -> RowGroups:
    """A period of fewer than MIN_GROUP_ROWS rows joins the next one, or at the end the one before."""
    group, waiting, groups = 0, 0, []
    for rows in np.bincount(positions).tolist():
        groups.append(group)
        waiting += rows
        if waiting >= MIN_GROUP_ROWS:
            group, waiting = group + 1, 0
    return RowGroups(name, np.minimum(groups, group - 1).astype(np.uint8)[positions], [""] * group, [], ordered=True)
