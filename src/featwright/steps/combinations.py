"""Columns combined with one another."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Literal

from featwright.errors import ParameterError, joined
from featwright.expr import Column, Expr, call, coalesce, lookup, sum_of, where
from featwright.expr.formulas import parse
from featwright.fitting.coercion import as_number
from featwright.fitting.parameters import Several
from featwright.fitting.selectors import Columns, categorical, numeric
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task, together
from featwright.plan import stats
from featwright.steps.base import AddingStep, CombiningStep, Outputs, Step

_MOST_TERMS = 10_000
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
    `about` gives sentences for `describe`, by name.
    """

    formulas: Mapping[str, str]
    _: KW_ONLY
    about: Mapping[str, str] | None = None

    def edit(self, table: Table) -> Edit:
        made: dict[str, Expr] = {}
        for name, formula in self.formulas.items():
            made[name] = parse(formula, lambda column: made[column] if column in made else table[column])
        sentences = {name: f"{name} is {text.strip()}." for name, text in self.formulas.items()} | {
            **(self.about or {})
        }
        return Edit(added=[Output(expr, sentences[name], name=name, named_by_user=True) for name, expr in made.items()])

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
        table.refuse_if_from_target(x, "be summed up by group")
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


class RowStat(CombiningStep):
    """Add a statistic of several columns in each row, as `name` or `row_<method>`.

    It is the `sum`, `mean`, `min`, `max`, `range` or `std` (of a population) of the values that are there,
    or the count of those that are `missing` or `nonzero`. With no value at all, the first six are gaps.
    """

    columns: Columns = numeric()
    method: Literal["sum", "mean", "min", "max", "range", "std", "missing", "nonzero"] = "sum"
    _: KW_ONLY
    name: str | None = None

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]]:
        values = columns if self.method == "missing" else (yield from together(map(as_number, columns)))
        what = {"missing": "number of gaps", "nonzero": "number of values other than 0"}.get(self.method)
        sentence = f"The {what or _WORDS.get(self.method, self.method)} among {_named(columns)}."
        name = self.name or f"row_{self.method}"
        return [Output(self._statistic(values), sentence, name=name, named_by_user=self.name is not None)]

    def _statistic(self, values: Sequence[Expr]) -> Expr:
        if self.method in ("missing", "nonzero"):
            tests = (x.is_missing() if self.method == "missing" else call("ne", x, 0) for x in values)
            return call("int", sum_of(call("flag", test) for test in tests))
        some = coalesce(*values)
        if self.method in ("min", "max", "range"):
            low, high = (call(end, some, *(coalesce(x, some) for x in values)) for end in ("min", "max"))
            return {"min": low, "max": high, "range": high - low}[self.method]
        total = sum_of(coalesce(x, 0) for x in values)
        if self.method == "sum":
            return where(some.is_missing(), None, total)
        count = sum_of(call("flag", ~x.is_missing()) for x in values)
        mean = total / count
        if self.method == "mean":
            return mean
        deviations = [coalesce(x - mean, 0) for x in values]
        return call("sqrt", sum_of(deviation * deviation for deviation in deviations) / count)


class Polynomial(CombiningStep):
    """Add products of up to `degree` columns, named like `a_x_b` and `a^2`. `powers=False` leaves out powers."""

    columns: Columns = numeric()
    _: KW_ONLY
    degree: Several = 2
    powers: bool = True

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]]:
        choose = itertools.combinations_with_replacement if self.powers else itertools.combinations
        every = (term for degree in range(2, self.degree + 1) for term in choose(columns, degree))
        terms = list(itertools.islice(every, _MOST_TERMS + 1))
        if len(terms) > _MOST_TERMS:
            raise ParameterError(f"That is more than {_MOST_TERMS:,} products. Choose fewer columns or a lower degree.")
        values = yield from together(map(as_number, columns))
        products: dict[tuple[Column, ...], Expr] = {(x,): value for x, value in zip(columns, values, strict=True)}
        outputs = []
        for term in terms:
            products[term] = products[term[:-1]] * products[term[-1:]]
            name = "_x_".join(x.name + f"^{power}" * (power > 1) for x, power in Counter(term).items())
            outputs.append(Output(products[term], f"The product of {joined(x.name for x in term)}.", name=name))
        return outputs


class Cross(CombiningStep):
    """Add the combination of several columns' values as one category, named `name` or `<a>_x_<b>`."""

    columns: Columns = categorical()
    _: KW_ONLY
    name: str | None = None

    def combine(self, columns: list[Column], table: Table) -> list[Output]:
        # Doubling the separator inside values keeps different combinations apart.
        texts = [coalesce(call("replace", table.key(x), r"\|", "||"), "(missing)") for x in columns]
        crossed = call("concat", "", *[part for text in texts for part in (" | ", text)][1:])
        name = self.name or "_x_".join(x.name for x in columns)
        return [Output(crossed, f"The combination of {_named(columns)}.", name=name, named_by_user=bool(self.name))]


def _named(columns: Sequence[Column]) -> str:
    names = [x.name for x in columns]
    return joined(names if len(names) <= 8 else [*names[:6], f"{len(names) - 6} more columns"])
