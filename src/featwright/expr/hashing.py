"""The hash behind folds, hash encoding and random draws. It uses only 64-bit integers, so all engines agree.

Each value first becomes an integer: a whole number is itself, any other number its 64 bits, and text the start of
its MD5 digest.
"""

from __future__ import annotations

import functools
import hashlib
import operator
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from featwright.expr.series import by_distinct_text, row_slices, with_null_code
from featwright.expr.types import INTEGER_LIMIT, typed

PRIME = 2_038_074_743  # below 2**31, so a product of two residues fits; far from any power of 256
MULTIPLIER = 1_103_515_245
NULL_RESIDUE = 1_234_567_891
DIGEST_DIGITS = 14


def _reduce(value: Any) -> Any:
    return value - value // PRIME * PRIME  # NumPy vectorises // by a constant, but not %


def _mix(state: Any, value: Any) -> Any:
    """It works on Python integers and on NumPy arrays."""
    state = _reduce((state + value) * MULTIPLIER + NULL_RESIDUE)
    return _reduce(state * state + MULTIPLIER)


def salt(seed: int, position: int) -> int:
    return int(_mix(position * NULL_RESIDUE % PRIME, seed % PRIME))


def _of_text(text: str) -> int:
    return int.from_bytes(hashlib.md5(text.encode(), usedforsecurity=False).digest()[: DIGEST_DIGITS // 2])


def residue(value: Any) -> int:
    if value is None:
        return NULL_RESIDUE
    if isinstance(value, str):
        return _of_text(value) % PRIME
    if isinstance(value, float) and not (value.is_integer() and abs(value) < INTEGER_LIMIT):
        (value,) = struct.unpack("q", struct.pack("d", value))
    return int(value) % PRIME


def digested(values: pl.Series) -> pl.Series:
    """Replace text by its integer digest, which has the same hash. Other columns stay as they are."""
    return by_distinct_text(_of_text, values, pl.Int64()) if isinstance(values.dtype, pl.String) else values


def _of_column(values: pl.Series) -> np.ndarray:
    values = digested(values)
    if not values.dtype.is_float():
        whole = values.cast(pl.Int64, strict=False)
        fits = whole.null_count() == values.null_count()
        values = whole if fits else pl.Series([residue(typed(value)[0]) for value in values])
    return with_null_code(values, NULL_RESIDUE).to_numpy()


def _residues(values: np.ndarray) -> Any:
    if values.dtype.kind == "f":
        values = values.astype(np.float64, copy=False)
        whole = np.where(np.abs(values) < INTEGER_LIMIT, values, 0).astype(np.int64)
        values = np.where(whole == values, whole, values.view(np.int64))
    return _reduce(values)


def _hash(parts: Iterable[Any], seed: int, size: int) -> Any:
    """Each part is mixed by itself, so that SQL needs no more steps for many columns than for one."""
    total = functools.reduce(operator.add, (_mix(salt(seed, i), part) for i, part in enumerate(parts)))
    return _mix(_reduce(total), 0) * size // PRIME


def hash_values(*values_seed_size: Any) -> int:
    *values, seed, size = values_seed_size
    return int(_hash(map(residue, values), seed, size))


def hash_columns(*columns_seed_size: Any) -> pl.Series:
    *columns, seed, size = columns_seed_size
    parts = np.broadcast_arrays(*map(_of_column, columns))
    hashes = np.empty(len(parts[0]), np.int64)
    for rows in row_slices(len(hashes)):
        hashes[rows] = _hash((_residues(part[rows]) for part in parts), seed, size)
    return pl.Series(hashes)
