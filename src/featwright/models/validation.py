"""One model with one choice of settings, tried on shared folds."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from featwright.clock import time_is_up
from featwright.models.base import Dataset, Family, Fold, Hyperparameters, Problem, Stage, with_unseen_classes
from featwright.models.ensemble import Member
from featwright.models.evaluation import Objective
from featwright.models.scales import UNSCALED, TargetScale
from featwright.sampling import stratified_sample
from featwright.threads import in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_FOR_THREADS = 30_000
_TRAINING_ROWS_SCORED = 500  # in each fold
_WORTH_GOING_ON = 2e-4  # the share of the error that a later stage has to cut


@dataclass(frozen=True)
class ModelConfig:
    """All that it takes to fit a model."""

    family: Family
    settings: Hyperparameters
    shift: float | None = None  # with one, it learns the logarithm of the target plus this
    factor: float = 1.0
    rows: int = 0  # that each fold learnt from, once it has been tried

    def scale(self, y: np.ndarray, problem: Problem) -> TargetScale:
        if problem.classes or not self.family.takes_any_target:
            return UNSCALED
        return dataclasses.replace(TargetScale.of(y, self.shift), factor=self.factor)

    def sample(self, data: Dataset, problem: Problem) -> Dataset:
        """As many rows as the family can take, with some of every class."""
        most = self.family.most_rows
        if most is None or len(data) <= most:
            return data
        return data.take(
            stratified_sample(np.arange(len(data)), most, data.y if problem.classes else None, problem.seed)
        )

    def fit(self, data: Dataset, problem: Problem) -> Member:
        data = self.sample(data, problem)
        scale, settings = self.scale(data.y, problem), self.family.for_more_rows(self.settings, len(data) / self.rows)
        model = self.family.fit(_scaled(data, scale), problem, settings)
        return Member(self.family.name, self.family.features, model, scale)

    def open_ended(self) -> ModelConfig:
        """To be tried anew, without the point on its path."""
        settings = {name: value for name, value in self.settings.items() if name != self.family.path}
        return ModelConfig(self.family, settings, self.shift)


@dataclass(frozen=True, eq=False)
class CVResult:
    candidate: ModelConfig
    y_pred: np.ndarray  # the predictions for the folds' held-out rows, one fold after another
    error: float
    training: tuple[np.ndarray, np.ndarray]  # the truth and the predictions for some rows that it learnt from
    sampled: bool


def fit_in_parallel(
    work: Callable[[Item, Problem], Result], items: Sequence[Item], problem: Problem, rows: int
) -> list[Result]:
    """Whole fits in parallel use the cores better than threads inside a fit, which crawl on a busy machine."""
    threads = max(pl.thread_pool_size() // len(items), 1) if rows >= _ROWS_FOR_THREADS else 1
    return in_parallel(lambda item: work(item, dataclasses.replace(problem, threads=threads)), items)


def cross_validate(candidate: ModelConfig, folds: Sequence[Fold], objective: Objective, may_hurry: bool) -> CVResult:
    """The folds go along the family's path in step and stop together, so that none picks the stage that flatters it."""
    family, problem, truth = candidate.family, objective.problem, np.concatenate([fold.validation.y for fold in folds])
    # A user's grid may fix the point on the path.
    stages = family.stages if family.path not in candidate.settings else functools.partial(Family.stages, family)

    def start(fold: Fold, problem: Problem) -> tuple[Any, TargetScale, Fold]:
        train = candidate.sample(fold.train, problem)
        scale = candidate.scale(train.y, problem)
        path = stages(Fold(_scaled(train, scale), _scaled(fold.validation, scale)), problem, candidate.settings)
        return path, scale, Fold(train, fold.validation)

    paths, scales, learnt = zip(*fit_in_parallel(start, folds, problem, len(folds[0].train)), strict=True)
    best: tuple[float, list[Stage], np.ndarray, float] | None = None
    waited = 0
    while waited < family.patience and not (best and may_hurry and time_is_up()):
        reached = list(filter(None, in_parallel(lambda path: next(path, None), paths)))
        if not reached:
            break
        parts = zip(scales, reached, learnt, strict=True)
        held = np.concatenate(
            [with_unseen_classes(scale.back(stage.y_pred), fold.train.y) for scale, stage, fold in parts]
        )
        held, factor = _unbiased(held, truth, candidate.shift, objective)
        error = objective.smooth_error(truth, held)
        waited = 0 if not best or error < best[0] * (1 - _WORTH_GOING_ON) else waited + 1
        if not best or error < best[0]:
            best = error, reached, held, factor
    if not best or not np.isfinite(best[2]).all():
        raise ArithmeticError("its predictions are not finite")
    _, reached, held, factor = best
    some = [slice(None, None, len(fold.train.y) // _TRAINING_ROWS_SCORED + 1) for fold in learnt]
    scales = tuple(dataclasses.replace(scale, factor=factor) for scale in scales)
    fitted = in_parallel(lambda i: scales[i].back(reached[i].predict(learnt[i].train.X[some[i]])), range(len(folds)))
    settled = dataclasses.replace(
        candidate,
        settings={**candidate.settings, **reached[0].settings},
        factor=factor,
        rows=round(np.mean([len(fold.train.y) for fold in learnt])),
    )
    training = (
        np.concatenate([fold.train.y[rows] for fold, rows in zip(learnt, some, strict=True)]),
        np.concatenate(fitted),
    )
    return CVResult(settled, held, objective.error(truth, held), training, len(learnt[0].train) < len(folds[0].train))


def _scaled(data: Dataset, scale: TargetScale) -> Dataset:
    return dataclasses.replace(data, y=scale.forward(data.y))


def _unbiased(
    held: np.ndarray, truth: np.ndarray, shift: float | None, objective: Objective
) -> tuple[np.ndarray, float]:
    """Back from the log scale a prediction is a median, and squared errors call for a mean."""
    if shift is None or objective.metric.name not in ("rmse", "r2"):
        return held, 1.0
    factor = float(np.clip((truth + shift).sum() / (held + shift).sum(), 0.5, 10))
    return (held + shift) * factor - shift, factor
