"""The `report.json` of a run in format 1, brought up to date when it is loaded."""

from __future__ import annotations

from typing import Any

from featwright.report.migration import migrate_metrics


def migrate_report(report: dict[str, Any]) -> dict[str, Any]:
    metrics = report["metrics"] = migrate_metrics(report["metrics"])
    if "roc" in report["diagnostics"]:
        for curve in report["diagnostics"]["roc"]["curves"]:
            _rename(curve, {"false": "false_positive_rate", "found": "true_positive_rate", "from": "threshold"})
    for column in report["test"]["columns"] if report["test"] else ():
        _rename(column, {"gaps": "missing", "gaps_in_training": "missing_in_training"})
    for recipe in report["recipes"]:
        for feature in recipe["features"]:
            _rename(feature, {"gist": "meaning"})
            # Format 1 held these facts only in the wording.
            feature["is_derived"] = feature["sentence"] != f"{feature['name']} is as given."
            if rates := feature["rates"]:
                (labels,) = rates["labels"]
                others = next((i for i, label in enumerate(labels) if label.endswith(" others)")), None)
                rates |= {"target": metrics["target"], "others": [others], "has_missing": [labels[-1] == "(missing)"]}
    return {"scorecard": None} | report


def _rename(data: dict[str, Any], names: dict[str, str]) -> None:
    for old, new in names.items():
        data[new] = data.pop(old)
