"""The gate: a set of features is trained on the same splits as the last, and the two are compared row by row."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.learners import train_linear, train_trees
from featwright.discover.sample import Sample, Split
from featwright.discover.screen import Errors
from featwright.models.base import as_float32
from featwright.models.metrics import METRICS, Metric
from featwright.models.scales import UNSCALED, TargetScale
from featwright.threads import in_parallel

_BLOCKS = 40
_SCREENED_ROWS = 14_000


@dataclass(frozen=True)
class Verdict:
    gain: float  # the share of the loss that is cut
    error: float  # its standard error

    def beyond(self, errors: float) -> bool:
        return self.gain > errors * self.error


@dataclass(eq=False)
class Trial:
    features: list[Candidate]
    strong: np.ndarray
    weak: np.ndarray
    importance: dict[Candidate, float]  # shares of 1


class Gate:
    def __init__(self, sample: Sample, linear: bool, metric: str | None) -> None:
        self.sample, self.linear = sample, linear
        self.usual = METRICS["log_loss" if sample.problem.classes else "rmse"]
        self.asked = METRICS[metric] if metric else self.usual
        self._scale = (
            UNSCALED if sample.problem.classes else TargetScale.of(sample.y, 1.0 if metric == "rmsle" else None)
        )
        self._learnt: dict[tuple[Candidate, Split], np.ndarray] = {}
        shuffled = np.random.default_rng(sample.problem.seed).permutation(len(sample.held))
        self._screened, self._block = shuffled[:_SCREENED_ROWS], np.argsort(shuffled) % _BLOCKS

    def matrix(self, features: Sequence[Candidate], split: Split) -> np.ndarray:
        """Whatever is learnt, from the target above all, is learnt anew inside the split."""
        for idea in features:
            if idea.learn and (idea, split) not in self._learnt:
                self._learnt[idea, split] = as_float32(idea.learn(split).astype(float))
        columns = [self._learnt[idea, split] if idea.learn else idea.numbers[:, None] for idea in features]
        return np.concatenate(columns or [np.zeros((self.sample.rows, 1))], axis=1, dtype=np.float32)

    def held_out_matrix(self, features: Sequence[Candidate]) -> np.ndarray:
        """For the rows whose errors are screened."""
        return np.concatenate([self.matrix(features, split)[split.held] for split in self.sample.splits])[
            self._screened
        ]

    def train(self, features: Sequence[Candidate]) -> Trial:
        sample, train = self.sample, train_linear if self.linear else train_trees
        problem, y = (
            dataclasses.replace(sample.problem, absolute=self.asked.name == "mae"),
            self._scale.forward(sample.y),
        )
        models = in_parallel(lambda split: train(self.matrix(features, split), y, problem, split), sample.splits)
        work = np.sum([model.importance / (model.importance.sum() or 1) for model in models], axis=0) / len(models)
        ends = np.cumsum([idea.width for idea in features])
        importance = {idea: float(work[end - idea.width : end].sum()) for idea, end in zip(features, ends, strict=True)}
        strong, weak = (np.concatenate([getattr(model, kind) for model in models]) for kind in ("strong", "weak"))
        return Trial(list(features), self._scale.back(strong), self._scale.back(weak), importance)

    @functools.cached_property
    def guessing(self) -> Trial:
        """No features at all."""
        sample, parts = self.sample, []
        for split in sample.splits:
            y, classes = self._scale.forward(sample.y[split.learn]), sample.problem.classes
            usual = (np.bincount(y, minlength=classes) + 0.5) / (len(y) + classes / 2) if classes else y.mean()
            parts.append(np.broadcast_to(usual, (len(split.held), *np.shape(usual))))
        return self.trial_of(self._scale.back(np.concatenate(parts)))

    def trial_of(self, predicted: np.ndarray) -> Trial:
        return Trial([], predicted, predicted, {})

    def compare(self, old: Trial, new: Trial) -> Verdict:
        """A metric of labels moves in steps, too coarse to show a small gain. It can only object."""
        if not self.asked.of_labels:
            return self._compare(old, new, self.asked)
        objection = self._compare(old, new, self.asked)
        return objection if objection.gain < -objection.error else self._compare(old, new, self.usual)

    def compare_typically(self, old: Trial, new: Trial) -> Verdict:
        """By a loss that a few wild rows can't decide."""
        return self._compare(old, new, METRICS["log_loss" if self.sample.problem.classes else "mae"])

    def _compare(self, old: Trial, new: Trial, metric: Metric) -> Verdict:
        """The error is a jackknife's, over blocks of rows."""
        truth, problem = self.sample.y[self.sample.held], self.sample.problem
        before, after = (metric.bind(truth, trial.strong, problem) for trial in (old, new))

        def gain(weights: np.ndarray) -> float:
            a, b = before(weights), after(weights)
            a, b = (1 - a, 1 - b) if metric.higher_is_better else (a, b)
            return (a - b) / a if a > 0 else 0.0

        with np.errstate(all="ignore"):
            without = np.array([gain((self._block != block).astype(float)) for block in range(_BLOCKS)])
            return Verdict(gain(np.ones(len(truth))), float(np.sqrt(np.nanvar(without) * (_BLOCKS - 1))))

    def errors(self, predicted: np.ndarray) -> Errors:
        """Extreme errors of a regression are clipped, or a few rows would decide everything."""
        sample, rows = self.sample, self.sample.held[self._screened]
        predicted = predicted[self._screened]
        errors = sample.outcomes[rows] - predicted.reshape(len(rows), -1)[:, -sample.outcomes.shape[1] :]
        if not sample.problem.classes:
            said = predicted.clip(0) if self.asked.name == "rmsle" else predicted
            errors = (self._scale.forward(sample.y[rows]) - self._scale.forward(said))[:, None]
            errors = errors - np.median(errors)
            reach = np.quantile(np.abs(errors), 0.5 if self.asked.name == "mae" else 0.98) or np.inf
            errors = errors.clip(-reach, reach)
        chance = predicted.reshape(len(rows), -1)
        curvature = (chance * (1 - chance)).mean(axis=1) + 1e-3 if sample.problem.classes else np.ones(len(rows))
        return Errors(rows, errors, chance, curvature.astype(np.float32))
