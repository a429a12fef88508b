"""Values of one type as another. Each conversion stands twice: for one value, and for a column."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from featwright.expr.series import finite, first_present
from featwright.expr.types import INTEGER_LIMIT
from featwright.parsing import Format, Mark
from featwright.parsing.amounts import plain_amount, plain_amounts
from featwright.parsing.text import SPACES, TRUTH_WORDS

_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def to_number(value: Any) -> float | None:
    if isinstance(value, str):
        value = value.strip(SPACES)
        if not _DECIMAL.fullmatch(value):
            return None
    number = float(value)
    return number if math.isfinite(number) else None


def to_numbers(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return finite(values.str.strip_chars(SPACES).cast(pl.Float64, strict=False))
    return values.cast(pl.Float64)


def to_amount(text: str, mark: Mark) -> float | None:
    plain = plain_amount(text, Format(mark).marks(whole=False))
    return None if plain is None else to_number(plain)


def to_amounts(text: pl.Series, mark: Mark) -> pl.Series:
    return to_numbers(as_plain(text, Format(mark).marks(whole=False)))


def as_plain(text: pl.Series, marks: Sequence[Mark]) -> pl.Series:
    """Amounts as a program would write them. Most columns are written so already, which a cast shows quickly."""
    if marks[0] == "." and text.cast(pl.Float64, strict=False).null_count() == text.null_count():
        return text
    return text.to_frame("text").lazy().select(plain_amounts(pl.col("text"), marks)).collect().to_series().alias("")


def to_text(value: Any) -> str:
    """1.0 is "1", so that a key is the same however it was stored."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < INTEGER_LIMIT:
        return str(int(value))
    if isinstance(value, dt.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(value)


def to_texts(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        distinct = values.drop_nulls().unique()
        texts = pl.Series([to_text(value) for value in distinct], dtype=pl.String)
        return values.replace_strict(distinct, texts, default=None, return_dtype=pl.String)
    if values.dtype.is_temporal():
        return values.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    return values.cast(pl.String)


def to_boolean(value: Any) -> bool | None:
    return TRUTH_WORDS.get(to_text(value).strip(SPACES).lower())


def to_booleans(values: pl.Series) -> pl.Series:
    words = to_texts(values).str.strip_chars(SPACES).str.to_lowercase()
    return words.replace_strict(TRUTH_WORDS, default=None, return_dtype=pl.Boolean)


def to_integer(value: Any) -> int | float | None:
    """An integer where nothing is lost by it, else a float. Long ids in text keep all their digits."""
    number = to_number(value)
    if number is None or not number.is_integer() or abs(number) >= INTEGER_LIMIT:
        return number
    digits = value.strip(SPACES) if isinstance(value, str) else ""
    return int(digits) if digits.lstrip("+-").isdigit() and len(digits) < 40 else int(number)


def to_integers(values: pl.Series) -> pl.Series:
    numbers = to_numbers(values)
    whole = numbers.cast(pl.Int64, strict=False)
    if not whole.cast(pl.Float64).eq_missing(numbers).all():
        return numbers
    if values.dtype == pl.String:
        return first_present(values.str.strip_chars(SPACES).cast(pl.Int64, strict=False), whole)
    return whole
