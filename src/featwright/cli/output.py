"""A command's table, into a file or onto standard output."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def check_out(out: str | None, table: str) -> None:
    from featwright.tables.writing import check_output

    if out not in (None, "-"):
        check_output(out, [table])


def put_out(table: "pl.DataFrame", out: str | None) -> None:
    from featwright.tables.writing import write

    if out is None or out == "-":
        sys.stdout.buffer.write(table.write_csv().encode())
    else:
        write(table, out)
        print(f"Wrote {len(table):,} row{'s' * (len(table) != 1)} to {out}.", file=sys.stderr)
