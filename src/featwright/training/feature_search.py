"""`featwright features`: discovery without a model."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featwright.clock import time_limit, wrapping_up_on_interrupt
from featwright.discover import EFFORTS
from featwright.errors import notify, without_notices
from featwright.models import FeatureKind
from featwright.recipe import Recipe
from featwright.report.summary import assumption
from featwright.training.arguments import check_call
from featwright.training.constraints import constrained
from featwright.training.job import open_job
from featwright.training.record import split_record
from featwright.training.sampling import rows_with_a_target


class FoundFeatures(NamedTuple):
    recipe: Recipe
    # The training rows' target and features, out of fold. The saved recipe can't give those: it has seen their targets.
    training_features: Callable[[], Any]


def find_features(table: Any, target: str, model: FeatureKind, keywords: Mapping[str, Any]) -> FoundFeatures:
    """Discovery alone, on a table that is read and checked as for `train`."""
    job = open_job(check_call("features", table, target, keywords))
    data, options = job.data, job.options
    if sentence := assumption(split_record(job)):
        notify(sentence)
    with time_limit(options.time_limit), wrapping_up_on_interrupt():
        found = job.maker.discover(model, np.arange(len(data.y)), options.effort)
    found.check_any()
    used = {x.name for x in found.recipe.plan_.inputs}
    for leak in job.structure.leaks:
        notify(f"{leak.why} {'Is that a leak?' if leak.reaches(used) else 'It is left out.'}")

    @without_notices()
    def training_features() -> Any:
        if refits:
            keep = [options.target, *options.amounts]
            return dataclasses.replace(recipe).fit_transform(rows, options.target, options.weight, keep=keep)
        _, features, y, weights, _ = job.maker.prepare(recipe.steps, found.rows)
        first = [y.alias(f"{y.name}_per_{options.exposure}") if options.exposure else y]
        first += [] if weights is None else [pl.Series(options.amounts[0], weights)]
        return pl.DataFrame([*first, *features])

    recipe = found.recipe
    if refits := job.sample.whole is not None and not options.exposure:  # only the sample has the target as a rate
        rows = rows_with_a_target(recipe, job.sample.whole, data.target)
        recipe = dataclasses.replace(recipe).fit(rows, options.target, options.weight).with_findings_of(recipe)
        recipe, _ = constrained(recipe, options.monotone or {})
        notify(
            f"Of the table's {data.rows_in_table:,} rows, the columns were checked on a sample of {len(data.y):,}, "
            f"features were searched for on {min(len(data.y), EFFORTS[options.effort].rows):,} at most, "
            "and the recipe was fitted on all that have a target."
        )
    elif job.sample.whole is not None:
        notify(f"Of the table's {data.rows_in_table:,} rows, the recipe was fitted on a sample of {len(data.y):,}.")
    job.mark_origin(recipe)
    return FoundFeatures(recipe, training_features)
