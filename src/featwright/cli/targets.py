"""The `targets` command."""

import shlex
from typing import Annotated, Any

import typer

from featwright.cli.app import Out, TableArgument, command, option, reading_options


@command(reading_options)
def targets(
    table: TableArgument,
    on: Annotated[list[str], option("COLUMN", "Whose events they are, such as a customer's id. May repeat.")],
    time: Annotated[str, option("COLUMN", "When each event happened.")],
    horizon: Annotated[str, option("LENGTH", "How far each target looks ahead, such as 60d.")],
    every: Annotated[str | None, option("LENGTH", "The distance between cut-offs. [default: the horizon]")] = None,
    total: Annotated[str | None, option("FORMULA", "Add this up. [default: 1 if there is any event, else 0]")] = None,
    where: Annotated[str | None, option("CONDITION", "Only such events count for the target.")] = None,
    name: Annotated[str, option("COLUMN", "The target's name. [default: target]")] = "target",
    until: Annotated[str | None, option("TIME", "The events are complete before this. [default: the last]")] = None,
    new_rows: Annotated[
        bool, typer.Option("--new-rows", help="Write the rows to predict instead: one cut-off, at the events' end.")
    ] = False,
    out: Out = None,
    **reading: Any,
) -> None:
    """Make a training table from events. It says for regular cut-offs whether each key has events after them."""
    from featwright.cli.engines import LocalEngine
    from featwright.tables.reading import read
    from featwright.training.targets import CUTOFF, targets_from_events

    engine = LocalEngine()
    engine.check_out(out, table)
    events = read(table, **reading)
    keys = [part for text in on for part in ([text] if text in events.columns else text.split(","))]
    rows = targets_from_events(
        events, keys, time, horizon, every=every, total=total, where=where, name=name, until=until, new_rows=new_rows
    )
    engine.put_out(rows, out)
    if out is not None and not new_rows:
        options = [
            "--target",
            name,
            "--related",
            table,
            "--time",
            CUTOFF,
            "--entity",
            ",".join(keys),
            "--horizon",
            horizon,
        ]
        print(f"  To train: {shlex.join(['featwright', 'train', out, *options])}")
