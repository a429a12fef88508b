"""Spark DataFrames: fitted by Spark, with the results that the whole table in memory gives.

With FEATWRIGHT_SPARK=connect they run through Spark Connect, but for those named `classic`, which look into the JVM.
"""

import contextlib
import datetime as dt
import decimal
import functools
import gc
import uuid

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import databases
from support.engines import in_database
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
    noise = "reflect('java.lang.Math', 'random') * 1e-12"  # as a sum in another order would
    sums = f"SELECT id % 600 AS id, sum(sqrt(id)) + {noise} AS amount FROM range(1200) GROUP BY 1"
    rows = spark.sql(f"SELECT amount, id div 2 AS k, sin(id) AS y FROM ({sums})")
    features = collected(fw.TargetEncode("k", smoothing=0).fit_transform(rows, "y", keep="y"))
    assert (features["k"] - features["y"]).abs().gt(1e-12).sum() == 600


@pytest.mark.usefixtures("_interpreted")
def test_classic_only_a_frame_that_may_change_is_copied(spark, tmp_path):
    wide(200, 1).write_parquet(tmp_path / "t.parquet")
    stored = spark.read.parquet(str(tmp_path / "t.parquet"))
    stored.createOrReplaceTempView("stored")

    def is_copied(rows):
        (table := as_large(rows)).fix_floats(rows.columns[:1])
        return not table.frame.inputFiles()

    assert not is_copied(stored.where("x0 > 0.1").withColumnRenamed("x0", "Exchange"))
    for value in ("sum(x0) OVER (ORDER BY x0)", "x0 + rand()", "x0 / (SELECT sum(x0) FROM stored)"):
        assert is_copied(stored.selectExpr(f"{value} AS x", "k0", "y"))


@pytest.mark.usefixtures("_interpreted")
def test_a_result_can_be_read_after_the_fit_is_gone(spark):
    """Folds go by position here, so the rows are checkpointed."""
    rows = spark.range(200).selectExpr("'k' || id % 2 AS k", "CAST(id % 3 = 0 AS INT) AS y")
    features = fw.TargetEncode("k").fit_transform(rows, "y").select("k")
    gc.collect()
    assert collected(features)["k"].is_between(0.2, 0.5).sum() == 200


@pytest.mark.usefixtures("_interpreted")
def test_the_sessions_settings_are_neither_read_nor_changed(spark, enlarge, monkeypatch):
    table = visits(200).with_columns(at=pl.from_epoch(pl.col("day") * 3_600).dt.replace_time_zone("UTC"))
    rows, recipe = enlarge(table), fw.Recipe([fw.DateParts("at", ["hour"]), fw.TargetEncode("shop")])
    settings = spark.sql("SET").collect()
    with monkeypatch.context() as refusing:
        for method in ("get", "set"):
            refusing.setattr(type(spark.conf), method, None)
        features = recipe.fit_transform(rows, "y")
    assert_same(collected(features), recipe.fit_transform(table, "y"))
    assert spark.sql("SET").collect() == settings


@pytest.mark.usefixtures("_interpreted")
def test_text_means_the_same_with_escaped_string_literals(spark, enlarge):
    table = pl.DataFrame({"s": ["O'Brien 12", "back\\slash 3", "a\tb\u2028", "${x} 4.5", " 7\n"]})
    formulas = {"n": "number(s)", "digits": r"extract(s, '\d+')", "dotted": r"replace(s, '\s', '$.')"}
    recipe = fw.Recipe([fw.Derive(formulas), fw.Ordinal("s")]).fit(table)
    new = pl.concat([table, table.select(pl.col("s").str.to_uppercase())])
    with configured(spark, {"spark.sql.parser.escapedStringLiterals": "true"}):
        in_database(databases.Spark(spark), recipe, new)
        assert_same(collected(recipe.transform(enlarge(new))), recipe.transform(new))


@pytest.mark.usefixtures("_interpreted")
@pytest.mark.parametrize(("zone", "hour"), [("+05:30", 17), ("+03:30", 15), ("PST", 4), ("GMT+9", 20), ("Z", 11)])
def test_the_recipe_keeps_the_sessions_zone_however_it_is_named(spark, enlarge, zone, hour):
    table = pl.DataFrame({"at": [dt.datetime(2021, 6, 1, h, 45, tzinfo=dt.UTC) for h in (11, 12)]})
    with configured(spark, {"spark.sql.session.timeZone": zone}):
        step, sample = fw.DateParts("at", ["hour"]).fit(rows := enlarge(table)), as_large(rows).sample(2)
    assert collected(step.transform(rows))["at_hour"][0] == hour
    assert step.transform(table)["at_hour"][0] == hour
    assert fw.DateParts("at", ["hour"]).fit_transform(sample)["at_hour"][0] == hour


@pytest.mark.usefixtures("_interpreted")
def test_training_and_predicting_beside_a_column_that_arrow_cannot_carry(spark):
    columns = ["sin(id) AS x", "make_ym_interval(0, CAST(id AS INT)) AS tenure", "IF(sin(id) > 0, 'a', 'b') AS y"]
    rows = spark.range(200).selectExpr(*columns)
    features = fw.Scale().fit_transform(rows, "y")
    assert features.selectExpr("CAST(max(tenure) AS INT)").first()[0] == 199
    with pytest.raises(fw.FeatwrightError, match="'tenure'"):
        fw.Scale("tenure").fit(rows)
    run = fw.train(rows, "y", effort="quick", models=["linear"], discover=False)
    assert_same(collected(run.predictions(rows)), run.predictions(collected(rows.select("x"))))
    with pytest.raises(fw.ColumnError, match="'tenure' can't be kept"):
        run.predictions(rows, keep="tenure")


def test_an_old_spark_is_refused_at_once(spark, monkeypatch):
    monkeypatch.setattr(type(spark), "version", property(lambda _: "3.4.1"))
    with pytest.raises(fw.FeatwrightError, match=r"needs Spark 3\.5 or newer.*3\.4\.1"):
        fw.Scale().fit(spark.range(3))


def wide(rows, width):
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.lognormal(size=rows) for i in range(width)}
    columns |= {f"k{i}": pl.Series(rng.integers(0, 30 + i, rows)).cast(pl.String) + "k" for i in range(width)}
    return pl.DataFrame(columns | {"y": rng.integers(0, 2, rows)})


def usual_recipe():
    numbers, keys = fw.matches("^x"), fw.matches("^k")
    return fw.Recipe([fw.Impute(numbers), fw.CountEncode(keys, suffix="_n"), fw.TargetEncode(), fw.Scale()])


def test_classic_the_number_of_jobs_does_not_grow_with_the_columns(spark, enlarge):
    def jobs(width):
        table, recipe, group = wide(6_000, width), usual_recipe(), str(uuid.uuid4())
        rows = enlarge(table)
        spark.sparkContext.setJobGroup(group, "")
        trained, later = collected(recipe.fit_transform(rows, "y")), collected(recipe.transform(rows))
        assert_frame_equal(later, recipe.transform(table), rel_tol=1e-9)
        assert not trained.equals(later)
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    assert 0 < jobs(6) <= jobs(2)


def test_classic_only_statistics_and_samples_reach_the_driver(spark, monkeypatch):
    rows = spark.range(300_000).selectExpr("sqrt(id) AS x", "'k' || id % 40 AS k", "CAST(id % 3 = 0 AS INT) AS y")
    sizes, as_arrow = [], type(rows)._collect_as_arrow

    def counted(frame, **options):
        batches = as_arrow(frame, **options)
        sizes.append(sum(map(len, batches)))
        return batches

    monkeypatch.setattr(type(rows), "_collect_as_arrow", counted)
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


def test_shared_lookups_keep_to_their_own_rows(enlarge):
    """The same keys in three tables, with nulls and empty text among them. Each maps spellings in another way."""
    levels = [None, "", *(f"Level {i}" for i in range(1_100))]
    columns = {"few": levels[:30] * 40, "many": levels + levels[:98], "odd": ["\u241e", *levels[:39]] * 30}
    step = fw.CountEncode(min_count=1).fit(columns)
    new = pl.DataFrame(dict.fromkeys(columns, [*levels[:50], "new", " LEVEL 1", "level 2", "\u241e"]))  # noqa: RUF024
    assert_same(collected(step.transform(enlarge(new))), step.transform(new))
    assert step.transform(new).row(-3) == (40, 2, 30)
