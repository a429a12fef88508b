"""What rows with the same key have in common: their number, their target, their other values."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from featwright.discover.encodings import MOST_CLASSES_ENCODED, crossed, learn_target, ranked_by_target, target_arguments
from featwright.discover.ideas import Idea
from featwright.discover.picking import Candidate
from featwright.discover.screen import Errors
from featwright.discover.search import Search
from featwright.errors import joined
from featwright.steps import Bin, CountEncode, Cross, GroupStat, Step, TargetEncode

OVERLAP = 0.3
_FEW_LEVELS = 12
Keys = tuple[Idea, ...]


def keys(search: Search) -> None:
    """Integer codes and other repeated numbers as categories, and how common each key is."""
    usable = [key for key in search.keys(search.effort.columns, any_reading=True) if key.levels > _FEW_LEVELS]
    by_target = [
        Candidate(key.codes, functools.partial(_target, search, (key,)), [] if search.linear else [key])
        for key in search.keys(search.effort.columns)
        if not key.is_category and key.levels > (2 if search.linear else 30) and _encodable(search, (key,))
    ]
    counts = [
        Candidate(np.bincount(key.codes)[key.codes].astype(float), functools.partial(_count, search, key), [key] * (not key.is_category))
        for key in usable
        if (key.is_category or "code" in key.tags or "part" in key.tags) and ("count", key) not in search.seen
    ]
    ideas = search.pick(by_target, views=search.key_views, overlap=0.3)
    search.consider("key", ideas + search.pick(counts, search.effort.picks // 2))


def crosses(search: Search) -> None:
    # With few rows, trees can't make up for the noise in a cross's encoding.
    if _encodable(search, ()) and (search.linear or search.sample.rows >= 3_000):
        search.consider("cross", find_crosses(search, functools.partial(_target, search), search.key_views), 0.8)
        search.consider("cross", _crosses_of_codes(search))


def _crosses_of_codes(search: Search) -> list[Idea]:
    """Where keys have many levels, each cross adds too little for screening to see, and together they add much."""
    errors, rows = search.gate.errors(search.gate.guessing.strong), search.sample.rows
    telling = [key for key in search.keys(search.effort.columns) if key.levels > 30 and (key.is_category or "code" in key.tags)]
    telling = [key for key in telling if not key.parents and errors.of_codes(key.codes[errors.rows]).z > 4][:8]
    gains = {}
    for pair in itertools.combinations(telling, 2):
        counts = np.bincount(crossed(pair))
        finer = np.count_nonzero(counts) > 1.1 * max(key.levels for key in pair)
        if finer and (counts == 1).sum() < 0.75 * rows and _encodable(search, pair):
            gains[pair] = float(errors.of_codes(crossed(pair, errors.rows)).gain)
    best = sorted(gains, key=lambda pair: -gains[pair])[: 2 * search.effort.picks]
    return [_target(search, pair) for pair in best] if len(best) > 2 else []


def find_crosses(
    search: Search, make: Callable[[Keys], Idea], views: Sequence[Errors], most: int = 0
) -> list[Idea]:
    """Pairs of keys or binned numbers, and then the winners with a third."""
    for_score = search.strong not in views
    # Trees find crosses of ranges by themselves.
    continuous = [x for x in search.numbers(search.effort.columns) if x.levels > 30][: 8 if for_score or search.linear else 0]
    pool = [key for key in search.keys(search.effort.columns) if key.is_category or key.levels <= 30 or "code" in key.tags]
    pool = pool[: search.effort.columns // 5] + [_binned(search, x) for x in continuous]

    def different(crossing: Keys) -> bool:
        roots = [key.parents[0] if "binned" in key.tags else key for key in crossing]
        return len(set(roots)) == len(roots) and (for_score or _encodable(search, crossing))

    def net_gain(crossing: Keys, errors: Errors) -> float:
        return float(errors.of_codes(crossed(crossing, errors.rows)).gain) - errors.own_gain(crossing, as_keys=True)

    pairs: list[Keys] = list(filter(different, itertools.combinations(pool, 2)))
    shortlist: list[Keys] = []
    tried = len(pairs)
    for errors in views:
        best = sorted(pairs, key=lambda pair: -net_gain(pair, errors))[:20]
        triples = list(filter(different, {frozenset((*pair, key)): (*pair, key) for pair in best[:3] for key in pool}.values()))
        shortlist += best + sorted(triples, key=lambda triple: -net_gain(triple, errors))[:6]
        tried += len(triples)
    candidates = [
        Candidate(crossed(crossing), functools.partial(make, crossing), crossing, 2 * len(crossing), parents_as_keys=True)
        for crossing in {frozenset(crossing): crossing for crossing in shortlist}.values()
    ]
    return search.pick(candidates, most, tried, views, OVERLAP)


def against_groups(search: Search) -> None:
    """A number's mean in the row's group, and the number against that."""
    candidates = []
    for key in [key for key in search.keys(search.effort.columns) if key.is_category or key.levels <= 30 or "code" in key.tags][:10]:
        for x in [x for x in search.numbers(9) if x is not key and x.levels > 3 and (x, key) not in search.seen]:
            present = ~np.isnan(x.numbers)
            with np.errstate(all="ignore"):
                mean = (np.bincount(key.codes, np.nan_to_num(x.numbers)) / np.bincount(key.codes, present))[key.codes]
                forms = {"difference": x.numbers - mean} | ({"ratio": x.numbers / mean} if np.nanmin(x.numbers) >= 0 else {})
            for relative, values in [*forms.items(), *([(None, mean)] if key.levels > 30 else [])]:
                candidates.append(Candidate(values, functools.partial(_group_stat, search, x, key, relative), [x, key] if relative else [], 2))
    search.consider("group", search.pick(candidates, search.effort.picks // 2, views=[search.strong], overlap=0.5), 0.7)


def _encodable(search: Search, crossing: Keys) -> bool:
    return search.sample.problem.classes <= MOST_CLASSES_ENCODED and frozenset(crossing) not in search.seen


def _binned(search: Search, x: Idea) -> Idea:
    if x not in search.binned:
        name = search.sample.names.new(f"{x.name}_bin")
        step = Bin(x.name, "quantile", bins=4 if search.sample.rows < 3_000 else 8, suffix=name[len(x.name) :])
        values = step.fit_transform({x.name: x.values})[name].alias("")
        search.binned[x] = Idea(name, [step], [x], values=values, about=f"{x.name} in bins", tags={"binned"})
    return search.binned[x]


def _target(search: Search, crossing: Keys) -> Idea:
    sample, codes, names = search.sample, crossed(crossing), [key.name for key in crossing]
    search.seen.add(frozenset(crossing))
    about = f"the target among rows with the same {joined(names)}"
    counts = np.bincount(codes)
    if not search.linear and len(crossing) > 1 and sample.problem.classes <= 2 and (counts[codes] >= 25).mean() > 0.97:
        name = sample.names.new("_x_".join(names))
        cross = Cross(names, name=name)
        values = cross.fit_transform({key.name: key.values for key in crossing})[name].alias("")
        return ranked_by_target(Idea(name, [cross], crossing, values=values, about=about), sample)
    name = sample.names.new(f"target_by_{'_and_'.join(names)}", sample.labels)
    arguments = target_arguments(codes, sample, search.linear)
    steps: list[Step] = [TargetEncode(names, cross=True, name=name, **arguments)]
    learn = functools.partial(learn_target, sample, codes, arguments)
    return Idea(name, steps, crossing, learn=learn, width=sample.outcomes.shape[1], about=about, tags={"by target"})


def _count(search: Search, key: Idea) -> Idea:
    search.seen.add(("count", key))
    name = search.sample.names.new(f"{key.name}_count")
    step = CountEncode(key.name, "others", suffix=name[len(key.name) :])
    learn = functools.partial(search.sample.by_steps, [step], [key])
    return Idea(name, [step], [key], learn=learn, about=f"how many other rows have the same {key.name}")


def _group_stat(search: Search, x: Idea, key: Idea, relative: str | None) -> Idea:
    search.seen.add((x, key))
    how = {"difference": "less_mean", "ratio": "over_mean", None: "mean"}[relative]
    name = search.sample.names.new(f"{x.name}_{how}_by_{key.name}")
    step = GroupStat(x.name, "mean", by=key.name, relative=relative, name=name)  # type: ignore[arg-type]
    about = f"{f'{x.name} against its' if relative else 'the'} mean{'' if relative else f' of {x.name}'} for the same {key.name}"
    return Idea(name, [step], [x, key], learn=functools.partial(search.sample.by_steps, [step], [x, key]), about=about)
