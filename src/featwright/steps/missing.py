"""Missing values."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np

from featwright.errors import ParameterError, joined
from featwright.expr import Column, Const, Expr, call, coalesce, lookup, sum_of
from featwright.expr.nodes import as_value_of
from featwright.expr.printing import shown
from featwright.expr.types import NUMERIC
from featwright.fitting.coercion import as_number
from featwright.fitting.parameters import Size, Value
from featwright.fitting.selectors import Columns, categorical, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs
from featwright.steps.values import missing_flag

_NEW_CATEGORY = "Missing"
_VALUES_TO_DRAW_FROM = 1_000
_SAMPLE_ROWS = 200_000


class Impute(ColumnStep):
    """Fill gaps.

    - `auto`: `value` if there is one; else the median of numbers and the mode of anything else.
    - `mean`, `median`, `mode`: with `by`, that of the row's group, or the overall one for a new group.
    - `constant`: `value`. Without one, 0 for numbers and the new category "Missing" for text.
    - `tail`: the mean plus `factor` (3) standard deviations.
    - `random`: a draw from the observed values.
    - `range`: an even draw from `between`, or from the mean plus and minus `factor` (1) standard
      deviations. `whole=True` draws whole numbers.
    - `regression`: a linear prediction from the columns in `using` (all other numbers).

    A draw is a hash of the row's other values, so a row gets the same one alone or in any batch.
    A column that was encoded with the target is filled without `by` or `using`, which would leak.
    `indicator=True` adds `<column>_missing`. A column with no value in training gets the constant.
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

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        method = self.method
        if method == "auto":
            method = "constant" if self.value is not None else "median" if x.type in NUMERIC else "mode"
        self.only_for(method, value=["constant"], by=["mean", "median", "mode"], using=["regression"])
        self.only_for(method, between=["range"], whole=["range"], factor=["tail", "range"])
        source = x if method in ("mode", "constant", "random") else (yield from as_number(x))
        filled = None
        # The rows that a target encoding would be filled from were encoded with this row's target.
        method = "mean" if method == "regression" and x.from_target else method
        if method in ("mean", "median", "mode"):
            filled = yield from self._typical(x, source, method, table)
        elif method in ("tail", "range"):
            filled = yield from self._by_spread(x, source, method, table)
        elif method == "random":
            filled = yield from _observed(x, table)
        elif method == "regression":
            filled = yield from self._predicted(x, source, table)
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
        why = "" if asked else ", as it had no value in training"
        return Output(coalesce(x, value), f"Gaps in {name} are filled with {shown(value)}{why}.", {"value": value})

    def _typical(self, x: Column, source: Expr, how: stats.How, table: Table) -> Task[Output | None]:
        by = [key for key in table.select(self.by) if key is not x and not x.from_target]
        keys, stat = [table.key(key) for key in by], stats.Stat(how, source)
        overall, *groups = yield [stat, *([stats.Groups(keys, {how: stat})] if by else [])]
        if overall is None:
            return None
        if not by:
            sentence = f"Gaps in {x.name} are filled with its {how}, {shown(overall)}."
            return Output(coalesce(source, overall), sentence, {how: overall})
        known = groups[0].drop_nulls(how)
        sentence = f"Gaps in {x.name} are filled with its {how} for the same {joined(key.name for key in by)}."
        learnt = {"groups": len(known), f"overall {how}": overall}
        return Output(coalesce(source, lookup(keys, known, overall)), sentence, learnt)

    def _by_spread(self, x: Column, source: Expr, method: str, table: Table) -> Task[Output | None]:
        mean, sd = yield stats.mean(source), stats.std(source)
        if sd is None and self.between is None:
            return None
        factor = self.factor if self.factor is not None else 3 if method == "tail" else 1
        low, high = self.between if self.between is not None else (mean - factor * sd, mean + factor * sd)
        if method == "tail":
            sentence = f"Gaps in {x.name} are filled with {shown(high)}, its mean plus {factor:g} standard deviations."
            return Output(coalesce(source, high), sentence, {"value": high})
        if low > high:
            raise ParameterError(f"between needs the lower end first, not {self.between}.")
        if self.whole:
            low, high = float(np.ceil(low)), float(max(np.ceil(low), np.floor(high)))
        drawn = low + table.draw(x) * (high - low + self.whole)
        what = "a whole number" if self.whole else "a number"
        sentence = f"Gaps in {x.name} are filled with {what} drawn between {shown(low)} and {shown(high)}."
        return Output(coalesce(source, call("floor", drawn) if self.whole else drawn), sentence, {"range": [low, high]})

    def _predicted(self, x: Column, source: Expr, table: Table) -> Task[Output | None]:
        others = [other for other in table.select(numeric() if self.using is None else self.using) if other is not x]
        terms: list[Expr] = []
        for other in others:
            terms.append((yield from as_number(other)))
        sample = yield stats.Sample([source, *terms], _SAMPLE_ROWS, table.seed)
        y, *columns = (column.cast(float).to_numpy() for column in sample)
        known = ~np.isnan(y)
        if not known.any():
            return None
        usable = [i for i, column in enumerate(columns) if not np.isnan(column[known]).all()]
        matrix = np.array([columns[i][known] for i in usable]).reshape(len(usable), known.sum()).T
        means = np.nanmean(matrix, axis=0)
        centred = np.nan_to_num(matrix - means)
        spread = np.where(centred.any(axis=0), np.abs(centred).max(axis=0), 1.0)
        weights = np.linalg.lstsq(centred / spread, y[known] - y[known].mean(), rcond=1e-10)[0] / spread
        intercept = float(y[known].mean() - weights @ means)
        parts = [float(w) * coalesce(terms[i], float(m)) for i, w, m in zip(usable, weights, means, strict=True)]
        names = [others[i].name for i in usable]
        sentence = f"Gaps in {x.name} are filled by linear regression on {joined(names) or 'nothing: its mean'}."
        learnt = {"intercept": intercept, "weights": dict(zip(names, weights.tolist(), strict=True))}
        return Output(coalesce(source, sum_of([Const(intercept), *parts])), sentence, learnt)


def _observed(x: Column, table: Table) -> Task[Output | None]:
    """Each distinct value takes a share of [0, 1) as large as its share of the rows."""
    (sample,) = yield stats.Sample([x], _SAMPLE_ROWS, table.seed)
    if len(sample) == _SAMPLE_ROWS and sample.count() >= 10 * _VALUES_TO_DRAW_FROM:  # there may be millions of values
        counts = sample.drop_nulls().alias("key0").value_counts(name="rows").sort("key0")
    else:
        counts = (yield stats.Groups([x])).drop_nulls()
    if counts.is_empty():
        return None
    upper = counts["rows"].to_numpy().cumsum() / counts["rows"].sum()
    if len(counts) > _VALUES_TO_DRAW_FROM:
        levels = (np.arange(_VALUES_TO_DRAW_FROM) + 0.5) / _VALUES_TO_DRAW_FROM
        chosen, shares = np.unique(np.searchsorted(upper, levels), return_counts=True)
        counts, upper = counts[chosen], shares.cumsum() / _VALUES_TO_DRAW_FROM
    values = counts.with_row_index().select("index", observed="key0")
    drawn = lookup([call("bin", table.draw(x), upper[:-1].tolist())], values)
    sentence = f"Gaps in {x.name} are filled with a draw from its values in training."
    return Output(coalesce(x, drawn), sentence, {"values": len(values)})
