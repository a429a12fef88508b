"""How fast a saved run predicts: one row, a frame, and a file from the command's start. Needs Linux or macOS.

    python benchmarks/prediction.py FOLDER [SHAPE ...] [--rows N] [--cpu]

FOLDER keeps a run for each shape of commands.py, and one that is missing is trained first. To compare two versions on
the same models, run the older one first, with PYTHONPATH set to its source. With two folders, each has its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from commands import SHAPES
from timing import duration, header, machine, row

import featwright as fw

MOST_CELLS = 15_000_000  # of the predicted table, so a wide one has fewer rows
FEW_ROWS = 500


def cpu_time():
    """Of this process and of those that it has run."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure(folder, table, rows, clock):
    def timed(work):
        start = clock()
        work()
        return clock() - start

    def command(frame):
        with tempfile.TemporaryDirectory() as scratch:
            frame.write_csv(path := Path(scratch, "new.csv"))
            line = [sys.executable, "-m", "featwright", "predict", folder, path, "--out", Path(scratch, "out.csv")]
            return timed(lambda: subprocess.run(line, check=True, capture_output=True))

    run, few = fw.load(folder), table.head(FEW_ROWS)
    many = table[np.random.default_rng(0).integers(len(table), size=min(rows, MOST_CELLS // table.width))]
    dicts = few.to_dicts()
    one_row = min(timed(lambda: list(map(run.predict_row, dicts))) for _ in range(3)) / len(dicts)
    seconds = one_row, timed(lambda: run.predict(many)), command(many), min(command(few) for _ in range(2))
    return ", ".join(member.family for member in run.ensemble.members), f"{len(many):,}", *map(duration, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("shapes", nargs="*", default=["small", "medium"], help=", ".join(SHAPES))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--cpu", action="store_true", help="count processor time, which suits a busy machine")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    machine("polars", "numpy", "onnxruntime")
    header("Trained on", "Models", "Rows", "`predict_row`", "`run.predict`", "`predict`", f"`predict`, {FEW_ROWS} rows")
    for shape in args.shapes:
        title, make = SHAPES[shape]
        table, folder = make(np.random.default_rng(0)), args.folder / shape
        if not folder.exists():
            fw.train(table, "y").save(folder)
        row(title, *measure(folder, table.drop("y"), args.rows, cpu_time if args.cpu else time.perf_counter))


if __name__ == "__main__":
    main()
