"""Functions of Polars Series that the operators share. A Series of one value stands for that value in every row.

Most methods of a Series go through Polars' query engine, which takes some 30 µs however short the column. Indexing,
arithmetic, comparisons, `cast` and `zip_with` don't, so the common forms are built from those.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.expr.types import DTYPES, NUMERIC, Type

SeriesFunction = Callable[..., pl.Series]

SHORT = 4_000  # up to here NumPy is done before the query engine has started
STACKED_ROWS = 8_192  # up to here, copying columns end to end takes less time than Python's work for each
STACKED_CELLS = 2**16  # the values that are stacked at a time, which the processor's cache can hold
_SLICE_ROWS = 32_768
_FEW_EDGES = 20  # up to here, comparing with each edge is faster than a binary search
_LONG = 250_000  # from here a second buffer costs more than the query engine does
_TRUE, _FALSE = pl.Series([True]), pl.Series([False])
_ONE, _ZERO = pl.Series([1], dtype=pl.Int8), pl.Series([0], dtype=pl.Int8)


def row_slices(rows: int, at_least: int = 0) -> list[slice]:
    """Slices of rows that are small enough for NumPy's temporaries to stay in the processor's cache."""
    size = max(_SLICE_ROWS, at_least)
    return [slice(start, start + size) for start in range(0, rows or 1, size)]


def scalar(value: Any, type: Type) -> pl.Series:
    if type in NUMERIC and value is not None:  # a list takes longer to convert
        return pl.Series(np.array([value], float if type == "number" else np.int64))
    return pl.Series("", [value], DTYPES[type])


def frame_of(columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Polars takes a list in half the time of a dict, but would give a nameless column a name."""
    return pl.DataFrame(dict(columns) if "" in columns else [column.alias(name) for name, column in columns.items()])


def rows_where(frame: pl.DataFrame, condition: pl.Series) -> pl.DataFrame:
    """`frame.filter`, without the query engine."""
    if condition.sum() == len(frame):
        return frame
    return frame_of({column.name: column.filter(condition) for column in frame.get_columns()})


def without_nulls(values: pl.Series) -> pl.Series:
    """`values.drop_nulls()`, which calls the query engine even if there are none."""
    return values.drop_nulls() if values.has_nulls() else values


def taken(values: pl.Series, positions: np.ndarray) -> pl.Series:
    """`values[positions]`, without the checks that take most of its time on a short column."""
    return values[pl.Series(positions.astype(np.uint32, copy=False))]


def stacked(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns of one dtype, end to end."""
    return pl.concat(columns, rechunk=True)


def unstacked(column: pl.Series, lengths: Sequence[int]) -> list[pl.Series]:
    """The inverse of `stacked`, without a copy."""
    return list(map(column.slice, itertools.accumulate(lengths, initial=0), lengths))


def as_array(column: pl.Series) -> np.ndarray:
    """Numbers for NumPy, with NaN for null. On long columns of floats, filling first is four times faster."""
    fill = len(column) > STACKED_ROWS and column.has_nulls() and column.dtype.is_float()
    return (column.fill_null(np.nan) if fill else column).to_numpy()


def null_like(values: pl.Series) -> pl.Series:
    return pl.Series("", [None], values.dtype)


def appended(first: pl.Series, second: pl.Series) -> pl.Series:
    return first.clone().append(second).rechunk()  # one chunk is indexed many times faster


def with_null_code(codes: pl.Series, code: int) -> pl.Series:
    return first_present(codes, pl.Series([code], dtype=codes.dtype)) if codes.has_nulls() else codes


def finite(values: pl.Series) -> pl.Series:
    """Replace NaN and infinities by null. A finite sum proves, without a copy, that there are none."""
    if math.isfinite(values.sum()):
        return values
    array = as_array(values)
    infinite = np.isinf(array)
    return pl.Series(np.where(infinite, np.nan, array) if infinite.any() else array, nan_to_null=True)


def by_numpy(function: Callable[..., Any]) -> SeriesFunction:
    """Adapt a NumPy function to Series. NumPy's vector maths is several times faster than Polars'."""

    def form(*args: Any) -> pl.Series:
        arrays = [as_array(arg) if type(arg) is pl.Series else arg for arg in args]
        rows = max(len(array) for array in arrays if type(array) is np.ndarray)
        with np.errstate(all="ignore"):
            if rows <= _SLICE_ROWS or isinstance(function, np.ufunc):
                return pl.Series(function(*arrays))
            result = np.empty(rows)
            for part in row_slices(rows):
                result[part] = function(*(a[part] if type(a) is np.ndarray and len(a) > 1 else a for a in arrays))
        return pl.Series(result)

    return form


def same_length(*columns: pl.Series) -> list[pl.Series]:
    rows = next((len(column) for column in columns if len(column) != 1), 1)
    return [column if len(column) == rows else column.new_from_index(0, rows) for column in columns]


def divide(a: pl.Series, b: pl.Series) -> pl.Series:
    """Polars would multiply by the reciprocal of a scalar divisor, and 49 / 49 would fall short of 1."""
    if len(a) <= _SLICE_ROWS:
        return by_numpy(np.divide)(a, b)
    return a / same_length(a, b)[1]


def _as_series(option: float | pl.Series) -> pl.Series:
    return option if isinstance(option, pl.Series) else scalar(option, "number")


def rescale(values: pl.Series, centre: float | pl.Series, factor: float | pl.Series) -> pl.Series:
    if len(values) <= _LONG:
        return (values - _as_series(centre)) * _as_series(factor)
    return by_expression(lambda x: (x - centre) * factor)(values)  # an expression reuses its buffer


def clip(values: pl.Series, low: float | pl.Series, high: float | pl.Series) -> pl.Series:
    if not values.has_nulls():
        lowest, highest = (x.to_numpy() if isinstance(x, pl.Series) else x for x in (low, high))
        return pl.Series(values.to_numpy().clip(lowest, highest))
    for bound, beyond in ((low, operator.lt), (high, operator.gt)):
        if isinstance(bound, pl.Series) or math.isfinite(bound):
            edge = _as_series(bound)
            values = choose(beyond(values, edge), edge, values)
    return values


def by_expression(build: Callable[..., pl.Expr]) -> SeriesFunction:
    """Adapt a function of Polars expressions to Series."""

    def form(*columns: pl.Series) -> pl.Series:
        frame = pl.DataFrame({str(i): column for i, column in enumerate(same_length(*columns))})
        return frame.select_seq(build(*map(pl.col, frame.columns))).to_series()

    return form


def text_codes(text: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Each row's position among the distinct values, and those values. Null comes last."""
    codes = text.cast(pl.Categorical(pl.Categories.random())).to_physical()  # not the dictionary that all share
    last: Any = codes.max()
    count = 0 if last is None else last + 1
    positions = with_null_code(codes, count).to_numpy()
    a_row_of = np.empty(count + codes.has_nulls(), np.uint32)
    a_row_of[positions] = np.arange(len(text), dtype=np.uint32)
    return positions, taken(text, a_row_of)


def by_distinct_text(function: Callable[[str], Any], text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Run a Python function once for each distinct value."""
    codes, levels = (None, text) if len(text) <= SHORT and text.n_unique() == len(text) else text_codes(text)
    results = pl.Series([None if level is None else function(level) for level in levels.to_list()], dtype=dtype)
    return results if codes is None else taken(results, codes)


def _same_dtype(a: pl.Series, b: pl.Series) -> tuple[pl.Series, pl.Series]:
    if type(a.dtype) is type(b.dtype):
        return a, b
    dtype = pl.Int64 if a.dtype.is_integer() and b.dtype.is_integer() else pl.Float64
    return a.cast(dtype, strict=False), b.cast(dtype, strict=False)


def choose(condition: pl.Series, then: pl.Series, otherwise: pl.Series) -> pl.Series:
    then, otherwise = _same_dtype(then, otherwise)
    if len(condition) == 1:
        return then if condition[0] else otherwise
    return then.zip_with(condition, otherwise)


def first_present(first: pl.Series, other: pl.Series) -> pl.Series:
    first, other = _same_dtype(first, other)
    if not first.has_nulls():
        return first
    if len(first) > _SLICE_ROWS and len(other) == 1:
        return first.fill_null(pl.lit(other).first())
    return choose(_true_if_present(first), first, other)


def missing(values: pl.Series) -> pl.Series:
    return choose(_true_if_present(values), _FALSE, _TRUE) if 1 < len(values) <= _SLICE_ROWS else values.is_null()


def _true_if_present(values: pl.Series) -> pl.Series:
    return values == values if len(values) <= _SLICE_ROWS else values.is_not_null()


def flag(condition: pl.Series) -> pl.Series:
    return choose(condition, _ONE, _ZERO)


def among(values: pl.Series, members: frozenset[Any]) -> pl.Series:
    if len(values) <= 200 + len(members):  # Polars would hash all the members, however few the values
        return pl.Series([None if v is None else v in members for v in values.to_list()], dtype=pl.Boolean)
    if values.dtype.is_numeric() and not (values.dtype.is_integer() and all(type(m) is int for m in members)):
        return (values.cast(pl.Float64) + 0.0).is_in([m + 0.0 for m in members])
    return (values.cast(pl.Int64, strict=False) if values.dtype.is_integer() else values).is_in(list(members))


def bin_codes(values: pl.Series, edges: list[float], closed: str) -> pl.Series:
    side: Any = "left" if closed == "right" else "right"
    if len(edges) <= _FEW_EDGES:
        numbers, compare = as_array(values), np.greater if closed == "right" else np.greater_equal
        column, counts = np.array(edges)[:, None], np.empty(len(values), np.int32)
        for part in row_slices(len(values)):
            counts[part] = np.add.reduce(compare(numbers[part], column).view(np.int8), dtype=np.int8)
        codes = pl.Series(counts)
    elif len(values) <= SHORT:
        codes = pl.Series(np.searchsorted(edges, values.to_numpy(), side).astype(np.int32))
    else:
        codes = pl.Series(edges, dtype=pl.Float64).search_sorted(values, side).cast(pl.Int32)
    return choose(_true_if_present(values), codes, null_like(codes)) if values.has_nulls() else codes
