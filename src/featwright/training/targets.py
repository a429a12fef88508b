"""`targets_from_events`: a training table for "will each customer buy in the next 60 days?"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import ColumnError, DataError, ParameterError
from featwright.expr.inputs import read_column
from featwright.fitting.related import linked_table
from featwright.fitting.training_table import FitSettings, InMemoryTrainingTable, as_column_names
from featwright.history.related import Related
from featwright.history.spans import Span, span_ticks, ticks_of_column
from featwright.plan.history import TICKS_PER_DAY, Link, table_inputs
from featwright.tables.frames import Frame, Library, formats_of, to_frame
from featwright.tables.reading import read
from featwright.tables.sources import is_path

CUTOFF = "cutoff"
_MAX_ROWS = 100_000_000


def targets_from_events(
    events: Any,
    on: str | Sequence[str],
    time: str,
    horizon: Span,
    *,
    every: Span | None = None,
    total: str | None = None,
    where: str | None = None,
    name: str = "target",
    until: Any = None,
    new_rows: bool = False,
) -> Any:
    """Make a training table from events: for each key and cutoff, what happens within the horizon after it.

    A key has a row at each cutoff that it has an event before. The cutoffs run back from the latest whose outcome
    is known, for as long as they have a horizon of events before them. An event at the cutoff itself is in the future.

    Parameters
    ----------
    events : frame or path
        One row for each event, such as an order. It is held in memory.
    on : str or list of str
        The columns that say whose event it is, such as a customer's id.
    time : str
        The column that says when it happened: dates, timestamps or plain numbers.
    horizon : str, timedelta or number
        How far each target looks ahead, such as "60d".
    every : str, timedelta or number, optional
        The distance between cutoffs. By default the horizon, so that no two targets share an event.
    total : str, optional
        A column or formula to add up, such as "quantity * price". By default the target is 1 if there is any event.
    where : str, optional
        A condition that an event must meet to count for the target.
    name : str
        The target's column.
    until : date, text or number, optional
        The events are complete before this time. By default that is the last event's time, or the start of its day.
    new_rows : bool
        Give the rows to predict instead: each key at the cutoff `until`, without a target.

    Returns
    -------
    DataFrame
        pandas if `events` is, and otherwise Polars: the keys, `cutoff` and the target. Train on it with
        `time="cutoff"`, the same `horizon`, and the events as a related table.

    Examples
    --------
    >>> orders = pl.DataFrame({"customer": ["a", "b", "a", "a"], "day": [0, 5, 12, 30], "amount": [5, 7, 9, 1]})
    >>> fw.targets_from_events(orders, "customer", "day", 10, total="amount").rows()
    [('a', 10, 9.0), ('b', 10, 0.0), ('a', 20, 0.0), ('b', 20, 0.0)]
    """
    keys, events = as_column_names(on), read(events) if is_path(events) else events
    if not keys or len({*keys, CUTOFF, name}) < len(keys) + 2:
        raise ColumnError(f"on must name a column, and the keys, the target and {CUTOFF!r} need different names.")
    frame = to_frame(events)
    table = InMemoryTrainingTable(frame, None, FitSettings(), formats_of(events))
    linked = linked_table(table, Related("events", events, keys, time=time, at=time))
    link = linked.link
    *key_values, times = linked.tables.event_values(link.name, link.event_columns)
    ticks, is_known = ticks_of_column(times, link)
    names = [f"key{i}" for i in range(len(keys))]
    seen = pl.DataFrame([*map(pl.Series.alias, key_values, names), pl.Series("first", ticks)])
    seen = seen.filter(is_known).drop_nulls().group_by(names).min().sort(names)
    if seen.is_empty():
        raise DataError("No event has both its key and its time.")
    ahead, step = span_ticks(horizon, link, "horizon"), span_ticks(horizon if every is None else every, link, "every")
    if not (ahead and step):
        raise ParameterError("horizon and every must be more than 0.")
    start, end = int(ticks[is_known].min()), _end(int(ticks[is_known].max()), until, link, step)
    cutoffs = range(end, end + 1) if new_rows else range(end - ahead, start + ahead - 1, -step)[::-1]
    if not cutoffs:
        raise DataError(f"The events span less than twice the horizon of {link.short_span(ahead)}: no cutoff fits.")
    if len(cutoffs) * len(seen) > _MAX_ROWS:
        raise ParameterError(f"{len(cutoffs):,} cutoffs for {len(seen):,} keys are too many. Give a longer every.")
    rows = pl.DataFrame({CUTOFF: cutoffs}).join(seen, how="cross", maintain_order="left_right")
    rows = rows.filter(pl.col("first") < pl.col(CUTOFF))
    at = rows[CUTOFF].to_numpy()
    result = dict(zip(keys, rows.select(names), strict=True)) | {CUTOFF: _tidy(_times(at, link), link)}
    if not new_rows:  # what a row at the horizon's end would see in a window as long as the horizon
        aggregation = linked.aggregation("sum" if total else "count", total, where=where, window=horizon)
        (values,) = linked.values([aggregation], [*rows.select(names), _times(at + ahead, link)])
        result[name] = values if total else (values > 0).cast(pl.Int64)
    library: Library = "pandas" if frame.library == "pandas" else "polars"
    made = Frame(result, len(rows))
    return made.assemble(library, {name: made.column_for(library, name, x) for name, x in result.items()})


def _end(last: int, until: Any, link: Link, step: int) -> int:
    if until is None:
        return last - last % TICKS_PER_DAY if link.has_dates and step % TICKS_PER_DAY == 0 else last
    ticks, is_known = ticks_of_column(read_column(pl.Series([until]), "date" if link.has_dates else "number")[0], link)
    if not is_known[0]:
        raise ParameterError(f"until must be {'a date' if link.has_dates else 'a number'}, not {until!r}.")
    return int(ticks[0])


def _times(ticks: np.ndarray, link: Link) -> pl.Series:
    return pl.Series(ticks).cast(pl.Datetime("us")) if link.has_dates else pl.Series(ticks / link.unit)


def _tidy(times: pl.Series, link: Link) -> pl.Series:
    """As plain as the values allow. Times with a zone were compared in UTC."""
    if not link.has_dates:
        return times.cast(pl.Int64) if (times % 1 == 0).all() else times
    if any(x.format.zone for x in table_inputs(link.event_columns[-1:])):
        return times.dt.replace_time_zone("UTC")
    return times.dt.date() if (times.dt.truncate("1d") == times).all() else times
