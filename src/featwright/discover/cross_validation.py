"""The paired cross-validation test: two sets of features are trained on the same splits and compared row by row."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate
from featwright.discover.constraints import Constraints
from featwright.discover.learners import FittedLearner, train_linear, train_trees
from featwright.discover.sample import SearchSample
from featwright.discover.screening import Residuals
from featwright.fitting.splits import RowSplit
from featwright.models import Dataset, Fold
from featwright.models.base import as_float32, weights_of
from featwright.models.metrics import METRICS, Metric, metric_named
from featwright.models.scales import UNSCALED, TargetScale
from featwright.threads import in_parallel


class Gain(NamedTuple):
    share: float  # of the loss that is cut
    standard_error: float

    def exceeds(self, z_score: float) -> bool:
        return self.share > z_score * self.standard_error

    def is_worthwhile(self, min_z_score: float) -> bool:
        return self.exceeds(min_z_score) and self.share > th.MIN_GAIN


@dataclass(frozen=True, eq=False)
class Trial:
    """A model's predictions for the sample's validation rows."""

    y_pred: np.ndarray
    weak_y_pred: np.ndarray | None = None
    features: Sequence[Candidate] = ()
    importance: Mapping[Candidate, float] = field(default_factory=dict)  # shares of 1
    models: Sequence[FittedLearner] = ()  # one for each split


class CrossValidator:
    def __init__(self, sample: SearchSample, linear: bool, metric: str | None, constraints: Constraints) -> None:
        self.sample, self.linear, problem = sample, linear, sample.problem
        self._loss, self._metric = (metric_named(name, problem, sample.y) for name in (None, metric))
        self.problem, self.constraints = dataclasses.replace(problem, loss=self._metric.loss), constraints
        self._weights = None if sample.weights is None else sample.weights / sample.weights.mean()
        if self.problem.loss.log_link:
            self._scale = TargetScale.for_log_link(sample.y, self._weights)
        else:
            shift = 1.0 if metric == "rmsle" else None
            self._scale = UNSCALED if problem.classes else TargetScale.of(sample.y, shift, self._weights)
        self._y = self._scale.forward(sample.y)
        self._refitted: dict[tuple[Candidate, RowSplit], np.ndarray] = {}
        shuffled = np.random.default_rng(problem.seed).permutation(len(sample.validation_rows))
        self._screened, self._block = shuffled[: th.SCREENED_ROWS], np.argsort(shuffled) % th.JACKKNIFE_BLOCKS
        period = np.unique(
            0 if sample.periods is None else sample.periods[sample.validation_rows], return_inverse=True
        )[1]
        self._by_period = period.max() + 1 >= th.MIN_PERIODS
        self._block = period if self._by_period else self._block

    def matrix(self, features: Sequence[Candidate], split: RowSplit) -> np.ndarray:
        """Whatever is learnt from the target is learnt anew inside the split."""
        for x in features:
            if x.refit and (x, split) not in self._refitted:
                self._refitted[x, split] = as_float32(x.refit(split).astype(float))
        columns = [self._refitted[x, split] if x.refit else x.numbers[:, None] for x in features]
        return np.concatenate(columns or [np.zeros((self.sample.rows, 1))], axis=1, dtype=np.float32)

    def screened_matrix(self, features: Sequence[Candidate]) -> np.ndarray:
        """For the rows that have residuals."""
        parts = [self.matrix(features, split)[split.validation] for split in self.sample.splits]
        return np.vstack(parts)[self._screened]

    def fold(self, features: Sequence[Candidate], split: RowSplit) -> Fold:
        monotone = [self.constraints.of(x) or 0 for x in features for _ in range(x.width)]
        data = Dataset(self.matrix(features, split), self._y, self._weights, monotone)
        return Fold(data.take(split.train), data.take(split.validation))

    def train(self, features: Sequence[Candidate]) -> Trial:
        def train_on(split: RowSplit) -> FittedLearner:
            return (train_linear if self.linear else train_trees)(self.fold(features, split), self.problem)

        models = in_parallel(train_on, self.sample.splits)
        y_preds, weak_y_preds, importances, _ = zip(*models, strict=True)
        shares = np.mean([own / (own.sum() or 1) for own in importances], axis=0)
        ends = np.cumsum([x.width for x in features])
        importance = {x: float(shares[end - x.width : end].sum()) for x, end in zip(features, ends, strict=True)}
        y_pred, weak_y_pred = (self._scale.back(np.concatenate(parts)) for parts in (y_preds, weak_y_preds))
        return Trial(y_pred, None if self.linear else weak_y_pred, features, importance, models)

    def without(self, trial: Trial, features: Collection[Candidate]) -> Trial:
        """The trial's predictions when its models have no use of these features."""
        columns = np.flatnonzero(np.repeat([x in features for x in trial.features], [x.width for x in trial.features]))
        return Trial(self._scale.back(np.concatenate(in_parallel(lambda model: model.without(columns), trial.models))))

    @functools.cached_property
    def baseline(self) -> Trial:
        """A constant prediction, from no features at all."""
        classes, parts = self.problem.classes, []
        for split in self.sample.splits:
            y, weights = self._y[split.train], weights_of(self._weights, split.train)
            counts = np.bincount(y, weights, classes) + 0.5 if classes else None
            prior = self.problem.loss.best_constant(y, weights) if counts is None else counts / counts.sum()
            parts.append(np.broadcast_to(prior, (len(split.validation), *np.shape(prior))))
        return Trial(self._scale.back(np.concatenate(parts)))

    def compare(self, old: Trial, new: Trial) -> Gain:
        """A metric of labels moves in steps, too coarse to show a small gain, so it has only a veto."""
        gain = self._gain(old, new, self._metric)
        vetoes = gain.share < th.VETO_Z * gain.standard_error
        return self._gain(old, new, self._loss) if self._metric.of_labels and not vetoes else gain

    def compare_robustly(self, old: Trial, new: Trial) -> Gain:
        """By a loss that a few outliers can't decide."""
        return self._gain(old, new, self._loss if self.problem.classes else METRICS["mae"])

    def _gain(self, old: Trial, new: Trial, metric: Metric) -> Gain:
        """The standard error is a jackknife's, over blocks of rows.

        With time, the gain is the mean of each period's instead. A period's rows share its shocks, so they are no
        independent evidence, and one peak season would otherwise decide.
        """
        y_true, blocks = self.sample.y[self.sample.validation_rows], int(self._block.max()) + 1
        before, after = (metric.bind(y_true, trial.y_pred, self.problem) for trial in (old, new))
        row_weights = weights_of(self._weights, self.sample.validation_rows)

        def gain(weights: np.ndarray) -> float:
            weights = weights if row_weights is None else weights * row_weights
            a, b = before(weights), after(weights)
            a, b = (1 - a, 1 - b) if metric.higher_is_better else (a, b)
            return (a - b) / a if a > 0 else 0.0

        with np.errstate(all="ignore"):
            if self._by_period:
                each = np.nan_to_num([gain((self._block == block).astype(float)) for block in range(blocks)])
                return Gain(float(each.mean()), float(each.std(ddof=1) / np.sqrt(blocks)))
            without = np.array([gain((self._block != block).astype(float)) for block in range(blocks)])
            return Gain(gain(np.ones(len(y_true))), float(np.sqrt(np.nanvar(without) * (blocks - 1))))

    def residuals(self, y_pred: np.ndarray) -> Residuals:
        rows, y_pred = self.sample.validation_rows[self._screened], y_pred[self._screened]
        period = None if self.sample.periods is None else self.sample.periods[rows]
        weights, loss = np.ones(len(rows)) if self._weights is None else self._weights[rows], self.problem.loss
        if self.problem.classes:
            residuals = (self.sample.outcomes[rows] - y_pred[:, -self.problem.outputs :]) * weights[:, None]
            hessian = (y_pred * (1 - y_pred)).mean(axis=1) + 1e-3
            return Residuals(rows, residuals, y_pred, (hessian * weights).astype(np.float32), period)
        mean = self._scale.forward(y_pred.clip(0) if self._metric.name == "rmsle" else y_pred)
        residuals, hessian = self._y[rows] - mean, weights
        if loss.log_link:
            mean = mean.clip(th.MIN_MEAN_SHARE * self._y.mean())
            residuals, hessian = residuals * mean ** (1 - loss.power), weights * mean ** (2 - loss.power)
        elif loss.name == "quantile":
            residuals = (residuals > 0) - 0.5
        residuals = residuals * weights
        residuals = residuals[:, None] - np.median(residuals)
        bound = np.quantile(np.abs(residuals), 0.5 if loss.name == "absolute" else th.RESIDUAL_QUANTILE) or np.inf
        return Residuals(rows, residuals.clip(-bound, bound), y_pred, hessian.astype(np.float32), period)
