"""Public holidays."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal

import polars as pl

from featwright.errors import ParameterError, listed, notify
from featwright.expr import Column, Const, Expr, call, lookup, where
from featwright.fitting.coercion import as_date
from featwright.fitting.parameters import Count
from featwright.fitting.selectors import Columns, dates
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import AddingStep, Outputs

HolidayPart = Literal["is_holiday", "days_to_holiday", "days_since_holiday"]

_EPOCH = dt.date(1970, 1, 1)
_DAYS_PER_COUNTRY = 10_000_000  # the countries' calendars are laid end to end, this far apart


class Holidays(AddingStep):
    """Add whether a date is a public holiday, and the days to the next one and since the last.

    The dates of the holidays come from the `holidays` library, and are stored in the recipe. They run from the year
    before the training dates to `years_ahead` after them; other dates get missing values.

    Parameters
    ----------
    columns : str, list or selector, default dates()
        The dates, by their local clock.
    country : str, optional
        An ISO code such as "DE", or with a region, "DE-BY".
    by : str, optional
        Instead of `country`, a column of such codes. A code that training didn't have gets missing values.
    parts : str or list of str, optional
        Any of "is_holiday", "days_to_holiday" and "days_since_holiday". By default, all three.
    years_ahead : int, default 10
        For how many years after training the holidays are stored.
    suffix : str, optional
        Text to put after the column's name in the new names.

    Examples
    --------
    >>> step = fw.Holidays("day", "US", parts=["is_holiday", "days_to_holiday"])
    >>> step.fit_transform({"day": ["2024-07-01", "2024-07-04"]}).rows()
    [('2024-07-01', 0, 3.0), ('2024-07-04', 1, 0.0)]
    """

    columns: Columns = dates()
    country: str | None = None
    _: KW_ONLY
    by: str | None = None
    parts: HolidayPart | Sequence[HolidayPart] = ("is_holiday", "days_to_holiday", "days_since_holiday")
    years_ahead: Count = 10

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        if (self.country is None) == (self.by is None):
            raise ParameterError("Give either country, such as 'US', or by, a column of countries.")
        date = yield from as_date(x)
        country: Expr = Const(self.country) if self.by is None else call("text", table.key(table[self.by]))
        first, last = yield stats.minimum(call("year", date)), stats.maximum(call("year", date))
        years = range(max(int(first) - 1, 1), min(int(last) + self.years_ahead, 9_998) + 1) if first else range(0)
        codes = [self.country] if self.country else (yield stats.Groups([country]))["key0"].drop_nulls().to_list()
        calendars = self._calendars(codes, years)
        starts = {code: float(i * _DAYS_PER_COUNTRY) for i, code in enumerate(calendars)}
        day = call("floor", call("seconds", date) / 86_400)
        if self.by is not None:
            start = pl.DataFrame([list(starts), list(starts.values())], {"key": pl.String, "calendar": pl.Float64})
            day += lookup([country], start)
        days = [starts[code] + number for code, own in calendars.items() for number in own]
        to, since = _days_between(day, days)
        place = self.country or f"the row's {self.by}"
        learnt = {"years": f"{years[0]} to {years[-1]}"} if years else {}
        made = {
            "is_holiday": (call("int", to.eq(0)), f"1 where {x.name} is a public holiday in {place}."),
            "days_to_holiday": (to, f"Days from {x.name} to the next public holiday in {place}; 0 on one."),
            "days_since_holiday": (since, f"Days from the last public holiday in {place} to {x.name}; 0 on one."),
        }
        parts = dict.fromkeys([self.parts] if isinstance(self.parts, str) else self.parts)
        return [Output(*made[part], learnt, tag=part) for part in parts]

    def _calendars(self, codes: Sequence[str], years: range) -> dict[str, list[int]]:
        """For each known code, its holidays as days since 1970."""
        import holidays

        known, calendars = holidays.list_supported_countries(), {}
        for code in codes:
            country, _, region = code.strip().upper().partition("-")
            if country in known and (not region or region in known[country]):
                found = holidays.country_holidays(country, subdiv=region or None, years=years)
                calendars[code] = sorted((day - _EPOCH).days for day in found)
        if unknown := [code for code in codes if code not in calendars]:
            message = f"No holidays are known for {listed(unknown)}. Use ISO codes, such as 'US' or 'DE-BY'."
            if not calendars:
                raise ParameterError(message)
            notify(message)
        return calendars


def _days_between(day: Expr, holidays: list[float]) -> tuple[Expr, Expr]:
    """The days to the next holiday and since the last. Both are missing outside a country's stored holidays."""
    if not holidays:
        return Const(None, "number"), Const(None, "number")
    spans = pl.DataFrame({"last_holiday": holidays}).with_row_index("key", 1).cast({"key": pl.Int64})
    length = pl.col("last_holiday").shift(-1) - pl.col("last_holiday")
    spans = spans.with_columns(days_between_holidays=length).filter(length < _DAYS_PER_COUNTRY / 2)
    position = call("bin", day, holidays, "left")
    since = day - lookup([position], spans.select("key", "last_holiday"))
    return where(since.eq(0), 0.0, lookup([position], spans.select("key", "days_between_holidays")) - since), since
