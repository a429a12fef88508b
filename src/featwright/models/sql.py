"""The parts from which models build their SQL: weighted sums and the softmax."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from featwright.engines.sql import SqlExpr
from featwright.expr import Expr, call
from featwright.expr.sql.arithmetic import add, multiply, unchecked
from featwright.expr.sql.writer import Magnitude, Term, Writer

_NEGLIGIBLE = 1e-100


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
