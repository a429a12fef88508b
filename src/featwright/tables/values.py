"""Each column's type, settled from all of its values as a file spells them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from featwright.errors import DataError
from featwright.expr.types import MISSING_WORDS, NUMERIC
from featwright.tables.days import Days
from featwright.tables.numerals import Numerals, finite
from featwright.tables.options import MARKS, Mark, Reading

_MISSING = sorted(
    MISSING_WORDS | {"na", "Na", "N.A.", "n.a.", "NAN", "Null", "NONE", "none", "--", ".", "\u2013", "\u2014"}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)  # fmt: skip
_TRUE = ["true", "wahr", "vrai", "verdadero", "verdadeiro"]  # as Excel writes them in several languages
_FALSE = ["false", "falsch", "faux", "falso"]
_TRUTHS = dict.fromkeys([*_TRUE, "yes"], True) | dict.fromkeys([*_FALSE, "no"], False)
_FEW, _MANY = 20, 2_000


class Survey:
    """What is known of one column. The result doesn't depend on the parts in which its values come."""

    def __init__(self, name: str, reading: Reading) -> None:
        self.name, known = name, reading.types.get(name)
        self.trained_mark = next((mark for mark in MARKS if mark == known), None)
        self.known = "number" if self.trained_mark else known
        self.filled = self.present = False  # present: some value is no word for a gap
        self.infinite = False  # or NaN, in a column that Polars parsed
        self.missing_words: set[str] = set()
        # Each is given up, as None, when a value rules it out.
        open_ = self.known in (None, *NUMERIC, "boolean")
        self.truths: set[str] | None = set() if open_ else None
        self.numerals = Numerals() if open_ else None
        self.days = Days() if reading.may_be_dates(name) else None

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
        self._add(column)

    def _add(self, column: pl.Series) -> None:
        if self.truths is None and self.numerals is None:
            return
        text = column.drop_nulls()
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.has_nulls() or numbers.is_nan().any():
            gaps = text.is_in(_MISSING)
            self.missing_words.update(text.filter(gaps).unique())
            text, numbers = text.filter(~gaps), numbers.filter(~gaps)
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
            if self.known not in NUMERIC and (self.numerals.codes or self.numerals.misfits):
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
        if self.numerals is None or not (self.numerals.plain and self.numerals.finite):
            return None
        if self.numerals.integers["."]:
            return pl.Int64()
        return pl.Float64() if self.numerals.shown == {"."} and not self.numerals.whole["."] else None

    @property
    def numbers(self) -> Numerals | None:
        """If the column is one of numbers."""
        found = self.numerals
        if found is None or self.is_boolean or not found.finite or (found.are_bands and self.known not in NUMERIC):
            return None
        return found

    def read(self, text: pl.Expr, reading: Reading, mark: Mark) -> pl.Expr:
        if self.is_boolean:
            return text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
        if self.numbers:
            return self.numbers.read(text, mark)
        return text if self.days is None else self.days.read(text, self.name, reading)


def _mark(name: str, numerals: Numerals, hints: Sequence[Mark | None], file_marks: set[str], separator: str) -> Mark:
    """The column's own values decide, then the hints in their order, then the file's other columns."""
    hinted: list[set[str]] = [{hint} for hint in hints if hint]
    for marks in (numerals.shown, *hinted, file_marks):
        if len(marks) == 1:
            return "," if "," in marks else "."
    doubtful = numerals.doubtful
    usual = not file_marks and (separator == "," or (separator != ";" and "," not in (doubtful or "")))
    if doubtful is None or usual:
        return "."
    raise DataError(
        f"In {name!r}, {doubtful} may have a decimal {'comma' if ',' in doubtful else 'point'} "
        "or a thousands separator. Say which mark is the decimal one, with --decimal."
    )


def conversions(
    surveys: Mapping[str, Survey], schema: pl.Schema, reading: Reading, separator: str
) -> dict[str, pl.Expr]:
    """For each column of cells, its values."""
    shown = {survey: survey.numerals.shown for survey in surveys.values() if survey.numerals}
    file_marks = set().union(*shown.values())
    # Training's marks are no guide to a file that is seen to follow another country's custom.
    as_trained = all((x.trained_mark or ".") in marks for x, marks in shown.items() if marks and x.known)

    def mark_of(survey: Survey) -> Mark:
        if not (numerals := survey.numbers):
            return "."
        rewritten = file_marks == {"."} and "." in (numerals.doubtful or "")  # by a program, as 2.125 beside 0.5 is
        hints = [reading.decimal, survey.trained_mark if as_trained and not rewritten else None]
        mark = _mark(survey.name, numerals, hints, file_marks, separator)
        # A program's plain numbers say nothing about how people will write them.
        if mark == "," or not numerals.plain or (separator == ";" and (numerals.shown or numerals.doubtful)):
            reading.forms[survey.name] = mark
        return mark

    def values(key: str) -> pl.Expr:
        mark = mark_of(surveys[key])
        if schema[key] == pl.String:
            return surveys[key].read(pl.col(key), reading, mark)
        return finite(pl.col(key)) if surveys[key].infinite else pl.col(key)

    return {key: values(key) for key in surveys}
