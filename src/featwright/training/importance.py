"""Permutation importance of each feature: how far their predictions move when it is shuffled."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from featwright.expr import Column
from featwright.models import Dataset, FeatureKind
from featwright.models.ensemble import Blend, Ensemble
from featwright.report.feature_charts import FeatureGroup

# All features share a number of predictions, which grows with the table as the time of training does.
_PREDICTIONS, _MOST_PREDICTIONS = 6_000, 50_000
_FEWEST_ROWS, _MOST_ROWS = 40, 2_000
_VALUES_AT_ONCE = 4_000_000


def feature_importances(
    ensemble: Ensemble, kind: FeatureKind, features: Sequence[Column], data: Dataset
) -> list[FeatureGroup]:
    """For the models of one kind, which were trained on `data`. The features of one family count as one."""
    groups: dict[str | int, list[int]] = {}
    for position, feature in enumerate(features):
        groups.setdefault(getattr(feature, "family", None) or position, []).append(position)
    shares = _shares(ensemble, kind, data, list(groups.values()))
    return [
        FeatureGroup(str(family) if len(positions) > 1 else features[positions[0]].name, positions, float(share))
        for (family, positions), share in zip(groups.items(), shares, strict=True)
    ]


def _shares(ensemble: Ensemble, kind: FeatureKind, data: Dataset, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """Shares that add up to 1, for groups of columns that are shuffled together.

    The target plays no part, so a model can't make a feature look useful by overfitting these rows.
    """
    X = data.X
    members, weights = zip(
        *(
            (m, weight)
            for m, weight in zip(ensemble.members, ensemble.blend.weights, strict=True)
            if m.features == kind
        ),
        strict=True,
    )
    mean = Ensemble(members, Blend(weights), ensemble.decision)

    def predict(rows: np.ndarray) -> np.ndarray:
        return mean.predict({kind: rows}).reshape(len(rows), -1)

    budget = min(_PREDICTIONS + len(X) // 8, _MOST_PREDICTIONS)
    count, rng = int(np.clip(budget // len(groups), _FEWEST_ROWS, _MOST_ROWS)), np.random.default_rng(0)
    rows, donors = (X[_sample(len(X), data.weights, count, rng)] for _ in range(2))
    donors = rng.permutation(donors)
    usual, moved = predict(rows), []
    at_once = max(_VALUES_AT_ONCE // rows.size, 1)
    for start in range(0, len(groups), at_once):
        some = groups[start : start + at_once]
        shuffled = np.tile(rows, (len(some), 1, 1))
        for copy, columns in zip(shuffled, some, strict=True):
            copy[:, columns] = donors[:, columns]
        y_pred = predict(shuffled.reshape(-1, X.shape[1])).reshape(len(some), *usual.shape)
        # The earliest rows in time lack out-of-fold features, without which a scorecard predicts nothing.
        moved.append(np.ma.masked_invalid(np.abs(y_pred - usual)).mean(axis=(1, 2)).filled(0))
    shifts = np.concatenate(moved)
    shifts[shifts < 1e-9 * np.abs(np.nan_to_num(usual)).mean()] = 0  # no more than rounding
    return np.asarray(shifts / (shifts.sum() or 1))


def _sample(rows: int, weights: np.ndarray | None, count: int, rng: np.random.Generator) -> np.ndarray:
    """Positions of `count` rows, each of which is drawn in proportion to its weight."""
    if weights is None:
        return np.resize(rng.choice(rows, min(count, rows), replace=False), count)
    return rng.choice(rows, count, p=weights / weights.sum())
