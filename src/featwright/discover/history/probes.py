"""The first round's families of candidates, which try every table and every value with a few statistics."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from featwright.discover.candidates import Candidate
from featwright.discover.history import thresholds as th
from featwright.discover.history.proposals import (
    FeatureValues,
    Proposals,
    RelatedFormula,
    Rollup,
    at_season,
    difference,
    rate,
    ratio,
)
from featwright.discover.history.sources import Source, is_year
from featwright.discover.thresholds import FEW_LEVELS


def parents(source: Source, columns: FeatureValues) -> Proposals:
    """The columns of a table with one row per key."""
    if source.linked.is_parent:
        names = (*source.numbers, *source.flags, *source.categories, *source.dates)
        yield from (Rollup(source, "value", name) for name in names)


def ages(source: Source, cutoff: Candidate) -> Proposals:
    """The time since a parent's date or year, which unlike the date means the same on later rows."""
    has_dates = cutoff.series.dtype.is_temporal()
    if not source.linked.is_parent or not (has_dates or is_year(cutoff.series)):
        return
    for name in (name for name in source.dates if has_dates and source.events[name].dtype.is_temporal()):
        operands = Rollup(source, "value", name), cutoff
        yield RelatedFormula(operands, "{1} - {0}", "days_since_{0}", "the days until {1} from {0}")
    for name in (name for name, column in source.numbers.items() if is_year(column)):
        operands, formula = (Rollup(source, "value", name), cutoff), "year({1}) - {0}" if has_dates else "{1} - {0}"
        yield RelatedFormula(operands, formula, "years_since_{0}", "the years until {1} from {0}")


def activity(source: Source, columns: FeatureValues) -> Proposals:
    """How many events there were, how lately, and how varied."""
    if source.linked.is_parent:
        return
    count, timing = Rollup(source, "count"), source.timing
    yield count
    yield from (Rollup(source, "distinct", name, source.long_window) for name in source.categories)
    if timing is None:
        return
    first, last = Rollup(source, "since_first"), Rollup(source, "since_last")
    yield from (last, first, *(replace(count, window=window) for window in timing.windows))
    if timing.is_panel:
        return
    yield from (at_season(source, timing, None, season) for season in source.seasons(None))
    if not timing.has_single_events:  # occasions, such as invoices, and not their lines
        count = Rollup(source, "distinct", source.time_name)
        yield from (replace(count, window=window) for window in (*timing.windows, None))
    yield rate(count)
    yield from (ratio(replace(count, window=own), replace(count, window=timing.long)) for own in timing.windows[:-1])
    about = "{0}, as a multiple of the mean time between them"
    yield RelatedFormula((last, first, count), "{0} * ({2} - 1) / ({1} - {0})", "{0}_per_mean_interval", about)


def statistics(source: Source, columns: FeatureValues) -> Proposals:
    """Enough of each value to show whether it deserves more."""
    timing, values = source.timing, source.values
    if source.linked.is_parent:
        return
    if timing is None:
        yield from (Rollup(source, how, x) for how in ("mean", "max", "min", "std") for x in values)
        yield from (Rollup(source, "sum", x) for x in values if source.is_additive(x))
        return
    if timing.has_single_events:
        states = [name for name in source.categories if source.events[name].n_unique() <= FEW_LEVELS]
        yield from (Rollup(source, "last", x) for x in (*values, *source.flags, *states))
    else:
        yield from (Rollup(source, source.total(x), x, timing.short) for x in values)
    yield from (Rollup(source, "mean", x, timing.medium) for x in values)
    yield from (Rollup(source, source.total(x), x, timing.long) for x in values)
    yield from (Rollup(source, "sum", x) for x in values if source.is_additive(x))
    yield from (Rollup(source, "last", name) for name in source.attributes if name not in columns)


def seasons(source: Source, columns: FeatureValues) -> Proposals:
    """Each value a season ago."""
    if timing := source.timing:
        yield from (at_season(source, timing, x, season) for x in source.values for season in source.seasons(x))


def own_past(source: Source, columns: FeatureValues) -> Proposals:
    """A column that the row shares with its events, against what it was before."""
    if (timing := source.timing) is None:
        return
    for name in (name for name in source.numbers if name in columns and columns[name].series.dtype.is_numeric()):
        yield difference(columns[name], Rollup(source, "mean", name))
    for name in (name for name in source.categories if name in columns and timing.has_single_events):
        if columns[name].series.dtype == source.events[name].dtype:
            operands = columns[name], Rollup(source, "last", name)
            yield RelatedFormula(operands, "number({0} != {1})", "{0}_differs_from_{1}", "whether {0} differs from {1}")


def categories(source: Source, columns: FeatureValues) -> Proposals:
    """The share of each kind of event. Without a time there is little else to try, so its totals too."""
    timing = source.timing
    totals = [] if timing else list(filter(source.is_additive, source.values))[: th.VALUES_BY_CATEGORY]
    for condition in () if source.linked.is_parent else source.conditions:
        yield from (Rollup(source, "sum", value, where=condition) for value in totals)
        yield Rollup(source, "share", condition, source.long_window)


PROBES: list[Callable[[Source, FeatureValues], Proposals]] = [
    parents,
    activity,
    statistics,
    seasons,
    own_past,
    categories,
]


def naive_forecasts(source: Source, target: str | None) -> Proposals:
    """The latest value of the target and its value a season ago, if the table is a panel that holds the target."""
    if (timing := source.timing) and timing.is_panel and target in source.values:
        yield Rollup(source, "last", target)
        yield from (at_season(source, timing, target, season) for season in source.seasons(target))


def defaults(source: Source) -> Proposals:
    """What is added without a search."""
    if source.linked.is_parent:
        yield from parents(source, {})
        return
    timing = source.timing
    if not (timing and timing.is_panel):  # where it would only tell the time
        yield Rollup(source, "count", None, source.long_window)
    if timing:
        yield Rollup(source, "since_last")
    for value in list(source.values)[: th.DEFAULT_VALUES]:
        yield Rollup(source, "mean", value, timing.medium if timing else None)
        if timing and timing.has_single_events:
            yield Rollup(source, "last", value)
        elif source.is_additive(value):
            yield Rollup(source, "sum", value, source.long_window)
