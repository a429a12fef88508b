"""The totals and notes at the end of a file."""

from __future__ import annotations

import contextlib
import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from featwright.errors import DataError, FileError
from featwright.tables.layout import Layout
from featwright.tables.options import ReadOptions
from featwright.tables.records import CellKind, Record, filled_records, fits, misfits, read_records, typed_columns
from featwright.tables.sources import File, size_of

_TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt|insgesamt):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(?:average|mean|median|min|max|count):?", re.IGNORECASE)
_NOTE = re.compile(r"(?:sources?|(?:foot)?notes?) ?:|\(\d+ rows?\b|©|copyright |\*+ ?\w+ \w", re.IGNORECASE)
_TAIL_BYTES, _MOST_TAIL_BYTES = 2**15, 2**22
_MOST_LINES = 100
_ROWS_ABOVE = 50  # that a footer is compared with
_ADDENDS = 5  # fewer numbers may add up to the next by chance
_LABEL_WORDS = 3  # a column with longer values holds sentences, among which a note doesn't stand out


@dataclass(frozen=True)
class Footer:
    records: list[Record]  # without the blank ones
    size: int  # in bytes, up to the end of the file
    follows_empty_row: bool  # one that is marked as data


def find_footer(file: File, layout: Layout, reading: ReadOptions) -> Footer:
    """The last `reading.skip_footer` records, or else those that are seen to be no data."""
    count = reading.skip_footer
    lines, records, is_whole = _tail(file, layout, (_MOST_LINES if count is None else count) + _ROWS_ABOVE)
    filled = list(filled_records(records))
    if count is None:
        count = _count(filled, layout, is_whole, reading.counts_empty_rows(layout.names))
    elif count and count >= len(filled):
        raise DataError(f"skip_footer is {count}, which leaves no rows.")
    footer = filled[len(filled) - count :]
    fences = [record for record in records[-3:] if record.text.startswith("```")]
    start = min((record.number for record in footer + fences), default=math.inf)
    cut = sum(record.text.count("\n") for record in records if record.number >= start)
    size = sum(map(len, lines[len(lines) - cut :]))
    return Footer(footer, size, any(record.is_marked_empty for record in records))


def _tail(file: File, layout: Layout, count: int) -> tuple[list[bytes], list[Record], bool]:
    """The last lines, about `count` records or more from them, and whether those are all the file's rows."""
    size = _TAIL_BYTES
    while True:
        file.seek(offset := max(size_of(file) - size, 0))
        lines = file.read().splitlines(keepends=True)[1 if offset else layout.lines_above :]
        odd = [i for i, line in enumerate(lines) if line.count(b'"') % 2]
        if offset and len(odd) % 2 and 2 * odd[0] < len(lines):  # it starts inside a quoted value
            lines = lines[odd[0] + 1 :]
        if not offset or len(lines) >= 2 * count or (size > _MOST_TAIL_BYTES and len(lines) > count - _MOST_LINES):
            break
        size *= 4
    records: list[Record] = []
    with contextlib.suppress(FileError):  # it is reported, with its true line, when the rows are read
        texts = (line.decode(errors="replace").rstrip("\r\n").removeprefix("\ufeff") + "\n" for line in lines)
        records = list(read_records(texts, layout.separator))
    return lines, records, not offset


def _count(records: list[Record], layout: Layout, is_whole: bool, has_empty_rows: bool) -> int:
    """Of the last records that are no complete rows, those from the first that is clearly a total or a note."""
    if len(layout.header) < 2 or len(records) < 2:
        return 0
    sample = records[: min(_ROWS_ABOVE, (len(records) + 1) // 2)]
    typed, usual = typed_columns(sample), statistics.median_high(len(row.filled) for row in sample)
    count = 0
    for position in range(len(records) - 1, max(len(records) - _MOST_LINES, 1) - 1, -1):
        record, above = records[position], records[:position]
        label, filled = record.filled[0], len(record.filled)
        is_total = _is_total(record, above, is_whole) and not _recurs(record, [*layout.found.rows[:position], *above])
        is_labelled = is_total or _NOTE.match(label) or _STATISTIC.fullmatch(label)
        is_sparse = filled < usual and filled <= max(usual // 2, 2)
        if not (is_labelled or is_sparse or (typed and not fits(record, typed))):
            break
        is_set_off = (
            record.after_blank and not has_empty_rows and 2 * sum(row.after_blank for row in sample) < len(sample)
        )
        is_note = _is_note(record, above[-_ROWS_ABOVE:], typed, is_set_off) and not _recurs(record, sample[:position])
        if is_total or is_note:
            count = len(records) - position
    return count


def _recurs(record: Record, rows: Sequence[Record]) -> bool:
    """Whether its label is one of its column's values, like a category that is called Total."""
    label = record.filled[0]
    position = record.fields.index(label)
    return record.kinds[position] == "word" and any(row.fields[position : position + 1] == [label] for row in rows)


def _is_total(record: Record, above: list[Record], is_whole: bool) -> bool:
    """It is labelled as one, or its numbers are the sums of their columns."""
    label, *values = dict.fromkeys(record.filled)
    if len(above) < 2:
        return False
    if _TOTAL.fullmatch(label) and values and all(re.search(r"\d|^\W+$", text) for text in values):
        return True
    numbers = [i for i, kind in enumerate(record.kinds) if kind == "number"]
    if not is_whole or not numbers or record.kinds[0] not in ("word", "missing"):
        return False
    least = 2 if any(map(_TOTAL.fullmatch, label.split())) else _ADDENDS
    for position in numbers:
        addends = [x for row in above if position < row.extent and (x := _amount(row.fields[position]))]
        if len(addends) < least or min(addends) < 0 or not math.isclose(sum(addends), _amount(record.fields[position])):
            return False
    return True


def _amount(text: str) -> float:
    """Near enough to recognise a sum, and 0 for what is no number."""
    digits = re.sub(r"[^\w.,-]|,(?=\d{3})", "", text).replace(",", ".")
    return float(digits) if re.fullmatch(r"-?\d+(\.\d+)?", digits) else 0


def _is_note(record: Record, above: list[Record], typed: dict[int, CellKind], is_set_off: bool) -> bool:
    """Words that are set off by a blank line, or that are unlike the values above them."""
    label = record.filled[0]
    position = record.fields.index(label)
    if record.kinds[position] != "word":
        return False
    if is_set_off or (_NOTE.match(label) and not fits(record, typed)):
        return True
    if position in typed:
        return bool(misfits(record, typed)) and (not fits(record, typed) or bool(_STATISTIC.fullmatch(label)))
    rows = [row for row in above if fits(row, typed) or (not typed and len(row.filled) > 1)]
    words = max((len(row.fields[position].split()) for row in rows if position < row.extent), default=0)
    # It takes less to tell a note that ends like a sentence, or that lacks the separators which every row has.
    is_prose = label.endswith(".") or (len(record.fields) == 1 and all(len(row.fields) > 1 for row in rows))
    is_longer = 0 < words <= _LABEL_WORDS and len(label.split()) > (words if is_prose else 2 * words)
    return is_longer and not fits(record, typed)
