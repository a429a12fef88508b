import shlex
from typing import Annotated

import typer

from featwright.cli.app import (
    DateOrder,
    Decimal,
    Discover,
    Drop,
    Effort,
    Encoding,
    Group,
    Id,
    MaxFeatures,
    MaxRows,
    Metric,
    OwnSteps,
    Seed,
    Separator,
    Sheet,
    Spark,
    Table,
    Target,
    Task,
    Time,
    TimeLimit,
    Use,
    app,
    given,
    option,
)
from featwright.errors import FileError


@app.command()
def features(
    context: typer.Context,
    table: Table,
    target: Target,
    out: Annotated[str, option("FILE", "Where to save the recipe. [default: recipe.json]")] = "recipe.json",
    model: Annotated[str, option("KIND", "What the features are for: trees or linear. [default: trees]")] = "trees",
    task: Task = None,
    metric: Metric = None,
    id: Id = None,
    use: Use = None,
    drop: Drop = None,
    group: Group = None,
    time: Time = None,
    recipe: OwnSteps = None,
    discover: Discover = True,
    effort: Effort = None,
    time_limit: TimeLimit = None,
    max_features: MaxFeatures = None,
    max_rows: MaxRows = None,
    seed: Seed = 0,
    spark: Spark = None,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
) -> None:
    """Find features, and save them as a recipe."""
    from featwright.cli.spark import engine_at
    from featwright.report.summary import discoveries
    from featwright.run.training import find_features
    from featwright.tables.reading import OPTIONS
    from featwright.tables.writing import check_not_input

    check_not_input(out, [table, recipe])
    if not out.lower().endswith(".json"):
        raise FileError(f"A recipe is saved as JSON, so its name must end in .json, not {out!r}.")
    keywords = {name: value for name, value in given(context).items() if name not in ("out", "spark")}
    with engine_at(spark) as engine:
        engine.check_out(None, table)
        if spark is not None:
            keywords["table"] = engine.read(table, {name: context.params[name] for name in OPTIONS})
        found = find_features(**keywords)
    found.save(out)
    print(f"{discoveries(found.findings(), turned_down=False)}\n\nThe recipe is saved in {out}.")
    print(f"  To see each feature:     featwright explain {shlex.quote(out)}")
    print(f"  To make them for a file: featwright transform {shlex.quote(out)} new.csv --out features.parquet")
