"""The operators mean the same on Polars and on one row. test_parity.py takes these cases to the databases."""

import datetime as dt
import math

import polars as pl
import pytest
from helpers import on_both_engines, same
from hypothesis import given
from hypothesis import strategies as st

import featwright as fw
from featwright.expr.operators import OPERATORS

EDGE_NUMBERS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 2.5, -1.5, 49.0, 1e-5, 1e-300, 1e18, 1e308, -1e308]
EDGE_INTEGERS = [0, 1, -1, 2, 7, 49, 300, -(2**40)]
EDGE_TEXTS = [
    "", " ", "a", "A b", "é", "ΑΣ", "007", "7", " 1.50 ", "1e3", "1_0", "inf", "٣", "x\ny", "a-b.c", "12:30",
    "1:05 pm", "2020-02-29", "01/02/2020", "13/02/2020 23:59:58", "2020-01-01T23:30:00-05:00", "3 Mar 21", "é 1:00",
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
        "number({s})", "number({b})", "length({s})", r"count({s}, '\w')", "clock({s})",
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
        "date({s})", "date({s}, 'dmy')", "date({s}, 'mdy')", "coalesce({d}, {d})", "({d} if {b} else {d})",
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


def derive(formula, train):
    return fw.Recipe([fw.Derive({"out": formula}), fw.Keep("out")]).fit(train)


@given(st.sampled_from(ALL_TEMPLATES).flatmap(lambda template: filled(template, 3)), TABLES)
def test_the_engines_agree_on_random_expressions(formula, rows):
    table = pl.DataFrame(rows, schema=SCHEMA)
    recipe = derive(formula, table)
    result = on_both_engines(recipe, table)["out"]
    assert not result.dtype.is_float() or result.is_finite().all()
    assert recipe.transform(table.clear()).shape == (0, 1)


@pytest.mark.parametrize("template", ALL_TEMPLATES)
def test_the_engines_agree_on_each_operator_at_the_edges(template):
    columns = {
        "x": [0.0, -0.0, 1.0, -1.0, 2.5, 49.0, 1e-5, 1e308, -1e308, None],
        "i": [0, 1, -1, 7, 49, None],
        "s": ["", "A b", "é", "007", " 1.50 ", "1:05 pm", "01/02/2020", "2020-02-29 10:00:00", None],
        "b": [True, False, None],
        "d": [dt.datetime(2020, 12, 31, 23, 59, 58, 5), dt.datetime(1969, 1, 5), None],
    }
    table = pl.DataFrame(
        {n: pl.Series(v).sample(250, with_replacement=True, seed=len(v) + ord(n)) for n, v in columns.items()}
    )
    table = table.with_columns(pl.col("x", "s", "b", "d").reverse().name.suffix("2"))
    on_both_engines(derive(on_columns(template), table), table)


def test_the_templates_use_every_operator():
    table = pl.DataFrame(schema=SCHEMA).clear(1)
    plans = [derive(template.format(n="x", s="s", b="b", d="d"), table).plan_ for template in ALL_TEMPLATES]
    assert {node.operator.name for plan in plans for node in plan.nodes if hasattr(node, "operator")} == set(OPERATORS)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1.5 / (x - 49)", None),
        ("x / 49", 1),
        ("floor(x / 49)", 1),
        ("log(-x)", None),
        ("exp(x * 100)", None),
        ("1 / exp(x * 100)", None),
        ("-1 % 5", 4),
        ("int(1.5)", 1),
        ("round(2.5)", 2),
        ("min(x, gap)", None),
        ("gap ** 0", None),
        ("gap > 1 and x < 0", False),
        ("gap > 1 or x < 0", None),
        ("1 if gap > 1 else 2", 2),
        ("gap == None", True),
        ("40 < x <= 49", True),
        ("x in ['49']", True),
        ("text(x)", "49"),
        (r"extract(s, '\w+')", "caf"),
        (r"extract(s, '(z*)')", None),
        (r"extract(s, '\pL+')", "café"),
        ("`odd ``name` * µ + 1", 7),
        ("s + '`x`'", "café au lait`x`"),
        ("date('2020-03-01') - date('2020-02-01')", 29),
        ("date('01/02/2020')", None),
        ("month(date('13/02/2020'))", 2),
        ("hour(date('Jan 5, 2021 12:30 AM'))", 0),
        ("weekday(date('2027-01-01'))", 4),
    ],
)
def test_meanings(formula, expected):
    table = pl.DataFrame({"x": [49.0] * 2, "gap": [math.nan] * 2, "s": "café au lait", "odd `name": 3, "µ": 2})
    assert same(on_both_engines(derive(formula, table), table)["out"][0], expected, tolerance=0)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('os').system('true')", "not allowed"),
        ("x.real", "not allowed"),
        ("[a for a in x]", "not allowed"),
        ("lg(x)", "no function 'lg'. Did you mean 'log'"),
        ("log(x, 2)", "takes 1 argument"),
        ("x +", "invalid syntax"),
        ("1st + x", "backticks"),
        ("x # 2", "not an operator"),
        ("x ^ 2", r"Write '\*\*'"),
        ("(x > 1) & (x < 2)", "Write 'and'"),
        ("s * 2", "'s' holds text"),
        ("s == 1", "one type"),
        ("extract(s, '(?=a)')", "RE2"),
        (r"extract(s, '(a)\1')", "RE2"),
        ("extract(s, s)", "fixed value"),
        ("count(s, 'a*')", "empty text"),
        ("(" * 500 + "x" + ")" * 500, "nested"),
        ("x" + " + x" * 5000, "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_formulas_are_refused_at_fit(formula, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        derive(formula, pl.DataFrame({"x": [1.0], "s": ["a"]}))


def test_division_is_exact_in_a_large_table():
    table = pl.DataFrame({"x": [49.0] * 100_000})
    assert (derive("x / 49", table).transform(table)["out"] == 1).all()


def test_a_pattern_that_would_backtrack_for_ever_is_matched_at_once():
    table = pl.DataFrame({"s": ["a" * 5000 + "!", "aa"]})
    assert on_both_engines(derive("extract(s, '^(a+)+$')", table), table)["out"].to_list() == [None, "aa"]


@given(st.lists(MOMENTS, min_size=1, max_size=5), st.sampled_from(
    ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S+02:00", "%d/%m/%Y %H:%M:%S", "%d.%m.%Y %H:%M:%S",
     "%d %b %Y %I:%M:%S %p", "%B %d, %Y %H:%M:%S", "%a, %d %b %Y %H:%M:%S GMT", "%Y/%m/%d %H:%M:%S"]
))  # fmt: skip
def test_dates_are_read_back_from_their_usual_spellings(moments, spelling):
    moments = [moment if "%f" in spelling else moment.replace(microsecond=0) for moment in moments]
    table = pl.DataFrame({"s": [moment.strftime(spelling) for moment in moments]})
    assert on_both_engines(derive("date(s, 'dmy')", table), table)["out"].to_list() == moments


@given(st.sampled_from(TEMPLATES["n"] + TEMPLATES["b"]).flatmap(lambda template: filled(template, 2)), TABLES)
def test_a_printed_formula_means_what_was_typed(formula, rows):
    table = pl.DataFrame(rows, schema=SCHEMA)
    recipe = derive(formula, table)
    assert derive(recipe.describe()["formula"][0], table).transform(table).equals(recipe.transform(table))
