"""`train`: settle the data, score the procedure on rows that it never saw, then fit its choice on all rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from featwright.checks.drift import profile_columns
from featwright.checks.leaks import Leak, find_leaking_features
from featwright.clock import interrupted, share_of_time, time_is_up, time_limit, wrapping_up_on_interrupt
from featwright.errors import without_notices
from featwright.expr import Input, Lookup
from featwright.models.metrics import METRICS
from featwright.progress import showing_progress
from featwright.recipe import Recipe
from featwright.serving.folder import check_folder
from featwright.serving.run import Run
from featwright.tables.sources import is_path
from featwright.tables.writing import PathLike
from featwright.training import record, scoring
from featwright.training.data import Data
from featwright.training.efforts import EFFORTS
from featwright.training.features import Features
from featwright.training.job import Job, open_job, settle_arguments
from featwright.training.model_list import entrants
from featwright.training.procedure import Procedure
from featwright.training.reporting import add_drift, report


def train(table: Any, target: Any, *, test: Any = None, out: PathLike | None = None, **keywords: Any) -> Run:
    """Find features, compare, tune and blend models, score all that honestly, and refit on all rows.

    `table` and `test` are frames or paths, and `target` is a column's name or a value for each row. With `out`
    the run is saved there, with the predictions for `test`.

    The other keywords are those of `featwright train`: task, metric, positive, threshold, id, use, drop, group,
    time, folds, validation, models, grid, portable, recipe, discover, effort, time_limit, max_features, max_rows
    and seed; and those of `read`. Ctrl-C ends it with the best run so far.
    """
    table, options, reading = settle_arguments("train", table, target, keywords)
    if out is not None:
        check_folder(
            out, [p for p in (table, test, options.validation, options.recipe) if is_path(p)], test is not None
        )
    models = entrants(options)
    with time_limit(options.time_limit):
        job = open_job(table, options, reading, test)
        # Whole fits run side by side, which the threads of the linear algebra would only fight with.
        with showing_progress() as progress, wrapping_up_on_interrupt(), threadpool_limits(1, "blas"):
            run = _learn(job, Procedure(job.maker, models, job.objective, EFFORTS[options.effort], progress))
    try:
        if test is not None:
            _predict_test(run, test, reading, options.metric)
    finally:  # a fault in the test rows must not cost the training
        if out is not None:
            run.save(out)
    return run


def _predict_test(run: Run, test: Any, reading: Mapping[str, Any], asked_metric: str | None) -> None:
    proba = bool(run.labels and asked_metric and not METRICS[run.metrics["metric"]].of_labels)
    with without_notices():  # the summary says it
        run.test_predictions = run.predictions(test, proba=proba, **reading)
        drift = run.drift(test, **reading)
    run.metrics["test_drift"] = drift.notice("The test rows")
    add_drift(run.report, drift)


def _learn(job: Job, procedure: Procedure) -> Run:
    data, trials, progress = job.maker.data, job.trials(), procedure.progress
    rows, crossed = np.arange(len(data.y)), len(trials.splits) > 1
    # After cross-validation no one choice has seen most rows. A hold-out's has, and saves half the time.
    anew = crossed or (job.maker.options.effort == "thorough" and len(trials.splits[0].train) < len(rows))
    steps = len((procedure.for_scoring() if crossed else procedure).entrants) + 1
    progress.expect(len(trials.splits) * steps + anew * (len(procedure.entrants) + 1) + 2)
    with without_notices():
        with share_of_time(0.6 if anew else 0.8):
            scored = scoring.score(procedure, trials, "Scoring")
        choice = scored.choices[-1]
        progress.stage("Final model")
        if anew and not time_is_up():
            with share_of_time(0.7):
                on_all_rows = scoring.final_choice(procedure, scored)
            choice = choice if interrupted() else on_all_rows
    progress.step("Fitting on all rows")
    fitted = scored.last if not anew and len(trials.splits[0].train) == len(rows) else choice.fit(rows)
    chief = next(iter(fitted.features.values()))
    chief.check_any()
    recipes = {kind: features.recipe for kind, features in fitted.features.items()}
    for recipe in recipes.values():
        job.mark_origin(recipe)
    used = {x.name for recipe in recipes.values() for x in recipe.plan_.inputs}
    # A leak that is in use would show again in the features that are made of it.
    leaks = job.leaks + ([] if any(leak.reaches(used) for leak in job.leaks) else _leaking_features(chief, data))
    suspects = [name for leak in leaks if leak.reaches(used) for name in leak.columns]
    progress.step("Comparing")
    with without_notices():
        beside = record.ReferenceScores(
            without_suspects=scoring.without_columns(scored, suspects) if suspects else None,
            raw=scoring.on_raw_columns(scored),
            forward=scoring.forward(procedure, job.date) if job.date else None,
        )
    metrics = record.metrics(dataclasses.replace(job, leaks=leaks), scored, choice, recipes, beside)
    profiles = profile_columns(*_inputs(list(recipes.values()), data))
    out_of_fold, shown = record.out_of_fold(scored, choice), report(metrics, scored.predictions, fitted, data)
    return Run(recipes, fitted.ensemble, data.target, data.id, metrics, profiles, out_of_fold, report=shown)


def _leaking_features(features: Features, data: Data) -> list[Leak]:
    described = features.recipe.describe()
    columns = {name: pl.Series(features.data.X[:, i], nan_to_null=True) for i, name in enumerate(described["feature"])}
    sources = dict(zip(described["feature"], described["sources"].to_list(), strict=True))
    return find_leaking_features(columns, sources, features.data.y, data.problem.classes)


def _inputs(recipes: list[Recipe], data: Data) -> tuple[dict[str, pl.Series], set[str]]:
    """The columns that are used, and those of them whose values are looked up as categories."""
    nodes = [node for recipe in recipes for node in recipe.plan_.nodes]
    used = {node.name for node in nodes if isinstance(node, Input)}
    keys = {key.name for node in nodes if isinstance(node, Lookup) for key in node.args if isinstance(key, Input)}
    return {column.name: column for column in data.X.get_columns() if column.name in used}, keys
