"""A decision tree and forests, fitted by scikit-learn and kept as a table of their nodes."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from featwright.models.base import Dataset, Family, Fold, Hyperparameters, Problem, Stage, as_float32, stage

if TYPE_CHECKING:
    import optuna

_MOST_LEAVES = 2_000  # in one tree, which bounds the file's size
_PRIOR_ROWS = 0.1  # added to each leaf, so that no class has a chance of 0


@dataclass(frozen=True)
class Forest:
    """The mean of its trees. A leaf is its own child on both sides, and any other node comes before its children."""

    format: ClassVar[str] = "npz"
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # above it, a row goes to the second child
    gap_side: np.ndarray
    children: np.ndarray  # (nodes, 2)
    value: np.ndarray  # (nodes, outputs)

    @classmethod
    def of(cls, trees: Sequence[Any], y: np.ndarray, classes: int) -> Self:
        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = [tree.node_count for tree in trees]
        roots, leaf = np.cumsum([0, *sizes[:-1]]), joined("children_left") < 0
        children = np.column_stack([joined("children_left"), joined("children_right")]) + roots.repeat(sizes)[:, None]
        children[leaf] = np.flatnonzero(leaf)[:, None]
        value = joined("value")[:, 0]
        if classes:
            rows, counts = joined("weighted_n_node_samples")[:, None], np.zeros((len(leaf), classes))
            counts[:, np.unique(y)] = value * rows
            prior = (np.bincount(y, minlength=classes) + 1) / (len(y) + classes)
            value = (counts + _PRIOR_ROWS * prior) / (rows + _PRIOR_ROWS)
        value = np.where(leaf[:, None], value, 0)
        return cls(
            roots, joined("feature").clip(0), joined("threshold"), joined("missing_go_to_left") == 0, children, value
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        means: np.ndarray = self.value[self._leaves(as_float32(X))].mean(axis=0)
        return means[:, 0] if means.shape[1] == 1 else means

    def _leaves(self, X: np.ndarray) -> np.ndarray:
        """(trees, rows). All trees take each step together, and the rows that have arrived drop out."""
        leaves = self.roots.repeat(len(X))
        moving, start = np.arange(len(leaves)), np.tile(np.arange(len(X)) * X.shape[1], len(self.roots))
        node, cells, children, gaps = leaves, X.ravel(), self.children.ravel(), np.isnan(X).any()
        while len(node):
            before = node
            for _ in range(3):
                values = cells[start + self.feature[node]]
                side = values > self.threshold[node]
                node = children[2 * node + (side | np.isnan(values) & self.gap_side[node] if gaps else side)]
            still = node > before
            leaves[moving] = node
            moving, start, node = moving[still], start[still], node[still]
        return leaves.reshape(len(self.roots), len(X))

    def dump(self) -> bytes:
        np.savez_compressed(file := io.BytesIO(), **vars(self))
        return file.getvalue()

    @classmethod
    def load(cls, data: bytes) -> Self:
        arrays = np.load(io.BytesIO(data), allow_pickle=False)
        return cls(*(arrays[field.name] for field in fields(cls)))


class DecisionTree(Family):
    name = "tree"
    title = "a decision tree"
    path = "max_depth"
    portable = True

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"min_samples_leaf": int(np.clip(np.sqrt(rows) / 4, 2, 50))}

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> Forest:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        tree = (DecisionTreeClassifier if problem.classes else DecisionTreeRegressor)(random_state=problem.seed)
        return Forest.of([tree.set_params(**settings).fit(as_float32(data.X), data.y).tree_], data.y, problem.classes)

    def stages(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Stage]:
        for depth in (3, 5, 9):
            yield stage({"max_depth": depth}, self.fit(fold.train, problem, {**settings, "max_depth": depth}), fold)


class RandomForest(Family):
    name = "forest"
    most_rows = 100_000
    title = "a random forest"
    cost = 2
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

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> Forest:
        from sklearn import ensemble

        estimator = getattr(ensemble, self._estimator + ("Classifier" if problem.classes else "Regressor"))
        forest = estimator(**settings, max_leaf_nodes=_MOST_LEAVES, n_jobs=problem.threads, random_state=problem.seed)
        return Forest.of(
            [tree.tree_ for tree in forest.fit(as_float32(data.X), data.y).estimators_], data.y, problem.classes
        )


class ExtraTrees(RandomForest):
    name = "extra_trees"
    title = "extremely randomised trees"
    _estimator = "ExtraTrees"

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return super().defaults(rows, columns, problem) | {"max_features": 0.3, "max_samples": None}
