"""What a column is, as opposed to how it is stored. Values decide; a name is only a hint."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Literal

import polars as pl

from featwright.expr.conversions import to_amounts, to_numbers
from featwright.expr.dates import to_dates
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.parsing.amounts import ANY_AMOUNT
from featwright.parsing.dates import OTHER_ORDER
from featwright.parsing.durations import WITH_UNITS
from featwright.parsing.missing import missing_as_null

ColumnKind = Literal["number", "category", "date", "id", "text", "constant", "other"]

_ID_WORD = re.compile(r"(?:^|[^A-Za-z])(?i:id|uuid|guid|key|index|idx)(?:$|[^A-Za-z])|[a-z](?:Id|ID)$")
_ROW_LABEL = re.compile(r"row[ _.]?(?:names?|num|number|no)|Unnamed: 0", re.IGNORECASE)  # as in R, SQL and pandas
# Money, a share, a measure with its unit, a time of day or a duration: all different, yet no id.
QUANTITY_PATTERN = (
    rf"^[<>~+-]?(?:\p{{Sc}} ?-?{ANY_AMOUNT} ?\pL{{0,3}}|{ANY_AMOUNT} ?(?:\p{{Sc}}|[%°\pL][\pL/²³]{{0,9}})"
    rf"|[0-9]+(?::[0-5][0-9]){{1,2}}(?: ?[AaPp][Mm])?)$|{WITH_UNITS}"
)
_MOST_UNITS = 8  # with more, the letters after the digits are part of a code
_ROWS_TO_TELL_IDS = 20  # in fewer, any column may be all different by chance
_NEARLY_ALL = 0.9
_PROBE_ROWS, _FIRST_LOOK = 2_000, 40
_ALL_BUT_TYPOS = 0.98
_STEPS_OF_A_COUNTER = 3  # the most that it rises by on average
_YEARS = (1500, 2200)
_COMPACT_DAYS = (1900_01_01, 2099_12_31)


def named_like_an_id(name: str) -> bool:
    return _ID_WORD.search(name) is not None


def holds_compact_dates(column: pl.Series) -> bool:
    """Whether numbers are days written as YYYYMMDD, as data warehouses store them."""
    if not column.dtype.is_numeric():
        return False
    probe = read_column(column.alias("").gather_every(1 + len(column) // _PROBE_ROWS), "number")[0].drop_nulls()
    if probe.is_empty() or not (
        _COMPACT_DAYS[0] <= (numbers := probe.to_numpy()).min() < numbers.max() <= _COMPACT_DAYS[1]
    ):
        return False
    return not to_dates(read_column(probe, "text")[0], None).has_nulls()


def kind_of(name: str, column: pl.Series, first: bool = False, declared: bool = False) -> ColumnKind:
    """`first` says that it is the table's first column, where a row counter usually stands.

    `declared` says that the user made it a category, so that its digits are no quantity.
    """
    type_ = type_of_dtype(column.dtype)
    if type_ == "other":
        return "other"
    column = read_column(column, type_)[0]
    values = column.drop_nulls()
    distinct = values.n_unique()
    if distinct + column.has_nulls() <= 1:
        return "constant"
    if type_ == "date":
        return "date"
    if type_ == "boolean" or distinct == 1:
        return "category"
    if _ROW_LABEL.fullmatch(name) and distinct >= _NEARLY_ALL * len(column):  # R's 1.1 and 1.10 may be one number
        return "id"
    all_different = distinct == len(column)
    if type_ == "text":
        kind = _kind_of_text(name, values, distinct, all_different)
        return "category" if declared and kind == "number" else kind
    if all_different and (values % 1 == 0).all() and (named_like_an_id(name) or (first and _counts_rows(values))):
        return "id"
    return "number"


def _counts_rows(values: pl.Series) -> bool:
    """Nearly consecutive, allowing for a table that is a sample of the rows. A run of years is no counter."""
    low, high = values.cast(pl.Float64).to_numpy().min(), values.cast(pl.Float64).to_numpy().max()
    are_years = _YEARS[0] < low < high < _YEARS[1]
    return len(values) >= _ROWS_TO_TELL_IDS and high - low < _STEPS_OF_A_COUNTER * len(values) and not are_years


def _kind_of_text(name: str, values: pl.Series, distinct: int, all_different: bool) -> ColumnKind:
    if all_different and named_like_an_id(name):
        return "id"
    values = missing_as_null(values).drop_nulls()
    if values.is_empty():
        return "category"
    probe = values.gather_every(1 + len(values) // _PROBE_ROWS)
    if probe.str.contains("[0-9]").sum() >= _NEARLY_ALL * len(probe) and (
        kind := _kind_of_digits(probe, values, distinct)
    ):
        return kind
    spaced = probe.str.contains(" ").sum() > len(probe) / 2
    if len(values) >= _ROWS_TO_TELL_IDS and distinct > (0.5 if spaced else _ALL_BUT_TYPOS) * len(values):
        return "text" if spaced else "id"
    return "category"


def _kind_of_digits(probe: pl.Series, values: pl.Series, distinct: int) -> ColumnKind | None:
    def nearly_all(count: Callable[[pl.Series], float]) -> bool:
        few = probe.gather_every(1 + len(probe) // _FIRST_LOOK)  # which rule out most columns
        return 2 * count(few) > len(few) and count(probe) >= _NEARLY_ALL * len(probe)

    def count_quantities(text: pl.Series) -> float:
        amounts = text.str.contains("[.,'(]") & to_amounts(text, ".").is_not_null()
        return len(text.filter(amounts | text.str.contains(QUANTITY_PATTERN)))

    numbers = to_numbers(probe).count() / len(probe)
    if distinct > 2 and numbers >= _NEARLY_ALL and not probe.str.contains("^0[0-9]").any():
        return "number" if numbers > _ALL_BUT_TYPOS or 2 * distinct < len(values) else "category"
    if nearly_all(lambda text: max(to_dates(text, order).count() for order in OTHER_ORDER)):
        return "date"
    if nearly_all(count_quantities) and probe.str.extract(r"(\pL+)$").drop_nulls().n_unique() <= _MOST_UNITS:
        return "category"
    return None
