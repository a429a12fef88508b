"""From the user's arguments to settled data: the files are read, and the columns are checked."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from featwright.checks.groups import group_kept_apart
from featwright.checks.leaks import Leak, find_leaks
from featwright.checks.order import date_columns, date_order, follows
from featwright.engines.large import is_spark
from featwright.errors import ParameterError, check_keywords, no_such_columns
from featwright.expr.types import type_of_dtype
from featwright.fitting.parameters import argument_types, check_arguments
from featwright.fitting.training_table import as_column_names
from featwright.fitting.transformer import Transformer
from featwright.models.evaluation import Objective
from featwright.models.metrics import metric_named
from featwright.recipe import Origin, Recipe, as_transformer
from featwright.tables.frames import index_names, with_index
from featwright.tables.options import Form, Known
from featwright.tables.reading import OPTIONS as READING
from featwright.tables.sources import is_path
from featwright.tables.written import converted_columns
from featwright.training.data import RESTATES, Data, resolve_names, settle
from featwright.training.features import FeatureMaker
from featwright.training.options import Options
from featwright.training.sampling import Sampled, open_sample
from featwright.training.scoring import Trials
from featwright.training.targets import with_target


@dataclass(frozen=True)
class Job:
    maker: FeatureMaker
    objective: Objective
    reading: Mapping[str, Any]
    types: Mapping[str, Known]  # by which other files are read
    forms: Mapping[str, Form]
    leaks: list[Leak]
    date: str | None  # a column that orders the rows, where none governs the folds
    time_was_found: bool
    group_was_found: bool
    recipe_was_discovered: bool  # the user's own, so that its steps were chosen by some rows' targets
    whole: Any = None  # the LazyFrame or Spark DataFrame of which the data is a sample

    def trials(self) -> Trials:
        data, given = self.maker.data, self.maker.options.validation
        if given is None or isinstance(given, int | float):
            return Trials.within(self.maker, given)
        frame = open_sample(given, self.maker.options, self.reading, self.types).frame
        if absent := [name for name in self.types if name not in frame.columns and name not in data.unused]:
            raise no_such_columns(absent, frame.columns.keys() - self.types.keys(), "The validation table")
        frame = dataclasses.replace(frame, columns=converted_columns(frame.columns, self.types))
        return Trials.by_table(len(data.y), frame.to_polars(), data.target.encode(frame.columns[data.target.name]))

    def mark_origin(self, recipe: Recipe) -> None:
        plan = recipe.plan_
        forms = {x.name: self.forms[x.name] for x in plan.inputs if x.name in self.forms}
        recipe.origin_ = Origin(forms, self.maker.options.target if any(x.out_of_fold for x in plan.outputs) else None)


def settle_arguments(
    function: str, table: Any, target: Any, keywords: Mapping[str, Any]
) -> tuple[Any, Options, dict[str, Any]]:
    """The table with its target in it, the options, and the keywords that say how files are read."""
    check_keywords(function, keywords, [*argument_types(Options), *READING])
    options = Options(target="", **{key: value for key, value in keywords.items() if key not in READING})
    check_arguments(options)
    reading = {name: value for name, value in keywords.items() if name in READING}
    index = index_names(table)
    if len(index) == 1 and not options.id and index[0] not in options.keys and table.index.is_unique:
        options = dataclasses.replace(options, id=index[0])
    table, name, declared = with_target(with_index(table, options.keys), target)
    task, metric = options.task or ("classification" if declared else None), options.metric and options.metric.lower()
    return table, dataclasses.replace(options, target=name, task=task, metric=metric), reading


def open_job(table: Any, options: Options, reading: Mapping[str, Any], test: Any = None) -> Job:
    recipe = as_transformer([] if options.recipe is None else options.recipe)
    own_steps, options = steps_of(recipe, options)
    discovered = isinstance(recipe, Recipe) and recipe.__sklearn_is_fitted__() and bool(recipe.plan_.findings)
    if is_spark(test):
        raise ParameterError("test can't be a Spark DataFrame. Train without it, and give it to run.predictions.")
    sampled = open_sample(table, options, reading)
    frame = sampled.frame
    options = resolve_names(options, frame.columns)
    types, written = _file_types(sampled, options), None
    if is_path(table) and types[options.target] == "boolean":
        written = open_sample(table, options, reading, dict.fromkeys(types, "text")).frame.columns[options.target]
    # Read as it will be predicted, so that a fault in it shows before the training.
    new = None if test is None else open_sample(test, options, reading, types).frame.columns
    data = settle(frame, options, written if written is not None and written.dtype == pl.String else None, new)
    data = dataclasses.replace(data, positions=sampled.positions[data.positions], rows_in_table=sampled.rows_in_table)
    dates = [] if options.time else date_columns(data.X.to_dict())
    later = [name for name in dates if new and name in new and follows(new[name], data.X[name])][:1]
    apart = group_kept_apart(data.X.to_dict(), new) if new and not (options.group or options.time or later) else None
    governed = dataclasses.replace(
        options, time=options.time or later or None, group=[apart] if apart else options.group
    )
    maker = FeatureMaker(data, governed, own_steps)
    leaks = find_leaks(data.used_columns(), data.y, data.problem.classes)
    copies = [
        name for leak in leaks if leak.restates for name in leak.columns if name not in as_column_names(options.use)
    ]
    if len(copies) < len(data.used_columns()):
        maker = maker.without(copies, RESTATES)
    date = dates[0] if dates and not later else None
    objective = _objective(data, options)
    return Job(
        maker, objective, reading, types, sampled.forms, leaks, date,
        bool(later), bool(apart), discovered, sampled.whole,
    )  # fmt: skip


def _file_types(sampled: Sampled, options: Options) -> dict[str, Known]:
    """A column that the user left out stays text, in which nothing can be wrong."""
    columns = sampled.frame.columns
    wanted = {name: x for name, x in columns.items() if name in (options.target, *options.keys) or options.allows(name)}
    types: dict[str, Known] = {name: type_of_dtype(x.dtype) for name, x in wanted.items()}
    text = {name: x for name, x in wanted.items() if types[name] == "text" and name != options.target}
    types |= {name: date_order(text[name]) or "date" for name in date_columns(text)}
    return {name: sampled.forms.get(name, types[name]) if name in wanted else "text" for name in columns}


def _objective(data: Data, options: Options) -> Objective:
    metric = metric_named(options.metric, data.problem, data.y)
    if options.threshold is not None and data.problem.classes != 2:
        raise ParameterError("threshold is for a target with two classes.")
    return Objective(metric, dataclasses.replace(data.problem, absolute=metric.name == "mae"), options.threshold)


def steps_of(given: Any, options: Options) -> tuple[list[Transformer], Options]:
    """A recipe brings its group and time with it."""
    recipe = as_transformer(given)
    if not isinstance(recipe, Recipe):
        return [recipe], options
    group, time = options.group or recipe.group, options.time or recipe.time
    return list(recipe.steps), dataclasses.replace(options, group=group, time=time)
