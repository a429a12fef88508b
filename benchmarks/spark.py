"""One pipeline on Spark, in Featwright and in pyspark.ml: fitted on Parquet files, and then applied to them.

    python benchmarks/spark.py [--rows 5000000] [--rounds 3] [--master 'local[*]'] [--only speed|wide|jobs]

Results go to Spark's `noop` sink, which computes every value and writes none. The two take turns in one session,
after a round on a small table that warms the JVM up. Spark's settings are its defaults, but for memory.
"""

import argparse
import os
import tempfile
import time
import uuid
from pathlib import Path

import streaming
import timing
from pyspark.ml import Pipeline, feature
from pyspark.sql import SparkSession

import featwright as fw

INCOMPLETE = ["incomplete0", "incomplete1", "incomplete2"]
FULL, BINNED = ["full0", "full1"], ["full2", "full3"]
FEW, MANY = ["few", "some"], ["many", "most"]


def ours():
    return fw.Recipe(
        [
            fw.Impute(INCOMPLETE, "median"),
            fw.Bin(BINNED, "quantile", bins=5),
            fw.OneHot(FEW),
            fw.TargetEncode(MANY),
            fw.Scale(INCOMPLETE + FULL),
        ]
    )


def theirs():
    """Each stage takes all its columns at once. Its quantiles are approximate, as they are by default."""

    def columns(names, before, after):
        return {"inputCols": [name + before for name in names], "outputCols": [name + after for name in names]}

    return Pipeline(
        stages=[
            feature.Imputer(strategy="median", **columns(INCOMPLETE, "", "_filled")),
            feature.QuantileDiscretizer(numBuckets=5, **columns(BINNED, "", "_out")),
            feature.StringIndexer(handleInvalid="keep", **columns(FEW + MANY, "", "_index")),
            feature.OneHotEncoder(dropLast=False, **columns(FEW, "_index", "_out")),
            feature.TargetEncoder(labelCol="y", handleInvalid="keep", smoothing=10, **columns(MANY, "_index", "_out")),
            feature.VectorAssembler(inputCols=[f"{name}_filled" for name in INCOMPLETE] + FULL, outputCol="numbers"),
            feature.StandardScaler(withMean=True, inputCol="numbers", outputCol="scaled"),
        ]
    )


FITS = {"Featwright": lambda table: ours().fit(table, "y"), "pyspark.ml": lambda table: theirs().fit(table)}
OUTPUTS = {"Featwright": ["*"], "pyspark.ml": ["scaled", *(f"{name}_out" for name in BINNED + FEW + MANY)]}


def measured(spark, work):
    """Its result, its seconds and its jobs."""
    spark.sparkContext.setJobGroup(group := str(uuid.uuid4()), "benchmark")
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start, len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))


def run(frame):
    frame.write.format("noop").mode("overwrite").save()


def one_round(spark, name, table):
    fitted, fit, fit_jobs = measured(spark, lambda: FITS[name](table))
    _, transform, jobs = measured(spark, lambda: run(fitted.transform(table).select(OUTPUTS[name])))
    return fit + transform, fit, transform, fit_jobs + jobs


def speed(spark, folder, rows, rounds):
    tables = []
    for size in (200_000, rows):
        if not (folder / str(size)).exists():
            streaming.write_table(folder / str(size), size)
        tables.append(spark.read.parquet(str(folder / str(size))).drop("when"))
    for name in FITS:
        one_round(spark, name, tables[0])
    results = [{name: one_round(spark, name, tables[1]) for name in FITS} for _ in range(rounds)]
    best = {name: min(result[name] for result in results) for name in FITS}
    timing.header(f"{rows:,} rows", "Fit", "Transform", "Both", "Jobs")
    for name, (both, fit, transform, jobs) in best.items():
        timing.row(name, *map(timing.duration, (fit, transform, both)), jobs)
    timing.row("Ratio", *(f"{best['pyspark.ml'][i] / best['Featwright'][i]:.1f}" for i in (1, 2, 0)), "")


def wide(spark, rounds, rows=20_000, width=32):
    """Training features for many target-encoded columns. Featwright's are out-of-fold, and pyspark.ml's are not."""
    names = [f"k{i}" for i in range(width)]
    indexes, outputs = ([name + suffix for name in names] for suffix in ("_index", "_out"))
    keys = [f"'k' || int(rand({i}) * 500) AS {name}" for i, name in enumerate(names)]
    table = spark.range(rows).selectExpr(*keys, "int(rand(999) < 0.3) AS y").localCheckpoint()
    indexer = feature.StringIndexer(handleInvalid="keep", inputCols=names, outputCols=indexes)
    encoder = feature.TargetEncoder(
        labelCol="y", handleInvalid="keep", smoothing=10, inputCols=indexes, outputCols=outputs
    )
    works = {
        "Featwright": lambda: run(fw.TargetEncode(names).fit_transform(table, "y")),
        "pyspark.ml": lambda: run(Pipeline(stages=[indexer, encoder]).fit(table).transform(table).select(outputs)),
    }
    results = [{name: measured(spark, work)[1:] for name, work in works.items()} for _ in range(rounds + 1)]
    timing.header(f"{width} target-encoded columns, {rows:,} rows", "First round", "Best later round", "Jobs")
    for name, (first, _) in results[0].items():
        best, jobs = min(result[name] for result in results[1:])
        timing.row(name, timing.duration(first), timing.duration(best), jobs)


def jobs_by_width(spark):
    recipe = fw.Recipe([fw.Impute(fw.numeric(), "median"), fw.TargetEncode(), fw.Scale()])
    timing.header("Columns", "Jobs of `fit_transform`")
    for width in (4, 16, 64):
        numbers = [f"exp(randn({i})) AS x{i}" for i in range(width // 2)]
        keys = [f"'k' || int(rand({100 + i}) * 500) AS k{i}" for i in range(width // 2)]
        table = spark.range(20_000).selectExpr(*numbers, *keys, "int(rand(999) < 0.3) AS y").localCheckpoint()
        timing.row(width, measured(spark, lambda table=table: run(recipe.fit_transform(table, "y")))[2])


def session(master):
    settings = {"spark.driver.memory": "4g", "spark.log.level": "ERROR", "spark.ui.showConsoleProgress": "false"}
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    return SparkSession.builder.master(master).config(map=settings | {"spark.ui.enabled": "false"}).getOrCreate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--master", default="local[*]")
    parser.add_argument("--folder", type=Path, help="for the tables, which are then kept")
    parser.add_argument("--only", choices=["speed", "wide", "jobs"])
    given = parser.parse_args()
    timing.machine("featwright", "pyspark")
    with session(given.master) as spark, tempfile.TemporaryDirectory() as scratch:
        if given.only in (None, "speed"):
            speed(spark, given.folder or Path(scratch), given.rows, given.rounds)
        if given.only in (None, "wide"):
            wide(spark, given.rounds)
        if given.only in (None, "jobs"):
            jobs_by_width(spark)
