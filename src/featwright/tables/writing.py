"""Files written whole or not at all."""

from __future__ import annotations

import contextlib
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

from featwright.errors import FileError, listed

PathLike = str | os.PathLike[str]

_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": lambda table, path: table.write_csv(path),
    ".tsv": lambda table, path: table.write_csv(path, separator="\t"),
    ".parquet": lambda table, path: table.write_parquet(path),
    ".arrow": lambda table, path: table.write_ipc(path),
    ".jsonl": lambda table, path: table.write_ndjson(path),
}


@contextlib.contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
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
        scratch = scratch_beside(target)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, a table that can't be written or would replace an input."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise FileError(f"Can't tell a format from the name {os.fspath(path)!r}. Known are {listed(_WRITERS)}.")
    check_not_input(path, inputs)


def check_not_input(path: PathLike, inputs: Iterable[PathLike | None]) -> None:
    if os.path.exists(path) and any(i and os.path.exists(i) and os.path.samefile(path, i) for i in inputs):
        raise FileError(f"{path} is an input, and would be overwritten. Choose another output.")


def write(table: pl.DataFrame, path: PathLike) -> None:
    check_output(path)
    with replacing(path) as scratch:
        try:
            _WRITERS[Path(path).suffix.lower()](table, scratch)
        except pl.exceptions.PolarsError as error:
            raise FileError(f"Can't write {path}: {str(error).splitlines()[0]}") from None
