"""The application, and the options that its commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

import featwright

app = typer.Typer(
    help="From a raw table to leak-free, explained features, a model, an honest score and predictions.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


_TABLE = "A CSV, TSV, Excel, Parquet, Arrow or JSON Lines file, a folder of Parquet files, or - for standard input."
Table = Annotated[str, typer.Argument(metavar="TABLE", help=_TABLE)]
Saved = Annotated[str, typer.Argument(metavar="RUN|RECIPE", help="A run's folder, or a recipe's file.")]
Out = Annotated[
    str | None, option("FILE", "A .csv, .tsv, .xlsx, .parquet, .arrow or .jsonl file. [default: print CSV]")
]
Target = Annotated[str, option("COLUMN", "The column to predict.")]
Task = Annotated[str | None, option("NAME", "binary, multiclass or regression. [default: found]")]
Keep = Annotated[list[str] | None, option("COLUMN", "Copy this column to the output too. Repeat it for more.")]
Spark = Annotated[
    str | None, option("MASTER", "Work on Spark, as in local[*] or spark://host:7077. Tables may then be Parquet URLs.")
]


def reading_options(
    separator: Annotated[str | None, option("CHAR", "The separator of a text file. [default: found]")] = None,
    encoding: Annotated[str | None, option("NAME", "The encoding of a text file. [default: found]")] = None,
    decimal: Annotated[str | None, option(".|,", "The decimal mark of a text file. [default: found]")] = None,
    date_order: Annotated[
        str | None, option("dmy|mdy", "Whether 01/02/2020 has the day or the month first. [default: found]")
    ] = None,
    sheet: Annotated[
        str | None, option("NAME", "The sheet of an Excel workbook. [default: the only one with a table]")
    ] = None,
) -> None:
    """For every command that opens a table."""


def learning_options(
    task: Task = None,
    metric: Annotated[str | None, option("NAME", "What to improve. [default: log_loss or rmse]")] = None,
    id: Annotated[str | None, option("COLUMN", "The column that names each row. [default: found]")] = None,
    use: Annotated[list[str] | None, option("COLUMNS", "Learn from these columns only: a,b,c.")] = None,
    drop: Annotated[list[str] | None, option("COLUMNS", "Leave these columns out.")] = None,
    group: Annotated[list[str] | None, option("COLUMNS", "Keep each group, such as a person, in one fold.")] = None,
    time: Annotated[list[str] | None, option("COLUMNS", "Learn only from earlier rows.")] = None,
    recipe: Annotated[str | None, option("FILE", "Your own steps, which run first: .toml, or a saved recipe.")] = None,
    discover: Annotated[bool, typer.Option(help="Search for new features, or only make the columns usable.")] = True,
    effort: Annotated[str | None, option("LEVEL", "quick, normal or thorough. [default: normal]")] = None,
    time_limit: Annotated[
        float | None, option("SECONDS", "Wrap up after about this long, with the best so far.")
    ] = None,
    max_features: Annotated[
        int | None, option("N", "The most columns to add. [default: 50 for trees, 200 for linear]")
    ] = None,
    max_rows: Annotated[
        int | None, option("N", "Learn from a sample of so many rows at most. [default: by the effort]")
    ] = None,
    seed: Annotated[int, option("N", "Settles everything random. [default: 0]")] = 0,
    spark: Spark = None,
) -> None:
    """For the commands that search for features."""


def command(*shared: Callable[..., None]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds a command. The parameters of the `shared` functions follow its own, and reach it as keywords."""

    def add(function: Any) -> Any:
        parameters = [p for source in (function, *shared) for p in inspect.signature(source).parameters.values()]
        function.__signature__ = inspect.Signature([p for p in parameters if p.kind != p.VAR_KEYWORD])
        return app.command(short_help=function.__doc__.partition(". ")[0].rstrip(".") + ".")(function)

    return add


def given(context: typer.Context) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if value not in (None, (), [])}


def _version(asked: bool) -> None:
    if asked:
        print(f"featwright {featwright.__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass
