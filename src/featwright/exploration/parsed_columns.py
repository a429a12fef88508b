"""Columns parsed as discovery parses them: numbers and dates in text, and parts such as a title or a weekday."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from featwright.checks.order import date_format
from featwright.discover.candidates import Candidate, Derived, NameRegistry
from featwright.discover.structure import StructureReader
from featwright.errors import ColumnError, without_notices
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.parsing import Format
from featwright.recipe import Recipe
from featwright.report.counting.grouping import RowGroups
from featwright.report.counting.target_by_group import TargetByGroup
from featwright.report.counting.variables import Variable, typed_values
from featwright.sampling import sample_rows
from featwright.tables.kinds import ColumnKind, kind_of

_PROBE_ROWS = 2_000
_ROWS_TO_TELL_KINDS = 20_000
_GAIN_OF_A_PART = 0.01
_FEW_VALUES = 10


@dataclass(eq=False)
class ParsedColumn:
    """One column and how to parse it, as decided on a sample of its rows."""

    name: str
    raw: pl.Series
    kind: ColumnKind
    dates: Format | None = None  # for dates that are stored as text
    number: Candidate | None = None  # for numbers that are stored as text
    parts: list[Candidate] = field(default_factory=list)

    def values(self, raw: pl.Series) -> pl.Series:
        """The parsed values of this column, or of the same column in another table."""
        values = read_column(raw, type_of_dtype(self.raw.dtype))[0]
        if self.dates is not None:
            return read_column(values, "date", self.dates)[0]
        return self.made(self.number, values) if self.number else values

    def variable(self) -> Variable:
        values, dtype = self.values(self.raw), self.raw.dtype
        declared = dtype.categories if isinstance(dtype, pl.Enum) and values.dtype == pl.String else None
        return Variable(self.name, values, self.kind, declared)

    def made(self, candidate: Candidate, raw: pl.Series) -> pl.Series:
        recipe = Recipe([copy.copy(step) for step in candidate.steps])
        return typed_values(recipe.fit_transform({self.name: raw})[candidate.name])

    @property
    def sentinels(self) -> list[Candidate]:
        """Candidates that turn a placeholder such as -999 into a missing value."""
        return [part for part in self.parts if self.kind == "number" and part.kind is not Derived.DATE_PART]

    def best_part(self, whole: Variable, by_group: TargetByGroup) -> Candidate | None:
        """The part that best predicts the target, if it does so better than the whole column."""
        rows = sample_rows(len(self.raw), _PROBE_ROWS)
        sampled = by_group.take(rows)
        best, to_beat = None, 0.0
        if self.parts and self.kind not in ("id", "text"):
            to_beat = sampled.strength(sampled.totals(whole.grouped().take(rows))).share
        for candidate in self.parts:
            assert candidate.values is not None
            if candidate.levels <= _FEW_VALUES:  # as for each of many words: their codes are at hand
                groups = RowGroups(candidate.name, candidate.codes, [""] * candidate.levels, [])
            else:
                groups = Variable(candidate.name, typed_values(candidate.values)).grouped()
            strength = sampled.strength(sampled.totals(groups))
            worth = strength.share - len(groups) / len(rows)  # of two equally good parts, prefer the simpler
            if (
                strength.is_significant(len(self.parts))
                and worth > to_beat + _GAIN_OF_A_PART
                and not groups.mostly_rare
            ):
                best, to_beat = candidate, worth
        return best


def column_kinds(columns: Mapping[str, pl.Series], first: str | None) -> dict[str, ColumnKind]:
    """`first` is the table's first column, where a row counter usually stands."""
    sample = sample_rows(len(next(iter(columns.values()), ())), _ROWS_TO_TELL_KINDS)
    return {name: _kind(name, raw, sample, name == first) for name, raw in columns.items()}


def parse_columns(
    columns: Mapping[str, pl.Series], kinds: Mapping[str, ColumnKind], taken: Iterable[str]
) -> Iterator[ParsedColumn]:
    """`taken` has all of the table's names, which no part of a column may be given."""
    reader = StructureReader(NameRegistry(list(taken)))
    probe = sample_rows(len(next(iter(columns.values()), ())), _PROBE_ROWS)
    return (_read(name, raw, kinds[name], probe, reader) for name, raw in columns.items())


def chartable(columns: Mapping[str, pl.Series]) -> list[Variable]:
    """The parsed columns, or an error if one is of a type that can't be drawn."""
    parsed = list(parse_columns(columns, column_kinds(columns, next(iter(columns), None)), columns))
    for column in parsed:
        if column.kind == "other":
            raise ColumnError(f"{column.name!r} holds {column.raw.dtype} values, which can't be counted or drawn.")
    return [column.variable() for column in parsed]


def _kind(name: str, raw: pl.Series, sample: np.ndarray, first: bool) -> ColumnKind:
    """Only all rows can show that a column is constant, or that its values all differ."""
    kind = kind_of(name, raw.gather(sample), first)
    counter = first and raw.dtype.is_integer()
    settled = len(sample) == len(raw) or (kind in ("number", "category", "date") and not counter)
    return kind if settled else kind_of(name, raw, first)


def _read(name: str, raw: pl.Series, kind: ColumnKind, probe: np.ndarray, reader: StructureReader) -> ParsedColumn:
    column = ParsedColumn(name, raw, kind)
    if kind in ("constant", "other"):
        return column
    values = typed_values(raw.gather(probe))
    with without_notices():
        column.parts = reader.read(Candidate(name, values=values), kind) if values.count() else []
    if values.dtype != pl.String:
        return column
    if kind == "date":
        column.dates = date_format(raw)
    elif numbers := [x for x in column.parts if x.is_default and x.kind is not Derived.TEXT_LENGTH]:
        column.kind, column.number, column.parts = "number", numbers[0], []
    return column
