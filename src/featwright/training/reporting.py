"""A run's report, computed once at the end of training. It holds counts and rates, and no rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from featwright.checks.drift import Drift
from featwright.expr import Feature
from featwright.expr.printing import formulas
from featwright.models import FeatureKind
from featwright.models.evaluation import Predictions
from featwright.models.metrics import METRICS
from featwright.recipe import Recipe
from featwright.report.documents import RunReport, plain_data
from featwright.report.python import recipe_code
from featwright.training.data import Data
from featwright.training.diagnostics import diagnostics
from featwright.training.feature_charts import FeatureCharts, unfinished
from featwright.training.importance import importance
from featwright.training.procedure import Fitted

_MOST_CHARTS = 400  # for a recipe; the least important features go without


def report(record: Any, said: Predictions, fitted: Fitted, data: Data) -> RunReport:
    metrics = record if isinstance(record, dict) else record.to_data()
    recipes = {kind: features.recipe for kind, features in fitted.features.items()}
    content = {
        "scores": _scores(metrics),
        "diagnostics": diagnostics(said, data.target.name, data.target.spellings, data.problem.positive),
        "recipes": [_recipe(kind, fitted, data) for kind in recipes],
        "python": python(recipes),
        "test": None,
    }
    return RunReport({"metrics": metrics} | plain_data(content))


def add_drift(found: RunReport | None, drift: Drift) -> None:
    if found:
        found.data["test"] = {"columns": plain_data(sorted(drift.columns(), key=lambda column: -column["psi"]))}


def add_test_drift(run: Any, drift: Drift) -> None:
    """Put the test table's drift into the run's record and its report."""
    run.record = replace(run.record, checks=replace(run.record.checks, test_drift=drift.notice("The test rows")))
    if run.report:
        run.report.data["metrics"] = run.record.to_data()
        add_drift(run.report, drift)


def python(recipes: Mapping[FeatureKind, Recipe]) -> str:
    return recipe_code({f"recipe_for_{kind}" if i else "recipe": recipes[kind] for i, kind in enumerate(recipes)})


def _scores(metrics: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows = []
    for name in sorted(metrics["score"], key=lambda name: name != metrics["metric"]):
        metric, (low, high) = METRICS[name], metrics["interval"].get(name, (None, None))
        rows.append(
            {
                "metric": name,
                "title": metric.title,
                "meaning": metric.meaning,
                "higher_is_better": metric.higher_is_better,
            }
            | {"low": low, "high": high}
            | {key: (metrics[key] or {}).get(name) for key in ("score", "raw", "baseline", "without_suspects")}
        )
    return rows


def _recipe(kind: FeatureKind, fitted: Fitted, data: Data) -> dict[str, Any]:
    features = fitted.features[kind]
    recipe = features.recipe
    outputs, described = recipe.plan_.outputs, recipe.describe().to_dicts()
    groups: dict[tuple[bool, str], list[int]] = {}
    for position, output in enumerate(outputs):
        family = getattr(output, "family", None)
        groups.setdefault((family is None, family or output.name), []).append(position)
    shares = importance(fitted.ensemble, kind, features.data.X, list(groups.values()))
    ranked = sorted(zip(shares, groups.items(), strict=True), key=lambda entry: -entry[0])
    charts = FeatureCharts(features, data, [positions for _, (_, positions) in ranked[:_MOST_CHARTS]])
    cores = [unfinished(output) for output in outputs]
    printed, rows = formulas(cores), []
    for rank, (share, ((_, name), positions)) in enumerate(ranked):
        members = [described[position] for position in positions]
        name, core = name if len(members) > 1 else members[0]["feature"], cores[positions[0]]
        # A long formula goes by its name in the next one, and is then shown before it.
        earlier = [printed[core]] * (isinstance(core, Feature) and printed[core] not in members[0]["formula"])
        rows.append(
            {key: members[0][key] for key in ("sentence", "formula", "gain")}
            | {"gist": getattr(core, "sentence", "The table's own column.")}
            | {"name": name, "importance": share, "members": [member["feature"] for member in members]}
            | {"formulas": [*earlier, members[0]["formula"]]}
            | {"sources": list(dict.fromkeys(source for member in members for source in member["sources"]))}
            | {"rates": charts.rates(positions) if rank < _MOST_CHARTS else None}
        )
    return {"kind": kind, "rows_charted": charts.rows, "features": rows, "findings": recipe.findings().to_dicts()}
