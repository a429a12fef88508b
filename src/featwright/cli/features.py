import shlex
from typing import Annotated, Any

import typer

from featwright.cli.app import TableArgument, TargetOption, command, option, reading_options
from featwright.cli.learning import learning_options, training_keywords
from featwright.cli.related import example_options, input_paths, with_related_tables
from featwright.errors import FileError


@command(learning_options, reading_options)
def features(
    context: typer.Context,
    table: TableArgument,
    target: TargetOption,
    out: Annotated[str, option("FILE", "Where to save the recipe. [default: recipe.json]")] = "recipe.json",
    model: Annotated[
        str, option("KIND", "The kind of model that will use the features: trees or linear. [default: trees]")
    ] = "trees",
    training_out: Annotated[
        str | None, option("FILE", "Also write this table's out-of-fold features, to train your own model on.")
    ] = None,
    **shared: Any,
) -> None:
    """Find features, and save them as a recipe."""
    from featwright.cli.engines import engine_at
    from featwright.plan.history import event_inputs
    from featwright.report.recipe_text import discoveries
    from featwright.tables.reading import OPTIONS
    from featwright.training.feature_search import find_features

    if not out.lower().endswith(".json"):
        raise FileError(f"A recipe is saved as JSON, so its name must end in .json, not {out!r}.")
    keywords = training_keywords(context, "table", "target", "model", "out", "training_out", "spark")
    with engine_at(shared["spark"]) as engine:
        engine.check_output(training_out, table, shared["recipe"], *input_paths(shared["related"]), other_outputs=[out])
        keywords = with_related_tables(keywords, engine)
        reading = {name: keywords.get(name) for name in (*OPTIONS, "types")}
        rows = table if shared["spark"] is None else engine.read(table, reading)
        found = find_features(rows, target, model, keywords)  # type: ignore[arg-type]
        if training_out is not None:
            engine.write(found.training_features(), training_out)
    found.recipe.save(out)
    print(f"{discoveries(found.recipe.findings(), list_rejected=False)}\n\nThe recipe is saved in {out}.")
    print(f"  To see each feature:       featwright explain {shlex.quote(out)}")
    related = example_options(event_inputs(found.recipe.plan_.attached))
    print(
        f"  To make them for new rows: featwright transform {shlex.quote(out)} new.csv{related} --out features.parquet"
    )
    if training_out is None:
        print("  For the training rows:     add --training-out FILE, as transform would leak their own targets")
