"""Decision trees as one table of nodes. Every library's trees are checked, evaluated and written as SQL from this."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from featwright.models.base import as_float32
from featwright.plan.checks import need

LEAF = -1  # in place of both children
_MAX_TREES, _MAX_DEPTH = 1_000_000, 2_000


@dataclass(frozen=True, eq=False)
class Trees:
    """A row's scores are the sums of its leaves' values, added in the order of the trees and in the values' type.

    The trees take turns among `groups`, which are summed apart, as a booster grows one tree for each class.
    """

    roots: np.ndarray  # each tree's first node; its others follow
    feature: np.ndarray
    threshold: np.ndarray  # above it, a row goes to the right
    missing_right: np.ndarray  # whether a missing value does
    children: np.ndarray  # (nodes, 2): left and right
    value: np.ndarray  # (nodes, scores of one group)
    groups: int = 1

    @classmethod
    def joined(
        cls,
        sizes: Sequence[int] | np.ndarray,
        feature: np.ndarray,
        threshold: np.ndarray,
        missing_right: np.ndarray,
        children: np.ndarray,
        value: np.ndarray,
        groups: int = 1,
    ) -> Self:
        """From trees of so many nodes, one after another, that each number their nodes from 0."""
        roots, leaf = np.cumsum(sizes) - sizes, children[:, 0] == LEAF
        children = np.where(children == LEAF, LEAF, children + roots.repeat(sizes)[:, None])
        splits = np.where(leaf, 0, feature), np.where(leaf, 0.0, threshold), missing_right & ~leaf
        return cls(roots, *splits, children, np.where(leaf[:, None], value, 0), groups)

    @property
    def is_leaf(self) -> np.ndarray:
        return np.asarray(self.children[:, 0] == LEAF)

    @property
    def sizes(self) -> np.ndarray:
        """Each tree's number of nodes."""
        return np.diff(self.roots, append=len(self.children))

    @property
    def tree_of_node(self) -> np.ndarray:
        return np.arange(len(self.roots)).repeat(self.sizes)

    @property
    def outputs(self) -> int:
        """How many scores a row gets."""
        return int(self.groups * self.value.shape[1])

    def pruned(self) -> Self:
        """Without the splits that make no difference, as both of their leaves have the same value."""
        children, value, kept = self.children.copy(), self.value.copy(), np.ones(len(self.children), bool)
        for splits in reversed(self.splits_by_depth(self.roots)):
            left, right = children[splits].T
            alike = (children[left, 0] == LEAF) & (children[right, 0] == LEAF) & (value[left] == value[right]).all(1)
            kept[children[splits[alike]]] = False
            children[splits[alike]], value[splits[alike]] = LEAF, value[left[alike]]
        position = np.cumsum(kept) - 1
        children = np.where(children == LEAF, LEAF, position[children])
        nodes = {name: getattr(self, name)[kept] for name in ("feature", "threshold", "missing_right")}
        return replace(self, roots=position[self.roots], children=children[kept], value=value[kept], **nodes)

    def splits_by_depth(self, roots: np.ndarray) -> list[np.ndarray]:
        """The nodes of these trees that are no leaves, level by level."""
        levels: list[np.ndarray] = []
        nodes = roots
        while len(nodes := nodes[self.children[nodes, 0] != LEAF]):
            need(len(levels) < _MAX_DEPTH, "a tree is too deep")
            levels.append(nodes)
            nodes = self.children[nodes].ravel()
        return levels

    def check(self, n_features: int) -> None:
        """Raise ValueError unless every row would reach one leaf of each tree."""
        trees, nodes = self.roots.size, self.feature.size
        arrays = self.roots, self.feature, self.threshold, self.missing_right, self.children, self.value
        shapes = (trees,), (nodes,), (nodes,), (nodes,), (nodes, 2), (nodes, *self.value.shape[-1:])
        found = [(array.dtype.kind, array.shape) for array in arrays]
        need(found == list(zip("iifbif", shapes, strict=True)), "the parts of a model's trees don't fit together")
        need(0 < trees <= _MAX_TREES, "a model has no trees, or too many")
        need(self.groups > 0 and trees % self.groups == 0, "a class lacks a tree")
        need(self.roots[0] == 0 and self.sizes.min() > 0, "a model's trees are miscounted")
        need(0 <= self.feature.min() <= self.feature.max() < n_features, "a tree reads a column that there isn't")
        need(np.isfinite(self.value).all() and not np.isnan(self.threshold).any(), "a tree lacks a number")
        splits = (self.children != LEAF).any(axis=1)
        tree, children = self.tree_of_node[splits, None], self.children[splits]
        inside = (children >= self.roots[tree]) & (children < (self.roots + self.sizes)[tree])
        need(bool(inside.all()), "a tree has a branch that leads nowhere")
        parents = np.bincount(np.concatenate([self.roots, children.ravel()]), minlength=nodes)
        reached = (parents == 1).all() and sum(map(len, self.splits_by_depth(self.roots))) == splits.sum()
        need(bool(reached), "a tree's branches meet or go round")


def float32_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """For a library that sends a row left if `as_float32(x) <= threshold`: the thresholds for x itself."""
    largest, infinity = as_float32(np.array([math.inf])), np.float32(math.inf)
    nearest = thresholds.clip(-2 * largest, largest).astype(np.float32)
    low = np.where(nearest > thresholds, np.nextafter(nearest, -infinity), nearest)  # the highest that goes left
    middle = (low.astype(float) + np.nextafter(low, infinity)) / 2
    exact = np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -math.inf))
    return np.where(low == largest, math.inf, np.where(low < -largest, -math.inf, exact))
