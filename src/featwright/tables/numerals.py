"""Numbers as people write them: with decimal commas, thousands separators, currency and percent signs."""

from __future__ import annotations

import re
from typing import TypeVar

import polars as pl

Text = TypeVar("Text", pl.Series, pl.Expr)

_CODE = r"^0[0-9]|^\+[0-9]{7,}$"  # leading zeros, or a telephone number
_GROUPING = r"[ '\u2019]"
_CURRENCY = r"^([(+-]?) ?\p{Sc}\s?|\s?\p{Sc}(\)?)$"
_ENDING = r"(?:[eE][+-]?[0-9]+|%)?"
_INDIAN = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_WHOLE = {
    ".": rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:,|{_GROUPING})[0-9]{{3}})+|{_INDIAN}",
    ",": rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:\.|{_GROUPING})[0-9]{{3}})+",
}
_WITH_MARK = {
    ".": rf"^[+-]?(?:(?:{_WHOLE['.']})(?:\.[0-9]*)?|\.[0-9]+){_ENDING}$",
    ",": rf"^[+-]?(?:(?:{_WHOLE[',']})(?:,[0-9]+)?|,[0-9]+){_ENDING}$",
}
_BARE_COMMA = r"^-?[0-9]+(?:,[0-9]+)?$"
_EVIDENT_FRACTION = re.compile(r"-?[0-9]{1,9}\.(?![0-9]{3}$)[0-9]{0,5}[1-9][0-9]*")
_OTHER = {".": ",", ",": "."}


class Numerals:
    """What a column's values, seen in any number of parts, say about it as numbers."""

    def __init__(self) -> None:
        self.plain = True  # all are written as a program would
        self.bare_commas = True  # or so, but for a decimal comma
        self.codes = self.finite = False  # words such as Inf and Nan alone make no column of numbers
        self.misfits = False  # some are no numbers
        self.shown: set[str] = set()  # the decimal marks that some value leaves no doubt about
        self.doubtful: str | None = None  # a value such as 1,234, which depends on the mark
        self.digits_alone = True
        self.open_ended = False  # some are like 50-
        # With each decimal mark: whether all are written as integers, and whether all are exactly whole.
        self.integers, self.whole = dict.fromkeys(_OTHER, True), dict.fromkeys(_OTHER, True)

    def add(self, text: pl.Series, numbers: pl.Series) -> None:
        """Values without gaps, and those of them that are plain numbers."""
        self.codes = self.codes or text.str.contains(_CODE).any()
        plain = not numbers.has_nulls()
        self.plain &= plain
        self.finite = self.finite or numbers.is_finite().any() or not plain
        if plain and not self.shown and any(map(_EVIDENT_FRACTION.fullmatch, text.head(10))):
            self.shown, self.bare_commas, self.digits_alone = {"."}, False, False
            self.integers, self.whole = dict.fromkeys(_OTHER, False), dict.fromkeys(_OTHER, False)
        self.bare_commas = self.bare_commas and text.str.contains(_BARE_COMMA).all()
        for mark, bare_fraction in ((".", plain), (",", self.bare_commas)):
            if bare_fraction and self.shown == {mark} and not (self.whole[mark] or self.integers[mark]):
                return  # nothing more can be learnt
        if plain and not text.cast(pl.Int64, strict=False).has_nulls():
            exact = (numbers.abs() <= 2**53).all()
            self.whole = {mark: whole and exact for mark, whole in self.whole.items()}
            return
        self.digits_alone = self.digits_alone and text.str.contains("^[+-]?[0-9]+$").all()
        self.open_ended = self.open_ended or (not plain and text.str.contains("^[0-9]+-$").any())
        bare = text if plain else _undressed(text)
        fits = {mark: bare.str.contains(pattern) for mark, pattern in _WITH_MARK.items()}
        self.shown |= {mark for mark, other in _OTHER.items() if (fits[mark] & ~fits[other]).any()}
        self.misfits |= (~(fits["."] | fits[","]) & numbers.is_null()).any()
        doubtful = text.filter(fits["."] & fits[","] & bare.str.contains("[.,]"))
        self.doubtful = self.doubtful or next(iter(doubtful), None)
        for mark in () if self.misfits else _OTHER:
            if self.integers[mark] or self.whole[mark]:
                digits = bare.to_frame("x").select(_as_plain(pl.col("x"), mark)).to_series()
                values = digits.cast(pl.Float64, strict=False)
                self.integers[mark] &= not digits.cast(pl.Int64, strict=False).has_nulls()
                self.whole[mark] &= ((values == values.floor()) & (values.abs() <= 2**53)).all()

    @property
    def are_bands(self) -> bool:
        """50- is a debit among amounts such as 12.50, but otherwise a band, as of ages."""
        return self.open_ended and not (self.shown or self.doubtful)

    def read(self, text: pl.Expr, mark: str) -> pl.Expr:
        """Where some are no numbers, the result is text, in which those that are have been made plain."""
        if self.plain if mark == "." else self.bare_commas:
            plain = text if mark == "." else text.str.replace(",", ".", literal=True)
        else:
            plain = made_plain(text, mark)
        if self.misfits:
            # A fourth decimal leaves no doubt about the point, whichever mark the text is later read with.
            return plain.str.replace(r"^([+-]?[0-9]+\.[0-9]{3})(e.*)?$", "${1}0${2}")
        if self.integers[mark]:
            return plain.cast(pl.Int64, strict=False)
        if self.digits_alone:
            return text  # ids too long for an integer: as floats they would lose digits
        numbers = plain.cast(pl.Float64, strict=False)
        return numbers.cast(pl.Int64, strict=False) if self.whole[mark] else finite(numbers)


def made_plain(text: pl.Expr, mark: str) -> pl.Expr:
    """Each number as a program would write it, whatever the other values are."""
    return _as_plain(_undressed(text), mark)


def finite(numbers: pl.Expr) -> pl.Expr:
    return pl.when(numbers.is_finite()).then(numbers)


def _undressed(text: Text) -> Text:
    """Without a currency, and with a sign in front for (5) and 5-."""
    bare = text.str.normalize("NFKC").str.replace("\u2212", "-", literal=True).str.replace(r"\s%$", "%")
    bare = bare.str.replace(_CURRENCY, "${1}${2}")
    return bare.str.replace(r"^\(([0-9.,\s]+%?)\)$|^([0-9.,\s]+)-$", "-${1}${2}")


def _as_plain(bare: pl.Expr, mark: str) -> pl.Expr:
    """A value that only the other mark fits is read with that."""

    def by(mark: str) -> pl.Expr:
        digits = bare.str.replace_all(rf"{_GROUPING}|[{_OTHER[mark]}]", "")
        return digits.str.replace(",", ".", literal=True).str.replace("%", "e-2", literal=True)

    fits = {mark: bare.str.contains(pattern) for mark, pattern in _WITH_MARK.items()}
    return pl.when(fits[mark]).then(by(mark)).when(fits[_OTHER[mark]]).then(by(_OTHER[mark])).otherwise(bare)
