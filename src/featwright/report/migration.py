"""The `metrics.json` and `report.json` of a run in format 1, brought up to date when it is loaded."""

from __future__ import annotations

from collections import Counter
from typing import Any

# Keys that a run in format 1 lacks or may lack.
_DEFAULTS: dict[str, Any] = {
    "task_was_found": False,
    "group_was_found": False,
    "features_helped": None,
    "recipe_was_discovered": False,
    "test_drift": None,
    "found_from_test": True,
    "grouped_by": None,
    "known_groups_get_offsets": False,
    "with_discovery": None,
    "easier_use": None,
    "guessing_won": False,
    "suspected_keys": [],
    "table_leaks": [],
    "related": [],
    "horizon": None,
    "quantile": None,
    "tweedie_power": None,
    "weight": None,
    "exposure": None,
    "monotone": {},
    "rows_without_weight": 0,
    "predicted_to_observed": None,
}


def migrate_metrics(metrics: dict[str, Any]) -> dict[str, Any]:
    return _DEFAULTS | metrics


def migrate_report(report: dict[str, Any]) -> dict[str, Any]:
    metrics = report["metrics"] = migrate_metrics(report["metrics"])
    _migrate_diagnostics(report["diagnostics"], metrics)
    for column in report["test"]["columns"] if report["test"] else ():
        _rename(column, {"gaps": "missing", "gaps_in_training": "missing_in_training"})
    for recipe in report["recipes"]:
        for feature in recipe["features"]:
            _migrate_feature(feature, metrics["target"])
    return report | {"columns": _column_importances(report), "intervals": None, "scorecard": None}


def _migrate_diagnostics(charts: dict[str, Any], metrics: dict[str, Any]) -> None:
    if confusion := charts.get("confusion"):
        confusion["weights"] = confusion["counts"]
    for curve in charts["roc"]["curves"] if "roc" in charts else ():
        _rename(curve, {"false": "false_positive_rate", "found": "true_positive_rate", "from": "threshold"})
    if calibration := charts.get("calibration"):
        is_binary = metrics["task"] == "binary"
        target, label = (metrics["target"], str(metrics["positive"])) if is_binary else ("the prediction", "right")
        calibration |= {"target": target, "task": "binary", "classes": [label]}


def _migrate_feature(feature: dict[str, Any], target: str) -> None:
    _rename(feature, {"gist": "meaning"})
    feature |= {"core_formula": feature.pop("formulas")[0], "columns": feature["sources"], "tables": []}
    # Format 1 held these facts only in the wording.
    feature["is_derived"] = feature["sentence"] != f"{feature['name']} is as given."
    if rates := feature["rates"]:
        (labels,) = rates["labels"]
        others = next((i for i, label in enumerate(labels) if label.endswith(" others)")), None)
        rates |= {"target": target, "others": [others], "has_missing": [labels[-1] == "(missing)"]}


def _column_importances(report: dict[str, Any]) -> list[dict[str, Any]]:
    """Format 1 measured only the features', so each feature's share is split equally among its columns."""
    shares = Counter[str]()
    for recipe in report["recipes"]:
        weight = sum(abs(x["weight"]) for x in report["metrics"]["members"] if x["features"] == recipe["kind"])
        for feature in recipe["features"]:
            for name in feature["columns"]:
                shares[name] += weight * feature["importance"] / len(feature["columns"])
    return [{"name": name, "importance": share / (shares.total() or 1)} for name, share in shares.most_common()]


def _rename(data: dict[str, Any], names: dict[str, str]) -> None:
    for old, new in names.items():
        data[new] = data.pop(old)
