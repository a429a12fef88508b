"""A decision tree and forests, fitted by scikit-learn and saved as a table of their nodes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from featwright.models.base import (
    Checkpoint,
    Dataset,
    Fold,
    Hyperparameters,
    ModelFamily,
    Problem,
    as_float32,
    with_all_classes,
)
from featwright.models.losses import ALL_BUT_QUANTILE
from featwright.models.tree_model import TreeModel
from featwright.models.trees import Trees, float32_thresholds

_MAX_LEAVES = 2_000  # in one tree, which bounds the file's size
_PRIOR_ROWS = 0.1  # added to each leaf, so that no class has a probability of 0


def forest_model(estimator: Any, n_classes: int, prior: np.ndarray | None = None) -> TreeModel:
    """From a fitted tree or forest of scikit-learn. A leaf's probabilities are smoothed towards any `prior`."""
    trees = [part.tree_ for part in getattr(estimator, "estimators_", [estimator])]

    def field(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    value = field("value")[:, 0]
    if prior is not None:
        rows, counts = field("weighted_n_node_samples")[:, None], np.zeros((len(value), n_classes))
        counts[:, estimator.classes_] = value * rows
        value = (counts + _PRIOR_ROWS * prior) / (rows + _PRIOR_ROWS)
    elif n_classes:
        value = with_all_classes(value, estimator.classes_, n_classes)
    splits = field("feature"), float32_thresholds(field("threshold")), field("missing_go_to_left") == 0
    sizes, children = (
        [tree.node_count for tree in trees],
        np.column_stack([field("children_left"), field("children_right")]),
    )
    return TreeModel(Trees.joined(sizes, *splits, children, value / len(trees)), "identity")


def _fit(estimator: Any, data: Dataset, problem: Problem) -> TreeModel:
    classes = problem.classes
    prior = (np.bincount(data.y, data.weights, classes) + 1) / (data.total_weight + classes) if classes else None
    if problem.loss.log_link:  # a leaf's mean suits any deviance, and this criterion keeps it above 0
        estimator.set_params(criterion="poisson")
    return forest_model(estimator.fit(as_float32(data.X), data.y, data.weights), classes, prior)


class DecisionTree(ModelFamily):
    name = "tree"
    title = "a decision tree"
    saved_as = TreeModel
    path = "max_depth"
    portable = True
    losses = ALL_BUT_QUANTILE

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"min_samples_leaf": int(np.clip(np.sqrt(rows) / 4, 2, 50))}

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> TreeModel:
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
    saved_as = TreeModel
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

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> TreeModel:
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
