"""Expressions evaluated on Polars columns, each node once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from featwright.engines.polars.coded import Coded, Keys, Value, decode, encode, encode_if_repetitive
from featwright.engines.polars.threads import each
from featwright.expr import Call, Const, Expr, Input, Lookup, walk
from featwright.expr.nodes import ROW_NUMBER, arguments
from featwright.expr.reading import notify_unreadable, passes_untouched, read_column
from featwright.expr.series import finite
from featwright.expr.types import DTYPES
from featwright.plan import Aliases, Plan


def execute(plan: Plan, columns: Mapping[str, pl.Series], rows: int) -> list[pl.Series]:
    aliases = {node: plan.aliases[node.name] for node in plan.inputs if plan.aliases.get(node.name)}
    evaluator = Evaluator({node: columns[node.name] for node in plan.inputs}, rows, aliases)
    outputs = evaluator.columns(plan.outputs)
    notify_unreadable({node.name: evaluator.unreadable.get(node, 0) for node in plan.inputs})
    return outputs


class Evaluator:
    """Holds a table's inputs and, between calls, the values that it was told to keep."""

    def __init__(
        self,
        inputs: Mapping[Input, pl.Series],
        rows: int,
        aliases: Mapping[Input, Aliases] | None = None,
        training: bool = False,
    ) -> None:
        self.inputs, self.rows, self.aliases, self.training = dict(inputs), rows, aliases or {}, training
        self.unreadable: dict[Input, int] = {}
        self._values: dict[Expr, Value] = {}
        self._keys: dict[tuple[Expr, ...], Keys] = {}
        self._kept: Collection[Expr] = ()

    def keep(self, wanted: Iterable[Expr]) -> None:
        """Hold on to these once they are known, and forget what none of them needs."""
        self._kept = set(wanted)
        needed = set(self._kept)
        for node in walk(self._kept, self.training, self._values):
            needed.update(arguments(node, self.training))
        self._values = {n: value for n, value in self._values.items() if n in needed or isinstance(n, Input)}
        self._keys = {nodes: keys for nodes, keys in self._keys.items() if needed.issuperset(nodes)}

    def columns(self, outputs: Sequence[Expr]) -> list[pl.Series]:
        """Full columns. An input that needs no change is handed back as the same object."""
        direct = [node for node in outputs if isinstance(node, Input) and node not in self.aliases]
        done: dict[Expr, pl.Series] = {node: self._passed_through(node) for node in direct if node.type != "number"}
        rest = [node for node in outputs if node not in done]
        done.update(zip(rest, each(self.full, self.values(rest), self.rows), strict=True))
        return [done[node] for node in outputs]

    def full(self, value: Value) -> pl.Series:
        column = decode(value)
        return column if len(column) == self.rows else column.new_from_index(0, self.rows)

    def values(self, roots: Sequence[Expr]) -> list[Value]:
        """Each node that is shared or wanted is a task, with the nodes that serve it alone.

        Tasks run in waves, and a value is dropped after its last use.
        """
        order = walk(roots, self.training, self._values)
        uses = Counter(arg for node in order for arg in arguments(node, self.training))
        wanted = set(roots)
        tasks: dict[Expr, list[Expr]] = {}
        for node in order[::-1]:
            if node not in tasks or uses[node] > 1 or node in wanted or self._is_kept(node):
                tasks[node] = []
            tasks[node].append(node)
            for arg in arguments(node, self.training):
                tasks[arg] = tasks[node]
        waves: dict[int, list[list[Expr]]] = defaultdict(list)
        ready: dict[Expr, int] = {}
        for node in order:
            wave = max([ready.get(arg, 0) for arg in arguments(node, self.training)], default=0)
            ready[node] = wave + (tasks[node][0] is node)
            if tasks[node][0] is node:
                waves[wave].append(tasks[node][::-1])
        for wave in sorted(waves):
            each(self._run, waves[wave], self.rows)
            for arg in (a for task in waves[wave] for node in task for a in arguments(node, self.training)):
                uses[arg] -= 1
                if not uses[arg] and arg not in wanted and arg in ready and not self._is_kept(arg):
                    self._values.pop(arg, None)
        return [self._values[root] for root in roots]

    def keys(self, nodes: tuple[Expr, ...], values: Sequence[Value]) -> Keys:
        keys = self._keys.get(nodes)
        if keys is None:
            if len(nodes) > 1:
                singles = [self.keys((node,), [value]) for node, value in zip(nodes, values, strict=True)]
                keys = Keys.of([Coded(single.codes, single.levels[0]) for single in singles])
            else:
                value = values[0]
                keys = Keys.of([value.distinct if isinstance(value, Coded) else encode(self.full(value))])
            self._keys[nodes] = keys
        return keys

    def _is_kept(self, node: Expr) -> bool:
        return node in self._kept or (self.training and isinstance(node, Input))

    def _run(self, task: list[Expr]) -> None:
        own: dict[Expr, Value] = {}
        for node in task:
            args = [own.pop(a) if a in own else self._values[a] for a in arguments(node, self.training)]
            own[node] = self._compute(node, args)
        self._values.update(own)

    def _compute(self, node: Expr, args: list[Value]) -> Value:
        if isinstance(node, Call):
            return self._call(node, args)
        if isinstance(node, Const):
            return pl.Series("", [node.value], DTYPES[node.type])
        if isinstance(node, Lookup):
            keys = self.keys(node.args, args)
            if not self.training and len(keys.levels) > 1:
                self._keys.pop(node.args, None)
            return Coded(keys.codes, node.table.values[node.column].gather(keys.positions_in(node.table)))
        return self._input(node) if isinstance(node, Input) else args[0]

    def _call(self, node: Call, args: list[Value]) -> Value:
        varying = [arg for arg in args if isinstance(arg, Coded) or len(arg) != 1]
        first = varying[0] if varying else None
        if isinstance(first, Coded) and all(isinstance(a, Coded) and a.codes is first.codes for a in varying):
            levels = self._apply(node, [arg.levels if isinstance(arg, Coded) else arg for arg in args])
            return Coded(first.codes, levels) if len(levels) == len(first.levels) else levels
        result = self._apply(node, [decode(arg) for arg in args])
        return encode_if_repetitive(result) if node.type == "text" else result

    @staticmethod
    def _apply(node: Call, args: list[pl.Series]) -> pl.Series:
        result = node.operator.polars(*args, *node.prepared)
        return finite(result) if node.operator.partial else result

    def _passed_through(self, node: Input) -> pl.Series:
        raw = self.inputs[node]
        return raw if passes_untouched(raw, node.type) else self._read(node)

    def _read(self, node: Input) -> pl.Series:
        column, self.unreadable[node] = read_column(self.inputs[node], node.type, node.zone)
        return column

    def _input(self, node: Input) -> Value:
        if node is ROW_NUMBER:
            return pl.Series(np.arange(self.rows))
        if node.type != "text":
            return self._read(node)
        raw = self.inputs[node]
        value = encode(raw) if isinstance(raw.dtype, pl.Enum) else encode_if_repetitive(self._read(node))
        if node not in self.aliases:
            return value
        if isinstance(value, Coded):
            return Coded(value.codes, _respelt(value.levels, self.aliases[node]))
        return _respelt(value, self.aliases[node])


def _respelt(text: pl.Series, aliases: Aliases) -> pl.Series:
    if len(text) <= 200:
        return pl.Series([aliases.get(word, word) for word in text.to_list()], dtype=pl.String)
    return text.replace(pl.Series(list(aliases), dtype=pl.String), pl.Series(list(aliases.values()), dtype=pl.String))
