"""`featwright features`: discovery without a model."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featwright.clock import time_limit, wrapping_up_on_interrupt
from featwright.discover.search import EFFORTS as SEARCHES
from featwright.errors import notify, without_notices
from featwright.recipe import Recipe
from featwright.training.job import open_job, settle_arguments
from featwright.training.sampling import refit_on_all, rows_with_a_target


class Found(NamedTuple):
    recipe: Recipe
    rows: Any  # that it was fitted on, with the target
    target: str

    def training_features(self) -> Any:
        """Out of fold, which no saved recipe can give: it has learnt from these rows' targets."""
        with without_notices():
            return dataclasses.replace(self.recipe).fit_transform(self.rows, self.target, keep=[self.target])


def find_features(table: Any, target: str, model: Any, **keywords: Any) -> Found:
    """Discovery alone, on a table that is read and settled as for `train`."""
    table, options, reading = settle_arguments("features", table, target, keywords)
    job = open_job(table, options, reading)
    with time_limit(options.time_limit), wrapping_up_on_interrupt():
        features = job.maker.discover(model, np.arange(len(job.maker.data.y)), options.effort)
    features.check_any()
    data, recipe = job.maker.data, features.recipe
    used = {x.name for x in recipe.plan_.inputs}
    for leak in job.leaks:
        notify(f"{leak.why} {'Is that a leak?' if leak.reaches(used) else 'It is left out.'}")
    if job.whole is None:
        job.mark_origin(recipe)
        columns = [data.X.get_column(name) for name in recipe.plan_.training_columns]
        return Found(recipe, pl.DataFrame([*columns, data.target_series(features.rows)]), data.target.name)
    rows = rows_with_a_target(recipe, job.whole, data.target)
    recipe = refit_on_all(recipe, rows, data.target.name)
    job.mark_origin(recipe)
    searched = min(len(data.y), SEARCHES[options.effort].rows)
    notify(
        f"Of the table's {data.rows_in_table:,} rows, the columns were checked on a sample of {len(data.y):,}, "
        f"features were searched for on {searched:,} at most, and the recipe was fitted on all that have a target."
    )
    return Found(recipe, rows, data.target.name)
