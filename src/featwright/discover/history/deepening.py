"""The families of the second round, which give the top-ranked values and kinds of event all the other statistics."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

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
from featwright.discover.history.sources import Source
from featwright.discover.history.timing import Timing
from featwright.expr.printing import quoted


def windows(source: Source, timing: Timing, value: str, columns: FeatureValues) -> Proposals:
    """The usual statistics over each window, and lags."""
    for how, window in itertools.product(("mean", source.total(value)), (*timing.windows, None)):
        yield Rollup(source, how, value, window)
    for how, window in itertools.product(("max", "min", "std"), (timing.medium, timing.long)):
        yield Rollup(source, how, value, window)
    yield from (Rollup(source, how, value) for how in ("max", "min"))
    yield from (Rollup(source, "last", value, lag=lag) for lag in th.LAGS if timing.has_single_events)


def decay(source: Source, timing: Timing, value: str, columns: FeatureValues) -> Proposals:
    """Means and totals in which older events count for less."""
    for how, half_life in itertools.product(("mean", source.total(value)), timing.windows[:-1]):
        yield Rollup(source, f"decayed_{how}", value, half_life=half_life)


def trends(source: Source, timing: Timing, value: str, columns: FeatureValues) -> Proposals:
    """Slopes, and short windows against long ones."""
    if timing.has_single_events:
        yield from (Rollup(source, "slope", value, window) for window in timing.windows[1:])
        recent = Rollup(source, "decayed_mean", value, half_life=timing.short)
        yield from (difference(recent, Rollup(source, "mean", value, window)) for window in (timing.long, None))
    yield difference(Rollup(source, "mean", value, timing.medium), Rollup(source, "mean", value))
    if source.total(value) == "sum":
        yield rate(Rollup(source, "sum", value))
        total = Rollup(source, "sum", value, timing.long)
        yield from (
            ratio(replace(total, window=own), total) for own in timing.windows[:-1] if source.is_positive(value)
        )


def own_past(source: Source, timing: Timing, value: str, columns: FeatureValues) -> Proposals:
    """The row against the recent past. Where each key has its own clock, as machines do, that against its start."""
    if value in columns and columns[value].series.dtype.is_numeric():
        recent = Rollup(source, "mean", value, timing.medium)
        yield difference(columns[value], recent)
        if timing.has_single_events:
            yield difference(columns[value], Rollup(source, "last", value))
        if source.is_positive(value):
            yield ratio(columns[value], replace(recent, window=timing.long))
    if (start := timing.shared_start) is not None:
        end = (start + timing.windows[-2:][0]) / source.link.unit
        early = Rollup(source, "mean", value, where=f"{quoted(source.time_name)} < {end:.15g}")
        for half_life in dict.fromkeys((timing.short, timing.medium)):
            recent = Rollup(source, "decayed_mean", value, half_life=half_life)
            yield replace(difference(recent, early), name="{0}_minus_early_mean")


def seasons(source: Source, timing: Timing, value: str, columns: FeatureValues) -> Proposals:
    """The values around a season ago and of several seasons, and those brought up to the recent level."""
    link = source.link
    for season in source.seasons(value):
        then = at_season(source, timing, value, season)
        is_level = then.statistic != "sum"
        if (count := min(th.SEASONS_AVERAGED, (timing.history + link.delay) // (2 * season))) > 1:
            earlier = tuple(replace(then, ago=then.ago + season * i) for i in range(count))
            total = " + ".join(["{0}", *(f"coalesce({{{i}}}, {{0}})" for i in range(1, count))])
            about = f"{{0}}, averaged with the same for {count - 1} earlier seasons"
            yield RelatedFormula(earlier, f"({total}) / {count}", f"{{0}}_mean_of_{count}_seasons", about, is_level)
        if then.statistic == "last" and (step := then.window) and then.ago - step >= max(link.delay, 1):
            yield from (replace(then, ago=then.ago + shift) for shift in (-step, step))
            yield Rollup(source, "mean", value, 3 * step, ago=then.ago - step)
        for window in timing.windows[:-1]:
            now, span = Rollup(source, "mean" if is_level else "sum", value, window), link.short_span(window)
            operands = then, now, replace(now, ago=season + link.delay)
            if is_level:
                about = "{0}, plus the change over one season in {1}"
                yield RelatedFormula(operands, "{0} + coalesce({1} - {2}, 0)", f"{{0}}_plus_change_{span}", about, True)
            if source.is_positive(value):
                formula = f"{{0}} * clip(coalesce({{1}} / {{2}}, 1), {1 / th.MAX_GROWTH}, {th.MAX_GROWTH})"
                about = f"{{0}}, times the growth over one season (by a factor of {th.MAX_GROWTH} at most) in {{1}}"
                yield RelatedFormula(operands, formula, f"{{0}}_times_growth_{span}", about, is_level)


DEEPENING: list[Callable[[Source, Timing, str, FeatureValues], Proposals]] = [windows, decay, trends, own_past, seasons]


def categories(source: Source, condition: str, values: Sequence[str]) -> Proposals:
    """More about one kind of event. `values` are the table's, top-ranked first."""
    if (timing := source.timing) is None:
        yield Rollup(source, "count", where=condition)
        for value in (x for x in values[:1] if source.is_positive(x) and source.is_additive(x)):
            yield ratio(Rollup(source, "sum", value, where=condition), Rollup(source, "sum", value))
        return
    yield Rollup(source, "since_last", where=condition)
    yield from (Rollup(source, "share", condition, window) for window in (timing.short, timing.medium, None))
    yield from (Rollup(source, "count", None, window, condition) for window in (timing.medium, timing.long))
    yield from (Rollup(source, source.total(value), value, timing.long, condition) for value in values[:1])


def matching_events(narrowed: Source, source: Source, values: Sequence[str]) -> Proposals:
    """The events that are like the row in one more column, such as a customer's orders of this product."""
    timing, count = narrowed.timing, Rollup(narrowed, "count")
    yield count
    yield RelatedFormula((count, Rollup(source, "count")), "{0} / {1}", "{0}_share", "{0}, as a share of {1}")
    if timing:
        yield from (Rollup(narrowed, "since_last"), replace(count, window=timing.medium))
    for value in (value for value in values if value not in narrowed.link.same):
        yield Rollup(narrowed, "mean", value)
        yield Rollup(narrowed, narrowed.total(value), value, narrowed.long_window)
        if timing:
            yield from (Rollup(narrowed, "mean", value, window) for window in (timing.short, timing.medium))
            yield Rollup(narrowed, "decayed_mean", value, half_life=timing.medium)
        if timing and timing.has_single_events:
            yield Rollup(narrowed, "last", value)
