"""How delimited text is laid out: its separator, its header, and the lines above the table.

The first lines are split by each separator in turn, and the one that keeps most of them as a consistent table wins.
"""

from __future__ import annotations

import contextlib
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from featwright.errors import DataError, FileError, ParameterError, listed
from featwright.tables import limits
from featwright.tables.formula_text import unguarded_name
from featwright.tables.headers import Header, find_header
from featwright.tables.options import ReadOptions
from featwright.tables.records import SHEET_LINE_BREAK, cell_kind, first_records, read_records

_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {r"\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t|]*\n', re.IGNORECASE)
_UNSPLIT = re.compile(r"[,;|]\S|\t")  # a separator inside a cell. In a sentence, a space follows it.
_NUMBER_WITH_COMMAS = re.compile(r"\W*(?:[\d. ]+,\d+|\d+(?:,\d{3})+(?:\.\d+)?)\W*")
_INVISIBLE = "\ufeff\u200b"
_HEAD_RECORDS, _ROWS_TO_RANK = 200, 20


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]  # a name for each column, which may be empty or repeated
    width: int  # fields in a row: more than the header has if separators trail the rows
    found: Header
    is_irregular: bool  # Polars would misread its quotes or spaces

    @property
    def lines_above(self) -> int:
        """Above the first row of data."""
        last = self.found.lines[-1] if self.found.lines else None
        return (last.number + last.line_count if last else self.found.first.number) - 1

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


def find_layout(head: str, options: ReadOptions) -> Layout:
    """Detect what `options` doesn't say, from a file's first lines, which end in line feeds."""
    found = _header_of(head, options)
    separator = found.first.separator
    width = max([len(found.names), *(len(row.fields) for row in found.rows if row.extent <= len(found.names))])
    limits.check_columns(width)
    # Polars takes a space before a quote for part of the value, and doesn't know quotes that a backslash escapes.
    odd_quotes = f'{separator} "' in head or re.search(rf'\\"[^"\n{re.escape(separator)}]', head)
    header = [unguarded_name(name.strip(_INVISIBLE)).replace(SHEET_LINE_BREAK, "\n") for name in found.names]
    return Layout(separator, header, width, found, bool(odd_quotes) or separator == " ")


def find_separator(head: str, options: ReadOptions) -> str:
    """That of lines from anywhere in a file."""
    if not head.strip():
        raise ParameterError(f"The range {options.range} is empty.")
    return _named_separator(options.separator) or _header_of(head, ReadOptions()).first.separator


def _header_of(head: str, options: ReadOptions) -> Header:
    head += "" if head.endswith("\n") else "\n"
    if declared := _DECLARATION.match(head):
        head = "\n" + head[declared.end() :]
    separator = _named_separator(options.separator) or (declared[1] if declared else None)
    return _read_with(head, separator, options) if separator else _best_header(head, options)


def _named_separator(name: str | None) -> str | None:
    separator = _SEPARATOR_NAMES.get(name or "", name)
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
        raise ParameterError(f"The separator must be one character, such as ; or tab, not {separator!r}.")
    return separator


def _read_with(head: str, separator: str, options: ReadOptions) -> Header:
    if records := first_records(io.StringIO(head), separator, _HEAD_RECORDS + (options.header_row or 0)):
        return find_header(records, options)
    list(read_records(io.StringIO(head), separator))  # which raises if a faulty quote is the cause
    raise DataError("The file is empty.")


def _best_header(head: str, options: ReadOptions) -> Header:
    def attempts(separators: str) -> Iterator[Header]:
        for separator in filter(head.__contains__, separators):
            with contextlib.suppress(FileError):  # with a wrong separator, quotes seem misplaced
                yield _read_with(head, separator, options)

    headers = list(attempts(_SEPARATORS))
    tables = sorted(filter(_is_table, headers), key=_rank, reverse=True)
    if len(tables) > 1 and _rank(tables[0]) == _rank(tables[1]):
        rivals = listed(table.first.separator for table in tables[:2])
        raise FileError(f"The separators {rivals} fit equally well. Choose one with --separator.")
    if tables and (options.header_row or not _is_one_column(tables[0])):
        return tables[0]
    for spaced in filter(_is_spaced_table, attempts(" ")):
        return spaced
    splitting = {x.first.separator for x in headers if any(len(row.fields) > 1 for row in (*x.lines, *x.rows))}
    return _read_with(head, next(x for x in _SEPARATORS + "\x1e" if x not in splitting), options)


def _is_table(found: Header) -> bool:
    """The header is split. Unless it is the first line, or plainly names the columns, so are most rows."""
    split = sum(len(row.fields) > 1 for row in found.rows)
    is_first = found.lines and not found.preamble
    return len(found.names) > 1 and bool(
        is_first or (found.is_certain and split > 1) or 2 * split > len(found.rows) or not found.rows
    )


def _rank(found: Header) -> tuple[float, int, float, int]:
    """Best are names above values, with cells that are fully split; then the most lines kept, with one width."""
    widths = Counter(len(row.fields) for row in found.rows if len(row.fields) > 1 and row.extent <= len(found.names))
    kept = len(found.lines) + max(widths.values(), default=0)
    dropped = len(found.preamble) + len(found.lines) + len(found.rows) - kept
    cells = [cell for record in [*found.lines, *found.rows[:_ROWS_TO_RANK]] for cell in record.filled]
    split = sum(bool(_NUMBER_WITH_COMMAS.fullmatch(cell)) or not _UNSPLIT.search(cell) for cell in cells) / len(cells)
    return split if found.is_certain and kept > dropped else 0, -dropped, split, len(found.names)


def _is_one_column(table: Header) -> bool:
    """Whether the lines that it skips as titles are really the name and first values of a single column."""
    first, kept = table.first, [*table.lines, *table.rows]
    skipped = [record for record in table.preamble if not record.is_comment]
    if not skipped or table.is_certain or first.after_blank or any(len(record.fields) > 1 for record in skipped):
        return False
    split = [row for row in table.rows if len(row.fields) > 1]
    if len(split) > 1 and "number" not in first.kinds and all("number" in row.kinds for row in split):
        return False  # words above numbers are names, even where a footer keeps a short column from being all numbers
    if all(_NUMBER_WITH_COMMAS.fullmatch(row.text) for row in kept) or f"{first.separator} " in first.text:
        return True
    if len(table.names) == 2 and all(cell_kind(cell) == "word" for cell in first.filled):
        raise FileError(
            f"Line {skipped[0].number} may be a title, or the name of the only column. Say which line has the "
            f"names: --header-row {first.number} or --header-row {skipped[0].number}."
        )
    return False


def _is_spaced_table(found: Header) -> bool:
    """Spaces also separate words, so only a perfect table counts."""
    is_even = all(len(row.fields) == len(found.names) for row in found.rows)
    is_named = found.is_certain and (len(found.names) > 2 or '" "' in found.first.text)
    is_numbers = not found.lines and found.first.kinds.count("number") > 1
    return is_even and (is_named or is_numbers) and all(x.is_comment or x.extent == 1 for x in found.preamble)
