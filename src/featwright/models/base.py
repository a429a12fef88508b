"""What every kind of model has to offer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

if TYPE_CHECKING:
    import optuna

    from featwright.fitting.target import Target

FeatureKind = Literal["trees", "linear"]  # of features: as they are, or scaled and without gaps
Hyperparameters = Mapping[str, Any]

_LARGEST_FLOAT32 = 1e38


@dataclass(frozen=True)
class Problem:
    """Classes are the codes 0, 1, ... and a regression has none."""

    classes: int
    positive: int = 1  # of two classes, the one that precision, recall and F1 are about
    seed: int = 0
    absolute: bool = False  # errors count by their size, not by its square
    threads: int = 1  # for one fit

    @classmethod
    def of(cls, target: Target, seed: int) -> Problem:
        """A sample or a fold may hold one class only, which is still a binary problem."""
        return cls(max(len(target.labels), 2) if target.labels else 0, target.positive, seed)

    @property
    def task(self) -> Literal["binary", "multiclass", "regression"]:
        return "regression" if not self.classes else "binary" if self.classes == 2 else "multiclass"

    @property
    def has_many_classes(self) -> bool:
        """Then boosting grows so many trees, each on so few rows of its class, that small ones do best."""
        return self.classes > 10

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


@dataclass(frozen=True)
class Dataset:
    """A feature matrix and its target, which holds numbers or class codes."""

    X: np.ndarray
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> Dataset:
        return Dataset(self.X[rows], self.y[rows])


@dataclass(frozen=True)
class Fold:
    """One split of cross-validation. Its features were fitted on its training rows alone."""

    train: Dataset
    validation: Dataset


class Model(Protocol):
    format: ClassVar[str]  # the ending of its file's name

    def predict(self, X: np.ndarray) -> np.ndarray:
        """A number for each row, or a row of probabilities with a column for each class."""

    def dump(self) -> bytes:
        """The model as data that holds no code."""

    @classmethod
    def load(cls, data: bytes) -> Self: ...


class Stage(NamedTuple):
    """A model part of the way along a path, such as after so many trees."""

    settings: Hyperparameters  # those that say where
    y_pred: np.ndarray  # its predictions for the held-out rows
    predict: Callable[[np.ndarray], np.ndarray]


def matrix(features: pl.DataFrame) -> np.ndarray:
    """A recipe's output as models take it. With no feature it is a column of zeros, as libraries refuse none."""
    return np.asarray(features.to_numpy(), np.float64) if features.width else np.zeros((len(features), 1))


class Family:
    name: str
    title: str
    features: FeatureKind = "trees"
    path: str | None = None  # the setting that `stages` runs through
    patience = 1  # stages without a gain
    keeps_rows = False  # its model holds training rows, so it is only chosen if asked for
    portable = False  # its model can be written as SQL
    takes_any_target = True  # it may be given the target standardised, or its logarithm
    variants: Sequence[Hyperparameters] = ({},)  # changes to the defaults, each of which often wins
    most_rows: int | None = None  # beyond so many it would be too slow, and learns from a sample
    cost = 0  # of a trial in tuning, against LightGBM's. With none, it isn't tuned.

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {}

    def known_settings(self) -> Collection[str]:
        """What a user's grid may set."""
        return [*self.defaults(1, 1, Problem(0)), *filter(None, [self.path])]

    def suggest(self, trial: optuna.Trial) -> Hyperparameters:
        return {}

    def for_more_rows(self, settings: Hyperparameters, ratio: float) -> Hyperparameters:
        """Settings that were chosen on folds, for a fit on `ratio` times the rows."""
        return settings

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> Model:
        raise NotImplementedError

    def stages(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Stage]:
        """Models that share their work, from the simplest on. Cross-validation takes the best."""
        yield stage({}, self.fit(fold.train, problem, settings), fold)


def stage(settings: Hyperparameters, model: Model, fold: Fold) -> Stage:
    return Stage(settings, model.predict(fold.validation.X), model.predict)


def as_float32(X: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(X.clip(-_LARGEST_FLOAT32, _LARGEST_FLOAT32), dtype=np.float32)


def both_classes(chance: np.ndarray) -> np.ndarray:
    """From the chance of the second of two classes."""
    both = np.empty((len(chance), 2))
    both[:, 1] = chance
    both[:, 0] = 1 - both[:, 1]
    return both


def as_predictions(values: Any, binary: bool) -> np.ndarray:
    """A copy of what a library said, which of two classes is the chance of the second alone."""
    return both_classes(values) if binary else np.array(values, float)


def with_unseen_classes(predicted: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    """A class that a fold had no row of gets a tenth of a row's chance, from every model alike.

    Otherwise a few such rows would decide which model wins.
    """
    if predicted.ndim == 1 or (seen := np.bincount(learnt, minlength=predicted.shape[1]) > 0).all():
        return predicted
    chances = np.where(seen, predicted, 0.1 / len(learnt))
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
