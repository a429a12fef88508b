"""The table of statistics over a row's events: for each, its sentence, and its Python, NumPy and SQL forms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from featwright.errors import ColumnError, ParameterError, no_such_choice
from featwright.expr import Expr, Type
from featwright.expr.nodes import described
from featwright.history.ranges import Ranges
from featwright.history.sql_windows import Window
from featwright.plan.history import MAX_TICKS, Aggregation, Attached, Link, attached_in


class Recent(NamedTuple):
    """One row's events in its window, in order of time and then of value."""

    values: Sequence[Any]
    times: Sequence[int]
    cutoff: int
    aggregation: Aggregation

    def age(self, position: int) -> float:
        return (self.cutoff - self.times[position]) / self.aggregation.link.unit

    def weights(self, now: int) -> list[float]:
        half_life = self.aggregation.half_life or 1
        return [2.0 ** ((time - now) / half_life) for time in self.times]


@dataclass(frozen=True)
class Statistic:
    name: str
    # With {value}, {events}, {unit}, {latest} and {half_life}. See `wording`.
    sentence: str
    takes: Literal["number", "boolean", "any", "nothing"]
    gives: Type | None  # None for the type of the value
    python: Callable[[Recent], Any]  # only called with `min_events` or more
    arrays: Callable[[Ranges], np.ndarray]
    sql: Callable[[Window], str]
    min_events: int = 1
    if_empty: int | None = None
    needs_time: bool = False
    decays: bool = False
    keeps_missing: bool = False  # otherwise an event whose value is missing is left out


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def _deviations(values: Sequence[float]) -> list[float]:
    first = values[0]  # so that equal values deviate by exactly 0
    mean = _mean([value - first for value in values])
    return [value - first - mean for value in values]


def _dot(a: Sequence[float], b: Sequence[float]) -> float:
    return sum(map(float.__mul__, a, b))


def _std(events: Recent) -> float:
    deviations = _deviations(events.values)
    return math.sqrt(_dot(deviations, deviations) / (len(deviations) - 1))


def _slope(events: Recent) -> float:
    times = _deviations(events.times)
    return _dot(times, _deviations(events.values)) / _dot(times, times) * events.aggregation.link.unit


def _decayed_mean(events: Recent) -> float:
    weights = events.weights(events.times[-1])
    return _dot(weights, events.values) / sum(weights)


def _last(events: Recent) -> Any:
    lag = events.aggregation.lag
    return events.values[-lag] if lag <= len(events.values) else None


_HALVING = "with weights that halve for every {half_life} of age"
_ENTRIES = (
    Statistic(
        "count", "The number of rows in {events}", "nothing", "integer",
        lambda e: len(e.times), Ranges.count, Window.count, if_empty=0,
    ),
    Statistic(
        "distinct", "The number of distinct values of {value} in {events}", "any", "integer",
        lambda e: len(set(e.values)), Ranges.distinct, Window.distinct, if_empty=0,
    ),
    Statistic(
        "sum", "The total of {value} over {events}", "number", "number",
        lambda e: math.fsum(e.values), Ranges.sum, Window.sum, if_empty=0,
    ),
    Statistic(
        "mean", "The mean of {value} over {events}", "number", "number",
        lambda e: _mean(e.values), Ranges.mean, Window.mean,
    ),
    Statistic(
        "std", "The standard deviation of {value} over {events}", "number", "number",
        _std, Ranges.std, Window.std, min_events=2,
    ),
    Statistic(
        "min", "The minimum of {value} over {events}", "number", "number",
        lambda e: min(e.values), lambda r: r.extreme(np.minimum), lambda w: w.extreme("min"),
    ),
    Statistic(
        "max", "The maximum of {value} over {events}", "number", "number",
        lambda e: max(e.values), lambda r: r.extreme(np.maximum), lambda w: w.extreme("max"),
    ),
    Statistic(
        "share", "The share of rows with {value} in {events}", "boolean", "number",
        lambda e: _mean(e.values), Ranges.mean, Window.mean,
    ),
    Statistic(
        "last", "The {latest} value of {value} in {events}", "any", None,
        _last, Ranges.last, Window.last, needs_time=True, keeps_missing=True,
    ),
    Statistic(
        "value", "The value of {value} in {events}", "any", None,
        _last, Ranges.last, Window.last, keeps_missing=True,
    ),
    Statistic(
        "decayed_mean", f"The mean of {{value}} over {{events}}, {_HALVING}", "number", "number",
        _decayed_mean, Ranges.decayed_mean, Window.decayed_mean, needs_time=True, decays=True,
    ),
    Statistic(
        "decayed_sum", f"The total of {{value}} over {{events}}, {_HALVING}", "number", "number",
        lambda e: _dot(e.weights(e.cutoff), e.values), Ranges.decayed_sum, Window.decayed_sum,
        if_empty=0, needs_time=True, decays=True,
    ),
    Statistic(
        "slope", "The least-squares change in {value} per {unit} over {events}", "number", "number",
        _slope, Ranges.slope, Window.slope, min_events=2, needs_time=True,
    ),
    Statistic(
        "since_first", "The time in {unit}s since the first row in {events}", "nothing", "number",
        lambda e: e.age(0), lambda r: r.age(r.start), lambda w: w.age("min"), needs_time=True,
    ),
    Statistic(
        "since_last", "The time in {unit}s since the last row in {events}", "nothing", "number",
        lambda e: e.age(-1), lambda r: r.age(r.stop - 1), lambda w: w.age("max"), needs_time=True,
    ),
)  # fmt: skip

STATISTICS = {entry.name: entry for entry in _ENTRIES}


def aggregation_of(
    link: Link,
    statistic: str,
    value: Expr | None = None,
    where: Expr | None = None,
    window: int | None = None,
    ago: int = 0,
    lag: int = 1,
    half_life: int | None = None,
) -> Aggregation:
    """A checked `Aggregation`. Spans are in ticks."""
    entry = STATISTICS.get(statistic)
    if entry is None:
        raise no_such_choice("The statistic", statistic, STATISTICS)
    if statistic == "value" and (link.time is not None or where is not None):
        raise ParameterError("A join takes no time and no condition.")
    if link.time is None and (entry.needs_time or window is not None or ago):
        needs = repr(statistic) if entry.needs_time else "A window"
        raise ParameterError(f"{needs} needs a time, and the related table {link.name!r} was given none.")
    _check_value(entry, value)
    if where is not None and where.type != "boolean":
        raise ColumnError(f"where must be a condition, but {described(where)}.")
    if entry.decays != (half_life is not None):
        raise ParameterError(f"{statistic!r} {'needs a' if entry.decays else 'takes no'} half_life.")
    if any(span is not None and not 0 < span <= MAX_TICKS for span in (window, half_life)) or not 0 <= ago <= MAX_TICKS:
        raise ParameterError("A window or a half_life must be longer than 0.")
    if not 1 <= lag < 2**31 or (lag > 1 and statistic != "last"):
        raise ParameterError(f"{statistic!r} can't have the lag {lag!r}.")
    type_ = entry.gives or (value.type if value else "number")
    return Aggregation(link, statistic, type_, value, where, window, ago if ago > link.delay else 0, lag, half_life)


def check_aggregations(leaves: Sequence[Attached]) -> None:
    """For leaves that come from a file, and those of their nested tables."""
    for x in (leaf.aggregation for leaf in leaves):
        if x != aggregation_of(x.link, x.statistic, x.value, x.where, x.window, x.ago, x.lag, x.half_life):
            raise ValueError(f"{x.formula} is not understood")
        check_aggregations(attached_in(x.event_columns))


def _check_value(entry: Statistic, value: Expr | None) -> None:
    if value is None:
        if entry.takes != "nothing":
            raise ParameterError(f"{entry.name!r} needs a column or a formula.")
    elif entry.takes == "nothing":
        raise ParameterError(f"{entry.name!r} takes no column.")
    elif value.type == "other" or (entry.takes == "number" and value.type in ("text", "date")):
        raise ColumnError(f"{entry.name!r} needs {entry.takes.replace('any', 'plain value')}s, but {described(value)}.")
    elif entry.takes == "boolean" and value.type != "boolean":
        raise ColumnError(f"{entry.name!r} needs a condition such as \"status == 'paid'\", but {described(value)}.")
