"""Features that AutoFeatures finds in related tables, beside the peers': the cut in test loss, and the time.

    python benchmarks/related_search.py [--only NAME ...]

The tasks, the model and the peers' recorded results are those of history_judge.py, which lies beside the folder of
real tables (FEATWRIGHT_DATA). The seconds cover the search and the features of both training and test rows.
"""

import argparse
import importlib
import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np
from timing import header, row

DATA = Path(os.environ.get("FEATWRIGHT_DATA", Path(__file__).parent.parent.parent / "shared" / "data")).resolve()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    sys.path.append(str(DATA.parent))
    judge, folder = importlib.import_module("history_judge"), DATA / "history"
    recorded, results, beside_featuretools = json.loads((folder / "peers.json").read_text()), [], []
    header("Task", "Lift, %", "Best peer", "Past it, %", "Columns added", "Seconds", "featuretools, seconds")
    for task in json.loads((folder / "manifest.json").read_text()):
        if only and task["name"] not in only:
            continue
        run, peers = judge.measure(task, folder), recorded[task["name"]]
        losses = {name: peer["loss"] for name, peer in peers.items() if peer.get("loss")}
        best = min(losses, key=losses.get)
        lift, past = (100 * (1 - run["loss"] / losses[name]) for name in ("raw", best))
        added = run["columns"] - judge.split(task, folder)[0].shape[1]
        theirs = peers["featuretools"]["seconds"] if "featuretools" in losses else None
        results.append((lift, past, added, run["seconds"]))
        beside_featuretools += [(run["seconds"], theirs)] if theirs else []
        seconds = f"{run['seconds']:.1f}", f"{theirs:.0f}" if theirs else "not run"
        row(task["name"], f"{lift:.1f}", best, f"{past:.1f}", str(added), *seconds)
    lift, past, added, seconds = np.array(results).T
    summary = f"mean {past.mean():.1f}, median {np.median(past):.1f}, worst {past.min():.1f}"
    row("All", f"mean {lift.mean():.1f}", "", summary, f"at most {added.max():.0f}", f"{seconds.sum():.1f}", "")
    if beside_featuretools:
        ours, theirs = np.sum(beside_featuretools, axis=0)
        row("Where featuretools ran", "", "", "", "", f"{ours:.1f}", f"{theirs:.0f}")


if __name__ == "__main__":
    main()
