"""The one source of randomness at run time: a hash in 64-bit integer arithmetic, which any engine has."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from featwright.expr.series import blocks, by_distinct_text

PRIME = 2_038_074_743  # below 2**31, so a product of two residues fits; far from any power of 256
_MULTIPLIER = 1_103_515_245
_GAP = 1_234_567_891
_WHOLE_LIMIT = 2.0**62
_FRACTION_SCALE = 2.0**52


def _reduce(value: Any) -> Any:
    return value - value // PRIME * PRIME  # NumPy vectorises // by a constant, but not %


def _mix(state: Any, value: Any) -> Any:
    """Written for Python's integers and NumPy's arrays alike."""
    state = _reduce((state + value) * _MULTIPLIER + _GAP)
    return _reduce(state * state + _MULTIPLIER)


def _of_text(text: str) -> int:
    return int.from_bytes(b"\1" + text.encode()) % PRIME


def _of_value(value: Any) -> int:
    if value is None:
        return _GAP
    if isinstance(value, str):
        return _of_text(value)
    number = min(max(float(value), -_WHOLE_LIMIT), _WHOLE_LIMIT)
    whole = math.floor(number)
    return (whole + int((number - whole) * _FRACTION_SCALE)) % PRIME


def _of_column(values: pl.Series) -> np.ndarray:
    if values.dtype == pl.String:
        values = by_distinct_text(_of_text, values, pl.Int64())
    values = values.cast(pl.Float64)
    return (values.fill_null(_GAP) if values.has_nulls() else values).to_numpy()


def _of_numbers(numbers: np.ndarray) -> Any:
    numbers = numbers.clip(-_WHOLE_LIMIT, _WHOLE_LIMIT)
    whole = np.floor(numbers)
    return _reduce(whole.astype(np.int64) + ((numbers - whole) * _FRACTION_SCALE).astype(np.int64))


def _hash(parts: Iterable[Any], seed: int, size: int) -> Any:
    state = _mix(0, seed % PRIME)
    for part in parts:
        state = _mix(state, part)
    return _mix(state, 0) * size // PRIME


def hash_values(*values_seed_size: Any) -> int:
    *values, seed, size = values_seed_size
    return int(_hash(map(_of_value, values), seed, size))


def hash_columns(*columns_seed_size: Any) -> pl.Series:
    *columns, seed, size = columns_seed_size
    parts = np.broadcast_arrays(*map(_of_column, columns))
    hashes = np.empty(len(parts[0]), np.int64)
    for block in blocks(len(hashes)):
        hashes[block] = _hash((_of_numbers(part[block]) for part in parts), seed, size)
    return pl.Series(hashes)
