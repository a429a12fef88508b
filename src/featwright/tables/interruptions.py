"""The lines among a table's rows that are no data: empty ones, comments, and the header again.

Most files have none, which their parsed rows show. Only the others are searched, in their bytes.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from featwright.tables.headers import LOOKAHEAD, next_table, two_tables
from featwright.tables.layout import Layout
from featwright.tables.records import EMPTY_ROW_MARK, first_records
from featwright.tables.sources import BLOCK_BYTES, File, decoded, rewound, size_of

_END_BYTES = 2**12
_MOST_TABLES = 100  # a file with more empty lines doesn't use them to divide tables


class _Line(NamedTuple):
    kind: str  # "empty", "comment", "header", or the "fence" of a table that was pasted from Markdown
    number: int
    start: int
    end: int
    has_separator: bool


def count_possible_interruptions(cells: pl.DataFrame, layout: Layout) -> int:
    """The rows that such lines would have given. `cells` are trimmed, with nulls for the empty ones."""
    others, count = cells.get_columns()[1:], 0
    if all(column.has_nulls() for column in others):
        alone = (
            cells.lazy().filter(pl.all_horizontal(True, pl.exclude("0").is_null())).select(pl.first().cast(pl.String))
        )
        count += alone.select(pl.first().str.contains("^(?:#|```|\ufeff)").fill_null(True).sum()).collect().item()
    for line in layout.found.lines if layout.found.is_certain else ():
        column = cells.to_series(last := min(line.extent, cells.width) - 1)
        if column.dtype != pl.Boolean:  # or the name would have failed to parse
            count += int((column == pl.Series([line.fields[last]]).cast(column.dtype, strict=False)).sum())
    return count


def count_empty_end(file: File, layout: Layout) -> int:
    """The empty lines that a file ends in, which need no copy to be left out."""
    file.seek(max(size_of(file) - _END_BYTES, 0))
    pattern, lines = _pattern(layout), file.read().splitlines()[1:]
    matches = (pattern.match(b"\n" + line + b"\n") for line in reversed(lines))
    return sum(1 for _ in itertools.takewhile(lambda match: match and match.lastgroup == "empty", matches))


def spans_to_cut(file: File, layout: Layout, keeps_empty_rows: bool, counts: Counter[str]) -> Iterator[tuple[int, int]]:
    """Their starts and ends in bytes. They are counted by kind."""
    for position, run in enumerate(_runs(_interruptions(file, layout))):
        is_end = run[-1].end >= size_of(file)
        if position < _MOST_TABLES and not is_end and run[0].kind == "empty":
            _check_same_table(file, layout, run[0])
        for line in run:
            # An empty line holds the place of a row where that is all that a row of missing values can look like.
            may_be_row = len(layout.header) == 1 or (keeps_empty_rows and line.has_separator)
            if is_end or not (line.kind == "empty" and may_be_row):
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
    if later := next_table(layout.found.first, records):
        raise two_tables(layout.found.first, later)


def _interruptions(file: File, layout: Layout) -> Iterator[_Line]:
    pattern, offset = _pattern(layout), sum(map(len, itertools.islice(rewound(file), layout.lines_above)))
    number, quotes = layout.lines_above, 0
    while offset < size_of(file):
        file.seek(offset)  # the caller reads from the file too
        lines = file.read(BLOCK_BYTES) + file.readline()
        block, counted = b"\n" + lines.removesuffix(b"\n") + b"\n", 0
        for match in pattern.finditer(block):
            start, text = match.start(), match[kind := str(match.lastgroup)]
            number, quotes = number + block.count(b"\n", counted, start), quotes + block.count(b'"', counted, start)
            counted = start
            if quotes % 2 == 0:  # else it is part of a value
                yield _Line(
                    kind, number + 1, offset + start, offset + start + len(text), layout.separator.encode() in text
                )
        number, quotes = (
            number + block.count(b"\n", counted, -1),
            quotes + (b'"' in block and block.count(b'"', counted)),
        )
        offset += len(lines)


def _pattern(layout: Layout) -> re.Pattern[bytes]:
    """It matches the line feed before such a line, and names the line's kind."""
    separator = re.escape(layout.separator)
    end = rf"[{separator}]*\r?\n"
    kinds = {"empty": rf'(?!{EMPTY_ROW_MARK}{end})(?:[ \t\r{separator}]|" *"(?!"))*\n', "fence": r"```\r?\n"}
    if len(layout.header) > 1:  # in the first cell alone. A code such as #12 or #fff starts a row.
        kinds["comment"] = rf'(?:#[# \t][^{separator}\n]*|"#[# \t][^"\n]*"){end}|#(?![0-9])[^{separator}\n]*\n'
    if headers := _header_spellings(layout):
        spellings = (r"\r?\n".join(map(re.escape, text.split("\n"))) for text in headers)
        kinds["header"] = f"(?:\ufeff)?(?:{'|'.join(spellings)})"
    alternatives = "|".join(f"(?P<{kind}>{text})" for kind, text in kinds.items())
    starts = re.escape(' \t\r\n"`#\ufeff' + layout.separator + "".join(text[0] for text in headers))
    return re.compile(rf"\n(?=[{starts}])(?={alternatives})".encode())  # one byte rules out most rows


def _header_spellings(layout: Layout) -> set[str]:
    """As it stands where files were joined end to end. None if a row of data might equal it."""
    texts = set()
    for line in layout.found.lines if layout.found.is_certain else ():
        names = line.fields[: layout.width]
        texts |= {line.text, *(line.separator.join(quote + x + quote for x in names) + "\n" for quote in ("", '"'))}
    return texts
