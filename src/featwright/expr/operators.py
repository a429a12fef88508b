"""The table of operators: for each, its meaning, and its Python, Polars and SQL forms.

Two rules hold unless an entry says otherwise: a null argument gives null, and a result that is not a
finite number (a zero divisor, the log of 0, an overflow) is null. Arithmetic is in 64-bit floats.
"""

from __future__ import annotations

import functools
import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.expr import conversions, dates, hashing, options, series
from featwright.expr.patterns import non_empty_pattern, pattern
from featwright.expr.series import SeriesFunction, by_expression, by_numpy
from featwright.expr.sql import amounts, arithmetic, logic, numbers, text
from featwright.expr.sql import dates as sql_dates
from featwright.expr.sql.hashing import hash_of
from featwright.expr.sql.writer import SqlForm, Template
from featwright.expr.types import Type
from featwright.parsing.dates import LAST_YEAR, read_offset
from featwright.parsing.text import SPACES

# "alike" arguments, which are the last two, are brought to one type. A "scalar" is anything but a date.
Wanted = Type | Literal["alike", "scalar", "any"]


@dataclass(frozen=True)
class Operator:
    name: str
    meaning: str
    takes: tuple[Wanted, ...]
    gives: Type | Literal["alike"]
    # A function, or a template whose {0}, {1}, ... are the arguments and then the options.
    python: str | Callable[..., Any]
    polars: SeriesFunction
    sql: SqlForm
    # Options are fixed values that follow the arguments. Each function checks one and prepares it.
    options: tuple[Callable[[Any], Any], ...] = ()
    defaults: tuple[Any, ...] = ()  # for the last options
    variadic: bool = False  # the last argument may repeat
    handles_nulls: bool = False  # the Python form is called with nulls too
    partial: bool = False  # the result may fail to be finite
    # A first part of the Polars form, for each argument by itself. It runs only once for a repeated value.
    polars_first: SeriesFunction | None = None
    # Whether many columns may go through the Polars form as one, which then gets each option as a Series of numbers.
    # By default they may if there are no options.
    stacking: bool | None = None

    @functools.cached_property
    def stacks(self) -> bool:
        return not self.options if self.stacking is None else self.stacking

    def on_columns(self, args: Sequence[pl.Series], options: Sequence[Any]) -> pl.Series:
        result = self.polars(*args, *options)
        return series.finite(result) if self.partial else result


def _box_cox(log: Any, power: float, expm1: Callable[[Any], Any]) -> Any:
    return expm1(power * log) / power if power else log


def _box_cox_column(x: np.ndarray, power: float) -> Any:
    return _box_cox(np.log(np.where(x > 0, x, np.nan)), power, np.expm1)


def _yeo_johnson(x: float, power: float) -> float:
    size: float = _box_cox(math.log1p(abs(x)), power if x >= 0 else 2 - power, math.expm1)
    return math.copysign(size, x)


def _yeo_johnson_column(x: np.ndarray, power: float) -> Any:
    log, negative = np.log1p(np.abs(x)), x < 0
    if not negative.any():
        return _box_cox(log, power, np.expm1)
    return np.where(negative, -_box_cox(log, 2 - power, np.expm1), _box_cox(log, power, np.expm1))


def _power_column(base: np.ndarray, exponent: np.ndarray) -> Any:
    # NumPy takes 1 ** NaN and NaN ** 0 for 1.
    return np.power(base, exponent) + (base * 0 + exponent * 0)


def _interpolate(x: float, xs: list[float], ys: list[float]) -> float:
    above = bisect_right(xs, x)
    if above in (0, len(xs)):
        return ys[-1 if above else 0]
    slope = (ys[above] - ys[above - 1]) / (xs[above] - xs[above - 1])
    return slope * (x - xs[above - 1]) + ys[above - 1]


def _part(x: str, separator: str, position: int) -> str | None:
    return "".join(x.split(separator, position)[position - 1 : position]).strip(SPACES) or None


def _parts(x: pl.Series, separator: str, position: int) -> pl.Series:
    part = x.str.split(separator).list.get(position - 1, null_on_oob=True)
    return part.str.strip_chars(SPACES).replace("", None)


def _maths(name: str, meaning: str, python: Any, column: Callable[..., Any], sql: SqlForm, arity: int = 1) -> Operator:
    takes: tuple[Wanted, ...] = ("number",)
    return Operator(name, meaning, takes * arity, "number", python, by_numpy(column), sql, partial=True)


def _arithmetic(name: str, symbol: str, polars: SeriesFunction, sql: SqlForm) -> Operator:
    takes: tuple[Wanted, ...] = ("number", "number")
    return Operator(name, f"a {symbol} b", takes, "number", f"{{0}} {symbol} {{1}}", polars, sql, partial=True)


def _extreme(name: str, word: str, python: Any, pairwise: Any) -> Operator:
    form, sql = by_numpy(lambda *columns: functools.reduce(pairwise, columns)), numbers.extreme(word)
    meaning = f"The {'smallest' if name == 'min' else 'largest'} argument"
    return Operator(name, meaning, ("number", "number"), "number", python, form, sql, variadic=True, partial=True)


def _comparison(name: str, symbol: str) -> Operator:
    meaning = f"a {symbol} b. Text is compared by code point."
    forms = f"{{0}} {symbol} {{1}}", getattr(operator, name), logic.comparison(symbol)
    return Operator(name, meaning, ("alike", "alike"), "boolean", *forms)


def _calendar(name: str, meaning: str, python: str, polars: SeriesFunction, sql: Template) -> Operator:
    form = functools.partial(dates.day_part, part=polars)
    return Operator(name, meaning, ("date",), "integer", python, form, sql_dates.calendar(sql))


def _clock(name: str, seconds: int, count: int, sql: Template) -> Operator:
    form = functools.partial(dates.clock_part, seconds=seconds, count=count)
    return Operator(name, f"The {name} of a date", ("date",), "integer", f"{{0}}.{name}", form, sql_dates.calendar(sql))


_NUMBERS = (
    _arithmetic("add", "+", operator.add, arithmetic.add),
    _arithmetic("sub", "-", operator.sub, arithmetic.subtract),
    _arithmetic("mul", "*", operator.mul, arithmetic.multiply),
    _arithmetic("div", "/", series.divide, arithmetic.divide),
    _maths("mod", "a - b * floor(a / b), which has the sign of b: -1 % 5 is 4", "{0} - {1} * ({0} / {1} // 1)",
           lambda a, b: a - b * np.floor(a / b), numbers.remainder, arity=2),
    # NumPy rounds a power differently when there is only one exponent.
    replace(_maths("pow", "a ** b", math.pow, _power_column, numbers.power, arity=2), stacking=False),
    Operator(
        "rescale", "(x - centre) / spread, for a given centre and spread", ("number",), "number", "({0} - {1}) * {2}",
        series.rescale, arithmetic.rescale, options=(options.real, options.reciprocal), partial=True, stacking=True,
    ),
    Operator("neg", "-x", ("number",), "number", "-{0}", lambda x: x * -1.0, arithmetic.negate),
    Operator("abs", "The absolute value", ("number",), "number", abs, pl.Series.abs, numbers.absolute),
    Operator(
        "floor", "The whole number at or below x", ("number",), "number", "{0} // 1", pl.Series.floor, numbers.floor,
    ),
    replace(
        _maths("round", "x to some digits, halves to even", "round({0} * {1}, 0) / {1}",
               lambda x, k: np.rint(x * k) / k, numbers.rounded),
        options=(options.power_of_ten,), defaults=(0,),
    ),
    Operator(
        "int", "floor(x) as an integer; null beyond 64 bits", ("number",), "integer",
        "int({0} // 1) if abs({0}) < 9e18 else None",
        lambda x: x.floor().set(x.abs() >= 9e18, None).cast(pl.Int64), numbers.integer,
    ),
    _maths("sqrt", "The square root", math.sqrt, np.sqrt, numbers.root),
    _maths("log", "The natural logarithm", math.log, np.log, numbers.log),
    _maths("log1p", "log(1 + x)", math.log1p, np.log1p, numbers.log1p),
    _maths("exp", "e ** x", math.exp, np.exp, numbers.exp),
    _maths("sin", "The sine of radians", math.sin, np.sin, numbers.sine),
    _maths("cos", "The cosine of radians", math.cos, np.cos, numbers.cosine),
    _maths("asin", "The inverse sine", math.asin, np.arcsin, numbers.arcsine),
    _maths("asinh", "The inverse hyperbolic sine", math.asinh, np.arcsinh, numbers.asinh),
    replace(
        _maths("boxcox", "Box-Cox with a given power, for x > 0",
               lambda x, power: _box_cox(math.log(x), power, math.expm1), _box_cox_column, numbers.box_cox),
        options=(options.real,),
    ),
    replace(
        _maths("yeojohnson", "Yeo-Johnson with a given power", _yeo_johnson, _yeo_johnson_column,
               numbers.yeo_johnson),
        options=(options.real,),
    ),
    _extreme("min", "least", min, np.minimum),
    _extreme("max", "greatest", max, np.maximum),
    Operator(
        "clip", "x limited to a lower and an upper bound; None means no bound", ("number",), "number",
        "{1} if {0} < {1} else {2} if {0} > {2} else {0}",
        series.clip, numbers.clip,
        options=(options.bound(-math.inf), options.bound(math.inf)), stacking=True,
    ),
    replace(
        _maths("interpolate", "Piecewise linear interpolation through given points, constant outside them",
               _interpolate, lambda x, xs, ys: np.interp(x, xs, ys) + x * 0, numbers.interpolate),
        options=(options.edges, options.numbers),
    ),
    Operator(
        "bin", "The number of given edges below x (at or below, if closed on the left)", ("number",), "integer",
        lambda x, edges, closed: (bisect_left if closed == "right" else bisect_right)(edges, x), series.bin_codes,
        numbers.bin_code, options=(options.edges, options.choice("right", "left")), defaults=("right",),
    ),
    Operator(
        "hash", "A deterministic integer in [0, size) from the values (nulls included), a seed and a size",
        ("scalar",), "integer", hashing.hash_values, hashing.hash_columns, hash_of,
        options=(options.whole, options.hash_size), variadic=True, handles_nulls=True, polars_first=hashing.digested,
    ),
)  # fmt: skip

_LOGIC = (
    *map(_comparison, ("eq", "ne", "lt", "le", "gt", "ge"), ("==", "!=", "<", "<=", ">", ">=")),
    Operator(
        "and", "False if either is false, else null if either is null", ("boolean", "boolean"), "boolean",
        "False if {1} is False else {0} and {1} if {0} is not None else None", operator.and_, "{0} AND {1}",
        handles_nulls=True,
    ),
    Operator(
        "or", "True if either is true, else null if either is null", ("boolean", "boolean"), "boolean",
        "True if {0} or {1} else None if {0} is None else {1}", operator.or_, "{0} OR {1}", handles_nulls=True,
    ),
    Operator("not", "The opposite", ("boolean",), "boolean", "not {0}", operator.invert, "NOT {0}"),
    Operator(
        "in", "Whether x is one of the given values", ("scalar",), "boolean", "{0} in {1}", series.among,
        logic.among, options=(frozenset,),
    ),
    Operator(
        "missing", "Whether x is null", ("any",), "boolean", "{0} is None", series.missing, "{0} IS NULL",
        handles_nulls=True,
    ),
    Operator(
        "if", "a if c else b. A null condition gives b.", ("boolean", "alike", "alike"), "alike",
        "{1} if {0} else {2}", series.choose, logic.choose, handles_nulls=True,
    ),
    Operator(
        "coalesce", "a, or b where a is null", ("alike", "alike"), "alike",
        "{1} if {0} is None else {0}", series.first_present, logic.first_present, handles_nulls=True,
    ),
    Operator(
        "flag", "1 if the condition is true; 0 if it is false or null", ("boolean",), "integer", "1 if {0} else 0",
        series.flag, logic.flag, handles_nulls=True,
    ),
)  # fmt: skip

_TEXT = (
    Operator(
        "number", "x as a number: true is 1, and text that is not a plain decimal is null", ("scalar",), "number",
        conversions.to_number, conversions.to_numbers, text.to_number,
    ),
    Operator(
        "amount", "Text such as '$1,200', '(5)' or '12%' as a number, by a decimal mark: '.' or ','", ("text",),
        "number", conversions.to_amount, conversions.to_amounts, amounts.to_amount,
        options=(options.choice(".", ","),), defaults=(".",),
    ),
    Operator(
        "text", "x as text: 1.0 is '1', and a date is ISO", ("any",), "text", conversions.to_text, conversions.to_texts,
        text.to_text,
    ),
    Operator(
        "length", "The number of characters", ("text",), "integer", len, lambda x: x.str.len_chars().cast(pl.Int32),
        "length({0})",
    ),
    Operator("lower", "In lower case", ("text",), "text", str.lower, lambda x: x.str.to_lowercase(), text.lower),
    Operator(
        "trim", "Without spaces, tabs and line breaks at either end", ("text",), "text",
        lambda x: x.strip(SPACES), lambda x: x.str.strip_chars(SPACES), text.trim,
    ),
    Operator(
        "concat", "The texts joined", ("text", "text"), "text", lambda *parts: "".join(parts),
        by_expression(lambda *parts: pl.concat_str(parts)), text.concat, variadic=True,
    ),
    Operator(
        "contains", "Whether fixed text occurs", ("text",), "boolean", "{1} in {0}",
        lambda x, part: x.str.contains(part, literal=True), text.contains, options=(options.words,),
    ),
    Operator(
        "part", "The nth part, from 1, between separators, trimmed. An absent or empty part is null.", ("text",),
        "text", _part, _parts, text.part, options=(options.separator, options.position),
    ),
    Operator(
        "extract", "A pattern's first group, or its whole match. No match and empty text give null.", ("text",), "text",
        "{1}.extract({0})", lambda x, p: p.extract_all_rows(x), text.extract, options=(pattern,),
    ),
    Operator(
        "matches", "Whether a pattern occurs", ("text",), "boolean",
        "{1}.matches({0})", lambda x, p: x.str.contains(p.for_polars), text.matches, options=(pattern,),
    ),
    Operator(
        "count", "How often a pattern occurs", ("text",), "integer", "{1}.count({0})",
        lambda x, p: x.str.count_matches(p.for_polars).cast(pl.Int32), text.count, options=(non_empty_pattern,),
    ),
    Operator(
        "replace", "Each match of a pattern replaced by fixed text", ("text",), "text", "{1}.replace({0}, {2})",
        lambda x, p, new: x.str.replace_all(p.for_polars, new.replace("$", "$$")), text.replaced,
        options=(non_empty_pattern, options.words),
    ),
)  # fmt: skip

_DATES = (
    Operator(
        "date", "Parse text as a date. Optional constants: the order ('dmy' or 'mdy'), the latest year that a "
        "two-digit year can mean, and the time zone to convert offsets to.", ("text",), "date",
        dates.to_date, dates.to_dates, sql_dates.to_date,
        options=(options.choice(None, "dmy", "mdy"), dates.year_option, dates.any_zone_option),
        defaults=(None, LAST_YEAR, None),
    ),
    Operator(
        "offset", "The seconds by which the time in text is ahead of UTC; null if it doesn't say", ("text",), "number",
        read_offset, dates.offsets, sql_dates.offset,
    ),
    Operator(
        "shift", "A date plus a number of seconds, up to one day", ("date", "number"), "date",
        dates.shifted, dates.shifted_column, sql_dates.shifted,
    ),
    Operator(
        "zone", "Convert a time from one zone to another. A repeated hour is taken as its first occurrence, "
        "and a skipped one is null.", ("date",), "date", dates.in_zone, dates.column_in_zone, sql_dates.in_zone,
        options=(dates.zone_option,) * 2,
    ),
    Operator(
        "clock", "A time of day in text, as seconds since midnight", ("text",), "number",
        dates.clock_seconds, lambda x: series.by_distinct_text(dates.clock_seconds, x, pl.Float64()), sql_dates.clock,
    ),
    Operator(
        "seconds", "Seconds since 1970-01-01 00:00, by the local clock", ("date",), "number",
        lambda x: (x - dates.EPOCH) // dates.EPOCH.resolution / 1e6,
        lambda x: pl.Series(x.to_physical().to_numpy() / 1e6, nan_to_null=x.has_nulls()), sql_dates.seconds,
    ),
    *(
        _calendar(part, f"The {part} of a date", f"{{0}}.{part}", operator.methodcaller(part),
                  f"extract({part} FROM {{0}})")
        for part in ("year", "month", "day")
    ),
    _clock("hour", 3_600, 24, "extract(hour FROM {0})"),
    _clock("minute", 60, 60, "extract(minute FROM {0})"),
    _clock("second", 1, 60, "floor(extract(second FROM {0}))"),
    _calendar("weekday", "0 for Monday to 6 for Sunday", "{0}.weekday()", lambda x: x.weekday() - 1,
              {"spark": "weekday({0})", "": "extract(isodow FROM {0}) - 1"}),
    _calendar("week", "The ISO week, 1 to 53", "{0}.isocalendar()[1]", lambda x: x.week(), "extract(week FROM {0})"),
    _calendar("day_of_year", "1 to 366", "{0}.timetuple().tm_yday", lambda x: x.ordinal_day(), "extract(doy FROM {0})"),
)  # fmt: skip

OPERATORS = {entry.name: entry for entry in (*_NUMBERS, *_LOGIC, *_TEXT, *_DATES)}
