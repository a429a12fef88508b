"""The preset hyperparameters that each family is tried with.

A blend gains more from models that differ than from one that is finely tuned. So in place of a search for each table,
there is a fixed portfolio. Up to normal effort, each preset was chosen for what it adds to a blend on 14 public tables.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from featwright.errors import ParameterError, no_such_choice
from featwright.models.base import FeatureKind, Hyperparameters, ModelFamily

Grid = Mapping[str, Sequence[Any]]


class Preset(NamedTuple):
    settings: Hyperparameters  # changes to the family's defaults
    features: FeatureKind | None = None  # in place of the family's own, if the run makes those too
    tier: int = 1  # 0 is tried at quick effort, 1 from normal effort on, and 2 at thorough effort
    min_columns: int = 0  # on fewer features it would add nothing


_RANDOM_SPLITS = {
    "extra_trees": True, "num_leaves": 31, "min_data_in_leaf": 5, "feature_fraction": 0.7, "learning_rate": 0.08,
}  # fmt: skip
_SMALL_TREES = {"num_leaves": 6, "min_data_in_leaf": 3, "feature_fraction": 0.6, "max_bin": 255, "learning_rate": 0.12}
_LARGE_TREES = {"num_leaves": 80, "min_data_in_leaf": 3, "lambda_l2": 5.0, "learning_rate": 0.05}
_FINE_BINS = {"bins": 24, "dropout": 0.1, "alpha": 0.1, "learning_rate_init": 0.005}
_LONG = {"max_steps": 8_000, "width": 128, "learning_rate_init": 0.003, "alpha": 0.1}

_PORTFOLIO = {
    "lightgbm": [
        Preset({}, tier=0),
        Preset(_RANDOM_SPLITS, "linear", 0),
        Preset(_SMALL_TREES),
        Preset(_RANDOM_SPLITS),
        Preset({}, "linear", 2),
        Preset(_LARGE_TREES | {"extra_trees": True, "feature_fraction": 0.5}, tier=2),
        Preset(_LARGE_TREES | {"feature_fraction": 0.25, "min_data_in_leaf": 10}, tier=2),
    ],
    "linear": [Preset({}, tier=0), Preset({"screened": True}, tier=0, min_columns=200)],
    "xgboost": [
        Preset({}, "linear", 0),
        Preset({}, tier=2),
        Preset({"max_depth": 8, "colsample_bynode": 0.4, "learning_rate": 0.05, "max_bin": 256}, tier=2),
    ],
    "catboost": [Preset({}, "linear", 0), Preset({}), Preset({"depth": 8}, tier=2), Preset({"depth": 4}, tier=2)],
    "mlp": [
        Preset({}, tier=0),
        Preset(_FINE_BINS, "trees"),
        Preset(_LONG | {"depth": 3, "bins": 16}, tier=2),
        Preset(_FINE_BINS | _LONG | {"bins": 48}, "trees", 2),
        Preset(_LONG | {"bins": 0, "depth": 3, "dropout": 0.05}, tier=2),
    ],
}


def presets(family: ModelFamily) -> list[Preset]:
    """The most useful first. A family that has none here is tried with its defaults."""
    return _PORTFOLIO.get(family.name, [Preset({}, tier=0)])


def grid_presets(family: ModelFamily, grid: Grid) -> list[Preset]:
    """Every combination of the values in a user's grid."""
    for name, values in grid.items():
        if name not in family.known_settings():
            raise no_such_choice(f"A setting of {family.name}", name, family.known_settings())
        if not len(values):
            raise ParameterError(f"The grid has no values for {family.name}.{name}.")
    plain = [values.tolist() if hasattr(values, "tolist") else values for values in grid.values()]
    return [Preset(dict(zip(grid, cell, strict=True)), tier=0) for cell in itertools.product(*plain)]
