"""`train` with default settings beside AutoGluon's default preset: test loss and time, on the splits of judge.py.

    python benchmarks/training.py featwright [--effort LEVEL] [--only NAME ...]
    python benchmarks/training.py autogluon

AutoGluon needs an environment of its own: pip install "autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3". It runs
without its neural networks and with a limit of 90 s. The last column compares with its recorded losses.
"""

import argparse
import json
import os
import runpy
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from timing import header, row

DATA = Path(os.environ.get("FEATWRIGHT_DATA", Path(__file__).parent.parent.parent / "shared" / "data")).resolve()


def featwright(table, target, X_test, task, effort):
    import featwright as fw

    run = fw.train(table, target, task=task, effort=effort)
    metric = run.metrics["metric"]
    said = run.predict(X_test).to_numpy() if task == "regression" else run.predict_proba(X_test)
    return said, [run.score[metric], *run.metrics["interval"][metric]]


def autogluon(table, target, X_test, task, effort):
    from autogluon.tabular import TabularPredictor

    metric = "rmse" if task == "regression" else "log_loss"
    with tempfile.TemporaryDirectory() as scratch:
        predictor = TabularPredictor(target, problem_type=task, eval_metric=metric, path=scratch, verbosity=0)
        predictor.fit(table, time_limit=90, excluded_model_types=["NN_TORCH", "FASTAI"])
        said = predictor.predict(X_test) if task == "regression" else predictor.predict_proba(X_test)
    return said.to_numpy(), [np.nan] * 3


def main():
    tools = {tool.__name__: tool for tool in (featwright, autogluon)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tool", choices=tools)
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    judge, recorded = runpy.run_path(str(DATA.parent / "judge.py")), json.loads((DATA / "autogluon.json").read_text())
    results = []
    header("Table", "Its own estimate", "Test loss", "Seconds", "Below the recorded loss, %")
    for entry in json.loads((DATA / "manifest.json").read_text()):
        if entry["name"] not in (arguments.only or recorded):
            continue
        runs, task, target = [], entry["task"], entry["target"]
        for X, y, X_test, y_test in judge["splits"](entry, DATA):
            start = time.perf_counter()
            said, estimate = tools[arguments.tool](X.assign(**{target: y}), target, X_test, task, arguments.effort)
            seconds = time.perf_counter() - start
            runs.append((judge["_loss"](task, y_test.to_numpy(), said), seconds, *estimate))
        loss, seconds, *estimate = np.mean(runs, axis=0)
        results.append((100 * (1 - loss / recorded[entry["name"]]["loss"]), seconds))
        own = "{:.4g} ({:.4g} to {:.4g})".format(*estimate)
        row(entry["name"], own, f"{loss:.6g}", f"{seconds:.1f}", f"{results[-1][0]:.1f}")
    cut, seconds = np.array(results).T
    row("All", "", "", f"{seconds.sum():.1f}", f"mean {cut.mean():.1f}, lower on {(cut > 0).sum()} of {len(cut)}")


if __name__ == "__main__":
    main()
