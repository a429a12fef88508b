"""A decision tree and forests, fitted by scikit-learn and saved as a table of their nodes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from featwright.expr import Expr
from featwright.models.base import (
    Checkpoint,
    Dataset,
    Fold,
    Hyperparameters,
    Model,
    ModelFamily,
    Problem,
    as_float32,
    pack_arrays,
    unpack_arrays,
    with_all_classes,
)
from featwright.models.losses import ALL_BUT_QUANTILE
from featwright.models.sql import Tree, float32_thresholds, sum_of_trees
from featwright.models.tree_checks import check_nodes
from featwright.plan.checks import need

if TYPE_CHECKING:
    import optuna

_MAX_LEAVES = 2_000  # in one tree, which bounds the file's size
_PRIOR_ROWS = 0.1  # added to each leaf, so that no class has a probability of 0
_MAX_TREES = 10_000  # in a saved forest, whose trees are all walked at once
# The arrays of the file, in the order of the fields, with the kind of number that each holds.
_ARRAYS = {"roots": "i", "feature": "i", "threshold": "f", "gap_side": "b", "children": "i", "value": "f"}


@dataclass(frozen=True)
class ForestModel(Model):
    """The mean of its trees. A leaf is its own child on both sides, and any other node comes before its children."""

    format: ClassVar[str] = "npz"
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # above it, a row goes to the second child
    missing_side: np.ndarray  # the child that a missing value goes to
    children: np.ndarray  # (nodes, 2)
    value: np.ndarray  # (nodes, outputs)

    @classmethod
    def of(cls, estimator: Any, n_classes: int, prior: np.ndarray | None = None) -> Self:
        """From a fitted tree or forest of scikit-learn. A leaf's probabilities are smoothed towards any `prior`."""
        trees = [part.tree_ for part in getattr(estimator, "estimators_", [estimator])]

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = [tree.node_count for tree in trees]
        roots, leaf = np.cumsum([0, *sizes[:-1]]), joined("children_left") < 0
        children = np.column_stack([joined("children_left"), joined("children_right")]) + roots.repeat(sizes)[:, None]
        children[leaf] = np.flatnonzero(leaf)[:, None]
        value = joined("value")[:, 0]
        if prior is not None:
            rows, counts = joined("weighted_n_node_samples")[:, None], np.zeros((len(leaf), n_classes))
            counts[:, estimator.classes_] = value * rows
            value = (counts + _PRIOR_ROWS * prior) / (rows + _PRIOR_ROWS)
        elif n_classes:
            value = with_all_classes(value, estimator.classes_, n_classes)
        splits = joined("feature").clip(0), joined("threshold"), joined("missing_go_to_left") == 0
        return cls(roots, *splits, children, np.where(leaf[:, None], value, 0))

    def predict(self, X: np.ndarray) -> np.ndarray:
        means: np.ndarray = self.value[self._leaves(as_float32(X))].mean(axis=0)
        return means[:, 0] if means.shape[1] == 1 else means

    def _leaves(self, X: np.ndarray) -> np.ndarray:
        """The leaf of each tree and row. All trees descend together, and rows drop out as they reach a leaf."""
        leaves = self.roots.repeat(len(X))
        moving, start = np.arange(len(leaves)), np.tile(np.arange(len(X)) * X.shape[1], len(self.roots))
        node, cells, children, any_missing = leaves, X.ravel(), self.children.ravel(), np.isnan(X).any()
        while len(node):
            before = node
            for _ in range(3):
                values = cells[start + self.feature[node]]
                side = values > self.threshold[node]
                node = children[2 * node + (side | np.isnan(values) & self.missing_side[node] if any_missing else side)]
            still = node > before
            leaves[moving] = node
            moving, start, node = moving[still], start[still], node[still]
        return leaves.reshape(len(self.roots), len(X))

    def to_bytes(self) -> bytes:
        return pack_arrays(dict(zip(_ARRAYS, vars(self).values(), strict=True)))

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        arrays = unpack_arrays(data)
        forest = cls(*(arrays[name] for name in _ARRAYS))
        trees, nodes = min(len(forest.roots), _MAX_TREES), len(forest.feature)
        shapes = [(trees,), (nodes,), (nodes,), (nodes,), (nodes, 2), (nodes, max(n_classes, 1))]
        found = [(array.dtype.kind, array.shape) for array in vars(forest).values()]
        need(found == list(zip(_ARRAYS.values(), shapes, strict=True)), "a forest's parts don't fit together")
        own = np.arange(nodes)[:, None]
        leaf = (forest.children == own).all(axis=1, keepdims=True)
        need(bool((leaf | (forest.children > own)).all()), "a tree's branches meet or go round")
        check_nodes(forest.roots, np.where(leaf, -1, forest.children), forest.feature, n_features)
        return forest

    def to_sql(self, features: Sequence[Expr]) -> list[Expr]:
        nearest = self.threshold.clip(-3e38, 3e38).astype(np.float32)
        highest = np.where(nearest > self.threshold, np.nextafter(nearest, np.float32(-math.inf)), nearest)
        left, right = np.where(self.children == np.arange(len(highest))[:, None], -1, self.children).T.tolist()
        nodes = self.feature.tolist(), float32_thresholds(highest), (~self.missing_side).tolist(), left, right
        max_value, roots = float(np.abs(self.value).max()), self.roots.tolist()
        return [
            sum_of_trees([Tree(*nodes, values, max_value, root) for root in roots], features) / len(roots)
            for values in self.value.T.tolist()
        ]


def _fit(estimator: Any, data: Dataset, problem: Problem) -> ForestModel:
    classes = problem.classes
    prior = (np.bincount(data.y, data.weights, classes) + 1) / (data.total_weight + classes) if classes else None
    if problem.loss.log_link:  # a leaf's mean suits any deviance, and this criterion keeps it above 0
        estimator.set_params(criterion="poisson")
    return ForestModel.of(estimator.fit(as_float32(data.X), data.y, data.weights), classes, prior)


class DecisionTree(ModelFamily):
    name = "tree"
    title = "a decision tree"
    saved_as = ForestModel
    path = "max_depth"
    portable = True
    losses = ALL_BUT_QUANTILE

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"min_samples_leaf": int(np.clip(np.sqrt(rows) / 4, 2, 50))}

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> ForestModel:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        tree = (DecisionTreeClassifier if problem.classes else DecisionTreeRegressor)(random_state=problem.seed)
        return _fit(tree.set_params(**settings), data, problem)

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        for depth in (3, 5, 9):
            yield Checkpoint.of(
                {"max_depth": depth}, self.fit(fold.train, problem, {**settings, "max_depth": depth}), fold
            )


class RandomForest(ModelFamily):
    name = "forest"
    max_rows = 100_000
    title = "a random forest"
    saved_as = ForestModel
    cost = 2
    losses = ALL_BUT_QUANTILE
    _estimator = "RandomForest"

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {
            "n_estimators": 60 if rows < 2_000 else 40,
            "max_features": "sqrt",
            "min_samples_leaf": 3 if problem.classes else 2,
            "max_depth": None,
            "max_samples": min(1.0, round(5_000 / rows, 2)) or 0.01,
        }

    def suggest(self, trial: optuna.Trial) -> Hyperparameters:
        return {
            "max_features": trial.suggest_float("max_features", 0.1, 0.7),
            "min_samples_leaf": trial.suggest_int("min_samples_leaf", 2, 20, log=True),
        }

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> ForestModel:
        from sklearn import ensemble

        estimator = getattr(ensemble, self._estimator + ("Classifier" if problem.classes else "Regressor"))
        forest = estimator(**settings, max_leaf_nodes=_MAX_LEAVES, n_jobs=problem.threads, random_state=problem.seed)
        return _fit(forest, data, problem)


class ExtraTrees(RandomForest):
    name = "extra_trees"
    title = "extremely randomised trees"
    _estimator = "ExtraTrees"

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return super().defaults(rows, columns, problem) | {"max_features": 0.3, "max_samples": None}
