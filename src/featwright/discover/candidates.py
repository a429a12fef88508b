"""A candidate is a column that a recipe could make: its steps, and its values on the rows that are searched."""

from __future__ import annotations

import copy
import enum
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import polars as pl

from featwright.discover.thresholds import NEARLY_CONSTANT_SHARE, PROBE_ROWS
from featwright.engines.polars.coded import Keys, encode
from featwright.errors import joined
from featwright.expr.printing import quoted
from featwright.fitting.splits import RowSplit
from featwright.naming import free_name
from featwright.plan.describe import as_sentence
from featwright.steps import Derive, Step


class Derived(enum.Enum):
    """What a candidate is to its parents, where that decides what may be built on it."""

    PLAIN = enum.auto()
    DATE_PART = enum.auto()
    CODE_PART = enum.auto()  # a number that is part of a code
    AFFIX = enum.auto()  # the first or last characters of a code
    TEXT_LENGTH = enum.auto()
    WORD = enum.auto()  # whether a text has a word
    TOTAL = enum.auto()  # of its parents
    BINS = enum.auto()
    RANK = enum.auto()  # a category as a number, ordered by the target
    LEVELS = enum.auto()  # a number as a category
    TARGET_ENCODING = enum.auto()
    COMBINATION = enum.auto()  # of numbers, which is not combined further


class Measure(enum.Enum):
    """What a number says, which decides the arithmetic that makes sense for it."""

    AMOUNT = enum.auto()  # such as money, a length or an age
    COUNT = enum.auto()
    SHARE = enum.auto()  # a proportion, or an index without a unit
    LEVEL = enum.auto()  # a rating or a grade, which has only an order
    FLAG = enum.auto()
    CODE = enum.auto()  # an id or a category
    COORDINATE = enum.auto()
    CALENDAR = enum.auto()  # a place in a cycle, such as a month or a weekday
    MOMENT = enum.auto()  # a year, a date or a time of day, which can only be subtracted from another


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    steps: Sequence[Step] = ()  # none for a column of the table
    parents: Sequence[Candidate] = ()
    _: KW_ONLY
    values: pl.Series | None = None  # on the searched rows. Only a candidate that has them can be built on.
    refit: Callable[[RowSplit], np.ndarray] | None = None  # (rows, width), as fitted on a split's training rows
    width: int = 1
    about: str = ""  # what it is, in the names of the table's own columns
    measure: Measure | None = None  # None leaves it to be inferred
    unit: str = ""  # where it is known
    kind: Derived = Derived.PLAIN
    is_default: bool = False  # it stands in for a column that no model could use as it is, and needs no test
    also_needs: Sequence[Candidate] = ()  # columns that its steps read only while they are fitted
    identity: Hashable = None  # the search remembers it, so that no later round proposes the same again

    @property
    def is_category(self) -> bool:
        return self.values is not None and self.values.dtype in (pl.String, pl.Boolean)

    @property
    def is_text(self) -> bool:
        return self.values is not None and self.values.dtype == pl.String

    @property
    def has_nulls(self) -> bool:
        return self.values is not None and self.values.has_nulls()

    @property
    def in_place(self) -> bool:
        """Whether it replaces its parent, so that its steps must run after all others."""
        return any(parent.name == self.name for parent in self.parents)

    @property
    def phrase(self) -> str:
        """How another candidate's `about` names it."""
        return self.name if not self.about else f"({self.about})" if self.kind is Derived.COMBINATION else self.about

    @property
    def term(self) -> str:
        return quoted(self.name)

    @property
    def series(self) -> pl.Series:
        assert self.values is not None
        return self.values

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """As floats that are safe to multiply, with NaN for missing values."""
        return self.series.cast(pl.Float64).to_numpy().clip(-1e18, 1e18)

    @functools.cached_property
    def is_whole(self) -> bool:
        return not (np.floor(self.numbers) < self.numbers).any()

    @functools.cached_property
    def decimals(self) -> int:
        """Those that most values need, up to 4."""
        values = self.numbers[:PROBE_ROWS]
        values = values[np.abs(values) > 0]
        return next((n for n in range(4) if (np.abs(values - values.round(n)) > 1e-9).sum() <= 0.1 * len(values)), 4)

    @functools.cached_property
    def magnitude(self) -> tuple[float, float]:
        """The median and the standard deviation of its absolute values."""
        sizes = np.abs(self.numbers[~np.isnan(self.numbers)])
        return float(np.median(sizes)), float(sizes.std())

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """From 0 in sorted order, with missing as the last level."""
        keys = Keys.of([encode(self.series)])
        present, position = keys.present[0], np.zeros(len(keys.rows), np.intp)
        position[present] = np.arange(len(present))
        return np.asarray(position[keys.codes])

    @functools.cached_property
    def levels(self) -> int:
        return int(self.codes.max()) + 1

    @functools.cached_property
    def is_nearly_constant(self) -> bool:
        return bool(np.bincount(self.codes).max() >= NEARLY_CONSTANT_SHARE * len(self.codes))

    @functools.cached_property
    def partition(self) -> bytes:
        """Equal for candidates that put the rows in the same groups, as a job's title and its code do."""
        first_row = np.unique(self.codes, return_index=True)[1]
        return np.asarray(first_row[self.codes]).tobytes()

    @functools.cached_property
    def sources(self) -> frozenset[Candidate]:
        """The table's columns that it comes from."""
        return frozenset().union(*(p.sources for p in self.parents)) if self.parents else frozenset([self])


def from_step(
    name: str,
    step: Step,
    parents: Sequence[Candidate],
    about: str = "",
    kind: Derived = Derived.PLAIN,
    identity: Hashable = None,
) -> Candidate:
    """The candidate that a step makes without the target. Its values come from running that step."""
    values: pl.Series = copy.copy(step).fit_transform({x.name: x.series for x in parents})[name]
    return Candidate(name, [step], parents, values=values.alias(""), about=about, kind=kind, identity=identity)


def with_ancestors(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Each once, after those that it needs."""
    found: dict[Candidate, None] = {}
    for x in candidates:
        if x not in found:
            found |= dict.fromkeys([*with_ancestors(p for p in (*x.parents, *x.also_needs) if p not in found), x])
    return list(found)


class NameRegistry:
    """Hands out column names that are free, in any letter case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {name.lower() for name in taken}

    def new(self, wanted: str, tags: Sequence[str] = ()) -> str:
        """`tags` are for a name that also stands for several columns, as name_tag."""
        return self._claim(wanted, ["", *(f"_{tag}" for tag in tags)])

    def stem(self, wanted: str, tags: Sequence[str]) -> str:
        """A name that is used only with its tags, and so may be an existing column's."""
        return self._claim(wanted, [f"_{tag}" for tag in tags])

    def _claim(self, wanted: str, endings: list[str]) -> str:
        name = free_name(wanted, lambda name: any((name + ending).lower() in self._taken for ending in endings))
        self._taken.update((name + ending).lower() for ending in endings)
        return name


def same(keys: Sequence[Candidate]) -> str:
    """The words for a row's group."""
    return f"the same {joined([x.phrase.removeprefix('the ') for x in keys], len(keys))}"


def derive(name: str, formula: str, about: str) -> Step:
    return Derive({name: formula}, about={name: as_sentence(about)})
