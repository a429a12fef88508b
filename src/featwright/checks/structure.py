"""A table's structure: its time, its entities and its leaks. `train`, `features` and `explore` all ask here.

Time or entities are only assumed where shuffled folds would be optimistic, or where a test table shows them.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featwright.checks.entities import Grouping, Tie, find_keys, will_recur
from featwright.checks.leaks import Leak, find_copies_of_target, find_leaks
from featwright.checks.new_rows import come_later, have_new_groups
from featwright.checks.optimism import optimism_of_groups, optimism_of_time
from featwright.checks.rows import LabelledRows
from featwright.checks.timelines import Timeline, find_timelines, share_in_order, varies_along_table
from featwright.checks.unkeyed import find_unkeyed

_FEWEST_ROWS = 40
_MOST_ROWS, _MOST_ROWS_WITHOUT_KEY = 100_000, 30_000  # in which entities are looked for
_MOST_TESTED = 3  # candidates of each kind
_MIN_OPTIMISM = 0.05  # the share of the loss that shuffled folds must hide
_MIN_OPTIMISM_IN_ORDER = 0.02  # for a date that the rows are sorted by, which is surely their time
_IN_ORDER = 0.9  # the share of a date's steps in one direction, from which the rows are sorted by it
# An entity with more rows than this, and a time, is a series to forecast. Inexact groups get less benefit of the doubt.
_LONG_SERIES, _LONG_INEXACT_SERIES = 24, 12
_LATEST, _FEW_KNOWN = 0.25, 0.1  # of the rows; and of those, the share of known groups below which they count as new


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
    copies = find_copies_of_target(rows.without(excluded))
    unused = {*excluded, *(leak.columns[0] for leak in copies)}
    time, group = (asked and (len(rows) >= _FEWEST_ROWS or test is not None) for asked in (time, group))
    block, named_as_time = _middle(rows, _MOST_ROWS), {name for x in timelines if x.is_named for name in x.columns}
    others = [name for name in rows.raw if name not in named_as_time]
    keys = find_keys(block, others) if time or group else []
    period = next((x.columns[0] for x in timelines if x.is_named and len(x.columns) == 1), None)
    grouping, group_optimism = _harder_groups(block, unused, keys, period, test) if group else (None, 0.0)
    if grouping is not None and len(grouping.codes) < len(rows):
        grouping = replace(grouping, codes=grouping.assign(rows))

    groups = grouping.codes if grouping else rows.joint_codes(known_groups) if known_groups else None
    key = grouping.key if grouping else ()
    leaks = [*copies, *find_leaks(rows.without({*unused, *key}), timelines, groups)]
    suspects = {name for leak in leaks for name in leak.columns}
    if not (time or group):  # a suspect that is a key has another remedy
        keys = find_keys(block, filter(suspects.__contains__, others))
    found = Structure(leaks=leaks, keys=[key.columns[0] for key in keys])

    timelines = [x for x in timelines if time and not {*x.columns} & {*suspects, *found.keys}]
    if test is not None:
        timelines = [x for x in timelines if come_later(test, rows, x)]
        if timelines and timelines[0].is_date:
            return replace(found, time=timelines[0])
    timeline, time_optimism = _harder_time(rows.without({*excluded, *suspects}), timelines)
    if grouping is None or (timeline and _time_wins(timeline, grouping, time_optimism >= group_optimism)):
        return replace(found, time=timeline)
    return replace(found, group=grouping)


def _middle(rows: LabelledRows, most: int) -> LabelledRows:
    """Of a long table, neighbouring rows: a random sample would part the rows of an entity."""
    start = (len(rows) - most) // 2
    return rows if start <= 0 else rows.take(slice(start, start + most))


def _harder_time(rows: LabelledRows, timelines: Sequence[Timeline]) -> tuple[Timeline | None, float]:
    for timeline in timelines[:_MOST_TESTED]:
        if timeline.is_named or varies_along_table(rows):
            is_sure = timeline.is_named and share_in_order(timeline.values) > _IN_ORDER
            optimism = optimism_of_time(rows, timeline.values)
            if optimism >= (_MIN_OPTIMISM_IN_ORDER if is_sure else _MIN_OPTIMISM):
                return timeline, optimism
    return None, 0.0


def _harder_groups(
    table: LabelledRows,
    unused: Collection[str],
    keys: Sequence[Grouping],
    period: str | None,
    test: Mapping[str, pl.Series] | None,
) -> tuple[Grouping | None, float]:
    """A key is preferred to columns that repeat together, as it is exact and can be named."""

    def may_be_new(grouping: Grouping, rows: LabelledRows) -> bool:
        if test is None:
            return not will_recur(grouping, rows)
        # Runs of rows only suggest new entities, and a key with known values shows that they aren't.
        is_overruled = grouping.link in (Tie.RUN, Tie.RESTART) and any(key.columns[0] in test for key in keys)
        return not is_overruled and have_new_groups(test, rows, grouping)

    new_keys, rows = [key for key in keys if may_be_new(key, table)], table.without(unused)
    if new_keys and test is not None:
        return max(new_keys, key=lambda key: key.size), _MIN_OPTIMISM
    for key in new_keys[:_MOST_TESTED]:
        if (optimism := optimism_of_groups(rows.without(key.key), key.codes)) >= _MIN_OPTIMISM:
            return key, optimism
    rows = _middle(rows, _MOST_ROWS_WITHOUT_KEY)
    for grouping in find_unkeyed(rows, period) if len(rows) >= _FEWEST_ROWS else ():
        is_candidate = may_be_new(grouping, rows) and rows.explained_by(grouping.codes) >= _MIN_OPTIMISM
        if is_candidate and (optimism := optimism_of_groups(rows, grouping.codes)) >= _MIN_OPTIMISM:
            return grouping, optimism
    return None, 0.0


def _time_wins(timeline: Timeline, grouping: Grouping, is_harder: bool) -> bool:
    """Where the latest rows are mostly of new groups anyway, forward folds test both.

    A short panel, with a few waves of many entities, is about those entities, whatever its trend.
    """
    if not timeline.is_named:
        return False
    latest = timeline.values > np.nanquantile(timeline.values, 1 - _LATEST)
    are_new = latest.any() and np.isin(grouping.codes[latest], grouping.codes[~latest]).mean() < _FEW_KNOWN
    is_long = grouping.size > (_LONG_SERIES if grouping.link in (Tie.KEY, Tie.RESTART) else _LONG_INEXACT_SERIES)
    return bool((is_harder and timeline.is_date) or are_new or is_long)
