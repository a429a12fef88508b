"""Transforms of a number's distribution: logs, powers, ranks, quantiles and splines."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY
from statistics import NormalDist
from typing import Literal

import numpy as np

from featwright.errors import ParameterError, notify
from featwright.expr import Column, Expr, call
from featwright.expr.printing import shown
from featwright.fitting.coercion import as_number
from featwright.fitting.parameters import Count
from featwright.fitting.selectors import Columns, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.numerics.edges import nudged
from featwright.numerics.powers import maximum_likelihood_power
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs

_FIXED = {
    "log": ("log", "its natural logarithm (missing at 0 and below)"),
    "log1p": ("log1p", "the logarithm of 1 plus it (missing at -1 and below)"),
    "sqrt": ("sqrt", "its square root (missing below 0)"),
    "exp": ("exp", "e to the power of it"),
    "arcsinh": ("asinh", "its inverse hyperbolic sine, which is like a logarithm that takes 0 and below"),
}
# Where each domain ends, whether that end is outside it, and a method with a wider domain.
_DOMAINS = {
    "log": (0, True, "arcsinh"),
    "log1p": (-1, True, "arcsinh"),
    "sqrt": (0, False, "arcsinh"),
    "boxcox": (0, True, "yeojohnson"),
}
_POWER_ROWS = 50_000
_QUANTILES = 1_000


class Transform(ColumnStep):
    """Change the distribution of numbers by a logarithm, a power, a rank or a quantile.

    A value outside the function's domain becomes missing, with a warning if training has one.

    Parameters
    ----------
    columns : str, selector or list
        The columns to transform.
    method : str
        The function.

        - `yeojohnson`, `boxcox` (above 0 only): the power transform that makes the column closest to normal, learnt
          from at most 50,000 rows.
        - `log`, `log1p`, `sqrt`, `reciprocal`, `exp`, `arcsinh`, `power`: that function.
        - `rank`: the dense rank among the training values, from 1. An unseen value takes the next lower rank.
        - `uniform`, `normal`: the value's quantile, from 0 to 1 or as a standard normal score.
    power : float, optional
        The exponent for `power`. For `boxcox` and `yeojohnson`, it replaces the learnt one.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.Transform("area", "sqrt").fit_transform({"area": [4, 9]})["area"].to_list()
    [2.0, 3.0]
    """

    columns: Columns = numeric()
    method: Literal[
        "yeojohnson", "boxcox", "log", "log1p", "sqrt", "reciprocal", "exp", "arcsinh", "power",
        "rank", "uniform", "normal",
    ] = "yeojohnson"  # fmt: skip
    _: KW_ONLY
    power: float | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        self.only_for(self.method, power=["power", "boxcox", "yeojohnson"])
        value, start = (yield from as_number(x)), f"{x.name} is replaced by"
        if self.method in _DOMAINS and (low := (yield stats.minimum(value))) is not None:
            edge, excluded, instead = _DOMAINS[self.method]
            if low < edge or (excluded and low == edge):
                notify(f"{x.name!r} goes down to {shown(low)}, which {self.method} makes missing. Try {instead!r}.")
        if self.method in _FIXED:
            function, meaning = _FIXED[self.method]
            return Output(call(function, value), f"{start} {meaning}.")
        if self.method == "reciprocal":
            return Output(1 / value, f"{start} its reciprocal (missing at 0).")
        if self.method == "power":
            if self.power is None:
                raise ParameterError("The method 'power' needs a power.")
            return Output(value**self.power, f"{x.name} is raised to the power {shown(self.power)}.")
        if self.method == "rank":
            seen = (yield stats.Groups([value]))["key0"].drop_nulls().cast(float).to_list()
            rank = call("bin", value, nudged(seen, itertools.repeat(-1)))
            return Output(rank, f"{start} its rank among the values of training.", {"values": len(seen)})
        if self.method in ("uniform", "normal"):
            return (yield from self._by_quantile(value, start, table))
        power = self.power
        if power is None:
            (sample,) = yield stats.Sample([value], _POWER_ROWS, table.seed)
            power = maximum_likelihood_power(sample.drop_nulls().cast(float).to_numpy(), self.method)
        name = "Box-Cox transform (missing at 0 and below)" if self.method == "boxcox" else "Yeo-Johnson transform"
        sentence = f"{start} its {name} with power {shown(power)}, which makes it more nearly normal."
        return Output(call(self.method, value, float(power)), sentence, {"power": power})

    def _by_quantile(self, x: Expr, start: str, table: Table) -> Task[Output]:
        count = min(round((yield stats.count(x)) / table.weight_unit), _QUANTILES)
        levels = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
        points = np.array((yield stats.quantiles(x, levels.tolist())), dtype=float)
        # Tied values share the middle of their quantiles.
        xs, tie = np.unique(np.nan_to_num(points), return_inverse=True)
        ys = (np.bincount(tie, levels) / np.bincount(tie)).tolist()
        if self.method == "normal":
            tail = 0.5 / max(count, 1)
            ys = [NormalDist().inv_cdf(min(max(level, tail), 1 - tail)) for level in ys]
        what = "its quantile in training" if self.method == "uniform" else "the normal score of its quantile"
        return Output(call("interpolate", x, xs.tolist(), ys), f"{start} {what}.", {"points": len(xs)})


class Spline(ColumnStep):
    """Expand each number into basis functions, from which a linear model can build a curve.

    Parameters
    ----------
    columns : str, selector or list
        The columns to expand.
    method : str
        The basis.

        - `hinges`: the column itself, and how far it is above each knot.
        - `linear`, `quadratic`, `cubic`: B-splines, which are constant beyond the outer knots.
    knots : int or list of numbers
        The knots, or how many to put at evenly spaced quantiles: inside the range for hinges, and from end to end for
        B-splines.
    suffix : str, optional
        Keep each column, and put this after its name in the outputs' names.

    Examples
    --------
    >>> fw.Spline("age", knots=[30]).fit_transform({"age": [20, 45]})["age_over_30"].to_list()
    [0.0, 15.0]
    """

    columns: Columns = numeric()
    method: Literal["hinges", "linear", "quadratic", "cubic"] = "hinges"
    _: KW_ONLY
    knots: Count | Sequence[float] = 4
    makes_family = True

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        value, hinges = (yield from as_number(x)), self.method == "hinges"
        if isinstance(self.knots, numbers.Integral):
            found = yield stats.quantiles(value, np.linspace(0, 1, int(self.knots) + 2 * hinges).tolist())
            knots = sorted({knot for knot in found if knot is not None})
            knots = knots[1:-1] if hinges else knots
        else:
            knots = sorted({float(knot) for knot in self.knots})  # type: ignore[union-attr]
        if hinges:
            return [Output(value, f"{x.name} is kept beside its hinges.")] + [
                Output(
                    call("clip", value - k, 0, None), f"How far {x.name} is above {shown(k)}.", tag=f"over_{shown(k)}"
                )
                for k in knots
            ]
        if len(knots) < 2:
            return Output(value, f"{x.name} is kept, as it has too few values for splines.")
        basis = _b_splines(value, knots, ["linear", "quadratic", "cubic"].index(self.method) + 1)
        return [
            Output(spline, f"{self.method.title()} B-spline {i + 1} of {x.name}.", {"knots": knots}, tag=f"spline_{i}")
            for i, spline in enumerate(basis)
        ]


def _b_splines(x: Expr, knots: list[float], degree: int) -> list[Expr]:
    """The B-spline basis, by the Cox-de Boor recursion. The knots are extended at their outermost spacings."""
    x = call("clip", x, knots[0], knots[-1])
    before = [knots[0] - (knots[1] - knots[0]) * i for i in range(degree, 0, -1)]
    after = [knots[-1] + (knots[-1] - knots[-2]) * i for i in range(1, degree + 1)]
    t = before + knots + after

    def rise(start: float, end: float) -> Expr:
        return call("rescale", x, start, end - start)

    ramps = [call("clip", rise(*ends), 0, 1) for ends in itertools.pairwise(t)]
    basis = [earlier - later for earlier, later in itertools.pairwise(ramps)]
    for d in range(2, degree + 1):
        # Each spline is split between the two splines of the next degree that overlap it.
        shares = [rise(t[i], t[i + d]) * spline for i, spline in enumerate(basis)]
        basis = [shares[i] + (basis[i + 1] - shares[i + 1]) for i in range(len(basis) - 1)]
    return basis
