"""Scheduling the nodes of an expression graph on threads."""

from __future__ import annotations

from collections import Counter, defaultdict

from featwright.expr import Expr
from featwright.expr.nodes import arguments
from featwright.threads import ROWS_WORTH_THREADS


def waves(order: list[Expr], training: bool, rows: int) -> list[list[list[Expr]]]:
    """Group nodes into tasks, and tasks into waves. The tasks of one wave are independent of each other.

    A task is a root or a shared node, together with the nodes that only it uses.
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
