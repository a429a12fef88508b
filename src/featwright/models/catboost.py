"""Gradient-boosted oblivious trees by CatBoost, in which all the splits at one depth make the same test."""

from __future__ import annotations

import functools
import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from featwright.models.base import Checkpoint, Dataset, Fold, Hyperparameters, Problem, as_float32
from featwright.models.boosting import MANY_COLUMNS, MAX_ROUNDS, Boosting
from featwright.models.tree_model import TreeModel, link_of, linked
from featwright.models.trees import LEAF, Trees, float32_thresholds

if TYPE_CHECKING:
    import catboost

# By loss, or by task for classes.
_OBJECTIVES = {
    "binary": "Logloss",
    "multiclass": "MultiClass",
    "squared": "RMSE",
    "absolute": "MAE",
    "quantile": "Quantile:alpha={level}",
    "poisson": "Poisson",
    "tweedie": "Tweedie:variance_power={power}",
}
# Each call of CatBoost costs as much as several trees, so its checkpoints are further apart than other boosters'.
_FEWEST_ROUNDS, _GROWTH = 25, 0.3
_UNSEEN_CLASS_ROWS = 0.1  # so that no class starts with a probability of 0


class CatBoost(Boosting):
    """It takes the same features as the other models, in which categories are already encoded out of fold.

    Its own statistics of raw categories are not used. Beside those features they cut a blend's test loss by only
    0.2%, which was within the noise between shuffles, at two to five times the training time.
    """

    name = "catboost"
    title = "boosted trees (CatBoost)"
    saved_as = TreeModel
    extra = "catboost"
    patience = 1
    losses = ("squared", "absolute", "quantile", "poisson", "tweedie")

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {
            "learning_rate": 0.1,
            "depth": 4 if problem.has_many_classes else 6,
            "l2_leaf_reg": 3.0,
            "random_strength": 1.0,
            "rsm": 0.3,
            "leaf_estimation_iterations": 1,
            "border_count": 32 if columns > MANY_COLUMNS else 128,
        }

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> TreeModel:
        booster = _Booster(data, problem, settings)
        booster.grow(settings["rounds"])
        return booster.model(len(booster.stages))

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        booster, X = _Booster(fold.train, problem, settings), as_float32(fold.validation.X)
        scores = np.tile(booster.intercept, (len(X), 1))
        while (rounds := max(_FEWEST_ROUNDS, int(_GROWTH * booster.rounds))) + booster.rounds <= MAX_ROUNDS:
            if booster.grow(rounds):
                scores[:, booster.outputs] += booster.last_scores(X)
            predict = functools.partial(booster.predict, len(booster.stages))
            yield Checkpoint({"rounds": booster.rounds}, linked(scores, link_of(problem)), predict)


class _Booster:
    """CatBoost can't add trees to a model, so each stage is a model of its own that starts from the scores so far."""

    def __init__(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> None:
        import catboost

        self.problem, self.rounds, self.X = problem, 0, as_float32(data.X)
        self.stages: list[catboost.CatBoost] = []
        self.intercept = _intercept(data, problem)
        # The scores that the trees add to. CatBoost only knows the classes that have a row.
        self.outputs: np.ndarray = np.unique(data.y) if problem.classes > 2 else np.zeros(1, int)
        y = np.searchsorted(self.outputs, data.y) if problem.classes > 2 else data.y
        self.scores = np.tile(self.intercept[self.outputs], (len(data), 1))
        self.parameters = _parameters(data, problem, settings)
        self.pool = catboost.Pool(self.X, y, weight=data.weights, thread_count=problem.threads)
        # CatBoost refuses a constant target, and features that are all constant.
        self.can_learn = np.ptp(y.astype(np.float32)) > 0 and _any_varies(self.X)
        if self.can_learn:
            self.pool.quantize(border_count=self.parameters.pop("border_count"), random_seed=problem.seed)

    def grow(self, rounds: int) -> bool:
        """Add a stage of so many trees, and return whether there was anything to learn."""
        import catboost

        if self.can_learn:
            if self.stages:
                self.scores += self.last_scores(self.X)
            # Within one fit, CatBoost lets the noise in its choice of splits fade in this way.
            fading = math.exp(-self.rounds * self.parameters["learning_rate"])
            noise = self.parameters["random_strength"] * len(self.X) * fading / (1 + len(self.X) * fading)
            own = {"iterations": rounds, "random_seed": self.problem.seed + self.rounds, "random_strength": noise}
            self.stages.append(catboost.CatBoost(self.parameters | own).fit(self.pool.set_baseline(self.scores)))
        self.rounds += rounds
        return bool(self.can_learn)

    def last_scores(self, X: np.ndarray) -> np.ndarray:
        """What the last stage adds."""
        return np.reshape(self.stages[-1].predict(X, thread_count=self.problem.threads), (len(X), -1))

    def predict(self, stages: int, X: np.ndarray) -> np.ndarray:
        return self.model(stages).predict(X)

    def model(self, stages: int) -> TreeModel:
        """The intercept, as a tree with no split, and the trees of the first so many stages."""
        tests: list[Sequence[Any]] = [[]]
        leaves = [self.intercept[None]]
        for tree in (tree for stage in self.stages[:stages] for tree in _exported(stage)):
            tests.append([(split["float_feature_index"], split["border"]) for split in reversed(tree["splits"] or [])])
            leaves.append(np.zeros((2 ** len(tests[-1]), len(self.intercept))))
            leaves[-1][:, self.outputs] = np.reshape(tree["leaf_values"], (-1, len(self.outputs)))
        return TreeModel(_as_trees(tests, np.concatenate(leaves)).pruned(), link_of(self.problem))


def _intercept(data: Dataset, problem: Problem) -> np.ndarray:
    """The best constant scores."""
    if problem.classes:
        rows = np.maximum(np.bincount(data.y, data.weights, problem.classes), _UNSEEN_CLASS_ROWS)
        return np.asarray(np.log(rows[1:] / rows[0] if problem.classes == 2 else rows / rows.sum()))
    constant = np.array([problem.loss.best_constant(data.y, data.weights)])
    return np.log(constant) if problem.loss.log_link else constant


def _any_varies(X: np.ndarray) -> bool:
    return bool(((X[0] != X) & ~(np.isnan(X) & np.isnan(X[0]))).any())


def _parameters(data: Dataset, problem: Problem, settings: Hyperparameters) -> dict[str, Any]:
    objective = _OBJECTIVES[problem.task if problem.classes else problem.loss.name]
    return {name: value for name, value in settings.items() if name != "rounds"} | {
        "loss_function": objective.format(**vars(problem.loss)),
        **({"monotone_constraints": data.directions(problem)} if any(data.monotone) else {}),
        "model_shrink_rate": 0,  # constraints would switch it on, and it can't shrink earlier stages
        "boosting_type": "Plain",
        "boost_from_average": False,
        "nan_mode": "Min",
        "metric_period": MAX_ROUNDS,  # its own training loss is not used
        "thread_count": problem.threads,
        "allow_writing_files": False,
        "logging_level": "Silent",
    }


def _exported(stage: catboost.CatBoost) -> list[dict[str, Any]]:
    """CatBoost gives its exact thresholds in a file only."""
    with tempfile.TemporaryDirectory() as folder:
        stage.save_model(str(path := Path(folder, "model.json")), "json")
        return list(json.loads(path.read_bytes())["oblivious_trees"])


def _as_trees(tests: Sequence[Sequence[tuple[int, float]]], leaves: np.ndarray) -> Trees:
    """From each tree's feature and threshold at each depth, and all leaves' values from left to right."""
    depths = np.array([len(own) for own in tests])
    sizes = 2 ** (depths + 1) - 1
    node = np.concatenate([np.arange(size) for size in sizes])  # the children of node i are 2i + 1 and 2i + 2
    depth = np.log2(node + 1).astype(int)
    leaf = depth == depths.repeat(sizes)
    feature, threshold = np.array([*(test for own in tests for test in own), (0, 0.0)]).T
    test = (np.cumsum(depths) - depths).repeat(sizes) + depth
    value = np.zeros((len(node), leaves.shape[1]))
    value[leaf] = leaves
    children = np.where(leaf[:, None], LEAF, 2 * node[:, None] + [1, 2])
    splits = feature.astype(int)[test], float32_thresholds(threshold)[test], np.zeros(len(node), bool)
    return Trees.joined(sizes, *splits, children, value)
