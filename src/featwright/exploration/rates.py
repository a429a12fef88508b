"""`rates`: the count and the target's rate for any columns or bins."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import ParameterError, listed, no_such_columns
from featwright.exploration.input_table import InputTable
from featwright.exploration.parsed_columns import chartable
from featwright.fitting.target import TaskChoice
from featwright.report.counting.grouping import RowGroups, even_edges
from featwright.report.counting.variables import Variable
from featwright.tables.display import Readable

Bins = int | Sequence[float]
_BINS = 5


def rates(
    table: Any,
    target: str,
    by: str | Sequence[str] = (),
    *,
    bins: Bins | Mapping[str, Bins] | None = None,
    task: TaskChoice | None = None,
    positive: Any = None,
) -> pl.DataFrame:
    """Count the rows and give the target's rate or mean for each combination of some columns' values.

    Parameters
    ----------
    table : frame or path
        A pandas, Polars or Arrow table, a dict of columns, or a file that `read` takes.
    target : str
        The column whose rate or mean is wanted. Rows in which it is missing don't count.
    by : str or list of str
        The columns to group by. Missing values form a group.
    bins : int, list of numbers or dict, optional
        A number with many values is cut into five bins of about equal size, closed on the right. This gives
        another count, or the inner edges, or either of those by column: `{"age": [12, 18, 60]}`.
    task : {"binary", "multiclass", "classification", "regression"}, optional
        Overrides the task that the target's values suggest.
    positive : label, optional
        Of two classes, the one whose rate is shown. By default it is the one that `train` would take.

    Returns
    -------
    polars.DataFrame
        The `by` columns and `rows`; then `count` and `rate` for classes, or `mean` for a number; and `low` and
        `high`, a 95% interval. With more than two classes, each has a row of its own.

    Examples
    --------
    >>> table = pl.DataFrame({"plan": ["basic", "basic", "plus", "plus"], "left": [1, 0, 0, 0]})
    >>> fw.rates(table, "left", by="plan").select("plan", "rows", "rate").rows()
    [('basic', 2, 0.5), ('plus', 2, 0.0)]
    """
    source = InputTable.open(table)
    by_group = source.target(target, task, positive, most_classes=None)
    variables = chartable(source.select(by))
    parts = cut(variables, bins, _BINS, None)
    # Only the combinations that occur are numbered, however many there could be.
    cell = np.zeros(source.rows, np.int64)
    first = cell[:1]
    for part in parts:
        _, first, cell = np.unique(cell * len(part) + part.codes, return_index=True, return_inverse=True)
    totals = by_group.totals(RowGroups("", cell, [""] * len(first), []))
    many = by_group.target.task == "multiclass"
    classes = range(len(by_group.classes)) if many else [by_group.positive]
    cells, which = np.array(list(itertools.product(np.flatnonzero(totals.rows), classes))).T
    value, low, high = (pl.Series(array[cells, which], nan_to_null=True) for array in by_group.estimates(totals))
    keys = {part.name: pl.Series(part.values).gather(part.codes[first[cells]]) for part in parts}
    found = {target: pl.Series(by_group.groups.values).gather(which)} if many else {}
    found["rows"] = pl.Series(totals.rows[cells])
    found |= {"count": pl.Series(totals.sums[cells, which]), "rate": value} if by_group.classes else {"mean": value}
    for name, column in (found | {"low": low, "high": high}).items():
        while name in keys:  # the user's own names come first
            name += "_"
        keys[name] = column
    return Readable(keys)


def cut(
    variables: Sequence[Variable], bins: Bins | Mapping[str, Bins] | None, usual: int, most: int | None
) -> list[RowGroups]:
    """Each column's groups, with the bins that the user asked for."""
    if not isinstance(bins, Mapping):
        numbers = [x for x in variables if x.is_continuous] or [x for x in variables if len(x.sorted)]
        if bins is not None and not numbers:
            raise ParameterError(f"bins is for numbers, and there are none among {listed(x.name for x in variables)}.")
        bins = {} if bins is None else {x.name: bins for x in numbers}
    if absent := bins.keys() - (names := [x.name for x in variables]):
        raise no_such_columns(sorted(absent), names, "bins is for the columns asked about, and that list")
    return [_binned(x, bins[x.name]) if x.name in bins else x.grouped(usual, most) for x in variables]


def _binned(x: Variable, bins: Bins) -> RowGroups:
    if not len(x.sorted):
        raise ParameterError(f"{x.name!r} holds no numbers, so it can't be cut into bins.")
    if isinstance(bins, int | np.integer) and 2 <= bins <= 1_000:
        return x.binned(even_edges(x.sorted, int(bins)))
    edges = np.asarray(bins)
    if x.is_number and edges.ndim == 1 and edges.dtype.kind in "iuf" and len(edges) and (np.diff(edges) > 0).all():
        return x.binned(edges[np.isfinite(edges)].astype(float).tolist())
    allowed = "a count from 2 to 1,000" + ", or rising edges" * x.is_number
    raise ParameterError(f"bins for {x.name!r} must be {allowed}, not {bins!r}.")
