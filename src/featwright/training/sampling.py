"""A table that may be too large for memory, as the bounded sample that searches and models learn from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.engines.large import as_large
from featwright.expr import Input
from featwright.expr.types import type_of_dtype
from featwright.fitting.target import Target
from featwright.parsing import Format
from featwright.recipe import Recipe
from featwright.sampling import sample_rows
from featwright.tables.frames import Frame, formats_of, to_frame, with_formats, with_index
from featwright.tables.reading import scan
from featwright.tables.sources import is_path
from featwright.training.options import Options

_MOST_ROWS = {"quick": 250_000, "normal": 1_000_000, "thorough": 4_000_000}
_USUAL_WIDTH = 30  # a wider table gets fewer rows


@dataclass(frozen=True)
class TableSample:
    frame: Frame
    rows_in_table: int
    positions: np.ndarray  # of the frame's rows in the table; on Spark, where rows have none, in the sample
    formats: Mapping[str, Format]  # in which a file wrote the columns that were converted
    whole: Any = None  # the LazyFrame or Spark DataFrame, where the frame is only a part of it


def open_sample(source: Any, options: Options, reading: Mapping[str, Any]) -> TableSample:
    """A frame that is in memory already is taken whole, unless `max_rows` says otherwise."""
    table = scan(source, **reading) if is_path(source) else with_index(source, options.keys)
    formats = formats_of(table)
    if options.max_rows and not as_large(table):
        table = to_frame(table).to_polars().lazy()
    large = as_large(table)
    if large is None:
        frame = to_frame(table)
        return TableSample(frame, frame.rows, np.arange(frame.rows), formats)
    most = options.max_rows or _MOST_ROWS[options.effort] * _USUAL_WIDTH // max(len(large.schema), _USUAL_WIDTH)
    frame = to_frame(large.sample(int(most), int(options.seed)))
    among = large.rows if isinstance(table, pl.LazyFrame) else frame.rows
    positions = sample_rows(among, frame.rows, int(options.seed))
    return TableSample(frame, large.rows, positions, formats, table if frame.rows < large.rows else None)


def rows_with_a_target(found: Recipe, table: Any, target: Target) -> Any:
    """Of a LazyFrame or a Spark DataFrame: the columns that the recipe was fitted on, and the target."""
    large = as_large(table)
    assert large is not None
    y = Input(target.name, type_of_dtype(large.schema[target.name]))
    known = ~y.is_missing() & ~y.is_in(sorted(target.missing_words)) if target.missing_words else ~y.is_missing()
    return with_formats(large.select({}, [*found.plan_.training_columns, target.name], where=known), found.formats_)
