"""Prediction intervals beside MAPIE's conformalised quantile regression with LightGBM: their coverage and width.

    python benchmarks/intervals.py featwright|mapie [--level 0.9] [--effort E] [--defaults] [--only NAME ...]

The tables and the splits are those of judge.py, which lies beside the folder of real tables (FEATWRIGHT_DATA).
Its test rows are shuffled, so `train` is told that rows are independent, unless --defaults is given.
A width is in standard deviations of the target. The peer needs `pip install mapie`.
"""

import argparse
import json
import os
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from timing import header, row

DATA = Path(os.environ.get("FEATWRIGHT_DATA", Path(__file__).parent.parent.parent / "shared" / "data")).resolve()


def featwright(X, y, X_test, args):
    import featwright as fw

    independent = {} if args.defaults else {"group": False, "time": False}
    run = fw.train(X, y, task="regression", effort=args.effort, **independent)
    return run.predict_interval(X_test, args.level).to_numpy()


def mapie(X, y, X_test, args):
    """A quarter of the rows calibrate. Text is given to LightGBM as categories."""
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor

    both = pd.concat([X, X_test])
    text = {name: both[name].astype("category").dtype for name in X if not pd.api.types.is_numeric_dtype(X[name])}
    X, X_test, cut = X.astype(text), X_test.astype(text), len(X) * 3 // 4
    settings = {"objective": "quantile", "n_estimators": 300, "learning_rate": 0.05, "verbose": -1, "n_jobs": 1}
    levels = (1 - args.level) / 2, (1 + args.level) / 2, 0.5
    models = [LGBMRegressor(alpha=level, **settings).fit(X[:cut], y[:cut]) for level in levels]
    peer = ConformalizedQuantileRegressor(models, args.level, prefit=True).conformalize(X[cut:], y[cut:])
    return peer.predict_interval(X_test)[1][:, :, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("maker", choices=["featwright", "mapie"])
    parser.add_argument("--level", type=float, default=0.9)
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--defaults", action="store_true")
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    splits = runpy.run_path(str(DATA.parent / "judge.py"))["splits"]
    header("table", "coverage", "width")
    for entry in json.loads((DATA / "manifest.json").read_text()):
        if entry.get("task") == "regression" and entry["name"] in (args.only or [entry["name"]]):
            found = []
            for X, y, X_test, y_test in splits(entry, DATA):
                with warnings.catch_warnings(action="ignore"):
                    low, high = globals()[args.maker](X, y, X_test, args).T
                found.append([y_test.between(low, high).mean(), np.mean(high - low) / y_test.std()])
            coverage, width = np.mean(found, axis=0)
            row(entry["name"], f"{coverage:.1%}", f"{width:.3f}")


if __name__ == "__main__":
    main()
