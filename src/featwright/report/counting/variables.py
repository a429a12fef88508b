"""A column's values, with the sorted values, counts and bins that several charts share."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from featwright.expr.conversions import to_text
from featwright.expr.dates import EPOCH
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.report.counting.grouping import MISSING, RowGroups, even_edges, of_bins, of_categories
from featwright.report.wording import figure
from featwright.tables.kinds import ColumnKind

BINS = 10
MOST_CATEGORIES = 25
_FEW_VALUES = 12
_SAFE_TO_SQUARE = 1e150
SECONDS_A_DAY = 86_400
_DAYS_WITHOUT_CLOCK = 60  # dates that span more are counted in whole days


def typed_values(raw: pl.Series) -> pl.Series:
    """The column as one of Featwright's types, with NaN and infinities as nulls."""
    return read_column(raw, type_of_dtype(raw.dtype))[0]


@dataclass(eq=False)
class Variable:
    """A column to count. `numbers` has its values as floats, and `sorted` those in order, without missing ones."""

    name: str
    values: pl.Series
    kind: ColumnKind = "number"
    order: pl.Series | None = None  # the categories, if the user has declared their order
    _groupings: dict[tuple[int, int | None], RowGroups] = field(default_factory=dict)

    def __post_init__(self) -> None:
        values = self.values
        self.missing = values.null_count()
        self.is_date = values.dtype == pl.Datetime
        self.is_number = values.dtype.is_numeric()
        self.seconds = 0  # for a date, the unit of its numbers
        self.numbers = self.sorted = np.empty(0)
        self._value_counts: pl.DataFrame | None = None
        if self.is_date:
            seconds = values.dt.epoch("s").cast(pl.Float64).to_numpy()
            span = np.fmax.reduce(seconds, initial=-np.inf) - np.fmin.reduce(seconds, initial=np.inf)
            in_days = span > _DAYS_WITHOUT_CLOCK * SECONDS_A_DAY or not (seconds % SECONDS_A_DAY > 0).any()
            self.seconds = SECONDS_A_DAY if in_days else 1
            self._sort(np.floor(seconds / self.seconds))
        elif self.is_number:
            self._sort(values.cast(pl.Float64).to_numpy())
        self.whole = values.dtype.is_integer() or all(
            (part == np.floor(part)).all() for part in (self.sorted[:: len(values) // 100 + 1], self.sorted)
        )
        self.distinct = self._count_distinct()
        few = self.distinct <= _FEW_VALUES or (self.whole and self.distinct <= min(MOST_CATEGORIES, len(values) / 100))
        # A continuous column is put into bins. Anything else, a number with few values too, is shown value by value.
        self.is_continuous = bool(len(self.sorted) and self.sorted[0] < self.sorted[-1] and not few)

    def _sort(self, numbers: np.ndarray) -> None:
        ordered = np.sort(numbers)[: len(numbers) - self.missing]
        if len(ordered) and max(-ordered[0], ordered[-1]) > _SAFE_TO_SQUARE:
            numbers, ordered = (array.clip(-_SAFE_TO_SQUARE, _SAFE_TO_SQUARE) for array in (numbers, ordered))
        self.numbers, self.sorted = numbers, ordered

    def _count_distinct(self) -> int:
        ordered = self.sorted
        if self.is_number and len(ordered) and max(-ordered[0], ordered[-1]) < 2**53:
            return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        if self.is_date or self.kind in ("id", "text", "other"):
            return self.values.drop_nulls().n_unique()
        return len(self.value_counts)

    @property
    def value_counts(self) -> pl.DataFrame:
        """Each value and its count, most frequent first."""
        if self._value_counts is None:
            counts = self.values.drop_nulls().alias("value").value_counts()
            self._value_counts = counts.sort("count", "value", descending=[True, False])
        return self._value_counts

    def grouped(self, bins: int = BINS, most: int | None = MOST_CATEGORIES) -> RowGroups:
        """The rows in `bins` bins, for a number with many values, or else in up to `most` categories."""
        if (bins, most) not in self._groupings:
            too_many = most is not None and self.distinct > most and len(self.sorted)
            if self.is_continuous or too_many:
                found = self.binned(even_edges(self.sorted, bins))
            else:
                found = of_categories(self.name, self.values, self.value_counts, most, self.order)
            self._groupings[bins, most] = found
        return self._groupings[bins, most]

    def binned(self, edges: Sequence[float]) -> RowGroups:
        above = "after" if self.is_date else "over"
        return of_bins(self.name, self.numbers, self.sorted, edges, self.whole, self.label, above)

    def missingness(self) -> RowGroups:
        return RowGroups(
            self.name, self.values.is_null().to_numpy().astype(np.uint8), ["present", MISSING], [True, None]
        )

    def label(self, number: float, digits: int = 12) -> str:
        if self.is_date:
            return to_text(EPOCH + dt.timedelta(seconds=int(number) * self.seconds))
        return figure(float(number), digits)

    def take(self, rows: np.ndarray) -> Variable:
        return self if len(rows) == len(self.values) else replace(self, values=self.values.gather(rows), _groupings={})


def quantiles(ordered: np.ndarray, levels: Sequence[float] | np.ndarray) -> np.ndarray:
    """Quantiles of sorted values, interpolated as NumPy does by default."""
    position = np.asarray(levels) * (len(ordered) - 1)
    low, high = ordered[np.floor(position).astype(int)], ordered[np.ceil(position).astype(int)]
    return np.asarray(low + (high - low) * (position % 1))
