"""Discovered features beside the peers': how much they cut a fixed model's test loss, and how long they take.

    python benchmarks/discovery.py MAKER [--judge trees|linear] [--seeds N] [--only NAME ...]
    python benchmarks/discovery.py featwright --time [--seeds N] [--only NAME ...]

The splits and the models are those of judge.py, which lies beside the folder of real tables
(FEATWRIGHT_DATA). Each figure is the mean over five shuffles, or --seeds. "Found again" is the share of
one shuffle's gain that comes from features which the next one keeps too. --time instead compares
AutoFeatures with and without time=, on the later test rows of the main tables in history/.

Each peer needs an environment of its own, with lightgbm and pyarrow in it too:

    skrub     pip install skrub
    openfe    pip install openfe==0.0.12 matplotlib "scikit-learn<1.6" "pandas<2.3" "lightgbm<4.6" "numpy<2" pyarrow==17
    tabprep   pip install autogluon.features==1.6.3
"""

import argparse
import contextlib
import io
import json
import os
import runpy
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from timing import header, row

DATA = Path(os.environ.get("FEATWRIGHT_DATA", Path(__file__).parent.parent.parent / "shared" / "data")).resolve()
GAINS = []  # of Featwright's kept features, for each split of the current table


def as_categories(X, X_test):
    both = pd.concat([X, X_test])
    text = {name: both[name].astype("category").dtype for name in X if not pd.api.types.is_numeric_dtype(X[name])}
    return X.astype(text), X_test.astype(text)


def featwright(X, y, X_test, task, model):
    import featwright as fw

    maker = fw.AutoFeatures(model, task=task)
    made = maker.fit_transform(X, y), maker.transform(X_test)
    GAINS.append(dict(maker.findings().filter("kept").select("feature", "gain").rows()))
    return made


def skrub(X, y, X_test, task, model):
    from skrub import TableVectorizer

    maker = TableVectorizer()
    return maker.fit_transform(X, y), maker.transform(X_test)


def openfe(X, y, X_test, task, model):
    """The default search and its ten best. Its transform pools the training and the test rows."""
    import openfe as peer

    X, X_test = as_categories(X, X_test)
    X, X_test = (part.set_axis([f"c{i}" for i in range(X.shape[1])], axis=1) for part in (X, X_test))
    kind = "regression" if task == "regression" else "classification"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        found = peer.OpenFE().fit(X.copy(), y.to_frame(), task=kind, n_jobs=os.cpu_count(), verbose=False)
        return peer.transform(X, X_test.set_axis(X_test.index + len(X)), found[:10], n_jobs=os.cpu_count())


def tabprep(X, y, X_test, task, model):
    """AutoGluon's five generators, each on the raw columns, with their outputs side by side."""
    from autogluon.features.generators.arithmetic.preprocessor import ArithmeticFeatureGenerator
    from autogluon.features.generators.cat_int import CategoricalInteractionFeatureGenerator
    from autogluon.features.generators.groupby import GroupByFeatureGenerator
    from autogluon.features.generators.oof_target_encoder import OOFTargetEncodingFeatureGenerator
    from autogluon.features.generators.rsfc import RandomSubsetFeatureCompressionGenerator

    X, X_test = as_categories(X, X_test)

    def made(generator, *tables):
        maker = generator(target_type=task, verbosity=0)
        return maker.fit_transform(tables[0], y), maker.transform(tables[1])

    def side_by_side(parts):
        return [
            pd.concat(tables, axis=1).pipe(lambda t: t.loc[:, ~t.columns.duplicated()])
            for tables in zip(*parts, strict=True)
        ]

    generators = (GroupByFeatureGenerator, RandomSubsetFeatureCompressionGenerator, ArithmeticFeatureGenerator)
    crossed = side_by_side([(X, X_test), made(CategoricalInteractionFeatureGenerator, X, X_test)])
    encoded = made(OOFTargetEncodingFeatureGenerator, *crossed)
    return side_by_side([(X, X_test), *(made(generator, X, X_test) for generator in generators), encoded])


def splits(judge, entry, seed):
    """The judge's own, or with another seed the same from another shuffle."""
    generator = np.random.default_rng
    with mock.patch("numpy.random.default_rng", lambda own: generator(own + 10 * seed)):
        return list(judge["splits"](entry, DATA))


def found_again():
    """A cross is the same in any order of its keys."""
    runs = [{frozenset(name.split("_")): gain for name, gain in run.items()} for run in GAINS]
    pairs = list(zip(runs, runs[1:] + runs[:1], strict=True))
    total = sum(sum(run.values()) for run in runs)
    again = sum(gain for run, following in pairs for name, gain in run.items() if name in following)
    return f"{again / total:.0%}" if total and len(runs) > 1 else ""


def compare_with_time(loss, seeds, only):
    """The rows' order is given here, so the seeds are those of the search."""
    import featwright as fw

    header("Table", "With time=", "No discovery", "No time=", "Over no discovery, %", "Over no time=, %")
    for task in json.loads((DATA / "history" / "manifest.json").read_text()):
        if not task["time"] or task["name"] not in (only or [task["name"]]):
            continue
        X, X_test = (pd.read_parquet(DATA / "history" / task["name"] / f"{part}.parquet") for part in ("train", "test"))
        y, y_test, means = X.pop(task["target"]), X_test.pop(task["target"]), []
        for settings in ({"time": task["time"]}, {"time": task["time"], "discover": False}, {}):
            makers = [fw.AutoFeatures(task=task["task"], seed=seed, **settings) for seed in range(seeds)]
            losses = [loss(task["task"], m.fit_transform(X, y), y, m.transform(X_test), y_test) for m in makers]
            means.append(np.mean(losses))
        excess = (f"{100 * (means[0] / other - 1):+.1f}" for other in means[1:])
        row(task["name"], *(f"{mean:.4g}" for mean in means), *excess)


def main():
    makers = {maker.__name__: maker for maker in (featwright, skrub, openfe, tabprep)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("maker", choices=makers)
    parser.add_argument("--judge", choices=["trees", "linear"], default="trees")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    judge = runpy.run_path(str(DATA.parent / "judge.py"))
    loss, results = judge["JUDGES"][arguments.judge], []
    if arguments.time:
        return compare_with_time(loss, arguments.seeds, arguments.only)
    header("Table", "Lift, %", "Columns added", "Seconds", "Found again")
    for entry in json.loads((DATA / "manifest.json").read_text()):
        if entry["name"] not in (arguments.only or [entry["name"]] * entry["lift"]):
            continue
        runs, task = [], entry["task"]
        GAINS.clear()
        for X, y, X_test, y_test in (s for seed in range(arguments.seeds) for s in splits(judge, entry, seed)):
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                made, made_test = makers[arguments.maker](X, y, X_test, task, arguments.judge)
            seconds = time.perf_counter() - start
            losses = loss(task, X, y, X_test, y_test), loss(task, made, y, made_test, y_test)
            runs.append((*losses, made.shape[1] - X.shape[1], seconds))
        raw, engineered, columns, seconds = np.mean(runs, axis=0)
        results.append((100 * (1 - engineered / raw), columns, seconds))
        row(entry["name"], f"{results[-1][0]:.1f}", f"{columns:.0f}", f"{seconds:.1f}", found_again())
    lift, columns, seconds = np.array(results).T
    summary = f"mean {lift.mean():.1f}, median {np.median(lift):.1f}, worst {lift.min():.1f}"
    return row("All", summary, f"at most {columns.max():.0f}", f"{seconds.sum():.1f}", "")


if __name__ == "__main__":
    main()
