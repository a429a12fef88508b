"""Test scores: the whole procedure runs on some rows, and predicts the others."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featwright.clock import share_of_time, time_is_up
from featwright.errors import DataError
from featwright.models import Dataset
from featwright.models.base import weights_of
from featwright.models.dense import Baseline
from featwright.models.evaluation import Predictions
from featwright.training.features import FeatureMaker
from featwright.training.procedure import FittedModel, Procedure, Selection
from featwright.training.scheme import ValidationScheme


@dataclass(frozen=True)
class Evaluation:
    """A procedure's predictions for rows that it never saw."""

    procedure: Procedure
    scheme: ValidationScheme  # with the splits that there was time for
    selections: Sequence[Selection]  # one for each split
    model: FittedModel  # of the first split
    predictions: Predictions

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
        """The same rows, predicted from other features. None if that fails, or if time runs out before all are."""
        procedure = dataclasses.replace(self.procedure, maker=maker)
        try:
            other = (
                None
                if time_is_up()
                else evaluate(procedure, self.scheme, stage, self.selections if same_models else ())
            )
        except DataError:  # no column is left, or the user's estimator needs their steps
            return None
        return other if other and len(other.scheme.splits) == len(self.scheme.splits) else None


def evaluate(procedure: Procedure, scheme: ValidationScheme, stage: str, like: Sequence[Selection] = ()) -> Evaluation:
    """With `like`, each split keeps to the models of an earlier selection. The latest splits are scored first."""
    count, parts, selections = len(scheme.splits), [], []
    reduced = procedure.for_scoring() if count > 1 else procedure
    for position in reversed(range(count)):
        split = scheme.splits[position]
        procedure.progress.stage(f"{stage}, part {count - position} of {count}" if count > 1 else stage)
        with share_of_time(0.8 / (position + 1)):
            selections.append(
                reduced.select_among(like[position], split.train) if like else reduced.select(split.train)
            )
        fitted = selections[-1].fit(split.train)
        rows = split.validation
        parts.append(fitted.predict(scheme.X[rows], scheme.y[rows], weights_of(scheme.weights, rows), scheme.related))
        if time_is_up():
            break
    if len(parts) < count:
        description = f"{len(parts)} of the parts of {scheme.description}"
        scheme = dataclasses.replace(scheme, splits=scheme.splits[-len(parts) :], description=description)
    return Evaluation(procedure, scheme, selections[::-1], fitted, Predictions.joined(parts[::-1]))
