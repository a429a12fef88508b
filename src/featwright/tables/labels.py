"""Text in a target that is not a class label: words for a missing value, and numbers."""

from __future__ import annotations

import re

import polars as pl

from featwright.expr.inputs import read_column
from featwright.parsing.missing import MISSING_WORDS

_NO_LABEL_WORDS = MISSING_WORDS - {"None", "-"}  # these two are labels in None/Mild/Severe and in +/-
MOST_NUMBERED_CLASSES = 12
_CODE = re.compile(r"(?!YES$|NO$)[A-Z]{2,5}")


def without_missing_words(target: pl.Series) -> pl.Series:
    """Nulls for such words. `NA` stays among codes like `EU`, and all stay if one class would be left."""
    if target.dtype != pl.String:  # the levels of a category were declared
        return target
    text = target.alias("")
    words = set(text.drop_nulls().unique())
    others, missing = words - MISSING_WORDS, words & _NO_LABEL_WORDS
    if "NA" in missing and 2 * sum(bool(_CODE.fullmatch(word)) for word in others) > len(others):
        missing.remove("NA")
    if not missing or len(words - missing) < 2:
        return target
    return text.replace(sorted(missing), None).alias(target.name)


def spells_quantities(target: pl.Series) -> bool:
    """Whether text holds many different numbers and nothing else, none of them a code such as 007."""
    if target.dtype != pl.String:
        return False
    words = target.alias("").unique()
    numbers, lost = read_column(words, "number")
    many = numbers.drop_nulls().n_unique() > MOST_NUMBERED_CLASSES
    return many and not lost and not words.str.contains("^0[0-9]").any()
