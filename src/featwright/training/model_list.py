"""The models that a run compares, from its options."""

from __future__ import annotations

import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from featwright.errors import ParameterError, no_such_choice
from featwright.models import FAMILIES, ONLY_IF_NAMED, ModelFamily, Problem
from featwright.models.portfolio import Preset, grid_presets
from featwright.models.relative import RelativeLightGBM
from featwright.models.scikit_learn import UserEstimator
from featwright.naming import free_name
from featwright.training.options import Options

_OTHER_NAMES = {
    "dummy": "baseline", "logistic": "linear", "ridge": "linear", "decision_tree": "tree", "random_forest": "forest",
    "neighbours": "knn", "neighbors": "knn", "perceptron": "mlp", "lgbm": "lightgbm", "xgb": "xgboost",
}  # fmt: skip


@dataclass(frozen=True)
class ModelEntry:
    family: ModelFamily
    named: bool  # by the user, so it is tried at any effort
    grid: list[Preset]
    barred: str  # why it can't be selected, whatever its score


def model_entries(options: Options) -> list[ModelEntry]:
    named: dict[str, ModelFamily] = {}
    with_all = options.models is None
    for name, model in _items(options.models):
        if not isinstance(model, str):
            name = free_name(name or type(model).__name__, (named | FAMILIES).__contains__)
            named[name] = UserEstimator(name, model)
        elif model == "all":
            with_all = True
        else:
            named[_family(model).name] = _family(model)
    families = (FAMILIES if with_all else {}) | named
    grids = {name if name in families else _family(name).name: grid for name, grid in (options.grid or {}).items()}
    for name in grids.keys() - families.keys():
        raise ParameterError(f"The grid is for {name}, which is not among the models.")
    found = [
        ModelEntry(family, name in named or name in grids, grid_presets(family, grids[name]) if name in grids else [],
                _barred(family, name in named, options.portable))
        for name, family in families.items()
    ]  # fmt: skip
    if all(entry.barred for entry in found):
        portable = ", ".join(name for name, family in FAMILIES.items() if family.portable)
        raise ParameterError(f"With portable, one of the models must be one that SQL can run: {portable}.")
    return sorted(found, key=lambda entry: bool(entry.barred))


def with_forecasting_model(entries: list[ModelEntry], options: Options, problem: Problem) -> list[ModelEntry]:
    """A regression with events from the past also gets the model that predicts relative to them, at any effort."""
    family = ONLY_IF_NAMED[RelativeLightGBM.name]
    has_events = options.has_past or any(related.time for related in options.related)
    if not has_events or options.models is not None or family.why_not(problem):
        return entries
    return [entries[0], ModelEntry(family, True, [], ""), *entries[1:]]


def _items(models: Any) -> list[tuple[str, Any]]:
    """Names come as a list or as `a,b`. A dict gives estimators names of their own."""
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    given = [] if models is None else models if isinstance(models, list | tuple) else [models]
    if models is not None and not given:
        raise ParameterError("models is empty.")
    parts = (model.split(",") if isinstance(model, str) else [model] for model in given)
    return [("", part.strip().lower() if isinstance(part, str) else part) for several in parts for part in several]


def _family(name: str) -> ModelFamily:
    name = name.replace("-", "_")
    known = FAMILIES | ONLY_IF_NAMED
    if (family := known.get(_OTHER_NAMES.get(name, name))) is None:
        raise no_such_choice("Each of models", name, [*known, "all"])
    if family.extra and not importlib.util.find_spec(family.extra):
        raise ParameterError(f'The model {family.name} is not installed. Run: pip install "featwright[{family.extra}]"')
    return family


def _barred(family: ModelFamily, named: bool, portable: bool) -> str:
    if portable and not family.portable:
        return "can't be written as SQL"
    return "would store training rows, so it is only chosen if named" if family.keeps_rows and not named else ""
