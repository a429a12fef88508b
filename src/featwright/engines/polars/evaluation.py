"""Expressions evaluated on Polars columns, each node once."""

from __future__ import annotations

import functools
import math
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.engines.polars.coded import Coded, ColumnValue, Keys, decode, encode, encode_if_repetitive, positions_in
from featwright.engines.polars.waves import waves
from featwright.expr import Call, Const, Expr, Input, Lookup, walk
from featwright.expr.inputs import normalize_column, normalize_value, notify_unreadable, passes_untouched, read_column
from featwright.expr.nodes import ROW_NUMBER, arguments
from featwright.expr.series import SeriesFunction, finite, first_present, scalar
from featwright.parsing.text import FEW_WORDS, folded_column, folded_word
from featwright.plan import Plan
from featwright.threads import ROWS_WORTH_THREADS, each

# Called with each output's position and column as soon as it is made, so that its memory can be reused.
Finish = Callable[[int, pl.Series], Any]

_CELLS_TO_HOLD = 5_000_000  # so few values are not worth the bookkeeping that would free them early


def execute(plan: Plan, columns: Mapping[str, pl.Series], rows: int, finish: Finish | None = None) -> list[Any]:
    evaluator = Evaluator({x: columns[x.name] for x in plan.leaves}, rows, spelling_maps(plan))
    outputs = evaluator.columns(plan.outputs, finish)
    notify_unreadable({node.name: evaluator.unreadable.get(node, 0) for node in plan.leaves})
    return outputs


def spelling_maps(plan: Plan) -> dict[Input, SeriesFunction]:
    """For each column of text that needs it, what turns later rows' spellings into those of training."""
    return {
        x: functools.partial(_respelt, plan, x)
        for x in plan.leaves
        if plan.aliases.get(x.name) or plan.levels.get(x.name) or (x.type == "text" and x.format.rewrites_text)
    }


class Evaluator:
    """Holds a table's inputs and, between calls, the values that it was told to keep."""

    def __init__(
        self,
        inputs: Mapping[Input, pl.Series],
        rows: int,
        respell: Mapping[Input, SeriesFunction] | None = None,
        training: bool = False,
        first_row: int = 0,
    ) -> None:
        self.inputs, self.rows, self.respell, self.training = dict(inputs), rows, respell or {}, training
        self.first_row = first_row  # its number, where these rows are a batch of a larger table
        self.unreadable: dict[Input, int] = {}
        self._values: dict[Expr, ColumnValue] = {}
        self._keys: dict[tuple[Expr, ...], Keys] = {}
        self._keyed_by: dict[Expr, list[tuple[Expr, ...]]] = {}
        self._kept: Collection[Expr] = ()

    def keep(self, wanted: Iterable[Expr]) -> None:
        """Hold on to these once they are known, and until then to what they are made from."""
        self._kept = set(wanted)

    def columns(self, outputs: Sequence[Expr], finish: Finish | None = None) -> list[Any]:
        """Full columns. An input that needs no change is handed back as the same object."""
        done: list[Any] = [None] * len(outputs)
        places: dict[Expr, list[int]] = {}

        def deliver(column: pl.Series, positions: list[int]) -> None:
            for position in positions:
                done[position] = finish(position, column) if finish else column

        for position, node in enumerate(outputs):
            if isinstance(node, Input) and node not in self.respell and node is not ROW_NUMBER:
                raw = self.inputs[node]
                deliver(raw if passes_untouched(raw, node.type) else self._read(node), [position])
            else:
                places.setdefault(node, []).append(position)
        self._evaluate(places, lambda node, value: deliver(self.full(value), places[node]))
        return done

    def values(self, roots: Sequence[Expr]) -> dict[Expr, ColumnValue]:
        found: dict[Expr, ColumnValue] = {}
        self._evaluate(dict.fromkeys(roots), found.__setitem__)
        return found

    def full(self, value: ColumnValue) -> pl.Series:
        column = decode(value)
        return column if len(column) == self.rows else column.new_from_index(0, self.rows)

    def keys(self, nodes: tuple[Expr, ...], values: Sequence[ColumnValue]) -> Keys:
        keys = self._keys.get(nodes)
        if keys is None:
            if len(nodes) > 1:
                singles = [self.keys((node,), [value]) for node, value in zip(nodes, values, strict=True)]
                keys = Keys.of([Coded(single.codes, single.levels[0]) for single in singles])
            else:
                value = values[0]
                keys = Keys.of([value.distinct if isinstance(value, Coded) else encode(self.full(value))])
            self._keys[nodes] = keys
            for node in nodes:
                self._keyed_by.setdefault(node, []).append(nodes)
        return keys

    def _evaluate(self, roots: Collection[Expr], deliver: Callable[[Expr, ColumnValue], None]) -> None:
        values, training = self._values, self.training
        order = walk(roots, training, values)
        if self.rows >= ROWS_WORTH_THREADS or self.rows * (len(values) + len(order)) > _CELLS_TO_HOLD:
            self._evaluate_sparingly(roots, order, deliver)
            return
        for node in order:
            values[node] = self._compute(node, [values[arg] for arg in arguments(node, training)])
        for root in roots:
            deliver(root, values[root])

    def _evaluate_sparingly(
        self, roots: Collection[Expr], order: list[Expr], deliver: Callable[[Expr, ColumnValue], None]
    ) -> None:
        """A value is dropped right after its last use, which keeps both memory and the cache small."""
        values, training, lock = self._values, self.training, threading.Lock()
        ready = [(root, values[root]) for root in roots if root in values]
        later = walk(self._kept, training, {*values, *order})
        uses = Counter([arg for node in order + later for arg in arguments(node, training)])
        uses.update(self._kept)

        def forget(node: Expr) -> None:
            values.pop(node, None)
            for nodes in self._keyed_by.pop(node, ()):
                self._keys.pop(nodes, None)

        def run(task: list[Expr]) -> None:
            for node in task:
                args = arguments(node, training)
                value = values[node] = self._compute(node, [values[arg] for arg in args])
                with lock:
                    for arg in args:
                        uses[arg] -= 1
                        if not uses[arg]:
                            forget(arg)
                if node in roots:
                    deliver(node, value)
                    if not uses[node]:
                        forget(node)

        for node in [node for node in values if node not in uses]:
            forget(node)
        each(lambda pair: deliver(*pair), ready, self.rows)
        for wave in waves(order, training, self.rows):
            each(run, wave, self.rows)

    def _compute(self, node: Expr, args: list[ColumnValue]) -> ColumnValue:
        if type(node) is Call:
            return self._call(node, args)
        if type(node) is Const:
            return scalar(node.value, node.type)
        if type(node) is Lookup:
            keys = self.keys(node.args, args)
            return Coded(keys.codes, keys.values_in(node.table, node.column))
        return self._input(node) if isinstance(node, Input) else args[0]

    def _call(self, node: Call, args: list[ColumnValue]) -> ColumnValue:
        if first_form := node.operator.polars_first:
            args = [Coded(a.codes, first_form(a.levels)) if isinstance(a, Coded) else a for a in args]
        coded = {id(arg.codes): arg for arg in args if type(arg) is Coded}
        if coded and all(type(arg) is Coded or len(arg) == 1 for arg in args):  # type: ignore[arg-type]
            if len(coded) == 1:
                (first,) = coded.values()
                levels = _apply(node, [arg.levels if isinstance(arg, Coded) else arg for arg in args])
                return Coded(first.codes, levels) if len(levels) == len(first.levels) else levels
            if node.type == "text" and math.prod(len(a.levels) for a in args if type(a) is Coded) < self.rows / 4:
                keys = Keys.of([arg for arg in args if isinstance(arg, Coded)])
                combined = iter(keys.levels)
                return Coded(keys.codes, _apply(node, [next(combined) if isinstance(a, Coded) else a for a in args]))
        result = _apply(node, [decode(arg) for arg in args])
        return encode_if_repetitive(result) if node.type == "text" else result

    def _read(self, node: Input) -> pl.Series:
        column, self.unreadable[node] = read_column(self.inputs[node], node.type, node.format)
        return column

    def _input(self, node: Input) -> ColumnValue:
        if node is ROW_NUMBER:
            return pl.Series(np.arange(self.first_row, self.first_row + self.rows))
        if node.type != "text":
            return self._read(node)
        raw = self.inputs[node]
        value = (
            encode(raw) if isinstance(raw.dtype, pl.Enum) and self.rows > 1 else encode_if_repetitive(self._read(node))
        )
        if node not in self.respell:
            return value
        if isinstance(value, Coded):
            return Coded(value.codes, self.respell[node](value.levels))
        return self.respell[node](value)


def _apply(node: Call, args: list[pl.Series]) -> pl.Series:
    result = node.operator.polars(*args, *node.prepared)
    return finite(result) if node.operator.partial else result


def _respelt(plan: Plan, x: Input, text: pl.Series) -> pl.Series:
    aliases = plan.aliases.get(x.name, {})
    if len(text) <= FEW_WORDS:
        levels = plan.folded_levels.get(x.name, {})
        words = text.to_list()
        words = [word and normalize_value(word, x.format) for word in words] if x.format.rewrites_text else words
        words = [aliases.get(word, word) for word in words]
        words = [word if word is None else levels.get(folded_word(word), word) for word in words] if levels else words
        return pl.Series(words, dtype=pl.String)
    text = normalize_column(text, x.format)
    text = text.replace(pl.Series(list(aliases), dtype=pl.String), pl.Series(list(aliases.values()), dtype=pl.String))
    if (spellings := plan.spellings.get(x.name)) is None:
        return text
    return first_present(spellings.values[0][positions_in(spellings, [folded_column(text)])], text).alias("")
