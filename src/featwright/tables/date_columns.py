"""Dates that a file writes otherwise than training did: in another order, or as a spreadsheet's day numbers."""

from __future__ import annotations

import dataclasses
import functools

import polars as pl

from featwright.errors import DataError, counted, notify
from featwright.expr.dates import in_iso_order
from featwright.parsing import Format, Order
from featwright.parsing.dates import ORDER_NAMES, OTHER_ORDER, DateEvidence, read_date
from featwright.parsing.formats import outvotes
from featwright.parsing.missing import MISSING_WORDS
from featwright.tables.options import ReadOptions

_SERIAL = r"^[1-7][0-9]{4}(?:\.[0-9]+)?$"  # days as a spreadsheet counts them, from 1927 to 2119
_SERIAL_OF_1970 = 25_569
_FIRST_VALUES = 20


class DateColumn:
    """A column of text that may hold dates. It takes the values in any number of parts."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name, self.options = name, options
        self.evidence, self.rows, self.serials = DateEvidence(name), 0, True
        self.first: list[str] = []

    def add(self, text: pl.Series) -> None:
        text = text.filter(~text.is_in(list(MISSING_WORDS)))
        self.first.extend(text.head(_FIRST_VALUES - len(self.first)))
        self.serials = self.serials and text.str.contains(_SERIAL).all()
        self.rows += len(text)
        self.evidence.add(text)

    def read(self, text: pl.Expr) -> pl.Expr:
        """As they are if training's order reads them rightly, else in the ISO order, which any recipe reads."""
        name, evidence, expected = self.name, self.evidence, self.options.type_of(self.name) == "date"
        if expected and self.first and self.serials:
            seconds = ((text.cast(pl.Float64, strict=False) - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
            return pl.from_epoch(seconds).dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
        if expected and self.first and not evidence.rows and not any(map(read_date, self.first)):
            notify(f"{name!r} held dates in training, but {self.first[0][:40]!r} is none. It is treated as missing.")
        if not evidence.rows or (not expected and 2 * evidence.rows < self.rows):
            return text
        trained = self.options.trained(name)
        format = trained.format if trained else Format(last_year=evidence.last_year)
        order = self._order(format.date_order)
        if order and (misread := evidence.shown[other := OTHER_ORDER[order]]):
            notify(
                f"The dates in {name!r} were read {ORDER_NAMES[order]}, so {counted(misread, 'value')} such as "
                f"{evidence.example[other]} can't be read. For {ORDER_NAMES[other]}, give --date-order {other}."
            )
        if order == format.date_order and trained:
            return text
        self.options.formats[name] = format = dataclasses.replace(format, date_order=order)
        return text.map_batches(functools.partial(in_iso_order, format=format), pl.String, is_elementwise=True)

    def _order(self, trained: Order | None) -> Order | None:
        name, evidence, given = self.name, self.evidence, self.options.date_order
        expected = given or trained
        if expected is None:
            if evidence.ambiguous and not evidence.shown_order:
                raise DataError(
                    f"In {name!r}, {evidence.example[None]} may have the day or the month first. "
                    "Say which, with --date-order dmy or --date-order mdy."
                )
            return evidence.shown_order
        other = OTHER_ORDER[expected]
        against, own = evidence.shown[other], evidence.shown[expected]
        consistent = outvotes(against, own, evidence.ambiguous)
        if given and (consistent or against > own + evidence.ambiguous):
            raise DataError(f"The dates in {name!r} are in the order {other}, but --date-order is {given}.")
        if not consistent:
            return expected
        notify(f"The dates in {name!r} are {ORDER_NAMES[other]}, unlike in training, and were read so.")
        return other
