"""A run's predictions as expressions for the SQL engine: its models, their blend and the choice of a class."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from featwright.errors import ExportError, joined
from featwright.expr import Const, Expr, Feature, call, sum_of, where
from featwright.expr.conversions import to_text
from featwright.models import FAMILIES, FeatureKind
from featwright.models.ensemble import MIN_PROBABILITY, Blend, Decision
from featwright.models.intervals import Intervals
from featwright.models.scales import TargetScale
from featwright.models.sql import from_scores
from featwright.serving.batches import interval_names, probability_names
from featwright.serving.parts import RunParts
from featwright.serving.scorecard import is_scorecard, points, points_name


def prediction_expressions(
    run: RunParts, proba: bool, interval: tuple[Intervals, float] | None = None
) -> dict[str, Expr]:
    """The target's column, with `proba` one for each class's probability, and the ends of an interval at a level."""
    name, labels, ensemble = run.target.name, run.target.labels, run.ensemble
    if proba:
        run.target.need_classes()
    features = {kind: [call("number", x) for x in r.plan_.outputs] or [Const(0.0)] for kind, r in run.recipes.items()}
    members, refused = [], []
    for member in ensemble.members:
        if values := member.model.to_sql(features[member.features]):
            members.append(_named(member.family, values if labels else [_unscaled(values[0], member.scale)], labels))
        else:
            refused.append(FAMILIES[member.family].title if member.family in FAMILIES else member.family)
    if refused:
        raise ExportError(f"SQL can't run {joined(refused)}. Train with --portable, which keeps to models that it can.")
    y_pred = _blended(members, ensemble.blend)
    if "offsets" in features:
        y_pred = _with_offsets(_named("blend", y_pred, labels), features["offsets"])
    if not labels:
        value = _adjusted(y_pred[0], features, ensemble.floor)
        if interval is None:
            return {name: value}
        (value,), (intervals, level) = _named("prediction", [value], labels), interval
        ends = intervals.to_sql(features, value, level, ensemble.floor)
        return {name: value} | dict(zip(interval_names(run.target), ends, strict=True))
    probabilities = _named("probability", y_pred, labels)
    columns = {name: _predicted_class(probabilities, ensemble.decision, labels)}
    if proba:
        columns |= zip(probability_names(run.target), probabilities, strict=True)
    if is_scorecard(run):
        odds = probabilities[run.target.positive] / probabilities[1 - run.target.positive]
        columns[points_name(run.target)] = points(call("log", odds))
    return columns


def _named(stem: str, values: Sequence[Expr], labels: Sequence[Any]) -> list[Expr]:
    """A name makes a value a column of the query, which is computed once."""
    names = [f"{stem}_{to_text(label)}" for label in labels] or [stem]
    return [Feature(name, x, "model", "", {}) for name, x in zip(names, values, strict=True)]


def _unscaled(y_pred: Expr, scale: TargetScale) -> Expr:
    t = y_pred * scale.spread + scale.centre
    if scale.shift is None:
        return t
    return call("exp", call("clip", t, None, scale.ceiling)) * scale.factor - scale.shift


def _blended(members: Sequence[Sequence[Expr]], blend: Blend) -> Sequence[Expr]:
    if blend.method == "single":
        return members[0]
    in_logs = blend.intercept is not None and len(members[0]) > 1
    if in_logs:
        members = [[call("log", call("clip", x, MIN_PROBABILITY, None)) for x in member] for member in members]
    totals = [sum_of(x * w for x, w in zip(terms, blend.weights, strict=True)) for terms in zip(*members, strict=True)]
    if blend.intercept is not None:
        totals = [total + intercept for total, intercept in zip(totals, blend.intercept, strict=True)]
    return from_scores(totals) if in_logs else totals


def _with_offsets(y_pred: Sequence[Expr], offsets: Sequence[Expr]) -> Sequence[Expr]:
    if len(y_pred) == 1:
        return [y_pred[0] + offsets[0]]
    odds = [p * call("exp", offset) for p, offset in zip(y_pred[-len(offsets) :], offsets, strict=True)]
    odds = [*y_pred[: -len(offsets)], *odds]  # of two classes, the first has no offset
    total = sum_of(odds)
    return [each / total for each in odds]


def _adjusted(y_pred: Expr, features: Mapping[FeatureKind, Sequence[Expr]], floor: float | None) -> Expr:
    if "log_offsets" in features:
        y_pred = y_pred * call("exp", features["log_offsets"][0])
    if floor is not None:
        y_pred = call("clip", y_pred, floor, None)
    return y_pred * features["exposure"][0] if "exposure" in features else y_pred


def _predicted_class(probabilities: Sequence[Expr], decision: Decision, labels: Sequence[Any]) -> Expr:
    if decision.threshold is not None:
        positive = decision.positive
        return where(probabilities[positive] >= decision.threshold, labels[positive], labels[1 - positive])
    top = call("max", *probabilities)
    label: Expr = Const(labels[-1])
    for probability, other in list(zip(probabilities, labels, strict=True))[-2::-1]:
        label = where(probability.eq(top), other, label)
    return label
