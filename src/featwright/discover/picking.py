"""The best of many candidates, each of which has to add something to those picked before it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.learners import LINEAR_REACH
from featwright.discover.screen import Errors, needed_z

_LENIENCE = 0.8  # a near miss is worth the gate's look
_LEAST_GAIN = 3e-4
_SIMPLER_WINS = 0.95  # each further operation must be worth a twentieth of the gain


@dataclass(eq=False)
class Screened:
    """An idea that has not been named or given steps yet, as most never will be."""

    probe: np.ndarray  # for each row of the sample: a float, or an integer code of a level
    make: Callable[[], Candidate]
    parents: Sequence[Candidate] = ()  # which it must beat
    operations: int = 0
    parents_as_keys: bool = False

    @property
    def is_key(self) -> bool:
        return self.probe.dtype.kind == "i"


def _judge(candidates: Sequence[Screened], errors: Errors) -> tuple[np.ndarray, np.ndarray]:
    """Each one's gain beyond its parents', and the normal score of that."""
    gain, z = np.zeros((2, len(candidates)))
    if numbers := [i for i, candidate in enumerate(candidates) if not candidate.is_key]:
        found = errors.of_numbers(np.array([candidates[i].probe[errors.rows] for i in numbers]))
        gain[numbers], z[numbers] = found.gain, found.z
    for i, candidate in enumerate(candidates):
        if candidate.is_key:
            found = errors.of_codes(candidate.probe[errors.rows])
            gain[i], z[i] = found.gain, found.z
    net = gain - [errors.own_gain(c.parents, c.parents_as_keys) for c in candidates]
    share = np.sqrt((net / np.maximum(gain, 1e-12)).clip(0, 1))
    return net * _SIMPLER_WINS ** np.array([c.operations for c in candidates]), z * share


def pick(
    candidates: Sequence[Screened], views: Sequence[Errors], most: int, tried: int = 0, overlap: float = 1
) -> list[Candidate]:
    """`views` are several models' errors, which take turns. `tried` counts candidates that fell earlier.

    `overlap` is how much of what a pick explains is taken out of the errors. Below 1, its relatives can follow it.
    """
    bar = needed_z(max(tried, len(candidates)) * len(views), chance=0.3) * _LENIENCE
    views = [view.copy() for view in views]
    shortlists = [list(candidates) for _ in views]
    picked: list[Candidate] = []
    while len(picked) < most and any(shortlists):
        for view, shortlist in zip(views, shortlists, strict=True):
            if not shortlist or len(picked) == most:
                continue
            gain, z = _judge(shortlist, view)
            order = [i for i in np.argsort(-gain, kind="stable") if z[i] > bar and gain[i] > _LEAST_GAIN]
            shortlist[:] = [shortlist[i] for i in order[: 2 * (most - len(picked)) + 4]]
            if shortlist:
                best = shortlist[0]
                picked.append(best.make())
                picked[-1].promise = float(gain[order[0]])
                for other, others in zip(views, shortlists, strict=True):
                    (other.take_out_codes if best.is_key else other.take_out_numbers)(best.probe[other.rows], overlap)
                    others[:] = [candidate for candidate in others if candidate is not best]
    return picked


def pick_linear(
    candidates: Sequence[Screened], errors: Errors, X: np.ndarray, most: int, tried: int = 0
) -> list[Candidate]:
    """A linear model can use only a straight line, and only what its columns `X` don't span already."""
    if not candidates:
        return []
    bar = needed_z(max(tried, len(candidates)), chance=0.3)
    weight = np.sqrt(errors.curvature)
    values = _standard(np.array([c.probe[errors.rows] for c in candidates], np.float32)) * weight
    known = np.vstack([np.ones(errors.count, np.float32), _standard(X.T)]) * weight
    ridge = 3 * float(errors.curvature.mean())
    inverse = np.linalg.inv(known @ known.T + np.float64(ridge) * np.eye(len(known))).astype(np.float32)
    values -= values @ known.T @ inverse @ known
    g = errors.g / weight
    g -= g @ known.T @ inverse @ known
    total, simplicity = float((g * g).sum()), _SIMPLER_WINS ** np.array([c.operations for c in candidates])
    picked: list[Candidate] = []
    while len(picked) < most and len(values):
        squares, agreement = values * values, (values @ g.T) ** 2
        gain = agreement.sum(axis=1) / (squares.sum(axis=1) + ridge + 1e-3 * errors.count * ridge / 3) / (total or 1)
        z = np.sqrt((agreement / (squares @ (g * g).T + 1e-20)).max(axis=1))
        order = [
            i for i in np.argsort(-gain * simplicity, kind="stable") if z[i] > 0.7 * bar and gain[i] > _LEAST_GAIN / 2
        ]
        best = next((i for i in order if z[i] > bar), None)
        if best is None:
            break
        picked.append(candidates[best].make())
        picked[-1].promise = float(gain[best])
        direction = values[best] / np.linalg.norm(values[best])
        rest = [i for i in order[:200] if i != best]
        values, candidates, simplicity = values[rest], [candidates[i] for i in rest], simplicity[rest]
        values -= np.outer(values @ direction, direction)
        g -= np.outer(g @ direction, direction)
    return picked


def _standard(rows: np.ndarray) -> np.ndarray:
    present = np.isfinite(rows)
    rows = np.where(present, rows, 0)
    rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-30)
    rows = (rows - rows.sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)) * present
    spread = np.maximum(np.sqrt((rows * rows).mean(axis=1, keepdims=True)), 1e-6)
    return np.asarray((rows / spread).clip(-LINEAR_REACH, LINEAR_REACH), np.float32)
