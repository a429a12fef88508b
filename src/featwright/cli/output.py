"""A command's table, into a file or onto standard output."""

import sys
from typing import TYPE_CHECKING

from featwright.errors import counted

if TYPE_CHECKING:
    import polars as pl


def check_out(out: str | None, *inputs: str) -> None:
    from featwright.tables.writing import check_output

    if out not in (None, "-"):
        check_output(out, inputs)


def put_out(table: "pl.DataFrame | pl.LazyFrame", out: str | None) -> None:
    from featwright.tables.writing import sink, write, writing_to

    if out is None or out == "-":
        sys.stdout.flush()
        with writing_to("the table"):
            sink(table, sys.stdout.buffer, ".csv", "the table")
    else:
        print(f"Wrote {counted(write(table, out), 'row')} to {out}.", file=sys.stderr)
