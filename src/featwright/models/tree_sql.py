"""The sums of trees as SQL: a nested CASE for each tree."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featwright.engines.sql import SqlExpr
from featwright.expr import Expr
from featwright.expr.sql.writer import Magnitude, Term, Writer
from featwright.models.sql import weighted_sum
from featwright.models.trees import LEAF, Trees

_TREES_PER_COLUMN = 30  # databases limit an expression's depth, and Spark the size of its compiled form


class _Nodes(NamedTuple):
    """The table of nodes as lists, with the values of one score."""

    feature: list[int]
    threshold: list[float]
    missing_right: list[bool]
    children: list[list[int]]
    value: list[float]


def tree_scores(trees: Trees, features: Sequence[Expr]) -> list[Expr]:
    splits = [x.tolist() for x in (trees.feature, np.nan_to_num(trees.threshold), trees.missing_right, trees.children)]
    columns, largest = trees.value.T.tolist(), float(np.abs(trees.value).max())
    return [
        SqlExpr(functools.partial(_sum_of_trees, _Nodes._make([*splits, value]), roots, largest), features, "trees")
        for roots in trees.roots.reshape(-1, trees.groups).T.tolist()
        for value in columns
    ]


def _sum_of_trees(nodes: _Nodes, roots: Sequence[int], largest: float, q: Writer, *features: Term) -> Term:
    features = tuple(map(q.named, features))

    def tree(root: int) -> Term:
        used: set[Term] = set()
        return q.term(_branches(nodes, root, q, features, used), "number", used, Magnitude(most=largest))

    def total(terms: Sequence[Term]) -> Term:
        return weighted_sum([1.0] * len(terms), 0.0, q, *terms)

    parts = (roots[start : start + _TREES_PER_COLUMN] for start in range(0, len(roots), _TREES_PER_COLUMN))
    return total([q.named(total(list(map(tree, part)))) for part in parts])


def _branches(nodes: _Nodes, node: int, q: Writer, features: Sequence[Term], used: set[Term]) -> str:
    """NULL fails any test, so each test is for the side that missing values don't take."""
    literal, clauses = q.dialect.literal, []
    while (children := nodes.children[node])[0] != LEAF:
        used.add(x := features[nodes.feature[node]])
        test = f"{x.sql} {'<=' if nodes.missing_right[node] else '>'} {literal(nodes.threshold[node])}"
        tested, node = children if nodes.missing_right[node] else children[::-1]
        clauses.append(f"WHEN {test} THEN {_branches(nodes, tested, q, features, used)}")
    leaf = literal(nodes.value[node])
    return f"CASE {' '.join(clauses)} ELSE {leaf} END" if clauses else leaf
