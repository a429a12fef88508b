"""Builds a run's report from what training hands over. It holds counts and rates of groups, and no rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from featwright.expr import Feature
from featwright.expr.printing import formulas
from featwright.fitting.target import Target
from featwright.models.evaluation import Predictions
from featwright.models.metrics import METRICS
from featwright.plan.describe import before_preprocessing, meanings
from featwright.plan.history import attached_in, event_inputs
from featwright.report.diagnostics import diagnostics
from featwright.report.feature_charts import FeatureCharts, RecipeSample
from featwright.report.python import run_code
from featwright.report.results import RunReport, plain_data
from featwright.report.run_record import RunRecord

_MOST_CHARTS = 400  # for a recipe; the least important features get none


def build_report(
    record: RunRecord, target: Target, predictions: Predictions, recipes: Mapping[str, RecipeSample]
) -> RunReport:
    """`predictions` are those behind the test score, and `recipes` has an entry for each kind of model."""
    content = {
        "metrics": record.to_data(),
        "scores": _scores(record),
        "diagnostics": diagnostics(predictions, target),
        "recipes": [{"kind": kind} | _recipe(sample, target) for kind, sample in recipes.items()],
        "python": run_code({kind: sample.recipe for kind, sample in recipes.items()}),
        "test": None,
        "scorecard": None,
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
    outputs, described = sample.recipe.plan_.outputs, sample.recipe.describe().to_dicts()
    ranked = sorted(sample.groups, key=lambda group: -group.importance)
    charts = FeatureCharts(sample, target, [group.positions for group in ranked[:_MOST_CHARTS]])
    cores = [before_preprocessing(output) for output in outputs]
    core_formulas, meaning, rows = formulas(cores), meanings(sample.recipe.plan_), []
    for rank, group in enumerate(ranked):
        members = [described[position] for position in group.positions]
        first, core, output = members[0], cores[group.positions[0]], outputs[group.positions[0]]
        # A long formula goes by its name in the next one, and is then shown before it.
        is_hidden = core_formulas[core] != core.name and core_formulas[core] not in first["formula"]
        earlier = [core_formulas[core]] * (isinstance(core, Feature) and is_hidden)
        rows.append({
            "name": group.name,
            "importance": group.importance,
            "members": [member["feature"] for member in members],
            "meaning": meaning[output] if isinstance(core, Feature) else "The table's own column.",
            "is_derived": isinstance(output, Feature),
            "sentence": first["sentence"],
            "formula": first["formula"],
            "formulas": [*earlier, first["formula"]],
            "gain": first["gain"],
            "sources": list(dict.fromkeys(source for member in members for source in member["sources"])),
            "tables": list(event_inputs(attached_in(outputs[position] for position in group.positions))),
            "rates": charts.rates(group.positions) if rank < _MOST_CHARTS else None,
        })  # fmt: skip
    return {"rows_charted": len(sample.y), "features": rows, "findings": sample.recipe.findings().to_dicts()}
