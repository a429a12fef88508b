"""What in a target of text is no class: words that say that a row has none, and quantities."""

from __future__ import annotations

import re

import polars as pl

from featwright.expr.inputs import read_column
from featwright.expr.types import MISSING_WORDS

_GAP_WORDS = MISSING_WORDS - {"None", "-"}  # these two stand beside Mild, and beside +
MOST_NUMBERED_CLASSES = 12
_CODE = re.compile(r"(?!YES$|NO$)[A-Z]{2,5}")


def without_missing_words(target: pl.Series) -> pl.Series:
    """`NA` stays a class among codes such as `EU`, and so does any word that the target needs to have two."""
    if target.dtype != pl.String:  # the levels of a category were declared
        return target
    text = target.alias("")
    words = set(text.drop_nulls().unique())
    others, gaps = words - MISSING_WORDS, words & _GAP_WORDS
    if "NA" in gaps and 2 * sum(bool(_CODE.fullmatch(word)) for word in others) > len(others):
        gaps.remove("NA")
    if not gaps or len(words - gaps) < 2:
        return target
    return text.replace(sorted(gaps), None).alias(target.name)


def spells_quantities(target: pl.Series) -> bool:
    """Many different numbers and nothing else, none of them a code such as 007."""
    if target.dtype != pl.String:
        return False
    words = target.alias("").unique()
    numbers, lost = read_column(words, "number")
    many = numbers.drop_nulls().n_unique() > MOST_NUMBERED_CLASSES
    return many and not lost and not words.str.contains("^0[0-9]").any()
