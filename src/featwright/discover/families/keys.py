"""What rows with the same key have in common: their number and their target."""

from __future__ import annotations

import functools

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.encodings import (
    MOST_CLASSES_ENCODED,
    crossed,
    learn_target,
    ranked_by_target,
    target_arguments,
)
from featwright.discover.picking import Screened
from featwright.discover.search import Search
from featwright.errors import joined
from featwright.steps import CountEncode, Cross, Step, TargetEncode

_FEW_LEVELS = 12
Keys = tuple[Candidate, ...]


def keys(search: Search) -> None:
    """Integer codes and other repeated numbers as categories, and how common each key is."""
    usable = [key for key in search.keys(search.effort.columns, any_reading=True) if key.levels > _FEW_LEVELS]
    as_keys = [
        Screened(key.codes, functools.partial(by_target, search, (key,)), [] if search.linear else [key])
        for key in search.keys(search.effort.columns)
        if not key.is_category and key.levels > (2 if search.linear else 30) and encodable(search, (key,))
    ]
    counts = [
        Screened(
            np.bincount(key.codes)[key.codes].astype(float),
            functools.partial(_count, search, key),
            [key] * (not key.is_category),
        )
        for key in usable
        if (key.is_category or "code" in key.tags or "part" in key.tags) and ("count", key) not in search.seen
    ]
    codes = [c for c in as_keys if any("code" in key.tags for key in c.parents)]
    ideas = search.pick(codes, views=search.key_views, overlap=0.3)
    ideas += search.pick([c for c in as_keys if c not in codes], overlap=0.7)
    search.consider("key", ideas + search.pick(counts, search.effort.picks // 2))


def encodable(search: Search, crossing: Keys) -> bool:
    return search.sample.problem.classes <= MOST_CLASSES_ENCODED and frozenset(crossing) not in search.seen


def by_target(search: Search, crossing: Keys) -> Candidate:
    sample, codes, names = search.sample, crossed(crossing), [key.name for key in crossing]
    search.seen.add(frozenset(crossing))
    about = f"the target among rows with the same {joined(names)}"
    counts = np.bincount(codes)
    if not search.linear and len(crossing) > 1 and sample.problem.classes <= 2 and (counts[codes] >= 25).mean() > 0.97:
        name = sample.names.new("_x_".join(names))
        cross = Cross(names, name=name)
        values = cross.fit_transform({key.name: key.values for key in crossing})[name].alias("")
        return ranked_by_target(Candidate(name, [cross], crossing, values=values, about=about), sample)
    name = sample.names.new(f"target_by_{'_and_'.join(names)}", sample.labels)
    arguments = target_arguments(codes, sample, search.linear)
    steps: list[Step] = [TargetEncode(names, cross=True, name=name, **arguments)]
    learn = functools.partial(learn_target, sample, codes, arguments)
    return Candidate(
        name, steps, crossing, learn=learn, width=sample.outcomes.shape[1], about=about, tags={"by target"}
    )


def _count(search: Search, key: Candidate) -> Candidate:
    search.seen.add(("count", key))
    name = search.sample.names.new(f"{key.name}_count")
    step = CountEncode(key.name, "others", suffix=name[len(key.name) :])
    learn = functools.partial(search.sample.by_steps, [step], [key])
    return Candidate(name, [step], [key], learn=learn, about=f"how many other rows have the same {key.name}")
