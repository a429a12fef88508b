"""What a column is, as opposed to how it is stored. Values decide; a name is only a hint."""

from __future__ import annotations

import re
from typing import Literal

import polars as pl

from featwright.expr.conversions import to_amounts, to_numbers
from featwright.expr.dates import to_dates
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.parsing.amounts import ANY_AMOUNT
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
_PROBE_ROWS = 2_000


def named_like_an_id(name: str) -> bool:
    return _ID_WORD.search(name) is not None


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
    return len(values) >= _ROWS_TO_TELL_IDS and high - low < 3 * len(values) and not 1500 < low < high < 2200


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
    if len(values) >= _ROWS_TO_TELL_IDS and distinct > (0.5 if spaced else 0.98) * len(values):
        return "text" if spaced else "id"
    return "category"


def _kind_of_digits(probe: pl.Series, values: pl.Series, distinct: int) -> ColumnKind | None:
    digits_alone = to_numbers(probe).is_not_null().mean()
    if distinct > 2 and digits_alone >= _NEARLY_ALL and not probe.str.contains("^0[0-9]").any():  # type: ignore[operator]
        return "number" if digits_alone > 0.98 or distinct < 0.5 * len(values) else "category"  # type: ignore[operator]
    if max(to_dates(probe, order).count() for order in ("dmy", "mdy")) >= _NEARLY_ALL * len(probe):
        return "date"
    units = probe.str.extract(r"(\pL+)$").drop_nulls().n_unique()
    amounts = probe.str.contains("[.,'(]") & to_amounts(probe, ".").is_not_null()
    quantities = (amounts | probe.str.contains(QUANTITY_PATTERN)).sum()
    return "category" if units <= _MOST_UNITS and quantities >= _NEARLY_ALL * len(probe) else None
