"""Test scores, from predictions for rows that had no say in the features, the models or their blend."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featwright.clock import share_of_time, time_is_up
from featwright.errors import DataError
from featwright.models import Dataset
from featwright.models.base import weights_of
from featwright.models.cross_fitting import ValidationRows
from featwright.models.dense import Baseline
from featwright.models.evaluation import Predictions
from featwright.training.features import FeatureMaker
from featwright.training.procedure import FittedModel, Procedure, Selection
from featwright.training.scheme import ValidationScheme

_PARTS = 10  # of the test rows, for cross-fitting the choice between discovered and default features


@dataclass(frozen=True)
class Evaluation:
    """A procedure's predictions for rows that it never saw."""

    procedure: Procedure
    scheme: ValidationScheme  # with the splits that there was time for
    selections: Sequence[Selection]  # one for each split
    predictions: Predictions
    rows: ValidationRows
    model: FittedModel | None = None  # of the last split, if the selection was refitted for it

    def baseline(self) -> Predictions:
        """Those of always predicting the mean, or the classes' shares."""
        data, problem = self.procedure.maker.data, self.procedure.objective.problem
        parts = []
        for split in self.scheme.splits:
            model = Baseline().fit(Dataset(np.empty(0), data.y[split.train], data.weights_of(split.train)), problem, {})
            parts.append(model.predict(np.empty((len(split.validation), 0))))
        y_pred = np.concatenate(parts)
        return Predictions(
            self.predictions.y, y_pred, y_pred.argmax(axis=1) if problem.classes else None, self.predictions.weights
        )

    def with_features(self, maker: FeatureMaker, stage: str, same_models: bool) -> Evaluation | None:
        """The same rows, predicted from other features. None if that fails, or if the time runs out."""
        if time_is_up():
            return None
        procedure = dataclasses.replace(self.procedure, maker=maker)
        try:
            other = evaluate(procedure, self.scheme, stage, self.selections if same_models else ())
        except DataError:  # no column is left, the user's estimator needs their steps, or no model had time to start
            return None
        is_complete = len(other.scheme.splits) == len(self.scheme.splits)
        return other if is_complete and not any(x.board.cut_short for x in other.selections) else None


def evaluate(procedure: Procedure, scheme: ValidationScheme, stage: str, like: Sequence[Selection] = ()) -> Evaluation:
    """With `like`, each split keeps to the models of an earlier selection.

    The models are compared on the scheme's own splits, and the score is cross-fitted, unless the splits are too large
    for that or the user has set rows aside for validation.
    """
    data = procedure.maker.data
    procedure.progress.stage(stage)
    is_large = any(len(split.train) > procedure.effort.rows for split in scheme.splits)
    if is_large or procedure.maker.options.validation is not None:
        return _nested(procedure, scheme, like)
    selection = procedure.select(scheme.splits, like[-1] if like else None)
    board = selection.board
    selections = [dataclasses.replace(selection, features=found) for found in board.features]
    return Evaluation(procedure, scheme.latest(len(selections), data), selections, selection.predictions, board.rows)


def _nested(procedure: Procedure, scheme: ValidationScheme, like: Sequence[Selection]) -> Evaluation:
    """For each split, the latest first: select within its training rows, refit on them, and predict the others."""
    data, parts, selections, latest = procedure.maker.data, [], [], None
    for position, split in reversed(list(enumerate(scheme.splits))):
        with share_of_time(1 / (position + 1)):
            with share_of_time(0.55):
                selections.append(procedure.select_within(split.train, like[position] if like else None))
            most = procedure.effort.rows_for_scoring if scheme.X is data.X else len(split.train)
            fitted = selections[-1].fit(data.sample(split.train, most), rediscover=True)
        latest = latest or fitted
        rows = split.validation
        parts.append(fitted.predict(scheme.X[rows], scheme.y[rows], weights_of(scheme.weights, rows), scheme.related))
        if time_is_up():
            break
    scheme, predictions = scheme.latest(len(parts), data), Predictions.joined(parts[::-1])
    clusters = np.unique(scheme.clusters[scheme.validation_rows], return_inverse=True)[1]
    part = np.random.default_rng(data.problem.seed).permutation(clusters.max() + 1)[clusters] % _PARTS
    scored = ValidationRows(predictions.y, predictions.weights, part, procedure.objective)
    return Evaluation(procedure, scheme, selections[::-1], predictions, scored, latest)
