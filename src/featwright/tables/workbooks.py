"""Excel workbooks. A sheet is read by way of delimited text, so that both give the same table."""

from __future__ import annotations

import dataclasses
import functools
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import polars as pl

from featwright.errors import DataError, FileError, ParameterError, first_line, listed, nearest
from featwright.tables import limits
from featwright.tables.options import Mark, Reading, same_name
from featwright.tables.sources import File, blocks, rewound, scratch, size_of

_PADDING_FORMAT = re.compile(r"(00+)(?:;.*)?")  # shows 7 as 007
_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)""")


def sheet_as_text(file: File, reading: Reading) -> tuple[File, Reading]:
    """A file of tab-separated values, and how to read it."""
    import fastexcel

    try:
        archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None  # else it is an old .xls
        if archive is not None:
            _check_size(archive, size_of(file))
        book = fastexcel.read_excel(rewound(file).read())
        name = _chosen(book, reading.sheet)
        cells, decimal = _cells(book, name, _padded_cells(archive, name) if archive else {}, reading.decimal)
    except (fastexcel.FastExcelError, ElementTree.ParseError, KeyError) as error:
        reason = first_line(error)
        raise FileError(f"The workbook is damaged, has a password or is not one of Excel's ({reason}).") from None
    cells.write_csv(copy := scratch(), include_header=False, separator="\t")
    return rewound(copy), dataclasses.replace(reading, separator="\t", decimal=decimal)


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(letters.upper()[::-1][:8]))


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
                    columns = max(columns, *(_column_number(text.decode()) for text in letters))
        if rows * columns > limits.SHEET_CELLS:
            raise FileError(
                f"A sheet spans {rows:,} rows and {columns:,} columns, and the limit is {limits.SHEET_CELLS:,} cells. "
                "Delete any stray cell far from the table, or save it as CSV."
            )


def _load(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _chosen(book: Any, asked: str | int | None) -> str:
    """Unasked, the one visible sheet that holds a table, beside any that hold a title page or notes."""
    names: list[str] = book.sheet_names
    if asked is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        if found := (isinstance(asked, str) and same_name(asked, names)) or numbered.get(str(asked)):
            return found
        raise ParameterError(f"There is no sheet {asked!r}.{nearest(asked, names) or f' It has {listed(names)}.'}")
    if len(names) == 1:
        return names[0]
    filled = {name: s for name in names if (s := _load(book, name, "string")).visible == "visible" and s.width}
    tables = [name for name, sheet in filled.items() if sheet.width > 1 and sheet.height > 1] or list(filled)
    if not tables:
        raise DataError("The workbook is empty.")
    if len(tables) > 1:
        raise FileError(f"The sheets {listed(tables)} each hold a table. Choose one with --sheet.")
    return tables[0]


def _cells(
    book: Any, name: str, padded: dict[int, dict[int, int]], decimal: Mark | None
) -> tuple[pl.DataFrame, Mark | None]:
    """Every cell as text, with numbers in full and dates in the ISO order; and the decimal mark, if it is sure."""
    sheet = _load(book, name, "string")
    if not sheet.width:
        raise DataError(f"The sheet {name!r} is empty.")
    texts, numbers = sheet.to_polars(), _load(book, name, "float").to_polars()
    # Only true numbers can be read as booleans, which tells them from digits in text.
    stored = functools.cache(lambda: _load(book, name, "boolean").to_polars())
    columns = []
    for info, text, number in zip(sheet.selected_columns, texts, numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        text = number.cast(pl.String).zip_with(rounded, text).alias(info.name)
        if decimal == ",":
            text = text.str.replace(".", ",", literal=True).zip_with(stored()[info.name].is_not_null(), text)
        elif decimal is None and (doubtful := text.str.contains(r"^-?[0-9]{1,3}\.[0-9]{3}$")).any():
            decimal = "." if stored()[info.name].filter(doubtful).count() else None
        if widths := padded.get(info.absolute_index):
            width = pl.Series([widths.get(row, 0) for row in range(len(text))])
            text = text.str.zfill(width).zip_with(text.str.contains("^[0-9]+$").fill_null(False), text)
        text = text.str.replace("^1899-12-31 ([0-9:.]+)$", "${1}")  # a time of day alone
        if not text.str.contains(r"^[0-9-]{10} [0-9:.]*[1-9][0-9:.]*$").any():
            text = text.str.replace("^([0-9-]{10}) 00:00:00$", "${1}")
        columns.append(text)
    return pl.DataFrame(columns), decimal


def _elements(archive: zipfile.ZipFile, member: str, tag: str) -> Iterator[ElementTree.Element]:
    with archive.open(member) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.rpartition("}")[2] == tag:
                yield element
                element.clear()


def _padded_cells(archive: zipfile.ZipFile, name: str) -> dict[int, dict[int, int]]:
    """By column and row, the width of each number that its format shows with leading zeros, as for postcodes."""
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
    padded: dict[int, dict[int, int]] = {}
    for cell in _elements(archive, _member_of(archive, name), "c") if widths else ():
        place = re.fullmatch("([A-Z]+)([0-9]+)", cell.get("r", ""))
        if place and cell.get("t", "n") == "n" and (width := widths.get(cell.get("s", ""))):
            padded.setdefault(_column_number(place[1]) - 1, {})[int(place[2]) - 1] = width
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
