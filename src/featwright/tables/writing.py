"""Output files: checked before the work starts, and written whole or not at all."""

from __future__ import annotations

import contextlib
import contextvars
import errno
import functools
import os
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import polars as pl

from featwright.errors import FileError, first_line, listed, notify
from featwright.expr.types import type_of_dtype
from featwright.tables.formula_text import guarded
from featwright.tables.frames import index_names, to_frame, with_index
from featwright.tables.workbook_writing import write_workbook
from featwright.tables.workbooks import duration_text

PathLike = str | os.PathLike[str]

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_WRITE_PERMISSIONS = 0o222  # checked by hand, as the superuser may write without them


@contextlib.contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    """Report the system's errors as a `FileError` that names the path."""
    try:
        yield
    except OSError as error:
        if "Broken pipe" in str(error):  # Polars gives it no type of its own
            raise BrokenPipeError from None
        reason = error.strerror or str(error).partition(" (os error")[0]
        raise FileError(f"Can't write {path}: {reason}.") from None


def scratch_beside(path: Path) -> Path:
    """A new name on the same file system, so that a rename can put it in place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch file that takes the path's place if the block ends well."""
    with writing_to(path):
        target = _writable_file(path)
        scratch = scratch_beside(target)
        try:
            if target.exists():  # a private file stays private, also while it is being written
                scratch.touch(0o600)
                shutil.copymode(target, scratch)
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse output files that can't be written, that are inputs, or that are the same file.

    Call it before any work, with every file that will be written. None and `-` (standard output) are skipped.
    """
    inputs = list(inputs)
    paths = [path for path in outputs if path is not None and path != "-"]
    for position, path in enumerate(paths):
        check_not_input(path, inputs)
        with writing_to(path):
            target = _writable_file(path)
            check_can_create(target.parent)
            if any(_same_file(target, Path(other).expanduser()) for other in paths[:position]):
                raise FileError(f"Two outputs would both be written to {path}. Give each a file of its own.")


def check_can_create(folder: Path) -> None:
    """Raise `OSError` unless files can be created in the folder, or the folder itself where it is missing."""
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not existing.stat().st_mode & _WRITE_PERMISSIONS:
        raise PermissionError(errno.EACCES, f"{existing} is read-only")
    tempfile.TemporaryFile(dir=existing).close()  # permissions alone don't show a read-only disk


def _writable_file(path: PathLike) -> Path:
    """The path with its links resolved. A rename would replace a read-only file too, so that is checked here."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise FileError(f"Can't write {path}: it is a folder, a pipe or a device.")
    if target.exists() and not (target.stat().st_mode & _WRITE_PERMISSIONS and os.access(target, os.W_OK)):
        raise FileError(f"Can't write {path}: it is read-only.")
    return target


def _same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def check_not_input(path: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """An input may be a folder of Parquet files, or `-` for standard input, which may be redirected from a file."""
    target = Path(path).expanduser()
    with writing_to(path):
        for given in filter(None, inputs):
            source = Path("/dev/stdin" if given == "-" else given).expanduser()
            if source.exists() and _same_file(target, source):
                raise FileError(f"{path} is an input, and would be overwritten. Choose another output.")
            inside = source.is_dir() and target.resolve().is_relative_to(source.resolve())
            if inside and target.suffix == ".parquet" and any(source.rglob("*.parquet")):
                raise FileError(f"{path} would become part of the input {given}. Choose another output.")


def table_format(path: PathLike) -> str:
    """The ending of a file's name, which must be that of a format that tables are written in."""
    for ending in _SINKS:
        if os.fspath(path).lower().endswith(ending):
            return ending
    raise FileError(f"Can't tell a format from the name {os.fspath(path)!r}. Known are {listed(_SINKS, 10)}.")


def write(table: Any, path: PathLike) -> int:
    """Write a table to a file, in the format that the file's name ends in.

    The file is written whole or not at all. An existing file is replaced and keeps its permissions, and missing
    folders are created. In CSV, text that a spreadsheet would run as a formula is written after an apostrophe,
    which `read` removes.

    Parameters
    ----------
    table : DataFrame, LazyFrame, Arrow table, dict of columns or 2-D array
        A Polars LazyFrame is streamed, so it may be larger than memory. A pandas index is written if it has a name.
    path : str or path
        Ends in `.csv`, `.csv.gz`, `.tsv`, `.xlsx`, `.parquet`, `.arrow` or `.jsonl`.

    Returns
    -------
    int
        The number of rows written.

    Examples
    --------
    >>> fw.write(pl.DataFrame({"zip": ["00501", "90210"], "price": [1.5, None]}), "prices.csv")
    2
    >>> fw.read("prices.csv").rows()
    [('00501', 1.5), ('90210', None)]
    """
    ending = table_format(path)
    if not isinstance(table, pl.DataFrame | pl.LazyFrame):
        table = to_frame(with_index(table, index_names(table))).to_polars()
    with replacing(path) as scratch, scratch.open("wb") as file:
        return sink(table, file, ending, path)


def sink(table: pl.DataFrame | pl.LazyFrame, file: IO[bytes], ending: str, name: PathLike) -> int:
    """Write a table to an open file, and return its number of rows. `name` is for error messages."""
    try:
        if ending == ".xlsx":
            return write_workbook(table.lazy(), file)
        if isinstance(table, pl.LazyFrame):
            return _stream(table, lambda rows: _SINKS[ending](rows, file))
        _SINKS[ending](table.lazy(), file)
    except POLARS_ERRORS as error:
        if code := re.search(r"\(os error (\d+)\)", str(error)):  # Parquet's writer calls a full disk a faulty file
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from None
        raise FileError(f"Can't write {name}: {first_line(error)}") from None
    return len(table)


def _stream(table: pl.LazyFrame, write_rows: Callable[[pl.LazyFrame], object]) -> int:
    """In another thread, as the main one can't answer a signal until Polars returns. Gives the number of rows."""
    sizes: list[int] = []
    stopped = threading.Event()

    def counted(batch: pl.DataFrame) -> pl.DataFrame:
        if stopped.is_set():
            raise InterruptedError
        sizes.append(len(batch))
        return batch

    rows = table.map_batches(counted, streamable=True)
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(contextvars.copy_context().run, write_rows, rows).result()
        finally:
            stopped.set()
    return sum(sizes)


def _durations_as_text(table: pl.LazyFrame) -> pl.LazyFrame:
    def as_text(column: pl.Series) -> pl.Series:
        return pl.Series([None if value is None else duration_text(value) for value in column], dtype=pl.String)

    return table.with_columns(pl.selectors.duration().map_batches(as_text, pl.String, is_elementwise=True))


def _with_empty_rows_marked(table: pl.LazyFrame) -> pl.LazyFrame:
    """A row of missing values starts with `""`, which tells it from the empty rows that spreadsheets leave."""
    dtypes = table.collect_schema().dtypes()
    if not dtypes or dtypes[0].is_nested():
        return table
    first = pl.first().dt.to_string("iso:strict") if dtypes[0].is_temporal() else pl.first().cast(pl.String)
    return table.with_columns(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(first).otherwise(pl.lit("")))


def _sink_text(table: pl.LazyFrame, file: IO[bytes], **options: Any) -> None:
    schema, found = table.collect_schema(), False
    texts = [position for position, dtype in enumerate(schema.values()) if type_of_dtype(dtype) == "text"]

    def guard(text: pl.Series) -> pl.Series:
        nonlocal found
        text = text.alias("").cast(pl.String)
        safe = guarded(text)
        found = found or safe is not text
        return safe

    names = dict(zip(schema, guard(pl.Series(schema.names(), dtype=pl.String)), strict=True))
    table = table.with_columns(pl.nth(i).map_batches(guard, pl.String, is_elementwise=True) for i in texts)
    table = _with_empty_rows_marked(_durations_as_text(table))
    table.rename({old: new for old, new in names.items() if old != new}).sink_csv(file, **options)
    if found:
        notify(
            "Text that a spreadsheet would run as a formula was written after an apostrophe, which Featwright "
            "takes off again on reading. Parquet and Excel files hold it unchanged."
        )


_SINKS: dict[str, Callable[[pl.LazyFrame, IO[bytes]], object]] = {
    ".csv": _sink_text,
    ".tsv": functools.partial(_sink_text, separator="\t"),
    ".csv.gz": functools.partial(_sink_text, compression="gzip", check_extension=False),
    ".xlsx": write_workbook,
    ".parquet": pl.LazyFrame.sink_parquet,
    ".arrow": pl.LazyFrame.sink_ipc,
    ".jsonl": lambda table, file: _durations_as_text(table).sink_ndjson(file),
}
