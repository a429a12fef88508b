"""The hash of `expr.hashing`, in SQL."""

from __future__ import annotations

from typing import Any

from featwright.expr.hashing import DIGEST_DIGITS, MULTIPLIER, NULL_RESIDUE, PRIME, residue, salt
from featwright.expr.sql.logic import whole
from featwright.expr.sql.writer import Magnitude, Term, Writer

_DIGEST = {
    "duckdb": "CAST('0x' || left(md5({0}), {1}) AS BIGINT)",
    "postgres": "CAST(CAST('x' || lpad(left(md5({0}), {1}), 16, '0') AS bit(64)) AS bigint)",
    "spark": "CAST(conv(left(md5({0}), {1}), 16, 10) AS BIGINT)",
}


def bits(q: Writer, x: Term) -> Term:
    """A float's 64 bits as an integer."""
    if q.dialect.name != "spark":
        forms = {
            "duckdb": "CAST(CAST({0} AS BIT) AS BIGINT)",
            "postgres": "CAST(CAST('x' || encode(float8send({0}), 'hex') AS bit(64)) AS bigint)",
        }
        return q(forms, "integer", x)
    # Spark has no such cast. The logarithm gives the exponent to within one, and the division is exact.
    guess = q("least(greatest(floor(log2(abs({0}))), -1021), 1023)", "integer", x)
    exponent = q(
        "CASE WHEN abs({0}) < power(2, {1}) THEN {1} - 1 WHEN abs({0}) >= power(2, {1} + 1) THEN {1} + 1 ELSE {1} END",
        "integer", x, guess,
    )  # fmt: skip
    return q(
        "shiftleft({1} + 1022, 52) + CAST(abs({0}) / power(2, {1}) * power(2, 52) AS BIGINT)"
        " + CASE WHEN {0} < 0 THEN shiftleft(1L, 63) ELSE 0 END",
        "integer", x, exponent,
    )  # fmt: skip


def _residue(q: Writer, x: Term) -> Term:
    if x.value is not None:
        return q.constant(residue(x.value))
    if x.type == "text":
        return q(f"coalesce({{0}} % {PRIME}, {NULL_RESIDUE})", "integer", q(_DIGEST, "integer", x, DIGEST_DIGITS))
    if x.type == "boolean":
        return q(f"coalesce(CAST({{0}} AS INTEGER), {NULL_RESIDUE})", "integer", x)
    if x.type == "number":
        x = q.named(x)
        x = q("coalesce({0}, {1})", "integer", whole(q, x), bits(q, x))
    return q(f"coalesce((CAST({{0}} AS <integer>) % {PRIME} + {PRIME}) % {PRIME}, {NULL_RESIDUE})", "integer", x)


def _mix(q: Writer, state: Term, value: Term | int) -> Term:
    state = q(f"(({{0}} + {{1}}) * {MULTIPLIER} + {NULL_RESIDUE}) % {PRIME}", "integer", state, value)
    return q(f"({{0}} * {{0}} + {MULTIPLIER}) % {PRIME}", "integer", state)


def hash_of(q: Writer, *values_seed_size: Any) -> Term:
    *values, seed, size = values_seed_size
    parts = [_mix(q, q.cast(q.constant(salt(seed, i)), "integer"), _residue(q, x)) for i, x in enumerate(values)]
    total = " + ".join(f"{{{i}}}" for i in range(len(parts)))
    state = q(f"({total}) % {PRIME}", "integer", *parts)
    return q(f"{{0}} * {{1}} <div> {PRIME}", "integer", _mix(q, state, 0), size, size=Magnitude(1, size))
