"""LazyFrames: read in batches, with the results that the whole table in memory gives."""

import gc
import tempfile

import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal
from support.large import (
    FOLD_SETTINGS,
    TABLE,
    assert_exact_statistics,
    assert_fitted_as_in_memory,
    assert_same,
    every_step,
    visits,
)
from support.steps import LOSSES, NEW

import featwright as fw
from featwright.engines.large import as_large
from featwright.engines.streaming import stream
from featwright.fitting import folds, ranks, training_table

lazy, collect = pl.DataFrame.lazy, pl.LazyFrame.collect

pytestmark = pytest.mark.usefixtures("beside_another_table")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(stream, "_MOST_ROWS", 50)


def source(make):
    """A LazyFrame whose rows are made anew each time that it is read."""

    def batches(names, predicate, most, size):
        yield make().select(names or pl.all()).head(most or 10**9)

    return register_io_source(batches, schema=make().schema)


@pytest.mark.parametrize("step", every_step(at_a_time=12))
@LOSSES
def test_every_step_is_fitted_as_in_memory(step):
    fitted = assert_fitted_as_in_memory(step, lazy, collect)
    assert_frame_equal(fitted.transform(NEW.lazy()).collect(), fitted.transform(NEW))


@pytest.mark.parametrize("settings", FOLD_SETTINGS, ids=str)
def test_folds_are_those_of_memory(settings):
    steps = [fw.Outliers("hour", "bounds", upper=1, action="trim"), fw.TargetEncode("shop"), fw.Scale("shop", "robust")]
    assert_fitted_as_in_memory(fw.Recipe(steps, **settings), lazy, collect, visits(), visits())


@pytest.mark.parametrize("settings", FOLD_SETTINGS[1:], ids=str)
def test_many_groups_and_moments_need_no_table_of_their_own(settings, monkeypatch):
    monkeypatch.setattr(folds, "_SAMPLE_ROWS", 100)
    monkeypatch.setattr(training_table, "_ROWS_TO_STRATIFY", 100)
    monkeypatch.setattr(training_table, "_PROBE_ROWS", 100)
    table = visits()
    changed = pl.col("person") == 3 if "group" in settings else pl.col("day") >= 20
    before, after = (
        fw.Recipe([fw.TargetEncode("shop")], **settings).fit_transform(rows.lazy(), "y").collect()
        for rows in (table, table.with_columns(y=pl.col("y") + 100 * changed))
    )
    unmoved = changed if "group" in settings else pl.col("day") <= 20
    assert_frame_equal(before.filter(unmoved), after.filter(unmoved))
    assert not before.equals(after)


def test_rows_that_come_in_another_order_each_time_keep_their_folds(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(stream, "_MOST_VALUES_IN_MEMORY", 0)
    # Equal rows are not duplicates here, so folds go by position. A pair in one fold has nothing to be encoded from.
    table = pl.DataFrame({"k": np.arange(600) // 2, "y": np.random.default_rng(0).normal(size=600)})
    shuffled = source(lambda: table.sample(fraction=1, shuffle=True))
    features = fw.TargetEncode("k", smoothing=0, suffix="_mean").fit_transform(shuffled, "y", keep="y")
    rows = features.collect()
    assert not (rows["k_mean"] - rows["y"]).abs().lt(1e-12).any()
    assert rows["k_mean"].null_count() == 0
    assert len(list(tmp_path.iterdir())) == 1
    del features
    gc.collect()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("max_in_memory", [0, 10_000])
def test_floats_whose_last_bits_differ_each_time_move_no_row_to_another_fold(max_in_memory, monkeypatch):
    monkeypatch.setattr(stream, "_MOST_VALUES_IN_MEMORY", max_in_memory)
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"row": range(600), "amount": rng.random(600), "y": rng.normal(size=600)})
    noisy = source(lambda: table.with_columns(amount=table["amount"] + 1e-15 * rng.random(600)))
    rows = noisy.select("amount", "y", k=pl.col("row") // 2)
    features = fw.TargetEncode("k", smoothing=0).fit_transform(rows, "y", keep="y").collect()
    assert (features["k"] - features["y"]).abs().gt(1e-12).sum() == 600


def test_a_large_table_with_stable_floats_is_not_copied_but_verified(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(stream, "_MOST_VALUES_IN_MEMORY", 0)
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"amount": rng.random(600), "k": np.arange(600) // 2, "y": rng.normal(size=600)})
    rows = source(lambda: table.sample(fraction=1, shuffle=True))
    features = fw.TargetEncode("k").fit_transform(rows, "y")
    assert_frame_equal(features.collect(), fw.TargetEncode("k").fit_transform(table, "y"), check_row_order=False)
    assert list(tmp_path.iterdir()) == []
    table[0, "amount"] += 1e-15
    with pytest.raises(fw.DataError, match="'amount' differ between two reads"):
        features.collect()


@pytest.mark.parametrize("capacity", [40, 100_000])
def test_quantiles_and_counts_are_exact_with_little_memory(monkeypatch, capacity):
    monkeypatch.setattr(stream, "_MOST_ROWS", 1_600)
    monkeypatch.setattr(stream, "VALUES_TO_COUNT", 32 * (capacity + 2_000))
    monkeypatch.setattr(ranks, "MOST_CELLS", capacity)
    assert_exact_statistics(lazy)


@pytest.mark.parametrize(
    ("values", "task"),
    [([0, 1, None], None), (["b", "a", "c"], None), ([1, 2, 3], None), ([1, 2, 3], "regression"), ([5], None),
     (["1.5", "2", "NA"], "regression"), ([True, False], None), (list(range(20)), None)],
)  # fmt: skip
def test_the_target_sets_the_same_task(values, task):
    table = pl.DataFrame({"k": list("abcde") * 12, "y": values * (60 // len(values))})
    recipe = fw.Recipe([fw.TargetEncode("k")], task=task)
    assert_same(recipe.fit_transform(table.lazy(), "y").collect(), recipe.fit_transform(table, "y"))


def test_nothing_is_read_until_it_is_asked_for():
    reads = []
    rows = source(lambda: reads.append(1) or TABLE)
    fitted = fw.Recipe([fw.Scale("amount"), fw.OneHot("colour")]).fit(TABLE, "y")
    features, expected = fitted.transform(rows), fitted.transform(TABLE)
    assert features.collect_schema() == expected.schema
    assert len(reads) == 1
    for query in (lambda t: t.head(70), lambda t: t.filter(pl.col("amount") > 0).select("size"), lambda t: t.head(0)):
        assert_frame_equal(query(features).collect(), query(expected))


def test_a_fraction_in_a_late_batch_is_kept_and_unreadable_values_get_one_notice():
    fitted = fw.Impute("n").fit({"n": [1, 2, 3], "id": [1, 2, 3]})
    new = pl.DataFrame({"n": ["soon", *["1"] * 200, "late", "2.5"], "id": [str(2**60 + 1)] * 203})
    with pytest.warns(fw.FeatwrightWarning, match="2 values in 'n'") as notices:
        result = fitted.transform(new.lazy()).collect()
    assert (len(notices), result.row(-1)) == (1, (2.5, 2**60 + 1))


def test_names_that_look_like_patterns():
    table = pl.DataFrame({"^x$": [1.0, None, 3.0], "*": ["a", "b", "a"], "0": [1, 2, 3]})
    recipe = fw.Recipe([fw.Impute("^x$"), fw.CountEncode("*")])
    assert_same(recipe.fit_transform(table.lazy()).collect(), recipe.fit_transform(table))


@pytest.mark.parametrize("form", [lambda table: table, lazy])
def test_columns_are_kept_beside_the_features(form):
    step = fw.Recipe([fw.Scale("amount"), fw.Keep(["amount", "size"])])
    for result in (step.fit_transform(form(TABLE), "y", keep=["y", "size"]), step.transform(form(TABLE), keep="y")):
        assert_frame_equal(result.lazy().collect(), step.transform(TABLE).insert_column(0, TABLE["y"]))
    with pytest.raises(fw.ColumnError, match="'amount' can't be kept"):
        step.transform(form(TABLE), keep="amount")
    with pytest.raises(fw.ColumnError, match="no column 'id'"):
        step.transform(form(TABLE), keep="id")


def test_bad_input_gets_one_line():
    with pytest.raises(fw.ParameterError, match="y must be the name"):
        fw.Scale().fit(TABLE.lazy(), TABLE["y"])
    with pytest.raises(fw.DataError, match="no rows"):
        fw.Scale().fit(TABLE.lazy().head(0))
    with pytest.raises(fw.ColumnError, match="no column 'amount'"):
        fw.Scale().fit(TABLE).transform(TABLE.lazy().drop("amount"))
    sizes = iter(range(100, 0, -1))
    with pytest.raises(fw.DataError, match="changed while it was being fitted"):
        fw.Scale().fit(source(lambda: TABLE.head(next(sizes))))


def test_a_sample_is_bounded_seeded_and_in_order():
    table = as_large(pl.LazyFrame({"n": range(1_000)}))
    sample, rows = table.sample(100, seed=1), table.rows
    assert (len(sample), rows, sample["n"].is_sorted(), sample["n"].max() > 900) == (100, 1_000, True, True)
    assert sample.equals(table.sample(100, seed=1))
    assert not sample.equals(table.sample(100, seed=2))
    assert table.sample(5_000)["n"].to_list() == list(range(1_000))
