"""A table's columns in SQL, read by the type and the format of training. This mirrors `expr.inputs`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from featwright.expr.inputs import convertible
from featwright.expr.sql import amounts, dates, text
from featwright.expr.sql.arithmetic import finite
from featwright.expr.sql.logic import whole
from featwright.expr.sql.writer import INTEGER_SIZE, Term, Writer
from featwright.expr.types import NUMERIC, Type
from featwright.parsing import Format
from featwright.parsing.text import TRUTH_WORDS
from featwright.parsing.zones import fixed_offset

# How a column is stored. An instant is a timestamp with a time zone. Where it is not known, the query finds out.
Stored = Type | Literal["instant", "duration"]

_POSTGRES_TYPE = "pg_typeof(coalesce({0}, NULL))"  # of a domain, the type that it is based on
_TYPE_NAMES = {
    "duckdb": {
        "number": "regexp_matches(typeof({0}), '^(DOUBLE|FLOAT|DECIMAL)')",
        "text": "regexp_matches(typeof({0}), '^(VARCHAR|ENUM)')",
        "date": "regexp_matches(typeof({0}), '^(DATE|TIMESTAMP)')",
        "instant": "typeof({0}) = 'TIMESTAMP WITH TIME ZONE'",
    },
    "postgres": {
        kind: f"{_POSTGRES_TYPE} = ANY ('{{{names}}}'::regtype[])"
        for kind, names in [
            ("number", "float8,float4,numeric,money"),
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
# From a column of any type, or from its text.
_AS_INSTANT = {
    "duckdb": "TRY_CAST({0} AS TIMESTAMPTZ)",
    "postgres": "CAST({1} AS timestamptz)",
    "spark": "TRY_CAST({0} AS TIMESTAMP)",
}
_AS_LOCAL_TIME = {
    "duckdb": "TRY_CAST({0} AS TIMESTAMP)",
    "postgres": "CAST({1} AS timestamp)",
    "spark": "TRY_CAST({1} AS TIMESTAMP_NTZ)",
}
_SECONDS_OF_DURATION = {
    "duckdb": "epoch({0})",
    "postgres": "CAST(extract(epoch FROM {0}) AS float8)",
    "spark": "CAST(CAST(CAST({0} AS INTERVAL DAY TO SECOND) AS DECIMAL(25, 6)) AS DOUBLE)",
}


def read(q: Writer, name: str, stored: Stored | None, wanted: Type, format: Format) -> Term:
    raw = q.column(name, wanted)
    if wanted == "other":
        return raw
    if stored is None:
        return _from_any_type(q, raw, wanted, format)
    if stored == "instant" and wanted == "text" and format.zone:
        return _instant_as_text(q, raw)
    x = _as_stored(q, raw, stored, format.zone)
    if x.type == wanted:
        return x
    if not convertible(x.type, wanted):
        return q.constant(None, wanted)
    if wanted in NUMERIC:
        return _parse_number(q, amounts.in_ascii(q, x), wanted, format) if x.type == "text" else text.to_number(q, x)
    if wanted == "date":
        return dates.to_date(q, x, format.date_order, format.last_year, format.zone)
    if wanted == "boolean":
        return _truth(q, text.to_text(q, x))
    return _with_mark(q, text.to_text(q, x), format) if x.type == "number" else text.to_text(q, x)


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
    if q.dialect.name == "duckdb":  # text is written anew, as a cast can't read an amount
        as_text = q(
            "cast_to_type(coalesce(CAST({0} AS VARCHAR), CAST({1} AS VARCHAR)), {2})", "text", whole(q, x), x, raw
        )
        raw = q.case([(_has_type(q, raw, "text"), as_text)], raw)
    readable = q("CASE WHEN {0} IS NOT NULL THEN {1} END", "number", x, raw)
    forms = {"duckdb": "TRY(replace_type({0}, NULL::VARCHAR, NULL::DECIMAL(38, 18)))", "spark": "{0}"}
    return q(forms, "number", readable)


def _fraction(q: Writer, x: Term) -> Term:
    return q({"postgres": "{0}::text::numeric", "": "TRY_CAST({0} AS DECIMAL(38, 18))"}, "number", x)


def normalized(q: Writer, x: Term, format: Format) -> Term:
    """`expr.inputs.normalize_value`."""
    x = text.normalized(q, x, format.plain_spaces, format.composed)
    return dates.with_iso_day(q, x, format.date_order, format.last_year) if format.date_order else x


def map_spellings(q: Writer, x: Term, aliases: Mapping[str | None, str | None]) -> Term:
    x, spellings = q.named(x), dict[str | None, list[str]]()
    branches = [(q("{0} IS NULL", "boolean", x), q.constant(aliases[None], "text"))] if None in aliases else []
    for spelling, canonical in aliases.items():
        if spelling is not None:
            spellings.setdefault(canonical, []).append(spelling)
    branches += [
        (q("{0} IN ({1})", "boolean", x, words), q.constant(canonical, "text"))
        for canonical, words in spellings.items()
    ]
    return q.case(branches, x)


def _as_stored(q: Writer, raw: Term, stored: Stored, zone: str | None) -> Term:
    if stored == "instant":
        return _finite_date(q, _local(q, raw, zone))
    if stored == "duration":
        return q(_SECONDS_OF_DURATION, "number", raw)
    if stored in ("integer", "boolean", "other"):
        return replace(raw, type=stored, size=INTEGER_SIZE)
    x = _by_code_point(q, q.cast(raw, stored)) if stored == "text" else q.cast(raw, stored)
    return _finite(q, x) if stored == "number" else _finite_date(q, x) if stored == "date" else x


def _by_code_point(q: Writer, x: Term) -> Term:
    """In DuckDB a column's own collation, such as NOCASE, would make two categories one."""
    return q('({0} COLLATE "C")', "text", x) if q.dialect.name == "duckdb" else x


def _with_mark(q: Writer, number: Term, format: Format) -> Term:
    """A number as text, with the decimal mark that training's text had."""
    return q("replace({0}, '.', ',')", "text", number) if format.decimal == "," else number


def _instant_as_text(q: Writer, instant: Term) -> Term:
    utc = text.to_text(q, _finite_date(q, _local(q, instant, "UTC")))
    return q("left({0} || ' 00:00:00', 19) || 'Z'", "text", utc)


def _parse_number(q: Writer, written: Term, wanted: Type, format: Format, otherwise: Term | None = None) -> Term:
    """`written` has been through `amounts.in_ascii`. Where it is NULL, the plain number `otherwise` is read."""
    written = q.named(written)
    plain = amounts.plain_amount(q, written, format.marks(wanted == "integer"))
    if otherwise is not None:
        plain = q("CASE WHEN {0} IS NULL THEN {1} ELSE {2} END", "text", written, otherwise, plain)
    plain = q.named(plain) if wanted == "integer" else plain
    number = finite(q, text.decimal(q, plain))
    if format.duration:
        number = q("coalesce({0}, {1})", "number", number, amounts.elapsed_seconds(q, written))
    return replace(number, long=_long(q, plain) if wanted == "integer" else None)


def _finite(q: Writer, x: Term) -> Term:
    return finite(q, replace(x, unchecked=True))


def _finite_date(q: Writer, x: Term) -> Term:
    return x if q.dialect.name == "spark" else q("CASE WHEN isfinite({0}) THEN {0} END", "date", x)


def _local(q: Writer, instant: Term, zone: str | None) -> Term:
    """By the clock of training's zone or, if it had none, of the session's."""
    if zone is None:
        return q("CAST({0} AS <date>)", "date", instant)
    in_spark = "TIMESTAMP_NTZ '1970-01-01 00:00:00' + unix_micros({0}) * INTERVAL '0.000001' SECOND"
    utc = q({"spark": in_spark, "": "timezone('UTC', {0})"}, "date", instant)
    fixed = fixed_offset(zone)
    return dates.converted(q, utc, "UTC", zone) if fixed is None else dates.later(q, utc, fixed)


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


def _has_type(q: Writer, raw: Term, kind: str) -> Term:
    return q(_TYPE_NAMES[q.dialect.name][kind], "boolean", raw)


def _from_any_type(q: Writer, raw: Term, wanted: Type, format: Format) -> Term:
    if wanted in NUMERIC:
        return (_as_number_in_postgres if q.dialect.name == "postgres" else _as_number)(q, raw, wanted, format)
    if wanted == "date":
        return _as_date(q, raw, format)
    return _truth(q, _as_text(q, raw, format)) if wanted == "boolean" else _as_text(q, raw, format)


def _cast_to_text(q: Writer, raw: Term) -> Term:
    """As text. PostgreSQL would write dates and money as the session's settings say, but its JSON has ISO dates."""
    if q.dialect.name != "postgres":
        return q.cast(raw, "text")
    return q(
        f"CASE WHEN {{1}} THEN translate(to_json({{0}})::text, 'T\"', ' ') WHEN {_POSTGRES_TYPE} = 'money'::regtype"
        " THEN {0}::text::money::numeric::text ELSE {0}::text END",
        "text", raw, _has_type(q, raw, "date"),
    )  # fmt: skip


def _as_number_in_postgres(q: Writer, raw: Term, wanted: Type, format: Format) -> Term:
    numeral = q(
        f"CASE {_POSTGRES_TYPE} WHEN 'float4'::regtype THEN {{0}}::text::float4::float8::text"
        " WHEN 'boolean'::regtype THEN {0}::text::boolean::integer::text"
        " WHEN 'money'::regtype THEN {0}::text::money::numeric::text"
        " WHEN 'interval'::regtype THEN extract(epoch FROM {0}::text::interval)::text ELSE {0}::text END",
        "text", raw,
    )  # fmt: skip
    return _parse_number(q, _amount_if_text(q, raw), wanted, format, numeral)


def _amount_if_text(q: Writer, raw: Term) -> Term:
    return q.case([(_has_type(q, raw, "text"), amounts.in_ascii(q, q.cast(raw, "text")))])


def _as_number(q: Writer, raw: Term, wanted: Type, format: Format) -> Term:
    parsed, is_text = _parse_number(q, _amount_if_text(q, raw), wanted, format), _has_type(q, raw, "text")
    duration = " WHEN typeof({0}) = 'INTERVAL' THEN epoch(TRY_CAST({0} AS INTERVAL))" * (q.dialect.name == "duckdb")
    template = f"CASE WHEN {{1}} THEN {{2}}{duration} ELSE TRY_CAST({{0}} AS DOUBLE) END"
    long = parsed.long and q.named(q.case([(is_text, parsed.long)], _long(q, raw)))
    return replace(_finite(q, q(template, "number", raw, is_text, parsed)), long=long)


def _as_text(q: Writer, raw: Term, format: Format) -> Term:
    as_text = q.named(_cast_to_text(q, raw))
    cast = "CAST({1} AS float8)" if q.dialect.name == "postgres" else "TRY_CAST({1} AS DOUBLE)"
    number = q.named(q(f"CASE WHEN {{0}} THEN {cast} END", "number", _has_type(q, raw, "number"), as_text))
    written = q(
        "CASE WHEN {0} = <nearest>({0}) AND abs({0}) < 9.223372036854775e18 THEN CAST(CAST({0} AS <integer>) AS <text>)"
        " WHEN abs({0}) < <infinity> THEN {3} WHEN {0} IS NOT NULL THEN NULL"
        " WHEN {1} THEN replace(left({2}, 19), ' 00:00:00', {4}) ELSE {2} END",
        "text", number, _has_type(q, raw, "date"), as_text, _with_mark(q, q.cast(number, "text"), format), "",
    )  # fmt: skip
    if format.zone:
        is_instant = _has_type(q, raw, "instant")
        instant = q.case([(is_instant, q(_AS_INSTANT, "date", raw, as_text))])
        written = q.case([(is_instant, _instant_as_text(q, instant))], written)
    return _by_code_point(q, written)


def _as_date(q: Writer, raw: Term, format: Format) -> Term:
    as_text = q.named(_cast_to_text(q, raw))
    instant, local = (q(cast, "date", raw, as_text) for cast in (_AS_INSTANT, _AS_LOCAL_TIME))
    written = q("CASE WHEN {0} THEN {1} END", "text", _has_type(q, raw, "text"), as_text)
    branches = [(_has_type(q, raw, "instant"), _local(q, instant, format.zone)), (_has_type(q, raw, "date"), local)]
    return _finite_date(
        q, q.case(branches, dates.to_date(q, written, format.date_order, format.last_year, format.zone))
    )
