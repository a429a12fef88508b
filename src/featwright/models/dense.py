"""Models that are saved as layers of weights: the baseline, ridge and logistic regression, and the perceptron."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from featwright.expr import Expr, call
from featwright.models import sql
from featwright.models.base import Checkpoint, Dataset, Family, Fold, Hyperparameters, Model, Problem, softmax
from featwright.plan.checks import need

if TYPE_CHECKING:
    import optuna

_PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 1.0, 0.1)  # each fit starts from the last
_UNSEEN_CLASS = -30.0  # the score of a class that no training row has
_STEPS_PER_STAGE, _MAX_STAGES = 16, 60
_AVERAGING = 0.4  # how much each stage's weights count in the running average


@dataclass(frozen=True)
class DenseModel(Model):
    """Layers of weights, with a row for each input, and intercepts. All but the last are followed by a ReLU."""

    format: ClassVar[str] = "json"
    layers: Sequence[tuple[np.ndarray, np.ndarray]]

    def predict(self, X: np.ndarray) -> np.ndarray:
        X = X[:, : len(self.layers[0][0])]  # the baseline has no inputs
        for weights, intercept in self.layers[:-1]:
            X = np.maximum(X @ weights + intercept, 0)
        scores = X @ self.layers[-1][0] + self.layers[-1][1]
        return scores[:, 0] if scores.shape[1] == 1 else softmax(scores)

    def to_bytes(self) -> bytes:
        return json.dumps([{"weights": w.tolist(), "intercept": b.tolist()} for w, b in self.layers]).encode()

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        """NumPy checks the other shapes itself, at the first prediction."""
        layers = [(np.array(one["weights"], float), np.array(one["intercept"], float)) for one in json.loads(data)]
        need(len(layers[0][0]) in (0, n_features), "a model doesn't fit its features")
        return cls([(weights.reshape(-1, len(intercept)), intercept) for weights, intercept in layers])

    def to_sql(self, features: Sequence[Expr]) -> list[Expr]:
        values = sql.dense_layer(features[: len(self.layers[0][0])], *self.layers[0])
        for weights, intercept in self.layers[1:]:
            values = sql.dense_layer([call("clip", x, 0, None) for x in values], weights, intercept)
        return sql.from_scores(values)


class Baseline(Family):
    name = "baseline"
    title = "a constant prediction"
    saved_as = DenseModel
    portable = True

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> DenseModel:
        if problem.classes:
            constant = np.log(np.bincount(data.y, minlength=problem.classes).clip(0.1) / len(data.y))
        else:
            constant = np.array([np.median(data.y) if problem.absolute else data.y.mean()])
        return DenseModel([(np.zeros((0, len(constant))), constant)])


class Linear(Family):
    name = "linear"
    title = "a linear model"
    saved_as = DenseModel
    features = "linear"
    path = "penalty"
    portable = True

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> DenseModel:
        return next(_regularisation_path(data.X, data.y, problem, [settings["penalty"]]))

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        for penalty, model in zip(
            _PENALTIES, _regularisation_path(fold.train.X, fold.train.y, problem, _PENALTIES), strict=True
        ):
            yield Checkpoint.of({"penalty": penalty}, model, fold)


def _regularisation_path(
    X: np.ndarray, y: np.ndarray, problem: Problem, penalties: Sequence[float]
) -> Iterator[DenseModel]:
    if not problem.classes:
        mean = X.mean(axis=0)
        gram, moments = X.T @ X - len(X) * np.outer(mean, mean), X.T @ (y - y.mean())
        for penalty in penalties:
            slopes = np.linalg.solve(gram + penalty * np.eye(len(gram)), moments)
            yield DenseModel([(slopes[:, None], np.array([y.mean() - mean @ slopes]))])
        return
    from sklearn.linear_model import LogisticRegression

    few_weights = X.shape[1] * problem.outputs <= 300
    logistic = LogisticRegression(solver="newton-cholesky" if few_weights else "lbfgs", max_iter=150, warm_start=True)
    present = np.unique(y)
    for penalty in penalties:
        weights, intercept = np.zeros((X.shape[1], problem.classes)), np.full(problem.classes, _UNSEEN_CLASS)
        intercept[present] = 0
        if len(present) > 1:
            logistic.set_params(C=1 / penalty).fit(X, y)
            scored = present if len(present) > 2 else present[1:]
            weights[:, scored], intercept[scored] = logistic.coef_.T, logistic.intercept_
        yield DenseModel([(weights, intercept)])


class Perceptron(Family):
    name = "mlp"
    max_rows = 200_000
    title = "a neural network (multi-layer perceptron)"
    saved_as = DenseModel
    features = "linear"
    path = "stages"
    patience = 3
    cost = 3
    portable = True

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"width": 64, "depth": 2, "alpha": float(np.clip(300 / rows, 0.01, 1)), "learning_rate_init": 0.003}

    def suggest(self, trial: optuna.Trial) -> Hyperparameters:
        return {
            "width": trial.suggest_int("width", 32, 192, step=32),
            "depth": trial.suggest_int("depth", 1, 3),
            "alpha": trial.suggest_float("alpha", 1e-3, 3, log=True),
            "learning_rate_init": trial.suggest_float("learning_rate_init", 5e-4, 1e-2, log=True),
        }

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> DenseModel:
        return next(itertools.islice(_training_stages(data.X, data.y, problem, settings), settings["stages"] - 1, None))

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        for count, model in zip(
            range(1, _MAX_STAGES + 1), _training_stages(fold.train.X, fold.train.y, problem, settings), strict=False
        ):
            yield Checkpoint.of({"stages": count}, model, fold)


def _training_stages(X: np.ndarray, y: np.ndarray, problem: Problem, settings: Hyperparameters) -> Iterator[DenseModel]:
    """The network after each stage of one to four epochs. Averaging the weights acts like a falling learning rate."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    batch = int(np.clip(len(y) // 4, min(len(y), 32), 256))
    network = (MLPClassifier if problem.classes else MLPRegressor)(
        hidden_layer_sizes=(settings["width"],) * settings["depth"],
        alpha=settings["alpha"],
        learning_rate_init=settings["learning_rate_init"],
        batch_size=batch,
        random_state=np.random.RandomState(problem.seed),
    )
    rows = np.tile(np.arange(len(y)), int(np.clip(round(_STEPS_PER_STAGE * batch / len(y)), 1, 4)))
    X, y = X[rows], y[rows]  # not in single precision, where idle weights decay to denormal numbers, which are slow
    average: list[np.ndarray] = []
    while True:
        network.partial_fit(X, y, **({"classes": np.arange(problem.classes)} if problem.classes else {}))
        now = [
            np.array(part, float) for layer in zip(network.coefs_, network.intercepts_, strict=True) for part in layer
        ]
        if problem.classes == 2:  # the network scores the second class against the first
            now[-2:] = [np.concatenate([0 * part, part], axis=-1) for part in now[-2:]]
        average = [old + _AVERAGING * (new - old) for old, new in zip(average or now, now, strict=True)]
        yield DenseModel(list(zip(average[::2], average[1::2], strict=True)))
