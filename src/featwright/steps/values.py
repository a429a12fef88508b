"""Steps that respell, map and test the values of one column."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

import polars as pl

from featwright.errors import ColumnError
from featwright.expr import Column, call, coalesce, lookup, where
from featwright.expr.printing import shown
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.fitting.parameters import Count, Value
from featwright.fitting.selectors import Columns, categorical, dates, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import AddingStep, ColumnStep, Outputs
from featwright.steps.categories import given_levels
from featwright.steps.keys import groups_by, only_frequent
from featwright.tables.frames import to_column


class Tidy(ColumnStep):
    """Merge spellings that differ only in letter case and spaces into the most frequent one of training.

    Parameters
    ----------
    columns : str, selector or list
        The columns to clean.
    min_count : int, optional
        Treat a category with fewer training rows as unseen, and don't store it. The default is 2, or 1 in a table
        of up to 20 rows.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.Tidy("city").fit_transform({"city": ["Oslo", " OSLO", "Oslo"]})["city"].to_list()
    ['Oslo', 'Oslo', 'Oslo']
    """

    columns: Columns = categorical()
    _: KW_ONLY
    min_count: Count | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        if x.type != "text":
            return Output(x, f"{x.name} is not text, so it has no spellings to merge.")
        spaced = call("replace", call("trim", x), "[\\s\u00a0]+", " ")
        lower_case = call("lower", spaced)
        counts = (yield groups_by([lower_case, spaced])).sort("weight", descending=True, maintain_order=True)
        totals = only_frequent(counts.group_by("key0").agg(pl.col("rows").sum()), self.min_count)
        counts = counts.drop_nulls().filter(pl.col("key0").is_in(totals["key0"].implode()))
        preferred = (
            counts.unique("key0", keep="first", maintain_order=True).select("key0", spelling="key1").sort("key0")
        )
        sentence = f"Spellings of {x.name} that differ only in letter case or spaces are merged."
        return Output(coalesce(lookup([lower_case], preferred), spaced), sentence, {"levels": len(preferred)})


class Recode(ColumnStep):
    """Replace values by a mapping.

    Values that aren't mapped stay, unless `other` is given. If the mapping changes the column's type they can't stay:
    in training that is an error, and later they become missing.

    Parameters
    ----------
    columns : str, selector or list
        The columns to recode.
    mapping : dict
        Old values and their replacements. None stands for a missing value, on either side.
    other : number, str, bool or date, optional
        The replacement of every other value that isn't missing.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.Recode("title", {"Mlle": "Miss"}).fit_transform({"title": ["Mlle", "Mr"]})["title"].to_list()
    ['Miss', 'Mr']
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
        is_mapped = coalesce(key.is_in(old.drop_nulls()), old.has_nulls())
        if self.other is not None:
            rest = where(key.is_missing(), None, new[-1])
        elif len(types) == 1 or types <= set(NUMERIC):
            rest = key
        elif (left := (yield stats.minimum(where(is_mapped, None, key)))) is None:
            rest = None
        else:
            raise ColumnError(f"The mapping changes the type of {x.name!r} but lacks {left!r}. Add it, or give other.")
        pairs = [f"{shown(a)} becomes {shown(b)}" for a, b in list(self.mapping.items())[:4]]
        sentence = f"In {x.name}, {', '.join(pairs) or 'nothing is mapped'}{', and so on' * (len(old) > 4)}."
        return Output(where(is_mapped, mapped, rest), sentence)


class IsIn(ColumnStep):
    """Replace each value by 1 if it is in a list, and otherwise by 0.

    Parameters
    ----------
    columns : str, selector or list
        The columns to test.
    values : list
        The values that give 1. A missing value gives 0, unless None is among them.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.IsIn("class", [1, 2]).fit_transform({"class": [1, 3, None]})["class"].to_list()
    [1, 0, 0]
    """

    values: Sequence[Any]

    def learn(self, x: Column, table: Table) -> Outputs:
        key = table.key(x)
        levels = given_levels(self.values, key)
        member = coalesce(key.is_in(levels.drop_nulls()), levels.has_nulls())
        return Output(call("flag", member), f"1 where {x.name} is among {shown(levels.to_list())}.")


class IsMissing(AddingStep):
    """Add `<column>_missing`, which is 1 where the column is missing and otherwise 0.

    Parameters
    ----------
    columns : str, selector or list
        The columns to test.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> fw.IsMissing("age").fit_transform({"age": [20, None]})["age_missing"].to_list()
    [0, 1]
    """

    columns: Columns = numeric() | categorical() | dates()

    def learn(self, x: Column, table: Table) -> Outputs:
        return missing_flag(x)


def missing_flag(x: Column) -> Output:
    return Output(call("flag", call("missing", x)), f"1 where {x.name} is missing.", tag="missing")
