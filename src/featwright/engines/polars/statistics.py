"""The statistics that steps request, computed in memory."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from featwright.engines.polars.coded import Coded, ColumnValue, Keys, totals
from featwright.engines.polars.evaluation import Evaluator
from featwright.expr import Expr, Input
from featwright.expr.inputs import read_column
from featwright.expr.nodes import ROW_NUMBER
from featwright.expr.series import SHORT, finite, first_present, flag, frame_of, missing, scalar, taken
from featwright.expr.types import typed
from featwright.plan.stats import Groups, Present, Request, Sample, Spellings, Stat
from featwright.sampling import sample_rows
from featwright.threads import each

_MOST_WORDS_IN_PYTHON = 2_000  # beyond this many, Polars finds the wanted ones sooner
# Each works on a Series and on a Polars expression.
_AGGREGATES: dict[str, Callable[[Any], Any]] = {
    **{how: operator.methodcaller(how) for how in ("count", "sum", "mean", "min", "max", "median")},
    "distinct": lambda x: x.drop_nulls().n_unique(),
    "std": operator.methodcaller("std", ddof=0),
    "mode": lambda x: x.drop_nulls().mode().min(),
}


def answer(evaluator: Evaluator, requests: Sequence[Request], kept: Expr | None = None) -> list[Any]:
    """Answer the requests, computing what they share once. `kept` is false for trimmed rows."""
    nodes = [] if kept is None else [kept]
    for request in requests:
        nodes += _expressions(request)
    values = evaluator.values(nodes)
    rows = _EvaluatedRows(evaluator, values, None if kept is None else evaluator.full(values[kept]))
    return each(rows.answer, requests, evaluator.rows)


def _expressions(request: Request) -> Sequence[Expr]:
    if isinstance(request, Groups):
        return [*request.keys, *(stat.x for stat in request.stats.values() if stat.x is not None)]
    if isinstance(request, Sample):
        return [x for x in request.columns if not _is_table_column(x)]
    return () if request.x is None else (request.x,)


def _is_table_column(x: Expr) -> TypeGuard[Input]:
    return isinstance(x, Input) and x is not ROW_NUMBER


class _EvaluatedRows:
    def __init__(self, evaluator: Evaluator, values: dict[Expr, ColumnValue], kept: pl.Series | None) -> None:
        self.evaluator, self.values, self.kept = evaluator, values, kept
        self.mask = None if kept is None else kept.to_numpy()
        self.rows = evaluator.rows if kept is None else int(kept.sum())

    def answer(self, request: Request) -> Any:
        if isinstance(request, Stat):
            return self.stat(request)
        if isinstance(request, Groups):
            return self.groups(request)
        if isinstance(request, Spellings):
            levels = self.levels(request.x)
            return levels if isinstance(self.values[request.x], Coded) else levels.unique()
        return self.sample(request) if isinstance(request, Sample) else self.present(request)

    def column(self, x: Expr, trimmed_too: bool = False) -> pl.Series:
        column = self.evaluator.full(self.values[x])
        return column if self.kept is None or trimmed_too else column.filter(self.kept)

    def stat(self, stat: Stat) -> Any:
        if stat.x is None:
            return self.rows
        if stat.how in ("mode", "distinct") and isinstance(self.values[stat.x], Coded):
            keys = self.evaluator.keys((stat.x,), [self.values[stat.x]])
            rows = keys.rows if self.mask is None else totals(keys.codes[self.mask], len(keys.rows))
            rows = rows * (1 - flag(missing(keys.levels[0])).to_numpy())
            if stat.how == "distinct":
                return int(np.count_nonzero(rows))
            return typed(keys.levels[0][np.flatnonzero(rows == rows.max())].min())[0] if rows.any() else None
        column = self.column(stat.x)
        if stat.how == "quantiles":
            return _quantiles(column, stat.levels)
        return typed(_AGGREGATES[stat.how](column))[0]

    def groups(self, request: Groups) -> pl.DataFrame:
        keys = self.evaluator.keys(tuple(request.keys), [self.values[key] for key in request.keys])
        codes, levels = keys.present
        if self.mask is not None and not request.trimmed_too:
            keys = Keys(keys.codes[self.mask], keys.parts)
            left = np.flatnonzero(keys.rows[codes])
            codes, levels = codes[left], [level[left] for level in levels]
        columns, by_level = {f"key{i}": level for i, level in enumerate(levels)}, _GroupStatistics(keys)
        rows = None
        for name, stat in request.stats.items():
            if stat.x is None:
                columns[name] = rows = pl.Series(keys.rows[codes]) if rows is None else rows
            else:
                columns[name] = taken(by_level.of(self.column(stat.x, request.trimmed_too), stat.how), codes)
        return frame_of(columns)

    def sample(self, request: Sample) -> list[pl.Series]:
        positions = None if self.mask is None else np.flatnonzero(self.mask)
        if self.rows > request.rows:
            drawn = sample_rows(self.rows, request.rows, request.seed)
            positions = drawn if positions is None else positions[drawn]
        index = None if positions is None else pl.Series(positions.astype(np.uint32))
        return [self.at(x, index) for x in request.columns]

    def at(self, x: Expr, positions: pl.Series | None) -> pl.Series:
        value = self.evaluator.inputs[x] if _is_table_column(x) else self.values[x]
        if isinstance(value, Coded):
            return (value if positions is None else Coded(value.codes[positions.to_numpy()], value.levels)).decode()
        column = self.evaluator.full(value) if positions is None else self.evaluator.full(value)[positions]
        return read_column(column, x.type, x.format)[0] if _is_table_column(x) else column

    def levels(self, x: Input) -> pl.Series:
        """Every value of a column of text, some perhaps more than once."""
        value = self.values[x]
        text = value.levels if isinstance(value, Coded) else value
        if isinstance(value, Coded) and isinstance(self.evaluator.inputs[x].dtype, pl.Enum):
            text = text.filter(pl.Series(self.evaluator.keys((x,), [value]).rows > 0))  # some may be unused
        return text

    def present(self, request: Present) -> set[str | None]:
        text = self.levels(request.x)
        null: set[str | None] = {None} if text.has_nulls() else set()
        if len(text) > _MOST_WORDS_IN_PYTHON:  # most text is longer than any of the words, which is quick to see
            text = text.filter(text.str.len_bytes() <= max(map(len, request.words)))
        if len(text) > _MOST_WORDS_IN_PYTHON:
            text = text.filter(text.is_in(list(request.words))).unique()
        return null | request.words.intersection(text.to_list())


def _quantiles(column: pl.Series, levels: Sequence[float]) -> list[Any]:
    one_by_one = not levels or len(column) * len(levels) <= SHORT
    found: Any = [column.quantile(q, "linear") for q in levels] if one_by_one else column.quantile([*levels], "linear")
    return [typed(value)[0] for value in found or [None] * len(levels)]


class _GroupStatistics:
    """Statistics for each level of a key. Counts and sums need no hashing, and come out the same every time."""

    def __init__(self, keys: Keys) -> None:
        self.codes, self.size, self.rows = keys.codes, len(keys.rows), keys.rows

    def of(self, values: pl.Series, how: str) -> pl.Series:
        if how == "count":
            return pl.Series(self.count(values))
        if how in ("sum", "mean"):
            numbers = values.cast(pl.Float64)
            weights = first_present(numbers, scalar(0.0, "number")).to_numpy()
            sums = totals(self.codes, self.size, weights)
            with np.errstate(all="ignore"):
                return finite(pl.Series(sums if how == "sum" else sums / self.count(values)))
        frame = pl.LazyFrame({"code": self.codes, "x": values})
        found = frame.group_by("code").agg(_AGGREGATES[how](pl.col("x"))).collect(engine="in-memory")
        column = found["x"].clear(self.size).scatter(found["code"], found["x"])
        return finite(column) if column.dtype.is_float() else column

    def count(self, values: pl.Series) -> np.ndarray:
        if not values.has_nulls():
            return self.rows
        present: np.ndarray = self.rows - totals(self.codes[missing(values).to_numpy()], self.size)
        return present
