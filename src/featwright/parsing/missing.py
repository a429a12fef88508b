"""Words that stand for a missing value."""

from __future__ import annotations

import polars as pl

from featwright.parsing.text import SPACES

# How files and other libraries write a null. In a column of text these may be real categories.
MISSING_WORDS = frozenset(
    {"", "?", "-", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"}
)
# Among numbers more words can mean nothing else: those of people, of statistical offices and of spreadsheets.
MISSING_AMONG_NUMBERS = MISSING_WORDS | {
    "na", "Na", "N.A.", "n.a.", "NAN", "Null", "NONE", "none", "missing", "Missing", "MISSING",
    "--", "\u2013", "\u2014", ".", "..", "...", "\u2026", ":",
    "n.d.", "N/D", "k.A.", "[x]", "[c]", "[z]", "(X)",
    "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!",
}  # fmt: skip


def missing_as_null(text: pl.Series, words: frozenset[str] = MISSING_WORDS) -> pl.Series:
    """The text trimmed, with nulls in place of these words."""
    trimmed = text.str.strip_chars(SPACES)
    return trimmed.set(trimmed.is_in(list(words)).fill_null(False), None)
