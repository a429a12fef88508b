"""One fit's training table: its columns so far, and what is hidden beside them."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from featwright.engines.polars import Evaluator, Finish, answer
from featwright.errors import DataError, ParameterError, listed, no_such_columns
from featwright.expr import Column, Expr, Input, call
from featwright.expr.hashing import PRIME
from featwright.expr.nodes import ROW_NUMBER
from featwright.expr.types import Type, type_of_dtype
from featwright.fitting.folds import Folds, forward_folds, hashed_folds, stratified_group_folds
from featwright.fitting.identity import Identity, find_identity
from featwright.fitting.roles import Roles
from featwright.fitting.target import Target, TaskChoice
from featwright.fitting.tasks import Result, Task, complete, flatten, shaped_like
from featwright.fitting.weights import Weights, read_weights
from featwright.history.related import Related, all_related
from featwright.history.tables import RelatedTables
from featwright.history.wording import feature_name
from featwright.naming import free_name
from featwright.parsing.formats import PLAIN, Format
from featwright.plan import Dropped, Finding, stats
from featwright.plan.history import Aggregation, Attached, column_name
from featwright.tables.frames import Frame

ColumnNames = str | Sequence[str] | None

_ROWS_TO_HASH = 500  # with fewer, hashed folds can be badly uneven
_ROWS_TO_STRATIFY = 1_000_000  # with more, a table of each group's fold may be too large
_PROBE_ROWS = 100_000
_SPANS_PER_FOLD = 8  # short spans keep each row's encoding recent, and the first has nothing to learn from


@dataclass(frozen=True)
class FitSettings:
    group: ColumnNames = None
    time: ColumnNames = None
    task: TaskChoice | None = None
    folds: int = 5
    seed: int = 0
    related: Sequence[Related] = ()


def as_column_names(names: ColumnNames) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _input(name: str, dtype: pl.DataType, format: Format) -> Input:
    """`format` is that of the file which the column came from."""
    zone, duration = dtype.time_zone if type(dtype) is pl.Datetime else None, type(dtype) is pl.Duration
    if zone != format.zone or duration != format.duration:
        format = replace(format, zone=zone, duration=duration)
    return Input(name, type_of_dtype(dtype), format)


class TrainingTable(ABC):
    def __init__(
        self,
        dtypes: Mapping[str, pl.DataType],
        rows: int,
        target: str | None,
        settings: FitSettings,
        formats: Mapping[str, Format],
    ) -> None:
        if not rows:
            raise DataError("The table has no rows to learn from.")
        self.rows, self.settings = rows, settings
        self.roles = Roles(target, group=as_column_names(settings.group), time=as_column_names(settings.time))
        self.inputs = {name: _input(name, dtype, formats.get(name, PLAIN)) for name, dtype in dtypes.items()}
        self.columns: dict[str, Column] = dict(self.inputs)
        self.categories = frozenset(n for n, dtype in dtypes.items() if type(dtype) in (pl.Enum, pl.Categorical))
        self.weights: Weights | None = None
        self.kept: Expr | None = None  # false for the rows that steps have trimmed
        self.counted: Expr | None = None  # false for those and for the rows of weight 0, which statistics skip
        self.hidden: list[Expr] = []
        self.refits: dict[Column, Callable[[], Task[list[Expr]]]] = {}
        self.remarks: dict[Column, list[str]] = {}
        self.dropped: list[Dropped] = []
        self.findings: list[Finding] = []
        self.group, self.time = self._named(self.roles.group), self._named(self.roles.time)
        self.related_tables = RelatedTables({item.name: item.table for item in all_related(settings.related)})
        self.linked: dict[str, Any] = {}  # each a LinkedTable, whose module builds on this one
        self._attached: dict[Aggregation, Attached] = {}
        self._pending: list[Attached] = []

    def _named(self, names: Sequence[str]) -> list[Input]:
        if absent := [name for name in names if name not in self.inputs]:
            raise no_such_columns(absent, self.inputs)
        return [self.inputs[name] for name in names]

    def reread(self, name: str, type: Type, format: Format) -> Input:
        """One of the table's columns as a new input, which is read in its own way."""
        return Input(name, type, format)

    def attached(self, aggregation: Aggregation) -> Attached:
        """A feature of a related table as a column. It is computed with any others at the next pass over the rows."""
        if aggregation not in self._attached:
            name, taken = feature_name(aggregation), {*self.inputs, self.roles.target}
            taken.update(x.name for x in self._attached.values())
            while name in taken:
                name += "_"
            self._pending.append(self._attached.setdefault(aggregation, Attached(name, aggregation)))
        return self._attached[aggregation]

    def _take_pending(self) -> list[Attached]:
        leaves, self._pending = self._pending, []
        return leaves

    @abstractmethod
    def ask(self, requests: Any, trimmed_too: bool = False) -> Any:
        """The answers, in the shape of the requests, which share their passes over the rows."""

    @abstractmethod
    def _any_counted(self, counted: Expr) -> bool: ...

    @abstractmethod
    def _read_target(self, name: str) -> Target: ...

    def ask_weighted(self, requests: Any) -> Any:
        """The answers to steps' requests, which are the ones that sample weights apply to."""
        return self.ask(requests) if self.weights is None else self.run(self.weights.answers(requests), False)

    def run(self, task: Task[Result], trimmed_too: bool = True) -> Result:
        """Work that is done once for all steps, by default on all rows."""
        return complete(task, lambda requests: self.ask(requests, trimmed_too))

    def trim(self, keeps: list[Expr]) -> None:
        self.kept = functools.reduce(Expr.__and__, keeps if self.kept is None else [self.kept, *keeps])
        self.hidden.append(self.kept)
        self._count_only(keeps)

    def _use_weights(self, column: Input) -> None:
        self.roles = replace(self.roles, weight=column.name)
        self.weights = self.run(read_weights(column, self.rows))
        if self.weights is not None:
            self.hidden.append(self.weights.of_row)
            if self.weights.positive is not None:
                self._count_only([self.weights.positive])

    def _count_only(self, conditions: list[Expr]) -> None:
        self.counted = functools.reduce(Expr.__and__, [*filter(None, [self.counted]), *conditions])
        self.hidden.append(self.counted)
        if not self._any_counted(self.counted):
            raise DataError("Every row was trimmed.")

    @functools.cached_property
    def target(self) -> Target:
        if self.roles.target is None:
            raise ParameterError("It learns from the target, so pass y to fit.")
        return self._read_target(self.roles.target)

    @property
    def _predictor_inputs(self) -> list[Input]:
        """Rows that differ only in excluded columns, such as an id, are copies, unless their events differ by it."""
        keys = [name for x in self.linked.values() for name, _ in x.related.keys]
        return [self.inputs[name] for name in dict.fromkeys([*self.roles.predictors(self.inputs), *keys])]

    @property
    def horizon(self) -> float:
        """How long until a target is known, in seconds or the time's units: the delay of a table that holds it."""
        links = [x.link for x in self.linked.values() if self.roles.target in x.columns]
        links = [x for x in links if x.cutoff is not None and [column_name(x.cutoff)] == list(self.roles.time)]
        return max((x.delay / (1e6 if x.has_dates else x.unit) for x in links), default=0.0)

    @functools.cached_property
    def identity(self) -> Identity:
        target = None if self.roles.target is None else self.target.column
        return self.run(find_identity(self._predictor_inputs, target, self.rows))

    def identity_without(self, columns: Collection[Input]) -> Identity:
        return self.run(find_identity([x for x in self._predictor_inputs if x not in columns], None, self.rows))

    @functools.cached_property
    def folds(self) -> Folds:
        """For encodings. They take no account of classes, so that no row's target can move its fold."""
        folds = self.make_folds(self.settings.folds, spans=self.settings.folds * _SPANS_PER_FOLD)
        self.hidden.append(folds.of_row)
        return folds

    def make_folds(self, count: int, spans: int, strata: Expr | None = None) -> Folds:
        seed = self.settings.seed
        forward = self.run(forward_folds(self.time, spans, self.horizon)) if self.time else None
        if self.group:
            keys = [call("seconds", x) if x.type == "date" else x for x in self.group]
            many = strata is None and self.rows > _ROWS_TO_STRATIFY and self._are_many(keys)
            grouped = (
                hashed_folds(keys, count, seed) if many else self.run(stratified_group_folds(keys, count, seed, strata))
            )
            if len(grouped.trains_on) < 2:
                raise DataError(f"All rows are in one group ({listed(x.name for x in self.group)}).")
            return forward.crossed_with(grouped) if forward else grouped
        if forward:
            return forward
        unit = self.identity.columns if self.identity.equal_rows_are_copies else [ROW_NUMBER]
        if strata is None and self.rows > _ROWS_TO_HASH:
            return hashed_folds(unit, count, seed)
        return self.run(stratified_group_folds([call("hash", *unit, seed, PRIME)], count, seed, strata))

    def _are_many(self, keys: list[Expr]) -> bool:
        sample = self.ask(stats.Sample(keys, _PROBE_ROWS), trimmed_too=True)
        return pl.DataFrame({str(i): key for i, key in enumerate(sample)}).n_unique() > _PROBE_ROWS / 10


class InMemoryTrainingTable(TrainingTable):
    """The training table where it is held in memory."""

    def __init__(
        self,
        frame: Frame,
        y: pl.Series | None,
        settings: FitSettings,
        formats: Mapping[str, Format] = {},
        weights: pl.Series | None = None,
    ) -> None:
        super().__init__(frame.dtypes, frame.rows, None if y is None else y.name, settings, formats)
        self.y, self._frame = y, frame
        self._text = [x for x in self.inputs.values() if x.type == "text"]  # expensive to encode again
        self.engine = Evaluator({x: frame.columns[x.name] for x in self.inputs.values()}, self.rows, training=True)
        if weights is not None:
            column = Input(free_name(weights.name, self.inputs.__contains__), type_of_dtype(weights.dtype))
            self.engine.inputs[column] = weights.alias("")
            self._use_weights(column)

    def ask(self, requests: Any, trimmed_too: bool = False) -> Any:
        self.settle()
        answers = answer(self.engine, flatten(requests), None if trimmed_too else self.counted)
        return shaped_like(requests, iter(answers))

    def reread(self, name: str, type: Type, format: Format) -> Input:
        x = super().reread(name, type, format)
        self.engine.inputs[x] = self._frame.columns[name]
        return x

    def _attach_pending(self) -> None:
        if leaves := self._take_pending():
            columns = self.related_tables.with_leaves(leaves, self._frame)
            self.engine.inputs |= {x: columns[x.name] for x in leaves}

    def settle(self) -> None:
        self._attach_pending()
        self.engine.keep([*self.columns.values(), *self.hidden, *self._text])

    def finish(self, finish: Finish) -> list[Any]:
        """The training rows' features. This is the last pass, so nothing is held on to."""
        self._attach_pending()
        self.engine.keep([] if self.kept is None else [self.kept])
        return self.engine.columns(list(self.columns.values()), finish)

    def _any_counted(self, counted: Expr) -> bool:
        self.settle()
        return bool(self.engine.columns([counted])[0].any())

    def _read_target(self, name: str) -> Target:
        assert self.y is not None
        target = Target.of(self.y, self.settings.task)
        self.engine.inputs[target.column] = self.y.alias("")
        return target
