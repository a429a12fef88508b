"""An idea is a column that a recipe could make: its steps, and its values on the rows that are searched."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from featwright.engines.polars.coded import encode
from featwright.expr.printing import quoted
from featwright.steps import Derive, Step

if TYPE_CHECKING:
    from featwright.discover.sample import Split

Tag = Literal[
    "always",  # a reading that stands in for a column that no model could use as it is
    "date",  # a part of a date
    "part",  # a number that is part of a code
    "clock",  # a time of day that was written as a number
    "length",  # of a text
    "word",  # whether a text has a word
    "code",  # a whole number whose exact value matters
    "binned",
    "rank",  # a category as a number, ordered by the target
    "level",  # a number as a category
    "by target",  # a key's target encoding
    "combined",  # made from several numbers, and not combined further
    "in place",  # it replaces its parent, so its steps must run after all others
]


@dataclass(eq=False)
class Candidate:
    name: str
    steps: Sequence[Step] = ()  # none for a column of the table
    parents: Sequence[Candidate] = ()
    _: KW_ONLY
    # Its values, if they need no learning; else a function that learns on a split and gives (rows, width).
    values: pl.Series | None = None
    learn: Callable[[Split], np.ndarray] | None = None
    width: int = 1
    about: str = ""  # what it is, in a few words
    promise: float = 0.0  # the share of the loss that screening expected it to cut
    tags: set[Tag] = field(default_factory=set)

    @property
    def is_category(self) -> bool:
        return self.values is not None and self.values.dtype in (pl.String, pl.Boolean)

    @property
    def term(self) -> str:
        return quoted(self.name)

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """As floats that are safe to multiply, with NaN for gaps."""
        assert self.values is not None
        return self.values.cast(pl.Float64).to_numpy().clip(-1e18, 1e18)

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """From 0 in sorted order, with a gap as the last level."""
        assert self.values is not None
        coded = encode(self.values)
        order = coded.levels.arg_sort(nulls_last=True).to_numpy()
        used = order[np.bincount(coded.codes, minlength=len(order))[order] > 0]
        position = np.zeros(len(order), np.intp)
        position[used] = np.arange(len(used))
        return np.asarray(position[coded.codes])

    @functools.cached_property
    def levels(self) -> int:
        return int(self.codes.max()) + 1

    @functools.cached_property
    def sources(self) -> frozenset[Candidate]:
        """The table's columns that it comes from."""
        return frozenset().union(*(p.sources for p in self.parents)) if self.parents else frozenset([self])


def with_ancestors(ideas: Iterable[Candidate]) -> list[Candidate]:
    """Each once, after those that it is made from."""
    found: dict[Candidate, None] = {}
    for idea in ideas:
        if idea not in found:
            found |= dict.fromkeys([*with_ancestors(p for p in idea.parents if p not in found), idea])
    return list(found)


class Names:
    """Hands out names that are free, in any letter case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {name.lower() for name in taken}

    def new(self, wanted: str, tags: Sequence[str] = ()) -> str:
        """`tags` are for a name that also stands for several, as name_tag."""
        return self._free(wanted, ["", *(f"_{tag}" for tag in tags)])

    def stem(self, wanted: str, tags: Sequence[str]) -> str:
        """One that is used only with its tags, and so may be a column's name."""
        return self._free(wanted, [f"_{tag}" for tag in tags])

    def _free(self, wanted: str, endings: list[str]) -> str:
        name, number = wanted, 1
        while any((name + ending).lower() in self._taken for ending in endings):
            number += 1
            name = f"{wanted}_{number}"
        self._taken.update((name + ending).lower() for ending in endings)
        return name


def derive(name: str, formula: str, about: str) -> Step:
    """A column's name that starts the sentence keeps its own case."""
    starts_plainly = about.partition(" ")[0] in ("the", "whether", "part")
    return Derive({name: formula}, about={name: f"{about[0].upper() if starts_plainly else about[0]}{about[1:]}."})
