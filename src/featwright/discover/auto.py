"""AutoFeatures: read the columns' structure, search for features, and write the result as a recipe."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Literal

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from featwright.clock import time_is_up, time_limit
from featwright.discover import thresholds as th
from featwright.discover.assembly import assemble, linear_steps
from featwright.discover.candidates import Candidate, NameRegistry
from featwright.discover.constraints import Constraints
from featwright.discover.cross_validation import CrossValidator
from featwright.discover.defaults import pool_and_defaults
from featwright.discover.families import FAMILIES, score
from featwright.discover.history import RelatedRows, link_columns, search_related
from featwright.discover.sample import SearchSample
from featwright.discover.search import Search
from featwright.errors import ParameterError, no_such_columns
from featwright.expr import Column, walk
from featwright.fitting.parameters import Between, Several, Size, Value
from featwright.fitting.selectors import everything
from featwright.fitting.splits import RowFolds
from featwright.fitting.table import Edit, Table
from featwright.fitting.tasks import Task
from featwright.fitting.training_table import ColumnNames, as_column_names
from featwright.models.base import weights_of
from featwright.models.metrics import metric_named
from featwright.plan.monotonicity import directions_of
from featwright.progress import showing_progress
from featwright.recipe import Composite, Recipe
from featwright.tables.kinds import ColumnKind, kind_of

_NOT_MONOTONE = "It can move either way with a column that has a monotone constraint."


class AutoFeatures(Composite):
    """Search a table for features, and keep those that cut a model's cross-validated loss.

    Every output is a number. Take the training rows' features from `fit_transform`, which gives them out-of-fold
    target encodings. After fitting, `recipe_` is an ordinary Recipe, and `findings()` lists what was tried.

    Parameters
    ----------
    model : {"trees", "linear"}, default "trees"
        The kind of model that the features are for. Those for linear models are also imputed, scaled and clipped.
    metric : str, optional
        What a feature must improve: by default `log_loss` or `rmse`. With `mae`, `poisson`, `gamma`, `tweedie` or
        `quantile`, the search's models minimise that loss. A metric of labels, such as `f1`, has only a veto.
    positive : label, optional
        Of two classes, the one that F1, precision and recall are about.
    effort : {"quick", "normal", "thorough"}, default "normal"
        Search 5,000, 20,000 or 60,000 rows, and combine the 16, 60 or 120 top-ranked columns.
    time_limit : float, optional
        Seconds after which no further family of candidates is tried.
    max_features : int, optional
        The most columns to add: by default 50 for trees and 200 for linear models.
    monotone : dict, optional
        For columns of the table, 1 if the prediction may only rise with them, or -1 if it may only fall. Every feature
        that such a column moves then moves one way, so that a model can be constrained.
    discover : bool, default True
        False gives only the default preprocessing, as does fitting without a target. With `time`, it still drops a
        column that only grows with time if later rows are predicted better without it.
    not_ids : str or list of str, optional
        Columns to use as features although they look like ids or are in `group`.
    group : str or list of str, optional
        Columns, such as a person's id, whose rows stay in one fold. Only parts of their text can be features.
    time : str or list of str, optional
        Columns that order the rows, so that each row is encoded and validated from earlier ones only.
    task : {"binary", "multiclass", "classification", "regression"}, optional
        By default it is inferred from the target.
    folds : int, default 4
        For the search and for the training rows' target encodings.
    seed : int, default 0
        For the sample, the folds and the models.
    related : list of Related, optional
        Other tables, such as each customer's orders. Statistics of a row's past events and its parents' columns are
        searched first, and count towards `max_features`. Without a search, a small default set of them is added.

    Examples
    --------
    >>> rows = pl.DataFrame({"mass": [20 + i % 23 for i in range(400)], "volume": [5 + i % 19 for i in range(400)]})
    >>> rows = rows.with_columns(density=rows["mass"] / rows["volume"])
    >>> fw.AutoFeatures("linear", max_features=1).fit_transform(rows, "density").columns
    ['mass', 'volume', 'mass_per_volume']
    """

    model: Literal["trees", "linear"] = "trees"
    _: KW_ONLY
    metric: str | None = None
    positive: Value | None = None
    effort: Literal["quick", "normal", "thorough"] = "normal"
    time_limit: Size | None = None
    max_features: Annotated[int, Between(0)] | None = None
    monotone: Mapping[str, int] | None = None
    discover: bool = True
    not_ids: ColumnNames = None
    folds: Several = th.FOLDS

    @property
    def recipe_(self) -> Recipe:
        """The fitted result as a Recipe of plain steps, to read, edit or refit."""
        return self.expanded()

    def edit(self, table: Table) -> Task[Edit]:
        self._check_settings(table)
        effort, linear, columns = th.EFFORTS[self.effort], self.model == "linear", table.select(everything())
        groups = [x for x in table.group if x.name not in as_column_names(self.not_ids)]
        usable = [x for x in columns if x.type == "text" or (x.type != "other" and x not in groups)]
        rows = min(effort.rows, max(th.MAX_SAMPLED_VALUES // max(len(usable), 1), th.MIN_SAMPLED_ROWS))
        hidden = [table.target.code, table.folds.of_row] if table.has_target else []
        links = link_columns(table)
        values, weights = yield from table.sample([*usable, *links, *hidden], rows)
        names = NameRegistry(table.taken_names)
        sample, values = (
            self._sample(values, weights, table, names, len(values[0]) < rows) if hidden else (None, values)
        )
        given = {Candidate(x.name, values=own.alias("")): x for x, own in zip(usable, values, strict=False)}
        edit, families, constraints = Edit(), FAMILIES[self.model] * effort.rounds, self._constraints(given, columns)
        # The search runs its own threads, which those of the linear algebra would only fight with.
        with showing_progress() as progress, threadpool_limits(1, "blas"), time_limit(self.time_limit):
            progress.expect(2 + bool(table.related) + len(families))
            progress.step("Reading the columns")
            kinds, withheld = self._kinds(given, table), [candidate for candidate, x in given.items() if x in groups]
            pool, features = pool_and_defaults(list(given), kinds, withheld, names, sample, linear)
            dropped = {x: _NOT_MONOTONE for x in features if constraints.of(x) is None}
            features = [x for x in features if x not in dropped] + constraints.flags(names)
            room = th.MAX_FEATURES[self.model] if self.max_features is None else int(self.max_features)
            searched = sample if sample and self.discover and _can_search(sample) else None
            validator = CrossValidator(searched, linear, self.metric, constraints) if searched else None
            if table.related:
                progress.step("Trying the related tables")
                own = RelatedRows(
                    table, values[len(usable) :], pool, features, names, sample, linear, self.monotone or ()
                )
                pool, features, room, unhelpful, edit.findings = search_related(own, validator, self.effort, room)
                dropped |= unhelpful
            if validator and features and (room or not table.related) and not time_is_up():
                progress.step("Training a first model")
                search = Search(validator, pool, features, effort, room)
                search.test_trends()
                for family in families:
                    if search.state.room and not time_is_up():
                        progress.step(f"Trying {family.__name__.replace('_', ' ')}")
                        if family is score:  # the last one
                            search.drop_superseded()
                        for proposal in family(search.state):
                            search.test(proposal)
                if search.state.room < room and not time_is_up():
                    search.test_trends()  # the new features may have made them useful, or useless
                features, dropped = search.result(), dropped | search.dropped
                edit.findings = [*edit.findings, *search.findings.values()]
            elif sample and table.time and features and not self.discover and _can_search(sample):
                search = Search(CrossValidator(sample, linear, self.metric, constraints), pool, features, effort, 0)
                search.test_trends(must_help=False)
                features, dropped = search.result(), dropped | search.dropped
        edit.steps = assemble(features, [x.name for x in columns], dropped) + (linear_steps() if linear else [])
        return edit

    def _sample(
        self, values: list[pl.Series], weights: np.ndarray | None, table: Table, names: NameRegistry, has_all_rows: bool
    ) -> tuple[SearchSample, list[pl.Series]]:
        """Rows without a target are left out, and so are copies, whose residuals would agree on any key."""
        target, folds, keep = table.target, table.folds, values[-2].is_not_null()
        if table.equal_rows_are_copies:
            rows = pl.DataFrame({str(i): column for i, column in enumerate(values)})
            keep &= rows.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        *values, y, fold = (column.filter(keep).alias("") for column in values)
        target = target if len(target.labels) == 1 else target.with_positive(self.positive)  # a fold may lack a class
        row_folds = RowFolds(fold.to_numpy(), folds.trains_on, folds.parts, forward=bool(table.time))
        weights = weights_of(weights, keep.to_numpy())
        sample = SearchSample(y.to_numpy(), target, row_folds, table.seed, has_all_rows, names, weights)
        metric_named(self.metric, sample.problem, sample.y)
        return sample, values

    def _constraints(self, given: dict[Candidate, Column], columns: list[Column]) -> Constraints:
        monotone, known = self.monotone or {}, {x.name: x for x in walk(columns)[::-1] if isinstance(x, Column)}
        if absent := [name for name in monotone if name not in known]:
            raise no_such_columns(absent, known)
        for name, direction in monotone.items():
            if direction not in (-1, 1):
                raise ParameterError(f"monotone takes 1 or -1 for each column, not {direction!r} for {name!r}.")
            if known[name].type == "text":
                raise ParameterError(f"monotone needs numbers, but {name!r} holds text.")
        found = zip(given, directions_of(list(given.values()), monotone), strict=True)
        return Constraints({x: direction for x, direction in found if direction != 0})

    def _kinds(self, given: dict[Candidate, Column], table: Table) -> dict[Candidate, ColumnKind]:
        """Numbers that the user's own steps learnt from the target are left out, so that nothing is built on them."""
        kinds: dict[Candidate, ColumnKind] = {}
        for candidate, x in given.items():
            kind = kind_of(x.name, candidate.series, first=x is table.first_column, declared=x.name in table.categories)
            if kind == "id" and (x.name in as_column_names(self.not_ids) or (len(given) == 1 and x.type != "text")):
                kind = "category" if x.type == "text" else "number"
            if candidate.is_category or not x.from_target:
                kinds[candidate] = kind
        return kinds


def _can_search(sample: SearchSample) -> bool:
    return sample.rows >= th.MIN_ROWS and bool(sample.splits) and bool(np.ptp(sample.y))
