from featwright.cli.app import Saved, app


@app.command()
def explain(saved: Saved) -> None:
    """Show each feature's meaning, formula, sources and gain."""
    from featwright.report.summary import discoveries, explanation
    from featwright.run.run import load_recipe

    recipe = load_recipe(saved)
    print(explanation(recipe.describe()))
    if len(findings := recipe.findings()):
        print(f"\n{discoveries(findings, turned_down=True)}")
