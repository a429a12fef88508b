"""Excel workbooks. A sheet is read by way of delimited text, so that both give the same table."""

from __future__ import annotations

import dataclasses
import datetime as dt
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from featwright.errors import DataError, FileError, ParameterError, first_line, listed, nearest
from featwright.parsing import Mark
from featwright.tables import limits
from featwright.tables.copies import column_number, written
from featwright.tables.options import ReadOptions, same_name
from featwright.tables.records import EMPTY_ROW_MARK, SHEET_LINE_BREAK, SHEET_SEPARATOR
from featwright.tables.sources import File, blocks, rewound, size_of

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

EMPTY_ROW_CELL = "#N/A"  # alone in a row, it tells a row of missing values from an empty one
_PADDING_FORMAT = re.compile(r"(00+)(?:;.*)?")  # shows 7 as 007
_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)""")
_LIKE_THOUSANDS = re.compile(r"-?[0-9]{1,3}\.[0-9]{3}")


def sheet_as_text(file: File, options: ReadOptions) -> tuple[File, ReadOptions]:
    """A file of delimited text, and how to read it."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None  # else it is an old .xls
        if archive is not None:
            _check_size(archive, size_of(file))
        sheet = _chosen(CalamineWorkbook.from_filelike(rewound(file)), options.sheet)
        rows = _shown_cells(sheet, _padded_cells(archive, sheet.name) if archive else {})
    except (CalamineError, ElementTree.ParseError, KeyError) as error:
        reason = first_line(error)
        raise FileError(f"The workbook is damaged, has a password or is not one of Excel's ({reason}).") from None
    first_column = sheet.start[1] if sheet.start and options.range is None else 0
    columns, decimal = [], options.decimal
    for values in list(zip(*rows, strict=True))[first_column:]:
        columns.append(texts := _as_text(values, options.decimal))
        pairs = zip(values, texts, strict=True)
        if not decimal and any(type(value) is float and _LIKE_THOUSANDS.fullmatch(text) for value, text in pairs):
            decimal = "."  # a stored number has no thousands separator
    empty_row = (EMPTY_ROW_CELL, *[""] * (len(columns) - 1))
    lines = (EMPTY_ROW_MARK + "\n" if row == empty_row else list(row) for row in zip(*columns, strict=True))
    return written(lines, SHEET_SEPARATOR), dataclasses.replace(options, separator=SHEET_SEPARATOR, decimal=decimal)


def _check_size(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    """The reader would unpack anything, and would end the process when asked to lay out too many cells."""
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()), packed_bytes)
    for member in archive.infolist():
        if member.flag_bits & 1 or member.filename.endswith("workbook.bin"):
            raise FileError("This kind of workbook isn't read. Save it as .xlsx, without a password.")
        rows, columns, end, is_sheet = 1, 1, b"", False
        with archive.open(member) as stream:
            for block in blocks(stream, packed_bytes):
                block, end = end + block, block[-100:]
                is_sheet = is_sheet or b"sheetData" in block
                if is_sheet and (found := _CELL.findall(block)):
                    letters, numbers = map(set, zip(*found, strict=True))
                    rows = max(rows, *(int(number[:12]) for number in numbers))
                    columns = max(columns, *(column_number(text.decode()) for text in letters))
        if rows * columns > limits.SHEET_CELLS:
            raise FileError(
                f"A sheet spans {rows:,} rows and {columns:,} columns, and the limit is {limits.SHEET_CELLS:,} cells. "
                "Delete any stray cell far from the table, or save it as CSV."
            )


def _chosen(book: CalamineWorkbook, asked: str | int | None) -> CalamineSheet:
    """By default, the one visible sheet that holds a table, beside any that hold a title page or notes."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = book.sheet_names
    if asked is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        if not (found := (isinstance(asked, str) and same_name(asked, names)) or numbered.get(str(asked))):
            hint = nearest(asked, names) or f" It has {listed(names)}."
            raise ParameterError(f"There is no sheet {asked!r}.{hint}")
        names = [found]
    elif len(names) > 1:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    filled = [sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=True)).width]
    tables = [sheet for sheet in filled if sheet.width > 1 and sheet.height > 1] or filled
    if not tables:
        raise DataError(f"The sheet {names[0]!r} is empty." if len(names) == 1 else "The workbook is empty.")
    if len(tables) > 1:
        raise FileError(f"The sheets {listed(x.name for x in tables)} each hold a table. Choose one with --sheet.")
    return tables[0]


def _shown_cells(sheet: CalamineSheet, padded: dict[tuple[int, int], int]) -> list[list[Any]]:
    """The values from A1 on, with leading zeros, and with a merged cell's value in each of its rows."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (row, column), width in padded.items():
        value = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
        if isinstance(value, int | float) and value >= 0 and value == int(value):
            rows[row][column] = str(int(value)).zfill(width)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for cells in rows[top : bottom + 1] if left < len(rows[0]) else ():
            # Across columns it is a title or a group's name, unless numbers beside it show a row of data.
            is_data = any(type(value) in (int, float) for value in cells[:left] + cells[right + 1 :])
            for column in range(left, min(right + 1, len(cells)) if is_data else left + 1):
                cells[column] = rows[top][left]
    return rows


def duration_text(duration: dt.timedelta) -> str:
    """As a sheet shows it, with hours that go beyond 24: `30:00:00`, or `-00:00:01.5`."""
    hours, rest = divmod(abs(duration), dt.timedelta(hours=1))
    fraction = f".{rest.microseconds:06}".rstrip("0").rstrip(".")
    return f"{'-' * (duration.days < 0)}{hours:02}:{rest.seconds // 60:02}:{rest.seconds % 60:02}{fraction}"


def _as_text(column: tuple[Any, ...], decimal: Mark | None) -> list[str]:
    """Numbers in full, and dates in the ISO order: all with a time of day, if any has one."""
    has_times = dt.datetime in set(map(type, column))

    def text(value: Any) -> str:
        if isinstance(value, float):
            digits = repr(value).removesuffix(".0")
            return digits.replace(".", ",") if decimal == "," else digits
        if isinstance(value, str):
            return value.replace("\r\n", "\n").replace("\r", "\n").replace("\n", SHEET_LINE_BREAK)
        if isinstance(value, dt.timedelta):
            return duration_text(value)
        if isinstance(value, dt.datetime | dt.time):
            return str(value).removesuffix("000")  # milliseconds are all that Excel keeps
        return f"{value} 00:00:00" if has_times and isinstance(value, dt.date) else str(value).lower()

    return [text(value) for value in column]


def _elements(archive: zipfile.ZipFile, member: str, tag: str) -> Iterator[ElementTree.Element]:
    with archive.open(member) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.rpartition("}")[2] == tag:
                yield element
                element.clear()


def _padded_cells(archive: zipfile.ZipFile, name: str) -> dict[tuple[int, int], int]:
    """By row and column, the width of each number that its format shows with leading zeros, as for postcodes."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    formats = {
        element.get("numFmtId"): len(match[1])
        for element in _elements(archive, "xl/styles.xml", "numFmt")
        if (match := _PADDING_FORMAT.fullmatch(element.get("formatCode", "")))
    }
    widths = {
        str(position): formats[style.get("numFmtId")]
        for styles in _elements(archive, "xl/styles.xml", "cellXfs")
        for position, style in enumerate(styles)
        if style.get("numFmtId") in formats
    }
    padded = {}
    for cell in _elements(archive, _member_of(archive, name), "c") if widths else ():
        place = re.fullmatch("([A-Z]+)([0-9]+)", cell.get("r", ""))
        if place and cell.get("t", "n") == "n" and (width := widths.get(cell.get("s", ""))):
            padded[int(place[2]) - 1, column_number(place[1]) - 1] = width
    return padded


def _member_of(archive: zipfile.ZipFile, name: str) -> str:
    links = {
        sheet.get("name"): value
        for sheet in _elements(archive, "xl/workbook.xml", "sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    targets = {
        e.get("Id"): e.get("Target", "") for e in _elements(archive, "xl/_rels/workbook.xml.rels", "Relationship")
    }
    return posixpath.join("xl", targets[links[name]]).lstrip("/")
