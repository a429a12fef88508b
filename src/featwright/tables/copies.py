"""Temporary copies of delimited text that hold nothing but its table, for Polars to read."""

from __future__ import annotations

import csv
import io
import itertools
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from featwright.errors import FileError, ParameterError
from featwright.tables.headers import single_table
from featwright.tables.layout import Layout
from featwright.tables.records import Record, read_records
from featwright.tables.sources import File, as_text, rewound, scratch, size_of

_RANGE = re.compile(r"([A-Z]{0,3})([0-9]{0,12}):([A-Z]{0,3})([0-9]{0,12})")


@dataclass
class Repairs:
    """What a copy left out or changed."""

    comments: int = 0
    headers: int = 0  # where files were joined end to end
    stray_quotes: list[int] = field(default_factory=list)  # their lines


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


def cropped(file: File, separator: str, rows: range, columns: slice) -> File:
    """Only these cells, on the lines that they had."""
    copy, is_first = io.TextIOWrapper(scratch(), "utf-8", newline=""), True
    writer = csv.writer(copy, delimiter=separator, lineterminator="\n")
    with as_text(file) as text:
        for record in itertools.takewhile(lambda x: x.number < rows.stop, read_records(text, separator)):
            if record.number in rows:
                copy.write("\n" * (record.number - 1) * is_first)
                cells, is_first = record.fields[columns], False
                writer.writerow([] if cells == [""] else cells)
    return rewound(copy.detach())


def without_end(file: File, size: int) -> File:
    copy = scratch()
    shutil.copyfileobj(rewound(file), copy)
    copy.truncate(size_of(file) - size)
    return rewound(copy)


def rows_only(file: File, layout: Layout, keeps_empty_rows: bool, repairs: Repairs) -> File:
    """A blank line, and then the rows of data, with quotes and line ends as Polars needs them."""
    width, copy = len(layout.header), io.TextIOWrapper(scratch(), "utf-8", newline="")
    writer = csv.writer(copy, delimiter=layout.separator, lineterminator="\n")
    copy.write("\n")
    with as_text(file) as text:
        rows = _rows(read_records(text, layout.separator), layout, keeps_empty_rows, repairs)
        for row in single_table(rows, layout.found):
            if _is_plain(row, width):
                copy.write(row.text)
            elif row.extent <= width:
                writer.writerow(row.fields[:width] + [""] * (width - len(row.fields)))
            else:
                raise FileError(
                    f"{row.place.capitalize()} has {row.extent} fields, but the header has {width}. A value with "
                    f"{row.separator!r} in it needs quotes. Or use --separator, --header-row or --skip-footer."
                )
    return rewound(copy.detach())


def _is_plain(record: Record, width: int) -> bool:
    """A quick test for a full row, which spares most lines of a long file from being split."""
    text, separator = record.text, record.separator
    return text[0].isalnum() and text.count(separator) == width - 1 and '"' not in text and separator != " "


def _rows(records: Iterator[Record], layout: Layout, keeps_empty_rows: bool, repairs: Repairs) -> Iterator[Record]:
    """An empty row is data if it is marked so, or if it holds the place of a row and others follow."""
    found, width = layout.found, len(layout.header)
    headers = [line.fields for line in found.lines if found.is_certain]  # else a row might equal it
    header_starts = tuple(line.text[:2] for line in found.lines)
    empty: list[Record] = []
    after_blank, first_number = False, found.first_row_number
    for record in itertools.dropwhile(lambda x: x.number < first_number, records):
        if not _is_plain(record, width) or record.text.startswith(header_starts):
            if not (record.filled or record.is_marked_empty):
                is_row = width == 1 or (keeps_empty_rows and len(record.fields) > 1)
                empty += [Record(record.number, "\n", record.separator)] * is_row
                after_blank = True
                continue
            is_comment = record.is_comment and record.extent == 1 and width > 1
            if is_comment or record.fields in headers:
                repairs.comments += is_comment
                repairs.headers += not is_comment
                continue
            repairs.stray_quotes += [record.number] * record.stray_quote
        if after_blank:
            yield from empty
            record.after_blank, after_blank, empty = True, False, []
        yield record
