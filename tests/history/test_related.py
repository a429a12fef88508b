"""Declaring related tables: their checks, clocks and files."""

import datetime as dt
import json
import pickle

import polars as pl
import pytest
from sklearn.base import clone
from support.engines import on_both_engines

import featwright as fw
from featwright.report.python import step_code

DAYS = [dt.datetime(2024, 1, day) for day in range(1, 11)]
ORDERS = pl.DataFrame({"customer_id": [1] * 10, "ordered": DAYS, "amount": [float(day.day) for day in DAYS]})
ROWS = pl.DataFrame({"customer_id": [1], "cutoff": [DAYS[-1]]})


def orders(table=ORDERS, **changes):
    return fw.Related("orders", table, **{"on": "customer_id", "time": "ordered", "at": "cutoff"} | changes)


def made(step, rows=ROWS):
    return step.fit_transform(rows)[0, -1]


@pytest.mark.parametrize(
    ("delay", "latest"),
    [(None, 9), (0, 9), ("1h", 9), ("1d", 9), ("7d", 3), ("1w", 3), ("1 day 1s", 8), (dt.timedelta(2), 8)],
)
def test_an_event_counts_before_the_cutoff_and_at_least_its_delay_before(delay, latest):
    assert made(fw.Lag(orders(delay=delay))) == latest
    assert made(fw.Aggregate(orders(delay=delay), statistics="count", windows="2d")) == 2


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (lambda: fw.Lag("orders"), fw.ParameterError, "no related table named 'orders'"),
        (lambda: fw.Lag(orders(None)), fw.DataError, "'orders' is needed"),
        (lambda: fw.Lag(orders(ORDERS.clear())), fw.DataError, "has no rows"),
        (lambda: fw.Lag(orders(time="orderd")), fw.ColumnError, "Did you mean 'ordered'"),
        (lambda: fw.Lag(orders(at=None)), fw.ParameterError, "needs at="),
        (lambda: fw.Lag(orders(ORDERS.cast({"customer_id": str}))), fw.ColumnError, "differ in type"),
        (lambda: fw.Lag(orders(ORDERS.with_columns(customer_id=7))), fw.DataError, "No key .* such as 7, .* such as 1"),
        (lambda: fw.Lag(orders(time="amount")), fw.ColumnError, "both be dates or both be numbers"),
        (lambda: fw.Aggregate(orders(time=None, at=None)), fw.ParameterError, "Give time='ordered', or time=False"),
        (lambda: fw.Aggregate(orders(ORDERS.cast({"ordered": str}), time=None, at=None)), fw.ParameterError, "future"),
        (lambda: fw.Join(orders(time=False, at=None)), fw.DataError, "one row per key"),
        (lambda: fw.Lag(orders(time=False, at=None)), fw.ParameterError, "needs a time"),
        (lambda: fw.Lag(orders(delay=7)), fw.ParameterError, "such as '28d'"),
        (lambda: fw.Lag(orders(delay="1mo")), fw.ParameterError, "months vary in length"),
        (lambda: fw.Lag(orders(delay=dt.timedelta(-1))), fw.ParameterError, "negative"),
        (lambda: fw.SeasonalLag(orders(delay="7d"), seasons="1d"), fw.ParameterError, "not known yet"),
        (lambda: fw.Aggregate(orders(), "amount", "share"), fw.ColumnError, "needs a condition"),
        (lambda: fw.Aggregate(orders(), "ordered", "sum"), fw.ColumnError, "needs numbers"),
        (lambda: fw.Aggregate(orders(), statistics="decayed_mean"), fw.ParameterError, "needs a half_life"),
        (lambda: fw.Recipe([], related=[orders(), orders()]), fw.ParameterError, "More than one"),
        (lambda: fw.Recipe([fw.Lag(orders()), fw.Lag(orders(delay="1d"))]), fw.ParameterError, "More than one"),
        (lambda: fw.Recipe([fw.Recipe(related=[orders()])]), fw.ParameterError, "outermost"),
        (lambda: fw.Lag(orders(related=[fw.Related("x", ORDERS, time="ordered", at="amount")])),
         fw.ParameterError, "its cut-off must be"),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_line(step, error, message):
    with pytest.raises(error, match=message) as raised:
        step().fit(ROWS)
    assert "\n" not in str(raised.value)


def test_keys_that_hardly_match_get_a_notice_but_rare_events_do_not():
    rows, step = pl.DataFrame({"id": range(100)}), lambda ids: fw.Join(fw.Related("t", {"id": ids, "x": ids}, "id"))
    step([0, 1]).fit(rows)
    with pytest.warns(fw.FeatwrightWarning, match="Only 1.0% of the keys of 't' match"):
        step(list(range(99, 199))).fit(rows)


def test_new_tables_are_checked():
    step = fw.Join(fw.Related("planes", {"id": [1], "seats": [50]}, "id")).fit({"id": [1]})
    for call in (
        lambda tables: step.transform({"id": [1]}, related=tables),
        lambda t: step.transform_row({"id": 1}, related=t),
    ):
        with pytest.raises(fw.DataError, match="2 rows for the key 1"):
            call({"planes": {"id": [1, 1], "seats": [50, 60]}})
        with pytest.raises(fw.ParameterError, match="Did you mean 'planes'"):
            call({"plane": {"id": [1], "seats": [50]}})
        with pytest.raises(fw.ColumnError, match="'planes' has no column 'seats'"):
            call({"planes": {"id": [1]}})


def test_a_nested_table_with_a_time_counts_up_to_its_parents_time():
    prices = fw.Related("prices", {"set": [DAYS[0], DAYS[8]], "price": [2.0, 100.0]}, time="set")
    assert made(fw.Aggregate(orders(related=[prices]), "amount * prices_price_last", "sum")) == 2 * sum(range(2, 10))


def test_times_in_text_are_compared_as_instants_and_later_ones_without_a_zone_are_local():
    events = {"customer_id": [1, 1], "ordered": ["2024-06-01 09:30+00:00", "2024-06-01 05:30-05:00"]}
    rows = ROWS.with_columns(cutoff=pl.datetime(2024, 6, 1, 12, time_zone="Europe/Paris"))
    step = fw.Aggregate(orders(events), statistics="count")
    assert made(step, rows) == 1
    assert step.transform_row({"customer_id": 1, "cutoff": "2024-06-01 12:00"})["orders_count"] == 1
    with pytest.warns(fw.FeatwrightWarning, match="'cutoff' has no time zone"):
        step.fit(ROWS)


def test_same_adds_a_key_for_one_step(tmp_path):
    events, rows = ORDERS.with_columns(odd=pl.col("amount") % 2), ROWS.with_columns(odd=0)
    steps = [fw.Lag("orders", "amount"), fw.Lag("orders", same="odd")]
    fw.Recipe(steps, related=[orders(events)]).fit(rows).save(tmp_path / "r.json")
    result = on_both_engines(fw.load(tmp_path / "r.json").with_related({"orders": events}), rows)
    assert result[:, 3:].to_dicts() == [{"orders_amount_last": 9, "orders_amount_last_same_odd": 8}]


def test_a_date_can_be_a_key():
    weeks = {"shop": ["a", "a"], "week": ["2024-01-01", "2024-01-10"], "price": [1.5, 2.5]}
    step, row = (
        fw.Join(fw.Related("weeks", weeks, {"shop": "shop", "cutoff": "week"})),
        {"shop": "a", "cutoff": DAYS[-1]},
    )
    assert made(step, [row]) == step.transform_row(row)["weeks_price"] == 2.5


def test_a_new_file_is_read_by_the_types_of_training(tmp_path):
    (tmp_path / "a.csv").write_text("code,size\n007,1\nx,2\n")
    (tmp_path / "b.csv").write_text("code,size\n007,3\n")
    step = fw.Join(fw.Related("codes", tmp_path / "a.csv", "code")).fit(rows := {"code": ["007"]})
    assert step.transform(rows, related={"codes": tmp_path / "b.csv"}).rows() == [("007", 3)]


def test_toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ORDERS.with_columns(item=pl.col("amount") % 2).write_csv("orders.csv")
    pl.DataFrame({"item": [0, 1], "kind": ["even", "odd"]}).write_csv("items.csv")
    text = """
        time = "cutoff"
        [[related]]
        name = "orders"
        table = "orders.csv"
        on = "customer_id"
        time = "ordered"
        [[related.related]]
        name = "items"
        table = "items.csv"
        on = "item"
        [[steps]]
        step = "Aggregate"
        table = "orders"
        columns = "amount"
        statistics = "sum"
        windows = ["3d", "all"]
        where = "items_kind == 'odd'"
    """
    (tmp_path / "recipe.toml").write_text(text)
    assert fw.load("recipe.toml").fit_transform(ROWS).row(0)[2:] == (16, 25)
    (tmp_path / "recipe.toml").write_text(text.replace('"items.csv"', '"../items.csv"'))
    with pytest.raises(fw.ParameterError, match="in the working folder"):
        fw.load("recipe.toml")


def test_a_table_that_no_output_uses_is_not_needed(tmp_path):
    fw.Recipe([fw.Lag("orders"), fw.Keep("customer_id")], related=[orders()]).fit(ROWS).save(tmp_path / "r.json")
    assert fw.load(tmp_path / "r.json").transform({"customer_id": [4]}).rows() == [(4,)]


@pytest.mark.parametrize(
    ("part", "change"),
    [("link", {"delay": -1}), ("link", {"keys": 0}), ("link", {"unit": "1; DROP"}), ("one", {"statistic": "eval"}),
     ("one", {"ago": -5}), ("one", {"type": "text"}), ("one", {"window": 0}), ("one", {"value": 0, "where": 2})],
)  # fmt: skip
def test_a_damaged_specification_is_refused(tmp_path, part, change):
    fw.Aggregate(orders()).fit(ROWS).save(path := tmp_path / "r.json")
    data = json.loads(path.read_text())
    (data["links"][0] if part == "link" else data["links"][0]["aggregations"][0]).update(change)
    path.write_text(json.dumps(data))
    with pytest.raises(fw.FileError):
        fw.load(path)


def test_copies_keep_their_tables():
    recipe = fw.Recipe([fw.Lag("orders")], related=[orders(delay=dt.timedelta(2))])
    expected = recipe.fit_transform(ROWS)
    assert clone(recipe).related[0].table is ORDERS
    for other in (pickle.loads(pickle.dumps(recipe)), recipe.expanded()):
        assert other.transform(ROWS).equals(expected)
    code = step_code(recipe).replace("'(a table: give it here)'", "ORDERS")
    assert eval(code, {"fw": fw, "datetime": dt, "ORDERS": ORDERS}).fit_transform(ROWS).equals(expected)


def test_later_steps_learn_from_the_features_on_a_lazy_frame_as_in_memory():
    rows = ORDERS.select("customer_id", cutoff="ordered", y=pl.col("amount") % 3)
    steps = [fw.Lag("orders"), fw.Impute("orders_amount_last", "mean"), fw.TimeSince("orders"), fw.Scale()]
    recipe = fw.Recipe(steps, related=[orders()])
    expected = recipe.fit_transform(rows, "y")
    assert expected["orders_amount_last"][0] == 0  # the mean, scaled
    assert recipe.fit_transform(rows.lazy(), "y").collect().equals(expected)


@pytest.mark.parametrize(
    ("step", "name", "sentence"),
    [
        (fw.Aggregate(orders(), "amount", "sum", "90d"), "orders_amount_sum_90d",
         "The total of amount over this customer's orders in the 90 days before cutoff."),
        (fw.Aggregate(orders(delay="2d"), "amount * 2", "max", "24h", where="amount >= 3"),
         "orders_amount_times_2_max_1d_where_amount_at_least_3",
         "The maximum of amount * 2 over this customer's orders where amount >= 3 "
         "in the day ending 2 days before cutoff."),
        (fw.Lag(orders(on=()), "amount", 2), "orders_amount_lag_2",
         "The 2nd latest value of amount in the orders before cutoff."),
    ],
)  # fmt: skip
def test_names_and_sentences(step, name, sentence):
    described = step.fit(ROWS).describe().row(-1, named=True)
    assert (described["feature"], described["sentence"]) == (name, sentence)
    assert {"cutoff", "orders.amount"} <= set(described["sources"])
