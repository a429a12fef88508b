"""Temporary copies of delimited text, with only a part of it or in the one spelling that Polars reads."""

from __future__ import annotations

import csv
import io
import itertools
import re
import sys
from collections.abc import Iterable, Iterator

from featwright.errors import FileError, ParameterError
from featwright.tables.layout import Layout
from featwright.tables.records import Record, read_records
from featwright.tables.sources import BLOCK_BYTES, File, as_text, duplicate, rewound, scratch, size_of

_RANGE = re.compile(r"([A-Z]{0,3})([0-9]{0,12}):([A-Z]{0,3})([0-9]{0,12})")


def column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(letters.upper()[::-1][:8]))


def parse_range(cells: object) -> tuple[range, slice]:
    """The rows, from 1, and the columns of `B3:F40`. Any of its four parts may be left out."""
    if isinstance(cells, str) and (parts := _RANGE.fullmatch(cells.upper().replace("$", "").strip())):
        rows = range(int(parts[2] or 1), int(parts[4] or sys.maxsize - 1) + 1)
        columns = range(column_number(parts[1] or "A") - 1, column_number(parts[3]) or sys.maxsize)
        if rows and columns and rows.start:
            return rows, slice(columns.start, columns.stop)
    raise ParameterError(f"range must run from top left to bottom right, as B3:F40, B3:F or 3:40 do, not {cells!r}.")


def without(file: File, spans: Iterable[tuple[int, int]], prefix: bytes = b"") -> File:
    """Without the bytes from each start to its end."""
    copy, position = scratch(), 0
    copy.write(prefix)
    for start, end in itertools.chain(spans, [(size_of(file), 0)]):
        file.seek(position)
        copy.writelines(file.read(min(start - x, BLOCK_BYTES)) for x in range(position, start, BLOCK_BYTES))
        position = end
    return rewound(copy)


def cropped(file: File, separator: str, rows: range, columns: slice) -> File:
    """Only these cells, on the lines that they had."""
    with as_text(file) as text:
        records = itertools.takewhile(lambda x: x.number < rows.stop, read_records(text, separator))
        return written((x.fields[columns] if x.number in rows else "\n" * x.line_count for x in records), separator)


def rewritten(file: File, layout: Layout, stray_quotes: list[int]) -> File:
    """With regular quotes and no row wider than the header. The lines of `stray_quotes` are added to that list."""
    width, separator = len(layout.header), layout.separator

    def rows(records: Iterable[Record]) -> Iterator[str | list[str]]:
        for record in records:
            is_plain = '"' not in record.text and record.text.count(separator) < width and separator != " "
            if is_plain or record.number <= layout.lines_above or record.is_marked_empty:
                yield record.text
            elif record.extent <= width:
                stray_quotes.extend([record.number] * record.stray_quote)
                yield record.fields[:width]
            else:
                raise FileError(
                    f"{record.place.capitalize()} has {record.extent} fields, but the header has {width}. A value with "
                    f"{separator!r} in it needs quotes. Or use --separator, --header-row or --skip-footer."
                )

    with as_text(file) as text:
        return written(rows(read_records(text, separator)), separator)


def written(rows: Iterable[str | list[str]], separator: str) -> File:
    """Each row is its text, or its fields."""
    with io.TextIOWrapper(scratch(), "utf-8", newline="") as copy:
        writer = csv.writer(copy, delimiter=separator, lineterminator="\n")
        for row in rows:
            if isinstance(row, str):
                copy.write(row)
            else:
                writer.writerow([] if row == [""] else row)
        copy.flush()
        return duplicate(copy.buffer)
