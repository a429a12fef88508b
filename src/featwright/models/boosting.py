"""Gradient-boosted trees by LightGBM and by XGBoost, each kept in its own text format."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from featwright.models.base import Dataset, Family, Fold, Hyperparameters, Problem, Stage, as_float32, as_predictions

if TYPE_CHECKING:
    import lightgbm
    import optuna
    import xgboost

_MOST_ROUNDS = 2_000
_WIDE = 300  # with more columns, the time goes to searching their bins


def _checkpoints() -> Iterator[int]:
    """The numbers of trees at which the held-out rows are scored."""
    rounds = 0
    while (rounds := rounds + max(10, rounds // 10)) <= _MOST_ROUNDS:
        yield rounds


class Boosting(Family):
    path = "rounds"
    patience = 2
    cost = 1
    portable = True

    def for_more_rows(self, settings: Hyperparameters, ratio: float) -> Hyperparameters:
        return {**settings, "rounds": round(settings["rounds"] * min(ratio, 9) ** 0.5)}


@dataclass(frozen=True)
class LightGBMModel:
    format: ClassVar[str] = "txt"
    booster: lightgbm.Booster
    binary: bool
    rounds: int | None = None

    def predict(self, X: np.ndarray) -> np.ndarray:
        return as_predictions(self.booster.predict(X, num_iteration=self.rounds, num_threads=1), self.binary)

    def dump(self) -> bytes:
        return self.booster.model_to_string().encode()

    @classmethod
    def load(cls, data: bytes) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=data.decode()), b"\nobjective=binary" in data)


class LightGBM(Boosting):
    name = "lightgbm"
    title = "boosted trees (LightGBM)"
    variants = (
        {},
        {"extra_trees": True, "num_leaves": 31, "min_data_in_leaf": 5, "feature_fraction": 0.7, "learning_rate": 0.08},
    )

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        many = problem.has_many_classes
        small = rows < 2_000 * (problem.classes if many else 1)
        return {
            "learning_rate": 0.12 if many else 0.06,
            "num_leaves": 8 if small else 31 if rows < 100_000 or many else 63,
            "max_depth": -1,
            "min_data_in_leaf": int(np.clip(rows // 50, 1, 20)),
            "feature_fraction": 0.4,
            "bagging_fraction": 0.8 if rows > 50 else 1.0,
            "lambda_l1": 0.0,
            "lambda_l2": 1.0,
            "extra_trees": False,
            "max_bin": 63 if small or columns > _WIDE else 255,
        }

    def suggest(self, trial: optuna.Trial) -> Hyperparameters:
        return {
            "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
            "num_leaves": trial.suggest_int("num_leaves", 4, 96, log=True),
            "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 80, log=True),
            "feature_fraction": trial.suggest_float("feature_fraction", 0.2, 0.9),
            "lambda_l2": trial.suggest_float("lambda_l2", 0.1, 30, log=True),
        }

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> LightGBMModel:
        import lightgbm

        booster = lightgbm.train(
            self._parameters(problem, settings, len(data.y)), lightgbm.Dataset(data.X, data.y), settings["rounds"]
        )
        return LightGBMModel(booster, problem.classes == 2)

    def stages(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Stage]:
        import lightgbm

        parameters, binary = self._parameters(problem, settings, len(fold.train.y)), problem.classes == 2
        rows = lightgbm.Dataset(fold.train.X, fold.train.y, params=parameters)
        booster = lightgbm.Booster(parameters, rows)
        booster.add_valid(rows.create_valid(fold.validation.X, fold.validation.y, params=parameters), "held")
        said: list[np.ndarray] = []

        def record(values: np.ndarray, _: Any) -> tuple[str, float, bool]:
            said.append(as_predictions(values, binary))  # kept up tree by tree, which is far cheaper than predicting
            return "", 0.0, False

        done = 0
        for rounds in _checkpoints():
            for _ in range(rounds - done):
                booster.update()
            done = rounds
            booster.eval_valid(record)
            yield Stage({"rounds": rounds}, said.pop(), LightGBMModel(booster, binary, rounds).predict)

    def _parameters(self, problem: Problem, settings: Hyperparameters, rows: int) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name != "rounds"} | {
            "objective": "l1" if problem.absolute else problem.task,
            "num_class": problem.outputs,
            "min_data_in_bin": 1 if rows < 200 else 3,
            "max_delta_step": 4.0 if problem.classes else 0.0,  # a rare class's first steps would be huge
            "bagging_freq": 1,
            "metric": "None",
            "seed": problem.seed,
            "num_threads": problem.threads,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }


@dataclass(frozen=True)
class XGBoostModel:
    format: ClassVar[str] = "xgb.json"
    booster: xgboost.Booster
    binary: bool

    def predict(self, X: np.ndarray, rounds: int = 0) -> np.ndarray:
        return as_predictions(self.booster.inplace_predict(as_float32(X), iteration_range=(0, rounds)), self.binary)

    def dump(self) -> bytes:
        return bytes(self.booster.save_raw("json"))

    @classmethod
    def load(cls, data: bytes) -> Self:
        import xgboost

        return cls(xgboost.Booster({"nthread": 1}, model_file=bytearray(data)), b'"binary:logistic"' in data)


class XGBoost(Boosting):
    name = "xgboost"
    title = "boosted trees (XGBoost)"

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        many = problem.has_many_classes
        return {
            "learning_rate": 0.14 if many else 0.07,
            "max_depth": 3 if rows < 2_000 else 4 if many else 5,
            "min_child_weight": 1.0 if rows > 100 else 0.1,
            "subsample": 0.8 if rows > 50 else 1.0,
            "colsample_bytree": 0.7,
            "colsample_bynode": 0.6,
            "gamma": 0.0,
            "reg_alpha": 0.0,
            "reg_lambda": 3.0,
            "max_bin": 64 if rows < 2_000 or many or columns > _WIDE else 128,
        }

    def suggest(self, trial: optuna.Trial) -> Hyperparameters:
        return {
            "max_depth": trial.suggest_int("max_depth", 2, 8),
            "min_child_weight": trial.suggest_float("min_child_weight", 0.3, 20, log=True),
            "colsample_bynode": trial.suggest_float("colsample_bynode", 0.15, 1.0),
            "reg_lambda": trial.suggest_float("reg_lambda", 0.3, 50, log=True),
        }

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> XGBoostModel:
        import xgboost

        rows = xgboost.DMatrix(as_float32(data.X), data.y, nthread=problem.threads)
        booster = xgboost.train(self._parameters(problem, settings), rows, settings["rounds"])
        booster.set_param({"nthread": 1})
        return XGBoostModel(booster, problem.classes == 2)

    def stages(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Stage]:
        import xgboost

        rows = xgboost.DMatrix(as_float32(fold.train.X), fold.train.y, nthread=problem.threads)
        held = xgboost.DMatrix(as_float32(fold.validation.X), nthread=problem.threads)
        # Its predictions for the rows that it is given here are kept up tree by tree.
        model = XGBoostModel(xgboost.Booster(self._parameters(problem, settings), [rows, held]), problem.classes == 2)
        for rounds in _checkpoints():
            for round_ in range(model.booster.num_boosted_rounds(), rounds):
                model.booster.update(rows, round_)
            said = as_predictions(model.booster.predict(held), model.binary)
            yield Stage({"rounds": rounds}, said, functools.partial(model.predict, rounds=rounds))

    def _parameters(self, problem: Problem, settings: Hyperparameters) -> dict[str, Any]:
        loss = "reg:absoluteerror" if problem.absolute else "reg:squarederror"
        return {name: value for name, value in settings.items() if name != "rounds"} | {
            "objective": {"binary": "binary:logistic", "multiclass": "multi:softprob", "regression": loss}[
                problem.task
            ],
            "num_class": problem.classes if problem.classes > 2 else 0,
            "seed": problem.seed,
            "seed_per_iteration": True,  # its generator belongs to a thread, and a fold moves between threads
            "nthread": problem.threads,
            "verbosity": 0,
        }
