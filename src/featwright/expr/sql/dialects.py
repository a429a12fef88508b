"""How each database spells names, values, types and its own basic functions."""

from __future__ import annotations

import datetime as dt
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from featwright.errors import ExportError, no_such_choice

DialectName = Literal["duckdb", "postgres", "spark"]


# Templates say <word> for what differs only in spelling: in DuckDB, PostgreSQL and Spark.
_WORDS = {
    "number": ("DOUBLE", "float8", "DOUBLE"),
    "integer": ("BIGINT", "bigint", "BIGINT"),
    "text": ("VARCHAR", "text", "STRING"),
    "boolean": ("BOOLEAN", "boolean", "BOOLEAN"),
    "date": ("TIMESTAMP", "timestamp", "TIMESTAMP_NTZ"),
    "other": ("VARCHAR", "text", "STRING"),
    "infinity": ("'Infinity'", "'Infinity'", "double('Infinity')"),
    "div": ("//", "/", "div"),  # of integers
    "make_date": ("make_timestamp", "make_timestamp", "make_timestamp_ntz"),
    "nearest": ("round", "round", "rint"),  # whole number, as a float
    # PostgreSQL would sort text, and change its case, by the rules of the database's language.
    "by_code_point": ("", ' COLLATE "C"', ""),
}
_WORD = re.compile(rf"<({'|'.join(_WORDS)})>")
_SPARK_VARIABLE = "${"  # Spark replaces ${...} before it parses, even between quotes


@dataclass(frozen=True)
class Dialect:
    name: DialectName
    title: str
    position: int
    longest_name: int = 1_000_000  # in bytes
    most_columns: int = 1_000_000
    overflow_raises: bool = False  # where the others give an infinity, or 0 for a result too small

    def choose(self, forms: str | Mapping[str, str]) -> str:
        """This dialect's template. A mapping is by dialect, with "" for the rest."""
        template = forms if isinstance(forms, str) else forms.get(self.name) or forms[""]
        return _WORD.sub(lambda word: _WORDS[word[1]][self.position], template)

    def quoted(self, name: str) -> str:
        if "\0" in name or (_SPARK_VARIABLE in name if self.name == "spark" else not name):
            raise ExportError(f"{self.title} can't have the name {name!r}.")
        mark = "`" if self.name == "spark" else '"'
        return mark + name.replace(mark, mark * 2) + mark

    def identity(self, name: str) -> str:
        """The name as the database compares it: truncated, or in lower case."""
        if self.name == "postgres":
            return name.encode()[: self.longest_name].decode(errors="ignore")
        return name.lower() if self.name == "spark" else name.encode().lower().decode()

    def literal(self, value: Any) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, float):
            digits = repr(value + 0.0).removesuffix(".0").replace("e+", "e")
            if self.name == "postgres":
                return f"{digits}::float8"
            return digits if "e" in digits else f"{digits}e0"  # without an exponent it would be a DECIMAL
        if isinstance(value, dt.datetime):
            return self.choose("<date> ") + self.literal(value.isoformat(" "))
        return self._text(value) if isinstance(value, str) else str(value)

    def _text(self, text: str) -> str:
        """A string literal. Unprintable characters are escaped, so that no editor can alter them."""
        if self.name == "duckdb":
            parts = list(_for_duckdb(text))
            return f"({' || '.join(parts)})" if len(parts) > 1 else "".join(parts) or "''"
        if self.name == "spark":
            parts = list(_for_spark(text))
            is_split = len(parts) > 1 or _SPARK_VARIABLE in text
            return f"concat({', '.join(parts)})" if is_split else "".join(parts) or "''"
        if "\0" in text:
            raise ExportError(f"PostgreSQL's text can't hold the NUL character in {text[:40]!r}.")
        escaped = _escaped(text).replace("'", "''")
        # E'...' means the same whatever standard_conforming_strings says.
        return f"E'{escaped}'" if "\\" in escaped else f"'{escaped}'"


def _for_duckdb(text: str) -> Iterator[str]:
    for printable, run in itertools.groupby(text, str.isprintable):
        part = "".join(run)
        yield from ["'" + part.replace("'", "''") + "'"] if printable else (f"chr({ord(c)})" for c in part)


def _for_spark(text: str) -> Iterator[str]:
    """Pieces without a backslash or an inner quote, whose meaning would depend on the session's settings."""
    for plain, run in itertools.groupby(text, lambda c: c.isprintable() and c not in "\\'"):
        part = "".join(run)
        if plain:
            yield "'" + part.replace(_SPARK_VARIABLE, "$', '{") + "'"
        elif len(part) == 1 and part.isascii():
            yield f"chr({ord(part)})"
        else:
            yield f"CAST(X'{part.encode().hex()}' AS STRING)"


def _escaped(text: str) -> str:
    text = text.replace("\\", "\\\\")
    return text if text.isprintable() else "".join(c if c.isprintable() else _escape(c) for c in text)


def _escape(character: str) -> str:
    code = ord(character)
    return {9: "\\t", 10: "\\n", 13: "\\r"}.get(code) or (f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}")


DIALECTS: dict[str, Dialect] = {
    "duckdb": Dialect("duckdb", "DuckDB", 0),
    "postgres": Dialect("postgres", "PostgreSQL", 1, longest_name=63, most_columns=1_600, overflow_raises=True),
    "spark": Dialect("spark", "Spark", 2),
}


def dialect_named(name: str) -> Dialect:
    if name not in tuple(DIALECTS):
        raise no_such_choice("dialect", name, DIALECTS)
    return DIALECTS[name]
