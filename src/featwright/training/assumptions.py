"""The structure that was found in a table, applied to the roles of its columns."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from featwright.checks.entities import Grouping, Tie
from featwright.checks.structure import Structure, find_structure
from featwright.checks.timelines import Timeline
from featwright.errors import ColumnError, no_such_columns, without_notices
from featwright.fitting.roles import Exclusion
from featwright.fitting.training_table import as_column_names
from featwright.fitting.transformer import Transformer
from featwright.recipe import Recipe
from featwright.tables.kinds import named_like_an_id
from featwright.training.data import Data
from featwright.training.options import Options


def with_time_from_steps(data: Data, steps: Sequence[Transformer]) -> Data:
    """Where the user's time is a column that their steps make, the folds go by its values."""
    for name in [name for name in data.roles.time if name not in data.X.columns]:
        with without_notices():
            made = Recipe(steps).fit_transform(data.X, data.target.decode(data.y))
        if name not in made.columns:
            raise ColumnError(f"time: {no_such_columns([name], {*data.X.columns, *made.columns})}")
        data, derived = data.with_derived(made.get_column(name).alias(f"{name} (for the folds)"))
        data = data.with_roles(time=[derived if other == name else other for other in data.roles.time])
    return data


def with_structure(data: Data, options: Options, test: Mapping[str, pl.Series] | None) -> tuple[Data, Structure]:
    """A time or a group that the user gives settles both, so then only leaks are looked for."""
    is_open = not (data.roles.time or data.roles.group)
    found = find_structure(
        data.labelled_rows().without(options.amounts),
        excluded=data.roles.excluded,
        time=is_open and options.time is None,
        group=is_open and options.group is None,
        known_groups=data.roles.group,
        test=test,
    )
    # A series' name predicts its level well, and is always known.
    leaks = [leak for leak in found.leaks if not {*leak.columns} <= {*as_column_names(options.entity)}]
    found = dataclasses.replace(found, leaks=leaks)
    if found.time:
        data = _with_time(data, found.time, keep_id=options.id is not None)
    if found.group:
        data = _with_group(data, found.group)
    asked = as_column_names(options.use)
    copies = [name for leak in found.leaks if leak.restates for name in leak.columns if name not in asked]
    return data.excluding(copies, Exclusion.RESTATES_TARGET) if len(copies) < len(data.predictors) else data, found


def _with_time(data: Data, timeline: Timeline, keep_id: bool) -> Data:
    id_ = data.roles.id
    if id_ and timeline.columns == (id_,) and not (keep_id or named_like_an_id(id_)):  # it counts days, not rows
        excluded = {name: why for name, why in data.roles.excluded.items() if name != id_}
        data = dataclasses.replace(data, roles=dataclasses.replace(data.roles, id=None, excluded=excluded))
    if not np.isnan(timeline.values).any():
        return data.with_roles(time=list(timeline.columns))
    filled = np.nan_to_num(timeline.values, nan=np.nanmin(timeline.values))  # such rows are never scored
    data, name = data.with_derived(pl.Series("time (for the folds)", filled))
    return data.with_roles(time=[name])


def _with_group(data: Data, grouping: Grouping) -> Data:
    if grouping.link not in (Tie.KEY, Tie.COLUMNS):
        data, name = data.with_derived(pl.Series("group (for the folds)", grouping.codes))
        return data.with_roles(group=[name])
    # A key says nothing about a new entity. Columns that repeat together are its attributes, and do.
    key = [name for name in grouping.key if name in data.predictors]
    return data.with_roles(group=list(grouping.columns)).excluding(
        key if len(data.predictors) > 1 else [], Exclusion.GROUP
    )
