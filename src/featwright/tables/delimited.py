"""Delimited text as a typed table.

One pass settles the types from all values. It either keeps the rows, or lets them go and leaves a lazy frame.
"""

from __future__ import annotations

import contextlib
import csv
import dataclasses
import io
import itertools
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from featwright.errors import FileError, notify
from featwright.tables import limits
from featwright.tables.codes import may_hold_codes, unless_code
from featwright.tables.formula_text import unguarded
from featwright.tables.layout import Layout, find_layout, label_of_footer, records, too_long
from featwright.tables.options import Reading
from featwright.tables.sources import File, as_text, rewound, scratch, start_of
from featwright.tables.values import Survey, conversions

_HEAD_CHARACTERS = 500_000
_HEAD_ROWS = 1_000
_NAMES_TO_COMPARE = 50


def read_delimited(file: File, reading: Reading, keep: bool) -> pl.LazyFrame:
    """`file` holds UTF-8. With `keep`, its rows are held in memory."""
    with as_text(file) as text:
        head = text.read(_HEAD_CHARACTERS)
        rest = text.readline(limits.CELL_CHARACTERS - _HEAD_CHARACTERS)
        if not rest.endswith("\n") and text.read(1):
            raise too_long("near the start")
    layout = find_layout(head + rest, reading.separator)
    start = start_of(file, _HEAD_CHARACTERS)
    lone_returns = start.rstrip(b"\r").count(b"\r") > start.count(b"\r\n")
    # A fence of Markdown's ends in a line that is no row, and Polars takes x^ for the start of compressed data.
    if not (layout.padded_quotes or lone_returns or head.startswith(("```", "x^"))):
        with contextlib.suppress(pl.exceptions.ComputeError, pl.exceptions.SchemaError, _EmptyRowsCount):
            return _typed(file, layout, reading, keep)
    # Polars can't tell a blank line from a row of empty cells, so such rows are kept only from a copy without those.
    layout = dataclasses.replace(layout, keeps_empty_rows=reading.counts_empty_rows(layout.names))
    with _regular(file, layout) as regular:
        return _typed(regular, layout, reading, keep)


class _EmptyRowsCount(Exception):
    """Rows of empty cells were left out, which would shift the results of the rows after them."""


def _regular(file: File, layout: Layout) -> File:
    """A copy with quotes and line ends as Polars needs them, and no trailing separators. Else the faulty line."""
    width, copy = len(layout.header), io.TextIOWrapper(scratch(), "utf-8", newline="")
    copy.write("\n" * layout.lines_above)
    writer = csv.writer(copy, delimiter=layout.separator, lineterminator="\n")
    with as_text(file) as text:
        # The end mark is swallowed if, and only if, a quote is never closed.
        rows = records(itertools.chain(text, ["\n", "\0"]), layout.separator)
        line, fields = next(rows)
        for following in rows:
            blank = layout.keeps_empty_rows and fields in ([], [""])
            if line > layout.lines_above and fields != ["```"] and not blank:
                if any(fields[width:]):
                    raise _too_many_fields(line, fields, layout)
                writer.writerow(fields[:width])
            line, fields = following
    if fields != ["\0"]:
        raise FileError(f"A quote that opens on line {line} is never closed.")
    return rewound(copy.detach())


def _too_many_fields(line: int, fields: list[str], layout: Layout) -> FileError:
    return FileError(
        f"Line {line} has {len(fields)} fields, but the header has {layout.named}. "
        f"A value with {layout.separator!r} in it needs quotes; for another separator, use --separator."
    )


class _Pass:
    """One reading of the rows. Columns go by their positions: Polars would take some names, as `^x$`, for patterns."""

    def __init__(self, file: File, layout: Layout, reading: Reading) -> None:
        self.file, self.layout, self.reading = file, layout, reading
        self.surveys = {str(i): Survey(name, reading) for i, name in enumerate(reading.known_names(layout.names))}
        start = start_of(file, _HEAD_CHARACTERS)
        self.returns_in_quotes = b"\r" in start and any(b"\r" in part for part in start.split(b'"')[1::2])
        self.untidy: set[str] = set()
        self.notices: list[str] = []
        self.left_out = False  # some row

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
            if (found.get(f"longest {key}") or 0) > limits.CELL_CHARACTERS:
                raise too_long(f"in {survey.name!r}")
            survey.infinite |= not found.get(f"finite {key}", True)
        tidy = self._tidy(batch.lazy()).collect(engine="in-memory")
        if len(tidy) < len(batch):
            if self.reading.counts_empty_rows(self.layout.names) and not self.layout.keeps_empty_rows:
                raise _EmptyRowsCount
            self.left_out = True
        return tidy

    def _tidy(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        """Trimmed, with empty cells as gaps, and without empty rows or comments."""
        if self.untidy:
            text = pl.col(sorted(self.untidy))
            cells = cells.with_columns(text.str.strip_chars())
            if self.returns_in_quotes:
                cells = cells.with_columns(text.str.replace_all("\r\n", "\n", literal=True))
            cells = cells.with_columns(unguarded(text).replace("", None))
        if len(self.surveys) == 1:
            return cells
        first, schema = pl.col("0"), cells.collect_schema()
        filled = first.is_not_null() & ~first.str.starts_with("# ") if "0" in self.untidy else first.is_not_null()
        filled |= first.is_null() & self.layout.keeps_empty_rows
        cells = cells.filter(filled | pl.any_horizontal(pl.exclude("0").is_not_null()))
        if not self.layout.header_stands_out or any(dtype != pl.String for dtype in schema.values()):
            return cells
        # Where files were joined end to end, the header comes again.
        names = enumerate(self.layout.header[:_NAMES_TO_COMPARE])
        return cells.filter(pl.any_horizontal(pl.col(str(i)).ne_missing(name or None) for i, name in names))

    def survey(self, batch: pl.DataFrame) -> None:
        for column in batch.get_columns() if len(batch) else ():
            self.surveys[column.name].add(column)

    def through(self, cells: pl.LazyFrame, keep: bool) -> pl.LazyFrame:
        """The rows of data, once all their values have been surveyed."""
        kept = [self.tidied(cells.collect())] if keep else []
        footer, rows, seen = pl.DataFrame(), 0, 0  # a row that looks like one is held back until another follows
        for batch in kept or map(self.tidied, cells.collect_batches(lazy=True)):
            if end := _up_to_last_value(batch):
                self.survey(footer)
                data = end - bool(label_of_footer(batch.row(end - 1)))
                self.survey(batch[:data])
                footer, rows = batch[data:end], seen + end
            seen += len(batch)
        cells = kept[0].lazy() if keep else self._tidy(cells)
        label = label_of_footer(footer.row(0)) if len(footer) and rows > 2 else None
        if label and cells.select(pl.sum_horizontal(pl.col(pl.String) == label).sum()).collect().item() == 1:
            self.notices.append(f"The last row, {label[:60]!r}, was left out as totals or a note.")
            rows -= 1
        else:
            self.survey(footer)
        self.left_out |= rows < seen
        return cells if rows == seen else cells.head(rows)

    def table(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        surveys, layout = self.surveys, self.layout
        if any(survey.filled for survey in list(surveys.values())[layout.named :]):
            _regular(self.file, layout.without_padding()).close()  # which names the line
        wanted = {key: survey for key, survey in surveys.items() if survey.filled or layout.header[int(key)]}
        columns = conversions(wanted, cells.collect_schema(), self.reading, layout.separator)
        for notice in (*layout.notices, *self.notices):
            notify(notice)
        return cells.select(column.alias(wanted[key].name) for key, column in columns.items())


def _typed(file: File, layout: Layout, reading: Reading, keep: bool) -> pl.LazyFrame:
    quick = _Pass(file, layout, reading)
    head = quick.cells({}).head(_HEAD_ROWS + 1).collect()
    if len(head) <= _HEAD_ROWS:  # read again: asked for a head, Polars can pass over a quote that is never closed
        return quick.table(quick.through(quick.cells({}), keep=True))
    # Polars' own parsing is the quickest, and fails on any value that calls for another type than the first rows
    # do. Only codes such as 007 would pass for numbers, so the bytes are searched for those meanwhile; and
    # where the file is seen to have some, each number is looked at.
    quick.survey(quick.tidied(head)[:-1])
    plain = {key: survey for key, survey in quick.surveys.items() if survey.plain_dtype is not None}
    quick.untidy -= plain.keys()
    if plain:
        wary = may_hold_codes(file, layout.separator, first_part=True)
        with (
            ThreadPoolExecutor(1) as beside,
            contextlib.suppress(pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError),
        ):
            codes = beside.submit(lambda: not wary and may_hold_codes(file, layout.separator))
            cells = quick.through(quick.cells(plain, wary), keep)
            # Once parsed, a row of NA can't be told from an empty one.
            if not (codes.result() or (quick.left_out and any(survey.missing_words for survey in plain.values()))):
                return quick.table(cells)
    thorough = _Pass(file, layout, reading)
    return thorough.table(thorough.through(thorough.cells({}), keep))


def _up_to_last_value(batch: pl.DataFrame) -> int:
    """An empty row that is still there is one of gaps, unless nothing follows."""
    if len(batch) and any(value is not None for value in batch.row(-1)):
        return len(batch)
    filled = batch.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    return int(filled[-1]) + 1 if len(filled) else 0
