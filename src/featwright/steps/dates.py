"""Dates and times."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Literal

from featwright.expr import Column, Const, Expr, Input, call, coalesce, walk
from featwright.expr.conversions import to_text
from featwright.expr.dates import to_date
from featwright.expr.printing import shown
from featwright.expr.types import typed
from featwright.fitting.coercion import as_date
from featwright.fitting.selectors import Columns, Selector, categorical, dates
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task, together
from featwright.parsing import Order
from featwright.parsing.zones import fixed_offset
from featwright.plan import stats
from featwright.steps.base import AddingStep, CombiningStep, Outputs
from featwright.tables.kinds import kind_of

Part = Literal[
    "year", "semester", "quarter", "month", "week", "day", "day_of_year", "weekday", "weekend",
    "hour", "minute", "second", "elapsed",
]  # fmt: skip

_SAMPLE_ROWS = 2_000
_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800, "years": 31_557_600}
_DERIVED: dict[str, Callable[[Expr], Expr]] = {
    "semester": lambda date: call("int", (call("month", date) + 5) / 6),
    "quarter": lambda date: call("int", (call("month", date) + 2) / 3),
    "weekend": lambda date: call("int", call("weekday", date) >= 5),
}
_DESCRIPTIONS = {
    "semester": "half of the year (1 or 2)",
    "week": "ISO week",
    "day": "day of the month",
    "day_of_year": "day of the year",
    "weekday": "day of the week (Monday is 0)",
}
_PERIODS = {
    "semester": 2, "quarter": 4, "month": 12, "week": 52.18, "day": 31, "day_of_year": 365.25, "weekday": 7,
    "hour": 24, "minute": 60, "second": 60,
}  # fmt: skip


class DateParts(AddingStep):
    """Add calendar and clock parts of a date, in its local time, named like `when_month`.

    Parameters
    ----------
    columns : str, selector or list
        The dates. By default, all dates and all text that reads as dates.
    parts : str or list of str, optional
        Any of `year`, `semester`, `quarter`, `month`, `week`, `day`, `day_of_year`, `weekday` (Monday is 0), `weekend`,
        `hour`, `minute`, `second` and `elapsed` (days since the start of the first year of training). The default is
        year, month, day and weekday, and the hour if training has times.
    cyclical : bool
        Give each periodic part as a sine and a cosine.
    order : str, optional
        For dates in text, "dmy" if the day comes first and "mdy" if the month does. By default it is learnt from the
        training rows.
    zone : str, optional
        Take the parts in this time zone, such as "Europe/Paris", instead of in local time.
    from_zone : str
        With `zone`, the time zone of times that carry no zone or offset.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> fw.DateParts("when", ["month", "weekday"]).fit_transform({"when": ["2024-02-29"]}).to_dicts()
    [{'when': '2024-02-29', 'when_month': 2, 'when_weekday': 3}]
    """

    columns: Columns = dates() | categorical()
    parts: Part | Sequence[Part] | None = None
    _: KW_ONLY
    cyclical: bool = False
    order: Order | None = None
    zone: str | None = None
    from_zone: str = "UTC"

    def choose(self, table: Table) -> Task[list[Column]]:
        columns = table.select(self.columns)
        if not (isinstance(self.columns, Selector) and self.columns.asks_for("categorical")):
            return columns
        text = [x for x in columns if x.type == "text"]
        sample = (yield stats.Sample(text, _SAMPLE_ROWS, table.seed)) if text else []
        text_dates = {x for x, values in zip(text, sample, strict=True) if kind_of(x.name, values) == "date"}
        return [x for x in columns if x.type == "date" or x in text_dates]

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        date = yield from as_date(x, self.order, learn_zone=self.zone is None)
        if self.zone is not None:
            date = self._in_zone(x, date)
        parts: Sequence[str] = [self.parts] if isinstance(self.parts, str) else self.parts or ()
        if self.parts is None:
            has_times = yield stats.maximum(call("hour", date))
            parts = ["year", "month", "day", "weekday", *(["hour"] if has_times else [])]
        outputs = []
        for part in dict.fromkeys(parts):
            if part == "elapsed":
                # The first date itself would be one row's value.
                first = f"{(yield stats.minimum(call('year', date))) or 1970:04d}-01-01"
                days = (call("seconds", date) - call("seconds", first)) / _SECONDS["days"]
                outputs.append(Output(days, f"Days from {shown(first)} to {x.name}.", {"first": first}, tag=part))
            else:
                outputs += self._part(x.name, date, part)
        return outputs

    def _in_zone(self, x: Column, date: Expr) -> Expr:
        stored_zone = next((node.zone for node in walk([x]) if isinstance(node, Input) and node.zone), None)
        if stored_zone and (fixed := fixed_offset(stored_zone)) is not None:
            date, stored_zone = call("shift", date, -fixed), "UTC"
        converted = call("zone", date, stored_zone or self.from_zone, self.zone)
        if x.type != "text":
            return converted
        return coalesce(call("zone", call("shift", date, -call("offset", x)), "UTC", self.zone), converted)

    def _part(self, name: str, date: Expr, part: str) -> list[Output]:
        value = _DERIVED[part](date) if part in _DERIVED else call(part, date)
        what = f"{_DESCRIPTIONS.get(part, part)} of {name}"
        if not (self.cyclical and part in _PERIODS):
            sentence = f"1 where {name} is a Saturday or a Sunday." if part == "weekend" else f"The {what}."
            return [Output(value, sentence, tag=part)]
        angle = value * (2 * math.pi / _PERIODS[part])
        return [
            Output(
                call(wave, angle),
                f"The {what}, as the {word} of its place in the cycle.",
                tag=f"{part}_{wave}",
            )
            for wave, word in (("sin", "sine"), ("cos", "cosine"))
        ]


class DateDiff(CombiningStep):
    """Add the time from a start to each date, in local time.

    Parameters
    ----------
    columns : str, selector or list
        The end dates.
    since : str or date
        The start: a column's name, or a fixed date.
    unit : str
        `seconds`, `minutes`, `hours`, `days`, `weeks` or `years` (of 365.25 days).
    order : str, optional
        For dates in text, "dmy" if the day comes first and "mdy" if the month does. By default it is learnt from the
        training rows.
    name : str, optional
        The new column's name. The default is `<column>_<unit>_since_<since>`.

    Examples
    --------
    >>> table = {"ordered": ["2024-02-27"], "delivered": ["2024-03-01"]}
    >>> fw.DateDiff("delivered", "ordered", name="wait").fit_transform(table)["wait"].to_list()
    [3.0]
    """

    since: str | datetime.date
    _: KW_ONLY
    unit: Literal["seconds", "minutes", "hours", "days", "weeks", "years"] = "days"
    order: Order | None = None
    name: str | None = None

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]]:
        fixed = to_date(self.since, self.order) if isinstance(self.since, str) else self.since
        start = Const(fixed) if fixed else (yield from as_date(table[str(self.since)], self.order))
        since = to_text(typed(fixed)[0]) if fixed else self.since
        ends = yield from together(as_date(x, self.order) for x in columns)
        return [
            Output(
                (call("seconds", end) - call("seconds", start)) / _SECONDS[self.unit],
                f"{self.unit.title()} from {since} to {x.name}.",
                name=self.name or f"{x.name}_{self.unit}_since_{since}",
                named_by_user=self.name is not None,
            )
            for x, end in zip(columns, ends, strict=True)
        ]
