"""+ - * and / in SQL, where a result that is not finite has to become NULL.

DuckDB and Spark give an infinity, which is caught afterwards. PostgreSQL raises an error, for a result too small
as well, so there the arguments are checked beforehand.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from featwright.expr.sql.writer import LARGEST, PRODUCT, SMALLEST, SUM, TIGHT, Magnitude, Term, Writer

LOG_OF_LARGEST, LOG_OF_SMALLEST = 709.782712893383, -745.133
_ABSORBED = 1e291  # adding less than this to the largest float leaves it as it is
_MOST_CHECKED_SINGLY = 3


def _bounded(least: float, most: float) -> Magnitude:
    return Magnitude(max(least, SMALLEST), min(most, LARGEST))


def _infix(q: Writer, a: Term, symbol: str, b: Term, size: Magnitude) -> Term:
    binding, a, b = SUM if symbol in "+-" else PRODUCT, q.shallow(a), q.shallow(b)
    term = q.term(f"{a.within(binding)} {symbol} {b.within(binding + 1)}", "number", [a, b], size, binding)
    return replace(term, size=_bounded(*size), unchecked=a.unchecked or b.unchecked or size.most > LARGEST)


def unchecked(q: Writer, x: Term) -> Term:
    """Mark a result that may be infinite."""
    return x if q.dialect.overflow_raises else replace(x, unchecked=True)


def finite(q: Writer, x: Term) -> Term:
    if x.addends:
        return _guarded_sum(q, x.addends)
    if not x.unchecked:
        return x
    # All three take NaN to be greater than any number.
    forms = {"duckdb": "CASE WHEN isfinite({0}) THEN {0} END", "": "CASE WHEN abs({0}) < <infinity> THEN {0} END"}
    return q(forms, "number", x, size=x.size)


def _operand(q: Writer, x: Term) -> Term:
    return finite(q, x) if q.dialect.overflow_raises else x


def _plain_sum(q: Writer, a: Term, sign: str, b: Term) -> Term:
    fixed = [x.size.least for x in (a, b) if x.value]
    least = (fixed[0] if fixed else min(a.size.least, b.size.least)) * 2.0**-54
    absorbed = min(a.size.most, b.size.most) < _ABSORBED
    most = a.size.most + b.size.most
    return _infix(q, a, sign, b, Magnitude(least, min(most, LARGEST) if absorbed else most))


def _sum(q: Writer, a: Term, sign: str, b: Term) -> Term:
    if b.value is not None and b.value < 0:
        sign, b = "+-"[sign == "+"], q.constant(-b.value)
    if not q.dialect.overflow_raises:
        return _plain_sum(q, a, sign, b)
    b = finite(q, b)
    if a.addends:
        return replace(a, addends=(*a.addends, (sign, b)))
    total = _plain_sum(q, a, sign, b)
    return replace(total, addends=(("+", a), (sign, b))) if total.unchecked else total


def _guarded_sum(q: Writer, addends: Sequence[tuple[str, Term]]) -> Term:
    (_, total), *rest = addends
    risky = [x for _, x in addends if x.size.most >= _ABSORBED]
    if len(risky) > _MOST_CHECKED_SINGLY:
        # One check for a long sum, which is NULL if its terms' sizes add up to an overflow.
        share = 2.0 ** math.ceil(math.log2(len(risky)))
        bound = " + ".join(f"greatest(abs({{{i}}}), 1) / {share:.0f}" for i, (_, x) in enumerate(addends) if x in risky)
        whole = " ".join(f"{sign} {{{i}}}" for i, (sign, _) in enumerate(addends))[2:]
        limit = q.constant(LARGEST / share * (1 - 1e-12)).sql
        return q(f"CASE WHEN {bound} < {limit} THEN {whole} END", "number", *(x for _, x in addends))
    for sign, x in rest:
        plain = _plain_sum(q, total, sign, x)
        apart = "<>" if sign == "+" else "="
        safe = (
            f"CASE WHEN sign({{0}}) {apart} sign({{1}}) OR abs({{0}}) < {{2}} - abs({{1}}) THEN {{0}} {sign} {{1}} END"
        )
        total = q(safe, "number", total, x, LARGEST, size=plain.size) if plain.unchecked else plain
    return total


def add(q: Writer, a: Term, b: Term) -> Term:
    return _sum(q, a, "+", b)


def subtract(q: Writer, a: Term, b: Term) -> Term:
    return _sum(q, a, "-", b)


def multiply(q: Writer, a: Term, b: Term) -> Term:
    a, b = _operand(q, a), _operand(q, b)
    if a.value is not None:
        a, b = b, a
    return _product(q, a, "*", b, Magnitude(a.size.least * b.size.least, a.size.most * b.size.most))


def divide(q: Writer, a: Term, b: Term) -> Term:
    a, b = _operand(q, a), finite(q, b)
    if not b.size.most:
        return q.constant(None, "number")
    return _product(q, a, "/", b, Magnitude(a.size.least / b.size.most, a.size.most / b.size.least))


def _product(q: Writer, a: Term, symbol: str, b: Term, size: Magnitude) -> Term:
    if b.value == 1:
        return a
    overflows, underflows = size.most > LARGEST, size.least == 0
    checked = q.dialect.overflow_raises and (overflows or underflows)
    if checked:
        a, b = q.named(a), q.named(b)
    other = q("nullif({0}, 0)", "number", q.named(b)) if symbol == "/" and b.value is None else b
    plain = _infix(q, a, symbol, other, size)
    if not checked:
        return plain
    zero, plain = q.constant(0.0), replace(plain, unchecked=False)
    if b.value is not None:
        factor = abs(b.value)
        if overflows:
            limit = LARGEST / factor if symbol == "*" else LARGEST * factor
            return q.case([(q("abs({0}) < {1}", "boolean", a, limit), plain)])
        limit = SMALLEST / factor if symbol == "*" else SMALLEST * factor
        return q.case([(q("abs({0}) < {1}", "boolean", a, limit), zero)], plain)
    log = f"ln(abs({{0}})) {'+' if symbol == '*' else '-'} ln(abs({{1}}))"
    branches = [(q("{0} = 0 OR {1} = 0" if a.value is None else "{1} = 0", "boolean", a, b), plain)]
    if underflows:
        branches.append((q(f"{log} < {LOG_OF_SMALLEST}", "boolean", a, b), zero))
    if not overflows:
        return q.case(branches, plain)
    return q.case([*branches, (q(f"{log} < {LOG_OF_LARGEST}", "boolean", a, b), plain)])


def negate(q: Writer, x: Term) -> Term:
    x = _operand(q, x)
    return replace(q.term(f"-{x.within(TIGHT)}", "number", [x], x.size, SUM), unchecked=x.unchecked)


def rescale(q: Writer, x: Term, centre: float, factor: float) -> Term:
    return multiply(q, subtract(q, x, q.constant(centre)) if centre else x, q.constant(factor))


# These take arguments that are still unchecked.
CONTINUING = (add, subtract, multiply, divide, negate, rescale)
