"""AutoFeatures: read the columns' structure, search for features, and write the result as a recipe."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Annotated, Literal

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from featwright.clock import time_is_up, time_limit
from featwright.discover.assembly import assemble
from featwright.discover.candidates import Candidate, Names
from featwright.discover.encodings import adjusted_effects, as_feature
from featwright.discover.families import FAMILIES
from featwright.discover.gate import Gate
from featwright.discover.sample import Sample
from featwright.discover.search import EFFORTS, Search
from featwright.discover.structure import Reader
from featwright.expr import Column
from featwright.expr.conversions import to_text
from featwright.fitting.parameters import Between, Several, Size, Value
from featwright.fitting.selectors import everything
from featwright.fitting.table import Edit, Table
from featwright.fitting.target import positive_class
from featwright.fitting.tasks import Task
from featwright.fitting.training_table import ColumnNames, as_column_names
from featwright.models import Problem
from featwright.models.metrics import metric_named
from featwright.plan import stats
from featwright.progress import showing_progress
from featwright.recipe import Composite, Recipe
from featwright.tables.kinds import kind_of

# More folds would bring encodings nearer to leaving one row out, from which trees can work out its target.
FOLDS = 4
_MOST_FEATURES = {"trees": 50, "linear": 200}
_FEWEST_ROWS = 50
_MOST_SAMPLED_VALUES = 6_000_000
_MOST_DUMMIES = 100


class AutoFeatures(Composite):
    """Find features for `trees` or for `linear` models. Every output is a number.

    `effort` sets how many rows and candidates are searched, `time_limit` stops the search after so many
    seconds, and `max_features` caps the columns that it adds (50 for trees, 200 for linear models).
    `metric` is what a feature must improve, and `positive` the class that one such as F1 is about.
    With `discover=False`, or no target, the columns are only made usable.
    Ids are left out, and `not_ids` names features that only look like ids.
    After fitting, `recipe_` is an ordinary Recipe, and `findings()` lists what was tried.
    """

    model: Literal["trees", "linear"] = "trees"
    _: KW_ONLY
    metric: str | None = None
    positive: Value | None = None
    effort: Literal["quick", "normal", "thorough"] = "normal"
    time_limit: Size | None = None
    max_features: Annotated[int, Between(0)] | None = None
    discover: bool = True
    not_ids: ColumnNames = None
    folds: Several = FOLDS

    @property
    def recipe_(self) -> Recipe:
        return self.expanded()

    def edit(self, table: Table) -> Task[Edit]:
        self._check_settings(table)
        columns = table.select(everything())
        # What the user's own steps encoded with the target passes through, and nothing is built on it.
        usable = [x for x in columns if x.type != "other" and x not in table.group]
        rows = min(EFFORTS[self.effort].rows, max(_MOST_SAMPLED_VALUES // max(len(usable), 1), 2_000))
        hidden = [table.target.code, table.folds.of_row] if table.has_target else []
        values = yield stats.Sample([*usable, *hidden], rows, table.seed)
        names = Names([*(x.name for x in columns), *([table.target.name] if hidden else [])])
        sample, values = self._sample(values, table, names) if hidden else (None, values)
        # The search runs its own threads, which those of the linear algebra would only fight with.
        with showing_progress() as progress, threadpool_limits(1, "blas"), time_limit(self.time_limit):
            progress.expect(2 + EFFORTS[self.effort].rounds * len(FAMILIES[self.model]))
            progress.step("Reading the columns")
            pool, base = self._read(usable, values, Reader(names), sample, table)
            edit, idle = Edit(), set[Candidate]()
            if sample and self.discover and base and _can_search(sample) and not time_is_up():
                progress.step("Training a first model")
                room = _MOST_FEATURES[self.model] if self.max_features is None else int(self.max_features)
                search = Search(
                    Gate(sample, self.model == "linear", self.metric), pool, base, EFFORTS[self.effort], room
                )
                for family in FAMILIES[self.model] * EFFORTS[self.effort].rounds:
                    if search.room and not time_is_up():
                        progress.step(f"Trying {family.__name__.replace('_', ' ')}")
                        family(search)
                # With more rows than were searched, a model may find a use for them.
                idle = set(search.idle if len(values[0]) < rows else ())
                base = [idea for idea in search.result() if idea not in idle]
                edit.findings = list(search.findings.values())
        edit.steps = assemble(base, [x.name for x in columns], idle, self.model == "linear")
        return edit

    def _sample(self, values: list[pl.Series], table: Table, names: Names) -> tuple[Sample | None, list[pl.Series]]:
        """Rows without a target are left out, and so are copies, whose errors would agree on any key."""
        target = table.target
        usual = self.positive is None or len(target.labels) == 1  # a fold may lack a rare class
        positive = 1 if usual else positive_class(self.positive, target.labels, target.column.type)
        problem = Problem(max(len(target.labels), 2) if target.labels else 0, positive, table.seed)
        metric_named(self.metric, problem, values[-2].drop_nulls().to_numpy())
        keep = values[-2].is_not_null()
        if table.equal_rows_are_copies:
            keep &= (
                pl.DataFrame({str(i): v for i, v in enumerate(values)})
                .select(pl.struct(pl.all()).is_first_distinct())
                .to_series()
            )
        *values, y, fold = (column.filter(keep).alias("") for column in values)
        labels = [to_text(label) for label in target.labels] if problem.classes > 2 else []
        folds = table.folds
        sample = Sample(
            y.to_numpy(), problem, labels, fold.to_numpy(), folds.trains_on, folds.parts, bool(table.time), names
        )
        return sample, values

    def _read(
        self,
        columns: list[Column],
        values: list[pl.Series],
        reader: Reader,
        sample: Sample | None,
        table: Table,
    ) -> tuple[list[Candidate], list[Candidate]]:
        """Whatever the search may build on, and the features that it starts from."""
        pool: list[Candidate] = []
        plain: list[Candidate] = []
        given = [Candidate(x.name, values=column.alias("")) for x, column in zip(columns, values, strict=True)]
        for x, column, idea in zip(columns, values, given, strict=True):
            kind = kind_of(x.name, column, first=x is table.first_column, declared=x.name in table.categories)
            if kind == "id" and (x.name in as_column_names(self.not_ids) or (len(columns) == 1 and x.type != "text")):
                kind = "category" if x.type == "text" else "number"
            if x.from_target and not idea.is_category:
                plain.append(idea)
            elif kind != "constant":
                readings = reader.read(idea, kind)
                always = [reading for reading in readings if "always" in reading.tags]
                as_it_is = kind == "category" or (kind == "number" and x.type != "text")
                plain += always if always or not as_it_is else [idea]
                replaced = any("clock" in reading.tags for reading in readings)
                pool += [idea] * ((as_it_is and not replaced) or kind == "text") + readings
        pool += reader.across([idea for x, idea in zip(columns, given, strict=True) if not x.from_target], pool)
        linear, dummies = self.model == "linear", 0
        if linear:  # its gaps get filled, so where they were has to be said
            flags = [
                reader.gaps(x)
                for x in plain
                if x in pool and not x.is_category and x.values is not None and x.values.has_nulls()
            ]
            plain, pool = plain + flags, pool + flags
        fewest_first = sorted((idea for idea in plain if idea.is_category), key=lambda idea: idea.levels)
        as_dummies = {idea for idea in fewest_first if (dummies := dummies + idea.levels - 1) <= _MOST_DUMMIES}
        effects = adjusted_effects([idea for idea in plain if idea in pool], sample) if sample and not linear else {}
        base = [as_feature(idea, sample, linear, idea in as_dummies, effects.get(idea)) for idea in plain]
        return pool + [idea for idea in base if "rank" in idea.tags], base


def _can_search(sample: Sample) -> bool:
    return sample.rows >= _FEWEST_ROWS and bool(sample.splits) and bool(np.ptp(sample.y))
