"""Hands a trained run's results over to the report."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.drift import Drift
from featwright.errors import without_notices
from featwright.fitting.target import Target
from featwright.models import FeatureKind
from featwright.models.base import concatenated
from featwright.models.evaluation import Predictions
from featwright.report.counting import ChartData
from featwright.report.counting.over_time import TimeAxis, target_over_time
from featwright.report.counting.target_by_group import TargetByGroup
from featwright.report.diagnostics import diagnostics, typical_intervals
from featwright.report.feature_charts import RecipeSample
from featwright.report.run_report import build_report, with_test_drift
from featwright.sampling import sample_rows
from featwright.serving.run import Run
from featwright.serving.scorecard import scorecard_table
from featwright.training.data import Data
from featwright.training.features import feature_matrices
from featwright.training.importance import column_importances, feature_importances
from featwright.training.procedure import FittedModel
from featwright.training.scheme import ValidationScheme

_ROWS_CHARTED = 20_000  # against each feature: a tenth of them gives a rate to within two points
_ROWS_WITH_INTERVALS = 300


def add_report(run: Run, fitted: FittedModel, data: Data, scheme: ValidationScheme, predictions: Predictions) -> Run:
    """`predictions` are those behind the test score, for the scheme's validation rows."""
    assert run.record is not None
    name, exposure, scorecard = data.target.name, data.roles.exposure, scorecard_table(run)
    target = replace(data.target, name=f"{name} per unit of {exposure}") if exposure else data.target
    charts = diagnostics(predictions, target, is_quantile=run.record.problem.quantile is not None)
    with without_notices():
        if over_time := _over_time(data, target, scheme, predictions):
            charts["over_time"] = over_time
        run.report = build_report(
            run.record,
            target,
            {kind: _sample(kind, fitted, data) for kind in fitted.features},
            columns=column_importances(fitted, data),
            diagnostics=charts,
            intervals=_intervals(run, fitted, data),
            scorecard=None if scorecard is None else scorecard.to_dicts(),
        )
    return run


def _sample(kind: FeatureKind, fitted: FittedModel, data: Data) -> RecipeSample:
    features = fitted.features[kind]
    rows = features.rows[sample_rows(len(features.rows), _ROWS_CHARTED)]
    return RecipeSample(
        recipe=features.recipe,
        importances=feature_importances(fitted.ensemble, kind, features),
        table=data.X[rows],
        table_y=data.y[rows],
        table_weights=data.weights_of(rows),
        features=features.data.take(sample_rows(len(features.data), _ROWS_CHARTED)),
    )


def _over_time(data: Data, target: Target, scheme: ValidationScheme, predictions: Predictions) -> ChartData | None:
    """The target on the rows that were only trained on, and then on the held-out ones, with their predictions."""
    names, held_out = list(data.roles.time), scheme.validation_rows
    if not names or any(scheme.X.schema.get(name) != data.X.schema[name] for name in names):
        return None
    trained = np.ones(len(data.y), bool)
    if scheme.X is data.X:
        trained[held_out] = False
    rows = np.flatnonzero(trained)
    columns = {name: pl.concat([data.X[name].gather(rows), scheme.X[name].gather(held_out)]) for name in names}
    if (time := TimeAxis.of(columns)) is None:
        return None
    by_group = TargetByGroup.of(target, np.append(data.y[rows], predictions.y))
    weights = concatenated([data.weights_of(rows), predictions.weights])
    return target_over_time(time, by_group.weighted(weights), predictions.y_pred)


def _intervals(run: Run, fitted: FittedModel, data: Data) -> list[dict[str, Any]] | None:
    """Those that the test score's kind of new rows would get. With an exposure, they are for one unit of it."""
    if run.intervals is None:
        return None
    intervals, recipes = replace(run.intervals, familiar=None), {kind: run.recipes[kind] for kind in fitted.features}
    features = feature_matrices(recipes, data.X[sample_rows(len(data.y), _ROWS_WITH_INTERVALS)])
    y_pred = run.ensemble.predict(features)
    return typical_intervals(y_pred, lambda level: intervals.predict(features, y_pred, level, run.ensemble.floor))


def add_test_drift(run: Run, drift: Drift) -> None:
    """Put the test table's drift into the run's record and its report."""
    assert run.record is not None
    run.record = replace(run.record, checks=replace(run.record.checks, test_drift=drift.notice("The test rows")))
    if run.report:
        run.report = with_test_drift(run.report, run.record, drift.columns())
