"""`compare`: what some steps add to a model."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from featwright.errors import ParameterError, without_notices
from featwright.fitting.target import TaskChoice
from featwright.fitting.training_table import ColumnNames
from featwright.history.memo import attaching_once
from featwright.history.spans import Span
from featwright.models.evaluation import Objective, Predictions, bootstrap_intervals
from featwright.models.metrics import METRICS
from featwright.progress import showing_progress
from featwright.report import wording
from featwright.steps import Derive
from featwright.tables.options import Keywords
from featwright.training.arguments import check_call, steps_of
from featwright.training.efforts import EFFORTS, EffortLevel
from featwright.training.job import open_job
from featwright.training.model_list import model_entries
from featwright.training.options import FoldColumns, RelatedChoice
from featwright.training.procedure import Procedure
from featwright.training.scheme import ValidationScheme
from featwright.training.scoring import evaluate


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns.

    Attributes
    ----------
    metric : str
        The name of the metric.
    before, after : float
        The test score without the steps, and with them.
    gain : float
        Their difference, which is positive where the steps help.
    interval : (float, float)
        The gain's 95% interval, by a paired bootstrap.
    scored_by : str
        How the rows were split.
    """

    metric: str
    before: float
    after: float
    gain: float
    interval: tuple[float, float]
    scored_by: str

    @property
    def helps(self) -> bool:
        """Whether the gain's 95% interval is above zero."""
        return self.interval[0] > 0

    def __repr__(self) -> str:
        before, after = (wording.score(value, self.metric) for value in (self.before, self.after))
        verdict = "That helps" if self.helps else "That harms" if self.interval[1] < 0 else "That may be noise"
        return (
            f"{METRICS[self.metric].title} goes from {before} to {after} ({self.scored_by}). {verdict}: "
            f"the gain is {self.gain:+.3g}, likely {self.interval[0]:+.3g} to {self.interval[1]:+.3g}."
        )


def compare(
    table: Any,
    target: Any,
    recipe: Any,
    *,
    base: Any = None,
    model: Any = "lightgbm",
    task: TaskChoice | None = None,
    metric: str | None = None,
    positive: Any = None,
    threshold: float | None = None,
    weight: str | None = None,
    exposure: str | None = None,
    monotone: Mapping[str, int] | None = None,
    id: str | None = None,
    use: ColumnNames = None,
    drop: ColumnNames = None,
    group: FoldColumns = None,
    time: FoldColumns = None,
    related: RelatedChoice = None,
    entity: ColumnNames = None,
    horizon: Span | None = None,
    folds: int | None = None,
    validation: Any = None,
    discover: bool = False,
    effort: EffortLevel = "normal",
    max_features: int | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    **reading: Unpack[Keywords],
) -> Comparison:
    """Score one model with and without some steps, on the same rows.

    Parameters
    ----------
    table, target
        As for `train`.
    recipe : Recipe, step, list of steps, path or dict
        The steps to test, or a dict of new features' formulas. They are fitted anew in each fold.
    base : Recipe, step, list of steps or path, optional
        Steps that run first, in both cases.
    model : str or scikit-learn estimator
        The model to score.
    task, metric, positive, threshold, weight, exposure, monotone, id, use, drop, group, time, related, entity, horizon
        What is predicted from which rows and columns, as for `train`.
    folds, validation, discover, effort, max_features, max_rows, seed
        How it is scored, and whether discovery runs after the steps, as for `train`.
    **reading
        How files are read: the keywords of `read`.

    Returns
    -------
    Comparison
        The two scores, and the gain with its interval.

    Examples
    --------
    >>> table = pl.DataFrame({"a": [i * 37 % 61 - 30.5 for i in range(60)]}).with_columns(y=pl.col("a") ** 2)
    >>> fw.compare(table, "y", {"square": "a * a"}, model="linear").helps
    True
    """
    if "models" in reading:
        raise ParameterError("compare takes one model, as `model`.")
    keywords = {
        "models": [model], "task": task, "metric": metric, "positive": positive, "threshold": threshold,
        "weight": weight, "exposure": exposure, "monotone": monotone, "id": id, "use": use, "drop": drop,
        "group": group, "time": time, "related": related, "entity": entity, "horizon": horizon, "folds": folds,
        "validation": validation, "discover": discover, "effort": effort, "max_features": max_features,
        "max_rows": max_rows, "seed": seed,
    }  # fmt: skip
    arguments = check_call("compare", table, target, keywords | dict(reading))
    added, options = steps_of(Derive(dict(recipe)) if isinstance(recipe, Mapping) else recipe, arguments.options)
    job = open_job(arguments._replace(options=dataclasses.replace(options, recipe=base)))
    scheme, reduced = job.validation_scheme(), dataclasses.replace(EFFORTS[options.effort], tier=0)
    with showing_progress() as progress, threadpool_limits(1, "blas"), without_notices(), attaching_once(job.data.X):
        progress.expect(2 * (len(scheme.splits) + 1))

        def predictions(steps: list[Any], stage: str) -> Predictions:
            maker = dataclasses.replace(job.maker, own_steps=[*job.maker.own_steps, *steps])
            procedure = Procedure(maker, model_entries(options), job.objective, reduced, progress)
            return evaluate(procedure, scheme, stage).predictions

        after, before = predictions(added, "With the steps"), predictions([], "Without them")
    return _comparison(before, after, job.objective, scheme)


def _comparison(before: Predictions, after: Predictions, objective: Objective, scheme: ValidationScheme) -> Comparison:
    metric, problem = objective.metric, objective.problem
    old, new = (side.bind(metric, problem) for side in (before, after))
    sign, clusters = 1 if metric.higher_is_better else -1, scheme.clusters[scheme.validation_rows]
    low, high = bootstrap_intervals(
        {"gain": lambda weights: sign * (new(weights) - old(weights))}, clusters, problem.seed
    )["gain"]
    first, second = (score(np.ones(len(clusters))) for score in (old, new))
    return Comparison(metric.name, first, second, sign * (second - first), (low, high), scheme.description)
