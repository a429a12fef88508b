"""The parts from which models build their SQL: weighted sums and the softmax."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence

import numpy as np

from featwright.engines.sql import SqlExpr
from featwright.expr import Expr, call
from featwright.expr.sql.arithmetic import add, multiply, unchecked
from featwright.expr.sql.writer import Magnitude, Term, Writer

_NEGLIGIBLE = 1e-100
_MAX_WRITTEN_OUT = 1_000  # weights in a layer; a database takes seconds to plan many more products
# Spark compiles a sum into one Java method, which for a model can exhaust the driver's memory. It leaves zip_with and
# all within it to its interpreter.
_SPARK_SUM = "aggregate(zip_with({0}, {1}, (x, w) -> x * w), {2}, (total, part) -> total + part)"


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
    write = _dot_product if weights.size > _MAX_WRITTEN_OUT else weighted_sum
    return [
        SqlExpr(functools.partial(write, column, intercept), inputs, "score")
        for column, intercept in zip(weights.T.tolist(), intercepts.tolist(), strict=True)
    ]


def _flush_to_zero(q: Writer, x: Term) -> Term:
    """One check here saves PostgreSQL from a check for underflow at every weight."""
    if not q.dialect.overflow_raises or x.size.least >= _NEGLIGIBLE:
        return x
    template = f"CASE WHEN abs({{0}}) < {_NEGLIGIBLE} THEN 0 ELSE {{0}} END"
    return q(template, "number", x, size=Magnitude(_NEGLIGIBLE, x.size.most))


def _dot_product(weights: Sequence[float], intercept: float, q: Writer, *inputs: Term) -> Term:
    """`weighted_sum` on one array of the inputs, which all outputs share. The weights are one constant."""
    if q.dialect.name == "postgres":  # it has no such function, and plans sums quickly
        return weighted_sum(weights, intercept, q, *inputs)
    text = json.dumps(weights)
    if q.dialect.name == "spark":
        vector, constant = (
            q.named(q("array({0})", "other", list(inputs))),
            q("from_json({0}, 'array<double>')", "other", text),
        )
        return unchecked(q, q(_SPARK_SUM, "number", vector, constant, intercept))
    # DuckDB refuses a NULL in the list. NaN makes the result NULL instead, as for any other sum.
    vector = q.named(q("list_transform(list_value({0}), lambda x: coalesce(x, 'NaN'::DOUBLE))", "other", list(inputs)))
    return unchecked(q, q("list_dot_product({0}, CAST({1} AS DOUBLE[])) + {2}", "number", vector, text, intercept))


def weighted_sum(weights: Sequence[float], intercept: float, q: Writer, *inputs: Term) -> Term:
    pairs = [(x, w) for x, w in zip(inputs, weights, strict=True) if abs(w) > _NEGLIGIBLE]
    if not pairs:
        return q.constant(intercept)
    if q.dialect.name == "spark":
        arrays = (q("array({0})", "other", list(column)) for column in zip(*pairs, strict=True))
        return unchecked(q, q(_SPARK_SUM, "number", *arrays, intercept))
    terms = [multiply(q, x, q.constant(w)) for x, w in pairs] + [q.constant(intercept)] * bool(intercept)
    return functools.reduce(functools.partial(add, q), terms)
