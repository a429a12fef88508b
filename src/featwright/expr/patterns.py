"""Regular expressions: the RE2 subset, which every engine matches alike and in linear time."""

from __future__ import annotations

import functools
import re
from typing import Any

import polars as pl
import re2

from featwright.errors import ParameterError

# Polars' engine reads these as Unicode classes or as word boundaries; RE2 doesn't.
_ASCII_CLASSES = {
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\w": "[0-9A-Za-z_]",
    r"\W": "[^0-9A-Za-z_]",
    r"\s": r"[\t\n\f\r ]",
    r"\S": r"[^\t\n\f\r ]",
    r"\b": r"(?-u:\b)",
    r"\B": r"(?-u:\B)",
    r"\<": "<",
    r"\>": ">",
}
_ESCAPE = r"\\[pPx]\{[^}]*\}|\\."
CLASS = r"(\[\^?)(\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*)\]"
_ESCAPE_OR_CLASS = re.compile(rf"{_ESCAPE}|{CLASS}", re.DOTALL)
_SPECIAL_IN_CLASS = re.compile(rf"{_ESCAPE}|\[:\^?[a-z]+:\]|([\[\]&~]|(?<=-)-)", re.DOTALL)


def _member_for_polars(match: re.Match[str]) -> str:
    # Inside a class, Polars' engine has nested classes and the set operators &&, ~~ and --.
    return "\\" + match[1] if match[1] else _ASCII_CLASSES.get(match[0], match[0])


def _part_for_polars(match: re.Match[str]) -> str:
    if match[1]:
        return f"{match[1]}{_SPECIAL_IN_CLASS.sub(_member_for_polars, match[2])}]"
    return _ASCII_CLASSES.get(match[0], match[0])


class Pattern:
    """A checked pattern. It is matched against UTF-8 bytes, which saves RE2 from counting characters."""

    def __init__(self, text: str) -> None:
        options = re2.Options()
        options.log_errors = False
        self.text = text
        self.for_polars = _ESCAPE_OR_CLASS.sub(_part_for_polars, text)
        try:
            self._compiled = re2.compile(text.encode(), options)
            pl.Series([""]).str.contains(self.for_polars)
        except (re2.error, pl.exceptions.ComputeError) as error:
            message = error.args[0]
            reason = message.decode() if isinstance(message, bytes) else message.partition("error: ")[2]
            reason = reason.rpartition("error: ")[2].split("\n")[0]
            raise ParameterError(
                f"The pattern {text!r} is not valid ({reason}). "
                "Patterns are RE2: no look-around and no back-references."
            ) from None
        self.group = min(self._compiled.groups, 1)

    def extract(self, text: str) -> str | None:
        match = self._compiled.search(text.encode())
        return (match and (match.group(self.group) or b"").decode()) or None

    def extract_all_rows(self, text: pl.Series) -> pl.Series:
        return text.str.extract(self.for_polars, self.group).replace("", None)

    def matches(self, text: str) -> bool:
        return self._compiled.search(text.encode()) is not None

    def count(self, text: str) -> int:
        return sum(1 for _ in self._compiled.finditer(text.encode()))

    def replace(self, text: str, new: str) -> str:
        replaced: bytes = self._compiled.sub(lambda _: new.encode(), text.encode())
        return replaced.decode()


@functools.lru_cache(maxsize=1024)
def _compile(text: str) -> Pattern:
    return Pattern(text)


def pattern(text: Any) -> Pattern:
    if not isinstance(text, str):
        raise ParameterError(f"A pattern must be text, not {text!r}.")
    return _compile(text)


def non_empty_pattern(text: Any) -> Pattern:
    """A pattern that can't match empty text. Engines disagree on where to search next after an empty match."""
    checked = pattern(text)
    if any(m.start() == m.end() for probe in (b"", b"a 1") for m in checked._compiled.finditer(probe)):
        raise ParameterError(f"The pattern {text!r} matches empty text, so its matches can't be counted.")
    return checked
