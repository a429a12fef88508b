"""The families of proposals. Each is a function, and the search tries them in three rounds.

The first probes every table and value with a few statistics, the second gives the best values all the others, and
the third repeats the best statistics on other values and compares the best candidates.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate
from featwright.discover.history import thresholds as th
from featwright.discover.history.proposals import Formula, Proposal, Rollup, difference, moved, ratio, rollups_in
from featwright.discover.history.sources import Source
from featwright.discover.history.timing import round_step
from featwright.expr.printing import quoted
from featwright.plan.history import column_name

Columns = Mapping[str, Candidate]  # of the main table
Proposals = Iterator[Proposal]

_LEVELS = ("last", "mean", "decayed_mean", "min", "max")  # statistics in the value's own units
_TOTALS = ("sum", "count", "distinct")
_YEARS = (1800, 2100)


def parents(source: Source, columns: Columns) -> Proposals:
    """Each column, and the age at the cut-off of each date or year."""
    if source.linked.is_parent:
        yield from (Rollup(source, "value", x) for x in (*source.numbers, *source.flags, *source.categories))
        yield from (Rollup(source, "value", x) for x in source.dates)


def ages(source: Source, cutoff: Candidate) -> Proposals:
    """The time since a parent's date or year, which unlike the date means the same on later rows."""
    has_dates = cutoff.series.dtype.is_temporal()
    if not source.linked.is_parent or not (has_dates or _is_year(cutoff.series)):
        return
    for name in source.dates if has_dates else ():
        if source.events[name].dtype.is_temporal():
            operands = Rollup(source, "value", name), cutoff
            yield Formula(operands, "{1} - {0}", "days_since_{0}", "the days from {0} to {1}")
    for name in (name for name, column in source.numbers.items() if _is_year(column)):
        formula = "year({1}) - {0}" if has_dates else "{1} - {0}"
        yield Formula((Rollup(source, "value", name), cutoff), formula, "years_since_{0}", "the years from {0} to {1}")


def activity(source: Source, columns: Columns) -> Proposals:
    """How many events there were, how lately, and how varied."""
    if source.linked.is_parent:
        return
    count, timing = Rollup(source, "count"), source.timing
    yield count
    yield from (Rollup(source, "distinct", name, timing and timing.long) for name in source.categories)
    if timing is None:
        return
    first, last = Rollup(source, "since_first"), Rollup(source, "since_last")
    yield from (last, first, *(replace(count, window=window) for window in timing.windows))
    yield from (Rollup(source, "count", None, window, ago=ago) for window, ago in _season_windows(source, None))
    if timing.is_regular:
        return
    if not timing.has_single_events:
        assert source.link.time is not None
        count = Rollup(source, "distinct", column_name(source.link.time))
        yield from (replace(count, window=window) for window in (*timing.windows, None))
    unit = "day" if source.link.has_dates else "unit"
    yield Formula((count, first), "{0} / {1}", f"{{0}}_per_{unit}", "{0}, divided by {1}")
    yield ratio(replace(count, window=timing.medium), replace(count, window=timing.long))
    about = "{0}, as a multiple of the mean time between them"
    yield Formula((last, first, count), "{0} * ({2} - 1) / ({1} - {0})", "{0}_per_usual_interval", about)


def statistics(source: Source, columns: Columns) -> Proposals:
    """A few statistics of every value, which show the values that deserve more."""
    timing = source.timing
    if source.linked.is_parent:
        return
    if timing is None:
        yield from (Rollup(source, how, x) for how in ("mean", "sum", "max", "min", "std") for x in source.values)
        return
    probes = [Rollup(source, "last")] if timing.has_single_events else [Rollup(source, "sum", None, timing.short)]
    probes.append(Rollup(source, "mean", None, timing.medium))
    probes.append(Rollup(source, "mean" if timing.is_regular else "sum", None, timing.long))
    yield from (replace(probe, value=value) for probe in probes for value in source.values)
    yield from (Rollup(source, "last", name) for name in source.categories if timing.has_single_events)
    yield from (Rollup(source, "sum", value) for value in source.values if source.is_positive(value))


def categories(source: Source, columns: Columns) -> Proposals:
    """The share of each kind of event, and without a time its count and totals."""
    timing = source.timing
    for condition in () if source.linked.is_parent else source.conditions:
        if timing is None:
            yield from (Rollup(source, "sum", value, where=condition) for value in list(source.values)[:2])
        yield Rollup(source, "share", condition, timing and timing.long)


def seasons(source: Source, columns: Columns) -> Proposals:
    """Each value a season ago."""
    for value in source.values:
        for window, ago in _season_windows(source, value):
            yield _at_season(source, value, window, ago)


def own_past(source: Source, columns: Columns) -> Proposals:
    """A column that the row shares with its events, against what it was before."""
    if (timing := source.timing) is None:
        return
    for name in (name for name in source.numbers if name in columns and columns[name].series.dtype.is_numeric()):
        yield difference(columns[name], Rollup(source, "mean", name))
    for name in (name for name in source.categories if name in columns and timing.has_single_events):
        if columns[name].series.dtype.is_numeric() == source.events[name].dtype.is_numeric():
            operands = columns[name], Rollup(source, "last", name)
            yield Formula(operands, "number({0} != {1})", "{0}_differs_from_{1}", "whether {0} differs from {1}")


PROBES: list[Callable[[Source, Columns], Proposals]] = [parents, activity, statistics, seasons, own_past, categories]


def windows(source: Source, value: str, columns: Columns) -> Proposals:
    """Every statistic of one value, over each window."""
    if (timing := source.timing) is None:
        return
    for window in (*timing.windows, None):
        yield Rollup(source, "mean", value, window)
        if not timing.is_regular:
            yield Rollup(source, "sum", value, window)
    for how, window in itertools.product(("max", "min", "std"), (timing.medium, timing.long)):
        yield Rollup(source, how, value, window)
    yield from (Rollup(source, how, value) for how in ("max", "min"))
    yield from (Rollup(source, "last", value, lag=lag) for lag in th.LAGS if timing.has_single_events)


def decay(source: Source, value: str, columns: Columns) -> Proposals:
    """Means and totals in which older events count for less."""
    for half_life in source.timing.windows[:-1] if source.timing else ():
        yield Rollup(source, "decayed_mean", value, half_life=half_life)
        if source.timing and not source.timing.is_regular:
            yield Rollup(source, "decayed_sum", value, half_life=half_life)


def trends(source: Source, value: str, columns: Columns) -> Proposals:
    """Slopes, short windows against long ones, and the row against the recent past."""
    if (timing := source.timing) is None:
        return
    if timing.has_single_events:
        yield from (Rollup(source, "slope", value, window) for window in timing.windows[1:])
        recent = Rollup(source, "decayed_mean", value, half_life=timing.short)
        yield from (difference(recent, Rollup(source, "mean", value, window)) for window in (timing.long, None))
        yield difference(Rollup(source, "mean", value, timing.medium), Rollup(source, "mean", value))
    if not timing.is_regular and source.is_positive(value):
        total = Rollup(source, "sum", value, timing.long)
        yield from (ratio(replace(total, window=window), total) for window in timing.windows[:-1])
        unit, operands = (
            "day" if source.link.has_dates else "unit",
            (Rollup(source, "sum", value), Rollup(source, "since_first")),
        )
        yield Formula(operands, "{0} / {1}", f"{{0}}_per_{unit}", "{0}, divided by {1}")
    if value in columns and columns[value].series.dtype.is_numeric():
        yield difference(columns[value], Rollup(source, "mean", value, timing.medium))
        if timing.has_single_events:
            yield difference(columns[value], Rollup(source, "last", value))
    if (start := _shared_start(source)) is not None:
        assert source.link.time is not None
        early = f"{quoted(column_name(source.link.time))} < {(start + timing.windows[-2:][0]) / source.link.unit:.15g}"
        for half_life in dict.fromkeys((timing.short, timing.medium)):
            recent = Rollup(source, "decayed_mean", value, half_life=half_life)
            operands = recent, Rollup(source, "mean", value, where=early)
            yield Formula(operands, "{0} - {1}", "{0}_minus_early_mean", "{0}, minus {1}")


def seasonal_forecasts(source: Source, value: str, columns: Columns) -> Proposals:
    """The values around a season ago and of several seasons, and those brought up to the recent level."""
    if (timing := source.timing) is None:
        return
    delay = source.link.delay
    for (window, ago), season in zip(_season_windows(source, value), source.seasons(value), strict=True):
        then = _at_season(source, value, window, ago)
        cycles = range(min(th.SEASONS_AVERAGED, (timing.history + delay) // (2 * season)))
        if len(earlier := tuple(replace(then, ago=ago + season * i) for i in cycles)) > 1:
            total = " + ".join(f"coalesce({{{i}}}, {{0}})" for i in cycles)
            about = f"the mean of {{0}} and the same for {len(earlier) - 1} earlier seasons"
            yield Formula(earlier, f"({total}) / {len(earlier)}", f"{{0}}_mean_of_{len(earlier)}_seasons", about)
        if then.statistic == "last" and ago - window >= max(delay, 1):
            yield from (replace(then, ago=ago + shift) for shift in (-window, window))
            yield Rollup(source, "mean", value, 3 * window, ago=ago - window)
        for span in timing.windows[:-1]:
            now = Rollup(source, "mean" if then.statistic == "last" else then.statistic, value, span)
            operands = then, now, replace(now, ago=season + max(delay, 0))
            about = "{0}, adjusted by the change in {1} since a season earlier"
            name = f"{{0}}_{{}}_{source.link.short_span(span)}"
            yield Formula(operands, "{0} + coalesce({1} - {2}, 0)", name.replace("{}", "plus_change"), about)
            if source.is_positive(value):
                about = "{0}, scaled by the growth in {1} since a season earlier"
                formula = "{0} * clip(coalesce({1} / {2}, 1), 0.5, 2)"
                yield Formula(operands, formula, name.replace("{}", "times_growth"), about)


DEEPENING: list[Callable[[Source, str, Columns], Proposals]] = [windows, decay, trends, seasonal_forecasts]


def by_category(source: Source, condition: str, values: Sequence[str]) -> Proposals:
    """More about one kind of event. `values` are the table's, top-ranked first."""
    timing = source.timing
    if timing is None:
        yield Rollup(source, "count", where=condition)
        for value in filter(source.is_positive, values[:1]):
            yield ratio(Rollup(source, "sum", value, where=condition), Rollup(source, "sum", value))
        return
    yield Rollup(source, "since_last", where=condition)
    yield from (Rollup(source, "share", condition, window) for window in (timing.medium, None))
    yield from (Rollup(source, "count", None, window, condition) for window in (timing.medium, timing.long))
    how = "mean" if timing.is_regular else "sum"
    yield from (Rollup(source, how, value, timing.long, condition) for value in values[:1])


def matching_events(narrowed: Source, source: Source, values: Sequence[str]) -> Proposals:
    """The events that are like the row in one more column, such as a customer's orders of this product."""
    timing, count = narrowed.timing, Rollup(narrowed, "count")
    yield from (count, ratio(count, Rollup(source, "count")))
    if timing:
        yield from (Rollup(narrowed, "since_last"), replace(count, window=timing.medium))
    for value in (value for value in values if value not in narrowed.link.same):
        yield Rollup(narrowed, "mean", value)
        if timing:
            yield from (Rollup(narrowed, "mean", value, window) for window in (timing.short, timing.medium))
            yield Rollup(narrowed, "decayed_mean", value, half_life=timing.medium)
        if timing and timing.has_single_events:
            yield Rollup(narrowed, "last", value)
        else:
            yield Rollup(narrowed, "sum", value, timing and timing.long)


def repeated(proposal: Proposal, values: Sequence[str]) -> Proposals:
    """A statistic that did well for one value, for other values of its table."""
    rollups = rollups_in(proposal)
    source, used = rollups[0].source, {x.value for x in rollups}
    is_own = isinstance(proposal, Rollup) or len(rollups) == len(proposal.operands)
    if is_own and len(used) == 1 and used <= source.values.keys():
        yield from (moved(proposal, value=value) for value in values if value not in source.link.same)


def sides(proposal: Proposal, sources: Sequence[Source]) -> Proposals:
    """One side against the other, where a table is related twice."""
    if not isinstance(proposal, Rollup):
        return
    source, value = proposal.source, proposal.value
    for other in filter(source.is_twin, sources):
        is_number = value is None or value in other.values or proposal.statistic in ("share", "distinct")
        if is_number and not 0 < proposal.ago < other.link.delay:
            pair = sorted([proposal, replace(proposal, source=other)], key=lambda x: sources.index(x.source))
            yield from (*pair, difference(*pair))


def comparisons(a: Proposal, b: Proposal) -> Proposals:
    """Two levels of one value, or two totals over the same events, such as hits per attempt."""
    if not isinstance(a, Rollup) or not isinstance(b, Rollup) or a.source is not b.source:
        return
    if a.value == b.value and a.value in a.source.values and a.statistic in _LEVELS and b.statistic in _LEVELS:
        yield difference(a, b)
    elif a.statistic == "sum" and b.statistic in _TOTALS and a.value != b.value and a.source.is_positive(b.value):
        yield ratio(a, replace(b, window=a.window, where=a.where, ago=a.ago))


def defaults(source: Source) -> Proposals:
    """What is added without a search."""
    if source.linked.is_parent:
        yield from parents(source, {})
        return
    timing = source.timing
    yield Rollup(source, "count", None, timing and timing.long)
    if timing:
        yield Rollup(source, "since_last")
    for value in list(source.values)[: th.DEFAULT_VALUES]:
        yield Rollup(source, "mean", value, timing and timing.medium)
        yield (
            Rollup(source, "last", value)
            if timing and timing.has_single_events
            else Rollup(source, "sum", value, timing and timing.long)
        )


def _season_windows(source: Source, value: str | None) -> list[tuple[int, int]]:
    """For each season, a window and how long ago it ends: one step, or the time that followed the cut-off."""
    timing, found = source.timing, []
    for season in source.seasons(value):
        assert timing is not None
        if timing.is_regular and timing.has_single_events:
            found.append((round_step(timing, source.link), season))
        else:
            window = min(timing.short, season // 4)
            found.append((window, max(season - window, source.link.delay)))
    return found


def _at_season(source: Source, value: str, window: int, ago: int) -> Rollup:
    assert source.timing is not None
    single = source.timing.has_single_events
    return Rollup(
        source, "last" if single and source.timing.is_regular else "mean" if single else "sum", value, window, ago=ago
    )


def _shared_start(source: Source) -> int | None:
    """Where each key has a clock of its own, such as a machine's cycles, the time at which all of them start."""
    if source.link.has_dates or not source.link.keys or source.timing is None:
        return None
    start = int(np.min(source.times))
    return start if 0 <= start <= source.timing.step else None


def _is_year(column: pl.Series) -> bool:
    return (
        column.dtype.is_numeric()
        and column.count() > 0
        and bool((column.is_between(*_YEARS) & (column % 1 == 0)).all())
    )
