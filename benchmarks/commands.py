"""Every command, and the functions that have none, on made-up tables of several shapes. Needs Linux or macOS.

    python benchmarks/commands.py [small] [medium] [large] [wide] [text] [classes] [--only TEXT] [--keep FOLDER]

Each command is a new process, with its default settings. Each function is called once, after the imports.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import synthetic
from timing import duration, header, machine, once, row

import featwright as fw


def signal(rng, table):
    a, b, c = (table[name].to_numpy() for name in ("full0", "full1", "full2"))
    effect = rng.normal(size=1_000)[table["many"].rank("dense").to_numpy() - 1]
    return 2 * np.log(a / b) + np.sin(c) + effect + rng.normal(size=len(table))


def mixed(rng, rows):
    table = synthetic.mixed(rows, seed=1)[0]
    return table.with_columns(y=signal(rng, table) > 0)


def wide(rng):
    table = synthetic.mixed(3_000, seed=1)[0]
    more = [synthetic.numbers(rng, 3_000, 0.05).round(3) for _ in range(888)]
    more += [synthetic.categories(rng, 3_000, 8) for _ in range(100)]
    return table.with_columns(**{f"c{i}": column for i, column in enumerate(more)}, y=signal(rng, table))


def text(rng):
    words = np.array(["".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 10))) for _ in range(20_000)])
    table = mixed(rng, 20_000).select("full0", "few", "y")

    def prose(length, telling):
        chosen = words[rng.zipf(1.2, (len(table), length)) % len(words)]
        chosen[(table["y"].to_numpy() & (rng.random(len(table)) < 0.3)), 3] = telling
        return pl.Series([" ".join(line).capitalize() + "." for line in chosen])

    return table.with_columns(title=prose(6, "great"), summary=prose(25, "good"), review=prose(120, "fine"))


def classes(rng):
    table = synthetic.mixed(20_000, seed=1)[0]
    return table.with_columns(y="class " + (pl.Series(signal(rng, table)).rank("ordinal") % 20_000 // 400).cast(str))


SHAPES = {
    "small": ("500 x 12", lambda rng: mixed(rng, 500)),
    "medium": ("100,000 x 12", lambda rng: mixed(rng, 100_000)),
    "large": ("1,000,000 x 12", lambda rng: mixed(rng, 1_000_000)),
    "wide": ("3,000 x 1,000", wide),
    "text": ("20,000 rows of 150 words", text),
    "classes": ("20,000 x 12, 50 classes", classes),
}
COMMANDS = [
    "--help",
    "explore table.csv --target y",
    "features table.csv --target y",
    "train table.csv --target y --effort quick --out quick",
    "train table.csv --target y",
    "predict run table.csv --out predictions.csv",
    "predict run few.csv --reasons 3 --out reasons.csv",
    "transform run new.csv --out features.parquet",
    "explain run",
    "sql run --table t",
]
FILES = re.compile(r" (table.csv|new.csv|few.csv|run|--(target|out|table) \S+)")


def command(line):
    """Its time and peak memory. A process of its own asks for the peak, or that of this one would be counted."""
    report = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3); "
    report += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    arguments = [sys.executable, "-S", "-c", report, Path(sys.executable).with_name("featwright"), *line.split()]
    done = subprocess.run(arguments, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"featwright {line}\n{done.stderr}")
    megabytes = int(done.stdout) / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{duration(time.perf_counter() - start)}, {megabytes:.0f} MB"


def functions():
    table, run = fw.read("table.csv"), fw.load("run")
    values = table.row(0, named=True)
    run.predict_row(values)
    return {
        "fw.read": lambda: fw.read("table.csv"),
        "fw.write": lambda: fw.write(table, "copy.csv"),
        "fw.load": lambda: fw.load("run"),
        "fw.rates": lambda: fw.rates(table, "y", by=["few", "full0"]),
        "fw.plot": lambda: fw.plot(table, "full0", by=["few"]),
        "fw.compare": lambda: fw.compare(table, "y", {"log_full0": "log(full0)"}),
        "run.predict": lambda: run.predict(table),
        "run.predict_row": lambda: run.predict_row(values),
        "run.drift": lambda: run.drift(table),
        "recipe.describe": run.recipe.describe,
    }


def measure(shape, only):
    table = SHAPES[shape][1](np.random.default_rng(0))
    table.write_csv("table.csv")
    table.head(500).write_csv("few.csv")
    table.with_columns(pl.selectors.float() * 1.01).write_csv("new.csv")  # transform refuses the training table
    cells = {}
    for line in COMMANDS:
        if re.search(only, line):
            cells[f"`{FILES.sub('', line)}`"] = command(line)
    for name, call in functions().items() if Path("run").exists() else ():
        if re.search(only, name):
            cells[f"`{name}`"] = duration(once(call))
    print(shape, cells, file=sys.stderr)
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--only", default="", help="a pattern for the commands and functions")
    parser.add_argument("--keep", type=Path, help="a folder for the tables and runs, which are otherwise removed")
    given = parser.parse_args()
    warnings.simplefilter("ignore", fw.FeatwrightWarning)
    machine("featwright", "polars")
    with tempfile.TemporaryDirectory() as scratch:
        root, columns = (given.keep or Path(scratch)).resolve(), []
        for shape in given.shapes:
            (root / shape).mkdir(parents=True, exist_ok=True)
            os.chdir(root / shape)
            columns.append(measure(shape, given.only))
    header("", *(SHAPES[shape][0] for shape in given.shapes))
    for name in columns[0]:
        row(name, *(column[name] for column in columns))
