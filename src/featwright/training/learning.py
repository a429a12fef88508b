"""The stages of `train`: score the procedure on rows that it never saw, fit it on all rows, and compare."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np
import polars as pl

from featwright.checks.drift import Profile, profile_inputs
from featwright.checks.leaks import Leak, find_leaking_features
from featwright.checks.rows import LabelledRows
from featwright.clock import share_of_time
from featwright.errors import without_notices
from featwright.fitting.roles import Exclusion
from featwright.models import FeatureKind
from featwright.plan.history import attached_in
from featwright.recipe import Recipe
from featwright.serving.related import AttachedColumns
from featwright.serving.run import Run
from featwright.tables.frames import to_frame
from featwright.training import fallback, record
from featwright.training.data import Data
from featwright.training.easier_use import predict_easier_use
from featwright.training.features import FeatureMaker, Features
from featwright.training.intervals import with_intervals
from featwright.training.job import Job
from featwright.training.procedure import FittedModel, Procedure, Selection
from featwright.training.reporting import add_report
from featwright.training.scoring import Evaluation, evaluate
from featwright.training.weights import exposure_recipe


def learn(job: Job, procedure: Procedure) -> Run:
    scheme, progress, maker = job.validation_scheme(), procedure.progress, job.maker
    progress.expect(3 * len(scheme.splits) + 2 * len(procedure.entries) + 2)
    with without_notices():
        with share_of_time(0.8 if scheme.X is not job.data.X else 0.5):
            full = evaluate(procedure, scheme, "Comparing models")
        with share_of_time(0.3):
            default = _rival(full, maker.without_discovery(), "Without discovery") if maker.options.discover else full
            # The user's own steps always ship, so then the raw columns are only for comparison, and can wait.
            raw = _rival(full, maker.raw(), "Raw columns") if job.data.related and not maker.own_steps else None
    verdict = fallback.choose(full, [default, raw])
    selection = verdict.winner.selections[-1]
    selection = selection.baseline_instead() if verdict.guessing_won else selection
    progress.stage("Final model")
    with share_of_time(0.6):
        fitted = _final_model(job, verdict, selection)
    next(iter(fitted.features.values())).check_any()
    for recipe in fitted.recipes.values():
        job.mark_origin(recipe)
    leaks = _leaks(job, fitted)
    progress.step("Comparing")
    with without_notices():
        if maker.own_steps:
            raw = full.with_features(maker.raw(), "Raw columns", same_models=True)
        elif not job.data.related:
            raw = default
        references = _references(job, verdict, full, default, raw, leaks, fitted)
    facts = record.run_record(job, verdict, selection, fitted, leaks, _table_leaks(job, fitted), references)
    if exposure := job.data.roles.exposure:  # only now, as the scores are of the rate
        recipe = exposure_recipe(job.data.X, exposure, job.data.formats)
        fitted = dataclasses.replace(fitted, adjustments={**fitted.adjustments, "exposure": recipe})
    run = Run(
        fitted.recipes,
        fitted.ensemble,
        job.data.target,
        job.data.roles.id,
        facts,
        _profiles(fitted.recipes, job.data),
        record.out_of_fold(verdict, selection),
    )
    run = with_intervals(run, job, verdict, selection)
    return add_report(run, fitted, job.data, verdict.winner.scheme, verdict.predictions)


def _profiles(recipes: Mapping[FeatureKind, Recipe], data: Data) -> dict[str, Profile]:
    attached = AttachedColumns(recipes)
    with without_notices():
        X = pl.DataFrame(attached.tables.with_leaves(attached.leaves, to_frame(data.X))) if attached.leaves else data.X
    return profile_inputs([recipe.plan_ for kind, recipe in recipes.items() if not kind.endswith("offsets")], X)


def _final_model(job: Job, verdict: fallback.Verdict, selection: Selection) -> FittedModel:
    rows, scored = np.arange(len(job.data.y)), verdict.winner.model
    if verdict.guessing_won:
        return selection.fit(rows)
    # The model behind the score will do if it has all rows, as with a validation table, or all that there is time for
    # and lacks neither the latest rows nor the offsets.
    is_plain = not (job.data.roles.time or job.recurring_key)
    if scored and (scored.rows == len(rows) or (is_plain and scored.rows >= selection.rows_in_time())):
        return scored
    return selection.fit(rows, job.recurring_key, rediscover=True)


def _rival(full: Evaluation, maker: FeatureMaker, stage: str) -> Evaluation | None:
    """Simpler features are tried with the highest-weighted models, and with all models if they may be the better."""
    rival = full.with_features(maker, stage, same_models=True)
    if rival and full.rows.best([full.predictions.y_pred, rival.predictions.y_pred]) == 1:
        return full.with_features(maker, stage, same_models=False) or rival
    return rival


def _leaks(job: Job, fitted: FittedModel) -> list[Leak]:
    """Those of the columns, or else of the features. A leak that is in use would only show again in its features."""
    leaks = list(job.structure.leaks)
    if any(leak.reaches(fitted.inputs) for leak in leaks):
        return leaks
    features = next(iter(fitted.features.values()))
    outputs, described = features.recipe.plan_.outputs, features.recipe.describe()["sources"].to_list()
    sources = {x.name: () if attached_in([x]) else own for x, own in zip(outputs, described, strict=True)}
    return leaks + find_leaking_features(_labelled(features, job), sources)


def _table_leaks(job: Job, fitted: FittedModel) -> list[Leak]:
    """Their columns are names of related tables. Events are known in time, but a table without a time may not be."""
    features = next(iter(fitted.features.values()))
    tables = {
        x.name: sorted({leaf.aggregation.link.name for leaf in attached_in([x]) if leaf.aggregation.link.time is None})
        for x in features.recipe.plan_.outputs
    }
    return find_leaking_features(_labelled(features, job), tables)


def _labelled(features: Features, job: Job) -> LabelledRows:
    names, data = features.recipe.plan_.names, features.data
    columns = {name: pl.Series(data.X[:, i], nan_to_null=True) for i, name in enumerate(names)}
    return LabelledRows(columns, data.y, job.data.problem.classes, data.weights)


def _references(
    job: Job,
    verdict: fallback.Verdict,
    full: Evaluation,
    default: Evaluation | None,
    raw: Evaluation | None,
    leaks: list[Leak],
    fitted: FittedModel,
) -> record.ReferenceScores:
    maker, structure = job.maker, job.structure
    suspects = [name for leak in leaks if leak.reaches(fitted.inputs) for name in leak.columns]
    without = dataclasses.replace(maker, data=maker.data.excluding(suspects, Exclusion.SUSPECTED_LEAK))
    was_assumed = structure.time or (structure.group and not structure.group.are_copies)
    has_easier_use = was_assumed and not job.has_test and not verdict.guessing_won
    return record.ReferenceScores(
        full=full,
        default=default,
        raw=raw,
        without_suspects=full.with_features(without, "Without the suspects", False) if suspects else None,
        easier_use=predict_easier_use(verdict.winner, job.recurring_key) if has_easier_use else None,
    )
