"""The two base classes: a `ModelFamily` is a learning algorithm, and a `Model` is what it fits."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from featwright.models.losses import Loss, LossName
from featwright.tables import limits

if TYPE_CHECKING:
    from featwright.expr import Expr
    from featwright.fitting.target import Target

# What a recipe's features are for. Trees take them as they are, linear models scaled and imputed, and a scorecard as
# weights of evidence. The others are for no model, and adjust the ensemble's prediction: offsets are random intercepts
# by entity, which are added to it or to its logarithm, and the exposure multiplies it. The last marks the
# rows of the training period, for intervals.
FeatureKind = Literal["trees", "linear", "scorecard", "offsets", "log_offsets", "exposure", "in_period"]
Hyperparameters = Mapping[str, Any]

_LARGEST_FLOAT32 = 1e38
_SMOOTHING = 1e-4  # added to each probability, as log loss is infinite at 0


@dataclass(frozen=True)
class Problem:
    """The learning task, and the settings that all of its fits share."""

    classes: int  # how many, coded 0, 1, ...; 0 for regression
    positive: int = 1  # of two classes, the one that precision, recall and F1 are about
    seed: int = 0
    threads: int = 1  # for one fit
    loss: Loss = field(default_factory=Loss)  # of a regression

    @classmethod
    def of(cls, target: Target, seed: int) -> Problem:
        """A sample or a fold may hold one class only, which is still a binary problem."""
        return cls(max(len(target.labels), 2) if target.labels else 0, target.positive, seed)

    @property
    def task(self) -> Literal["binary", "multiclass", "regression"]:
        return "regression" if not self.classes else "binary" if self.classes == 2 else "multiclass"

    @property
    def has_many_classes(self) -> bool:
        """Boosting then grows a tree per class on few rows of that class, so small trees do best."""
        return self.classes > 10

    @property
    def outputs(self) -> int:
        """How many raw scores a model gives for a row."""
        return self.classes if self.classes > 2 else 1


@dataclass(frozen=True)
class Dataset:
    """A feature matrix and its target, which holds numbers or class codes."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None  # a row of weight 3 counts as three copies
    monotone: Sequence[int] = ()  # for each feature: 1 if the prediction may only rise with it, -1 only fall, else 0
    names: Sequence[str] = ()  # of the features

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> Dataset:
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights_of(self.weights, rows))

    @property
    def total_weight(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    def directions(self, problem: Problem) -> list[int]:
        """`monotone` is about the positive class, and models score the second one."""
        sign = -1 if problem.classes and not problem.positive else 1
        return [sign * direction for direction in self.monotone] or [0] * self.X.shape[1]


def weights_of(weights: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if weights is None else weights[rows]


def concatenated(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    """For arrays that are optional, such as weights."""
    given = [part for part in parts if part is not None]
    return np.concatenate(given) if given else None


@dataclass(frozen=True)
class Fold:
    """One split of cross-validation. Its features were fitted on its training rows alone."""

    train: Dataset
    validation: Dataset


class Model:
    """A fitted model. Each subclass is one file format, with its own checks, loader and SQL."""

    format: ClassVar[str]  # its file's extension

    def predict(self, X: np.ndarray) -> np.ndarray:
        """A number for each row, or a row of probabilities with a column for each class."""
        raise NotImplementedError

    def for_saving(self) -> Model:
        """The model that is saved in this one's place, if this one has no format of its own."""
        return self

    def example_rows(self) -> np.ndarray | None:
        """Some training rows, if the model has them at hand, on which to test its saved form."""
        return None

    def to_bytes(self) -> bytes:
        """The model as data that holds no code."""
        raise NotImplementedError

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        """The inverse of `to_bytes`. It raises ValueError for anything that Featwright would not have written.

        The file may come from a stranger: a cycle in a tree would hang a prediction, and an index out of range would
        make compiled code read foreign memory.
        """
        raise NotImplementedError

    def to_sql(self, features: Sequence[Expr]) -> list[Expr] | None:
        """`predict` as expressions: one number, or each class's probability. None if SQL can't run the model."""
        return None


class Checkpoint(NamedTuple):
    """A model at one value of its family's `path` setting, such as after so many trees."""

    settings: Hyperparameters  # that value
    y_pred: np.ndarray  # for the validation rows
    predict: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of(cls, settings: Hyperparameters, model: Model, fold: Fold) -> Checkpoint:
        return cls(settings, model.predict(fold.validation.X), model.predict)


class ModelFamily:
    """A learning algorithm with its hyperparameters. A new model is one subclass, listed in `models/__init__.py`."""

    name: str
    title: str
    saved_as: type[Model]
    extra: str | None = None  # the optional package that it needs, which is also the name of the extra
    features: FeatureKind = "trees"
    path: str | None = None  # the hyperparameter that `checkpoints` runs through, with early stopping
    patience = 1  # checkpoints without an improvement before stopping
    keeps_rows = False  # its model holds training rows, so it is only chosen if the user names it
    portable = False  # its model can be written as SQL of a practical size
    scales_target = True  # it is given a numeric target standardised, and perhaps as a logarithm
    takes_constraints = False  # it keeps `Dataset.monotone`
    # A model of the mean also competes under absolute errors, as it is often close to the median.
    losses: Collection[LossName] = ("squared", "absolute")
    max_rows: int | None = None  # on more it would be too slow, so it trains on a sample

    def why_not(self, problem: Problem, *, weighted: bool = False, monotone: bool = False) -> str:
        """Why it can't honour the problem's loss, row weights or monotone constraints. Empty if it can."""
        if monotone and not self.takes_constraints:
            return "can't keep monotone constraints"
        if problem.loss.name not in self.losses:
            return f"can't minimise the {problem.loss.name} loss"
        return ""

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        """Hyperparameters for a feature matrix of this size."""
        return {}

    def known_settings(self) -> Collection[str]:
        """What a user's grid may set."""
        return [*self.defaults(1, 1, Problem(0)), *filter(None, [self.path])]

    def for_more_rows(self, settings: Hyperparameters, ratio: float) -> Hyperparameters:
        """Hyperparameters that were chosen on folds, adjusted for a fit on `ratio` times the rows."""
        return settings

    def work(self, rows: int, columns: int, problem: Problem) -> int:
        """A measure of one fit's time, for comparing with an effort level's budget."""
        return min(rows, self.max_rows or rows) * columns

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> Model:
        raise NotImplementedError

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        """Models along the `path`, from the simplest on. Cross-validation takes the best."""
        yield Checkpoint.of({}, self.fit(fold.train, problem, settings), fold)


def matrix(features: pl.DataFrame) -> np.ndarray:
    """A recipe's output as a feature matrix. Libraries need a column, so no features become one column of zeros."""
    return np.asarray(features.to_numpy(), np.float64) if features.width else np.zeros((len(features), 1))


def as_float32(X: np.ndarray) -> np.ndarray:
    """Clipped, so that no value becomes infinite."""
    return np.ascontiguousarray(X.clip(-_LARGEST_FLOAT32, _LARGEST_FLOAT32), dtype=np.float32)


def as_predictions(values: Any, binary: bool) -> np.ndarray:
    """A copy of a library's predictions. For two classes it gives the second one's probability alone."""
    if not binary:
        return np.array(values, float)
    probabilities = np.empty((len(values), 2))
    probabilities[:, 1] = values
    probabilities[:, 0] = 1 - probabilities[:, 1]
    return probabilities


def with_all_classes(y_pred: np.ndarray, known: Collection[int], n_classes: int) -> np.ndarray:
    """A scikit-learn estimator's predictions, which cover the `known` classes only, with no probability of 0."""
    if not n_classes:
        return np.asarray(y_pred, float).reshape(-1)
    probabilities = np.full((len(y_pred), n_classes), _SMOOTHING)
    probabilities[:, list(known)] += y_pred
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


def with_unseen_classes(y_pred: np.ndarray, y_train: np.ndarray) -> np.ndarray:
    """Give a class that has no training row the probability of a tenth of a row, whatever the model.

    Otherwise a few validation rows of that class would decide which model wins.
    """
    if y_pred.ndim == 1 or (seen := np.bincount(y_train, minlength=y_pred.shape[1]) > 0).all():
        return y_pred
    probabilities = np.where(seen, y_pred, 0.1 / len(y_train))
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    """As an .npz file."""
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def unpack_arrays(data: bytes) -> dict[str, np.ndarray]:
    limits.check_unpacked(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), len(data))
    return dict(np.load(io.BytesIO(data), allow_pickle=False))
