"""A regression's prediction intervals, from the errors that training has already measured."""

from __future__ import annotations

import numpy as np

from featwright.errors import without_notices
from featwright.models.base import matrix
from featwright.models.intervals import Errors, Intervals
from featwright.sampling import stratified_sample
from featwright.training.fallback import Verdict
from featwright.training.procedure import FittedModel, Selection

_MAX_ROWS = 8_000  # of the test rows, and again of the leaderboard's


def fit_intervals(verdict: Verdict, selection: Selection, fitted: FittedModel) -> Intervals | None:
    """The errors behind the test score set the coverage. The leaderboard's add rows for the model of their size."""
    scheme, board, tested = verdict.winner.scheme, selection.board, verdict.predictions
    problem, kind = board.objective.problem, next(iter(fitted.features))
    if problem.classes:
        return None
    is_within = scheme.X is board.maker.data.X  # not so for a validation table
    own, extra = (
        stratified_sample(np.flatnonzero(usable), _MAX_ROWS, None, problem.seed)
        for usable in (np.ones(len(tested.y)), ~np.isin(board.validation_rows, scheme.validation_rows) & is_within)
    )
    rows = np.append(scheme.validation_rows[own], board.validation_rows[extra])
    y_pred = np.append(tested.predicted[own], selection.blend.of([x.y_pred for x in selection.members])[extra])
    with without_notices():
        features = {name: matrix(recipe.transform(scheme.X[rows])) for name, recipe in fitted.recipes.items()}
    exposure = features["exposure"][:, 0] if "exposure" in features else np.ones(len(rows))
    y_true, y_pred, weights = scheme.y[rows] * exposure, y_pred * exposure, np.zeros(len(rows))  # totals, not rates
    weights[: len(own)] = 1 if tested.weights is None else tested.weights[own] / exposure[: len(own)]

    refitted = fitted.ensemble.predict({name: X[: len(own)] for name, X in features.items() if "offsets" not in name})
    unseen = 1 - np.mean([len(split.train) for split in scheme.splits]) / len(board.maker.data.y)
    shrinkage = _shrinkage((y_true - y_pred)[: len(own)], y_true[: len(own)] - refitted, unseen)
    # The final recipe has seen these rows' targets, so the size model must not learn from what it made of them.
    from_target = np.flatnonzero([x.from_target for x in fitted.recipes[kind].plan_.outputs])
    features[kind] = np.where(np.isin(np.arange(features[kind].shape[1]), from_target), 0, features[kind])
    errors = Errors(features, y_true, y_pred, weights, scheme.clusters[rows])
    return Intervals.fit(errors, kind, problem.seed, shrinkage)


def _shrinkage(test_errors: np.ndarray, training_errors: np.ndarray, unseen: float) -> float:
    """How much smaller the final model's errors are, for also learning from the share of rows that were `unseen`.

    Half of the difference between the squared test and training errors is variance, which falls as 1 / rows.
    """
    test, training = np.abs(test_errors).mean(), np.abs(training_errors).mean()
    return float(np.sqrt(1 - unseen * (1 - (training / test) ** 2) / 2)) if training < test else 1.0
