"""Scaling."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Literal

from featwright.errors import ParameterError
from featwright.expr import Column, Expr, call
from featwright.expr.printing import shown
from featwright.fitting.coercion import as_number
from featwright.fitting.selectors import Columns, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs

# For each method, the names of the statistic that is subtracted and of the divisor.
_TERMS = {
    "standard": ("mean", "standard deviation"),
    "minmax": ("minimum", "range"),
    "robust": ("median", "interquartile range"),
    "maxabs": (None, "largest absolute value"),
    "mean": ("mean", "range"),
}


class Scale(ColumnStep):
    """Shift and divide numbers, to put them on a common scale.

    A constant column is shifted but not divided.

    Parameters
    ----------
    columns : str, selector or list
        The columns to scale.
    method : str
        What is subtracted, and what is divided by.

        - `standard`: the mean and the standard deviation.
        - `minmax`: the minimum and the range, which gives 0 to 1.
        - `robust`: the median and the interquartile range.
        - `maxabs`: nothing and the largest absolute value, so that zeros stay zeros.
        - `mean`: the mean and the range.
    sample : bool
        Use the sample standard deviation, not the population's.
    between : pair of numbers, optional
        The range that `minmax` gives.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.Scale("age", "minmax").fit_transform({"age": [20, 30, 60]})["age"].to_list()
    [0.0, 0.25, 1.0]
    """

    columns: Columns = numeric()
    method: Literal["standard", "minmax", "robust", "maxabs", "mean"] = "standard"
    _: KW_ONLY
    sample: bool = False
    between: tuple[float, float] | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        self.only_for(self.method, sample=["standard"], between=["minmax"])
        value = yield from as_number(x)
        centre, spread = yield from self._centre_and_spread(value, table)
        centre = centre or 0.0
        # A constant column's spread may be rounding error rather than 0.
        if not spread or not max(1e-13 * abs(centre), 1e-300) < spread < 1e308:
            spread = 1.0
        scaled = call("rescale", value, float(centre), float(spread))
        shift, divisor = _TERMS[self.method]
        minus = f"minus its {shift}, " if shift else ""
        sentence = f"{x.name} is scaled: {minus}divided by its {divisor}"
        if self.between is not None:
            low, high = self.between
            if low >= high:
                raise ParameterError(f"between needs the lower end first, not {self.between}.")
            scaled, sentence = (
                scaled * (high - low) + low,
                f"{sentence}, to run from {shown(low)} to {shown(high)}",
            )
        return Output(scaled, f"{sentence}.", ({shift: centre} if shift else {}) | {divisor: spread})

    def _centre_and_spread(self, x: Expr, table: Table) -> Task[tuple[float | None, float | None]]:
        if self.method == "standard":
            mean, sd = yield stats.mean(x), stats.std(x)
            count = (yield stats.count(x)) / table.weight_unit if self.sample and sd else 0
            return mean, sd * (count / (count - 1)) ** 0.5 if count > 1 else sd
        if self.method == "robust":
            low, median, high = yield stats.quantiles(x, [0.25, 0.5, 0.75])
            return median, None if low is None or high is None else high - low
        low, high, *mean = yield [stats.minimum(x), stats.maximum(x), *[stats.mean(x)] * (self.method == "mean")]
        if low is None:
            return None, None
        if self.method == "maxabs":
            return None, max(-low, high)
        return mean[0] if mean else low, high - low
