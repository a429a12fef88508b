"""What a step sees, and what it hands back."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from featwright.engines.polars import execute
from featwright.errors import ColumnError, no_such_columns
from featwright.expr import Column, Expr, Input, call, walk, where
from featwright.expr.hashing import PRIME
from featwright.expr.inputs import read_column
from featwright.expr.nodes import described
from featwright.fitting.folds import Folds
from featwright.fitting.selectors import Columns, Selector
from featwright.fitting.target import Target
from featwright.fitting.training_table import TrainingTable
from featwright.plan import Finding, Plan
from featwright.tables.frames import to_frame
from featwright.tables.reading import read

if TYPE_CHECKING:
    from featwright.fitting.schedule import Learner


@dataclass
class Output:
    """A column that a step makes, with a sentence that explains it and the values that it learnt."""

    expr: Expr
    sentence: str
    learnt: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    tag: str | None = None  # for one of several outputs: the name becomes column_tag
    name: str = ""
    named_by_user: bool = False  # then a name that is taken is an error, rather than numbered
    family: str | None = None  # shared by outputs that make sense only together
    training: Expr | None = None  # out-of-fold values for the training rows
    from_target: bool = False  # it was learnt from the target, even if it has no out-of-fold values
    keep: Expr | None = None  # training rows where this is false are trimmed


@dataclass
class Edit:
    replaced: dict[str, list[Output]] = field(default_factory=dict)  # with nothing, to drop a column
    added: list[Output] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)  # why a column was dropped, or kept
    findings: Sequence[Finding] = ()
    steps: Sequence[Learner] | None = None  # to be fitted in this step's place

    @classmethod
    def dropping(cls, reasons: dict[str, str]) -> Edit:
        return cls({name: [] for name in reasons}, remarks=reasons)


class NotYet(BaseException):
    """A step that was started ahead of its turn needs something that an earlier one may still change."""


class Table:
    """The previous step's output: names, types and expressions, but no rows."""

    def __init__(self, training: TrainingTable) -> None:
        self._training = training
        # Ahead of its turn, the columns that earlier steps are still working on. None once its turn has come.
        self.unsettled: Collection[str] | None = None

    def __getitem__(self, name: str) -> Column:
        column = self._training.columns.get(name)
        if self.unsettled is not None and (column is None or name in self.unsettled):
            raise NotYet
        if column is None:
            if name == self._training.target_name:
                raise ColumnError(f"{name!r} is the target, which no step may use as a column.")
            if name in self._training.inputs:
                raise ColumnError(f"The column {name!r} was dropped or replaced by an earlier step.")
            raise no_such_columns([name], self._training.columns)
        return column

    def select(self, columns: Columns | None) -> list[Column]:
        """Names come in the order given, a selector's columns in the table's order."""
        parts = [] if columns is None else [columns] if isinstance(columns, str | Selector) else columns
        names: list[str] = []
        for part in parts:
            if isinstance(part, Selector):
                if self.unsettled is not None:
                    raise NotYet
                names += filter(part.pick(self._training.columns).__contains__, self._training.columns)
            else:
                names.append(str(part))
        return [self[name] for name in dict.fromkeys(names)]

    @property
    def target(self) -> Target:
        return self._training.target

    @property
    def has_target(self) -> bool:
        return self._training.target_name is not None

    @property
    def folds(self) -> Folds:
        return self._training.folds

    @property
    def equal_rows_are_copies(self) -> bool:
        return self._training.identity.equal_rows_are_copies

    @property
    def categories(self) -> frozenset[str]:
        """The input columns whose dtype declares them categories."""
        return self._training.categories

    @property
    def first_column(self) -> Input | None:
        """Of the table as it was given, where a row counter usually stands."""
        return next(iter(self._training.inputs.values()), None)

    @property
    def seed(self) -> int:
        return self._training.settings.seed

    @property
    def group(self) -> list[Input]:
        return self._training.group

    @property
    def time(self) -> list[Input]:
        return self._training.time

    def on(self, other: Any, columns: Sequence[Column]) -> list[pl.Series]:
        """These columns for the rows of another table or file."""
        plan = Plan([], columns, {})
        types = {x.name: x.type for x in plan.inputs}
        frame = to_frame(read(other, types=types) if isinstance(other, str | os.PathLike) else other, only=types)
        if absent := types.keys() - frame.columns.keys():
            raise no_such_columns(sorted(absent), frame.columns, "The other table")
        made = execute(plan, frame.columns, frame.rows)
        return [read_column(values, x.type)[0] for x, values in zip(columns, made, strict=True)]

    def if_kept(self, x: Expr) -> Expr:
        """x, with gaps in the trimmed rows."""
        return x if self._training.kept is None else where(self._training.kept, x, None)

    def key(self, x: Column, of_target: bool = False) -> Expr:
        """The column as something to group by or look up."""
        if of_target or x.type == "number":
            self.refuse_if_from_target(x, "be used as a key")
        if x.type == "other":
            raise ColumnError(f"A key is needed, but {described(x)}.")
        return call("text", x) if x.type == "date" else x

    def refuse_if_from_target(self, x: Column, use: str) -> None:
        """What other rows learnt from this row's target must not come back to it."""
        if x.from_target:
            raise ColumnError(
                f"{x.name!r} was made with the target, so it can't {use}: that would leak. "
                "Put this step first, or give that one a suffix to keep the original column."
            )

    def draw(self, x: Column) -> Expr:
        """A number in [0, 1) that looks random, and depends only on the row's other values."""
        own = {node for node in walk([x]) if isinstance(node, Input)}
        others = self._training.identity_without(own).columns
        return call("hash", x.name, *others, self.seed, PRIME) / PRIME
