"""The training table where it is too large for memory: a LazyFrame or a Spark DataFrame."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import polars as pl

from featwright.engines.large import LargeTable, as_large
from featwright.errors import DataError, ParameterError, no_such_columns
from featwright.expr import Expr, Input, call
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.fitting.coercion import lost_text
from featwright.fitting.folds import Folds
from featwright.fitting.reduction import Reduction
from featwright.fitting.target import MOST_CLASSES, Target
from featwright.fitting.tasks import Task, complete, flatten, shaped_like
from featwright.fitting.training_table import FitSettings, TrainingTable
from featwright.parsing import Format
from featwright.plan import stats
from featwright.plan.history import table_inputs
from featwright.plan.queries import Query
from featwright.tables.labels import MOST_NUMBERED_CLASSES

_PROBE_ROWS = 5_000


class LargeTrainingTable(TrainingTable):
    def __init__(
        self, table: LargeTable, y: Any, settings: FitSettings, formats: Mapping[str, Format], weight: Any = None
    ) -> None:
        for argument, name in (("y", y), ("sample_weight", weight)):
            if name is not None and not isinstance(name, str):
                raise ParameterError(f"With a lazy or Spark frame, {argument} must be the name of one of its columns.")
            if name is not None and name not in table.schema:
                raise no_such_columns([name], table.schema)
        if weight is not None and weight == y:
            raise ParameterError(f"{y!r} can't be both the target and the weights.")
        dtypes = {name: dtype for name, dtype in table.schema.items() if name not in (y, weight)}
        super().__init__(dtypes, table.rows, y, settings, formats)
        self.table, self._counted_rows = table, table.rows
        self._values: dict[Expr, pl.Series] = {}
        if weight is not None:
            self._use_weights(Input(weight, type_of_dtype(table.schema[weight])))

    def ask(self, requests: Any, trimmed_too: bool = False) -> Any:
        if leaves := self._take_pending():
            # One copy, so that the features are computed once, and the rows keep their numbers.
            attached = self.related_tables.attach_large(self.table, leaves, list(self.table.schema))
            self.table = as_large(attached.select({}, list(attached.schema))) or attached
            self.table.fix_order()
        kept, rows = (None, self.rows) if trimmed_too else (self.counted, self._counted_rows)
        task = Reduction(kept, rows, self._values).answers(flatten(requests))
        return shaped_like(requests, iter(complete(task, self._answer_queries)))

    def _answer_queries(self, queries: Any) -> Any:
        return shaped_like(queries, iter(self.table.answer(flatten(queries, Query))))

    def finished(self) -> LargeTable:
        """The table for the last pass, which needs no copy of what is still to be attached."""
        leaves = self._take_pending()
        return self.related_tables.attach_large(self.table, leaves, list(self.table.schema)) if leaves else self.table

    def _any_counted(self, counted: Expr) -> bool:
        self._counted_rows = int(self.ask(stats.total(call("flag", counted)), trimmed_too=True))
        return self._counted_rows > 0

    def _read_target(self, name: str) -> Target:
        return self.run(self._learn_target(name))

    def _learn_target(self, name: str) -> Task[Target]:
        """A sample is enough to recognise a regression target. Classes are listed from all rows."""
        dtype, task = self.table.schema[name], self.settings.task
        x = Input(name, type_of_dtype(dtype))
        if x.type in ("date", "other"):
            return Target.of(pl.Series(name, dtype=dtype), task)  # which says what is wrong
        if task == "regression" and x.type == "text":
            number = call("number", x)
            examples = yield stats.minimum(lost_text(x, number)), stats.minimum(call("text", number))
            return Target.of(pl.Series(name, examples, pl.String), task)
        (sample,) = yield stats.Sample([x], _PROBE_ROWS)
        values = sample.drop_nulls().unique().alias(name)
        if len(values) > MOST_CLASSES and (x.type == "text" or task not in (None, "regression")):
            raise DataError(f"The target {name!r} has over {MOST_CLASSES:,} different values: too many for classes.")
        is_quantity = task is None and x.type in NUMERIC and len(values) > MOST_NUMBERED_CLASSES
        if is_quantity or (task == "regression" and len(values)):
            return Target.of(values, "regression")
        counts = (yield stats.Groups([x])).drop_nulls()
        return Target.of(counts["key0"].alias(name), task, rows=counts["rows"].to_list())

    def make_folds(self, count: int, spans: int, strata: Expr | None = None) -> Folds:
        """A row that moved to another fold between two passes would be encoded from its own target."""
        unit: list[Expr] = [*self.group, *self.time]
        if not unit and not self.identity.equal_rows_are_copies:
            self.table.fix_order()
        elif floats := [x.name for x in table_inputs(unit or self.identity.columns) if x.type == "number"]:
            self.table.fix_floats(floats)
        return super().make_folds(count, spans, strata)
