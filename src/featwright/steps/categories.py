"""Encodings of categories."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

import polars as pl

from featwright.errors import ColumnError, ParameterError, counted, listed, no_such_columns, notify
from featwright.expr import Column, Expr, call, coalesce, lookup, where
from featwright.expr.conversions import to_text
from featwright.expr.nodes import ROW_NUMBER, as_value_of, described
from featwright.expr.printing import shown
from featwright.expr.series import frame_of, rows_where, without_nulls
from featwright.expr.types import DTYPES
from featwright.fitting.parameters import Between, Count, Share
from featwright.fitting.selectors import Columns, categorical
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs
from featwright.steps.keys import frequent_groups, groups_by, min_rows, only_frequent
from featwright.steps.target import encode_with_target

_MAX_DUMMIES = 100


def _most_frequent(counts: pl.DataFrame, most: int | None) -> pl.DataFrame:
    """The most frequent categories, still in sorted order. Ties go to the first."""
    if most is None or len(counts) <= most:
        return counts
    return counts.filter(counts["weight"].rank("ordinal", descending=True) <= most)


def given_levels(values: Sequence[Any], key: Expr) -> pl.Series:
    """Categories that a user typed, converted to the column's type, so that 1 matches "1"."""
    levels = [as_value_of(value, key.type) for value in values]
    if unusable := [value for value, level in zip(values, levels, strict=True) if level is None and value is not None]:
        raise ColumnError(f"{listed(unusable)} can't be among the values: {described(key)}.")
    if len(set(levels)) < len(levels):
        raise ParameterError(f"A value is given twice among {listed(values)}.")
    fractions = any(isinstance(level, float) for level in levels)
    return pl.Series("key0", levels, pl.Float64 if fractions else DTYPES[key.type], strict=False)


class OneHot(ColumnStep):
    """Replace each column by a 0/1 column for each category, named like `Port_S`.

    Missing values get `<column>_missing` if training has them. An unseen category has 0 in all the columns.

    Parameters
    ----------
    columns : str, selector or list
        The columns to encode.
    drop_first : bool
        Leave out the first category, in sorted order.
    max_levels : int, optional
        The maximum number of categories that get a column, most frequent first. The default is 100, with a warning
        if there are more.
    min_count : int, optional
        Treat a category with fewer training rows as unseen, and don't store it. The default is 2, or 1 in a table
        of up to 20 rows.
    levels : list, optional
        The categories to make columns for, instead of learning them.
    suffix : str, optional
        Keep each column, and put this after its name in the outputs' names.

    Examples
    --------
    >>> fw.OneHot("port").fit_transform({"port": ["S", "C", "S"]}).to_dict(as_series=False)
    {'port_C': [0, 1, 0], 'port_S': [1, 0, 1]}
    """

    columns: Columns = categorical()
    _: KW_ONLY
    drop_first: bool = False
    max_levels: Count | None = None
    min_count: Count | None = None
    levels: Sequence[Any] | None = None
    makes_family = True

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key = table.key(x)
        if self.levels is None:
            counts = yield groups_by([key])
            frequent = only_frequent(counts, self.min_count, [x] * (self.max_levels is None))
            kept = _most_frequent(frequent, self.max_levels or _MAX_DUMMIES)
            if self.max_levels is None and len(kept) < len(frequent):
                notify(
                    f"{x.name!r} has {len(counts):,} categories, and only the {_MAX_DUMMIES} most frequent "
                    "get a column. Give max_levels to choose, or try TargetEncode."
                )
            levels, learnt = kept["key0"].to_list(), {"levels": len(kept), "left out": len(counts) - len(kept)}
        else:
            levels, learnt = given_levels(self.levels, key).to_list(), {}
        return [
            Output(call("flag", key.is_missing()), f"1 where {x.name} is missing.", learnt, tag="missing")
            if level is None
            else Output(
                call("flag", key.eq(level)),
                f"1 where {x.name} is {shown(level)}.",
                learnt,
                tag=to_text(level),
            )
            for level in levels[self.drop_first :]
        ]


class Ordinal(ColumnStep):
    """Replace each category by an integer code, from 0.

    Missing values stay missing, except with the method `target`.

    Parameters
    ----------
    columns : str, selector or list
        The columns to encode.
    method : str
        The order of the codes.

        - `sorted`: sorted order, or the given `order`.
        - `first_seen`: the order of appearance in the training rows.
        - `count`: the most frequent first.
        - `target`: by the target's mean, lowest first. Training rows get out-of-fold codes.
    order : list or dict, optional
        The categories in order, or such a list for each column by name.
    unseen : int or None
        The code of an unseen category. None makes it missing.
    about : str
        The phrase that `describe` uses for `order`.
    min_count : int, optional
        Treat a category with fewer training rows as unseen, and don't store it. The default is 2, or 1 in a table
        of up to 20 rows.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> step = fw.Ordinal("size", order=["S", "M", "L"])
    >>> step.fit_transform({"size": ["L", "S", "XL"]})["size"].to_list()
    [2, 0, -1]
    """

    columns: Columns = categorical()
    method: Literal["sorted", "first_seen", "count", "target"] = "sorted"
    _: KW_ONLY
    order: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None
    unseen: int | None = -1
    about: str = "in a given order"
    min_count: Count | None = None

    def choose(self, table: Table) -> list[Column]:
        columns = table.select(self.columns)
        names = [x.name for x in columns]
        if isinstance(self.order, Mapping) and (absent := [name for name in self.order if name not in names]):
            raise no_such_columns(absent, names, "What it encodes")
        return columns

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        self.only_for(self.method, order=["sorted"])
        if self.method == "target":
            if self.unseen != -1:
                raise ParameterError(
                    "unseen doesn't go with 'target', which ranks an unseen category by the overall mean."
                )
            return (yield from encode_with_target([x], table, "rank", "auto", self.min_count))
        key = table.key(x)
        order = self.order.get(x.name) if isinstance(self.order, Mapping) else self.order
        if order is not None:
            levels, how = given_levels(order, key), self.about
        elif self.method == "first_seen":
            first = yield from frequent_groups([key], self.min_count, {"first": stats.minimum(ROW_NUMBER)}, [x])
            levels, how = first.sort("first")["key0"].drop_nulls(), "in order of appearance"
        else:
            counts = yield from frequent_groups([key], self.min_count, notify_for=[x])
            if self.method == "count":
                counts = counts.sort("weight", descending=True, maintain_order=True)
            levels = without_nulls(counts["key0"])
            how = "in sorted order" if self.method == "sorted" else "with the most frequent first"
        code = lookup([key], frame_of({"key0": levels, "code": pl.int_range(len(levels), eager=True)}), self.unseen)
        if self.unseen is not None and not levels.has_nulls():
            code = where(key.is_missing(), None, code)
        learnt = {"levels": len(levels), "first": levels.head(8).to_list()}
        if len(levels) == 2:
            return Output(
                code, f"0 where {x.name} is {shown(levels[0])}, and 1 where it is {shown(levels[1])}.", learnt
            )
        return Output(code, f"The values of {x.name} are numbered from 0, {how}.", learnt)


class CountEncode(ColumnStep):
    """Replace each category by how often it occurs in training, and an unseen one by 0.

    Parameters
    ----------
    columns : str, selector or list
        The columns to encode.
    method : str
        What is counted.

        - `count`: the number of training rows.
        - `share`: their share of all the training rows.
        - `others`: the number without the row itself, so that training rows and later rows are on the same scale.
    min_count : int, optional
        Treat a category with fewer training rows as unseen, and don't store it. The default is 2, or 1 in a table
        of up to 20 rows.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.CountEncode("port").fit_transform({"port": ["S", "C", "S"]})["port"].to_list()
    [2, 1, 2]
    """

    columns: Columns = categorical()
    method: Literal["count", "share", "others"] = "count"
    _: KW_ONLY
    min_count: Count | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key, share, others = table.key(x), self.method == "share", self.method == "others"
        every = yield groups_by([key])
        counts, rows = only_frequent(every, self.min_count, [x] * (not others)), int(every["rows"].sum())
        values = pl.Series(counts["weight"].to_numpy() / every["weight"].sum()) if share else counts["weight"]
        count = lookup([key], frame_of({"key0": counts["key0"], "share" if share else "count": values}), 0)
        sentence = f"The {'share' if share else 'number'} of {'other ' * others}training rows with the same {x.name}"
        if len(counts) < len(every):
            sentence += f", or 0 if fewer than {min_rows(self.min_count, rows)} rows have it"
        training = None
        if others:
            rest = call("max", count - (1 if table.weight is None else table.weight), 0)
            training = coalesce(table.if_kept(call("int", rest) if count.type == "integer" else rest), count)
        return Output(count, f"{sentence}.", {"levels": len(counts)}, training=training)


class GroupRare(ColumnStep):
    """Merge rare and unseen categories into one.

    Missing values stay missing. Without `min_count`, `min_share` or `max_levels`, a category is rare below 1% of the
    training rows.

    Parameters
    ----------
    columns : str, selector or list
        The columns whose categories are merged.
    method : str
        What happens to rare categories.

        - `label`: they become `label`.
        - `commonest`: they become the most frequent category.
        - `flag`: the column stays, and `<column>_rare` marks them.
    min_count : int, optional
        A category with fewer training rows is rare. The default is 2, or 1 in a table of up to 20 rows.
    min_share : float, optional
        A category is rare below this share of the rows.
    max_levels : int, optional
        Keep only this many of the most frequent categories.
    label : str
        The merged category's name.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.GroupRare("port", min_count=2).fit_transform({"port": ["S", "C", "S"]})["port"].to_list()
    ['S', 'Rare', 'S']
    """

    columns: Columns = categorical()
    method: Literal["label", "commonest", "flag"] = "label"
    _: KW_ONLY
    min_count: Count | None = None
    min_share: Share | None = None
    max_levels: Count | None = None
    label: str = "Rare"

    @property
    def adds(self) -> bool:
        return self.method == "flag"

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key = table.key(x)
        counts = yield groups_by([key])
        share = 0.01 if self.min_count is self.min_share is self.max_levels is None else self.min_share or 0
        frequent = only_frequent(counts, self.min_count)
        frequent = frequent.drop_nulls() if frequent["key0"].has_nulls() else frequent
        large = rows_where(frequent, frequent["weight"] >= share * counts["weight"].sum() * (1 - 1e-12))
        common = _most_frequent(large, self.max_levels)["key0"].to_list()
        rare, learnt = ~key.is_in(common), {"common": len(common), "rare": counts["key0"].count() - len(common)}
        which = f"{x.name} is not among its {counted(len(common), 'common value')}"
        if self.method == "flag":
            return Output(call("flag", rare), f"1 where {which}.", learnt, tag="rare")
        label: Any = self.label
        if self.method == "commonest":
            label = next(iter(_most_frequent(frequent, 1)["key0"]), None)
        elif key.type != "text":
            key = call("text", key)
        return Output(where(rare, label, key), f"Where {which}, it becomes {shown(label)}.", learnt)


class BinaryEncode(ColumnStep):
    """Replace each column by the binary digits of its category's code, so that a few columns hold many categories.

    Codes count from 1 in sorted order, and `<column>_0` is the highest digit. Missing values get a code if training
    has them. An unseen category is all zeros.

    Parameters
    ----------
    columns : str, selector or list
        The columns to encode.
    min_count : int, optional
        Treat a category with fewer training rows as unseen, and don't store it. The default is 2, or 1 in a table
        of up to 20 rows.
    suffix : str, optional
        Keep each column, and put this after its name in the outputs' names.

    Examples
    --------
    >>> fw.BinaryEncode("port").fit_transform({"port": ["C", "Q", "S"]}).rows()
    [(0, 1), (1, 0), (1, 1)]
    """

    columns: Columns = categorical()
    _: KW_ONLY
    min_count: Count | None = None
    makes_family = True

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key = table.key(x)
        levels = (yield from frequent_groups([key], self.min_count, notify_for=[x]))["key0"]
        code = lookup([key], pl.DataFrame({"key0": levels, "code": range(1, len(levels) + 1)}), 0)
        digits = max(len(levels).bit_length(), 1)
        return [
            Output(
                call("flag", (call("floor", code / 2 ** (digits - 1 - i)) % 2).eq(1)),
                f"Binary digit {i + 1} of {digits} of the code of {x.name}.",
                {"levels": len(levels)},
                tag=str(i),
            )
            for i in range(digits)
        ]


class HashEncode(ColumnStep):
    """Encode categories by the hashing trick, which stores no category.

    Parameters
    ----------
    columns : str, selector or list
        The columns to encode.
    buckets : int
        The number of buckets.
    output : str
        `dummies` for a 0/1 column for each bucket, or `codes` for the bucket's number.
    suffix : str, optional
        Keep each column, and put this after its name in the outputs' names.

    Examples
    --------
    >>> fw.HashEncode("port", buckets=2).fit_transform({"port": ["S", "C"]}).columns
    ['port_0', 'port_1']
    """

    columns: Columns = categorical()
    _: KW_ONLY
    buckets: Annotated[int, Between(2, 2**20)] = 8
    output: Literal["dummies", "codes"] = "dummies"
    makes_family = True

    def learn(self, x: Column, table: Table) -> Outputs:
        bucket = call("hash", call("text", table.key(x)), table.seed, int(self.buckets))
        if self.output == "codes":
            return Output(bucket, f"{x.name} is hashed to one of {self.buckets} codes.")
        return [
            Output(call("flag", bucket.eq(i)), f"1 where {x.name} hashes to bucket {i} of {self.buckets}.", tag=str(i))
            for i in range(self.buckets)
        ]
