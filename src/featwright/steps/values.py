"""Values respelt, mapped and tested, one column at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

import polars as pl

from featwright.errors import ColumnError
from featwright.expr import Column, call, coalesce, lookup, where
from featwright.expr.printing import shown
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.fitting.parameters import Value
from featwright.fitting.selectors import Columns, categorical, dates, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import AddingStep, ColumnStep, Outputs
from featwright.steps.categories import given_levels
from featwright.tables.frames import to_column


class Tidy(ColumnStep):
    """Merge spellings that differ only in letter case and spaces, into the commonest one of training."""

    columns: Columns = categorical()

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        if x.type != "text":
            return Output(x, f"{x.name} is not text, so it has no spellings to merge.")
        spaced = call("replace", call("trim", x), "[\\s\u00a0]+", " ")
        bare = call("lower", spaced)
        counts = (yield stats.Groups([bare, spaced])).drop_nulls().sort("rows", descending=True, maintain_order=True)
        usual = counts.unique("key0", keep="first", maintain_order=True).select("key0", spelling="key1").sort("key0")
        sentence = f"Spellings of {x.name} that differ only in letter case or spaces are merged."
        return Output(coalesce(lookup([bare], usual), spaced), sentence, {"levels": len(usual)})


class Recode(ColumnStep):
    """Replace values by a `mapping`, as in `{"Mlle": "Miss"}`. None stands for a gap, on either side.

    Other values become `other` if that is given, and otherwise stay. Where the mapping changes the column's
    type they can't stay: in training that is an error, and later they are gaps.
    """

    mapping: Mapping[Any, Any]
    _: KW_ONLY
    other: Value | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key, new = table.key(x), to_column([*self.mapping.values(), self.other], "mapping")
        old = given_levels(list(self.mapping), key)
        types = {type_of_dtype(new.dtype) if new.count() else key.type, key.type}
        new = new if new.count() or key.type in NUMERIC else old.clear(len(new))
        mapped = lookup([key], pl.DataFrame({"old": old, "mapping": new[:-1]}))
        named = coalesce(key.is_in(old.drop_nulls()), old.has_nulls())
        if self.other is not None:
            rest = where(key.is_missing(), None, new[-1])
        elif len(types) == 1 or types <= set(NUMERIC):
            rest = key
        elif (left := (yield stats.minimum(where(named, None, key)))) is None:
            rest = None
        else:
            raise ColumnError(f"The mapping changes the type of {x.name!r} but lacks {left!r}. Add it, or give other.")
        pairs = [f"{shown(a)} becomes {shown(b)}" for a, b in list(self.mapping.items())[:4]]
        sentence = f"In {x.name}, {', '.join(pairs) or 'nothing is mapped'}{', and so on' * (len(old) > 4)}."
        return Output(where(named, mapped, rest), sentence)


class IsIn(ColumnStep):
    """1 where the value is one of `values`, and otherwise 0, gaps included."""

    values: Sequence[Any]

    def learn(self, x: Column, table: Table) -> Outputs:
        key = table.key(x)
        levels = given_levels(self.values, key)
        member = coalesce(key.is_in(levels.drop_nulls()), levels.has_nulls())
        return Output(call("flag", member), f"1 where {x.name} is among {shown(levels.to_list())}.")


class IsMissing(AddingStep):
    """Add `<column>_missing`, which is 1 where the column has a gap. The gaps stay."""

    columns: Columns = numeric() | categorical() | dates()

    def learn(self, x: Column, table: Table) -> Outputs:
        return missing_flag(x)


def missing_flag(x: Column) -> Output:
    return Output(call("flag", call("missing", x)), f"1 where {x.name} is missing.", tag="missing")
