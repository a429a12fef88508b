"""The layout of delimited text: its separator, its header, and which lines are rows."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from featwright.errors import DataError, FileError, ParameterError
from featwright.expr.conversions import SPACES, to_number
from featwright.expr.types import MISSING_WORDS

_SEPARATORS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t|]*\r?\n', re.IGNORECASE)
_UNIT = re.compile(r"[(\[][^0-9.,].{0,20}[)\]]|[^\W\d_]{1,4}(?:/[^\W\d_]{1,4})?[²³]?|[%°$€£-][CF]?")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE)
_HEAD_CHARACTERS = 500_000
_HEAD_RECORDS = 200
_Record = tuple[int, list[str]]  # the line on which it starts, from 1, and its fields


def read_delimited(text: str, separator: str | None) -> tuple[pl.DataFrame, str]:
    """Every value as trimmed text, with empty ones as gaps; and the separator."""
    separator = "\t" if separator in (r"\t", "tab") else separator
    if separator is not None and len(separator.encode()) != 1:
        raise ParameterError(f"The separator must be one character, not {separator!r}.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith("```"):  # pasted from Markdown
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    if declared := _DECLARATION.match(text):
        separator, text = separator or declared[1], "\n" + text[declared.end() :]
    heads = {candidate: _head(text, candidate) for candidate in separator or _SEPARATORS}
    separator = max(heads, key=lambda candidate: _plausibility(heads[candidate]))
    if not heads[separator]:
        raise DataError("The file is empty.")
    line, header = _header(heads[separator])
    body = text.split("\n", line - 1)[-1]
    try:
        cells = _parse(body, separator, len(header))
    except pl.exceptions.PolarsError:
        cells = None
    if cells is None or f'{separator} "' in body[:_HEAD_CHARACTERS]:
        cells = _parse(_regular(body, separator, len(header), line), separator, len(header))
    return _named(cells, header), separator


def _records(text: str, separator: str) -> Iterator[_Record]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != " ")
    line = 1
    try:
        for fields in reader:
            yield line, [field.strip(SPACES) for field in fields]
            line = reader.line_num + 1
    except csv.Error:
        raise FileError(f"A value that starts on line {line} is too long. Is a closing quote missing?") from None


def _head(text: str, separator: str) -> list[_Record]:
    end = text.find("\n", _HEAD_CHARACTERS)
    records: list[_Record] = []
    try:
        filled = (record for record in _records(text[:end] if end > 0 else text, separator) if any(record[1]))
        records.extend(itertools.islice(filled, _HEAD_RECORDS))
    except FileError:  # a wrong separator can make a quote seem unclosed
        pass
    return records


def _usual_width(records: list[_Record]) -> tuple[int, int]:
    """The commonest number of fields, and how many records have it. Titles and comments have one field."""
    widths = Counter(len(fields) for _, fields in records if len(fields) > 1 and not fields[0].startswith("#"))
    if 2 * widths.total() < len(records) - 10 or (widths and len(records[-1][1]) == 1 and widths.total() == 1):
        return 1, len(records)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, len(records)))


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
    width = _usual_width(records)[0]
    fullest = max((sum(map(bool, fields)) for _, fields in records if len(fields) == width), default=1)
    for position, (line, fields) in enumerate(records):
        filled = [field for field in fields if field]
        comment = re.match(r"#( |$)", fields[0]) and (len(fields) != width or len(filled) < fullest)
        index_unnamed = len(fields) == 2 and not fields[0]
        if comment or not (len(filled) >= max(min(fullest, 2), 0.6 * fullest) or index_unnamed):
            continue
        if position and all(to_number(field) is not None for field in filled) and len(records[0][1]) == 1:
            break  # a row of numbers: the one name above it was the header after all
        return line, fields
    return records[0]


def _parse(text: str, separator: str, width: int) -> pl.DataFrame:
    schema = {str(i): pl.String for i in range(width)}
    return pl.read_csv(text.encode(), has_header=False, separator=separator, schema=schema)[1:]


def _regular(text: str, separator: str, width: int, first_line: int) -> str:
    """The text with quotes as Polars needs them, and without trailing separators. Else the faulty line."""
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    # The end mark is swallowed if, and only if, a quote is never closed.
    *records, (last_line, last) = _records(f"{text}\n\0", separator)
    if last != ["\0"]:
        raise FileError(f"A quote that opens on line {last_line + first_line - 1} is never closed.")
    for line, fields in records:
        if any(fields[width:]):
            raise FileError(
                f"Line {line + first_line - 1} has {len(fields)} fields, but the header has {width}. "
                f"A value with {separator!r} in it needs quotes; for another separator, use --separator."
            )
        writer.writerow(fields[:width])
    return out.getvalue()


def _without_notes(cells: pl.DataFrame) -> pl.DataFrame:
    """Without a row of units under the header, or of totals at the end. Neither is a row of data."""
    if len(cells) < 3:
        return cells
    units = [(column[0], column[1:20].drop_nulls()) for column in cells.get_columns() if column[0] is not None]
    if len(units) > 1 and all(_is_unit(unit, below) for unit, below in units):
        cells = cells[1:]
    label, *others = [value for value in cells.row(-1) if value is not None]
    if _TOTAL.fullmatch(label) and all(re.search("[0-9]", value) for value in others):
        named_once = not any((column[:-1] == label).any() for column in cells.get_columns())
        cells = cells[:-1] if named_once else cells
    return cells


def _is_unit(text: str, below: pl.Series) -> bool:
    numbers = len(below) and all(to_number(value.replace(",", ".")) is not None for value in below)
    return bool(_UNIT.fullmatch(text) and (numbers or text[0] in "([") and text not in MISSING_WORDS - {"-"})


def _named(cells: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    cells = cells.select(pl.all().str.strip_chars(SPACES).replace("", None))
    empty = cells.select(pl.all_horizontal(pl.all().is_null())).to_series()
    if len(header) > 1:
        cells = _without_notes(cells.filter(~empty))
    else:  # in a single column an empty line is a gap, unless nothing follows
        cells = cells.head(max((~empty).arg_true().to_list()[-1:], default=-1) + 1)
    columns: dict[str, pl.Series] = {}
    for position, (name, column) in enumerate(zip(header, cells.get_columns(), strict=True), 1):
        if name or column.null_count() < len(column):  # else it is a trailing separator
            stem = name or f"column_{position}"
            candidates = itertools.chain([stem], (f"{stem}_{i}" for i in itertools.count(2)))
            columns[next(c for c in candidates if c not in columns and (c == name or c not in header))] = column
    return pl.DataFrame(columns)
