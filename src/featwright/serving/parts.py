"""What a run consists of: the data that training makes, and that is saved and loaded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from featwright.checks.drift import Profile
from featwright.fitting.target import Target
from featwright.models import FeatureKind
from featwright.models.ensemble import Ensemble
from featwright.models.intervals import Intervals
from featwright.recipe import Recipe
from featwright.report.results import RunReport
from featwright.report.run_record import RunRecord


@dataclass(repr=False, eq=False)
class RunParts:
    """Predicting needs none of the parts that may be None."""

    recipes: Mapping[FeatureKind, Recipe]  # that of the top-weighted model first
    ensemble: Ensemble
    target: Target
    id: str | None
    record: RunRecord | None
    profiles: Mapping[str, Profile]  # of the input columns, for drift and reasons
    out_of_fold: pl.DataFrame | None
    test_predictions: pl.DataFrame | None = None
    report: RunReport | None = None
    intervals: Intervals | None = None  # of a regression


def n_features(recipe: Recipe) -> int:
    """The width of its feature matrix, which has one column even if the recipe makes none."""
    return max(len(recipe.plan_.outputs), 1)
