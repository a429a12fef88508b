"""Categories numbered in the order of their effect on the target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY

import numpy as np
import polars as pl

from featwright.engines.polars.coded import Keys, encode
from featwright.expr import lookup
from featwright.fitting.parameters import Count
from featwright.fitting.selectors import Columns, categorical
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task
from featwright.numerics.additive import Additive
from featwright.steps.base import ColumnStep
from featwright.steps.scores import as_term, class_count

_SAMPLE_ROWS = 50_000
_PENALTY = 10.0  # of the additive model: about ten rows' worth of shrinkage for each category


class TargetRank(ColumnStep):
    """Number the categories from 0, from the lowest mean of the target to the highest.

    The order is fitted once, on at most 50,000 rows, and is not out-of-fold. Use it for tree models when each category
    has many rows. Rare and unseen categories become missing. For a multiclass target, the order follows the contrast
    between classes on which the categories differ most.

    Parameters
    ----------
    columns : str, selector or list
        The columns to encode.
    adjust_for : str, selector or list, optional
        Rank by each category's effect in an additive model of `columns` and these, instead of by its mean. A mean can
        mislead: the finest grade of a product may mostly be sold in the smallest sizes.
    min_count : int
        The minimum number of training rows that a category needs to get a rank.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> table = {"size": ["S", "L", "M"] * 8, "price": [1.5, 9.5, 4.5] * 8}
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
        wanted = [target.code, *target.outcomes.values(), *keys, *map(as_term, others)]
        (y, *sample), weights = yield from table.sample(wanted, _SAMPLE_ROWS)
        weights = None if weights is None else weights[y.is_not_null().to_numpy()]
        y, *sample = (values.filter(y.is_not_null()) for values in (y, *sample))
        outcomes, sample = sample[: len(target.outcomes)], sample[len(target.outcomes) :]
        effects = [np.column_stack(outcomes)] * len(keys)
        if self.adjust_for is not None and len(y):
            one_fold = np.zeros(len(y), int), np.ones((1, 1), bool)
            classes = class_count(target)
            effects = [
                own[:, 0] for own in adjusted_effects(sample, len(keys), y.to_numpy(), classes, *one_fold, weights)
            ]
        outputs, adjusted = [], ", all else being equal" * (self.adjust_for is not None)
        for x, key, values, effect in zip(columns, keys, sample, effects, strict=False):
            levels = target_order(values, effect, self.min_count, weights)
            output = Output(
                lookup([key], pl.DataFrame({"key0": levels, "code": pl.int_range(len(levels), eager=True)})),
                f"The values of {x.name} are numbered from 0, in the order of their effect on {target.name}{adjusted}.",
                {"levels": len(levels), "first": levels.head(8).to_list()},
                from_target=True,
            )
            outputs.append(output)
        return self._as_edit(columns, outputs)


def target_order(
    values: pl.Series, effects: np.ndarray, min_count: int, weights: np.ndarray | None = None
) -> pl.Series:
    """The categories with `min_count` rows, by their mean of `effects` (rows, outputs). Ties stay in sorted order."""
    keys = Keys.of([encode(values)])
    codes, (levels,) = keys.present
    large = keys.rows[codes] >= min_count
    if not large.any():
        return levels.clear()
    codes = codes[large]
    weights = np.ones(len(values)) if weights is None else weights
    sums = np.column_stack([np.bincount(keys.codes, column * weights)[codes] for column in effects.T])
    means = sums / np.bincount(keys.codes, weights)[codes, None] - weights @ effects / weights.sum()
    if means.shape[1] > 1:
        means = means @ np.linalg.eigh(means.T @ means)[1]
    return levels.filter(large).gather(np.argsort(means[:, -1], kind="stable"))


def adjusted_effects(
    columns: Sequence[pl.Series],
    keys: int,
    y: np.ndarray,
    classes: int,
    fold: np.ndarray,
    uses: np.ndarray,
    weights: np.ndarray | None,
) -> list[np.ndarray]:
    """For each of the first `keys` columns, its term in an additive model of all, as (rows, models, outputs).

    There is a model for each row of `uses`, which marks the folds that it is fitted on.
    """
    model = Additive(
        [x.cast(pl.String) if i < keys else x for i, x in enumerate(columns)], y, classes, fold, sample_weight=weights
    )
    fit = model.fit(uses, _PENALTY, log=True)
    no_effect = np.zeros((len(y), len(uses), 1))
    return [model.term_values(fit, i) if i in model.terms else no_effect for i in range(keys)]
