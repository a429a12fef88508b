"""Features from related tables: statistics of a row's past events, and columns of its parents."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, field
from typing import Any, Literal

from featwright.errors import ParameterError
from featwright.fitting.parameters import Count
from featwright.fitting.related import LinkedTable
from featwright.fitting.selectors import Columns, Selector, everything, numeric
from featwright.fitting.table import Edit, Output, Table
from featwright.history.related import Related
from featwright.history.spans import Span
from featwright.history.statistics import STATISTICS
from featwright.history.wording import feature_name, sentence
from featwright.plan.history import Aggregation
from featwright.steps.base import Step

StatisticName = Literal[
    "count", "distinct", "sum", "mean", "std", "min", "max", "share", "last", "decayed_mean", "decayed_sum", "slope"
]


class RelatedStep(Step, abstract=True):
    """A step that adds columns from one related table. Write `aggregations`."""

    table: str | Related
    name: str | None = field(default=None, kw_only=True)

    def aggregations(self, linked: LinkedTable) -> list[Aggregation]:
        """The specification of each new column."""
        raise NotImplementedError

    def edit(self, table: Table) -> Edit:
        linked = table.link(self.table).matching(_as_list(getattr(self, "same", ())))
        wanted = list(dict.fromkeys(self.aggregations(linked)))
        if self.name is not None and len(wanted) > 1:
            raise ParameterError(f"name is for a single column, but this step makes {len(wanted)}.")
        named = self.name is not None
        return Edit(
            added=[
                Output(table.attached(x), sentence(x), name=self.name or feature_name(x), named_by_user=named)
                for x in wanted
            ]
        )

    def changes(self) -> Collection[str]:
        return ()


def _values(columns: Columns, linked: LinkedTable) -> list[str]:
    """Names and formulas as they are given. A selector picks among the columns that are not keys or the time."""
    values: list[str] = []
    for part in [columns] if isinstance(columns, str | Selector) else columns:
        picked = part.pick(linked.value_columns) if isinstance(part, Selector) else None
        values += [str(part)] if picked is None else [name for name in linked.value_columns if name in picked]
    return values


def _as_list(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not hasattr(given, "__len__") else list(given)


class Aggregate(RelatedStep):
    """Add statistics of the matching rows of a related table, named like `orders_amount_sum_90d`.

    Only the events that were known at the row's cutoff time count, and missing values are left out. With no events,
    counts and totals are 0 and the other statistics are missing.

    Parameters
    ----------
    table : str or Related
        One of the recipe's related tables by name, or the table itself.
    columns : str, list or selector, default numeric()
        Columns of the related table, or formulas of them such as "quantity * price".
    statistics : str or list of str, default "mean"
        Any of "count" (of rows, whatever the columns), "distinct", "sum", "mean", "std" (of a sample), "min", "max",
        "share" (of the rows where a condition such as "status == 'paid'" holds), "last", "decayed_mean",
        "decayed_sum" and "slope" (per day, or per unit of a numeric time).
    windows : length of time or list of them, default "all"
        How far back to look from the latest time that is known, such as "90d". "all" is all time.
    where : str, optional
        A condition that an event must meet.
    same : str or list of str, optional
        Columns of both tables in which an event must equal the row, such as the product.
    ago : length of time, optional
        End the windows this long before the cutoff time.
    half_life : length of time, optional
        For the decayed statistics, the difference in age that halves an event's weight.
    name : str, optional
        The new column's name, if there is only one.

    Examples
    --------
    >>> orders = pl.DataFrame({"customer": [1, 1, 1], "day": [1, 5, 9], "amount": [10.0, 30.0, 5.0]})
    >>> related = fw.Related("orders", orders, on="customer", time="day", at="today")
    >>> step = fw.Aggregate(related, "amount", ["count", "sum"], windows=7)
    >>> step.fit_transform({"customer": [1], "today": [9]}).row(0, named=True)
    {'customer': 1, 'today': 9, 'orders_count_7': 1, 'orders_amount_sum_7': 30.0}
    """

    columns: Columns = numeric()
    statistics: StatisticName | Sequence[StatisticName] = "mean"
    windows: Span | Sequence[Span] = "all"
    _: KW_ONLY
    where: str | None = None
    same: str | Sequence[str] = ()
    ago: Span | None = None
    half_life: Span | None = None

    def aggregations(self, linked: LinkedTable) -> list[Aggregation]:
        entries = [STATISTICS[name] for name in _as_list(self.statistics)]
        if self.half_life is not None and not any(entry.decays for entry in entries):
            raise ParameterError("half_life goes with the statistics 'decayed_mean' and 'decayed_sum'.")
        values = _values(self.columns, linked)
        return [
            linked.aggregation(
                entry.name,
                value,
                where=self.where,
                window=None if window == "all" else window,
                ago=self.ago,
                half_life=self.half_life if entry.decays else None,
            )
            for entry in entries
            for value in ([None] if entry.takes == "nothing" else values)
            for window in _as_list(self.windows)
        ]


class Lag(RelatedStep):
    """Add the values of each row's latest known events, named like `sales_units_last` and `sales_units_lag_2`.

    Lags count events, not days. Of events at the same time, the one with the greater value counts as the later.

    Parameters
    ----------
    table : str or Related
        One of the recipe's related tables by name, or the table itself. It needs a time.
    columns : str, list or selector, default numeric()
        Columns of the related table, or formulas of them.
    lags : int or list of int, default 1
        1 is the latest event that is known, 2 the one before it, and so on.
    where : str, optional
        A condition that an event must meet. "units is not None" skips missing values.
    same : str or list of str, optional
        Columns of both tables in which an event must equal the row, such as the product.
    name : str, optional
        The new column's name, if there is only one.

    Examples
    --------
    >>> sales = pl.DataFrame({"week": [1, 2, 3], "units": [5, 7, 6]})
    >>> step = fw.Lag(fw.Related("past", sales, time="week", at="week"), "units", [1, 2])
    >>> step.fit_transform(sales).row(2, named=True)
    {'week': 3, 'units': 6, 'past_units_last': 7, 'past_units_lag_2': 5}
    """

    columns: Columns = numeric()
    lags: Count | Sequence[Count] = 1
    _: KW_ONLY
    where: str | None = None
    same: str | Sequence[str] = ()

    def aggregations(self, linked: LinkedTable) -> list[Aggregation]:
        values, lags = _values(self.columns, linked), _as_list(self.lags)
        return [linked.aggregation("last", value, where=self.where, lag=int(lag)) for value in values for lag in lags]


class SeasonalLag(RelatedStep):
    """Add the value from one season earlier, named like `sales_units_last_364d_ago`.

    The value comes from the latest event at least one season before the cutoff time.

    Parameters
    ----------
    table : str or Related
        One of the recipe's related tables by name, or the table itself. It needs a time.
    columns : str, list or selector, default numeric()
        Columns of the related table, or formulas of them.
    seasons : length of time or list of them, default "364d"
        The season lengths, each at least the table's delay. 364 days keep the day of the week.
    tolerance : length of time, optional
        Give a missing value if the event is earlier than a season ago by this much or more.
    where : str, optional
        A condition that an event must meet.
    same : str or list of str, optional
        Columns of both tables in which an event must equal the row, such as the product.
    name : str, optional
        The new column's name, if there is only one.

    Examples
    --------
    >>> sales = pl.DataFrame({"quarter": [1, 2, 3, 4, 5, 6], "units": [5, 9, 6, 4, 6, 10]})
    >>> step = fw.SeasonalLag(fw.Related("past", sales, time="quarter", at="quarter"), "units", 4)
    >>> step.fit_transform(sales)["past_units_last_4_ago"].to_list()
    [None, None, None, None, 5, 9]
    """

    columns: Columns = numeric()
    seasons: Span | Sequence[Span] = "364d"
    _: KW_ONLY
    tolerance: Span | None = None
    where: str | None = None
    same: str | Sequence[str] = ()

    def aggregations(self, linked: LinkedTable) -> list[Aggregation]:
        return [
            linked.aggregation("last", value, where=self.where, window=self.tolerance, ago=season)
            for value in _values(self.columns, linked)
            for season in _as_list(self.seasons)
        ]


class TimeSince(RelatedStep):
    """Add the time from each row's first or last known event to its cutoff time, named like `orders_since_last`.

    It is in days, or in the units of a numeric time, and is missing where there is no event.

    Parameters
    ----------
    table : str or Related
        One of the recipe's related tables by name, or the table itself. It needs a time.
    events : "first", "last" or a list of both, default "last"
        Which event to measure from.
    where : str, optional
        A condition that an event must meet.
    same : str or list of str, optional
        Columns of both tables in which an event must equal the row, such as the product.
    name : str, optional
        The new column's name, if there is only one.

    Examples
    --------
    >>> visits = pl.DataFrame({"patient": [1, 1], "date": ["2024-03-01", "2024-03-20"]})
    >>> step = fw.TimeSince(fw.Related("visits", visits, on="patient", time="date", at="today"))
    >>> step.fit_transform({"patient": [1], "today": ["2024-03-11"]})["visits_since_last"].item()
    10.0
    """

    events: Literal["first", "last"] | Sequence[Literal["first", "last"]] = "last"
    _: KW_ONLY
    where: str | None = None
    same: str | Sequence[str] = ()

    def aggregations(self, linked: LinkedTable) -> list[Aggregation]:
        return [linked.aggregation(f"since_{event}", where=self.where) for event in _as_list(self.events)]


class Join(RelatedStep):
    """Add columns of a related table that has one row per key and no time, named like `planes_seats`.

    Parameters
    ----------
    table : str or Related
        One of the recipe's related tables by name, or the table itself.
    columns : str, list or selector, default everything()
        Columns of the related table, or formulas of them. A row whose key is not there gets missing values.
    name : str, optional
        The new column's name, if there is only one.

    Examples
    --------
    >>> planes = pl.DataFrame({"tail": ["A1", "B2"], "seats": [180, 55]})
    >>> fw.Join(fw.Related("planes", planes, on="tail")).fit_transform({"tail": ["B2", "C3"]}).rows()
    [('B2', 55), ('C3', None)]
    """

    columns: Columns = everything()

    def aggregations(self, linked: LinkedTable) -> list[Aggregation]:
        return [linked.aggregation("value", value) for value in _values(self.columns, linked)]


class AsOfJoin(RelatedStep):
    """Add columns of the latest event that was known at each row's cutoff time, named like `weather_wind_last`.

    If several events share that time, each column takes its greatest value among them.

    Parameters
    ----------
    table : str or Related
        One of the recipe's related tables by name, or the table itself. It needs a time.
    columns : str, list or selector, default everything()
        Columns of the related table, or formulas of them.
    tolerance : length of time, optional
        Give missing values unless the event is within this long of the latest time that is known.
    name : str, optional
        The new column's name, if there is only one.

    Examples
    --------
    >>> weather = pl.DataFrame({"hour": [8, 9, 10], "sky": ["fog", "rain", "sun"]})
    >>> step = fw.AsOfJoin(fw.Related("weather", weather, time="hour", at="departure", delay=1))
    >>> step.fit_transform({"departure": [10.5]}).rows()
    [(10.5, 'rain')]
    """

    columns: Columns = everything()
    _: KW_ONLY
    tolerance: Span | None = None

    def aggregations(self, linked: LinkedTable) -> list[Aggregation]:
        return [linked.aggregation("last", value, window=self.tolerance) for value in _values(self.columns, linked)]
