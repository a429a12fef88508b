import contextlib
import os
import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any
import typer
import featwright
from featwright.errors import FileError
from featwright.cli.app import app, option, given, Table, Saved, Out, Separator, Encoding, Decimal, Target, Task, Metric, Id, Use, Drop, Group, Time, OwnSteps, Discover, Effort, TimeLimit, MaxFeatures, Seed
from featwright.cli.output import check_out, put_out

@app.command()
def explain(saved: Saved) -> None:
    """Show each feature's meaning, formula, sources and gain."""
    from featwright.report.summary import discoveries, explanation
    from featwright.run.run import load_recipe

    recipe = load_recipe(saved)
    print(explanation(recipe.describe()))
    if len(findings := recipe.findings()):
        print(f"\n{discoveries(findings, turned_down=True)}")


