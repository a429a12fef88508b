import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from featwright.cli.app import KeepOption, Out, Spark, TableArgument, command, option, reading_options
from featwright.cli.related import RelatedOption, input_paths, tables_for
from featwright.errors import FileError, notify


@command(reading_options)
def predict(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder.")],
    table: TableArgument,
    out: Out = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None, option("LEVEL", "Add a prediction interval with this coverage, such as 0.9.")
    ] = None,
    reasons: Annotated[int, option("N", "Add the N input columns that moved each prediction most.")] = 0,
    drift: Annotated[str | None, option("FILE", "Write each column's drift from training, as JSON.")] = None,
    keep: KeepOption = None,
    related: RelatedOption = None,
    spark: Spark = None,
    **reading: Any,
) -> None:
    """Predict new rows with a trained run. The file may be larger than memory."""
    from featwright.cli.engines import engine_at
    from featwright.serving import Run, load
    from featwright.serving.folder import MANIFEST, PREDICTIONS, run_file_names
    from featwright.tables.documents import write_json

    if Path(table, MANIFEST).exists():
        raise FileError(f"The run comes first, and then the table: featwright predict {table} {run}")
    with engine_at(spark) as engine:
        folder = Path(run).expanduser()
        inputs = [folder / name for name in run_file_names(folder) if name != PREDICTIONS]
        engine.check_output(out, table, *inputs, *input_paths(related), other_outputs=[drift])
        loaded = load(run)
        if not isinstance(loaded, Run):
            raise FileError(f"{run} is a recipe, which has no model. Give the run's folder.")
        loaded = loaded.with_related(tables_for(related, loaded.recipes.values(), engine))
        rows = engine.read(table, reading | loaded.reading(keep))
        engine.write(loaded.predictions(rows, proba=proba, interval=interval, reasons=reasons, keep=keep), out)
        if reasons and loaded.task == "binary":
            positive = loaded.target.spellings[loaded.target.positive]
            print(f"The reasons are changes in the probability of {loaded.target.name} = {positive}.", file=sys.stderr)
        if drift is not None or spark is not None:
            found = loaded.drift(rows)
            if spark is not None and (notice := found.notice("The new rows, or a sample of them,")):
                notify(notice)
            if drift is not None:
                write_json({"columns": found.columns(), "stale_tables": found.stale_tables()}, drift)
