"""Inference of a related table's keys and time column from its names and values."""

from __future__ import annotations

import itertools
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
KeyPairs = list[tuple[str, str]]  # likewise, but a column may be in several
# Puts a question with its possible answers to the user, and returns the position of the answer.
Asker = Callable[[str, Sequence[str]], int]

_MIN_OVERLAP = 0.05  # the share of either column's values that the other has, where their names are alike
_MIN_OVERLAP_OF_ANY_NAME = 0.5  # the same for text columns whose names differ
_MAX_PANEL_KEYS = 4  # more would make too many combinations to try
_MIN_PANEL_DENSITY = 0.25  # the share of all pairs of a series and a time that a panel has a row for
# Numbers are taken for dates if, read as such, they start after this year and end at most so long after the cutoffs.
_EARLIEST_YEAR, _MAX_YEARS_AWAY = 1980, 5
_SECONDS_PER_YEAR = 31_557_600


@dataclass(frozen=True)
class UnlinkedTable:
    """A related table whose keys and time are yet to be inferred. Without `ask`, an ambiguity is an error."""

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
    unlinked: UnlinkedTable, own: ColumnsByName, main: ColumnsByName, cutoff: str | None, pairs: KeyPairs
) -> Related:
    """`pairs` is what `candidate_keys` found, and `cutoff` the main table's time, if the user named one."""
    name, keys = unlinked.name, list(dict.fromkeys(b for _, b in pairs))
    others = {column: values for column, values in own.items() if column not in keys}
    # With one row per key, dates are attributes. But events may happen to be unique in several columns together.
    if keys and cutoff not in others and (len(keys) == 1 or not _dates(others)) and _is_unique(own, keys):
        return Related(name, unlinked.table, dict(pairs) if _is_one_to_one(pairs) else _ask_key(unlinked, pairs))
    times = _candidate_times(others, cutoff, main)
    time = times[unlinked.choose(f"Which column says when a row of {name!r} happened?", [x or "none" for x in times])]
    cutoffs = [cutoff] if cutoff else [x for x in _dates(main) if x not in dict(pairs)]
    if time is None:
        if not keys:
            raise ParameterError(f"No column of {name!r} has the values of a column of the table, so it has no key.")
        _check_no_dates_in_numbers(name, others, [main[x] for x in cutoffs if x in _dates(main)])
        return Related(name, unlinked.table, _ask_key(unlinked, pairs), time=False)
    if not cutoffs:
        raise ParameterError(
            f"The rows of {name!r} have a time ({time}), but the main table has no date to compare it with. "
            "Name its cutoff column with --time, or give time = false in a TOML file."
        )
    at = cutoffs[unlinked.choose(f"Up to which column's time are the rows of {name!r} known?", cutoffs)]
    return Related(name, unlinked.table, _key_of_events(unlinked, own, pairs, time), time=time, at=at)


def candidate_keys(own: ColumnsByName, main: ColumnsByName) -> KeyPairs:
    """The pairs of columns that may link two tables: those with similar names, or else text with shared values."""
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
        return [(a, b) for a, b in alike if _plain(a) == _plain(b)][:1]
    for pair in pairs[::-1]:  # a column that another one determines, such as a customer's country, is an attribute
        if any(_determines(own, main, other, pair) for other in pairs if not {*other} & {*pair}):
            pairs.remove(pair)
    return pairs


def _key_of_events(unlinked: UnlinkedTable, own: ColumnsByName, pairs: KeyPairs, time: str) -> KeyMapping:
    """The columns that identify a panel's series, or else the one id. With several ids, the search tries each."""
    if len(pairs) <= 1:
        return dict(pairs)
    if not _is_one_to_one(pairs):  # such as a home and an away team
        return _ask_key(unlinked, pairs)
    most_series = len(own[time]) / own[time].n_unique() / _MIN_PANEL_DENSITY
    coarse = [pair for pair in pairs if own[pair[1]].n_unique() <= most_series]
    for size in range(1, _MAX_PANEL_KEYS + 1):
        for key in map(dict, itertools.combinations(coarse, size)):
            if _frame(own, [*key.values()]).n_unique() <= most_series and _is_unique(own, [*key.values(), time]):
                return key
    ids = [(a, b) for a, b in pairs if named_like_an_id(b) or type_of_dtype(own[b].dtype) == "text"] or pairs
    return {} if len(ids) > 1 and all(a == b for a, b in ids) else _ask_key(unlinked, ids)


def _ask_key(unlinked: UnlinkedTable, pairs: KeyPairs) -> KeyMapping:
    """All the pairs together, or one of them."""
    keys = [dict(pairs)] * (len(pairs) > 1 and _is_one_to_one(pairs)) + [{a: b} for a, b in pairs]
    answers = [" + ".join(a if a == b else f"{a} = {b}" for a, b in key.items()) for key in keys]
    return keys[unlinked.choose(f"Which columns link {unlinked.name!r} to the table?", answers)]


def _is_one_to_one(pairs: KeyPairs) -> bool:
    return len(dict(pairs)) == len({b for _, b in pairs}) == len(pairs)


def _is_unique(columns: ColumnsByName, names: Sequence[str]) -> bool:
    return not _frame(columns, names).drop_nulls().is_duplicated().any()


def _check_no_dates_in_numbers(name: str, own: ColumnsByName, cutoffs: Sequence[pl.Series]) -> None:
    """If a time such as 20240131 or a Unix timestamp passed for an amount, rows would see their future."""
    years = [read_column(x, "date")[0].dt.year().drop_nulls().to_numpy() for x in cutoffs]
    for column, values in own.items():
        if type_of_dtype(values.dtype) not in NUMERIC or values.drop_nulls().n_unique() < 2:
            continue
        ends = values.cast(pl.Float64).drop_nulls().drop_nans().sort().to_numpy()[[0, -1]]
        as_years = [ends // 10**digits for digits in (0, 2, 4)]  # from 2024, 202401 and 20240131
        as_years += [1970 + ends // (_SECONDS_PER_YEAR * unit) for unit in (1, 1_000)]
        for (first, last), known in itertools.product(as_years, filter(len, years)):
            if first > _EARLIEST_YEAR and known.min() - 1 <= last <= known.max() + _MAX_YEARS_AWAY:
                raise ParameterError(
                    f"{column!r} in {name!r} seems to hold dates as numbers, so its future rows would be counted. "
                    f"Convert it to dates (for 20240131: --type {name}.{column}=date), or declare the table with "
                    "time=False."
                )


def link_sentence(related: Related) -> str:
    """How a table is related, in plain words."""
    keys = joined(a if a == b else f"{a} (there {b})" for a, b in related.keys)
    matched = f"are matched by {keys}" if keys else "have no fixed key"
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


def _determines(own: ColumnsByName, main: ColumnsByName, key: tuple[str, str], other: tuple[str, str]) -> bool:
    """Whether in both tables each value of `key` goes with one value of `other`."""
    tables = [_frame(table, names).drop_nulls() for table, *names in zip((main, own), key, other, strict=True)]
    repeats = any(table["0"].is_duplicated().any() for table in tables) or named_like_an_id(key[0])
    return repeats and all(table.n_unique() == table["0"].n_unique() for table in tables)


def _candidate_times(own: ColumnsByName, cutoff: str | None, main: ColumnsByName) -> list[str | None]:
    """None stands for a table that has no time. Any number in the range of a numeric cutoff may be one."""
    if named := [name for name in own if cutoff and _plain(name) == _plain(cutoff)]:
        return [*named]
    if cutoff is None or type_of_dtype(main[cutoff].dtype) not in NUMERIC:
        return [*_dates(own)] or [None]
    numbers = {name: x for name, x in own.items() if type_of_dtype(x.dtype) in NUMERIC}
    return [*(name for name, x in numbers.items() if (x <= main[cutoff].max()).any()), None]
