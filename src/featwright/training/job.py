"""From the user's arguments to a job: the files are read, and the table's structure is found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from featwright.checks.entities import Tie
from featwright.checks.order import trained_types
from featwright.checks.structure import Structure
from featwright.engines.large import is_spark
from featwright.errors import ParameterError, no_such_columns
from featwright.expr.types import type_of_dtype
from featwright.fitting.fingerprint import fingerprint
from featwright.fitting.roles import Exclusion
from featwright.models.evaluation import Objective
from featwright.models.metrics import metric_named
from featwright.parsing import Format
from featwright.recipe import Recipe, as_transformer
from featwright.tables.options import Trained
from featwright.tables.sources import is_path
from featwright.training.arguments import Arguments, resolve_names, steps_of
from featwright.training.assumptions import with_structure, with_time_from_steps
from featwright.training.constraints import check_monotone
from featwright.training.data import Data, check_has_predictors, to_data
from featwright.training.features import FeatureMaker
from featwright.training.options import Options
from featwright.training.related import resolve_related, with_related
from featwright.training.sampling import TableSample, open_sample
from featwright.training.scheme import ValidationScheme


@dataclass(frozen=True)
class Job:
    maker: FeatureMaker
    objective: Objective
    scheme: ValidationScheme | None  # from a validation table; otherwise the rows are split when they are scored
    structure: Structure
    has_test: bool  # so that the structure is what the test rows show, and no assumption
    recipe_was_discovered: bool  # the user's own, so that its steps were chosen by some rows' targets
    sample: TableSample

    @property
    def data(self) -> Data:
        return self.maker.data

    @property
    def options(self) -> Options:
        return self.maker.options

    def validation_scheme(self) -> ValidationScheme:
        return self.scheme or ValidationScheme.within(self.data, self.options)

    @property
    def recurring_key(self) -> tuple[str, ...]:
        """The columns that tell entities apart, where it was only assumed that new rows are of new ones."""
        group, excluded = self.structure.group, self.data.roles.excluded
        if not group or self.has_test or group.are_copies or group.link not in (Tie.KEY, Tie.COLUMNS):
            return ()
        # An offset is a mean, and follows no constraint.
        if self.objective.metric.name == "quantile" or {*group.columns} & {*(self.options.monotone or ())}:
            return ()
        return group.columns if all(excluded.get(name) in (None, Exclusion.GROUP) for name in group.columns) else ()

    def mark_origin(self, recipe: Recipe) -> None:
        """So that `featwright transform` knows the table whose targets the recipe has seen."""
        if any(x.out_of_fold and x.from_target for x in recipe.plan_.outputs):
            given = self.sample.frame.to_polars().lazy() if self.sample.whole is None else self.sample.whole
            recipe.encoded_target_, recipe.fingerprint_ = self.options.target, fingerprint(given, recipe.plan_)


def open_job(arguments: Arguments, test: Any = None) -> Job:
    table, options, reading = arguments
    recipe = as_transformer([] if options.recipe is None else options.recipe)
    own_steps, options = steps_of(recipe, options)
    if is_spark(test):
        raise ParameterError("test can't be a Spark DataFrame. Train without it, and give it to run.predictions.")
    sample = open_sample(table, options, reading)
    if absent := [name for name in reading.get("types") or () if name not in sample.frame.columns]:
        raise no_such_columns(absent, sample.frame.columns)
    options = resolve_names(options, sample.frame.columns, may_derive_time=bool(own_steps))
    options = resolve_related(options, sample)
    types = _file_types(sample, options)

    def opened(source: Any, types: Mapping[str, Trained] = types) -> dict[str, pl.Series]:
        return open_sample(source, options, {**reading, "types": types}).frame.columns

    is_boolean_in_file = is_path(table) and types[options.target].type == "boolean"
    written = opened(table, dict.fromkeys(types, Trained("text")))[options.target] if is_boolean_in_file else None
    # Read as they will be predicted, so that a fault in them shows before the training.
    new = None if test is None else opened(test)
    validation = None if isinstance(options.validation, int | float | None) else opened(options.validation)
    if (rows := new or validation) and (
        absent := [x for x in (*options.link_columns, options.exposure) if x and x in types and x not in rows]
    ):
        raise no_such_columns(absent, rows, "The test table" if new else "The validation table")
    data = to_data(sample, options, written if written is not None and written.dtype == pl.String else None, new)
    data = with_related(data, options, sample, new or validation)
    check_has_predictors(data)
    data, structure = with_structure(with_time_from_steps(data, own_steps), options, new or validation)
    check_monotone(data, options.monotone or {})
    return Job(
        FeatureMaker(data, options, own_steps),
        _objective(data, options),
        None if validation is None else ValidationScheme.by_table(data, validation, options.has_past),
        structure,
        has_test=bool(new or validation),
        recipe_was_discovered=isinstance(recipe, Recipe)
        and recipe.__sklearn_is_fitted__()
        and bool(recipe.plan_.findings),
        sample=sample,
    )


def _file_types(sample: TableSample, options: Options) -> dict[str, Trained]:
    """By which other files are read. A column that the user left out stays text, in which nothing can be wrong."""
    columns = sample.frame.columns
    needed = (options.target, *options.keys, *options.link_columns, *options.amounts)
    wanted = {name: x for name, x in columns.items() if name in needed or options.allows(name)}
    known, target = trained_types(wanted, sample.formats), options.target
    known[target] = Trained(type_of_dtype(columns[target].dtype), sample.formats.get(target, Format()))  # never dates
    return {name: known.get(name, Trained("text")) for name in columns}


def _objective(data: Data, options: Options) -> Objective:
    metric = metric_named(options.metric, data.problem, data.y)
    if options.threshold is not None and data.problem.classes != 2:
        raise ParameterError("threshold is for a target with two classes.")
    if options.exposure and metric.name == "quantile":
        raise ParameterError(
            "A quantile is not proportional to the exposure. Leave exposure out, to use it as a column."
        )
    return Objective.of(metric, data.problem, options.threshold)
