import contextlib
import json
import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from featwright.cli.app import TableArgument, TargetOption, command, option, reading_options
from featwright.cli.learning import learning_options, training_keywords
from featwright.cli.related import example_options, with_related_tables
from featwright.errors import FileError, ParameterError, notify

_MODELS = (
    "baseline, linear, tree, forest, extra_trees, knn, svm, mlp, xgboost, lightgbm, lightgbm_relative, catboost, "
    "scorecard"
)


@command(learning_options, reading_options)
def train(
    context: typer.Context,
    table: TableArgument,
    target: TargetOption,
    test: Annotated[
        str | None, option("FILE", "Rows to predict after training. The result is predictions.csv in the run's folder.")
    ] = None,
    out: Annotated[str | None, option("FOLDER", "Where to save the run. [default: run]")] = None,
    positive: Annotated[
        str | None, option("LABEL", "The positive class of a binary target. [default: 1, yes or true, else the rarer]")
    ] = None,
    threshold: Annotated[
        float | None,
        option("P", "Predict the positive class from this probability on. [default: tuned for f1 and mcc, else 0.5]"),
    ] = None,
    folds: Annotated[
        int | None, option("N", "Folds of cross-validation. [default: up to 5, by the table's size]")
    ] = None,
    validation: Annotated[
        str | None,
        option("FILE|FRACTION", "Score on this file, or on this fraction of the rows, instead of the default split."),
    ] = None,
    models: Annotated[
        list[str] | None,
        option("NAMES", f"The models to compare, of: {_MODELS}. [default: all that apply, except scorecard]"),
    ] = None,
    grid: Annotated[
        list[str] | None,
        option("MODEL.SETTING=A,B", "Hyperparameter values to try instead of the presets. May repeat."),
    ] = None,
    portable: Annotated[bool, typer.Option("--portable", help="Use only models that can be exported to SQL.")] = False,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability to predictions.csv.")] = False,
    interval: Annotated[
        float | None, option("LEVEL", "Add a prediction interval with this coverage, such as 0.9, to predictions.csv.")
    ] = None,
    **_: Any,
) -> None:
    """Discover features, compare and combine models, and estimate the test score."""
    from featwright.cli.engines import engine_at, is_url
    from featwright.serving.storage import target_in
    from featwright.tables.reading import same_name
    from featwright.training.train import train_into

    keywords = training_keywords(context, "table", "target", "test", "out", "proba", "interval")
    if out is None:
        out = "run"
        if (earlier := target_in(Path(out))) and not same_name(target, [earlier]):
            raise FileError(
                f"{out} holds a model of {earlier!r}. Name another folder with --out, or {out} to replace it."
            )
    if validation is not None and not os.path.exists(validation):
        with contextlib.suppress(ValueError):
            keywords["validation"] = float(validation)
    if grid:
        keywords["grid"] = _grid(grid)
    if (spark := keywords.pop("spark", None)) and not is_url(table):
        notify("Spark is not started: models train on a sample, and a local file is sampled without Spark.")
    with engine_at(spark if is_url(table) else None) as engine:
        engine.check_output(None, table)
        keywords = with_related_tables(keywords, engine)
        run, folder = train_into(
            out, engine.read(table, {}) if is_url(table) else table, target, test, proba, keywords, interval
        )
    out = str(folder)
    print(f"{run.summary()}\n\nThe run is saved in {out}.")
    if run.test_predictions is not None:
        print(f"Its {len(run.test_predictions):,} predictions are in {os.path.join(out, 'predictions.csv')}.")
        if run.labels and run.test_predictions.width <= 2:
            print("  For probabilities too: add --proba")
    if list(run.recipes) == ["scorecard"]:
        print(f"  To read the points:   open {shlex.quote(os.path.join(out, 'scorecard.csv'))}")
    print(f"  To read the report:   open {shlex.quote(os.path.join(out, 'report.html'))} in a browser")
    print(f"  To see each feature:  featwright explain {shlex.quote(out)}")
    related = example_options(run.related_tables)
    print(f"  To predict new rows:  featwright predict {shlex.quote(out)} new.csv{related} --out predictions.csv")


def _grid(given: list[str]) -> dict[str, dict[str, list[Any]]]:
    grid: dict[str, dict[str, list[Any]]] = {}
    for text in given:
        if not (parts := re.fullmatch(r"\s*(\w+)\.(\w+)\s*=(.+)", text)):
            raise ParameterError(f"grid must look like lightgbm.num_leaves=8,31, not {text!r}.")
        grid.setdefault(parts[1].lower(), {})[parts[2]] = [_value(value.strip()) for value in parts[3].split(",")]
    return grid


def _value(text: str) -> Any:
    try:
        return json.loads({"none": "null"}.get(text.lower(), text.lower()))
    except ValueError:
        return text
