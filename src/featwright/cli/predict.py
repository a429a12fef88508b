from typing import Annotated

import typer

import featwright
from featwright.cli.app import Decimal, Encoding, Out, Separator, Table, app
from featwright.cli.output import check_out, put_out
from featwright.errors import FileError


@app.command()
def predict(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder.")],
    table: Table,
    out: Out = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Predict new rows: the id column, then the target."""
    check_out(out, table)
    loaded = featwright.load(run)
    if not isinstance(loaded, featwright.Run):
        raise FileError(f"{run} is a recipe, which has no model. Give the run's folder.")
    put_out(loaded.predictions(table, proba=proba, separator=separator, encoding=encoding, decimal=decimal), out)
