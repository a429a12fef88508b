"""Numbers as people write them: with a decimal comma, thousands separators, a currency or a percent sign.

An amount is first rewritten as a program would write it, such as `-500.25` or `12.5e-2`. Every engine reads that alike.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, TypeVar

import polars as pl

from featwright.parsing.text import SPACES

Mark = Literal[".", ","]  # the decimal mark
Text = TypeVar("Text", pl.Series, pl.Expr)

OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}
_CURRENCIES = "$¢£¤¥֏৳฿៛₡₦₨₩₪₫€₭₮₱₲₴₵₸₹₺₼₽₾₿\uff04\uffe1\uffe5"
_MINUS, _THIN_SPACES, _APOSTROPHE = "\u2212", "\u00a0\u2009\u202f", "\u2019"
# The patterns for a whole value apply once these characters have been replaced. The last are full-width forms.
ASCII_FOR = {
    **dict.fromkeys(_CURRENCIES[1:], "$"),
    **dict.fromkeys(_THIN_SPACES, " "),
    _MINUS: "-",
    _APOSTROPHE: "'",
    **{chr(ord(character) + 0xFEE0): character for character in "0123456789.,+-%"},
}

_INDIAN = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"


def _digits(mark: Mark, spaces: str = " '") -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[mark]}{spaces}][0-9]{{3}})+"
    whole = f"{_INDIAN}|{grouped}" if mark == "." else grouped
    return f"(?:{whole}|[0-9]+)(?:[{mark}][0-9]+)?|[{mark}][0-9]+"


# A whole value is an amount if what surrounds its digits is one of these, and the digits fit the decimal mark.
_BODY = "[0-9.,' ]+[%$]?"
SIGNS = f"^(?:[+-]? ?[$]?{_BODY}|[$] ?[+-]{_BODY}|[$]?{_BODY}-|[$]? ?[(][$]?{_BODY}[)] ?[$]?)$"
DIGITS: dict[Mark, str] = {
    ".": f"^[^0-9.,']*(?:{_digits('.')}|[0-9]+[.])[^0-9.,']*$",
    ",": f"^[^0-9.,']*(?:{_digits(',')})[^0-9.,']*$",
}
NEGATIVE = "[(-]"
SCIENTIFIC = "^[+-]?[0-9.,]+[eE][+-]?[0-9]+$"


def amount_pattern(mark: Mark) -> str:
    """The digits of an amount inside other text."""
    pattern = _digits(mark, f" '{_THIN_SPACES}{_APOSTROPHE}")
    return pattern if mark == "." else pattern.rpartition("|")[0]  # in text, a leading comma is punctuation


def first_amount_patterns(mark: Mark) -> list[str]:
    """Each captures the first amount in text. The first to match is the right one."""
    amount, currency = f"(?:{amount_pattern(mark)})", f"(?:[{_CURRENCIES}] ?)?"
    start, end, minus = r"^[^\pL\d]*?", r"(?: ?%)?", f"[{_MINUS}-]"
    # A hyphen is a minus sign only where no word runs into it.
    return [rf"{start}({minus}{currency}{amount}{end})(?:\D|$)", rf"({amount}{end})(?:\D|$)"]


ANY_AMOUNT = f"(?:{amount_pattern('.')}|{amount_pattern(',')})"
# Text whose first number leaves no doubt about the mark: 12,5 and 1.234.567, but not 1,234 or 1,2,3.
SHOWS_MARK: dict[Mark, str] = {
    mark: rf"^\D*(?:\d[\d{other} ]*[{mark}](?:\d\d?|\d{{4,}})|(?:0|\d{{4,}}|\d+[{other}]\d{{3}})[{mark}]\d{{3}}"
    rf"|\d{{1,3}}(?:[{other}]\d{{3}}){{2,}})(?:[^\d.,]|$)"
    for mark, other in OTHER_MARK.items()
}

_TRANSLATION = str.maketrans(ASCII_FOR)
_has_signs, _is_scientific, _is_negative = (re.compile(pattern).search for pattern in (SIGNS, SCIENTIFIC, NEGATIVE))
_fits = {mark: re.compile(pattern).search for mark, pattern in DIGITS.items()}
_NOT_DIGITS = {mark: re.compile(f"[^0-9{mark}]") for mark in OTHER_MARK}


def plain_amount(text: str, marks: Sequence[Mark]) -> str | None:
    """The amount as a program would write it, by the first of the marks that fits. None if it is no amount."""
    text = text.translate(_TRANSLATION).strip(SPACES)
    if not _has_signs(text):
        return text.replace(",", ".") if _is_scientific(text) else None
    for mark in marks:
        if _fits[mark](text):
            digits = _NOT_DIGITS[mark].sub("", text).replace(",", ".")
            return "-" * bool(_is_negative(text)) + digits + "e-2" * ("%" in text)
    return None


def in_ascii(text: Text) -> Text:
    """Ready for `SIGNS` and `DIGITS`."""
    return text.str.replace_many(ASCII_FOR).str.strip_chars(SPACES)


def plain_amounts(text: pl.Expr, marks: Sequence[Mark]) -> pl.Expr:
    """`plain_amount` of each value."""
    text = in_ascii(text)
    digits = pl.coalesce(
        pl.when(text.str.contains(DIGITS[mark])).then(text.str.replace_all(f"[^0-9{mark}%]+", "")) for mark in marks
    )
    signed = pl.when(text.str.contains(NEGATIVE)).then("-" + digits).otherwise(digits)
    plain = pl.when(text.str.contains(SIGNS)).then(signed).when(text.str.contains(SCIENTIFIC)).then(text)
    return plain.str.replace_many({",": ".", "%": "e-2"})
