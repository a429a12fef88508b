"""Numbers against the other rows of their group."""

from __future__ import annotations

import functools

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.picking import Screened
from featwright.discover.search import Search
from featwright.steps import GroupStat


def against_groups(search: Search) -> None:
    """A number's mean in the row's group, and the number against that."""
    if not search.linear:
        search.consider("group", _contexts(search))
    candidates = []
    for key in search.categories()[:10]:
        for x in [x for x in search.numbers(9) if x is not key and x.levels > 3 and (x, key) not in search.seen]:
            present = ~np.isnan(x.numbers)
            with np.errstate(all="ignore"):
                mean = (np.bincount(key.codes, np.nan_to_num(x.numbers)) / np.bincount(key.codes, present))[key.codes]
                forms = {"difference": x.numbers - mean} | (
                    {"ratio": x.numbers / mean} if np.nanmin(x.numbers) >= 0 else {}
                )
            for relative, values in [*forms.items(), *([(None, mean)] if key.levels > 30 else [])]:
                candidates.append(
                    Screened(
                        values,
                        functools.partial(_group_stat, search, x, key, relative),
                        [x, key] if relative else [],
                        2,
                    )
                )
    search.consider("group", search.pick(candidates, search.effort.picks // 2, views=[search.strong], overlap=0.5), 0.7)


def _contexts(search: Search) -> list[Candidate]:
    """The means of the chief numbers for a key such as a day or a shop.

    Trees that have half learnt the key by heart hide the worth of these from screening, so the gate decides.
    """
    errors, rows = search.unexplained, search.sample.rows
    keys = [key for key in search.keys(search.effort.columns) if key.is_category and 30 < key.levels < rows / 4]
    for key in keys[:3]:
        if errors.of_codes(key.codes[errors.rows]).z > 4:
            numbers = [x for x in search.numbers(16) if not x.sources & key.sources and (x, key) not in search.seen]
            if shared := [x for x in numbers if 0.25 < _share_between(x, key) < 0.95][:5]:
                return [_group_stat(search, x, key, None) for x in shared]
    return []


def _share_between(x: Candidate, key: Candidate) -> float:
    """How much of the number's variance lies between the key's levels, less what chance puts there."""
    values = np.nan_to_num(x.numbers - np.nanmean(x.numbers))
    between = (np.bincount(key.codes, values) ** 2 / np.bincount(key.codes)).sum() / (values @ values or 1)
    return float(1 - (1 - between) * len(values) / (len(values) - key.levels))


def _group_stat(search: Search, x: Candidate, key: Candidate, relative: str | None) -> Candidate:
    search.seen.add((x, key))
    how = {"difference": "less_mean", "ratio": "over_mean", None: "mean"}[relative]
    name = search.sample.names.new(f"{x.name}_{how}_by_{key.name}")
    step = GroupStat(x.name, "mean", by=key.name, relative=relative, name=name)  # type: ignore[arg-type]
    about = f"{x.name} against its mean" if relative else f"the mean of {x.name}"
    about += f" for the same {key.name}"
    return Candidate(
        name, [step], [x, key], learn=functools.partial(search.sample.by_steps, [step], [x, key]), about=about
    )
