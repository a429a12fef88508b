from typing import Annotated, Any

import typer

from featwright.cli.app import Saved, command


@command()
def explain(
    saved: Saved,
    python: Annotated[bool, typer.Option("--python", help="Print the recipe as Python, to copy and edit.")] = False,
) -> None:
    """Show each feature's meaning, formula, sources and gain."""
    from pathlib import Path

    from featwright.report.python import run_code
    from featwright.report.recipe_text import discoveries, explanation
    from featwright.serving.folder import MANIFEST
    from featwright.serving.run import load_recipe
    from featwright.serving.storage import read_recipes

    folder = Path(saved).expanduser()
    recipes: dict[Any, Any] = read_recipes(folder) if (folder / MANIFEST).exists() else {"trees": load_recipe(saved)}
    if python:
        print(run_code(recipes), end="")
        return
    blocks = []
    for kind, recipe in recipes.items():
        if len(recipes) > 1:
            blocks.append(
                f"===== The features for {'trees' if kind == 'trees' else 'linear models and networks'} ====="
            )
        blocks.append(explanation(recipe.describe()))
        if len(findings := recipe.findings()):
            blocks.append(discoveries(findings, turned_down=True))
    print("\n\n".join(blocks))
