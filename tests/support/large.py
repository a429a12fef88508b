"""What the tests of the engines for large tables share: every step's fit must be the one that memory gives."""

import copy

import numpy as np
import polars as pl
import pytest

import featwright as fw
from support.engines import assert_rows_equal
from support.steps import NEW, TRAIN, Y, cases

TABLE = TRAIN.with_columns(Y)


class SideBySide(fw.Step, abstract=True):
    """Steps that each see the same table, and so share their passes. Their outputs stand side by side."""

    steps: list

    def edit(self, table):
        edits = yield from fw.fitting.tasks.together(fw.fitting.tasks.as_task(step.edit(table)) for step in self.steps)
        added, dropped = [], {}
        for number, edit in enumerate(edits):
            for output in [*edit.added, *(output for outputs in edit.replaced.values() for output in outputs)]:
                output.name = f"{number} {type(self.steps[number]).__name__} {output.name}"
                added.append(output)
            dropped[number] = [name for name, outputs in edit.replaced.items() if not outputs]
        return fw.Edit(added=[*added, fw.Output(fw.expr.Const(str(dropped)), "What was dropped.", name="dropped")])


def every_step(at_a_time):
    """The common suite's cases, as a few recipes. One that trims, or stands for other steps, is fitted alone."""
    steps = [case.values[0] for case in cases()]
    alone = [step for step in steps if isinstance(step, fw.AutoFeatures) or getattr(step, "action", "") == "trim"]
    rest = [step for step in steps if step not in alone]
    groups = [rest[start : start + at_a_time] for start in range(0, len(rest), at_a_time)]
    return [pytest.param(step, id=repr(step)) for step in alone] + [
        pytest.param(SideBySide(group), id=f"{type(group[0]).__name__} to {type(group[-1]).__name__}")
        for group in groups
    ]


def on_spark(spark, table):
    """In two partitions, and out of the reach of the optimiser, which would work a small table out on the driver."""
    from featwright.engines.spark.transfer import create

    return create(spark, table).localCheckpoint()


def collected(frame):
    from featwright.engines.spark.transfer import fetch

    return fetch(frame)


def assert_same(got, expected):
    assert got.columns == expected.columns
    assert_rows_equal(got.to_dicts(), expected.to_dicts())


def assert_fitted_as_in_memory(step, enlarge, collect, table=TABLE, new=NEW):
    """Returns the fitted step."""
    large, small = copy.deepcopy(step), copy.deepcopy(step)
    features, y = large.prepare(enlarge(table), "y")
    expected, expected_y = small.prepare(table, "y")
    assert_same(collect(features), expected)
    assert collect(y)["y"].to_list() == expected_y.to_list()
    assert_same(large.transform(new), small.transform(new))
    assert (large.plan_.aliases, large.plan_.levels) == (small.plan_.aliases, small.plan_.levels)
    return large


def visits(rows=900):
    """People who come again and again, and a numeric target."""
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "person": rng.integers(0, 40, rows),
            "shop": rng.choice(["a", "b", "NA", "c"], rows),
            "day": rng.integers(0, 30, rows),
            "hour": rng.integers(0, 3, rows),
            "y": rng.normal(size=rows),
        }
    )


FOLD_SETTINGS = [{}, {"group": "person"}, {"time": "day"}, {"time": ["day", "hour"], "group": "person"}]


def awkward_numbers(rows=3_000):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "skewed": rng.lognormal(0, 3, rows) * rng.choice([-1, 1], rows),
            "narrow": 1.6e9 + rng.random(rows),
            "tiny": rng.normal(0, 1e-200, rows),
            "huge": rng.normal(0, 1e150, rows),
            "tied": np.where(rng.random(rows) < 0.7, 0, rng.normal(size=rows)),
            "neighbours": 1 + rng.integers(0, 4, rows) * 2.0**-52,
            "empty": pl.Series([None] * rows, dtype=pl.Float64),
            "key": pl.Series(rng.integers(0, 7, rows)).replace(0, None),
        }
    )


class Statistics(fw.Step, abstract=True):
    """Keeps the statistics of each column, for a test to look at."""

    def edit(self, table):
        s, key = fw.stats, table["key"]
        self.found = yield [
            [
                s.quantiles(x, [0, 0.001, 0.25, 1 / 3, 0.5, 0.99, 1]),
                [s.mode(x), s.distinct(x), s.count(x), s.minimum(x)],
                s.Groups([key], {"median": s.median(x), "mode": s.mode(x), "distinct": s.distinct(x)}),
            ]
            for x in table.select(fw.everything())
        ]
        return fw.Edit()


def assert_exact_statistics(enlarge):
    table = awkward_numbers()
    for got, expected in zip(Statistics().fit(enlarge(table)).found, Statistics().fit(table).found, strict=True):
        quantiles = [np.array([*found[0], *found[2]["median"]], float) for found in (got, expected)]
        np.testing.assert_allclose(*quantiles, rtol=1e-12)
        assert got[1] == expected[1]
        assert got[2].drop("median").rows() == expected[2].drop("median").rows()
