"""Gradient-boosted trees by LightGBM, kept in its own text format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from featwright.models.base import Fold, Problem

if TYPE_CHECKING:
    import lightgbm

_MOST_ROUNDS = 2_000
_PATIENCE = 50


@dataclass(frozen=True)
class BoostedModel:
    booster: lightgbm.Booster
    binary: bool

    def predict(self, X: np.ndarray) -> np.ndarray:
        predicted = np.asarray(self.booster.predict(X, **({"num_threads": 1} if len(X) < 100 else {})))  # type: ignore[arg-type]
        return np.column_stack([1 - predicted, predicted]) if self.binary else predicted

    def dump(self) -> str:
        return self.booster.model_to_string()


class LightGBM:
    name = "lightgbm"
    title = "boosted trees (LightGBM)"
    features: Literal["trees", "linear"] = "trees"
    file = "model.txt"

    def tune(self, folds: Sequence[Fold], problem: Problem) -> tuple[dict[str, Any], list[np.ndarray]]:
        """The folds grow in step and stop together, so that no fold picks the round that flatters it."""
        import lightgbm

        boosters = []
        for fold in folds:
            parameters = _parameters(problem, len(fold.y))
            rows = lightgbm.Dataset(fold.X, fold.y, params=parameters)
            held = rows.create_valid(fold.X_held, fold.y_held, params=parameters)
            boosters.append(lightgbm.Booster(parameters, rows).add_valid(held, "held"))
        least, best = np.inf, 1
        for round_ in range(1, _MOST_ROUNDS + 1):
            error = 0.0
            for booster, fold in zip(boosters, folds, strict=True):
                booster.update()
                error += booster.eval_valid()[0][2] * len(fold.y_held)
            if error < least:
                least, best = error, round_
            elif round_ - best >= _PATIENCE:
                break
        models = [self.load(booster.model_to_string(num_iteration=best)) for booster in boosters]
        return {"rounds": best}, [model.predict(fold.X_held) for model, fold in zip(models, folds, strict=True)]

    def fit(self, X: np.ndarray, y: np.ndarray, problem: Problem, settings: Mapping[str, Any]) -> BoostedModel:
        import lightgbm

        booster = lightgbm.train(_parameters(problem, len(y)), lightgbm.Dataset(X, y), settings["rounds"])
        return BoostedModel(booster, problem.task == "binary")

    def load(self, text: str) -> BoostedModel:
        import lightgbm

        return BoostedModel(lightgbm.Booster(model_str=text), "\nobjective=binary" in text)


def _parameters(problem: Problem, rows: int) -> dict[str, Any]:
    return {
        "objective": problem.task,
        "num_class": problem.classes if problem.task == "multiclass" else 1,
        "learning_rate": 0.05,
        "num_leaves": 8 if rows < 2_000 else 31,
        "min_data_in_leaf": int(np.clip(rows // 50, 1, 20)),
        "min_data_in_bin": 1 if rows < 200 else 3,
        "feature_fraction": 0.6,
        "bagging_fraction": 0.8 if rows > 50 else 1.0,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "seed": problem.seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }
