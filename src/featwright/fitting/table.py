"""What a step sees, and what it hands back."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol

import numpy as np
import polars as pl

from featwright.engines.polars import execute
from featwright.errors import ColumnError, no_such_columns
from featwright.expr import Column, Expr, Input, call, walk, where
from featwright.expr.hashing import PRIME
from featwright.expr.inputs import read_column
from featwright.expr.nodes import described
from featwright.fitting.folds import Folds
from featwright.fitting.related import LinkedTable, linked_table
from featwright.fitting.selectors import Columns, Selector
from featwright.fitting.target import Target
from featwright.fitting.tasks import Task
from featwright.fitting.training_table import TrainingTable
from featwright.history.related import Related
from featwright.plan import Finding, Plan, stats
from featwright.plan.history import Aggregation
from featwright.tables.frames import to_frame
from featwright.tables.reading import input_types, read


@dataclass
class Output:
    """A column that a step makes.

    Parameters
    ----------
    expr : Expr
        Its value for any row.
    sentence : str
        What it is, in plain words, for `describe`.
    learnt : dict
        The values that the step learnt for it, by name, for `describe`.
    tag : str, optional
        For one of several outputs of a column: its name becomes `<column>_<tag>`.
    name : str
        Its name, for a step that makes it from several columns.
    named_by_user : bool
        Whether a name that is taken is an error. Otherwise it is numbered.
    family : str, optional
        A name shared by outputs that make sense only together, such as one column's dummies.
    training : Expr, optional
        Its out-of-fold value, which the training rows get instead.
    from_target : bool
        Whether it was learnt from the target. That follows if `training` is given.
    refit : callable, optional
        For an output that all rows share though it was learnt from the target: a generator function that gives a
        list of what it would be for each fold, if learnt without that fold. It can then be target encoded.
    keep : Expr, optional
        A condition. Training rows where it is false are trimmed.

    Examples
    --------
    >>> class Doubled(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         return fw.Output(x * 2, f"Twice {x.name}.")
    >>> Doubled("n").fit({"n": [1.0]}).transform_row({"n": 4})
    {'n': 8.0}
    """

    expr: Expr
    sentence: str
    learnt: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    tag: str | None = None
    name: str = ""
    named_by_user: bool = False
    family: str | None = None
    training: Expr | None = None
    from_target: bool = False
    refit: Callable[[], Task[list[Expr]]] | None = None
    keep: Expr | None = None


@dataclass
class Edit:
    """How a step changes the table.

    Parameters
    ----------
    replaced : dict
        For a column's name, the outputs that take its place. With none, it is dropped.
    added : list of Output
        New columns, which go last.
    remarks : dict
        For a column's name, why it was dropped or kept.
    findings : list
        The candidate features that a search tested.
    predictors : set of str, optional
        The columns that stay predictors. The table's other columns are excluded from here on.
    steps : list of steps, optional
        Steps to fit in this one's place.

    Examples
    --------
    >>> class Total(fw.Step):
    ...     def edit(self, table):
    ...         return fw.Edit(added=[fw.Output(table["a"] + table["b"], "The sum of a and b.", name="total")])
    >>> Total().fit_transform(pl.DataFrame({"a": [1], "b": [2]})).row(0)
    (1, 2, 3.0)
    """

    replaced: dict[str, list[Output]] = field(default_factory=dict)
    added: list[Output] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    predictors: Collection[str] | None = None
    steps: Sequence[Learner] | None = None

    @classmethod
    def dropping(cls, reasons: dict[str, str]) -> Edit:
        return cls({name: [] for name in reasons}, remarks=reasons)


class Learner(Protocol):
    def edit(self, table: Table) -> Task[Edit] | Edit:
        """Learn, and say how the table changes."""

    def changes(self) -> Collection[str] | None:
        """The existing columns that the edit may replace or drop. None if unknown, or if it trims rows."""


class NotYet(BaseException):
    """A step that was started ahead of its turn needs something that an earlier one may still change."""


class Table:
    """What a step is given at fit: the previous step's columns as expressions, but no rows.

    `table[name]` is one column, and `table.select(columns)` those that names or a selector pick. Each has a `name`
    and a `type`. To learn about their values, a step yields requests from `featwright.stats`.

    Examples
    --------
    >>> class DropText(fw.Step):
    ...     def edit(self, table):
    ...         return fw.Edit.dropping({x.name: "It is text." for x in table.select(fw.categorical())})
    >>> DropText().fit_transform(pl.DataFrame({"n": [1], "word": ["a"]})).columns
    ['n']
    """

    def __init__(self, training: TrainingTable) -> None:
        self._training = training
        # Ahead of its turn, the columns that earlier steps are still working on. None once its turn has come.
        self.unsettled: Collection[str] | None = None

    def __getitem__(self, name: str) -> Column:
        column = self._training.columns.get(name)
        if self.unsettled is not None and (column is None or name in self.unsettled):
            raise NotYet
        if column is None:
            if name == self._training.roles.target:
                raise ColumnError(f"{name!r} is the target, which no step may use as a column.")
            if name == self._training.roles.weight:
                raise ColumnError(f"{name!r} holds the weights, which no step may use as a column.")
            if name in self._training.inputs:
                raise ColumnError(f"The column {name!r} was dropped or replaced by an earlier step.")
            raise no_such_columns([name], self._training.columns)
        return column

    def select(self, columns: Columns | None) -> list[Column]:
        """Return the columns that names or a selector refer to.

        Names keep the order given, and a selector keeps the table's order. A selector skips excluded columns, such as
        the id.
        """
        parts = [] if columns is None else [columns] if isinstance(columns, str | Selector) else columns
        names: list[str] = []
        for part in parts:
            if isinstance(part, Selector):
                if self.unsettled is not None:
                    raise NotYet
                passed_over = self._training.roles.excluded.keys() - _names_in(part)
                picked = part.pick(self._training.columns) - passed_over
                names += filter(picked.__contains__, self._training.columns)
            else:
                names.append(str(part))
        return [self[name] for name in dict.fromkeys(names)]

    @property
    def taken_names(self) -> list[str]:
        """The names that a new column can't have: those of all columns, excluded ones too, and the target's."""
        return [*self._training.columns, *filter(None, [self._training.roles.target])]

    @property
    def target(self) -> Target:
        return self._training.target

    @property
    def has_target(self) -> bool:
        return self._training.roles.target is not None

    @property
    def weight(self) -> Expr | None:
        """Each row's sample weight, or None if there are none. Statistics are weighted without it."""
        return None if self._training.weights is None else self._training.weights.of_row

    @property
    def weight_unit(self) -> float:
        """The weight that counts as one row in smoothing and penalties: 1 for counts of copies, else the mean."""
        return 1.0 if self._training.weights is None else self._training.weights.unit

    def sample(self, columns: Sequence[Expr], rows: int) -> Task[tuple[list[pl.Series], np.ndarray | None]]:
        """Request a sample in which no row comes twice, and its weights in units of one row, if there are any."""
        weight = [] if self.weight is None else [self.weight]
        sample = yield stats.Sample([*columns, *weight], rows, self.seed, weighted=False)
        return sample[: len(columns)], sample[-1].to_numpy() / self.weight_unit if weight else None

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

    @property
    def related(self) -> Mapping[str, LinkedTable]:
        """The recipe's related tables by name, without those that are nested in them."""
        return {item.name: self.link(item) for item in self._training.settings.related}

    def link(self, related: str | Related) -> LinkedTable:
        """One related table: the recipe's of that name, or a step's own."""
        return linked_table(self._training, related)

    def attached(self, aggregation: Aggregation) -> Column:
        """A feature of a related table, as an expression."""
        return self._training.attached(aggregation)

    def on(self, other: Any, columns: Sequence[Column]) -> list[pl.Series]:
        """These columns for the rows of another table or file."""
        plan = Plan([], columns, {})
        types = input_types(plan)
        frame = to_frame(read(other, types=types) if isinstance(other, str | os.PathLike) else other, only=types)
        if absent := types.keys() - frame.columns.keys():
            raise no_such_columns(sorted(absent), frame.columns, "The other table")
        made = execute(plan, self._training.related_tables.with_leaves(plan.attached, frame), frame.rows)
        return [read_column(values, x.type)[0] for x, values in zip(columns, made, strict=True)]

    def if_kept(self, x: Expr) -> Expr:
        """x, with missing values in the trimmed rows and those of weight 0."""
        return x if self._training.counted is None else where(self._training.counted, x, None)

    def key(self, x: Column, of_target: bool = False) -> Expr:
        """The column as something to group by or look up."""
        if of_target or x.type == "number":
            self.refuse_if_from_target(x, "be used as a key")
        if x.type == "other":
            raise ColumnError(f"A key is needed, but {described(x)}.")
        return call("text", x) if x.type == "date" else x

    def keys_by_fold(self, columns: Sequence[Column]) -> Task[list[list[Expr]] | None]:
        """For each fold, the columns as keys that its own targets had no part in. None if no column needs that."""
        refits = self._training.refits
        if not any(x in refits for x in columns):
            return None
        count, by_column = len(self.folds.trains_on), []
        for x in columns:
            by_column.append((yield from refits[x]()) if x in refits else [self.key(x, of_target=True)] * count)
        return [list(keys) for keys in zip(*by_column, strict=True)]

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


def _names_in(selector: Selector) -> set[str]:
    if selector.kind == "named":
        return set(selector.args)
    return {name for part in selector.args for name in _names_in(part)} if selector.kind in ("|", "&") else set()
