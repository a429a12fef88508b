import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.training import quick, summary_of, table

import featwright as fw
from featwright.history.memo import attaching_once
from featwright.history.overlap import overlapping_steps

pytestmark = pytest.mark.filterwarnings("ignore:The new rows have")
RECENT = [fw.Aggregate("orders", "amount", ["count", "sum"], windows=10)]
LAG = [fw.Lag("past", "units")]


@pytest.fixture(scope="module")
def shop():
    """The target is the total of the last ten days' orders, which the main table knows nothing of."""
    rng = np.random.default_rng(0)
    orders = pl.DataFrame(
        {"customer": rng.integers(0, 40, 1500), "day": rng.integers(0, 100, 1500), "amount": rng.random(1500)}
    )
    rows = [
        (c, t, orders.filter(pl.col("day").is_between(t - 10, t - 1), customer=c)["amount"].sum())
        for t in range(20, 101, 20)
        for c in range(40)
    ]
    return pl.DataFrame(rows, ["customer", "cutoff", "y"], orient="row"), orders


@pytest.fixture(scope="module")
def run(shop):
    related = [fw.Related("orders", shop[1], on="customer", time="day")]
    return quick(shop[0], time="cutoff", id="customer", related=related, recipe=RECENT, models="linear")


@pytest.fixture(scope="module")
def sales():
    """Random walks, so that a past value is as good as it is recent."""
    weeks = [dt.date(2024, 1, 1) + dt.timedelta(weeks=i) for i in range(40)]
    units = np.random.default_rng(0).normal(size=(40, 8)).cumsum(axis=0)
    return pl.DataFrame({"week": np.repeat(weeks, 8).tolist(), "store": list("abcdefgh") * 40, "units": units.ravel()})


def test_a_key_serves_although_it_is_the_id(run):
    assert run.score["r2"] > 0.99
    assert run.related_tables == ["orders"]
    assert "The rows of orders are matched by customer, and count if their day is before" in summary_of(run)
    assert "What came from where" in run.report._repr_html_()


def test_every_way_to_predict_agrees(run, shop, tmp_path):
    rows, orders = shop
    expected = run.predict(rows).to_numpy()
    run.save(tmp_path / "run")
    loaded, related = fw.load(tmp_path / "run"), {"orders": orders}
    with pytest.raises(fw.DataError, match="'orders' is needed"):
        loaded.predict(rows)
    connection = duckdb.connect()
    connection.register("given", rows)
    connection.register("bought", orders)
    own = orders.filter(customer=0).to_dicts()
    for y_pred in (
        loaded.predict(rows, related=related),
        loaded.predict(rows.lazy(), related={"orders": orders.lazy()}).collect()["y"],
        loaded.predictions(rows.lazy(), related=related).collect()["y"],
        list(map(loaded.with_related(related).predict_row, rows.to_dicts())),
        connection.sql(loaded.to_sql("given", related={"orders": "bought"})).pl()["y"],
    ):
        np.testing.assert_allclose(y_pred, expected, atol=1e-9)
    assert loaded.predict_row(rows.row(0, named=True), related={"orders": own}) == pytest.approx(expected[0])
    with pytest.raises(fw.ParameterError, match="Did you mean 'orders'"):
        run.predict(rows, related={"order": orders})


def test_predictions_on_spark(run, shop, spark):
    rows, orders = (spark.createDataFrame(table.rows(), table.columns) for table in shop)
    found = run.predictions(rows, related={"orders": orders}, keep="cutoff").sort("cutoff", "customer").collect()
    np.testing.assert_allclose([row.y for row in found], run.predict(shop[0]), atol=1e-9)


def test_reasons_name_the_attached_columns(run, shop):
    reasons = run.predictions(shop[0].filter(pl.col("y") > 3), reasons=1)["reason_1"]
    assert len(reasons)
    assert reasons.str.starts_with("orders_amount_sum_10 = ").all()


def test_drift_tells_of_events_that_end_too_early(run, shop):
    rows, orders = shop
    assert run.drift(rows).stale_tables() == {}
    old = {"orders": orders.filter(pl.col("day") < 70)}
    assert run.drift(rows, related=old).stale_tables() == {"orders": 80}
    with pytest.warns(fw.FeatwrightWarning, match="'orders' end too early for 80 rows, up to 31 before"):
        run.predict(rows, related=old)


def test_a_table_in_which_no_row_finds_anything_is_named(run, shop):
    rows, orders = shop
    assert "orders" not in run.drift(rows).notice()
    with pytest.warns(fw.FeatwrightWarning, match="No row finds anything in the related table 'orders'"):
        run.predict(rows, related={"orders": orders.with_columns(pl.col("customer") + 1000)})
    with pytest.warns(fw.FeatwrightWarning, match="'orders' has no events"):
        run.predict(rows[:2], related={"orders": orders.clear()})


@pytest.mark.parametrize(("horizon", "total", "inferred"), [(10, None, None), (20, None, "20"), (30, "amount", "30")])
def test_the_horizon_of_overlapping_targets_is_inferred(horizon, total, inferred, recwarn):
    rng = np.random.default_rng(0)
    customers = rng.choice(200, 1500, p=rng.dirichlet(np.ones(200)))
    orders = pl.DataFrame({"customer": customers, "day": rng.integers(0, 150, 1500), "amount": rng.random(1500)})
    rows = fw.targets_from_events(orders, "customer", "day", horizon, every=10, total=total, name="y")
    related = [fw.Related("orders", orders, on="customer", time="day")]
    run = quick(rows, time="cutoff", related=related, recipe=RECENT, models="linear")
    assert run.metrics["horizon"] == inferred
    assert any("is used as the horizon" in str(x.message) for x in recwarn) == bool(inferred)
    assert "past" not in run.related_tables


@pytest.mark.parametrize("kind", ["random walk", "autoregression", "noise"])
def test_targets_that_only_drift_have_no_overlap(kind):
    y = np.random.default_rng(0).normal(size=(12, 300))
    for step in range(1, 12):
        y[step] += {"random walk": 1, "autoregression": 0.7, "noise": 0}[kind] * y[step - 1]
    assert overlapping_steps(np.tile(np.arange(300), 12), np.arange(12).repeat(300), y.ravel()) == 0


@pytest.mark.parametrize("in_file", [False, True])
def test_validation_rows_see_each_others_targets_a_horizon_later(sales, in_file, tmp_path):
    train, later = sales[:160], sales[160:]
    later.write_csv(file := tmp_path / "later.csv")
    options = {"time": "week", "entity": "store", "horizon": "14d", "recipe": LAG, "models": "linear"}
    run = quick(train, "units", validation=file if in_file else later, **options)
    scored = run.out_of_fold.filter(model="honest")["prediction"]
    np.testing.assert_allclose(scored, run.predict(later, related={"past": sales}))
    assert run.drift(later).stale_tables() == {"past": 144}  # the run itself holds none of those rows


def test_a_joined_column_that_gives_the_target_away_is_suspected(run):
    rows = table("regression", 200)
    later = rows.select("row_id", paid=pl.col("y") * 800)
    leaky = quick(rows, related=[fw.Related("later", later, on="row_id")], models="linear")
    assert leaky.metrics["suspected_leaks"] == ["later"]
    assert summary_of(leaky).startswith(
        "Possible leak: the related table later may give y away. The feature later_paid"
    )
    assert "the related table later may give y away" in leaky.report._repr_html_()
    assert run.metrics["suspected_leaks"] == []  # its events predict as well, but came before the cutoff


def test_related_tables_that_do_harm_are_left_out():
    rows = table("regression", 60)
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 12))).with_columns(rows["row_id"])
    run = quick(rows, related=[fw.Related("noise", noise, on="row_id")], models="linear", validation=None)
    assert run.related_tables == []
    assert run.score["rmse"] <= 1.03 * run.metrics["raw"]["rmse"]


def test_a_scorecard_of_history_is_saved(shop, tmp_path):
    rows, orders = shop[0].with_columns(pl.col("y") > 1.8), shop[1]
    options = {"time": "cutoff", "related": [fw.Related("orders", orders, on="customer", time="day")]}
    with pytest.raises(fw.ParameterError, match="A scorecard searches no related tables"):
        quick(rows, models="scorecard", **options)
    run = quick(rows, models="scorecard", recipe=RECENT, out=tmp_path / "run", **options)
    assert run.scorecard["column"][0] == run.report.features["name"][0] == "orders_amount_sum_10"
    assert "cutoff" not in run.scorecard["column"]
    assert run.report.features["importance"].sum() == pytest.approx(1, abs=1e-3)


def test_all_folds_leave_the_horizon(sales):
    fitted = []

    class Spy(fw.Step):
        def edit(self, table):
            last, (folds, weeks) = yield (
                fw.stats.maximum(week := table["week_number"]),
                fw.stats.Sample([table.folds.of_row, week], 1000),
            )
            folds, weeks = folds.to_numpy(), weeks.to_numpy()
            may_learn = table.folds.trains_on[folds][:, folds]
            fitted.append((last, (weeks[:, None] - weeks)[may_learn].min(initial=99)))
            return fw.Edit()

    numbered = sales.with_columns(week_number=pl.int_range(pl.len()) // 8)
    options = {"time": "week", "entity": "store", "horizon": "28d", "models": "linear"}
    run = quick(numbered, "units", recipe=[*LAG, Spy()], **options)
    assert min(distance for _, distance in fitted) == 4
    weeks = run.out_of_fold.group_by("model", "fold").agg(pl.col("row").min() // 8)["row"]
    assert {week - 4 for week in weeks} <= {last for last, _ in fitted}
    scaled_lag = run.recipe.transform(numbered)["past_units_last"]
    assert np.corrcoef(scaled_lag[32:], sales["units"][:-32])[0, 1] > 0.999
    assert "The horizon is 28d" in summary_of(run)


def test_the_horizon_follows_from_the_test_rows(sales):
    train, test = sales[:-24], sales[-24:].drop("units")
    run = quick(train, "units", time="week", entity="store", test=test, recipe=LAG, models="linear")
    assert run.metrics["horizon"] == "21d"
    assert "horizon" not in run.metrics["test_drift"]
    later = test.with_columns(pl.col("week") + dt.timedelta(weeks=1))
    with pytest.warns(fw.FeatwrightWarning, match="horizon is 21d, which 8 rows"):
        run.predict(later)
    with pytest.warns(fw.FeatwrightWarning, match="horizon is 21d, which 1 row"):
        run.predict_row(later.row(-1, named=True))
    assert run.drift(later, related={"past": sales}).stale_tables() == {}


@pytest.mark.parametrize(("step", "horizon"), [("1mo", "59d"), ("2w", "62d")])
def test_a_horizon_in_months(step, horizon):
    times = pl.date_range(dt.date(2020, 1, 1), dt.date(2024, 1, 1), step, eager=True)
    series = pl.DataFrame({"t": times, "units": np.random.default_rng(0).normal(size=len(times)).cumsum()})
    run = quick(series, "units", time="t", horizon="2mo", recipe=LAG, models="linear")
    assert run.metrics["horizon"] == horizon


def test_targets_are_pandas_for_pandas_events(shop):
    made = fw.targets_from_events(shop[1].to_pandas(), "customer", "day", 20)
    assert_frame_equal(pl.from_pandas(made), fw.targets_from_events(shop[1], "customer", "day", 20))


def test_compare_takes_related_tables(shop):
    related = [fw.Related("orders", shop[1], on="customer", time="day", at="cutoff")]
    result = fw.compare(shop[0], "y", RECENT, related=related, model="linear", validation=0.3)
    assert result.helps
    assert "forward in time" in result.scored_by


def test_one_cutoff_for_all_rows(shop):
    related = [fw.Related("orders", shop[1], on="customer", time="day")]
    run = quick(shop[0].filter(cutoff=40), time="cutoff", related=related, recipe=RECENT, models="linear")
    assert run.score["r2"] > 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"entity": "store"}, "entity and horizon need time"),
        ({"time": "week", "horizon": "2 fortnights"}, "The horizon has the unit"),
        ({"time": "week", "horizon": "400d"}, "The time and the horizon leave no rows"),
        ({"related": [fw.Related("x", {"store": ["a"], "t": [1]}, on="store", time="t")]}, "cutoff column as time"),
        ({"related": [fw.Related("x", {"store": [1], "n": [1]}, on="store")]}, "keys of 'x' differ in type"),
        ({"related": [fw.Related("x", {"store": ["z"], "n": [1]}, on="store")]}, "No key of 'x' matches"),
        ({"related": [fw.Related("x", None, on="store")]}, "'x' is needed"),
    ],
)
def test_faults_show_before_training(sales, options, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        quick(sales, "units", **options)


@pytest.mark.parametrize("total", [None, "amount"])
def test_targets_equal_a_plain_count(shop, total):
    orders = shop[1].head(150)
    made = fw.targets_from_events(orders, "customer", "day", 20, every=15, total=total, where="amount > 0.3")
    expected = []
    for cutoff in range(orders["day"].max() - 20, orders["day"].min() + 19, -15)[::-1]:
        for customer in orders.filter(pl.col("day") < cutoff)["customer"].unique().sort():
            ahead = orders.filter(
                pl.col("day").is_between(cutoff, cutoff + 20, "left"), pl.col("amount") > 0.3, customer=customer
            )
            expected.append((customer, cutoff, float(ahead["amount"].sum()) if total else int(len(ahead) > 0)))
    assert_frame_equal(made, pl.DataFrame(expected, ["customer", "cutoff", "target"], orient="row"))


def test_targets_from_dates_stop_where_the_outcome_is_unknown():
    events = {"who": ["a", "a", "b"], "at": ["2024-01-01 09:00", "2024-01-25 00:00", "2024-02-04 18:30"]}
    made = fw.targets_from_events(events, "who", "at", "10d")
    assert made.rows() == [("a", dt.date(2024, 1, 15), 0), ("a", dt.date(2024, 1, 25), 1)]
    new = fw.targets_from_events(events, "who", "at", "10d", until="2024-02-05", new_rows=True)
    assert new.rows() == [("a", dt.date(2024, 2, 5)), ("b", dt.date(2024, 2, 5))]
    with pytest.raises(fw.DataError, match="less than twice the horizon"):
        fw.targets_from_events(events, "who", "at", "30d")


def test_folds_that_share_attached_columns_get_the_same_ones(shop):
    """Other rows, and another table of the same name, must not be answered from what is remembered."""
    rows, orders = shop
    recipe = fw.Recipe(RECENT, time="cutoff", related=[fw.Related("orders", orders, on="customer", time="day")])
    cases = [(rows[::-3], orders), (rows.with_columns(pl.col("cutoff") + 1), orders), (rows, orders[::2])]
    recipe.fit(rows)
    expected = [recipe.transform(X, related={"orders": events}) for X, events in cases]
    with attaching_once(rows):
        for (X, events), features in zip(cases, expected, strict=True):
            assert_frame_equal(recipe.transform(X, related={"orders": events}), features)


@pytest.mark.parametrize("discover", [False, True])
def test_no_feature_is_looked_up_by_a_constrained_column(shop, discover):
    rows, orders = shop
    related = [fw.Related("orders", orders, on="customer", time="day")]
    auto = fw.AutoFeatures(time="cutoff", related=related, effort="quick", discover=discover)
    assert any(name.startswith("orders_") for name in auto.fit_transform(rows, "y").columns)
    auto.set_params(monotone={"customer": 1})
    assert not any(name.startswith("orders_") for name in auto.fit_transform(rows, "y").columns)
