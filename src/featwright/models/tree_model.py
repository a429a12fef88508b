"""A model that is a sum of trees. It predicts without the library that fitted it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, Self

import numpy as np

from featwright.expr import Const, Expr, call
from featwright.models.base import Model, Problem, as_predictions, pack_arrays, unpack_arrays
from featwright.models.sql import from_scores
from featwright.models.tree_bitsets import MAX_LEAVES, TreeBitsets
from featwright.models.tree_sql import tree_scores
from featwright.models.tree_walk import TreeWalker
from featwright.models.trees import Trees
from featwright.plan.checks import need

# From the scores to a prediction. The logistic function takes the score of the second of two classes.
Link = Literal["identity", "exp", "logistic", "softmax"]

_ROWS_FOR_BITSETS = 500  # for fewer, NumPy's time per call outweighs what they save


@dataclass(frozen=True, eq=False)
class TreeModel(Model):
    format: ClassVar[str] = "npz"
    trees: Trees
    link: Link

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Both evaluators give the same scores to the last bit."""
        in_bulk = len(X) >= _ROWS_FOR_BITSETS and self.trees.sizes.max() < 2 * MAX_LEAVES
        return linked((self._bitsets if in_bulk else self._walker).scores(X), self.link)

    @functools.cached_property
    def _walker(self) -> TreeWalker:
        return TreeWalker(self.trees)

    @functools.cached_property
    def _bitsets(self) -> TreeBitsets:
        return TreeBitsets(self.trees)

    def __getstate__(self) -> dict[str, Any]:
        """Spark sends the model to its executors, which build their own evaluators."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_bytes(self) -> bytes:
        return pack_arrays(vars(self.trees) | {"link": self.link})

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        arrays = unpack_arrays(data)
        link, groups = arrays.pop("link").item(), int(arrays.pop("groups"))
        return cls(Trees(**arrays, groups=groups), link).checked(n_features, n_classes)

    def checked(self, n_features: int, n_classes: int) -> Self:
        """The model, or a ValueError if it can't predict so many classes from so many features."""
        self.trees.check(n_features)
        outputs = {"identity": max(n_classes, 1)}  # a forest's leaves hold probabilities
        outputs |= {"softmax": n_classes} if n_classes else {"exp": 1}
        outputs |= {"logistic": 1} if n_classes == 2 else {}
        need(outputs.get(self.link) == self.trees.outputs, "a model doesn't fit its classes")
        return self

    def to_sql(self, features: Sequence[Expr]) -> list[Expr]:
        scores = tree_scores(self.trees, features)
        if self.link in ("logistic", "softmax"):
            return from_scores([Const(0.0), *scores] if self.link == "logistic" else scores)
        return [call("exp", scores[0])] if self.link == "exp" else scores


def link_of(problem: Problem) -> Link:
    """That of a booster which minimises the problem's loss."""
    if problem.classes:
        return "logistic" if problem.classes == 2 else "softmax"
    return "exp" if problem.loss.log_link else "identity"


def linked(scores: np.ndarray, link: Link) -> np.ndarray:
    """Predictions from a row of scores each. Every step is rounded to the scores' type, as XGBoost does in 32 bits."""

    def exp(x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(x, dtype=float), scores.dtype)

    if link == "logistic":
        return as_predictions(1 / (1 + exp(-scores[:, 0])), binary=True)
    if link == "softmax":
        odds = exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, dtype=float, keepdims=True).astype(scores.dtype), float)
    values = exp(scores) if link == "exp" else scores
    return np.array(values[:, 0] if values.shape[1] == 1 else values, float)
