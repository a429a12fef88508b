import shlex
from typing import Annotated, Any

import typer

from featwright.cli.app import Out, TableArgument, command, option, reading_options


@command(reading_options)
def targets(
    table: TableArgument,
    on: Annotated[list[str], option("COLUMN", "The key, such as a customer id. May repeat.")],
    time: Annotated[str, option("COLUMN", "The column with each event's time.")],
    horizon: Annotated[str, option("LENGTH", "How far each target looks ahead, such as 60d.")],
    every: Annotated[str | None, option("LENGTH", "The time between cutoffs. [default: the horizon]")] = None,
    total: Annotated[
        str | None,
        option("FORMULA", "Make the target the sum of this column or formula. [default: 1 if there is any event]"),
    ] = None,
    where: Annotated[str | None, option("CONDITION", "Count only the events that meet this condition.")] = None,
    name: Annotated[str, option("COLUMN", "The target's name. [default: target]")] = "target",
    until: Annotated[
        str | None, option("TIME", "The time up to which the log is complete. [default: its last event]")
    ] = None,
    new_rows: Annotated[
        bool, typer.Option("--new-rows", help="Write the rows to predict instead: each key at the end of the log.")
    ] = False,
    out: Out = None,
    **reading: Any,
) -> None:
    """Build a training table from an event log. It has one row per key and cutoff time.

    Its target says what happened within the horizon after that time.
    """
    from featwright.cli.engines import LocalEngine
    from featwright.history.inference import table_name
    from featwright.tables.reading import read
    from featwright.training.targets import CUTOFF, targets_from_events

    engine = LocalEngine()
    engine.check_output(out, table)
    events = read(table, **reading)
    keys = [part for text in on for part in ([text] if text in events.columns else text.split(","))]
    rows = targets_from_events(
        events, keys, time, horizon, every=every, total=total, where=where, name=name, until=until, new_rows=new_rows
    )
    engine.write(rows, out)
    if out is not None and not new_rows:
        train = ["featwright", "train", out, "--target", name, "--related", table, "--time", CUTOFF]
        train += ["--entity", ",".join(keys), "--horizon", horizon]
        for column, type_ in (reading["types"] or {}).items():
            train += ["--type", f"{table_name(table)}.{column}={type_}"] + ["--type", f"{column}={type_}"] * (
                column in keys
            )
        print(f"  To train: {shlex.join(train)}")
