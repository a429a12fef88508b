"""A run's folder, which may be a stranger's, checked as it is opened. Its checksums only guard against accidents."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from featwright.checks.drift import Drift, Profile
from featwright.errors import FileError
from featwright.expr import Type
from featwright.expr.types import DTYPES, typed
from featwright.fitting.target import Target
from featwright.models import FeatureKind
from featwright.models.ensemble import Ensemble
from featwright.models.metrics import METRICS
from featwright.plan.checks import need
from featwright.recipe import Recipe
from featwright.report.summary import summary
from featwright.tables import limits
from featwright.tables.sources import small_file

_TRIAL_ROWS = 2


def check_file(path: Path) -> None:
    small_file(path, limits.SAVED_BYTES).close()
    if path.suffix == ".parquet":
        rows = pl.scan_parquet(data := path.read_bytes())
        limits.check_unpacked(8 * len(rows.collect_schema()) * rows.select(pl.len()).collect().item(), len(data))


def width(recipe: Recipe) -> int:
    """Of a model's matrix, which has a column even where there is no feature."""
    return max(len(recipe.plan_.outputs), 1)


@contextlib.contextmanager
def library_errors() -> Iterator[None]:
    """Each library has errors of its own, and they have no common root."""
    try:
        yield
    except (FileError, KeyError):
        raise
    except Exception as error:
        raise ValueError(str(error)) from None


def check_parts(
    recipes: Mapping[FeatureKind, Recipe],
    ensemble: Ensemble,
    target: Target,
    id: str | None,
    metrics: dict[str, Any],
    profiles: Mapping[str, Profile],
    **_: Any,
) -> None:
    """A trial of each part, so that what is wrong with it shows now, and not halfway through a table."""
    need(
        all(isinstance(name, str) for name in (target.name, "" if id is None else id, *metrics["columns"])),
        "a name is no text",
    )
    for labels in (target.labels, target.spellings):
        types = {typed(label)[1] for label in labels if label is not None}
        alike = isinstance(labels, list) and len(types) <= 1 and "other" not in types
        need(alike and len({*labels} - {None}) == len(target.labels) != 1, "the classes are not distinct values")
    features = [x for recipe in recipes.values() for x in recipe.plan_.outputs]
    need(all(x.type in ("number", "integer", "boolean") for x in features), "a feature is no number")

    classes, decision = len(target.labels), ensemble.decision
    need(len(ensemble.blend.weights) == len(ensemble.members) > 0, "the models and their weights don't match")
    need(decision.threshold is None or (classes == 2 and decision.positive in (0, 1)), "a threshold needs two classes")
    trial = {kind: np.zeros((_TRIAL_ROWS, width(recipe))) for kind, recipe in recipes.items()}
    with library_errors(), np.errstate(all="ignore"):
        said = [*(member.predict(trial[member.features]) for member in ensemble.members), ensemble.predict(trial)]
    shape = (_TRIAL_ROWS, classes) if classes else (_TRIAL_ROWS,)
    need(all(part.shape == shape and np.isfinite(part).all() for part in said), "a model gives no usable prediction")
    if classes:
        pl.Series(target.spellings).gather(decision.of(said[-1]))

    inputs = {x.name for recipe in recipes.values() for x in recipe.plan_.inputs}
    for name, profile in profiles.items():
        need(name in inputs and profile.type in get_args(Type), f"the profile of {name!r} is of no column")
        need(
            pl.Series(list(profile.typical)).dtype in (*DTYPES.values(), pl.Null) and len(profile.typical) > 0,
            "a profile has no values",
        )
        edges = np.array(profile.edges or [], float)
        need(
            edges.ndim == 1 and bool(np.isfinite(edges).all()) and edges.tolist() == (profile.edges or []),
            "a profile's edges are no numbers",
        )
    need(metrics["rows"] > 0, "it was trained on no rows")
    drift = Drift(profiles, metrics["rows"]).add({name: pl.Series(["1", None]) for name in profiles})
    with np.errstate(all="raise"):
        drift.notice()
    summary(metrics, {name: (metric.title, metric.meaning) for name, metric in METRICS.items()})
