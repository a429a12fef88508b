"""The order in which the nodes of an expression graph are evaluated: in blocks, or side by side in threads."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Container
from typing import Any

from featwright.engines.polars.blocks import FEWEST_MEMBERS, Block
from featwright.expr import Call, Const, Expr, Feature, Input, walk
from featwright.expr.nodes import arguments
from featwright.threads import ROWS_WORTH_THREADS

Job = Expr | Block

_NODES_WORTH_BLOCKS = 50  # among fewer, the search for blocks takes about as long as they save
_CELLS_AT_A_TIME = 2**23  # nodes further apart than this are not brought together, which bounds the values held


class Schedule:
    """How to evaluate the `roots`, given the `known` nodes. The values of the `kept` nodes are wanted too."""

    def __init__(
        self, roots: Collection[Expr], training: bool = False, known: Container[Expr] = (), kept: Collection[Expr] = ()
    ) -> None:
        self.roots, self._training, self._kept = roots, training, kept
        self.order = walk(roots, training, known)
        self.text_inputs = [node for node in self.order if node.type == "text" and isinstance(node, Input)]
        self._jobs: dict[int, list[Job]] = {}

    def jobs(self, rows: int) -> list[Job]:
        """Nodes and blocks, each after what it reads."""
        if len(self.order) < _NODES_WORTH_BLOCKS:
            return list(self.order)
        reach = _CELLS_AT_A_TIME >> rows.bit_length() or 1
        if reach not in self._jobs:
            self._jobs[reach] = self._with_blocks(reach)
        return self._jobs[reach]

    def waves(self, rows: int) -> list[list[list[Job]]]:
        """Lists of tasks that are independent of each other. A task is a list of jobs for one thread.

        On a long table, a task is a root or a shared node, together with the nodes that only it uses.
        """
        if rows < ROWS_WORTH_THREADS:
            return [[self.jobs(rows)]]
        order, training = self.order, self._training
        uses = Counter(arg for node in order for arg in arguments(node, training))
        task_of: dict[Expr, list[Job]] = {}
        for node in order[::-1]:
            if uses[node] != 1:
                task_of[node] = []
            task_of[node].append(node)
            for arg in arguments(node, training):
                task_of[arg] = task_of[node]
        tasks: dict[int, list[list[Job]]] = defaultdict(list)
        ready: dict[Expr, int] = {}
        for node in order:
            wave = max([ready.get(arg, 0) for arg in arguments(node, training)], default=0)
            ready[node] = wave + (uses[node] != 1)
            if uses[node] != 1:
                tasks[wave].append(task_of[node][::-1])
        return [tasks[wave] for wave in sorted(tasks)]

    def _with_blocks(self, reach: int) -> list[Job]:
        order, training = self.order, self._training
        args = [arguments(node, training) if node.out_of_fold else node.args for node in order]
        kinds = list(map(_kind, order))
        uses = Counter(itertools.chain.from_iterable(args))
        inner = {node for node in itertools.compress(order, kinds) if uses.get(node) == 1}
        inner.difference_update(self.roots, self._kept, *[own for own, k in zip(args, kinds, strict=True) if not k])
        # A shape is numbered after those of its arguments, so sorting puts each group after the ones that it reads.
        numbers: dict[Any, int] = {}
        shapes: dict[Expr, int] = {}
        groups: dict[tuple[int, int], list[Expr]] = defaultdict(list)
        for position, (node, kind, own) in enumerate(zip(order, kinds, args, strict=True)):
            is_inner = node in inner
            shapes[node] = shape = numbers.setdefault((kind, is_inner, *map(shapes.get, own)), len(numbers))
            if not is_inner:
                groups[position // reach, shape].append(node)
        jobs: list[Job] = []
        done = uses.keys() - shapes.keys()
        for _, members in sorted(groups.items()):
            if not members[0].args:
                jobs += members
            elif _are_worth_a_block(members) and (block := Block(members, inner, training)).computes:
                jobs.append(block)
            else:
                jobs += walk(members, training, done)
            done.update(members)
        return jobs


def _are_worth_a_block(members: list[Expr]) -> bool:
    return len(members) >= FEWEST_MEMBERS and _kind(members[0]) is not None


def _kind(node: Expr) -> Any:
    """What nodes must share to be in one block. None for a node that is always evaluated by itself."""
    if type(node) is Call:
        # Text is better coded column by column.
        return node.operator.name if node.operator.stacks and node.type != "text" else None
    if type(node) is Const:
        return Const, node.type
    return type(node) if type(node) is Feature or (type(node) is Input and node.type == "number") else None
