"""Text in SQL: patterns, letter case, and numbers read from it and written as it."""

from __future__ import annotations

import functools
import unicodedata
from dataclasses import replace

from featwright.expr.patterns import Pattern
from featwright.expr.sql.arithmetic import finite
from featwright.expr.sql.logic import whole
from featwright.expr.sql.regex import translated
from featwright.expr.sql.writer import LARGEST, Magnitude, Term, Writer
from featwright.parsing.text import COMBINING, SPACES, SPECIAL_SPACE

_DIGITS = "[+-]?(?:[0-9]+(?:[.][0-9]*)?|[.][0-9]+)"
_CASED, _CASE_IGNORABLE = r"\p{Lu}\p{Ll}\p{Lt}", r"\p{Mn}\p{Me}\p{Cf}\p{Lm}\p{Sk}'.:^·\x{2018}\x{2019}"
_FINAL_SIGMA = rf"([{_CASED}][{_CASE_IGNORABLE}]*)Σ([{_CASE_IGNORABLE}]*(?:[^{_CASED}{_CASE_IGNORABLE}]|$))"


def matches(q: Writer, x: Term, pattern: Pattern | str) -> Term:
    forms = {"duckdb": "regexp_matches({0}, {1})", "postgres": "{0} ~ {1}", "spark": "{0} RLIKE {1}"}
    return q(forms, "boolean", x, translated(_source(pattern), q.dialect, anywhere=True))


def group(q: Writer, x: Term, pattern: str, number: int) -> Term:
    """What one group captures. No match and empty text are NULL."""
    forms = {
        "duckdb": f"regexp_extract({{0}}, {{1}}, {number})",
        "postgres": "(regexp_match({0}, {1}))[1]",
        "spark": f"regexp_extract({{0}}, {{1}}, {min(number, 1)})",  # a translated pattern has only that group
    }
    return _unless_empty(q, q(forms, "text", x, translated(pattern, q.dialect, group=number)))


def _unless_empty(q: Writer, x: Term) -> Term:
    return q("nullif({0}, '')", "text", q.named(x) if q.dialect.name == "duckdb" else x)  # it would compute x twice


def _source(pattern: Pattern | str) -> str:
    return pattern if isinstance(pattern, str) else pattern.text


def extract(q: Writer, x: Term, pattern: Pattern) -> Term:
    return group(q, x, pattern.text, pattern.group)


def count(q: Writer, x: Term, pattern: Pattern) -> Term:
    forms = {"duckdb": "len(regexp_extract_all({0}, {1}))", "": "regexp_count({0}, {1})"}
    return q(forms, "integer", x, translated(pattern.text, q.dialect))


def replaced(q: Writer, x: Term, pattern: Pattern | str, new: str) -> Term:
    new = new.replace("\\", "\\\\")
    if q.dialect.name == "spark":
        new = new.replace("$", "\\$")
    forms = {"spark": "regexp_replace({0}, {1}, {2})", "": "regexp_replace({0}, {1}, {2}, 'g')"}
    return q(forms, "text", x, translated(_source(pattern), q.dialect), new)


def trim(q: Writer, x: Term) -> Term:
    return q({"duckdb": "trim({0}, {1})", "": "btrim({0}, {1})"}, "text", x, SPACES)


def lower(q: Writer, x: Term, sigmas: bool = True) -> Term:
    """By Unicode's full rules, in which a word ends in another sigma and İ keeps its dot. DuckDB lacks both."""
    if sigmas and q.dialect.name == "duckdb":
        x = q(r"regexp_replace({0}, {1}, '\1ς\2', 'g')", "text", x, _FINAL_SIGMA)
    forms = {
        "duckdb": "lower(replace({0}, 'İ', {1}))",
        "postgres": 'lower({0} COLLATE "und-x-icu") COLLATE "default"',
        "spark": "lower({0})",
    }
    return q(forms, "text", x, "İ".lower())


def normalized(q: Writer, x: Term, plain_spaces: bool, composed: bool) -> Term:
    """`parsing.text.normalized_word`. Spark has no function for NFC, so it looks up each letter with its accents."""
    x = replaced(q, x, SPECIAL_SPACE, " ") if plain_spaces else x
    if not composed:
        return x
    x = q.named(x)
    if q.dialect.name == "spark":
        template = (
            "concat_ws({1}, transform(regexp_extract_all({0}, {2}, 0),"
            " _letter -> coalesce(try_element_at(str_to_map({3}), _letter), _letter)))"
        )
        nfc = q(template, "text", x, "", f"(?s).{COMBINING}*", _compositions())
    else:
        nfc = q({"duckdb": "nfc_normalize({0})", "postgres": "normalize({0}, NFC)"}, "text", x)
    return q.case([(matches(q, x, COMBINING), nfc)], x)


@functools.cache
def _compositions() -> str:
    """For Spark's str_to_map: the accented letters of the Latin, Greek and Cyrillic alphabets, and the voiced kana."""
    blocks = (0xC0, 0x220), (0x386, 0x3CF), (0x400, 0x460), (0x1EA0, 0x1EFA), (0x304C, 0x30FB)
    parts = {chr(code): unicodedata.normalize("NFD", chr(code)) for block in blocks for code in range(*block)}
    return ",".join(f"{apart}:{letter}" for letter, apart in parts.items() if len(apart) > 1)


def concat(q: Writer, *parts: Term) -> Term:
    return q(" || ".join(f"{{{i}}}" for i, part in enumerate(parts) if part.value != ""), "text", *parts)


def contains(q: Writer, x: Term, part: str) -> Term:
    return q({"postgres": "strpos({0}, {1}) > 0", "": "contains({0}, {1})"}, "boolean", x, part)


def part(q: Writer, x: Term, separator: str, position: int) -> Term:
    return _unless_empty(q, trim(q, q("split_part({0}, {1}, {2})", "text", x, separator, position)))


def to_number(q: Writer, x: Term) -> Term:
    if x.type == "number":
        return replace(x, long=None)
    if x.type == "boolean":
        return q("CAST(CAST({0} AS INTEGER) AS <number>)", "number", x, size=Magnitude(1, 1))
    if x.type == "integer":
        return q.cast(x, "number")
    return finite(q, decimal(q, q.named(trim(q, x)) if q.dialect.name == "postgres" else x))


def decimal(q: Writer, x: Term) -> Term:
    """The lenient casts take more than plain decimals. PostgreSQL has none, and needs the text trimmed."""
    if q.dialect.name != "postgres":
        spaces = r"[ \t\r\n\xA0]*"
        pattern = translated(f"^{spaces}({_DIGITS}(?:[eE][+-]?[0-9]+)?){spaces}$", q.dialect, group=1)
        return replace(q("TRY_CAST(regexp_extract({0}, {1}, 1) AS DOUBLE)", "number", x, pattern), unchecked=True)
    return q(
        "CASE WHEN {0} !~ {1} OR length({0}) > 1000 THEN NULL WHEN abs({0}::numeric) < 2.5e-324 THEN 0"
        f" WHEN abs({{0}}::numeric) <= {LARGEST} THEN {{0}}::float8 END",
        "number", x, f"^{_DIGITS}(?:[eE][+-]?0*[0-9]{{1,4}})?$",
    )  # fmt: skip


def to_text(q: Writer, x: Term) -> Term:
    if x.type == "text":
        return x
    if x.type == "date":
        forms = {
            "duckdb": "strftime({0}, '%Y-%m-%d %H:%M:%S')",
            "postgres": "to_char({0}, 'YYYY-MM-DD HH24:MI:SS')",
            "spark": "left(CAST({0} AS STRING), 19)",
        }
        return q("replace({0}, ' 00:00:00', '')", "text", q(forms, "text", x))
    if x.type != "number":
        return q.cast(x, "text")
    x = q.named(x)
    return q("coalesce(CAST({0} AS <text>), {1})", "text", whole(q, x), _shortest(q, x))


def _shortest(q: Writer, x: Term) -> Term:
    """The fewest digits that give the same float back, with an exponent only below 1e-4 and from 1e16."""
    if q.dialect.name == "duckdb":
        return q("CAST({0} AS VARCHAR)", "text", x)
    if q.dialect.name == "postgres":
        # Its own text is a digit too long for the likes of 1e23, which lie halfway between two floats.
        rounded = "CASE WHEN abs({0}) BETWEEN 1e16 AND 1e308 THEN btrim(to_char({0}, {1})) END"
        tries = [q(rounded, "text", x, f"9.{'9' * n}EEEE") for n in (14, 15)]
        last = q("CAST({0} AS text)", "text", x)
    else:
        *tries, last = (q("format_string({1}, {0})", "text", x, f"%.{n}e") for n in (14, 15, 16))
    template = (
        "CASE WHEN {0} IS NULL THEN NULL WHEN CAST({1} AS <number>) = {0} THEN {1}"
        " WHEN CAST({2} AS <number>) = {0} THEN {2} ELSE {3} END"
    )
    digits = q.named(q(template, "text", x, *tries, last))
    plain = replaced(q, q("CAST(CAST({0} AS DECIMAL(38, 21)) AS <text>)", "text", digits), "0+$", "")
    short = replaced(q, digits, "[.]?0*e", "e")
    return q("CASE WHEN abs({0}) >= 1e-4 AND abs({0}) < 1e16 THEN {1} ELSE {2} END", "text", x, plain, short)
