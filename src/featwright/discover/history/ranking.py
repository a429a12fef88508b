"""Candidates ranked by boosted trees: by what their splits gain on training rows, and on validation rows.

A split's gain on training rows favours columns that only tell rows or periods apart. On later rows, or those of other
groups, such a split gains nothing or does harm.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from featwright.discover import thresholds as model_th
from featwright.discover.candidates import Candidate, Derived
from featwright.discover.cross_validation import CrossValidator
from featwright.discover.history import thresholds as th
from featwright.fitting.splits import RowSplit
from featwright.models import Dataset, Fold, Problem
from featwright.threads import in_parallel


class Gains(NamedTuple):
    """Shares of a constant prediction's loss."""

    train: float
    validation: float
    variance: float  # of the gain on validation rows

    @property
    def score(self) -> float:
        return (1 - th.VALIDATION_WEIGHT) * self.train + th.VALIDATION_WEIGHT * self.validation

    @property
    def is_significant(self) -> bool:
        return bool(self.validation > th.MIN_FEATURE_Z * self.variance**0.5)


class Ranker:
    def __init__(self, validator: CrossValidator, splits: int) -> None:
        sample = validator.sample
        self._validator, self._problem = validator, sample.problem
        chosen = sample.splits if sample.is_small else sample.splits[-splits:]
        self._splits = [_with_embargo(split, sample.periods) for split in chosen]

    def gains(self, features: Sequence[Candidate]) -> dict[Candidate, Gains]:
        # Ranks of frequent categories can be refitted only on the sample's own splits, and hardly differ between them.
        fixed = [replace(x, refit=None) if x.kind is Derived.RANK else x for x in features]
        found = in_parallel(lambda split: _gains(self._validator.fold(fixed, split), self._problem), self._splits)
        gains, ends = np.mean(found, axis=0), np.cumsum([x.width for x in features])
        gains[2] /= len(found)
        return {x: Gains(*gains[:, end - x.width : end].sum(axis=1)) for x, end in zip(features, ends, strict=True)}


def _with_embargo(split: RowSplit, periods: np.ndarray | None) -> RowSplit:
    """Without the latest period of training, whose targets may cover the same days as those that are validated."""
    if periods is None or len(spans := np.unique(periods[split.train])) <= 2:
        return split
    return RowSplit(split.train[periods[split.train] < spans[-1]], split.validation)


def diverse(scores: Mapping[Candidate, float], count: int) -> list[Candidate]:
    """The best, each discounted by its likeness to a better one. Trees share a gain among all who could make it."""
    features = list(scores)
    columns = {i: x.numbers for i, x in enumerate(features) if x.values is not None and not x.is_category}
    unexplained = np.ones((len(features), len(features)))
    if columns:
        ranks = rank_scores(list(columns.values()))
        unexplained[np.ix_(list(columns), list(columns))] = (1 - (ranks @ ranks.T) ** 2).clip(1e-6)
    own, discount, order = np.array(list(scores.values())), np.ones(len(features)), list[int]()
    for _ in range(min(count, len(features))):
        order.append(best := int(np.argmax(own * discount)))
        own[best], discount = -np.inf, np.minimum(discount, unexplained[best])
    return [features[i] for i in order]


def _gains(fold: Fold, problem: Problem) -> np.ndarray:
    """(3, columns): the fields of `Gains`."""
    train, validation, start = fold.train, fold.validation, _start(fold.train.y, problem)
    booster = _boosted(fold, problem, start)
    rounds, outputs, rate = booster.current_iteration(), problem.outputs, th.TREES["learning_rate"]
    leaves = booster.predict(validation.X, num_iteration=rounds, pred_leaf=True, num_threads=1)
    y_true = np.eye(problem.classes)[validation.y][:, -outputs:] if problem.classes else validation.y[:, None]
    scores, by_row = np.tile(start, (len(validation), 1)), np.zeros(validation.X.shape[::-1])
    for i, tree in enumerate(booster.dump_model(num_iteration=rounds)["tree_info"]):
        leaf, output = np.reshape(leaves, (len(validation), -1))[:, i], i % outputs
        values, steps = np.zeros(tree["num_leaves"]), np.zeros((len(by_row), tree["num_leaves"]))
        _walk(tree["tree_structure"], [], values, steps)
        scores[:, output] += values[leaf] / 2  # the residuals half-way give the change in loss to the second order
        residuals = (y_true - _predicted(scores, problem))[:, output]
        scores[:, output] += values[leaf] / 2
        for column in np.flatnonzero(steps.any(axis=1)):
            by_row[column] += steps[column].take(leaf) * residuals
    if validation.weights is not None:
        by_row *= validation.weights
    if problem.classes:
        prior = (np.bincount(train.y, minlength=problem.classes) + 0.5) / (len(train) + problem.classes / 2)
        loss = -float(prior @ np.log(prior))
    else:
        loss = float(train.y.var()) / 2 or 1
    on_train = booster.feature_importance("gain", rounds) * (rate - rate**2 / 2) / len(train)
    return np.array([on_train / loss, by_row.mean(axis=1) / loss, by_row.var(axis=1) / len(validation) / loss**2])


def _boosted(fold: Fold, problem: Problem, start: np.ndarray) -> Any:
    """From `start`, which LightGBM would otherwise fold into the first tree's values."""
    import lightgbm

    parameters: dict[str, Any] = {
        **th.TREES,
        "objective": problem.task,
        "num_class": problem.outputs,
        "min_data_in_leaf": int(np.clip(len(fold.train) // model_th.LEAVES_PER_TABLE, *model_th.LEAF_ROWS)),
        "bin_construct_sample_cnt": model_th.BINNING_ROWS,
        "early_stopping_round": th.PATIENCE,
        "seed": problem.seed,
    } | {"enable_bundle": False, "num_threads": 1, "force_col_wise": True, "verbose": -1}

    def dataset(data: Dataset, reference: Any = None) -> Any:
        scores = np.tile(start, (len(data), 1)).squeeze(-1 if problem.outputs == 1 else ())
        return lightgbm.Dataset(data.X, data.y, reference, data.weights, init_score=scores, params=parameters)

    train, rounds = dataset(fold.train), max(2 * th.MAX_TREES // (problem.outputs + 1), th.MIN_ROUNDS)
    return lightgbm.train(parameters, train, rounds, [dataset(fold.validation, train)], keep_training_booster=True)


def _start(y: np.ndarray, problem: Problem) -> np.ndarray:
    """The raw scores of a constant prediction."""
    if not problem.classes:
        return np.array([y.mean()])
    logs = np.log(np.bincount(y, minlength=problem.classes) + 0.5)
    return np.asarray(logs - logs[0])[-problem.outputs :]


def _predicted(scores: np.ndarray, problem: Problem) -> np.ndarray:
    if not problem.classes:
        return scores
    odds = np.exp(scores)
    return np.asarray(odds / (odds.sum(axis=1, keepdims=True) + (problem.classes == 2)))


def _walk(node: dict[str, Any], path: list[tuple[int, float]], values: np.ndarray, steps: np.ndarray) -> None:
    """Fills in each leaf's value, and how far each column's splits moved the prediction on the way to it."""
    if "leaf_value" in node:
        leaf = node.get("leaf_index", 0)
        values[leaf] = node["leaf_value"]
        for column, step in path:
            steps[column, leaf] += step
        return
    for child in (node["left_child"], node["right_child"]):
        step = child.get("leaf_value", child.get("internal_value")) - node["internal_value"]
        _walk(child, [*path, (node["split_feature"], step)], values, steps)


def rank_scores(columns: Sequence[np.ndarray]) -> np.ndarray:
    """(columns, rows) of ranks on a few rows, scaled so that the product of two is their correlation."""
    from scipy.stats import rankdata

    rows = np.random.default_rng(0).permutation(len(columns[0]))[: th.SIMILARITY_ROWS]
    ranks = rankdata(np.nan_to_num([column[rows] for column in columns], nan=-np.inf), axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    return np.asarray(ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9), np.float32)
