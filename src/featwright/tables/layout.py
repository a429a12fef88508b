"""How delimited text is laid out: its separator, its header, and the lines that are no rows."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from featwright.errors import DataError, FileError, ParameterError, listed
from featwright.expr.conversions import to_number
from featwright.expr.types import MISSING_WORDS
from featwright.tables import limits
from featwright.tables.formula_text import unguarded_name

_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {r"\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t|]*\n', re.IGNORECASE)
_UNIT = re.compile(r"[(\[][^0-9.,].{0,20}[)\]]|[^\W\d_]{1,4}(?:/[^\W\d_]{1,4})?[²³]?|[%°$€£-][CF]?")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE)
_NOTE = re.compile(r"(?:sources?|notes?):|\(\d+ rows?\b", re.IGNORECASE)
_INVISIBLE = "\ufeff\u200b"
_HEAD_RECORDS = 200
_ROWS_TO_TELL_DATA = 9
_MOST_RISING = 5  # more numbers in a row hardly go up by chance
_Record = tuple[int, list[str]]  # the line on which it starts, from 1, and its fields


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]  # with an empty name for each separator that trails the rows alone
    named: int  # fields in the header as it is written
    header_stands_out: bool  # a name stands above a number, so no row of data is like the header
    lines_above: int  # above the first row
    notices: list[str]
    padded_quotes: bool  # a space before an opening quote, which Polars would take for part of the value
    keeps_empty_rows: bool = False

    def without_padding(self) -> Layout:
        return replace(self, header=self.header[: self.named])

    @property
    def names(self) -> list[str]:
        """A repeated name is numbered, and an empty one is named after its position."""
        names: dict[str, None] = {}
        written, tried = set(self.header), Counter[str]()
        for position, given in enumerate(self.header, 1):
            name = stem = given or f"column_{position}"
            while name in names or (name != given and name in written):
                tried[stem] += 1
                name = f"{stem}_{tried[stem] + 1}"
            names[name] = None
        return list(names)


def find_layout(head: str, separator: str | None = None) -> Layout:
    """From a file's first lines, which end in line feeds."""
    separator = _SEPARATOR_NAMES.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
        raise ParameterError(f"The separator must be one character, such as ; or tab, not {separator!r}.")
    if head.startswith("```"):  # pasted from Markdown
        head = "\n" + head.partition("\n")[2]
    if declared := _DECLARATION.match(head):
        return find_layout("\n" + head[declared.end() :], separator or declared[1])
    heads = {candidate: _first_records(head, candidate) for candidate in separator or _SEPARATORS}
    separator = max(heads, key=lambda candidate: _plausibility(heads[candidate]))
    if not (found := heads[separator]):
        raise DataError("The file is empty.")
    line, header = _header(found)
    rows = [record for record in found if record[0] > line]
    if headless := _is_data(header, [fields for _, fields in rows]):
        header = [f"column_{position + 1}" for position in range(len(header))]
    units = rows[0][1] if not headless and _are_units([fields for _, fields in rows]) else []
    last = rows[0][0] if units else line - headless
    starts = (start for start, _ in records(io.StringIO(head + "\n\n"), separator) if start > last)
    trailing = [len(fields) for _, fields in rows if not any(fields[len(header) :])] if len(header) > 1 else []
    width = max([len(header), *trailing])
    limits.check_columns(width)
    padded = [unguarded_name(name.strip(_INVISIBLE)) for name in header] + [""] * (width - len(header))
    if (first := next(starts, None)) is None:
        raise FileError(f"A quote that opens on line {last} is never closed.")
    pairs = (pair for _, fields in rows[:5] for pair in zip(header, fields, strict=False))
    stands_out = any(to_number(name) is None and to_number(value) is not None for name, value in pairs)
    notices = (
        [f"There is no header, so the columns are named {listed(header, 2)}."] if headless else _notices(header, units)
    )
    return Layout(separator, padded, len(header), stands_out, first - 1, list(notices), f'{separator} "' in head)


def _is_data(first: list[str], rows: list[list[str]]) -> bool:
    """Whether a row has a number, and each of its values is like those below it. Numbers that count up are names."""
    numbers = [number for field in first if (number := to_number(field)) is not None]
    rows = [row for row in rows if len(row) == len(first) and row != first]
    if len(first) < 2 or not all(first) or not numbers or len(rows) < _ROWS_TO_TELL_DATA:
        return False
    steps = {b - a for a, b in itertools.pairwise(numbers)}
    counts = len(numbers) > 1 and (steps in ({1}, {-1}) or (len(numbers) > _MOST_RISING and min(steps) > 0))
    return not counts and all(map(_is_like, first, zip(*rows, strict=True)))


def _is_like(field: str, below: Sequence[str]) -> bool:
    number, numbers = to_number(field), [x for value in below if (x := to_number(value)) is not None]
    if number is None or not numbers:
        return field in below
    reach = max(numbers) - min(numbers)
    return min(numbers) - reach <= number <= max(numbers) + reach


def _notices(header: list[str], units: list[str]) -> Iterator[str]:
    numbers = [number for name in header if (number := to_number(name)) is not None]
    # Years, wavelengths and counters can be names, and they go up.
    if 2 * len(numbers) > len(header) and any(a >= b for a, b in itertools.pairwise(numbers)):
        yield f"The first row, {listed(header, 4)}, was taken for the columns' names. If it is data, add a header."
    if units:
        yield f"The row under the header, {listed(filter(None, units))}, was left out as units."


def records(lines: Iterable[str], separator: str) -> Iterator[_Record]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for fields in reader:
            yield line, [field.strip() for field in fields]
            line = reader.line_num + 1
    except csv.Error:
        raise too_long(f"on line {line}") from None


def too_long(where: str) -> FileError:
    return FileError(
        f"A value {where} is longer than the limit of {limits.CELL_CHARACTERS:,} characters. "
        "Is a closing quote missing?"
    )


def _first_records(text: str, separator: str) -> list[_Record]:
    filled = (record for record in records(io.StringIO(text), separator) if any(record[1]))
    return list(itertools.islice(filled, _HEAD_RECORDS))


def _usual_width(records: list[_Record]) -> int:
    """The commonest number of fields. Titles and comments have one field."""
    widths = Counter(len(fields) for _, fields in records if len(fields) > 1 and not fields[0].startswith("#"))
    if 2 * widths.total() < len(records) - 10 or (widths and len(records[-1][1]) == 1 and widths.total() == 1):
        return 1
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _plausibility(records: list[_Record]) -> tuple[bool, bool, int, int]:
    """A true separator splits the header into names, and most rows into as many fields."""
    if not records:
        return False, False, 0, 0
    header = _header(records)[1]
    alike = sum(len(fields) == len(header) for _, fields in records)
    named = any(field and to_number(field) is None for field in header)
    return len(header) > 1 and named, len(header) > 1 and 2 * alike > len(records), alike, len(header)


def _header(records: list[_Record]) -> _Record:
    """The first record that is about as wide and as full as the rows. Those above it are titles."""
    width = _usual_width(records)
    fullest = max((sum(map(bool, fields)) for _, fields in records if len(fields) == width), default=1)
    for position, (line, fields) in enumerate(records):
        filled = [field for field in fields if field]
        comment = re.match(r"#( |$)", fields[0]) and (len(fields) != width or len(filled) < fullest)
        index_unnamed = len(fields) == 2 and not fields[0]
        if comment or not (len(filled) >= max(min(fullest, 2), 0.6 * fullest) or index_unnamed):
            continue
        if position and all(to_number(field) is not None for field in filled) and len(records[0][1]) == 1:
            break  # a row of numbers: the one name above it was the header after all
        above = records[position - 1]
        return above if position and above[0] == line - 1 and _heads(above[1], fields) else (line, fields)
    return records[0]


def _heads(above: list[str], fields: list[str]) -> bool:
    """Whether a line that is mostly empty is still the header, as the full one below it holds data."""
    numbers = [number for field in fields if (number := to_number(field)) is not None]
    title = bool(above[0]) and (not any(above[1:]) or above[0].startswith("#"))
    names = len(above) == len(fields) and not title and all(to_number(field) is None for field in above)
    return names and any(not 1800 < number < 2200 for number in numbers)  # years may be names


def _are_units(rows: list[list[str]]) -> bool:
    """Whether the first row holds the columns' units."""
    if len(rows) < 3 or sum(map(bool, rows[0])) < 2:
        return False
    return all(
        _is_unit(text, [row[i] for row in rows[1:20] if i < len(row) and row[i]])
        for i, text in enumerate(rows[0])
        if text
    )


def _is_unit(text: str, below: list[str]) -> bool:
    if not _UNIT.fullmatch(text) or text in MISSING_WORDS - {"-"}:
        return False
    if text[0] in "([":
        return not any(value[0] in "([" for value in below)
    return bool(below) and all(to_number(value.replace(",", ".")) is not None for value in below)


def label_of_footer(row: Sequence[object]) -> str | None:
    """What shows that a last row is no data: Total or the like with numbers after it, or a note by itself."""
    label, *others = [str(value) for value in row if value is not None] or [""]
    if others:
        return label if _TOTAL.fullmatch(label) and all(re.search("[0-9]", x) for x in others) else None
    return label if len(row) > 1 and _NOTE.match(label) else None
