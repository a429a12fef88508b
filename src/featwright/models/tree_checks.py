"""The check that saved trees are well formed: every branch leads down to a leaf."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from featwright.models.sql import Tree
from featwright.plan.checks import need

_MAX_TREES, _MAX_DEPTH = 1_000_000, 2_000


def check_trees(trees: Sequence[Tree], n_features: int) -> None:
    """For trees that each number their nodes from 0."""
    need(
        all(-1 <= min(side) <= max(side) < len(side) for tree in trees for side in (tree.left, tree.right)),
        "a tree has a branch that leads nowhere",
    )
    sizes = np.array([len(tree.left) for tree in trees], int)
    roots = np.cumsum(sizes) - sizes
    children = np.array([pair for tree in trees for pair in zip(tree.left, tree.right, strict=True)], int)
    features = np.array([feature for tree in trees for feature in tree.feature], int)
    check_nodes(roots, np.where(children < 0, -1, children + roots.repeat(sizes)[:, None]), features, n_features)


def check_nodes(roots: np.ndarray, children: np.ndarray, features: np.ndarray, n_features: int) -> None:
    """For trees in one table of nodes. `children` has two for each node, which are -1 for a leaf."""
    need(0 < len(roots) <= _MAX_TREES, "a model has no trees, or too many")
    need(bool(((features >= 0) & (features < n_features)).all()), "a tree reads a column that there isn't")
    reached = np.concatenate([roots, children[children != -1]])
    need(0 <= reached.min() <= reached.max() < len(children), "a tree has a branch that leads nowhere")
    need(np.bincount(reached).max() == 1, "a tree's branches meet or go round")
    level = roots
    for _ in range(_MAX_DEPTH):
        level = children[level].ravel()
        if not len(level := level[level != -1]):
            return
    need(False, "a tree is too deep")
