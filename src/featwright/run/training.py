"""`train`: settle the data, score the procedure on rows that it never saw, then run it on all rows."""

from __future__ import annotations

import dataclasses
import importlib.metadata
import platform
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.errors import (
    DataError,
    FeatwrightWarning,
    ParameterError,
    nearest,
    no_such_choice,
    no_such_columns,
)
from featwright.expr import Type
from featwright.expr.types import type_of_dtype
from featwright.fitting.parameters import argument_types, check_arguments
from featwright.fitting.training import as_names
from featwright.fitting.transformer import Transformer
from featwright.models import FAMILIES
from featwright.models.metrics import METRICS, check_metric, intervals, metrics_for
from featwright.recipe import Recipe
from featwright.report.progress import showing_progress
from featwright.run.data import Data, is_path, open_table, resolve_names, settle
from featwright.run.folder import check_folder
from featwright.run.options import Options
from featwright.run.procedure import HELD_OUT, ROWS_FOR_HOLD_OUT, FeatureMaker, Fitted, Procedure
from featwright.run.run import Run
from featwright.run.splits import Split, Splitter
from featwright.tables.writing import PathLike

_INNER_FOLDS = 3


def train(
    table: Any,
    target: str,
    *,
    test: Any = None,
    out: PathLike | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    **keywords: Any,
) -> Run:
    """Make features, choose a model, score it honestly and refit it on all rows.

    `table` and `test` are frames or paths. With `out` the run is saved there, with the predictions for
    `test`. The other keywords are those of `featwright train`: task, metric, positive, id, use, drop,
    group, time, folds, validation, models, recipe, discover, effort, time_limit, max_features and seed.
    """
    options = _options("train", target, keywords)
    if out is not None:
        check_folder(out, [p for p in (table, test, options.validation, options.recipe) if is_path(p)])
    reading: dict[str, Any] = {"separator": separator, "encoding": encoding, "decimal": decimal}
    maker, types = _open(table, options, reading, test)
    data, options = maker.data, maker.options
    names = [name.strip().lower() for given in as_names(options.models) for name in given.split(",")] or FAMILIES
    for name in set(names) - FAMILIES.keys():
        raise no_such_choice("Each of models", name, FAMILIES)
    families = [FAMILIES[name] for name in dict.fromkeys(names)]
    metric = METRICS[options.metric or ("log_loss" if data.problem.classes else "rmse")]
    with showing_progress() as progress:
        trials = _trials(data, options, reading, types)
        searches = (len(trials.splits) + 1) * len(families)
        time_limit = None if options.time_limit is None else options.time_limit / searches
        procedure = Procedure(maker, families, metric, time_limit, progress)
        progress.expect((len(trials.splits) + 1) * procedure.steps)
        # Notices about parts of the data would only repeat those about all of it.
        with warnings.catch_warnings(action="ignore", category=FeatwrightWarning):
            scores = _honest_scores(procedure, trials)
        progress.stage("Final model")
        fitted = procedure.fit(np.arange(len(data.y)), int(options.folds))
    metrics = _metrics(procedure, fitted, scores)
    run = Run(fitted.recipe, fitted.model, fitted.ranking[0].family, data.outcome, data.id, metrics)
    if test is not None:
        run.test_predictions = run.predictions(test, **reading)
    if out is not None:
        run.save(out)
    return run


def find_features(table: Any, target: str, model: Any, reading: Mapping[str, Any], **keywords: Any) -> Recipe:
    """Discovery alone, on a table that is read and settled as for `train`."""
    maker, _ = _open(table, _options("features", target, keywords), reading)
    return maker.discover(model, np.arange(len(maker.data.y)), maker.options.time_limit).recipe


def _options(function: str, target: str, keywords: Mapping[str, Any]) -> Options:
    for keyword in keywords.keys() - argument_types(Options).keys():
        raise ParameterError(f"{function} has no keyword {keyword!r}.{nearest(keyword, argument_types(Options))}")
    options = Options(target=target, **keywords)
    check_arguments(options)
    return dataclasses.replace(options, metric=options.metric and options.metric.lower())


def _open(
    table: Any, options: Options, reading: Mapping[str, Any], test: Any = None
) -> tuple[FeatureMaker, dict[str, Type]]:
    own_steps, options = _own_steps(options)
    frame = open_table(table, reading)
    options = resolve_names(options, frame.columns)
    types = {name: type_of_dtype(column.dtype) for name, column in frame.columns.items()}
    as_written: dict[str, Type] = dict.fromkeys(types, "text")
    written = None
    if is_path(table) and types[options.target] == "boolean":
        written = open_table(table, reading, as_written).columns[options.target]
    test_columns = None if test is None else open_table(test, reading, as_written).columns
    data = settle(frame, options, written if written is not None and written.dtype == pl.String else None, test_columns)
    if options.metric is not None:
        check_metric(options.metric, data.problem)
    return FeatureMaker(data, options, own_steps), types


def _own_steps(options: Options) -> tuple[list[Transformer], Options]:
    """A recipe brings its group and time with it."""
    recipe = Recipe.load(options.recipe) if is_path(options.recipe) else options.recipe
    if isinstance(recipe, Recipe):
        group, time = options.group or recipe.group, options.time or recipe.time
        return list(recipe.steps), dataclasses.replace(options, group=group, time=time)
    steps = [] if recipe is None else list(recipe) if isinstance(recipe, list | tuple) else [recipe]
    if not all(isinstance(step, Transformer) for step in steps):
        raise ParameterError(f"recipe must be a Recipe, a list of steps or a file, not {recipe!r:.80}.")
    return steps, options


@dataclass(frozen=True)
class _Trials:
    """How the procedure is tried: what it learns from each time, and the rows that it must then predict."""

    method: str
    splits: list[Split]
    X: pl.DataFrame
    y: np.ndarray
    units: np.ndarray

    def __iter__(self) -> Iterator[tuple[np.ndarray, pl.DataFrame]]:
        return ((split.learn, self.X[split.held]) for split in self.splits)


def _trials(data: Data, options: Options, reading: Mapping[str, Any], types: Mapping[str, Type]) -> _Trials:
    rows, given = np.arange(len(data.y)), options.validation
    if given is not None and not isinstance(given, int | float):
        frame = open_table(given, reading, types)
        if absent := [name for name in types if name not in frame.columns and name not in data.unused]:
            raise no_such_columns(absent, frame.columns.keys() - types.keys(), "The validation table")
        y = data.outcome.encode(frame.columns[options.target])
        if not len(held := np.flatnonzero(~np.isnan(y))):
            raise DataError("The validation table has no rows with a target.")
        y = np.nan_to_num(y).astype(data.y.dtype)
        return _Trials("the validation table", [Split(rows, held)], frame.to_polars(), y, np.arange(len(y)))
    if given is not None and not 0 < given < 1:
        raise ParameterError(f"validation must be a table, or a fraction between 0 and 1, not {given}.")
    splitter = Splitter(data, rows, options)
    if given is not None or len(rows) >= ROWS_FOR_HOLD_OUT:
        splits, method = splitter.hold_out(given or HELD_OUT), "a held-out part"
    else:
        splits = splitter.folds(int(options.folds))
        method = f"{len(splits)}-fold cross-validation"
    if not splits:
        raise DataError("The groups and the time leave no rows both to learn from and to score on.")
    method += ", forward in time" * bool(options.time) + ", with each group kept whole" * bool(options.group)
    return _Trials(method, splits, data.X, data.y, splitter.units())


def _honest_scores(procedure: Procedure, trials: _Trials) -> dict[str, Any]:
    data, problem = procedure.data, procedure.data.problem
    predictions, guesses = [], []
    for number, (learn, X) in enumerate(trials, 1):
        procedure.progress.stage(f"Scoring, part {number} of {len(trials.splits)}")
        predictions.append(procedure.fit(learn, _INNER_FOLDS).predict(X))
        y = data.y[learn]
        usual = np.bincount(y, minlength=problem.classes) / len(y) if problem.classes else y.mean()
        guesses.append(np.broadcast_to(usual, predictions[-1].shape))
    held = np.concatenate([split.held for split in trials.splits])
    truth, predicted, guessed = trials.y[held], np.concatenate(predictions), np.concatenate(guesses)
    metrics = metrics_for(problem)

    def scored(values: np.ndarray) -> dict[str, float]:
        scores = {name: metric.score(truth, values, problem) for name, metric in metrics.items()}
        return {name: score for name, score in scores.items() if np.isfinite(score)}

    units = np.unique(trials.units[held], return_inverse=True)[1]
    return {
        "score": scored(predicted),
        "interval": intervals(metrics.values(), truth, predicted, problem, units),
        "baseline": scored(guessed),
        "scored_by": trials.method,
        "scored_rows": len(held),
    }


def _metrics(procedure: Procedure, fitted: Fitted, scores: dict[str, Any]) -> dict[str, Any]:
    data, metric = procedure.data, procedure.metric.name
    used = {x.name for x in fitted.recipe.plan_.inputs}
    kept = [finding for finding in fitted.recipe.plan_.findings if finding.kept]
    packages = ("featwright", "polars", "numpy", "scikit-learn", "lightgbm")
    return {
        "task": data.problem.task,
        "target": data.outcome.name,
        "labels": data.outcome.spellings,
        "positive": data.outcome.spellings[data.problem.positive] if data.problem.task == "binary" else None,
        "metric": metric,
        **scores,
        "model": fitted.ranking[0].family.name,
        "leaderboard": [
            {
                "model": c.family.name,
                metric: c.score if np.isfinite(c.score) else None,
                "settings": c.settings,
            }
            for c in fitted.ranking
        ],
        "rows": len(data.y),
        "rows_without_target": data.rows_without_target,
        "columns_used": len(used),
        "columns_left_out": {
            name: data.unused.get(name, "nothing to learn from") for name in data.X.columns if name not in used
        },
        "features": len(fitted.recipe.plan_.outputs),
        "discovered": [f.feature for f in sorted(kept, key=lambda finding: -(finding.gain or 0))],
        "data_hash": data.digest,
        "seed": data.problem.seed,
        "versions": {"python": platform.python_version()} | {p: importlib.metadata.version(p) for p in packages},
    }
