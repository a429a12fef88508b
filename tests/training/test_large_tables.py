"""Training, predicting and the commands, on tables that are not held in memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.large import assert_same, collected, on_spark

import featwright as fw
from featwright.engines.streaming import stream

QUICK = {"effort": "quick", "models": ["linear"], "discover": False}


def sales(rows=1_500):
    rng = np.random.default_rng(0)
    size, shop = rng.normal(size=rows), rng.integers(0, 30, rows)
    sold = np.where(size + shop / 15 + rng.normal(size=rows) > 1, "TRUE", "FALSE")
    table = pl.DataFrame({"id": [f"{i:05}" for i in range(rows)], "size": size, "shop": shop, "sold": sold})
    return table.with_columns(shop=pl.format("s{}", "shop"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a table, and a run that learnt from a sample of it."""
    folder = tmp_path_factory.mktemp("large")
    sales().write_csv(folder / "t.csv")
    fw.train(folder / "t.csv", "sold", out=folder / "run", max_rows=400, **QUICK)
    return folder


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(stream, "_MOST_ROWS", 400)
    return fw.load("run")


def test_training_learns_from_a_sample_of_the_whole_file(run):
    assert (run.metrics["rows"], run.target.spellings) == (400, ["FALSE", "TRUE"])
    scored = run.out_of_fold.filter(model="honest")
    right = (sales()["sold"].gather(scored["row"]) == "TRUE") == (scored["p_TRUE"] > 0.5)
    assert scored["row"].max() > 1_400
    assert right.mean() > 0.7  # so the positions are those in the file


def test_a_lazy_frame_is_predicted_in_batches(run):
    table = sales()
    options = {"proba": True, "reasons": 1, "keep": "shop"}
    assert_frame_equal(run.predictions(table.lazy(), **options).collect(), run.predictions(table, **options))
    assert_frame_equal(run.predict(table.lazy()).collect(), run.predict(table).to_frame())
    np.testing.assert_allclose(run.predict_proba(table.lazy()).collect(), run.predict_proba(table))
    assert run.predictions(table.lazy().head(0)).collect().schema == run.predictions(table).schema
    with pytest.raises(fw.ColumnError, match="no column 'size'"):
        run.predict(table.lazy().drop("size"))
    with pytest.raises(fw.ColumnError, match="'sold' can't be kept"):
        run.predictions(table.lazy(), keep="sold")


def test_all_batches_get_one_notice_of_drift(run):
    moved = sales().with_columns(pl.col("size") + 3)
    with pytest.warns(fw.FeatwrightWarning, match="shifted since training") as notices:
        run.predict(moved.lazy()).collect()
    assert len(notices) == 1
    assert run.drift(moved.lazy()).columns() == run.drift(moved).columns()


def test_features_are_searched_for_on_a_sample_and_fitted_on_all_rows(run, command):
    table = sales().with_columns(sold=pl.when(pl.row_index() >= 100).then("sold"))
    table.write_parquet("unlabelled.parquet")
    options = ["--target", "sold", "--model", "linear", "--no-discover", "--max-rows", 300]
    code, _, message = command("features", "unlabelled.parquet", *options)
    assert (code, "Of the table's 1,500 rows" in message) == (0, True)
    sizes = fw.load("recipe.json").transform(table[100:])["size"]
    assert sizes.mean() == pytest.approx(0, abs=1e-9)


def test_a_url_needs_spark(run, command):
    code, _, message = command("predict", "run", "file:///t.parquet")
    assert (code, message) == (1, "Error: Only Spark can reach file:///t.parquet. Give its master with --spark.\n")


def test_on_spark(run, spark, command, folder):
    table = sales()
    rows = on_spark(spark, table)
    assert_same(collected(run.predictions(rows, proba=True)), run.predictions(table, proba=True))
    trained = fw.train(rows, "sold", max_rows=300, **QUICK)
    assert (trained.metrics["rows"], trained.score["accuracy"] > 0.6) == (300, True)
    url = (folder / "features").as_uri()
    assert command("transform", "run", "t.csv", "--out", url, "--keep", "id", "--spark", "local")[0] == 0
    assert_same(fw.read("features"), run.recipe.transform(table, keep="id"))
    code, _, message = command("transform", "run", "t.csv", "--out", url, "--spark", "local")
    assert (code, message.count("\n"), "already exists" in message) == (1, 1, True)


@pytest.mark.usefixtures("needs_spark")
def test_on_a_cluster_whose_executors_are_other_processes(run):
    """One JVM holds one context, so this one is in another process."""
    script = """
import sys
from featwright.cli import main
from featwright.cli.engines import engine_at
with engine_at(master := "local-cluster[2,1,512]"):
    sys.exit(main([*sys.argv[1:], "--out", "spark.json", "--spark", master])
             or main(["predict", "run", "t.csv", "--proba", "--drift", "drift.json", "--spark", master]))
"""
    features = ["features", "t.csv", "--target", "sold", "--no-discover", "--max-rows", "300"]
    java = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = "--conf spark.executor.memory=512m --conf spark.sql.files.maxPartitionBytes=8k pyspark-shell"
    done = subprocess.run(
        [sys.executable, "-c", script, *features],
        env=os.environ | {"JAVA_TOOL_OPTIONS": java, "PYSPARK_SUBMIT_ARGS": settings},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    predictions = pl.read_csv(done.stdout[done.stdout.index("id,sold") :].encode(), infer_schema=False)
    assert_same(predictions.cast({"sold_FALSE": float, "sold_TRUE": float}), run.predictions("t.csv", proba=True))
    assert json.loads(Path("drift.json").read_text())["columns"][0]["rows"] == 1_500
    fitted = fw.load("spark.json")
    assert_same(fitted.transform(sales()), fw.Recipe(fitted.steps).fit(sales().drop("id"), "sold").transform(sales()))
