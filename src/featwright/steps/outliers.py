"""Outliers."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import KW_ONLY
from typing import Any, Literal

import polars as pl

from featwright.errors import ParameterError, no_such_columns
from featwright.expr import Column, Expr, Feature, Input, call, walk, where
from featwright.expr.inputs import read_column
from featwright.expr.printing import shown
from featwright.fitting.coercion import as_number
from featwright.fitting.parameters import Share, Size
from featwright.fitting.selectors import Columns, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs
from featwright.tables.frames import to_frame

_FACTORS = {"iqr": 1.5, "zscore": 3.0, "mad": 3.29}
_MAD_OF_NORMAL = 0.6744897501960817
_Bounds = tuple[float | None, float | None]
_FOUND_SCHEMA = {
    "row": pl.Int64,
    "column": pl.String,
    "value": pl.Float64,
    "lower": pl.Float64,
    "upper": pl.Float64,
}


class Outliers(ColumnStep):
    """Clip, flag or remove outliers, or replace them by missing values.

    If a method finds no spread in a column, it sets no bounds, so that the column doesn't become constant.

    Parameters
    ----------
    columns : str, selector or list
        The columns to check.
    method : str
        Where the bounds are.

        - `iqr`: `factor` (default 1.5) interquartile ranges beyond the quartiles.
        - `zscore`: `factor` (default 3) population standard deviations from the mean.
        - `mad`: `factor` (default 3.29) robust standard deviations from the median.
        - `percentile`: at the quantiles `share` and 1 - `share`.
        - `bounds`: at `lower` and `upper`.
    action : str
        What happens to an outlier.

        - `clip`: it is moved to the bound.
        - `missing`: it becomes missing.
        - `flag`: it stays, and `<column>_outlier` marks it.
        - `trim`: its row is left out of training. Later steps ignore the row, and `prepare` drops it.
    side : str
        `both`, or only the `lower` or the `upper` end.
    factor : float, optional
        The distance of the bounds, in the method's unit.
    share : float, optional
        The share of the rows at each end. The default is 0.05.
    lower, upper : float, optional
        Fixed bounds.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.Outliers("fare").fit_transform({"fare": [1, 2, 3, 4, 100]})["fare"].to_list()
    [1.0, 2.0, 3.0, 4.0, 7.0]
    """

    columns: Columns = numeric()
    method: Literal["iqr", "zscore", "mad", "percentile", "bounds"] = "iqr"
    _: KW_ONLY
    action: Literal["clip", "missing", "flag", "trim"] = "clip"
    side: Literal["both", "lower", "upper"] = "both"
    factor: Size | None = None
    share: Share | None = None
    lower: float | None = None
    upper: float | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        self.only_for(self.method, factor=list(_FACTORS), share=["percentile"], lower=["bounds"], upper=["bounds"])
        value = yield from as_number(x)
        lower, upper = yield from self._bounds(value)
        lower = None if self.side == "upper" or lower is None or not math.isfinite(lower) else float(lower)
        upper = None if self.side == "lower" or upper is None or not math.isfinite(upper) else float(upper)
        learnt = {"lower": lower, "upper": upper}
        ends = [f"below {shown(lower)}"] * (lower is not None) + [f"above {shown(upper)}"] * (upper is not None)
        condition = " or ".join(ends) or "out of bounds (training gave none)"
        if self.action == "clip":
            sentence = f"Where {x.name} is {condition}, it is moved to that bound."
            return Output(call("clip", value, lower, upper), sentence, learnt)
        outside = (value < lower) | (value > upper)  # a comparison with no bound is null, which counts as false
        if self.action == "flag":
            return Output(call("flag", outside), f"1 where {x.name} is {condition}.", learnt, tag="outlier")
        if self.action == "trim":
            sentence = f"Training rows where {x.name} is {condition} are left out."
            return Output(x, sentence, learnt, keep=where(outside, False, True))
        return Output(where(outside, None, value), f"{x.name} counts as missing where it is {condition}.", learnt)

    def _bounds(self, x: Expr) -> Task[_Bounds]:
        if self.method == "bounds":
            if self.lower is None and self.upper is None:
                raise ParameterError("The method 'bounds' needs lower, upper or both.")
            if self.lower is not None and self.upper is not None and self.lower > self.upper:
                raise ParameterError(f"lower ({self.lower}) must not be above upper ({self.upper}).")
            return self.lower, self.upper
        if self.method == "percentile":
            share = 0.05 if self.share is None else self.share
            if share >= 0.5:
                raise ParameterError(f"share is the part at each end, so it must be below 0.5, not {share}.")
            low, high = yield stats.quantiles(x, [share, 1 - share])
            return (None, None) if low == high else (low, high)
        if self.method == "iqr":
            low, high = yield stats.quantiles(x, [0.25, 0.75])
            spread = None if low is None or high is None else high - low
        elif self.method == "zscore":
            low, spread = yield stats.mean(x), stats.std(x)
            high = low
        else:
            low = high = yield stats.median(x)
            spread = ((yield stats.median(call("abs", x - low))) or 0) / _MAD_OF_NORMAL
        if not spread or spread < 1e-13 * abs(low):
            return None, None
        margin = spread * (_FACTORS[self.method] if self.factor is None else self.factor)
        return low - margin, high + margin

    @property
    def adds(self) -> bool:
        return self.action == "flag"

    def changes(self) -> Collection[str] | None:
        return None if self.action == "trim" else super().changes()

    def find(self, X: Any) -> pl.DataFrame:
        """List the outliers of a table: row (from 0), column, value and bounds.

        Parameters
        ----------
        X : table
            The rows to check. A step that isn't fitted learns its bounds from them.

        Examples
        --------
        >>> fw.Outliers("fare").find({"fare": [1, 2, 3, 4, 100]}).to_dicts()
        [{'row': 4, 'column': 'fare', 'value': 100.0, 'lower': -1.0, 'upper': 7.0}]
        """
        fitted = self if self.__sklearn_is_fitted__() else Outliers(**self.get_params()).fit(X)
        columns, found = to_frame(X).columns, [pl.DataFrame(schema=_FOUND_SCHEMA)]
        for feature in fitted.plan_.outputs:
            if isinstance(feature, Feature):
                source = next(node for node in walk([feature]) if isinstance(node, Input))
                if source.name not in columns:
                    raise no_such_columns([source.name], columns)
                rows = pl.DataFrame({"value": read_column(columns[source.name], "number")[0]}).with_row_index("row")
                bounds = {end: pl.lit(bound, pl.Float64) for end, bound in feature.learnt.items()}
                rows = rows.filter((pl.col("value") < bounds["lower"]) | (pl.col("value") > bounds["upper"]))
                found.append(
                    rows.select(pl.col("row").cast(pl.Int64), column=pl.lit(source.name), value="value", **bounds)
                )
        return pl.concat(found)
