import contextlib
import os
import shlex
from typing import Annotated

import typer

import featwright
from featwright.cli.app import (
    Decimal,
    Discover,
    Drop,
    Effort,
    Encoding,
    Group,
    Id,
    MaxFeatures,
    Metric,
    OwnSteps,
    Seed,
    Separator,
    Table,
    Target,
    Task,
    Time,
    TimeLimit,
    Use,
    app,
    given,
    option,
)


@app.command()
def train(
    context: typer.Context,
    table: Table,
    target: Target,
    test: Annotated[str | None, option("FILE", "Rows to predict, into predictions.csv.")] = None,
    out: Annotated[str, option("FOLDER", "Where to save the run. [default: run]")] = "run",
    task: Task = None,
    metric: Metric = None,
    positive: Annotated[str | None, option("LABEL", "Of two classes, the one that F1 is about.")] = None,
    id: Id = None,
    use: Use = None,
    drop: Drop = None,
    group: Group = None,
    time: Time = None,
    folds: Annotated[int, option("N", "Folds of cross-validation. [default: 5]")] = 5,
    validation: Annotated[str | None, option("FILE|FRACTION", "Score on these rows instead.")] = None,
    models: Annotated[list[str] | None, option("NAMES", "The models to compare. [default: all]")] = None,
    recipe: OwnSteps = None,
    discover: Discover = True,
    effort: Effort = None,
    time_limit: TimeLimit = None,
    max_features: MaxFeatures = None,
    seed: Seed = 0,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Find features, choose a model, and score it honestly."""
    keywords = given(context)
    if validation is not None and not os.path.exists(validation):
        with contextlib.suppress(ValueError):
            keywords["validation"] = float(validation)
    run = featwright.train(**keywords)
    print(f"{run.summary()}\n\nThe run is saved in {out}.")
    if run.test_predictions is not None:
        print(f"Its {len(run.test_predictions):,} predictions are in {os.path.join(out, 'predictions.csv')}.")
    print(f"  To see each feature:  featwright explain {shlex.quote(out)}")
    print(f"  To predict new rows:  featwright predict {shlex.quote(out)} new.csv --out predictions.csv")
