"""Columns as what they stand for, and the parts inside them, as discovery reads them."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from featwright.checks.order import date_order
from featwright.discover.candidates import Candidate, Names
from featwright.discover.structure import Reader
from featwright.errors import ColumnError, without_notices
from featwright.exploration.levels import Levels
from featwright.exploration.outcome import Outcome
from featwright.exploration.variables import Variable, plain
from featwright.expr.dates import Order, to_dates
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.recipe import Recipe
from featwright.sampling import sample_rows
from featwright.tables.kinds import ColumnKind, kind_of

_PROBE_ROWS = 2_000
_ROWS_TO_TELL_KINDS = 20_000
_GAIN_OF_A_PART = 0.01
_FEW_LEVELS = 10


@dataclass(eq=False)
class ColumnReading:
    """How one column is read, as settled on a sample of its rows."""

    name: str
    raw: pl.Series
    kind: ColumnKind
    order: Order | None = None  # for dates that are stored as text
    number: Candidate | None = None  # for numbers that are
    parts: list[Candidate] = field(default_factory=list)

    def values(self, raw: pl.Series) -> pl.Series:
        """Of this column, or of its namesake in another table."""
        values = read_column(raw, type_of_dtype(self.raw.dtype))[0]
        if self.order:
            return to_dates(values, self.order)
        return self.made(self.number, values) if self.number else values

    def variable(self) -> Variable:
        values, dtype = self.values(self.raw), self.raw.dtype
        declared = dtype.categories if isinstance(dtype, pl.Enum) and values.dtype == pl.String else None
        return Variable(self.name, values, self.kind, declared)

    def made(self, idea: Candidate, raw: pl.Series) -> pl.Series:
        recipe = Recipe([copy.copy(step) for step in idea.steps])
        return plain(recipe.fit_transform({self.name: raw})[idea.name])

    @property
    def sentinels(self) -> list[Candidate]:
        """Readings in which a number that stands for unknown is a gap."""
        return [part for part in self.parts if self.kind == "number" and "date" not in part.tags]

    def best_part(self, whole: Variable, outcome: Outcome) -> Candidate | None:
        """The part that says most about the target, if that is more than the column as a whole does."""
        rows = sample_rows(len(self.raw), _PROBE_ROWS)
        sampled = outcome.take(rows)
        best, to_beat = None, 0.0
        if self.parts and self.kind not in ("id", "text"):
            to_beat = sampled.strength(sampled.tally(whole.levels().take(rows))).share
        for idea in self.parts:
            assert idea.values is not None
            if idea.levels <= _FEW_LEVELS:  # as for each of many words: their codes are at hand
                levels = Levels(idea.name, idea.codes, [""] * idea.levels, [])
            else:
                levels = Variable(idea.name, plain(idea.values)).levels()
            strength = sampled.strength(sampled.tally(levels))
            worth = strength.share - len(levels) / len(rows)  # of two readings that say the same, the simpler
            if strength.stands_out(len(self.parts)) and worth > to_beat + _GAIN_OF_A_PART and not levels.mostly_rare:
                best, to_beat = idea, worth
        return best


def read_columns(columns: Mapping[str, pl.Series], taken: Iterable[str] = ()) -> Iterator[ColumnReading]:
    """`taken` has all of the table's names, in order."""
    taken = list(taken) or list(columns)
    rows = len(next(iter(columns.values()), ()))
    reader, probe, sample = Reader(Names(taken)), sample_rows(rows, _PROBE_ROWS), sample_rows(rows, _ROWS_TO_TELL_KINDS)
    for name, raw in columns.items():
        yield _read(name, raw, _kind(name, raw, sample, name == taken[0]), probe, reader)


def chartable(columns: Mapping[str, pl.Series]) -> list[Variable]:
    """Columns that a user has asked about by name."""
    readings = list(read_columns(columns))
    for reading in readings:
        if reading.kind == "other":
            raise ColumnError(f"{reading.name!r} holds {reading.raw.dtype} values, which can't be counted or drawn.")
    return [reading.variable() for reading in readings]


def _kind(name: str, raw: pl.Series, sample: np.ndarray, first: bool) -> ColumnKind:
    """Only all rows can show that a column is constant, or that its values all differ."""
    kind = kind_of(name, raw.gather(sample), first)
    counter = first and raw.dtype.is_integer()
    settled = len(sample) == len(raw) or (kind in ("number", "category", "date") and not counter)
    return kind if settled else kind_of(name, raw, first)


def _read(name: str, raw: pl.Series, kind: ColumnKind, probe: np.ndarray, reader: Reader) -> ColumnReading:
    reading = ColumnReading(name, raw, kind)
    if kind in ("constant", "other"):
        return reading
    values = plain(raw.gather(probe))
    with without_notices():
        reading.parts = reader.read(Candidate(name, values=values), kind) if values.count() else []
    if values.dtype != pl.String:
        return reading
    if kind == "date":
        reading.order = date_order(raw) or "mdy"
    elif numbers := [x for x in reading.parts if "always" in x.tags and "length" not in x.tags]:
        reading.kind, reading.number, reading.parts = "number", numbers[0], []
    return reading
