"""Fills in a run's record (`report/run_record.py`), and collects its out-of-fold predictions."""

from __future__ import annotations

import importlib.metadata
import platform
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from featwright.clock import interrupted, time_is_up
from featwright.discover.search import EFFORTS as SEARCHES
from featwright.expr.conversions import to_text
from featwright.fitting.training_table import as_column_names
from featwright.fitting.transformer import Transformer
from featwright.models import FeatureKind
from featwright.models.ensemble import Blend
from featwright.models.evaluation import Predictions
from featwright.models.validation import CVResult
from featwright.recipe import Recipe
from featwright.report.run_record import (
    ByMetric,
    CheckRecord,
    ClassScores,
    DataRecord,
    FeatureRecord,
    ForwardEstimate,
    LeaderboardRow,
    LeakRecord,
    MemberRecord,
    ModelRecord,
    ProblemRecord,
    RunRecord,
    ScoreRecord,
    SetupRecord,
    SplitRecord,
)
from featwright.steps import Drop
from featwright.training.job import Job
from featwright.training.leaderboard import Leaderboard
from featwright.training.procedure import Choice
from featwright.training.scoring import Scored

_PACKAGES = ("featwright", "polars", "numpy", "scikit-learn", "lightgbm", "optuna")


@dataclass(frozen=True)
class ReferenceScores:
    """Other procedures' scores, which the run's test score is compared with."""

    without_suspects: Scored | None
    raw: Scored | None
    forward: Scored | None


def metrics(*arguments: Any) -> dict[str, Any]:
    return run_record(*arguments).to_data()


def run_record(
    job: Job, scored: Scored, choice: Choice, recipes: Mapping[FeatureKind, Recipe], references: ReferenceScores
) -> RunRecord:
    data, options = job.maker.data, job.maker.options
    used = {x.name for recipe in recipes.values() for x in recipe.plan_.inputs}
    return RunRecord(
        problem=_problem(job),
        scores=_scores(job, scored, references),
        checks=CheckRecord(
            suspected_leaks=[name for leak in job.leaks for name in leak.columns],
            leaks=[LeakRecord(list(leak.columns), leak.why, not leak.reaches(used)) for leak in job.leaks],
            test_drift=None,
        ),
        models=_models(choice),
        features=_features(job, scored, choice, next(iter(recipes.values())), used, references.raw),
        splits=SplitRecord(
            group=as_column_names(options.group) or None,
            time=as_column_names(options.time) or None,
            time_was_found=job.time_was_found,
            group_was_found=job.group_was_found,
        ),
        data=DataRecord(len(data.y), data.rows_in_table, data.rows_without_target, data.X.columns, data.digest),
        setup=SetupRecord(
            options.effort, _cut_short(scored, choice, references), job.objective.problem.seed, _versions(choice)
        ),
    )


def _problem(job: Job) -> ProblemRecord:
    target = job.maker.data.target
    return ProblemRecord(
        task=target.task,
        task_was_found=job.maker.options.task is None,
        target=target.name,
        labels=target.spellings,
        positive=target.spellings[target.positive] if target.task == "binary" else None,
        metric=job.objective.metric.name,
    )


def _scores(job: Job, scored: Scored, references: ReferenceScores) -> ScoreRecord:
    problem = job.objective.problem

    def scores_of(other: Scored | None) -> ByMetric | None:
        return other.predictions.scores(problem) if other else None

    return ScoreRecord(
        **scored.record(),
        per_class=_per_class(scored.predictions, job.maker.data.target.spellings),
        baseline=scored.baseline().scores(problem),
        raw=scores_of(references.raw),
        forward=ForwardEstimate(**references.forward.record(), date=str(job.date)) if references.forward else None,
        without_suspects=scores_of(references.without_suspects),
    )


def _features(
    job: Job, scored: Scored, choice: Choice, recipe: Recipe, used: Collection[str], raw: Scored | None
) -> FeatureRecord:
    data, plan = job.maker.data, recipe.plan_
    reasons = _dropped_by_user(job.maker.own_steps, recipe) | data.unused
    return FeatureRecord(
        features=len(plan.outputs),
        columns_used=len(used),
        columns_left_out={
            name: reasons.get(name, "nothing to learn from") for name in data.X.columns if name not in used
        },
        discovered=[f.feature for f in sorted(plan.findings, key=lambda finding: -(finding.gain or 0)) if f.kept],
        rows_searched=min(len(choice.board.rows), SEARCHES[choice.board.effort.discovery].rows),
        features_helped=_error(job, scored) < _error(job, raw) if raw else None,
        recipe_was_discovered=job.recipe_was_discovered,
    )


def _dropped_by_user(own_steps: Sequence[Transformer], recipe: Recipe) -> dict[str, str]:
    """The columns that the user's own steps drop. Discovery adds Drop steps too, which list their columns by name."""
    automatic = _named_in_drops(recipe.steps) - _named_in_drops(own_steps)
    return {x.column: f"by your {x.step}" for x in recipe.plan_.dropped if x.column not in automatic}


def _named_in_drops(steps: Sequence[Transformer]) -> set[str]:
    named = {name for step in steps if isinstance(step, Drop) for name in step.changes() or ()}
    return named.union(*(_named_in_drops(step.steps) for step in steps if isinstance(step, Recipe)))


def _cut_short(scored: Scored, choice: Choice, references: ReferenceScores) -> str | None:
    if interrupted():
        return "Ctrl-C"
    hurried = any(other.board.hurried for other in [choice, *scored.choices])
    return "the time limit" if hurried or (not references.raw and time_is_up()) else None


def _error(job: Job, scored: Scored) -> float:
    metric = job.objective.metric
    return (scored.predictions.score(metric, job.objective.problem) or 0) * (-1 if metric.higher_is_better else 1)


def _versions(choice: Choice) -> dict[str, str]:
    versions = {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}
    if any(tried.candidate.family.name == "xgboost" for tried in choice.board.tried):
        versions["xgboost"] = importlib.import_module("xgboost").__version__  # its distribution has two names
    return versions


def _models(choice: Choice) -> ModelRecord:
    leaderboard, families = _leaderboard(choice), [member.candidate.family for member in choice.members]
    return ModelRecord(
        model=next(row.model for row in leaderboard if row.chosen),
        members=[
            MemberRecord(family.name, family.title, weight, family.features, _settings(member))
            for family, member, weight in zip(families, choice.members, choice.blend.weights, strict=True)
        ],
        threshold=choice.decision.threshold,
        leaderboard=leaderboard,
        rows_compared=len(choice.board.rows),
    )


def _settings(tried: CVResult) -> dict[str, Any]:
    """An estimator's setting may be any object."""
    settings = tried.candidate.settings.items()
    plain = {k: v if isinstance(v, bool | int | str | None) or _is_finite(v) else repr(v) for k, v in settings}
    return plain | ({} if tried.candidate.shift is None else {"log_scale": True})


def _is_finite(value: Any) -> bool:
    return isinstance(value, float) and bool(np.isfinite(value))


def _per_class(predictions: Predictions, labels: Sequence[Any]) -> list[ClassScores]:
    scores: Sequence[Mapping[str, Any]] = predictions.per_class()
    return [ClassScores(label, **of_class) for label, of_class in zip(labels, scores, strict=True)]


def _leaderboard(choice: Choice) -> list[LeaderboardRow]:
    """Each family's best, and the blends: best first, and last those that have no score."""
    board, method, objective = choice.board, choice.blend.method, choice.board.objective
    rows = []
    for tried in board.best_of_each():
        family = tried.candidate.family
        notes = [f"trained on a sample of {tried.candidate.rows:,} rows"] * tried.sampled
        rows.append(
            replace(
                _scored_row(board, family.name, family.title, tried.y_pred),
                chosen=method == "single" and tried is choice.members[0],
                training=objective.predictions(*tried.training).score(objective.metric, objective.problem),
                tried=sum(other.candidate.family is family for other in board.tried),
                settings=_settings(tried),
                note="; ".join(filter(None, [*notes, board.barred.get(family.name)])),
            )
        )
    for members, blended in board.blends:
        name = blended.blend.method
        row = _scored_row(board, name, f"a {name} of {len(members)} models", blended.y_pred)
        rows.append(replace(row, chosen=name == method, settings=_weights(members, blended.blend)))
    sign = -1 if objective.metric.higher_is_better else 1
    rows.sort(key=lambda row: (row.score is None, sign * (row.score or 0), not row.chosen))
    absent = {name: note for name, note in board.notes.items() if all(name != row.model for row in rows)}
    return rows + [LeaderboardRow(name, board.titles[name], note=note) for name, note in absent.items()]


def _weights(members: Sequence[CVResult], blend: Blend) -> dict[str, float]:
    """Each member's weight. Members of one family are numbered."""
    names = [member.candidate.family.name for member in members]
    return {
        f"{name} #{names[: i + 1].count(name)}" if names.count(name) > 1 else name: round(weight, 3)
        for i, (name, weight) in enumerate(zip(names, blend.weights, strict=True))
    }


def _scored_row(board: Leaderboard, name: str, title: str, y_pred: np.ndarray) -> LeaderboardRow:
    metric, problem = board.objective.metric, board.objective.problem
    predictions = board.objective.predictions(board.truth, y_pred)
    return LeaderboardRow(
        name,
        title,
        score=predictions.score(metric, problem),
        folds=[predictions.part(board.fold == fold).score(metric, problem) for fold in range(len(board.splits))],
        scores=predictions.scores(problem),
        per_class=_per_class(predictions, board.maker.data.target.spellings),
    )


def out_of_fold(scored: Scored, choice: Choice) -> pl.DataFrame:
    """For each model, and for the whole procedure as `honest`: the row's position, its fold and its prediction."""
    board, data = choice.board, choice.board.maker.data
    names = [f"p_{to_text(label)}" for label in data.target.spellings] or ["prediction"]
    models = {tried.candidate.family.name: tried.y_pred for tried in board.best_of_each()}
    models |= {blended.blend.method: blended.y_pred for _, blended in board.blends}
    parts = [(name, data.positions[board.validation_rows], board.fold, y_pred) for name, y_pred in models.items()]
    sizes = [len(split.validation) for split in scored.trials.splits]
    rows = data.positions[scored.validation_rows] if scored.trials.X is data.X else scored.validation_rows
    parts.insert(0, ("honest", rows, np.repeat(np.arange(len(sizes)), sizes), scored.predictions.predicted))
    return pl.concat(
        pl.DataFrame(
            {"model": name, "row": rows, "fold": fold} | dict(zip(names, y_pred.reshape(len(rows), -1).T, strict=True))
        ).sort("row")
        for name, rows, fold, y_pred in parts
    )
