"""Which records name the columns, which stand above the table, and where another table starts.

The rows define the table: their columns of numbers, dates or booleans tell them from the lines above, whose cells are
of another kind. Without such evidence, a record is kept as data.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from featwright.errors import FileError, ParameterError, listed
from featwright.tables.options import ReadOptions
from featwright.tables.records import Record, fits, misfits, typed_columns, values_at

_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")
_FULL_SHARE = 0.6  # of a usual row's cells, which a header fills and a title doesn't
_MOST_HEADER_ROWS = 3  # that are joined
_MOST_LABELS = 10  # lines between the top of a table and its first row
_MOST_KEYS = 50  # a longer list of keys and values is a table
_MOST_RISING = 5  # more numbers in a row hardly go up by chance
LOOKAHEAD = 5  # a record, and the rows that show whether it starts another table


@dataclass
class Header:
    """A file's first records, divided into those above the header, the header itself and the rows."""

    preamble: list[Record]
    lines: list[Record]  # none if the columns have no names
    rows: list[Record]
    names: list[str]
    is_certain: bool = False  # no row of data could look like it
    notes: list[str] = field(default_factory=list)  # sentences for the user
    table_above: Record | None = None  # the first record of another table
    table_below: Record | None = None

    @property
    def first(self) -> Record:
        return (self.lines or self.rows)[0]


def find_header(records: list[Record], reading: ReadOptions) -> Header:
    """`records` are the first of a file that aren't blank."""
    if reading.header_row is not None:
        numbers = [record.number for record in records]
        if reading.header_row not in numbers:
            raise ParameterError(f"header_row is {reading.header_row}, but that row is empty or beyond the end.")
        start = numbers.index(reading.header_row)
        line, *rows = records[start:]
        return _with_row_names(Header(records[:start], [line], rows, line.fields, _are_names(line, rows)))
    start = _first_full(records)
    end = len(records)
    while later := next_table(records[start], records[start + 1 :]):
        if not _is_preamble(records[start : records.index(later)], later):
            end = records.index(later)
            break
        start = records.index(later)
    start = _top_of_block(records, start, reading.header is False)
    if reading.header is False or (reading.header is None and _is_data(records[start], records[start + 1 :], reading)):
        found = _without_header(records[:start], records[start:], reading)
    else:
        found = _with_row_names(_with_header(records, start, end, reading))
    found.table_below = later
    breaks = [position for position, record in enumerate(found.preamble) if record.after_blank]
    blocks = [found.preamble[top:end] for top, end in itertools.pairwise([0, *breaks, None])]
    found.table_above = next((block[0] for block in blocks if _is_table(block, len(found.names))), None)
    return found


def _is_title(record: Record) -> bool:
    """A comment, words in the first cell alone, or a key with a colon and its value."""
    has_key = record.fields[0].endswith(":") and record.extent == 2
    return record.is_comment or (record.kinds[0] == "word" and (record.extent == 1 or has_key))


def _has_years(record: Record, rows: Sequence[Record]) -> bool:
    """Whether its only values are years, above columns of other numbers."""
    typed = typed_columns(rows)
    years = [
        _YEAR.fullmatch(record.fields[position]) and not any(map(_YEAR.fullmatch, values_at(position, rows[:3])))
        for position, kind in enumerate(record.kinds)
        if kind == typed.get(position)
    ]
    return bool(years) and all(years)


def _are_names(record: Record, rows: Sequence[Record]) -> bool:
    """Whether it has words or years above typed columns."""
    return bool(misfits(record, typed_columns(rows))) or _has_years(record, rows)


def _is_row(record: Record, rows: Sequence[Record]) -> bool:
    """Whether it has a value like those below it."""
    return fits(record, typed_columns(rows)) and not _has_years(record, rows)


def _first_full(records: list[Record]) -> int:
    """The first record that is as wide and about as full as the rows."""
    body = [record for record in records if len(record.fields) > 1 and not _is_title(record)]
    if not body:
        return next((position for position, record in enumerate(records) if not record.is_comment), 0)
    extents = Counter(record.extent for record in body)
    extent = max(extents, key=lambda extent: (extent * extents[extent], extent))
    filled = _FULL_SHARE * max(len(record.filled) for record in body if record.extent == extent)
    return records.index(next(record for record in body if record.extent >= extent and len(record.filled) >= filled))


def _top_of_block(records: list[Record], start: int, has_no_header: bool) -> int:
    """While a record may be data, the one above it belongs to the table too, unless that is a title."""
    while start and not records[start].after_blank and not _are_names(records[start], records[start + 1 :]):
        above = records[start - 1]
        is_commented_header = above.is_comment and above.extent == records[start].extent
        is_row = has_no_header and not above.is_comment
        if len(above.fields) == 1 or (_is_title(above) and not (is_row or is_commented_header)):
            break
        start -= 1
    return start


def _counts_up(record: Record) -> bool:
    """Like the names 0, 1, 2, or a series of ages or wavelengths, after at most one other name."""
    numbers = [float(text) for text in record.fields if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text)]
    steps = {b - a for a, b in itertools.pairwise(numbers)}
    if not steps or min(steps) <= 0 or len(numbers) < len(record.filled) - 1:
        return False
    return len(numbers) > _MOST_RISING or (len(numbers) > 2 and len(steps) == 1) or record.filled == ["0", "1"]


def _is_data(first: Record, rows: Sequence[Record], reading: ReadOptions) -> bool:
    """Whether the first record is like the others. At prediction, the names of training tell."""
    if not first.has_values or any(name in reading.types for name in first.filled):
        return False
    if len(reading.types) > 1 and all(re.fullmatch(r"column_\d+", name) for name in reading.types):
        return True
    return fits(first, typed_columns(rows)) and not (_are_names(first, rows) or _counts_up(first))


def _without_header(preamble: list[Record], rows: list[Record], reading: ReadOptions) -> Header:
    extent = max(row.extent for row in rows)
    names = [f"column_{position + 1}" for position in range(max(len(row.fields) for row in rows))]
    names = [name for position, name in enumerate(names) if position < extent or name in reading.types]
    note = f"There is no header, so the columns are named {listed(names, 2)}. If there is one, use --header."
    is_expected = reading.header is False or names[0] in reading.types
    return Header(preamble, [], rows, names, notes=[] if is_expected else [note])


def _with_header(records: list[Record], start: int, end: int, reading: ReadOptions) -> Header:
    """Of the lines above the first row, the fullest has the names. Others complete them, or are skipped."""
    valued = [record for record in records[start + 1 : end] if record.has_values]
    body = records[records.index(valued[min(len(valued) // 4, _MOST_LABELS)]) if valued else start + 1 : end]
    top = [records[start], *itertools.takewhile(lambda x: _are_names(x, body), records[start + 1 : end][:_MOST_LABELS])]
    rivals = [line for line in top[1:] if _is_label(line, body) and _is_surely_label(line, body)]
    first = records.index(max([top[0], *rivals], key=lambda line: _fullness(line, body))) if rivals else start
    labels = [line for line in top[first - start + 1 :] if _is_label(line, body)]
    last = first + 1
    while last - first < _MOST_HEADER_ROWS and last + 1 < end and _completes(records[first:last], records[last:]):
        last += 1
    while last - first < _MOST_HEADER_ROWS and first and _spans(records[first - 1], records[first:last]):
        first -= 1
    names = records[first:last]
    if set(labels) & set(rivals) and end - records.index(labels[-1]) > 2:
        last = max(last, records.index(labels[-1]) + 1)
    lines, rows = records[first:last], records[last:]
    found = Header(records[:first], lines, rows, _joined(names), any(_are_names(x, rows) for x in lines))
    if len(names) > 1:
        found.notes.append(f"Joined the names from {names[0].place} to {names[-1].place}.")
    if skipped := lines[len(names) :]:
        others = f" down to {skipped[-1].place}," if len(skipped) > 1 else ""
        found.notes.append(
            f"Skipped {skipped[0].place}, {skipped[0]},{others} as units or labels. To keep all, use --header-row."
        )
    if len(lines) == 1 and reading.header is None and not any(name in reading.types for name in found.names):
        found.notes += _doubts(lines[0], rows)
    return found


def _fullness(line: Record, rows: Sequence[Record]) -> tuple[bool, int]:
    """Whether it has as many fields as the rows, and how many different names it has."""
    return len(line.fields) == len(rows[0].fields), len(set(line.filled))


def _is_label(line: Record, rows: Sequence[Record]) -> bool:
    """Whether it has names and no values. A word that its column has again stands for a value, as "absent" may."""
    typed = typed_columns(rows)
    recurs = any(line.fields[i] in values_at(i, rows) for i in typed if i < line.extent and line.kinds[i] == "word")
    return _are_names(line, rows) and not (_is_row(line, rows) or recurs)


def _is_surely_label(line: Record, rows: Sequence[Record]) -> bool:
    """Rather than a row with a stray word: none of its cells could be a value, or each typed column has its own."""
    typed = typed_columns(rows)
    words = misfits(line, typed)
    if len(line.fields) > 1 and len(words) == len(line.kinds) - line.kinds.count("missing"):
        return True
    is_own = len(set(words)) > 1 or any(len(word.split()) > 2 or word[0] in "{([" for word in words)
    return (len(words) == len(typed) and is_own) or not re.search(r"\w", line.text)


def _doubts(line: Record, rows: list[Record]) -> list[str]:
    """Where the reading that keeps most lines was taken, but another is plausible."""
    if fits(line, typed_columns(rows)) and not _are_names(line, rows) and line.filled[0] != "0":
        return [f"Took the names from {line.place}, {line}. If that is data, use --no-header."]
    for position, row in enumerate(rows[:_MOST_HEADER_ROWS] if line.extent == 2 else ()):  # as a key and its value
        below = rows[position + 1 :]
        if (
            set(row.kinds) == {"word"}
            and row.extent > 1
            and len(below) > 1
            and (row.extent > 2 or _are_names(row, below))
        ):
            return [f"Took {row.place}, {row}, for data. If it has the names, use --header-row {row.number}."]
    return []


def _completes(lines: list[Record], records: list[Record]) -> bool:
    """Whether the first of `records` is no row, and has text under a name that is empty or repeated."""
    record, *rows = records
    counts = Counter(names := _joined(lines))
    pairs = enumerate(zip(names, record.fields, strict=False))
    completed = [position for position, (name, text) in pairs if text and (not name or counts[name] > 1)]
    if _is_row(record, rows) or record.fields == lines[0].fields or not completed:
        return False
    if completed == [0]:  # the name of an index, as pandas writes it under several rows of names
        return len(lines) > 1 and record.extent == 1
    return _is_label(record, rows[1:] or rows) or (not record.fields[0] and all(row.fields[0] for row in rows))


def _spans(above: Record, lines: list[Record]) -> bool:
    """Whether a record names groups of the columns, without which their names are incomplete."""
    if lines[0].after_blank or _is_title(above):
        return False
    names = _joined(lines)
    is_merged = above.fields[0] == names[0] != ""  # a sheet's cell over both rows
    return is_merged or len(set(_joined([above, *lines])[: len(names)]) - {""}) > len(set(names) - {""})


def _joined(lines: list[Record]) -> list[str]:
    """A name above several columns stands in the first of them, and reaches as far as there are names below it."""
    names, parts = [], [""] * len(lines)
    for cells in itertools.zip_longest(*(line.fields for line in lines), fillvalue=""):
        inherited = next((level for level, text in enumerate(cells) if text), 0)
        parts = [*parts[:inherited], *cells[inherited:]]
        names.append(" ".join(dict.fromkeys(filter(None, parts))))
    return names


def _with_row_names(found: Header) -> Header:
    """R's `write.table` starts each row with its name, and leaves that column out of the header."""
    rows, width = found.rows, len(found.names) + 1
    if not rows or any(len(row.fields) != width for row in rows) or all(row.extent < width for row in rows):
        return found
    # Without R's quotes, one field more is likelier a comma inside a value, or a title above two columns.
    is_like_r = rows[0].text[0] == '"' or (found.first.separator != "," and width > 2)
    if is_like_r and len({row.fields[0] for row in rows}) == len(rows):
        found.names = ["", *found.names]
        found.notes = ["Each row has one field more than the header. The first is read as the row's name, 'column_1'."]
    return found


def _starts_table(header: Record, before: Record, records: Sequence[Record]) -> bool:
    """Whether the first of `records` is the header of another table. `before` is the record above it."""
    record, *rows = records
    rows = list(itertools.takewhile(lambda row: not row.after_blank, rows))
    is_split = len(header.fields) > 1
    if not rows or record.fields == header.fields or (is_split and (len(record.filled) < 2 or _is_title(record))):
        return False
    is_set_off = record.after_blank or (is_split and _is_title(before))
    has_own_width = all(len(row.fields) == len(record.fields) != len(header.fields) for row in rows)
    if is_set_off and has_own_width and not record.has_values:
        return True
    shares_name = record.kinds[0] == "word" and record.fields[0] == header.fields[0] and before is not header
    if not (is_set_off or has_own_width or shares_name):
        return False
    words = misfits(record, typed := typed_columns(rows))
    return _are_names(record, rows) and not (words and fits(record, typed)) and len(set(words)) == len(words)


def next_table(header: Record, records: list[Record]) -> Record | None:
    """The first record of another table than that of `header`, among records below it."""
    for position, (before, record) in enumerate(itertools.pairwise([header, *records])):
        if _starts_table(header, before, records[position : position + LOOKAHEAD]):
            return record
    return None


def _is_table(block: list[Record], width: int) -> bool:
    """Rather than titles, or keys with their values. `width` is that of the table below it."""
    block = [record for record in block if len(record.filled) > 1 and not _is_title(record)]
    if len(block) < 3:
        return len(block) == 2 and all(len(record.filled) == width > 2 for record in block)
    is_wide = all(len(record.filled) == block[0].extent > 2 for record in block[1:3])
    return is_wide or len(block) > _MOST_KEYS or _are_names(block[0], block[1:])


def _is_preamble(block: list[Record], header: Record) -> bool:
    return not _is_table(block, header.extent) and (len(block) < 3 or block[0].extent <= header.extent)


def two_tables(first: Record, second: Record) -> FileError:
    return FileError(
        f"One table starts on {first.place}, and another on {second.place}. Choose one with "
        f"--range {first.number}:{second.number - 1} or --range {second.number}:."
    )
