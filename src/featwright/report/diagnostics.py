"""The charts of a run's errors, from the predictions behind its test score."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.fitting.target import Target
from featwright.models.evaluation import Predictions
from featwright.report.counting import ChartData
from featwright.report.counting.chart_data import histogram, scatter
from featwright.report.counting.grouping import MIN_GROUP_ROWS, RowGroups, others_label
from featwright.report.counting.target_by_group import MOST_CLASSES, TargetByGroup
from featwright.report.counting.variables import Variable

_MOST_CLASSES_CONFUSED = 20
_POINTS_ON_A_CURVE = 100
_DECILES = tuple(np.arange(1, 11) / 10)
_FLAGGED_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)  # of the rows, for the table of thresholds
_FEWEST_CELLS, _MOST_CELLS = 10, 70  # along each axis of a scatter
_INTERVAL_LEVELS = (0.5, 0.9)
_INTERVAL_GROUPS = 5


def diagnostics(predictions: Predictions, target: Target, is_quantile: bool) -> dict[str, ChartData]:
    """The charts by name. A quantile is not meant to match the observed mean, so it gets no calibration."""
    weights = np.ones(len(predictions.y)) if predictions.weights is None else predictions.weights
    weights = weights / weights.mean()
    if predictions.classes is None:
        charts = _residuals(predictions.y, predictions.y_pred, weights, target.name)
        observed = TargetByGroup.of(target, predictions.y).weighted(weights)
        return charts if is_quantile else charts | {"calibration": _calibration(observed, predictions.y_pred)}
    y, probabilities, y_pred = predictions.y.astype(np.intp), predictions.y_pred, predictions.classes
    names, binary = TargetByGroup.of(target, y, None).classes, target.task == "binary"
    sizes = np.bincount(y, minlength=len(names))
    by_size = np.argsort(-sizes, kind="stable")
    charts = {"confusion": _confusion(y, y_pred, weights, names, by_size)}
    # With many classes each is set against the rest, and calibration is that of the class that was predicted.
    curves = [c for c in ([target.positive] if binary else sorted(by_size[:MOST_CLASSES])) if 0 < sizes[c] < len(y)]
    rankings = [_Ranking(y == c, probabilities[:, c], weights) for c in curves]
    if binary and rankings:
        (ranking,) = rankings
        charts |= {
            "precision_recall": ranking.precision_recall(),
            "gains": ranking.gains(),
            "thresholds": ranking.thresholds(),
        }
    if curves:
        charts["roc"] = {
            "type": "roc",
            "colour": {"name": target.name, "labels": [names[c] for c in curves]},
            "positive": target.positive if binary else None,
            "curves": [ranking.roc() for ranking in rankings],
        }
    about = np.full(len(y), target.positive) if binary else y_pred
    outcome = target if binary else Target("the prediction", "text", ["wrong", "right"], ["wrong", "right"], 1)
    observed = TargetByGroup.of(outcome, y if binary else (y == y_pred).astype(np.intp)).weighted(weights)
    return charts | {"calibration": _calibration(observed, probabilities[np.arange(len(y)), about])}


def typical_intervals(y_pred: np.ndarray, interval: Callable[[float], np.ndarray]) -> list[dict[str, Any]]:
    """For rows with low to high predictions: the mean prediction, and the mean ends of each level's interval."""
    groups = _by_prediction(y_pred, _INTERVAL_GROUPS)
    ends = {level: interval(level) for level in _INTERVAL_LEVELS}
    return [
        {
            "predicted": y_pred[rows].mean(),
            "intervals": [{"level": level, "ends": _rounded(own[rows].mean(axis=0))} for level, own in ends.items()],
        }
        for rows in sorted((groups.codes == i for i in range(len(groups))), key=lambda rows: y_pred[rows].mean())
    ]


def _rounded(ends: np.ndarray) -> np.ndarray:
    """To a hundredth of the interval's width, or a little finer."""
    width = ends[1] - ends[0]
    return ends.round(2 - math.floor(math.log10(width))) if 0 < width < math.inf else ends


def _confusion(
    y: np.ndarray, y_pred: np.ndarray, weights: np.ndarray, names: list[str], by_size: np.ndarray
) -> ChartData:
    shown = np.sort(by_size[: _MOST_CLASSES_CONFUSED - (len(names) > _MOST_CLASSES_CONFUSED)])
    labels = [names[c] for c in shown] + [others_label(len(names) - len(shown))] * (len(shown) < len(names))
    place = np.full(len(names), len(shown))
    place[shown] = np.arange(len(shown))
    cells, size = place[y] * len(labels) + place[y_pred], len(labels)
    counts, totals = (np.bincount(cells, each, size**2).reshape(size, size) for each in (None, weights))
    return {"type": "confusion", "labels": labels, "counts": counts, "weights": totals}


class _Ranking:
    """The rows from the most probable down, cut at some thresholds.

    All curves and tables share those cuts, which are several rows apart: one step would show a row's class.
    """

    def __init__(self, is_positive: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(-probability, kind="stable")
        ends = np.flatnonzero(np.diff(probability[order], append=-1))
        hits, misses = (np.append(0, (weights * x)[order].cumsum()[ends]) for x in (is_positive, ~is_positive))
        recall, false_rate, flagged = (x / x[-1] for x in (hits, misses, hits + misses))
        self.area = np.trapezoid(recall, false_rate)  # from all points
        rows, kept = np.append(0, ends + 1), [0, len(ends)]
        evenly = np.searchsorted(recall + false_rate, np.linspace(0, 2, _POINTS_ON_A_CURVE + 1))
        for point in (*_nearest(flagged, (*_DECILES, *_FLAGGED_SHARES)), *evenly):
            if np.abs(rows[kept] - rows[point]).min() >= MIN_GROUP_ROWS:
                kept.append(point)
        kept.sort()
        self.recall, self.false_rate, self.flagged = recall[kept], false_rate[kept], flagged[kept]
        self.threshold = np.append(np.nan, probability[order][ends])[kept]
        self.base_rate = hits[-1] / (hits[-1] + misses[-1])

    def roc(self) -> dict[str, Any]:
        rates = {"false_positive_rate": self.false_rate, "true_positive_rate": self.recall}
        return {"area": self.area, **rates, "threshold": self.threshold}

    def precision_recall(self) -> ChartData:
        points = self._at(np.arange(1, len(self.flagged)))
        return {"type": "precision_recall", "base_rate": self.base_rate, **points}

    def thresholds(self) -> ChartData:
        return self._at(np.unique(_nearest(self.flagged[1:], _FLAGGED_SHARES)) + 1)

    def gains(self) -> ChartData:
        """Ties and small tables make for fewer groups than ten, and uneven ones."""
        points = np.unique([0, *_nearest(self.flagged, _DECILES)])
        lift = np.diff(self.recall[points]) / np.diff(self.flagged[points])
        return {"type": "gains", "base_rate": self.base_rate, "lift": lift, **self._at(points[1:])}

    def _at(self, points: np.ndarray) -> dict[str, np.ndarray]:
        recall, flagged = self.recall[points], self.flagged[points]
        precision = (self.base_rate * recall / flagged).round(12)  # or 100% would be a little under or over
        return {"threshold": self.threshold[points], "flagged": flagged, "recall": recall, "precision": precision}


def _nearest(values: np.ndarray, wanted: Sequence[float]) -> list[int]:
    return [int(np.abs(values - value).argmin()) for value in wanted]


def _by_prediction(y_pred: np.ndarray, most: int) -> RowGroups:
    return Variable("", pl.Series(y_pred, nan_to_null=True)).grouped(most, most).without_small_groups()


def _calibration(observed: TargetByGroup, y_pred: np.ndarray) -> ChartData:
    """The mean prediction against the observed mean or rate, for rows with similar predictions."""
    assert observed.weights is not None
    bins = _by_prediction(y_pred, int(np.clip(len(y_pred) // 30, 2, 10)))
    predicted = np.bincount(bins.codes, observed.weights * y_pred) / np.bincount(bins.codes, observed.weights)
    rates = observed.rates(bins)
    kept = {key: rates[key] for key in ("target", "task", "classes", "rows", "value", "low", "high")}
    return {"type": "calibration", "predicted": predicted, **kept}


def _residuals(y: np.ndarray, y_pred: np.ndarray, weights: np.ndarray, target: str) -> dict[str, ChartData]:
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
        _without_lone_rows(scatter(predicted, other, cells=cells, tails=True, weights=weights))
        for other in (truth, error)
    )
    low, high = fit["x"]["edges"][[0, -1]]
    return {
        "fit": fit | {"guide": [(low, low), (high, high)]},
        "residuals": residuals | {"guide": [(low, 0), (high, 0)]},
        "errors": histogram(error, weights=weights) | {"tall": True},
    }


def _without_lone_rows(chart: ChartData) -> ChartData:
    """A row that is alone at its prediction could be found by it, and its dot would then show its target."""
    (across, up), rows = chart["cells"], chart["rows"]
    kept = np.bincount(across, rows)[across] > 1
    shown = {"cells": (across[kept], up[kept]), "rows": rows[kept], "weights": chart["weights"][kept]}
    return chart | shown | {"withheld": np.count_nonzero(~kept)}
