"""The forms in which users give a table, a target and column names, brought to one."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from featwright.errors import ColumnError, ParameterError, check_keywords, no_such_columns
from featwright.fitting.parameters import argument_types, check_arguments
from featwright.fitting.training_table import as_column_names
from featwright.fitting.transformer import Transformer
from featwright.recipe import Recipe, as_transformer
from featwright.tables.frames import (
    Frame,
    column_names,
    formats_of,
    index_names,
    is_pandas,
    split_target,
    to_column,
    to_frame,
    with_formats,
    with_index,
)
from featwright.tables.reading import OPTIONS as READING_OPTIONS
from featwright.tables.reading import same_name
from featwright.training.options import Options
from featwright.training.related import with_declared


class Arguments(NamedTuple):
    table: Any  # with its target in it
    options: Options
    reading: dict[str, Any]  # the keywords that say how files are read


def check_call(function: str, table: Any, target: Any, keywords: Mapping[str, Any]) -> Arguments:
    reading_options = (*READING_OPTIONS, "types")
    check_keywords(function, keywords, [*argument_types(Options), *reading_options])
    options = Options(target="", **{key: value for key, value in keywords.items() if key not in reading_options})
    check_arguments(options)
    index = index_names(table)
    if len(index) == 1 and not options.id and index[0] not in options.keys and table.index.is_unique:
        options = dataclasses.replace(options, id=index[0])
    table, name, is_categorical = _with_target(with_index(table, options.keys), target)
    options = dataclasses.replace(
        options,
        target=name,
        task=options.task or ("classification" if is_categorical else None),
        metric=options.metric.lower() if options.metric else "poisson" if options.exposure else None,
    )
    return Arguments(table, options, {key: value for key, value in keywords.items() if key in reading_options})


def _with_target(table: Any, target: Any) -> tuple[Any, str, bool]:
    """The table with the target as a column, its name, and whether the user made its numbers categories."""
    if isinstance(target, str | int):  # pandas has numbers for names too
        name = same_name(str(target), column_names(table)) if is_pandas(table) else None
        if name is None or not _is_categorical_of_numbers(y := table.iloc[:, column_names(table).index(name)]):
            return table, str(target), False
        return _with_target(table.drop(columns=[y.name]), y.rename(name))
    frame, y = split_target(to_frame(table), target)
    if y is None:
        raise ColumnError("There is no target. Give a column's name, or a value for each row.")
    if y.name in frame.columns:
        raise ColumnError(f"The target is named {y.name!r}, and so is a column with other values.")
    is_categorical = _is_categorical_of_numbers(target)
    values = to_column(target.astype(object), "target") if is_categorical else y
    joined = Frame(frame.columns | {y.name: values}, frame.rows, coded=frame.coded).to_polars()
    return with_formats(joined, formats_of(table)), y.name, is_categorical


def _is_categorical_of_numbers(y: Any) -> bool:
    """A pandas category is read as text, but its own numbers or booleans are what the user expects back."""
    return is_pandas(y) and hasattr(y, "cat") and y.cat.categories.dtype.kind in "biuf"


def resolve_names(options: Options, columns: Collection[str], may_derive_time: bool) -> Options:
    """`survived` finds `Survived`, and `a,b` is two names unless it is one.

    With `may_derive_time`, the time may be a column that the user's steps have yet to make.
    """

    def one(name: str, option: str) -> str:
        if (found := same_name(name, columns)) is None and not (may_derive_time and option == "time"):
            raise ColumnError(f"{option}: {no_such_columns([name], columns)}")
        return found or name

    def several(option: str) -> Any:
        if (given := getattr(options, option)) is None or given is False:
            return given
        names = [part for name in as_column_names(given) for part in ([name] if name in columns else name.split(","))]
        return [one(name, option) for name in names]

    lists = {option: several(option) for option in ("use", "drop", "group", "time", "entity")}
    singles = {option: getattr(options, option) for option in ("target", "id", "weight", "exposure")}
    named: dict[str, Any] = {option: one(name, option) for option, name in singles.items() if name is not None}
    monotone = {one(name, "monotone"): sign for name, sign in (options.monotone or {}).items()}
    options = dataclasses.replace(options, monotone=monotone, **named, **lists)
    if options.target in options.amounts or len({*options.amounts}) < len(options.amounts):
        raise ParameterError("The target, the weight and the exposure must be different columns.")
    if options.target in options.keys:
        raise ParameterError(f"{options.target!r} is the target, so it can't be the id, group, time or entity.")
    return options


def steps_of(given: Any, options: Options) -> tuple[list[Transformer], Options]:
    """The steps of what was given as a recipe, and the options with that recipe's group and time."""
    recipe = as_transformer(given)
    if not isinstance(recipe, Recipe):
        return [recipe], options
    group = recipe.group if options.group is None else options.group
    time = recipe.time if options.time is None else options.time
    return list(recipe.steps), dataclasses.replace(
        options, group=group, time=time, related=with_declared(options.related, recipe.related)
    )
