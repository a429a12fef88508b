"""Columns kept and dropped."""

from __future__ import annotations

from collections.abc import Collection

from featwright.fitting.selectors import Columns, everything
from featwright.fitting.table import Edit, Table
from featwright.steps.base import Step, plain_names


class Drop(Step):
    """Drop columns. One that no other step used need not be there at prediction."""

    columns: Columns

    def edit(self, table: Table) -> Edit:
        return Edit({x.name: [] for x in table.select(self.columns)})

    def changes(self) -> Collection[str] | None:
        return plain_names(self.columns)


class Keep(Step):
    """Drop all other columns."""

    columns: Columns

    def edit(self, table: Table) -> Edit:
        kept = set(table.select(self.columns))
        return Edit({x.name: [] for x in table.select(everything()) if x not in kept})
