"""A saved model, checked before its library sees it.

The libraries trust their files: a child that points back up its tree hangs them, and an index out of range reads
foreign memory. So only what Featwright itself writes is let through. Every fault is a ValueError.
"""

from __future__ import annotations

import json
from collections.abc import Callable

from featwright.models.vetting.graphs import vetted_onnx
from featwright.models.vetting.trees import vetted_forest, vetted_lightgbm, vetted_xgboost
from featwright.plan.checks import need


def vetted(format_: str, data: bytes, columns: int, classes: int) -> bytes:
    """The bytes to load, for a model that is to take so many columns and tell so many classes apart."""
    return _VETTERS[format_](data, columns, classes)


def _layers(data: bytes, columns: int, classes: int) -> bytes:
    """NumPy checks every shape itself, at the trial that follows loading."""
    need(len(json.loads(data)[0]["weights"]) in (0, columns), "a model doesn't fit its features")
    return data


_VETTERS: dict[str, Callable[[bytes, int, int], bytes]] = {
    "txt": vetted_lightgbm,
    "xgb.json": vetted_xgboost,
    "npz": vetted_forest,
    "json": _layers,
    "onnx": vetted_onnx,
}
