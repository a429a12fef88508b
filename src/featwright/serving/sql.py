"""A run as one SELECT that predicts: its recipes, its models, their blend and the choice of a class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from featwright.engines.sql import Script, export
from featwright.errors import ExportError, joined
from featwright.expr import Const, Expr, Feature, call, sum_of, where
from featwright.expr.conversions import to_text
from featwright.models import FAMILIES
from featwright.models.ensemble import MIN_PROBABILITY, Blend, Decision
from featwright.models.scales import TargetScale
from featwright.models.sql import predictions, softmax

if TYPE_CHECKING:
    from featwright.serving.run import Run


def run_to_sql(
    run: Run, table: str | Sequence[str], dialect: str = "duckdb", *, proba: bool = False, **options: Any
) -> Script:
    """The columns of `run.predictions`. The id is kept unless `keep` says otherwise."""
    name, labels, ensemble = run.target.name, run.labels, run.ensemble
    if proba:
        run.target.need_classes()
    features = {kind: [call("number", x) for x in recipe.plan_.outputs] for kind, recipe in run.recipes.items()}
    said = [predictions(member.model, features[member.features] or [Const(0.0)]) for member in ensemble.members]
    if refused := [FAMILIES[m.family].title for m, values in zip(ensemble.members, said, strict=True) if not values]:
        raise ExportError(f"SQL can't run {joined(refused)}. Train with --portable, which keeps to models that it can.")
    named = [
        _named(member.family, values if labels else [_unscaled(values[0], member.scale)], labels)
        for member, values in zip(ensemble.members, said, strict=True)
        if values
    ]
    blended = _blended(named, ensemble.blend)
    if labels:
        chances = _named("chance", blended, labels)
        columns = {name: _decided(chances, ensemble.decision, labels)}
        if proba:
            columns |= {f"{name}_{to_text(label)}": x for label, x in zip(run.target.spellings, chances, strict=True)}
    else:
        columns = {name: blended[0] if ensemble.floor is None else call("clip", blended[0], ensemble.floor, None)}
    plans = [recipe.plan_ for recipe in run.recipes.values()]
    options.setdefault("keep", [run.id] if run.id else [])
    return export(columns, plans, table, dialect, **options)


def _named(stem: str, values: Sequence[Expr], labels: Sequence[Any]) -> list[Expr]:
    names = [f"{stem}_{to_text(label)}" for label in labels] or [stem]
    return [Feature(name, x, "model", "", {}) for name, x in zip(names, values, strict=True)]


def _unscaled(said: Expr, scale: TargetScale) -> Expr:
    t = said * scale.spread + scale.centre
    if scale.shift is None:
        return t
    return call("exp", call("clip", t, None, scale.ceiling)) * scale.factor - scale.shift


def _blended(members: Sequence[Sequence[Expr]], blend: Blend) -> Sequence[Expr]:
    if blend.method == "single":
        return members[0]
    in_logs = blend.intercept is not None and len(members[0]) > 1
    if in_logs:
        members = [[call("log", call("clip", x, MIN_PROBABILITY, None)) for x in chances] for chances in members]
    totals = [sum_of(x * w for x, w in zip(said, blend.weights, strict=True)) for said in zip(*members, strict=True)]
    if blend.intercept is not None:
        totals = [total + intercept for total, intercept in zip(totals, blend.intercept, strict=True)]
    return softmax(totals) if in_logs else totals


def _decided(chances: Sequence[Expr], decision: Decision, labels: Sequence[Any]) -> Expr:
    if decision.threshold is not None:
        positive = decision.positive
        return where(chances[positive] >= decision.threshold, labels[positive], labels[1 - positive])
    top = call("max", *chances)
    label: Expr = Const(labels[-1])
    for chance, other in list(zip(chances, labels, strict=True))[-2::-1]:
        label = where(chance.eq(top), other, label)
    return label
