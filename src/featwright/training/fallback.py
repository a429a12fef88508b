"""What ships is never known to be worse: discovered features give way to default ones, and a model to guessing."""

from __future__ import annotations

from collections.abc import Sequence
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


def choose(full: Evaluation, simpler: Sequence[Evaluation | None]) -> Verdict:
    """`simpler` is the same procedure with fewer and fewer features. One that is left with none can't ship."""
    procedure, objective = full.procedure, full.procedure.objective
    options = [full, *(x for x in simpler if x and x is not full and x.model.has_features)]
    winner = options[_best([x.predictions for x in options], objective)]
    verdict = Verdict(winner, _chosen_out_of_fold(options) if options[1:] else full.predictions)
    baseline, own = full.baseline(), verdict.predictions
    may_guess = any(entry.family.name == "baseline" and not entry.barred for entry in procedure.entries)
    is_worse = objective.smooth_error(*_scored(baseline)) < objective.smooth_error(*_scored(own))
    if may_guess and is_worse and _best([baseline, own], objective) == 0:
        return Verdict(options[-1], baseline, guessing_won=True)
    return verdict


def _best(candidates: Sequence[Predictions], objective: Objective) -> int:
    """Its position. Of equals, the first."""
    errors = [objective.error(*_scored(x)) for x in candidates]
    return errors.index(min(errors))


def _scored(predictions: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    return predictions.y, predictions.y_pred, predictions.weights


def _chosen_out_of_fold(options: Sequence[Evaluation]) -> Predictions:
    """Taking the best of several scores would be optimistic, so no row has a say in which prediction it gets."""
    full, objective, candidates = options[0], options[0].procedure.objective, [x.predictions for x in options]
    clusters = np.unique(full.scheme.clusters[full.scheme.validation_rows], return_inverse=True)[1]
    part = np.random.default_rng(objective.problem.seed).permutation(clusters.max() + 1)[clusters] % _PARTS
    if not part.any():  # all rows are of one group, so no others can choose for them
        return full.predictions
    prefers = np.array([_best([x.part(part != i) for x in candidates], objective) for i in np.unique(part)])
    return Predictions.joined(candidates).part(np.arange(len(part)) + len(part) * prefers[part])
