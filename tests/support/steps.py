"""Every method of every step as a test case, and a table to fit them on."""

import datetime as dt
import math

import numpy as np
import polars as pl
import pytest

import featwright as fw
from featwright.fitting.parameters import argument_types, choices
from featwright.steps import STEPS

# The table has values that some steps give a notice about, on purpose.
LOSSES = pytest.mark.filterwarnings("ignore:.*(goes down to|get a column|occur in one training row)")

ROWS = 120
_rng = np.random.default_rng(7)
_PAST = pl.DataFrame(
    {
        "colour": _rng.choice(["red", "green", "blue", "teal 2", "pink"], 200),
        "at": [dt.datetime(2019, 1, 1) + dt.timedelta(days=int(day)) for day in _rng.integers(0, 700, 200)],
        "amount": _rng.normal(size=200),
        "state": _rng.choice(["open", "done"], 200),
    }
)
# Databases need these tables too, under these names.
RELATED = {"past": _PAST, "shades": _PAST.drop("at").unique("colour", keep="first", maintain_order=True)}
_EVENTS = {"table": fw.Related("past", _PAST, on="colour", time="at", at="when", delay="1d")}
# What a step can't do without: by step, and by step and method.
NEEDS = {
    **dict.fromkeys(["Aggregate", "Lag", "SeasonalLag", "TimeSince", "AsOfJoin"], _EVENTS),
    "Join": {"table": fw.Related("shades", RELATED["shades"], on="colour")},
    "Holidays": {"country": "DE-BY"},
    "Derive": {"formulas": {"ratio": "amount / size", "big": "1 if amount > 3 and size != 2 else 0"}},
    "Drop": {"columns": ["size"]},
    "Keep": {"columns": ["amount", "colour"]},
    "Predictors": {"columns": ["amount", "colour"]},
    "Extract": {"columns": "colour", "pattern": "^(.e)"},
    "GroupStat": {"columns": "amount", "by": "colour"},
    "Recode": {"columns": "colour", "mapping": {"red": "warm", None: "none", "blue": None}},
    "IsIn": {"columns": "size", "values": [1, "2"]},
    "Split": {"columns": "day", "separator": "/"},
    "DateDiff": {"columns": "when", "since": "day"},
    "Distance": {"columns": ["amount", "change"], "to": ["size", 2.5]},
    "LocalTarget": {"columns": ["amount", "change"], "levels": 3, "rotations": 2},
    ("Prune", "shift"): {"against": "other.parquet"},
    ("Bin", "edges"): {"edges": [1, 2.5]},
    ("Outliers", "bounds"): {"lower": 1, "upper": 4},
    ("Transform", "power"): {"power": 1.5},
}
# Arguments other than the method that take another path.
VARIANTS = {
    "Aggregate": [{"statistics": ["distinct", "std", "max"], "windows": "30d", "where": "state == 'done'"}],
    "Bin": [{"closed": "left", "output": "labels"}, {"output": "dummies"}],
    "DateParts": [
        {"parts": choices(argument_types(fw.DateParts)["parts"]), "cyclical": True},
        {"columns": "day"},
        {"columns": ["when", "day"], "zone": "Asia/Tokyo"},
    ],
    "DateDiff": [{"since": dt.date(2020, 5, 1), "unit": "weeks"}],
    "HashEncode": [{"output": "codes"}],
    "LinearScore": [{"products": 3, "parts": ["colour"]}],
    "ReadNumber": [{"units": {"kg": 1000, "g": 1}}],
    "Recode": [{"columns": "size", "mapping": {0: "none", 1: "one"}, "other": "more"}],
    "GroupRare": [{"max_levels": 2}, {"columns": "size", "min_count": 25}],
    "GroupStat": [{"relative": "ratio"}, {"relative": "difference", "by": ["colour", "size"]}],
    "Impute": [{"by": ["colour", "size"], "indicator": True}, {"columns": "when"}, {"suffix": "_filled"}],
    "OneHot": [
        {"drop_first": True, "max_levels": 3},
        {"columns": ["size", "when"]},
        {"columns": "colour", "levels": ["red", None]},
    ],
    "Outliers": [{"action": action, "factor": 0.5} for action in ("missing", "flag", "trim")],
    "Scale": [{"method": "minmax", "between": (-1, 1)}, {"sample": True}],
    "WeightOfEvidence": [{"monotone": True, "min_count": 2}],
    "TargetRank": [{"adjust_for": fw.numeric()}],
    "TargetEncode": [{"columns": ["colour", "size"], "cross": True}, {"smoothing": 0, "method": "log_odds"}],
}
NUMBERS_ONLY = {("Impute", method) for method in ("mean", "median", "tail", "range", "regression")}


def cases():
    for name, cls in STEPS.items():
        needs = NEEDS.get(name, {})
        for method in choices(argument_types(cls).get("method")) or [None]:
            arguments = needs | NEEDS.get((name, method), {}) | ({"method": method} if method else {})
            if (name, method) in NUMBERS_ONLY:
                arguments["columns"] = fw.numeric()
            yield pytest.param(cls(**arguments), id=f"{name}-{method}" if method else name)
        for variant in VARIANTS.get(name, ()):
            yield pytest.param(cls(**needs | variant), id=f"{name}-{'-'.join(variant)}")
    for model in ("trees", "linear"):
        yield pytest.param(fw.AutoFeatures(model), id=f"AutoFeatures-{model}")


def with_tables(loaded, like):
    """A loaded recipe, with the related table that the step `like` has."""
    related = getattr(like, "table", None)
    return loaded.with_related({related.name: related.table}) if related else loaded


def make_table(seed, rows=ROWS):
    rng = np.random.default_rng(seed)

    def with_nulls(values):
        return [None if rng.random() < 0.1 else value for value in list(values)]

    when = [dt.datetime(2020, 1, 1) + dt.timedelta(hours=int(h)) for h in rng.integers(0, 9000, rows)]
    return pl.DataFrame(
        {
            "amount": with_nulls(rng.lognormal(1, 0.8, rows).tolist()),
            "change": rng.normal(0, 5, rows),
            "size": with_nulls(rng.integers(0, 5, rows).tolist()),
            "colour": with_nulls(
                rng.choice(["red", "green", "blue", "teal 2"], rows, p=[0.5, 0.3, 0.15, 0.05]).tolist()
            ),
            "member": with_nulls((rng.random(rows) < 0.4).tolist()),
            "when": with_nulls(when),
            "day": with_nulls(f"{moment:%d/%m/%Y}" for moment in when),
        }
    )


TRAIN = make_table(0)
Y = (TRAIN["change"] + 4 * (TRAIN["colour"] == "red").fill_null(False).cast(int) > 2).cast(pl.Int64).alias("y")
STRANGE = pl.DataFrame(
    {
        "amount": [0.0, -1.0, 1e300, -1e300, math.inf, math.nan, None],
        "change": [0.0, 1e-300, -1e308, 1e308, -math.inf, 7.0, None],
        "size": [-3, 99, 2**40, 0, 1, 2, None],
        "colour": ["new", "", "RED", "NA", "é\n'\"", "red", None],
        "member": [True, False, None, True, False, True, None],
        "when": [dt.datetime(1900, 1, 1), dt.datetime(2200, 12, 31, 23, 59, 59), *[None] * 5],
        "day": ["31/12/1999", "2020-02-29", "31/02/2020", "soon", "", "1/2/2021 5:00 PM", None],
    }
)
NEW = pl.concat([make_table(1, 15), STRANGE])
