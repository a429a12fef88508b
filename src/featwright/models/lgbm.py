"""Gradient-boosted trees by LightGBM, saved in its text format."""

from __future__ import annotations

import re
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
    as_predictions,
)
from featwright.models.boosting import MANY_COLUMNS, Boosting, checkpoint_rounds, feature_names, from_raw_scores
from featwright.models.sql import Tree, finite_thresholds, sum_of_trees
from featwright.models.tree_checks import check_trees
from featwright.plan.checks import need

if TYPE_CHECKING:
    import lightgbm
    import optuna

_WITH_LOG_LINK = ("poisson", "gamma", "tweedie")
_NUMBERS = re.compile(r"[-+0-9.einf ]*")
_HEADER = re.compile(
    r"tree\nversion=v4\nnum_class=(\d+)\nnum_tree_per_iteration=\1\nlabel_index=0\nmax_feature_idx=(\d+)\n"
    rf"objective=(?:regression|regression_l1|quantile|huber|fair|mape|{'|'.join(_WITH_LOG_LINK)}"
    r"|binary sigmoid:1|multiclass num_class:\1)\n"
    r"feature_names=[\w ]+\n(?:monotone_constraints=[-01 ]+\n)?feature_infos=[-+:.\w \[\]]+\n"
)
_PER_SPLIT = (
    *("split_feature", "split_gain", "threshold", "decision_type", "left_child", "right_child"),
    *("internal_value", "internal_weight", "internal_count"),
)
_PER_LEAF = ("leaf_value", "leaf_weight", "leaf_count")
_PER_TREE = ("Tree", "num_leaves", "num_cat", "is_linear", "shrinkage")
_END = "\nend of trees\n"


@dataclass(frozen=True)
class LightGBMModel(Model):
    format: ClassVar[str] = "txt"
    booster: lightgbm.Booster
    binary: bool
    rounds: int | None = None

    def predict(self, X: np.ndarray) -> np.ndarray:
        return as_predictions(self.booster.predict(X, num_iteration=self.rounds, num_threads=1), self.binary)

    def to_bytes(self) -> bytes:
        """Without each feature's minimum and maximum, which are single rows' values that predicting doesn't need."""
        blank = f"feature_infos={' '.join(['none'] * self.booster.num_feature())}"
        text = re.sub("(?m)^feature_infos=.*", blank, self.booster.model_to_string(self.rounds), count=1)
        return text.encode()

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        """LightGBM gets the header and the trees alone. Their sizes in bytes would be wrong after new line ends."""
        import lightgbm

        text, end, _ = data.decode().replace("\r\n", "\n").partition(_END)
        header, outputs = _HEADER.match(text), Problem(n_classes).outputs
        if not (end and header):
            raise ValueError("a LightGBM model is cut short, or of a kind that Featwright doesn't write")
        need((int(header[1]), int(header[2]) + 1) == (outputs, n_features), "a model doesn't fit its features")
        blocks = _tree_blocks(text)
        need(len(blocks) % outputs == 0, "a class lacks a tree")
        check_trees(list(map(_parse_tree, blocks)), n_features)
        checked = header[0] + "".join(f"\n{block}\n\n" for block in blocks) + end
        return cls(lightgbm.Booster(model_str=checked), n_classes == 2)

    def to_sql(self, features: Sequence[Expr]) -> list[Expr]:
        text, outputs = self.to_bytes().decode().partition(_END)[0], self.booster.num_model_per_iteration()
        trees = list(map(_parse_tree, _tree_blocks(text)))
        log_link = any(f"\nobjective={name}\n" in text for name in _WITH_LOG_LINK)
        scores = [sum_of_trees(trees[i::outputs], features) for i in range(outputs)]
        return from_raw_scores(scores, self.binary, log_link)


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


def _tree_blocks(text: str) -> list[str]:
    return [block.strip("\n") for block in re.split("\n(?=Tree=)", text)[1:]]


def _parse_tree(block: str) -> Tree:
    """One tree of the text format, with every field validated."""
    pairs = [line.split("=") for line in block.split("\n")]
    need(sorted(key for key, _ in pairs) == sorted(_PER_SPLIT + _PER_LEAF + _PER_TREE), "a tree lacks a part")
    need(all(_NUMBERS.fullmatch(values) for _, values in pairs), "a tree holds something other than numbers")
    fields = {key: values.split() for key, values in pairs}
    leaves = int(*fields["num_leaves"])
    splits = leaves - 1
    sizes = dict.fromkeys(_PER_SPLIT, splits) | dict.fromkeys(_PER_LEAF, leaves)
    sizes |= {"leaf_weight": 0} if not splits and not fields["leaf_weight"] else {}
    need(leaves > 0 and all(len(values) == sizes.get(key, 1) for key, values in fields.items()), "a tree is cut short")
    # The bits of a decision type: 1 for a categorical split, 2 if missing values go left, 12 if there were any.
    kinds, thresholds = np.array(fields["decision_type"], int), np.array(fields["threshold"], float)
    need(fields["num_cat"] == fields["is_linear"] == ["0"] and not (kinds & 1).any(), "a tree is of an unknown kind")
    missing_left = np.where(kinds & 12, kinds & 2 > 0, thresholds >= 0).tolist()  # otherwise they count as 0
    # LightGBM writes leaf i as ~i. Here the leaves follow the splits.
    children = [list(map(int, fields[side])) for side in ("left_child", "right_child")]
    need(all(child < splits for side in children for child in side), "a tree has a branch that leads nowhere")
    left, right = ([child if child >= 0 else splits + ~child for child in side] + [-1] * leaves for side in children)
    features, values = list(map(int, fields["split_feature"])), [0.0] * splits + list(map(float, fields["leaf_value"]))
    return Tree(features, finite_thresholds(thresholds), missing_left, left, right, values, max(map(abs, values)))


class LightGBM(Boosting):
    name = "lightgbm"
    title = "boosted trees (LightGBM)"
    saved_as = LightGBMModel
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
            "max_bin": 63 if small or columns > MANY_COLUMNS else 255,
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

        rows = lightgbm.Dataset(data.X, data.y, weight=data.weights, feature_name=feature_names(data) or "auto")
        booster = lightgbm.train(self._parameters(problem, settings, data), rows, settings["rounds"])
        return LightGBMModel(booster, problem.classes == 2)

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

        done = 0
        for rounds in checkpoint_rounds():
            # A fold moves between threads, and each has its own log level, which only a call with parameters sets.
            # That call also sets the whole process's number of threads, and a change would crash the other folds.
            lightgbm.Dataset(np.zeros((1, 1)), params={"verbose": -1, "num_threads": problem.threads}).construct()
            for _ in range(rounds - done):
                booster.update()
            done = rounds
            booster.eval_valid(record)
            yield Checkpoint({"rounds": rounds}, y_pred.pop(), LightGBMModel(booster, binary, rounds).predict)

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
