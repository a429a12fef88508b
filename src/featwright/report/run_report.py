"""Builds a run's report from what training hands over. It holds counts and rates of groups, and no rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from featwright.clock import time_is_up
from featwright.expr import Feature
from featwright.expr.printing import formulas
from featwright.fitting.target import Target
from featwright.models.metrics import METRICS
from featwright.plan.describe import before_preprocessing
from featwright.plan.history import attached_in, event_inputs
from featwright.report.counting import ChartData
from featwright.report.feature_charts import FeatureCharts, RecipeSample
from featwright.report.feature_families import families, family_meanings, source_columns
from featwright.report.python import run_code
from featwright.report.results import RunReport, plain_data
from featwright.report.run_record import RunRecord

# For a recipe. The least important features get no chart, unless they were discovered.
_MOST_CHARTS, _CHARTS_WHEN_TIME_IS_UP = 100, 20


def build_report(
    record: RunRecord,
    target: Target,
    recipes: Mapping[str, RecipeSample],
    *,
    columns: Mapping[str, float],
    diagnostics: Mapping[str, ChartData],
    intervals: Sequence[Mapping[str, Any]] | None,
    scorecard: Sequence[Mapping[str, Any]] | None,
) -> RunReport:
    """`recipes` has an entry for each kind of model, and `columns` each source column's importance."""
    content = {
        "metrics": record.to_data(),
        "scores": _scores(record),
        "diagnostics": diagnostics,
        "columns": [{"name": name, "importance": columns[name]} for name in sorted(columns, key=lambda x: -columns[x])],
        "recipes": [{"kind": kind} | _recipe(sample, target) for kind, sample in recipes.items()],
        "python": run_code({kind: sample.recipe for kind, sample in recipes.items()}),
        "test": None,
        "intervals": intervals,
        "scorecard": scorecard,
    }
    return RunReport(plain_data(content))


def with_test_drift(report: RunReport, record: RunRecord, columns: Sequence[Mapping[str, Any]]) -> RunReport:
    """`columns` is what `Drift.columns` gives for the test table."""
    test = {"columns": sorted(columns, key=lambda column: -column["psi"])}
    return RunReport(report.data | plain_data({"metrics": record.to_data(), "test": test}))


def _scores(record: RunRecord) -> list[dict[str, Any]]:
    """A row for each metric, and first the one that models were chosen by."""
    scores, rows = record.scores, []
    for name in sorted(scores.score, key=lambda name: name != record.problem.metric):
        metric, (low, high) = METRICS[name], scores.interval.get(name, (None, None))
        rows.append({
            "metric": name,
            "title": metric.title,
            "meaning": metric.meaning,
            "higher_is_better": metric.higher_is_better,
            "score": scores.score[name],
            "low": low,
            "high": high,
            "raw": (scores.raw or {}).get(name),
            "baseline": scores.baseline.get(name),
            "without_suspects": (scores.without_suspects or {}).get(name),
        })  # fmt: skip
    return rows


def _recipe(sample: RecipeSample, target: Target) -> dict[str, Any]:
    plan, described = sample.recipe.plan_, sample.recipe.describe().to_dicts()
    ranked = sorted(zip(sample.importances, families(plan), family_meanings(plan), strict=True), key=lambda x: -x[0])
    most = _CHARTS_WHEN_TIME_IS_UP if time_is_up() else _MOST_CHARTS
    charted = [x.positions for i, (_, x, _) in enumerate(ranked) if i < most or described[x.positions[0]]["gain"]]
    charts, cores = FeatureCharts(sample, target, charted), [before_preprocessing(x) for x in plan.outputs]
    core_formulas, rows = formulas(cores, {x: x.aggregation.formula for x in plan.attached}), []
    for importance, (name, positions), meaning in ranked:
        members, outputs = [described[i] for i in positions], [plan.outputs[i] for i in positions]
        first = members[0]
        rows.append({
            "name": name,
            "importance": importance,
            "members": [member["feature"] for member in members],
            "meaning": meaning,
            "is_derived": isinstance(outputs[0], Feature),
            "sentence": first["sentence"],
            "formula": first["formula"],
            "core_formula": core_formulas[cores[positions[0]]],  # before imputation and scaling
            "gain": first["gain"],
            "sources": list(dict.fromkeys(source for member in members for source in member["sources"])),
            "columns": list(dict.fromkeys(column for output in outputs for column in source_columns(output))),
            "tables": list(event_inputs(attached_in(outputs))),
            "rates": charts.rates(positions) if positions in charted else None,
        })  # fmt: skip
    return {"rows_charted": len(sample.features), "features": rows, "findings": sample.recipe.findings().to_dicts()}
