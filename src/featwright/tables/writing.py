"""Files written whole or not at all."""

from __future__ import annotations

import contextlib
import functools
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from featwright.errors import FileError, first_line, listed, notify
from featwright.expr.types import type_of_dtype
from featwright.tables.formula_text import guarded
from featwright.tables.frames import index_names, to_frame, with_index
from featwright.tables.workbook_writing import write_workbook

PathLike = str | os.PathLike[str]

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@contextlib.contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if "Broken pipe" in str(error):  # Polars gives it no type of its own
            raise BrokenPipeError from None
        raise FileError(f"Can't write {path}: {error.strerror or error}.") from None


def scratch_beside(path: Path) -> Path:
    """A new name on the same file system, so that a rename can put it in place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch file that takes the path's place if the block ends well."""
    with writing_to(path):
        target = Path(path).expanduser().resolve()
        if target.exists() and not target.is_file():
            raise FileError(f"Can't write {path}: it is a folder, a pipe or a device.")
        scratch = scratch_beside(target)
        try:
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)  # a private file stays private
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, a table that can't be written or would replace an input."""
    if _format(path) is None:
        raise FileError(f"Can't tell a format from the name {os.fspath(path)!r}. Known are {listed(_SINKS, 10)}.")
    check_not_input(path, inputs)


def check_not_input(path: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """An input may be a folder of Parquet files, or `-` for standard input, behind which may be a file."""
    target = Path(path).expanduser()
    with writing_to(path):
        for given in filter(None, inputs):
            source = Path("/dev/stdin" if given == "-" else given).expanduser()
            if target.exists() and source.exists() and target.samefile(source):
                raise FileError(f"{path} is an input, and would be overwritten. Choose another output.")
            inside = source.is_dir() and target.resolve().is_relative_to(source.resolve())
            if inside and target.suffix == ".parquet" and any(source.rglob("*.parquet")):
                raise FileError(f"{path} would become part of the input {given}. Choose another output.")


def write(table: Any, path: PathLike) -> int:
    """In the format that the name's ending says, whole or not at all. A lazy frame is streamed. Returns its rows."""
    check_output(path)
    if not isinstance(table, pl.DataFrame | pl.LazyFrame):
        table = to_frame(with_index(table, index_names(table))).to_polars()
    with replacing(path) as scratch, scratch.open("wb") as file:
        return sink(table, file, _format(path) or "", path)


def sink(table: pl.DataFrame | pl.LazyFrame, file: IO[bytes], ending: str, name: PathLike) -> int:
    sizes: list[int] = []

    def counted(batch: pl.DataFrame) -> pl.DataFrame:
        sizes.append(len(batch))
        return batch

    lazy = table.lazy() if isinstance(table, pl.DataFrame) else table.map_batches(counted, streamable=True)
    try:
        _SINKS[ending](lazy, file)
    except POLARS_ERRORS as error:
        raise FileError(f"Can't write {name}: {first_line(error)}") from None
    return len(table) if isinstance(table, pl.DataFrame) else sum(sizes)


def _format(path: PathLike) -> str | None:
    return next((ending for ending in _SINKS if os.fspath(path).lower().endswith(ending)), None)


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
    ".jsonl": pl.LazyFrame.sink_ndjson,
}
