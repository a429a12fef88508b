"""The application, and the options that its commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

import featwright
from featwright.errors import ParameterError, no_such_choice

app = typer.Typer(
    help="Find features in a table, train a model on them, and predict new rows.\n\n"
    "Start with: featwright train train.csv --target COLUMN",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


_TABLE = "A CSV, TSV, Excel, Parquet, Arrow or JSON Lines file, a folder of Parquet files, or - for standard input."
TableArgument = Annotated[str, typer.Argument(metavar="TABLE", help=_TABLE)]
Saved = Annotated[str, typer.Argument(metavar="RUN|RECIPE", help="A run's folder, or a recipe's file.")]
Out = Annotated[
    str | None, option("FILE", "A .csv, .tsv, .xlsx, .parquet, .arrow or .jsonl file. [default: print CSV]")
]
TargetOption = Annotated[str, option("COLUMN", "The column to predict.")]
TaskOption = Annotated[str | None, option("NAME", "binary, multiclass or regression. [default: detected]")]
KeepOption = Annotated[list[str] | None, option("COLUMN", "Copy this column to the output. May repeat.")]
Spark = Annotated[
    str | None,
    option("MASTER", "Run on Spark, such as local[*] or spark://host:7077. Tables may then be Parquet URLs."),
]

_COLUMN_TYPES = ("text", "number", "integer", "boolean", "date")


def reading_options(
    separator: Annotated[str | None, option("CHAR", "The separator of a text file. [default: detected]")] = None,
    encoding: Annotated[str | None, option("NAME", "The encoding of a text file. [default: detected]")] = None,
    decimal: Annotated[str | None, option(".|,", "The decimal mark of a text file. [default: detected]")] = None,
    date_order: Annotated[
        str | None, option("dmy|mdy", "Whether 01/02/2020 has the day or the month first. [default: detected]")
    ] = None,
    sheet: Annotated[
        str | None, option("NAME", "The sheet of an Excel workbook. [default: the only one with a table]")
    ] = None,
    range: Annotated[str | None, option("CELLS", "The cells that hold the table, such as B3:F40.")] = None,
    header_row: Annotated[
        int | None, option("N", "The row with the column names, counted from 1. [default: detected]")
    ] = None,
    header: Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether the columns have names. [default: detected]"),
    ] = None,
    skip_footer: Annotated[
        int | None, option("N", "Skip the last N rows that aren't empty; 0 keeps all. [default: detected]")
    ] = None,
    types: Annotated[
        list[str] | None,
        typer.Option(
            "--type",
            metavar="COLUMN=TYPE",
            help=f"Read a column as one of: {', '.join(_COLUMN_TYPES)}. In training, TABLE.COLUMN names a column of a "
            "related table. May repeat.",
        ),
    ] = None,
) -> None:
    """The options of every command that opens a table."""


def command(*shared: Callable[..., None]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds a command. The parameters of the `shared` functions follow its own, and reach it as keywords."""

    def add(function: Any) -> Any:
        parameters = [p for source in (function, *shared) for p in inspect.signature(source).parameters.values()]
        run: Any = functools.wraps(function)(lambda **arguments: function(**_with_parsed_types(arguments)))
        run.__signature__ = inspect.Signature([p for p in parameters if p.kind != p.VAR_KEYWORD])
        return app.command(short_help=function.__doc__.partition(". ")[0].rstrip(".") + ".")(run)

    return add


def given(context: typer.Context) -> dict[str, Any]:
    """The command's arguments that have a value."""
    return {name: value for name, value in _with_parsed_types(context.params).items() if value not in (None, (), [])}


def _with_parsed_types(arguments: dict[str, Any]) -> dict[str, Any]:
    """`--type zip=text` becomes `types={"zip": "text"}`."""
    types = {}
    for text in arguments.get("types") or ():
        name, _, type_ = text.rpartition("=")
        if not name:
            raise ParameterError(f"--type takes a column, = and a type, such as zip=text, not {text!r}.")
        if type_ not in _COLUMN_TYPES:
            raise no_such_choice(f"The type of {name!r}", type_, _COLUMN_TYPES)
        types[name] = type_
    return arguments | {"types": types} if types else arguments


def _version(asked: bool) -> None:
    if asked:
        print(f"featwright {featwright.__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass
