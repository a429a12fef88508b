"""Attached columns that many fits share. They learn nothing, so each is computed once, for all rows of a table."""

from __future__ import annotations

import contextlib
import contextvars
import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from featwright.plan import Plan
from featwright.plan.history import Aggregation, Attached, event_inputs, table_inputs
from featwright.plan.storage import plan_to_data

Attach = Callable[[Sequence[Aggregation], Mapping[str, pl.Series], int], list[pl.Series]]  # from columns and rows

_MAX_VALUES = 100_000_000  # in the cache; beyond that, it is cleared
_ACTIVE: contextvars.ContextVar[_Memo | None] = contextvars.ContextVar("memo", default=None)


@contextlib.contextmanager
def attaching_once(table: pl.DataFrame) -> Iterator[None]:
    """Within the block, rows of this table share their attached columns. The related tables must not change."""
    token = _ACTIVE.set(_Memo(table))
    try:
        yield
    finally:
        _ACTIVE.reset(token)


def attached_columns(
    attach: Attach, tables: Mapping[str, Any], leaves: Sequence[Attached], columns: Mapping[str, pl.Series], rows: int
) -> list[pl.Series]:
    """Each leaf for rows in memory, from the memo if there is one and it has all these rows."""
    memo = _ACTIVE.get()
    if memo is None or (positions := memo.positions(leaves, columns)) is None:
        return attach([x.aggregation for x in leaves], columns, rows)
    return [column.gather(positions) for column in memo.whole_columns(attach, tables, leaves)]


class _Memo:
    def __init__(self, table: pl.DataFrame) -> None:
        self._columns, self._rows = {x.name: x.alias("") for x in table}, len(table)
        self._known: dict[tuple[Any, ...], pl.Series] = {}
        self._tables: dict[int, Any] = {}  # kept alive, so that their ids stay theirs
        self._lock = threading.Lock()

    def positions(self, leaves: Sequence[Attached], columns: Mapping[str, pl.Series]) -> pl.Series | None:
        """For each given row, a row of the table with the same keys and cutoffs."""
        names = list(dict.fromkeys(x.name for x in table_inputs(leaves)))
        if not names or any(x not in self._columns or self._columns[x].dtype != columns[x].dtype for x in names):
            return None
        own, given = (pl.DataFrame({str(i): side[x] for i, x in enumerate(names)}) for side in (self._columns, columns))
        own = own.with_row_index("row").unique(given.columns)
        found = given.join(own, given.columns, "left", nulls_equal=True, maintain_order="left")["row"]
        return None if found.has_nulls() else found

    def whole_columns(self, attach: Attach, tables: Mapping[str, Any], leaves: Sequence[Attached]) -> list[pl.Series]:
        keys = [self._key(tables, x) for x in leaves]
        with self._lock:
            if len(self._known) * self._rows > _MAX_VALUES:
                self._known.clear()
            new = {key: x.aggregation for key, x in zip(keys, leaves, strict=True) if key not in self._known}
            self._known.update(zip(new, attach(list(new.values()), self._columns, self._rows), strict=True))
            return [self._known[key] for key in keys]

    def _key(self, tables: Mapping[str, Any], leaf: Attached) -> tuple[Any, ...]:
        """Each fit has its own objects for a specification, but their saved forms are equal."""
        sources = {id(table): table for table in map(tables.get, event_inputs([leaf]))}
        self._tables |= sources
        return json.dumps(plan_to_data(Plan([], [leaf], {})), default=repr), *sources
