"""Categories and keys as features that a model can take."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate
from featwright.discover.sample import Sample, Split
from featwright.numerics.additive import Additive
from featwright.steps import OneHot, Ordinal, Step, TargetEncode
from featwright.steps.target import Sums

MOST_CLASSES_ENCODED = 10
_BY_TARGET = "in the order of their effect on the target"
_LOG_ODDS_STEP = 0.4
_MOST_DUMMIES = 30
_ROWS_TO_ORDER = 8
_ROWS_TO_ADJUST = 8_000


def crossed(keys: Sequence[Candidate], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    codes, size = keys[0].codes[rows], keys[0].levels
    for key in keys[1:]:
        codes, size = codes * key.levels + key.codes[rows], size * key.levels
        if size > 4 * len(codes):
            levels, codes = np.unique(codes, return_inverse=True)
            size = len(levels)
    return codes


def target_arguments(codes: np.ndarray, sample: Sample, linear: bool) -> dict[str, Any]:
    """A key that is mostly unique would store rows' own targets, so its single rows are left out."""
    counts = np.bincount(codes)
    id_like = np.count_nonzero(counts) - 1 > (len(codes) - counts.max()) / 2  # apart from its gaps, or its usual value
    classes = sample.problem.classes
    rounding = _LOG_ODDS_STEP if classes and not linear else 0
    return {"method": "log_odds" if classes else "mean", "min_count": 2 if id_like else 1, "round_to": rounding}


def learn_target(sample: Sample, codes: np.ndarray, arguments: dict[str, Any], split: Split) -> np.ndarray:
    """What TargetEncode gives when fitted on the split, without the cost of a whole recipe."""
    codes = np.unique(codes, return_inverse=True)[1] if codes.max() > len(codes) else codes
    folds, size = len(split.folds), int(codes.max()) + 1
    cell, (uses, model) = sample.fold * size + codes, sample.inner_uses(split)
    counts = uses @ np.bincount(cell, minlength=folds * size).reshape(folds, size).astype(float)
    values = np.empty(sample.outcomes.shape)
    for k, y in enumerate(sample.outcomes.T):
        totals = uses @ np.bincount(cell, y, folds * size).reshape(folds, size)
        squares = uses @ np.bincount(sample.fold, y * y, folds)
        sums = map(Sums, counts, totals, squares)
        tables = np.array([s.encoded(smoothing=s.smoothing(), **arguments) for s in sums])
        values[:, k] = tables[model, codes]
    return values


def as_feature(
    idea: Candidate, sample: Sample | None, linear: bool, dummies: bool = True, effects: np.ndarray | None = None
) -> Candidate:
    """A number is one already. Without a sample there is no target."""
    if not idea.is_category:
        return idea
    made = functools.partial(
        Candidate, idea.name, parents=[idea], about=idea.about, promise=idea.promise, tags={"in place"}
    )
    classes = sample.problem.classes if sample else 0
    by_target = sample is not None and classes <= MOST_CLASSES_ENCODED
    if idea.levels <= 2 and idea.values is not None and not idea.values.has_nulls():
        return made([Ordinal(idea.name, unseen=None)], values=pl.Series(idea.codes))
    counts = np.bincount(idea.codes)
    rank = np.argsort(np.argsort(-counts, kind="stable"))[idea.codes]
    if linear and ((dummies and idea.levels <= _MOST_DUMMIES) or not by_target):
        width = int(np.clip((counts >= 2).sum(), 1, _MOST_DUMMIES))
        step: Step = OneHot(idea.name, min_count=min(2, int(counts.max())), max_levels=_MOST_DUMMIES)
        return made([step], learn=lambda _: rank[:, None] == np.arange(width), width=width)
    if sample is None or not by_target or (idea.levels <= _MOST_DUMMIES and not linear):
        # Out-of-fold means would blur a few levels together, as each fold's differ a little. Codes don't.
        order = _order_by_target(idea, sample, effects) if sample else None
        if order is None or sample is None:
            step = Ordinal(idea.name, "count")
            return made([step], values=step.fit_transform({idea.name: idea.values})[idea.name].alias(""))
        name = sample.names.new(f"{idea.name}_rank")
        step = Ordinal(idea.name, order=order, unseen=None, about=_BY_TARGET, suffix=name[len(idea.name) :])
        values = step.fit_transform({idea.name: idea.values})[name].alias("")
        return Candidate(
            name, [step], [idea], values=values, about=f"{idea.about or idea.name}, ranked by the target", tags={"rank"}
        )
    arguments = target_arguments(idea.codes, sample, linear)
    learn = functools.partial(learn_target, sample, idea.codes, arguments)
    return made([TargetEncode(idea.name, **arguments)], learn=learn, width=sample.outcomes.shape[1])


def _order_by_target(idea: Candidate, sample: Sample, effects: np.ndarray | None) -> list[Any] | None:
    """Only where the levels differ beyond doubt, and only levels too large for one row to have placed them."""
    assert idea.values is not None
    counts, y = np.bincount(idea.codes), sample.outcomes - sample.outcomes.mean(axis=0)
    large = np.flatnonzero(counts >= _ROWS_TO_ORDER)
    means = np.array([np.bincount(idea.codes, column) for column in y.T]).T[large] / counts[large, None]
    freedom = (len(large) - 1) * max(y.shape[1] - 1, 1)
    explained = (counts[large, None] * means**2).sum() / (y.var(axis=0).mean() or np.inf)
    if counts[large].sum() < 0.9 * sample.rows or freedom < 1 or explained < freedom + 4 * np.sqrt(2 * freedom):
        return None
    along = means @ np.linalg.eigh(means.T @ means)[1][:, -1]  # with many classes, the way in which they differ most
    if effects is not None:
        along = (np.bincount(idea.codes, effects) / counts)[large]
    first_row = np.unique(idea.codes, return_index=True)[1]
    levels: list[Any] = idea.values.gather(first_row[large[np.argsort(along, kind="stable")]]).to_list()
    return levels


def ranked_by_target(category: Candidate, sample: Sample) -> Candidate:
    """For levels that are all large. The gate ranks them anew in each split."""
    assert category.values is not None
    codes, y = category.codes, sample.outcomes[:, 0]
    large = np.flatnonzero(np.bincount(codes) >= _ROWS_TO_ORDER)

    def order(rows: np.ndarray) -> np.ndarray:
        totals, counts = (np.bincount(codes[rows], w, category.levels)[large] for w in (y[rows] - y.mean(), None))
        return np.asarray(large[np.argsort(totals / (counts + 1), kind="stable")])

    def learn(split: Split) -> np.ndarray:
        rank = np.full(category.levels, np.nan)
        rank[order(split.learn)] = np.arange(len(large))
        return np.asarray(rank[codes, None])

    levels = category.values.gather(np.unique(codes, return_index=True)[1][order(np.arange(sample.rows))]).to_list()
    step = Ordinal(category.name, order=levels, unseen=None, about=_BY_TARGET)
    return Candidate(category.name, [step], [category], learn=learn, about=category.about, tags={"in place"})


def adjusted_effects(columns: Sequence[Candidate], sample: Sample) -> dict[Candidate, np.ndarray]:
    """For each category and row, its level's effect with all else equal.

    A level's plain mean can mislead: the finest grade of a good may mostly be sold in the smallest sizes.
    """
    if sample.rows < _ROWS_TO_ADJUST or sample.problem.classes > 2 or not any(x.is_category for x in columns):
        return {}
    columns = sorted(columns, key=lambda x: not x.is_category)[:80]
    model = Additive([x.values for x in columns if x.values is not None], sample.y, sample.problem.classes, sample.fold)
    fit = model.fit(np.ones((1, len(sample.trains_on)), bool), 10.0, log=True)
    return {columns[i]: model.term_values(fit, i)[:, 0, 0] for i in model.terms if columns[i].is_category}
