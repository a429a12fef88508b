import typer

from featwright.cli.app import DateOrder, Decimal, Encoding, Keep, Out, Saved, Separator, Sheet, Spark, Table, app


@app.command()
def transform(
    context: typer.Context,
    saved: Saved,
    table: Table,
    out: Out = None,
    keep: Keep = None,
    spark: Spark = None,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
) -> None:
    """Make the features for new rows. The file may be larger than memory."""
    from featwright.cli.spark import engine_at
    from featwright.run.run import load_recipe
    from featwright.tables.reading import OPTIONS, input_types

    recipe, reading = load_recipe(saved), {name: context.params[name] for name in OPTIONS}
    with engine_at(spark) as engine:
        engine.check_out(out, table)
        rows = engine.read(table, reading, {**dict.fromkeys(keep or (), "text"), **input_types(recipe.plan_)})
        engine.put_out(recipe.transform(rows, keep=keep), out)
