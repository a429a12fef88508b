"""Tables that describe a plan: each output's formula, sentence, source columns and fitted values."""

from __future__ import annotations

from typing import Any

import polars as pl

from featwright.expr import Column, Expr, Feature, walk
from featwright.expr.printing import formulas, shown
from featwright.plan.history import Attached, event_inputs, inputs_among
from featwright.plan.plan import Dropped, Finding, Plan

_COLUMNS: dict[str, Any] = {
    "feature": pl.String,
    "formula": pl.String,
    "sentence": pl.String,
    "sources": pl.List(pl.String),
    "learnt": pl.String,
    "gain": pl.Float64,
}


def describe(plan: Plan) -> pl.DataFrame:
    formula = formulas(plan.outputs, {x: x.aggregation.formula for x in plan.attached})
    position = {name: i for i, name in enumerate(plan.training_columns)}
    gains = {finding.feature: finding.gain for finding in plan.findings if finding.kept}
    rows = []
    for column in plan.outputs:
        lineage = walk([column])
        features = [node for node in lineage if isinstance(node, Feature)]
        sources = sorted({x.name for x in inputs_among(lineage)}, key=position.__getitem__)
        related = event_inputs(node for node in lineage if isinstance(node, Attached))
        sources += dict.fromkeys(f"{table}.{x.name}" for table, inputs in related.items() for x in inputs)
        sentence = " ".join(dict.fromkeys(text for node in lineage for text in _sentences(node, plan)))
        learnt = "; ".join(_learnt(feature, column) for feature in features if feature.learnt)
        gain = gains.get(column.name, gains.get(getattr(column, "family", None) or ""))
        rows.append((column.name, formula[column], sentence or f"{column.name} is as given.", sources, learnt, gain))
    return pl.DataFrame(rows, schema=_COLUMNS, orient="row")


def describe_dropped(plan: Plan) -> pl.DataFrame:
    return pl.DataFrame(list(plan.dropped), schema=dict.fromkeys(Dropped._fields, pl.String), orient="row")


def describe_findings(plan: Plan) -> pl.DataFrame:
    dtypes = (pl.String, pl.String, pl.String, pl.Boolean, pl.Float64, pl.Float64, pl.String)
    return pl.DataFrame(list(plan.findings), schema=dict(zip(Finding._fields, dtypes, strict=True)), orient="row")


def _sentences(node: Expr, plan: Plan) -> list[str]:
    remarks = plan.remarks.get(node, ()) if isinstance(node, Column) else ()
    return [*([node.sentence] if isinstance(node, Feature) else []), *remarks]


def _learnt(feature: Feature, output: Column) -> str:
    subject = feature.step if feature.name == output.name else f"{feature.step} of {feature.name}"
    return f"{subject}: {', '.join(f'{what} = {_value(value)}' for what, value in feature.learnt.items())}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {shown(item)}' for key, item in value.items())}}}"
    return shown(value)
