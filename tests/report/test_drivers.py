"""What a run's report says drives the prediction, and its parts on time, intervals and scorecards."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from support.training import quick, table

import featwright as fw
from featwright.clock import time_limit
from featwright.models.ensemble import Ensemble
from featwright.report.counting.grouping import MIN_GROUP_ROWS
from featwright.training import importance


def importances(run):
    return dict(run.report.columns.iter_rows())


def test_the_page_answers_three_questions_in_order():
    page = quick(table("binary"), models="linear").report.to_html()
    questions = ["Can I trust the score?", "What drives the prediction?", "Which features were found?"]
    assert re.findall("<h2>(.*?)</h2>", page)[:3] == questions
    assert page.index("seems to give y away") < page.index("The score is for new rows") < page.index("<dt>Accuracy")


@pytest.mark.parametrize("trim", [[], [fw.Outliers("total", action="trim")]])
def test_the_columns_of_one_feature_count_by_their_own_effect(trim):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 600))
    steps = [fw.Derive({"total": "3 * a + b"}), fw.Drop(["a", "b"]), *trim]
    run = quick({"a": a, "b": b, "y": 3 * a + b + noise}, models="linear", recipe=steps)
    assert importances(run) == pytest.approx({"a": 0.75, "b": 0.25}, abs=0.03)


def test_a_target_encoding_gets_no_credit_for_the_rows_that_it_has_seen():
    rng = np.random.default_rng(0)
    key, (x, noise) = rng.permutation(np.arange(900) // 3), rng.normal(size=(2, 900))
    data = {"key": key.astype(str), "x": x, "y": x + rng.normal(0, 0.6, 300)[key] + noise}
    run = quick(data, models="linear", recipe=[fw.TargetEncode("key", smoothing=1)], group=False)
    out_of_fold = dict(run.report.features["name", "importance"].iter_rows())
    assert importances(run) == pytest.approx(out_of_fold, abs=0.01)


def test_a_related_table_counts_by_its_values_and_not_by_its_keys():
    rng = np.random.default_rng(0)
    orders = pl.DataFrame({"customer": rng.integers(0, 300, 1_500), "amount": rng.normal(size=1_500)})
    totals = orders.group_by("customer").agg(y=pl.sum("amount")).sort("customer")
    data = totals.with_columns(pl.col("y") + rng.normal(size=len(totals)), age=rng.normal(size=len(totals)))
    related, recipe = [fw.Related("orders", orders, on="customer")], [fw.Aggregate("orders", "amount", "sum")]
    shares = importances(quick(data, models="linear", related=related, recipe=recipe))
    assert shares["orders.amount"] > 0.85
    assert "orders.customer" not in shares


def test_importance_costs_few_predictions_and_fewer_when_the_time_is_up(monkeypatch):
    X = np.random.default_rng(0).normal(size=(400, 300))
    calls, column_importances = [], importance.column_importances
    monkeypatch.setattr("featwright.training.reporting.column_importances", lambda *x: calls.append(x) or {})
    quick(pl.DataFrame(X).with_columns(y=5 * X[:, 123] + 2 * X[:, 7] + X[:, 0]), models="linear")
    rows, predict = [], Ensemble.predict
    monkeypatch.setattr("featwright.models.ensemble._ROWS_PER_TASK", 10**6, raising=False)
    monkeypatch.setattr(Ensemble, "predict", lambda self, X: rows.append(len(X["linear"])) or predict(self, X))
    for seconds, most in (None, 6_000), (0, 1_700):
        rows.clear()
        with time_limit(seconds):
            shares = column_importances(*calls[0])
        assert sum(rows) < most
        assert max(shares, key=shares.get) == "column_123"


def test_an_encoded_combination_is_charted_by_its_categories():
    data = table("binary").with_columns(size=pl.col("row_id") % 2 + 1)
    run = quick(data, models="linear", recipe=[fw.TargetEncode(["colour", "size"], cross=True)])
    charts = {x["rates"]["columns"][0]: x["rates"] for x in run.report.data["recipes"][0]["features"]}
    assert sorted(charts["colour and size"]["labels"][0]) == ["green, 1", "green, 2", "red, 1", "red, 2"]


@pytest.mark.parametrize("step", [fw.WeightOfEvidence("x"), fw.Transform("x", "log")])
def test_a_transformed_number_is_charted_in_its_own_units(step):
    run = quick(table("binary").with_columns(pl.col("x") + 500), models="linear", recipe=[step])
    (chart,) = (x["rates"] for x in run.report.data["recipes"][0]["features"] if x["name"] == "x")
    assert chart["labels"][0][0].startswith("up to 49")


def test_dummies_are_explained_as_one():
    data = table("binary").with_columns(shade=pl.Series([*"abc"] * 100))
    page = quick(data, models="linear").report.to_html()
    assert "One-hot encoded: a 0/1 column for each category." in page


def test_the_target_and_its_predictions_over_time():
    rng = np.random.default_rng(0)
    days = [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in np.sort(rng.integers(0, 400, 600))]
    data = table("regression", 600).with_columns(day=pl.Series(days), w=rng.integers(1, 5, 600))
    run = quick(data, models="linear", time="day", weight="w")
    earlier, held_out = run.report.data["diagnostics"]["over_time"]["parts"]
    assert max(earlier["x"]) < min(held_out["x"])
    assert min(earlier["rows"] + held_out["rows"]) >= MIN_GROUP_ROWS
    scored = run.out_of_fold.filter(model="honest").sort("row")
    assert (sum(earlier["rows"]), sum(held_out["rows"])) == (600 - len(scored), len(scored))
    last = scored[-held_out["rows"][-1] :]
    weights = data["w"].gather(last["row"])
    assert held_out["predicted"][-1] == pytest.approx(np.average(last["prediction"], weights=weights))
    assert held_out["value"][-1] == pytest.approx(np.average(data["y"].gather(last["row"]), weights=weights))


def test_typical_intervals_are_those_that_the_run_predicts():
    data = table("regression")
    run = quick(data, models="linear")
    rows, ends = run.report.data["intervals"], run.predict_interval(data, level=0.9)
    assert [row["predicted"] for row in rows] == sorted(row["predicted"] for row in rows)
    assert np.mean([row["intervals"][1]["ends"] for row in rows], axis=0) == pytest.approx(ends.mean().row(0), abs=0.1)
    assert "90% interval" in run.report.to_html()


def test_a_regression_is_calibrated_by_groups_of_predictions():
    data = table("regression", 600)
    run = quick(data, models="linear")
    chart, scored = run.report.data["diagnostics"]["calibration"], run.out_of_fold.filter(model="honest")
    assert np.dot(chart["rows"], chart["predicted"]) == pytest.approx(scored["prediction"].sum())
    assert np.dot(chart["rows"], chart["value"]) == pytest.approx(data["y"].gather(scored["row"]).sum())
    assert "calibration" not in quick(data, models="lightgbm", metric="quantile:0.9").report.data["diagnostics"]


def test_a_scorecard_states_its_scale():
    data = table("binary")
    run = quick(data, models="scorecard")
    page = run.report.to_html()
    assert "At 487 points the probability that y is yes is 50%. Each 20 points more halve its odds." in page
    assert all(f"<b>{points:.2f}</b>" in page for points in run.scorecard["points"])


def test_a_rare_class_is_not_headed_by_accuracy():
    data = table("regression", 600).with_columns(y=pl.col("y") > 4)
    assert re.search("<dt>(.*?)</dt>", quick(data, models="linear").report.to_html())[1] == "ROC AUC"


def test_a_small_error_keeps_its_digits():
    run = quick(table("regression").with_columns(pl.col("y") / 1_000), models="linear")
    assert f"<dd>{run.score['rmse']:.6f}</dd>" in run.report.to_html()
