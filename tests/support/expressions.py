"""Edge values, and formulas that use every operator."""

import datetime as dt
import math

import polars as pl
from hypothesis import strategies as st

EDGE_NUMBERS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 2.5, -1.5, 49.0, 1e-5, 1e-300, 1e18, 1e308, -1e308]
EDGE_INTEGERS = [0, 1, -1, 2, 7, 49, 300, -(2**40)]
EDGE_TEXTS = [
    "", " ", "a", "A b", "é", "ΑΣ", "007", "7", " 1.50 ", "1e3", "1_0", "inf", "٣", "x\ny", "a-b.c", "12:30",
    "1:05 pm", "2020-02-29", "01/02/2020", "13/02/2020 23:59:58", "2020-01-01T23:30:00-05:00", "3 Mar 21", "é 1:00",
    "$1,200", "(1.234,5 €)", "12,5%", "1,5e3",
]  # fmt: skip
NUMBERS, INTEGERS = st.sampled_from(EDGE_NUMBERS), st.sampled_from(EDGE_INTEGERS)
TEXTS = st.sampled_from(EDGE_TEXTS) | st.text("ab1 .-:/$\\", max_size=6)
MOMENTS = st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2300, 1, 1))
COLUMNS = {
    "x": (NUMBERS | st.sampled_from([math.nan, math.inf]), pl.Float64),
    "z": (st.floats(-1e3, 1e3), pl.Float64),
    "i": (INTEGERS, pl.Int64),
    "j": (st.integers(-128, 127), pl.Int8),
    "s": (TEXTS, pl.String),
    "t": (TEXTS, pl.String),
    "b": (st.booleans(), pl.Boolean),
    "d": (MOMENTS, pl.Datetime("us")),
}
SCHEMA = {name: dtype for name, (_, dtype) in COLUMNS.items()}
TABLES = st.lists(
    st.fixed_dictionaries({name: st.none() | c[0] for name, c in COLUMNS.items()}), min_size=1, max_size=6
)
PATTERNS = [
    r"\w+",
    r"(\d)",
    r"^(a*)b?",
    r"[^\W\d]",
    r"\b[a-c]\b",
    r"[.&&-]",
    r"(?i)A|é",
    r"\s",
    r"\pL$",
    r"[[:alpha:]]",
]

# Functions whose last bits may differ between libraries stay at the top, where nothing can magnify that.
INEXACT = [
    "{n} ** {n}",
    "boxcox({n}, 0.3)",
    "boxcox({n}, 0)",
    "yeojohnson({n}, -0.5)",
    "yeojohnson({n}, 2)",
] + [f"{name}({{n}})" for name in ("log", "log1p", "exp", "sin", "cos", "asin", "asinh")]
TEMPLATES = {
    "n": [
        *(f"({{n}} {symbol} {{n}})" for symbol in ("+", "-", "*", "/", "%", "//")),
        *(f"{name}({{n}})" for name in ("abs", "floor", "int", "round", "sqrt", "-")),
        *(f"{name}({{d}})" for name in ("year", "month", "day", "hour", "minute", "second", "weekday", "week")),
        "rescale({n}, 1, 4)",
        "day_of_year({d})", "seconds({d})", "({d} - {d})", "round({n}, 2)", "min({n}, {n})", "max({n}, {n}, {n})",
        "clip({n}, -1, 2)", "clip({n}, None, 0)", "bin({n}, [0, 1, 49])", "bin({n}, [0, 1], 'left')", "bin({n}, [])",
        "interpolate({n}, [-1, 0, 7], [5, 1, 2])", "interpolate({n}, [1], [5])", "hash({n}, {s}, {b}, 3, 1000)",
        "number({s})", "amount({s})", "amount({s}, ',')", "number({b})",
        "length({s})", r"count({s}, '\w')", "clock({s})",
        "offset({s})", "flag({b})",
        "({n} if {b} else {n})", "coalesce({n}, {n})", "coalesce({n}, None, {n})",
    ],
    "b": [
        *(f"({{{t}}} {symbol} {{{t}}})" for symbol in ("==", "!=", "<", "<=", ">", ">=") for t in "nsdb"),
        "({b} and {b})", "({b} or {b})", "(not {b})", "({n} in [0, 1, 2.5])", "({n} in [300])", "({b} in [True])",
        "({s} not in ['a', '7'])", "({s} in [])", "missing({n})", "({s} is None)", "({b} if {b} else {b})",
        "coalesce({b}, {b})", "contains({s}, '.')", *(f"matches({{s}}, '{p}')" for p in PATTERNS),
    ],
    "s": [
        "text({n})", "text({b})", "text({d})", "lower({s})", "trim({s})", "({s} + {s})", "concat({s}, {n}, {s})",
        r"replace({s}, '[a.]+', '$1\2')", "({s} if {b} else {s})", "coalesce({s}, {s})",
        "part({s}, ' ', 1)", "part({s}, '-', 3)", *(f"extract({{s}}, '{p}')" for p in PATTERNS),
    ],
    "d": [
        "date({s})", "date({s}, 'dmy')", "date({s}, 'mdy')", "date({s}, 'dmy', 2010, '+05:30')",
        "date({s}, None, 2068, 'Europe/Paris')", "coalesce({d}, {d})", "({d} if {b} else {d})",
        "shift({d}, {n})", "zone({d}, 'America/New_York', 'Asia/Kolkata')",
    ],
}  # fmt: skip
LEAVES = {
    "n": ["x", "x", "x", "z", "z", "i", "i", "j", "0", "1", "49", "0.1", "(-2.5)"],
    "s": ["s", "t", "s", "'a'", "''"],
    "b": ["b", "b", "True", "False"],
    "d": ["d"],
}


def filled_by(choose, template, depth):
    first, *rest = template.split("{")
    for part in rest:
        kind, nested = part[0], depth and choose([False, True])
        first += (filled_by(choose, choose(TEMPLATES[kind]), depth - 1) if nested else choose(LEAVES[kind])) + part[2:]
    return first


@st.composite
def filled(draw, template, depth):
    return filled_by(lambda options: draw(st.sampled_from(options)), template, depth)


ALL_TEMPLATES = [*INEXACT, *(template for templates in TEMPLATES.values() for template in templates)]


def on_columns(template):
    formula = template.replace("{n}", "x", 1).replace("{n}", "x2", 1).replace("{n}", "i")
    for kind in "sbd":
        formula = formula.replace(f"{{{kind}}}", kind, 1).replace(f"{{{kind}}}", f"{kind}2")
    return formula
