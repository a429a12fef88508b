"""Text in a frame or in one row, converted as the reader converts a file's: `$8,500`, or a date in a given order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import polars as pl

from featwright.expr.conversions import SPACES, to_number
from featwright.expr.types import MISSING_WORDS, NUMERIC, type_of_dtype
from featwright.tables.days import in_iso_order
from featwright.tables.numerals import made_plain
from featwright.tables.options import MARKS, ORDER_OF_FORM, Known

_CONVERTED = frozenset({*NUMERIC, *MARKS, *ORDER_OF_FORM})


def converted_columns(columns: Mapping[str, pl.Series], types: Mapping[str, Known]) -> dict[str, pl.Series]:
    """What has been converted already stays as it is."""
    return {
        name: _converted(raw, types[name]) if types.get(name) in _CONVERTED and _is_text(raw) else raw
        for name, raw in columns.items()
    }


def converted_row(row: Mapping[str, Any], types: Mapping[str, Known]) -> Mapping[str, Any]:
    """Polars takes long over one value, so plain numbers and gaps are spared it."""
    converted = {
        name: _converted(pl.Series([text]), known).item()
        for name, known in types.items()
        if known in _CONVERTED and isinstance(text := row.get(name), str) and text not in MISSING_WORDS
        if known == "," or to_number(text) is None
    }
    return {**row, **converted} if converted else row


def _is_text(raw: pl.Series) -> bool:
    return type_of_dtype(raw.dtype) == "text"


def _converted(raw: pl.Series, known: Known) -> pl.Series:
    text, order = pl.col("text").cast(pl.String).str.strip_chars(SPACES), ORDER_OF_FORM.get(known)
    plain = in_iso_order(text, order) if order else made_plain(text, "," if known == "," else ".")
    return raw.to_frame("text").select(plain).to_series().alias("")
