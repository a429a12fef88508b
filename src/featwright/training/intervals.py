"""A regression's prediction intervals, from its out-of-fold errors."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from featwright.clock import time_is_up
from featwright.errors import joined, without_notices
from featwright.expr import Const, Expr, call, coalesce
from featwright.fitting.coercion import as_moment
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task
from featwright.fitting.training_table import FitSettings
from featwright.fitting.transformer import Transformer
from featwright.models.base import concatenated
from featwright.models.intervals import Errors, Intervals, are_familiar
from featwright.plan import stats
from featwright.recipe import Recipe
from featwright.sampling import sample_rows
from featwright.serving.run import Run
from featwright.tables.frames import with_formats
from featwright.training.fallback import Verdict
from featwright.training.features import feature_matrices
from featwright.training.job import Job
from featwright.training.procedure import Selection

_MAX_ROWS = 8_000  # of the test rows, and again of the leaderboard's
_SHUFFLED_FOLDS = 4
_ENOUGH_ERRORS, _FEWEST_ERRORS = 1_500, 100  # of familiar rows
_END_OF_PERIOD = 0.99  # a quantile of the times, as the latest may be a typing error


def with_intervals(run: Run, job: Job, verdict: Verdict, selection: Selection) -> Run:
    """Where it was only assumed that new rows are later or of new entities, those that are not get their own."""
    if run.labels:
        return run
    with without_notices():
        intervals = _for_new_rows(run, verdict, selection)
        if (marked := _marking_familiar_rows(run, job)) and (familiar := _for_familiar_rows(marked, job, selection)):
            return dataclasses.replace(marked, intervals=dataclasses.replace(intervals, familiar=familiar))
    return dataclasses.replace(run, intervals=intervals)


def _for_new_rows(run: Run, verdict: Verdict, selection: Selection) -> Intervals:
    """The errors behind the test score set the coverage. The leaderboard's add rows for the model of their size."""
    scheme, board, tested = verdict.winner.scheme, selection.board, verdict.predictions
    data, seed = board.maker.data, board.objective.problem.seed
    own = sample_rows(len(tested.y), _MAX_ROWS, seed)
    is_within = scheme.X is data.X  # not so for a validation table
    extra = np.flatnonzero(~np.isin(board.validation_rows, scheme.validation_rows) & is_within)
    extra = extra[sample_rows(len(extra), _MAX_ROWS, seed)]
    rows = np.append(scheme.validation_rows[own], board.validation_rows[extra])
    errors = Errors(
        feature_matrices(run.recipes, scheme.X[rows], scheme.related),
        scheme.y[rows],
        np.append(tested.y_pred[own], selection.blend.of([member.y_pred for member in selection.members])[extra]),
        np.append(np.ones(len(own)) if tested.weights is None else tested.weights[own], np.zeros(len(extra))),
        scheme.clusters[rows],
    )
    return _fit(run, errors, 1 - float(np.mean([len(split.train) for split in scheme.splits])) / len(data.y), seed)


def _for_familiar_rows(run: Run, job: Job, selection: Selection) -> Intervals | None:
    """From shuffled folds, of which as many are fitted as it takes to have enough errors."""
    data, seed, everyone = job.data, job.data.problem.seed, np.arange(len(job.data.y))
    key, kept, parts = job.recurring_key if _has_offsets(run) else (), list[np.ndarray](), list[np.ndarray]()
    for fold in np.array_split(np.random.default_rng(seed).permutation(everyone), _SHUFFLED_FOLDS):
        if time_is_up() or sum(map(len, kept)) >= _ENOUGH_ERRORS:
            break
        fitted, fold = selection.fit(np.setdiff1d(everyone, fold), key), fold[:_MAX_ROWS]
        features = feature_matrices({**run.recipes, **fitted.recipes}, data.X[fold])
        features.pop("exposure", None)
        kept.append(fold[familiar := are_familiar(features)])
        parts.append(fitted.ensemble.predict(features)[familiar])
    if (rows := concatenated(kept)) is None or len(rows) < _FEWEST_ERRORS:
        return None
    features = feature_matrices(run.recipes, data.X[rows])
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    return _fit(run, Errors(features, data.y[rows], np.concatenate(parts), weights, rows), 1 / _SHUFFLED_FOLDS, seed)


def _fit(run: Run, errors: Errors, unseen: float, seed: int) -> Intervals:
    """`unseen` is the share of the training rows that the models behind these errors lacked."""
    kind, features = next(iter(run.recipes)), dict(errors.features)
    refitted = run.ensemble.predict({member.features: features[member.features] for member in run.ensemble.members})
    test, training = (np.abs(errors.y_true - y) @ errors.weights for y in (errors.y_pred, refitted))
    # Half of the difference between the squared test and training errors is variance, which falls as 1 / rows.
    shrinkage = np.sqrt(1 - unseen * (1 - (training / test) ** 2) / 2) if training < test else 1.0
    # The final recipe has seen these rows' targets, so the size model must not learn from what it made of them.
    features[kind] = np.where([x.from_target for x in run.recipe.plan_.outputs], 0, features[kind])
    return Intervals.fit(dataclasses.replace(errors, features=features), kind, seed, float(shrinkage))


def _has_offsets(run: Run) -> bool:
    return "offsets" in run.recipes or "log_offsets" in run.recipes


def _marking_familiar_rows(run: Run, job: Job) -> Run | None:
    """The run with what `are_familiar` reads, if that needs no other columns than predicting does."""
    time, group, data = job.structure.time, job.structure.group, job.data
    if job.has_test or not (time or group) or (group and not _has_offsets(run)):
        return None
    if time is None:
        return run
    if not {x.name for recipe in run.recipes.values() for x in recipe.plan_.inputs}.issuperset(time.columns):
        return None
    plan = _InPeriod(time.columns).fit(with_formats(data.X[list(time.columns)], data.formats)).plan_
    recipe = Recipe.fitted([], FitSettings(), dataclasses.replace(plan, dropped=()))
    return dataclasses.replace(run, recipes={**run.recipes, "in_period": recipe})


class _InPeriod(Transformer):
    """1 for a time before the end of training's. It is one column, or a year and its parts."""

    columns: Sequence[str]

    def edit(self, table: Table) -> Task[Edit]:
        time: Expr = Const(0.0)
        for name in self.columns:
            time = time * 100 + call("number", (yield from as_moment(table[name])))
        (end,) = yield stats.quantiles(time, [_END_OF_PERIOD])
        sentence = f"1 where {joined(self.columns)} is within the training period, for which intervals are narrower."
        flag = Output(coalesce(call("flag", time < end), 0), sentence, name="in_period")
        return Edit({name: [] for name in self.columns}, [flag])
