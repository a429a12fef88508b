"""The table that a user asks about, from a frame or a file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import polars as pl

from featwright.errors import DataError, ParameterError, no_such_choice, no_such_columns
from featwright.fitting.target import Target, TaskChoice
from featwright.report.counting.target_by_group import MOST_CLASSES, TargetByGroup
from featwright.tables.frames import to_frame
from featwright.tables.labels import spells_quantities, without_missing_words
from featwright.tables.options import Known, Trained
from featwright.tables.reading import read, same_name
from featwright.tables.sources import is_path


def as_list(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple) else [names]


@dataclass(frozen=True)
class InputTable:
    columns: dict[str, pl.Series]
    rows: int
    path: Path | None

    @classmethod
    def open(cls, table: Any, what: str = "The table", **reading: Any) -> InputTable:
        path = Path(table).expanduser() if is_path(table) else None
        frame = to_frame(table if path is None else read(table, **reading))
        if not frame.rows or not frame.columns:
            raise DataError(f"{what} has no rows.")
        # Only a category that the user declared stays an Enum, whose order then counts.
        return cls(
            frame.columns | {name: frame.columns[name].cast(pl.String) for name in frame.coded}, frame.rows, path
        )

    def types(self, given: Mapping[str, Known]) -> dict[str, Trained]:
        """For reading another file like this one, which may lack some columns: text stays text, however it looks."""
        text = {name: Trained("text") for name, column in self.columns.items() if column.dtype == pl.String}
        return text | {name: x if isinstance(x, Trained) else Trained(x) for name, x in given.items()}

    def name(self, given: str) -> str:
        """`survived` finds `Survived`."""
        if not isinstance(given, str):
            raise ParameterError(f"Expected a column's name, not a {type(given).__name__}.")
        if (found := same_name(given, self.columns)) is None:
            raise no_such_columns([given], self.columns)
        return found

    def select(self, names: str | Sequence[str]) -> dict[str, pl.Series]:
        found = [self.name(name) for name in as_list(names)]
        if len(set(found)) < len(found):
            raise ParameterError(f"{max(found, key=found.count)!r} is named twice.")
        return {name: self.columns[name] for name in found}

    def target(
        self, name: str, task: TaskChoice | None, positive: Any, most_classes: int | None = MOST_CLASSES
    ) -> TargetByGroup:
        if task not in (None, *get_args(TaskChoice)):
            raise no_such_choice("task", task, get_args(TaskChoice))
        name = self.name(name)
        raw = without_missing_words(self.columns[name]).alias(name)
        target = Target.of(raw, task or ("regression" if spells_quantities(raw) else None)).with_positive(positive)
        return TargetByGroup.of(target, target.encode(raw), most_classes)
