from typing import Annotated, Any

import typer

from featwright.cli.app import Saved, command


@command()
def explain(
    saved: Saved,
    full: Annotated[
        bool,
        typer.Option("--full", help="Show every feature's formula, imputation and scaling, and what was rejected."),
    ] = False,
    python: Annotated[bool, typer.Option("--python", help="Print the recipe as Python, to copy and edit.")] = False,
) -> None:
    """Show the most important features, each with its meaning."""
    from pathlib import Path

    from featwright.report.python import run_code
    from featwright.serving.explanation import explain_features
    from featwright.serving.folder import MANIFEST
    from featwright.serving.run import load_recipe
    from featwright.serving.storage import read_recipes, read_report

    folder = Path(saved).expanduser()
    is_run = (folder / MANIFEST).exists()
    recipes: dict[Any, Any] = read_recipes(folder) if is_run else {"trees": load_recipe(saved)}
    if python:
        print(run_code(recipes), end="")
        return
    print(explain_features(recipes, read_report(folder) if is_run and not full else None, full))
    if not full:
        print("\nAdd --full for every feature's formula, imputation and scaling.")
