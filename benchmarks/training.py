"""`train` with default settings beside AutoGluon's default preset: test loss and time, on the splits of judge.py.

    python benchmarks/training.py featwright [--effort LEVEL] [--only NAME ...]
    python benchmarks/training.py autogluon
    python benchmarks/training.py titanic      # from the command's start to a submission, and then prediction

AutoGluon needs an environment of its own: pip install "autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3". It runs
without its neural networks and with a limit of 90 s. The last column compares with its recorded losses.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
from timing import header, row

DATA = Path(os.environ.get("FEATWRIGHT_DATA", Path(__file__).parent.parent.parent / "shared" / "data")).resolve()


def featwright(table, target, X_test, task, effort):
    import featwright as fw

    run = fw.train(table, target, task=task, effort=effort, time=False, group=False)  # the split is random
    metric = run.metrics["metric"]
    y_pred = run.predict(X_test).to_numpy() if task == "regression" else run.predict_proba(X_test)
    return y_pred, [run.score[metric], *run.metrics["interval"][metric]]


def autogluon(table, target, X_test, task, effort):
    from autogluon.tabular import TabularPredictor

    metric = "rmse" if task == "regression" else "log_loss"
    with tempfile.TemporaryDirectory() as scratch:
        predictor = TabularPredictor(target, problem_type=task, eval_metric=metric, path=scratch, verbosity=0)
        predictor.fit(table, time_limit=90, excluded_model_types=["NN_TORCH", "FASTAI"])
        y_pred = predictor.predict(X_test) if task == "regression" else predictor.predict_proba(X_test)
    return y_pred.to_numpy(), [np.nan] * 3


def titanic():
    import featwright as fw

    def command(*arguments):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "featwright", *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    train, test = (DATA / "titanic" / name for name in ("train.csv", "test.csv"))
    header("Seed", "Seconds", "ROC AUC", "Accuracy", "predict, s", "predict_row, µs")
    with tempfile.TemporaryDirectory() as out:
        for seed, models in [*((seed, "all") for seed in range(5)), (0, "lightgbm"), (0, "xgboost")]:
            options = ["--target", "Survived", "--test", test, "--out", out, "--seed", str(seed)]
            seconds = command("train", train, *options, *(["--models", models] if models != "all" else []))
            run, rows = fw.load(out), fw.read(test).to_dicts()
            each = min(timeit.repeat(lambda run=run, rows=rows: list(map(run.predict_row, rows)), number=1)) / len(rows)
            scores = (f"{run.score[name]:.3f}" for name in ("roc_auc", "accuracy"))
            row(
                f"{seed}, {models}",
                f"{seconds:.1f}",
                *scores,
                f"{command('predict', out, test):.2f}",
                f"{each * 1e6:.0f}",
            )


def main():
    tools = {tool.__name__: tool for tool in (featwright, autogluon)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tool", choices=[*tools, "titanic"])
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.tool == "titanic":
        return titanic()
    judge, recorded = runpy.run_path(str(DATA.parent / "judge.py")), json.loads((DATA / "autogluon.json").read_text())
    results = []
    header("Table", "Its own estimate", "Test loss", "Seconds", "Below the recorded loss, %")
    for entry in json.loads((DATA / "manifest.json").read_text()):
        if entry["name"] not in (arguments.only or recorded):
            continue
        runs, task, target = [], entry["task"], entry["target"]
        for X, y, X_test, y_test in judge["splits"](entry, DATA):
            start = time.perf_counter()
            y_pred, estimate = tools[arguments.tool](X.assign(**{target: y}), target, X_test, task, arguments.effort)
            seconds = time.perf_counter() - start
            runs.append((judge["_loss"](task, y_test.to_numpy(), y_pred), seconds, *estimate))
        loss, seconds, *estimate = np.mean(runs, axis=0)
        results.append((100 * (1 - loss / recorded[entry["name"]]["loss"]), seconds))
        own = "{:.4g} ({:.4g} to {:.4g})".format(*estimate)
        row(entry["name"], own, f"{loss:.6g}", f"{seconds:.1f}", f"{results[-1][0]:.1f}")
    cut, seconds = np.array(results).T
    row("All", "", "", f"{seconds.sum():.1f}", f"mean {cut.mean():.1f}, lower on {(cut > 0).sum()} of {len(cut)}")
    return None


if __name__ == "__main__":
    main()
