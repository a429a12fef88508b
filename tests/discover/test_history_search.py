"""AutoFeatures(related=...) on made-up tables: each family finds its planted signal, and noise gives nothing."""

import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featwright as fw

START = dt.datetime(2022, 1, 3)
CUSTOMERS = 200


def days(numbers):
    return pl.Series(np.datetime64(START, "us") + (np.asarray(numbers) * 86_400e6).astype("timedelta64[us]"))


@pytest.fixture(scope="module")
def shop():
    """Customers at eight cut-offs, their orders, and the orders' products."""
    rng, count = np.random.default_rng(0), 8_000
    orders = pl.DataFrame(
        {
            "customer": rng.integers(0, CUSTOMERS, count),
            "ordered": days(rng.uniform(0, 400, count)),
            "invoice_no": rng.permutation(count) // 2 + 7_000,
            "product": rng.integers(0, 60, count),
            "quantity": rng.integers(1, 9, count),
            "price": rng.lognormal(2, 0.7, count).round(2),
            "channel": rng.choice(["web", "shop", "Joe's app"], count),
        }
    )
    products = pl.DataFrame({"product": range(60), "aisle": ["toys", "food", "tools", "books"] * 15})
    cutoffs = pl.DataFrame({"cutoff": days(range(150, 374, 28))})
    return cutoffs.join(pl.DataFrame({"customer": range(CUSTOMERS)}), how="cross"), orders, products


def linked(orders, products):
    nested = [fw.Related("products", products, on="product")]
    return [fw.Related("orders", orders, on="customer", time="ordered", related=nested)]


def noisy(signal, noise=0.3):
    signal = np.nan_to_num(np.asarray(signal, float).ravel())
    return signal / signal.std() + np.random.default_rng(1).normal(0, noise, len(signal))


def planted(rows, related, step):
    made = fw.Recipe([step], time="cutoff", related=related).fit_transform(rows)
    return noisy(made[made.columns[-1]].to_numpy())


def search(rows, y, related, **settings):
    return fw.AutoFeatures(related=related, **{"effort": "quick"} | settings).fit(rows, y)


def kept(auto):
    """The findings, the greatest gain first."""
    return sorted((x for x in auto.plan_.findings if x.kept), key=lambda x: -x.gain)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (fw.Aggregate("orders", "quantity * price", "sum", "90d"), "orders_quantity_times_price_"),
        (fw.Aggregate("orders", "products_aisle == 'toys'", "share", "180d"), "products_aisle_toys"),
        (fw.Aggregate("orders", 'channel == "Joe\'s app"', "share", "180d"), "channel_Joe"),
        (fw.Aggregate("orders", statistics="count", windows="56d"), "orders_count_56d"),
        (fw.TimeSince("orders"), "orders_since_last"),
        (fw.Lag("orders", "price"), "orders_price_last"),
    ],
)
def test_a_statistic_of_events_is_found(shop, step, words):
    rows, related = shop[0], linked(*shop[1:])
    assert words in kept(search(rows, planted(rows, related, step), related, time="cutoff"))[0].feature


@pytest.fixture(scope="module")
def spending(shop):
    rows, related = shop[0], linked(*shop[1:])
    y = planted(rows, related, fw.Aggregate("orders", "quantity * price", "sum", "90d"))
    return y, search(rows, y, related, time="cutoff")


def test_ids_and_prices_are_not_added_up(spending):
    tried = [x.feature for x in spending[1].plan_.findings]
    assert len(tried) > 20
    assert not [name for name in tried if "invoice_no" in name and "invoice_no_distinct" not in name]
    assert not [name for name in tried if name.startswith(("orders_product_mean", "orders_price_sum"))]


def test_the_result_is_a_recipe_of_plain_steps_that_holds_no_events(shop, spending, tmp_path):
    (rows, orders, products), (y, auto) = shop, spending
    made = auto.transform(rows)
    assert {x.feature for x in kept(auto)} == set(made.columns)  # the id and the cut-off are gone
    assert_frame_equal(fw.Recipe(auto.recipe_.steps, time="cutoff", related=auto.related).fit_transform(rows, y), made)
    auto.save(tmp_path / "recipe.json")
    text = (tmp_path / "recipe.json").read_text()
    assert "2022-" not in text
    assert len(text) < 100_000
    loaded = fw.load(tmp_path / "recipe.json")
    assert_frame_equal(loaded.transform(rows, related={"orders": orders, "products": products}), made)


def test_sql_gives_the_same_features(shop, spending):
    (rows, orders, products), auto = shop, spending[1]
    rows = rows.filter(pl.col("customer") < 5).with_row_index("row")
    with duckdb.connect() as database:
        for name, table in {"customers": rows, "orders": orders, "products": products}.items():
            database.register(name, table)
        found = database.sql(auto.to_sql("customers", keep=["row"])).pl().sort("row").drop("row")
    assert_frame_equal(found, auto.transform(rows.drop("row")), check_dtypes=False)


def test_later_events_change_neither_the_search_nor_the_features(shop, spending):
    (rows, orders, products), (y, auto) = shop, spending
    later = pl.col("ordered") >= rows["cutoff"].max()
    changed = orders.with_columns(
        price=pl.when(later).then(-5.0).otherwise("price"),
        channel=pl.when(later).then(pl.lit("new")).otherwise("channel"),
    )
    assert_frame_equal(search(rows, y, linked(changed, products), time="cutoff").transform(rows), auto.transform(rows))


def test_noise_gives_hardly_any_features(shop):
    rows, related = shop[0], linked(*shop[1:])
    targets = np.random.default_rng(2).normal(size=(3, len(rows)))
    assert sum(len(kept(search(rows, y, related, time="cutoff"))) for y in targets) <= 5


@pytest.mark.parametrize("settings", [{"max_features": 2}, {"max_features": 0}, {"max_features": 4, "discover": False}])
def test_max_features_is_a_cap(shop, spending, settings):
    made = search(shop[0], spending[0], linked(*shop[1:]), time="cutoff", **settings).transform(shop[0])
    added = sum(name.startswith("orders_") for name in made.columns)
    assert min(settings["max_features"], 1) <= added <= settings["max_features"]


@pytest.mark.parametrize("settings", [{"discover": False}, {"time_limit": 1e-9}])
def test_without_a_search_parents_are_joined_and_events_summarised(shop, spending, settings):
    people = pl.DataFrame({"customer": range(CUSTOMERS), "tier": ["a", "b", "c", "c"] * (CUSTOMERS // 4)})
    related = [*linked(*shop[1:]), fw.Related("people", people, on="customer")]
    made = search(shop[0], spending[0], related, time="cutoff", **settings).transform(shop[0])
    assert {"people_tier", "orders_since_last"} < set(made.columns)
    assert made.width < 20
    assert all(dtype.is_numeric() for dtype in made.dtypes)


def test_features_for_a_linear_model_are_complete_and_fit_the_target(shop, spending):
    made = search(shop[0], spending[0], linked(*shop[1:]), time="cutoff", model="linear").transform(shop[0]).to_numpy()
    design = np.column_stack([np.ones(len(made)), made])
    assert np.std(spending[0] - design @ np.linalg.lstsq(design, spending[0])[0]) < 0.35


def test_a_season_is_found_on_a_clock_of_plain_numbers():
    rng = np.random.default_rng(3)
    sales = np.tile(rng.normal(0, 1, 11) + rng.normal(0, 1, (12, 11)), 14) + rng.normal(0, 0.2, (12, 154))
    table = pl.DataFrame({"store": np.arange(12).repeat(154), "step": [*range(154)] * 12, "sales": sales.ravel()})
    past = fw.Related("past", table, on="store", time="step", delay=3)
    auto = search(table.drop("sales"), table["sales"], [past], time="step")
    assert "11 units before step" in kept(auto)[0].about


def test_a_weekday_is_found_where_days_without_sales_have_no_row():
    rng = np.random.default_rng(4)
    units = rng.poisson(np.tile(rng.choice([0.05, 0.05, 9], (20, 7)), 15)).ravel()
    table = pl.DataFrame({"item": np.arange(20).repeat(105), "day": days([*range(105)] * 20), "units": units})
    past = fw.Related("past", table.filter(pl.col("units") > 0), on="item", time="day")
    assert "1d_7d_ago" in kept(search(table.drop("units"), units, [past], time="day", task="regression"))[0].feature


def test_a_row_is_compared_with_its_own_past():
    rng = np.random.default_rng(5)
    card, excess = np.arange(100).repeat(20), rng.normal(0, 1, 2_000)
    table = pl.DataFrame({"card": card, "visit": [*range(20)] * 100, "reading": rng.normal(0, 30, 100)[card] + excess})
    past = fw.Related("past", table, on="card", time="visit", at="visit")
    assert kept(search(table, noisy(excess), [past], group="card"))[0].feature.startswith("reading_minus_past_reading")


def test_one_side_is_compared_with_the_other():
    rng = np.random.default_rng(6)
    strength, team = rng.normal(0, 1, 300), rng.integers(0, 300, 9_000)
    results = pl.DataFrame({"team": team, "day": rng.uniform(0, 900, 9_000), "points": noisy(strength[team])})
    home, away = rng.integers(0, 300, (2, 1_500))
    games = pl.DataFrame({"home": home, "away": away, "day": rng.uniform(400, 900, 1_500)})
    related = [fw.Related(side, results, on={side: "team"}, time="day") for side in ("home", "away")]
    best = kept(search(games, noisy(strength[home] - strength[away]) > 0, related, time="day"))[0]
    assert (best.family, best.feature[:5], "_minus_away_" in best.feature) == ("sides", "home_", True)


def test_events_are_matched_on_a_column_that_the_row_has_too():
    rng = np.random.default_rng(7)
    taste, user, genre = rng.normal(0, 1, (60, 5)), rng.integers(0, 60, 2_500), rng.integers(0, 5, 2_500)
    table = pl.DataFrame({"user": user, "genre": np.array([*"abcde"])[genre], "day": days(rng.uniform(0, 300, 2_500))})
    table = table.with_columns(liking=noisy(taste[user, genre]))
    past = fw.Related("past", table, on="user", time="day")
    assert "same_genre" in kept(search(table.drop("liking"), table["liking"], [past], time="day"))[0].feature


def test_a_parents_date_becomes_an_age():
    rng = np.random.default_rng(8)
    born, machine, day = rng.uniform(-300, 900, 700), rng.integers(0, 700, 1_500), rng.uniform(0, 1_000, 1_500)
    machines = fw.Related("machines", pl.DataFrame({"machine": range(700), "built": days(born)}), on="machine")
    rows = pl.DataFrame({"machine": machine, "day": days(day)})
    assert (
        kept(search(rows, noisy(day - born[machine]), [machines], time="day"))[0].feature == "days_since_machines_built"
    )


def test_children_without_a_time_are_totalled_by_category():
    rng = np.random.default_rng(9)
    logs = pl.DataFrame(
        {
            "id": rng.integers(0, 1_200, 9_000),
            "kind": [f"k{kind}" for kind in rng.integers(0, 12, 9_000)],
            "volume": rng.integers(1, 50, 9_000),
        }
    )
    total = np.bincount(logs["id"], logs["volume"] * (logs["kind"] == "k7"), 1_200)
    y = np.digitize(noisy(total), [0.5, 1.5])
    auto = search(pl.DataFrame({"id": range(1_200)}), y, [fw.Related("logs", logs, on="id")], task="multiclass")
    assert kept(auto)[0].feature == "logs_volume_sum_where_kind_k7"


def test_a_table_whose_events_all_come_later_adds_nothing(shop, spending):
    rows, orders, products = shop
    later = orders.with_columns(pl.col("ordered") + dt.timedelta(days=999))
    assert not search(rows, spending[0], linked(later, products), time="cutoff").plan_.attached
