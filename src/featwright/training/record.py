"""What a run says about itself: metrics.json, and the out-of-fold predictions."""

from __future__ import annotations

import importlib.metadata
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.clock import interrupted, time_is_up
from featwright.discover.search import EFFORTS as SEARCHES
from featwright.expr.conversions import to_text
from featwright.fitting.transformer import Transformer
from featwright.models import FeatureKind
from featwright.models.ensemble import Blend
from featwright.models.evaluation import Predictions
from featwright.models.validation import CVResult
from featwright.plan import Plan
from featwright.recipe import Recipe
from featwright.steps import Drop
from featwright.training.job import Job
from featwright.training.leaderboard import Leaderboard
from featwright.training.procedure import Choice
from featwright.training.scoring import Scored

_PACKAGES = ("featwright", "polars", "numpy", "scikit-learn", "lightgbm", "optuna")
_BLEND_TITLES = {"vote": "a vote of", "stack": "a stack of"}


@dataclass(frozen=True)
class ReferenceScores:
    """Scores that put the honest one in its place."""

    without_suspects: Scored | None
    raw: Scored | None
    forward: Scored | None


def metrics(
    job: Job, scored: Scored, choice: Choice, recipes: Mapping[FeatureKind, Recipe], beside: ReferenceScores
) -> dict[str, Any]:
    data, problem, options = job.maker.data, job.objective.problem, job.maker.options
    used = {x.name for recipe in recipes.values() for x in recipe.plan_.inputs}
    plan, board = next(iter(recipes.values())).plan_, _leaderboard(choice)
    boards = [choice.board, *(other.board for other in scored.choices)]
    cut_short = any(other.hurried for other in boards) or (not beside.raw and time_is_up())
    why = _dropped_by(job.maker.own_steps, plan) | data.unused
    left_out = {name: why.get(name, "nothing to learn from") for name in data.X.columns if name not in used}
    return {
        "task": problem.task,
        "task_was_found": options.task is None,
        "target": data.target.name,
        "labels": data.target.spellings,
        "positive": data.target.spellings[problem.positive] if problem.task == "binary" else None,
        "metric": job.objective.metric.name,
        **scored.record(),
        "per_class": _per_class(scored.predictions, data.target.spellings),
        "baseline": scored.baseline().scores(problem),
        "raw": beside.raw and beside.raw.predictions.scores(problem),
        "forward": beside.forward and {"date": job.date, **beside.forward.record()},
        "suspected_leaks": [name for leak in job.leaks for name in leak.columns],
        "leaks": [
            {"columns": list(leak.columns), "why": leak.why, "left_out": not leak.reaches(used)} for leak in job.leaks
        ],
        "without_suspects": beside.without_suspects and beside.without_suspects.predictions.scores(problem),
        "model": next(row["model"] for row in board if row["chosen"]),
        "members": _members(choice.members, choice.blend),
        "threshold": choice.decision.threshold,
        "leaderboard": board,
        "group": options.group,
        "time": options.time,
        "time_was_found": job.time_was_found,
        "group_was_found": job.group_was_found,
        "effort": options.effort,
        "cut_short": "Ctrl-C" if interrupted() else "the time limit" if cut_short else None,
        "rows": len(data.y),
        "rows_in_table": data.rows_in_table,
        "rows_searched": min(len(choice.board.rows), SEARCHES[choice.board.effort.discovery].rows),
        "rows_compared": len(choice.board.rows),
        "rows_without_target": data.rows_without_target,
        "columns": data.X.columns,
        "columns_used": len(used),
        "columns_left_out": left_out,
        "features": len(plan.outputs),
        "discovered": [f.feature for f in sorted(plan.findings, key=lambda finding: -(finding.gain or 0)) if f.kept],
        "features_helped": beside.raw and _error(job, scored) < _error(job, beside.raw),
        "recipe_was_discovered": job.recipe_was_discovered,
        "data_hash": data.digest,
        "seed": problem.seed,
        "versions": _versions(choice),
    }


def _dropped_by(own_steps: Sequence[Transformer], plan: Plan) -> dict[str, str]:
    """Making the columns usable ends in a Drop too, which has a reason of its own."""
    reasons = {Drop.why, *(step.why for step in own_steps if isinstance(step, Drop))}
    return {x.column: f"by your {x.step}" for x in plan.dropped if x.step != Drop.__name__ or x.why in reasons}


def _error(job: Job, scored: Scored) -> float:
    metric = job.objective.metric
    return (scored.predictions.score(metric, job.objective.problem) or 0) * (-1 if metric.higher_is_better else 1)


def _versions(choice: Choice) -> dict[str, str]:
    versions = {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}
    if any(tried.candidate.family.name == "xgboost" for tried in choice.board.tried):
        versions["xgboost"] = importlib.import_module("xgboost").__version__  # its distribution has two names
    return versions


def _members(members: Sequence[CVResult], blend: Blend) -> list[dict[str, Any]]:
    return [
        {"model": member.candidate.family.name, "title": member.candidate.family.title, "weight": weight}
        | {"features": member.candidate.family.features, "settings": _settings(member)}
        for member, weight in zip(members, blend.weights, strict=True)
    ]


def _settings(tried: CVResult) -> dict[str, Any]:
    """An estimator's setting may be any object."""
    settings = tried.candidate.settings.items()
    plain = {k: v if isinstance(v, bool | int | str | None) or _is_finite(v) else repr(v) for k, v in settings}
    return plain | ({} if tried.candidate.shift is None else {"log_scale": True})


def _is_finite(value: Any) -> bool:
    return isinstance(value, float) and bool(np.isfinite(value))


def _per_class(said: Predictions, labels: Sequence[Any]) -> list[dict[str, Any]]:
    return [{"label": label, **scores} for label, scores in zip(labels, said.per_class(), strict=True)]


def _leaderboard(choice: Choice) -> list[dict[str, Any]]:
    """Each family's best, and the blends: best first, and last those that have no score."""
    board, method, objective = choice.board, choice.blend.method, choice.board.objective
    rows: list[dict[str, Any]] = []
    for tried in board.best_of_each():
        family = tried.candidate.family
        notes = [f"learnt from a sample of {tried.candidate.rows:,} rows"] * tried.sampled
        rows.append(
            _row(board, family.name, family.title, tried.y_pred)
            | {
                "chosen": method == "single" and tried is choice.members[0],
                "training": objective.predictions(*tried.training).score(objective.metric, objective.problem),
                "tried": sum(other.candidate.family is family for other in board.tried),
                "settings": _settings(tried),
                "note": "; ".join(filter(None, [*notes, board.barred.get(family.name)])),
            }
        )
    for members, blended in board.blends:
        name, weights = blended.blend.method, dict[str, float]()
        for member, weight in zip(members, blended.blend.weights, strict=True):
            weights[member.candidate.family.name] = round(weights.get(member.candidate.family.name, 0) + weight, 3)
        title = f"{_BLEND_TITLES[name]} {len(members)} models"
        rows.append(_row(board, name, title, blended.y_pred) | {"chosen": name == method, "settings": weights})
    sign = -1 if objective.metric.higher_is_better else 1
    rows.sort(key=lambda row: (row["score"] is None, sign * (row["score"] or 0), not row["chosen"]))
    absent = {name: why for name, why in board.notes.items() if all(name != row["model"] for row in rows)}
    return rows + [_row(board, name, board.titles[name], None) | {"note": why} for name, why in absent.items()]


def _row(board: Leaderboard, name: str, title: str, held: np.ndarray | None) -> dict[str, Any]:
    row: dict[str, Any] = {"model": name, "title": title, "chosen": False, "score": None, "training": None}
    row |= {"folds": [], "scores": {}, "per_class": [], "tried": 0, "settings": {}, "note": ""}
    if held is None:
        return row
    metric, problem, said = (
        board.objective.metric,
        board.objective.problem,
        board.objective.predictions(board.truth, held),
    )
    return row | {
        "score": said.score(metric, problem),
        "folds": [said.part(board.fold == fold).score(metric, problem) for fold in range(len(board.splits))],
        "scores": said.scores(problem),
        "per_class": _per_class(said, board.maker.data.target.spellings),
    }


def out_of_fold(scored: Scored, choice: Choice) -> pl.DataFrame:
    """For each model, and for the whole procedure as `honest`: the row's position, its fold and its prediction."""
    board, data = choice.board, choice.board.maker.data
    names = [f"p_{to_text(label)}" for label in data.target.spellings] or ["prediction"]
    models = {tried.candidate.family.name: tried.y_pred for tried in board.best_of_each()}
    models |= {blended.blend.method: blended.y_pred for _, blended in board.blends}
    parts = [(name, data.positions[board.validation_rows], board.fold, held) for name, held in models.items()]
    sizes = [len(split.validation) for split in scored.trials.splits]
    rows = data.positions[scored.validation_rows] if scored.trials.X is data.X else scored.validation_rows
    parts.insert(0, ("honest", rows, np.repeat(np.arange(len(sizes)), sizes), scored.predictions.predicted))
    return pl.concat(
        pl.DataFrame(
            {"model": name, "row": rows, "fold": fold} | dict(zip(names, held.reshape(len(rows), -1).T, strict=True))
        ).sort("row")
        for name, rows, fold, held in parts
    )
