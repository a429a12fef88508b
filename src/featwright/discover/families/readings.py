"""Parts read from raw values, and statistics across families of like columns."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.encodings import as_feature
from featwright.discover.picking import Screened
from featwright.discover.search import Search
from featwright.errors import joined
from featwright.steps import RowStat

_MOST_FAMILIES = 12


def readings(search: Search) -> None:
    used = {idea for feature in (*search.base, *search.features) for idea in (feature, *feature.parents)}
    unused = [idea for idea in search.pool if idea not in used]
    candidates = [
        Screened(
            idea.codes if idea.is_category else idea.numbers,
            functools.partial(as_feature, idea, search.sample, search.linear),
            operations=idea.is_category,
        )
        for idea in unused
    ]
    search.consider("structure", search.pick(candidates, 2 * search.effort.picks, overlap=0.7), errors_needed=0)
    search.consider("row", search.pick(list(_across_columns(search)), search.effort.picks // 2, overlap=0.7))


def _across_columns(search: Search) -> Iterator[Screened]:
    columns = [idea for idea in search.pool if not idea.parents]
    gappy = [idea for idea in columns if idea.values is not None and idea.values.has_nulls()]
    numbers = [idea for idea in columns if not idea.is_category]
    wanted = [(family, how) for family in _families(numbers) for how in ("sum", "nonzero", "max", "min", "std")]
    for family, how in [*wanted, *([(gappy, "missing")] if len(gappy) > 1 else [])]:
        names = [idea.name for idea in family]
        if (how, *names) not in search.seen:
            values = RowStat(names, how, name="\0").fit_transform({x.name: x.values for x in family})["\0"]  # type: ignore[arg-type]

            def make(family: list[Candidate] = family, how: str = how, values: object = values) -> Candidate:
                names = [idea.name for idea in family]
                search.seen.add((how, *names))
                name = search.sample.names.new(f"{how}_of_{_shared_name(names)}")
                about = f"the {how} across {joined(names if len(names) < 7 else [*names[:4], 'others'])}"
                return Candidate(name, [RowStat(names, how, name=name)], family, values=values, about=about)  # type: ignore[arg-type]

            yield Screened(values.cast(float).to_numpy(), make, family[:12], operations=2)


def _words(name: str) -> list[str]:
    return re.findall(r"[A-Z]{2,}(?![a-z])|[A-Z]?[^\W\dA-Z_]+|[A-Z]", name)


def _shared_name(names: list[str]) -> str:
    shared = [word for word in _words(names[0]) if all(word in _words(name) for name in names)]
    return "_".join(shared) or ("_".join(names) if len(names) <= 3 else f"{names[0]}_to_{names[-1]}")


def _families(numbers: list[Candidate]) -> list[list[Candidate]]:
    """Neighbours whose values look alike, and columns that share a word in their names and a kind of value."""

    def look(idea: Candidate) -> tuple[object, ...]:
        values = idea.numbers[~np.isnan(idea.numbers)]
        if not len(values):
            return ()
        if idea.levels <= 3:
            return ("few", values.min(), values.max())
        if values.min() == 0 and (values == 0).mean() > 0.25:
            return ("mostly zero", values.max() > 30)
        return ("scale", values.min() < 0, round(float(np.log(np.abs(values).mean() + 1e-300))))

    looks = {idea: look(idea) for idea in numbers}
    found = [list(run) for _, run in itertools.groupby(numbers, looks.__getitem__)]
    by_word: dict[tuple[str, bool], list[Candidate]] = {}
    for idea in numbers:
        for word in set(_words(idea.name)):
            by_word.setdefault((word.lower(), idea.levels > 12), []).append(idea)
    found += [by_word[key] for key in sorted(by_word)]
    distinct = {tuple(family): family for family in found if 3 <= len(family) <= 300}
    return sorted(distinct.values(), key=len, reverse=True)[:_MOST_FAMILIES]
