"""The folds that a table gets, scores that no choice makes optimistic, and time limits."""

import datetime as dt
import warnings

import numpy as np
import polars as pl
import pytest
from support.training import table

import featwright as fw
from featwright.training import efforts, procedure


def fast(data, **options):
    return fw.train(data, "y", **{"discover": False, "models": "linear", "time": False, "group": False} | options)


@pytest.mark.parametrize(
    ("rows", "effort", "scored_by", "scored_rows"),
    [
        (1_000, "normal", "5-fold cross-validation", 1_000),
        (6_000, "normal", "2 held-out parts", 2_400),
        (6_000, "quick", "a held-out part", 1_200),
        (30_000, "quick", "a held-out part", 6_000),
    ],
)
def test_a_larger_table_needs_fewer_folds(rows, effort, scored_by, scored_rows):
    metrics = fast(table("regression", rows), effort=effort).metrics
    assert (metrics["scored_by"], metrics["rows"]) == (scored_by, rows)
    assert metrics["scored_rows"] == pytest.approx(scored_rows, rel=0.05)


def test_the_best_of_many_models_on_noise_scores_no_better_than_guessing():
    """Each gets a lucky score on some shuffle, which the choice among them would turn into the test score."""
    grid = {"tree": {"max_depth": [1], "min_samples_leaf": list(range(2, 30, 2))}}
    claimed, best = [], []
    for seed in range(8):
        data = pl.DataFrame(np.random.default_rng(seed).normal(size=(100, 5)), list("abcdy"))
        run = fast(data, models="tree", grid=grid, effort="quick", seed=seed)
        claimed.append(run.score["rmse"] / run.metrics["baseline"]["rmse"])
        best.append(run.leaderboard["rmse"][0] / run.metrics["baseline"]["rmse"])
    assert np.mean(claimed) > max(np.mean(best), 1)


def test_a_span_that_has_not_trained_on_every_season_is_not_scored():
    """The final model has seen December, so the surprise of the first December says nothing about it."""

    def sales(first, days):
        day = [first + dt.timedelta(i // 12) for i in range(12 * days)]
        noise = np.random.default_rng(days).normal(size=len(day))
        return pl.DataFrame({"day": day, "y": noise + [20 * (x.month == 12) for x in day]})

    known, later = sales(dt.date(2021, 2, 1), 450), sales(dt.date(2022, 5, 1), 150)
    run = fast(known, time="day", models="lightgbm", effort="quick")
    with warnings.catch_warnings(action="ignore"):  # of drift
        true = ((run.predict(later) - later["y"]) ** 2).mean() ** 0.5
    assert run.score["rmse"] < 3
    assert true < 3


def test_few_useful_columns_among_many_are_screened():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 250))
    run = fast(pl.DataFrame(X).with_columns(y=X[:, :3].sum(axis=1) + rng.normal(size=500)), effort="quick")
    assert run.metrics["members"][0]["settings"]["screened"]
    assert run.score["rmse"] < 1.1


def test_the_final_fit_takes_a_sample_if_all_rows_would_not_fit_in_the_time(monkeypatch):
    monkeypatch.setitem(efforts.EFFORTS, "quick", efforts.Effort(**vars(efforts.EFFORTS["quick"]) | {"rows": 500}))
    assert fast(table("regression", 6_000), effort="quick").metrics["rows"] == 6_000
    monkeypatch.setattr(procedure, "seconds_left", lambda: 0.0)
    run = fast(table("regression", 6_000), effort="quick")
    assert run.metrics["rows"] < 1_000
    assert run.score["r2"] > 0.7


def test_a_model_that_ships_without_a_refit_is_the_one_that_the_record_describes(monkeypatch):
    monkeypatch.setitem(efforts.EFFORTS, "quick", efforts.Effort(**vars(efforts.EFFORTS["quick"]) | {"rows": 600}))
    monkeypatch.setattr(procedure, "seconds_left", lambda: 0.0)
    run = fast(table("binary", 3_000), effort="quick", models="linear,lightgbm", folds=3)
    assert [member["weight"] for member in run.metrics["members"]] == pytest.approx(run.ensemble.blend.weights)
