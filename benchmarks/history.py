"""Features from related tables: python benchmarks/history.py [fixed] [panel] [large] [scaling] [row]

`fixed` and `panel` compare with featuretools and mlforecast where they are installed. featuretools needs pandas 2
and setuptools<80. Each peer's values are checked against ours before it is timed. `scaling` also uses PostgreSQL if
FEATWRIGHT_POSTGRES holds a connection string.
"""

import datetime as dt
import importlib.util
import os
import resource
import sys
import warnings

import numpy as np
import polars as pl
from timing import best_times, duration, header, machine, once, row

import featwright as fw

START = dt.datetime(2023, 1, 1)
DAYS = (7, 30, 90)
WINDOWS = [f"{days}d" for days in DAYS]
STATISTICS = ["count", "sum", "mean", "std", "min", "max"]


def orders_and_rows(events, customers, cutoffs):
    """A year of orders in order of time, and each customer at some cut-offs in its second half."""
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(0, 365 * 86_400, events))
    orders = pl.DataFrame(
        {
            "customer": rng.integers(0, customers, events),
            "ordered": np.datetime64(START, "us") + seconds * 10**6 + 1,  # so that none is at a window's edge
            "amount": np.round(rng.lognormal(3, 1, events), 2),
            "items": rng.integers(1, 9, events),
        }
    )
    dates = pl.DataFrame({"cutoff": [START + dt.timedelta(days=180 + i * 180 // cutoffs) for i in range(cutoffs)]})
    return orders, dates.join(pl.DataFrame({"customer": range(customers)}), how="cross")


def recipe_of(steps, orders):
    return fw.Recipe(steps, time="cutoff", related=[fw.Related("orders", orders, on="customer", time="ordered")])


def window_steps():
    return [fw.Aggregate("orders", "amount", STATISTICS, WINDOWS)]


def fifty_steps():
    steps = [
        fw.Aggregate("orders", "amount", STATISTICS, [*WINDOWS, "all"]),
        fw.Aggregate("orders", "amount * items", ["sum", "mean"], WINDOWS),
        fw.Aggregate("orders", "amount", ["count", "sum"], WINDOWS, where="items > 4"),
        fw.Aggregate("orders", "items", ["distinct", "mean"], WINDOWS),
        fw.Aggregate("orders", "amount", "slope", "90d"),
        fw.Aggregate("orders", "amount", "decayed_mean", half_life="14d"),
        fw.Lag("orders", "amount", [1, 2, 3]),
        fw.SeasonalLag("orders", "amount", "28d"),
    ]
    return [*steps, fw.TimeSince("orders", ["first", "last"])]


def polars_by_join(orders, rows):
    """Each row with all its customer's orders: the obvious way."""
    pairs = rows.lazy().with_row_index().join(orders.lazy(), "customer").filter(pl.col("ordered") < pl.col("cutoff"))
    found = {d: pl.col("amount").filter(pl.col("ordered") >= pl.col("cutoff") - dt.timedelta(d)) for d in DAYS}
    made = [getattr(found[d], how)().alias(f"{how}{d}") for how in STATISTICS for d in DAYS]
    totals = pairs.group_by("index").agg(made)
    return rows.lazy().with_row_index().join(totals, "index", "left", maintain_order="left").drop("index").collect()


def polars_by_rolling(orders, rows):
    """Rows among the events, and rolling windows over both."""
    both = pl.concat([orders.lazy(), rows.lazy().with_row_index().rename({"cutoff": "ordered"})], how="diagonal")
    amount = pl.col("amount")
    values = dict.fromkeys(STATISTICS[1:], amount) | {"count": amount.is_not_null().cast(pl.Int32)}
    made = [
        getattr(values[how], f"rolling_{how.replace('count', 'sum')}_by")("ordered", window, closed="left")
        .over("customer")
        .alias(f"{how}{window}")
        for how in STATISTICS
        for window in WINDOWS
    ]
    found = both.sort("customer", "ordered").select("index", *made).filter(pl.col("index").is_not_null())
    return found.sort("index").drop("index").collect()


def by_featuretools(orders, rows):
    import featuretools as ft

    tables = ft.EntitySet().add_dataframe(orders.copy(), "orders", "id", make_index=True, time_index="ordered")
    tables.add_dataframe(rows[["customer"]].drop_duplicates(), "customers", "customer")
    tables.add_relationship("customers", "customer", "orders", "customer")
    features = [
        ft.Feature(tables["orders"].ww["id" if how == "count" else "amount"], None, None, "customers", how_class)
        for how in STATISTICS
        for how_class in [getattr(ft.primitives, how.title())]
    ]
    cutoffs = rows.rename(columns={"customer": "instance_id", "cutoff": "time"})[["instance_id", "time"]]
    parts = [ft.calculate_feature_matrix(features, tables, cutoffs.copy(), training_window=f"{d} days") for d in DAYS]
    return pl.DataFrame(
        {
            f"{i} {j}": part.iloc[:, i].to_numpy(float, na_value=np.nan)
            for i in range(len(features))
            for j, part in enumerate(parts)
        }
    )


def compare(title, ours, peers, columns):
    """The last `columns` of every result must agree. A missing value counts as 0, as peers differ on empty sums."""

    def values(run):
        return np.nan_to_num(run()[:, -columns:].cast(pl.Float64).to_numpy())

    expected = values(ours)
    for run in peers.values():
        np.testing.assert_allclose(values(run), expected, rtol=1e-4, atol=1e-3)
    best = best_times({"Featwright": ours} | peers)
    header(title, "Time", "Times Featwright's")
    for name, seconds in best.items():
        row(name, duration(seconds), f"{seconds / best['Featwright']:.1f}")


def fixed():
    orders, rows = orders_and_rows(1_000_000, 10_000, 12)
    peers = {
        "Polars, join and filter": lambda: polars_by_join(orders, rows),
        "Polars, rolling windows": lambda: polars_by_rolling(orders, rows),
    }
    if importlib.util.find_spec("featuretools"):
        tables = orders.to_pandas(), rows.to_pandas()
        peers["featuretools"] = lambda: by_featuretools(*tables)
    title = "1M events, 120,000 rows, 18 features"
    compare(title, lambda: recipe_of(window_steps(), orders).fit_transform(rows), peers, 18)


def panel():
    series, days, lags, sizes = 2_000, 500, [1, 2, 7, 14], [7, 28]
    dates = pl.DataFrame({"ds": pl.datetime_range(START, START + dt.timedelta(days - 1), eager=True)})
    sales = pl.DataFrame({"unique_id": range(series)}).join(dates, how="cross")
    sales = sales.with_columns(y=np.random.default_rng(0).poisson(20, len(sales)).astype(float))

    def ours():
        steps = [fw.Lag("past", "y", lags), fw.Aggregate("past", "y", ["mean", "std", "max"], [f"{n}d" for n in sizes])]
        related = [fw.Related("past", sales, on="unique_id", time="ds")]
        return fw.Recipe(steps, time="ds", related=related).fit_transform(sales)

    def by_polars():
        past = pl.col("y").shift(1)
        rolling = [getattr(past, f"rolling_{how}")(n, min_samples=1) for how in ("mean", "std", "max") for n in sizes]
        made = [*(pl.col("y").shift(lag) for lag in lags), *rolling]
        return sales.with_columns(x.over("unique_id").alias(str(i)) for i, x in enumerate(made))

    def by_mlforecast():
        from mlforecast import MLForecast
        from mlforecast.lag_transforms import RollingMax, RollingMean, RollingStd

        rolling = [kind(n, 1 + (kind is RollingStd)) for kind in (RollingMean, RollingStd, RollingMax) for n in sizes]
        forecast = MLForecast([], "1d", lags, {1: rolling}, num_threads=os.cpu_count())
        return forecast.preprocess(sales, dropna=False)

    peers = {"Polars, shift and rolling": by_polars}
    peers |= {"mlforecast": by_mlforecast} if importlib.util.find_spec("mlforecast") else {}
    compare("A regular panel of 1M rows, 10 features", ours, peers, 10)


def large():
    """Run it alone, or first: the memory is the whole process's peak, with the tables."""
    orders, rows = orders_and_rows(10_000_000, 100_000, 10)
    recipe = recipe_of(fifty_steps(), orders)
    seconds = once(lambda: recipe.fit_transform(rows))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    header("Events", "Rows", "Features", "Time", "Peak memory")
    row(f"{len(orders):,}", f"{len(rows):,}", len(recipe.plan_.attached), duration(seconds), f"{peak:.1f} GB")


def scaling():
    import duckdb

    def in_memory(orders, rows):
        return lambda: recipe_of(window_steps(), orders).fit_transform(rows)

    def in_duckdb(orders, rows):
        database = duckdb.connect()
        database.register("orders", orders).register("t", rows)
        sql = recipe_of(window_steps(), orders).fit(rows).to_sql("t", types="training")
        return lambda: database.sql(sql).pl()

    def in_postgres(orders, rows):
        import psycopg

        database = psycopg.connect(os.environ["FEATWRIGHT_POSTGRES"], autocommit=True)
        database.execute("CREATE TEMP TABLE orders (customer bigint, ordered timestamp, amount float8, items bigint)")
        database.execute("CREATE TEMP TABLE t (cutoff timestamp, customer bigint)")
        for name, table in (("orders", orders), ("t", rows)):
            with database.cursor().copy(f"COPY {name} FROM STDIN CSV HEADER") as copy:
                copy.write(table.write_csv())
        database.execute("ANALYZE orders, t")
        sql = recipe_of(window_steps(), orders).fit(rows).to_sql("t", "postgres", types="training")
        return lambda: database.execute(sql).fetchall()

    engines = [("In memory", in_memory, 1_000), ("DuckDB", in_duckdb, 100)]
    engines += [("PostgreSQL", in_postgres, 20)] * ("FEATWRIGHT_POSTGRES" in os.environ)
    header("18 features, 12 rows per key", "Keys", "1,000 events per key", "10,000", "Ratio")
    for name, engine, keys in engines:
        runs = [engine(*orders_and_rows(keys * events, keys, 12)) for events in (1_000, 10_000)]
        few, many = (min(once(run) for _ in range(3)) for run in runs)
        row(name, f"{keys:,}", duration(few), duration(many), f"{many / few:.1f}")


def one_row():
    orders, rows = orders_and_rows(100_000, 1_000, 1)
    rows = rows.with_columns(cutoff=START + dt.timedelta(365))
    customer = orders["customer"].value_counts().filter(count=100)["customer"].min()
    given, own = rows.filter(customer=customer).row(0, named=True), orders.filter(customer=customer)
    header("One row with 100 events", "From the index", "Given as dicts", "Given as a Polars frame")
    for steps in (window_steps(), fifty_steps()):
        recipe = recipe_of(steps, orders).fit(rows)
        choices = {"index": None, "dicts": {"orders": own.to_dicts()}, "frame": {"orders": own}}
        best = [
            min(once(lambda r=recipe, x=x: r.transform_row(given, related=x)) for _ in range(200))
            for x in choices.values()
        ]
        row(f"{len(recipe.plan_.attached)} features", *map(duration, best))


BENCHMARKS = {"large": large, "fixed": fixed, "panel": panel, "scaling": scaling, "row": one_row}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    machine("polars", "numpy")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
