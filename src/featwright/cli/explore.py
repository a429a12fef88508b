from typing import Annotated, Any

import typer

import featwright
from featwright.cli.app import TableArgument, TaskOption, command, given, option, reading_options


@command(reading_options)
def explore(
    context: typer.Context,
    table: TableArgument,
    target: Annotated[str | None, option("COLUMN", "The column to predict. The others are plotted against it.")] = None,
    test: Annotated[str | None, option("FILE", "Test rows, to check for drift.")] = None,
    out: Annotated[str, option("FILE", "A page (.html) or its data (.json). [default: explore.html]")] = "explore.html",
    recipe: Annotated[str | None, option("RUN|RECIPE", "Show columns before and after these steps.")] = None,
    task: TaskOption = None,
    positive: Annotated[str | None, option("LABEL", "The class of a binary target whose rate is shown.")] = None,
    title: Annotated[str | None, option("TEXT", "The page's heading. [default: the file's name]")] = None,
    **_: Any,
) -> None:
    """Write an HTML page of findings and charts about a table."""
    from featwright.report.results import Exploration
    from featwright.report.wording import printable

    Exploration.check_output(out, [table, test, recipe])
    keywords = {name: value for name, value in given(context).items() if name != "out"}
    found = featwright.explore(**keywords)
    found.save(out)
    print(f"{found}\n\nThe full report is in {printable(out)}.")
