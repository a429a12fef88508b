"""Write three SYNTHETIC tables of a shop: its products, its orders, and which customers come back.

    python examples/make_shop_tables.py FOLDER

Every value comes from a seeded generator. made_up_customers.csv has a customer, a cutoff and the target `returns`,
and nothing else: all that there is to learn is in made_up_orders.csv and made_up_products.csv.
"""

import datetime as dt
import sys
from pathlib import Path

import numpy as np
import polars as pl

import featwright as fw

CUSTOMERS, PRODUCTS, DAYS = 400, 30, 540
AISLES = ["tea", "books", "garden"]


def main(folder):
    rng = np.random.default_rng(0)
    products = pl.DataFrame({
        "product_id": [f"P{number:02}" for number in range(PRODUCTS)],
        "aisle": np.resize(AISLES, PRODUCTS),
        "price": rng.lognormal(2.5, 0.6, PRODUCTS).round(2),
    })  # fmt: skip
    orders = []
    for customer in range(CUSTOMERS):
        # Each has a favourite aisle and a pace, and one day stops for good. Tea drinkers stay longest.
        aisle, pace, day = rng.integers(len(AISLES)), rng.lognormal(3.3, 0.7), rng.uniform(0, DAYS / 2)
        last_day = min(day + rng.exponential(900 if aisle == 0 else 250), DAYS)
        while day < last_day:
            product = rng.choice(np.arange(aisle, PRODUCTS, len(AISLES)) if rng.random() < 0.8 else PRODUCTS)
            ordered = dt.date(2025, 1, 1) + dt.timedelta(days=int(day))
            orders.append((f"C{customer:03}", ordered, f"P{product:02}", int(rng.integers(1, 5))))
            day += rng.exponential(pace)
    orders = pl.DataFrame(orders, ["customer_id", "ordered", "product_id", "quantity"], orient="row").sort("ordered")
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in {
        "products": products,
        "orders": orders,
        "customers": fw.targets_from_events(orders, "customer_id", "ordered", "60d", name="returns"),
        "new_customers": fw.targets_from_events(orders, "customer_id", "ordered", "60d", new_rows=True),
    }.items():
        fw.write(table, path := folder / f"made_up_{name}.csv")
        print(f"Wrote {path}: {len(table)} synthetic rows.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo"))
