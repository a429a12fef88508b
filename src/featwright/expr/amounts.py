"""How people write an amount inside text, as patterns. `mark` is the decimal mark: a point or a comma."""

from __future__ import annotations


def grouping(mark: str) -> str:
    """What may stand between thousands."""
    return f"[{',' if mark == '.' else '.'} \u00a0\u202f\u2019]"


def amount_pattern(mark: str) -> str:
    grouped = rf"\d{{1,3}}(?:{grouping(mark)}\d{{3}})+"
    return rf"(?:{grouped}|\d+)(?:[{mark}]\d+)?" + r"|\.\d+" * (mark == ".")


ANY_AMOUNT = f"(?:{amount_pattern('.')}|{amount_pattern(',')})"
