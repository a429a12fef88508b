"""What the operators' Polars forms share. A Series of one value stands for that value in every row."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

Form = Callable[..., pl.Series]


def finite(values: pl.Series) -> pl.Series:
    """Floats with NaN and infinities as gaps. A finite sum proves, without a copy, that there are none."""
    if math.isfinite(values.sum()):
        return values
    array = values.to_numpy()
    infinite = np.isinf(array)
    return pl.Series(np.where(infinite, np.nan, array) if infinite.any() else array, nan_to_null=True)


def by_numpy(function: Callable[..., Any]) -> Form:
    """NumPy's vector maths is several times faster than Polars', and its division is exact."""

    def form(*args: Any) -> pl.Series:
        with np.errstate(all="ignore"):
            return pl.Series(function(*(a.to_numpy() if isinstance(a, pl.Series) else a for a in args)))

    return form


def same_length(*columns: pl.Series) -> list[pl.Series]:
    rows = next((len(column) for column in columns if len(column) != 1), 1)
    return [column if len(column) == rows else column.new_from_index(0, rows) for column in columns]


def by_expression(build: Callable[..., pl.Expr]) -> Form:
    """For what Polars offers on expressions alone."""

    def form(*columns: pl.Series) -> pl.Series:
        frame = pl.DataFrame({str(i): column for i, column in enumerate(same_length(*columns))})
        return frame.select_seq(build(*map(pl.col, frame.columns))).to_series()

    return form


def text_codes(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each row's position among the distinct values, and those values."""
    dictionary = pl.Categories.random()  # the default one is shared by the whole process
    coded = text.cast(pl.Categorical(dictionary))
    return coded.to_physical(), dictionary.to_series()


def by_distinct_text(function: Callable[[str], Any], text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Run a Python function once for each distinct value."""
    codes, levels = text_codes(text)
    return pl.Series([function(level) for level in levels.to_list()], dtype=dtype).gather(codes)


def _same_dtype(a: pl.Series, b: pl.Series) -> tuple[pl.Series, pl.Series]:
    if a.dtype == b.dtype:
        return a, b
    dtype = pl.Int64 if a.dtype.is_integer() and b.dtype.is_integer() else pl.Float64
    return a.cast(dtype, strict=False), b.cast(dtype, strict=False)


def choose(condition: pl.Series, then: pl.Series, otherwise: pl.Series) -> pl.Series:
    then, otherwise = _same_dtype(then, otherwise)
    if len(condition) == 1:
        return then if condition[0] else otherwise
    return then.zip_with(condition, otherwise)


def first_present(first: pl.Series, *others: pl.Series) -> pl.Series:
    for other in others:
        first, other = _same_dtype(first, other)
        if first.null_count():
            first = choose(first.is_not_null(), first, other)
    return first


def among(values: pl.Series, members: frozenset[Any]) -> pl.Series:
    if len(values) <= 200:  # Polars would hash all the members, however few the values
        return pl.Series([None if v is None else v in members for v in values.to_list()], dtype=pl.Boolean)
    if values.dtype.is_numeric() and not (values.dtype.is_integer() and all(type(m) is int for m in members)):
        return (values.cast(pl.Float64) + 0.0).is_in([m + 0.0 for m in members])
    return (values.cast(pl.Int64, strict=False) if values.dtype.is_integer() else values).is_in(list(members))


def bin_codes(values: pl.Series, edges: list[float], closed: str) -> pl.Series:
    side: Any = "left" if closed == "right" else "right"
    codes = pl.Series(edges, dtype=pl.Float64).search_sorted(values, side).cast(pl.Int32)
    if values.null_count():
        return choose(values.is_not_null(), codes, pl.Series([None], dtype=pl.Int32))
    return codes
