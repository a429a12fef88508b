"""JSON Lines, or a JSON list of rows."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from featwright.errors import DataError, FileError
from featwright.expr.types import INTEGER_LIMIT
from featwright.tables import limits
from featwright.tables.sources import File, as_text, rewound, scratch, start_of

_START = re.compile(rb'(?:\xef\xbb\xbf)?(?:```\w*)?\s*(\[\s*)?\{\s*"')
_FENCE = re.compile("^```.*", re.MULTILINE)  # around text that was pasted from Markdown


def looks_like_json(file: File) -> bool:
    return _START.match(start_of(file, 1_000)) is not None


def scan_json(file: File) -> pl.LazyFrame:
    start = _START.match(start_of(file, 1_000))
    if start and not start[1]:
        with contextlib.suppress(pl.exceptions.ComputeError):
            brackets = pl.scan_lines(rewound(file)).select(pl.first().str.count_matches(r"[\[{]").max())
            if brackets.collect().item() <= limits.JSON_LEVELS:  # deeper nesting could overflow Polars' stack
                return _scanned(file)
    # Python's parser also takes the NaN that Python writes, and names the line of a fault.
    with scratch() as regular:
        regular.writelines(json.dumps(row).encode() + b"\n" for row in _rows(file, is_list=bool(start and start[1])))
        if not regular.tell():
            raise DataError("The file is empty.")
        return _scanned(regular)


def _scanned(file: File) -> pl.LazyFrame:
    table = pl.scan_ndjson(rewound(file), infer_schema_length=None)
    return table.cast({pl.Int128: pl.String}) if pl.Int128 in table.collect_schema().dtypes() else table


def _integer(digits: str) -> int | str:
    """An integer beyond 64 bits stays text: it is an id, and would lose digits as a float."""
    return int(digits) if len(digits) < 25 and abs(int(digits)) < INTEGER_LIMIT else digits


def _check_levels(value: Any) -> None:
    level = [value]
    for _ in range(limits.JSON_LEVELS + 1):
        inner = (x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list))
        if not (level := [x for values in inner for x in values]):
            return
    raise RecursionError


def _rows(file: File, is_list: bool) -> Iterator[dict[str, Any]]:
    with as_text(file) as text:
        for line, part in enumerate([_FENCE.sub("", text.read())] if is_list else text, 1):
            if not part.strip() or part.startswith("```"):
                continue
            try:
                parsed = json.loads(part.rstrip(), parse_constant=lambda _: None, parse_int=_integer)
                _check_levels(parsed)
            except json.JSONDecodeError as error:
                raise FileError(f"Line {line + error.lineno - 1} is not valid JSON: {error.msg}.") from None
            except RecursionError:
                raise FileError(
                    f"Line {line} is nested too deeply: the limit is {limits.JSON_LEVELS} levels."
                ) from None
            for row in parsed if is_list else [parsed]:
                if not isinstance(row, dict):
                    raise FileError("This is neither JSON Lines nor a JSON list of rows.")
                yield row
