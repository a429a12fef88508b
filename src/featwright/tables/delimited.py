"""Delimited text as a typed table.

One pass settles the types from all values. It either keeps the rows, or lets them go and leaves a lazy frame.
"""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import mmap
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from featwright.errors import FileError, listed, notify
from featwright.tables import limits
from featwright.tables.layout import Layout, find_layout, label_of_totals, records, too_long
from featwright.tables.options import Reading
from featwright.tables.sources import File, as_text, rewound, scratch, size_of, start_of
from featwright.tables.values import Survey, conversions

_HEAD_CHARACTERS = 500_000
_HEAD_ROWS = 1_000
_WINDOW_BYTES, _BLOCK_BYTES = 2**24, 2**18  # of the file in memory, and in the processor's cache


def read_delimited(file: File, reading: Reading, keep: bool) -> pl.LazyFrame:
    """`file` holds UTF-8. With `keep`, its rows are held in memory."""
    with as_text(file) as text:
        head = text.read(_HEAD_CHARACTERS)
        rest = text.readline(limits.CELL_CHARACTERS - _HEAD_CHARACTERS)
        if not rest.endswith("\n") and text.read(1):
            raise too_long("near the start")
    layout = find_layout(head + rest, reading.separator)
    start = start_of(file, _HEAD_CHARACTERS)
    lone_returns = start.rstrip(b"\r").count(b"\r") > start.count(b"\r\n")
    if not (layout.padded_quotes or lone_returns or head.startswith("```")):
        with contextlib.suppress(pl.exceptions.ComputeError, pl.exceptions.SchemaError):
            return _Table(file, layout, reading, b"\r" in start and b'"' in start).typed(keep)
    with _regular(file, layout) as regular:
        return _Table(regular, layout, reading, returns_in_quotes=False).typed(keep)


def _regular(file: File, layout: Layout) -> File:
    """A copy with quotes and line ends as Polars needs them, and no trailing separators. Else the faulty line."""
    width, copy = len(layout.header), io.TextIOWrapper(scratch(), "utf-8", newline="")
    copy.write("\n" * layout.lines_above)
    writer = csv.writer(copy, delimiter=layout.separator, lineterminator="\n")
    with as_text(file) as text:
        # The end mark is swallowed if, and only if, a quote is never closed.
        rows = records(itertools.chain(text, ["\n", "\0"]), layout.separator)
        line, fields = next(rows)
        for following in rows:
            if line > layout.lines_above and fields != ["```"]:
                if any(fields[width:]):
                    raise _too_many_fields(line, fields, layout)
                writer.writerow(fields[:width])
            line, fields = following
    if fields != ["\0"]:
        raise FileError(f"A quote that opens on line {line} is never closed.")
    return rewound(copy.detach())


def _too_many_fields(line: int, fields: list[str], layout: Layout) -> FileError:
    return FileError(
        f"Line {line} has {len(fields)} fields, but the header has {layout.named}. "
        f"A value with {layout.separator!r} in it needs quotes; for another separator, use --separator."
    )


class _Table:
    """Until the end, columns go by their positions: Polars would read some names, such as `^x$`, as patterns."""

    def __init__(self, file: File, layout: Layout, reading: Reading, returns_in_quotes: bool) -> None:
        self.file, self.layout, self.reading, self.returns_in_quotes = file, layout, reading, returns_in_quotes
        self.names = reading.known_names(layout.names)

    def typed(self, keep: bool) -> pl.LazyFrame:
        head = self._cells({}).head(_HEAD_ROWS + 1).collect()
        if len(head) <= _HEAD_ROWS:
            return self._settled(head.lazy(), self._surveys(head.clear()), keep=True)
        surveys = self._surveys(head[:-1])
        # Polars' own parsing is the quickest, and fails on any value that would call for another type. Only
        # codes such as 007 would pass for numbers.
        plain = {key: survey for key, survey in surveys.items() if survey.plain_dtype is not None}
        if plain and not _may_hold_codes(self.file, self.layout):
            with contextlib.suppress(pl.exceptions.ComputeError):
                return self._settled(self._cells(plain), surveys, keep)
        return self._settled(self._cells({}), self._surveys(head[:-1]), keep)

    def _cells(self, plain: Mapping[str, Survey]) -> pl.LazyFrame:
        """Trimmed text, with empty cells as gaps. The `plain` columns are parsed."""
        keys = [str(position) for position in range(len(self.names))]
        cells = pl.scan_csv(
            rewound(self.file),
            has_header=False,
            separator=self.layout.separator,
            skip_lines=self.layout.lines_above,
            schema={key: (key in plain and plain[key].plain_dtype) or pl.String() for key in keys},
            null_values={key: word for key, survey in plain.items() for word in survey.gap_words} or None,
            missing_columns="insert",
        )
        text = pl.col(pl.String).str.strip_chars()
        text = text.str.replace_all("\r\n", "\n", literal=True) if self.returns_in_quotes else text
        cells = cells.with_columns(text).with_columns(pl.col(pl.String).replace("", None))
        return cells if len(keys) == 1 else cells.filter(pl.any_horizontal(pl.all().is_not_null()))

    def _surveys(self, head: pl.DataFrame) -> dict[str, Survey]:
        surveys = {str(position): Survey(name, self.reading) for position, name in enumerate(self.names)}
        _survey(surveys, head)
        return surveys

    def _settled(self, cells: pl.LazyFrame, surveys: Mapping[str, Survey], keep: bool) -> pl.LazyFrame:
        batches: Iterable[pl.DataFrame]
        if keep:
            batches = [whole := cells.collect()]
            cells = whole.lazy()
        else:
            batches = cells.collect_batches(lazy=True)
        # The last row is held back, as it may be one of totals.
        last, rows, seen = pl.DataFrame(schema=cells.collect_schema()), 0, 0
        for batch in batches:
            if end := _up_to_last_value(batch):
                _survey(surveys, last)
                _survey(surveys, batch[: end - 1])
                last, rows = batch[end - 1 : end], seen + end
            seen += len(batch)
        label = label_of_totals(last.row(0)) if rows > 2 else None
        if label and cells.select(pl.sum_horizontal(pl.col(pl.String) == label).sum()).collect().item() == 1:
            notify(f"The last row, {label!r}, was left out as a row of totals.")
            rows -= 1
        else:
            _survey(surveys, last)
        if self.layout.units:
            notify(f"The row under the header, {listed(filter(None, self.layout.units))}, was left out as units.")
        return self._converted(cells if rows == seen else cells.head(rows), surveys)

    def _converted(self, cells: pl.LazyFrame, surveys: Mapping[str, Survey]) -> pl.LazyFrame:
        filled = [survey.filled for survey in surveys.values()]
        if any(filled[self.layout.named :]):
            _regular(self.file, self.layout.without_padding()).close()  # which names the line
        wanted = {key: survey for key, survey in surveys.items() if survey.filled or self.layout.header[int(key)]}
        columns = conversions(wanted, cells.collect_schema(), self.reading, self.layout.separator)
        return cells.select(column.alias(wanted[key].name) for key, column in columns.items())


def _up_to_last_value(batch: pl.DataFrame) -> int:
    """In a single column an empty line is a gap, unless nothing follows."""
    if batch.width > 1:
        return len(batch)
    filled = batch.to_series().is_not_null().arg_true()
    return int(filled[-1]) + 1 if len(filled) else 0


def _survey(surveys: Mapping[str, Survey], batch: pl.DataFrame) -> None:
    for column in batch.get_columns() if len(batch) else ():
        surveys[column.name].add(column)


def _may_hold_codes(file: File, layout: Layout) -> bool:
    """Whether any field may start with 0 or + and a digit. The bytes tell that far sooner than the cells would."""
    size, separator = size_of(file), ord(layout.separator)

    def in_block(window: mmap.mmap, start: int) -> bool:
        block = np.frombuffer(window, np.uint8, min(_BLOCK_BYTES + 3, len(window) - start), start)
        first, before = block[2:-1], block[1:-2]
        found = first == ord("0")
        if window.find(b"+", start, start + len(block)) >= 0:
            found |= first == ord("+")
        # Line ends, tabs, spaces, quotes and commas all come before the minus sign.
        found &= before < ord("-") if separator < ord("-") else (before < ord("-")) | (before == separator)
        found &= block[3:] - ord("0") < 10
        if not found.any():
            return False
        at = np.flatnonzero(found)  # a space after a word or a digit, as before 08:30, starts no field
        return bool(((before[at] != ord(" ")) | (block[at] < ord("-")) | (block[at] == separator)).any())

    def in_window(offset: int) -> bool:
        length = min(_WINDOW_BYTES + 3, size - offset)
        with mmap.mmap(file.fileno(), length, offset=offset, access=mmap.ACCESS_READ) as window:
            return any(in_block(window, start) for start in range(0, length - 3, _BLOCK_BYTES))

    if layout.separator == " " or in_window(0):
        return True
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return any(pool.map(in_window, range(_WINDOW_BYTES, size, _WINDOW_BYTES)))
