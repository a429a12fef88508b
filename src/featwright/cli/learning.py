"""The options that `train` and `features` share."""

import re
from typing import Annotated, Any

import typer

from featwright.cli.app import Spark, TaskOption, given, option
from featwright.errors import ParameterError

_METRICS = (
    "log_loss, accuracy, roc_auc, average_precision, mcc, f1, precision or recall for classes; "
    "rmse, mae, r2, rmsle, poisson, gamma, tweedie:POWER or quantile:LEVEL for regression"
)


def learning_options(
    task: TaskOption = None,
    metric: Annotated[
        str | None,
        option("NAME", f"The metric to optimise: {_METRICS}. [default: log_loss or rmse]"),
    ] = None,
    weight: Annotated[str | None, option("COLUMN", "The sample weights, for training and scoring.")] = None,
    exposure: Annotated[
        str | None, option("COLUMN", "A column that the target is proportional to, such as years of cover.")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        option("COLUMN=+1|-1", "Constrain the prediction to rise (+1) or fall (-1) with a column. May repeat."),
    ] = None,
    id: Annotated[
        str | None, option("COLUMN", "The id column: copied to predictions, never a feature. [default: detected]")
    ] = None,
    use: Annotated[list[str] | None, option("COLUMNS", "Use only these columns as inputs: a,b,c.")] = None,
    drop: Annotated[list[str] | None, option("COLUMNS", "Don't use these columns as inputs: a,b,c.")] = None,
    group: Annotated[
        list[str] | None,
        option("COLUMNS", "Keep rows with the same value, such as one person's, in one fold. [default: detected]"),
    ] = None,
    no_group: Annotated[
        bool, typer.Option("--no-group", help="Treat rows as independent, and skip group detection.")
    ] = False,
    time: Annotated[
        list[str] | None, option("COLUMNS", "Validate forward in time by these columns. [default: detected]")
    ] = None,
    no_time: Annotated[
        bool, typer.Option("--no-time", help="Ignore the order of rows, and skip time detection.")
    ] = False,
    related: Annotated[
        list[str] | None,
        option(
            "[NAME=]FILE", "A table to make features from, such as orders, or a TOML file of such tables. May repeat."
        ),
    ] = None,
    entity: Annotated[
        list[str] | None,
        option("COLUMNS", "The columns that identify each time series, such as store,item. Adds lag features."),
    ] = None,
    horizon: Annotated[
        str | None,
        option("LENGTH", "How far ahead you predict, such as 28d or 6mo. Adds lag features. [default: inferred]"),
    ] = None,
    recipe: Annotated[
        str | None,
        option("FILE", "Your own steps, run before discovery: a TOML file, a saved recipe or a run's folder."),
    ] = None,
    discover: Annotated[bool, typer.Option(help="Search for new features, or only preprocess the columns.")] = True,
    effort: Annotated[
        str | None, option("LEVEL", "How many features and models to try: quick, normal or thorough. [default: normal]")
    ] = None,
    time_limit: Annotated[
        float | None, option("SECONDS", "Stop after about this long, with the best result so far.")
    ] = None,
    max_features: Annotated[
        int | None, option("N", "The maximum number of features to add. [default: 50 for trees, 200 for linear]")
    ] = None,
    max_rows: Annotated[
        int | None, option("N", "Train on a sample of at most N rows. [default: depends on --effort]")
    ] = None,
    seed: Annotated[int, option("N", "The random seed. [default: 0]")] = 0,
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
