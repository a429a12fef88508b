"""Twelve steps fitted on a folder of Parquet files and applied to it, under a memory cap smaller than the data.

    python benchmarks/streaming.py [--rows 50000000] [--cap 1500] [--folder DIR]

Each stage runs in a process of its own, whose heap the kernel caps (RLIMIT_DATA), so this needs Linux. The files take
about 130 bytes a row, and are deleted at the end unless --folder names a place for them.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import timing
import twelve_steps

ROWS_A_FILE = 1_000_000
STAGES = {
    "fit_transform": "`fit_transform`, written to Parquet",
    "command": "`featwright transform`, Parquet to Parquet",
    "collect": "reading the table into memory, as a control",
}


def write_table(folder, rows):
    import synthetic

    folder.mkdir(parents=True)
    for seed, start in enumerate(range(0, rows, ROWS_A_FILE)):
        X, y = synthetic.mixed(min(ROWS_A_FILE, rows - start), seed)
        X.with_columns(y).write_parquet(folder / f"{seed:04}.parquet")


def stage(name, folder):
    import polars as pl

    table, out = pl.scan_parquet(folder / "table"), folder / "features.parquet"
    if name == "collect":
        table.collect()
    elif name == "fit_transform":
        recipe = twelve_steps.ours()
        recipe.fit_transform(table, "y").sink_parquet(out)
        recipe.save(folder / "recipe.json")
    else:
        from featwright.cli import main

        assert main(["transform", str(folder / "recipe.json"), str(folder / "table"), "--out", str(out)]) == 0
    assert name == "collect" or pl.scan_parquet(out).select(pl.len()).collect().equals(table.select(pl.len()).collect())
    print(twelve_steps.megabytes("VmHWM") * 2**20 / 1e6, time.process_time())


def compare(folder, rows, cap):
    if not (folder / "table").exists():
        write_table(folder / "table", rows)
    size = sum(path.stat().st_size for path in (folder / "table").iterdir())
    timing.machine("featwright", "polars")
    print(f"{rows:,} rows in {size / 1e6:,.0f} MB of Parquet, under a cap of {cap:,} MB")
    timing.header("Stage", "Processor time", "Peak memory")
    for name, title in STAGES.items():
        done = subprocess.run(
            [sys.executable, __file__, "--stage", name, "--folder", folder],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap * 10**6,) * 2),
            # Polars' allocator would keep the addresses of memory that it has given back, and the cap counts those.
            env=os.environ | {"_RJEM_MALLOC_CONF": "retain:false"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            timing.row(title, "", f"fails: {next(iter(done.stderr.splitlines()), done.returncode)}")
        else:
            peak, seconds = map(float, done.stdout.split())
            timing.row(title, timing.duration(seconds), f"{peak:,.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--cap", type=int, default=1_500, help="in MB")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--stage", choices=STAGES, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.stage:
        stage(given.stage, given.folder)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(given.folder or Path(scratch), given.rows, given.cap)
