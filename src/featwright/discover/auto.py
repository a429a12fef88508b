"""A recipe written from what the columns hold."""

from __future__ import annotations

from typing import Literal

import polars as pl

from featwright.expr import Column
from featwright.expr.conversions import to_numbers
from featwright.expr.printing import quoted
from featwright.fitting.selectors import everything, numeric
from featwright.fitting.table import Edit, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.recipe import Composite, Recipe
from featwright.steps import (
    CountEncode,
    DateParts,
    Derive,
    Drop,
    GroupRare,
    Impute,
    OneHot,
    Outliers,
    Scale,
    Step,
    TargetEncode,
    Transform,
)
from featwright.tables.kinds import Kind, kind_of

_SAMPLE_ROWS = 20_000
_MOST_DUMMIES = {"trees": 8, "linear": 30}
_WITH_UNIT = r"^\s*([+-]?\d+(?:\.\d+)?)\s?[^\d\s.,:/-]"
_TITLE = r"(?:^|\s)(\pL{2,})\.\s"
_FIRST_WORD = r"^\s*(\pL+)"


class AutoFeatures(Composite):
    """Write and fit a recipe for `trees` or for `linear` models. Every output is a number.

    After fitting, `recipe_` is an ordinary Recipe: read it, edit it, refit it.
    """

    model: Literal["trees", "linear"] = "trees"

    @property
    def recipe_(self) -> Recipe:
        return self._as_recipe()

    def edit(self, table: Table) -> Task[Edit]:
        self._check_settings(table)
        columns = table.select(everything())
        usable = [x for x in columns if x.type != "other" and x not in table.group]
        sample = yield stats.Sample(usable, _SAMPLE_ROWS, table.seed)
        draft = _Draft(self.model, table.has_target, {x.name for x in columns})
        draft.dropped += [x.name for x in columns if x not in usable]
        kinds = [kind_of(x.name, values, x is columns[0]) for x, values in zip(usable, sample, strict=True)]
        for x, values, kind in zip(usable, sample, kinds, strict=True):
            draft.add(x, values, "number" if kind == "id" and len(usable) == 1 and x.type != "text" else kind)
        return Edit(steps=draft.steps())


class _Draft:
    def __init__(self, model: str, has_target: bool, names: set[str]) -> None:
        self.linear, self.most_dummies, self.has_target = model == "linear", _MOST_DUMMIES[model], has_target
        self.names = names
        self.formulas: dict[str, str] = {}
        self.dates: list[str] = []
        self.dropped: list[str] = []
        self.few: list[str] = []
        self.many: list[str] = []
        self.gappy: list[str] = []
        self.skewed: list[str] = []
        self.numbers: list[str] = []

    def add(self, x: Column, values: pl.Series, kind: Kind) -> None:
        name = x.name
        if kind == "number" and x.type != "text":
            return self.number(name, values)
        if kind == "date":
            self.dates.append(name)
        elif kind == "number":
            self.number(self.derive(name, "number", "number({})"), to_numbers(values))
        elif x.type == "text" and kind in ("text", "category"):
            self.read_parts(name, values, kind)
        if kind == "category":
            return self.category(name, values)
        return self.dropped.append(name)

    def read_parts(self, name: str, values: pl.Series, kind: Kind) -> None:
        distinct = values.n_unique()
        if distinct <= _MOST_DUMMIES["linear"]:
            return
        if (amounts := values.str.extract(_WITH_UNIT)).count() > 0.9 * values.count():
            self.number(self.derive(name, "amount", f"number(extract({{}}, '{_WITH_UNIT}'))"), to_numbers(amounts))
            return
        for tag, pattern in (("title", _TITLE), ("start", _FIRST_WORD)):
            part = values.str.extract(pattern)
            if part.count() > 0.2 * values.count() and 1 < part.n_unique() < distinct / 5:
                self.category(self.derive(name, tag, f"extract({{}}, '{pattern}')"), part)
        if kind == "text":
            self.number(self.derive(name, "length", "length({})"), values.str.len_chars())

    def derive(self, source: str, tag: str, formula: str) -> str:
        name = f"{source}_{tag}"
        while name in self.names:
            name += "_"
        self.names.add(name)
        self.formulas[name] = formula.replace("{}", quoted(source))
        return name

    def number(self, name: str, values: pl.Series) -> None:
        if values.has_nulls():
            self.gappy.append(name)
        if values.n_unique() > 10:
            self.numbers.append(name)
            if abs(values.cast(pl.Float64).skew() or 0) > 1:
                self.skewed.append(name)

    def category(self, name: str, values: pl.Series) -> None:
        (self.few if values.n_unique() <= self.most_dummies else self.many).append(name)

    def steps(self) -> list[Step]:
        parts = ["elapsed", "month", "weekday", "hour"] + ([] if self.linear else ["year", "day", "day_of_year"])
        steps: list[Step] = [
            Derive(self.formulas),
            DateParts(self.dates, parts, cyclical=self.linear),  # type: ignore[arg-type]
            Drop(self.dropped),
            OneHot(self.few),
            CountEncode(self.many, suffix="_count" if self.has_target else None),
        ]
        if self.has_target:
            # Merging the rarest keys first keeps any one row's target out of the recipe.
            steps += [GroupRare(self.many, min_count=3), TargetEncode(self.many)]
        if self.linear:
            steps += [
                Impute(self.gappy, "median", indicator=True),
                Impute(numeric(), "median"),
                Transform(self.skewed, "yeojohnson"),
                Outliers(self.numbers, "zscore", factor=5),
                Scale(numeric()),
            ]
        return [step for step in steps if getattr(step, "columns", None) or getattr(step, "formulas", None)]
