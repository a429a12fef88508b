"""Columns that give the target away."""

import numpy as np
import polars as pl
import pytest
from support.training import quick, table

import featwright as fw


@pytest.mark.parametrize(
    ("file", "target", "leaks"),
    [
        ("titanic3/titanic3.csv", "survived", ["boat", "body"]),
        ("bike_sharing/hour.csv", "cnt", ["casual", "registered"]),
        ("titanic/train.csv", "Survived", []),
        ("diamonds/diamonds.csv", "price", []),
    ],
)
def test_real_leaks_are_named_first_and_strong_columns_are_not(data, file, target, leaks):
    whole = fw.read(data / file)
    run = quick(whole.sample(min(len(whole), 2500), seed=0), target, discover=True)
    assert sorted(run.metrics["suspected_leaks"]) == leaks
    assert run.summary().startswith("Possible leak") == bool(leaks)
    if leaks:
        loss = run.metrics["metric"]
        assert run.metrics["without_suspects"][loss] > 2 * run.score[loss]
        assert f"--drop {','.join(run.metrics['suspected_leaks'])}" in run.summary()
        assert not quick(whole.head(1500), target, drop=leaks).metrics["suspected_leaks"]


@pytest.mark.parametrize(
    ("task", "copy"),
    [
        ("binary", pl.col("y") == "no"),
        ("binary", pl.when(pl.col("y") == "yes").then(pl.lit("paid"))),
        ("multiclass", pl.when(pl.col("row_id") > 5).then(pl.format("grade {}", "y"))),
        ("regression", 5 - pl.col("y").exp()),
        ("regression", pl.col("y").cast(pl.String)),
    ],
)
def test_a_column_that_restates_the_target_is_left_out(task, copy):
    data = table(task).with_columns(copy=copy)
    run = quick(data)
    assert run.metrics["columns_left_out"]["copy"] == "it restates the target"
    assert run.metrics["suspected_leaks"] == ["copy"]
    assert run.summary().startswith("copy is the target under another name. It was left out.")
    assert run.score == quick(data.drop("copy")).score
    assert "copy" not in quick(data, use="x,copy").metrics["columns_left_out"]


def test_a_product_of_columns_and_a_noisy_copy_are_suspects():
    rng = np.random.default_rng(0)
    price, count, other = rng.uniform(1, 9, (3, 300))
    data = pl.DataFrame({"price": price, "other": other, "count": count, "y": price * count})
    assert quick(data).metrics["suspected_leaks"] == ["price", "count"]
    noisy = table("regression").with_columns(estimate=pl.col("y") + rng.normal(0, 0.2, 300))
    assert quick(noisy).metrics["suspected_leaks"] == ["estimate"]


def test_a_leak_that_only_a_discovered_feature_shows():
    data = table("binary", rows=600)
    notes = [
        f"case {i * 7919} was {'refunded' if y == 'yes' else 'approved'} on desk {i}" for i, y in enumerate(data["y"])
    ]
    run = quick(data.with_columns(note=pl.Series(notes)), discover=True)
    assert run.metrics["suspected_leaks"] == ["note"]
    assert run.metrics["without_suspects"]["accuracy"] < 0.95 < run.score["accuracy"]


def test_a_column_that_the_test_table_lacks_is_left_out():
    run = quick(table("binary"), test=table("binary", seed=1).drop("colour", "y"))
    assert "colour (not in the test table)" in run.summary()
    assert run.test_predictions.shape == (300, 2)


def columns_of_noise(rows=600):
    rng = np.random.default_rng(0)
    numbers = {name: rng.uniform(10, 1000, rows).round(2) for name in "abcd"}
    return pl.DataFrame(
        numbers | {name: rng.choice(list("pqrst"), rows) for name in "efg"} | {"y": rng.random(rows) < 0.4}
    )


Y, ROW = pl.col("y"), pl.int_range(pl.len())
PAIRS = {
    "difference": ({"b": pl.col("a") + pl.when(Y).then(0).otherwise(1 + ROW % 9)}, {"a", "b"}),
    "ratio": ({"b": pl.col("a") * pl.when(Y).then(0.98).otherwise(1.0) * (1 + ROW % 5 / 1000)}, {"a", "b"}),
    "equality": ({"f": pl.when(Y).then("e").otherwise(pl.col("e").replace(list("pqrst"), list("qrstp")))}, {"e", "f"}),
    "combination": ({"y": pl.col("e").is_in(["p", "q"]) ^ pl.col("g").is_in(["r", "s"])}, {"e", "g"}),
    "dates": (
        {
            "start": pl.date(2020, 1, 1) + pl.duration(days=ROW * 37 % 600),
            "end": pl.date(2020, 1, 1) + pl.duration(days=ROW * 37 % 600 + pl.when(Y).then(1).otherwise(3 + ROW % 5)),
        },
        {"end"},
    ),
}


@pytest.mark.parametrize(("changes", "suspects"), PAIRS.values(), ids=PAIRS)
def test_a_leak_that_takes_two_columns_is_found_without_discovery(changes, suspects):
    run = quick(columns_of_noise().with_columns(**changes), models="linear")
    assert set(run.metrics["suspected_leaks"]) == suspects
