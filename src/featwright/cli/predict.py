from pathlib import Path
from typing import Annotated, Any

import typer

from featwright.cli.app import Keep, Out, Spark, Table, command, option, reading_options
from featwright.errors import FileError, notify


@command(reading_options)
def predict(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder.")],
    table: Table,
    out: Out = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    reasons: Annotated[int, option("N", "Add each row's N main reasons, by source column.")] = 0,
    drift: Annotated[str | None, option("FILE", "Write each column's drift from training, as JSON.")] = None,
    keep: Keep = None,
    spark: Spark = None,
    **reading: Any,
) -> None:
    """Predict new rows: the id column, then the target. The file may be larger than memory."""
    from featwright.cli.engines import engine_at
    from featwright.serving import Run, load
    from featwright.serving.folder import MANIFEST
    from featwright.tables.documents import write_json
    from featwright.tables.writing import check_not_input

    if drift is not None:
        check_not_input(drift, [table, *Path(run).glob("*")])
    if Path(table, MANIFEST).exists():
        raise FileError(f"The run comes first, and then the table: featwright predict {table} {run}")
    loaded = load(run)
    if not isinstance(loaded, Run):
        raise FileError(f"{run} is a recipe, which has no model. Give the run's folder.")
    with engine_at(spark) as engine:
        engine.check_out(out, table)
        rows = engine.read(table, reading | loaded.reading(keep))
        engine.put_out(loaded.predictions(rows, proba=proba, reasons=reasons, keep=keep), out)
        if drift is not None or spark is not None:
            found = loaded.drift(rows)
            if spark is not None and (notice := found.notice("The new rows, or a sample of them,")):
                notify(notice)
            if drift is not None:
                write_json({"columns": found.columns()}, drift)
