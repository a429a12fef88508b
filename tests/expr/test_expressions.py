"""The operators mean the same on Polars and on one row. test_parity.py takes these cases to the databases."""

import datetime as dt
import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.engines import on_both_engines, same
from support.expressions import (
    ALL_TEMPLATES,
    MOMENTS,
    SCHEMA,
    TABLES,
    TEMPLATES,
    filled,
    on_columns,
)

import featwright as fw
from featwright.expr.operators import OPERATORS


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
        ("min(x, absent)", None),
        ("absent ** 0", None),
        ("absent > 1 and x < 0", False),
        ("absent > 1 or x < 0", None),
        ("1 if absent > 1 else 2", 2),
        ("absent == None", True),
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
    table = pl.DataFrame({"x": [49.0] * 2, "absent": [math.nan] * 2, "s": "café au lait", "odd `name": 3, "µ": 2})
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
