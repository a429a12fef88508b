"""The options that `train` and `features` share."""

from typing import Annotated, Any

import typer

from featwright.cli.app import Spark, TaskOption, given, option
from featwright.errors import ParameterError


def learning_options(
    task: TaskOption = None,
    metric: Annotated[str | None, option("NAME", "What to improve. [default: log_loss or rmse]")] = None,
    id: Annotated[str | None, option("COLUMN", "The column that names each row. [default: detected]")] = None,
    use: Annotated[list[str] | None, option("COLUMNS", "Learn from these columns only: a,b,c.")] = None,
    drop: Annotated[list[str] | None, option("COLUMNS", "Leave these columns out.")] = None,
    group: Annotated[
        list[str] | None, option("COLUMNS", "Keep each group, such as a person, in one fold. [default: found]")
    ] = None,
    no_group: Annotated[bool, typer.Option("--no-group", help="The rows are independent: look for no groups.")] = False,
    time: Annotated[list[str] | None, option("COLUMNS", "Learn only from earlier rows. [default: found]")] = None,
    no_time: Annotated[
        bool, typer.Option("--no-time", help="The rows' order doesn't matter: look for no time.")
    ] = False,
    related: Annotated[
        list[str] | None,
        option("[NAME=]FILE", "A related table, whose keys and time are inferred; or a TOML file of them. May repeat."),
    ] = None,
    entity: Annotated[
        list[str] | None, option("COLUMNS", "What tells the table's series apart, for features from their past.")
    ] = None,
    horizon: Annotated[
        str | None, option("LENGTH", "How far ahead you predict, such as 28d. [default: the span of --test, or a step]")
    ] = None,
    recipe: Annotated[str | None, option("FILE", "Your own steps, which run first: .toml, or a saved recipe.")] = None,
    discover: Annotated[bool, typer.Option(help="Search for new features, or only preprocess the columns.")] = True,
    effort: Annotated[str | None, option("LEVEL", "quick, normal or thorough. [default: normal]")] = None,
    time_limit: Annotated[
        float | None, option("SECONDS", "Stop after about this long, with the best result so far.")
    ] = None,
    max_features: Annotated[
        int | None, option("N", "The most columns to add. [default: 50 for trees, 200 for linear]")
    ] = None,
    max_rows: Annotated[
        int | None, option("N", "Learn from a sample of so many rows at most. [default: by the effort]")
    ] = None,
    seed: Annotated[int, option("N", "The seed of everything random. [default: 0]")] = 0,
    spark: Spark = None,
) -> None:
    """The options of the commands that search for features."""


def training_keywords(context: typer.Context, *others: str) -> dict[str, Any]:
    """What was given on the command line, but for the `others`, as keywords of `featwright.train`."""
    keywords = {name: value for name, value in given(context).items() if name not in others}
    for name in ("group", "time"):
        if keywords.pop(f"no_{name}", False):
            if name in keywords:
                raise ParameterError(f"--{name} and --no-{name} contradict each other.")
            keywords[name] = False
    return keywords
