"""The kinds of step: on the table as a whole, column by column, or on several columns at once."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import field
from typing import Any, ClassVar

from featwright.errors import ParameterError
from featwright.expr import Column
from featwright.fitting.selectors import Columns
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task, as_task, together
from featwright.fitting.transformer import Transformer
from featwright.tables.writing import PathLike

Outputs = Output | list[Output]

# Every step by name, the user's own too. Saved and hand-written recipes name their steps.
STEPS: dict[str, type[Step]] = {}


class Step(Transformer):
    """Write `edit`. It may yield requests for statistics, and returns an `Edit`."""

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__()
        if not abstract:
            STEPS[cls.__name__] = cls

    def only_for(self, method: str, **methods_by_argument: Sequence[str]) -> None:
        """Refuse an argument that this method would silently ignore."""
        for name, methods in methods_by_argument.items():
            value = getattr(self, name)
            if method not in methods and value is not None and value is not False:
                allowed = " or ".join(map(repr, methods))
                raise ParameterError(f"{name} goes with the method {allowed}, not with {method!r}.")

    def save(self, path: PathLike) -> None:
        """Save as a recipe of this one step, which `featwright.load` opens."""
        from featwright.steps.storage import save_recipe

        save_recipe(path, [self], self._settings(), self.plan_)


class ColumnStep(Step, abstract=True):
    """Write `learn`. Its outputs replace the column, or stand beside it where the user gives a suffix."""

    columns: Columns
    suffix: str | None = field(default=None, kw_only=True)
    makes_family: ClassVar[bool] = False  # whether one column's outputs make sense only together

    @property
    def adds(self) -> bool:
        """Whether the column stays, with or without a suffix."""
        return False

    def learn(self, x: Column, table: Table) -> Task[Outputs] | Outputs:
        raise NotImplementedError

    def choose(self, table: Table) -> Task[list[Column]] | list[Column]:
        return table.select(self.columns)

    def edit(self, table: Table) -> Task[Edit]:
        columns = yield from as_task(self.choose(table))
        results: list[Any] = yield from together(as_task(self.learn(x, table)) for x in columns)
        edit = Edit()
        for x, result in zip(columns, results, strict=True):
            outputs = self.named(result if isinstance(result, list) else [result], x.name)
            if self.adds or self.suffix is not None:
                edit.added += outputs
            else:
                edit.replaced[x.name] = outputs
        return edit

    def named(self, outputs: list[Output], stem: str) -> list[Output]:
        stem += self.suffix or ""
        for output in outputs:
            output.family = stem if self.makes_family and output.tag is not None else output.family
            output.name = output.name or (stem if output.tag is None else f"{stem}_{output.tag}")
        return outputs

    def changes(self) -> Collection[str] | None:
        return () if self.adds or self.suffix is not None else plain_names(self.columns)


class AddingStep(ColumnStep, abstract=True):
    """A `ColumnStep` whose outputs always stand beside the column."""

    @property
    def adds(self) -> bool:
        return True


class CombiningStep(Step, abstract=True):
    """Write `combine`. It makes new columns from all the chosen ones, which stay."""

    columns: Columns

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]] | list[Output]:
        raise NotImplementedError

    def edit(self, table: Table) -> Task[Edit]:
        columns = table.select(self.columns)
        return Edit(added=(yield from as_task(self.combine(columns, table))) if columns else [])

    def changes(self) -> Collection[str]:
        return ()


def plain_names(columns: Columns) -> list[str] | None:
    """The names, unless a selector leaves them open."""
    parts = [columns] if isinstance(columns, str) or not hasattr(columns, "__len__") else list(columns)  # type: ignore[arg-type]
    return parts if all(isinstance(part, str) for part in parts) else None  # type: ignore[return-value]
