"""Cross-validation of one model family with one choice of hyperparameters."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from featwright.clock import time_is_up
from featwright.fitting.weights import unit_of
from featwright.models.base import (
    Checkpoint,
    Dataset,
    FeatureKind,
    Fold,
    Hyperparameters,
    ModelFamily,
    Problem,
    concatenated,
    weights_of,
    with_unseen_classes,
)
from featwright.models.cross_fitting import ValidationRows
from featwright.models.ensemble import Member
from featwright.models.scales import UNSCALED, TargetScale
from featwright.sampling import stratified_sample
from featwright.threads import in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_FOR_THREADS = 30_000
_TRAINING_ROWS_SCORED = 1_000
_MIN_IMPROVEMENT = 2e-4  # relative, for early stopping


@dataclass(frozen=True)
class ModelConfig:
    """A model family with its hyperparameters, its features and its transformation of the target."""

    family: ModelFamily
    settings: Hyperparameters
    features: FeatureKind
    shift: float | None = None  # if given, the model is trained on log(target + shift); never with a log link
    factor: float = 1.0  # see TargetScale
    rows: int = 0  # the training rows per fold, once it has been cross-validated

    def scale(self, data: Dataset, problem: Problem) -> TargetScale:
        if problem.classes or not self.family.scales_target:
            return UNSCALED
        if problem.loss.log_link:
            return TargetScale.for_log_link(data.y, data.weights)
        return dataclasses.replace(TargetScale.of(data.y, self.shift, data.weights), factor=self.factor)

    def sample(self, data: Dataset, problem: Problem) -> Dataset:
        """As many rows as the family can take, with some of every class.

        Weights are given in units of one row's evidence, which is what penalties and the sizes of leaves count.
        """
        if data.weights is not None and not data.weights.all():
            data = data.take(data.weights > 0)
        if (limit := self.family.max_rows) and len(data) > limit:
            classes = data.y if problem.classes else None
            data = data.take(stratified_sample(np.arange(len(data)), limit, classes, problem.seed))
        return data if data.weights is None else dataclasses.replace(data, weights=data.weights / unit_of(data.weights))

    def fit(self, data: Dataset, problem: Problem) -> Member:
        data = self.sample(data, problem)
        scale, settings = self.scale(data, problem), self.family.for_more_rows(self.settings, len(data) / self.rows)
        model = self.family.fit(_scaled(data, scale), problem, settings)
        if problem.loss.log_link and self.family.scales_target:
            # Only a Poisson GLM predicts the training total by itself. The others are scaled to it.
            observed, predicted = (np.average(y, weights=data.weights) for y in (data.y, model.predict(data.X)))
            scale = TargetScale(spread=float(observed / predicted))
        return Member(self.family.name, self.features, model, scale)

    def open_ended(self) -> ModelConfig:
        """Without the value that early stopping chose, so that it is chosen again."""
        settings = {name: value for name, value in self.settings.items() if name != self.family.path}
        return ModelConfig(self.family, settings, self.features, self.shift)


@dataclass(frozen=True, eq=False)
class CVResult:
    config: ModelConfig
    y_pred: np.ndarray  # for the folds' validation rows, one fold after another
    error: float
    training: tuple[np.ndarray, np.ndarray, np.ndarray | None]  # y_true, y_pred and weights of some training rows
    sampled: bool  # it was trained on a sample of each fold
    seconds: float  # that one fold took, which only matters under a time limit


class _Best(NamedTuple):
    error: float
    checkpoints: list[Checkpoint]  # one for each fold
    factor: float


def fit_in_parallel(
    work: Callable[[Item, Problem], Result], items: Sequence[Item], problem: Problem, rows: int
) -> list[Result]:
    """Whole fits in parallel use the cores better than threads inside a fit, which crawl on a busy machine."""
    threads = max(pl.thread_pool_size() // len(items), 1) if rows >= _ROWS_FOR_THREADS else 1
    if problem.loss.log_link and len(items) > 1:  # each fit then predicts, on one thread, and LightGBM can't mix counts
        threads = 1
    return in_parallel(lambda item: work(item, dataclasses.replace(problem, threads=threads)), items)


def cross_validate(
    config: ModelConfig, folds: Sequence[Fold], rows: ValidationRows, problem: Problem, min_seconds: float = 0.0
) -> CVResult:
    """Out-of-fold predictions with early stopping. After `min_seconds`, it also stops when the time is up.

    The configuration gets the checkpoint that is best on all validation rows. Each part of those rows is predicted at
    the checkpoint that is best on the other parts.
    """
    family, started = config.family, time.monotonic()
    fixed = family.path in config.settings  # by a user's grid
    checkpoints = functools.partial(ModelFamily.checkpoints, family) if fixed else family.checkpoints
    trains = [config.sample(fold.train, problem) for fold in folds]
    scales = [config.scale(train, problem) for train in trains]
    paths = [
        checkpoints(Fold(_scaled(train, scale), _scaled(fold.validation, scale)), problem, config.settings)
        for train, scale, fold in zip(trains, scales, folds, strict=True)
    ]
    best, waited = _Best(math.inf, [], 1.0), 0
    parts, out_of_fold = list(rows.parts()), np.full((len(rows.y), *[problem.classes] * bool(problem.classes)), np.nan)
    lowest = [math.inf] * len(parts)
    while waited < family.patience and not (
        best.checkpoints and time_is_up() and time.monotonic() - started >= min_seconds
    ):
        if not (reached := list(filter(None, in_parallel(lambda path: next(path, None), paths)))):
            break
        by_fold = zip(scales, reached, trains, strict=True)
        y_pred = np.concatenate([with_unseen_classes(scale.back(at.y_pred), train.y) for scale, at, train in by_fold])
        for i, (own, others) in enumerate(parts):
            unbiased, _ = _unbiased(y_pred, rows, others, config.shift)
            if (error := rows.smooth_error(unbiased, others)) < lowest[i]:
                lowest[i], out_of_fold[own] = error, unbiased[own]
        unbiased, factor = _unbiased(y_pred, rows, slice(None), config.shift)
        error = rows.smooth_error(unbiased)
        waited = 0 if error < best.error * (1 - _MIN_IMPROVEMENT) else waited + 1
        best = _Best(error, reached, factor) if error < best.error else best
    if not (best.checkpoints and np.isfinite(out_of_fold).all()):
        raise ArithmeticError("its predictions are not finite")
    chosen = dataclasses.replace(
        config,
        settings={**config.settings, **best.checkpoints[0].settings},
        factor=best.factor,
        rows=round(np.mean([len(train) for train in trains])),
    )
    sampled, seconds = len(folds[0].train) > (family.max_rows or np.inf), (time.monotonic() - started) / len(folds)
    return CVResult(
        chosen, out_of_fold, rows.error(out_of_fold), _on_training_rows(best, trains, scales), sampled, seconds
    )


def _on_training_rows(
    best: _Best, trains: Sequence[Dataset], scales: Sequence[TargetScale]
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    samples = [train.take(slice(None, None, len(train) * len(trains) // _TRAINING_ROWS_SCORED + 1)) for train in trains]
    y_pred = [
        dataclasses.replace(scale, factor=best.factor).back(at.predict(sample.X))
        for scale, at, sample in zip(scales, best.checkpoints, samples, strict=True)
    ]
    return np.concatenate([x.y for x in samples]), np.concatenate(y_pred), concatenated([x.weights for x in samples])


def _scaled(data: Dataset, scale: TargetScale) -> Dataset:
    return dataclasses.replace(data, y=scale.forward(data.y))


def _unbiased(
    y_pred: np.ndarray, rows: ValidationRows, among: np.ndarray | slice, shift: float | None
) -> tuple[np.ndarray, float]:
    """Rescale predictions from the log scale, which are medians, to the mean that squared errors call for."""
    if shift is None or rows.objective.metric.name not in ("rmse", "r2"):
        return y_pred, 1.0
    weights = weights_of(rows.weights, among)
    observed, predicted = (np.average(y[among] + shift, weights=weights) for y in (rows.y, y_pred))
    factor = float(np.clip(observed / predicted, 0.5, 10))
    return (y_pred + shift) * factor - shift, factor
