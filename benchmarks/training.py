"""`train` beside AutoGluon: test loss and time, on the splits of judge.py.

    python benchmarks/training.py featwright [--effort LEVEL] [--only NAME ...] [--save FILE]
    python benchmarks/training.py autogluon    # its default preset, without neural networks, with a limit of 90 s
    python benchmarks/training.py best --against FILE   # its best preset, with the seconds that FILE has for each table
    python benchmarks/training.py titanic      # from the command's start to a submission, and then prediction

The last column compares with the losses in --against, by default those recorded for AutoGluon's default preset.
AutoGluon needs an environment of its own: pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3".
"""

import argparse
import itertools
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


def featwright(table, target, X_test, task, effort, seconds):
    import featwright as fw

    run = fw.train(table, target, task=task, effort=effort, test=X_test)  # which shows that the split is random
    metric = run.metrics["metric"]
    y_pred = run.predict(X_test).to_numpy() if task == "regression" else run.predict_proba(X_test)
    return y_pred, [run.score[metric], *run.metrics["interval"][metric]]


def autogluon(table, target, X_test, task, effort, seconds, **options):
    from autogluon.tabular import TabularPredictor

    metric = "rmse" if task == "regression" else "log_loss"
    with tempfile.TemporaryDirectory() as scratch:
        predictor = TabularPredictor(target, problem_type=task, eval_metric=metric, path=scratch, verbosity=0)
        predictor.fit(table, **options or {"time_limit": 90, "excluded_model_types": ["NN_TORCH", "FASTAI"]})
        y_pred = predictor.predict(X_test) if task == "regression" else predictor.predict_proba(X_test)
    return y_pred.to_numpy(), [np.nan] * 3


def best(*arguments):
    bagging = {"num_bag_folds": 5, "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"}}
    return autogluon(
        *arguments, presets="best", time_limit=arguments[-1], dynamic_stacking=False, num_stack_levels=0, **bagging
    )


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
    tools = {tool.__name__: tool for tool in (featwright, autogluon, best)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tool", choices=[*tools, "titanic"])
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--splits", type=int, default=3, help="at most, of a small table")
    parser.add_argument("--against", type=Path, default=DATA / "autogluon.json")
    parser.add_argument("--save", type=Path, help="write the losses and the seconds here, for --against")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.tool == "titanic":
        return titanic()
    judge, recorded = runpy.run_path(str(DATA.parent / "judge.py")), json.loads(arguments.against.read_text())
    results, saved = [], {}
    header("Table", "Its own estimate", "Test loss", "Seconds", "Below the other loss, %")
    for entry in json.loads((DATA / "manifest.json").read_text()):
        if entry["name"] not in (arguments.only or recorded):
            continue
        runs, task, target = [], entry["task"], entry["target"]
        for X, y, X_test, y_test in itertools.islice(judge["splits"](entry, DATA), arguments.splits):
            start = time.perf_counter()
            given = X.assign(**{target: y}), target, X_test, task, arguments.effort, recorded[entry["name"]]["seconds"]
            y_pred, estimate = tools[arguments.tool](*given)
            seconds = time.perf_counter() - start
            runs.append((judge["_loss"](task, y_test.to_numpy(), y_pred), seconds, *estimate))
        loss, seconds, *estimate = np.mean(runs, axis=0)
        results.append((100 * (1 - loss / recorded[entry["name"]]["loss"]), seconds))
        saved[entry["name"]] = {"loss": loss, "seconds": seconds}
        own = "{:.4g} ({:.4g} to {:.4g})".format(*estimate)
        row(entry["name"], own, f"{loss:.6g}", f"{seconds:.1f}", f"{results[-1][0]:.1f}")
    if arguments.save:
        arguments.save.write_text(json.dumps(saved))
    cut, seconds = np.array(results).T
    row("All", "", "", f"{seconds.sum():.1f}", f"mean {cut.mean():.1f}, lower on {(cut > 0).sum()} of {len(cut)}")
    return None


if __name__ == "__main__":
    main()
