"""Spark DataFrames: fitted by Spark, with the results that the whole table in memory gives."""

import contextlib
import datetime as dt
import decimal
import functools
import uuid

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.large import (
    FOLD_SETTINGS,
    assert_exact_statistics,
    assert_fitted_as_in_memory,
    assert_same,
    collected,
    every_step,
    on_spark,
    visits,
)
from support.steps import LOSSES

import featwright as fw
from featwright.engines.large import as_large

pytestmark = pytest.mark.usefixtures("beside_another_table")


@pytest.fixture
def enlarge(spark):
    return functools.partial(on_spark, spark)


@contextlib.contextmanager
def configured(spark, settings):
    before = {key: spark.conf.get(key) for key in settings}
    try:
        yield [spark.conf.set(key, value) for key, value in settings.items()]
    finally:
        for key, value in before.items():
            spark.conf.set(key, value)


@pytest.fixture
def _interpreted(spark):
    """On a hundred rows, generating code would take most of the time."""
    settings = {"codegen.wholeStage": "false", "codegen.factoryMode": "NO_CODEGEN", "adaptive.enabled": "false"}
    with configured(spark, {f"spark.sql.{key}": value for key, value in settings.items()}):
        yield


@pytest.mark.usefixtures("_interpreted")
@pytest.mark.parametrize("step", [case for case in every_step(at_a_time=24) if "linear" not in case.id])
@LOSSES
def test_every_step_is_fitted_as_in_memory(step, enlarge):
    assert_fitted_as_in_memory(step, enlarge, collected)


@pytest.mark.usefixtures("_interpreted")
@pytest.mark.parametrize("settings", FOLD_SETTINGS, ids=str)
def test_folds_are_those_of_memory(settings, enlarge):
    recipe = fw.Recipe([fw.TargetEncode("shop")], **settings)
    assert_fitted_as_in_memory(recipe, enlarge, collected, visits(), visits())


@pytest.mark.usefixtures("_interpreted")
def test_quantiles_and_counts_are_exact(enlarge):
    assert_exact_statistics(enlarge)


@pytest.mark.usefixtures("_interpreted")
def test_shuffled_sums_are_computed_once_so_that_no_row_changes_its_fold(spark):
    wobble = "reflect('java.lang.Math', 'random') * 1e-12"  # as a sum in another order would
    sums = f"SELECT id % 600 AS id, sum(sqrt(id)) + {wobble} AS amount FROM range(1200) GROUP BY 1"
    rows = spark.sql(f"SELECT amount, id div 2 AS k, sin(id) AS y FROM ({sums})")
    features = collected(fw.TargetEncode("k", smoothing=0).fit_transform(rows, "y", keep="y"))
    assert (features["k"] - features["y"]).abs().gt(1e-12).sum() == 600


def wide(rows, width):
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.lognormal(size=rows) for i in range(width)}
    columns |= {f"k{i}": pl.Series(rng.integers(0, 30 + i, rows)).cast(pl.String) + "k" for i in range(width)}
    return pl.DataFrame(columns | {"y": rng.integers(0, 2, rows)})


def usual_recipe():
    numbers, keys = fw.matches("^x"), fw.matches("^k")
    return fw.Recipe([fw.Impute(numbers), fw.CountEncode(keys, suffix="_n"), fw.TargetEncode(), fw.Scale()])


def test_the_number_of_jobs_does_not_grow_with_the_columns(spark, enlarge):
    def jobs(width):
        table, recipe, group = wide(6_000, width), usual_recipe(), str(uuid.uuid4())
        rows = enlarge(table)
        spark.sparkContext.setJobGroup(group, "")
        trained, later = collected(recipe.fit_transform(rows, "y")), collected(recipe.transform(rows))
        assert_frame_equal(later, recipe.transform(table), rel_tol=1e-9)
        assert not trained.equals(later)
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    assert 0 < jobs(6) <= jobs(2)


def test_only_statistics_and_samples_reach_the_driver(spark, monkeypatch):
    rows = spark.range(300_000).selectExpr("sqrt(id) AS x", "'k' || id % 40 AS k", "CAST(id % 3 = 0 AS INT) AS y")
    sizes, to_arrow = [], type(rows).toArrow
    monkeypatch.setattr(type(rows), "toArrow", lambda frame: sizes.append(len(found := to_arrow(frame))) or found)
    for method in ("collect", "toPandas", "toLocalIterator"):
        monkeypatch.setattr(type(rows), method, None)
    recipe = fw.Recipe([fw.Impute("x"), fw.TargetEncode("k")])
    features = recipe.fit_transform(rows.cache(), "y", keep="y")
    assert 0 < max(sizes) < 10_000
    assert recipe.transform_row({"x": None, "k": "k1"})["x"] == pytest.approx((149_999**0.5 + 150_000**0.5) / 2, 1e-12)
    plan = features._jdf.queryExecution().executedPlan().toString()
    assert ("BroadcastHashJoin" in plan, "Python" in plan, "SortMergeJoin" in plan) == (True, False, False)
    assert features.columns == ["y", "x", "k"]
    assert rows.storageLevel.useMemory  # the user's cache has outlived our views
    rows.unpersist()


@pytest.mark.usefixtures("_interpreted")
def test_odd_names_and_every_type(spark, enlarge, tmp_path):
    moments = [dt.datetime(2021, 3, 28, hour, tzinfo=dt.UTC) for hour in (0, 1, 23)]
    table = pl.DataFrame(
        {
            "a.b": pl.Series([1.5, float("nan"), 4], dtype=pl.Float32),
            "A.B": pl.Series([1, None, 3], dtype=pl.Int8),
            "`{x}${y}": ["{0}", "O'Brien", None],
            "price": [decimal.Decimal("1.25"), None, decimal.Decimal("3.50")],
            "moment": pl.Series(moments).dt.convert_time_zone("Europe/Paris"),
            "day": [dt.date(2020, 2, 29), None, dt.date(2021, 1, 1)],
            "wait": [dt.timedelta(hours=1), None, dt.timedelta(days=2)],
            "list": [[1], [2, 3], None],
        }
    )
    recipe = fw.Recipe([fw.Impute(fw.numeric()), fw.OneHot(), fw.DateParts(fw.dates(), ["day", "hour"])])
    with configured(spark, {"spark.sql.session.timeZone": "Europe/Paris"}):
        rows = enlarge(table)
        features, sample = collected(recipe.fit_transform(rows)), as_large(rows).sample(2)
    recipe.save(tmp_path / "r.json")
    assert_same(features, fw.load(tmp_path / "r.json").transform(table))
    assert_same(features, recipe.fit_transform(table))
    assert (sample.columns, len(sample)) == (table.columns, 2)
    assert sample["moment"].dtype == table["moment"].dtype
    with pytest.raises(fw.ColumnError, match="More than one column is named 'a'"):
        fw.Scale().fit(spark.sql("SELECT 1 AS a, 2 AS a"))


def test_shared_look_ups_keep_to_their_own_rows(enlarge):
    """The same keys in three tables, with gaps and empty text among them. Each has its own way to respell."""
    levels = [None, "", *(f"Level {i}" for i in range(1_100))]
    columns = {"few": levels[:30] * 40, "many": levels + levels[:98], "odd": ["\1", *levels[:39]] * 30}
    step = fw.CountEncode().fit(columns)
    new = pl.DataFrame(dict.fromkeys(columns, [*levels[:50], "new", " LEVEL 1", "level 2", "\1"]))  # noqa: RUF024
    assert_same(collected(step.transform(enlarge(new))), step.transform(new))
    assert step.transform(new).row(-3) == (40, 2, 30)
