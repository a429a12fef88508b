"""Columns held as a code for each row and a short list of levels.

Hashing text is the dearest thing that most recipes do. A coded column is hashed once; after that
every function of it runs on its levels, and grouping and look-ups are indexing.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from featwright.expr import LookupTable
from featwright.expr.nodes import key_rows
from featwright.expr.series import blocks, take, text_codes

_PROBE_ROWS = 4_000
_SHORT = 4_000  # up to here NumPy is done before Polars has handed the work to its threads
_FEW_KEYS = 2_000  # up to here a dict finds keys sooner than a join, whatever the table's size


def _narrow(codes: np.ndarray, levels: int) -> np.ndarray:
    return codes.astype(np.uint8 if levels <= 2**8 else np.uint16 if levels <= 2**16 else np.uint32, copy=False)


def totals(codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """For each code, its rows or the sum of their weights. In blocks, as NumPy widens the codes first."""
    parts = blocks(len(codes), at_least=8 * size)
    found: np.ndarray = functools.reduce(
        np.add, (np.bincount(codes[part], None if weights is None else weights[part], size) for part in parts)
    )
    return found


@dataclass(eq=False)
class Coded:
    """Levels may repeat, and some may be in no row."""

    codes: np.ndarray
    levels: pl.Series

    def decode(self) -> pl.Series:
        levels = self.levels
        if isinstance(levels.dtype, pl.Int8) and not levels.has_nulls():
            array = levels.to_numpy()
            if np.count_nonzero(array) == 1 and array.max() == 1:  # a dummy
                return pl.Series((self.codes == int(array.argmax())).view(np.int8))
        return take(levels, self.codes)

    @functools.cached_property
    def distinct(self) -> Coded:
        """The same column with each level once."""
        if self.levels.n_unique() == len(self.levels):
            return Coded(self.codes, self.levels)
        merged = encode(self.levels)
        return Coded(take(pl.Series(merged.codes), self.codes).to_numpy(), merged.levels)


# A Series of one value stands for that value in every row.
Value = pl.Series | Coded


def decode(value: Value) -> pl.Series:
    return value.decode() if type(value) is Coded else value  # type: ignore[return-value]


def encode(values: pl.Series) -> Coded:
    """The column with each level once."""
    dtype = values.dtype
    if isinstance(dtype, pl.String):
        codes, levels = text_codes(values)
    elif isinstance(dtype, pl.Boolean):
        codes, levels = values.cast(pl.UInt32), pl.Series([False, True])
    elif isinstance(dtype, pl.Enum):
        codes, levels = (
            values.to_physical().cast(pl.UInt32) if values.has_nulls() else values.to_physical(),
            dtype.categories,
        )
    else:
        codes, levels = _small_range(values) or _hashed(values)
    if codes.has_nulls():
        gap, levels = len(levels), levels.clone().append(levels.clear(1))
        array = np.fmin(codes.to_numpy(), gap) if len(codes) <= _SHORT else codes.fill_null(gap).to_numpy()
        return Coded(_narrow(array, len(levels)), levels.alias(""))
    return Coded(_narrow(codes.to_numpy(), len(levels)), levels.alias(""))


def _small_range(values: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """Whole numbers that lie close together are their own codes."""
    low, high = values.min(), values.max()
    if not (isinstance(low, int | float) and isinstance(high, int | float)):
        return None
    if high - low > max(len(values) // 2, 256) or abs(high) > 2**52 or low % 1 or high % 1:
        return None
    whole = values.cast(pl.Int64)
    if values.dtype.is_float() and not (whole.cast(pl.Float64) == values).all():
        return None
    levels = pl.Series(np.arange(int(low), int(high) + 1)).cast(values.dtype)
    return whole - int(low) if low else whole, levels


def _hashed(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    if len(values) <= _SHORT and (values.dtype == pl.Float64 or (values.dtype == pl.Int64 and not values.has_nulls())):
        distinct, codes = np.unique(values.to_numpy(), return_inverse=True)  # gaps are one NaN, which comes last
        return pl.Series(codes), pl.Series(distinct, nan_to_null=True)
    levels = values.drop_nulls().unique()
    positions = pl.Series(np.arange(len(levels), dtype=np.uint32))
    return values.replace_strict(levels, positions, default=None, return_dtype=pl.UInt32), levels


def encode_if_repetitive(text: pl.Series) -> Value:
    """Coding names or ids would cost more than it saves."""
    if len(text) <= 4 * _PROBE_ROWS:
        return encode(text) if len(text) > 1 else text
    probe = text[:: len(text) // _PROBE_ROWS]
    # With k equally common levels, a probe of m rows has about m * m / 2k repeats.
    repeats = len(probe) - probe.n_unique()
    return encode(text) if repeats * len(text) > 2 * len(probe) ** 2 or 2 * repeats > len(probe) else text


@dataclass(eq=False)
class Keys:
    """One code for each row's combination of several columns; `levels` has a Series for each."""

    codes: np.ndarray
    levels: list[pl.Series]
    _positions: dict[LookupTable, pl.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Sequence[Coded]) -> Keys:
        codes, levels = columns[0].codes, [columns[0].levels]
        for column in columns[1:]:
            width, size = len(column.levels), len(column.levels) * len(levels[0])
            if size <= max(len(codes) // 2, 256):
                codes, pairs = _narrow(codes, size + 1) * width + column.codes, np.arange(size)
            else:
                combined = encode(pl.Series(codes.astype(np.int64) * width + column.codes))
                codes, pairs = combined.codes, combined.levels.to_numpy()
            earlier, latest = np.divmod(pairs, max(width, 1))
            levels = [*(take(level, earlier) for level in levels), take(column.levels, latest)]
        return cls(codes, levels)

    @functools.cached_property
    def rows(self) -> np.ndarray:
        return totals(self.codes, len(self.levels[0]))

    def values_in(self, table: LookupTable, column: int) -> pl.Series:
        """For each level, its value in the table or a gap."""
        if table not in self._positions:
            self._positions[table] = positions_in(table, self.levels)
        positions = self._positions[table]
        values = table.values[column]
        return values.gather(positions) if positions.has_nulls() else take(values, positions.to_numpy())


def positions_in(table: LookupTable, levels: Sequence[pl.Series]) -> pl.Series:
    """Each key's row of the table, or a gap."""
    if len(levels[0]) <= _FEW_KEYS:
        return pl.Series(list(map(table.positions.get, key_rows(levels))), dtype=pl.UInt32)
    asked, known = {}, {}
    for i, (level, key) in enumerate(zip(levels, table.keys, strict=True)):
        if level.dtype != key.dtype:
            dtype = pl.Int128 if level.dtype.is_integer() and key.dtype.is_integer() else pl.Float64
            level, key = level.cast(dtype), key.cast(dtype)
        asked[str(i)], known[str(i)] = level, key
    rows = pl.LazyFrame(known).with_row_index("position")
    joined = pl.LazyFrame(asked).join(rows, on=list(asked), how="left", nulls_equal=True, maintain_order="left")
    return joined.select("position").collect(engine="in-memory").to_series()
