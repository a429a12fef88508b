"""The keys and the time of a related table that came as a bare file, from its names and values."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from featwright.errors import ParameterError, joined
from featwright.expr.inputs import read_column
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.history.related import Related
from featwright.tables.kinds import kind_of, named_like_an_id

ColumnsByName = Mapping[str, pl.Series]
KeyMapping = dict[str, str]  # from the main table's names to the related table's
# Puts a question with its possible answers to the user, and returns the position of the answer.
Asker = Callable[[str, Sequence[str]], int]

_MIN_OVERLAP = 0.05  # the share of either column's values that the other has, where their names are alike
_MIN_OVERLAP_OF_ANY_NAME = 0.5


@dataclass(frozen=True)
class UnlinkedTable:
    """A related table whose keys and time are yet to be inferred. Without `ask`, a doubt is an error."""

    name: str
    table: Any
    ask: Asker | None = None

    def choose(self, question: str, answers: Sequence[str]) -> int:
        if len(answers) == 1:
            return 0
        if self.ask is None:
            raise ParameterError(
                f"{question} It could be {' or '.join(answers)}. State it with fw.Related, or for --related in a TOML "
                f'file: [[related]], then name = "{self.name}", and table, on and time.'
            )
        return self.ask(question, answers)


def table_name(path: Any) -> str:
    """`data/orders.csv.gz` is `orders`."""
    return Path(os.fspath(path)).name.partition(".")[0]


def infer_link(
    unlinked: UnlinkedTable, own: ColumnsByName, main: ColumnsByName, cutoff: str | None, keys: Sequence[KeyMapping]
) -> Related:
    """`keys` is what `candidate_keys` found, and `cutoff` the main table's time, if the user named one."""
    name = unlinked.name
    answers = [" + ".join(a if a == b else f"{a} = {b}" for a, b in choice.items()) for choice in keys]
    on = keys[unlinked.choose(f"Which columns link {name!r} to the table?", answers)] if keys else {}
    others = {column: values for column, values in own.items() if column not in on.values()}
    if on and cutoff not in others and not _frame(own, list(on.values())).drop_nulls().is_duplicated().any():
        return Related(name, unlinked.table, on)  # one row per key, whose dates are attributes
    times = _candidate_times(others, cutoff, main)
    time = times[unlinked.choose(f"Which column says when a row of {name!r} happened?", [x or "none" for x in times])]
    if time is None:
        if not on:
            raise ParameterError(f"No column of {name!r} has the values of a column of the table, so it has no key.")
        return Related(name, unlinked.table, on, time=False)
    cutoffs = [cutoff] if cutoff else [x for x in _dates(main) if x not in on]
    if not cutoffs:
        raise ParameterError(
            f"The rows of {name!r} have a time ({time}), but the table has no date, so there is no telling which "
            "were known when. Name its cut-off column with --time, or give time = false in a TOML file."
        )
    at = cutoffs[unlinked.choose(f"Up to which column's time are the rows of {name!r} known?", cutoffs)]
    return Related(name, unlinked.table, on, time=time, at=at)


def candidate_keys(own: ColumnsByName, main: ColumnsByName) -> list[KeyMapping]:
    """The ways to link two tables, likeliest first. Names that are alike count most, then text with shared values."""
    own, main = _may_be_keys(own), _may_be_keys(main)
    alike = [(a, b) for a in main for b in own if _are_alike(a, b)]
    pairs = [(a, b) for a, b in alike if _overlap(main[a], own[b]) >= _MIN_OVERLAP] or [
        (a, b)
        for a in main
        for b in own
        if type_of_dtype(main[a].dtype) == type_of_dtype(own[b].dtype) == "text"
        and _overlap(main[a], own[b]) >= _MIN_OVERLAP_OF_ANY_NAME
    ]
    if not pairs:  # linking by it then says why it fails
        return [{a: b} for a, b in alike if _plain(a) == _plain(b)][:1]
    for pair in pairs[::-1]:  # a column that another one settles, such as a customer's country, is an attribute
        if any(_settles(own, main, other, pair) for other in pairs if not {*other} & {*pair}):
            pairs.remove(pair)
    together = dict(pairs)
    is_composite = len({*together.values()}) == len(pairs) > 1
    return [together] * is_composite + [{a: b} for a, b in pairs]


def link_sentence(related: Related) -> str:
    """How a table is related, in plain words."""
    keys = joined(a if a == b else f"{a} (there {b})" for a, b in related.keys)
    matched = f"are matched by {keys}" if keys else "apply to all rows"
    if not related.time:
        return f"The rows of {related.name} {matched}, whatever their time."
    when = f"at least {related.delay} before" if related.delay else "before"
    cutoff = f"the row's {related.at or 'time'}"
    return f"The rows of {related.name} {matched}, and count if their {related.time} is {when} {cutoff}."


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _are_alike(a: str, b: str) -> bool:
    """`CustomerID` is like `customer_id`, and so is `id`."""
    short, long = sorted((a, b), key=lambda name: len(_plain(name)))
    return _plain(a) == _plain(b) or (named_like_an_id(short) and _plain(long).endswith(_plain(short)))


def _may_be_keys(columns: ColumnsByName) -> dict[str, pl.Series]:
    def may_be_key(values: pl.Series) -> bool:
        type_ = type_of_dtype(values.dtype)
        return type_ in ("text", "integer") or (type_ == "number" and bool((values.drop_nulls() % 1 == 0).all()))

    dates = _dates(columns)
    return {name: values for name, values in columns.items() if may_be_key(values) and name not in dates}


def _dates(columns: ColumnsByName) -> list[str]:
    def has_dates(name: str, values: pl.Series) -> bool:
        if type_of_dtype(values.dtype) == "text" and values.drop_nulls().n_unique() == 1:  # which has no kind
            return read_column(values.drop_nulls()[:1], "date")[0].count() > 0
        return type_of_dtype(values.dtype) == "date" or kind_of(name, values) == "date"

    return [name for name, values in columns.items() if has_dates(name, values)]


def _overlap(a: pl.Series, b: pl.Series) -> float:
    a, b = (read_column(values.unique(), "text")[0].drop_nulls() for values in (a, b))
    return float(a.is_in(b.implode()).sum()) / max(min(len(a), len(b)), 1)


def _frame(columns: ColumnsByName, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({str(i): columns[name] for i, name in enumerate(names)})


def _settles(own: ColumnsByName, main: ColumnsByName, key: tuple[str, str], other: tuple[str, str]) -> bool:
    """Whether in both tables each value of `key` goes with one value of `other`."""
    tables = [_frame(table, names).drop_nulls() for table, *names in zip((main, own), key, other, strict=True)]
    repeats = any(table["0"].is_duplicated().any() for table in tables) or named_like_an_id(key[0])
    return repeats and all(table.n_unique() == table["0"].n_unique() for table in tables)


def _candidate_times(own: ColumnsByName, cutoff: str | None, main: ColumnsByName) -> list[str | None]:
    """None stands for a table that has no time. Any number in the range of a numeric cut-off may be one."""
    if named := [name for name in own if cutoff and _plain(name) == _plain(cutoff)]:
        return [*named]
    if cutoff is None or type_of_dtype(main[cutoff].dtype) not in NUMERIC:
        return [*_dates(own)] or [None]
    numbers = {name: x for name, x in own.items() if type_of_dtype(x.dtype) in NUMERIC}
    return [*(name for name, x in numbers.items() if (x <= main[cutoff].max()).any()), None]
