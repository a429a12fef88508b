"""Character n-grams that several spellings of one word share, as "eliv" is by "delivery", "delivry" and "deliverd"."""

from __future__ import annotations

import difflib
import functools
from collections import Counter, defaultdict

import polars as pl

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, derive, from_step
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState
from featwright.steps.text import word_counts


def fragments(state: SearchState) -> list[Proposal]:
    drafts = []
    for x in [x for x in state.pool if x.is_text and not x.parents and x.levels > th.FEW_LEVELS]:
        lower = x.series.str.to_lowercase()
        for fragment in [own for own in _shared_fragments(lower) if (x, own) not in state.tried]:
            values = lower.str.contains(fragment, literal=True).fill_null(False).cast(pl.Float64).to_numpy()
            drafts.append(Draft(values, functools.partial(_has, state, x, fragment)))
    return [Proposal("fragment", state.pick(drafts, state.effort.picks // 2, tried=th.FRAGMENTS_EXAMINED))]


def _shared_fragments(lower_case: pl.Series) -> list[str]:
    """The commonest fragments whose words are mostly near spellings of one another, and not all one word."""
    probe, size = lower_case.head(th.FRAGMENT_ROWS), th.FRAGMENT_LETTERS
    words: dict[str, Counter[str]] = defaultdict(Counter)
    for word, rows in word_counts(probe).filter(pl.col("word").str.contains(r"^\pL+$")).iter_rows():
        for start in range(len(word) - size + 1):
            words[word[start : start + size]][word] = rows
    found: dict[frozenset[str], str] = {}
    for fragment in sorted(words, key=lambda fragment: -words[fragment].total())[: th.FRAGMENTS_EXAMINED]:
        (usual, rows), *others = words[fragment].most_common(th.FRAGMENT_SPELLINGS)
        near = [
            count for word, count in others if difflib.SequenceMatcher(None, usual, word).ratio() > th.NEAR_SPELLING
        ]
        is_varied = len(near) > 1 and sum(near) > th.MIN_MISSPELT_SHARE * rows
        if is_varied and rows + sum(near) > max(
            th.NEAR_SPELLING * words[fragment].total(), th.MIN_FLAG_SHARE * len(probe)
        ):
            found.setdefault(frozenset(words[fragment]), fragment)
    return list(found.values())[: th.MAX_FRAGMENTS]


def _has(state: SearchState, x: Candidate, fragment: str) -> Candidate:
    name, about = state.sample.names.new(f"{x.name}_contains_{fragment}"), f"whether {x.name} contains {fragment!r}"
    step = derive(name, f"flag(contains(lower({x.term}), '{fragment}'))", about)
    return from_step(name, step, [x], about, Derived.WORD, (x, fragment))
