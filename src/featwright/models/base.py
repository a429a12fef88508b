from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np


@dataclass(frozen=True)
class Problem:
    """Classes are the codes 0, 1, ... and a regression has none."""

    classes: int
    positive: int = 1  # of two classes, the one that precision, recall and F1 are about
    seed: int = 0

    @property
    def task(self) -> Literal["binary", "multiclass", "regression"]:
        return "regression" if not self.classes else "binary" if self.classes == 2 else "multiclass"


@dataclass(frozen=True)
class Fold:
    """Features that were fitted on the training rows alone, for those rows and for the held-out ones."""

    X: np.ndarray
    y: np.ndarray
    X_held: np.ndarray
    y_held: np.ndarray


class Model(Protocol):
    def predict(self, X: np.ndarray) -> np.ndarray:
        """A number for each row, or a row of probabilities with a column for each class."""

    def dump(self) -> str:
        """The model as text that holds no code."""


class Family(Protocol):
    name: str
    title: str
    features: Literal["trees", "linear"]
    file: str

    def tune(self, folds: Sequence[Fold], problem: Problem) -> tuple[dict[str, Any], list[np.ndarray]]:
        """The best settings on these folds, and each fold's predictions with them."""

    def fit(self, X: np.ndarray, y: np.ndarray, problem: Problem, settings: Mapping[str, Any]) -> Model: ...

    def load(self, text: str) -> Model: ...
