"""Polars, NumPy and the models release the interpreter's lock, so columns and fits can run side by side."""

from __future__ import annotations

import contextvars
import functools
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import polars as pl

from featwright.errors import FeatwrightError

ROWS_WORTH_THREADS = 80_000
Item = TypeVar("Item")
Result = TypeVar("Result")


def each(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    return [work(item) for item in items] if rows < ROWS_WORTH_THREADS else in_parallel(work, items)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    results: list[Any] = [None] * len(items)
    queue = deque(enumerate(items))

    def drain() -> None:
        while queue:
            try:
                position, item = queue.popleft()
            except IndexError:  # another thread took the last
                return
            results[position] = work(item)

    # This thread works too, so a helper that is slow to wake costs nothing.
    count = min(pl.thread_pool_size(), len(items)) - 1
    helpers = [_pool().submit(contextvars.copy_context().run, drain) for _ in range(count)]
    try:
        drain()
    finally:
        queue.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def check_not_forked() -> None:
    """Polars' threads don't survive a fork, and work that needs them would wait for ever."""
    if _first_process() != os.getpid():
        raise FeatwrightError(
            "Polars can't work on a table in a process that was forked after it started. Use predict_row or "
            "transform_row, load the run after the fork, or start processes with the 'spawn' method."
        )


@functools.cache
def _first_process() -> int:
    return os.getpid()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(pl.thread_pool_size() - 1, "featwright")


if hasattr(os, "register_at_fork"):  # a forked process has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
