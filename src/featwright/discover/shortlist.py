"""Greedy forward selection among drafts: each has to add something to those picked before it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate
from featwright.discover.learners import standardised
from featwright.discover.screening import Residuals, critical_z


class Evidence(NamedTuple):
    """What screening showed of a candidate. The defaults are for one that was not screened."""

    gain: float = 0.0
    margin: float | None = None  # by which its z-score beats chance on a trained model's residuals


Picks = dict[Candidate, Evidence]


@dataclass(frozen=True, eq=False)
class Draft:
    """A candidate that has no name or steps yet, as most are never picked."""

    values: np.ndarray  # for each row of the sample: a float, or the integer code of a level
    build: Callable[[], Candidate]
    parents: Sequence[Candidate] = ()  # which it must beat
    operations: int = 0
    parents_as_keys: bool = False
    listed_as: tuple[str, str] | None = None  # a name and a description, to show in the findings if it is not picked

    @property
    def is_key(self) -> bool:
        return self.values.dtype.kind == "i"


def _simplicity(drafts: Sequence[Draft]) -> np.ndarray:
    return np.array([th.OPERATION_DISCOUNT**draft.operations for draft in drafts])


def _net_gains(drafts: Sequence[Draft], residuals: Residuals) -> tuple[np.ndarray, np.ndarray]:
    """Each one's gain beyond its parents', and the z-score of that."""
    gain, z = np.zeros((2, len(drafts)))
    if numbers := [i for i, draft in enumerate(drafts) if not draft.is_key]:
        found = residuals.of_numbers(np.array([drafts[i].values[residuals.rows] for i in numbers]))
        gain[numbers], z[numbers] = found.gain, found.z
    for i, draft in enumerate(drafts):
        if draft.is_key:
            found = residuals.of_codes(draft.values[residuals.rows])
            gain[i], z[i] = found.gain, found.z
    net = gain - [residuals.own_gain(draft.parents, draft.parents_as_keys) for draft in drafts]
    return net * _simplicity(drafts), z * np.sqrt((net / np.maximum(gain, 1e-12)).clip(0, 1))


def pick(
    drafts: Sequence[Draft], against: Sequence[Residuals], limit: int, tried: int = 0, overlap: float = 1
) -> Picks:
    """Several models' residuals take turns, the strongest last. `tried` also counts drafts discarded earlier.

    `overlap` is how much of what a pick explains is taken out of the residuals.
    """
    by_chance = critical_z(max(tried, len(drafts)) * len(against))
    min_z = by_chance * th.LENIENCE
    shortlists = {residuals.copy(): list(drafts) for residuals in against}
    picks: Picks = {}
    while len(picks) < limit and any(shortlists.values()):
        for residuals, shortlist in shortlists.items():
            if not shortlist or len(picks) == limit:
                continue
            gain, z = _net_gains(shortlist, residuals)
            order = [i for i in np.argsort(-gain, kind="stable") if z[i] > min_z and gain[i] > th.MIN_SCREENED_GAIN]
            shortlist[:] = [shortlist[i] for i in order[: 2 * (limit - len(picks)) + th.SHORTLIST_SPARE]]
            if shortlist:
                best = shortlist[0]
                margin = max(_net_gains([best], own)[1][0] for own in against[-2:]) - by_chance
                picks[best.build()] = Evidence(float(gain[order[0]]), float(margin))
                for other, others in shortlists.items():
                    (other.remove_codes if best.is_key else other.remove_numbers)(best.values[other.rows], overlap)
                    others[:] = [draft for draft in others if draft is not best]
    return picks


def pick_linear(drafts: Sequence[Draft], residuals: Residuals, X: np.ndarray, limit: int, tried: int = 0) -> Picks:
    """A linear model can use only a straight line, and only what its columns `X` don't span already."""
    min_z, weight = critical_z(max(tried, len(drafts))), np.sqrt(residuals.hessian)
    values = standardised(np.array([draft.values[residuals.rows] for draft in drafts], np.float32).T).T * weight
    known = np.vstack([np.ones(residuals.count, np.float32), standardised(X).T]) * weight
    hessian = float(residuals.hessian.mean())
    inverse = np.linalg.inv(known @ known.T + th.SCREENING_RIDGE * hessian * np.eye(len(known))).astype(np.float32)
    values -= values @ known.T @ inverse @ known
    g = residuals.g / weight
    g -= g @ known.T @ inverse @ known
    total, ridge = float((g * g).sum()) or 1, (th.SCREENING_RIDGE + th.RIDGE_PER_ROW * residuals.count) * hessian
    picks: Picks = {}
    while len(picks) < limit and drafts:
        squares, agreement = values * values, (values @ g.T) ** 2
        gain = agreement.sum(axis=1) / (squares.sum(axis=1) + ridge) / total
        z = np.sqrt((agreement / (squares @ (g * g).T + 1e-20)).max(axis=1))
        hopeful = (z > th.LINEAR_LENIENCE * min_z) & (gain > th.MIN_LINEAR_SCREENED_GAIN)
        order = [i for i in np.argsort(-gain * _simplicity(drafts), kind="stable") if hopeful[i]]
        if (best := next((i for i in order if z[i] > min_z), None)) is None:
            break
        picks[drafts[best].build()] = Evidence(float(gain[best]), float(z[best] - min_z))
        direction = values[best] / np.linalg.norm(values[best])
        rest = [i for i in order[: th.LINEAR_SHORTLIST] if i != best]
        values, drafts = values[rest], [drafts[i] for i in rest]
        values -= np.outer(values @ direction, direction)
        g -= np.outer(g @ direction, direction)
    return picks
