"""What a column of a file says about itself as numbers: whether it is one, and its decimal mark."""

from __future__ import annotations

import re
from collections import Counter

import polars as pl

from featwright.parsing import Mark
from featwright.parsing.amounts import DIGITS, OTHER_MARK, SCIENTIFIC, SIGNS, in_ascii, plain_amounts

_CODE = r"^0[0-9]|^\+[0-9]{7,}$"  # leading zeros, or a telephone number
_CODE_WITH_E = "^(?:[0-9]+E[0-9]+|[0-9]{2,}e[0-9]+|[0-9]e[0-9]{3,})$"  # programs write 1e5, 1.2E4 or 7E+10
_VERSION = "^[0-9]{1,4}[.][12]?[0-9]$"
_BARE_COMMA = r"^-?[0-9]+(?:,[0-9]+)?$"
_EVIDENT_FRACTION = re.compile(r"-?[0-9]{1,9}[.,](?![0-9]{3}$)[0-9]{0,5}[1-9][0-9]*")
_FIRST_VALUES = 10
_AMBIGUOUS_PER_TYPO = 50  # where fewer cells than one in so many show a mark, they may be typos


class NumberEvidence:
    """Takes the column's values in any number of parts."""

    def __init__(self) -> None:
        self.plain = True  # all are written as a program would
        self.bare_commas = True  # or so, but for a decimal comma
        self.finite = False  # words such as Inf and Nan alone make no column of numbers
        self.misfits = False  # some are no numbers
        self.shown = Counter[Mark]()  # the values that only this decimal mark reads
        self.ambiguous = 0  # the values, such as 1,234, that the marks read differently
        self.example: dict[Mark | None, str] = {}  # of the former, and under None of the latter
        self.grouped: set[Mark] = set()  # the decimal marks by which the other one separates thousands somewhere
        self.digits_alone = True
        # With each decimal mark: whether all are written as integers, and whether all are exactly whole.
        self.integers, self.whole = dict.fromkeys(OTHER_MARK, True), dict.fromkeys(OTHER_MARK, True)
        self._evident: Mark | None = None  # a mark that most values show, which spares later ones the patterns
        self.are_padded = False  # some are codes such as 007
        self._exponent_codes = self._trailing_minus = False
        self._minor_versions: set[str] | None = set()  # while all values are like 3.10

    def add(self, text: pl.Series, numbers: pl.Series) -> None:
        """Values without nulls, and those of them that are plain numbers."""
        self.are_padded = self.are_padded or text.str.contains(_CODE).any()
        plain = not numbers.has_nulls()
        self.plain &= plain
        self.finite = self.finite or numbers.is_finite().any() or not plain
        if self._minor_versions is not None:
            alike = re.search(_VERSION, text[0]) and text.str.contains(_VERSION).all()
            minors = text.unique().str.extract("[.](.*)") if alike else None
            self._minor_versions = None if minors is None else self._minor_versions.union(minors.unique())
        if plain and not self._evident and not text.cast(pl.Int64, strict=False).has_nulls():
            exact = (numbers.abs() <= 2**53).all()
            self.whole = {mark: whole and exact for mark, whole in self.whole.items()}
            return
        self.bare_commas = self.bare_commas and text.str.contains(_BARE_COMMA).all()
        bare: Mark | None = "." if plain else "," if self.bare_commas else None
        first = text.head(_FIRST_VALUES).to_list()
        if bare and not self._evident and 2 * sum(bool(_EVIDENT_FRACTION.fullmatch(x)) for x in first) > len(first):
            self._evident, self.digits_alone = bare, False
            self.example.setdefault(bare, next(filter(_EVIDENT_FRACTION.fullmatch, first)))
            self.integers, self.whole = dict.fromkeys(OTHER_MARK, False), dict.fromkeys(OTHER_MARK, False)
        if bare and bare == self._evident:
            self.shown[bare] += len(text)
        else:
            self._match(text, numbers, plain)

    def _match(self, text: pl.Series, numbers: pl.Series, plain: bool) -> None:
        self.digits_alone = self.digits_alone and text.str.contains("^[+-]?[0-9]+$").all()
        self._trailing_minus = self._trailing_minus or (not plain and text.str.contains("^[0-9]+-$").any())
        self._exponent_codes = self._exponent_codes or text.str.contains(_CODE_WITH_E).any()
        bare = text if plain else in_ascii(text)
        signs, scientific = bare.str.contains(SIGNS), bare.str.contains(SCIENTIFIC)
        has = {mark: bare.str.contains(mark, literal=True) for mark in OTHER_MARK}
        fits = {m: (signs & bare.str.contains(DIGITS[m])) | (scientific & ~has[o]) for m, o in OTHER_MARK.items()}
        self.misfits |= (~(fits["."] | fits[","]) & numbers.is_null()).any()
        for mark, other in OTHER_MARK.items():
            self.shown[mark] += self._count(text, fits[mark] & ~fits[other], mark)
            self.grouped |= {mark} if (fits[mark] & has[other]).any() else set()
        self.ambiguous += self._count(text, fits["."] & fits[","] & (has["."] | has[","]), None)
        for mark, other in () if self.misfits else OTHER_MARK.items():
            if self.integers[mark] or self.whole[mark]:
                digits = text.to_frame("x").lazy().select(plain_amounts(pl.col("x"), (mark, other))).collect()[:, 0]
                values = digits.cast(pl.Float64, strict=False)
                self.integers[mark] &= not digits.cast(pl.Int64, strict=False).has_nulls()
                self.whole[mark] &= ((values == values.floor()) & (values.abs() <= 2**53)).all()

    def _count(self, text: pl.Series, marked: pl.Series, key: Mark | None) -> int:
        if count := int(marked.sum()):
            self.example.setdefault(key, text.filter(marked)[0])
        return count

    @property
    def marks(self) -> set[Mark]:
        """The decimal marks that the column shows, in more values than typos would explain."""
        typos = max(self.ambiguous > 1, self.ambiguous / _AMBIGUOUS_PER_TYPO)
        return {mark for mark, count in self.shown.items() if count > typos}

    @property
    def may_be_versions(self) -> bool:
        return any(len(minor) > 1 for minor in self._minor_versions or ())

    @property
    def are_labels(self) -> bool:
        """Versions such as 1.9 and 1.10; or codes such as 12E3 or bands such as 50-, where no value has a mark."""
        minors = self._minor_versions or set()
        versions = bool(minors & {"10", "20"}) and min(map(len, minors)) == 1
        return versions or ((self._exponent_codes or self._trailing_minus) and not self.example)

    def as_plain(self, text: pl.Expr, marks: tuple[Mark, ...]) -> pl.Expr:
        """Each number as a program would write it, and nulls for the other values."""
        if marks[0] == "." and self.plain:
            return text
        if marks[0] == "," and self.bare_commas:
            return text.str.replace(",", ".", literal=True)
        return plain_amounts(text, marks)

    def as_numbers(self, text: pl.Expr, marks: tuple[Mark, ...]) -> pl.Expr:
        plain = self.as_plain(text, marks)
        if self.integers[marks[0]]:
            return plain.cast(pl.Int64, strict=False)
        if self.digits_alone:
            return text  # ids too long for an integer: as floats they would lose digits
        numbers = plain.cast(pl.Float64, strict=False)
        return numbers.cast(pl.Int64, strict=False) if self.whole[marks[0]] else finite_or_null(numbers)


def finite_or_null(numbers: pl.Expr) -> pl.Expr:
    return pl.when(numbers.is_finite()).then(numbers)
