"""A column as the numbers or dates that a step needs, where it is stored as something else."""

from __future__ import annotations

import polars as pl

from featwright.errors import ColumnError, counted, notify
from featwright.expr import Column, Expr, call, lookup, where
from featwright.expr.inputs import missing_words
from featwright.expr.nodes import described
from featwright.expr.types import NUMERIC
from featwright.fitting.tasks import Task
from featwright.parsing.amounts import OTHER_MARK, SHOWS_MARK, Mark
from featwright.parsing.dates import LAST_YEAR, MONTHS, ORDER_NAMES, OTHER_ORDER, YEAR_LAST, DateEvidence, Order
from featwright.parsing.zones import SUMMER_TIME_ZONES, offset_name
from featwright.plan import stats
from featwright.plan.plan import folded


def lost_text(x: Expr, read: Expr) -> Expr:
    """The text that did not survive being read."""
    return where(read.is_missing() & ~call("trim", x).is_in(sorted(missing_words(read.type))), x, None)


def decimal_mark(x: Expr) -> Task[Mark]:
    """Of text with amounts: the mark that more of them leave no doubt about."""
    points, commas = yield [stats.total(call("flag", call("matches", x, SHOWS_MARK[mark]))) for mark in OTHER_MARK]
    return "," if commas > points else "."


def as_number(x: Column) -> Task[Expr]:
    """Booleans count as 0 and 1. Text will do if it holds nothing but amounts and missing values."""
    if x.type in NUMERIC:
        return x
    if x.type in ("date", "other"):
        raise ColumnError(f"Numbers are needed, but {described(x)}.")
    if x.type == "boolean":
        return call("number", x)
    number = call("amount", x, (yield from decimal_mark(x)))
    if (example := (yield stats.minimum(lost_text(x, number)))) is not None:
        raise ColumnError(f"Numbers are needed, but {x.name!r} holds text such as {example[:40]!r}.")
    return number


def as_date(x: Column, order: Order | None = None, learn_zone: bool = True) -> Task[Expr]:
    """The order, the century and the zone of dates in text are settled here, from all training rows."""
    if x.type == "date":
        return x
    if x.type == "other":
        raise ColumnError(f"Dates are needed, but {described(x)}.")
    text = call("text", x) if x.type != "text" else x

    def losses(date: Expr) -> list[stats.Stat]:
        gone = lost_text(text, date)
        return [stats.count(gone, weighted=False), stats.minimum(gone), stats.count(date, weighted=False)]

    date, keys = call("date", text, order), [call("extract", text, YEAR_LAST), call("offset", text)]
    (days, offsets), counts = yield (
        [stats.Groups([key], {"rows": stats.rows(weighted=False)}) for key in keys],
        losses(date),
    )
    evidence = DateEvidence(x.name).add_days(days["key0"], days["rows"])
    if evidence.is_century_in_doubt:
        first, last = evidence.short_years
        notify(f"The two-digit years in {x.name!r} were read as {first} to {last}. If that is wrong, give four digits.")
    if (options := (order or _order(x, evidence), evidence.last_year)) != (order, LAST_YEAR):
        counts = yield losses(date := call("date", text, *options))
    lost, example, read = counts
    if lost > read:
        raise ColumnError(f"Dates are needed, but {x.name!r} holds values such as {example[:40]!r}.")
    if lost:
        notify(f"{x.name!r} has {counted(lost, 'value')} that can't be read as a date, such as {example[:40]!r}.")
    if not (learn_zone and (zone := _zone(offsets["key0"].drop_nulls().to_list()))):
        return date
    zoned = call("date", text, *options, zone)
    # A zone is right only if its clock shows what every training row does.
    return zoned if (yield stats.count(where(zoned.eq(date), 1, None), weighted=False)) == read else date


def _order(x: Column, evidence: DateEvidence) -> Order | None:
    order = evidence.order
    if order and not evidence.shown_order:
        other = OTHER_ORDER[order]
        notify(
            f"The dates in {x.name!r} could be day first or month first, and were read {ORDER_NAMES[order]}. "
            f"For {ORDER_NAMES[other]}, give order={other!r} to DateParts, or --date-order {other} to the command."
        )
    return order


def _zone(offsets: list[float]) -> str | None:
    """A zone that may have just these offsets, in increasing order: one, or those of winter and summer."""
    if len(offsets) == 1:
        return offset_name(offsets[0]) if abs(offsets[0]) < 86_400 else None
    return SUMMER_TIME_ZONES.get(offsets[0] / 3_600) if len(offsets) == 2 else None


def as_moment(x: Column) -> Task[Expr]:
    """A number that grows with time, from dates, numbers, times of day or months' names, stored in any way."""
    if x.type == "text":
        months = pl.DataFrame({"name": list(MONTHS), "month": list(MONTHS.values())})
        parsed = [call("number", x), call("clock", x), lookup([folded(x)], months)]
        lost: list[int] = yield [stats.count(lost_text(x, values)) for values in parsed]
        if 0 in lost:
            return parsed[lost.index(0)]
    if x.type in (*NUMERIC, "boolean"):
        return x
    return call("seconds", (yield from as_date(x)))
