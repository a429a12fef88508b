"""Whether a related table's events reach up to the rows that are predicted from them."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from featwright.engines.large import LargeTable, as_large
from featwright.engines.polars import execute
from featwright.engines.row import compile_row
from featwright.errors import counted, notify, without_notices
from featwright.expr import Feature
from featwright.history.spans import ticks_of_column, ticks_of_value
from featwright.history.tables import RelatedTables
from featwright.plan import Plan
from featwright.plan.history import TICKS_PER_DAY, Link, as_read

PAST = "past"  # the name of a table's own past, among its related tables
_SAMPLED_TIMES = 200_000  # of a table that is not in memory


class EventsEnd:
    """Finds the rows whose cut-off is so late that a table's events seem to stop before it.

    Events may pause, so twice the longest pause in the later half of them is allowed for. With a horizon, a row is
    late as soon as the next event could have been known.
    """

    def __init__(self, link: Link, tables: RelatedTables) -> None:
        self.link, self.is_horizon = link, link.name == PAST and link.delay > 0
        ticks, known = ticks_of_column(_event_times(link, tables), link)
        times = np.unique(ticks[known])
        self.last = int(times[-1]) if len(times) else None
        steps = np.diff(times[len(times) // 2 - 1 :]) if len(times) > 1 else np.zeros(1, np.int64)
        pause = max(int(steps.min()) - 1, 0) if self.is_horizon else 2 * int(steps.max())
        can_tell = self.is_horizon or pause > 0
        self._limit = -np.inf if self.last is None else self.last + link.delay + pause if can_tell else np.inf

    def late_rows(self, columns: Mapping[str, pl.Series]) -> np.ndarray:
        """Their cut-offs, in ticks."""
        ticks = cutoff_ticks(self.link, columns)
        return np.asarray(ticks[ticks > self._limit])

    def notice(self, rows: int, latest: int) -> str:
        if self.last is None:
            return f"The related table {self.link.name!r} has no events, so every row's history is empty."
        link, ahead = self.link, latest - self.last
        span = link.short_span(ahead - ahead % TICKS_PER_DAY if link.has_dates and ahead > TICKS_PER_DAY else ahead)
        if self.is_horizon:
            return (
                f"The model's horizon is {link.short_span(link.delay)}, which {counted(rows, 'row')} of these exceed "
                f"by being up to {span} after the last row of {PAST!r}, so the score doesn't hold for them. "
                f"Give a newer {PAST!r} as a related table, or train with a longer horizon."
            )
        return (
            f"The events of {link.name!r} end too early for {counted(rows, 'row')}, up to {span} before the cut-off, "
            "so the latest seem to be missing. Give a newer table."
        )

    def check_row(self, row: Mapping[str, Any]) -> None:
        """One row's own events may well be none."""
        (cutoff,) = self._read_cutoff(row).values()
        if cutoff is not None and self.last is not None and (ticks := ticks_of_value(cutoff, self.link)) > self._limit:
            notify(self.notice(1, ticks))

    @functools.cached_property
    def _read_cutoff(self) -> Any:
        return compile_row(_cutoff_plan(self.link))


def _cutoff_plan(link: Link) -> Plan:
    assert link.cutoff is not None
    return Plan([], [Feature("cutoff", as_read(link.cutoff), "", "", {})], {})


def cutoff_ticks(link: Link, columns: Mapping[str, pl.Series]) -> np.ndarray:
    """Of the rows that have a cut-off."""
    plan = _cutoff_plan(link)
    with without_notices():
        (cutoffs,) = execute(plan, columns, len(columns[plan.inputs[0].name]))
    ticks, known = ticks_of_column(cutoffs, link)
    return np.asarray(ticks[known])


@without_notices()
def _event_times(link: Link, tables: RelatedTables) -> pl.Series:
    assert link.time is not None
    if (events := tables.large(link.name)) is None:
        return tables.event_values(link.name, [link.time])[0]
    times: LargeTable | None = as_large(events.select({"time": as_read(link.time)}))
    assert times is not None
    return times.sample(_SAMPLED_TIMES).to_series()
