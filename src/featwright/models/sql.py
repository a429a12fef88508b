"""The parts from which models build their SQL: weighted sums, trees and the softmax."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featwright.engines.sql import SqlExpr
from featwright.expr import Expr, call
from featwright.expr.sql.arithmetic import add, multiply, unchecked
from featwright.expr.sql.writer import Magnitude, Term, Writer
from featwright.models.base import as_float32

_NEGLIGIBLE = 1e-100
_TREES_PER_COLUMN = 30


class Tree(NamedTuple):
    """A decision tree as lists by node. A row goes left if its feature is at most the threshold."""

    feature: Sequence[int]
    threshold: Sequence[float]
    missing_left: Sequence[bool]
    left: Sequence[int]  # -1 for a leaf
    right: Sequence[int]
    value: Sequence[float]
    max_value: float  # no leaf's value is larger in size
    root: int = 0


def from_scores(scores: Sequence[Expr]) -> list[Expr]:
    """Predictions from raw scores: the softmax of several, or a single one as it is."""
    if len(scores) == 1:
        return list(scores)
    top = call("max", *scores)
    odds = [call("exp", score - top) for score in scores]
    total = functools.reduce(Expr.__add__, odds)
    return [each / total for each in odds]


def dense_layer(inputs: Sequence[Expr], weights: np.ndarray, intercepts: np.ndarray) -> list[Expr]:
    """`inputs @ weights + intercepts`."""
    inputs = [SqlExpr(_flush_to_zero, [x]) for x in inputs]
    return [
        SqlExpr(functools.partial(weighted_sum, column, intercept), inputs, "score")
        for column, intercept in zip(weights.T.tolist(), intercepts.tolist(), strict=True)
    ]


def _flush_to_zero(q: Writer, x: Term) -> Term:
    """One check here saves PostgreSQL from a check for underflow at every weight."""
    if not q.dialect.overflow_raises or x.size.least >= _NEGLIGIBLE:
        return x
    template = f"CASE WHEN abs({{0}}) < {_NEGLIGIBLE} THEN 0 ELSE {{0}} END"
    return q(template, "number", x, size=Magnitude(_NEGLIGIBLE, x.size.most))


def weighted_sum(weights: Sequence[float], intercept: float, q: Writer, *inputs: Term) -> Term:
    pairs = [(x, w) for x, w in zip(inputs, weights, strict=True) if abs(w) > _NEGLIGIBLE]
    if not pairs:
        return q.constant(intercept)
    if q.dialect.name == "spark":
        # Spark compiles a sum into one Java method, which for a model can exhaust the driver's memory. It leaves
        # zip_with and all within it to its interpreter.
        template = "aggregate(zip_with(array({0}), array({1}), (x, w) -> x * w), {2}, (total, part) -> total + part)"
        return unchecked(q, q(template, "number", *map(list, zip(*pairs, strict=True)), intercept))
    terms = [multiply(q, x, q.constant(w)) for x, w in pairs] + [q.constant(intercept)] * bool(intercept)
    return functools.reduce(functools.partial(add, q), terms)


def sum_of_trees(trees: Sequence[Tree], features: Sequence[Expr]) -> Expr:
    return SqlExpr(functools.partial(_sum_of_trees, trees), features, "trees")


def _sum_of_trees(trees: Sequence[Tree], q: Writer, *features: Term) -> Term:
    features, sums = tuple(map(q.named, features)), []
    for start in range(0, len(trees), _TREES_PER_COLUMN):
        part = [_tree(tree, q, features) for tree in trees[start : start + _TREES_PER_COLUMN]]
        sums.append(q.named(weighted_sum([1.0] * len(part), 0.0, q, *part)))
    return weighted_sum([1.0] * len(sums), 0.0, q, *sums)


def _tree(tree: Tree, q: Writer, features: Sequence[Term]) -> Term:
    used: set[Term] = set()
    return q.term(_branches(tree, tree.root, q, features, used), "number", used, Magnitude(most=tree.max_value))


def _branches(tree: Tree, node: int, q: Writer, features: Sequence[Term], used: set[Term]) -> str:
    """NULL fails any test, so each test is for the side that missing values don't take."""
    literal, clauses = q.dialect.literal, []
    while tree.left[node] >= 0:
        x, threshold = features[tree.feature[node]], tree.threshold[node]
        used.add(x)
        if tree.missing_left[node]:
            test, tested, node = f"> {literal(threshold)}", tree.right[node], tree.left[node]
        else:
            test, tested, node = f"<= {literal(threshold)}", tree.left[node], tree.right[node]
        clauses.append(f"WHEN {x.sql} {test} THEN {_branches(tree, tested, q, features, used)}")
    leaf = literal(tree.value[node])
    return f"CASE {' '.join(clauses)} ELSE {leaf} END" if clauses else leaf


def finite_thresholds(thresholds: np.ndarray) -> list[float]:
    return list(np.nan_to_num(thresholds).tolist())


def float32_thresholds(highest: np.ndarray) -> list[float]:
    """Thresholds for 64-bit features of a model that rounds them to 32 bits, from the highest values that go left."""
    largest = as_float32(np.array([math.inf]))
    low = highest.clip(-largest * 2, largest)
    middle = (low.astype(float) + np.nextafter(low, np.float32(math.inf))) / 2
    thresholds = np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -math.inf))
    return finite_thresholds(np.where(low == largest, math.inf, np.where(low < -largest, -math.inf, thresholds)))
