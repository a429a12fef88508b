"""The files of a run in an earlier format, brought up to date as it is loaded. Recipes have their own migration."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from featwright.models.base import Model, unpack_arrays
from featwright.models.tree_model import TreeModel
from featwright.models.trees import LEAF, Trees, float32_thresholds
from featwright.report.migration import migrate_metrics, migrate_report
from featwright.report.run_record import RunRecord
from featwright.tables.documents import Migrations

METRICS: Migrations = {1: migrate_metrics}
REPORT: Migrations = {1: migrate_report}
_UNKNOWN_ROWS = 10_000  # so many that drift makes almost no allowance for sampling noise in training


def for_profiles(record: RunRecord | None) -> Migrations:
    """Format 1 has the number of training rows in metrics.json alone."""
    rows = record.data.rows if record else _UNKNOWN_ROWS
    return {1: lambda profiles: {name: profile | {"rows": rows} for name, profile in profiles.items()}}


def model_reader(model_class: type[Model], version: int) -> Callable[[bytes, int, int], Model]:
    """What takes the place of the class's `from_bytes`."""
    return _read_forest if (model_class, version) == (TreeModel, 1) else model_class.from_bytes


def _read_forest(data: bytes, n_features: int, n_classes: int) -> TreeModel:
    """In format 1 a forest is the mean of its trees, takes 32-bit features, and each leaf is its own child."""
    old = unpack_arrays(data)
    children = np.where(old["children"] == np.arange(len(old["children"]))[:, None], LEAF, old["children"])
    splits = old["feature"], float32_thresholds(old["threshold"]), old["gap_side"]
    trees = Trees(old["roots"], *splits, children, old["value"] / len(old["roots"]))
    return TreeModel(trees, "identity").checked(n_features, n_classes)
