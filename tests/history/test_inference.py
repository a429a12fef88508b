"""Keys and times that are inferred for tables that come without a declaration."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from support.training import quick, summary_of

import featwright as fw

pytestmark = pytest.mark.filterwarnings("ignore:The rows of", "ignore:The new rows have")
START = dt.date(2024, 1, 1)


def days(numbers):
    return [START + dt.timedelta(days=int(number)) for number in numbers]


def test_a_panel_is_linked_by_the_columns_that_identify_its_series():
    rng = np.random.default_rng(0)
    sales = pl.DataFrame(
        {
            "store": np.tile(np.arange(3).repeat(4), 20),
            "item": np.tile(np.arange(4), 60),
            "shelf": rng.integers(0, 3, 240),
            "day": days(np.arange(20).repeat(12)),
            "units": rng.random(240),
        }
    )
    run = quick(sales.rename({"units": "y"}), time="day", related={"sales": sales}, models="linear")
    assert "matched by store and item, and count if" in summary_of(run)


def test_events_with_several_ids_are_searched_by_each(tmp_path):
    rng = np.random.default_rng(0)
    driver, team = rng.integers(0, 60, 1500), rng.integers(0, 40, 1500)
    points = rng.normal(size=60)[driver] + rng.normal(size=40)[team] + rng.normal(0, 0.2, 1500)
    results = pl.DataFrame({"driver_id": driver, "team_id": team, "day": days(np.arange(1500) // 3), "points": points})
    rows = results[700:].rename({"points": "y"})
    run = quick(rows, time="day", related={"results": results}, models="linear", discover=True, out=tmp_path / "run")
    assert run.score["r2"] > 0.7
    for key in ("driver_id", "team_id"):
        assert any(key in name and name.startswith("results_points") for name in run.recipe.plan_.names)
    assert fw.load(tmp_path / "run").predict(rows, related={"results": results}).equals(run.predict(rows))


def test_a_table_that_fits_either_of_two_columns_is_ambiguous():
    games = {"home": list("abcd") * 5, "away": list("bcda") * 5, "y": np.arange(20.0)}
    with pytest.raises(fw.ParameterError, match="It could be home = team or away = team"):
        quick(games, related={"teams": {"team": list("abcd"), "budget": [1.5, 2.5, 3.5, 4.5]}})


@pytest.mark.parametrize("first", [2024, 202401, 20240101, 1_704_067_200, 1_704_067_200_000])
def test_dates_that_are_stored_as_numbers_are_not_taken_for_amounts(first):
    rows = {"customer": list("abcd") * 5, "cutoff": days(np.arange(5).repeat(4)), "y": np.arange(20.0)}
    orders = {"customer": list("aabbcd"), "when": first + np.arange(6) % 2, "amount": np.arange(6) * 700.5}
    with pytest.raises(fw.ParameterError, match="'when' in 'orders' seems to hold dates as numbers"):
        quick(rows, related={"orders": orders})
    del orders["when"]
    assert "whatever their time" in summary_of(quick(rows, related={"orders": orders}, models="linear"))
