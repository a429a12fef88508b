"""The held-out predictions behind the honest score, as the aggregates of a report's charts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.exploration.aggregates import Aggregate, histogram, scatter
from featwright.exploration.levels import label_of
from featwright.exploration.outcome import MOST_CLASSES, Outcome
from featwright.exploration.variables import Variable
from featwright.models.evaluation import Predictions

_MOST_CLASSES_CONFUSED = 20
_POINTS_ON_A_CURVE = 100
_CELLS = 70


def diagnostics(said: Predictions, target: str, labels: Sequence[Any], positive: int) -> dict[str, Aggregate]:
    if said.decided is None:
        return _residuals(said.y, said.predicted, target)
    y, names = said.y.astype(np.intp), [label_of(label) for label in labels]
    sizes = np.bincount(y, minlength=len(names))
    commonest = np.argsort(-sizes, kind="stable")
    found = {"confusion": _confusion(y, said.decided, names, commonest)}
    # Of many classes each is set against the rest, and calibration is that of the class that was predicted.
    curves = [c for c in ([positive] if len(names) == 2 else sorted(commonest[:MOST_CLASSES])) if 0 < sizes[c] < len(y)]
    if curves:
        found["roc"] = {
            "type": "roc",
            "colour": {"name": target, "labels": [names[c] for c in curves]},
            "positive": positive if len(names) == 2 else None,
            "curves": [_roc(y == c, said.predicted[:, c]) for c in curves],
        }
    about = np.full(len(y), positive) if len(names) == 2 else said.decided
    event = f"{target} is {names[positive]}" if len(names) == 2 else "the prediction is right"
    return found | {
        "calibration": _calibration(y == about, said.predicted[np.arange(len(y)), about]) | {"event": event}
    }


def _confusion(y: np.ndarray, decided: np.ndarray, names: list[str], commonest: np.ndarray) -> Aggregate:
    shown = np.sort(commonest[: _MOST_CLASSES_CONFUSED - (len(names) > _MOST_CLASSES_CONFUSED)])
    labels = [names[c] for c in shown] + [f"({len(names) - len(shown):,} others)"] * (len(shown) < len(names))
    place = np.full(len(names), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[y] * len(labels) + place[decided], minlength=len(labels) ** 2)
    return {"type": "confusion", "labels": labels, "counts": counts.reshape(len(labels), -1)}


def _roc(hits: np.ndarray, chance: np.ndarray) -> dict[str, Any]:
    """Its area comes from all of its points, of which a hundred, evenly spread along it, are kept."""
    order = np.argsort(-chance, kind="stable")
    ends = np.flatnonzero(np.diff(chance[order], append=-1))
    found, false = (
        np.append(0, counts[ends] / counts[-1]) for counts in (hits[order].cumsum(), (~hits[order]).cumsum())
    )
    kept = np.unique(np.searchsorted(found + false, np.linspace(0, 2, _POINTS_ON_A_CURVE + 1)))
    thresholds = np.append(np.nan, chance[order][ends])
    return {"area": np.trapezoid(found, false), "false": false[kept], "found": found[kept], "from": thresholds[kept]}


def _calibration(hits: np.ndarray, chance: np.ndarray) -> Aggregate:
    bins = Variable("", pl.Series(chance)).levels(int(np.clip(len(hits) // 30, 2, 10)), 10)
    outcome = Outcome.of(pl.Series("hit", hits), "binary")
    rates = outcome.rates(bins)
    value, low, high = (rates[key] for key in ("value", "low", "high"))
    if not hits.any():  # the one class that there is, is that of the misses
        value, low, high = 1 - value, 1 - high, 1 - low
    said = np.bincount(bins.codes, chance) / rates["rows"]
    return {"type": "calibration", "predicted": said, "rows": rates["rows"], "value": value, "low": low, "high": high}


def _residuals(y: np.ndarray, predicted: np.ndarray, target: str) -> dict[str, Aggregate]:
    truth, said, error = (
        Variable(name, pl.Series(values, dtype=pl.Float64, nan_to_null=True))
        for name, values in (
            (f"true {target}", y),
            (f"predicted {target}", predicted),
            ("true less predicted", y - predicted),
        )
    )
    fit, spread = (scatter(said, other, cells=_CELLS, tails=True) for other in (truth, error))  # the worst must show
    low, high = fit["x"]["edges"][[0, -1]]
    return {
        "fit": fit | {"guide": [(low, low), (high, high)]},
        "residuals": spread | {"guide": [(low, 0), (high, 0)]},
        "errors": histogram(error) | {"tall": True},
    }
