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
from featwright.fitting.splits import Split
from featwright.models import Fold, Problem
from featwright.threads import in_parallel


class Gains(NamedTuple):
    """Shares of a constant prediction's loss."""

    train: float
    validation: float

    @property
    def score(self) -> float:
        return (1 - th.VALIDATION_WEIGHT) * self.train + th.VALIDATION_WEIGHT * self.validation


class Ranker:
    def __init__(self, validator: CrossValidator, splits: int) -> None:
        sample = validator.sample
        self._validator, self._problem = validator, sample.problem
        chosen = sample.splits if sample.is_small else sample.splits[-splits:]
        self._splits = [_with_embargo(split, sample.periods) for split in chosen]

    def gains(self, features: Sequence[Candidate]) -> dict[Candidate, Gains]:
        # Ranks of large levels can be refitted only on the sample's own splits, and hardly differ between them.
        fixed = [replace(x, refit=None) if x.kind is Derived.RANK else x for x in features]
        found = in_parallel(lambda split: _gains(self._validator.fold(fixed, split), self._problem), self._splits)
        gains, ends = np.mean(found, axis=0), np.cumsum([x.width for x in features])
        return {x: Gains(*gains[:, end - x.width : end].sum(axis=1)) for x, end in zip(features, ends, strict=True)}


def _with_embargo(split: Split, periods: np.ndarray | None) -> Split:
    """Without the latest period of training, whose targets may cover the same days as those that are validated."""
    if periods is None or len(spans := np.unique(periods[split.train])) <= 2:
        return split
    return Split(split.train[periods[split.train] < spans[-1]], split.validation)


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
    """(2, columns): on the training rows and on the validation rows."""
    import lightgbm

    train, validation, outputs = fold.train, fold.validation, problem.outputs
    leaf_rows = int(np.clip(len(train) // model_th.LEAVES_PER_TABLE, *model_th.LEAF_ROWS))
    parameters: dict[str, Any] = (
        th.TREES
        | {
            "objective": problem.task,
            "num_class": outputs,
            "min_data_in_leaf": leaf_rows,
            "bin_construct_sample_cnt": model_th.BINNING_ROWS,
            "seed": problem.seed,
            "early_stopping_round": th.PATIENCE,
            "boost_from_average": False,
        }
        | {"enable_bundle": False, "num_threads": 1, "force_col_wise": True, "verbose": -1}
    )
    start = _start(train.y, problem)
    data = lightgbm.Dataset(
        train.X, train.y, weight=train.weights, init_score=np.tile(start, (len(train), 1)).squeeze(), params=parameters
    )
    scores = np.tile(start, (len(validation), 1))
    held = data.create_valid(
        validation.X, validation.y, weight=validation.weights, init_score=scores.squeeze(-1 if outputs == 1 else ())
    )
    booster = lightgbm.train(
        parameters, data, max(2 * th.MAX_TREES // (outputs + 1), th.MIN_ROUNDS), [held], keep_training_booster=True
    )
    rounds = booster.current_iteration()
    leaves = np.asarray(booster.predict(validation.X, num_iteration=rounds, pred_leaf=True, num_threads=1))
    leaves = leaves.reshape(len(validation), -1)
    y_true = np.eye(problem.classes)[validation.y][:, -outputs:] if problem.classes else validation.y[:, None]
    gains, weights = np.zeros((2, train.X.shape[1])), 1 if validation.weights is None else validation.weights
    for i, tree in enumerate(booster.dump_model(num_iteration=rounds)["tree_info"]):
        values, output = np.zeros(tree["num_leaves"]), i % outputs
        _leaf_values(tree["tree_structure"], values)
        change = values[leaves[:, i]]
        scores[:, output] += change / 2  # the residuals half-way give the change in loss to the second order
        residuals = (y_true - _predicted(scores, problem))[:, output] * weights
        scores[:, output] += change / 2
        _credit(tree["tree_structure"], np.bincount(leaves[:, i], residuals, len(values)) / len(validation), gains[1])
    rate = th.TREES["learning_rate"]
    gains[0] = booster.feature_importance("gain", rounds) * (rate - rate**2 / 2) / len(train)
    if not problem.classes:
        return np.asarray(gains / (train.y.var() / 2 or 1))
    prior = (np.bincount(train.y, minlength=problem.classes) + 0.5) / (len(train) + problem.classes / 2)
    return np.asarray(gains / -(prior @ np.log(prior)))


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


def _leaf_values(node: dict[str, Any], values: np.ndarray) -> None:
    if "leaf_value" in node:
        values[node.get("leaf_index", 0)] = node["leaf_value"]
    else:
        _leaf_values(node["left_child"], values)
        _leaf_values(node["right_child"], values)


def _credit(node: dict[str, Any], residuals: np.ndarray, gains: np.ndarray) -> tuple[float, float]:
    """Adds what each split below the node gains to its column. Returns the node's value and its total residual."""
    if "leaf_value" in node:
        return node["leaf_value"], residuals[node.get("leaf_index", 0)]
    children = [_credit(node[side], residuals, gains) for side in ("left_child", "right_child")]
    gains[node["split_feature"]] += sum((value - node["internal_value"]) * total for value, total in children)
    return node["internal_value"], sum(total for _, total in children)


def rank_scores(columns: Sequence[np.ndarray]) -> np.ndarray:
    """(columns, rows) of ranks on a few rows, scaled so that the product of two is their correlation."""
    from scipy.stats import rankdata

    rows = np.random.default_rng(0).permutation(len(columns[0]))[: th.SIMILARITY_ROWS]
    ranks = rankdata(np.nan_to_num([column[rows] for column in columns], nan=-np.inf), axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    return np.asarray(ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9), np.float32)
