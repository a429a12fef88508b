"""Polars' and NumPy's kernels release the interpreter's lock, so columns can be worked on side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

_ROWS_WORTH_THREADS = 50_000
Item = TypeVar("Item")
Result = TypeVar("Result")


def each(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    if rows < _ROWS_WORTH_THREADS or len(items) < 2:
        return [work(item) for item in items]
    # A pool that outlived the call would be broken in a forked process.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, items))
