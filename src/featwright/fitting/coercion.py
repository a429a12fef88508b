"""A column as the numbers or dates that a step needs, where it is stored as something else."""

from __future__ import annotations

from featwright.errors import ColumnError, counted, notify
from featwright.expr import Column, Expr, call, where
from featwright.expr.dates import Order
from featwright.expr.nodes import described
from featwright.expr.types import MISSING_WORDS, NUMERIC
from featwright.fitting.tasks import Task
from featwright.plan import stats

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first"}


def lost_text(x: Expr, read: Expr) -> Expr:
    """The text that did not survive being read."""
    return where(read.is_missing() & ~call("trim", x).is_in(sorted(MISSING_WORDS)), x, None)


def as_number(x: Column) -> Task[Expr]:
    """Booleans count as 0 and 1. Text will do if it holds nothing but numbers and gaps."""
    if x.type in NUMERIC:
        return x
    if x.type in ("date", "other"):
        raise ColumnError(f"Numbers are needed, but {described(x)}.")
    number = call("number", x)
    if x.type == "text" and (example := (yield stats.minimum(lost_text(x, number)))) is not None:
        raise ColumnError(f"Numbers are needed, but {x.name!r} holds text such as {example[:40]!r}.")
    return number


def as_date(x: Column, order: Order | None = None) -> Task[Expr]:
    """Whether the day or the month comes first is settled here, from all training rows."""
    if x.type == "date":
        return x
    if x.type == "other":
        raise ColumnError(f"Dates are needed, but {described(x)}.")
    text, date = call("text", x) if x.type != "text" else x, call("date", x, order)
    lost, example, read = yield stats.count(gone := lost_text(text, date)), stats.minimum(gone), stats.count(date)
    if order is None:
        chosen = yield from _choose_order(x, text, read, ambiguous=bool(lost))
        if chosen:
            return (yield from as_date(x, chosen))
    if lost > read:
        raise ColumnError(f"Dates are needed, but {x.name!r} holds values such as {example[:40]!r}.")
    if lost:
        notify(f"{x.name!r} has {counted(lost, 'value')} that can't be read as a date, such as {example[:40]!r}.")
    return date


def _choose_order(x: Column, text: Expr, read_anyway: int, ambiguous: bool) -> Task[Order | None]:
    day_first, month_first, dotted = yield (
        stats.count(call("date", text, "dmy")),
        stats.count(call("date", text, "mdy")),
        stats.count(call("extract", text, r"^\s*\d\d?\.\d\d?\.")),
    )
    if day_first != month_first:
        return "dmy" if day_first > month_first else "mdy"
    if not ambiguous or day_first <= read_anyway:
        return None
    # The first of every month is likelier than a few days of January.
    days = [call("day", call("date", text, order)) for order in ("dmy", "mdy")]
    dates, *last_days = yield [stats.distinct(text), *map(stats.maximum, days)]
    monthly = [last == 1 and dates > 2 for last in last_days]
    order: Order = "dmy" if (monthly[0] if any(monthly) else dotted) else "mdy"
    other = "mdy" if order == "dmy" else "dmy"
    notify(
        f"The dates in {x.name!r} could be day first or month first, and were read {_ORDER_NAMES[order]}. "
        f"For {_ORDER_NAMES[other]}, give order={other!r} to DateParts, or --date-order {other} to the command."
    )
    return order


def as_moment(x: Column) -> Task[Expr]:
    """A number that grows with time, from dates, numbers or times of day, stored in any way."""
    if x.type == "text":
        readings = [call("number", x), call("clock", x)]
        lost: list[int] = yield [stats.count(lost_text(x, reading)) for reading in readings]
        if 0 in lost:
            return readings[lost.index(0)]
    if x.type in (*NUMERIC, "boolean"):
        return x
    return call("seconds", (yield from as_date(x)))
