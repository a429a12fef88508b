"""Sample weights. A weighted statistic is rewritten as unweighted ones, so neither a step nor an engine has to know."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import DataError, counted
from featwright.expr import Expr, Input, call, lookup, where
from featwright.expr.printing import shown
from featwright.expr.series import finite
from featwright.expr.types import NUMERIC, typed
from featwright.fitting import ranks
from featwright.fitting.tasks import Result, Task, asking, flatten, shaped_like, together
from featwright.plan import stats
from featwright.plan.queries import AggregateQuery, key_names
from featwright.plan.stats import Groups, Request, Sample, Stat
from featwright.tables.frames import Frame, check_rows_match, split_target, to_column

_MAX_MEAN_COPIES = 10  # larger whole numbers are more often survey weights or amounts than counts of equal rows
_TIE = 1 - 1e-12  # sums of weights that are this close differ by rounding alone
_SUMS = ("rows", "count", "sum")
_WEIGHTED = (*_SUMS, "mean", "std", "median", "mode", "quantiles")


@dataclass(frozen=True)
class Weights:
    """Each training row's weight, and the weight that counts as one row's evidence in smoothing and penalties.

    Small whole numbers count copies of a row, so their unit is 1. Any other weights only say how much rows matter
    relative to each other, so their unit is their mean.
    """

    of_row: Expr
    unit: float
    positive: Expr | None  # false for the rows of weight 0, if there are any

    def answers(self, requests: Any) -> Task[Any]:
        """Weighted answers, in the shape of the requests."""
        return shaped_like(requests, iter((yield from together(map(self._answer, flatten(requests))))))

    def _answer(self, request: Request) -> Task[Any]:
        if isinstance(request, Stat) and _is_weighted(request):
            return (yield from self._stat(request))
        if isinstance(request, Groups) and any(map(_is_weighted, request.stats.values())):
            return (yield from self._groups(request))
        if isinstance(request, Sample) and request.weighted:
            *columns, weights = yield Sample([*request.columns, self.of_row], request.rows, request.seed)
            rows = resampled(weights.to_numpy() / self.unit, request.rows)
            return [column[rows] for column in columns]
        return (yield request)

    def _total(self, how: str, x: Expr | None) -> Stat:
        """The request for one of the three sums."""
        if x is None:
            return stats.total(self.of_row)
        return stats.total(self.of_row * x if how == "sum" else where(x.is_missing(), 0.0, self.of_row))

    def _stat(self, stat: Stat) -> Task[Any]:
        how, x = stat.how, stat.x
        if x is None or how in _SUMS:
            return (yield self._total(how, x))
        if how == "mode":
            return typed(next(iter((yield from self._modes([], x, False))["mode"]), None))[0]
        if how in ("median", "quantiles"):
            levels = [0.5] if how == "median" else stat.levels
            found = [typed(q)[0] for q in (yield from _by_groups(ranks.quantiles(x, levels, None, self.of_row), False))]
            return found[0] if how == "median" else found
        x = call("number", x)
        total, count, low, high = yield (
            self._total("sum", x),
            self._total("count", x),
            stats.minimum(x),
            stats.maximum(x),
        )
        if total is None or not count:
            return None
        mean = min(max(total / count, low), high)  # rounding must not give a constant column a spread
        if how == "mean":
            return mean
        squares = yield self._total("sum", (deviation := x - mean) * deviation)
        return None if squares is None else (squares / count) ** 0.5

    def _groups(self, request: Groups) -> Task[pl.DataFrame]:
        keys, names = request.keys, key_names(request.keys)
        direct = {
            name: self._total(stat.how, stat.x) if _is_weighted(stat) else stat
            for name, stat in request.stats.items()
            if stat.how in _SUMS or not _is_weighted(stat)
        }
        others = {name: stat for name, stat in request.stats.items() if name not in direct}
        found, *parts = yield from together(
            [asking(Groups(keys, direct or {"_": stats.rows()}, request.trimmed_too))]
            + [self._by_key(keys, stat, request.trimmed_too) for stat in others.values()]
        )
        for (name, stat), part in zip(others.items(), parts, strict=True):
            part = part.select(*(pl.col(key).cast(found[key].dtype) for key in names), pl.col(stat.how).alias(name))
            found = found.join(part, names, "left", nulls_equal=True, maintain_order="left")
        result: pl.DataFrame = found.select(*names, *request.stats)
        return result

    def _by_key(self, keys: Sequence[Expr], stat: Stat, trimmed_too: bool) -> Task[pl.DataFrame]:
        """A table of the keys, and a column that is named after the statistic."""
        assert stat.x is not None
        if stat.how == "mode":
            return (yield from self._modes(keys, stat.x, trimmed_too))
        if stat.how == "median":
            return (yield from _by_groups(ranks.medians(keys, stat.x, self.positive, self.of_row), trimmed_too))
        x = call("number", stat.x)
        wanted = {how: self._total(how, x) for how in ("sum", "count")} | {how: Stat(how, x) for how in ("min", "max")}
        sums: pl.DataFrame = yield Groups(keys, wanted, trimmed_too)
        mean = finite(sums["sum"] / sums["count"]).clip(sums["min"], sums["max"])
        means = sums.select(key_names(keys)).with_columns(mean=mean)
        if stat.how == "mean":
            return means
        deviation = x - lookup(keys, means)
        squares: pl.DataFrame = yield Groups(keys, {"sum": self._total("sum", deviation * deviation)}, trimmed_too)
        return squares.with_columns(std=finite((squares["sum"] / sums["count"]).sqrt()))

    def _modes(self, keys: Sequence[Expr], x: Expr, trimmed_too: bool) -> Task[pl.DataFrame]:
        names, weight = key_names(keys), pl.col("weight")
        values: pl.DataFrame = yield Groups([*keys, x], {"weight": stats.total(self.of_row)}, trimmed_too)
        values = values.rename({f"key{len(keys)}": "mode"}).drop_nulls("mode")
        heaviest = values.filter(weight >= _TIE * (weight.max().over(names) if keys else weight.max()))
        return heaviest.unique(names, keep="first") if keys else heaviest  # the values are sorted


def split_weights(frame: Frame, sample_weight: Any) -> tuple[Frame, pl.Series | None]:
    """The frame without the weights, and the weights, from a column's name or from values for each row."""
    if sample_weight is None or isinstance(sample_weight, str):
        return split_target(frame, sample_weight)
    weights = to_column(sample_weight, "sample_weight")
    check_rows_match(frame, sample_weight, len(weights), "sample_weight")
    return frame, weights.alias("sample_weight")


def read_weights(column: Input, rows: int) -> Task[Weights | None]:
    """Check the weights. None if they are all 1."""
    if column.type not in (*NUMERIC, "boolean"):
        raise DataError(f"The weights ({column.name!r}) must be numbers.")
    weight = call("number", column)
    positive = weight > 0
    present, low, high, total, used, fraction = yield (
        *(Stat(how, weight) for how in ("count", "min", "max", "sum")),
        stats.total(call("flag", positive)),
        stats.maximum(weight % 1),
    )
    if present < rows:
        raise DataError(f"The weights ({column.name!r}) are missing or infinite in {counted(rows - present, 'row')}.")
    if low < 0:
        raise DataError(f"The weights ({column.name!r}) must not be negative, but go down to {shown(low)}.")
    if high == 0:
        raise DataError(f"The weights ({column.name!r}) are all zero, which leaves no rows to learn from.")
    if total is None:
        raise DataError(f"The weights ({column.name!r}) are too large to add up.")
    if low == high == 1:
        return None
    return Weights(weight, _unit(total / used, fraction == 0), positive if low == 0 else None)


def unit_of(weights: np.ndarray) -> float:
    """The `unit` that these weights would have."""
    return _unit(float(weights[weights > 0].mean()), not (weights % 1).any())


def _unit(mean: float, are_whole: bool) -> float:
    return 1.0 if are_whole and mean <= _MAX_MEAN_COPIES else mean


def resampled(weights: np.ndarray, most: int) -> np.ndarray:
    """Positions that repeat each row as often as its weight, in rows, says; in proportion if that makes over `most`."""
    if not len(weights):
        return np.empty(0, np.int64)
    ends = weights.cumsum()
    size = min(max(round(ends[-1]), 1), most)
    return np.asarray(np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size)))


def _is_weighted(stat: Stat) -> bool:
    return stat.weighted and stat.how in _WEIGHTED


def _by_groups(task: Task[Result], trimmed_too: bool) -> Task[Result]:
    """Run a task that yields aggregate queries, by requesting groups, which a table in memory answers too."""
    found = None
    while True:
        try:
            query: AggregateQuery = task.send(found)
        except StopIteration as stop:
            result: Result = stop.value
            return result
        # The rows that the query leaves out fall into one group, which is dropped.
        keys = [*(where(query.where, key, None) for key in query.keys), call("flag", query.where)]
        found = yield Groups(keys, query.stats, trimmed_too)
        found = found.filter(pl.col(included := key_names(keys)[-1]) == 1).drop(included)
