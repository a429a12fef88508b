"""Dates that a file spells otherwise than training did: in another order, or as a spreadsheet's numbers."""

from __future__ import annotations

import polars as pl

from featwright.errors import DataError, notify
from featwright.expr.dates import Order, to_date
from featwright.expr.types import MISSING_WORDS
from featwright.tables.options import ORDER_OF_FORM, Reading

_DATE = r"^(?<a>[0-9]{1,2})[-/.] ?(?<b>[0-9]{1,2})[-/.] ?(?<year>[0-9]{4}|[0-9]{2})(?<time>[T, ].*)?$"
_SERIAL = r"^[1-7][0-9]{4}(?:\.[0-9]+)?$"  # days as a spreadsheet counts them, from 1927 to 2119
_SERIAL_OF_1970 = 25_569
_FIRST_VALUES = 20


class Days:
    """What a column's values, seen in any number of parts, say about it as dates such as 01/02/2020."""

    def __init__(self) -> None:
        self.shown: set[Order] = set()
        self.doubtful: str | None = None
        self.found = self.others = 0
        self.serials = True
        self.first: list[str] = []

    def add(self, text: pl.Series) -> None:
        text = text.filter(~text.is_in(list(MISSING_WORDS)))
        self.first.extend(text.head(_FIRST_VALUES - len(self.first)))
        self.serials = self.serials and text.str.contains(_SERIAL).all()
        parts = text.str.extract_groups(_DATE).struct.unnest()
        a, b = parts["a"].cast(pl.Int8), parts["b"].cast(pl.Int8)
        self.found, self.others = self.found + a.count(), self.others + a.null_count()
        orders: dict[Order, pl.Series] = {
            "dmy": a.is_between(13, 31) & (b <= 12),
            "mdy": b.is_between(13, 31) & (a <= 12),
        }
        self.shown |= {order for order, shows in orders.items() if shows.any()}
        self.doubtful = self.doubtful or next(iter(text.filter((a <= 12) & (b <= 12) & (a != b))), None)

    def read(self, text: pl.Expr, name: str, reading: Reading) -> pl.Expr:
        """As they are if training's order reads them rightly, else in the ISO order, which any recipe reads."""
        given, trained = reading.date_order, reading.types.get(name)
        if trained and self.first and self.serials:
            seconds = ((text.cast(pl.Float64, strict=False) - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
            return pl.from_epoch(seconds).dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
        if trained and self.first and not self.found and not any(map(to_date, self.first)):
            notify(f"{name!r} held dates in training, but {self.first[0][:40]!r} is none. It is treated as missing.")
        if given and self.shown and given not in self.shown:
            raise DataError(f"The dates in {name!r} are in the order {min(self.shown)}, but --date-order is {given}.")
        order = given or (min(self.shown) if len(self.shown) == 1 else ORDER_OF_FORM.get(trained))
        if order is None and trained == "date" and self.doubtful:
            raise DataError(
                f"In {name!r}, {self.doubtful} may have the day or the month first. "
                "Say which, with --date-order dmy or --date-order mdy."
            )
        if order is None or order == trained or not self.found or (trained is None and self.others > self.found):
            return text
        reading.forms[name] = "from dmy" if order == "dmy" else "from mdy"
        return in_iso_order(text, order)


def in_iso_order(text: pl.Expr, order: Order) -> pl.Expr:
    part = {key: text.str.extract_groups(_DATE).struct.field(key) for key in ("a", "b", "year", "time")}
    day, month = (part[key].str.zfill(2) for key in ("ab" if order == "dmy" else "ba"))
    year = part["year"].cast(pl.Int16)
    year += pl.when(year >= 100).then(0).when(year >= 69).then(1900).otherwise(2000)
    return pl.coalesce(pl.format("{}-{}-{}{}", year, month, day, part["time"].fill_null("")), text)
