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
from featwright.fitting.parameters import Count, Several
from featwright.fitting.selectors import Columns, categorical, numeric
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task, together
from featwright.plan import stats
from featwright.steps.base import AddingStep, CombiningStep, Outputs, Step
from featwright.steps.keys import groups_by, only_frequent

_MAX_TERMS = 10_000
_STATISTIC_NAMES = {
    "std": "standard deviation",
    "min": "minimum",
    "max": "maximum",
    "distinct": "number of distinct values",
}


class Derive(Step):
    """Add a column for each formula.

    Formulas have arithmetic, comparisons, `and`, `or`, `not`, `in`, `a if c else b` and functions. Put backticks
    around names that aren't identifiers. Division by zero, or a value outside a function's domain, gives null.

    Parameters
    ----------
    formulas : dict
        Each new column's name and formula. A formula may use the ones before it.
    about : dict, optional
        A description of each new column, by name, for `describe`.

    Examples
    --------
    >>> fw.Derive({"rooms": "beds + baths"}).fit_transform({"beds": [2], "baths": [1]})["rooms"].to_list()
    [3.0]
    """

    formulas: Mapping[str, str]
    _: KW_ONLY
    about: Mapping[str, str] | None = None

    def edit(self, table: Table) -> Edit:
        made: dict[str, Expr] = {}
        for name, formula in self.formulas.items():
            made[name] = parse(formula, lambda column: made[column] if column in made else table[column])
        sentences = {name: f"{name} is {text.strip()}." for name, text in self.formulas.items()}
        sentences.update(self.about or {})
        return Edit(added=[Output(expr, sentences[name], name=name, named_by_user=True) for name, expr in made.items()])

    def changes(self) -> Collection[str]:
        return ()


class GroupStat(AddingStep):
    """Add a statistic of each column among the training rows of the same group.

    An unseen group gets the overall value, or 0 for `sum`, `count` and `distinct`.

    Parameters
    ----------
    columns : str, selector or list
        The columns to aggregate.
    method : str
        `mean`, `median`, `std` (of a population), `min`, `max`, `sum`, `count` or `distinct`.
    by : str, selector or list
        The columns that define the groups.
    name : str, optional
        The new column's name. The default is like `fare_mean_by_class`.
    relative : str, optional
        Give the row's own value relative to the statistic instead: as a `difference` or a `ratio`.
    min_count : int, optional
        Treat a group with fewer training rows as unseen, and don't store it. The default is 2, or 1 in a table
        of up to 20 rows.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> table = {"class": [1, 1, 2, 2], "fare": [80, 60, 20, 10]}
    >>> fw.GroupStat("fare", "mean", by="class").fit_transform(table)["fare_mean_by_class"].to_list()
    [70.0, 70.0, 15.0, 15.0]
    """

    method: Literal["mean", "median", "std", "min", "max", "sum", "count", "distinct"] = "mean"
    _: KW_ONLY
    by: Columns
    name: str | None = None
    relative: Literal["difference", "ratio"] | None = None
    min_count: Count | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        by, how = table.select(self.by), self.method
        if not by:
            raise ParameterError("by must name at least one column.")
        if x.out_of_fold:  # the group's other rows were encoded from this row's target
            table.refuse_if_from_target(x, "be aggregated by group")
        counts = how in ("count", "distinct")
        value = x if counts and not self.relative else (yield from as_number(x))
        keys, stat = [table.key(key) for key in by], stats.Stat(how, value)
        overall, groups = yield stat, groups_by(keys, {how: stat})
        groups = only_frequent(groups, self.min_count, by).drop("rows", "weight")
        groups = groups.rename({how: f"{how}_of_{x.name}"})  # as formulas show it
        default = 0 if counts or how == "sum" else overall
        result = lookup(keys, groups, default)
        same = joined(key.name for key in by)
        sentence = f"{_STATISTIC_NAMES.get(how, how)} of {x.name} among training rows with the same {same}."
        tag = f"{how}_by_{'_'.join(key.name for key in by)}"
        if self.relative == "difference":
            result, sentence, tag = value - result, f"{x.name} minus the {sentence}", f"less_{tag}"
        elif self.relative == "ratio":
            result, sentence, tag = value / result, f"{x.name} divided by the {sentence}", f"over_{tag}"
        else:
            sentence = f"The {sentence}"
        learnt = {"groups": len(groups), "unseen group": default}
        return Output(result, sentence, learnt, tag=tag, name=self.name or "", named_by_user=self.name is not None)


class RowStat(CombiningStep):
    """Add a statistic of several columns within each row.

    Parameters
    ----------
    columns : str, selector or list
        The columns to aggregate.
    method : str
        The statistic.

        - `sum`, `mean`, `min`, `max`, `range`, `std` (of a population): missing values are skipped, and the result is
          missing only if all are.
        - `missing`, `nonzero`: the number of such values.
    name : str, optional
        The new column's name. The default is `row_<method>`.

    Examples
    --------
    >>> fw.RowStat(["a", "b"], "sum").fit_transform({"a": [1, 2], "b": [10, None]})["row_sum"].to_list()
    [11.0, 2.0]
    """

    columns: Columns = numeric()
    method: Literal["sum", "mean", "min", "max", "range", "std", "missing", "nonzero"] = "sum"
    _: KW_ONLY
    name: str | None = None

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]]:
        values = columns if self.method == "missing" else (yield from together(map(as_number, columns)))
        what = {"missing": "number of missing values", "nonzero": "number of values other than 0"}.get(self.method)
        sentence = f"The {what or _STATISTIC_NAMES.get(self.method, self.method)} among {_listed_names(columns)}."
        name = self.name or f"row_{self.method}"
        return [Output(self._statistic(values), sentence, name=name, named_by_user=self.name is not None)]

    def _statistic(self, values: Sequence[Expr]) -> Expr:
        if self.method in ("missing", "nonzero"):
            tests = (x.is_missing() if self.method == "missing" else call("ne", x, 0) for x in values)
            return call("int", sum_of(call("flag", test) for test in tests))
        first_value = coalesce(*values)
        if self.method in ("min", "max", "range"):
            low, high = (call(end, first_value, *(coalesce(x, first_value) for x in values)) for end in ("min", "max"))
            return {"min": low, "max": high, "range": high - low}[self.method]
        total = sum_of(coalesce(x, 0) for x in values)
        if self.method == "sum":
            return where(first_value.is_missing(), None, total)
        count = sum_of(call("flag", ~x.is_missing()) for x in values)
        mean = total / count
        if self.method == "mean":
            return mean
        deviations = [coalesce(x - mean, 0) for x in values]
        return call("sqrt", sum_of(deviation * deviation for deviation in deviations) / count)


class Polynomial(CombiningStep):
    """Add products and powers of columns, named like `a_x_b` and `a^2`.

    Parameters
    ----------
    columns : str, selector or list
        The columns to multiply.
    degree : int
        The maximum degree.
    powers : bool
        False leaves out the products that repeat a column.

    Examples
    --------
    >>> fw.Polynomial(["a", "b"]).fit_transform({"a": [2], "b": [3]}).to_dicts()
    [{'a': 2, 'b': 3, 'a^2': 4.0, 'a_x_b': 6.0, 'b^2': 9.0}]
    """

    columns: Columns = numeric()
    _: KW_ONLY
    degree: Several = 2
    powers: bool = True

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]]:
        choose = itertools.combinations_with_replacement if self.powers else itertools.combinations
        every = (term for degree in range(2, self.degree + 1) for term in choose(columns, degree))
        terms = list(itertools.islice(every, _MAX_TERMS + 1))
        if len(terms) > _MAX_TERMS:
            raise ParameterError(f"That is more than {_MAX_TERMS:,} products. Choose fewer columns or a lower degree.")
        values = yield from together(map(as_number, columns))
        products: dict[tuple[Column, ...], Expr] = {(x,): value for x, value in zip(columns, values, strict=True)}
        outputs = []
        for term in terms:
            products[term] = products[term[:-1]] * products[term[-1:]]
            name = "_x_".join(x.name + f"^{power}" * (power > 1) for x, power in Counter(term).items())
            outputs.append(Output(products[term], f"The product of {joined(x.name for x in term)}.", name=name))
        return outputs


class Cross(CombiningStep):
    """Add the combination of several columns' values as one category.

    Parameters
    ----------
    columns : str, selector or list
        The columns to combine.
    name : str, optional
        The new column's name. The default is `<a>_x_<b>`.

    Examples
    --------
    >>> fw.Cross(["sex", "class"]).fit_transform({"sex": ["f"], "class": [1]})["sex_x_class"].to_list()
    ['f | 1']
    """

    columns: Columns = categorical()
    _: KW_ONLY
    name: str | None = None

    def combine(self, columns: list[Column], table: Table) -> list[Output]:
        # Doubling the separator inside values keeps different combinations apart.
        texts = [coalesce(call("replace", table.key(x), r"\|", "||"), "(missing)") for x in columns]
        crossed = call("concat", "", *[part for text in texts for part in (" | ", text)][1:])
        name = self.name or "_x_".join(x.name for x in columns)
        return [
            Output(crossed, f"The combination of {_listed_names(columns)}.", name=name, named_by_user=bool(self.name))
        ]


def _listed_names(columns: Sequence[Column]) -> str:
    names = [x.name for x in columns]
    return joined(names if len(names) <= 8 else [*names[:6], f"{len(names) - 6} more columns"])
