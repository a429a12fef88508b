from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from featwright.expr import Column, Expr, Input, walk

# For one column of text: other spellings, and the value of training that each stands for. None is a gap.
Aliases = Mapping[str | None, str | None]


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
