"""The lines among a table's rows that are no data: empty ones, comments, and the header again.

They are found in the file's bytes, so that the rows between them are never split in Python.
"""

from __future__ import annotations

import codecs
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from featwright.tables.headers import LOOKAHEAD, next_table, two_tables
from featwright.tables.layout import Layout
from featwright.tables.records import EMPTY_ROW_MARK, first_records
from featwright.tables.sources import File, decoded, rewound, size_of

_BLOCK_BYTES = 2**19
_START_BYTES = 4  # of a line, which are enough to rule out most rows of data
_MOST_TABLES = 100  # a file with more empty lines doesn't use them to divide tables


class _Line(NamedTuple):
    kind: str  # "empty", "comment", "header", or the "fence" of a table that was pasted from Markdown
    number: int  # of its line
    start: int
    end: int
    has_separator: bool


def spans_to_cut(file: File, layout: Layout, keeps_empty_rows: bool, counts: Counter[str]) -> Iterator[tuple[int, int]]:
    """Their starts and ends in bytes, which are counted by kind.

    Empty lines at the end need no copy to be left out, so they are only counted, as "trailing".
    """
    for position, run in enumerate(_runs(_interruptions(file, layout))):
        is_end = run[-1].end >= size_of(file)
        if position < _MOST_TABLES and not is_end:
            _check_same_table(file, layout, run[0])
        for line in run:
            # An empty line holds the place of a row where that is all that a row of missing values can look like.
            is_row = len(layout.header) == 1 or (keeps_empty_rows and line.has_separator)
            if line.kind == "empty" and (is_end or is_row):
                counts["trailing"] += is_end
            else:
                counts[line.kind] += 1
                yield line.start, line.end


def _runs(lines: Iterator[_Line]) -> Iterator[list[_Line]]:
    """Of lines without a row between them."""
    run: list[_Line] = []
    for line in lines:
        if run and run[-1].end < line.start:
            yield run
            run = []
        run.append(line)
    yield from filter(None, [run])


def _check_same_table(file: File, layout: Layout, line: _Line) -> None:
    file.seek(line.start)
    records = first_records(map(decoded, file), layout.separator, 2 * LOOKAHEAD, line.number)
    if line.kind == "empty" and (later := next_table(layout.found.first, records)):
        raise two_tables(layout.found.first, later)


def _interruptions(file: File, layout: Layout) -> Iterator[_Line]:
    separator, headers = layout.separator.encode(), _header_spellings(layout)
    pattern, blank = _pattern(layout), b' \t\r\n"' + separator
    prefixes = {b"#", b'"#', b"```", *(text[:_START_BYTES] for text in headers)}
    beginnings = [[blank] * _START_BYTES, *([bytes([byte]) for byte in prefix] for prefix in prefixes)]
    offset = sum(map(len, itertools.islice(rewound(file), layout.lines_above)))
    number, quotes = layout.lines_above + 1, 0
    while block := _whole_lines(file, offset):
        data = np.frombuffer(block, np.uint8, block.rfind(b"\n") + 1)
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
                    yield _Line(kind, number + index, start, start + len(text), separator in text)
        quotes += int(np.count_nonzero(data[counted:] == ord('"'))) if b'"' in block else 0
        offset, number = offset + len(data), number + len(ends)


def _whole_lines(file: File, offset: int) -> bytes:
    """At least one, unless the file ends here. The start of another may follow them."""
    file.seek(offset)
    block = file.read(_BLOCK_BYTES)
    return block if b"\n" in block or not block else (block + file.readline()).removesuffix(b"\n") + b"\n"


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
    present = first_bytes.tobytes()
    for first, *others in beginnings:
        if any(byte in present for byte in first):
            lines = np.flatnonzero(_is_among(first_bytes, first))
            for position, allowed in enumerate(others, 1):
                lines = lines[_is_among(data[np.minimum(starts[lines] + position, ends[lines])], allowed)]
            found.update(lines.tolist())
    return sorted(found)


def _is_among(data: np.ndarray, allowed: bytes) -> np.ndarray:
    return np.asarray(np.logical_or.reduce([data == byte for byte in allowed]))
