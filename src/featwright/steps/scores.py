"""A linear model of the target as a feature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np
import polars as pl

from featwright.errors import counted, joined, no_such_columns
from featwright.expr import Column, Const, Expr, Lookup, LookupTable, call, coalesce, lookup, sum_of, where
from featwright.expr.conversions import to_text
from featwright.expr.printing import shown
from featwright.fitting.parameters import Between, Size
from featwright.fitting.selectors import Columns, categorical, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.target import Target
from featwright.fitting.tasks import Task
from featwright.numerics.additive import Additive, Curve, Fit, Levels
from featwright.steps.base import CombiningStep

_SAMPLE_ROWS = 50_000
_FEW_ROWS, _FOLDS_IF_FEW_ROWS, _FOLDS = 3_000, 6, 2  # the validation folds that choose the penalty


class LinearScore(CombiningStep):
    """Add the prediction of a penalised additive model of the target.

    The model has a piecewise linear term for each number, and an effect for each category with three rows or more.
    For classes the score is in log odds, with one column per class for a multiclass target. It is fitted on at
    most 50,000 rows, and training rows get out-of-fold values.

    Parameters
    ----------
    columns : str, selector or list
        The model's inputs.
    products : int
        The number of leading numeric columns that also get pairwise interaction terms, on their ranks.
    penalty : float, optional
        The strength of the ridge penalty. By default it is chosen by cross-validation.
    log : bool, optional
        Model the target's logarithm, so that the terms multiply, which suits prices and counts. By default it is chosen
        by cross-validation.
    parts : list of str
        Categorical columns whose own terms are added too, as `<column>_effect`.
    name : str, optional
        The new column's name. The default is `score`.

    Examples
    --------
    >>> table = {"area": list(range(100)), "price": [3.5 * area for area in range(100)]}
    >>> round(fw.LinearScore("area").fit(table, "price").transform_row({"area": 40})["score"])
    140
    """

    columns: Columns = numeric() | categorical()
    _: KW_ONLY
    products: Annotated[int, Between(0, 40)] = 0
    penalty: Size | None = None
    log: bool | None = None
    parts: Sequence[str] = ()
    name: str | None = None

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]]:
        for x in columns:
            table.refuse_if_from_target(x, "be part of a score")
        if absent := set(self.parts).difference(x.name for x in columns):
            raise no_such_columns(sorted(absent), (x.name for x in columns), "The score")
        terms = [as_term(x) for x in columns]
        target, folds = table.target, table.folds
        (y, fold, *sample), weights = yield from table.sample([target.code, folds.of_row, *terms], _SAMPLE_ROWS)
        weights = None if weights is None else weights[y.is_not_null().to_numpy()]
        y, fold, *sample = (values.filter(y.is_not_null()) for values in (y, fold, *sample))
        model = Additive(sample, y.to_numpy(), class_count(target), fold.to_numpy(), self.products, weights)
        penalty, log = self.penalty, self.log
        if penalty is None or log is None:
            validation_folds = [f for f in np.unique(model.fold) if folds.trains_on[f][model.fold].any()]
            validation_folds = validation_folds[-(_FOLDS_IF_FEW_ROWS if len(y) < _FEW_ROWS else _FOLDS) :]
            validation_rows = [np.flatnonzero(model.fold == f) for f in validation_folds]
            chosen = (
                model.choose(folds.trains_on[validation_folds], validation_rows)[:2]
                if validation_folds
                else (1.0, False)
            )
            penalty, log = chosen[0] if penalty is None else penalty, chosen[1] if log is None else log
        fit = model.fit(np.vstack([folds.trains_on, np.ones(len(folds.trains_on), bool)]), penalty, log)
        has_training_rows = pl.Series([bool(uses[model.fold].any()) for uses in folds.trains_on])
        by_fold = _ByFold(folds.of_row, has_training_rows)
        ranks = {i: _rank(model.terms[i][0], terms[i]) for pair in model.products for i in pair}
        products = {place: ranks[a] * ranks[b] for (a, b), place in model.products.items()}
        final, training = (
            [build(model, terms, products, fit.weights, k) for k in range(fit.weights.shape[2])]
            for build in (_sum_of_terms, by_fold.sum)
        )
        name, labels = self.name or "score", list(target.outcomes)
        what = "product of factors" if fit.shift is not None else "sum of terms"
        effects = [
            Output(
                _effect(terms[i], term, fit.weights[place, -1, k]),
                f"The effect of {columns[i].name} on {name}, all else being equal.",
                name=f"{columns[i].name}_effect" + (f"_{to_text(label)}" if len(labels) > 1 else ""),
                family=f"{columns[i].name}_effect",
                training=by_fold.effect(terms[i], term, fit.weights[place, :-1, k]),
                from_target=True,
            )
            for i, (term, place) in model.terms.items()
            if isinstance(term, Levels) and columns[i].name in self.parts
            for k, label in enumerate(labels)
        ]
        return effects + [
            Output(
                value,
                f"A linear model's estimate of {target.name if label is None else f'the log odds of {shown(label)}'}, "
                f"as a {what} for {counted(len(model.terms), 'column')}{_largest_terms(model, fit, columns, k)}.",
                {"penalty": penalty, "log": fit.shift is not None},
                name=f"{name}_{to_text(label)}" if len(labels) > 1 else name,
                named_by_user=self.name is not None,
                family=name,
                training=out_of_fold,
                from_target=True,
            )
            for k, (label, value, out_of_fold) in enumerate(
                zip(labels, _inverse_link(final, model, fit), _inverse_link(training, model, fit), strict=True)
            )
        ]


def as_term(x: Column) -> Expr:
    """The column as an additive model takes it: text, or a number."""
    return call("seconds", x) if x.type == "date" else x if x.type == "text" else call("number", x)


def class_count(target: Target) -> int:
    """0 for regression. Training rows of a single class still count as two classes."""
    return max(len(target.labels), 2) if target.labels else 0


def _rank(curve: Curve | Levels, x: Expr) -> Expr:
    assert isinstance(curve, Curve)
    return coalesce(call("interpolate", x, curve.knots.tolist(), curve.ranks), 0.0)


def _effect(x: Expr, term: Levels, weights: np.ndarray) -> Expr:
    return lookup([x], pl.DataFrame({"level": term.levels, "effect": weights}), 0.0)


def _sum_of_terms(
    model: Additive, terms: list[Expr], products: dict[int, Expr], weights: np.ndarray, output: int
) -> Expr:
    parts: list[Expr] = [Const(float(weights[0, -1, output]))]
    for i, (term, place) in model.terms.items():
        own = weights[place, -1, output]
        if isinstance(term, Levels):
            parts.append(_effect(terms[i], term, own))
        else:
            *heights, if_missing = (own @ term.basis(np.append(term.knots, np.nan))).tolist()
            parts.append(coalesce(call("interpolate", terms[i], term.knots.tolist(), heights), if_missing))
    return sum_of(parts + [product * float(weights[place, -1, output]) for place, product in products.items()])


class _ByFold:
    """The out-of-fold score: the same sum, with weights that are looked up by the row's fold."""

    def __init__(self, fold: Expr, has_training_rows: pl.Series) -> None:
        self.fold, self.count = fold, len(has_training_rows)
        self.has_training_rows = Lookup(
            [fold],
            LookupTable(
                pl.DataFrame({"fold": range(len(has_training_rows)), "has_training_rows": has_training_rows}), 1
            ),
        )
        self.segments: dict[int, tuple[Expr, Expr]] = {}

    def sum(
        self, model: Additive, terms: list[Expr], products: dict[int, Expr], weights: np.ndarray, output: int
    ) -> Expr:
        parts = [self._lookups(None, pl.Series([0]), weights[:1, :-1, output])[0]]
        for i, (term, place) in model.terms.items():
            own = weights[place, :-1, output]
            if isinstance(term, Levels):
                parts.append(self.effect(terms[i], term, own))
            else:
                parts.append(self._curve(i, term, terms[i], own))
        if products:
            by_fold = self._lookups(None, pl.Series([0]), *weights[list(products), :-1, output])
            parts += [product * weight for product, weight in zip(products.values(), by_fold, strict=True)]
        return where(self.has_training_rows, sum_of(parts), None)

    def effect(self, x: Expr, term: Levels, weights: np.ndarray) -> Expr:
        return coalesce(self._lookups(x, term.levels, weights)[0], 0.0)

    def _curve(self, i: int, curve: Curve, x: Expr, weights: np.ndarray) -> Expr:
        """A piecewise linear term: a line on each segment, with missing values as one more segment."""
        knots = curve.knots
        if i not in self.segments:
            inside = coalesce(call("clip", x, float(knots[0]), float(knots[-1])) - float(knots[0]), 0.0)
            self.segments[i] = call("bin", x, knots[1:].tolist(), "left"), inside
        heights = curve.basis(np.append(knots, np.nan)).T @ weights
        slopes = np.vstack([np.diff(heights[:-1], axis=0) / np.diff(knots)[:, None], np.zeros((2, self.count))])
        starts = heights - slopes * np.append(knots - knots[0], 0)[:, None]
        segment, inside = self.segments[i]
        start, slope = self._lookups(segment, pl.Series([*range(len(knots)), None]), starts, slopes)
        return start + slope * inside

    def _lookups(self, key: Expr | None, levels: pl.Series, *values: np.ndarray) -> list[Expr]:
        level, fold = np.divmod(np.arange(len(levels) * self.count), self.count)
        keys = {"fold": pl.Series(fold)} | ({} if key is None else {"level": levels.gather(level)})
        table = LookupTable(pl.DataFrame(keys | {str(i): v.ravel() for i, v in enumerate(values)}), len(keys))
        return [Lookup([self.fold, *([] if key is None else [key])], table, i) for i in range(len(values))]


def _inverse_link(sums: list[Expr], model: Additive, fit: Fit) -> list[Expr]:
    if fit.shift is not None:
        product = call("exp", call("clip", sums[0], None, model.ceiling))
        return [product - fit.shift if fit.shift else product]
    if len(sums) == 1:
        return sums
    top = call("max", *sums)
    total = top + call("log", sum_of(call("exp", score - top) for score in sums))
    return [score - total for score in sums]


def _largest_terms(model: Additive, fit: Fit, columns: list[Column], output: int) -> str:
    """The end of the sentence, which names the terms that vary most over the rows."""
    masked = np.zeros((len(fit.weights), len(model.terms), 1))
    for position, (_, place) in enumerate(model.terms.values()):
        masked[place, position, 0] = fit.weights[place, -1, output]
    if not model.terms:
        return ""
    names = [columns[i].name for i in model.terms]
    largest = np.argsort(-model.regression.scores(masked)[:, :, 0].std(axis=0), kind="stable")[:4]
    return f", mainly {joined(names[i] for i in largest)}"
