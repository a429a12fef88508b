from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from featwright.expr import Column, Expr, Input, LookupTable, call, walk
from featwright.expr.conversions import SPACES

# For one column of text: other spellings, and the value of training that each stands for. None is a gap.
Aliases = Mapping[str | None, str | None]

FEW_WORDS = 500  # up to here Python is done before Polars has handed the work to its threads


def folded(x: Expr) -> Expr:
    """Text without its letter case and the spaces around it."""
    return call("lower", call("trim", x))


def folded_word(word: str) -> str:
    return word.strip(SPACES).lower()


def folded_column(text: pl.Series) -> pl.Series:
    if len(text) <= FEW_WORDS:
        return pl.Series([word and folded_word(word) for word in text.to_list()], dtype=pl.String)
    return text.str.strip_chars(SPACES).str.to_lowercase()


def _by_folded_form(levels: pl.Series) -> pl.DataFrame:
    """Also by the forms that look the same: with accents composed or not, and with either kind of space."""
    keys = folded_column(levels)
    if (words := "".join(keys.to_list())).isascii() and " " not in words:
        return pl.DataFrame({"folded": keys, "spelling": levels})
    accents = [keys.str.normalize(form) for form in ("NFC", "NFD")]
    forms = [keys, *(x.str.replace_all("[ \u00a0]", space) for x in accents for space in " \u00a0")]
    table = pl.concat(pl.DataFrame({"folded": form, "spelling": levels}) for form in forms)
    return table.unique("folded", keep="first", maintain_order=True)


class Dropped(NamedTuple):
    column: str
    step: str
    why: str


class Finding(NamedTuple):
    """A candidate that passed screening, and what the gate made of it. Gains are shares of the loss."""

    feature: str
    family: str
    about: str
    kept: bool
    gain: float | None
    screened_gain: float
    why_not: str


@dataclass(frozen=True, eq=False)
class Plan:
    """Output columns as expressions of input columns. Whatever no output uses is not part of it."""

    training_columns: Sequence[str]
    outputs: Sequence[Column]
    aliases: Mapping[str, Aliases]
    remarks: Mapping[Column, Sequence[str]] = field(default_factory=dict)  # from steps that chose a column
    dropped: Sequence[Dropped] = ()
    findings: Sequence[Finding] = ()
    # For a column of text, after its aliases: a value that folds to what one of these does is read as that one.
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @functools.cached_property
    def spellings(self) -> dict[str, LookupTable]:
        """The levels by their folded form: x is read as `coalesce(Lookup([folded(x)], spellings[x.name]), x)`."""
        columns = {name: pl.Series(levels, dtype=pl.String) for name, levels in self.levels.items() if levels}
        return {name: LookupTable(_by_folded_form(levels), 1) for name, levels in columns.items()}

    @functools.cached_property
    def nodes(self) -> list[Expr]:
        """Every node, after its arguments."""
        return walk(self.outputs)

    @functools.cached_property
    def inputs(self) -> list[Input]:
        """The columns that a table needs to have."""
        return [node for node in self.nodes if isinstance(node, Input)]

    @functools.cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.outputs]
