"""Gradient-boosted trees by XGBoost, saved in its JSON format."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from featwright.models.base import Checkpoint, Dataset, Fold, Hyperparameters, Problem, as_float32, as_predictions
from featwright.models.boosting import MANY_COLUMNS, Boosting, checkpoint_rounds, feature_names
from featwright.models.tree_model import Link, TreeModel
from featwright.models.trees import Trees, float32_thresholds
from featwright.plan.checks import need

if TYPE_CHECKING:
    import xgboost

# By loss, or by task for classes.
_OBJECTIVES: dict[str, tuple[str, Link]] = {
    "binary": ("binary:logistic", "logistic"),
    "multiclass": ("multi:softprob", "softmax"),
    "squared": ("reg:squarederror", "identity"),
    "absolute": ("reg:absoluteerror", "identity"),
    "quantile": ("reg:quantileerror", "identity"),
    "huber": ("reg:pseudohubererror", "identity"),
    "poisson": ("count:poisson", "exp"),
    "gamma": ("reg:gamma", "exp"),
    "tweedie": ("reg:tweedie", "exp"),
}
_LINKS = dict(_OBJECTIVES.values())


@dataclass(frozen=True, eq=False)
class XGBoostModel(TreeModel):
    """Its leaves are added in 32 bits, so that it predicts what XGBoost does from the same file."""

    format: ClassVar[str] = "xgb.json"
    content: bytes

    @classmethod
    def of(cls, booster: xgboost.Booster, n_classes: int) -> Self:
        return cls.from_bytes(bytes(booster.save_raw("json")), booster.num_features(), n_classes)

    def to_bytes(self) -> bytes:
        return self.content

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        learner = json.loads(data)["learner"]
        booster, shape = learner["gradient_booster"], learner["learner_model_param"]
        link = _LINKS.get(learner["objective"]["name"])
        if not link or booster["name"] != "gbtree" or shape["num_target"] != "1":
            raise ValueError("an XGBoost model is of a kind that Featwright doesn't write")
        need(shape["num_feature"] == str(n_features), "a model doesn't fit its features")
        groups, trees = Problem(n_classes).outputs, booster["model"]["trees"]
        in_turn = booster["model"]["tree_info"] == [i % groups for i in range(len(trees))]
        need(in_turn and len(trees) >= groups, "a model's trees are miscounted")
        # A number, or since XGBoost 3.1 a list, on the scale of the predictions.
        base = np.broadcast_to(np.array(json.loads(shape["base_score"]), np.float32), groups)
        intercepts = -np.log(1 / base - 1) if link == "logistic" else np.log(base) if link == "exp" else base
        return cls(_parse_trees(trees, intercepts), link, data).checked(n_features, n_classes)


def _parse_trees(trees: list[dict[str, Any]], intercepts: np.ndarray) -> Trees:
    """Each group's intercept is added to the leaves of its first tree."""
    sizes = [len(tree["left_children"]) for tree in trees]

    def field(name: str, dtype: type) -> np.ndarray:
        need([len(tree[name]) for tree in trees] == sizes, "a tree is cut short")
        return np.array([number for tree in trees for number in tree[name]], dtype)

    one_value = all(tree["tree_param"]["size_leaf_vector"] == "1" for tree in trees)
    need(one_value and not field("split_type", int).any(), "a tree is of an unknown kind")
    numbers = field("split_conditions", np.float32)  # a split's lowest value that goes right, or a leaf's value
    thresholds = float32_thresholds(np.nextafter(numbers, np.float32(-math.inf)))
    value = numbers + np.pad(intercepts, (0, len(trees) - len(intercepts))).repeat(sizes)
    splits = field("split_indices", int), thresholds, ~field("default_left", bool)
    children = np.column_stack([field("left_children", int), field("right_children", int)])
    return Trees.joined(sizes, *splits, children, value[:, None], len(intercepts))


class XGBoost(Boosting):
    name = "xgboost"
    title = "boosted trees (XGBoost)"
    saved_as = XGBoostModel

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
            "max_bin": 64 if rows < 2_000 or many or columns > MANY_COLUMNS else 128,
        }

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> XGBoostModel:
        import xgboost

        rows = xgboost.DMatrix(
            as_float32(data.X), data.y, weight=data.weights, feature_names=feature_names(data), nthread=problem.threads
        )
        booster = xgboost.train(self._parameters(problem, settings, data), rows, settings["rounds"])
        return XGBoostModel.of(booster, problem.classes)

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        import xgboost

        rows = xgboost.DMatrix(
            as_float32(fold.train.X), fold.train.y, weight=fold.train.weights, nthread=problem.threads
        )
        validation = xgboost.DMatrix(as_float32(fold.validation.X), nthread=problem.threads)
        # It caches its predictions for these rows, and updates them with each tree.
        booster = xgboost.Booster(self._parameters(problem, settings, fold.train), [rows, validation])
        binary = problem.classes == 2

        def predict(rounds: int, X: np.ndarray) -> np.ndarray:
            return as_predictions(booster.inplace_predict(as_float32(X), iteration_range=(0, rounds)), binary)

        for rounds in checkpoint_rounds():
            for round_ in range(booster.num_boosted_rounds(), rounds):
                booster.update(rows, round_)
            y_pred = as_predictions(booster.predict(validation), binary)
            yield Checkpoint({"rounds": rounds}, y_pred, functools.partial(predict, rounds))

    def _parameters(self, problem: Problem, settings: Hyperparameters, data: Dataset) -> dict[str, Any]:
        loss = problem.loss
        return {name: value for name, value in settings.items() if name != "rounds"} | {
            "objective": _OBJECTIVES[problem.task if problem.classes else loss.name][0],
            **({"quantile_alpha": loss.level} if loss.name == "quantile" else {}),
            **({"tweedie_variance_power": loss.power} if loss.name == "tweedie" else {}),
            **({"monotone_constraints": tuple(data.directions(problem))} if any(data.monotone) else {}),
            "num_class": problem.classes if problem.classes > 2 else 0,
            "seed": problem.seed,
            "seed_per_iteration": True,  # its generator belongs to a thread, and a fold moves between threads
            "nthread": problem.threads,
            "verbosity": 0,
        }
