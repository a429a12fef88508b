"""The charts of a run's errors, from the predictions behind its test score."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from featwright.fitting.target import Target
from featwright.models.evaluation import Predictions
from featwright.report.counting import ChartData
from featwright.report.counting.chart_data import histogram, scatter
from featwright.report.counting.grouping import MIN_GROUP_ROWS, others_label
from featwright.report.counting.target_by_group import MOST_CLASSES, TargetByGroup, wilson_interval
from featwright.report.counting.variables import Variable

_MOST_CLASSES_CONFUSED = 20
_POINTS_ON_A_CURVE = 100
_FEWEST_CELLS, _MOST_CELLS = 10, 70  # along each axis of a scatter


def diagnostics(predictions: Predictions, target: Target) -> dict[str, ChartData]:
    if predictions.decided is None:
        return _residuals(predictions.y, predictions.predicted, target.name)
    y, probabilities, y_pred = predictions.y.astype(np.intp), predictions.predicted, predictions.decided
    names, binary = TargetByGroup.of(target, y, None).classes, target.task == "binary"
    sizes = np.bincount(y, minlength=len(names))
    commonest = np.argsort(-sizes, kind="stable")
    charts = {"confusion": _confusion(y, y_pred, names, commonest)}
    # With many classes each is set against the rest, and calibration is that of the class that was predicted.
    curves = [c for c in ([target.positive] if binary else sorted(commonest[:MOST_CLASSES])) if 0 < sizes[c] < len(y)]
    if curves:
        charts["roc"] = {
            "type": "roc",
            "colour": {"name": target.name, "labels": [names[c] for c in curves]},
            "positive": target.positive if binary else None,
            "curves": [_roc(y == c, probabilities[:, c]) for c in curves],
        }
    about = np.full(len(y), target.positive) if binary else y_pred
    event = f"{target.name} is {names[target.positive]}" if binary else "the prediction is right"
    charts["calibration"] = _calibration(y == about, probabilities[np.arange(len(y)), about]) | {"event": event}
    return charts


def _confusion(y: np.ndarray, y_pred: np.ndarray, names: list[str], commonest: np.ndarray) -> ChartData:
    shown = np.sort(commonest[: _MOST_CLASSES_CONFUSED - (len(names) > _MOST_CLASSES_CONFUSED)])
    labels = [names[c] for c in shown] + [others_label(len(names) - len(shown))] * (len(shown) < len(names))
    place = np.full(len(names), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[y] * len(labels) + place[y_pred], minlength=len(labels) ** 2)
    return {"type": "confusion", "labels": labels, "counts": counts.reshape(len(labels), -1)}


def _roc(is_positive: np.ndarray, probability: np.ndarray) -> dict[str, Any]:
    """The area comes from all points. Those that are kept are several rows apart: one step would show a row's class."""
    order = np.argsort(-probability, kind="stable")
    ends = np.flatnonzero(np.diff(probability[order], append=-1))
    true_rate, false_rate = (
        np.append(0, counts[ends] / counts[-1])
        for counts in (is_positive[order].cumsum(), (~is_positive[order]).cumsum())
    )
    rows, kept = np.append(0, ends + 1), [0]
    for point in np.searchsorted(true_rate + false_rate, np.linspace(0, 2, _POINTS_ON_A_CURVE + 1)):
        if rows[kept[-1]] + MIN_GROUP_ROWS <= rows[point] <= rows[-1] - MIN_GROUP_ROWS:
            kept.append(point)
    kept.append(len(ends))
    return {
        "area": np.trapezoid(true_rate, false_rate),
        "false_positive_rate": false_rate[kept],
        "true_positive_rate": true_rate[kept],
        "threshold": np.append(np.nan, probability[order][ends])[kept],
    }


def _calibration(happened: np.ndarray, probability: np.ndarray) -> ChartData:
    bins = Variable("", pl.Series(probability)).levels(int(np.clip(len(happened) // 30, 2, 10)), 10)
    bins = bins.without_small_groups()
    rows = bins.counts()
    predicted, rate = (np.bincount(bins.codes, values) / rows for values in (probability, happened))
    low, high = wilson_interval(rate, rows)
    return {"type": "calibration", "predicted": predicted, "rows": rows, "value": rate, "low": low, "high": high}


def _residuals(y: np.ndarray, y_pred: np.ndarray, target: str) -> dict[str, ChartData]:
    truth, predicted, error = (
        Variable(name, pl.Series(values, dtype=pl.Float64, nan_to_null=True))
        for name, values in (
            (f"true {target}", y),
            (f"predicted {target}", y_pred),
            ("true minus predicted", y - y_pred),
        )
    )
    cells = int(np.clip(len(y) // 4, _FEWEST_CELLS, _MOST_CELLS))
    fit, residuals = (
        _without_lone_rows(scatter(predicted, other, cells=cells, tails=True)) for other in (truth, error)
    )
    low, high = fit["x"]["edges"][[0, -1]]
    return {
        "fit": fit | {"guide": [(low, low), (high, high)]},
        "residuals": residuals | {"guide": [(low, 0), (high, 0)]},
        "errors": histogram(error) | {"tall": True},
    }


def _without_lone_rows(chart: ChartData) -> ChartData:
    """A row that is alone at its prediction could be found by it, and its dot would then show its target."""
    (across, up), rows = chart["cells"], chart["rows"]
    kept = np.bincount(across, rows)[across] > 1
    return chart | {"cells": (across[kept], up[kept]), "rows": rows[kept], "withheld": np.count_nonzero(~kept)}
