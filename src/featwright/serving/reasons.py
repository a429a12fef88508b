"""Why a row got its prediction: how much that changes when one source column takes its usual values instead."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from featwright.checks.drift import Profile
from featwright.expr.conversions import to_text

_LONGEST_VALUE = 40


def reasons(
    predict: Callable[[Mapping[str, pl.Series]], np.ndarray],
    columns: Mapping[str, pl.Series],
    profiles: Mapping[str, Profile],
    decided: np.ndarray | None,
    count: int,
) -> list[pl.Series]:
    """Such as `Sex = female (+0.41)`. With classes, they are what most raised the chance of the decided one."""
    names, predicted = list(profiles), predict(columns)
    rows = np.arange(len(predicted))
    effects = np.empty((len(names), len(rows)))
    for i, name in enumerate(names):
        usual = list(profiles[name].typical)
        distinct = list(dict.fromkeys(usual))
        changed = {other: column.alias("").gather(np.tile(rows, len(distinct))) for other, column in columns.items()}
        changed[name] = pl.Series(distinct).gather(np.repeat(np.arange(len(distinct)), len(rows)))
        others = predict(changed).reshape(len(distinct), *predicted.shape)
        effect = predicted - np.average(others, axis=0, weights=[usual.count(value) for value in distinct])
        effects[i] = effect if decided is None else effect[rows, decided]
    weight = np.abs(effects) if decided is None else effects
    order = np.argsort(-weight, axis=0, kind="stable")[:count]

    def said(i: int, row: int) -> str | None:
        if weight[i, row] <= 1e-9 * np.abs(predicted[row]).max():
            return None
        value, effect = columns[names[i]][row], effects[i, row]
        size = f"{effect:+,.0f}" if abs(effect) >= 100 else f"{effect:+.2g}"
        return f"{names[i]} {'is missing' if value is None else f'= {to_text(value)[:_LONGEST_VALUE]}'} ({size})"

    found = [[said(i, row) for row, i in enumerate(ranked.tolist())] for ranked in order]
    return [pl.Series(texts, dtype=pl.String) for texts in found + [[None] * len(rows)] * (count - len(found))]
