"""Each column's type, settled from all of its values as a file spells them."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from featwright.errors import listed, notify
from featwright.expr.types import NUMERIC
from featwright.parsing import Format, Mark
from featwright.parsing.amounts import OTHER_MARK
from featwright.parsing.missing import MISSING_AMONG_NUMBERS
from featwright.tables.column_marks import MarkChoice
from featwright.tables.date_columns import DateColumn
from featwright.tables.numerals import NumberEvidence, finite_or_null
from featwright.tables.options import ReadOptions, Trained

_MISSING = sorted(MISSING_AMONG_NUMBERS)
_TRUE = ["true", "wahr", "vrai", "verdadero", "verdadeiro"]  # as Excel writes them in several languages
_FALSE = ["false", "falsch", "faux", "falso"]
_TRUTHS = dict.fromkeys([*_TRUE, "yes"], True) | dict.fromkeys([*_FALSE, "no"], False)
_FEW, _MANY = 20, 2_000  # of a column with many values, a few are looked at first


class Survey:
    """What is known of one column, from its values in any number of parts."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name, self.known, self.trained = name, options.type_of(name), options.trained(name)
        self.filled = self.present = False  # present: some value is no word for a missing one
        self.infinite = False  # or NaN, in a column that Polars parsed
        self.missing_words: set[str] = set()
        # Each is given up, as None, when a value rules it out.
        open_ = self.known in (None, *NUMERIC, "boolean")
        self.truths: set[str] | None = set() if open_ else None
        holds_amounts = self.trained is not None and self.trained.format.decimal is not None
        self.numerals = NumberEvidence() if open_ or holds_amounts else None
        self.days = DateColumn(name, options) if options.may_be_dates(name) else None

    def add(self, column: pl.Series) -> None:
        if column.null_count() == len(column):
            return
        self.filled = True
        if column.dtype != pl.String:  # it has been parsed already
            return
        if self.days is not None:
            self.days.add(column.drop_nulls())
        if len(column) > _MANY and not self.present:  # which spares most columns of text the rest
            self._add(column.head(_FEW))
            column = column.slice(_FEW)
        self._add(column)

    def _add(self, column: pl.Series) -> None:
        if self.truths is None and self.numerals is None:
            return
        text = column.drop_nulls()
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.has_nulls() or numbers.is_nan().any():
            missing = text.is_in(_MISSING)
            self.missing_words.update(text.filter(missing).unique())
            text, numbers = text.filter(~missing), numbers.filter(~missing)
        if text.is_empty():
            return
        self.present = True
        if self.truths is not None:
            words = set(text.unique().head(1_000).str.to_lowercase()) if text[0].lower() in _TRUTHS else {""}
            self.truths = self.truths | words if words <= _TRUTHS.keys() else None
            if self.truths and self.known not in NUMERIC:
                self.numerals = None
        if self.numerals is not None:
            self.numerals.add(text, numbers)
            # Where numbers are expected, values that are none are left for the recipe to count.
            if self.known not in NUMERIC and (self.numerals.misfits or self.numerals.are_padded):
                self.numerals = None

    @property
    def is_boolean(self) -> bool:
        """A column of yes and no alone stays as it is: these are labels that people expect back."""
        return bool(self.truths and self.truths - {"yes", "no"})

    @property
    def plain_dtype(self) -> pl.DataType | None:
        """A type that every further value would confirm, if Polars can parse it as that."""
        if not self.present or len(self.missing_words) > 1:
            return None
        if self.truths:
            return pl.Boolean() if self.truths <= {"true", "false"} else None
        found = self.numerals
        if found is None or self.known == "text" or not (found.plain and found.finite) or found.may_be_versions:
            return None
        if found.integers["."]:
            return pl.Int64()
        expects_comma = self.trained is not None and self.trained.format.decimal == ","
        return pl.Float64() if found.marks == {"."} and not (found.whole["."] or expects_comma) else None

    @property
    def numbers(self) -> NumberEvidence | None:
        """If the column is one of numbers."""
        found = self.numerals
        if found is None or self.is_boolean or not found.finite or (found.are_labels and self.known not in NUMERIC):
            return None
        return found


def conversions(
    surveys: Mapping[str, Survey], schema: pl.Schema, options: ReadOptions, separator: str
) -> dict[str, pl.Expr]:
    """For each column of cells, its values."""
    evidence = {survey.name: found for survey in surveys.values() if (found := survey.numbers)}
    trained = {survey.name: survey.trained for survey in surveys.values() if survey.trained and survey.numbers}
    choice = MarkChoice(evidence, trained, options.decimal, separator)
    marks = {name: choice.of(name) for name in evidence}
    changed = [n for n, x in trained.items() if marks[n] != x.marks[0] and (evidence[n].example or x.type == "text")]
    if changed and not options.decimal:
        notify(f"The numbers in {listed(changed)} have another decimal mark than in training, and were read by it.")

    def values(cells: pl.Expr, survey: Survey, dtype: pl.DataType) -> pl.Expr:
        name = survey.name
        if dtype != pl.String:
            return finite_or_null(cells) if survey.infinite else cells
        if survey.is_boolean:
            return cells.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
        if name in trained:
            return _as_trained(cells, evidence[name], marks[name], trained[name])
        if name in evidence:
            return _as_found(cells, evidence[name], marks[name], name, options)
        return cells if survey.days is None else survey.days.read(cells)

    return {key: values(pl.col(key), survey, schema[key]) for key, survey in surveys.items()}


def _as_found(cells: pl.Expr, evidence: NumberEvidence, mark: Mark, name: str, options: ReadOptions) -> pl.Expr:
    """Numbers, whose format is recorded. A program's plain numbers say nothing about how people will write them."""
    format = Format(mark, grouped=mark in evidence.grouped)
    if mark == "," or not evidence.plain or (options.decimal and evidence.ambiguous and not evidence.marks):
        options.formats[name] = format
    marks, other = format.marks(whole=False), OTHER_MARK[mark]
    if other not in marks and (count := evidence.shown[other]):
        notify(
            f"In {name!r}, {count:,} of the numbers can't be read with the decimal mark {mark!r}, such as "
            f"{evidence.example[other]}. They are treated as missing."
        )
    if evidence.misfits:  # in a column that the caller calls numbers
        return pl.coalesce(evidence.as_plain(cells, marks), cells)
    return evidence.as_numbers(cells, marks)


def _as_trained(cells: pl.Expr, evidence: NumberEvidence, mark: Mark, trained: Trained) -> pl.Expr:
    """Numbers; or, so that the recipe can count the unreadable values, text in the format that it expects."""
    expected, other = trained.marks[0], OTHER_MARK[mark]
    if trained.type == "text":
        return cells if mark == expected else cells.str.replace_many({".": ",", ",": "."})
    marks = trained.marks if mark == expected else (mark, other)
    if not evidence.misfits and (other in marks or not evidence.shown[other]):
        return evidence.as_numbers(cells, marks)
    return pl.coalesce(evidence.as_plain(cells, marks).str.replace(".", expected, literal=True), cells)
