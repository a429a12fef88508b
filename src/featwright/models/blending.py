"""Votes and stacks, fitted on out-of-fold predictions."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.models.base import softmax
from featwright.models.cross_fitting import ValidationRows
from featwright.models.ensemble import MIN_PROBABILITY, Blend
from featwright.threads import in_parallel

_VOTES = 8
# Trailing the best model by this share of its error, or of its gain over a constant, divides a weight by e.
_TOLERATED_ERROR, _TOLERATED_GAIN = 0.06, 0.1
MAX_MEMBERS = 8
_MIN_WEIGHT = 0.03  # a model with less doesn't earn the time that it takes to fit and to predict
_STACK_PENALTY = 20.0  # an L2 penalty, in rows, that shrinks a stack towards its vote


@dataclass(frozen=True, eq=False)
class Blended:
    """A blend with its own out-of-fold predictions."""

    members: list[int]  # positions among the predictions that were given
    blend: Blend
    y_pred: np.ndarray  # each part's rows, blended by weights that were fitted on the other parts


def cross_blend(
    candidates: Sequence[np.ndarray], rows: ValidationRows, methods: Collection[str], max_members: int = MAX_MEMBERS
) -> list[Blended]:
    """The best single model, and then a "vote" and a "stack" if they are among the `methods`.

    No member has a negative weight, so a blend keeps its members' monotone constraints.
    """
    predictions = np.array(candidates)

    def fit(among: np.ndarray) -> list[Blend]:
        own, y_pred = rows.take(among), predictions[:, among]
        blends = [Blend(np.eye(len(y_pred))[own.best(list(y_pred))].tolist())]
        if "vote" in methods:
            blends.append(_vote(y_pred, own, max_members))
        if "stack" in methods:
            blends.append(_stack(y_pred, own, blends[-1]))
        return blends

    found, (owns, others) = [], zip(*rows.parts(), strict=True)
    for whole, *by_part in zip(*in_parallel(fit, [np.ones(len(rows.y), bool), *others]), strict=True):
        y_pred = np.empty_like(candidates[0])
        for blend, own in zip(by_part, owns, strict=True):
            y_pred[own] = blend.of(list(predictions[:, own]))
        members = [int(i) for i in np.argsort(np.negative(whole.weights), kind="stable") if whole.weights[i]]
        found.append(Blended(members, Blend([whole.weights[i] for i in members], whole.intercept), y_pred))
    return [blended for blended in found if len(blended.members) > 1 or blended is found[0]]


def _vote(predictions: np.ndarray, rows: ValidationRows, max_members: int) -> Blend:
    """A weighted mean. Greedy selection overfits, so half of the weight is spread over the models near the best."""
    shares = (_greedy(predictions, rows) + _by_error(predictions, rows)) / 2
    shares[np.argsort(-shares, kind="stable")[max_members:]] = 0
    shares[shares < _MIN_WEIGHT] = 0
    return Blend((shares / shares.sum()).tolist())


def _greedy(predictions: np.ndarray, rows: ValidationRows) -> np.ndarray:
    """Greedy ensemble selection: each vote in turn goes to the model that then lowers the error most."""
    votes, total = np.zeros(len(predictions)), np.zeros_like(predictions[0])
    for count in range(1, _VOTES + 1):
        best = rows.best(list((total + predictions) / count))
        votes[best] += 1
        total += predictions[best]
    return votes / _VOTES


def _by_error(predictions: np.ndarray, rows: ValidationRows) -> np.ndarray:
    """Weights that fall exponentially with each model's error."""
    errors = np.array([rows.smooth_error(y_pred) for y_pred in predictions])
    constant = np.broadcast_to(np.average(predictions[errors.argmin()], 0, rows.weights), predictions[0].shape)
    tolerance = min(_TOLERATED_ERROR * errors.min(), _TOLERATED_GAIN * (rows.smooth_error(constant) - errors.min()))
    weights = np.exp((errors.min() - errors) / tolerance) if tolerance > 0 else errors == errors.min()
    return np.asarray(weights / weights.sum())


def _stack(predictions: np.ndarray, rows: ValidationRows, vote: Blend) -> Blend:
    """The vote, calibrated by a regression with one slope. With classes, that is on log probabilities."""
    from scipy.optimize import minimize

    y, classes = rows.y, rows.objective.problem.classes
    weights = np.ones(len(y)) if rows.weights is None else rows.weights / rows.weights.mean()
    centre, spread = 0.0, 1.0
    if classes:
        term, y_true = np.tensordot(vote.weights, np.log(predictions.clip(MIN_PROBABILITY)), 1), np.eye(classes)[y]
    else:
        voted = vote.of(list(predictions))
        centre, spread = (weights * y).mean(), (weights * np.abs(voted - y)).mean() or 1.0
        term, y_true = ((x[:, None] - centre) / spread for x in (voted, y))
    initial = np.append(1.0, np.zeros(y_true.shape[1]))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scores, offset = parameters[0] * term + parameters[1:], parameters - initial
        errors = (softmax(scores) if classes else scores) - y_true
        losses = -np.log((errors + y_true)[y_true > 0] + 1e-300) if classes else errors[:, 0] ** 2 / 2
        data_loss, errors = (weights * losses).sum(), errors * weights[:, None]
        gradient = np.append((term * errors).sum(), errors.sum(axis=0)) + _STACK_PENALTY * offset
        return (data_loss + _STACK_PENALTY * offset @ offset / 2) / len(y), gradient / len(y)

    bounds = [(0.5, 2.0)] + [(None, None)] * y_true.shape[1]
    slope, *intercept = minimize(loss, initial, jac=True, bounds=bounds, method="L-BFGS-B").x
    return Blend(
        (slope * np.array(vote.weights)).tolist(), (np.array(intercept) * spread + centre * (1 - slope)).tolist()
    )
