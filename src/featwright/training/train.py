"""`train`, the main entry point."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from threadpoolctl import threadpool_limits

from featwright.clock import interrupted, time_limit, wrapping_up_on_interrupt
from featwright.errors import FileError, ParameterError, notify, without_notices
from featwright.fitting.target import TaskChoice
from featwright.fitting.training_table import ColumnNames
from featwright.history.memo import attaching_once
from featwright.history.spans import Span
from featwright.models import Problem
from featwright.models.intervals import check_level
from featwright.models.scikit_learn import UserEstimator
from featwright.naming import free_name
from featwright.progress import showing_progress
from featwright.serving.folder import check_folder
from featwright.serving.run import Run
from featwright.serving.storage import target_in
from featwright.tables.options import Keywords
from featwright.tables.sources import is_path
from featwright.tables.writing import PathLike
from featwright.training.arguments import check_call
from featwright.training.efforts import EFFORTS, EffortLevel
from featwright.training.job import open_job
from featwright.training.learning import learn
from featwright.training.model_list import ModelEntry, model_entries, with_forecasting_model
from featwright.training.options import FoldColumns, RelatedChoice
from featwright.training.procedure import Procedure
from featwright.training.related import related_entries
from featwright.training.reporting import add_test_drift


def train(
    table: Any,
    target: Any,
    *,
    test: Any = None,
    out: PathLike | None = None,
    proba: bool = False,
    interval: float | None = None,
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
    models: Any = None,
    grid: Mapping[str, Mapping[str, Sequence[Any]]] | None = None,
    portable: bool = False,
    recipe: Any = None,
    discover: bool = True,
    effort: EffortLevel = "normal",
    time_limit: float | None = None,
    max_features: int | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    **reading: Unpack[Keywords],
) -> Run:
    """Discover features, compare models and build an ensemble, estimate the test score, and refit on all rows.

    If the rows are ordered in time or repeat the same entities, `train` detects that, and validates on later rows or
    on unseen entities. After Ctrl-C it returns the best run so far.

    Parameters
    ----------
    table : frame or path
        The training rows: a Polars, pandas, Arrow, NumPy or Spark table, or a file that `read` opens.
    target : str or array
        The name of the column to predict, or its value for each row.
    test : frame or path, optional
        Rows to predict, into `run.test_predictions`. If they are later than the training rows, or from new groups,
        the folds are split the same way.
    out : path, optional
        A folder to save the run in.
    proba : bool
        Add each class's probability to the predictions for `test`.
    interval : float, optional
        For regression, add a prediction interval with this coverage, such as 0.9, to the predictions for `test`.
    task : {"binary", "multiclass", "classification", "regression"}, optional
        By default, what the target's values suggest.
    metric : str, optional
        What discovery and the choice of models improve: "log_loss" (the default for classes), "accuracy", "roc_auc",
        "average_precision", "mcc", "f1", "precision", "recall"; "rmse" (the default for numbers), "mae", "r2", "rmsle";
        the deviances "poisson", "gamma" and "tweedie" (or with its power, "tweedie:1.3"); or "quantile:0.9".
    positive : label, optional
        The positive class of a binary target. By default it is 1, true or yes, or else the rarer class.
    threshold : float, optional
        Predict the positive class from this probability on. By default it is tuned for F1 and MCC, and 0.5 otherwise.
    weight : str, optional
        The column of each row's weight, in encodings, discovery, models and scores. Rows of weight 0 are left out.
    exposure : str, optional
        The column that a count or an amount is proportional to, such as the years of cover. The rate is learnt and
        scored, by default by Poisson deviance, and each prediction is the rate times the row's exposure.
    monotone : dict, optional
        For a numeric column, 1 if the prediction (or the positive class's probability) may only rise with it, and -1
        if it may only fall. Features and models that could break that are left out.
    id : str, optional
        The id column, which is copied to predictions and is never a feature. By default it is detected.
    use, drop : str or list of str, optional
        The only columns to learn from; or columns to leave out.
    group : str, list of str or False, optional
        Columns, such as a patient's id, whose rows must stay in the same fold. By default they are detected. False
        treats rows as independent.
    time : str, list of str or False, optional
        Columns that order the rows: each fold is validated on rows later than its training rows. By default they are
        detected. False ignores the order.
    related : list of Related, optional
        Other tables to make features from. Their cutoff column is `time`. For a path in the list, or a dict of
        tables by name, the keys and the time are inferred; a TOML file states them.
    entity : str or list of str, optional
        The columns that identify each time series, such as store and item. Each row then gets lag and window features
        from the earlier rows of its series, as a related table named "past". It needs `time`.
    horizon : str, timedelta or number, optional
        How far ahead you predict, such as "28d". Features and folds use only rows that are at least this much
        earlier. By default it is the span of `test`, or else one step.
    folds : int, optional
        Folds of cross-validation. By default 5, of which a large table needs only one or two.
    validation : float, frame or path, optional
        A fraction of the rows, or another table, to score on in place of cross-validation.
    models : list of names and scikit-learn estimators, optional
        The models to compare. By default all built-in ones. A dict gives estimators their names.
        Two are only tried if they are named: "catboost", which needs `pip install featwright[catboost]`, and
        "scorecard", for two classes, which on its own gives `run.scorecard`. "all" stands for the others.
    grid : dict, optional
        For a model's name, the values to try for each hyperparameter, in place of its presets.
    portable : bool
        Select only models that SQL can run.
    recipe : Recipe, list of steps or path, optional
        Your own steps, which run before discovery.
    discover : bool
        Search for new features. If False, the columns only get default preprocessing.
    effort : {"quick", "normal", "thorough"}
        How many features, models and hyperparameters are tried.
    time_limit : float, optional
        Seconds after which training wraps up with the best so far.
    max_features : int, optional
        The maximum number of features that discovery adds. By default 50 for trees, and 200 for linear models.
    max_rows : int, optional
        Train on a sample of at most this many rows. By default only files and lazy tables are sampled, to a size that
        depends on `effort`.
    seed : int
        The same input and seed give the same run.
    **reading
        How files are read: the keywords of `read`.

    Returns
    -------
    Run
        The fitted features and model, with their scores and report.

    Examples
    --------
    >>> table = pl.DataFrame({"size": [i * 37 % 60 / 2 for i in range(60)]}).with_columns(big=pl.col("size") > 9)
    >>> run = fw.train(table, "big", effort="quick")
    >>> run.predict_row({"size": 25})
    True
    """
    options = {
        "task": task, "metric": metric, "positive": positive, "threshold": threshold, "id": id, "use": use,
        "drop": drop, "group": group, "time": time, "folds": folds, "validation": validation, "models": models,
        "grid": grid, "portable": portable, "recipe": recipe, "discover": discover, "effort": effort,
        "time_limit": time_limit, "max_features": max_features, "max_rows": max_rows, "seed": seed,
        "related": related, "entity": entity, "horizon": horizon, "weight": weight, "exposure": exposure,
        "monotone": monotone,
    }  # fmt: skip
    return train_into(out, table, target, test, proba, options | dict(reading), interval)[0]


def train_into(
    out: PathLike | None,
    table: Any,
    target: Any,
    test: Any,
    proba: bool,
    keywords: Mapping[str, Any],
    interval: float | None = None,
) -> tuple[Run, PathLike | None]:
    """The run, and the folder that it was saved in, which after Ctrl-C may be another than `out`."""
    arguments = check_call("train", table, target, keywords)
    options = arguments.options
    if out is not None:
        related = [x.table for x in related_entries(options.related)]
        inputs = [path for path in (table, test, options.validation, options.recipe, *related) if is_path(path)]
        check_folder(out, inputs, test is not None)
    entries = model_entries(options)
    if all(entry.family.features == "scorecard" for entry in entries):  # its bins are of the columns as they are
        if (options.related or options.has_past) and options.recipe is None:
            raise ParameterError(
                "A scorecard searches no related tables and no past. Give it a recipe with steps such as Aggregate."
            )
        arguments = arguments._replace(options=dataclasses.replace(options, discover=False))
    with time_limit(options.time_limit):
        job = open_job(arguments, test)
        if proba:
            job.data.target.need_classes()
        if interval is not None and check_level(interval) and job.data.problem.classes:
            raise ParameterError("interval is for a regression. For classes, there is proba.")
        _check_storable(entries, job.objective.problem, out)
        entries = with_forecasting_model(entries, job.options, job.objective.problem)
        # Whole fits run in parallel, which the threads of the linear algebra would only fight with.
        with showing_progress() as progress, wrapping_up_on_interrupt(), threadpool_limits(1, "blas"):
            with attaching_once(job.data.X):
                run = learn(job, Procedure(job.maker, entries, job.objective, EFFORTS[options.effort], progress))
            out = _beside_a_finished_run(out) if out is not None and interrupted() else out
    try:
        if test is not None:
            scores_probabilities = bool(run.labels and options.metric and not job.objective.metric.of_labels)
            _predict_test(run, test, arguments.reading, proba or scores_probabilities, interval)
    finally:  # a fault in the test rows must not cost the training
        if out is not None:
            run.save(out)
    return run, out


def _check_storable(entries: Sequence[ModelEntry], problem: Problem, out: PathLike | None) -> None:
    """Before the training, not after it. A run that stays in memory needs no file format."""
    for family in (entry.family for entry in entries if isinstance(entry.family, UserEstimator)):
        try:
            family.check_storable(problem)
        except FileError as error:
            if out is not None:
                raise
            notify(str(error))


def _beside_a_finished_run(out: PathLike) -> PathLike:
    if target_in(folder := Path(out).expanduser()) is None:
        return out
    other = free_name(
        f"{folder.resolve() if folder.name in ('', '..') else folder}-interrupted", lambda x: Path(x).exists()
    )
    notify(f"Training was interrupted, so the run in {out} is kept, and this one is saved in {other}.")
    return other


def _predict_test(run: Run, test: Any, reading: Mapping[str, Any], proba: bool, interval: float | None) -> None:
    reading = {key: value for key, value in reading.items() if key != "types"}  # the run knows them
    with without_notices():  # the summary tells of drift
        run.test_predictions = run.predictions(test, proba=proba, interval=interval, **reading)
        add_test_drift(run, run.drift(test, **reading))
