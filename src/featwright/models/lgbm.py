"""Gradient-boosted trees by LightGBM, saved in its text format."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from featwright.models.base import Checkpoint, Dataset, Fold, Hyperparameters, Problem, as_predictions
from featwright.models.boosting import MANY_COLUMNS, Boosting, checkpoint_rounds, feature_names
from featwright.models.tree_model import Link, TreeModel
from featwright.models.trees import LEAF, Trees
from featwright.plan.checks import need

if TYPE_CHECKING:
    import lightgbm

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "quantile", "huber", "fair", "mape"), "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    "binary": "logistic",
    "multiclass": "softmax",
}
_HEADER = re.compile(
    r"tree\nversion=v4\nnum_class=(?P<groups>\d+)\nnum_tree_per_iteration=\1\nlabel_index=0\n"
    r"max_feature_idx=(?P<last_feature>\d+)\n"
    rf"objective=(?P<objective>{'|'.join(_LINKS)})(?: sigmoid:1| num_class:\1)?\nfeature_names="
)
_END = "\nend of trees\n"
# The bits of a split's decision type. With neither of the last two, a missing value counts as 0.
_CATEGORICAL, _MISSING_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


@dataclass(frozen=True, eq=False)
class LightGBMModel(TreeModel):
    format: ClassVar[str] = "txt"
    text: str

    @classmethod
    def of(cls, booster: lightgbm.Booster, n_classes: int, rounds: int | None = None) -> Self:
        return cls.from_bytes(booster.model_to_string(rounds).encode(), booster.num_feature(), n_classes)

    def to_bytes(self) -> bytes:
        return self.text.encode()

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        text = data.decode().replace("\r\n", "\n")
        body, end, _ = text.partition(_END)
        if not (end and (header := _HEADER.match(body))):
            raise ValueError("a LightGBM model is cut short, or of a kind that Featwright doesn't write")
        need(int(header["last_feature"]) + 1 == n_features, "a model doesn't fit its features")
        # Each feature's minimum and maximum are single rows' values, which predicting doesn't need.
        text = re.sub("\nfeature_infos=.*", f"\nfeature_infos={' '.join(['none'] * n_features)}", text, count=1)
        trees = _parse_trees(body, int(header["groups"]))
        return cls(trees, _LINKS[header["objective"]], text).checked(n_features, n_classes)


def _parse_trees(text: str, groups: int) -> Trees:
    def field(name: str, dtype: type, counts: np.ndarray | None = None) -> np.ndarray:
        """The numbers of all the trees, each of which must have so many."""
        lines = [line.split() for line in re.findall(f"\n{name}=(.*)", text)]
        need(counts is None or list(map(len, lines)) == counts.tolist(), "a tree is cut short")
        return np.array([dtype(word) for line in lines for word in line], dtype)

    leaves = field("num_leaves", int)
    splits = leaves - 1
    kinds, thresholds = field("decision_type", int, splits), field("threshold", float, splits)
    unusual = field("num_cat", int), field("is_linear", int), kinds & (_CATEGORICAL | _ZERO_IS_MISSING)
    need(not any(map(np.any, unusual)), "a tree is of an unknown kind")
    missing_right = np.where(kinds & _NAN_IS_MISSING, kinds & _MISSING_LEFT == 0, thresholds < 0)
    # LightGBM writes leaf i as ~i. Here each tree's leaves follow its splits.
    children = np.column_stack([field(side, int, splits) for side in ("left_child", "right_child")])
    children = np.where(children < 0, splits.repeat(splits)[:, None] + ~children, children)
    ends = np.cumsum(splits).repeat(leaves)
    of_splits = (field("split_feature", int, splits), 0), (thresholds, 0), (missing_right, 0), (children, LEAF)
    feature, thresholds, missing_right, children = (np.insert(x, ends, at_leaf, axis=0) for x, at_leaf in of_splits)
    value = np.insert(np.zeros(len(kinds)), ends, field("leaf_value", float, leaves))[:, None]
    return Trees.joined(splits + leaves, feature, thresholds, missing_right, children, value, groups)


def objective_parameters(problem: Problem, data: Dataset) -> dict[str, Any]:
    """LightGBM's parameters for the problem's loss and the data's constraints."""
    loss = problem.loss
    return {
        "objective": {"squared": problem.task, "absolute": "l1"}.get(loss.name, loss.name),
        "num_class": problem.outputs,
        **({"alpha": loss.level} if loss.name == "quantile" else {}),
        **({"tweedie_variance_power": loss.power} if loss.name == "tweedie" else {}),
        **({"monotone_constraints": data.directions(problem)} if any(data.monotone) else {}),
    }


class LightGBM(Boosting):
    name = "lightgbm"
    title = "boosted trees (LightGBM)"
    saved_as = LightGBMModel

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
            "max_bin": 63 if small or columns > MANY_COLUMNS else 255,
        }

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> LightGBMModel:
        import lightgbm

        rows = lightgbm.Dataset(data.X, data.y, weight=data.weights, feature_name=feature_names(data) or "auto")
        booster = lightgbm.train(self._parameters(problem, settings, data), rows, settings["rounds"])
        return LightGBMModel.of(booster, problem.classes)

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        import lightgbm

        parameters, binary = self._parameters(problem, settings, fold.train), problem.classes == 2
        rows = lightgbm.Dataset(fold.train.X, fold.train.y, weight=fold.train.weights, params=parameters)
        booster = lightgbm.Booster(parameters, rows)
        booster.add_valid(rows.create_valid(fold.validation.X, fold.validation.y, params=parameters), "validation")
        y_pred: list[np.ndarray] = []

        def record(values: np.ndarray, _: Any) -> tuple[str, float, bool]:
            y_pred.append(as_predictions(values, binary))  # updated with each tree: far cheaper than predicting
            return "", 0.0, False

        def predict(rounds: int, X: np.ndarray) -> np.ndarray:
            return as_predictions(booster.predict(X, num_iteration=rounds, num_threads=problem.threads), binary)

        done = 0
        for rounds in checkpoint_rounds():
            # A fold moves between threads, and each has its own log level, which only a call with parameters sets.
            # That call also sets the whole process's number of threads, and a change would crash the other folds.
            lightgbm.Dataset(np.zeros((1, 1)), params={"verbose": -1, "num_threads": problem.threads}).construct()
            for _ in range(rounds - done):
                booster.update()
            done = rounds
            booster.eval_valid(record)
            yield Checkpoint({"rounds": rounds}, y_pred.pop(), functools.partial(predict, rounds))

    def _parameters(self, problem: Problem, settings: Hyperparameters, data: Dataset) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name != "rounds"} | {
            **objective_parameters(problem, data),
            "min_data_in_bin": 1 if len(data) < 200 else 3,
            # The first steps for a rare class or a rare event would be huge.
            "max_delta_step": 4.0 if problem.classes or problem.loss.log_link else 0.0,
            "bagging_freq": 1,
            "metric": "None",
            "seed": problem.seed,
            "num_threads": problem.threads,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }
