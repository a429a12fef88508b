"""The score for the easier use of a model: more rows of the entities, or of the period, that it was trained on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from featwright.clock import time_is_up
from featwright.models.evaluation import Predictions
from featwright.training.scoring import Evaluation

_PARTS = 5  # with fewer, an entity would lose so many of its rows that the score is pessimistic
_ENOUGH_ROWS = 500


def predict_easier_use(evaluation: Evaluation, key: Sequence[str]) -> Predictions | None:
    """Each split's selection never saw its validation rows. It is refitted with most of them, and predicts the rest."""
    data, parts = evaluation.procedure.maker.data, list[Predictions]()
    rng = np.random.default_rng(data.problem.seed)
    for split, selection in zip(evaluation.scheme.splits[::-1], evaluation.selections[::-1], strict=True):
        for rows in filter(len, np.array_split(rng.permutation(split.validation), _PARTS)):
            if time_is_up() or sum(len(part.y) for part in parts) >= _ENOUGH_ROWS:
                break
            fitted = selection.fit(np.setdiff1d(np.union1d(split.train, split.validation), rows), key)
            parts.append(fitted.predict(data.X[rows], data.y[rows], data.weights_of(rows)))
    return Predictions.joined(parts) if parts else None
