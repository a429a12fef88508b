"""Missing values."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.errors import ParameterError, joined
from featwright.expr import Column, Const, Expr, call, coalesce, lookup, sum_of
from featwright.expr.nodes import as_value_of
from featwright.expr.printing import shown
from featwright.expr.types import NUMERIC
from featwright.fitting.coercion import as_number
from featwright.fitting.parameters import Count, Size, Value
from featwright.fitting.selectors import Columns, categorical, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs
from featwright.steps.keys import groups_by, min_rows, only_frequent
from featwright.steps.values import missing_flag

_NEW_CATEGORY = "Missing"
_VALUES_TO_DRAW_FROM = 1_000
_SAMPLE_ROWS = 200_000


class Impute(ColumnStep):
    """Fill missing values.

    A random draw is a hash of the row's other values, so a row gets the same one alone or in any batch. A column that
    has no value in training, or text in which no value repeats, gets the constant. A column that was target encoded
    is filled without `by` or `using`, which would leak.

    Parameters
    ----------
    columns : str, selector or list
        The columns to fill.
    method : str
        What to fill with.

        - `auto`: `value` if it is given; else the median of numbers and the mode of anything else.
        - `mean`, `median`, `mode`: that statistic of the training values.
        - `constant`: `value`. Without one, 0 for numbers and the new category "Missing" for text.
        - `tail`: the mean plus `factor` standard deviations.
        - `random`: a draw from the training values.
        - `range`: a uniform draw from `between`, or from the mean plus and minus `factor` standard deviations.
        - `regression`: a linear prediction from other columns.
    value : number, str, bool or date, optional
        The constant.
    by : str, selector or list, optional
        Take the mean, median or mode within the groups of these columns. An unseen group gets the overall one.
    indicator : bool
        Also add the 0/1 column `<column>_missing`.
    factor : float, optional
        A number of standard deviations. The default is 3 for `tail` and 1 for `range`.
    between : pair of numbers, optional
        The ends of the `range`.
    whole : bool
        Draw whole numbers from the `range`.
    using : str, selector or list, optional
        The predictors of the `regression`. The default is all other numeric columns.
    min_count : int, optional
        Treat a group with fewer training rows as unseen, and don't store it. The default is 2, or 1 in a table
        of up to 20 rows. Nor does `random` draw text with fewer rows.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.Impute("age", "median").fit_transform({"age": [20, None, 40]})["age"].to_list()
    [20.0, 30.0, 40.0]
    """

    columns: Columns = numeric() | categorical()
    method: Literal["auto", "mean", "median", "mode", "constant", "tail", "random", "range", "regression"] = "auto"
    _: KW_ONLY
    value: Value | None = None
    by: Columns | None = None
    indicator: bool = False
    factor: Size | None = None
    between: tuple[float, float] | None = None
    whole: bool = False
    using: Columns | None = None
    min_count: Count | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        method = self.method
        if method == "auto":
            method = "constant" if self.value is not None else "median" if x.type in NUMERIC else "mode"
        self.only_for(method, value=["constant"], by=["mean", "median", "mode"], using=["regression"])
        self.only_for(method, between=["range"], whole=["range"], factor=["tail", "range"])
        source = x if method in ("mode", "constant", "random") else (yield from as_number(x))
        filled = None
        method = "mean" if method == "regression" and _holds_other_targets(x) else method
        if method in ("mean", "median", "mode"):
            filled = yield from self._by_statistic(x, source, method, table)
        elif method in ("tail", "range"):
            filled = yield from self._by_spread(x, source, method, table)
        elif method == "random":
            filled = yield from _draw_observed(x, table, self.min_count)
        elif method == "regression":
            filled = yield from self._by_regression(x, source, table)
        filled = filled or self._constant(x.name, source, asked=method == "constant")
        if not self.indicator:
            return filled
        return [filled, missing_flag(x)]

    def _constant(self, name: str, x: Expr, asked: bool) -> Output:
        value: Any = self.value
        if value is None:
            value = {
                "text": _NEW_CATEGORY,
                "boolean": _NEW_CATEGORY if asked else False,
                "date": "1970-01-01",
            }.get(x.type, 0)
        if x.type != "date":
            if as_value_of(value, x.type) is None or (isinstance(value, str) and x.type in NUMERIC):
                x = call("text", x)  # a new category among numbers or booleans makes them all categories
            value = as_value_of(value, x.type)
        why = "" if asked else ", as training had no value to fill them with"
        return Output(
            coalesce(x, value), f"Missing values in {name} are filled with {shown(value)}{why}.", {"value": value}
        )

    def _by_statistic(self, x: Column, source: Expr, how: stats.How, table: Table) -> Task[Output | None]:
        chosen = [] if self.by is None or _holds_other_targets(x) else table.select(self.by)
        by, stat = [key for key in chosen if key is not x], stats.Stat(how, source)
        keys, wanted = list(map(table.key, by)), {str(how): stat}
        if by or source.type == "text":
            wanted = {"rows": stats.rows(weighted=False), how: stat}
        if source.type == "text":  # where no value repeats, the mode is one row's name or address
            wanted |= {"count": stats.count(source, weighted=False), "distinct": stats.distinct(source)}
        answers = yield [*wanted.values(), stats.Groups(keys, wanted)] if by else [*wanted.values()]
        whole = dict(zip(wanted, answers, strict=False))
        must_repeat = source.type == "text" and min_rows(self.min_count, whole["rows"]) > 1
        if (overall := whole[how]) is None or (must_repeat and whole["count"] == whole["distinct"]):
            return None
        if not by:
            sentence = f"Missing values in {x.name} are filled with its {how}, {shown(overall)}."
            return Output(coalesce(source, overall), sentence, {how: overall})
        known = only_frequent(answers[-1], self.min_count).drop_nulls(how)
        if must_repeat:
            known = known.filter(known["count"] > known["distinct"])
        known = known.drop("rows", "count", "distinct", strict=False)
        sentence = f"Missing values in {x.name} are filled with its {how} for the same {joined(k.name for k in by)}."
        learnt = {"groups": len(known), f"overall {how}": overall}
        return Output(coalesce(source, lookup(keys, known, overall)), sentence, learnt)

    def _by_spread(self, x: Column, source: Expr, method: str, table: Table) -> Task[Output | None]:
        mean, sd = yield stats.mean(source), stats.std(source)
        if sd is None and self.between is None:
            return None
        factor = self.factor if self.factor is not None else 3 if method == "tail" else 1
        low, high = self.between if self.between is not None else (mean - factor * sd, mean + factor * sd)
        if method == "tail":
            how = f"its mean plus {factor:g} standard deviations"
            sentence = f"Missing values in {x.name} are filled with {shown(high)}, {how}."
            return Output(coalesce(source, high), sentence, {"value": high})
        if low > high:
            raise ParameterError(f"between needs the lower end first, not {self.between}.")
        if self.whole:
            low, high = float(np.ceil(low)), float(max(np.ceil(low), np.floor(high)))
        drawn = low + table.draw(x) * (high - low + self.whole)
        what = "a whole number" if self.whole else "a number"
        sentence = f"Missing values in {x.name} are filled with {what} drawn between {shown(low)} and {shown(high)}."
        return Output(coalesce(source, call("floor", drawn) if self.whole else drawn), sentence, {"range": [low, high]})

    def _by_regression(self, x: Column, source: Expr, table: Table) -> Task[Output | None]:
        others = [other for other in table.select(numeric() if self.using is None else self.using) if other is not x]
        terms: list[Expr] = []
        for other in others:
            terms.append((yield from as_number(other)))
        sample, sample_weight = yield from table.sample([source, *terms], _SAMPLE_ROWS)
        y, *columns = (column.cast(float).to_numpy() for column in sample)
        known = ~np.isnan(y)
        if not known.any():
            return None
        usable = [i for i, column in enumerate(columns) if not np.isnan(column[known]).all()]
        matrix = np.array([columns[i][known] for i in usable]).reshape(len(usable), known.sum()).T
        y, w = y[known], np.ones(known.sum()) if sample_weight is None else sample_weight[known]
        means, centre = w @ np.nan_to_num(matrix) / (w @ ~np.isnan(matrix)), np.average(y, weights=w)
        centred = np.nan_to_num(matrix - means)
        spread = np.where(centred.any(axis=0), np.abs(centred).max(axis=0), 1.0)
        root = np.sqrt(w)
        weights = np.linalg.lstsq(centred / spread * root[:, None], (y - centre) * root, rcond=1e-10)[0] / spread
        intercept = float(centre - weights @ means)
        parts = [float(w) * coalesce(terms[i], float(m)) for i, w, m in zip(usable, weights, means, strict=True)]
        names = [others[i].name for i in usable]
        sentence = (
            f"Missing values in {x.name} are filled by linear regression on {joined(names) or 'nothing: its mean'}."
        )
        learnt = {"intercept": intercept, "weights": dict(zip(names, weights.tolist(), strict=True))}
        return Output(coalesce(source, sum_of([Const(intercept), *parts])), sentence, learnt)


def _holds_other_targets(x: Column) -> bool:
    """Whether each training row's value comes from other rows' targets. Filling a row from those would leak its own."""
    return x.from_target and x.out_of_fold


def _draw_observed(x: Column, table: Table, min_count: int | None) -> Task[Output | None]:
    """Fill with a draw: each distinct value owns a part of [0, 1) in proportion to its rows."""
    (sample,), weights = yield from table.sample([x], _SAMPLE_ROWS)
    if len(sample) == _SAMPLE_ROWS and sample.count() >= 10 * _VALUES_TO_DRAW_FROM:  # there may be millions of values
        counts = sample.to_frame("key0").with_columns(weight=1.0 if weights is None else weights).drop_nulls()
        counts = counts.group_by("key0").agg(pl.col("weight").sum(), rows=pl.len()).sort("key0")
    else:
        counts = yield groups_by([x])
    counts = (only_frequent(counts, min_count) if x.type == "text" else counts).drop_nulls()
    if counts.is_empty():
        return None
    upper = counts["weight"].to_numpy().cumsum() / counts["weight"].sum()
    if len(counts) > _VALUES_TO_DRAW_FROM:
        levels = (np.arange(_VALUES_TO_DRAW_FROM) + 0.5) / _VALUES_TO_DRAW_FROM
        chosen, shares = np.unique(np.searchsorted(upper, levels), return_counts=True)
        counts, upper = counts[chosen], shares.cumsum() / _VALUES_TO_DRAW_FROM
    values = counts.with_row_index().select("index", observed="key0")
    drawn = lookup([call("bin", table.draw(x), upper[:-1].tolist())], values)
    sentence = f"Missing values in {x.name} are filled with a draw from its values in training."
    return Output(coalesce(x, drawn), sentence, {"values": len(values)})
