"""Checks of a run as it is loaded, so that a fault shows at once and not halfway through a table.

Checksums only guard against accidents: whoever edits a file can recompute them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import get_args

import numpy as np
import polars as pl

from featwright.checks.drift import Drift, Profile
from featwright.errors import FileError
from featwright.expr import Type
from featwright.expr.types import DTYPES, typed
from featwright.models import Problem
from featwright.plan.checks import need
from featwright.serving.parts import RunParts, n_features

_TEST_ROWS = 2


@contextlib.contextmanager
def library_errors() -> Iterator[None]:
    """Raise ValueError instead of the libraries' own errors, which have no common base class."""
    try:
        yield
    except (FileError, KeyError, OSError):
        raise
    except Exception as error:
        raise ValueError(str(error)) from None


def check_run(run: RunParts) -> None:
    """Raise ValueError unless the parts fit together and make a prediction."""
    target, ensemble = run.target, run.ensemble
    need(isinstance(target.name, str) and isinstance(run.id, str | None), "a name is no text")
    for labels in (target.labels, target.spellings):
        types = {typed(label)[1] for label in labels if label is not None}
        alike = isinstance(labels, list) and len(types) <= 1 and "other" not in types
        need(alike and len({*labels} - {None}) == len(target.labels) != 1, "the classes are not distinct values")
    plans = [recipe.plan_ for recipe in run.recipes.values()]
    need(all(x.type in ("number", "integer", "boolean") for p in plans for x in p.outputs), "a feature is no number")
    need(run.profiles.keys() <= {x.name for plan in plans for x in plan.leaves}, "a profile is of no column")

    classes, decision = len(target.labels), ensemble.decision
    need(len(ensemble.blend.weights) == len(ensemble.members) > 0, "the models and their weights don't match")
    need(classes != 2 or (type(decision.positive) is int and decision.positive in (0, 1)), "no class is the positive")
    need(decision.threshold is None or classes == 2, "a threshold needs two classes")
    X = {kind: np.zeros((_TEST_ROWS, n_features(recipe))) for kind, recipe in run.recipes.items()}
    need("offsets" not in X or X["offsets"].shape[1] == Problem(classes).outputs, "the offsets don't fit the classes")
    factors = [X[kind].shape[1] for kind in ("log_offsets", "exposure") if kind in X]
    need(not factors or (not classes and set(factors) == {1}), "a factor doesn't fit the target")
    with library_errors(), np.errstate(all="ignore"):
        outputs = [*(member.predict(X[member.features]) for member in ensemble.members), ensemble.predict(X)]
    shape = (_TEST_ROWS, classes) if classes else (_TEST_ROWS,)
    need(all(y.shape == shape and np.isfinite(y).all() for y in outputs), "a model gives no usable prediction")
    if classes:
        pl.Series(target.spellings).gather(decision.of(outputs[-1]))


def check_profiles(profiles: Mapping[str, Profile]) -> None:
    """Raise ValueError unless drift and reasons can be computed from them."""
    for profile in profiles.values():
        need(profile.type in get_args(Type) and profile.rows > 0, "a profile has no type or no rows")
        typical = pl.Series(list(profile.typical))
        need(typical.dtype in (*DTYPES.values(), pl.Null) and len(typical) > 0, "a profile has no values")
        edges = np.array(profile.edges or [], float)
        usable = edges.ndim == 1 and bool(np.isfinite(edges).all()) and edges.tolist() == (profile.edges or [])
        need(usable, "a profile's edges are no numbers")
    drift = Drift(profiles).add({name: pl.Series(["1", None]) for name in profiles})
    with np.errstate(all="raise"):
        drift.notice()
