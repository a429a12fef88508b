"""Categories numbered in the order of their effect on the target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY

import numpy as np
import polars as pl

from featwright.engines.polars.coded import Keys, encode
from featwright.expr import Column, Expr, call, lookup
from featwright.fitting.parameters import Count
from featwright.fitting.selectors import Columns, categorical
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task
from featwright.numerics.additive import Additive
from featwright.plan import stats
from featwright.steps.base import ColumnStep

_SAMPLE_ROWS = 50_000
_PENALTY = 10.0  # of the additive model: about ten rows' worth of shrinkage for each level


class TargetRank(ColumnStep):
    """Number each column's levels from 0, from the lowest mean of the target to the highest.

    All rows share one order, which is learnt at each fit from up to 50,000 of them. It is not out of fold, unlike
    `Ordinal(method="target")`, whose folds each have their own order and so blur a few large levels together.
    A row's target can move its whole level in the order, but rows of one level always get the same number, so a
    model learns no more about a row than the category told it. That holds only for large levels, so small and new
    ones become missing. With more than two classes, the order follows the contrast in which the levels differ most.

    Parameters
    ----------
    columns : names or selector, default categorical()
        The categories to rank.
    adjust_for : names or selector, optional
        Rank by each level's effect in an additive model of `columns` and these, instead of by its mean. A mean can
        mislead: the finest grade of a product may mostly be sold in the smallest sizes.
    min_count : int, default 8
        The fewest training rows that a level needs to get a rank.
    suffix : str, optional
        Keep each column, and add its ranks under its name with this ending.

    Examples
    --------
    >>> table = pl.DataFrame({"size": ["S", "L", "M"] * 8, "price": [1.5, 9.5, 4.5] * 8})
    >>> fw.TargetRank("size").fit_transform(table, "price")["size"].head(3).to_list()
    [0, 2, 1]
    """

    columns: Columns = categorical()
    _: KW_ONLY
    adjust_for: Columns | None = None
    min_count: Count = 8

    def edit(self, table: Table) -> Task[Edit]:
        columns = table.select(self.columns)
        if not columns:
            return Edit()
        others = [x for x in table.select(self.adjust_for) if x not in columns]
        for x in others:
            table.refuse_if_from_target(x, "be adjusted for")
        target, keys = table.target, [table.key(x, of_target=True) for x in columns]
        wanted = [target.code, *target.outcomes.values(), *keys, *map(_as_term, others)]
        y, *sample = yield stats.Sample(wanted, _SAMPLE_ROWS, table.seed)
        y, *sample = (values.filter(y.is_not_null()) for values in (y, *sample))
        outcomes, sample = sample[: len(target.outcomes)], sample[len(target.outcomes) :]
        effects = [np.column_stack(outcomes)] * len(keys)
        if others and len(y):
            one_fold = np.zeros(len(y), int), np.ones((1, 1), bool)
            classes = max(len(target.labels), 2) if target.labels else 0
            effects = [own[:, 0] for own in adjusted_effects(sample, len(keys), y.to_numpy(), classes, *one_fold)]
        edit, adjusted = Edit(), ", all else being equal" * bool(others)
        for x, key, values, effect in zip(columns, keys, sample, effects, strict=False):
            levels = target_order(values, effect, self.min_count)
            output = Output(
                lookup([key], pl.DataFrame({"key0": levels, "code": pl.int_range(len(levels), eager=True)})),
                f"The values of {x.name} are numbered from 0, in the order of their effect on {target.name}{adjusted}.",
                {"levels": len(levels), "first": levels.head(8).to_list()},
                from_target=True,
            )
            outputs = self.named([output], x.name)
            if self.suffix is None:
                edit.replaced[x.name] = outputs
            else:
                edit.added += outputs
        return edit


def _as_term(x: Column) -> Expr:
    return call("seconds", x) if x.type == "date" else x if x.type == "text" else call("number", x)


def target_order(values: pl.Series, effects: np.ndarray, min_count: int) -> pl.Series:
    """The levels with `min_count` rows, by their mean of `effects` (rows, outputs). Ties stay in sorted order."""
    keys = Keys.of([encode(values)])
    codes, (levels,) = keys.present
    large = keys.rows[codes] >= min_count
    if not large.any():
        return levels.clear()
    codes = codes[large]
    sums = [np.bincount(keys.codes, column)[codes] for column in effects.T]
    means = np.column_stack(sums) / keys.rows[codes, None] - effects.mean(axis=0)
    if means.shape[1] > 1:
        means = means @ np.linalg.eigh(means.T @ means)[1]
    return levels.filter(large).gather(np.argsort(means[:, -1], kind="stable"))


def adjusted_effects(
    columns: Sequence[pl.Series], keys: int, y: np.ndarray, classes: int, fold: np.ndarray, uses: np.ndarray
) -> list[np.ndarray]:
    """For each of the first `keys` columns, its term in an additive model of all, as (rows, models, outputs).

    There is a model for each row of `uses`, which marks the folds that it is fitted on.
    """
    model = Additive([x.cast(pl.String) if i < keys else x for i, x in enumerate(columns)], y, classes, fold)
    fit = model.fit(uses, _PENALTY, log=True)
    no_effect = np.zeros((len(y), len(uses), 1))
    return [model.term_values(fit, i) if i in model.terms else no_effect for i in range(keys)]
