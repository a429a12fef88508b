"""`compare`: what some steps add to a model."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from featwright.errors import ParameterError, without_notices
from featwright.models.evaluation import intervals
from featwright.models.metrics import METRICS
from featwright.progress import showing_progress
from featwright.report import wording
from featwright.steps import Derive
from featwright.training.efforts import EFFORTS
from featwright.training.job import open_job, settle_arguments, steps_of
from featwright.training.model_list import entrants
from featwright.training.procedure import Procedure
from featwright.training.scoring import score


@dataclass(frozen=True, repr=False)
class Comparison:
    metric: str
    before: float
    after: float
    gain: float  # in the metric's units, and positive where the steps help
    interval: tuple[float, float]  # of the gain, at 95%
    scored_by: str

    @property
    def helps(self) -> bool:
        """Beyond noise."""
        return self.interval[0] > 0

    def __repr__(self) -> str:
        before, after = (wording.score(value, self.metric) for value in (self.before, self.after))
        verdict = "That helps" if self.helps else "That harms" if self.interval[1] < 0 else "That may be noise"
        return (
            f"{METRICS[self.metric].title} goes from {before} to {after} ({self.scored_by}). {verdict}: "
            f"the gain is {self.gain:+.3g}, likely {self.interval[0]:+.3g} to {self.interval[1]:+.3g}."
        )


def compare(
    table: Any, target: Any, recipe: Any, *, base: Any = None, model: Any = "lightgbm", **keywords: Any
) -> Comparison:
    """Score one model with and without some steps, on the same rows.

    `recipe` is a Recipe, a step, a list of steps, a file, or a dict of new features' formulas. It runs after
    `base`, if there is one. Both are fitted anew in each fold. `model` is a name or a scikit-learn estimator.
    The other keywords are those of `train`, such as metric, group, time, folds, validation and seed.
    """
    if "models" in keywords:
        raise ParameterError("compare takes one model, as `model`.")
    keywords = {"discover": False, **keywords, "models": [model]}
    table, options, reading = settle_arguments("compare", table, target, keywords)
    added, options = steps_of(Derive(dict(recipe)) if isinstance(recipe, Mapping) else recipe, options)
    job = open_job(table, dataclasses.replace(options, recipe=base), reading)
    trials, effort = job.trials(), dataclasses.replace(EFFORTS[options.effort], tuned=0, folds=2)
    with showing_progress() as progress, threadpool_limits(1, "blas"), without_notices():
        progress.expect(4 * len(trials.splits))

        def scored(steps: list[Any], stage: str) -> Any:
            maker = dataclasses.replace(job.maker, own_steps=[*job.maker.own_steps, *steps])
            return score(Procedure(maker, entrants(options), job.objective, effort, progress), trials, stage)

        after, before = scored(added, "With the steps"), scored([], "Without them")
    metric, problem = job.objective.metric, job.objective.problem
    old, new, sign = (
        before.predictions.bind(metric, problem),
        after.predictions.bind(metric, problem),
        1 if metric.higher_is_better else -1,
    )
    low, high = intervals(
        {"": lambda weights: sign * (new(weights) - old(weights))}, trials.units[after.validation_rows], problem.seed
    )[""]
    first, second = (side.predictions.score(metric, problem) for side in (before, after))
    return Comparison(metric.name, first, second, sign * (second - first), (low, high), trials.method)
