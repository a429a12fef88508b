"""The `metrics.json` and `report.json` of a run in format 1, brought up to date when it is loaded."""

from __future__ import annotations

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
    "outcomes_may_overlap": False,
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
