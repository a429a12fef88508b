"""The lines among a table's rows that are no data: empty ones, comments, and the header again.

They are found in the file's bytes, so that the rows between them are never split in Python.
"""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from featwright.tables.headers import LOOKAHEAD, next_table, two_tables
from featwright.tables.layout import Layout
from featwright.tables.records import EMPTY_ROW_MARK, first_records
from featwright.tables.sources import File, decoded, rewound, size_of

_BLOCK_BYTES = 2**18
_START_BYTES = 4  # of a line, which are enough to rule out most rows of data
_MOST_TABLES = 100  # a file with more empty lines doesn't use them to divide tables


class Interruption(NamedTuple):
    kind: str  # "empty", "comment", "header", or the "fence" of a table that was pasted from Markdown
    number: int  # of its line
    start: int
    end: int
    has_separator: bool


def find_interruptions(file: File, layout: Layout, keeps_empty_rows: bool) -> tuple[list[Interruption], int]:
    """The lines to cut out, and the number of empty lines at the end, which need no copy to be left out."""
    lines = list(_interruptions(file, layout))
    end, empty_end = size_of(file), set()
    for line in reversed(lines):
        if line.end < end:
            break
        end = line.start
        empty_end |= {line} if line.kind == "empty" else set()
    empty = [line for line in lines if line.kind == "empty" and line not in empty_end]
    for line in empty[:_MOST_TABLES]:
        file.seek(line.start)
        records = first_records(map(decoded, file), layout.separator, 2 * LOOKAHEAD, line.number)
        if later := next_table(layout.found.first, records):
            raise two_tables(layout.found.first, later)
    # An empty line holds the place of a row where that is all that a row of missing values can look like.
    rows = {line for line in empty if len(layout.header) == 1 or (keeps_empty_rows and line.has_separator)}
    return [line for line in lines if line not in rows and line not in empty_end], len(empty_end)


def _interruptions(file: File, layout: Layout) -> Iterator[Interruption]:
    separator, headers = layout.separator.encode(), _header_spellings(layout)
    pattern, blank = _pattern(layout), b' \t\r\n"' + separator
    prefixes = {b"#", b'"#', b"```", *(text[:_START_BYTES] for text in headers)}
    beginnings = [[blank] * _START_BYTES, *([bytes([byte]) for byte in prefix] for prefix in prefixes)]
    offset = sum(map(len, itertools.islice(rewound(file), layout.lines_above)))
    number, quotes = layout.lines_above + 1, 0
    while block := file.read(_BLOCK_BYTES) + file.readline():
        block += b"" if block.endswith(b"\n") else b"\n"
        data = np.frombuffer(block, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        starts, counted = np.append(0, ends[:-1] + 1), 0
        for index in _lines_that_begin(beginnings, data, starts, ends):
            start = int(starts[index])
            if match := pattern.match(block, start):
                kind, text = str(match.lastgroup), match[0]
            else:
                kind, text = "header", next((text for text in headers if block.startswith(text, start)), b"")
            if text:
                quotes, counted = quotes + block.count(b'"', counted, start), start
                if quotes % 2 == 0:  # else it is part of a value
                    start += offset
                    yield Interruption(kind, number + index, start, start + len(text), separator in text)
        quotes += int(np.count_nonzero(data[counted:] == ord('"'))) if b'"' in block else 0
        offset, number = offset + len(block), number + len(ends)


def _pattern(layout: Layout) -> re.Pattern[bytes]:
    separator = re.escape(layout.separator)
    end = rf"[{separator}]*\r?\n"
    kinds = {"empty": rf'(?!{EMPTY_ROW_MARK}{end})(?:[ \t\r{separator}]|" *"(?!"))*\n', "fence": r"```\r?\n"}
    if len(layout.header) > 1:  # in the first cell alone. A code such as #12 or #fff starts a row.
        kinds["comment"] = rf'(?:#[# \t][^{separator}\n]*|"#[# \t][^"\n]*"){end}|#(?![0-9])[^{separator}\n]*\n'
    return re.compile("|".join(f"(?P<{kind}>{text})" for kind, text in kinds.items()).encode())


def _header_spellings(layout: Layout) -> set[bytes]:
    """As it stands where files were joined end to end. None if a row of data might equal it."""
    texts = set()
    for line in layout.found.lines if layout.found.is_certain else ():
        names = line.fields[: layout.width]
        texts |= {line.text, *(line.separator.join(quote + x + quote for x in names) + "\n" for quote in ("", '"'))}
    ends, marks = ("\n", "\r\n"), (b"", codecs.BOM_UTF8)
    return {mark + text.replace("\n", end).encode() for text in texts for end in ends for mark in marks}


def _lines_that_begin(
    beginnings: Sequence[Sequence[bytes]], data: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> list[int]:
    """Their indices. A beginning has, for each of a line's first bytes, the values that it may have."""
    found, first_bytes = set(), data[starts]
    for first, *others in beginnings:
        lines = np.flatnonzero(_is_among(first_bytes, first))
        for position, allowed in enumerate(others if len(lines) else (), 1):
            lines = lines[_is_among(data[np.minimum(starts[lines] + position, ends[lines])], allowed)]
        found.update(lines.tolist())
    return sorted(found)


def _is_among(data: np.ndarray, allowed: bytes) -> np.ndarray:
    return np.asarray(np.logical_or.reduce([data == byte for byte in allowed]))
