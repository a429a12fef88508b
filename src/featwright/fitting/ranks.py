"""Exact quantiles of a table that is too large to sort.

The first pass counts the values in narrow histogram cells. Each later pass splits the cells that hold a wanted rank,
until that rank is a cell's least or greatest value. Two passes usually do.

With weights, the total weight is cut into equal parts, and each part stands for a row with the value at its middle.
The parts are of weight 1, so that whole weights act as copies, or smaller if there would be fewer parts than rows.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import polars as pl

from featwright.expr import Expr, Lookup, LookupTable, call, coalesce, where
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.plan.queries import AggregateQuery, key_names

MOST_CELLS = 250_000  # that a pass returns, unless there are more groups than that
_FINENESS = 2.0**13


def quantiles(
    x: Expr, levels: Sequence[float], kept: Expr | None, weight: Expr | None = None
) -> Task[list[float | None]]:
    x = call("number", x)
    cells = yield _cell_counts([_first_cell(x)], x, _among_kept(kept, ~x.is_missing()), weight)
    if cells.is_empty() or not len(levels):
        return [None] * len(levels)
    found = yield from _narrow(cells, [], x, np.array(levels), kept, weight)
    return [float(value) for value in found]


def medians(keys: Sequence[Expr], x: Expr, kept: Expr | None, weight: Expr | None = None) -> Task[pl.DataFrame]:
    """The `median` of x for each key that has a value."""
    x = call("number", x)
    cells: pl.DataFrame = yield _cell_counts(keys, x, _among_kept(kept, ~x.is_missing()), weight)
    groups = cells.select(key_names(keys)).sort(key_names(keys))
    found = np.empty(0) if cells.is_empty() else (yield from _narrow(cells, keys, x, np.array([0.5]), kept, weight))
    return groups.with_columns(median=found)


def _first_cell(x: Expr) -> Expr:
    """Cells that suit any scale. Unlike logarithms, square roots are cheap and keep the order on every engine."""
    root = functools.reduce(lambda value, _: call("sqrt", value), range(4), call("abs", x))
    cell = call("floor", call("clip", root, None, 16.0) * _FINENESS)
    return where(x < 0.0, -1.0 - cell, cell)


def _cell_counts(keys: Sequence[Expr], x: Expr, condition: Expr, weight: Expr | None) -> AggregateQuery:
    wanted = {"rows": stats.rows(), "low": stats.minimum(x), "high": stats.maximum(x)}
    return AggregateQuery(keys, wanted | {"weight": stats.rows() if weight is None else stats.total(weight)}, condition)


def _among_kept(kept: Expr | None, condition: Expr) -> Expr:
    return condition if kept is None else kept & condition


def _narrow(
    cells: pl.DataFrame, keys: Sequence[Expr], x: Expr, levels: np.ndarray, kept: Expr | None, weight: Expr | None
) -> Task[np.ndarray]:
    """Find the quantiles: several levels of the whole table, or one level of each group.

    The cells are kept in order of group and value, so that a rank is a position in one sorted sequence of rows.
    """
    names = key_names(keys)
    cells = cells.select(*names, "rows", "weight", "low", "high").sort(*names, "low")
    groups = cells if keys else cells.select("rows", "weight").sum()
    totals = groups["weight"].to_numpy()
    parts = np.maximum(groups["rows"].to_numpy(), np.rint(totals))
    position = levels * (parts - 1)
    ranks = totals.cumsum() - totals + (np.stack([np.floor(position), np.ceil(position)]) + 0.5) * (totals / parts)
    ranks = np.where(levels == 0, 0, np.where(levels == 1, np.inf, ranks))
    while True:
        sizes, low, high = (cells[name].to_numpy() for name in ("weight", "low", "high"))
        ends = sizes.cumsum()
        at = np.searchsorted(ends, ranks, side="right").clip(max=len(ends) - 1)
        one_row = int(weight is None)  # the weight of a cell's first and last row, as far as it is known
        first, last = ranks <= (ends - sizes)[at] + one_row, ranks >= ends[at] - one_row
        inside = ~first & ~last & (low[at] < high[at])
        inside[1] &= ~inside[0] | (not keys)  # a group has one cell split at a time
        unsettled = np.zeros(len(cells), bool)
        unsettled[at[inside]] = True
        if not unsettled.any():
            below, above = np.where(last, high[at], low[at])
            with np.errstate(all="ignore"):
                found: np.ndarray = np.where(below == above, below, below + (above - below) * (position % 1))
            return found
        finer = yield _split(cells.filter(unsettled), keys, x, kept, weight)
        settled = _merged(cells.filter(~unsettled), names, np.isin(np.arange(len(cells)), at)[~unsettled], unsettled)
        cells = pl.concat([settled, finer.select(cells.columns)], how="vertical_relaxed").sort(*names, "low")


def _merged(settled: pl.DataFrame, names: list[str], holds_rank: np.ndarray, unsettled: np.ndarray) -> pl.DataFrame:
    """Neighbours that hold no wanted rank become one cell, so that cells don't pile up from pass to pass."""
    run = unsettled.cumsum()[~unsettled] + 2 * holds_rank.cumsum() - holds_rank
    merged = settled.with_columns(run=run).group_by(*names, "run")
    return merged.agg(pl.col("rows", "weight").sum(), pl.col("low").min(), pl.col("high").max()).drop("run")


def _split(
    cells: pl.DataFrame, keys: Sequence[Expr], x: Expr, kept: Expr | None, weight: Expr | None
) -> AggregateQuery:
    """Split cells into equal parts, or into their distinct values once those are few.

    A group has one cell to split at most.
    """
    low, high = cells["low"].to_numpy(), cells["high"].to_numpy()
    few = cells["rows"].sum() <= MOST_CELLS
    if few and not keys:
        with np.errstate(over="ignore"):
            edges, times = np.unique([*low, *np.nextafter(high, np.inf)], return_counts=True)
        edges = edges[(times == 1) & np.isfinite(edges)]  # none between cells that touch
        return _cell_counts([x], x, _among_kept(kept, (call("bin", x, edges.tolist(), "left") % 2).eq(1)), weight)
    cell_keys = keys or [call("bin", x, low.tolist(), "left")]
    found = cells.select(key_names(keys)) if keys else pl.DataFrame({"key0": np.arange(len(cells)) + 1})
    table = LookupTable(found.with_columns(low=low, high=high), len(cell_keys))
    start, end = Lookup(cell_keys, table, 0), Lookup(cell_keys, table, 1)
    share = (x * 0.5 - start * 0.5) / (end * 0.5 - start * 0.5)  # halved, so as not to overflow
    part = x if few else coalesce(call("floor", share * max(MOST_CELLS // len(cells), 4)), x)
    return _cell_counts([*cell_keys, part], x, _among_kept(kept, (x >= start) & (x <= end)), weight)
