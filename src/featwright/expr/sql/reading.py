"""A table's columns in SQL, read as the type that they had in training. This mirrors `expr.reading`."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal

from featwright.expr import dates as plain_dates
from featwright.expr.conversions import SPACES, TRUTH_WORDS
from featwright.expr.sql import dates, text
from featwright.expr.sql.arithmetic import finite
from featwright.expr.sql.logic import whole
from featwright.expr.sql.writer import INTEGER_SIZE, Term, Writer
from featwright.expr.types import NUMERIC, Type

# How a column is stored. An instant is a timestamp with a time zone. Where it is not known, the query finds out.
Stored = Type | Literal["instant", "duration"]

_TYPE_NAMES = {
    "duckdb": {
        "number": "regexp_matches(typeof({0}), '^(DOUBLE|FLOAT|DECIMAL)')",
        "text": "regexp_matches(typeof({0}), '^(VARCHAR|ENUM)')",
        "date": "regexp_matches(typeof({0}), '^(DATE|TIMESTAMP)')",
        "instant": "typeof({0}) = 'TIMESTAMP WITH TIME ZONE'",
    },
    "postgres": {
        kind: f"pg_typeof({{0}}) = ANY ('{{{names}}}'::regtype[])"
        for kind, names in [
            ("number", "float8,float4,numeric"),
            ("text", "text,varchar,bpchar"),
            ("date", "date,timestamp,timestamptz"),
            ("instant", "timestamptz"),
        ]
    },
    "spark": {
        "number": "typeof({0}) RLIKE '^(double|float|decimal)'",
        "text": "typeof({0}) RLIKE '^(string|varchar|char)'",
        "date": "typeof({0}) RLIKE '^(date|timestamp)'",
        "instant": "typeof({0}) = 'timestamp'",
    },
}
_SECONDS_OF_DURATION = {
    "duckdb": "epoch({0})",
    "postgres": "CAST(extract(epoch FROM {0}) AS float8)",
    "spark": "CAST(CAST(CAST({0} AS INTERVAL DAY TO SECOND) AS DECIMAL(25, 6)) AS DOUBLE)",
}


def read(q: Writer, name: str, stored: Stored | None, wanted: Type, zone: str | None) -> Term:
    raw = q.column(name, wanted)
    if wanted == "other":
        return raw
    if stored is None:
        return _as_date(q, raw, zone) if wanted == "date" else _ANY_STORED[wanted](q, raw)
    x = _plain(q, raw, stored, zone)
    if x.type == wanted:
        return x
    if x.type == "other" or (x.type == "date" and wanted != "text") or (wanted == "date" and x.type != "text"):
        return q.constant(None, wanted)
    if wanted in NUMERIC:
        long = _long(q, q.named(text.trim(q, x))) if wanted == "integer" and x.type == "text" else None
        return replace(text.to_number(q, x), long=long)
    if wanted == "date":
        return dates.to_date(q, x)
    return _truth(q, text.to_text(q, x)) if wanted == "boolean" else text.to_text(q, x)


def untouched(q: Writer, name: str, stored: Stored | None, wanted: Type, x: Term) -> Term:
    """An input as an output. Integers and dates keep the table's own type, which rounds no id and drops no zone."""
    raw = q.column(name, wanted)
    if wanted == "date" and stored in (None, "date", "instant"):
        return raw
    if wanted != "integer" or x.long is None:
        return x
    if stored is not None:
        # Text, in which most integers are short enough for a float and the rest need every digit.
        return q("coalesce(CAST({0} AS DECIMAL(38, 18)), {1})", "number", whole(q, x), _fraction(q, x))
    if q.dialect.name == "postgres":
        return q("coalesce({0}, {1}::text::numeric)", "number", whole(q, x), x)
    readable = q("CASE WHEN {0} IS NOT NULL THEN {1} END", "number", x, raw)
    forms = {"duckdb": "TRY(replace_type({0}, NULL::VARCHAR, NULL::DECIMAL(38, 18)))", "spark": "{0}"}
    return q(forms, "number", readable)


def _fraction(q: Writer, x: Term) -> Term:
    return q({"postgres": "{0}::text::numeric", "": "TRY_CAST({0} AS DECIMAL(38, 18))"}, "number", x)


def respelt(q: Writer, x: Term, aliases: Mapping[str | None, str | None]) -> Term:
    x, spellings = q.named(x), dict[str | None, list[str]]()
    branches = [(q("{0} IS NULL", "boolean", x), q.constant(aliases[None], "text"))] if None in aliases else []
    for spelling, meant in aliases.items():
        if spelling is not None:
            spellings.setdefault(meant, []).append(spelling)
    branches += [
        (q("{0} IN ({1})", "boolean", x, words), q.constant(meant, "text")) for meant, words in spellings.items()
    ]
    return q.case(branches, x)


def _plain(q: Writer, raw: Term, stored: Stored, zone: str | None) -> Term:
    if stored == "instant":
        return _finite_date(q, _local(q, raw, zone))
    if stored == "duration":
        return q(_SECONDS_OF_DURATION, "number", raw)
    if stored in ("integer", "boolean", "other"):
        return replace(raw, type=stored, size=INTEGER_SIZE)
    x = q.cast(raw, stored)
    return _finite(q, x) if stored == "number" else _finite_date(q, x) if stored == "date" else x


def _finite(q: Writer, x: Term) -> Term:
    return finite(q, replace(x, unchecked=True))


def _finite_date(q: Writer, x: Term) -> Term:
    return x if q.dialect.name == "spark" else q("CASE WHEN isfinite({0}) THEN {0} END", "date", x)


def _local(q: Writer, instant: Term, zone: str | None) -> Term:
    """By the clock of training's zone or, if it had none, of the session's."""
    if zone is None:
        return q("CAST({0} AS <date>)", "date", instant)
    in_spark = "timestampadd(MICROSECOND, unix_micros({0}), TIMESTAMP_NTZ '1970-01-01 00:00:00')"
    utc = q({"spark": in_spark, "": "timezone('UTC', {0})"}, "date", instant)
    if isinstance(fixed := plain_dates.tzinfo(zone), dt.timezone):
        return dates.later(q, utc, int(fixed.utcoffset(None).total_seconds()))
    return dates.converted(q, utc, "UTC", zone)


def _truth(q: Writer, x: Term) -> Term:
    word = q("lower({0}<by_code_point>)", "text", text.trim(q, x))
    yes, no = ([spelling for spelling, truth in TRUTH_WORDS.items() if truth is side] for side in (True, False))
    return q("CASE WHEN {0} IN ({1}) THEN TRUE WHEN {0} IN ({2}) THEN FALSE END", "boolean", word, yes, no)


def _long(q: Writer, x: Term) -> Term:
    in_postgres = (
        "CASE WHEN {0} !~ '^[+-]?[0-9]{1,19}$' THEN NULL"
        " WHEN abs({0}::numeric) < 9223372036854775808 THEN {0}::bigint END"
    )
    return q.named(q({"postgres": in_postgres, "": "TRY_CAST({0} AS BIGINT)"}, "integer", x, size=INTEGER_SIZE))


# For a column whose type is not known. Each branch must compile for any type, which a cast through text does.


def _holds(q: Writer, raw: Term, kind: str) -> Term:
    return q(_TYPE_NAMES[q.dialect.name][kind], "boolean", raw)


def _spelt(q: Writer, raw: Term) -> Term:
    return q.cast(raw, "text")


def _numeral(q: Writer, raw: Term) -> Term:
    """For PostgreSQL: any column that can be a number, as text."""
    return q.named(q(
        "CASE pg_typeof({0}) WHEN 'float4'::regtype THEN {0}::text::float4::float8::text"
        " WHEN 'boolean'::regtype THEN {0}::text::boolean::integer::text"
        " WHEN 'interval'::regtype THEN extract(epoch FROM {0}::text::interval)::text ELSE btrim({0}::text, {1}) END",
        "text", raw, SPACES,
    ))  # fmt: skip


def _as_number(q: Writer, raw: Term) -> Term:
    if q.dialect.name == "postgres":
        return text.decimal(q, _numeral(q, raw))
    duration = " WHEN 'INTERVAL' THEN epoch(TRY_CAST({0} AS INTERVAL))"
    forms = {"duckdb": f"WHEN 'VARCHAR' THEN {{1}}{duration}", "spark": "WHEN 'string' THEN {1}"}
    template = f"CASE typeof({{0}}) {forms[q.dialect.name]} ELSE TRY_CAST({{0}} AS DOUBLE) END"
    return _finite(q, q(template, "number", raw, text.decimal(q, _spelt(q, raw))))


def _as_integer(q: Writer, raw: Term) -> Term:
    return replace(_as_number(q, raw), long=_long(q, _numeral(q, raw) if q.dialect.name == "postgres" else raw))


def _as_text(q: Writer, raw: Term) -> Term:
    spelt = _spelt(q, raw)
    cast = "CAST({1} AS float8)" if q.dialect.name == "postgres" else "TRY_CAST({1} AS DOUBLE)"
    number = q(f"CASE WHEN {{0}} THEN {cast} END", "number", _holds(q, raw, "number"), spelt)
    return q(
        "CASE WHEN {0} = <nearest>({0}) AND abs({0}) < 9.223372036854775e18 THEN CAST(CAST({0} AS <integer>) AS <text>)"
        " WHEN abs({0}) < <infinity> THEN CAST({0} AS <text>) WHEN {0} IS NOT NULL THEN NULL"
        " WHEN {1} THEN replace(left({2}, 19), ' 00:00:00', '') ELSE {2} END",
        "text", number, _holds(q, raw, "date"), spelt,
    )  # fmt: skip


def _as_date(q: Writer, raw: Term, zone: str | None) -> Term:
    spelt = _spelt(q, raw)
    casts = {
        "duckdb": ("TRY_CAST({0} AS TIMESTAMPTZ)", "TRY_CAST({0} AS TIMESTAMP)"),
        "postgres": ("CAST({1} AS timestamptz)", "CAST({1} AS timestamp)"),
        "spark": ("TRY_CAST({0} AS TIMESTAMP)", "TRY_CAST({1} AS TIMESTAMP_NTZ)"),
    }
    instant, local = (q(cast, "date", raw, spelt) for cast in casts[q.dialect.name])
    written = q("CASE WHEN {0} THEN {1} END", "text", _holds(q, raw, "text"), spelt)
    branches = [(_holds(q, raw, "instant"), _local(q, instant, zone)), (_holds(q, raw, "date"), local)]
    return _finite_date(q, q.case(branches, dates.to_date(q, written)))


_ANY_STORED: dict[Type, Callable[[Writer, Term], Term]] = {
    "number": _as_number,
    "integer": _as_integer,
    "text": _as_text,
    "boolean": lambda q, raw: _truth(q, _as_text(q, raw)),
}
