"""From the table that a user gives to the columns that a run's recipes take, in memory or in batches."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from featwright.engines.base import BatchJob
from featwright.engines.large import LargeTable, as_large
from featwright.fitting.transformer import check_columns
from featwright.models import FeatureKind
from featwright.plan.history import table_inputs
from featwright.recipe import Recipe
from featwright.serving.related import AttachedColumns
from featwright.tables.frames import Frame, to_frame, with_index
from featwright.tables.reading import for_new_rows, read
from featwright.tables.sources import is_path
from featwright.threads import check_not_forked


class RunInputs:
    """The columns that the recipes read: the table's own, and those that are attached from related tables."""

    def __init__(self, recipes: Mapping[FeatureKind, Recipe], id_: str | None) -> None:
        self.attached, self._id = AttachedColumns(recipes), id_
        self._types = {name: type_ for recipe in recipes.values() for name, type_ in recipe.file_types().items()}
        self._training_columns = next(iter(recipes.values())).plan_.training_columns
        self._names = [*self._types, *(x.name for x in self.attached.leaves)]

    def using(self, related: Mapping[str, Any] | None) -> RunInputs:
        """With these related tables in place of those of the same names."""
        other = copy.copy(self)
        other.attached = self.attached.using(related)
        return other

    @property
    def identifying(self) -> list[str]:
        """The columns that say which row a prediction is for: the id, or else the keys and time of its history."""
        if self._id is not None:
            return [self._id]
        links = [link for x in self.attached.leaves if (link := x.aggregation.link).time is not None]
        used = {x.name for link in links for x in table_inputs(link.row_columns)}
        return [name for name in self._training_columns if name in used]

    def kept(self, present: Collection[str], keep: Sequence[str]) -> list[str]:
        """The columns that are copied to a table of predictions."""
        return [name for name in dict.fromkeys([*self.identifying, *keep]) if name in present]

    def reading(self, keep: Sequence[str]) -> dict[str, Any]:
        return for_new_rows(self._types, self._id, keep)

    def open(self, table: Any, keep: Sequence[str] = (), reading: Mapping[str, Any] = {}) -> Frame | LargeTable:
        """The table, once it is known to have the columns that are needed or to be kept."""
        check_not_forked()
        if large := as_large(table):
            check_columns([*self._types, *keep], large.schema, table)
            return large
        keywords = self.reading(keep)
        table = read(table, **keywords, **reading) if is_path(table) else with_index(table, keywords["types"])
        frame = to_frame(table, only=keywords["types"].keys(), names=self._training_columns)
        check_columns([*self._types, *keep], frame.columns, table)
        return frame

    def columns(self, frame: Frame) -> dict[str, pl.Series]:
        columns = self.attached.tables.with_leaves(self.attached.leaves, frame)
        return {name: columns[name] for name in self._names}

    def survey(self, table: Frame | LargeTable) -> Iterator[Mapping[str, pl.Series]]:
        """The columns in batches. Spark gives a sample."""
        if isinstance(table, Frame):
            return iter([self.columns(table)])
        return self._with_attached(table).survey(self._names)

    def map_batches(
        self, table: LargeTable, job: BatchJob, makes: Mapping[str, pl.DataType], keep: Sequence[str]
    ) -> Any:
        return self._with_attached(table, keep).map_batches(job, self._names, makes, keep)

    def _with_attached(self, table: LargeTable, keep: Sequence[str] = ()) -> LargeTable:
        if not (leaves := self.attached.leaves):
            return table
        return self.attached.tables.attach_large(table, leaves, list(dict.fromkeys([*self._types, *keep])))
