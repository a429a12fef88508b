"""Other spellings of a category, as another file or library may deliver it at prediction."""

from __future__ import annotations

from collections.abc import Sequence

from featwright.expr import Input, where
from featwright.expr.types import MISSING_WORDS
from featwright.fitting.tasks import Task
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
_WORDS = MISSING_WORDS.union(_SET_OF_WORD)


def learn_aliases(inputs: Sequence[Input]) -> Task[dict[str, Aliases]]:
    """No value of training has an alias, so aliases never change a training row."""
    found = yield [stats.Present(x, _WORDS) for x in inputs]
    aliases: dict[str, Aliases] = {}
    for x, seen in zip(inputs, found, strict=True):
        # pandas and most databases turn a category "NA" into a gap. With no true gaps, it is turned back.
        gap, words = None, sorted(seen & MISSING_WORDS)
        if words and None not in seen:
            gap = words[0] if len(words) == 1 else (yield stats.mode(where(x.is_in(words), x, None)))
        spellings: dict[str | None, str | None] = dict.fromkeys(sorted(MISSING_WORDS - seen), gap)
        if gap is not None:
            spellings[None] = gap
        for word in sorted(seen & _SET_OF_WORD.keys()):
            if len(_SET_OF_WORD[word] & seen) == 1:
                spellings |= dict.fromkeys(sorted(_SET_OF_WORD[word] - seen), word)
        aliases[x.name] = spellings
    return aliases
