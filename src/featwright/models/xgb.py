"""Gradient-boosted trees by XGBoost, saved in its JSON format."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from featwright.expr import Expr
from featwright.models.base import (
    Checkpoint,
    Dataset,
    Fold,
    Hyperparameters,
    Model,
    Problem,
    as_float32,
    as_predictions,
)
from featwright.models.boosting import MANY_COLUMNS, Boosting, checkpoint_rounds, feature_names, from_raw_scores
from featwright.models.sql import Tree, float32_thresholds, sum_of_trees
from featwright.models.tree_checks import check_trees
from featwright.plan.checks import need

if TYPE_CHECKING:
    import optuna
    import xgboost

_WITH_LOG_LINK = {"poisson": "count:poisson", "gamma": "reg:gamma", "tweedie": "reg:tweedie"}
# By loss, or by task for classes.
_OBJECTIVES = _WITH_LOG_LINK | {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "squared": "reg:squarederror",
    "absolute": "reg:absoluteerror",
    "quantile": "reg:quantileerror",
    "huber": "reg:pseudohubererror",
}
_PER_NODE = (
    *("left_children", "right_children", "parents", "split_indices", "split_conditions", "split_type"),
    *("default_left", "base_weights", "loss_changes", "sum_hessian"),
)


@dataclass(frozen=True)
class XGBoostModel(Model):
    format: ClassVar[str] = "xgb.json"
    booster: xgboost.Booster
    binary: bool

    def predict(self, X: np.ndarray, rounds: int = 0) -> np.ndarray:
        return as_predictions(self.booster.inplace_predict(as_float32(X), iteration_range=(0, rounds)), self.binary)

    def to_bytes(self) -> bytes:
        return bytes(self.booster.save_raw("json"))

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        """The JSON is written anew, so that XGBoost's parser can't find anything in it that Python's didn't."""
        import xgboost

        _check(content := json.loads(data), n_features, n_classes)
        _move_intercepts_into_trees(content["learner"], n_classes == 2)
        checked = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
        return cls(xgboost.Booster({"nthread": 1}, model_file=bytearray(checked)), n_classes == 2)

    def to_sql(self, features: Sequence[Expr]) -> list[Expr]:
        learner = json.loads(self.to_bytes())["learner"]
        outputs = _move_intercepts_into_trees(learner, self.binary)
        trees = list(map(_parse_tree, learner["gradient_booster"]["model"]["trees"]))
        scores = [sum_of_trees(trees[i::outputs], features) for i in range(outputs)]
        return from_raw_scores(scores, self.binary, _has_log_link(learner))


def _has_log_link(learner: dict[str, Any]) -> bool:
    return learner["objective"]["name"] in _WITH_LOG_LINK.values()


def _move_intercepts_into_trees(learner: dict[str, Any], binary: bool) -> int:
    """Add each output's `base_score` to the leaves of its first tree, and return the number of outputs.

    XGBoost 3.1 made that field a list, which earlier versions silently misread. A neutral number is read by all.
    """
    parameters, trees = learner["learner_model_param"], learner["gradient_booster"]["model"]["trees"]
    outputs = max(int(parameters["num_class"]), 1)
    scores = np.broadcast_to(np.array(json.loads(parameters["base_score"]), np.float32), outputs)
    log_link = _has_log_link(learner)
    intercepts = -np.log(1 / scores - 1) if binary else np.log(scores) if log_link else scores
    for tree, intercept in zip(trees[:outputs], intercepts, strict=True):
        numbers = np.array(tree["split_conditions"], np.float32)
        tree["split_conditions"] = np.where(np.array(tree["left_children"]) < 0, numbers + intercept, numbers).tolist()
    parameters["base_score"] = "0.5" if binary else "1" if log_link else "0"
    return outputs


def _parse_tree(tree: dict[str, Any]) -> Tree:
    numbers = np.array(tree["split_conditions"], np.float32)  # a split's exclusive bound, or a leaf's value
    thresholds = float32_thresholds(np.nextafter(numbers, np.float32(-math.inf)))
    sides = tree["default_left"], tree["left_children"], tree["right_children"]
    values = np.where(np.array(tree["left_children"]) < 0, numbers, 0).tolist()
    return Tree(tree["split_indices"], thresholds, *sides, values, max(map(abs, values)))


def _check(content: dict[str, Any], n_features: int, n_classes: int) -> None:
    outputs = Problem(n_classes).outputs
    learner = content["learner"]
    shape, model = learner["learner_model_param"], learner["gradient_booster"]["model"]
    trees = model["trees"]
    need(
        content.keys() == {"learner", "version"}
        and learner["gradient_booster"]["name"] == "gbtree"
        and learner["objective"]["name"] in _OBJECTIVES.values()
        and np.size(json.loads(learner["objective"].get("quantile_loss_param", {}).get("quantile_alpha", "0"))) == 1
        and not any(model.get("cats", {}).values())
        and len(learner["feature_names"]) in (0, n_features)
        and not (learner["feature_types"] or learner["attributes"]),
        "an XGBoost model is of a kind that Featwright doesn't write",
    )
    class_counts = (
        shape["num_class"],
        *(
            part["num_class"]
            for part in learner["objective"].values()
            if isinstance(part, dict) and "num_class" in part
        ),
    )
    need(
        (shape["num_feature"], shape["num_target"]) == (str(n_features), "1")
        and set(class_counts) == {str(n_classes if n_classes > 2 else 0)},
        "a model doesn't fit its features",
    )
    need(
        model["gbtree_model_param"] == {"num_parallel_tree": "1", "num_trees": str(len(trees))}
        and model["tree_info"] == list(range(outputs)) * (len(trees) // outputs)
        and model["iteration_indptr"] == list(range(0, len(trees) + 1, outputs))
        and [tree["id"] for tree in trees] == list(range(len(model["tree_info"]))),
        "a model's trees are miscounted",
    )
    for tree in trees:
        left, right, parents = tree["left_children"], tree["right_children"], tree["parents"]
        stated = {
            "num_deleted": "0",
            "num_feature": str(n_features),
            "num_nodes": str(len(left)),
            "size_leaf_vector": "1",
        }
        need(
            tree["tree_param"] == stated and all(len(tree[key]) == len(left) for key in _PER_NODE),
            "a tree is cut short",
        )
        need(
            not any(tree["split_type"]) and not any(tree[key] for key in tree if key.startswith("categories")),
            "a tree is of an unknown kind",
        )
        splits = [(node, a, b) for node, (a, b) in enumerate(zip(left, right, strict=True)) if (a, b) != (-1, -1)]
        need(
            parents[0] in (-1, 2**31 - 1)
            and len(left) == 2 * len(splits) + 1
            and all(node < a == b - 1 and parents[a] == parents[b] == node for node, a, b in splits),
            "a tree's branches meet or go round",
        )
    check_trees(list(map(_parse_tree, trees)), n_features)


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

    def suggest(self, trial: optuna.Trial) -> Hyperparameters:
        return {
            "max_depth": trial.suggest_int("max_depth", 2, 8),
            "min_child_weight": trial.suggest_float("min_child_weight", 0.3, 20, log=True),
            "colsample_bynode": trial.suggest_float("colsample_bynode", 0.15, 1.0),
            "reg_lambda": trial.suggest_float("reg_lambda", 0.3, 50, log=True),
        }

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> XGBoostModel:
        import xgboost

        rows = xgboost.DMatrix(
            as_float32(data.X), data.y, weight=data.weights, feature_names=feature_names(data), nthread=problem.threads
        )
        booster = xgboost.train(self._parameters(problem, settings, data), rows, settings["rounds"])
        booster.set_param({"nthread": 1})
        return XGBoostModel(booster, problem.classes == 2)

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        import xgboost

        rows = xgboost.DMatrix(
            as_float32(fold.train.X), fold.train.y, weight=fold.train.weights, nthread=problem.threads
        )
        validation = xgboost.DMatrix(as_float32(fold.validation.X), nthread=problem.threads)
        # It caches its predictions for these rows, and updates them with each tree.
        model = XGBoostModel(
            xgboost.Booster(self._parameters(problem, settings, fold.train), [rows, validation]), problem.classes == 2
        )
        for rounds in checkpoint_rounds():
            for round_ in range(model.booster.num_boosted_rounds(), rounds):
                model.booster.update(rows, round_)
            y_pred = as_predictions(model.booster.predict(validation), model.binary)
            yield Checkpoint({"rounds": rounds}, y_pred, functools.partial(model.predict, rounds=rounds))

    def _parameters(self, problem: Problem, settings: Hyperparameters, data: Dataset) -> dict[str, Any]:
        loss = problem.loss
        return {name: value for name, value in settings.items() if name != "rounds"} | {
            "objective": _OBJECTIVES[problem.task if problem.classes else loss.name],
            **({"quantile_alpha": loss.level} if loss.name == "quantile" else {}),
            **({"tweedie_variance_power": loss.power} if loss.name == "tweedie" else {}),
            **({"monotone_constraints": tuple(data.directions(problem))} if any(data.monotone) else {}),
            "num_class": problem.classes if problem.classes > 2 else 0,
            "seed": problem.seed,
            "seed_per_iteration": True,  # its generator belongs to a thread, and a fold moves between threads
            "nthread": problem.threads,
            "verbosity": 0,
        }
