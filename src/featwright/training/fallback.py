"""What ships is never known to be worse: discovered features give way to default ones, and a model to guessing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featwright.models.evaluation import Predictions
from featwright.training.scoring import Evaluation


@dataclass(frozen=True)
class Verdict:
    winner: Evaluation
    predictions: Predictions  # behind the test score, which accounts for the choice
    guessing_won: bool = False


def choose(full: Evaluation, simpler: Sequence[Evaluation | None]) -> Verdict:
    """`simpler` is the same procedure with fewer and fewer features. One that is left with none can't ship."""
    procedure, rows = full.procedure, full.rows
    options = [full, *(x for x in simpler if x and x is not full and x.selections[-1].has_features)]
    candidates = [x.predictions.y_pred for x in options]
    own = Predictions.joined([x.predictions for x in options]).part(
        np.arange(len(rows.y)) + len(rows.y) * rows.best_for_each_row(candidates)
    )
    baseline = full.baseline()
    may_guess = any(entry.family.name == "baseline" and not entry.barred for entry in procedure.entries)
    is_worse = rows.smooth_error(baseline.y_pred) < rows.smooth_error(own.y_pred)
    winner = options[rows.best(candidates)]
    guesses = [member.config.family.name for member in winner.selections[-1].members] == ["baseline"]
    if guesses or (may_guess and is_worse and rows.best([baseline.y_pred, own.y_pred]) == 0):
        return Verdict(options[-1], baseline, guessing_won=True)
    return Verdict(winner, own)
