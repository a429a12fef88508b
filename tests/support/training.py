"""Made-up tables for tests of training."""

import numpy as np
import polars as pl

import featwright as fw


def table(task, rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x, colour = rng.normal(size=rows), rng.choice(["red", "green"], rows)
    signal = 2 * x + (colour == "red") + rng.normal(0, 0.8, rows)
    y = {
        "binary": np.where(signal > 0.5, "yes", "no"),
        "multiclass": np.array([30, 10, 20])[np.digitize(signal, [-0.5, 1.5])],
        "regression": signal,
    }[task]
    return pl.DataFrame({"row_id": np.arange(rows) + 1000 * seed, "x": x, "colour": colour, "y": y})


def quick(data, target="y", **options):
    """A run that costs little, for tests that are about something other than its quality."""
    return fw.train(data, target, **{"effort": "quick", "discover": False, "validation": 0.3} | options)


def summary_of(run):
    """On one line."""
    return " ".join(run.summary().split())
