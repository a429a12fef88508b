"""Hands a trained run's results over to the report."""

from __future__ import annotations

from dataclasses import replace

from featwright.checks.drift import Drift
from featwright.models import FeatureKind
from featwright.models.base import weights_of
from featwright.models.evaluation import Predictions
from featwright.report.feature_charts import ROWS_CHARTED, RecipeSample
from featwright.report.results import RunReport, plain_data
from featwright.report.run_record import RunRecord
from featwright.report.run_report import build_report, with_test_drift
from featwright.sampling import sample_rows
from featwright.serving.run import Run
from featwright.serving.scorecard import scorecard_table
from featwright.training.data import Data
from featwright.training.importance import feature_importances
from featwright.training.procedure import FittedModel


def report(record: RunRecord, predictions: Predictions, fitted: FittedModel, data: Data) -> RunReport:
    name, exposure = data.target.name, data.roles.exposure
    target = replace(data.target, name=f"{name} per unit of {exposure}") if exposure else data.target
    return build_report(record, target, predictions, {k: _sample(k, fitted, data) for k in fitted.features})


def _sample(kind: FeatureKind, fitted: FittedModel, data: Data) -> RecipeSample:
    features = fitted.features[kind]
    rows = features.rows[sample_rows(len(features.rows), ROWS_CHARTED)]
    model_rows = sample_rows(len(features.data.y), ROWS_CHARTED)
    return RecipeSample(
        recipe=features.recipe,
        groups=feature_importances(fitted.ensemble, kind, features.recipe.plan_.outputs, features.data),
        table=data.X[rows],
        table_y=data.y[rows],
        table_weights=data.weights_of(rows),
        X=features.data.X[model_rows],
        y=features.data.y[model_rows],
        weights=weights_of(features.data.weights, model_rows),
    )


def add_scorecard(run: Run) -> None:
    if run.report and (table := scorecard_table(run)) is not None:
        run.report = RunReport(run.report.data | plain_data({"scorecard": table.to_dicts()}))


def add_test_drift(run: Run, drift: Drift) -> None:
    """Put the test table's drift into the run's record and its report."""
    assert run.record is not None
    run.record = replace(run.record, checks=replace(run.record.checks, test_drift=drift.notice("The test rows")))
    if run.report:
        run.report = with_test_drift(run.report, run.record, drift.columns())
