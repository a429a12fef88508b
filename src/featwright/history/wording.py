"""The name and the sentence of a feature from a related table."""

from __future__ import annotations

import re

from featwright.errors import joined
from featwright.expr import Column, Expr
from featwright.expr.printing import formulas
from featwright.history.statistics import STATISTICS
from featwright.plan.history import Aggregation, Link, column_name

_SYMBOLS = {
    "==": "",
    "!=": "not",
    ">=": "at_least",
    "<=": "at_most",
    ">": "over",
    "<": "under",
    "*": "times",
    "/": "per",
    "+": "plus",
    "-": "minus",
}
_TOKEN = re.compile(r"'[^']*'|`[^`]*`|[\w.]+|[=!<>]=|[<>*/+-]")
_ID_SUFFIX = re.compile(r"(?<=.)[_ ](?i:id|key)$|(?<=[a-z])(Id|ID)$")


def feature_name(aggregation: Aggregation) -> str:
    """Such as `orders_amount_sum_90d`."""
    link, statistic = aggregation.link, aggregation.statistic
    words = [name_prefix(aggregation)]
    words += [f"lag_{aggregation.lag}" if aggregation.lag > 1 else "" if statistic == "value" else statistic]
    words += [link.short_span(ticks) for ticks in (aggregation.half_life, aggregation.window) if ticks]
    words += [f"{link.short_span(aggregation.ago)}_ago" if aggregation.ago else ""]
    words += [f"same_{name}" for name in link.same]
    words += [f"where_{_as_name(aggregation.where)}" if aggregation.where else ""]
    return "_".join(filter(None, words))


def name_prefix(aggregation: Aggregation) -> str:
    """The table and the value, such as `orders_amount`."""
    return "_".join(filter(None, [aggregation.link.name, _as_name(aggregation.value)]))


def sentence(aggregation: Aggregation) -> str:
    """Such as "The total of amount over this customer's orders in the 90 days before cutoff."."""
    link, value = aggregation.link, _as_words(aggregation.value)
    text = STATISTICS[aggregation.statistic].sentence.format(
        value=value,
        events=_events(aggregation),
        unit="day" if link.has_dates else "unit",
        latest="latest" if aggregation.lag == 1 else f"{_ordinal(aggregation.lag)} latest",
        half_life=_span(link, aggregation.half_life or 1).removeprefix("1 "),
    )
    return f"{text}."


def _events(aggregation: Aggregation) -> str:
    link = aggregation.link
    owners = [_ID_SUFFIX.sub("", column_name(key)) for key in link.keys]
    if aggregation.statistic == "value":
        words = [link.name, f"for this {joined(owners)}" * bool(owners)]
    elif len(owners) == 1:
        words = [f"this {owners[0]}'s {link.name}"]
    else:
        words = [f"the {link.name}", f"of this {joined(owners)}" * bool(owners)]
    if aggregation.where is not None:
        words.append(f"where {_as_words(aggregation.where)}")
    if link.cutoff is not None:
        distance = max(link.delay, aggregation.ago)
        if aggregation.window:
            words.append(f"in the {_span(link, aggregation.window).removeprefix('1 ')}")
        if distance:
            words.append(f"{'ending' if aggregation.window else 'at least'} {_span(link, distance)}")
        words.append(f"before {column_name(link.cutoff)}")
    return " ".join(filter(None, words))


def _span(link: Link, ticks: int) -> str:
    number, _, noun = link.span(ticks)
    return f"{number} {noun}{'s' * (number != '1')}"


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _as_words(x: Expr | None) -> str:
    return "" if x is None else x.name if isinstance(x, Column) else formulas([x])[x]


def _as_name(x: Expr | None) -> str:
    if x is None or isinstance(x, Column):
        return _as_words(x)
    words = (_SYMBOLS.get(token, token) for token in _TOKEN.findall(_as_words(x)))
    return re.sub(r"[\W_]+", "_", "_".join(words)).strip("_")
