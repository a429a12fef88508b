"""What ships is never known to be worse: discovered features give way to default ones, and a model to guessing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featwright.models.evaluation import Objective, Predictions
from featwright.training.scoring import Evaluation

_PARTS = 10  # of the test rows, each of which is scored by what the others prefer


@dataclass(frozen=True)
class Verdict:
    winner: Evaluation
    predictions: Predictions  # behind the test score, which accounts for the choice
    guessing_won: bool = False


def choose(full: Evaluation, default: Evaluation | None) -> Verdict:
    """`default` is the same procedure with default preprocessing in place of discovery."""
    procedure, verdict = full.procedure, Verdict(full, full.predictions)
    objective = procedure.objective
    if default is not None and default is not full:
        winner = default if _is_better(default.predictions, full.predictions, objective) else full
        verdict = Verdict(winner, _chosen_out_of_fold(full, default))
    baseline, own = full.baseline(), verdict.predictions
    may_guess = any(entry.family.name == "baseline" and not entry.barred for entry in procedure.entries)
    is_worse = objective.smooth_error(*_scored(baseline)) < objective.smooth_error(*_scored(own))
    if may_guess and is_worse and not _is_better(own, baseline, objective):
        return Verdict(default or full, baseline, guessing_won=True)
    return verdict


def _is_better(a: Predictions, b: Predictions, objective: Objective) -> bool:
    return objective.error(*_scored(a)) < objective.error(*_scored(b))


def _scored(predictions: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    return predictions.y, predictions.predicted, predictions.weights


def _chosen_out_of_fold(full: Evaluation, default: Evaluation) -> Predictions:
    """Taking the better of two scores would be optimistic, so no row has a say in which prediction it gets."""
    a, b, objective = full.predictions, default.predictions, full.procedure.objective
    clusters = np.unique(full.scheme.clusters[full.scheme.validation_rows], return_inverse=True)[1]
    part = np.random.default_rng(objective.problem.seed).permutation(clusters.max() + 1)[clusters] % _PARTS
    if not part.any():  # all rows are of one group, so no others can choose for them
        return a
    prefers = np.array([_is_better(b.part(part != i), a.part(part != i), objective) for i in np.unique(part)])
    takes_default = prefers[part]
    return Predictions.joined([a, b]).part(np.arange(len(part)) + len(part) * takes_default)
