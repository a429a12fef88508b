"""Reading a table from a file of any format."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from featwright.errors import FeatwrightError, FileError, check_keywords, first_line
from featwright.expr import Call, Input
from featwright.parsing.zones import allow_fixed_offsets, zone_of_offset
from featwright.plan import Plan
from featwright.tables import limits, sources
from featwright.tables.column_types import with_conversions, with_stated_types
from featwright.tables.date_columns import DateColumn
from featwright.tables.delimited import read_delimited
from featwright.tables.frames import with_formats
from featwright.tables.json_rows import looks_like_json, scan_json
from featwright.tables.options import Keywords, Known, ReadOptions, Trained, same_name
from featwright.tables.sources import rewound
from featwright.tables.workbooks import sheet_as_text
from featwright.tables.writing import POLARS_ERRORS, PathLike
from featwright.threads import check_not_forked

__all__ = ["OPTIONS", "for_new_rows", "input_types", "read", "same_name", "scan"]

OPTIONS = tuple(name for name in Keywords.__annotations__ if name not in ("types", "ids"))  # those that commands share
_WORKBOOK_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


def read(path: PathLike, **keywords: Unpack[Keywords]) -> pl.DataFrame:
    """Read a file as a Polars DataFrame.

    Parameters
    ----------
    path : str or path
        CSV or other delimited text, Excel, Parquet, Arrow, JSON Lines, or a folder of Parquet files. It may be
        compressed, and "-" is standard input.
    separator : str, optional
        The character between fields, or "tab" or "space". Detected by default.
    encoding : str, optional
        Of a text file, such as "cp1252". Detected by default.
    decimal : {".", ","}, optional
        The decimal mark, for columns whose values don't show it.
    date_order : {"dmy", "mdy"}, optional
        Whether 01/02/2020 has the day or the month first. Such dates are then rewritten as ISO text. By default
        dates stay as they are written, and a step learns their order.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1. By default the only one that holds a table.
    range : str, optional
        The cells of a sheet or text file that hold the table, such as "B3:F40", "B3:F" or "B:F".
    header_row : int, optional
        The line of the file, or row of the sheet, that holds the column names, counted from 1.
    header : bool, optional
        False if the columns have no names: they become column_1, column_2, ... True if they have, however much the
        names look like data. Detected by default.
    skip_footer : int, optional
        How many non-empty rows to skip at the end. By default totals and notes are skipped, with a warning.
    types : dict, optional
        For any columns, "number", "integer", "text", "boolean" or "date". Other columns get their type from all of
        their values. `recipe.file_types()` reads new rows by the types and formats of training.
    ids : list of str, optional
        For rows that are to be predicted: unless the file has one of these columns, empty rows keep their place.

    Examples
    --------
    >>> fw.write({"zip": [1234], "price": ["$8,500"]}, "prices.csv")
    1
    >>> fw.read("prices.csv", types={"zip": "text"}).rows()
    [('1234', 8500)]
    """
    options = _checked(keywords)
    table = _open(path, options, keep=True)
    with _naming(path):
        return with_formats(with_stated_types(table, options).collect(engine="in-memory"), options.formats)


def scan(path: PathLike, **keywords: Unpack[Keywords]) -> pl.LazyFrame:
    """Open a file as a Polars LazyFrame with the rows that `read` gives, for files larger than memory.

    Text is read through once here, in bounded memory, to settle the types and to find faulty rows.

    Parameters
    ----------
    path : str or path
        A file or folder of any format that `read` takes.
    **keywords
        The keywords of `read`.

    Examples
    --------
    >>> fw.write({"share": ["45%", "5%"]}, "shares.csv")
    2
    >>> fw.scan("shares.csv").collect().rows()
    [(0.45,), (0.05,)]
    """
    options = _checked(keywords)
    table = _open(path, options, keep=False)
    with _naming(path):
        return with_formats(with_stated_types(table, options), options.formats)


def input_types(plan: Plan) -> dict[str, Trained]:
    """A prediction file is read by the types and formats that training settled, not by what its own rows suggest."""
    types = {x.name: Trained("date" if x.format.date_order else x.type, x.format) for x in plan.inputs}
    for node in plan.nodes:
        x = node.args[0] if isinstance(node, Call) and node.operator.name == "date" else None
        if isinstance(node, Call) and isinstance(x, Input) and not x.format.date_order:
            order, last_year, _ = node.options
            types[x.name] = Trained("date", dataclasses.replace(x.format, date_order=order, last_year=last_year))
    return types


def for_new_rows(types: Mapping[str, Known], id_: str | None, keep: Sequence[str]) -> dict[str, Any]:
    """Keywords for a file whose rows each get a result. What is only carried along stays as it is written."""
    ids = [] if id_ is None else [id_]
    return {"types": {**dict.fromkeys([*ids, *keep], Trained("text")), **types}, "ids": ids}


@contextlib.contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    name = "standard input" if str(path) == "-" else path
    with sources.reading_from(name):
        try:
            yield
        except FeatwrightError as error:
            raise type(error)(f"{name}: {error}") from None
        except POLARS_ERRORS as error:
            raise FileError(f"Can't read {name}: {first_line(error)}") from None


def _checked(keywords: Keywords) -> ReadOptions:
    check_not_forked()
    check_keywords("Reading", keywords, Keywords.__annotations__)
    return ReadOptions(**{name: value for name, value in keywords.items() if value is not None})  # type: ignore[arg-type]


def _open(given: PathLike, options: ReadOptions, keep: bool) -> pl.LazyFrame:
    path = Path(given).expanduser()
    if str(path) != "-":
        with sources.reading_from(given):
            sources.check_exists(path)
    with _naming(given), contextlib.ExitStack() as files:  # Polars keeps its own hold on what it scans
        if path.is_dir():
            return _stored(_folder(path), options)
        file = files.enter_context(sources.unpacked(files.enter_context(sources.opened(path))))
        start = sources.start_of(file, 8)
        if start.startswith(_WORKBOOK_STARTS):
            text, options = sheet_as_text(file, options)
            return read_delimited(files.enter_context(text), options, keep)
        if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
            return _stored(pl.scan_parquet(rewound(file)), options)
        if start.startswith(b"ARROW1"):
            return _stored(pl.scan_ipc(rewound(file)), options)
        if start.startswith(b"\xff\xff\xff\xff"):
            return _stored(pl.read_ipc_stream(rewound(file)).lazy(), options)
        file = files.enter_context(sources.in_utf8(file, options.encoding))
        if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or looks_like_json(file):
            return _stored(scan_json(file), options)
        return read_delimited(file, options, keep)


def _folder(path: Path) -> pl.LazyFrame:
    """As Spark and others write them: with `key=value` folders for columns, and files of their own to pass over."""
    files = sorted(
        (
            file
            for file in path.rglob("*.parquet")
            if file.is_file() and not any(part[0] in "._" for part in file.relative_to(path).parts)
        ),
        key=lambda file: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(file)),
    )
    if not files:
        raise FileError("This is a directory with no .parquet files in it.")
    partitioned = any("=" in part for part in files[0].relative_to(path).parent.parts)
    return pl.scan_parquet([file.absolute() for file in files], glob=False, hive_partitioning=partitioned)


def _stored(table: pl.LazyFrame, options: ReadOptions) -> pl.LazyFrame:
    """A table whose file states its types. Only its names, and dates in text, are open to another reading."""
    allow_fixed_offsets()
    schema = table.collect_schema()
    limits.check_columns(len(schema))
    names = options.known_names(schema.names())
    return with_conversions(table, names, functools.partial(_converted, options))


def _converted(
    options: ReadOptions, name: str, dtype: pl.DataType, column: pl.Expr, table: pl.LazyFrame
) -> pl.Expr | None:
    if dtype == pl.String and options.may_be_dates(name):
        days = DateColumn(name, options)
        for batch in table.select(column.str.strip_chars()).collect_batches(lazy=True):
            days.add(batch.to_series().drop_nulls())
        return days.read(column)
    zone = zone_of_offset(getattr(dtype, "time_zone", None) or "")
    return column.dt.convert_time_zone(zone) if zone else None
