"""`explore` beside other libraries' reports, and how large and quick its pages are.

    python benchmarks/reports.py [--rows N] [--skrub PYTHON] [--ydata PYTHON] [--titanic train.csv]

ydata-profiling needs older libraries than Featwright does, so each peer is named by the Python of an environment
that has it and pyarrow. Every contestant runs in a process of its own, and is timed from a frame in memory to the
HTML's text, after a small table has warmed it up. The pages are opened in the Chromium on PATH, through Playwright.
"""

import argparse
import importlib.metadata
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import duration, header, machine, once, row


def made_up(rows, width=20):
    """Of each 20 columns: 10 numbers, some skewed or with nulls, 3 counts, 5 categories, a date, and a flag."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    columns = {}
    for i in range(width - 1):
        kind = i % 20
        if kind < 10:
            values = rng.lognormal(size=rows) if kind % 3 == 2 else rng.normal(size=rows)
            values = pl.Series(np.where(rng.random(rows) < 0.1 * (kind % 4 == 3), np.nan, values), nan_to_null=True)
        elif kind < 13:
            values = pl.Series(rng.poisson(4 ** (kind - 9), rows))
        elif kind < 18:
            levels = (2, 5, 20, 200, 5_000)[kind - 13]
            values = pl.Series([f"level {n}" for n in range(levels)]).gather(
                (levels * rng.random(rows) ** 2).astype(int)
            )
        elif kind == 18:
            values = pl.Series(rng.integers(18_000, 20_000, rows)).cast(pl.Date).cast(pl.Datetime("us"))
        else:
            values = pl.Series(rng.random(rows) < 0.3)
        columns[f"x{i}"] = values
    odds = columns["x0"] + columns["x1"] * (columns["x13"] == "level 0") + rng.logistic(size=rows)
    return pl.DataFrame(columns | {"y": (odds > 0).cast(pl.Int64)})


def contestant(name, path, repeats):
    """Runs in the contestant's own environment, and prints its best time, its page's size and its version."""
    if name == "featwright":
        import polars as pl

        import featwright as fw

        table, page = pl.read_parquet(path), lambda table: fw.explore(table, "y").to_html()
    elif name == "skrub":
        import polars as pl
        import skrub

        table, page = pl.read_parquet(path), lambda table: skrub.TableReport(table, verbose=0).html()
    else:
        import pandas as pd
        from ydata_profiling import ProfileReport

        table, page = pd.read_parquet(path), lambda table: ProfileReport(table, progress_bar=False).to_html()
    page(table[["x0", "x13", "y"]].head(200))
    sizes = []
    best = min(once(lambda: sizes.append(len(page(table).encode()))) for _ in range(repeats))
    print(json.dumps([best, sizes[0], importlib.metadata.version(name)]))


def against_peers(rows, pythons, folder):
    made_up(rows).write_parquet(folder / "table.parquet")
    header(f"{rows:,} rows, 20 columns", "Time", "Times ours", "Page")
    ours = None
    for name, python in pythons.items():
        repeats = 1 if name == "ydata-profiling" else 3
        command = [python, __file__, "--contestant", name, folder / "table.parquet", str(repeats)]
        quiet = os.environ | {"YDATA_PROFILING_NO_ANALYTICS": "1"}
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=quiet).stdout
        seconds, size, version = json.loads(printed.splitlines()[-1])
        ours = ours or seconds
        row(f"{name} {version}", duration(seconds), f"{seconds / ours:.1f}", f"{size / 1e6:.2f} MB")


def pages(tables, folder):
    """The whole command in a new process; then the page's first text, and its first chart, in a new tab."""
    from playwright.sync_api import sync_playwright

    header("Table", "Command", "Page", "Text shown", "First chart")
    watch = """new MutationObserver(() => (window.firstChart ??= performance.now()))
        .observe(document, { subtree: true, attributeFilter: ["data-drawn"] })"""
    paint = "performance.getEntriesByName('first-contentful-paint')[0]?.startTime"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (path, target) in tables.items():
            out = folder / "page.html"
            command = [sys.executable, "-m", "featwright", "explore", path, "--target", target, "--out", out]
            seconds = min(once(lambda c=command: subprocess.run(c, check=True, capture_output=True)) for _ in range(3))
            moments = []
            for _ in range(3):
                page = browser.new_page()
                page.add_init_script(watch)
                page.goto(out.as_uri())
                moments.append(
                    page.wait_for_function(f"() => window.firstChart && {paint} && [{paint}, firstChart]").json_value()
                )
                page.close()
            shown = (duration(statistics.median(times) / 1000) for times in zip(*moments, strict=True))
            row(name, duration(seconds), f"{out.stat().st_size / 1e6:.2f} MB", *shown)


def main():
    if sys.argv[1:2] == ["--contestant"]:
        return contestant(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--skrub", metavar="PYTHON")
    parser.add_argument("--ydata", metavar="PYTHON")
    parser.add_argument("--titanic", metavar="FILE")
    given = parser.parse_args()
    machine("featwright", "polars", "numpy")
    pythons = {"featwright": sys.executable, "skrub": given.skrub, "ydata-profiling": given.ydata}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        against_peers(given.rows, {name: python for name, python in pythons.items() if python}, folder)
        made_up(10_000, 500).write_parquet(folder / "wide.parquet")
        tables = {"Titanic": (given.titanic, "Survived")} if given.titanic else {}
        tables[f"{given.rows:,} rows, 20 columns"] = folder / "table.parquet", "y"
        tables["10,000 rows, 500 columns"] = folder / "wide.parquet", "y"
        return pages(tables, folder)


if __name__ == "__main__":
    main()
