"""Made-up tables of any size, from a seed."""

import numpy as np
import polars as pl


def categories(rng, rows, levels, missing=0.0):
    """Levels whose shares fall off as real ones do."""
    shares = 1 / np.arange(1, levels + 1)
    names = pl.Series([f"level_{i}" for i in rng.permutation(levels)])
    return names.gather(rng.choice(levels, rows, p=shares / shares.sum())).set(
        pl.Series(rng.random(rows) < missing), None
    )


def numbers(rng, rows, missing=0.0):
    return pl.Series(np.where(rng.random(rows) < missing, np.nan, rng.lognormal(1, 0.8, rows)), nan_to_null=True)


def mixed(rows, seed=0):
    """Twelve columns of every usual kind, and a binary target."""
    rng = np.random.default_rng(seed)
    columns = {f"incomplete{i}": numbers(rng, rows, missing=0.1) for i in range(3)}
    columns |= {f"full{i}": numbers(rng, rows) for i in range(4)}
    columns |= {"few": categories(rng, rows, 5), "some": categories(rng, rows, 40, missing=0.05)}
    columns |= {"many": categories(rng, rows, 1_000), "most": categories(rng, rows, 10_000)}
    columns["when"] = pl.Series(rng.integers(1.5e15, 1.7e15, rows)).cast(pl.Datetime("us"))
    return pl.DataFrame(columns), target(rng, rows)


def uniform(kind, rows, width, seed=0):
    """Columns that are all of one kind."""
    rng = np.random.default_rng(seed)
    make = {
        "full": lambda: numbers(rng, rows),
        "incomplete": lambda: numbers(rng, rows, missing=0.1),
        "few": lambda: categories(rng, rows, 10),
        "incomplete text": lambda: categories(rng, rows, 10, missing=0.1),
        "many": lambda: categories(rng, rows, 1_000),
        "dates": lambda: pl.Series(rng.integers(1.5e15, 1.7e15, rows)).cast(pl.Datetime("us")),
        "codes": lambda: categories(rng, rows, 1_000) + "/" + pl.Series(rng.integers(0, 10**6, rows)).cast(pl.String),
    }[kind]
    return pl.DataFrame({f"c{i}": make() for i in range(width)}), target(rng, rows)


def target(rng, rows):
    return pl.Series("y", (rng.random(rows) < 0.3).astype(np.int64))
