"""Text that a spreadsheet would run as a formula, if it stood in a CSV file as it is.

Such text is written after an apostrophe, which reading takes off again. Other text that starts with a sign,
such as the label -ve or a telephone number, can call nothing, and is left alone.
"""

from __future__ import annotations

import polars as pl

_GUARD = "'"
# Apostrophes that the text has of its own get one more, so that they too come back.
_FORMULA = r"(?s)^'*\s*(?:=.|[+@-].*(?:[\pL_][\w.]*\s*\(|\|.*!))"


def guarded(text: pl.Series) -> pl.Series:
    formulas = text.str.contains(_FORMULA).fill_null(False)
    return (_GUARD + text).zip_with(formulas, text) if formulas.any() else text


def unguarded(text: pl.Expr) -> pl.Expr:
    """Also without the other way to keep a code as text in a spreadsheet, as ="007" does."""
    text = text.str.replace('^="([^"]*)"$', "${1}")
    return pl.when(text.str.contains(_FORMULA)).then(text.str.strip_prefix(_GUARD)).otherwise(text)


def unguarded_name(name: str) -> str:
    return str(pl.select(unguarded(pl.lit(name))).item()) if name.startswith(_GUARD) else name
