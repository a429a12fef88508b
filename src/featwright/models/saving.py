"""A model as the content of a file, which is tested to predict what the model does."""

from __future__ import annotations

import warnings

import numpy as np

from featwright.errors import FileError, first_line
from featwright.models.ensemble import Member

_TOLERANCE = 1e-3  # ONNX computes in 32 bits
_MAX_ROWS = 200
# How far out the extreme values are. Features for trees are as given, and the others are bounded.
_EXTREME = {"trees": 1e30, "linear": 100.0, "scorecard": 100.0}


def serialise(member: Member, n_features: int, n_classes: int) -> tuple[str, bytes]:
    """The file's format and content. A model is refused unless, read back, it agrees on every test row."""
    X = _test_rows(member, n_features)
    try:
        saved = member.model.for_saving()
        data = saved.to_bytes()
        with warnings.catch_warnings(action="ignore"):
            expected, found = member.model.predict(X), saved.from_bytes(data, n_features, n_classes).predict(X)
    except Exception as error:  # the converters raise anything
        raise _refusal(member, f"it can't be converted ({first_line(error)[:100].rstrip('.')})") from error
    scale = 1.0 if n_classes else np.median(np.abs(expected))
    agrees = np.isclose(found, expected, _TOLERANCE, _TOLERANCE * scale, equal_nan=True).reshape(len(X), -1).all(axis=1)
    if not agrees.all():
        raise _refusal(member, f"once saved it would predict something else for {sum(~agrees)} of {len(X)} test rows")
    return saved.format, data


def _test_rows(member: Member, n_features: int) -> np.ndarray:
    """Ordinary rows; the same with extreme values; and with missing ones, if the model's features can have any."""
    rng, rows = np.random.default_rng(0), member.model.example_rows()
    if rows is None:
        rows = rng.normal(size=(_MAX_ROWS, n_features)) * 10.0 ** rng.integers(-1, 3, (_MAX_ROWS, 1))
    changed = rng.random(rows.shape) < 0.2
    changed[np.arange(len(rows)), np.arange(len(rows)) % n_features] = True
    values = [rng.choice([-1, 1], rows.shape) * _EXTREME[member.features], *[np.nan] * (member.features == "trees")]
    return np.concatenate([rows, *(np.where(changed, value, rows) for value in values)])


def _refusal(member: Member, reason: str) -> FileError:
    return FileError(f"{member.family} can't be stored without pickle: {reason}. Train without it to save the run.")
