"""Other spellings of a category, as another file or library may deliver it at prediction."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from featwright.expr import Call, Const, Expr, Feature, Input, Lookup, where
from featwright.fitting.formats import taken_apart
from featwright.fitting.tasks import Task, together
from featwright.parsing.missing import MISSING_WORDS
from featwright.parsing.text import folded_column, folded_word
from featwright.plan import Aliases, stats

# The spellings in each set mean the same, where training saw only one of them.
_SYNONYMS = [
    *(
        frozenset(spelt for word in words for spelt in (word, word.title(), word.upper()))
        for words in (("true", "yes"), ("false", "no"))
    ),
    *(frozenset({str(number), f"{number}.0"}) for number in range(-1, 100)),
]
_SET_OF_WORD = {word: words for words in _SYNONYMS for word in words}
_TRUTH_WORDS = _SYNONYMS[0] | _SYNONYMS[1]
_WORDS = MISSING_WORDS.union(_SET_OF_WORD)

_SAMPLE_ROWS = 5_000
_MOST_LEVELS = 1_000
_MOST_FOLDED_IN_PYTHON = 4_000  # beyond this many values, Polars is faster


def learn_spellings(nodes: Sequence[Expr]) -> Task[tuple[dict[str, Aliases], dict[str, list[str]]]]:
    """The aliases and the levels of a plan with these nodes."""
    used = {arg: None for node in nodes for arg in node.args if isinstance(arg, Input) and arg.type == "text"}
    if not used:
        return {}, {}
    tasks: list[Task[Any]] = [_learn_aliases(list(used)), _learn_levels(nodes)]
    aliases, levels = yield from together(tasks)
    for name, spellings in aliases.items():  # a number may be somebody's id, so it is stored only where it is a level
        allowed = {None, *MISSING_WORDS, *_TRUTH_WORDS, *levels.get(name, ())}
        aliases[name] = {spelling: meant for spelling, meant in spellings.items() if meant in allowed}
    return aliases, levels


def _learn_aliases(inputs: Sequence[Input]) -> Task[dict[str, Aliases]]:
    """No value of training has an alias, so aliases never change a training row."""
    found = yield [stats.Present(x, _WORDS) for x in inputs]
    aliases: dict[str, Aliases] = {}
    for x, seen in zip(inputs, found, strict=True):
        # pandas and most databases turn a category "NA" into a null. With no true nulls, it is turned back.
        for_null, words = None, sorted(seen & MISSING_WORDS)
        if words and None not in seen:
            for_null = words[0] if len(words) == 1 else (yield stats.mode(where(x.is_in(words), x, None)))
        spellings: dict[str | None, str | None] = dict.fromkeys(sorted(MISSING_WORDS - seen), for_null)
        if for_null is not None:
            spellings[None] = for_null
        for word in sorted(seen & _SET_OF_WORD.keys()):
            if len(_SET_OF_WORD[word] & seen) == 1:
                spellings |= dict.fromkeys(sorted(_SET_OF_WORD[word] - seen), word)
        aliases[x.name] = spellings
    return aliases


def _learn_levels(nodes: Sequence[Expr]) -> Task[dict[str, list[str]]]:
    """The training values that may come in another letter case, or between spaces.

    They are those that the plan holds anyway, and the repeated ones of a category that it takes apart: so no name,
    free text or value of a single row is stored for this. Two that fold alike are left out, so that no training row
    changes.
    """
    stored = _stored_values(nodes)
    if parted := taken_apart(nodes):
        for x, values in zip(parted, (yield stats.Sample(parted, _SAMPLE_ROWS)), strict=True):
            if values.n_unique() <= min(_MOST_LEVELS, len(values) / 2):
                stored[x].append(values.filter(values.is_duplicated()).unique())
    wanted = [stats.Spellings(x, pl.concat([part.alias("") for part in parts])) for x, parts in stored.items()]
    found = (yield wanted) if wanted else ()
    return {request.x.name: _unambiguous(values, request.like) for request, values in zip(wanted, found, strict=True)}


def _unambiguous(values: pl.Series, among: pl.Series) -> list[str]:
    """Those of `among` that are training values, and that no other training value folds to the same form as."""
    if len(values) > _MOST_FOLDED_IN_PYTHON:
        usable = folded_column(values).is_unique() & values.is_in(among.implode())
        return values.filter(usable).sort().to_list()
    words = set(values.to_list()) - {None}
    if len(set(map(folded_word, words))) < len(words):
        counts = Counter(map(folded_word, words))
        words = {word for word in words if counts[folded_word(word)] == 1}
    return sorted(filter(words.__contains__, dict.fromkeys(among.to_list())))


def _stored_values(nodes: Sequence[Expr]) -> defaultdict[Input, list[pl.Series]]:
    """For each column of text, the values that it is looked up among or compared with."""
    sources: dict[Expr, list[Input]] = {}  # the columns whose values a node hands on unchanged
    tables: dict[tuple[Input, int], pl.Series] = {}
    words: defaultdict[Input, list[str]] = defaultdict(list)
    for node in nodes:
        if isinstance(node, Input) and node.type == "text":
            sources[node] = [node]
        if sources.keys().isdisjoint(node.args):
            continue
        name = node.operator.name if isinstance(node, Call) else None
        given = [x for arg in node.args for x in sources.get(arg, ())]
        if isinstance(node, Feature) or name in ("coalesce", "if", "text"):
            sources[node] = list(dict.fromkeys(given))
        elif isinstance(node, Lookup):
            for arg, key in zip(node.args, node.table.keys, strict=True):
                tables |= {(x, id(key)): key for x in sources.get(arg, ())}
        elif isinstance(node, Call) and name in ("in", "eq", "ne"):
            for x in given:
                words[x] += node.options[0] if name == "in" else [a.value for a in node.args if isinstance(a, Const)]
    stored: defaultdict[Input, list[pl.Series]] = defaultdict(list)
    for (x, _), key in tables.items():
        stored[x].append(key if key.dtype == pl.String else key.cast(pl.String))
    for x, values in words.items():
        stored[x].append(pl.Series(values, dtype=pl.String))
    return stored
