"""Codes such as 007, which a parser would take for numbers. A file's bytes show them sooner than its cells do."""

from __future__ import annotations

import functools
import mmap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from featwright.tables.sources import File, size_of

_PART_BYTES, _BLOCK_BYTES = 2**24, 2**18  # of the file in memory, and in the processor's cache
_OVERLAP = 3  # a code shows in four bytes: two before it, and its first two
_LOW = ord("-")  # line ends, tabs, spaces, quotes and commas all come before the minus sign


def unless_code(text: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Text as numbers. It fails on a value that is none, or that starts as a code does."""
    code = text.is_between(pl.lit("00"), pl.lit("0:")) | text.str.starts_with("+")
    return pl.when(~code.fill_null(False)).then(text).otherwise(pl.lit("code")).cast(dtype)


def may_hold_codes(file: File, separator: str) -> bool:
    """Whether any field may start with 0 or + and then a digit."""
    if separator == " ":
        return True
    offsets = range(0, size_of(file), _PART_BYTES)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return any(pool.map(functools.partial(_in_part, file, ord(separator)), offsets))


def _in_part(file: File, separator: int, offset: int) -> bool:
    length = min(_PART_BYTES + _OVERLAP, size_of(file) - offset)
    spare = np.empty((2, _BLOCK_BYTES), bool)  # new arrays for each block are slow to get
    with mmap.mmap(file.fileno(), length, offset=offset, access=mmap.ACCESS_READ) as part:
        return any(_in_block(part, separator, start, spare) for start in range(0, length - _OVERLAP, _BLOCK_BYTES))


def _in_block(part: mmap.mmap, separator: int, start: int, spare: np.ndarray) -> bool:
    block = np.frombuffer(part, np.uint8, min(_BLOCK_BYTES + _OVERLAP, len(part) - start), start)
    before, first, second = block[1:-2], block[2:-1], block[3:]
    found, test = spare[:, : len(first)]
    np.equal(first, ord("0"), out=found)
    if part.find(b"+", start, start + len(block)) >= 0:
        found |= np.equal(first, ord("+"), out=test)
    np.less(before, _LOW, out=test)
    found &= test if separator < _LOW else test | (before == separator)
    found &= np.greater_equal(second, ord("0"), out=test)
    if not found.any():
        return False
    at = np.flatnonzero(found)
    # What follows a word or a number and then a space or a plus, as 08:30 or an exponent does, starts no field.
    inside = np.isin(before[at], list(b" +")) & (block[at] >= _LOW) & (block[at] != separator)
    return bool((~inside & (second[at] <= ord("9"))).any())
