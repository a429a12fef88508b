"""The stages of `train`: score the procedure on rows that it never saw, fit it on all rows, and compare."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np
import polars as pl

from featwright.checks.drift import Profile, profile_inputs
from featwright.checks.leaks import Leak, find_leaking_features
from featwright.checks.rows import LabelledRows
from featwright.clock import interrupted, share_of_time, time_is_up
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
from featwright.training.features import Features
from featwright.training.intervals import with_intervals
from featwright.training.job import Job
from featwright.training.procedure import FittedModel, Procedure, Selection
from featwright.training.reporting import add_scorecard, report
from featwright.training.scoring import Evaluation, evaluate
from featwright.training.weights import exposure_recipe


def learn(job: Job, procedure: Procedure) -> Run:
    scheme, progress, maker = job.validation_scheme(), procedure.progress, job.maker
    rows, is_cross_validated = np.arange(len(job.data.y)), len(scheme.splits) > 1
    has_seen_all = len(scheme.splits[0].train) == len(rows)
    # After cross-validation no one selection has seen most rows. A hold-out's has, which saves half the time.
    selects_again = is_cross_validated or (job.options.effort == "thorough" and not has_seen_all)
    steps = len((procedure.for_scoring() if is_cross_validated else procedure).entries) + 1
    progress.expect(len(scheme.splits) * steps + selects_again * (len(procedure.entries) + 1) + 2)
    with without_notices():
        with share_of_time(0.55 if selects_again else 0.7):
            full = evaluate(procedure, scheme, "Scoring")
        with share_of_time(0.3 if selects_again else 0.5):
            default = (
                full.with_features(maker.without_discovery(), "Without discovery", True)
                if maker.options.discover
                else full
            )
            # The user's own steps always ship, so then the raw columns are only for comparison, and can wait.
            raw = _on_raw_columns(full) if job.data.related and not maker.own_steps else None
        verdict = fallback.choose(full, [default, raw])
        selection = _final_selection(verdict.winner, rows, selects_again or verdict.winner is not full)
    selection = selection.baseline_instead() if verdict.guessing_won else selection
    key = () if verdict.guessing_won else job.recurring_key
    progress.step("Fitting on all rows")
    fitted = full.model if has_seen_all and selection is full.selections[-1] else selection.fit(rows, key)
    next(iter(fitted.features.values())).check_any()
    for recipe in fitted.recipes.values():
        job.mark_origin(recipe)
    leaks = _leaks(job, fitted)
    progress.step("Comparing")
    with without_notices():
        raw = _on_raw_columns(full) if maker.own_steps else raw if job.data.related else default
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
        report=report(facts, verdict.predictions, fitted, job.data),
    )
    add_scorecard(run)
    return with_intervals(run, job, verdict, selection)


def _profiles(recipes: Mapping[FeatureKind, Recipe], data: Data) -> dict[str, Profile]:
    attached = AttachedColumns(recipes)
    with without_notices():
        X = pl.DataFrame(attached.tables.with_leaves(attached.leaves, to_frame(data.X))) if attached.leaves else data.X
    return profile_inputs([recipe.plan_ for kind, recipe in recipes.items() if not kind.endswith("offsets")], X)


def _on_raw_columns(full: Evaluation) -> Evaluation | None:
    maker = full.procedure.maker
    raw = dataclasses.replace(maker.without_discovery(), own_steps=(), data=dataclasses.replace(maker.data, related=()))
    return full.with_features(raw, "Raw columns", True)


def _final_selection(evaluation: Evaluation, rows: np.ndarray, again: bool) -> Selection:
    procedure, splits, selection = evaluation.procedure, evaluation.scheme.splits, evaluation.selections[-1]
    procedure.progress.stage("Final model")
    if not again or time_is_up():
        return selection
    with share_of_time(0.7):
        final = (
            procedure.select_on_splits(rows, splits, evaluation.selections) if splits[1:] else procedure.select(rows)
        )
    return selection if interrupted() else final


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
    return LabelledRows(columns, data.y, job.data.problem.classes)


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
