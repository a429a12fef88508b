"""The totals and notes at the end of a file."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence

from featwright.errors import DataError
from featwright.parsing.amounts import OTHER_MARK, Mark, plain_amount
from featwright.tables.headers import two_tables
from featwright.tables.layout import Layout
from featwright.tables.options import ReadOptions
from featwright.tables.records import CellKind, Record, first_records, fits, misfits, typed_columns, values_at
from featwright.tables.sources import File, decoded, size_of

_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:total[est]?|totaal|sum|summe|(?:ins)?gesamt(?:ergebnis)?"
    r"|razem|toplam|итого|всего|合计|合計|합계)(?::.*)?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?:average|mean|median|min|max|count):?", re.IGNORECASE)
# A label with a colon, a count of rows, a copyright, a footnote's asterisk or a rule.
_NOTE = re.compile(r"(?:\w+ ){0,2}[^\W\d]+ ?(?::(?!\S)|\uff1a)|\(\d+ \w+|©|[Cc]opyright |\*+ ?\w+ \w|[-_=]{3}")
_TAIL_BYTES, _MOST_TAIL_BYTES = 2**15, 2**22
_MOST_LINES = 100
_ROWS_ABOVE = 50  # that a footer is compared with
_ADDENDS = 5  # fewer numbers may add up to the next by chance
_COLUMNS_TO_ADD = 10
_LABEL_WORDS = 3  # a column with longer values holds sentences, among which a note doesn't stand out


def find_footer(file: File, layout: Layout, options: ReadOptions) -> tuple[list[Record], int]:
    """The last `options.skip_footer` records, or else those that are seen to be no data; and their offset in bytes."""
    count = asked = options.skip_footer
    lines, is_whole = _tail(file, layout, (_MOST_LINES if count is None else count) + _ROWS_ABOVE)
    records = first_records(map(decoded, lines), layout.separator, len(lines), number=0)
    if count is None:
        count = _count(records, layout, is_whole, options.counts_empty_rows(layout.names))
    elif count and count >= len(records):
        raise DataError(f"skip_footer is {count}, which leaves no rows.")
    footer = records[len(records) - count :]
    # Keys with their values, or a few narrow lines, may look like a table of their own and still be notes.
    if (below := layout.found.table_below) and not (
        any(record.text == below.text for record in footer) and (below.extent < max(len(layout.header), 3) or asked)
    ):
        raise two_tables(layout.found.first, below)
    return footer, size_of(file) - sum(map(len, lines[footer[0].number :] if footer else ()))


def _tail(file: File, layout: Layout, count: int) -> tuple[list[bytes], bool]:
    """The last lines, which hold about `count` records or more, and whether those are all the file's rows."""
    size, blank = _TAIL_BYTES, f" \r\n{layout.separator}".encode()
    while True:
        file.seek(offset := max(size_of(file) - size, 0))
        lines = file.read().splitlines(keepends=True)[1 if offset else layout.lines_above :]
        odd = [i for i, line in enumerate(lines) if line.count(b'"') % 2]
        if offset and len(odd) % 2 and 2 * odd[0] < len(lines):  # it starts inside a quoted value
            lines = lines[odd[0] + 1 :]
        filled = sum(bool(line.strip(blank)) for line in lines)
        if not offset or filled >= 2 * count or (size > _MOST_TAIL_BYTES and len(lines) > count - _MOST_LINES):
            return lines, not offset
        size *= 4


def _count(records: list[Record], layout: Layout, is_whole: bool, has_empty_rows: bool) -> int:
    """Of the last records that are no complete rows, those from the first that is clearly a total or a note."""
    if len(layout.header) < 2 or len(records) < 2:
        return 0
    sample = records[: min(_ROWS_ABOVE, (len(records) + 1) // 2)]
    typed, usual = typed_columns(sample), statistics.median_high(len(row.filled) for row in sample)
    blanks_divide = not has_empty_rows and 2 * sum(row.after_blank for row in sample) < len(sample)
    count = 0
    for position in range(len(records) - 1, max(len(records) - _MOST_LINES, 1) - 1, -1):
        record, above = records[position], records[:position]
        label, filled = record.filled[0], len(record.filled)
        is_total = _is_total(record, above, is_whole) and not _recurs(record, [*layout.found.rows[:position], *above])
        is_sparse = filled < usual and filled <= max(usual // 2, 2)
        is_unlike_rows = not fits(record, typed) if typed else record.after_blank and _NOTE.match(label)
        if not (is_total or is_sparse or is_unlike_rows or _STATISTIC.fullmatch(label)):
            break
        is_note = _is_note(record, above[-_ROWS_ABOVE:], typed, record.after_blank and blanks_divide)
        if is_total or (is_note and not _recurs(record, sample[:position])):
            count = len(records) - position
    return count


def _recurs(record: Record, rows: Sequence[Record]) -> bool:
    """Whether its label is one of its column's values, like a category that is called Total."""
    label = record.filled[0]
    position = record.fields.index(label)
    return record.kinds[position] == "word" and any(row.fields[position : position + 1] == [label] for row in rows)


def _is_total(record: Record, above: list[Record], is_whole: bool) -> bool:
    """It is labelled as one, or at least half of its numbers are sums of their columns: others may be rates."""
    label, *values = dict.fromkeys(record.filled)
    if len(above) < 2:
        return False
    if _TOTAL.fullmatch(label) and values and all(re.search(r"\d|^\W+$", text) for text in values):
        return True
    if record.kinds[0] not in ("word", "missing"):
        return False
    numbers = [i for i, kind in enumerate(record.kinds) if kind == "number" and "%" not in record.fields[i]]
    counts = [
        max(_addends(record.fields[i], values_at(i, above), mark, is_whole) for mark in OTHER_MARK)
        for i in numbers[:_COLUMNS_TO_ADD]
    ]
    least = 2 if _TOTAL.search(label) else _ADDENDS
    return 2 * counts.count(0) <= len(counts) and sum(count for count in counts if count > 1) >= least


def _addends(total: str, column: list[str], mark: Mark, is_whole: bool) -> int:
    """How many positive numbers add up to the total, or 0. The end of a longer column only has to stay below it."""
    limit, *numbers = (float(plain_amount(text, [mark]) or 0) for text in [total, *column])
    count = sum(map(bool, numbers))
    is_sum = math.isclose(sum(numbers), limit) if is_whole else count > _ROWS_ABOVE and sum(numbers) < limit
    return count if is_sum and min(numbers, default=0) >= 0 else 0


def _is_note(record: Record, above: list[Record], typed: dict[int, CellKind], is_set_off: bool) -> bool:
    """Words that are set off by a blank line, or that are unlike the values above them."""
    label = record.filled[0]
    position = record.fields.index(label)
    if record.kinds[position] != "word":
        return False
    if is_set_off:
        return True
    if position in typed:
        return bool(misfits(record, typed)) and (not fits(record, typed) or bool(_STATISTIC.fullmatch(label)))
    rows = [row for row in above if fits(row, typed) or (not typed and len(row.filled) > 1)]
    values = values_at(position, rows)
    words = max((len(value.split()) for value in values), default=0)
    # It takes less to tell a note that ends like a sentence, or that lacks the separators which every row has.
    is_prose = label.endswith(".") or (len(record.fields) == 1 and all(len(row.fields) > 1 for row in rows))
    is_longer = 0 < words <= _LABEL_WORDS and len(label.split()) > (words if is_prose else 2 * words)
    is_labelled = _NOTE.match(label) and not any(map(_NOTE.match, values))
    return bool(is_longer or is_labelled) and not fits(record, typed)
