"""Votes and stacks, fitted on out-of-fold predictions."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.models.base import softmax, weights_of
from featwright.models.cross_fitting import ValidationRows
from featwright.models.ensemble import MIN_PROBABILITY, Blend
from featwright.models.evaluation import Objective
from featwright.threads import in_parallel

_VOTES = 8
_MAX_MEMBERS = 5
_BLOCKS = 20
_STACK_PENALTY = 20.0  # an L2 penalty, in rows, that shrinks a stack towards the vote's weights


@dataclass(frozen=True, eq=False)
class Blended:
    """A blend with its own out-of-fold predictions."""

    members: list[int]  # positions among the predictions that were given
    blend: Blend
    y_pred: np.ndarray  # each part's rows, blended by weights that were fitted on the other parts


def vote(predictions: np.ndarray, y: np.ndarray, objective: Objective, weights: np.ndarray | None) -> Blend:
    """A weighted mean. Greedy selection overfits, so half of the weight goes evenly to the models tied for best."""
    shares = _greedy(predictions, y, objective, weights) + _even(predictions, y, objective, weights)
    shares[np.argsort(-shares, kind="stable")[_MAX_MEMBERS:]] = 0
    return Blend((shares / shares.sum()).tolist())


def _greedy(predictions: np.ndarray, y: np.ndarray, objective: Objective, weights: np.ndarray | None) -> np.ndarray:
    """Greedy ensemble selection: each vote in turn goes to the model that then lowers the error most."""
    votes, total = np.zeros(len(predictions)), np.zeros_like(predictions[0])
    for count in range(1, _VOTES + 1):
        best = np.argmin([objective.error(y, (total + y_pred) / count, weights) for y_pred in predictions])
        votes[best] += 1
        total += predictions[best]
    return votes / _VOTES


def _even(predictions: np.ndarray, y: np.ndarray, objective: Objective, weights: np.ndarray | None) -> np.ndarray:
    """Equal weights for the models within two standard errors of the best, over blocks of rows."""
    counted = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    blocks = [np.resize(counted, max(len(counted), _BLOCKS))[start::_BLOCKS] for start in range(_BLOCKS)]
    errors = np.array(
        [[objective.smooth_error(y[i], y_pred[i], weights_of(weights, i)) for i in blocks] for y_pred in predictions]
    )
    behind = errors - errors[errors.mean(axis=1).argmin()]
    as_good = behind.mean(axis=1) <= 2 * behind.std(axis=1) / np.sqrt(_BLOCKS - 1)
    as_good[np.argsort(errors.mean(axis=1), kind="stable")[_MAX_MEMBERS:]] = False
    return np.asarray(as_good / as_good.sum())


def stack(predictions: np.ndarray, y: np.ndarray, voted: Blend, classes: int, weights: np.ndarray | None) -> Blend:
    """A regression on the voters' predictions, with weights of 0 or more. It can also improve their calibration."""
    from scipy.optimize import minimize

    start = np.array(voted.weights)
    used = np.flatnonzero(start)
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    centre, spread = 0.0, 1.0
    if not classes:
        centre, spread = (weights * y).mean(), (weights * np.abs(predictions[start.argmax()] - y)).mean() or 1.0
    terms = (
        np.log(np.maximum(predictions[used], MIN_PROBABILITY))
        if classes
        else (predictions[used, :, None] - centre) / spread
    )
    y_true = np.eye(classes)[y] if classes else (y[:, None] - centre) / spread
    initial = np.append(start[used], np.zeros(y_true.shape[1]))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scores, offset = np.tensordot(parameters[: len(used)], terms, 1) + parameters[len(used) :], parameters - initial
        errors = (softmax(scores) if classes else scores) - y_true
        losses = -np.log((errors + y_true)[y_true > 0] + 1e-300) if classes else errors[:, 0] ** 2 / 2
        data_loss, errors = (weights * losses).sum(), errors * weights[:, None]
        gradient = np.append(np.tensordot(terms, errors, 2), errors.sum(axis=0)) + _STACK_PENALTY * offset
        return (data_loss + _STACK_PENALTY * offset @ offset / 2) / len(y), gradient / len(y)

    bounds = [(0, None)] * len(used) + [(None, None)] * y_true.shape[1]
    found = minimize(loss, initial, jac=True, bounds=bounds, method="L-BFGS-B").x
    start[used] = found[: len(used)]
    return Blend(start.tolist(), (found[len(used) :] * spread + centre * (1 - start.sum())).tolist())


def cross_blend(candidates: Sequence[np.ndarray], rows: ValidationRows, methods: Collection[str]) -> list[Blended]:
    """The best single model, and then a "vote" and a "stack" if they are among the `methods`.

    No member has a negative weight, so a blend keeps its members' monotone constraints.
    """
    predictions, objective = np.array(candidates), rows.objective

    def fit(among: np.ndarray) -> list[Blend]:
        y, weights = rows.y[among], weights_of(rows.weights, among)
        blends = [Blend(np.eye(len(candidates))[rows.best(candidates, among)].tolist())]
        if "vote" in methods:
            blends.append(vote(predictions[:, among], y, objective, weights))
        if "stack" in methods:
            blends.append(stack(predictions[:, among], y, blends[-1], objective.problem.classes, weights))
        return blends

    found, (owns, others) = [], zip(*rows.parts(), strict=True)
    for whole, *by_part in zip(*in_parallel(fit, [np.ones(len(rows.y), bool), *others]), strict=True):
        y_pred = np.empty_like(candidates[0])
        for blend, own in zip(by_part, owns, strict=True):
            y_pred[own] = blend.of(list(predictions[:, own]))
        members = [int(i) for i in np.argsort(np.negative(whole.weights), kind="stable") if whole.weights[i]]
        found.append(Blended(members, Blend([whole.weights[i] for i in members], whole.intercept), y_pred))
    return [blended for blended in found if len(blended.members) > 1 or blended is found[0]]
