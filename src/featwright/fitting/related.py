"""A related table at fit: checked against the main one, and ready to have features specified on it."""

from __future__ import annotations

import copy
import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from featwright.errors import ColumnError, DataError, ParameterError, counted, listed, nearest, no_such_columns, notify
from featwright.expr import Call, Column, Expr, Input, call, lookup, where
from featwright.expr.formulas import parse
from featwright.expr.nodes import described
from featwright.expr.types import NUMERIC
from featwright.fitting.coercion import as_date
from featwright.fitting.large import LargeTrainingTable
from featwright.fitting.training_table import FitSettings, InMemoryTrainingTable, TrainingTable
from featwright.history.related import Related, all_related
from featwright.history.spans import Span, span_ticks, unit_for_numbers
from featwright.history.statistics import aggregation_of
from featwright.history.tables import RelatedTables
from featwright.history.wording import feature_name
from featwright.parsing.zones import tzinfo
from featwright.plan import stats
from featwright.plan.history import TICKS_PER_DAY, Aggregation, Attached, Link
from featwright.tables.frames import formats_of

_SAMPLE_ROWS = 2_000
_MIN_MATCHED_SHARE = 0.05  # of either table's keys; below it in both directions, the keys are probably wrong
_MAX_STRAY_REPEATS = 0.02  # a table with a smaller share of repeated keys was probably meant to have none
_NESTED_STATISTICS = ("sum", "mean", "min", "max")


class LinkedTable:
    """A `Related` that has passed its checks.

    `columns` are the expressions that features may use, by name: the table's own columns, and those that its nested
    tables add, such as `products_brand`. `events` answers requests for statistics about its own columns.
    """

    def __init__(self, related: Related, main: TrainingTable, tables: RelatedTables, cutoff: Sequence[str]) -> None:
        """`cutoff` names the main table's time columns, for a table that gives no `at`."""
        self.related, self.name, self.tables, self._main = related, related.name, tables, main
        self._title = f"The related table {self.name!r}"
        self.events = self._open()
        self.link = self._link(related, cutoff)
        self._check_keys_match()
        self.repeated_keys = 0 if related.time else self._count_repeated_keys(related)
        self.columns: dict[str, Column] = {
            name: _as_date_input(x, self.events) if x.type == "text" and x.format.date_order else x
            for name, x in self.events.inputs.items()
        }
        self._parsed: dict[str, Expr] = {}
        self._matching: dict[tuple[str, ...], LinkedTable] = {}
        self.nested = [self._nest(other, related) for other in related.related]

    @property
    def is_parent(self) -> bool:
        """Whether it has no time and one row per key, so that its columns can be joined."""
        return self.link.time is None and not self.repeated_keys

    @property
    def value_columns(self) -> dict[str, Column]:
        """The columns that are neither keys nor the time, and hold plain values."""
        return {n: x for n, x in self.columns.items() if n not in self._link_columns and x.type != "other"}

    def matching(self, names: Sequence[str]) -> LinkedTable:
        """The same table with more keys: columns that both tables have, in which an event must equal the row."""
        if not (names := tuple(dict.fromkeys(names))):
            return self
        if names not in self._matching:
            for inputs, title in ((self.events.inputs, self._title), (self._main.inputs, "The main table")):
                if absent := [name for name in names if name not in inputs]:
                    raise no_such_columns(absent, inputs, title)
            keys, own = zip(*(self._key_pair(self._main.inputs[x], self.events.inputs[x]) for x in names), strict=True)
            narrowed, link = copy.copy(self), self.link
            narrowed.link = replace(
                link, keys=link.keys + keys, event_keys=link.event_keys + own, same=link.same + names
            )
            before, after = self._link_columns[: len(link.keys)], self._link_columns[len(link.keys) :]
            narrowed._link_columns, narrowed._matching = [*before, *names, *after], {}
            self._matching[names] = narrowed
        return self._matching[names]

    def expression(self, formula: str) -> Expr:
        """A column by its name, or a formula of the columns."""
        if formula not in self._parsed:
            self._parsed[formula] = self.columns.get(formula) or parse(formula, self._column)
        return self._parsed[formula]

    def aggregation(
        self,
        statistic: str,
        value: str | None = None,
        *,
        where: str | None = None,
        window: Span | None = None,
        ago: Span | None = None,
        lag: int = 1,
        half_life: Span | None = None,
    ) -> Aggregation:
        """A feature's specification, from formulas and lengths of time as users write them."""
        link = self.link
        if statistic == "value" and not self.is_parent:
            why = "it has a time" if link.time else f"{counted(self.repeated_keys, 'row')} of it repeat a key"
            raise DataError(f"{self._title} can't be joined, as {why}. A join needs one row per key.")
        ticks = 0 if ago is None else span_ticks(ago, link, "ago")
        if ago is not None and ticks < link.delay:
            raise ParameterError(
                f"The events of {self.name!r} from {ago!r} ago are not known yet: its delay is longer."
            )
        return aggregation_of(
            link,
            statistic,
            None if value is None else self.expression(value),
            None if where is None else self.expression(where),
            None if window is None else span_ticks(window, link, "window"),
            ticks,
            lag,
            None if half_life is None else span_ticks(half_life, link, "half_life"),
        )

    def values(self, aggregations: Sequence[Aggregation], row_columns: Sequence[pl.Series]) -> list[pl.Series]:
        """The aggregations for any rows, which are given as the values of `link.row_columns`."""
        rows = len(row_columns[0]) if row_columns else 1
        return self.tables.aggregate(aggregations, row_columns, rows) if aggregations else []

    def sample(self, rows: int, seed: int = 0) -> pl.DataFrame:
        """A random sample of the events, with all of `columns`. The keys and the time are as the link reads them."""
        wanted: dict[str, Expr] = {
            name: self.events.attached(x.aggregation) if isinstance(x, Attached) else x
            for name, x in self.columns.items()
            if x.type != "other"
        }
        wanted |= dict(zip(self._link_columns, self.link.event_columns, strict=True))
        return pl.DataFrame(
            dict(zip(wanted, self.events.ask(stats.Sample(list(wanted.values()), rows, seed)), strict=True))
        )

    def _open(self) -> TrainingTable:
        formats, large = formats_of(self.tables.table(self.name)), self.tables.large(self.name)
        if not (large or self.tables.frame(self.name)).rows:
            raise DataError(f"{self._title} has no rows.")
        events: TrainingTable
        if large is None:
            events = InMemoryTrainingTable(self.tables.frame(self.name), None, FitSettings(), formats)
        else:
            events = LargeTrainingTable(large, None, FitSettings(), formats)
        events.related_tables = self.tables
        return events

    def _column(self, name: str) -> Column:
        if name not in self.columns:
            raise no_such_columns([name], self.columns, self._title)
        return self.columns[name]

    def _link(self, related: Related, cutoff: Sequence[str]) -> Link:
        self._link_columns = [own for _, own in related.keys] + ([related.time] if related.time else [])
        if absent := [name for name in self._link_columns if name not in self.events.inputs]:
            raise no_such_columns(absent, self.events.inputs, self._title)
        at = [] if not related.time else [related.at] if related.at else list(cutoff)
        if related.time and len(at) != 1:
            raise ParameterError(f"{self._title} has a time, so it needs at=, the main table's one cut-off column.")
        if absent := [name for name in (*(name for name, _ in related.keys), *at) if name not in self._main.inputs]:
            raise no_such_columns(absent, self._main.inputs, f"The table that {self.name!r} is related to")
        pairs = [self._key_pair(self._main.inputs[name], self.events.inputs[own]) for name, own in related.keys]
        keys, event_keys = tuple(key for key, _ in pairs), tuple(key for _, key in pairs)
        if not related.time:
            return Link(self.name, keys, event_keys)
        at_row, time = self._time_pair(self._main.inputs[at[0]], self.events.inputs[related.time])
        unit = TICKS_PER_DAY
        if time.type != "date":
            unit = unit_for_numbers(self._main.ask(stats.maximum(call("abs", at_row)), trimmed_too=True) or 0)
        link = Link(self.name, keys, event_keys, at_row, time, unit=unit)
        delay = span_ticks(related.delay, link, f"The delay of {self.name!r}") if related.delay else 0
        return Link(self.name, keys, event_keys, at_row, time, delay, unit)

    def _key_pair(self, key: Input, own: Input) -> tuple[Expr, Expr]:
        types = {key.type, own.type}
        if types <= {"date", "text"} and ("date" in types or key.format.date_order or own.format.date_order):
            return self._dates(key, own)
        if "other" in types or not (len(types) == 1 or types <= set(NUMERIC)):
            raise ColumnError(
                f"The keys of {self.name!r} differ in type: there {described(own)}, "
                f"but in the table that it is related to {described(key)}. Convert one of them."
            )
        # Later steps may change how the main table's own input is read, but keys must match exactly.
        return self._main.reread(key.name, key.type, key.format), own

    def _time_pair(self, cutoff: Input, time: Input) -> tuple[Expr, Expr]:
        types = {cutoff.type, time.type}
        if types <= set(NUMERIC):
            return cutoff, time
        if types <= {"date", "text"}:
            return self._dates(cutoff, time)
        raise ColumnError(
            f"The time of {self.name!r} and its cut-off must both be dates or both be numbers, "
            f"but {described(time)} and {described(cutoff)}."
        )

    def _dates(self, theirs: Input, own: Input) -> tuple[Expr, Expr]:
        """Instants are compared in UTC. A column with no time zone is taken to be in the other's."""
        theirs, own = _as_date_input(theirs, self._main), _as_date_input(own, self.events)
        if theirs.zone and own.zone:
            return _in_utc(theirs, self._main), _in_utc(own, self.events)
        if (zone := theirs.zone or own.zone) is not None:
            plain = own if theirs.zone else theirs
            notify(f"{plain.name!r} has no time zone, so for {self.name!r} it is taken to be in {zone}.")
        return theirs, own

    def _check_keys_match(self) -> None:
        """Few rows may have events, and few events may have rows. If both are so, the keys are probably wrong."""
        link = self.link
        if not link.keys:
            return
        share, example = _matched_share(self._main, link.keys, self.events, link.event_keys)
        if share >= _MIN_MATCHED_SHARE or example is None:
            return
        own_share, own_example = _matched_share(self.events, link.event_keys, self._main, link.keys)
        examples = f"it has keys such as {own_example}, and the table that it is related to such as {example}"
        if not (share or own_share):
            raise DataError(f"No key of {self.name!r} matches: {examples}.")
        if own_share < _MIN_MATCHED_SHARE:
            notify(f"Only {own_share:.1%} of the keys of {self.name!r} match: {examples}.")

    def _count_repeated_keys(self, related: Related) -> int:
        keys, rows = self.link.event_keys, self.events.rows
        if not keys:
            repeats = rows - 1
        else:
            key = keys[0] if len(keys) == 1 else call("concat", *(part for x in keys for part in (x, "\x1f")))
            count, distinct = self.events.ask([stats.count(key), stats.distinct(key)])
            repeats = int(count - distinct)
        if repeats and related.time is None and (dates := self._date_columns()):
            raise ParameterError(
                f"{self._title} has several rows per key and dates in {listed(dates, 3)}, so its future would be "
                f"counted. Give time={dates[0]!r}, or time=False if its dates don't matter."
            )
        if 0 < repeats <= _MAX_STRAY_REPEATS * rows:
            notify(f"{self._title} repeats a key in {counted(repeats, 'row')}, so it is aggregated, not joined.")
        return repeats

    def _date_columns(self) -> list[str]:
        others = [x for x in self.events.inputs.values() if x.name not in self._link_columns]
        text = [x for x in others if x.type == "text"]
        counts = self.events.ask([[stats.count(x), stats.count(call("date", x, "dmy"))] for x in text])
        written = {x for x, (values, dates) in zip(text, counts, strict=True) if dates > values / 2}
        return [x.name for x in others if x.type == "date" or x in written]

    def _nest(self, nested: Related, related: Related) -> LinkedTable:
        """A nested table's events count up to the time of this table's, which is before the cut-off."""
        if nested.time and (not related.time or nested.at not in (None, related.time)):
            raise ParameterError(
                f"{nested.name!r} has a time, so inside {self.name!r} its cut-off must be the time of {self.name!r}. "
                "For another cut-off, relate it to the main table."
            )
        table = LinkedTable(nested, self.events, self.tables, [related.time] if related.time else [])
        for aggregation in table.summaries():
            name = feature_name(aggregation)
            self.columns.setdefault(name, Attached(name, aggregation))
        return table

    def summaries(self) -> list[Aggregation]:
        """What this table adds to the one that it is nested in: a parent's columns, or plain statistics."""
        if self.is_parent:
            return [self.aggregation("value", name) for name in self.value_columns]
        numbers = [name for name, x in self.value_columns.items() if x.type in (*NUMERIC, "boolean")]
        made = [self.aggregation("count"), *(self.aggregation(how, x) for x in numbers for how in _NESTED_STATISTICS)]
        return made + [self.aggregation("last", name) for name in self.value_columns if self.link.time]


def linked_table(main: TrainingTable, related: str | Related) -> LinkedTable:
    """Each table is linked and checked once in a fit."""
    declared = {item.name: item for item in main.settings.related}
    if isinstance(related, str):
        if related not in declared | main.linked:
            hint = nearest(related, declared) or " Give the recipe related=[fw.Related(...)]."
            raise ParameterError(f"There is no related table named {related!r}.{hint}")
        related = main.linked[related].related if related in main.linked else declared[related]
    if related.name not in main.linked:
        for item in all_related([related]) if declared.get(related.name) is not related else ():
            if item.name in main.related_tables.tables:
                raise ParameterError(f"More than one related table is named {item.name!r}.")
            main.related_tables.tables[item.name] = item.table
        main.linked[related.name] = LinkedTable(related, main, main.related_tables, main.roles.time)
    linked: LinkedTable = main.linked[related.name]
    if not linked.related.is_same(related):
        raise ParameterError(f"More than one related table is named {related.name!r}.")
    return linked


def _as_date_input(x: Input, table: TrainingTable) -> Input:
    """Text is read by the order of day and month that it has in training, and by its offsets if it has any."""
    if x.type == "date":
        return x
    date = table.run(as_date(x))
    assert isinstance(date, Call)
    order, last_year, zone = date.options
    if zone is None and table.ask(stats.count(call("offset", x)), trimmed_too=True):
        zone = "UTC"
    format = replace(x.format, date_order=x.format.date_order or order, last_year=last_year, zone=zone)
    return table.reread(x.name, "date", format)


def _in_utc(x: Input, table: TrainingTable) -> Expr:
    """A later value that has no time zone is on the clock of the column's zone, as in all other steps."""
    instant, zone = table.reread(x.name, "date", replace(x.format, zone="UTC")), tzinfo(x.zone or "UTC")
    if isinstance(zone, dt.timezone):
        shift = zone.utcoffset(None).total_seconds()
        return call("shift", x, -shift) if shift else instant
    # The local clock alone won't do, as it shows one hour twice in autumn.
    lacks_zone = call("ne", call("zone", instant, "UTC", x.zone), x)
    return instant if x.zone == "UTC" else where(lacks_zone, call("zone", x, x.zone, "UTC"), instant)


def _matched_share(
    table: TrainingTable, keys: Sequence[Expr], other: TrainingTable, other_keys: Sequence[Expr]
) -> tuple[float, str | None]:
    """The share of a sample of one table's keys that the other table has, and one of those keys."""

    def plain(expressions: Sequence[Expr]) -> list[Expr]:
        return [call("text", x) if x.type == "date" else x for x in expressions]

    sample: Any = table.ask(stats.Sample(plain(keys), _SAMPLE_ROWS), trimmed_too=True)
    found = pl.DataFrame({f"key{i}": key for i, key in enumerate(sample)}).drop_nulls().unique(maintain_order=True)
    if found.is_empty():
        return 0.0, None
    position = lookup(plain(other_keys), found.with_columns(position=pl.int_range(len(found))))
    return other.ask(stats.distinct(position), trimmed_too=True) / len(found), ", ".join(map(repr, found.row(0)))
