"""The options that `train` and `features` share."""

import re
from typing import Annotated, Any

import typer

from featwright.cli.app import Spark, TaskOption, given, option
from featwright.errors import ParameterError


def learning_options(
    task: TaskOption = None,
    metric: Annotated[
        str | None,
        option("NAME", "What to improve, such as roc_auc, poisson or quantile:0.9. [default: log_loss or rmse]"),
    ] = None,
    weight: Annotated[str | None, option("COLUMN", "Each row's weight, in training and in the scores.")] = None,
    exposure: Annotated[
        str | None, option("COLUMN", "What a count or a cost is proportional to, such as years of cover.")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        option("COLUMN=+1|-1", "The prediction may only rise, or only fall, with this column. May repeat."),
    ] = None,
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
    if "monotone" in keywords:
        keywords["monotone"] = _directions(keywords["monotone"])
    return keywords


def _directions(texts: list[str]) -> dict[str, int]:
    """From `age=+1`, or `age=+1,bonus=-1`."""
    pair = r"\s*(.+?)=([+-]?1)(?:,|$)"
    if wrong := [text for text in texts if re.sub(pair, "", text)]:
        raise ParameterError(f"--monotone takes a column, = and +1 or -1, such as age=+1, not {wrong[0]!r}.")
    return {name: int(sign) for text in texts for name, sign in re.findall(pair, text)}
