"""The `metrics.json` and `report.json` of a run in format 1, brought up to date when it is loaded."""

from __future__ import annotations

from typing import Any

# Keys that a run in format 1 may lack.
_DEFAULTS = {
    "task_was_found": False,
    "group_was_found": False,
    "features_helped": None,
    "recipe_was_discovered": False,
    "test_drift": None,
}


def migrate_metrics(metrics: dict[str, Any]) -> dict[str, Any]:
    return _DEFAULTS | metrics


def migrate_report(report: dict[str, Any]) -> dict[str, Any]:
    return report | {"metrics": migrate_metrics(report["metrics"])}
