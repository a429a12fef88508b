"""Claimed against true losses, by trust_judge.py, and what the search for structure costs.

python benchmarks/trust.py [--effort LEVEL] [--seeds N]
"""

import argparse
import json
import os
import runpy
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import featwright as fw
from featwright.training import assumptions

DATA = Path(os.environ.get("FEATWRIGHT_DATA", "../shared/data")).resolve()
INDEPENDENT = ("titanic", "telco_churn", "adult", "dry_bean", "concrete")


def losses(task, loss, without=(), **options):
    """The claimed and the true loss, as the judge takes them."""
    table, future = (fw.read(DATA / "trust" / task["name"] / f"{part}.csv.gz") for part in ("train", "future"))
    run = fw.train(table.drop(without), task["target"], task=task["task"], drop=task["drop"] or None, **options)
    is_regression = task["task"] == "regression"
    y_pred = np.asarray(run.predict(future) if is_regression else run.predict_proba(future))
    return run.score["rmse" if is_regression else "log_loss"], loss(
        task["task"], future[task["target"]].to_numpy(), y_pred
    )


def scores(effort, seeds):
    sys.path.insert(0, str(DATA.parent))
    loss, told = (
        runpy.run_path(str(DATA.parent / "judge.py"))["_loss"],
        json.loads((DATA / "trust" / "told.json").read_text()),
    )
    print("| Task | Claimed | True | Optimism, % | True loss against 0.1.0 when told, % |\n|---|---|---|---|---|")
    for task in json.loads((DATA / "trust" / "manifest.json").read_text()):
        keys = [task["told"]["group"]] if "group" in task["told"] else []
        for without in [[], keys][: 1 + len(keys)]:
            claimed, true = np.mean([losses(task, loss, without, effort=effort, seed=seed) for seed in range(seeds)], 0)
            name, excess = task["name"] + ", without its id" * len(without), true / told[task["name"]]["true"] - 1
            print(f"| {name} | {claimed:.4g} | {true:.4g} | {100 * (true / claimed - 1):+.1f} | {100 * excess:+.1f} |")


def cost(effort):
    find_structure, spent = assumptions.find_structure, []

    def timed(*arguments, **keywords):
        start, found = time.perf_counter(), find_structure(*arguments, **keywords)
        spent.append(time.perf_counter() - start)
        return found

    assumptions.find_structure = timed
    print("\n| Table | Assumed | Checks, s | train, s |\n|---|---|---|---|")
    for table in json.loads((DATA / "manifest.json").read_text()):
        if table["name"] in INDEPENDENT:
            start, metrics = time.perf_counter(), fw.train(DATA / table["file"], table["target"], effort=effort).metrics
            assumed = metrics["time"] or metrics["group"] or "nothing"
            print(f"| {table['name']} | {assumed} | {spent[-1]:.2f} | {time.perf_counter() - start:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cost", action="store_true", help="time the checks on independent tables instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fw.FeatwrightWarning)
    cost(arguments.effort) if arguments.cost else scores(arguments.effort, arguments.seeds)
