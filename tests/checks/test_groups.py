"""Entities without a key, categories that will recur, and row weights, in the search for structure."""

import numpy as np
import polars as pl
import pytest

import featwright as fw
from featwright.checks.entities import Tie
from featwright.checks.rows import LabelledRows
from featwright.checks.structure import find_structure


def structure(table, weights=None, **options):
    return find_structure(LabelledRows(table.drop("y").to_dict(), table["y"].to_numpy(), 0, weights), **options)


def with_levels(counts, seed=0):
    """Each group has a level of its own, and this many rows, which stand together."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(counts)), counts)
    a, b, noise = rng.normal(size=(3, len(group)))
    y = a + rng.normal(size=len(counts))[group] + 0.3 * noise
    return pl.DataFrame({"a": a, "b": b, "code": [f"c{i}" for i in group], "y": y})


def shuffled(table):
    return table.sample(fraction=1, shuffle=True, seed=0)


POPULAR = np.random.default_rng(0).lognormal(1, 1.1, 400).astype(int) + 1
FOLLOWED_UP = np.random.default_rng(0).integers(1, 12, 300)


@pytest.mark.parametrize(
    ("table", "is_entity"),
    [
        (shuffled(with_levels(POPULAR)), False),
        (with_levels(POPULAR), True),
        (shuffled(with_levels(POPULAR)).rename({"code": "patient_no"}), True),
        (shuffled(with_levels(POPULAR)).with_columns(pl.col("y").first().over("code")), True),
        (shuffled(with_levels(FOLLOWED_UP)), True),
    ],
    ids=["uneven and scattered", "together", "named as people", "one target each", "even"],
)
def test_a_category_that_will_recur_is_no_entity(table, is_entity):
    assert (structure(table).group is not None) == is_entity


def test_a_test_table_with_new_values_overrules_that():
    table = shuffled(with_levels(POPULAR))
    test = table.head(200).with_columns(code="new " + pl.col("code")).to_dict()
    assert structure(table, test=test).group.columns == ("code",)


@pytest.mark.parametrize("counts", [FOLLOWED_UP + 1, [2] * 400], ids=["uneven", "two periods"])
def test_a_sorted_panel_is_found_by_its_time_alone(counts):
    table = with_levels(counts).with_columns(visit=pl.int_range(pl.len()).over("code"))
    found = structure(table.drop("code")).group
    assert (found.link, found.columns) == (Tie.RESTART, ("visit",))
    assert found.codes.tolist() == np.repeat(np.arange(len(counts)), counts).tolist()


def test_a_shuffled_panel_with_coarse_columns_is_found(data):
    table = shuffled(fw.read(data / "trust" / "work" / "train.csv.gz")).rename({"outwork": "y"})
    codes = structure(table.drop("id")).group.codes
    folds_of_a_person = table.with_columns(group=codes).group_by("id").agg(pl.col("group").n_unique())["group"]
    assert (folds_of_a_person == 1).mean() > 0.85


def test_a_number_that_tells_entities_apart_stays_a_predictor():
    table = with_levels(FOLLOWED_UP).with_columns(code=pl.col("code").rank("dense").cast(int) * 7919 % 1009)
    found = structure(shuffled(table)).group
    assert (found.columns, found.key) == (("code",), ())


def test_a_date_that_is_stored_as_a_number_is_the_time():
    day = np.arange(900) // 3
    table = with_levels([3] * 300).drop("code").with_columns(y=pl.col("a") + day / 50).drop("a")
    dated = table.with_columns(
        stamp=(pl.date(1997, 6, 1) + pl.duration(days=pl.Series(day))).dt.strftime("%Y%m%d").cast(int)
    )
    found = structure(shuffled(dated)).time
    assert (found.columns, found.in_days, np.ptp(found.values)) == (("stamp",), True, 299)


def test_known_keys_in_a_test_table_overrule_runs_whatever_the_names():
    table = with_levels(FOLLOWED_UP).with_columns(n=pl.int_range(pl.len()) % 7, day=pl.date(2020, 1, 1))
    columns = {f"^{name}$": table[name].alias(f"^{name}$") for name in table.columns if name != "y"}
    assert find_structure(LabelledRows(columns, table["y"].to_numpy(), 0), test=columns).group is None
    assert find_structure(LabelledRows(columns, table["y"].to_numpy(), 0)).group.columns == ("^code$",)


def test_rows_count_by_their_weights():
    table = with_levels(FOLLOWED_UP)
    light = np.random.default_rng(1).random(len(table)) < 0.3
    weights, wild = np.where(light, 1e-4, 1), np.random.default_rng(2).normal(0, 30, len(table)) * light
    leaking = table.with_columns(estimate=pl.col("y") + 0.01 * pl.col("b"), y=pl.col("y") + wild)
    assert [leak.columns for leak in structure(leaking, weights).leaks] == [("estimate",)]
    assert not structure(leaking).leaks
    assert structure(leaking.drop("estimate"), weights).group.columns == ("code",)
    assert structure(leaking.drop("estimate")).group is None
