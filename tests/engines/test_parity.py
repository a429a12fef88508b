"""Polars, one row, DuckDB, PostgreSQL and Spark give the same values. Many expressions share a query, for speed."""

import copy
import datetime as dt
import decimal
import functools
import json
import math
import os
import random

import numpy as np
import polars as pl
import pytest
from support import steps as step_cases
from support.engines import assert_rows_equal, in_database, on_both_engines
from support.expressions import (
    ALL_TEMPLATES,
    EDGE_INTEGERS,
    EDGE_NUMBERS,
    EDGE_TEXTS,
    SCHEMA,
    filled_by,
    on_columns,
)
from support.raw_columns import readable

import featwright as fw
from featwright.engines.sql import export
from featwright.errors import ExportError
from featwright.expr import Feature, Input
from featwright.expr.types import type_of_dtype
from featwright.plan import Plan

pytestmark = pytest.mark.filterwarnings("ignore::featwright.errors.FeatwrightWarning")

ROUNDS = max(int(os.environ.get("FEATWRIGHT_EXAMPLES", "200")) // 200, 1)
NUMBERS = [*EDGE_NUMBERS, math.nan, math.inf, -math.inf, 1e23, 2e23, 1e15 + 0.5, 700.0, -800.0, 0.1, 3.5, 2e-3, -1e-17]
TEXTS = [*EDGE_TEXTS, "ΟΔΟΣ ΑΣ. Σ İ", "1e999", "1e-999", "+.5", "1\n", "\u00a07\t", "a\n", "😀a", "O'Brien\\", "1d"]
MOMENTS = [
    dt.datetime(2020, 12, 31, 23, 59, 58, 5),
    dt.datetime(1969, 1, 5),
    dt.datetime(1500, 3, 1, 1, 1, 59, 999_999),
    dt.datetime(2021, 11, 7, 1, 30),  # twice in New York
    dt.datetime(2021, 3, 14, 2, 30),  # never there
    dt.datetime(2090, 7, 1, 12),
]


def random_table(rng, rows, **choices):
    return pl.DataFrame({name: rng.choices([*values, None], k=rows) for name, values in choices.items()})


def derived(formulas, table):
    """Each column is named after its formula, which a failure then shows."""
    names = {
        f"{i} {formula}".replace("$", "")[:55].encode("ascii", "replace").decode(): formula
        for i, formula in enumerate(formulas)
    }
    return fw.Recipe([fw.Derive(names), fw.Keep(list(names))]).fit(table)


def on_all(database, fitted, table, **options):
    if database.dialect == "duckdb":  # once is enough
        on_both_engines(fitted, table)
    return in_database(database, fitted, table, **options)


def test_each_operator_at_the_edges(database):
    values = {"x": NUMBERS, "s": TEXTS, "b": [True, False], "d": MOMENTS}
    pairs = pl.DataFrame({"x": [*NUMBERS, None]}).join(pl.DataFrame({"x2": [*NUMBERS, None]}), how="cross")
    others = {name + end: values[name] for name in "sbd" for end in ("", "2")}
    table = pairs.hstack(random_table(random.Random(0), len(pairs), i=[*EDGE_INTEGERS, 2**62 + 1], **others))
    on_all(database, derived(map(on_columns, ALL_TEMPLATES), table), table, types="training")


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_expressions(database, seed):
    rng = random.Random(seed)
    table = random_table(
        rng, 150, x=NUMBERS, z=[rng.uniform(-1e3, 1e3) for _ in range(50)], i=EDGE_INTEGERS, j=range(-128, 128),
        s=TEXTS, t=TEXTS, b=[True, False], d=MOMENTS,
    ).cast(SCHEMA)  # fmt: skip
    formulas = [filled_by(rng.choice, rng.choice(ALL_TEMPLATES), 3) for _ in range(100)]
    on_all(database, derived(formulas, table), table, types="training" if seed % 2 else None)


def test_constants_and_bounds_that_get_sql_of_their_own(database):
    edges = [i / 4 for i in range(-20, 20)]
    table = pl.DataFrame({"x": [*NUMBERS, *edges, None]})
    formulas = ["x ** 2", "0 ** x", "exp(sin(x))", "x / 0", "sin(x) * asin(x)", "x in [0, 1.5]"]
    formulas += [f"bin(x, {edges}, '{closed}')" for closed in ("left", "right")]
    on_all(database, derived(formulas, table), table, types="training")


def test_a_choice_between_long_integers_keeps_every_digit(database):
    table = pl.DataFrame({"a": [2**60 + 1, None, 3], "b": [2**60, 2**60 + 3, None]})
    formulas = ["text(coalesce(a, b))", "text(a if a > b else b)"]
    rows = on_all(database, derived(formulas, table), table)
    assert list(rows[1].values()) == [str(2**60 + 3)] * 2


def random_pattern(rng, depth):
    def piece():
        if rng.random() < 0.12:
            return rng.choice(["^", "$", r"\b", "(?m:^)", "(?m:$)"])
        if depth and rng.random() < 0.4:
            atom = f"({rng.choice(['', '?:', '?:', '?i:'])}{random_pattern(rng, depth - 1)})"
        else:
            atom = rng.choice(["a", "a", "b", "b", "[ab]", ".", "[^a]", r"\s", r"\pL", r"\.", "é"])
        return atom + rng.choice(["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?", "{2,}"])

    return "|".join("".join(piece() for _ in range(rng.randint(1, 3))) for _ in range(rng.choice([1, 1, 2, 3])))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_patterns_match_as_re2_does_or_are_refused(database, seed):
    rng = random.Random(seed)
    table = pl.DataFrame({"s": ["".join(rng.choices("aaabbA .é\n", k=rng.randint(1, 8))) for _ in range(100)]})
    calls = ["extract(s, '{}')", "extract(s, '{}')", "matches(s, '{}')", "replace(s, '{}', '_')", "count(s, '{}')"]
    exported, refused = [], []
    while len(exported) < 30:  # PostgreSQL keeps 32 compiled
        formula = rng.choice(calls).format(random_pattern(rng, 2))
        try:
            derived([formula], table).to_sql("t", database.dialect)
            exported.append(formula)
        except ExportError:
            refused.append(formula)
        except fw.ParameterError:
            pass  # it matches empty text, so no engine counts it
    assert len(refused) < 30
    on_all(database, derived(exported, table), table, types="training")


def test_dates_in_text(database):
    days = [
        "2020-02-29", "2021-02-29", "1900/02/29", "2000.2.29", "0000-01-01", "0001-01-01", "9999-12-31", "20200105",
        "20201305", "01/02/2020", "13/02/69", "02-13-68", "5/5/20", "31/04/2020", "0/1/2020", "1/2/202", "3 Mar 21",
        "Mon, August 3rd, 2020,", "sept 1st 99", "1 Octo 2020", "1 Octob 2020", "2020 Jan 5", "may may 2020", "",
    ]  # fmt: skip
    clocks = [
        "", " 0:00", "T23:59:59.9999999", " 24:00", " 1:60", " 12:01 AM", " 12:01p.m.", " 13:00 pm", " 1:02:03,5 UTC",
        "T10:00:00+05:30", " 10:00 GMT-0800", "T10:00Z", " 1:2", "  7:00 ",
    ]  # fmt: skip
    table = pl.DataFrame({"s": [day + clock for day in days for clock in clocks]})
    formulas = ["date(s)", "date(s, 'dmy')", "date(s, 'mdy')", "offset(s)", "clock(s)"]
    rows = on_all(database, derived(formulas, table), table, types="training")
    assert sum(row["1 date(s, 'dmy')"] is not None for row in rows) > 100


def test_time_zones(database):
    hours = pl.datetime_range(dt.datetime(2021, 1, 1), dt.datetime(2022, 1, 1), "30m", eager=True)
    table = pl.DataFrame({"d": hours.filter(hours.dt.month().is_in([3, 4, 10, 11]) & (hours.dt.weekday() == 7))})
    zones = ["Europe/London", "Australia/Lord_Howe", "CET", "Etc/GMT+5"]
    formulas = [f"zone(d, '{old}', '{new}')" for zone in zones for old, new in [(zone, "UTC"), ("UTC", zone)]]
    on_all(database, derived(formulas, table), table, types="training")


STORED = {
    "number": pl.Series([1.0, 2.5, -0.0, 1e7, math.nan, math.inf, None, 1e15]),
    "float32": pl.Series([1.0, 0.5, 0.0, 3.0, math.nan, None, 7.25, 2.0], dtype=pl.Float32),
    "integer": pl.Series([1, 0, -7, 2**60 + 1, 2**60, None, 3, 2]),
    "boolean": pl.Series([True, False, None, True] * 2),
    "text": pl.Series([" 1 ", "2.5", "x", "1e3", "Yes", None, "2020-01-05 10:00", "NA"]),
    "digits": pl.Series([" 1 ", "+2", "x", str(2**60 + 1), str(2**60), None, "3.0", "007"]),
}
TRAINED = {
    "number": ([0.5, 1.0], "{} * 2"),
    "integer": (
        [1, 2**60 + 1],
        f"concat({{0}}, ' ', {{0}} + 1, ' ', {{0}} == {2**60 + 1}, ' ', {{0}} in [1, {2**60}])",
    ),
    "boolean": ([True, False], "not {}"),
    "text": (["1", "b"], "{} + '!'"),
    "date": ([dt.datetime(2020, 1, 1)] * 2, "seconds({})"),
}


@pytest.mark.parametrize("declared", [False, True], ids=["found", "declared"])
def test_columns_are_read_as_their_training_type(database, declared):
    pairs = {f"{stored}_as_{wanted}": (stored, wanted) for stored in STORED for wanted in TRAINED}
    del pairs["boolean_as_date"]  # Spark refuses the query
    train = pl.DataFrame({name: TRAINED[wanted][0] for name, (_, wanted) in pairs.items()})
    table = pl.DataFrame({name: STORED[stored] for name, (stored, _) in pairs.items()})
    recipe = derived([TRAINED[wanted][1].format(name) for name, (_, wanted) in pairs.items()], train)
    types = {name: type_of_dtype(STORED[stored].dtype) for name, (stored, _) in pairs.items()}
    on_all(database, recipe, table, types=types if declared else None)


@pytest.mark.parametrize("declared", [False, True], ids=["found", "declared"])
def test_dates_instants_durations_and_decimals_as_they_are_stored(database, declared):
    moments = pl.Series([dt.datetime(2021, 11, 7, 5, 30), dt.datetime(2021, 11, 7, 6, 30, 0, 5), None])
    table = pl.DataFrame(
        {
            "instant": moments.dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York"),
            "day": moments.dt.date(),
            "label": moments.dt.truncate("6h"),
            "wait": [dt.timedelta(days=2, microseconds=5), dt.timedelta(seconds=-1.5), None],
            "price": [decimal.Decimal("1.10"), decimal.Decimal("-20.00"), None],
            "small": pl.Series([0.1, 1e30, None], dtype=pl.Float32),
        }
    )
    formulas = ["seconds(instant)", "seconds(day)", "label + '!'", "price * 1", "small * 1", "wait * 1"]
    if database.dialect == "spark" and not declared:
        formulas.pop()  # Spark has no cast from an interval to a float
    recipe = derived(formulas, table.with_columns(label=pl.lit("a")))
    types = {"instant": "instant", "day": "date", "label": "date", "wait": "duration", "price": "number"}
    in_database(database, recipe, table, types=types if declared else None)


@functools.cache
def fitted_steps():
    """Every case of the common suite."""
    steps = {case.id: copy.deepcopy(case.values[0]) for case in step_cases.cases()}
    steps["Prune-shift"].against = step_cases.make_table(2).with_columns(pl.col("change") + 9)
    return {name: step.fit(step_cases.TRAIN, step_cases.Y) for name, step in steps.items()}


def test_every_step(database):
    """Steps that read their inputs alike share a query."""
    table, batches = step_cases.NEW, {}
    for name, step in fitted_steps().items():
        if step.plan_.attached:  # tests/history holds their statistics equal on every engine
            continue
        made = step.transform(table)
        for i, x in enumerate(step.plan_.outputs):
            if not isinstance(x, Input):
                column = Feature(f"{name[:40]} {i}", x, "", "", {})
                batches.setdefault(str(sorted(step.plan_.levels.items())), []).append(
                    (step.plan_, column, made[x.name])
                )
    database.load(table)
    for batch in batches.values():
        plans, columns, expected = zip(*batch, strict=True)
        aliases = {name: spellings for plan in plans for name, spellings in plan.aliases.items()}
        plan = Plan(table.columns, columns, aliases, levels=plans[0].levels)
        outputs = dict(zip(plan.names, columns, strict=True))
        rows = database.rows(export(outputs, [plan], "t", database.dialect, types="training"))
        assert_rows_equal(rows, pl.DataFrame(dict(zip(plan.names, expected, strict=True))).to_dicts())


def dirtied(table, rng):
    """Each value, one time in five, becomes null, extreme or unseen."""

    def spoil(value, dtype):
        if dtype == pl.String:
            known = value or ""
            return rng.choice(
                [None, "", "NA", "unseen 12", f" {known.upper()}", known[::-1], "O'Brien\\\n", "é-1.5 kg"]
            )
        if dtype == pl.Float64:
            return rng.choice([None, math.nan, math.inf, 0.0, -1.0, 1e300, -1e300, 1e-300])
        return rng.choice([None, 0, -1, 2**40]) if dtype == pl.Int64 else None

    return pl.DataFrame(
        pl.Series(c.name, [spoil(v, c.dtype) if rng.random() < 0.2 else v for v in c], c.dtype)
        for c in table.get_columns()
    )


ALL_TABLES = bool(os.environ.get("FEATWRIGHT_ALL_TABLES"))
TABLES = ["titanic", "used_cars", "spaceship_titanic"]
if ALL_TABLES:
    TABLES += [
        "adult", "amazon_access", "ames", "bike_sharing", "concrete", "diamonds", "dry_bean", "employee_salaries",
        "california_housing", "telco_churn", "titanic3", "wine_quality",
    ]  # fmt: skip


@functools.cache
def discovered(folder, name, model):
    (entry,) = (entry for entry in json.loads((folder / "manifest.json").read_text()) if entry["name"] == name)
    table = fw.read(folder / entry["file"]).drop(entry["drop"]).sample(fraction=1, shuffle=True, seed=0)
    new, train = table[:100].drop(entry["target"]), table[100 : None if ALL_TABLES else 1_500]
    recipe = fw.AutoFeatures(model, task=entry["task"]).fit(train, entry["target"])
    return recipe, pl.concat([new, dirtied(new, random.Random(0))])


@pytest.mark.parametrize("model", ["trees", "linear"])
@pytest.mark.parametrize("name", TABLES)
def test_discovered_recipes(database, data, name, model):
    on_all(database, *discovered(data, name, model))


@functools.cache
def structure_read():
    rng = np.random.default_rng(0)
    kinds = readable(rng, 1_000)
    names = ["compact stamp", "stamp as a number", "wordy date", "mixed units", "coordinates in text", "Unix time"]
    table = pl.DataFrame({name: kinds[name][0]["x"] for name in names} | kinds["times as numbers"][0])
    recipe = fw.AutoFeatures(effort="quick").fit(table, kinds["Unix time"][1] + rng.normal(size=1_000))
    spread, weekdays = kinds["date in columns"]
    return [(recipe, table), (fw.AutoFeatures().fit(spread, weekdays * 1.5), pl.DataFrame(spread))]


@pytest.mark.parametrize("which", range(2))
def test_structure_that_discovery_reads(database, which):
    recipe, table = structure_read()[which]
    on_all(database, recipe, pl.concat([table[:30], dirtied(table[:60], random.Random(0))]))
