"""Functions of numbers in SQL. Each checks its domain first, as databases raise errors outside it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

from featwright.expr.sql.arithmetic import (
    LOG_OF_LARGEST,
    LOG_OF_SMALLEST,
    add,
    divide,
    finite,
    multiply,
    subtract,
    unchecked,
)
from featwright.expr.sql.writer import LARGEST, SMALLEST, Magnitude, Term, Writer

_ALL_INTEGERS = 2.0**52  # from here on, no float has a fraction
_SAFE_EXPONENT = 700  # exp neither overflows nor underflows up to here
_MOST_EDGES_IN_TURN = 16
LOG_SIZE = Magnitude(1e-17, 745.0)


def bounded(template: str, size: Callable[[Magnitude], Magnitude]) -> Callable[[Writer, Term], Term]:
    return lambda q, x: q(template, "number", x, size=size(x.size))


absolute = bounded("abs({0})", lambda size: size)
root = bounded("CASE WHEN {0} >= 0 THEN sqrt({0}) END", lambda size: Magnitude(size.least**0.5, size.most**0.5))
log = bounded("CASE WHEN {0} > 0 THEN ln({0}) END", lambda _: LOG_SIZE)
sine = bounded("sin({0})", lambda size: Magnitude(min(size.least, 1e-20), 1.0))
cosine = bounded("cos({0})", lambda _: Magnitude(1e-20, 1.0))
arcsine = bounded("CASE WHEN abs({0}) <= 1 THEN asin({0}) END", lambda size: Magnitude(size.least, 2.0))


def floor(q: Writer, x: Term) -> Term:
    in_spark = "CAST(floor({0}) AS DOUBLE)"  # its floor gives an integer
    if x.size.most >= _ALL_INTEGERS:
        in_spark = f"CASE WHEN abs({{0}}) < {{1}} THEN {in_spark} ELSE {{0}} END"
    return q({"spark": in_spark, "": "floor({0})"}, "number", x, _ALL_INTEGERS, size=Magnitude(1.0, x.size.most + 1))


def integer(q: Writer, x: Term) -> Term:
    whole = "CAST(floor({0}) AS <integer>)"
    template = whole if x.size.most < 9e18 else f"CASE WHEN abs({{0}}) < 9e18 THEN {whole} END"
    return q(template, "integer", x, size=Magnitude(1.0, min(x.size.most + 1, 9e18)))


def rounded(q: Writer, x: Term, scale: float) -> Term:
    half_to_even = "CASE WHEN abs({0} - trunc({0})) = 0.5e0 THEN 2 * round({0} / 2) ELSE round({0}) END"
    forms = {"duckdb": half_to_even, "": "<nearest>({0})"}
    scaled = finite(q, multiply(q, x, q.constant(scale)))
    return divide(q, q(forms, "number", scaled, size=Magnitude(1.0, scaled.size.most + 1)), q.constant(scale))


def remainder(q: Writer, a: Term, b: Term) -> Term:
    a, b = q.named(a), q.named(b)
    return subtract(q, a, multiply(q, b, floor(q, finite(q, divide(q, a, b)))))


def power(q: Writer, base: Term, exponent: Term) -> Term:
    base, exponent = q.named(base), q.named(exponent)
    if exponent.value == 2:
        return multiply(q, base, base)
    if not q.dialect.overflow_raises:
        # NaN or an infinity says that there is no result.
        return unchecked(q, q("power({0}, {1})", "number", base, exponent))
    if base.value == 0:
        return q("CASE WHEN {0} > 0 THEN {1} WHEN {0} = 0 THEN {2} END", "number", exponent, 0.0, 1.0)
    clamped = "sign({1}) * least(greatest(abs({1}), 1e-9), 1e300)"
    log_of_result = q(f"CASE WHEN {{0}} <> 0 THEN {clamped} * ln(abs({{0}})) END", "number", base, exponent)
    return q(
        "CASE WHEN {0} = 0 THEN CASE WHEN {1} >= 0 THEN power({0}, {1}) END"
        " WHEN {0} < 0 AND {1} <> floor({1}) THEN NULL"
        f" WHEN {{2}} < {LOG_OF_SMALLEST} THEN 0 WHEN {{2}} < {LOG_OF_LARGEST} THEN power({{0}}, {{1}}) END",
        "number", base, exponent, log_of_result,
    )  # fmt: skip


def exp(q: Writer, x: Term) -> Term:
    if x.size.most < _SAFE_EXPONENT:
        return q("exp({0})", "number", x, size=Magnitude(math.exp(-x.size.most - 1), math.exp(x.size.most + 1)))
    safe = f"CASE WHEN {{0}} < {LOG_OF_SMALLEST} THEN 0 WHEN {{0}} < {LOG_OF_LARGEST} THEN exp({{0}}) END"
    return unchecked(q, q({"postgres": safe, "": "exp({0})"}, "number", x))


def log1p(q: Writer, x: Term) -> Term:
    # The last factor makes up for what 1 + x rounds away.
    corrected = "CASE WHEN 1 + {0} = 1 THEN {0} WHEN {0} > -1 THEN ln(1 + {0}) * ({0} / (1 + {0} - 1)) END"
    size = Magnitude(max(min(x.size.least / 2, 0.5), SMALLEST), LOG_SIZE.most)
    return q({"spark": "log1p({0})", "": corrected}, "number", x, size=size)


def _expm1(q: Writer, x: Term) -> Term:
    # exp(x) - 1 would cancel near 0.
    by_tanh = (
        "CASE WHEN abs({0}) < 1e-17 THEN {0} WHEN {0} < -40 THEN -1"
        f" WHEN {{0}} < {LOG_OF_LARGEST} THEN tanh({{0}} / 2) * (exp({{0}}) + 1) END"
    )
    size = Magnitude(
        max(min(x.size.least / 2, 0.5), SMALLEST),
        math.exp(x.size.most + 1) if x.size.most < _SAFE_EXPONENT else LARGEST,
    )
    result = q({"spark": "expm1({0})", "": by_tanh}, "number", x, size=size)
    return replace(result, unchecked=q.dialect.name == "spark" and size.most == LARGEST)


def asinh(q: Writer, x: Term) -> Term:
    # Spark's own loses its digits below 0 and near it.
    in_spark = (
        "sign({0}) * CASE WHEN abs({0}) > 1e150 THEN ln(abs({0})) + ln(2)"
        " ELSE log1p(abs({0}) + {0} * {0} / (1 + sqrt(1 + {0} * {0}))) END"
    )
    return q({"spark": in_spark, "": "asinh({0})"}, "number", x, size=Magnitude(SMALLEST, LOG_SIZE.most))


def _of_log(q: Writer, log: Term, power: float) -> Term:
    if not power:
        return log
    return finite(q, divide(q, _expm1(q, finite(q, multiply(q, log, q.constant(power)))), q.constant(power)))


def box_cox(q: Writer, x: Term, power: float) -> Term:
    return _of_log(q, log(q, x), power)


def yeo_johnson(q: Writer, x: Term, power: float) -> Term:
    x = q.named(x)
    log = q.named(log1p(q, absolute(q, x)))
    above, below = _of_log(q, log, power), _of_log(q, log, 2 - power)
    size = Magnitude.among(above.size, below.size)
    return q("CASE WHEN {0} >= 0 THEN {1} ELSE -{2} END", "number", x, above, below, size=size)


def extreme(function: str) -> Callable[..., Term]:
    def form(q: Writer, *args: Term) -> Term:
        named = [q.named(x) for x in args]
        present = " AND ".join(f"{{{i}}} IS NOT NULL" for i, x in enumerate(named) if x.value is None)
        template = f"CASE WHEN {present} THEN {function}({{{len(named)}}}) END"  # SQL's own skip NULL
        return q(template, "number", *named, named, size=Magnitude.among(*(x.size for x in args)))

    return form


def clip(q: Writer, x: Term, low: float, high: float) -> Term:
    x = q.named(x)
    bounds = [(symbol, q.constant(bound)) for symbol, bound in (("<", low), (">", high)) if math.isfinite(bound)]
    clipped = q.case([(q(f"{{0}} {symbol} {{1}}", "boolean", x, bound), bound) for symbol, bound in bounds], x)
    least = low if low > 0 else -high if high < 0 else clipped.size.least
    return replace(clipped, size=Magnitude(least, min(clipped.size.most, max(abs(low), abs(high)))))


def _by_interval(q: Writer, x: Term, edges: list[float], below: str, results: list[Term]) -> Term:
    """The result for the interval that x lies in: by bisection, if there are many edges."""
    if len(edges) > _MOST_EDGES_IN_TURN:
        half = len(edges) // 2
        lower = _by_interval(q, x, edges[:half], below, results[: half + 1])
        upper = _by_interval(q, x, edges[half + 1 :], below, results[half + 1 :])
        return q.case([(q(f"{{0}} {below} {{1}}", "boolean", x, edges[half]), lower)], upper)
    tests = [q(f"{{0}} {below} {{1}}", "boolean", x, edge) for edge in edges]
    return q.case(zip([*tests, q("{0} IS NOT NULL", "boolean", x)], results, strict=True))


def bin_code(q: Writer, x: Term, edges: list[float], closed: str) -> Term:
    codes = [q.constant(code) for code in range(len(edges) + 1)]
    return _by_interval(q, q.named(x), edges, "<=" if closed == "right" else "<", codes)


def interpolate(q: Writer, x: Term, xs: list[float], ys: list[float]) -> Term:
    x, lines = q.named(x), []
    for (left, right), (start, end) in zip(itertools.pairwise(xs), itertools.pairwise(ys), strict=True):
        slope, reach = (end - start) / (right - left), Magnitude(x.size.least, max(abs(left), abs(right)))
        rise = q.constant(0.0)
        if not math.isfinite(slope):
            rise = q.constant(None, "number")
        elif slope:
            run = subtract(q, replace(x, size=reach), q.constant(left)) if left else replace(x, size=reach)
            rise = multiply(q, run, q.constant(slope))
        lines.append(finite(q, add(q, rise, q.constant(start))) if slope else q.constant(start))
    line = _by_interval(q, x, xs, "<", [q.constant(ys[0]), *lines, q.constant(ys[-1])])
    return replace(line, size=Magnitude(line.size.least, min(2 * max(map(abs, ys)), LARGEST)))
