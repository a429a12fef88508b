"""Fitted models as expressions that the SQL engine can write."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from featwright.engines.sql import Written
from featwright.expr import Const, Expr, call
from featwright.expr.sql.arithmetic import add, multiply, unchecked
from featwright.expr.sql.writer import Size, Term, Writer
from featwright.models.base import Model, as_float32
from featwright.models.boosting import LightGBMModel, XGBoostModel
from featwright.models.dense import Layers
from featwright.models.forests import Forest

_NEGLIGIBLE = 1e-100
_TREES_IN_A_COLUMN = 30


class Tree(NamedTuple):
    """By node. A row goes left if its feature is at most the cut. A leaf has no children, which is written -1."""

    feature: Sequence[int]
    cut: Sequence[float]
    gap_goes_left: Sequence[bool]
    left: Sequence[int]
    right: Sequence[int]
    value: Sequence[float]
    reach: float  # no leaf is larger
    root: int = 0


def softmax(scores: Sequence[Expr]) -> list[Expr]:
    top = call("max", *scores)
    odds = [call("exp", score - top) for score in scores]
    total = functools.reduce(Expr.__add__, odds)
    return [each / total for each in odds]


def predictions(model: Model, features: Sequence[Expr]) -> list[Expr] | None:
    """What `model.predict` gives: one number, or each class's probability. None if SQL can't run the model."""
    if isinstance(model, Forest):
        return [_forest(trees, features) / len(trees) for trees in _forest_trees(model)]
    if isinstance(model, Layers):
        scores = _layers(model, features)
    elif isinstance(model, LightGBMModel):
        scores = [_forest(trees, features) for trees in _lightgbm_trees(model)]
    elif isinstance(model, XGBoostModel):
        scores = [_forest(trees, features) + start for trees, start in _xgboost_trees(model)]
    else:
        return None
    if getattr(model, "binary", False):
        return softmax([Const(0.0), *scores])
    return softmax(scores) if len(scores) > 1 else scores


def _layers(model: Layers, values: Sequence[Expr]) -> list[Expr]:
    for depth, (weights, intercepts) in enumerate(model.layers):
        inputs = [call("clip", x, 0, None) if depth else x for x in values[: len(weights)]]
        inputs = [Written(_without_dust, [x]) for x in inputs]
        values = [
            Written(functools.partial(_weighted_sum, column, intercept), inputs, "score")
            for column, intercept in zip(weights.T.tolist(), intercepts.tolist(), strict=True)
        ]
    return list(values)


def _without_dust(q: Writer, x: Term) -> Term:
    """One check here saves PostgreSQL from a check for underflow at every weight."""
    if not q.dialect.overflow_raises or x.size.least >= _NEGLIGIBLE:
        return x
    template = f"CASE WHEN abs({{0}}) < {_NEGLIGIBLE} THEN 0 ELSE {{0}} END"
    return q(template, "number", x, size=Size(_NEGLIGIBLE, x.size.most))


def _weighted_sum(weights: Sequence[float], intercept: float, q: Writer, *inputs: Term) -> Term:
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


def _forest(trees: Sequence[Tree], features: Sequence[Expr]) -> Expr:
    """The sum of the trees."""
    return Written(functools.partial(_sum_of_trees, trees), features, "trees")


def _sum_of_trees(trees: Sequence[Tree], q: Writer, *features: Term) -> Term:
    features, sums = tuple(map(q.named, features)), []
    for start in range(0, len(trees), _TREES_IN_A_COLUMN):
        part = [_tree(tree, q, features) for tree in trees[start : start + _TREES_IN_A_COLUMN]]
        sums.append(q.named(_weighted_sum([1.0] * len(part), 0.0, q, *part)))
    return _weighted_sum([1.0] * len(sums), 0.0, q, *sums)


def _tree(tree: Tree, q: Writer, features: Sequence[Term]) -> Term:
    used: set[Term] = set()
    return q.term(_branches(tree, tree.root, q, features, used), "number", used, Size(most=tree.reach))


def _branches(tree: Tree, node: int, q: Writer, features: Sequence[Term], used: set[Term]) -> str:
    """A gap fails any test, so each test is for the side that gaps don't take."""
    literal, clauses = q.dialect.literal, []
    while tree.left[node] >= 0:
        x, cut = features[tree.feature[node]], tree.cut[node]
        used.add(x)
        if tree.gap_goes_left[node]:
            test, tested, node = f"> {literal(cut)}", tree.right[node], tree.left[node]
        else:
            test, tested, node = f"<= {literal(cut)}", tree.left[node], tree.right[node]
        clauses.append(f"WHEN {x.sql} {test} THEN {_branches(tree, tested, q, features, used)}")
    leaf = literal(tree.value[node])
    return f"CASE {' '.join(clauses)} ELSE {leaf} END" if clauses else leaf


def _finite(cuts: np.ndarray) -> list[float]:
    return list(np.nan_to_num(cuts).tolist())


def _cuts_for_float32(highest: np.ndarray) -> list[float]:
    """The cuts for 64-bit features of a model that rounds them to 32 bits, from the highest values that go left."""
    reach = as_float32(np.array([math.inf]))
    low = highest.clip(-reach * 2, reach)
    middle = (low.astype(float) + np.nextafter(low, np.float32(math.inf))) / 2
    cuts = np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -math.inf))
    return _finite(np.where(low == reach, math.inf, np.where(low < -reach, -math.inf, cuts)))


def _lightgbm_trees(model: LightGBMModel) -> list[list[Tree]]:
    text = model.booster.model_to_string(num_iteration=model.rounds).partition("\nend of trees")[0]
    trees = []
    for block in text.split("\nTree=")[1:]:
        fields = {name: values.split() for name, _, values in (line.partition("=") for line in block.splitlines())}
        kinds, cuts = np.array(fields["decision_type"], int), np.array(fields["threshold"], float)
        # Splits come first, and leaves are numbered down from -1. A split that never met a gap takes it for 0.
        leaves = np.array(fields["leaf_value"], float).tolist()
        left, right = (
            [child if child >= 0 else len(cuts) + ~child for child in map(int, fields[side])] + [-1] * len(leaves)
            for side in ("left_child", "right_child")
        )
        gap_goes_left = np.where(kinds & 12, kinds & 2 > 0, cuts >= 0).tolist()
        features, values = list(map(int, fields["split_feature"])), [0.0] * len(cuts) + leaves
        trees.append(Tree(features, _finite(cuts), gap_goes_left, left, right, values, max(map(abs, leaves))))
    outputs = model.booster.num_model_per_iteration()
    return [trees[output::outputs] for output in range(outputs)]


def _xgboost_trees(model: XGBoostModel) -> Iterator[tuple[list[Tree], float]]:
    """For each output, its trees and the score that they add to."""
    learner = json.loads(model.dump())["learner"]
    found = learner["gradient_booster"]["model"]
    starts = np.array(json.loads(learner["learner_model_param"]["base_score"]), np.float32).astype(float).ravel()
    trees: list[list[Tree]] = [[] for _ in range(max(found["tree_info"]) + 1)]
    for output, tree in zip(found["tree_info"], found["trees"], strict=True):
        numbers = np.array(tree["split_conditions"], np.float32)  # a split's bound, or a leaf's value
        cuts = _cuts_for_float32(np.nextafter(numbers, np.float32(-math.inf)))
        sides = tree["default_left"], tree["left_children"], tree["right_children"]
        leaves = np.where(np.array(tree["left_children"]) < 0, numbers, 0).tolist()
        trees[output].append(Tree(tree["split_indices"], cuts, *sides, leaves, max(map(abs, leaves))))
    starts = np.log(starts / (1 - starts)) if model.binary else np.broadcast_to(starts, len(trees))
    return zip(trees, starts.tolist(), strict=True)


def _forest_trees(model: Forest) -> list[list[Tree]]:
    nearest = model.threshold.clip(-3e38, 3e38).astype(np.float32)
    cuts = _cuts_for_float32(np.where(nearest > model.threshold, np.nextafter(nearest, np.float32(-math.inf)), nearest))
    left, right = np.where(model.children == np.arange(len(cuts))[:, None], -1, model.children).T.tolist()
    nodes = model.feature.tolist(), cuts, (~model.gap_side).tolist(), left, right
    reach = float(np.abs(model.value).max())
    return [[Tree(*nodes, values, reach, root) for root in model.roots.tolist()] for values in model.value.T.tolist()]
