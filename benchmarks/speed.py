"""Featwright's steps timed beside the peers'. Needs the `benchmarks` extra.

    python benchmarks/speed.py [pipeline] [shared] [real] [single] [wide] [cheap] [row] [scaling] [--only TEXT]

A ratio is the peer's time over ours, so above 1 we are faster.
"""

import argparse
import functools
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import peers
import polars as pl
import synthetic
import twelve_steps
from timing import best_times, duration, header, machine, row

import featwright as fw

SIZES = (1_000, 100_000, 2_000_000)
LIBRARIES = ("Polars", "pandas")


def given(library, X, y):
    return (X, y) if library == "Polars" else (X.to_pandas(), y.to_pandas())


def race(contestants, X, y, **options):
    return best_times({name: functools.partial(run, X, y) for name, run in contestants.items()}, **options)


def against_fastest(times, among=None):
    peer = min((name for name in among or times if name != "Featwright"), key=times.get)
    return f"{times[peer] / times['Featwright']:.1f} ({peer})"


def pipeline(_):
    header("12 steps: rows", "scikit-learn with feature-engine", "Featwright on Polars", "Featwright on pandas")
    for rows in SIZES:
        tables = {library: given(library, *synthetic.mixed(rows)) for library in LIBRARIES}
        times = best_times(
            {"peer": lambda t=tables["pandas"]: twelve_steps.theirs().fit_transform(*t)}
            | {name: lambda t=table: twelve_steps.ours().fit_transform(*t) for name, table in tables.items()}
        )
        ours = (f"{duration(times[name])}: {times['peer'] / times[name]:.1f} times" for name in LIBRARIES)
        row(f"{rows:,}", duration(times["peer"]), *ours)
    header("12 steps, 2,000,000 rows", "Peak memory of the process", "Of which above the loaded table")
    for who, library in (("theirs", "pandas"), ("ours", "Polars"), ("ours", "pandas")):
        with tempfile.NamedTemporaryFile() as file:
            pickle.dump(tables[library], file, pickle.HIGHEST_PROTOCOL)
            file.flush()
            printed = subprocess.check_output([sys.executable, "-Wignore", twelve_steps.__file__, who, file.name])
        before, peak = map(float, printed.split())
        label = f"Featwright on {library}" if who == "ours" else "scikit-learn with feature-engine"
        row(label, f"{peak:.0f} MB", f"{peak - before:.0f} MB")


def race_shared(label, X, y):
    contestants = {name: peers.WRAP[name](make) for name, make in peers.shared_steps(X).items()}
    for library in LIBRARIES:
        times = race(contestants, *given(library, X, y))
        ours = times.pop("Featwright")
        row(label, library, duration(ours), *(f"{duration(t)}: {t / ours:.1f} times" for t in times.values()))


def shared(_):
    header("Shared steps: rows", "Input", "Featwright", "polars-ds", "gators")
    for rows in SIZES:
        X, y = synthetic.mixed(rows)
        race_shared(f"{rows:,}", X.drop("when"), y)


def real(_):
    data = Path(os.environ.get("FEATWRIGHT_DATA", Path(__file__).parent.parent.parent / "shared" / "data"))
    header("Shared steps: real table", "Input", "Featwright", "polars-ds", "gators")
    for entry in json.loads((data / "manifest.json").read_text()):
        if entry["name"] in ("titanic", "adult", "ames", "diamonds", "used_cars"):
            table = fw.read(data / entry["file"]).with_columns(pl.selectors.numeric().cast(pl.Float64))
            y = (table[entry["target"]].rank("min") > len(table) / 2).cast(pl.Int64).alias("target")
            race_shared(f"{entry['name']}, {len(table):,} rows", table.drop(entry["target"]), y)


def each_step(only, shapes):
    header("Step", *(f"{rows:,} x {width:,}, {library}" for rows, width in shapes for library in LIBRARIES))
    for name, (kind, contestants) in peers.SINGLE.items():
        if not re.search(only, name) or (name == "Polynomial" and shapes[0][1] > 4):
            continue
        cells = []
        for rows, width in shapes:
            # On small tables the goal is scikit-learn, where it has the step.
            among = ["Featwright", "scikit-learn"] if rows < 100_000 and "scikit-learn" in contestants else contestants
            X, y = synthetic.uniform(kind, rows, width)
            for library in LIBRARIES:
                times = race({who: contestants[who] for who in among}, *given(library, X, y), seconds=0.3)
                cells.append(against_fastest(times))
        row(name, *cells)


def single(only):
    each_step(only, [(rows, 4) for rows in SIZES])


def wide(only):
    each_step(only, [(1_000, 1_000), (20_000, 1_000)])


def cheap(only):
    """Steps so cheap that Python's work for each column is most of their time, against scikit-learn."""
    header("1,000 x 1,000", "Input", "fit_transform", "scikit-learn", "transform", "scikit-learn")
    for name, (kind, ours, theirs) in peers.CHEAP.items():
        X = synthetic.uniform(kind, 1_000, 1_000)[0]
        tables = {"Polars": X, "pandas": X.to_pandas(), "NumPy": X.to_numpy(order="c")} if re.search(only, name) else {}
        for library, table in tables.items():
            steps = ours, theirs.set_output(transform="default" if library == "NumPy" else library.lower())
            cells = []
            for method in ("fit_transform", "transform"):
                calls = {i: functools.partial(getattr(step, method), table) for i, step in enumerate(steps)}
                own, peer = best_times(calls, seconds=0.2).values()
                cells += [duration(own), f"{duration(peer)}: {peer / own:.1f} times"]
            row(name, library, *cells)


def one_row(_):
    X, y = synthetic.mixed(100_000)
    X = X.with_columns(when=pl.col("when").dt.hour().cast(pl.Float64))
    makers, values = peers.shared_steps(X), X.row(0, named=True)
    recipe, gators = makers["Featwright"](None).fit(X, y), makers["gators"](None).fit(X, y)
    blueprint, table = peers.blueprint(makers["polars-ds"], X, y)
    # The peers are handed a ready frame, and we a dict.
    calls = {
        "Featwright": functools.partial(recipe.transform_row, values),
        "polars-ds": functools.partial(blueprint.transform, table.head(1)),
        "gators": functools.partial(gators.transform, X.head(1)),
    }
    times = best_times({name: lambda call=call: [call() for _ in range(100)] for name, call in calls.items()})
    header("One row of 12 columns", "Time", "Ratio")
    for name, seconds in times.items():
        row(name, duration(seconds / 100), f"{seconds / times['Featwright']:.0f}")


def scaling(_):
    def chain(steps):
        return fw.Recipe([step() for _ in range(steps // 3) for step in (fw.Impute, fw.Outliers, fw.Scale)])

    def work(recipe, table):
        return lambda: recipe.fit_transform(*table)

    twelve = twelve_steps.ours()
    pairs = {
        "Rows: 20,000 to 200,000": [work(twelve, synthetic.mixed(rows)) for rows in (20_000, 200_000)],
        "Rows: 200,000 to 2,000,000": [work(twelve, synthetic.mixed(rows)) for rows in (200_000, 2_000_000)],
        "Columns: 100 to 1,000": [work(chain(3), synthetic.uniform("incomplete", 20_000, w)) for w in (100, 1_000)],
        "Steps: 12 to 120": [work(chain(n), synthetic.uniform("incomplete", 100_000, 4)) for n in (12, 120)],
        "Steps: 120 to 1,200": [work(chain(n), synthetic.uniform("incomplete", 1_000, 4)) for n in (120, 1_200)],
    }
    header("Ten times the", "Before", "After", "Growth")
    for label, (small, large) in pairs.items():
        before, after = (best_times({"it": run}, least=5)["it"] for run in (small, large))
        row(label, duration(before), duration(after), f"{after / before:.1f}")


PARTS = {
    "pipeline": pipeline, "shared": shared, "real": real, "single": single, "wide": wide, "cheap": cheap,
    "row": one_row, "scaling": scaling,
}  # fmt: skip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--only", default="", help="a pattern for the names of single steps")
    arguments = parser.parse_args()
    machine("featwright", "polars", "pandas", "scikit-learn", "feature-engine", "polars-ds", "gators")
    for part in arguments.parts:
        PARTS[part](arguments.only)
