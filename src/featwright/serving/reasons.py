"""Why a row got its prediction: how much that changes when one input column takes typical values instead."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from featwright.checks.drift import Profile
from featwright.expr.conversions import to_text

_MAX_VALUE_LENGTH = 40


def find_reasons(
    predict: Callable[[Mapping[str, pl.Series]], np.ndarray],
    columns: Mapping[str, pl.Series],
    y_pred: np.ndarray,
    profiles: Mapping[str, Profile],
    explained: np.ndarray | None,
    count: int,
) -> list[pl.Series]:
    """`count` columns of text such as `age = 58 (+0.41)`, with each row's largest effect first.

    With classes, an effect is the change in the probability of the class that `explained` gives for that row.
    """
    names = list(profiles)
    rows = np.arange(len(y_pred))
    effects = np.empty((len(names), len(rows)))
    for i, name in enumerate(names):
        whole = profiles[name].type == "integer"  # its typical values may be means
        typical = [round(value) if whole and isinstance(value, float) else value for value in profiles[name].typical]
        distinct = list(dict.fromkeys(typical))
        changed = {other: column.alias("").gather(np.tile(rows, len(distinct))) for other, column in columns.items()}
        changed[name] = pl.Series(distinct).gather(np.repeat(np.arange(len(distinct)), len(rows)))
        others = predict(changed).reshape(len(distinct), *y_pred.shape)
        effect = y_pred - np.average(others, axis=0, weights=[typical.count(value) for value in distinct])
        effects[i] = effect if explained is None else effect[rows, explained]
    weight = np.abs(effects)
    order = np.argsort(-weight, axis=0, kind="stable")[:count]

    def text(i: int, row: int) -> str | None:
        if not weight[i, row] > 1e-9 * np.abs(y_pred[row]).max():  # also where there is no prediction
            return None
        value, effect = columns[names[i]][row], effects[i, row]
        size = f"{effect:+,.0f}" if abs(effect) >= 100 else f"{effect:+.2g}"
        value = float(f"{value:.6g}") if isinstance(value, float) and value % 1 else value
        return f"{names[i]} {'is missing' if value is None else f'= {to_text(value)[:_MAX_VALUE_LENGTH]}'} ({size})"

    found = [[text(i, row) for row, i in enumerate(ranked.tolist())] for ranked in order]
    return [pl.Series(texts, dtype=pl.String) for texts in found + [[None] * len(rows)] * (count - len(found))]
