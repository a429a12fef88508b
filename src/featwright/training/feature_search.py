"""`featwright features`: discovery without a model."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from featwright.clock import time_limit, wrapping_up_on_interrupt
from featwright.discover import EFFORTS
from featwright.errors import notify, without_notices
from featwright.models import FeatureKind
from featwright.recipe import Recipe
from featwright.report.summary import assumption
from featwright.training.arguments import check_call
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
        if job.sample.whole is not None:
            return dataclasses.replace(recipe).fit_transform(rows, data.target.name, keep=[data.target.name])
        _, features, y = job.maker.prepare(recipe.steps, found.rows)
        return features.insert_column(0, y)

    recipe = found.recipe
    if job.sample.whole is not None:
        rows = rows_with_a_target(recipe, job.sample.whole, data.target)
        recipe = dataclasses.replace(recipe).fit(rows, data.target.name).with_findings_of(recipe)
        notify(
            f"Of the table's {data.rows_in_table:,} rows, the columns were checked on a sample of {len(data.y):,}, "
            f"features were searched for on {min(len(data.y), EFFORTS[options.effort].rows):,} at most, "
            "and the recipe was fitted on all that have a target."
        )
    job.mark_origin(recipe)
    return FoundFeatures(recipe, training_features)
