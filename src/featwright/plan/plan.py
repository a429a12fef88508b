"""The fitted result: output columns as expressions, with the record of how they came about."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from featwright.expr import Column, Expr, Input, LookupTable, call, walk
from featwright.parsing.text import folded_word, lookalikes
from featwright.plan.history import Attached, inputs_among

# For one column of text: other spellings, and the value of training that each stands for. None is a null.
Aliases = Mapping[str | None, str | None]


def folded(x: Expr) -> Expr:
    """Text without its letter case and the spaces around it."""
    return call("lower", call("trim", x))


def _by_folded_form(levels: Sequence[str]) -> dict[str, str]:
    """Each level by its folded form, and by the forms that look the same."""
    spellings = {folded_word(level): level for level in levels}
    for key, level in list(spellings.items()):
        for form in () if key.isascii() and " " not in key else lookalikes(key):
            spellings.setdefault(form, level)
    return spellings


class Dropped(NamedTuple):
    column: str
    step: str
    why: str


class Finding(NamedTuple):
    """A candidate that passed screening, and what cross-validation made of it. Gains are shares of the loss."""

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
    def folded_levels(self) -> dict[str, dict[str, str]]:
        """For each column of text, its levels by their folded form."""
        return {name: _by_folded_form(levels) for name, levels in self.levels.items() if levels}

    @functools.cached_property
    def spellings(self) -> dict[str, LookupTable]:
        """The same as tables: x is read as `coalesce(Lookup([folded(x)], spellings[x.name]), x)`."""
        return {
            name: LookupTable(pl.DataFrame({"folded": list(levels), "spelling": list(levels.values())}), 1)
            for name, levels in self.folded_levels.items()
        }

    @functools.cached_property
    def nodes(self) -> list[Expr]:
        """Every node, after its arguments."""
        return walk(self.outputs)

    @functools.cached_property
    def inputs(self) -> list[Input]:
        """The columns that a table needs to have, each once."""
        by_name: dict[str, Input] = {}
        for x in inputs_among(self.nodes):
            by_name.setdefault(x.name, x)
        return list(by_name.values())

    @functools.cached_property
    def attached(self) -> list[Attached]:
        """The columns that are computed from related tables before the plan runs."""
        return [node for node in self.nodes if isinstance(node, Attached)]

    @functools.cached_property
    def leaves(self) -> list[Input]:
        """The columns that an engine reads: the table's own, and the attached ones."""
        return [node for node in self.nodes if isinstance(node, Input)]

    @functools.cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.outputs]
