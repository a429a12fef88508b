"""Expressions evaluated on Polars columns, each node once."""

from __future__ import annotations

import functools
import math
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.engines.polars.blocks import FEWEST_MEMBERS, Block
from featwright.engines.polars.coded import (
    Coded,
    ColumnValue,
    Keys,
    decode,
    encode,
    encode_if_repetitive,
    encode_together,
    positions_in,
)
from featwright.engines.polars.scheduling import Job, Schedule
from featwright.expr import Call, Const, Expr, Input, Lookup, walk
from featwright.expr.inputs import normalize_column, normalize_value, notify_unreadable, passes_untouched, read_column
from featwright.expr.nodes import ROW_NUMBER, arguments
from featwright.expr.series import SHORT, SeriesFunction, first_present, scalar
from featwright.parsing.text import FEW_WORDS, folded_column, folded_word
from featwright.plan import Plan
from featwright.threads import ROWS_WORTH_THREADS, each

# Called with each output and its column as soon as that is made, so that its memory can be reused.
Finish = Callable[[Any, pl.Series], Any]

_CELLS_TO_HOLD = 5_000_000  # so few values are not worth the bookkeeping that would free them early
_schedules: weakref.WeakKeyDictionary[Plan, Schedule] = weakref.WeakKeyDictionary()


def execute(plan: Plan, columns: Mapping[str, pl.Series], rows: int, finish: Finish | None = None) -> list[Any]:
    """The plan's outputs for new rows."""
    evaluator = Evaluator({x: columns[x.name] for x in plan.leaves}, rows, spelling_maps(plan))
    if plan not in _schedules:
        _schedules[plan] = evaluator.schedule_for(plan.outputs)
    outputs = evaluator.columns(plan.outputs, finish, _schedules[plan])
    notify_unreadable({node.name: evaluator.unreadable[node] for node in plan.leaves if node in evaluator.unreadable})
    return outputs


def spelling_maps(plan: Plan) -> dict[Input, SeriesFunction]:
    """For each column of text that needs it, what turns later rows' spellings into those of training."""
    return {
        x: functools.partial(_respelt, plan, x)
        for x in plan.leaves
        if x.type == "text" and (plan.aliases.get(x.name) or plan.levels.get(x.name) or x.format.rewrites_text)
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
        self._encoded: dict[Input, Coded] = {}  # text that was encoded ahead of its turn
        self._keys: dict[tuple[Expr, ...], Keys] = {}
        self._keyed_by: dict[Expr, list[tuple[Expr, ...]]] = {}
        self._kept: Collection[Expr] = ()

    def keep(self, wanted: Iterable[Expr]) -> None:
        """Hold on to these once they are known, and until then to what they are made from."""
        self._kept = set(wanted)

    def schedule_for(self, outputs: Sequence[Expr]) -> Schedule:
        """How `columns` would compute these. An input that merely passes through is not part of it."""
        computed = [x for x in outputs if not isinstance(x, Input) or x in self.respell or x is ROW_NUMBER]
        return Schedule(dict.fromkeys(computed), self.training, self._values, self._kept)

    def columns(
        self, outputs: Sequence[Expr], finish: Finish | None = None, schedule: Schedule | None = None
    ) -> list[Any]:
        """Full columns. An input that needs no change is handed back as the same object."""
        schedule = schedule or self.schedule_for(outputs)
        done: dict[Expr, Any] = {}

        def deliver(node: Expr, value: ColumnValue) -> None:
            done[node] = finish(node, self.full(value)) if finish else self.full(value)

        for node in outputs:
            if node not in schedule.roots:
                assert isinstance(node, Input)
                raw = self.inputs[node]
                deliver(node, raw if passes_untouched(raw, node.type) else self._read(node))
        self._evaluate(schedule, deliver)
        return [done[node] for node in outputs]

    def values(self, roots: Sequence[Expr]) -> dict[Expr, ColumnValue]:
        found: dict[Expr, ColumnValue] = {}
        self._evaluate(Schedule(dict.fromkeys(roots), self.training, self._values, self._kept), found.__setitem__)
        return found

    def full(self, value: ColumnValue) -> pl.Series:
        column = value.decode() if isinstance(value, Coded) else value
        return column if len(column) == self.rows else column.new_from_index(0, self.rows)

    def keys(self, nodes: tuple[Expr, ...], values: Sequence[ColumnValue]) -> Keys:
        keys = self._keys.get(nodes)
        if keys is None:
            if len(nodes) > 1:
                singles = [self.keys((node,), [value]) for node, value in zip(nodes, values, strict=True)]
                keys = Keys.of([Coded(single.codes, single.levels[0]) for single in singles])
            else:
                value = values[0]
                keys = Keys.of([value.distinct() if isinstance(value, Coded) else encode(self.full(value))])
            self._keys[nodes] = keys
            for node in nodes:
                self._keyed_by.setdefault(node, []).append(nodes)
        return keys

    def _evaluate(self, schedule: Schedule, deliver: Callable[[Expr, ColumnValue], None]) -> None:
        values = self._values
        if 1 < self.rows <= SHORT and len(texts := schedule.text_inputs) >= FEWEST_MEMBERS:
            self._encoded = dict(zip(texts, encode_together(list(map(self._read, texts))), strict=True))
        if self.rows >= ROWS_WORTH_THREADS or self.rows * (len(values) + len(schedule.order)) > _CELLS_TO_HOLD:
            self._evaluate_sparingly(schedule, deliver)
            return
        for job in schedule.jobs(self.rows):
            if isinstance(job, Block):
                self._compute_block(job)
            else:
                values[job] = self._compute(job)
        for root in schedule.roots:
            deliver(root, values[root])

    def _evaluate_sparingly(self, schedule: Schedule, deliver: Callable[[Expr, ColumnValue], None]) -> None:
        """A value is dropped right after its last use, which keeps both memory and the cache small."""
        values, training, roots, lock = self._values, self.training, schedule.roots, threading.Lock()
        ready, waves = [(root, values[root]) for root in roots if root in values], schedule.waves(self.rows)

        def read_by(job: Job) -> Sequence[Expr]:
            return job.args if isinstance(job, Block) else arguments(job, training)

        jobs = [job for wave in waves for task in wave for job in task]
        later = walk(self._kept, training, {*values, *schedule.order})
        uses = Counter([arg for job in (*jobs, *later) for arg in read_by(job)])
        uses.update(self._kept)

        def forget(node: Expr) -> None:
            values.pop(node, None)
            for nodes in self._keyed_by.pop(node, ()):
                self._keys.pop(nodes, None)

        def run(task: list[Job]) -> None:
            for job in task:
                made = self._compute_block(job) if isinstance(job, Block) else {job: self._compute(job)}
                with lock:
                    values.update(made)
                    for arg in read_by(job):
                        uses[arg] -= 1
                        if not uses[arg]:
                            forget(arg)
                for node, value in made.items():
                    if node in roots:
                        deliver(node, value)
                        if not uses.get(node):
                            forget(node)

        for node in [node for node in values if node not in uses]:
            forget(node)
        each(lambda pair: deliver(*pair), ready, self.rows)
        for wave in waves:
            each(run, wave, self.rows)

    def _compute_block(self, block: Block) -> dict[Expr, ColumnValue]:
        values = self._values
        made = block.evaluate(values, self.inputs, self.rows)
        if len(made) < len(block.members):
            for member in (node for node in block.members if node not in made):
                nodes = walk([member], self.training, values)
                for node in nodes:
                    values[node] = self._compute(node)
                made[member], *_ = map(values.pop, nodes[::-1])
        values.update(made)
        return made

    def _compute(self, node: Expr) -> ColumnValue:
        if isinstance(node, Input):
            return self._input(node)
        args = list(map(self._values.__getitem__, arguments(node, self.training)))
        if type(node) is Call:
            return self._call(node, args)
        if type(node) is Const:
            return scalar(node.value, node.type)
        if type(node) is Lookup:
            keys = self.keys(node.args, args)
            return Coded(keys.codes, keys.values_in(node.table, node.column))
        return args[0]

    def _call(self, node: Call, args: list[ColumnValue]) -> ColumnValue:
        if first_form := node.operator.polars_first:
            args = [a.with_levels(first_form(a.levels)) if isinstance(a, Coded) else a for a in args]
        coded = {id(arg.codes): arg for arg in args if type(arg) is Coded}
        if coded and all(type(arg) is Coded or len(arg) == 1 for arg in args):  # type: ignore[arg-type]
            if len(coded) == 1:
                (first,) = coded.values()
                levels = _apply(node, [arg.levels if isinstance(arg, Coded) else arg for arg in args])
                return first.with_levels(levels) if len(levels) == len(first.levels) else levels
            if node.type == "text" and math.prod(len(a.levels) for a in args if type(a) is Coded) < self.rows / 4:
                keys = Keys.of([arg for arg in args if isinstance(arg, Coded)])
                combined = iter(keys.levels)
                return Coded(keys.codes, _apply(node, [next(combined) if isinstance(a, Coded) else a for a in args]))
        result = _apply(node, [decode(arg) for arg in args])
        return encode_if_repetitive(result) if node.type == "text" else result

    def _read(self, node: Input) -> pl.Series:
        column, unreadable = read_column(self.inputs[node], node.type, node.format)
        if unreadable:
            self.unreadable[node] = unreadable
        return column

    def _input(self, node: Input) -> ColumnValue:
        if node is ROW_NUMBER:
            return pl.Series(np.arange(self.first_row, self.first_row + self.rows))
        if node.type != "text":
            return self._read(node)
        value: ColumnValue
        if node in self._encoded:
            value = self._encoded.pop(node)
        elif isinstance((raw := self.inputs[node]).dtype, pl.Enum) and self.rows > 1:
            value = encode(raw)
        else:
            value = encode_if_repetitive(self._read(node))
        if node not in self.respell:
            return value
        if isinstance(value, Coded):
            return Coded(value.codes, self.respell[node](value.levels))
        return self.respell[node](value)


def _apply(node: Call, args: list[pl.Series]) -> pl.Series:
    return node.operator.on_columns(args, node.prepared)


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
