"""A multi-layer perceptron with piecewise-linear embeddings of its inputs, trained in NumPy."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from featwright.expr import Expr, call, coalesce
from featwright.models.base import (
    Checkpoint,
    Dataset,
    Fold,
    Hyperparameters,
    Model,
    ModelFamily,
    Problem,
    pack_arrays,
    softmax,
    unpack_arrays,
)
from featwright.models.dense import DenseModel
from featwright.models.embedding import Embedding
from featwright.models.losses import ALL_BUT_QUANTILE
from featwright.plan.checks import need

Layers = list[tuple[np.ndarray, np.ndarray]]

_BATCH_ROWS = (16, 256)  # between which a batch is a sixteenth of the rows
_FIRST_CHECKPOINT, _CHECKPOINT_GROWTH = 30, 1.4  # in steps
_WARM_UP_STEPS = 30
_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99  # Adam's betas
_AVERAGE_EVERY, _AVERAGED_SHARE = 4, 0.2  # the running average of the weights spans about this share of the steps
_USUAL_INPUTS = 128  # a layer with more gets a lower learning rate
_NEGLIGIBLE = 1e-15  # smaller numbers are set to 0 before they become denormal, which is slow
_MAX_LOG = 10.0  # of a prediction under a log link, while training
_PREDICTED_AT_ONCE = 512  # rows, so that their embedding stays in the processor's cache


@dataclass(frozen=True)
class NetworkModel(Model):
    """An embedding, then dense layers."""

    format: ClassVar[str] = "mlp.npz"
    embedding: Embedding
    dense: DenseModel

    def predict(self, X: np.ndarray) -> np.ndarray:
        starts = range(0, len(X) or 1, _PREDICTED_AT_ONCE)
        return np.concatenate([self.dense.predict(self.embedding.of(X[i : i + _PREDICTED_AT_ONCE])) for i in starts])

    def to_bytes(self) -> bytes:
        layers = {f"layer_{i}": np.vstack(layer) for i, layer in enumerate(self.dense.layers)}  # intercepts last
        link = {} if self.dense.ceiling is None else {"log_link_ceiling": self.dense.ceiling}
        return pack_arrays(self.embedding._asdict() | layers | link)

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        arrays = unpack_arrays(data)
        need(all(np.isfinite(array).all() for array in arrays.values()), "a network holds a number that isn't finite")
        embedding = Embedding(*(arrays[name] for name in Embedding._fields)).checked(n_features)
        layers = [arrays[f"layer_{i}"].astype(float) for i in range(sum(x.startswith("layer_") for x in arrays))]
        widths = [len(embedding.feature), *(layer.shape[-1] for layer in layers[:-1]), max(n_classes, 1)]
        expected = [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise(widths)]
        need([layer.shape for layer in layers] == expected, "a network's layers don't fit together")
        ceiling = float(arrays["log_link_ceiling"]) if "log_link_ceiling" in arrays else None
        need(ceiling is None or not n_classes, "a model's link is not valid")
        return cls(embedding, DenseModel([(layer[:-1], layer[-1]) for layer in layers], ceiling))

    def to_sql(self, features: Sequence[Expr]) -> list[Expr]:
        ramps = zip(*(part.tolist() for part in self.embedding), strict=True)
        return self.dense.to_sql(
            [coalesce(call("clip", features[i], low, high) - low, if_missing) for i, low, high, if_missing in ramps]
        )


class Network(ModelFamily):
    name = "mlp"
    title = "a neural network (multi-layer perceptron)"
    saved_as = NetworkModel
    features = "linear"
    path = "steps"
    patience = 2
    max_rows = 200_000
    portable = True
    losses = ALL_BUT_QUANTILE

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {
            "width": 64,
            "depth": 2,
            "bins": 6,
            "dropout": 0.0,
            "alpha": 0.2,  # the weight decay
            "learning_rate_init": 0.01,
            "max_steps": 3_500,
        }

    def for_more_rows(self, settings: Hyperparameters, ratio: float) -> Hyperparameters:
        return {**settings, "steps": round(settings["steps"] * min(ratio, 4))}

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> NetworkModel:
        return _Trainer(data, problem, settings).train_until(settings["steps"])

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        trainer, steps = _Trainer(fold.train, problem, settings), _FIRST_CHECKPOINT
        while trainer.steps < settings["max_steps"]:
            yield Checkpoint.of({"steps": steps}, trainer.train_until(steps), fold)
            steps = min(round(steps * _CHECKPOINT_GROWTH), settings["max_steps"])


class _Trainer:
    """AdamW in single precision, at a constant learning rate.

    The model is a running average of the weights, which acts like a falling learning rate, whichever step is the last.
    All weights are views of one vector, so that an update takes a few operations however many layers there are.
    """

    def __init__(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> None:
        self.data, self.problem, self.settings, self.steps = data, problem, settings, 0
        self.rng = np.random.default_rng(problem.seed)
        self.embedding, self.scales = Embedding.fit(data.X, settings["bins"])
        self.means = (inputs := self.embedding.of(data.X)).mean(axis=0)
        self.inputs = ((inputs - self.means) * self.scales).astype(np.float32)
        self.targets = (np.eye(problem.classes)[data.y] if problem.classes > 2 else data.y[:, None]).astype(np.float32)
        self.batch = min(int(np.clip(len(data) // 16, *_BATCH_ROWS)), len(data))
        weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
        self.row_weights = (weights[:, None] / self.batch).astype(np.float32)
        self.batches = self._batches()
        sizes = [len(self.scales), *[settings["width"]] * settings["depth"], problem.outputs]
        self.shapes = [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise(sizes)]
        vectors = np.zeros((5, sum(rows * columns for rows, columns in self.shapes)), np.float32)
        self.parameters, self.gradient, self.momentum, self.squares, self.rates = vectors
        self.layers, self.gradients = self._layers(self.parameters), self._layers(self.gradient)
        self._initialise(np.average(self.targets, 0, weights))
        self.average = self.parameters.copy()
        # Each step takes a random window of these, which is far cheaper than drawing anew.
        dropout = settings["dropout"]
        self.masks = ((self.rng.random((8 * self.batch, settings["width"])) >= dropout) / (1 - dropout)).astype("f4")

    def train_until(self, steps: int) -> NetworkModel:
        while self.steps < steps:
            self.steps += 1
            self._backpropagate(next(self.batches))
            self._update()
        return self._model()

    def _layers(self, vector: np.ndarray) -> Layers:
        parts = np.split(vector, np.cumsum([rows * columns for rows, columns in self.shapes])[:-1])
        return [(layer[:-1], layer[-1]) for layer in map(np.reshape, parts, self.shapes)]

    def _initialise(self, mean: np.ndarray) -> None:
        """The output layer starts at the best constant."""
        self.rates[:] = 1
        for (weights, _), (rates, _) in zip(self.layers[:-1], self._layers(self.rates), strict=False):
            weights[:] = self.rng.normal(size=weights.shape) / np.sqrt(len(weights))
            rates[:] = np.sqrt(min(_USUAL_INPUTS / len(weights), 1))
        if self.problem.classes:
            shares = mean.clip(0.1 / len(self.data), 1 - 0.1 / len(self.data))
            mean = np.log(shares if self.problem.classes > 2 else shares / (1 - shares))
        self.layers[-1][1][:] = np.log(mean) if self.problem.loss.log_link else mean

    def _batches(self) -> Iterator[np.ndarray]:
        while True:
            order = self.rng.permutation(len(self.data))
            yield from order[: len(order) - len(order) % self.batch].reshape(-1, self.batch)

    def _backpropagate(self, rows: np.ndarray) -> None:
        values, slopes = [self.inputs[rows]], []
        for weights, intercept in self.layers[:-1]:
            hidden = values[-1] @ weights
            hidden += intercept
            slopes.append((hidden > 0).astype(np.float32))
            if self.settings["dropout"]:
                start = self.rng.integers(len(self.masks) - self.batch)
                slopes[-1] *= self.masks[start : start + self.batch]
            hidden *= slopes[-1]
            values.append(hidden)
        y_pred = self._link(values[-1] @ self.layers[-1][0] + self.layers[-1][1])
        errors = (y_pred - self.targets[rows]) * self.row_weights[rows]  # the gradient, under each loss with its link
        for depth in reversed(range(len(self.layers))):
            np.matmul(values[depth].T, errors, out=self.gradients[depth][0])
            errors.sum(axis=0, out=self.gradients[depth][1])
            if depth:
                errors = np.dot(errors, self.layers[depth][0].T)
                errors *= slopes[depth - 1]

    def _link(self, scores: np.ndarray) -> np.ndarray:
        """Any deviance is trained as Poisson's, which is also least at the mean."""
        if self.problem.classes:
            return softmax(scores) if self.problem.classes > 2 else 0.5 + 0.5 * np.tanh(scores / 2)
        return np.exp(np.minimum(scores, _MAX_LOG)) if self.problem.loss.log_link else scores

    def _update(self) -> None:
        step, scratch = self.steps, self.gradient
        rate = self.settings["learning_rate_init"] * min(step / _WARM_UP_STEPS, 1)
        self.momentum *= _MOMENTUM
        self.momentum += self.gradient
        self.squares *= _SQUARES_MOMENTUM
        self.squares += np.square(self.gradient, out=scratch)
        self.squares += _NEGLIGIBLE
        # Both are sums so far, which these factors turn into means.
        mean, mean_square = ((1 - beta) / (1 - beta**step) for beta in (_MOMENTUM, _SQUARES_MOMENTUM))
        np.divide(self.momentum, np.sqrt(self.squares, out=scratch), out=scratch)
        scratch *= self.rates
        scratch *= rate * mean / mean_square**0.5
        self.parameters *= 1 - rate * self.settings["alpha"]
        self.parameters -= scratch
        if step % _AVERAGE_EVERY == 0:
            self.average += (self.parameters - self.average) * min(_AVERAGE_EVERY / (_AVERAGED_SHARE * step), 1)
        if step % 64 == 0:
            for vector in (self.momentum, self.parameters):
                vector[np.abs(vector) < _NEGLIGIBLE] = 0

    def _model(self) -> NetworkModel:
        """The centring and scaling of the inputs go into the first layer."""
        layers = self._layers(self.average.astype(float))
        weights = layers[0][0] * self.scales[:, None]
        layers[0] = weights, layers[0][1] - self.means @ weights
        if self.problem.classes == 2:  # the network scores the second class against the first
            weights, intercept = layers[-1]
            layers[-1] = np.hstack([0 * weights, weights]), np.append(0, intercept)
        return NetworkModel(self.embedding, DenseModel.of(layers, self.data, self.problem))
