"""Polars' and NumPy's kernels release the interpreter's lock, so columns can be worked on side by side."""

from __future__ import annotations

import contextvars
import functools
import os
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import polars as pl

from featwright.expr import Expr
from featwright.expr.nodes import arguments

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


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(pl.thread_pool_size() - 1, "featwright")


if hasattr(os, "register_at_fork"):  # a forked process has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def waves(order: list[Expr], training: bool, rows: int) -> list[list[list[Expr]]]:
    """Nodes in tasks, and tasks in waves whose members need nothing of each other.

    A task is a node that several others use, or none, with the nodes that serve it alone.
    """
    if rows < ROWS_WORTH_THREADS:
        return [[order]]
    uses = Counter(arg for node in order for arg in arguments(node, training))
    task_of: dict[Expr, list[Expr]] = {}
    for node in order[::-1]:
        if uses[node] != 1:
            task_of[node] = []
        task_of[node].append(node)
        for arg in arguments(node, training):
            task_of[arg] = task_of[node]
    tasks: dict[int, list[list[Expr]]] = defaultdict(list)
    ready: dict[Expr, int] = {}
    for node in order:
        wave = max([ready.get(arg, 0) for arg in arguments(node, training)], default=0)
        ready[node] = wave + (uses[node] != 1)
        if uses[node] != 1:
            tasks[wave].append(task_of[node][::-1])
    return [tasks[wave] for wave in sorted(tasks)]
