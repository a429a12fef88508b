"""Columns combined with one another."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY
from typing import Literal

from featwright.errors import ColumnError, ParameterError, joined
from featwright.expr import Column, Expr, lookup
from featwright.expr.formulas import parse
from featwright.fitting.reading import as_number
from featwright.fitting.selectors import Columns
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import AddingStep, Outputs, Step

_WORDS = {
    "std": "standard deviation",
    "min": "minimum",
    "max": "maximum",
    "distinct": "number of different values",
}


class Derive(Step):
    """Add a column for each formula, as in `{"Rooms": "Beds + Baths"}`. A formula may use earlier ones.

    Formulas have arithmetic, comparisons, `and`, `or`, `not`, `in`, `a if c else b` and functions.
    Put backticks round odd names. A zero divisor, or a value outside a function's domain, gives a gap.
    """

    formulas: Mapping[str, str]

    def edit(self, table: Table) -> Edit:
        made: dict[str, Expr] = {}
        for name, formula in self.formulas.items():
            made[name] = parse(formula, lambda column: made[column] if column in made else table[column])
        return Edit(
            added=[
                Output(expr, f"{name} is {self.formulas[name].strip()}.", name=name, named_by_user=True)
                for name, expr in made.items()
            ]
        )

    def changes(self) -> Collection[str]:
        return ()


class GroupStat(AddingStep):
    """Add a statistic of the column among the training rows of the same group, which `by` defines.

    It is `mean`, `median`, `std` (of a population), `min`, `max`, `sum`, `count` or `distinct`. A new
    group gets the overall value, or 0 for the last three. `relative` gives the row's own value against
    the statistic instead, as a `difference` or a `ratio`.
    """

    method: Literal["mean", "median", "std", "min", "max", "sum", "count", "distinct"] = "mean"
    _: KW_ONLY
    by: Columns
    name: str | None = None
    relative: Literal["difference", "ratio"] | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        by, how = table.select(self.by), self.method
        if not by:
            raise ParameterError("by must name at least one column.")
        if x.out_of_fold:
            raise ColumnError(f"{x.name!r} was encoded with the target, which its group's {how} would leak.")
        counts = how in ("count", "distinct")
        value = x if counts and not self.relative else (yield from as_number(x))
        keys, stat = [table.key(key) for key in by], stats.Stat(how, value)
        overall, groups = yield stat, stats.Groups(keys, {how: stat})
        default = 0 if counts or how == "sum" else overall
        result = lookup(keys, groups, default)
        sentence = f"{_WORDS.get(how, how)} of {x.name} among training rows with the same {joined(k.name for k in by)}."
        tag = f"{how}_by_{'_'.join(key.name for key in by)}"
        if self.relative == "difference":
            result, sentence, tag = value - result, f"{x.name} less the {sentence}", f"less_{tag}"
        elif self.relative == "ratio":
            result, sentence, tag = value / result, f"{x.name} over the {sentence}", f"over_{tag}"
        else:
            sentence = f"The {sentence}"
        learnt = {"groups": len(groups), "new group": default}
        return Output(result, sentence, learnt, tag=tag, name=self.name or "", named_by_user=self.name is not None)
