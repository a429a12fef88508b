"""Comparisons and conditionals in SQL."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import polars as pl

from featwright.expr.sql.writer import INTEGER_SIZE, Magnitude, Term, Writer, common_type

_EXACT = 2**53  # up to here a float holds every integer


def whole(q: Writer, x: Term) -> Term:
    """A number as an integer, with all the digits that its column had. NULL if it has a fraction."""
    if x.type == "integer":
        return x
    cast = "WHEN {0} = <nearest>({0}) AND abs({0}) < {1} THEN CAST({0} AS <integer>)"
    exact = "" if x.long is None else "WHEN {0} = CAST({2} AS <number>) THEN {2} "
    return q(f"CASE {exact}{cast} END", "integer", x, 2.0**63, x.long, size=INTEGER_SIZE)


def as_key(q: Writer, x: Term, values: pl.Series) -> tuple[Term, pl.Series]:
    """Cast x and the keys that it is looked up in to one type."""
    if x.type not in ("number", "integer"):
        return x, values
    sizes = values.cast(pl.Float64).abs()
    integers = values.dtype.is_integer() and values.cast(pl.Int64, strict=False).count() == values.count()
    if integers and x.type == "integer":
        return x, values
    if integers and x.long and (sizes >= _EXACT).any():
        absent_key = min(set(range(len(values) + 1)) - set(values))
        x = q.named(x)
        return q("CASE WHEN {0} IS NOT NULL THEN coalesce({1}, {2}) END", "integer", x, whole(q, x), absent_key), values
    key = x if x.type == "number" else q.cast(x, "number")
    if q.dialect.name == "spark" and (sizes == 0).any():
        key = q("{0} + 0e0", "number", key)  # its sets tell -0 from 0
    return key, values.cast(pl.Float64)


def among(q: Writer, x: Term, members: Collection[Any]) -> Term:
    if not members:
        return q("CASE WHEN {0} IS NOT NULL THEN FALSE END", "boolean", x)
    key, values = as_key(q, x, pl.Series(sorted(members), strict=False))
    return q("{0} IN ({1})", "boolean", key, values.to_list())


def comparison(symbol: str) -> Callable[[Writer, Term, Term], Term]:
    symbol = {"==": "=", "!=": "<>"}.get(symbol, symbol)

    def form(q: Writer, a: Term, b: Term) -> Term:
        if (a.long or b.long) and min(a.size.most, b.size.most) >= _EXACT:
            a, b = q.named(a), q.named(b)
            template = f"coalesce({{0}} {symbol} {{1}}, {{2}} {symbol} {{3}})"
            return q(template, "boolean", whole(q, a), whole(q, b), a, b)
        order = "<by_code_point>" if a.type == "text" and symbol not in ("=", "<>") else ""
        return q(f"{{0}}{order} {symbol} {{1}}", "boolean", a, b)

    return form


def _either(q: Writer, template: str, a: Term, b: Term, *condition: Term) -> Term:
    if not (a.long or b.long):
        return q(template, common_type([a, b]), a, b, *condition, size=Magnitude.among(a.size, b.size))
    a, b, *named = map(q.named, (a, b, *condition))
    long = q(template, "integer", a.long or whole(q, a), b.long or whole(q, b), *named, size=INTEGER_SIZE)
    return replace(_either(q, template, replace(a, long=None), replace(b, long=None), *named), long=long)


def choose(q: Writer, condition: Term, then: Term, otherwise: Term) -> Term:
    return _either(q, "CASE WHEN {2} THEN {0} ELSE {1} END", then, otherwise, condition)


def first_present(q: Writer, first: Term, other: Term) -> Term:
    return _either(q, "coalesce({0}, {1})", first, other)


def flag(q: Writer, condition: Term) -> Term:
    # Spark compiles a CASE to far more code, and a few dozen one-hot columns would be too much for the JIT.
    return q(
        {"spark": "if({0}, 1, 0)", "": "CASE WHEN {0} THEN 1 ELSE 0 END"}, "integer", condition, size=Magnitude(1, 1)
    )
