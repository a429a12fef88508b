"""`Related`: the user's declaration of a related table."""

from __future__ import annotations

import dataclasses
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from featwright.errors import ParameterError, listed
from featwright.history.spans import Span
from featwright.tables.sources import is_path


@dataclass(frozen=True, eq=False, repr=False)
class Related:
    """A table to make features from: events such as orders, or attributes such as products.

    An event counts for a row if it is before the row's cutoff, and at least `delay` before it. Without `time`, a
    table with one row per key is joined, and one with several is aggregated.

    Parameters
    ----------
    name : str
        The table's name in steps, in feature names and in `transform(related=...)`.
    table : DataFrame, LazyFrame, Spark DataFrame or path
        Its rows. A saved recipe holds none of them.
    on : str, list of str or dict
        The key columns, or a dict from the main table's names for them to this table's. A missing key matches nothing.
        Without a key, every row sees all events, and discovery also tries each id column that both tables have.
    time : str or False, optional
        The column that says when each event happened: dates, timestamps or plain numbers. False says that the
        table's dates don't matter.
    at : str, optional
        The main table's cutoff column. By default, the recipe's `time`.
    delay : str, timedelta or number, optional
        How long it takes until an event is known, such as "1h" or "28d". A number, if the times are numbers.
    related : list of Related
        Tables that are related to this one, such as the products of orders.

    Examples
    --------
    >>> orders = pl.DataFrame({"customer": [1, 1, 2], "day": [1, 5, 2], "amount": [10.0, 30.0, 5.0]})
    >>> fw.Related("orders", orders, on="customer", time="day")
    Related('orders', ..., on='customer', time='day')
    """

    name: str
    table: Any
    on: str | Sequence[str] | Mapping[str, str] = ()
    _: KW_ONLY
    time: str | Literal[False] | None = None
    at: str | None = None
    delay: Span | None = None
    related: Sequence[Related] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise ParameterError(f"A related table's name must be text, not a {type(self.name).__name__}.")
        wrong = f"The related table {self.name!r}:"
        if not (
            isinstance(self.on, str | Sequence | Mapping) and all(isinstance(n, str) for p in self.keys for n in p)
        ):
            raise ParameterError(f"{wrong} on must be a column's name, a list or a dict of them, not {self.on!r:.80}.")
        if not (self.time is False or isinstance(self.time, str | None)) or not isinstance(self.at, str | None):
            raise ParameterError(f"{wrong} time and at must each be the name of one column.")
        if not self.time and (self.at or self.delay):
            raise ParameterError(f"{wrong} {'at' if self.at else 'delay'} needs time, the column of its events' times.")
        if self.time in [own for _, own in self.keys]:
            raise ParameterError(f"{wrong} {self.time!r} can't be both a key and the time. Take it out of one.")
        object.__setattr__(self, "related", as_related(self.related))

    @property
    def keys(self) -> list[tuple[str, str]]:
        """Each key column's name in the main table and in this one."""
        if isinstance(self.on, Mapping):
            return list(self.on.items())
        return [(name, name) for name in ([self.on] if isinstance(self.on, str) else self.on)]

    def with_tables(self, tables: Mapping[str, Any]) -> Related:
        """A copy in which this table, and its nested ones, are taken from `tables` where it has them."""
        nested = [other.with_tables(tables) for other in self.related]
        return dataclasses.replace(self, table=tables.get(self.name, self.table), related=nested)

    def is_same(self, other: Related) -> bool:
        nested = len(self.related) == len(other.related) and all(map(Related.is_same, self.related, other.related))
        return nested and repr(self) == repr(other) and (self.table is other.table or is_path(self.table))

    def arguments(self) -> dict[str, Any]:
        """The keywords that are not at their defaults."""
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)[2:]}
        return {name: value for name, value in given.items() if value or value is False}

    def __repr__(self) -> str:
        table = repr(os.fspath(self.table)) if is_path(self.table) else "..."
        keywords = (f"{name}={list(v) if name == 'related' else v!r}" for name, v in self.arguments().items())
        return f"Related({', '.join([repr(self.name), table, *keywords])})"

    def __deepcopy__(self, memo: Any) -> Related:
        return self  # scikit-learn's `clone` would copy the whole table


def as_related(related: Related | Sequence[Related] | None) -> tuple[Related, ...]:
    """What a user may give as `related`, checked."""
    items = () if related is None else (related,) if isinstance(related, Related) else related
    if not (isinstance(items, list | tuple) and all(isinstance(item, Related) for item in items)):
        raise ParameterError("related must be a list of fw.Related(name, table, on=...).")
    if twice := [name for name, count in Counter(item.name for item in all_related(items)).items() if count > 1]:
        raise ParameterError(f"More than one related table is named {listed(twice)}.")
    return tuple(items)


def all_related(related: Sequence[Related]) -> Iterator[Related]:
    """These tables, and their nested ones."""
    for item in related:
        yield item
        yield from all_related(item.related)
