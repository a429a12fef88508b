"""The target by combinations of keys."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure
from featwright.discover.encodings import Crossing, crossed
from featwright.discover.families.keys import by_target, can_encode
from featwright.discover.screening import Residuals
from featwright.discover.shortlist import Draft, Evidence, Picks, pick
from featwright.discover.state import Proposal, SearchState


def _suit_crosses(state: SearchState) -> bool:
    """With few rows, trees can't make up for the noise in a cross's encoding."""
    return state.sample.can_target_encode and (state.linear or not state.sample.is_small)


def crosses(state: SearchState) -> list[Proposal]:
    if not _suit_crosses(state):
        return []
    limit = state.effort.picks if state.linear else th.CROSS_PICKS
    allowed = functools.partial(can_encode, state)
    return [Proposal("cross", pick_crosses(state, by_target, state.key_residuals, limit, state.linear, allowed))]


def code_crosses(state: SearchState) -> list[Proposal]:
    """Where keys have many levels, each cross adds too little for screening to see, and together they add much."""
    if not _suit_crosses(state):
        return []
    null, gains = state.null_residuals, {}
    large = [key for key in state.categories() if key.levels > th.FEW_LEVELS and not key.parents]
    telling = [key for key in large if null.of(key, as_key=True).z > th.BEYOND_DOUBT_Z]
    for pair in itertools.combinations(telling[: th.CROSSED_CODES], 2):
        counts = np.bincount(crossed(pair))
        finer = np.count_nonzero(counts) > th.MIN_REFINEMENT * max(key.levels for key in pair)
        if finer and (counts == 1).sum() < th.MAX_SINGLE_SHARE * state.sample.rows and can_encode(state, pair):
            gains[pair] = float(null.of_codes(crossed(pair, null.rows)).gain)
    best = sorted(gains, key=lambda pair: -gains[pair])[: 2 * state.effort.picks]
    return [
        Proposal("cross", {by_target(state, pair): Evidence() for pair in best if len(best) >= th.MIN_CODE_CROSSES})
    ]


def pick_crosses(
    state: SearchState,
    build: Callable[[SearchState, Crossing], Candidate],
    against: Sequence[Residuals],
    limit: int,
    additive: bool,
    allowed: Callable[[Crossing], bool] = lambda _: True,
) -> Picks:
    """Pairs of keys. An `additive` model also gets binned numbers and triples, which trees find by themselves."""
    ordered = state.numbers(*Measure) if additive else []
    continuous = [
        x for x in ordered if x.levels > th.FEW_LEVELS and (x.kind is Derived.CODE_PART or not state.is_code(x))
    ]
    keys = state.categories()[: int(state.effort.columns * th.CROSSED_SHARE)]
    keys += map(state.sample.bins, continuous[: th.CROSSED_NUMBERS])

    def distinct(crossings: Iterable[Crossing]) -> list[Crossing]:
        return list({frozenset(crossing): crossing for crossing in crossings}.values())

    def is_valid(crossing: Crossing) -> bool:
        columns = {key.parents[0] if key.kind is Derived.BINS else key for key in crossing}
        return len(columns) == len(crossing) and allowed(crossing)

    def best_first(crossings: list[Crossing], r: Residuals) -> list[Crossing]:
        return sorted(crossings, key=lambda c: r.own_gain(c, as_keys=True) - float(r.of_codes(crossed(c, r.rows)).gain))

    pairs: list[Crossing] = list(filter(is_valid, itertools.combinations(keys, 2)))
    shortlist, tried = list[Crossing](), len(pairs)
    for residuals in against:
        best = best_first(pairs, residuals)[: th.CROSS_PAIRS]
        extended = distinct((*pair, key) for pair in best[: th.CROSS_EXTENDED] for key in keys if additive)
        triples = list(filter(is_valid, extended))
        shortlist += best + best_first(triples, residuals)[: th.CROSS_TRIPLES]
        tried += len(triples)
    drafts = [Draft(crossed(c), functools.partial(build, state, c), c, 2 * len(c), True) for c in distinct(shortlist)]
    return pick(drafts, against, limit, tried, th.OVERLAP_CODES)
