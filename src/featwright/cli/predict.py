from pathlib import Path
from typing import Annotated

import typer

from featwright.cli.app import DateOrder, Decimal, Encoding, Out, Separator, Sheet, Table, app, given, option
from featwright.cli.output import check_out, put_out
from featwright.errors import FileError


@app.command()
def predict(
    context: typer.Context,
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder.")],
    table: Table,
    out: Out = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    reasons: Annotated[int, option("N", "Add each row's N main reasons, by source column.")] = 0,
    drift: Annotated[str | None, option("FILE", "Write each column's drift from training, as JSON.")] = None,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
) -> None:
    """Predict new rows: the id column, then the target."""
    from featwright.run import Run, load
    from featwright.tables.documents import write_json
    from featwright.tables.reading import OPTIONS
    from featwright.tables.writing import check_not_input

    check_out(out, table)
    if drift is not None:
        check_not_input(drift, [table, *Path(run).glob("*")])
    loaded = load(run)
    if not isinstance(loaded, Run):
        raise FileError(f"{run} is a recipe, which has no model. Give the run's folder.")
    reading = {name: value for name, value in given(context).items() if name in OPTIONS}
    predictions = loaded.predictions(table, proba=proba, reasons=reasons, **reading)
    if drift is not None:
        write_json({"columns": loaded.drift(table, **reading).columns()}, drift)
    put_out(predictions, out)
