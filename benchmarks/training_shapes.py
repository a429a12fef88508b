"""`train` on made-up tables of awkward shapes, and under time limits: seconds, and the loss on new rows.

    python benchmarks/training_shapes.py [wide] [long] [classes] [limits]

It also runs with 0.1.0 on the path, for a comparison side by side.
"""

import sys
import time
import warnings

import numpy as np
import polars as pl
from timing import header, row

import featwright as fw

TEST_ROWS = 20_000


def wide(rng, rows):
    """1,000 columns, of which 23 matter."""
    X = rng.normal(size=(rows, 1_000))
    score = X[:, :20] @ np.linspace(0.1, 0.5, 20) + X[:, 20] * X[:, 21] + np.abs(X[:, 22]) - 0.8
    return pl.DataFrame(X).with_columns(y=score + rng.logistic(size=rows) > 0)


def long(rng, rows):
    """Nine numbers and three categories, with bends and interactions."""
    X, shop, region, kind = rng.normal(size=(rows, 9)), *(rng.integers(n, size=rows) for n in (2_000, 50, 5))
    effects = np.random.default_rng(1).normal(size=2_000)
    score = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + (X[:, 3] > 0.5) * X[:, 4] + 0.3 * X[:, 5] * (kind - 2)
    score += 0.5 * effects[shop] + 0.5 * effects[region]
    codes = {"shop": shop, "region": region, "kind": kind}
    labels = {name: pl.format("k{}", pl.Series(x)) for name, x in codes.items()}
    return pl.DataFrame(X).with_columns(**labels, y=score + rng.logistic(size=rows) > 0)


def classes(rng, rows):
    """200 overlapping clusters in six dimensions."""
    y, centres = rng.integers(200, size=rows), np.random.default_rng(1).normal(0, 2, (200, 6))
    return pl.DataFrame(centres[y] + rng.normal(size=(rows, 6))).with_columns(y=pl.format("c{}", pl.Series(y)))


CASES = {
    "wide": [(wide, 3_000, {})],
    "long": [(long, 1_000_000, {})],
    "classes": [(classes, 4_000, {"effort": "quick"})],
    "limits": [
        (make, rows, {"time_limit": 10, "effort": effort})
        for make, rows, effort in [
            (long, 30_000, "thorough"),
            (long, 1_000_000, "normal"),
            (wide, 3_000, "normal"),
            (classes, 4_000, "normal"),
        ]
    ],
}


def main():
    warnings.simplefilter("ignore")
    header("Table", "Options", "Seconds", "Claimed log loss", "Log loss on new rows")
    for make, rows, options in (case for name in sys.argv[1:] or CASES for case in CASES[name]):
        rng = np.random.default_rng(0)
        table, test = make(rng, rows), make(rng, TEST_ROWS)
        start = time.perf_counter()
        run = fw.train(table, "y", **options)
        seconds = time.perf_counter() - start
        truth = test["y"].replace_strict(run.labels, range(len(run.labels))).to_numpy()
        loss = -np.log(run.predict_proba(test)[np.arange(TEST_ROWS), truth]).mean()
        shape, given = f"{rows:,} x {table.width - 1:,}, {make.__name__}", ", ".join(map(str, options.values()))
        row(shape, given, f"{seconds:.1f}", f"{run.score['log_loss']:.4f}", f"{loss:.4f}")


if __name__ == "__main__":
    main()
