"""Delimited text as records, and the rough kind of each cell, from which a file's layout is detected."""

from __future__ import annotations

import contextlib
import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from featwright.errors import FileError
from featwright.parsing.missing import MISSING_AMONG_NUMBERS
from featwright.tables import limits

CellKind = Literal["missing", "word", "number", "date", "boolean"]

# Text that was made from a sheet has one line for each row, so line breaks inside cells are written otherwise.
SHEET_SEPARATOR, SHEET_LINE_BREAK = "\x1f", "\v"
EMPTY_ROW_MARK = '""'  # as the only text of a line, it tells a row of missing values from a spreadsheet's padding
_KINDS: dict[CellKind, re.Pattern[str]] = {
    "date": re.compile(r"(?:\d+[-/:]\d|\d\d?\.\d\d?\.\d\d)[\W\dTZ]*(?:[AP]M|UTC)?|\d\d?[- ][A-Za-z]{3}[- ]\d{2,4}"),
    "number": re.compile(r"\W*\d[\W\d]*(?:[eE][+-]?\d+)?"),
    "boolean": re.compile("true|false", re.IGNORECASE),
}
_SHORT = 40  # characters: no number or date is longer, and a message shows no more of a line
_ROWS_FOR_KINDS = 50
_SHARE_OF_KIND = 0.9  # of a column's values, which leaves room for a typo


@functools.lru_cache(4096)
def _short_cell_kind(text: str) -> CellKind:
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(text)), "word")


def cell_kind(text: str) -> CellKind:
    """Enough to tell names from values. A column's type is settled later, by stricter rules."""
    return "missing" if text in MISSING_AMONG_NUMBERS else "word" if len(text) > _SHORT else _short_cell_kind(text)


@dataclass(eq=False)
class Record:
    """One line, or several where a quoted value has line breaks."""

    number: int  # of its first line, from 1
    text: str
    separator: str
    quoted_fields: list[str] | None = None  # None where it has no quotes, so that it is only split on demand
    stray_quote: bool = False
    after_blank: bool = False

    @functools.cached_property
    def fields(self) -> list[str]:
        fields = self.quoted_fields or self.text.split(None if self.separator == " " else self.separator)
        return [field.strip() for field in fields]

    @functools.cached_property
    def filled(self) -> list[str]:
        """The cells that aren't empty. The fence of a table that was pasted from Markdown has none."""
        return [] if self.text.startswith("```") else [field for field in self.fields if field]

    @functools.cached_property
    def kinds(self) -> list[CellKind]:
        return [cell_kind(field) for field in self.fields]

    @functools.cached_property
    def extent(self) -> int:
        """The number of fields up to the last that is filled."""
        return next((i for i in range(len(self.fields), 0, -1) if self.fields[i - 1]), 0)

    @functools.cached_property
    def has_values(self) -> bool:
        """Whether it has a number, a date or a boolean."""
        return not set(self.kinds) <= {"word", "missing"}

    @property
    def is_comment(self) -> bool:
        return re.match(r'"?#[#\s]', self.text) is not None

    @property
    def is_marked_empty(self) -> bool:
        return self.text.rstrip(self.separator + "\n") == EMPTY_ROW_MARK

    @property
    def line_count(self) -> int:
        return self.text.count("\n")

    @property
    def place(self) -> str:
        return f"{'row' if self.separator == SHEET_SEPARATOR else 'line'} {self.number}"

    def __str__(self) -> str:
        text = ", ".join(self.filled[:_SHORT]).replace(SHEET_LINE_BREAK, "\n")
        return repr(text if len(text) <= _SHORT else text[: _SHORT - 3] + "...")


def first_records(lines: Iterable[str], separator: str, count: int, number: int = 1) -> list[Record]:
    """Without the blank ones, and up to any faulty quote, which is reported when the rows are read."""
    records: list[Record] = []
    after_blank = False
    with contextlib.suppress(FileError):
        for record in read_records(lines, separator, number):
            record.after_blank, after_blank = after_blank, not (record.filled or record.is_marked_empty)
            records += [record] if record.filled else []
            if len(records) == count:
                break
    return records


def values_at(position: int, rows: Sequence[Record]) -> list[str]:
    return [row.fields[position] for row in rows if position < row.extent and row.kinds[position] != "missing"]


def typed_columns(rows: Sequence[Record]) -> dict[int, CellKind]:
    """By position, the columns that hold numbers, dates or booleans in the first block of rows."""
    rows = [*rows[:2], *itertools.takewhile(lambda row: not row.after_blank, rows[2:_ROWS_FOR_KINDS])]
    rows = [row for row in rows if len(row.filled) > 1] or rows
    valued = [row for row in rows if row.has_values]
    rows = valued if 2 * len(valued) >= len(rows) else rows
    typed: dict[int, CellKind] = {}
    for position, column in enumerate(itertools.zip_longest(*(row.kinds for row in rows), fillvalue="missing")):
        counts = Counter(kind for kind in column if kind != "missing")
        for kind, count in counts.items():
            if kind != "word" and count >= _SHARE_OF_KIND * counts.total():
                typed[position] = kind
    return typed


def misfits(record: Record, typed: dict[int, CellKind]) -> list[str]:
    """Its cells that are of another kind than their typed column."""
    cells = enumerate(zip(record.fields, record.kinds, strict=True))
    return [text for position, (text, kind) in cells if kind not in ("missing", typed.get(position, kind))]


def fits(record: Record, typed: dict[int, CellKind]) -> bool:
    """Whether some typed column has a value of its own kind in this record."""
    return any(typed.get(position) == kind for position, kind in enumerate(record.kinds))


def too_long(where: str) -> FileError:
    return FileError(
        f"A value {where} is longer than the limit of {limits.CELL_CHARACTERS:,} characters. "
        "Is a closing quote missing?"
    )


def read_records(lines: Iterable[str], separator: str, number: int = 1) -> Iterator[Record]:
    """Lines are joined only by well-formed quotes. Others are taken as text, or are an error that names the line."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    lines = iter(lines)
    taken: list[str] = []  # the lines of the record that the parser is at

    def feed() -> Iterator[str]:
        while True:
            if parser.line_num > lines_parsed:  # a quote is open
                taken.append(next(lines, ""))
            yield taken[-1] or '"'  # at the end of the text, close it

    parser = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    for line in lines:
        if '"' not in line:
            yield Record(number, line, separator)
            number += 1
            continue
        taken[:], lines_parsed = [line], parser.line_num
        try:
            record = Record(number, "", separator, next(parser))
        except csv.Error:
            raise too_long(f"on line {number}") from None
        record.text = "".join(taken)
        yield from [record] if len(taken) == 1 and '\\"' not in line else _checked(record, taken)
        number += len(taken)


def _strict_fields(text: str, separator: str) -> list[str] | None:
    """The fields of one well-formed record, whose quotes are escaped by doubling or else by a backslash."""
    text = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text) if separator != " " else text
    for spelling in (text, text.replace('\\"', '""')):
        try:
            return next(csv.reader([spelling], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            continue
    return None


def _checked(record: Record, lines: list[str]) -> list[Record]:
    """The record, or a record for each of its lines if stray quotes have joined whole rows."""
    separator, is_closed = record.separator, bool(lines[-1])
    joined = _strict_fields(record.text, separator)
    if len(lines) == 1:
        return [Record(record.number, record.text, separator, joined or record.quoted_fields)]
    rows = []
    for number, line in enumerate(filter(None, lines), record.number):
        fields = _strict_fields(line, separator) if '"' in line else None
        rows.append(Record(number, line, separator, fields, stray_quote='"' in line and not fields))
    widths = {len(row.fields) for row in rows if row.filled}
    are_rows = len(widths) == 1 and min(widths) >= max(len(joined or ()), 2)
    if joined:  # well-formed, so it takes more to overrule it: a value of one kind in the same column of each line
        kinds = [set(column) for column in zip(*(row.kinds for row in rows if row.filled), strict=False)]
        only_words = separator == "\t" and set().union(*kinds) <= {"word", "missing"}
        if not (are_rows and (only_words or any(len(x) == 1 and not x & {"word", "missing"} for x in kinds))):
            return [Record(record.number, record.text, separator, joined)]
    elif not are_rows or not (is_closed or separator == "\t"):  # tab-separated text is often written without quoting
        fault = f"runs into line {rows[-1].number}, where it isn't closed properly" if is_closed else "is never closed"
        raise FileError(f"A quote that opens on line {record.number} {fault}.")
    return rows
