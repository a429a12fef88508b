import typer

from featwright.cli.app import DateOrder, Decimal, Encoding, Out, Saved, Separator, Sheet, Table, app
from featwright.cli.output import check_out, put_out


@app.command()
def transform(
    context: typer.Context,
    saved: Saved,
    table: Table,
    out: Out = None,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: Sheet = None,
) -> None:
    """Make the features for new rows. The file may be larger than memory."""
    from featwright.run.run import load_recipe
    from featwright.tables.reading import OPTIONS, input_types, scan

    check_out(out, table)
    recipe = load_recipe(saved)
    rows = scan(table, types=input_types(recipe.plan_), **{name: context.params[name] for name in OPTIONS})
    put_out(recipe.transform(rows), out)
