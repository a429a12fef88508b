"""Windows and seasons that suit a table's events. All lengths of time are in ticks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featwright.discover.history import thresholds as th
from featwright.expr import call
from featwright.fitting.related import LinkedTable
from featwright.history.spans import ticks_of_column
from featwright.history.statistics import aggregation_of
from featwright.plan.history import TICKS_PER_DAY, Link

_SECOND, _DAY = 1_000_000, TICKS_PER_DAY
_ROUND_DATE_SPANS = [
    *(n * unit for unit in (1, 1_000) for n in (1, 3, 10, 30, 100, 300)),
    *(n * unit for unit in (_SECOND, 60 * _SECOND) for n in (1, 2, 5, 10, 15, 30)),
    *(n * 3_600 * _SECOND for n in (1, 2, 3, 6, 12)),
    *(n * _DAY for n in (1, 2, 3, 7, 14, 28, 56, 90, 180, 365, 730, 1_095, 1_825, 3_650, 7_300)),
]
_CALENDAR_SEASONS = (_DAY, 7 * _DAY, 364 * _DAY)  # 364 days keep the day of the week


@dataclass(frozen=True)
class Timing:
    step: int  # the usual time between one key's events
    history: int  # how far back the events of a row with a long past reach
    windows: Sequence[int]  # shortest first
    is_regular: bool  # whether the step is fixed
    has_single_events: bool  # whether a key has one event at a time, unlike the lines of an invoice
    cutoff_step: int  # the usual time between the rows' cutoffs, which is likely what a target covers
    is_on_grid: bool  # whether events happen only whole such steps before a cutoff, as daily totals do
    latest_cutoff: int
    shared_start: int | None  # where each key has a clock of its own, such as a machine's cycles: when they start

    @property
    def is_panel(self) -> bool:
        """Whether each key has one event at every step."""
        return self.is_regular and self.has_single_events

    @property
    def short(self) -> int:
        return self.windows[0]

    @property
    def medium(self) -> int:
        return self.windows[(len(self.windows) - 1) // 2]

    @property
    def long(self) -> int:
        return self.windows[-1]


def measure_timing(linked: LinkedTable, row_columns: Sequence[pl.Series]) -> Timing | None:
    """From the events that the rows know. None if no row has any."""
    link = linked.link
    assert link.time is not None
    times = aggregation_of(link, "distinct", call("seconds", link.time) if link.has_dates else link.time)
    wanted = [times, *map(linked.aggregation, ("count", "since_first", "since_last"))]
    moments, events, first, last = (x.cast(pl.Float64).to_numpy() for x in linked.values(wanted, row_columns))
    if not (known := events > 0).any():
        return None
    history = max(float(np.quantile(first[known], th.HISTORY_QUANTILE)) * link.unit - link.delay, 1)
    several = moments > 1
    spacings = (first - last)[several] / (moments[several] - 1) * link.unit if several.any() else [history]
    low, step, high = np.quantile(spacings, [0.25, 0.5, 0.75])
    is_regular = bool(high - low <= th.REGULAR_SPREAD * step)
    if is_regular:  # a few busy keys have equal mean spacings too, but unequal numbers of events in a window
        window = max(round(min(th.REGULAR_STEPS * step, history / 2)), 1)
        (counts,) = linked.values([replace(times, window=window)], row_columns)
        counts = counts.filter(first * link.unit >= window + link.delay)
        few, many = np.quantile(counts.to_numpy(), [0.25, 0.75]) if len(counts) else (0, 0)
        is_regular = bool(many - few <= max(th.REGULAR_SPREAD * many, 1))
    ticks, has_cutoff = ticks_of_column(row_columns[-1], link)
    cutoffs = np.unique(ticks[has_cutoff])
    cutoff_step = int(np.quantile(np.diff(cutoffs), 0.5, method="lower")) if len(cutoffs) > 1 else 0
    starts = np.quantile((ticks - first * link.unit)[known], [0, th.HISTORY_QUANTILE])
    has_own_clock = link.keys and not link.has_dates and np.abs(starts).max() <= step
    return Timing(
        step=max(round(step), 1),
        history=round(history),
        windows=_windows(link, step, history, max(link.delay, cutoff_step), is_regular),
        is_regular=is_regular,
        has_single_events=bool(moments[known].sum() >= th.SINGLE_EVENT_SHARE * events[known].sum()),
        cutoff_step=cutoff_step,
        is_on_grid=bool(cutoff_step) and not (np.rint(last[known] * link.unit) % cutoff_step).any(),
        latest_cutoff=int(cutoffs[-1]),
        shared_start=round(starts[0]) if has_own_clock else None,
    )


def _windows(link: Link, step: float, history: float, horizon: int, is_regular: bool) -> list[int]:
    """Round lengths, evenly spaced on a logarithmic scale."""
    shortest = min(th.SHORTEST_SPACINGS * step, max(th.SHORTEST_HISTORY * history, step * is_regular))
    longest = min(max(th.LONGEST_SPACINGS * step, th.LONGEST_HORIZONS * horizon), th.LONGEST_HISTORY * history)
    longest = max(longest, shortest)
    count = int(np.clip(round(math.log(longest / shortest, th.WINDOW_RATIO)) + 1, *th.WINDOWS))
    return sorted({_rounded(span, link) for span in np.geomspace(shortest, longest, count)})


def _rounded(span: float, link: Link) -> int:
    """The nearest length that a person would choose."""
    decade = 10 ** max(math.floor(math.log10(span)), 0)
    spans = _ROUND_DATE_SPANS if link.has_dates else [n * decade for n in (1, 2, 3, 5, 10)]
    return min(spans, key=lambda own: abs(math.log(own / span)))


def _round_step(timing: Timing, link: Link) -> int:
    """A month's 30 or 31 days count as 31, so that a window of one step always holds an event."""
    unit = next((unit for unit in (_DAY, 3_600 * _SECOND, 60 * _SECOND, _SECOND) if unit <= timing.step), 1)
    unit = unit if link.has_dates else 10 ** math.floor(math.log10(timing.step))
    return math.ceil(timing.step / unit - th.REGULAR_SPREAD) * unit


def season_window(timing: Timing, link: Link, season: int) -> int:
    """How much of a season ago is compared with now."""
    if timing.is_panel:
        return _round_step(timing, link)
    return _rounded(max(timing.cutoff_step, season / th.SEASON_PARTS), link)


def seasons(timing: Timing, link: Link, times: np.ndarray, values: np.ndarray) -> list[int]:
    """Those of the calendar that the history covers, and any other at which these events' values repeat."""
    step = _round_step(timing, link)
    calendar = (season for season in _CALENDAR_SEASONS if link.has_dates and season >= timing.step)
    found = [season for season in calendar if season >= th.MIN_SEASON_STEPS * season_window(timing, link, season)]
    if timing.is_regular and (lag := _repeating_lag(np.rint((times - times.max(initial=0)) / timing.step), values)):
        season = lag * step
        found += [season] * all(abs(season - other) > max(step, th.REGULAR_SPREAD * other) for other in found)
    known = (season * max(math.ceil(link.delay / season), 1) for season in found)
    return [season for season in dict.fromkeys(known) if season < timing.history + link.delay]


def _repeating_lag(steps: np.ndarray, values: np.ndarray) -> int | None:
    """The lag at which the detrended mean of each step has its highest autocorrelation after a dip."""
    if not (usable := np.isfinite(values)).any():
        return None
    steps = (steps[usable].max() - steps[usable]).astype(np.int64)
    steps, values = steps[steps < th.MAX_SERIES_STEPS], values[usable][steps < th.MAX_SERIES_STEPS]
    counts = np.bincount(steps)
    present, length = np.flatnonzero(counts), len(counts)
    if len(present) < 4 * th.MIN_SEASON_STEPS:
        return None
    means, series = np.bincount(steps, values)[present] / counts[present], np.zeros(length)
    series[present] = (means - np.polyval(np.polyfit(present, means, 1), present)) * np.sqrt(counts[present])
    covariance = np.fft.irfft(np.abs(np.fft.rfft(series, 2 * length)) ** 2)[: length // 2 + 1]
    correlation = covariance / (covariance[0] or 1)
    least = max(th.MIN_AUTOCORRELATION, th.AUTOCORRELATION_Z / math.sqrt(len(present)))
    peaks = np.where(correlation - np.minimum.accumulate(correlation) > least, correlation, 0)
    return int(peaks.argmax()) if peaks.max() > least else None
