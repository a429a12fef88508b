from pathlib import Path
from typing import Annotated, Any

import typer

from featwright.cli.app import Saved, command, option
from featwright.cli.output import write_text
from featwright.errors import ParameterError


def _pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    if wrong := [text for text in given or () if "=" not in text]:
        raise ParameterError(f"{flag} takes a name, = and a value, not {wrong[0]!r}.")
    return {column: value for column, _, value in (text.rpartition("=") for text in given or ())}


@command()
def sql(
    saved: Saved,
    table: Annotated[str, option("NAME", "The raw table or view in the database: sales, or shop.sales.")],
    dialect: Annotated[str, option("NAME", "duckdb, postgres or spark. [default: duckdb]")] = "duckdb",
    out: Annotated[str | None, option("FILE", "A file for the SQL. [default: print it]")] = None,
    predict: Annotated[
        bool, typer.Option("--predict", help="Select the model's prediction instead of the features.")
    ] = False,
    proba: Annotated[bool, typer.Option("--proba", help="With --predict, add each class's probability.")] = False,
    interval: Annotated[
        float | None, option("LEVEL", "With --predict, add a prediction interval with this coverage, such as 0.9.")
    ] = None,
    id: Annotated[bool, typer.Option(help="With --predict, copy the id column to the output.")] = True,
    keep: Annotated[list[str] | None, option("COLUMN", "Copy this column to the output. May repeat.")] = None,
    typed: Annotated[
        bool, typer.Option("--typed", help="Assume the column types of training, for a shorter query.")
    ] = False,
    column: Annotated[list[str] | None, option("OLD=NEW", "The database's name for a column. May repeat.")] = None,
    related: Annotated[
        list[str] | None, option("NAME=TABLE", "The database's name for a related table. May repeat.")
    ] = None,
    ordered: Annotated[bool, typer.Option(help="Keep the table's order of rows, at the cost of a sort.")] = True,
    tables_over: Annotated[
        int | None, option("ROWS", "Put lookups with more rows than this in separate tables.")
    ] = None,
    table_prefix: Annotated[
        str, option("NAME", "The prefix of those tables' names. [default: featwright]")
    ] = "featwright",
) -> None:
    """Export the features or the predictions as one SQL query."""
    from featwright.serving.run import Run, load, load_recipe
    from featwright.tables.writing import check_outputs

    source = Path(saved).expanduser()
    check_outputs([out], [source, *(file for file in source.glob("*") if file.suffix != ".sql")])
    options: dict[str, Any] = {
        "ordered": ordered,
        "types": "training" if typed else None,
        "columns": _pairs("--column", column),
        "related": _pairs("--related", related),
        "tables_over": tables_over,
        "table_prefix": table_prefix,
    }
    if predict:
        if not isinstance(run := load(saved), Run):
            raise ParameterError(f"--predict needs a run's folder, and {saved} is a recipe, which has no model.")
        ids = [run.id] if id and run.id else []
        script: str = run.to_sql(table, dialect, proba=proba, interval=interval, keep=[*ids, *(keep or ())], **options)
    elif proba or interval is not None:
        raise ParameterError(f"--{'proba' if proba else 'interval'} goes with --predict.")
    else:
        script = load_recipe(saved).to_sql(table, dialect, keep=keep or (), **options)
    write_text(f"{script};\n", out)
