"""Cross-validation of one model family with one choice of hyperparameters."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from featwright.clock import time_is_up
from featwright.fitting.weights import unit_of
from featwright.models.base import (
    Checkpoint,
    Dataset,
    Fold,
    Hyperparameters,
    ModelFamily,
    Problem,
    concatenated,
    with_unseen_classes,
)
from featwright.models.ensemble import Member
from featwright.models.evaluation import Objective
from featwright.models.scales import UNSCALED, TargetScale
from featwright.sampling import stratified_sample
from featwright.threads import in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_FOR_THREADS = 30_000
_TRAINING_ROWS_SCORED = 500  # in each fold
_MIN_IMPROVEMENT = 2e-4  # relative, for early stopping


@dataclass(frozen=True)
class ModelConfig:
    """A model family with its hyperparameters and its transformation of the target."""

    family: ModelFamily
    settings: Hyperparameters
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
        return Member(self.family.name, self.family.features, model, scale)

    def open_ended(self) -> ModelConfig:
        """Without the value that early stopping chose, so that it is chosen again."""
        settings = {name: value for name, value in self.settings.items() if name != self.family.path}
        return ModelConfig(self.family, settings, self.shift)


@dataclass(frozen=True, eq=False)
class CVResult:
    config: ModelConfig
    y_pred: np.ndarray  # the predictions for the folds' validation rows, one fold after another
    error: float
    training: tuple[np.ndarray, np.ndarray, np.ndarray | None]  # y_true, y_pred and weights of some training rows
    sampled: bool  # it was trained on a sample of each fold


class _Best(NamedTuple):
    error: float
    checkpoints: list[Checkpoint]  # one for each fold
    y_pred: np.ndarray
    factor: float


def fit_in_parallel(
    work: Callable[[Item, Problem], Result], items: Sequence[Item], problem: Problem, rows: int
) -> list[Result]:
    """Whole fits in parallel use the cores better than threads inside a fit, which crawl on a busy machine."""
    threads = max(pl.thread_pool_size() // len(items), 1) if rows >= _ROWS_FOR_THREADS else 1
    if problem.loss.log_link and len(items) > 1:  # each fit then predicts, on one thread, and LightGBM can't mix counts
        threads = 1
    return in_parallel(lambda item: work(item, dataclasses.replace(problem, threads=threads)), items)


def cross_validate(candidate: ModelConfig, folds: Sequence[Fold], objective: Objective, may_hurry: bool) -> CVResult:
    """Out-of-fold predictions at the best checkpoint. With `may_hurry`, it stops when the time is up.

    All folds stop at the same checkpoint, so that none picks the one that suits its own validation rows.
    """
    family, problem, y_true = candidate.family, objective.problem, np.concatenate([fold.validation.y for fold in folds])
    weights = concatenated([fold.validation.weights for fold in folds])
    fixed = family.path in candidate.settings  # by a user's grid
    checkpoints = functools.partial(ModelFamily.checkpoints, family) if fixed else family.checkpoints

    def start(fold: Fold, problem: Problem) -> tuple[Any, TargetScale, Dataset]:
        train = candidate.sample(fold.train, problem)
        scale = candidate.scale(train, problem)
        path = checkpoints(Fold(_scaled(train, scale), _scaled(fold.validation, scale)), problem, candidate.settings)
        return path, scale, train

    paths, scales, trains = zip(*fit_in_parallel(start, folds, problem, len(folds[0].train)), strict=True)
    best: _Best | None = None
    waited = 0
    while waited < family.patience and not (best and may_hurry and time_is_up()):
        reached = list(filter(None, in_parallel(lambda path: next(path, None), paths)))
        if not reached:
            break
        parts = zip(scales, reached, trains, strict=True)
        y_pred = np.concatenate([with_unseen_classes(scale.back(at.y_pred), train.y) for scale, at, train in parts])
        y_pred, factor = _unbiased(y_pred, y_true, weights, candidate.shift, objective)
        error = objective.smooth_error(y_true, y_pred, weights)
        waited = 0 if not best or error < best.error * (1 - _MIN_IMPROVEMENT) else waited + 1
        if not best or error < best.error:
            best = _Best(error, reached, y_pred, factor)
    if not best or not np.isfinite(best.y_pred).all():
        raise ArithmeticError("its predictions are not finite")
    _, reached, y_pred, factor = best
    samples = [train.take(slice(None, None, len(train) // _TRAINING_ROWS_SCORED + 1)) for train in trains]
    scales = tuple(dataclasses.replace(scale, factor=factor) for scale in scales)
    fitted = in_parallel(lambda i: scales[i].back(reached[i].predict(samples[i].X)), range(len(folds)))
    chosen = dataclasses.replace(
        candidate,
        settings={**candidate.settings, **reached[0].settings},
        factor=factor,
        rows=round(np.mean([len(train) for train in trains])),
    )
    y_train = np.concatenate([sample.y for sample in samples])
    training = y_train, np.concatenate(fitted), concatenated([sample.weights for sample in samples])
    sampled = len(folds[0].train) > (family.max_rows or np.inf)
    return CVResult(chosen, y_pred, objective.error(y_true, y_pred, weights), training, sampled)


def _scaled(data: Dataset, scale: TargetScale) -> Dataset:
    return dataclasses.replace(data, y=scale.forward(data.y))


def _unbiased(
    y_pred: np.ndarray, y_true: np.ndarray, weights: np.ndarray | None, shift: float | None, objective: Objective
) -> tuple[np.ndarray, float]:
    """Rescale predictions from the log scale, which are medians, to the mean that squared errors call for."""
    if shift is None or objective.metric.name not in ("rmse", "r2"):
        return y_pred, 1.0
    observed, predicted = (np.average(y + shift, weights=weights) for y in (y_true, y_pred))
    factor = float(np.clip(observed / predicted, 0.5, 10))
    return (y_pred + shift) * factor - shift, factor
