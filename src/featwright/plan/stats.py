"""The statistics that a step can request about the training rows, with `yield`. An engine computes them.

Statistics skip missing values and trimmed rows. One that has no values, or is not finite, is None.
With sample weights, a row counts as often as its weight says, and one of weight 0 is skipped.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from featwright.expr import Expr, Input

How = Literal["rows", "count", "distinct", "sum", "mean", "std", "min", "max", "median", "mode", "quantiles"]


@dataclass(eq=False)
class Stat:
    """A request for one statistic. The functions of this module make them."""

    how: How
    x: Expr | None = None
    levels: Sequence[float] = ()
    weighted: bool = True


def rows(*, weighted: bool = True) -> Stat:
    """Request the number of training rows.

    Parameters
    ----------
    weighted : bool, default True
        With sample weights, give the sum of the rows' weights.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.rows()))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    5
    """
    return Stat("rows", weighted=weighted)


def count(x: Expr, *, weighted: bool = True) -> Stat:
    """Request the number of values that are not missing.

    Parameters
    ----------
    x : Expr
        A column, or an expression of columns.
    weighted : bool, default True
        With sample weights, give the sum of their rows' weights.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.count(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    4
    """
    return Stat("count", x, weighted=weighted)


def distinct(x: Expr) -> Stat:
    """Request the number of distinct values.

    Parameters
    ----------
    x : Expr
        A column, or an expression of columns.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.distinct(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    3
    """
    return Stat("distinct", x)


def total(x: Expr) -> Stat:
    """Request the sum.

    Parameters
    ----------
    x : Expr
        A numeric column or expression.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.total(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    12
    """
    return Stat("sum", x)


def mean(x: Expr) -> Stat:
    """Request the mean.

    Parameters
    ----------
    x : Expr
        A numeric column or expression.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.mean(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    3.0
    """
    return Stat("mean", x)


def std(x: Expr) -> Stat:
    """Request the population standard deviation.

    Parameters
    ----------
    x : Expr
        A numeric column or expression.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.std(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    2.345207879911715
    """
    return Stat("std", x)


def minimum(x: Expr) -> Stat:
    """Request the smallest value.

    Parameters
    ----------
    x : Expr
        A column, or an expression of columns.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.minimum(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    1
    """
    return Stat("min", x)


def maximum(x: Expr) -> Stat:
    """Request the largest value.

    Parameters
    ----------
    x : Expr
        A column, or an expression of columns.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.maximum(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    7
    """
    return Stat("max", x)


def median(x: Expr) -> Stat:
    """Request the exact median.

    Parameters
    ----------
    x : Expr
        A numeric column or expression.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.median(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    2.0
    """
    return Stat("median", x)


def mode(x: Expr) -> Stat:
    """Request the most frequent value. A tie goes to the smallest.

    Parameters
    ----------
    x : Expr
        A column, or an expression of columns.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.mode(x)))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    2
    """
    return Stat("mode", x)


def quantiles(x: Expr, levels: Sequence[float]) -> Stat:
    """Request a list of exact quantiles, interpolated linearly between values.

    Parameters
    ----------
    x : Expr
        A numeric column or expression.
    levels : sequence of float
        Each from 0 to 1.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.quantiles(x, [0.25, 0.5])))
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    [1.75, 2.0]
    """
    return Stat("quantiles", x, levels)


@dataclass(eq=False)
class Groups:
    """Request statistics by key, as a Polars frame that is sorted by key, with missing keys last.

    Parameters
    ----------
    keys : sequence of Expr
        What to group by. They become the columns `key0`, `key1`, and so on.
    stats : dict of str to Stat, optional
        The other columns, by name. By default `rows`, each group's size.
    trimmed_too : bool, default False
        Include the rows that an earlier step has trimmed.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.Groups([x])).rows())
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    [(1, 1), (2, 2), (7, 1), (None, 1)]
    """

    keys: Sequence[Expr]
    stats: Mapping[str, Stat] = field(default_factory=lambda: {"rows": rows()})
    trimmed_too: bool = False


@dataclass(eq=False)
class Sample:
    """Request a random sample of the training rows, as a list with a Polars Series for each column.

    Parameters
    ----------
    columns : sequence of Expr
        The columns or expressions to sample.
    rows : int
        The maximum number of rows to return.
    seed : int, default 0
        The same seed gives the same rows.
    weighted : bool, default True
        With sample weights, repeat and leave out rows in proportion to them. Otherwise no row comes twice.

    Examples
    --------
    >>> class Show(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         print((yield fw.stats.Sample([x], 3))[0].shape)
    ...         return fw.Output(x, "Unchanged.")
    >>> _ = Show("x").fit({"x": [1, 2, 2, 7, None]})
    (3,)
    """

    columns: Sequence[Expr]
    rows: int
    seed: int = 0
    weighted: bool = True


@dataclass(eq=False)
class Present:
    """Request the set of those `words` that a text column holds, with None if it has a missing value."""

    x: Input
    words: frozenset[str]


@dataclass(eq=False)
class Spellings:
    """Request a Series of a text column's distinct values: at least those that differ from `like` by case or spaces."""

    x: Input
    like: pl.Series


Request = Stat | Groups | Sample | Present | Spellings
