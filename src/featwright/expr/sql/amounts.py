"""Amounts and durations in SQL, by the patterns of the `parsing` package."""

from __future__ import annotations

from collections.abc import Sequence

from featwright.expr.sql import text
from featwright.expr.sql.arithmetic import finite
from featwright.expr.sql.writer import Term, Writer
from featwright.parsing import Format, Mark, amounts
from featwright.parsing.durations import ELAPSED


def in_ascii(q: Writer, x: Term) -> Term:
    replaced = q("translate({0}, {1}, {2})", "text", x, "".join(amounts.ASCII_FOR), "".join(amounts.ASCII_FOR.values()))
    return text.trim(q, replaced)


def plain_amount(q: Writer, x: Term, marks: Sequence[Mark]) -> Term:
    """`parsing.amounts.plain_amount` of text that has been through `in_ascii`."""
    x = q.named(x)
    digits = q.case((text.matches(q, x, amounts.DIGITS[m]), text.replaced(q, x, f"[^0-9{m}%]+", "")) for m in marks)
    return q(
        "replace(replace(CASE WHEN {0} THEN CASE WHEN {1} THEN '-' ELSE {5} END || {2} WHEN {3} THEN {4} END,"
        " ',', '.'), '%', 'e-2')",
        "text", text.matches(q, x, amounts.SIGNS), text.matches(q, x, amounts.NEGATIVE), digits,
        text.matches(q, x, amounts.SCIENTIFIC), x, "",
    )  # fmt: skip


def to_amount(q: Writer, x: Term, mark: Mark) -> Term:
    return finite(q, text.decimal(q, plain_amount(q, in_ascii(q, x), Format(mark).marks(whole=False))))


def elapsed_seconds(q: Writer, x: Term) -> Term:
    """Of trimmed text."""
    x = q.named(x)
    sign, *parts = (text.group(q, x, ELAPSED, number) for number in range(1, 5))
    return q(
        "CASE WHEN {0} IS NULL THEN 1 ELSE -1 END * ({1} * 3600 + {2} * 60 + coalesce({3}, 0))",
        "number", sign, *(q.cast(part, "number") for part in parts),
    )  # fmt: skip
