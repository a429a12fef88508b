"""A short text by which a table is recognised again, with its rows in any order. It reveals no row."""

from __future__ import annotations

from typing import Any

from featwright.engines.large import as_large
from featwright.expr import call
from featwright.fitting.large import LargeTrainingTable
from featwright.fitting.training_table import FitSettings
from featwright.plan import Plan, stats

_MOST_COLUMNS = 12  # which tell tables apart as well as all would
_HASH_SIZE = 1_000_003  # small enough for the sum over billions of rows to be exact as a float


def fingerprint(table: Any, plan: Plan) -> str | None:
    """The number of rows of a LazyFrame or a Spark DataFrame, and the sum of their hashes.

    The target plays no part. It is None for a table without rows, or without the plan's training columns.
    """
    large = as_large(table)
    if large is None or not large.rows or not large.schema.keys() >= set(plan.training_columns):
        return None
    training = LargeTrainingTable(large, None, FitSettings(), {})
    inputs = training.inputs | {x.name: x for x in plan.inputs}
    # Dates that the reader rewrote for training stay as they are written when a recipe reads the file.
    columns = [x for name in plan.training_columns if (x := inputs[name]).type != "other" and not x.format.date_order]
    keys = [call("seconds", x) if x.type == "date" else x for x in columns[:_MOST_COLUMNS]]
    return f"{large.rows}:{training.ask(stats.total(call('hash', *keys, 0, _HASH_SIZE))):.0f}" if keys else None


def has_fingerprint(table: Any, plan: Plan, known: str) -> bool:
    """Only a table with the right number of rows is hashed."""
    large = as_large(table)
    return large is not None and known.startswith(f"{large.rows}:") and fingerprint(table, plan) == known
