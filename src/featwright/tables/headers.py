"""Which records name the columns, which stand above the table, and where another table starts.

The rows define the table: a line has names if its cells are of another kind than the numbers, dates or booleans below
it. Without such evidence, a record is kept as data.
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
_MOST_JOINED = 3  # lines of names
_MOST_LABELS = 10  # lines between the names and the first row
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
    table_below: Record | None = None  # the first record of another table

    @property
    def first(self) -> Record:
        return (self.lines or self.rows)[0]


def find_header(records: list[Record], options: ReadOptions) -> Header:
    """`records` are the first of a file that aren't blank."""
    if options.header_row is not None:
        numbers = [record.number for record in records]
        if options.header_row not in numbers:
            raise ParameterError(f"header_row is {options.header_row}, but that row is empty or beyond the end.")
        start = numbers.index(options.header_row)
        line, *rows = records[start:]
        return _with_row_names(Header(records[:start], [line], rows, line.fields, bool(_names(line, rows))))
    start = _top(records, options)
    # A later line of names takes over, unless a whole table stands above it.
    while later := next_table(records[start], records[start + 1 :]):
        if _is_table(records[start : records.index(later)], later.extent):
            break
        start = records.index(later)
    preamble, table = records[:start], records[start:]
    if options.header is False or (options.header is None and _is_data(table[0], table[1:], options)):
        found = _without_header(preamble, table, options)
    else:
        found = _with_row_names(_with_header(preamble, table, options))
    found.table_below = later
    return found


def _is_title(record: Record) -> bool:
    """A comment, words in the first cell alone, or a key with a colon and its value."""
    has_key = record.fields[0].endswith(":") and record.extent == 2
    return record.is_comment or (record.kinds[0] == "word" and (record.extent == 1 or has_key))


def _names(record: Record, rows: Sequence[Record]) -> list[str]:
    """Its cells that can't be values of the rows below: words above typed columns, years above others, or a rule."""
    typed = typed_columns(rows)
    values = [position for position, kind in enumerate(record.kinds) if kind == typed.get(position)]
    years = [
        record.fields[position]
        for position in values
        if _YEAR.fullmatch(record.fields[position]) and not any(map(_YEAR.fullmatch, values_at(position, rows[:3])))
    ]
    is_rule = "---" in record.text and not re.search(r"\w", record.text)
    return record.filled if is_rule else misfits(record, typed) + (years if len(years) == len(values) else [])


def _is_label(record: Record, rows: Sequence[Record]) -> bool:
    """Whether it has names and no values. A word that its column has again, such as "absent", stands for a value."""
    names, typed = set(_names(record, rows)), typed_columns(rows)
    cells = [(position, record.fields[position]) for position in typed if position < record.extent]
    return bool(names) and not any(
        text in values_at(position, rows[_MOST_JOINED:]) if text in names else record.kinds[position] != "missing"
        for position, text in cells
    )


def _top(records: list[Record], options: ReadOptions) -> int:
    """The start of the first block of lines that is as wide as most rows, or that is a table of its own."""
    blocks: list[list[Record]] = [[]]
    for record in records:
        is_title = record.is_comment if options.header is False else _is_title(record)
        if record.after_blank or is_title:
            blocks.append([])
        if len(record.fields) > 1 and not is_title:
            blocks[-1].append(record)
    if not (extents := Counter(record.extent for block in blocks for record in block)):
        return next((position for position, record in enumerate(records) if not record.is_comment), 0)
    extent = max(extents, key=lambda extent: (extent * extents[extent], extent))
    first = next(block[0] for block in blocks if any(x.extent >= extent for x in block) or _is_table(block, extent))
    start = records.index(first)
    is_commented_out = start and records[start - 1].is_comment and records[start - 1].extent == extent
    return start - bool(is_commented_out and not first.after_blank and not _names(first, records[start + 1 :]))


def _counts_up(record: Record) -> bool:
    """Like the names 0, 1, 2, or a series of ages or wavelengths, after at most one other name."""
    numbers = [float(text) for text in record.fields if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text)]
    steps = {b - a for a, b in itertools.pairwise(numbers)}
    if not steps or min(steps) <= 0 or len(numbers) < len(record.filled) - 1:
        return False
    return len(numbers) > _MOST_RISING or (len(numbers) > 2 and len(steps) == 1) or record.filled == ["0", "1"]


def _is_data(first: Record, rows: Sequence[Record], options: ReadOptions) -> bool:
    """Whether the first record is like the others. At prediction, the names of training tell."""
    if not first.has_values or any(name in options.types for name in first.filled):
        return False
    if len(options.types) > 1 and all(re.fullmatch(r"column_\d+", name) for name in options.types):
        return True
    return fits(first, typed_columns(rows)) and not (_names(first, rows) or _counts_up(first))


def _without_header(preamble: list[Record], rows: list[Record], options: ReadOptions) -> Header:
    extent = max(row.extent for row in rows)
    names = [f"column_{position + 1}" for position in range(max(len(row.fields) for row in rows))]
    names = [name for position, name in enumerate(names) if position < extent or name in options.types]
    note = f"There is no header, so the columns are named {listed(names, 2)}. If there is one, use --header."
    is_expected = options.header is False or names[0] in options.types
    return Header(preamble, [], rows, names, notes=[] if is_expected else [note])


def _with_header(preamble: list[Record], table: list[Record], options: ReadOptions) -> Header:
    """Incomplete names are joined with the lines below. Further lines of labels are skipped."""
    valued = [position for position, record in enumerate(table) if position and record.has_values]
    body = table[valued[min(len(valued) // 4, _MOST_LABELS)] if valued else 1 :]  # labels may have a few values too
    joined = 1
    while joined < min(_MOST_JOINED, len(table) - 1) and _completes(table[:joined], table[joined], body):
        joined += 1
    unlike = list(itertools.takewhile(lambda line: _names(line, body), table[joined:-2][:_MOST_LABELS]))
    labels = [line for line in unlike if _is_label(line, body)]
    end = table.index(labels[-1]) + 1 if any(_is_no_stray_word(line, body) for line in labels) else joined
    lines, rows = table[:end], table[end:]
    found = Header(preamble, lines, rows, _joined(lines[:joined]), any(_names(line, rows) for line in lines))
    if joined > 1:
        found.notes.append(f"Joined the names from {lines[0].place} to {lines[joined - 1].place}.")
    if end > joined:
        skipped = f"{lines[joined].place}, {lines[joined]}," + f" down to {lines[-1].place}," * (end > joined + 1)
        found.notes.append(f"Skipped {skipped} as units or labels. To keep all, use --header-row.")
    if end == 1 and options.header is None and not any(name in options.types for name in found.names):
        found.notes += _doubts(lines[0], rows)
    return found


def _completes(lines: list[Record], below: Record, rows: Sequence[Record]) -> bool:
    """Whether a record is no row, and has text under a name that is empty or repeated."""
    counts = Counter(names := _joined(lines))
    pairs = list(zip(names, below.fields, strict=False))
    if len(lines) > 1 and not names[0] and below.extent == 1:  # the name of an index, as pandas writes it
        return True
    if below.fields == lines[0].fields or not any(text and (not name or counts[name] > 1) for name, text in pairs[1:]):
        return False
    rows = [row for row in rows if row.number > below.number]
    return _is_label(below, rows) or (_lacks_key(below, rows) and not fits(below, typed_columns(rows)))


def _lacks_key(record: Record, rows: Sequence[Record]) -> bool:
    return not record.fields[0] and all(row.fields[0] for row in rows[:LOOKAHEAD])


def _is_no_stray_word(label: Record, rows: Sequence[Record]) -> bool:
    """Whether a line is more than a row with a word in place of a number."""
    names = _names(label, rows)
    if len(names) >= len(label.kinds) - label.kinds.count("missing"):  # no cell could be a value
        return len(label.filled) > 1 or _lacks_key(label, rows) or "---" in label.text
    is_varied = len(set(names)) > 1 or any(len(name.split()) > 2 or name[0] in "{([" for name in names)
    return is_varied and len(names) == len(typed_columns(rows))


def _doubts(line: Record, rows: list[Record]) -> list[str]:
    """Warnings, where the layout that keeps most lines was taken but another is plausible."""
    if fits(line, typed_columns(rows)) and not _names(line, rows) and line.filled[0] != "0":
        return [f"Took the names from {line.place}, {line}. If that is data, use --no-header."]
    for position, row in enumerate(rows[:-2][:_MOST_JOINED] if line.extent == 2 else ()):  # as a key and its value
        if set(row.kinds) == {"word"} and (row.extent > 2 or (row.extent == 2 and _names(row, rows[position + 1 :]))):
            return [f"Took {row.place}, {row}, for data. If it has the names, use --header-row {row.number}."]
    return []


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


def next_table(header: Record, records: list[Record]) -> Record | None:
    """Among the records below a header, the first that names the columns of another table."""
    is_set_off = has_rows = False
    for position, record in enumerate(records):
        is_set_off |= record.after_blank
        if len(header.fields) > 1 and (_is_title(record) or len(record.filled) < 2):
            is_set_off |= has_rows and _is_title(record)
            continue
        rows = list(itertools.takewhile(lambda row: not row.after_blank, records[position + 1 : position + LOOKAHEAD]))
        if rows and _starts_table(record, rows, [header, *records[:position]], is_set_off):
            return record
        is_set_off, has_rows = False, has_rows or record.has_values
    return None


def _starts_table(record: Record, rows: list[Record], above: list[Record], is_set_off: bool) -> bool:
    """It takes names above typed columns, and one sign of a new start; without such names, two signs."""
    if record.fields == (header := above[0]).fields:
        return False
    has_own_width = all(len(row.fields) == len(record.fields) != len(header.fields) for row in rows[:2])
    shares_name = record.kinds[0] == "word" and record.fields[0] == header.fields[0]
    is_complete = len(set(record.filled)) == record.extent
    is_fullest = is_complete and all(len({line.fields[0], *line.filled}) < record.extent for line in above)
    if is_set_off and has_own_width and not record.has_values:
        return True
    if not (is_set_off or has_own_width or (len(above) > 1 if shares_name else is_fullest)):
        return False
    return _is_label(record, rows) and len(set(names := _names(record, rows))) == len(names)


def _is_table(block: list[Record], width: int) -> bool:
    """Rather than titles, or keys with their values. `width` is that of the table below it."""
    block = [record for record in block if (len(record.filled) > 1 or record.has_values) and not _is_title(record)]
    if len(block) < 3:
        return len(block) == 2 and all(len(record.filled) == width > 2 for record in block)
    is_wide = all(len(record.filled) == block[0].extent > 2 for record in block[1:3])
    return is_wide or len(block) > _MOST_KEYS or bool(_names(block[0], block[1:]))


def two_tables(first: Record, second: Record) -> FileError:
    return FileError(
        f"One table starts on {first.place}, and another on {second.place}. Choose one with "
        f"--range {first.number}:{second.number - 1} or --range {second.number}:."
    )
