"""A table as an Excel workbook."""

from __future__ import annotations

import io
import tempfile

import polars as pl

from featwright.errors import FileError
from featwright.tables.sources import File
from featwright.tables.workbooks import EMPTY_ROW_CELL

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_575, 16_384, 32_767, 15  # Excel's own


class _OpenBuffer(io.BytesIO):
    """After a failure, xlsxwriter's ZIP file writes its end when it is collected, and prints any error."""

    def close(self) -> None:
        pass


def write_workbook(table: pl.LazyFrame, file: File) -> int:
    """Returns the number of rows. Text is stored as text, and so are integers with more digits than Excel keeps."""
    import xlsxwriter

    frame = table.head(_MOST_ROWS + 1).collect()
    if len(frame) > _MOST_ROWS or frame.width > _MOST_COLUMNS:
        raise FileError(
            f"A sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns at most. Use .csv or .parquet."
        )
    with tempfile.TemporaryDirectory(prefix="featwright-") as scratch:
        packed = _OpenBuffer()
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch})
        sheet, columns = book.add_worksheet(), [_for_excel(c.alias(""), c.name).alias(c.name) for c in frame]
        shown = {
            pl.Date: "yyyy-mm-dd",
            pl.Datetime: "yyyy-mm-dd hh:mm:ss",
            pl.Time: "hh:mm:ss",
            pl.Duration: "[h]:mm:ss",
        }
        styles = {kind: book.add_format({"num_format": code}) for kind, code in shown.items()}
        writers = [sheet.write_string if column.dtype == pl.String else sheet.write for column in columns]
        formats = [styles.get(column.dtype.base_type()) for column in columns]
        sheet.freeze_panes(1, 0)
        for position, column in enumerate(columns):
            sheet.set_column(position, position, min(max(len(column.name) + 2, 20 if formats[position] else 10), 50))
            sheet.write_string(0, position, column.name)
        for row, values in enumerate(pl.DataFrame(columns).iter_rows(), 1):
            for position, value in enumerate(values):
                if value is not None:
                    writers[position](row, position, value, formats[position])
            if values.count(None) == len(values):
                sheet.write_string(row, 0, EMPTY_ROW_CELL)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        file.write(packed.getvalue())
    return len(frame)


def _for_excel(column: pl.Series, name: str) -> pl.Series:
    dtype = column.dtype
    if dtype.is_float():
        return column.set(~column.is_finite().fill_null(True), None)
    long = dtype.is_numeric() and (column.cast(pl.Float64).abs() >= 10**_MOST_DIGITS).any()
    early = dtype in (pl.Date, pl.Datetime) and (column.dt.year() <= 1900).any()  # Excel has no days before 1900
    if not (long or early) and (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean):
        return column
    text = column.cast(pl.String)
    if (text.str.len_chars() > _MOST_CHARACTERS).any():
        raise FileError(f"A cell holds {_MOST_CHARACTERS:,} characters at most, and {name!r} has more.")
    return text
