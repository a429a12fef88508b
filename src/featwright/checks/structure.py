"""A table's structure: its time, its entities and its leaks. `train`, `features` and `explore` all ask here.

Time or entities are only assumed where shuffled folds would be optimistic, or where a test table shows them.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featwright.checks.entities import Grouping, Tie, find_keys, find_unkeyed
from featwright.checks.leaks import Leak, find_leaks
from featwright.checks.new_rows import come_later, have_new_groups
from featwright.checks.optimism import optimism_of_groups, optimism_of_time
from featwright.checks.rows import LabelledRows
from featwright.checks.timelines import Timeline, find_timelines, share_in_order

_FEWEST_ROWS = 40
_MOST_ROWS, _MOST_ROWS_WITHOUT_KEY = 100_000, 30_000  # in which entities are looked for
_MOST_TESTED = 3  # candidates of each kind
_MIN_OPTIMISM = 0.05  # the share of the loss that shuffled folds must hide
_MIN_OPTIMISM_IN_ORDER = 0.02  # for a date that the rows are sorted by, which is surely their time
_LONG_SERIES = 24  # an entity with more rows than this, and a time, is a series to forecast; half, without a key


@dataclass(frozen=True)
class Structure:
    """At most one of `time` and `group` is set: the one that makes for the harder use."""

    time: Timeline | None = None
    group: Grouping | None = None
    leaks: Sequence[Leak] = ()
    keys: Collection[str] = ()  # columns that may tell entities apart, whether or not that matters


def find_structure(
    rows: LabelledRows,
    *,
    excluded: Collection[str] = (),
    time: bool = True,
    group: bool = True,
    known_groups: Sequence[str] = (),
    test: Mapping[str, pl.Series] | None = None,
) -> Structure:
    """`excluded` columns are no predictors, but may still be the time or a key. `time` and `group` say what to seek."""
    timelines = sorted(find_timelines(rows), key=lambda found: found.columns[0] in excluded)
    block = _middle(rows, _MOST_ROWS)
    named_as_time = {name for found in timelines if found.is_named for name in found.columns}
    keys = [key for key in find_keys(block) if key.columns[0] not in named_as_time]
    predictors = rows.without(excluded)
    leaks = _leaks(predictors, timelines, rows.joint_codes(known_groups) if known_groups else None)
    found = Structure(leaks=leaks, keys=[key.columns[0] for key in keys])
    if len(rows) < _FEWEST_ROWS and test is None:
        return found
    period = next((x.columns[0] for x in timelines if x.is_named and len(x.columns) == 1), None)
    suspects = {name for leak in leaks for name in leak.columns}
    timelines = [x for x in timelines if time and not {*x.columns} & {*suspects, *found.keys}]
    if test is not None:
        timelines = [x for x in timelines if come_later(test, rows, x)]
        if timelines and timelines[0].is_date:
            return replace(found, time=timelines[0])
        keys = sorted((key for key in keys if have_new_groups(test, block, key)), key=lambda key: -key.size)
    copies = {name for leak in leaks if leak.restates for name in leak.columns}
    timeline, time_optimism = _harder_time(predictors.without(suspects), timelines)
    grouping, group_optimism = (
        _harder_groups(block.without({*excluded, *copies}), keys, period, test) if group else (None, 0)
    )
    if grouping is not None and len(grouping.codes) < len(rows):
        grouping = replace(grouping, codes=grouping.assign(rows))
    if grouping is None or (timeline and _time_wins(timeline, grouping, time_optimism >= group_optimism)):
        return replace(found, time=timeline)
    key = grouping.columns if grouping.link is Tie.KEY else ()
    return replace(found, group=grouping, leaks=_leaks(predictors.without(key), timelines, grouping.codes))


def _middle(rows: LabelledRows, most: int) -> LabelledRows:
    """Of a long table, neighbouring rows: a random sample would part the rows of an entity."""
    start = (len(rows) - most) // 2
    return rows if start <= 0 else rows.take(np.arange(start, start + most))


def _leaks(rows: LabelledRows, timelines: Sequence[Timeline], groups: np.ndarray | None) -> list[Leak]:
    """With groups, on one row of each: whatever is constant in a group would otherwise seem to give its target away."""
    if groups is None or groups.max() < 2 * _FEWEST_ROWS:
        return find_leaks(rows, timelines)
    shuffled = np.random.default_rng(0).permutation(len(rows))
    chosen = np.sort(shuffled[np.unique(groups[shuffled], return_index=True)[1]])
    return find_leaks(rows.take(chosen), [replace(x, values=x.values[chosen]) for x in timelines])


def _harder_time(rows: LabelledRows, timelines: Sequence[Timeline]) -> tuple[Timeline | None, float]:
    for timeline in timelines[:_MOST_TESTED]:
        # A mere counter is only tested if the target varies along it by far more than chance.
        if timeline.is_named or rows.explained_by(np.arange(len(rows)) * 10 // len(rows)) > 0.005 + 15 / len(rows):
            optimism, is_sure = optimism_of_time(rows, timeline.values), share_in_order(timeline.values) > 0.9
            if optimism >= (_MIN_OPTIMISM_IN_ORDER if is_sure and timeline.is_named else _MIN_OPTIMISM):
                return timeline, optimism
    return None, 0.0


def _harder_groups(
    rows: LabelledRows, keys: Sequence[Grouping], period: str | None, test: Mapping[str, pl.Series] | None
) -> tuple[Grouping | None, float]:
    """A key is preferred to columns that repeat together, as it is exact and can be named."""
    for key in keys[:_MOST_TESTED]:
        if test is not None:
            return key, _MIN_OPTIMISM
        if (optimism := optimism_of_groups(rows, key.codes, key.columns)) >= _MIN_OPTIMISM:
            return key, optimism
    rows = _middle(rows, _MOST_ROWS_WITHOUT_KEY)
    for grouping in find_unkeyed(rows, period) if len(rows) >= _FEWEST_ROWS else ():
        if (test is None or have_new_groups(test, rows, grouping)) and rows.explained_by(
            grouping.codes
        ) >= _MIN_OPTIMISM:
            optimism = optimism_of_groups(rows, grouping.codes, ())
            if optimism >= _MIN_OPTIMISM:
                return grouping, optimism
    return None, 0.0


def _time_wins(timeline: Timeline, grouping: Grouping, is_harder: bool) -> bool:
    """Where the latest rows are mostly of new groups anyway, forward folds test both.

    A short panel, with a few waves of many entities, is about those entities, whatever its trend.
    """
    if not timeline.is_named:
        return False
    latest = timeline.values > np.nanquantile(timeline.values, 0.75)
    are_new = latest.any() and np.isin(grouping.codes[latest], grouping.codes[~latest]).mean() < 0.1
    return bool(
        (is_harder and timeline.is_date)
        or are_new
        or grouping.size > _LONG_SERIES / (1 if grouping.link is Tie.KEY else 2)
    )
