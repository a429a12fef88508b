"""Votes and stacks, learnt from out-of-fold predictions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.models.base import softmax
from featwright.models.ensemble import LEAST_CHANCE, Blend
from featwright.models.judging import Objective

Learner = Callable[[np.ndarray, np.ndarray, Objective], Blend]

_VOTES = 12
_MOST_MEMBERS = 5
_STACK_PENALTY = 20.0  # in rows: how firmly a stack keeps to the vote that it starts from


@dataclass(frozen=True, eq=False)
class Blended:
    members: list[int]  # positions among the predictions that were offered
    blend: Blend
    held: np.ndarray  # each fold's rows, blended by weights that were learnt on the other folds


def vote(predictions: np.ndarray, y: np.ndarray, objective: Objective) -> Blend:
    """Votes are handed out one at a time, each to the model that then helps most."""
    votes, total = np.zeros(len(predictions)), np.zeros_like(predictions[0])
    for count in range(1, _VOTES + 1):
        allowed = np.flatnonzero(votes if np.count_nonzero(votes) >= _MOST_MEMBERS else votes + 1)
        best = min(allowed, key=lambda i: objective.error(y, (total + predictions[i]) / count))
        votes[best] += 1
        total += predictions[best]
    return Blend((votes / _VOTES).tolist())


def stack(predictions: np.ndarray, y: np.ndarray, objective: Objective) -> Blend:
    """A regression on the voters' predictions, with weights of 0 or more. It can also mend their calibration."""
    from scipy.optimize import minimize

    start, classes = np.array(vote(predictions, y, objective).weights), objective.problem.classes
    used = np.flatnonzero(start)
    centre, spread = (0.0, 1.0) if classes else (y.mean(), np.abs(predictions[start.argmax()] - y).mean() or 1.0)
    terms = (
        np.log(np.maximum(predictions[used], LEAST_CHANCE))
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


def cross_blend(
    learn: Learner, offered: Sequence[np.ndarray], y: np.ndarray, fold: np.ndarray, objective: Objective
) -> Blended:
    """A blend is judged like any model, on rows that its weights haven't seen."""
    predictions, held = np.array(offered), np.empty_like(offered[0])
    for part in np.unique(fold):
        rows = fold == part
        held[rows] = learn(predictions[:, ~rows], y[~rows], objective).of(list(predictions[:, rows]))
    whole = learn(predictions, y, objective)
    members = [int(i) for i in np.argsort(np.negative(whole.weights), kind="stable") if whole.weights[i]]
    return Blended(members, Blend([whole.weights[i] for i in members], whole.intercept), held)
