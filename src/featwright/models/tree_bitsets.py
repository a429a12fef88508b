"""Scores of many rows under small trees, from sets of rows with one bit for each.

Walking a row down a tree is slow even in compiled code, as the processor can't foresee the branches. Here each distinct
test is made once for a block of rows, and a split divides the rows that reach it with two bitwise operations.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featwright.models.trees import Trees

MAX_LEAVES = 256  # a leaf's number within its tree is one byte
_MAX_BLOCK_ROWS = 16_384
_MAX_BLOCK_BITS = 2**27  # rows times tests, which bounds the memory
_NODES_PER_STAGE = 2_048  # their sets of rows should stay in the processor's cache
_WORD = 64  # rows are padded to whole words


class _Stage(NamedTuple):
    """Consecutive trees of one group. Their nodes are numbered by depth, with each level's left children first."""

    group: int
    levels: list[tuple[np.ndarray, np.ndarray]]  # the splits at each depth, and their tests
    leaves: np.ndarray  # (a power of 2, trees), filled up with a node that no row reaches
    value: np.ndarray  # (trees, that power of 2, scores)
    nodes: int


class TreeBitsets:
    def __init__(self, trees: Trees) -> None:
        self._trees, splits = trees, ~trees.is_leaf
        every_test = np.rec.fromarrays([trees.feature[splits], trees.threshold[splits], trees.missing_right[splits]])
        test_of_node = np.zeros(len(splits), np.intp)
        tests, test_of_node[splits] = np.unique(every_test, return_inverse=True)
        self._features, starts = np.unique(tests["f0"], return_index=True)
        self._starts = [*starts.tolist(), len(tests)]
        self._thresholds, self._missing_right = np.array(tests["f1"])[:, None], np.array(tests["f2"])
        self._block_rows = min(max(_MAX_BLOCK_BITS // (len(tests) + 1), _WORD), _MAX_BLOCK_ROWS)
        count = max(_NODES_PER_STAGE // trees.sizes.max(), 1)
        self._stages = [
            _stage(trees, group, own[start : start + count], test_of_node)
            for group, own in enumerate(trees.roots.reshape(-1, trees.groups).T)
            for start in range(0, len(own), count)
        ]

    def scores(self, X: np.ndarray) -> np.ndarray:
        blocks = np.array_split(X, -(-len(X) // self._block_rows))
        return np.concatenate([self._block_scores(block) for block in blocks])

    def _block_scores(self, X: np.ndarray) -> np.ndarray:
        goes_right, value = self._test(X), self._trees.value
        totals = np.zeros((self._trees.groups, len(X), value.shape[1]), value.dtype)
        for stage in self._stages:
            total = totals[stage.group]
            for values, leaf in zip(stage.value, _leaf_numbers(stage, goes_right), strict=True):
                total += values.take(leaf[: len(X)], axis=0, mode="wrap")
        return np.hstack(list(totals))

    def _test(self, X: np.ndarray) -> np.ndarray:
        """For each test, the rows that go right."""
        columns = np.zeros((len(self._features), -(-len(X) // _WORD) * _WORD))
        columns[:, : len(X)] = X.T[self._features]
        goes_right = np.empty((len(self._thresholds), columns.shape[1] // 8), np.uint8)
        for x, tests in zip(columns, map(slice, self._starts, self._starts[1:]), strict=True):
            goes_right[tests] = np.packbits(x > self._thresholds[tests], axis=1)
            if (missing := np.isnan(x)).any():
                goes_right[tests][self._missing_right[tests]] |= np.packbits(missing)
        return goes_right


def _stage(trees: Trees, group: int, roots: np.ndarray, test_of_node: np.ndarray) -> _Stage:
    levels = trees.splits_by_depth(roots)
    nodes = np.concatenate([roots, *(trees.children[splits].T.ravel() for splits in levels)])
    order = np.argsort(nodes)
    leaves = order[trees.children[nodes[order], 0] < 0]  # tree by tree
    tree = np.searchsorted(roots, nodes[leaves], "right") - 1
    number = np.arange(len(leaves)) - np.searchsorted(tree, tree)
    table = np.full((1 << int(number.max()).bit_length(), len(roots)), len(nodes))
    table[number, tree] = leaves
    steps = [(order[np.searchsorted(nodes, splits, sorter=order)], test_of_node[splits]) for splits in levels]
    return _Stage(group, steps, table, trees.value[np.append(nodes, 0)[table.T]], len(nodes) + 1)


def _leaf_numbers(stage: _Stage, goes_right: np.ndarray) -> np.ndarray:
    """For each tree and row, the number of its leaf."""
    trees, width = stage.leaves.shape[1], goes_right.shape[1]
    reached, end = np.empty((stage.nodes, width), np.uint8), trees
    reached[:trees], reached[-1] = 0xFF, 0
    for splits, tests in stage.levels:
        rows, start, end = reached[splits], end, end + 2 * len(splits)
        left, right = reached[start:end].reshape(2, -1, width)
        np.bitwise_and(rows, goes_right[tests], out=right)
        np.bitwise_xor(rows, right, out=left)
    # A number's highest bit says whether the leaf is in the upper half. The halves are then merged, for the next bit.
    leaves, numbers = reached[stage.leaves], np.zeros((trees, 8 * width), np.uint8)
    while half := len(leaves) // 2:
        numbers += numbers
        numbers |= np.unpackbits(np.bitwise_or.reduce(leaves[half:]), axis=1)
        leaves = np.bitwise_or(leaves[:half], leaves[half:], out=leaves[:half])
    return numbers
