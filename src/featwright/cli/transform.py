from typing import Any

import featwright
from featwright.cli.app import Decimal, Encoding, Out, Saved, Separator, Table, app
from featwright.cli.output import check_out, put_out


@app.command()
def transform(
    saved: Saved,
    table: Table,
    out: Out = None,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Make the features for new rows."""
    from featwright.run.run import input_types, load_recipe

    check_out(out, table)
    recipe = load_recipe(saved)
    reading: dict[str, Any] = {"separator": separator, "encoding": encoding, "decimal": decimal}
    put_out(recipe.transform(featwright.read(table, types=input_types(recipe), **reading)), out)
