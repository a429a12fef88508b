"""A command's result, into a file or onto standard output."""

import contextlib
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING

from featwright.errors import counted

if TYPE_CHECKING:
    import polars as pl

    from featwright.tables.writing import PathLike


def check_output(out: str | None, *inputs: "PathLike | None", other_outputs: Iterable[str | None] = ()) -> None:
    """Refuse, before any work, a table's path that has no known format, and any output that can't be written."""
    from featwright.tables.writing import check_outputs, table_format

    if out is not None and out != "-":
        table_format(out)
    check_outputs([out, *other_outputs], inputs)


def write_output(table: "pl.DataFrame | pl.LazyFrame", out: str | None) -> None:
    """Write a table to a file, or as CSV to standard output."""
    from featwright.tables.writing import sink, write

    if out is None or out == "-":
        with _standard_output() as stream:
            sink(table, stream, ".csv", "standard output")
    else:
        print(f"Wrote {counted(write(table, out), 'row')} to {out}.", file=sys.stderr)


def write_text(text: str, out: str | None) -> None:
    """Write text to a file or to standard output, in UTF-8 whatever the terminal's encoding is."""
    from featwright.tables.writing import replacing

    if out is None or out == "-":
        with _standard_output() as stream:
            stream.write(text.encode())
    else:
        with replacing(out) as scratch:
            scratch.write_bytes(text.encode())
        print(f"Wrote {out}.", file=sys.stderr)


@contextlib.contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    """If it is redirected to an empty file and the block fails, that file is left empty, not half written."""
    from featwright.tables.writing import writing_to

    if not hasattr(sys.stdout, "buffer"):  # as in a notebook, which takes only text
        yield (held := io.BytesIO())
        sys.stdout.write(held.getvalue().decode())
        return
    with writing_to("standard output"):
        sys.stdout.flush()
        was_empty_file = False
        with contextlib.suppress(io.UnsupportedOperation):  # a caller may have put an object of its own there
            status = os.fstat(sys.stdout.fileno())
            was_empty_file = stat.S_ISREG(status.st_mode) and not status.st_size
        try:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        except BaseException:
            if was_empty_file:
                os.ftruncate(sys.stdout.fileno(), 0)
                discard_standard_output()
            raise


def discard_standard_output() -> None:
    """What is still buffered must not be written when Python exits, which would also print a second error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
