from typing import Annotated, Any

import typer

from featwright.cli.app import Saved, command

_LINES = 30  # of the tables, so that they fit one screen
_TITLES = {"trees": "The features for trees", "linear": "The features for linear models and networks"}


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
    from featwright.report.recipe_text import discoveries, explanation, overview
    from featwright.serving.folder import MANIFEST
    from featwright.serving.run import load_recipe
    from featwright.serving.storage import read_recipes, read_report

    folder = Path(saved).expanduser()
    is_run = (folder / MANIFEST).exists()
    recipes: dict[Any, Any] = read_recipes(folder) if is_run else {"trees": load_recipe(saved)}
    if python:
        print(run_code(recipes), end="")
        return
    report = read_report(folder) if is_run and not full else None
    ranked = [] if report is None else report.features.select("recipe", "members", "importance").rows()
    blocks = []
    for kind, recipe in recipes.items():
        if len(recipes) > 1:
            blocks.append(f"===== {_TITLES.get(kind, f'The {kind}'.replace('_', ' '))} =====")
        if not full:
            importance = {name: share for own, members, share in ranked if own == kind for name in members}
            blocks.append(overview(recipe.plan_, importance, _LINES // len(recipes)))
            continue
        blocks.append(explanation(recipe.describe()))
        if len(findings := recipe.findings()):
            blocks.append(discoveries(findings, list_rejected=True))
    if not full:
        has_gains = any(finding.kept for recipe in recipes.values() for finding in recipe.plan_.findings)
        notes = ["Gain is the share of the loss that a discovered feature removed on validation rows."] * has_gains
        blocks.append("\n".join([*notes, "Add --full for every feature's formula, imputation and scaling."]))
    print("\n\n".join(blocks))
