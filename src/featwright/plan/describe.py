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
_PREPROCESSING = ("Impute", "Scale", "Outliers")  # steps that only ready a feature for a model


def as_sentence(about: str) -> str:
    """A description with a full stop and a capital. A column's name that starts it keeps its own case."""
    starts_plainly = about.partition(" ")[0] in ("the", "whether", "how", "part")
    return f"{about[0].upper() if starts_plainly else about[0]}{about[1:]}."


def before_preprocessing(feature: Column) -> Column:
    """The feature as it was before imputation, scaling and clipping, which only a model needs."""
    while isinstance(feature, Feature) and feature.step in _PREPROCESSING:
        earlier = [x for x in walk(feature.args) if isinstance(x, Column) and x.name == feature.name]
        if not earlier:
            break
        feature = earlier[-1]
    return feature


def meanings(plan: Plan) -> dict[Column, str]:
    """One sentence for each output. Discovery words those that it found in the names of the table's own columns."""
    found = {finding.feature: as_sentence(finding.about) for finding in plan.findings if finding.kept and finding.about}
    cores = {column: before_preprocessing(column) for column in plan.outputs}
    return {
        column: found.get(core.name, core.sentence) if isinstance(core, Feature) else f"{core.name} is as given."
        for column, core in cores.items()
    }


def describe(plan: Plan) -> pl.DataFrame:
    formula = formulas(plan.outputs, {x: x.aggregation.formula for x in plan.attached})
    position = {name: i for i, name in enumerate(plan.training_columns)}
    gains = {finding.feature: finding.gain for finding in plan.findings if finding.kept}
    rows, meaning = [], meanings(plan)
    for column in plan.outputs:
        lineage = walk([column])
        features = [node for node in lineage if isinstance(node, Feature)]
        sources = sorted({x.name for x in inputs_among(lineage)}, key=position.__getitem__)
        related = event_inputs(node for node in lineage if isinstance(node, Attached))
        sources += dict.fromkeys(f"{table}.{x.name}" for table, inputs in related.items() for x in inputs)
        sentence = " ".join(dict.fromkeys(_sentences(column, meaning[column], lineage, plan)))
        learnt = "; ".join(_learnt(feature, column) for feature in features if feature.learnt)
        gain = gains.get(column.name, gains.get(getattr(column, "family", None) or ""))
        rows.append((column.name, formula[column], sentence, sources, learnt, gain))
    return pl.DataFrame(rows, schema=_COLUMNS, orient="row")


def describe_dropped(plan: Plan) -> pl.DataFrame:
    return pl.DataFrame(list(plan.dropped), schema=dict.fromkeys(Dropped._fields, pl.String), orient="row")


def describe_findings(plan: Plan) -> pl.DataFrame:
    dtypes = (pl.String, pl.String, pl.String, pl.Boolean, pl.Float64, pl.Float64, pl.String)
    return pl.DataFrame(list(plan.findings), schema=dict(zip(Finding._fields, dtypes, strict=True)), orient="row")


def _sentences(output: Column, meaning: str, lineage: list[Expr], plan: Plan) -> list[str]:
    """What the feature is, then what else was done to it, and then its ingredients, the nearest first."""
    core, columns = before_preprocessing(output), [node for node in lineage if isinstance(node, Column)]
    features = [x for x in columns if isinstance(x, Feature) and x is not core]
    later = [x for x in features if columns.index(x) > columns.index(core)]
    own = [x.sentence for x in later if x.name == output.name]
    own += [remark for x in columns for remark in plan.remarks.get(x, ())]
    ingredients = [f"{x.name}: {x.sentence}" for x in features[::-1] if x not in later or x.name != output.name]
    return [*[meaning] * (isinstance(core, Feature) or not own), *own, *ingredients]


def _learnt(feature: Feature, output: Column) -> str:
    subject = feature.step if feature.name == output.name else f"{feature.step} of {feature.name}"
    return f"{subject}: {', '.join(f'{what} = {_value(value)}' for what, value in feature.learnt.items())}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {shown(item)}' for key, item in value.items())}}}"
    return shown(value)
