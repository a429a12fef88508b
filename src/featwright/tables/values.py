"""Each column's type, settled from all of its values as a file spells them."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from featwright.errors import DataError
from featwright.expr import Type
from featwright.expr.series import finite
from featwright.expr.types import MISSING_WORDS, NUMERIC
from featwright.tables.frames import Frame

_MISSING = sorted(
    MISSING_WORDS | {"na", "Na", "N.A.", "n.a.", "NAN", "Null", "NONE", "none", "--", ".", "\u2013", "\u2014"}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)  # fmt: skip
_CODE = r"^[+-]?0[0-9]|^\+[0-9]{7}"  # leading zeros, or a telephone number
_GROUPING = r"[ '\u00a0\u202f\u2019]"
_CURRENCY = r"^([(+-]?) ?\p{Sc}\s?|\s?\p{Sc}(\)?)$"
_WITH_MARK = {
    ".": rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,|{_GROUPING})[0-9]{{3}})+)(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?$",
    ",": rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:\.|{_GROUPING})[0-9]{{3}})+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?$",
}


def settle_types(table: pl.DataFrame, separator: str, decimal: str | None, known: Mapping[str, Type]) -> pl.DataFrame:
    columns = Frame({column.name: column for column in table.get_columns()}, len(table)).columns
    numbers = {}
    for name, column in columns.items():
        if known.get(name, "number") not in (*NUMERIC, "boolean") or column.null_count() == len(column):
            continue
        if (truths := _booleans(column)) is not None:
            columns[name] = truths
        elif (number := _Numerals.of(column, expected=known.get(name) in NUMERIC)) is not None:
            numbers[name] = number
    # One file has one decimal mark, so the columns that show it settle those that could have either.
    shown = {mark for number in numbers.values() if len(number.marks) == 1 for mark in number.marks}
    file_mark = decimal or (shown.pop() if len(shown) == 1 else "." if separator != ";" else None)
    return pl.DataFrame(columns | {name: number.read(name, file_mark) for name, number in numbers.items()})


def _booleans(column: pl.Series) -> pl.Series | None:
    def read(text: pl.Series) -> pl.Series | None:
        words = _present(text).str.to_lowercase()
        return words == "true" if words.is_in(["true", "false"]).all() else None

    if read(column.head(100)) is None or (truths := read(column)) is None:
        return None
    return truths if truths.null_count() < len(truths) else None


def _present(text: pl.Series) -> pl.Series:
    return text.set(text.is_in(_MISSING).fill_null(False), None)


class _Numerals:
    """A column of numbers as written: bare digits and marks, and the decimal marks that fit them all."""

    def __init__(self, digits: pl.Series, marks: list[str], percent: pl.Series | None = None) -> None:
        self.digits, self.marks, self.percent = digits, marks, percent

    @classmethod
    def of(cls, column: pl.Series, expected: bool) -> _Numerals | None:
        """Where numbers are expected, values that are none are left for the recipe to count."""
        if not expected and len(column) > 100 and column.head(100).is_not_null().any():
            head = _present(column.head(100))
            if head.is_not_null().any() and cls.of(head, expected) is None:
                return None
        text = column if _all_plain(column) else _present(column)
        if text.null_count() == len(text) or (not expected and text.str.contains(_CODE).any()):
            return None
        if _all_plain(text):
            either = text.head(100).str.contains(_WITH_MARK[","]).all() and text.str.contains(_WITH_MARK[","]).all()
            return cls(text, [".", ","] if either else ["."])
        percent = text.str.ends_with("%").fill_null(False)
        digits = text.str.normalize("NFKC").str.replace("\u2212", "-", literal=True).str.replace(r"\s?%$", "")
        digits = digits.str.replace(_CURRENCY, "${1}${2}").str.replace(r"^\(([0-9.,\s]+)\)$", "-${1}")
        misfits = {
            mark: (~(digits.str.contains(pattern) & digits.str.contains("[0-9]"))).sum()
            for mark, pattern in _WITH_MARK.items()
        }
        fewest = min(misfits.values())
        if fewest and not expected:
            return None
        return cls(digits, [mark for mark in misfits if misfits[mark] == fewest], percent if percent.any() else None)

    def read(self, name: str, file_mark: str | None) -> pl.Series:
        marked = self.digits.str.contains("[.,]") if len(self.marks) > 1 else None
        if marked is not None and not file_mark and marked.any():
            example = self.digits.filter(marked)[0]
            if "," in example:
                raise DataError(
                    f"In {name!r}, {example} may have a decimal comma or a thousands separator. "
                    "Say which mark is the decimal one, with --decimal."
                )
        mark = self.marks[0] if len(self.marks) == 1 else file_mark or "."
        plain = self.digits
        if mark == "," or not _all_plain(plain):
            bare = plain.str.replace_all(rf"{_GROUPING}|[{'.' if mark == ',' else ','}]", "")
            fits = plain.str.contains(_WITH_MARK[mark]).fill_null(False)
            plain = bare.str.replace(",", ".", literal=True).zip_with(fits, plain)
        if self.percent is not None:
            plain = (plain + "e-2").zip_with(self.percent, plain)
        if not _all_plain(plain):
            return plain
        whole = plain.cast(pl.Int64, strict=False)
        if whole.null_count() == plain.null_count():
            return whole
        if plain.head(100).str.contains(r"^[0-9]+$").all() and plain.str.contains(r"^[0-9]+$").all():
            return plain  # ids too long for an integer: as floats they would lose digits
        numbers = finite(plain.cast(pl.Float64))
        exactly_whole = (numbers == numbers.floor()).all() and (numbers.abs() <= 2**53).all()
        return numbers.cast(pl.Int64) if exactly_whole else numbers


def _all_plain(text: pl.Series) -> bool:
    return text.cast(pl.Float64, strict=False).null_count() == text.null_count()
