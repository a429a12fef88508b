"""The one way in for files."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Literal

import polars as pl

from featwright.errors import FeatwrightError, FileError, ParameterError, nearest, no_such_choice
from featwright.expr import Type
from featwright.tables.delimited import read_delimited
from featwright.tables.values import settle_types
from featwright.tables.writing import PathLike

_TYPED_FORMATS: dict[str, Callable[[io.BytesIO], pl.DataFrame]] = {
    ".parquet": pl.read_parquet,
    ".arrow": pl.read_ipc,
    ".feather": pl.read_ipc,
    ".jsonl": lambda source: pl.read_ndjson(source, infer_schema_length=None),
}


def read(
    path: PathLike,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    types: Mapping[str, Type] | None = None,
) -> pl.DataFrame:
    """A CSV or other delimited text file (also gzipped), or a Parquet, Arrow or JSON Lines file.

    The separator, the encoding, the decimal mark and the header's row are found from the file, and
    each column's type from all of its values. Dates stay text until a step learns their format.
    `types` gives the columns whose type is already settled: "text" keeps one just as it is written.
    """
    if decimal not in (None, ".", ","):
        raise no_such_choice("decimal", decimal, ".,")
    file = Path(path).expanduser()
    data = _bytes_of(file)
    try:
        if read_typed := _TYPED_FORMATS.get(file.suffix.lower()):
            return _with_known_names(read_typed(io.BytesIO(data)), types or {})
        text, found = read_delimited(_decoded(data, encoding), separator)
        return settle_types(_with_known_names(text, types or {}), found, decimal, types or {})
    except FeatwrightError as error:
        raise type(error)(f"{path}: {error}") from None
    except pl.exceptions.PolarsError as error:
        raise FileError(f"Can't read {path}: {str(error).splitlines()[0]}") from None


def read_text(file: Path) -> str:
    return _decoded(_bytes_of(file), None)


def _with_known_names(table: pl.DataFrame, known: Collection[str]) -> pl.DataFrame:
    """`Home Town` is `home_town`, where that can mean nothing else."""
    absent = set(known) - set(table.columns)
    others = [name for name in table.columns if name not in known]
    found = {name: match for name in absent if (match := same_name(name, others))}
    return table.rename({old: new for new, old in found.items() if same_name(old, absent) == new})


def same_name(name: str, names: Collection[str]) -> str | None:
    """The one name that differs from it at most in letter case, spaces and underscores."""

    def bare(text: str) -> str:
        return "".join(text.replace("_", " ").casefold().split())

    alike = [other for other in names if bare(other) == bare(name)]
    return name if name in names else alike[0] if len(alike) == 1 else None


def _bytes_of(file: Path) -> bytes:
    try:
        data = file.read_bytes()
        return gzip.decompress(data) if file.suffix.lower() == ".gz" else data
    except FileNotFoundError:
        beside = [str(other) for other in file.parent.glob("*")]
        raise FileError(f"There is no file {str(file)!r}.{nearest(file, beside)}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(f"Can't read {file}: {getattr(error, 'strerror', None) or error}.") from None


def _decoded(data: bytes, encoding: str | None) -> str:
    import chardet

    encoding = encoding or chardet.detect(
        data, max_bytes=len(data) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )["encoding"]  # fmt: skip
    if encoding is None:
        raise FileError("This is not a text file. Save it as CSV or Parquet.")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ParameterError(f"There is no encoding {encoding!r}.") from None
    except UnicodeError:
        raise FileError(f"This is not {encoding} text. Name its encoding with --encoding.") from None
