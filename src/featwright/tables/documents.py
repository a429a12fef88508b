"""Featwright's own JSON files: each names its kind and the version of its format."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from featwright.errors import FileError, first_line
from featwright.tables import limits
from featwright.tables.sources import small_file
from featwright.tables.writing import POLARS_ERRORS, PathLike, replacing
from featwright.version import __version__

# For a format's version, the function that turns a document of that version into one of the next.
Migrations = Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]

FORMAT_VERSIONS = {"recipe": 2, "run": 2}
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _one_object_per_line(value: Any) -> str:
    """A list of objects gets a line for each, which keeps files readable and their diffs small."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(f"  {_compact(item)}" for item in value) + "\n ]"
    return _compact(value)


def write_json(content: Mapping[str, Any], path: PathLike) -> None:
    lines = ",\n".join(f" {_compact(key)}: {_one_object_per_line(value)}" for key, value in content.items())
    with replacing(path) as scratch:
        scratch.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def write_document(kind: str, content: Mapping[str, Any], path: PathLike) -> None:
    header = {"format": f"featwright {kind}", "version": FORMAT_VERSIONS[kind], "written_by": __version__}
    write_json(header | dict(content), path)


@contextlib.contextmanager
def reading_saved(path: PathLike, kind: str) -> Iterator[None]:
    """Report any error that a damaged or edited file causes inside the block as a `FileError` that names it."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"Can't read {error.filename or path}: {error.strerror}.") from None
    except (
        ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, *POLARS_ERRORS
    ) as error:  # fmt: skip
        reason = f"{error} is missing" if isinstance(error, KeyError) else first_line(error)
        raise FileError(f"{path} is damaged, or is not a Featwright {kind} ({reason}).") from None


def saved_bytes(path: PathLike) -> bytes:
    """The content of a recipe or of a run's file, which must be a plain file of bounded size."""
    with small_file(Path(path).expanduser(), limits.SAVED_BYTES) as file:
        return file.read()


def _no_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is no number")


def read_json(path: PathLike) -> Any:
    text = saved_bytes(path).decode("utf-8-sig")
    content = json.loads(text, parse_constant=_no_constant)
    if _SURROGATE.search(text):  # a lone surrogate can't be printed, and encoding it raises the error now
        _compact(content).encode()
    return content


def migrated(content: dict[str, Any], version: int, migrations: Migrations) -> dict[str, Any]:
    """Content that was saved in the format `version`, as today's format would hold it."""
    for source in sorted(migrations):
        if source >= version:
            content = migrations[source](content)
    return content


@contextlib.contextmanager
def open_document(kind: str, path: PathLike, migrations: Migrations | None = None) -> Iterator[dict[str, Any]]:
    """A document in today's format. Errors that its content causes inside the block are reported as damage."""
    with reading_saved(path, kind):
        content = read_json(path)
        if not isinstance(content, dict) or content.get("format") != f"featwright {kind}":
            raise FileError(f"{path} is not a Featwright {kind}.")
        if content["version"] > FORMAT_VERSIONS[kind]:
            raise FileError(
                f"{path} was saved by a newer Featwright ({content.get('written_by')}, format "
                f"{content['version']}). This is {__version__}: upgrade to open it."
            )
        yield migrated(content, content["version"], migrations or {})
