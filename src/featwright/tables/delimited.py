"""Delimited text as a typed table.

Polars reads the rows, and one pass settles the types from all values. It either keeps the rows, or lets them go and
leaves a lazy frame. Where the rows show lines that are no data, or irregular quotes, a mended copy is read instead.
"""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

import polars as pl

from featwright.errors import ParameterError, counted, joined, notify
from featwright.tables import limits
from featwright.tables.codes import may_hold_codes, unless_code
from featwright.tables.copies import cropped, parse_range, rewritten, without
from featwright.tables.footers import find_footer
from featwright.tables.formula_text import unguarded
from featwright.tables.inference import Survey, conversions
from featwright.tables.interruptions import count_empty_end, count_possible_interruptions, spans_to_cut
from featwright.tables.layout import Layout, find_layout, find_separator
from featwright.tables.options import ReadOptions
from featwright.tables.records import SHEET_LINE_BREAK, SHEET_SEPARATOR, Record, too_long
from featwright.tables.sources import File, as_text, recoded, rewound, size_of, start_of

_HEAD_CHARACTERS = 500_000
_HEAD_ROWS = 1_000


class _IrregularRows(Exception):
    """Polars read a row that is wider than the header, that may be no data, or that may have swallowed others."""


class _Repair(IntEnum):
    """What is done to a file before Polars reads it. Each is only tried if the one before has failed."""

    NONE = 0
    LINES = 1  # those that are no data are cut out
    QUOTES = 2  # and before that, every row is written anew


@dataclass(frozen=True)
class _Rows:
    """The rows of a file, between some lines at its start and some empty ones at its end."""

    file: File
    lines_above: int
    empty_end: int
    repair: _Repair


def read_delimited(file: File, options: ReadOptions, keep: bool) -> pl.LazyFrame:
    """`file` holds UTF-8. With `keep`, its rows are held in memory."""
    _check_options(options)
    with contextlib.ExitStack() as copies:  # Polars keeps its own hold on what it scans
        start = start_of(file, _HEAD_CHARACTERS)
        if start.rstrip(b"\r").count(b"\r") > start.count(b"\r\n"):  # lines end in a carriage return alone
            file = copies.enter_context(recoded(file, "utf-8"))
        if options.range is not None:
            rows, columns = parse_range(options.range)
            options = replace(options, separator=find_separator(_head(file, rows.start), options))
            file = copies.enter_context(cropped(file, options.separator or "", rows, columns))
        layout = find_layout(_head(file), options)
        footer, footer_start = find_footer(file, layout, options)
        if footer:
            file = copies.enter_context(without(file, [(footer_start, size_of(file))]))
        stray_quotes = list[int]()
        for repair in [] if layout.is_irregular else [_Repair.NONE, _Repair.LINES]:
            with contextlib.suppress(pl.exceptions.ComputeError, pl.exceptions.SchemaError, _IrregularRows):
                table, skipped = _table(file, layout, options, keep, repair)
                break
        else:
            file = copies.enter_context(rewritten(file, layout, stray_quotes))
            table, skipped = _table(file, layout, options, keep, _Repair.QUOTES)
    if message := " ".join(_skipped_lines(layout, skipped, stray_quotes, footer, options)):
        notify(message)
    return table


def _table(
    file: File, layout: Layout, options: ReadOptions, keep: bool, repair: _Repair
) -> tuple[pl.LazyFrame, Counter[str]]:
    """The table, and how many lines of each kind were skipped among its rows."""
    skipped = Counter[str]()
    spans = spans_to_cut(file, layout, options.counts_empty_rows(layout.names), skipped) if repair else iter(())
    prefix = b"\n" * (start_of(file, 2) == b"x^")  # which Polars takes for the start of compressed data
    with contextlib.ExitStack() as copies:
        if (first := list(itertools.islice(spans, 1))) or prefix:
            file = copies.enter_context(without(file, itertools.chain(first, spans), prefix))
        rows = _Rows(file, layout.lines_above + len(prefix), 0 if repair else count_empty_end(file, layout), repair)
        return _typed(rows, layout, options, keep), skipped


def _check_options(options: ReadOptions) -> None:
    for name, least in (("header_row", 1), ("skip_footer", 0)):
        value = getattr(options, name)
        if value is not None and (type(value) is not int or value < least):
            raise ParameterError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    if not isinstance(options.header, bool | None):
        raise ParameterError(f"header must be True or False, not {options.header!r}. For its line, use header_row.")
    if options.header is False and options.header_row is not None:
        raise ParameterError("header_row can't go with --no-header. To start at line 5, use --range 5:.")


def _skipped_lines(
    layout: Layout, skipped: Counter[str], stray_quotes: list[int], footer: list[Record], options: ReadOptions
) -> Iterator[str]:
    """A sentence on each kind of line that isn't blank or data, unless the user asked for it to be skipped."""
    noun = "row" if layout.separator == SHEET_SEPARATOR else "line"
    if (above := layout.found.preamble) and options.header_row is None:
        yield (
            f"Skipped {counted(len(above), noun)} above the table: {joined(map(str, above), 3)}. "
            "To choose the header, use --header-row."
        )
    yield from layout.found.notes
    if skipped["comment"]:
        yield f"Skipped {counted(skipped['comment'], 'comment')} among the rows."
    if skipped["header"]:
        yield f"Skipped {counted(skipped['header'], 'repeat')} of the header."
    if stray_quotes:
        yield f"Read the unmatched quote on line {joined(map(str, stray_quotes), 3)} as text."
    if footer and options.skip_footer is None:
        yield (
            f"Skipped {counted(len(footer), noun)} of totals or notes at the end: "
            f"{joined(map(str, footer), 3)}. To keep all, use --skip-footer 0."
        )


def _head(file: File, first_line: int = 1) -> str:
    with as_text(file) as text:
        deque(itertools.islice(text, first_line - 1), 0)
        head = text.read(_HEAD_CHARACTERS)
        rest = text.readline(limits.CELL_CHARACTERS - _HEAD_CHARACTERS)
        if not rest.endswith("\n") and text.read(1):
            raise too_long("near the start")
    return (head + rest).replace("\n\ufeff", "\n")  # where files were joined end to end


class _Parser:
    """One pass over the rows. Columns go by their positions: Polars would take some names, as `^x$`, for patterns."""

    def __init__(self, rows: _Rows, layout: Layout, options: ReadOptions) -> None:
        self.rows, self.layout, self.options = rows, layout, options
        names = options.known_names(layout.names) + [""] * (layout.width - len(layout.header))
        self.surveys = {str(i): Survey(name, options) for i, name in enumerate(names)}
        start = start_of(rows.file, _HEAD_CHARACTERS)
        has_returns = b"\r" in start and any(b"\r" in part for part in start.split(b'"')[1::2])
        # How a line break inside a value is written, if not as a line feed.
        self.line_break = SHEET_LINE_BREAK if layout.separator == SHEET_SEPARATOR else "\r\n" if has_returns else None
        self.needs_trimming: set[str] = set()

    def cells(self, plain: Mapping[str, Survey], check_codes: bool = False) -> pl.LazyFrame:
        """Text as it is written, but the `plain` columns are parsed. With `check_codes`, that fails at 007."""
        dtypes = {key: dtype for key, survey in plain.items() if (dtype := survey.plain_dtype) is not None}
        checked = {key: dtypes.pop(key) for key in plain if check_codes and dtypes[key].is_numeric()}
        return pl.scan_csv(
            rewound(self.rows.file),
            has_header=False,
            separator=self.layout.separator,
            skip_lines=self.rows.lines_above,
            schema={key: dtypes.get(key, pl.String()) for key in self.surveys},
            null_values={key: word for key, survey in plain.items() for word in survey.missing_words} or None,
            missing_columns="insert",
        ).with_columns(unless_code(pl.col(key), dtype) for key, dtype in checked.items())

    def trimmed(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Looking at each value's ends takes a third of the time that trimming does, and most files need no more."""
        text = pl.col(pl.String)
        starts_well = text.is_between(pl.lit("("), pl.lit("~")).all()  # spaces, quotes and # come before
        ends_well = text.cast(pl.Binary).bin.get(-1, null_on_oob=True).is_between(ord("#"), ord("~")).all()
        longest = text.str.len_bytes().max().name.prefix("longest ")
        finite = pl.col(pl.Float64).sum().is_finite().name.prefix("finite ")
        found = batch.lazy().select(pl.len(), starts_well & ends_well, longest, finite).collect().row(0, named=True)
        for key, survey in self.surveys.items():
            if key in found and (self.line_break or not found[key]):
                self.needs_trimming.add(key)
            if (length := found.get(f"longest {key}") or 0) > limits.CELL_CHARACTERS:
                raise too_long(f"in {survey.name!r}")
            if length >= 2 * len(self.layout.header) and self.rows.repair < _Repair.QUOTES:  # it may hold a whole line
                self._check_line_breaks(batch[key])
            survey.infinite |= not found.get(f"finite {key}", True)
        return self._trim(batch.lazy()).collect(engine="in-memory")

    def _check_line_breaks(self, text: pl.Series) -> None:
        """A value that stray quotes made of several lines has the separators of the rows that it swallowed."""
        if len(text := text.filter(text.str.contains("\n", literal=True))):
            separators, breaks = (text.str.count_matches(x, literal=True) for x in (self.layout.separator, "\n"))
            if (separators >= breaks * (len(self.layout.header) - 1) / 2).all():
                raise _IrregularRows

    def _trim(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        """Trimmed, with empty cells as missing values."""
        if not self.needs_trimming:
            return cells
        text = pl.col(sorted(self.needs_trimming))
        cells = cells.with_columns(text.str.strip_chars())
        if self.line_break:
            cells = cells.with_columns(text.str.replace_all(self.line_break, "\n", literal=True))
        return cells.with_columns(unguarded(text).replace("", None))

    def check_lines(self, batch: pl.DataFrame, so_far: int = 0) -> int:
        """Of a file as it is, only the empty lines at the end may look like no data. Returns how many have."""
        if (
            not self.rows.repair
            and (so_far := so_far + count_possible_interruptions(batch, self.layout)) > self.rows.empty_end
        ):
            raise _IrregularRows
        return so_far

    def survey(self, batch: pl.DataFrame) -> None:
        for column in batch.get_columns() if len(batch) else ():
            self.surveys[column.name].add(column)

    def surveyed(self, cells: pl.LazyFrame, keep: bool) -> pl.LazyFrame:
        """The rows of data, once all their values have been surveyed."""
        kept, count, doubtful = [self.trimmed(cells.collect())] if keep else [], 0, 0
        for batch in kept or map(self.trimmed, cells.collect_batches(lazy=True)):
            count, doubtful = count + len(batch), self.check_lines(batch, doubtful)
            self.survey(batch)
        if any(survey.filled for survey in list(self.surveys.values())[len(self.layout.header) :]):
            raise _IrregularRows
        cells = kept[0].lazy() if keep else self._trim(cells)
        return cells.head(count - self.rows.empty_end) if self.rows.empty_end else cells

    def table(self, cells: pl.LazyFrame) -> pl.LazyFrame:
        """Without the columns that have neither a name nor a value."""
        surveys = zip(self.surveys.items(), self.layout.header, strict=False)
        wanted = {key: survey for (key, survey), name in surveys if survey.filled or name}
        columns = conversions(wanted, cells.collect_schema(), self.options, self.layout.separator)
        return cells.select(column.alias(wanted[key].name) for key, column in columns.items())


def _typed(rows: _Rows, layout: Layout, options: ReadOptions, keep: bool) -> pl.LazyFrame:
    quick = _Parser(rows, layout, options)
    head = quick.cells({}).head(_HEAD_ROWS + 1).collect()
    if len(head) <= _HEAD_ROWS:  # read again: asked for a head, Polars can pass over a quote that is never closed
        return quick.table(quick.surveyed(quick.cells({}), keep=True))
    # Polars' own parsing is the quickest, and fails on any value that calls for another type than the first rows
    # do. Only codes such as 007 would pass for numbers, so where the bytes show some, each number is looked at.
    quick.check_lines(head := quick.trimmed(head))
    quick.survey(head)
    plain = {key: survey for key, survey in quick.surveys.items() if survey.plain_dtype is not None}
    quick.needs_trimming -= plain.keys()
    if plain:
        with contextlib.suppress(pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
            return quick.table(quick.surveyed(quick.cells(plain, may_hold_codes(rows.file, layout.separator)), keep))
    thorough = _Parser(rows, layout, options)
    return thorough.table(thorough.surveyed(thorough.cells({}), keep))
