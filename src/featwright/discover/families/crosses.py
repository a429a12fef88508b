"""The target by combinations of keys."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.encodings import (
    crossed,
)
from featwright.discover.families.keys import Keys, by_target, encodable
from featwright.discover.picking import Screened
from featwright.discover.screen import Errors
from featwright.discover.search import Search
from featwright.steps import Bin


def crosses(search: Search) -> None:
    # With few rows, trees can't make up for the noise in a cross's encoding.
    if encodable(search, ()) and (search.linear or not search.sample.is_small):
        search.consider(
            "cross",
            find_crosses(search, functools.partial(by_target, search), search.key_views, 0 if search.linear else 4),
        )
        search.consider("cross", _crosses_of_codes(search))


def _crosses_of_codes(search: Search) -> list[Candidate]:
    """Where keys have many levels, each cross adds too little for screening to see, and together they add much."""
    errors, rows = search.unexplained, search.sample.rows
    telling = [key for key in search.categories() if key.levels > 30]
    telling = [key for key in telling if not key.parents and errors.of_codes(key.codes[errors.rows]).z > 4][:8]
    gains = {}
    for pair in itertools.combinations(telling, 2):
        counts = np.bincount(crossed(pair))
        finer = np.count_nonzero(counts) > 1.1 * max(key.levels for key in pair)
        if finer and (counts == 1).sum() < 0.75 * rows and encodable(search, pair):
            gains[pair] = float(errors.of_codes(crossed(pair, errors.rows)).gain)
    best = sorted(gains, key=lambda pair: -gains[pair])[: 2 * search.effort.picks]
    return [by_target(search, pair) for pair in best] if len(best) > 2 else []


def find_crosses(
    search: Search, make: Callable[[Keys], Candidate], views: Sequence[Errors], most: int = 0
) -> list[Candidate]:
    """Pairs of keys or binned numbers, and then the winners with a third."""
    for_score = search.strong not in views
    smooth = for_score or search.linear  # trees find crosses of ranges, and of three, by themselves
    continuous = [x for x in search.numbers(search.effort.columns) if x.levels > 30][: 8 * smooth]
    pool = search.categories()[: search.effort.columns // 5] + [_binned(search, x) for x in continuous]

    def different(crossing: Keys) -> bool:
        roots = [key.parents[0] if "binned" in key.tags else key for key in crossing]
        return len(set(roots)) == len(roots) and (for_score or encodable(search, crossing))

    def net_gain(crossing: Keys, errors: Errors) -> float:
        return float(errors.of_codes(crossed(crossing, errors.rows)).gain) - errors.own_gain(crossing, as_keys=True)

    pairs: list[Keys] = list(filter(different, itertools.combinations(pool, 2)))
    shortlist: list[Keys] = []
    tried = len(pairs)
    for errors in views:
        best = sorted(pairs, key=lambda pair: -net_gain(pair, errors))[:20]
        triples = list(
            filter(
                different,
                {frozenset((*pair, key)): (*pair, key) for pair in best[:3] for key in pool if smooth}.values(),
            )
        )
        shortlist += best + sorted(triples, key=lambda triple: -net_gain(triple, errors))[:6]
        tried += len(triples)
    candidates = [
        Screened(
            crossed(crossing), functools.partial(make, crossing), crossing, 2 * len(crossing), parents_as_keys=True
        )
        for crossing in {frozenset(crossing): crossing for crossing in shortlist}.values()
    ]
    return search.pick(candidates, most, tried, views, overlap=0.3)


def _binned(search: Search, x: Candidate) -> Candidate:
    if x not in search.binned:
        name = search.sample.names.new(f"{x.name}_bin")
        step = Bin(x.name, "quantile", bins=4 if search.sample.is_small else 8, suffix=name[len(x.name) :])
        values = step.fit_transform({x.name: x.values})[name].alias("")
        search.binned[x] = Candidate(name, [step], [x], values=values, about=f"{x.name} in bins", tags={"binned"})
    return search.binned[x]
