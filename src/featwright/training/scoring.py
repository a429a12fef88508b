"""Honest scores: the whole procedure runs on some rows, and predicts the others."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.order import moments
from featwright.clock import share_of_time, time_is_up
from featwright.errors import DataError, ParameterError
from featwright.fitting.splits import Split
from featwright.models import Dataset
from featwright.models.dense import Baseline
from featwright.models.evaluation import Predictions, intervals
from featwright.models.metrics import metrics_for
from featwright.training.efforts import EFFORTS
from featwright.training.features import FeatureMaker
from featwright.training.procedure import Choice, Fitted, Procedure
from featwright.training.splits import Splitter

_ROWS_FOR_HOLD_OUT = 5_000  # from here, one held-out part is as steady as cross-validation of a small table
_HELD_OUT, _MOST_HELD_OUT = 0.2, 100_000
_FEWEST_HELD_OF_A_CLASS, _ROWS_FOR_RARE_CLASSES = 30, 30_000
_FEWEST_ROWS_FORWARD = 100


@dataclass(frozen=True)
class Trials:
    """How the procedure is tried: what it learns from each time, and the rows that it must then predict."""

    method: str
    splits: Sequence[Split]
    X: pl.DataFrame
    y: np.ndarray
    units: np.ndarray  # a code that rows share if they are not independent

    @classmethod
    def by_table(cls, rows: int, X: pl.DataFrame, y: np.ndarray) -> Trials:
        """`y` has NaN where there is no target."""
        if not len(held := np.flatnonzero(~np.isnan(y))):
            raise DataError("The validation table has no rows with a target.")
        return cls("the validation table", [Split(np.arange(rows), held)], X, np.nan_to_num(y), np.arange(len(y)))

    @classmethod
    def within(cls, maker: FeatureMaker, fraction: float | None = None, rows: np.ndarray | None = None) -> Trials:
        data, options = maker.data, maker.options
        if fraction is not None and not 0 < fraction < 1:
            raise ParameterError(f"validation must be a table, or a fraction between 0 and 1, not {fraction}.")
        rows = np.arange(len(data.y)) if rows is None else rows
        splitter = Splitter(data, rows, options)
        splitter.check()
        few_of_a_class = data.problem.classes == 2 and np.bincount(data.y).min() * _HELD_OUT < _FEWEST_HELD_OF_A_CLASS
        large = len(rows) >= (_ROWS_FOR_RARE_CLASSES if few_of_a_class else _ROWS_FOR_HOLD_OUT)
        if fraction or (large and not options.folds):
            splits, method = (
                splitter.hold_out(fraction or max(min(_HELD_OUT, _MOST_HELD_OUT / len(rows)), 0.01)),
                "a held-out part",
            )
        else:
            splits = splitter.folds(int(options.folds or EFFORTS[options.effort].scoring_folds))
            method = f"{len(splits)}-fold cross-validation"
        if not (splits := [split for split in splits if len(split.train) > 1 and len(split.validation)]):
            raise DataError("The groups and the time leave no rows both to learn from and to score on.")
        method += ", forward in time" * bool(options.time) + ", with each group kept whole" * bool(options.group)
        units = np.zeros(len(data.y), np.int64)
        units[rows] = splitter.units()
        return cls(method, splits, data.X, data.y, units)


@dataclass(frozen=True)
class Scored:
    procedure: Procedure
    trials: Trials  # those that there was time for
    choices: Sequence[Choice]
    last: Fitted
    predictions: Predictions

    @property
    def validation_rows(self) -> np.ndarray:
        return np.concatenate([split.validation for split in self.trials.splits])

    def record(self) -> dict[str, Any]:
        problem = self.procedure.objective.problem
        bound = {
            name: self.predictions.bind(metric, problem)
            for name, metric in metrics_for(problem, self.predictions.y).items()
        }
        return {
            "score": self.predictions.scores(problem),
            "interval": intervals(bound, self.trials.units[self.validation_rows], problem.seed),
            "scored_by": self.trials.method,
            "scored_rows": len(self.predictions.y),
        }

    def baseline(self) -> Predictions:
        data, problem = self.procedure.maker.data, self.procedure.objective.problem
        parts = []
        for split in self.trials.splits:
            model = Baseline().fit(Dataset(np.empty(0), data.y[split.train]), problem, {})
            parts.append(model.predict(np.empty((len(split.validation), 0))))
        guesses = np.concatenate(parts)
        return Predictions(self.predictions.y, guesses, guesses.argmax(axis=1) if problem.classes else None)


def final_choice(procedure: Procedure, scored: Scored) -> Choice:
    """The procedure on all rows."""
    rows, splits = np.arange(len(procedure.maker.data.y)), scored.trials.splits
    return procedure.choose_on_splits(rows, splits, scored.choices) if len(splits) > 1 else procedure.choose(rows)


def score(procedure: Procedure, trials: Trials, stage: str, like: Sequence[Choice] = ()) -> Scored:
    """With `like`, each split keeps to the models of an earlier choice. If time runs out, the latest splits count."""
    count, parts, choices = len(trials.splits), [], []
    procedure = procedure.for_scoring() if count > 1 else procedure
    for position in reversed(range(count)):
        split = trials.splits[position]
        procedure.progress.stage(f"{stage}, part {count - position} of {count}" if count > 1 else stage)
        with share_of_time(0.8 / (position + 1)):
            choices.append(
                procedure.choose_among(like[position], split.train) if like else procedure.choose(split.train)
            )
        fitted = choices[-1].fit(split.train)
        parts.append(
            fitted.predict(trials.X[split.validation], trials.y[split.validation].astype(procedure.maker.data.y.dtype))
        )
        if time_is_up():
            break
    if len(parts) < count:
        trials = dataclasses.replace(
            trials, splits=trials.splits[-len(parts) :], method=f"{len(parts)} of the parts of {trials.method}"
        )
    return Scored(procedure, trials, choices[::-1], fitted, Predictions.joined(parts[::-1]))


def on_raw_columns(scored: Scored) -> Scored | None:
    """The same models on the same rows, with the columns only made usable."""
    maker = scored.procedure.maker
    if not maker.options.discover and not maker.own_steps:
        return scored
    raw = dataclasses.replace(maker.changed(discover=False), own_steps=())
    return _beside(scored, dataclasses.replace(scored.procedure, maker=raw), "Raw columns", scored.choices)


def without_columns(scored: Scored, columns: Sequence[str]) -> Scored | None:
    procedure = dataclasses.replace(scored.procedure, maker=scored.procedure.maker.without(columns, "a suspect"))
    return _beside(scored, procedure, "Without the suspects")


def _beside(scored: Scored, procedure: Procedure, stage: str, like: Sequence[Choice] = ()) -> Scored | None:
    """A score on other rows would be no comparison."""
    try:
        other = None if time_is_up() else score(procedure, scored.trials, stage, like)
    except DataError:  # no column is left, or the user's estimator needs their steps
        return None
    return other if other and len(other.trials.splits) == len(scored.trials.splits) else None


def forward(procedure: Procedure, date: str) -> Scored | None:
    """The latest rows, predicted from the earlier ones by a quick run."""
    maker = procedure.maker.changed(time=[date])
    dated = np.flatnonzero(moments(maker.data.X[date]).is_not_null())
    if len(dated) < _FEWEST_ROWS_FORWARD or time_is_up():
        return None
    try:
        trials = Trials.within(maker, _HELD_OUT, dated)
    except DataError:  # nobody asked for it, so it can't be a reason to fail
        return None
    return score(
        dataclasses.replace(procedure.for_scoring(), maker=maker, effort=EFFORTS["quick"]), trials, "Forward in time"
    )
