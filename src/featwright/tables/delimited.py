"""Delimited text as a typed table.

Polars reads the rows, and one pass settles the types from all values. It either keeps the rows, or lets them go and
leaves a lazy frame. A file that has anything but well-formed rows below its header is first copied without that.
"""

from __future__ import annotations

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from featwright.errors import ParameterError, counted, joined, notify
from featwright.tables import limits
from featwright.tables.codes import may_hold_codes, unless_code
from featwright.tables.copies import Repairs, cropped, parse_range, rows_only, without_end
from featwright.tables.footers import Footer, find_footer
from featwright.tables.formula_text import unguarded
from featwright.tables.layout import Layout, find_layout, find_separator
from featwright.tables.options import ReadOptions
from featwright.tables.records import SHEET_SEPARATOR, too_long
from featwright.tables.sources import File, as_text, rewound, start_of
from featwright.tables.values import Survey, conversions

_HEAD_CHARACTERS = 500_000
_HEAD_ROWS = 1_000
_NAMES_TO_COMPARE = 50


class _IrregularRows(Exception):
    """Polars met something that may not be a row of data."""


def read_delimited(file: File, reading: ReadOptions, keep: bool) -> pl.LazyFrame:
    """`file` holds UTF-8. With `keep`, its rows are held in memory."""
    _check_options(reading)
    with contextlib.ExitStack() as copies:  # Polars keeps its own hold on what it scans
        if reading.range is not None:
            rows, columns = parse_range(reading.range)
            reading = replace(reading, separator=find_separator(_head(file, rows.start), reading))
            file = copies.enter_context(cropped(file, reading.separator or "", rows, columns))
        layout, repairs, table = find_layout(_head(file), reading), Repairs(), None
        footer = find_footer(file, layout, reading)
        if footer.size:
            file = copies.enter_context(without_end(file, footer.size))
        start = start_of(file, _HEAD_CHARACTERS)
        lone_returns = start.rstrip(b"\r").count(b"\r") > start.count(b"\r\n")
        if not (layout.is_irregular or lone_returns or footer.follows_empty_row):
            with contextlib.suppress(pl.exceptions.ComputeError, pl.exceptions.SchemaError, _IrregularRows):
                table = _typed(file, layout, reading, keep, is_copy=False)
        if table is None:
            file = copies.enter_context(rows_only(file, layout, reading.counts_empty_rows(layout.names), repairs))
            table = _typed(file, replace(layout, width=len(layout.header), lines_above=1), reading, keep, is_copy=True)
    if notice := " ".join(_account(layout, footer, repairs, reading)):
        notify(notice)
    return table


def _check_options(reading: ReadOptions) -> None:
    for name, least in (("header_row", 1), ("skip_footer", 0)):
        value = getattr(reading, name)
        if value is not None and (type(value) is not int or value < least):
            raise ParameterError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    if not isinstance(reading.header, bool | None):
        raise ParameterError(f"header must be True or False, not {reading.header!r}. For its line, use header_row.")
    if reading.header is False and reading.header_row is not None:
        raise ParameterError("header_row can't go with --no-header. To start at line 5, use --range 5:.")


def _account(layout: Layout, footer: Footer, repairs: Repairs, reading: ReadOptions) -> Iterator[str]:
    """A sentence on each kind of line that isn't blank or data, unless the user asked for it to be skipped."""
    noun = "row" if layout.separator == SHEET_SEPARATOR else "line"
    if (above := layout.found.preamble) and reading.header_row is None:
        yield (
            f"Skipped {counted(len(above), noun)} above the table: {joined(map(str, above), 3)}. "
            "To choose the header, use --header-row."
        )
    yield from layout.found.notes
    if repairs.comments:
        yield f"Skipped {counted(repairs.comments, 'comment')} among the rows."
    if repairs.headers:
        yield f"Skipped {counted(repairs.headers, 'repeat')} of the header."
    if repairs.stray_quotes:
        yield f"Read the unmatched quote on line {joined(map(str, repairs.stray_quotes), 3)} as text."
    if footer.records and reading.skip_footer is None:
        yield (
            f"Skipped {counted(len(footer.records), noun)} of totals or notes at the end: "
            f"{joined(map(str, footer.records), 3)}. To keep all, use --skip-footer 0."
        )


def _head(file: File, first_line: int = 1) -> str:
    with as_text(file) as text:
        deque(itertools.islice(text, first_line - 1), 0)
        head = text.read(_HEAD_CHARACTERS)
        rest = text.readline(limits.CELL_CHARACTERS - _HEAD_CHARACTERS)
        if not rest.endswith("\n") and text.read(1):
            raise too_long("near the start")
    return head + rest


class _Pass:
    """One reading of the rows. Columns go by their positions: Polars would take some names, as `^x$`, for patterns."""

    def __init__(self, file: File, layout: Layout, reading: ReadOptions, is_copy: bool) -> None:
        self.file, self.layout, self.reading = file, layout, reading
        self.is_copy = is_copy  # so every row in it is data
        names = reading.known_names(layout.names) + [""] * (layout.width - len(layout.header))
        self.surveys = {str(i): Survey(name, reading) for i, name in enumerate(names)}
        start = start_of(file, _HEAD_CHARACTERS)
        self.returns_in_quotes = b"\r" in start and any(b"\r" in part for part in start.split(b'"')[1::2])
        self.untidy: set[str] = set()
        self.has_empty_end = False

    def cells(self, plain: Mapping[str, Survey], wary: bool = False) -> pl.LazyFrame:
        """Text as it is written, but for the `plain` columns, which are parsed: if `wary`, with an eye for codes."""
        dtypes = {key: dtype for key, survey in plain.items() if (dtype := survey.plain_dtype) is not None}
        watched = {key: dtypes.pop(key) for key in plain if wary and dtypes[key].is_numeric()}
        return pl.scan_csv(
            rewound(self.file),
            has_header=False,
            separator=self.layout.separator,
            skip_lines=self.layout.lines_above,
            schema={key: dtypes.get(key, pl.String()) for key in self.surveys},
            null_values={key: word for key, survey in plain.items() for word in survey.missing_words} or None,
            missing_columns="insert",
        ).with_columns(unless_code(pl.col(key), dtype) for key, dtype in watched.items())

    def tidied(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Looking at each value's ends takes a third of the time that trimming does, and most files need no more."""
        text = pl.col(pl.String)
        starts_well = text.is_between(pl.lit("("), pl.lit("~")).all()  # spaces, quotes and # come before
        ends_well = text.cast(pl.Binary).bin.get(-1, null_on_oob=True).is_between(ord("#"), ord("~")).all()
        longest = text.str.len_bytes().max().name.prefix("longest ")
        finite = pl.col(pl.Float64).sum().is_finite().name.prefix("finite ")
        found = batch.lazy().select(pl.len(), starts_well & ends_well, longest, finite).collect().row(0, named=True)
        for key, survey in self.surveys.items():
            if key in found and (self.returns_in_quotes or not found[key]):
                self.untidy.add(key)
            if (length := found.get(f"longest {key}") or 0) > limits.CELL_CHARACTERS:
                raise too_long(f"in {survey.name!r}")
            if length >= 2 * len(self.layout.header) and not self.is_copy:  # long enough to hold the rest of a line
                self._check_line_breaks(batch[key])
            survey.infinite |= not found.get(f"finite {key}", True)
        return self._tidy(batch.lazy()).collect(engine="in-memory")

    def _check_line_breaks(self, text: pl.Series) -> None:
        """A value that stray quotes made of several lines has the separators of the rows that it swallowed."""
        if len(text := text.filter(text.str.contains("\n", literal=True))):
            separators, breaks = (text.str.count_matches(x, literal=True) for x in (self.layout.separator, "\n"))
            if (separators >= breaks * (len(self.layout.header) - 1) / 2).all():
                raise _IrregularRows

    def _tidy(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        """Trimmed, with empty cells as missing values."""
        if not self.untidy:
            return cells
        text = pl.col(sorted(self.untidy))
        cells = cells.with_columns(text.str.strip_chars())
        if self.returns_in_quotes:
            cells = cells.with_columns(text.str.replace_all("\r\n", "\n", literal=True))
        return cells.with_columns(unguarded(text).replace("", None))

    def _check_rows(self, batch: pl.DataFrame) -> int:
        """The number of rows before any empty ones at the end. All of those must be rows of data."""
        end = _up_to_last_value(batch)
        rows, first, header = batch[:end], pl.col("0"), self.layout.header
        faults = [pl.col(str(i)).is_not_null() for i in range(len(header), self.layout.width)]
        if len(header) > 1 and rows["0"].has_nulls():
            faults.append(pl.all_horizontal(pl.all().is_null()))
        if len(header) > 1 and "0" in self.untidy:
            faults.append(first.str.contains(r"^#[#\s]") & pl.all_horizontal(pl.exclude("0").is_null()))
        if self.layout.found.is_certain and set(batch.dtypes) == {pl.String()}:
            names = enumerate(self.layout.found.lines[0].fields[:_NAMES_TO_COMPARE])
            faults.append(pl.all_horizontal(pl.col(str(i)).eq_missing(name or None) for i, name in names))
        if (end and self.has_empty_end) or (faults and rows.select(pl.any_horizontal(faults).any()).item()):
            raise _IrregularRows
        self.has_empty_end |= end < len(batch)
        return end

    def survey(self, batch: pl.DataFrame) -> None:
        for column in batch.get_columns() if len(batch) else ():
            self.surveys[column.name].add(column)

    def through(self, cells: pl.LazyFrame, keep: bool) -> pl.LazyFrame:
        """The rows of data, once all their values have been surveyed."""
        kept, rows = [self.tidied(cells.collect())] if keep else [], 0
        for batch in kept or map(self.tidied, cells.collect_batches(lazy=True)):
            rows += len(batch) if self.is_copy else self._check_rows(batch)
            self.survey(batch)
        cells = kept[0].lazy() if keep else self._tidy(cells)
        return cells.head(rows) if self.has_empty_end else cells

    def table(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        """Without the columns that have neither a name nor a value."""
        surveys = zip(self.surveys.items(), self.layout.header, strict=False)
        wanted = {key: survey for (key, survey), name in surveys if survey.filled or name}
        columns = conversions(wanted, cells.collect_schema(), self.reading, self.layout.separator)
        return cells.select(column.alias(wanted[key].name) for key, column in columns.items())


def _typed(file: File, layout: Layout, reading: ReadOptions, keep: bool, is_copy: bool) -> pl.LazyFrame:
    quick = _Pass(file, layout, reading, is_copy)
    head = quick.cells({}).head(_HEAD_ROWS + 1).collect()
    if len(head) <= _HEAD_ROWS:  # read again: asked for a head, Polars can pass over a quote that is never closed
        return quick.table(quick.through(quick.cells({}), keep=True))
    # Polars' own parsing is the quickest, and fails on any value that calls for another type than the first rows
    # do. Only codes such as 007 would pass for numbers, so the bytes are searched for those meanwhile; and
    # where the file is seen to have some, each number is looked at.
    quick.survey(quick.tidied(head))
    plain = {key: survey for key, survey in quick.surveys.items() if survey.plain_dtype is not None}
    quick.untidy -= plain.keys()
    if plain:
        # Once parsed, a row of NA can't be told from an empty one.
        rows_of_na = [_IrregularRows] if any(survey.missing_words for survey in plain.values()) else []
        wary = may_hold_codes(file, layout.separator, first_part=True)
        with (
            ThreadPoolExecutor(1) as beside,
            contextlib.suppress(pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError, *rows_of_na),
        ):
            codes = beside.submit(lambda: not wary and may_hold_codes(file, layout.separator))
            cells = quick.through(quick.cells(plain, wary), keep)
            if not (codes.result() or (quick.has_empty_end and rows_of_na)):
                return quick.table(cells)
    thorough = _Pass(file, layout, reading, is_copy)
    return thorough.table(thorough.through(thorough.cells({}), keep))


def _up_to_last_value(batch: pl.DataFrame) -> int:
    if len(batch) and any(value is not None for value in batch.row(-1)):
        return len(batch)
    filled = batch.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    return int(filled[-1]) + 1 if len(filled) else 0
