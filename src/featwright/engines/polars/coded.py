"""Dictionary-encoded columns: a code for each row, and a short list of levels.

Hashing text is the most expensive thing that most recipes do. A coded column is hashed once; after that
every function of it runs on its levels, and grouping and lookups are indexing.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from featwright.expr import LookupTable
from featwright.expr.nodes import key_rows
from featwright.expr.series import (
    SHORT,
    appended,
    null_like,
    row_slices,
    stacked,
    taken,
    text_codes,
    unstacked,
    with_null_code,
)

_PROBE_ROWS = 4_000
_ROWS_TO_GUESS = 2**17  # at a time
_COLUMNS_TOGETHER = 24  # each is checked against the values of all, so many more would be slow
_FEW_LEVELS = 300  # up to here Python sorts sooner than Polars
_FEW_KEYS = 2_000  # up to here a dict finds keys sooner than a join, whatever the table's size


def _code_type(levels: int) -> type[np.unsignedinteger]:
    return np.uint8 if levels <= 2**8 else np.uint16 if levels <= 2**16 else np.uint32


def _narrow(codes: np.ndarray, levels: int) -> np.ndarray:
    return codes.astype(_code_type(levels), copy=False)


def totals(codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """`np.bincount` in slices, as it would first copy all the codes to 64 bits."""
    if len(parts := row_slices(len(codes), at_least=8 * size)) == 1:
        return np.bincount(codes, weights, size)
    found: np.ndarray = functools.reduce(
        np.add, (np.bincount(codes[part], None if weights is None else weights[part], size) for part in parts)
    )
    return found


@dataclass(eq=False)
class Coded:
    """A dictionary-encoded column. Levels may repeat, and some may be unused."""

    codes: np.ndarray
    levels: pl.Series
    is_distinct: bool = False  # known to have each level once
    # Holds the codes as Polars indexes with them, once they are needed. Columns with the same codes share this list.
    _index: list[pl.Series] = field(default_factory=list)

    def with_levels(self, levels: pl.Series) -> Coded:
        return Coded(self.codes, levels, _index=self._index)

    def decode(self) -> pl.Series:
        levels = self.levels
        if len(self.codes) <= SHORT:
            if not self._index:
                self._index.append(pl.Series(self.codes.astype(np.uint32)))
            return levels[self._index[0]]
        if type(levels.dtype) is pl.Int8 and not levels.has_nulls() and (levels.min(), levels.sum()) == (0, 1):
            return pl.Series((self.codes == int(levels.to_numpy().argmax())).view(np.int8))  # a one-hot column
        return levels[self.codes]

    def distinct(self) -> Coded:
        """The same column with each level once."""
        if self.is_distinct or self.levels.n_unique() == len(self.levels):
            return self
        merged = encode(self.levels)
        return Coded(pl.Series(merged.codes)[self.codes].to_numpy(), merged.levels)


# A Series of one value stands for that value in every row.
ColumnValue = pl.Series | Coded


def decode(value: ColumnValue) -> pl.Series:
    return value.decode() if type(value) is Coded else value  # type: ignore[return-value]


def encode(values: pl.Series) -> Coded:
    """Dictionary-encode a column, with each level once."""
    dtype = values.dtype
    if isinstance(dtype, pl.String):
        positions, levels = text_codes(values)
        return Coded(_narrow(positions, len(levels)), levels.alias(""), is_distinct=True)
    if isinstance(dtype, pl.Boolean):
        codes, levels = values.cast(pl.UInt32), pl.Series([False, True])
    elif isinstance(dtype, pl.Enum):
        codes, levels = values.to_physical(), dtype.categories
        codes = codes.cast(pl.UInt32) if codes.has_nulls() else codes  # with room for the code of null
    else:
        codes, levels = _small_range(values) or _hashed(values)
    if codes.has_nulls():
        codes = with_null_code(codes, len(levels))
        levels = appended(levels, null_like(levels))
    return Coded(_narrow(codes.to_numpy(), len(levels)), levels.alias(""), is_distinct=True)


def encode_together(columns: Sequence[pl.Series]) -> list[Coded]:
    """`encode` of short columns of text of one length. One call of Polars, which is slow to start, serves many."""
    coded = []
    for start in range(0, len(columns), _COLUMNS_TOGETHER):
        some = columns[start : start + _COLUMNS_TOGETHER]
        shared_codes, levels = text_codes(stacked(some))
        # A cell is a column and one of the levels of all. Each column's own levels are the cells that it uses.
        cells = shared_codes.reshape(len(some), -1) + np.arange(len(some))[:, None] * len(levels)
        used = np.zeros(len(some) * len(levels), bool)
        used[cells] = True
        column, level = np.divmod(used_cells := np.flatnonzero(used), len(levels))
        counts, own_codes = np.bincount(column), np.empty(len(used), np.uint32)
        own_codes[used_cells] = np.arange(len(column)) - (counts.cumsum() - counts)[column]
        parts = zip(own_codes[cells], unstacked(taken(levels, level), counts.tolist()), strict=True)
        coded += [Coded(_narrow(codes, len(own)), own, is_distinct=True) for codes, own in parts]
    return coded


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
    if len(values) <= SHORT and (values.dtype == pl.Float64 or (values.dtype == pl.Int64 and not values.has_nulls())):
        distinct, codes = np.unique(values.to_numpy(), return_inverse=True)  # nulls become one NaN, which comes last
        return pl.Series(codes), pl.Series(distinct, nan_to_null=True)
    levels = values.drop_nulls().unique()
    positions = pl.Series(np.arange(len(levels), dtype=np.uint32))
    return values.replace_strict(levels, positions, default=None, return_dtype=pl.UInt32), levels


def encode_if_repetitive(text: pl.Series) -> ColumnValue:
    """Encode text unless it is nearly unique, as names and ids are: that would cost more than it saves."""
    if len(text) <= 4 * _PROBE_ROWS:
        return encode(text) if len(text) > 1 else text
    probe = taken(text, np.arange(0, len(text), min(len(text) // _PROBE_ROWS, 64)))
    levels = probe.unique(maintain_order=True)
    if len(levels) < len(probe) / 4:
        return _encode_by_hash_slots(text, levels)
    # With k equally common levels, a probe of m rows has about m * m / 2k repeats.
    repeats = len(probe) - len(levels)
    return encode(text) if repeats * len(text) > 2 * len(probe) ** 2 or 2 * repeats > len(probe) else text


def _encode_by_hash_slots(text: pl.Series, likely: pl.Series) -> Coded:
    """Guess each row's level from 16 bits of its hash, and check. That takes a third of a hash table's time."""

    def slots(values: pl.Series) -> np.ndarray:
        return values.hash().to_numpy().astype(np.uint16)

    table = np.zeros(2**16, np.uint32)
    table[slots(likely)[::-1]] = np.arange(len(likely))[::-1]  # of two in one slot, the first seen is likelier
    guesses, codes, wrong = pl.Series(table), np.empty(len(text), _code_type(len(likely))), []
    for part in row_slices(len(text), at_least=_ROWS_TO_GUESS):
        guessed = guesses[slots(text[part])]
        codes[part] = guessed.to_numpy()
        differs = likely[guessed].ne_missing(text[part])
        if differs.any():
            wrong.append(np.flatnonzero(differs.to_numpy()) + part.start)
    if not wrong:
        return Coded(codes, likely)
    rows = np.concatenate(wrong)
    rest = encode(appended(likely, text[rows]))
    # The likely levels come first here, and keep their codes.
    is_new = np.ones(len(rest.levels), bool)
    is_new[rest.codes[: len(likely)]] = False
    renumbered = is_new.cumsum() + (len(likely) - 1)
    renumbered[rest.codes[: len(likely)]] = np.arange(len(likely))
    codes = _narrow(codes, len(rest.levels))
    codes[rows] = renumbered[rest.codes[len(likely) :]]
    return Coded(codes, appended(likely, rest.levels[np.flatnonzero(is_new)]))


@dataclass(eq=False)
class Keys:
    """One code for each row's combination of several columns. `parts` has each column's value for each code."""

    codes: np.ndarray
    parts: list[Coded]
    _positions: dict[LookupTable, pl.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Sequence[Coded]) -> Keys:
        """Combine columns into one key. For `present` to work, each must have each level once."""
        codes, parts = columns[0].codes, [Coded(np.arange(len(columns[0].levels), dtype=np.uint32), columns[0].levels)]
        for column in columns[1:]:
            width, size = len(column.levels), len(column.levels) * len(parts[0].codes)
            if size <= max(len(codes) // 2, min(2 * len(codes), 2**16), 256):  # few enough to list them all
                codes, pairs = _narrow(codes, size + 1) * width + column.codes, np.arange(size)
            else:
                combined = encode(pl.Series(codes.astype(np.int64) * width + column.codes))
                codes, pairs = combined.codes, combined.levels.to_numpy()
            earlier, latest = np.divmod(pairs, max(width, 1))
            parts = [*(Coded(part.codes[earlier], part.levels) for part in parts), Coded(latest, column.levels)]
        return cls(codes, parts)

    @functools.cached_property
    def levels(self) -> list[pl.Series]:
        return [self.parts[0].levels] if len(self.parts) == 1 else [part.decode() for part in self.parts]

    @functools.cached_property
    def rows(self) -> np.ndarray:
        return totals(self.codes, len(self.parts[0].codes))

    @functools.cached_property
    def present(self) -> tuple[np.ndarray, list[pl.Series]]:
        """The codes that some row has, and their keys, sorted by key with nulls last."""
        orders = [_sorted_positions(part.levels) for part in self.parts]
        if len(orders) == 1:
            codes = orders[0][self.rows[orders[0]] > 0]
        else:
            codes = np.flatnonzero(self.rows)
            ranks = [_inverse(order)[part.codes[codes]] for order, part in zip(orders, self.parts, strict=True)]
            codes = codes[np.lexsort(ranks[::-1])]
        return codes, [taken(part.levels, part.codes[codes]) for part in self.parts]

    def values_in(self, table: LookupTable, column: int) -> pl.Series:
        """For each level, its value in the table or null."""
        if table not in self._positions:
            self._positions[table] = self._positions_in(table)
        return table.values[column][self._positions[table]]

    def _positions_in(self, table: LookupTable) -> pl.Series:
        if "present" in vars(self) and len(table):
            codes, keys = self.present
            if all(key.equals(known, check_dtypes=True) for key, known in zip(keys, table.keys, strict=True)):
                positions = np.zeros(len(self.rows), np.uint32)  # the table was fitted on exactly these keys
                positions[codes] = np.arange(len(codes))
                return pl.Series(positions)
        return positions_in(table, self.levels)


def _sorted_positions(levels: pl.Series) -> np.ndarray:
    """Nulls come last."""
    if len(levels) > _FEW_LEVELS:
        return levels.arg_sort(nulls_last=True).to_numpy()
    values = levels.to_list()
    nulls = [i for i, value in enumerate(values) if value is None]
    others = sorted((i for i, value in enumerate(values) if value is not None), key=values.__getitem__)
    return np.array(others + nulls, np.uint32)


def _inverse(order: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(order), _code_type(len(order)))  # NumPy sorts narrow integers much faster
    ranks[order] = np.arange(len(order))
    return ranks


def positions_in(table: LookupTable, levels: Sequence[pl.Series]) -> pl.Series:
    """Each key's row of the table, or null."""
    if len(levels[0]) <= _FEW_KEYS:
        return pl.Series(list(map(table.positions.get, key_rows(levels))), dtype=pl.UInt32)
    wanted, known = {}, {}
    for i, (level, key) in enumerate(zip(levels, table.keys, strict=True)):
        if level.dtype != key.dtype:
            dtype = pl.Int128 if level.dtype.is_integer() and key.dtype.is_integer() else pl.Float64
            level, key = level.cast(dtype), key.cast(dtype)
        wanted[str(i)], known[str(i)] = level, key
    rows = pl.LazyFrame(known).with_row_index("position")
    joined = pl.LazyFrame(wanted).join(rows, on=list(wanted), how="left", nulls_equal=True, maintain_order="left")
    return joined.select("position").collect(engine="in-memory").to_series()
