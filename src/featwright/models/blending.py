"""Votes and stacks, learnt from out-of-fold predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featwright.models.base import softmax
from featwright.models.ensemble import MIN_PROBABILITY, Blend
from featwright.models.evaluation import Objective

_VOTES = 8
_MOST_MEMBERS = 5
_BLOCKS = 20
_STACK_PENALTY = 20.0  # in rows: how firmly a stack keeps to the vote that it starts from


@dataclass(frozen=True, eq=False)
class Blended:
    members: list[int]  # positions among the predictions that were offered
    blend: Blend
    y_pred: np.ndarray  # each fold's rows, blended by weights that were learnt on the other folds


def vote(predictions: np.ndarray, y: np.ndarray, objective: Objective) -> Blend:
    """The best vote leans on whichever model was luckiest, so half goes evenly to those that can't be told apart."""
    weights = _greedy(predictions, y, objective) + _even(predictions, y, objective)
    weights[np.argsort(-weights, kind="stable")[_MOST_MEMBERS:]] = 0
    return Blend((weights / weights.sum()).tolist())


def _greedy(predictions: np.ndarray, y: np.ndarray, objective: Objective) -> np.ndarray:
    """Votes are handed out one at a time, each to the model that then helps most."""
    votes, total = np.zeros(len(predictions)), np.zeros_like(predictions[0])
    for count in range(1, _VOTES + 1):
        best = np.argmin([objective.error(y, (total + own) / count) for own in predictions])
        votes[best] += 1
        total += predictions[best]
    return votes / _VOTES


def _even(predictions: np.ndarray, y: np.ndarray, objective: Objective) -> np.ndarray:
    """Among those within two standard errors of the best, over blocks of rows."""
    blocks = [slice(start, None, _BLOCKS) for start in range(_BLOCKS)]
    errors = np.array([[objective.smooth_error(y[rows], own[rows]) for rows in blocks] for own in predictions])
    behind = errors - errors[errors.mean(axis=1).argmin()]
    as_good = behind.mean(axis=1) <= 2 * behind.std(axis=1) / np.sqrt(_BLOCKS - 1)
    as_good[np.argsort(errors.mean(axis=1), kind="stable")[_MOST_MEMBERS:]] = False
    return np.asarray(as_good / as_good.sum())


def stack(predictions: np.ndarray, y: np.ndarray, voted: Blend, classes: int) -> Blend:
    """A regression on the voters' predictions, with weights of 0 or more. It can also mend their calibration."""
    from scipy.optimize import minimize

    start = np.array(voted.weights)
    used = np.flatnonzero(start)
    centre, spread = (0.0, 1.0) if classes else (y.mean(), np.abs(predictions[start.argmax()] - y).mean() or 1.0)
    terms = (
        np.log(np.maximum(predictions[used], MIN_PROBABILITY))
        if classes
        else (predictions[used, :, None] - centre) / spread
    )
    truth = np.eye(classes)[y] if classes else (y[:, None] - centre) / spread
    anchor = np.append(start[used], np.zeros(truth.shape[1]))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scores, away = np.tensordot(parameters[: len(used)], terms, 1) + parameters[len(used) :], parameters - anchor
        errors = (softmax(scores) if classes else scores) - truth
        misfit = -np.log((errors + truth)[truth > 0] + 1e-300).sum() if classes else (errors**2).sum() / 2
        slope = np.append(np.tensordot(terms, errors, 2), errors.sum(axis=0)) + _STACK_PENALTY * away
        return (misfit + _STACK_PENALTY * away @ away / 2) / len(y), slope / len(y)

    bounds = [(0, None)] * len(used) + [(None, None)] * truth.shape[1]
    found = minimize(loss, anchor, jac=True, bounds=bounds, method="L-BFGS-B").x
    start[used] = found[: len(used)]
    return Blend(start.tolist(), (found[len(used) :] * spread + centre * (1 - start.sum())).tolist())


def cross_blend(offered: Sequence[np.ndarray], y: np.ndarray, fold: np.ndarray, objective: Objective) -> list[Blended]:
    """A vote and a stack. Each is judged like any model, on rows that its weights haven't seen."""
    predictions, parts = np.array(offered), [fold == part for part in np.unique(fold)]

    def learn(rows: np.ndarray) -> tuple[Blend, Blend]:
        voted = vote(predictions[:, rows], y[rows], objective)
        return voted, stack(predictions[:, rows], y[rows], voted, objective.problem.classes)

    found = []
    for whole, *by_part in zip(*map(learn, [fold >= 0, *(~rows for rows in parts)]), strict=True):
        held = np.empty_like(offered[0])
        for blend, rows in zip(by_part, parts, strict=True):
            held[rows] = blend.of(list(predictions[:, rows]))
        members = [int(i) for i in np.argsort(np.negative(whole.weights), kind="stable") if whole.weights[i]]
        found.append(Blended(members, Blend([whole.weights[i] for i in members], whole.intercept), held))
    return found
