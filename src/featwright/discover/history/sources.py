"""What a related table's columns are, judged from a sample of the events that training rows could know."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.discover.history import thresholds as th
from featwright.discover.history.timing import Timing, measure_timing, seasons
from featwright.discover.meaning import words_of
from featwright.discover.thresholds import YEARS
from featwright.expr.conversions import to_numbers
from featwright.expr.printing import quoted
from featwright.fitting.related import LinkedTable
from featwright.history.spans import ticks_of_column
from featwright.plan.history import column_name
from featwright.tables.kinds import kind_of, named_like_an_id

# A column's name is only a hint, through a few words that any table might use.
_CODE_WORDS = {"code", "zip", "zipcode", "postcode", "sku", "phone", "no", "nr", "nbr", "number", "type", "category"}
_CODE_WORDS |= {"class", "status", "hour", "hr", "weekday", "month"}
_QUANTITY_WORDS, _PRICE_WORDS = {"quantity", "qty", "units", "hours"}, {"price", "rate"}
_NOT_ADDED_WORDS = {
    "age",
    "ratio",
    "pct",
    "percent",
    "rank",
    "position",
    "rating",
    "temp",
    "temperature",
    "mean",
    "avg",
}


class Source:
    """A related table, with the rows' keys and cutoffs. Its values and conditions are formulas, as steps take them.

    `keys` names the columns that any table is related by, whose numbers are no quantities.
    """

    def __init__(self, linked: LinkedTable, row_columns: Sequence[pl.Series], keys: Collection[str], seed: int) -> None:
        self.linked, self.link, self.name, self.row_columns = linked, linked.link, linked.name, row_columns
        self.time_name = linked.related.time or ""
        self.timing: Timing | None = measure_timing(linked, row_columns) if self.link.time is not None else None
        self.events = events = linked.sample(th.SAMPLED_EVENTS, seed)
        self.times = np.zeros(len(events), np.int64)
        if self.link.time is not None:
            times, has_time = ticks_of_column(events[self.time_name], self.link)
            known = has_time & (times <= self.timing.latest_cutoff - max(self.link.delay, 1) if self.timing else False)
            self.events, self.times = events.filter(known), times[known]
        self.numbers: dict[str, pl.Series] = {}  # quantities, by their formula
        self.flags: list[str] = []
        self.categories: list[str] = []  # with ids and codes
        self.dates: list[str] = []
        self.attributes: list[str] = []  # the same in all of a key's events, as a customer's country may be
        self.seasons = functools.cache(self._find_seasons)
        for name in linked.value_columns:
            self._classify(name, name in keys)

    def narrowed(self, name: str, linked: LinkedTable, row_columns: Sequence[pl.Series]) -> Source | None:
        """Its events that equal the row in this column, if that is a category and some row has such events."""
        column = self.numbers.get(name)
        has_few_values = column is not None and _is_whole(column) and column.n_unique() <= th.MAX_MATCHED_NUMBERS
        if not has_few_values and name not in (*self.categories, *self.flags):
            return None
        other = copy.copy(self)
        other.linked, other.link, other.row_columns = linked, linked.link, row_columns
        other.timing = self.timing and measure_timing(linked, row_columns)
        other.seasons = functools.cache(other._find_seasons)
        return other if bool(other.timing) == bool(self.timing) else None

    def _classify(self, name: str, is_key: bool) -> None:
        column = self.events[name]
        kind = kind_of(name, column.gather_every(1 + len(column) // th.KIND_EVENTS))
        if column.n_unique() < 2 or kind in ("text", "other") or (kind == "id" and self.linked.is_parent):
            return
        is_code = is_key or named_like_an_id(name) or not _CODE_WORDS.isdisjoint(_words(name)[-1:])
        if kind == "date" or column.dtype.is_temporal():
            self.dates.append(name)
        elif self.timing and self._is_attribute(name):
            self.attributes.append(name)
        elif column.dtype == pl.Boolean:
            self.flags.append(name)
        elif column.dtype.is_numeric() and not (is_code and _is_whole(column)):
            self.numbers[name] = column.cast(pl.Float64)
        elif kind == "number" and not is_code:
            self.numbers[f"number({quoted(name)})"] = to_numbers(column)
        else:
            self.categories.append(name)

    def _is_attribute(self, name: str) -> bool:
        if not (keys := list(dict.fromkeys(map(column_name, self.link.event_keys)))):
            return False
        distinct_keys = self.events.n_unique(keys)
        changes = self.events.n_unique([*keys, name]) - distinct_keys
        rare = len(self.events) - int(_number(self.events[name].unique_counts().max()))
        return changes < th.MAX_CHANGE_SHARE * min(distinct_keys, len(self.events) - distinct_keys, rare)

    @property
    def long_window(self) -> int | None:
        """None, or all rows, in a table without a time."""
        return self.timing.long if self.timing else None

    def term(self, value: str) -> str:
        """A column or a formula, as a part of a larger formula."""
        return quoted(value) if value in self.linked.columns else value

    @functools.cached_property
    def values(self) -> dict[str, pl.Series]:
        """The quantities, after any products of a quantity and a price, which are likelier to matter than either."""
        products = {f"{self.term(a)} * {self.term(b)}": self.numbers[a] * self.numbers[b] for a, b in self._priced}
        return products | self.numbers

    @functools.cached_property
    def _priced(self) -> list[tuple[str, str]]:
        return [pair for pair in itertools.permutations(self.numbers, 2) if self._is_quantity_and_price(*pair)]

    def _is_quantity_and_price(self, a: str, b: str) -> bool:
        if _QUANTITY_WORDS.intersection(_words(a)) and _PRICE_WORDS.intersection(_words(b)):
            return True
        quantity, price = self.numbers[a], self.numbers[b]
        if len(self.numbers) > th.MAX_SIGNED_COLUMNS or self.linked.is_parent or (self.timing and self.timing.is_panel):
            return False
        if not _is_whole(quantity) or _is_whole(price) or not 1 <= _number(quantity.median()) <= th.MAX_QUANTITY:
            return False
        correlation = pl.select(pl.corr(quantity, price, method="spearman")).item()
        return _share(price > 0) > th.MIN_POSITIVE_SHARE and (correlation or 0) < th.MAX_PRICE_CORRELATION

    def is_additive(self, value: str) -> bool:
        """Whether totals of it make sense, as those of prices, years and measurements don't."""
        if value not in self.numbers:
            return True
        is_price = any(value == price for _, price in self._priced)
        is_named_so = not (_NOT_ADDED_WORDS | _PRICE_WORDS).isdisjoint(_words(value))
        low, median = (_number(self.numbers[value].quantile(share)) for share in (1 - th.MIN_POSITIVE_SHARE, 0.5))
        is_measurement = low > max(th.MEASUREMENT_FLOOR * median, 1)
        return not (is_price or is_named_so or is_measurement)

    def total(self, value: str | None) -> str:
        """The statistic that best sums up a window. With a fixed number of events, a mean says all that a sum does."""
        if value is None:
            return "count"
        return "sum" if not (self.timing and self.timing.is_panel) and self.is_additive(value) else "mean"

    def is_positive(self, value: str | None) -> bool:
        """Whether ratios of it make sense. None stands for a count."""
        return value not in self.values or _share(self.values[value] >= 0) > th.MIN_POSITIVE_SHARE

    @functools.cached_property
    def conditions(self) -> list[str]:
        """Kinds of event: flags, refunds and the like, and then each column's categories, the most common first."""
        signs = [quoted(name) for name in self.flags]
        for value, column in self.numbers.items() if len(self.numbers) <= th.MAX_SIGNED_COLUMNS else ():
            if (column < 0).sum() >= th.MIN_CATEGORY_EVENTS and _share(column < 0) < th.MIN_ZERO_SHARE:
                signs.append(f"{self.term(value)} < 0")
            elif _share(column == 0) > th.MIN_ZERO_SHARE and column.n_unique() > 2:
                signs.append(f"{self.term(value)} != 0")
        by_rank = itertools.zip_longest(*map(self._category_conditions, self.categories))
        return signs + [condition for rank in by_rank for condition in rank if condition]

    def _category_conditions(self, name: str) -> list[str]:
        timed, rows = self.timing is not None, len(self.events)
        counts = (
            self.events[name].alias("category").drop_nulls().value_counts().sort("count", "category", descending=True)
        )
        least = max(th.MIN_CATEGORY_EVENTS, th.MIN_CATEGORY_SHARE[timed] * rows)
        common = [category for category, count in counts.head(th.MAX_CATEGORIES[timed]).rows() if count >= least]
        common = common[-1:] if len(counts) == 2 or counts["count"][0] > th.MAX_COMMON_SHARE * rows else common
        return [f"{quoted(name)} == {text}" for category in common if (text := _literal(category))]

    def _find_seasons(self, value: str | None) -> list[int]:
        """Of a value. The number of events, which None stands for, has only those of the calendar."""
        if self.timing is None:
            return []
        if value is None or value not in self.values:
            return seasons(self.timing, self.link, self.times, np.full(len(self.times), np.nan))
        column, keys = self.values[value], [self.events[column_name(key)] for key in self.link.event_keys]
        if keys:
            x = pl.col("value")
            frame = pl.DataFrame({"value": column} | {str(i): key for i, key in enumerate(keys)})
            column = frame.select(x - x.mean().over(frame.columns[1:])).to_series()
        return seasons(self.timing, self.link, self.times, column.to_numpy())

    def is_same_table(self, other: Source) -> bool:
        """Whether both are one table, related twice, as for a home and an away team."""
        own, others = (
            (x.events.rows, x.columns.keys(), x.related.time, x.is_parent, len(x.link.same))
            for x in (self.linked, other.linked)
        )
        return other is not self and own == others


def is_year(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and bool(column.count() and column.is_between(*YEARS).all()) and _is_whole(column)


def _words(name: str) -> list[str]:
    return [word.lower() for word in words_of(name)]


def _is_whole(column: pl.Series) -> bool:
    return bool((column.cast(pl.Float64) % 1 == 0).all())


def _number(value: Any) -> float:
    return float(value or 0)


def _share(condition: pl.Series) -> float:
    return _number(condition.mean())


def _literal(category: str | float) -> str | None:
    """A category as a formula spells it, if it can."""
    if not isinstance(category, str):
        return str(int(category)) if abs(category) < 2**53 else None
    return "'{}'".format(category.replace("'", "\\'")) if category.isprintable() and "\\" not in category else None
