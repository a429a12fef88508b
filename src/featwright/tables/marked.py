"""Frames that remember how their file wrote numbers and dates, so that `fit` can save those formats."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import polars as pl

from featwright.parsing import Format

AnyTable = TypeVar("AnyTable")

_FORMATS = "_featwright_formats"
# The methods whose result has the same columns under the same names, as far as it has them at all.
_DERIVING = (
    "__getitem__", "clone", "collect", "drop", "drop_nans", "drop_nulls", "fill_nan", "fill_null", "filter", "gather",
    "gather_every", "head", "hstack", "join", "lazy", "limit", "rechunk", "remove", "reverse", "sample", "select",
    "slice", "sort", "tail", "unique", "vstack", "with_columns", "with_row_index",
)  # fmt: skip


def with_formats(table: AnyTable, formats: Mapping[str, Format]) -> AnyTable:
    """A Polars or Spark frame, marked with formats by column name. A Polars frame passes them to derived frames."""
    if not formats:
        return table
    marked: Any = table
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        is_eager = isinstance(table, pl.DataFrame)
        marked = (pl.DataFrame if is_eager else pl.LazyFrame).clone(marked)
        marked.__class__ = FileFrame if is_eager else LazyFileFrame
    vars(marked)[_FORMATS] = dict(formats)
    result: AnyTable = marked
    return result


def formats_of(table: Any) -> dict[str, Format]:
    """The formats that a table is marked with, if any."""
    return dict(getattr(table, "__dict__", {}).get(_FORMATS, {}))


def _passing_formats(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def derive(frame: Any, /, *args: Any, **keywords: Any) -> Any:
        result = method(frame, *args, **keywords)
        return with_formats(result, formats_of(frame)) if isinstance(result, pl.DataFrame | pl.LazyFrame) else result

    return derive


def _passes_formats(cls: type[AnyTable]) -> type[AnyTable]:
    for name in set(_DERIVING).intersection(dir(cls)):
        setattr(cls, name, _passing_formats(getattr(cls, name)))
    return cls


@_passes_formats
class FileFrame(pl.DataFrame):
    """A DataFrame whose formats last through selecting rows and columns, joining, and adding columns."""


@_passes_formats
class LazyFileFrame(pl.LazyFrame):
    """The same for a LazyFrame."""
