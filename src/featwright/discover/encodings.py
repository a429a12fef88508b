"""Categories and keys as features that a model can take."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, from_step, same
from featwright.discover.sample import SearchSample
from featwright.fitting.splits import RowSplit
from featwright.models.base import weights_of
from featwright.steps import OneHot, Ordinal, TargetEncode
from featwright.steps.target import Sums
from featwright.steps.target_rank import TargetRank, adjusted_effects, target_order

Crossing = tuple[Candidate, ...]  # one key, or several that are used as one


def crossed(keys: Crossing, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A code for each row's combination of levels."""
    codes, size = keys[0].codes[rows], keys[0].levels
    for key in keys[1:]:
        codes, size = codes * key.levels + key.codes[rows], size * key.levels
        if size > 4 * len(codes):  # renumbered, or counting them would fill the memory
            levels, codes = np.unique(codes, return_inverse=True)
            size = len(levels)
    return codes


def as_features(
    columns: Sequence[Candidate], sample: SearchSample | None, linear: bool, adjust_for: Sequence[Candidate] = ()
) -> list[Candidate]:
    """Categories encoded, and numbers as they are. Without a sample there is no target."""
    categories, dummies = sorted((x for x in columns if x.is_category), key=lambda x: x.levels), 0
    encoded: dict[Candidate, Candidate] = {}
    if sample and not linear:
        rankable = [x for x in columns if x.is_category and _is_worth_ranking(x, sample)]
        encoded = ranks(rankable, sample, adjust_for)
    for x in categories:
        dummies += x.levels - 1
        encoded[x] = encoded.get(x) or _encoded(x, sample, linear, dummies <= th.MAX_DUMMIES)
    return [encoded.get(x, x) for x in columns]


def _encoded(x: Candidate, sample: SearchSample | None, linear: bool, room_for_dummies: bool) -> Candidate:
    if _is_binary(x):
        return from_step(x.name, Ordinal(x.name, unseen=None, min_count=th.MIN_COUNT), [x], x.about)
    if sample and sample.can_target_encode and (x.levels > th.FEW_LEVELS or (linear and not room_for_dummies)):
        return target_encoding((x,), sample, linear)
    if not linear:
        return from_step(
            x.name, Ordinal(x.name, "count", min_count=th.MIN_COUNT), [x], f"{x.phrase}, numbered by frequency"
        )
    step = OneHot(x.name, min_count=th.MIN_COUNT, max_levels=th.FEW_LEVELS)
    dummies = step.fit_transform({x.name: x.series}).to_numpy().reshape(len(x.codes), -1)
    return Candidate(x.name, [step], [x], refit=lambda _: dummies, width=dummies.shape[1], about=x.about)


def _is_binary(x: Candidate) -> bool:
    return x.levels <= 2 and not x.has_nulls


def target_encoding(keys: Crossing, sample: SearchSample, linear: bool, name: str | None = None) -> Candidate:
    """In place of the one key, unless it is given a name."""
    codes, classes = crossed(keys), sample.problem.classes
    step = TargetEncode(
        [key.name for key in keys] if name else keys[0].name,
        "log_odds" if classes else "mean",
        min_count=th.MIN_COUNT,
        round_to=th.LOG_ODDS_STEP if classes and not linear else 0,
        cross=bool(name),
        name=name,
    )
    refit = functools.partial(_target_encoded, step, codes, sample)
    about = f"{sample.outcome} among training rows with {same(keys)}{', in log odds' * bool(classes)}"
    return Candidate(name or keys[0].name, [step], keys, refit=refit, width=sample.problem.outputs, about=about)


def _target_encoded(step: TargetEncode, codes: np.ndarray, sample: SearchSample, split: RowSplit) -> np.ndarray:
    """What the step gives when fitted on the split, from its own `Sums` but without the cost of a recipe."""
    codes = np.unique(codes, return_inverse=True)[1] if codes.max() > len(codes) else codes
    fold, (uses, fit) = sample.folds.of_row, sample.inner_folds(split)
    folds, size = uses.shape[1], int(codes.max()) + 1

    cell, shape = fold * size + codes, (folds, size)
    weights, values = sample.weights, np.empty(sample.outcomes.shape)

    def totals(of: np.ndarray | None) -> np.ndarray:
        return np.asarray(uses @ np.bincount(cell, of, folds * size).reshape(shape).astype(float))

    rows, min_counts = totals(None), [1 if sample.folds.forward else th.MIN_COUNT] * (len(uses) - 1) + [th.MIN_COUNT]
    counts = rows if weights is None else totals(weights)
    for k, y in enumerate(sample.outcomes.T):
        weighted = y if weights is None else y * weights
        sums = map(Sums, counts, totals(weighted), uses @ np.bincount(fold, weighted * y, folds), rows)
        tables = np.array(
            [s.encoded(step.method, s.smoothing(), n, step.round_to) for s, n in zip(sums, min_counts, strict=True)]
        )
        values[:, k] = tables[fit, codes]
    return values


def _is_worth_ranking(x: Candidate, sample: SearchSample) -> bool:
    """Few levels, which are large and differ beyond doubt, by a chi-square test. Out-of-fold means would blur them."""
    if _is_binary(x) or (x.levels > th.FEW_LEVELS and sample.can_target_encode):
        return False
    counts, y = np.bincount(x.codes), sample.outcomes - sample.outcomes.mean(axis=0)
    large = counts >= th.MIN_RANKED_ROWS
    freedom = (large.sum() - 1) * max(y.shape[1] - 1, 1)
    if counts[large].sum() < th.MIN_RANKED_SHARE * sample.rows or freedom < 1:
        return False
    between = sum((np.bincount(x.codes, column) ** 2 / counts)[large].sum() for column in y.T)
    return bool(between / (y.var(axis=0).mean() or np.inf) >= freedom + th.BEYOND_DOUBT_Z * np.sqrt(2 * freedom))


def ranks(
    categories: Sequence[Candidate], sample: SearchSample, adjust_for: Sequence[Candidate] = (), in_place: bool = False
) -> dict[Candidate, Candidate]:
    """What TargetRank gives on the whole sample and on each split. All of those fits share one additive model."""
    fits, fold, count = [None, *sample.splits], sample.folds.of_row, len(categories)
    effects = [sample.outcomes[:, None].repeat(len(fits), axis=1)] * count
    if categories and adjust_for:
        uses = np.array([np.ones(len(sample.folds.trains_on), bool), *map(sample.training_folds, sample.splits)])
        columns = [x.series for x in dict.fromkeys([*categories, *adjust_for])]
        effects = adjusted_effects(columns, count, sample.y, sample.problem.classes, fold, uses, sample.weights)

    def ranked(x: Candidate, effect: np.ndarray, split: RowSplit | None) -> np.ndarray:
        rows = slice(None) if split is None else split.train
        own, weights = effect[rows, fits.index(split)], weights_of(sample.weights, rows)
        order = target_order(pl.Series(x.codes[rows]), own, th.MIN_RANKED_ROWS, weights)
        rank = np.full(x.levels, np.nan)
        rank[order.to_numpy()] = np.arange(len(order))
        return np.asarray(rank[x.codes, None])

    def candidate(x: Candidate, effect: np.ndarray) -> Candidate:
        name, refit = x.name if in_place else sample.names.new(f"{x.name}_rank"), functools.partial(ranked, x, effect)
        step = TargetRank(x.name, min_count=th.MIN_RANKED_ROWS, suffix=name[len(x.name) :] or None)
        step.adjust_for = [other.name for other in adjust_for] or None
        values = pl.Series(refit(None)[:, 0], nan_to_null=True)
        about = f"{x.phrase}, numbered in the order of its effect on {sample.target.name}"
        rank = Candidate(name, [step], [x], values=values, refit=refit, about=about, kind=Derived.RANK)
        return replace(rank, also_needs=adjust_for)

    return dict(zip(categories, map(candidate, categories, effects), strict=True))
