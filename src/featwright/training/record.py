"""Fills in a run's record (`report/run_record.py`), and collects its out-of-fold predictions."""

from __future__ import annotations

import importlib.metadata
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.leaks import Leak
from featwright.clock import interrupted, time_is_up
from featwright.discover import EFFORTS as SEARCHES
from featwright.expr.conversions import to_text
from featwright.expr.inputs import read_column
from featwright.fitting.training_table import as_column_names
from featwright.fitting.transformer import Transformer
from featwright.history.inference import link_sentence
from featwright.history.related import all_related
from featwright.models.ensemble import Blend
from featwright.models.evaluation import Predictions, bootstrap_intervals
from featwright.models.metrics import metrics_for
from featwright.models.validation import CVResult
from featwright.plan.history import event_inputs
from featwright.recipe import Recipe
from featwright.report.run_record import (
    ByMetric,
    CheckRecord,
    ClassScores,
    DataRecord,
    FeatureRecord,
    LeaderboardRow,
    LeakRecord,
    MemberRecord,
    ModelRecord,
    ProblemRecord,
    RelatedRecord,
    RunRecord,
    ScoreRecord,
    SetupRecord,
    SplitRecord,
    grouped_by,
)
from featwright.steps import Drop
from featwright.training.fallback import Verdict
from featwright.training.job import Job
from featwright.training.leaderboard import Leaderboard
from featwright.training.procedure import FittedModel, Selection
from featwright.training.scoring import Evaluation

_PACKAGES = ("featwright", "polars", "numpy", "scikit-learn", "lightgbm")


@dataclass(frozen=True)
class ReferenceScores:
    """What the run's test score is compared with."""

    full: Evaluation  # with discovery, whether or not that ships
    default: Evaluation | None  # with default preprocessing after the user's own steps
    raw: Evaluation | None  # with nothing but default preprocessing
    without_suspects: Evaluation | None
    easier_use: Predictions | None


def run_record(
    job: Job,
    verdict: Verdict,
    selection: Selection,
    fitted: FittedModel,
    leaks: Sequence[Leak],
    table_leaks: Sequence[Leak],
    references: ReferenceScores,
) -> RunRecord:
    data = job.data
    return RunRecord(
        problem=_problem(job),
        scores=_scores(job, verdict, references),
        checks=CheckRecord(
            suspected_leaks=[name for leak in (*leaks, *table_leaks) for name in leak.columns],
            leaks=[LeakRecord(list(leak.columns), leak.why, not leak.reaches(fitted.inputs)) for leak in leaks],
            suspected_keys=[name for leak in leaks for name in leak.columns if name in job.structure.keys],
            table_leaks=[LeakRecord(list(leak.columns), leak.why, False) for leak in table_leaks],
            test_drift=None,
        ),
        models=_models(selection, verdict.guessing_won),
        features=_features(job, verdict, selection, fitted, references),
        splits=split_record(job),
        data=DataRecord(
            fitted.rows,
            data.rows_in_table,
            data.rows_without_target,
            data.rows_without_weight,
            data.columns,
            data.digest,
            _related(job, fitted),
        ),
        setup=SetupRecord(
            job.options.effort, _cut_short(selection, references), data.problem.seed, _versions(selection)
        ),
    )


def split_record(job: Job) -> SplitRecord:
    time, group = job.structure.time, job.structure.group
    return SplitRecord(
        group=list(group.columns) if group else as_column_names(job.options.group or None) or None,
        time=list(time.columns) if time else as_column_names(job.options.time or None) or None,
        time_was_found=time is not None,
        group_was_found=group is not None,
        found_from_test=job.has_test,
        grouped_by=None if group is None else grouped_by(group),
        known_groups_get_offsets=bool(job.recurring_key),
        horizon=job.data.horizon.text if job.data.horizon else None,
    )


def _related(job: Job, fitted: FittedModel) -> list[RelatedRecord]:
    used = event_inputs(x for recipe in fitted.recipes.values() for x in recipe.plan_.attached)
    return [RelatedRecord(x.name, link_sentence(x), x.name in used) for x in all_related(job.data.related)]


def _problem(job: Job) -> ProblemRecord:
    target, loss = job.data.target, job.objective.problem.loss
    return ProblemRecord(
        task=target.task,
        task_was_found=job.options.task is None,
        target=target.name,
        labels=target.spellings,
        positive=target.spellings[target.positive] if target.task == "binary" else None,
        metric=job.objective.metric.name,
        quantile=loss.level if loss.name == "quantile" else None,
        tweedie_power=loss.power if loss.name == "tweedie" else None,
        weight=job.options.weight,
        exposure=job.options.exposure,
        monotone=dict(job.options.monotone or {}),
    )


def _scores(job: Job, verdict: Verdict, references: ReferenceScores) -> ScoreRecord:
    problem, scheme, predictions = job.objective.problem, verdict.winner.scheme, verdict.predictions
    bound = {name: predictions.bind(metric, problem) for name, metric in metrics_for(problem, predictions.y).items()}

    def scores_of(other: Evaluation | None) -> ByMetric | None:
        return other.predictions.scores(problem) if other else None

    return ScoreRecord(
        score=predictions.scores(problem),
        interval=bootstrap_intervals(bound, scheme.clusters[scheme.validation_rows], problem.seed, problem.outputs),
        scored_by=scheme.description,
        scored_rows=len(predictions.y),
        per_class=_per_class(predictions, job.data.target.spellings),
        predicted_to_observed=_predicted_to_observed(predictions)
        if problem.loss.log_link or job.options.exposure
        else None,
        baseline=verdict.winner.baseline().scores(problem),
        raw=scores_of(references.raw),
        with_discovery=scores_of(references.full if job.options.discover else None),
        easier_use=references.easier_use.scores(problem) if references.easier_use else None,
        forward=None,
        without_suspects=scores_of(references.without_suspects),
    )


def _predicted_to_observed(predictions: Predictions) -> float | None:
    predicted, observed = (np.average(y, weights=predictions.weights) for y in (predictions.y_pred, predictions.y))
    return float(predicted / observed) if observed else None


def _features(
    job: Job, verdict: Verdict, selection: Selection, fitted: FittedModel, references: ReferenceScores
) -> FeatureRecord:
    recipe, used, board = next(iter(fitted.recipes.values())), fitted.inputs, selection.board
    roles = job.data.roles
    used |= {*as_column_names(roles.exposure)}
    excluded = {name: why.value for name, why in roles.excluded.items()}
    excluded |= dict.fromkeys(as_column_names(roles.weight), "the weight")
    reasons, findings = _dropped_by_user(job.maker.own_steps, recipe) | excluded, recipe.plan_.findings
    return FeatureRecord(
        features=len(recipe.plan_.outputs),
        columns_used=len(used),
        columns_left_out={x: reasons.get(x, "nothing to learn from") for x in job.data.columns if x not in used},
        discovered=[f.feature for f in sorted(findings, key=lambda finding: -(finding.gain or 0)) if f.kept],
        rows_searched=min(fitted.rows, SEARCHES[board.effort.discovery].rows),
        features_helped=verdict.winner is references.full if references.default and job.options.discover else None,
        recipe_was_discovered=job.recipe_was_discovered,
    )


def _dropped_by_user(own_steps: Sequence[Transformer], recipe: Recipe) -> dict[str, str]:
    """The columns that the user's own steps drop. Discovery adds Drop steps too, which list their columns by name."""
    automatic = _named_in_drops(recipe.steps) - _named_in_drops(own_steps)
    own = _step_names(own_steps)
    return {x.column: f"by your {x.step}" for x in recipe.plan_.dropped if x.step in own and x.column not in automatic}


def _step_names(steps: Sequence[Transformer]) -> set[str]:
    return {type(step).__name__ for step in steps}.union(
        *(_step_names(x.steps) for x in steps if isinstance(x, Recipe))
    )


def _named_in_drops(steps: Sequence[Transformer]) -> set[str]:
    named = {name for step in steps if isinstance(step, Drop) for name in step.changes() or ()}
    return named.union(*(_named_in_drops(step.steps) for step in steps if isinstance(step, Recipe)))


def _cut_short(selection: Selection, references: ReferenceScores) -> str | None:
    if interrupted():
        return "Ctrl-C"
    cut_short = any(other.board.cut_short for other in [selection, *references.full.selections])
    return "the time limit" if cut_short or (not references.raw and time_is_up()) else None


def _versions(selection: Selection) -> dict[str, str]:
    versions = {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}
    used = {"xgboost", "catboost"} & {result.config.family.name for result in selection.board.results}
    # From the module, as XGBoost's distribution has two names.
    return versions | {name: importlib.import_module(name).__version__ for name in sorted(used)}


def _models(selection: Selection, guessing_won: bool) -> ModelRecord:
    leaderboard, families = _leaderboard(selection), [member.config.family for member in selection.members]
    return ModelRecord(
        model=next(row.model for row in leaderboard if row.chosen),
        members=[
            MemberRecord(family.name, family.title, weight, member.config.features, _settings(member))
            for family, member, weight in zip(families, selection.members, selection.blend.weights, strict=True)
        ],
        threshold=selection.decision.threshold,
        leaderboard=leaderboard,
        guessing_won=guessing_won,
        rows_compared=len(selection.board.all_rows),
    )


def _settings(result: CVResult) -> dict[str, Any]:
    """An estimator's setting may be any object."""
    settings = result.config.settings.items()
    plain = {k: v if isinstance(v, bool | int | str | None) or _is_finite(v) else repr(v) for k, v in settings}
    return plain | ({} if result.config.shift is None else {"log_scale": True})


def _is_finite(value: Any) -> bool:
    return isinstance(value, float) and bool(np.isfinite(value))


def _per_class(predictions: Predictions, labels: Sequence[Any]) -> list[ClassScores]:
    scores: Sequence[Mapping[str, Any]] = predictions.per_class()
    return [ClassScores(label, **of_class) for label, of_class in zip(labels, scores, strict=True)]


def _leaderboard(selection: Selection) -> list[LeaderboardRow]:
    """Each family's best, and the blends: best first, and last those that have no score."""
    board, method, objective = selection.board, selection.blend.method, selection.board.objective
    rows = []
    for result in board.best_of_each():
        family = result.config.family
        notes = [f"trained on a sample of {result.config.rows:,} rows"] * result.sampled
        rows.append(
            replace(
                _scored_row(board, family.name, family.title, result.y_pred),
                chosen=method == "single" and result is selection.members[0],
                training=objective.predictions(*result.training).score(objective.metric, objective.problem),
                tried=sum(other.config.family is family for other in board.results),
                settings=_settings(result),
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
    names = [member.config.family.name for member in members]
    return {
        f"{name} #{names[: i + 1].count(name)}" if names.count(name) > 1 else name: round(weight, 3)
        for i, (name, weight) in enumerate(zip(names, blend.weights, strict=True))
    }


def _scored_row(board: Leaderboard, name: str, title: str, y_pred: np.ndarray) -> LeaderboardRow:
    metric, problem = board.objective.metric, board.objective.problem
    predictions = board.rows.predictions(y_pred)
    return LeaderboardRow(
        name,
        title,
        score=predictions.score(metric, problem),
        folds=[predictions.part(board.fold == fold).score(metric, problem) for fold in range(len(board.splits))],
        scores=predictions.scores(problem),
        per_class=_per_class(predictions, board.maker.data.target.spellings),
    )


def out_of_fold(verdict: Verdict, selection: Selection) -> pl.DataFrame:
    """For each model, and for the whole procedure as `honest`: the row's position, its fold and its prediction."""
    board, data, scheme = selection.board, selection.board.maker.data, verdict.winner.scheme
    names = [f"p_{to_text(label)}" for label in data.target.spellings] or ["prediction"]
    models = {result.config.family.name: result.y_pred for result in board.best_of_each()}
    models |= {blended.blend.method: blended.y_pred for _, blended in board.blends}

    def in_target_units(y_pred: np.ndarray, X: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
        exposure = data.roles.exposure
        return y_pred * read_column(X.get_column(exposure), "number")[0].to_numpy()[rows] if exposure else y_pred

    models = {name: in_target_units(y_pred, data.X, board.validation_rows) for name, y_pred in models.items()}
    parts = [(name, data.positions[board.validation_rows], board.fold, y_pred) for name, y_pred in models.items()]
    sizes = [len(split.validation) for split in scheme.splits]
    rows = data.positions[scheme.validation_rows] if scheme.X is data.X else scheme.validation_rows
    y_pred = in_target_units(verdict.predictions.y_pred, scheme.X, scheme.validation_rows)
    parts.insert(0, ("honest", rows, np.repeat(np.arange(len(sizes)), sizes), y_pred))
    return pl.concat(
        pl.DataFrame(
            {"model": name, "row": rows, "fold": fold} | dict(zip(names, y_pred.reshape(len(rows), -1).T, strict=True))
        ).sort("row")
        for name, rows, fold, y_pred in parts
    )
