"""Features from related tables, as specifications. They hold no events, and learn nothing from the target.

A plan reads each one as an input column, which an earlier stage (`featwright.history`) attaches to the rows.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from featwright.expr import Expr, Input, Type, call, walk
from featwright.expr.printing import formulas, quoted, shown
from featwright.parsing.formats import PLAIN, Format

# Times are compared as whole numbers of ticks. For dates, a tick is a microsecond.
TICKS_PER_DAY = 86_400_000_000
MAX_TICKS = 2**58  # about 9,000 years; sums of a few such numbers still fit in 64 bits
# A decayed statistic looks no further back: the weights would be under 1e-120, and soon too small for a float.
MAX_HALF_LIVES = 400
DATE_UNITS = (
    ("d", "day", TICKS_PER_DAY),
    ("h", "hour", 3_600_000_000),
    ("min", "minute", 60_000_000),
    ("s", "second", 1_000_000),
    ("ms", "millisecond", 1_000),
    ("us", "microsecond", 1),
)


@dataclass(frozen=True, eq=False)
class Link:
    """Which events of a related table a row may see.

    `keys` and `cutoff` are expressions of the row's table; `event_keys` and `time` are of the related one.
    """

    name: str
    keys: tuple[Expr, ...]
    event_keys: tuple[Expr, ...]
    cutoff: Expr | None = None
    time: Expr | None = None
    delay: int = 0  # in ticks
    unit: int = TICKS_PER_DAY  # the ticks in a day or, where times are plain numbers, in 1
    same: tuple[str, ...] = ()  # the keys that a step added to the table's own. Only new features' names need them.

    @property
    def has_dates(self) -> bool:
        return self.time is not None and self.time.type == "date"

    @property
    def row_columns(self) -> list[Expr]:
        return [*self.keys, *([] if self.cutoff is None else [self.cutoff])]

    @property
    def event_columns(self) -> list[Expr]:
        return [*self.event_keys, *([] if self.time is None else [self.time])]

    def span(self, ticks: int) -> tuple[str, str, str]:
        """A length of time as a number, a symbol and a noun, such as ("90", "d", "day")."""
        if not self.has_dates:
            return f"{ticks / self.unit:.15g}", "", "unit"
        return next((str(ticks // size), symbol, noun) for symbol, noun, size in DATE_UNITS if ticks % size == 0)

    def short_span(self, ticks: int) -> str:
        return "".join(self.span(ticks)[:2])


@dataclass(frozen=True)
class Aggregation:
    """One statistic of each row's events. `value` and `where` are expressions of the related table.

    The events are those with `cutoff - min_age - length < time <= cutoff - min_age`. All spans are in ticks.
    """

    link: Link
    statistic: str
    type: Type
    value: Expr | None = None
    where: Expr | None = None
    window: int | None = None
    ago: int = 0  # how long before the cut-off the window ends, where that is longer than the link's delay
    lag: int = 1  # for `last`: 1 is the latest event, 2 the one before it
    half_life: int | None = None

    @property
    def min_age(self) -> int:
        """The point-in-time rule: an event is before the cut-off, and at least the delay before it."""
        return max(self.link.delay, self.ago, 1)

    @property
    def length(self) -> int | None:
        """Of the window, or None for all time."""
        if self.half_life is None:
            return self.window
        return min(self.window or MAX_TICKS, MAX_HALF_LIVES * self.half_life)

    @property
    def event_columns(self) -> list[Expr]:
        return [x for x in (self.value, self.where) if x is not None]

    @functools.cached_property
    def formula(self) -> str:
        link, text = self.link, formulas(self.event_columns)
        parts = [quoted(link.name), *([] if self.value is None else [text[self.value]])]
        parts += [] if self.where is None else [f"where={text[self.where]}"]
        parts += [f"by={quoted(column_name(key))}" for key in link.keys]
        parts += [] if link.cutoff is None else [f"before={quoted(column_name(link.cutoff))}"]
        spans = {"ago": max(link.delay, self.ago), "window": self.window, "half_life": self.half_life}
        parts += [f"{name}={link.short_span(ticks)}" for name, ticks in spans.items() if ticks]
        parts += [f"lag={shown(self.lag)}"] * (self.lag > 1)
        return f"{self.statistic}({', '.join(parts)})"


class Attached(Input):
    """An input that the table doesn't have: it is computed from a related table and attached under `name`."""

    __slots__ = ("aggregation",)

    def __init__(self, name: str, aggregation: Aggregation, format: Format = PLAIN) -> None:
        super().__init__(name, aggregation.type, format)
        self.aggregation = aggregation


def attached_in(roots: Iterable[Expr]) -> list[Attached]:
    return [node for node in walk(roots) if isinstance(node, Attached)]


def table_inputs(roots: Iterable[Expr]) -> list[Input]:
    """The columns that a table needs to have for these expressions, with the keys and cut-offs of attached ones."""
    return inputs_among(walk(roots))


def inputs_among(nodes: list[Expr]) -> list[Input]:
    nodes = nodes + walk(x for node in nodes if isinstance(node, Attached) for x in node.aggregation.link.row_columns)
    return list({x: None for x in nodes if isinstance(x, Input) and not isinstance(x, Attached)})


def column_name(x: Expr) -> str:
    """Of the one column that a key or a time is read from."""
    return table_inputs([x])[0].name


def by_link(aggregations: Iterable[Aggregation]) -> dict[Link, list[Aggregation]]:
    """Each aggregation once, with the others of its link."""
    groups: dict[Link, list[Aggregation]] = {}
    for aggregation in dict.fromkeys(aggregations):
        groups.setdefault(aggregation.link, []).append(aggregation)
    return groups


def event_columns(aggregations: Iterable[Aggregation]) -> list[Expr]:
    """The values and filters of these aggregations, each once."""
    return list({x: None for aggregation in aggregations for x in aggregation.event_columns})


def event_inputs(leaves: Iterable[Attached]) -> dict[str, list[Input]]:
    """The related tables that these leaves need, nested ones too, and the columns that each must have."""
    found: dict[str, list[Input]] = {}
    for link, aggregations in by_link(x.aggregation for x in leaves).items():
        expressions = [*link.event_columns, *event_columns(aggregations)]
        for name, inputs in {link.name: table_inputs(expressions), **event_inputs(attached_in(expressions))}.items():
            found.setdefault(name, []).extend(inputs)
    return found


def as_read(x: Expr) -> Expr:
    """For use as an output. An input by itself would keep the form that its table has, such as a time zone."""
    return call("coalesce", x, None) if isinstance(x, Input) and x.type in ("date", "text") else x
