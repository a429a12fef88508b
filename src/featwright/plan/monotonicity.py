"""Which way each output moves as a column grows, proved from the expressions.

A direction holds for all values of the column that are not missing, whatever the rest of the row is, up to rounding.
It also promises that the output doesn't turn missing on the way, since a model may put a missing value anywhere.
Inputs, and results without a known bound, are taken to be smaller than 1e18. What can't be proved is unknown.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featwright.expr import Call, Const, Expr, Input, Lookup, walk
from featwright.expr.types import NUMERIC
from featwright.plan.history import table_inputs
from featwright.plan.plan import Plan

Direction = int | None  # +1, -1, 0 for no change, and None for unknown

_LIMIT = 1e18
_MAX_CODES = 10_000
_NUMBERS = (*NUMERIC, "boolean")
_NON_NEGATIVE = ("abs", "sqrt", "exp", "length", "count", "hash")


@dataclass(frozen=True)
class _Trend:
    """What is known of a node while one column is swept. Booleans count as 0 and 1."""

    direction: Direction
    low: float = -_LIMIT
    high: float = _LIMIT
    nullable: bool = True  # if so, and the direction is known, it is null for the whole of a sweep or for none of it

    @property
    def sign(self) -> Direction:
        return 1 if self.low >= 0 else -1 if self.high <= 0 else None

    def __neg__(self) -> _Trend:
        return _Trend(_times(self.direction, -1), -self.high, -self.low, self.nullable)


def directions(plan: Plan, monotone: Mapping[str, int]) -> dict[str, Direction]:
    """For each output, the constraint that a model needs in order to follow `monotone`, a +1 or -1 by input column.

    It is 0 for an output that no constrained column moves, and None for one that the model must not use.
    """
    return dict(zip(plan.names, directions_of(plan.outputs, monotone), strict=True))


def directions_of(outputs: Sequence[Expr], monotone: Mapping[str, int]) -> list[Direction]:
    """The same for any expressions."""
    nodes = walk(outputs) if monotone else []
    sweeps = [(_sweep(nodes, column), sign) for column, sign in monotone.items() if sign]
    return [_agreed(_times(trends[x].direction, sign) for trends, sign in sweeps) for x in outputs]


def _sweep(nodes: Sequence[Expr], column: str) -> dict[Expr, _Trend]:
    trends: dict[Expr, _Trend] = {}
    for node in nodes:
        args = [trends[arg] for arg in node.args]
        if isinstance(node, Input):
            trend = _of_input(node, column)
        elif isinstance(node, Const):
            value = node.value
            trend = _Trend(0, value, value, False) if isinstance(value, int | float) else _Trend(0)
        elif isinstance(node, Lookup):
            trend = _of_lookup(node, args)
        else:
            trend = _of_call(node, args) if isinstance(node, Call) else args[0]
        if node.type == "boolean":
            trend = replace(trend, low=max(trend.low, 0), high=min(trend.high, 1))
        trends[node] = trend if node.type in (*_NUMBERS, "date") or not trend.direction else _Trend(None)
    return trends


def _agreed(parts: Iterable[Direction]) -> Direction:
    """The direction of something that grows with each of its parts."""
    moving = set(parts) - {0}
    return None if len(moving) > 1 else next(iter(moving), 0)


def _times(direction: Direction, sign: Direction) -> Direction:
    return 0 if direction == 0 else None if direction is None or sign is None else direction * sign


def _direction_of(values: Sequence[float]) -> Direction:
    return _agreed(int(step) for step in np.sign(np.diff(np.array(values, float))))


def _of_input(x: Input, column: str) -> _Trend:
    sources = table_inputs([x])
    if column not in (source.name for source in sources):
        return _Trend(0)
    return _Trend(1, nullable=False) if sources == [x] else _Trend(None)  # the key or cut-off of a related table


def _of_lookup(node: Lookup, keys: list[_Trend]) -> _Trend:
    values, key = node.table.values[node.column], keys[0]
    numbers = values.cast(pl.Float64).to_numpy() if node.type in _NUMBERS else np.empty(0)
    low, high = (np.nanmin(numbers), np.nanmax(numbers)) if values.count() and len(numbers) else (-_LIMIT, _LIMIT)
    if all(key.direction == 0 for key in keys):
        return _Trend(0, low, high)
    # Codes, such as those of bins, are the only keys of which none can be unseen.
    if len(keys) > 1 or node.args[0].type != "integer" or key.high - key.low > _MAX_CODES or not len(numbers):
        return _Trend(None)
    rows = [node.table.positions.get(code) for code in range(math.floor(key.low), math.floor(key.high) + 1)]
    found = [math.nan if row is None else numbers[row] for row in rows]
    if np.isnan(found).any():
        return _Trend(None)
    return _Trend(_times(key.direction, _direction_of(found)), low, high, key.nullable)


def _of_call(node: Call, args: list[_Trend]) -> _Trend:
    name = node.operator.name
    is_numeric = all(arg.type in _NUMBERS for arg in node.args)
    rule = _ANY_TYPE.get(name) or (_NUMERIC.get(name) if is_numeric else None)
    trend = rule(node, *args) if rule else None
    if trend is not None and math.isfinite(trend.low) and math.isfinite(trend.high):
        return trend
    direction = 0 if all(arg.direction == 0 for arg in args) else None
    return _Trend(direction, 0 if name in _NON_NEGATIVE else -_LIMIT)


def _either(*options: _Trend) -> _Trend:
    """One of these, where the choice doesn't depend on the column."""
    low, high = min(x.low for x in options), max(x.high for x in options)
    return _Trend(_agreed(x.direction for x in options), low, high, any(x.nullable for x in options))


def _sum(a: _Trend, b: _Trend) -> _Trend:
    return replace(_either(a, b), low=a.low + b.low, high=a.high + b.high)


def _product(a: _Trend, b: _Trend) -> _Trend:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    direction = _agreed([_times(a.direction, b.sign), _times(b.direction, a.sign)])
    return _Trend(direction, min(corners), max(corners), a.nullable or b.nullable)


def _quotient(a: _Trend, b: _Trend) -> _Trend | None:
    if b.sign == -1:
        a, b = -a, -b
    if b.low < 0 or b.high == 0 or (b.low == 0 and b.direction != 0):
        return None
    return _product(a, _Trend(_times(b.direction, -1), 1 / b.high, 1 / (b.low or 1 / _LIMIT), b.nullable or not b.low))


def _through_ends(node: Call, x: _Trend, *others: float) -> _Trend | None:
    """Of a function that is monotone on one interval, and null outside it."""
    with np.errstate(all="ignore"):
        args = [pl.Series(ends, dtype=pl.Float64) for ends in ([x.low, x.high], *([k, k] for k in others))]
        ends = node.operator.polars(*args, *node.prepared).cast(pl.Float64).to_numpy()
    if not np.isfinite(ends).all():
        return None
    return _Trend(_times(x.direction, _direction_of(ends.tolist())), ends.min(), ends.max(), x.nullable)


def _power(node: Call, base: _Trend, exponent: _Trend) -> _Trend | None:
    is_odd = exponent.low > 0 and exponent.low % 2 == 1
    if exponent.low != exponent.high or exponent.nullable or not (base.sign == 1 or is_odd):
        return None
    return _through_ends(node, base, exponent.low)


def _interpolation(node: Call, x: _Trend) -> _Trend:
    heights = node.options[1]
    return _Trend(_times(x.direction, _direction_of(heights)), min(heights), max(heights), x.nullable)


def _extreme(node: Call, *args: _Trend) -> _Trend:
    pick = max if node.operator.name == "max" else min
    return replace(_either(*args), low=pick(x.low for x in args), high=pick(x.high for x in args))


def _above(a: _Trend, b: _Trend) -> _Trend:
    return replace(_either(a, -b), low=0, high=1)


def _equal(a: _Trend, b: _Trend) -> _Trend | None:
    """Equality with an end of the range, as in the dummy of a first or last bin."""
    return _above(a, b) if a.high <= b.low else _above(b, a) if b.high <= a.low else None


def _connective(node: Call, a: _Trend, b: _Trend) -> _Trend | None:
    return None if a.nullable or b.nullable else _either(a, b)


def _choice(node: Call, condition: _Trend, then: _Trend, otherwise: _Trend) -> _Trend | None:
    if condition.high == 0 and condition.direction is not None:
        return otherwise
    both = _either(then, otherwise)
    if condition.direction == 0:
        return both
    if both.nullable or node.type not in _NUMBERS:
        return None
    jump = 1 if then.low >= otherwise.high else -1 if then.high <= otherwise.low else None
    return replace(both, direction=_agreed([both.direction, _times(condition.direction, jump)]))


def _filled(node: Call, a: _Trend, b: _Trend) -> _Trend:
    return replace(_either(a, b), nullable=b.nullable) if a.nullable else a


def _is_missing(node: Call, x: _Trend) -> _Trend:
    return _Trend(None if x.direction is None else 0, 0, int(x.nullable), False)


_Rule = Callable[..., _Trend | None]
_ANY_TYPE: dict[str, _Rule] = {
    "if": _choice,
    "coalesce": _filled,
    "missing": _is_missing,
    **dict.fromkeys(["seconds", "year"], lambda _, x: _Trend(x.direction, nullable=x.nullable)),
}
_NUMERIC: dict[str, _Rule] = {
    **dict.fromkeys(["rescale", "neg", "floor", "round", "int", "clip", "bin"], _through_ends),
    **dict.fromkeys(["sqrt", "log", "log1p", "exp", "asin", "asinh", "boxcox", "yeojohnson"], _through_ends),
    **dict.fromkeys(["min", "max"], _extreme),
    **dict.fromkeys(["and", "or"], _connective),
    **dict.fromkeys(["gt", "ge"], lambda _, a, b: _above(a, b)),
    **dict.fromkeys(["lt", "le"], lambda _, a, b: _above(b, a)),
    "eq": lambda _, a, b: _equal(a, b),
    "add": lambda _, a, b: _sum(a, b),
    "sub": lambda _, a, b: _sum(a, -b),
    "mul": lambda _, a, b: _product(a, b),
    "div": lambda _, a, b: _quotient(a, b),
    "pow": _power,
    "abs": lambda _, x: None if x.sign is None else x if x.sign == 1 else -x,
    "interpolate": _interpolation,
    "number": lambda _, x: x,
    "not": lambda _, x: replace(-x, low=1 - x.high, high=1 - x.low),
    "flag": lambda _, x: replace(x, low=0, nullable=False),
}
