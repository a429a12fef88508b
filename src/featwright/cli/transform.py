from typing import Any

from featwright.cli.app import Keep, Out, Saved, Spark, Table, command, reading_options


@command(reading_options)
def transform(
    saved: Saved,
    table: Table,
    out: Out = None,
    keep: Keep = None,
    spark: Spark = None,
    **reading: Any,
) -> None:
    """Make the features for new rows. The file may be larger than memory."""
    from featwright.cli.spark import engine_at
    from featwright.run.run import load_recipe
    from featwright.tables.reading import input_types

    recipe = load_recipe(saved)
    with engine_at(spark) as engine:
        engine.check_out(out, table)
        rows = engine.read(table, reading, {**dict.fromkeys(keep or (), "text"), **input_types(recipe.plan_)})
        engine.put_out(recipe.transform(rows, keep=keep), out)
