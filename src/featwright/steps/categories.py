"""Categories, encoded without the target."""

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
from featwright.expr.types import DTYPES
from featwright.fitting.parameters import Between, Count, Share
from featwright.fitting.selectors import Columns, categorical
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs
from featwright.steps.target import encode_with_target

_MOST_DUMMIES = 100


def commonest(counts: pl.DataFrame, min_count: float = 1, most: int | None = None) -> pl.DataFrame:
    """The levels that are common enough, still in sorted order. Of equally common ones, the first win."""
    if min_count > 1:
        counts = counts.filter(counts["rows"] >= min_count)
    if most is None or len(counts) <= most:
        return counts
    return counts.filter(counts["rows"].rank("ordinal", descending=True) <= most)


def given_levels(values: Sequence[Any], key: Expr) -> pl.Series:
    """Levels that a user typed, as the column holds them: 1 finds "1"."""
    levels = [as_value_of(value, key.type) for value in values]
    if unusable := [value for value, level in zip(values, levels, strict=True) if level is None and value is not None]:
        raise ColumnError(f"{listed(unusable)} can't be among the values: {described(key)}.")
    if len(set(levels)) < len(levels):
        raise ParameterError(f"A value is given twice among {listed(values)}.")
    fractions = any(isinstance(level, float) for level in levels)
    return pl.Series("key0", levels, pl.Float64 if fractions else DTYPES[key.type], strict=False)


class OneHot(ColumnStep):
    """A 0/1 column for each level, named like `Port_S`. Gaps in training get `<column>_missing`.

    Only the `max_levels` (100) commonest levels with `min_count` rows get one, or else the given `levels`.
    Any other value, and any new one, has 0 in all. `drop_first` leaves out the first level.
    """

    columns: Columns = categorical()
    _: KW_ONLY
    drop_first: bool = False
    max_levels: Count | None = None
    min_count: Count = 1
    levels: Sequence[Any] | None = None
    makes_family = True

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key = table.key(x)
        if self.levels is None:
            counts = yield stats.Groups([key])
            kept = commonest(counts, self.min_count, self.max_levels or _MOST_DUMMIES)
            if self.max_levels is None and len(kept) < len(commonest(counts, self.min_count)):
                notify(
                    f"{x.name!r} has {len(counts):,} levels, and only the {_MOST_DUMMIES} commonest get a column. "
                    "Give max_levels to choose, or try TargetEncode."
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
    """An integer code for each level, from 0. A gap stays a gap, and a new level gets `unseen`.

    - `sorted`: in sorted order, or in the given `order`: a list, or a list for each column by name.
      `about` is how `describe` calls that order.
    - `first_seen`: in the order of the training rows.
    - `count`: the commonest first.
    - `target`: by the target's mean, lowest first; out of fold for training rows.
    """

    columns: Columns = categorical()
    method: Literal["sorted", "first_seen", "count", "target"] = "sorted"
    _: KW_ONLY
    order: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None
    unseen: int | None = -1
    about: str = "in a given order"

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
                raise ParameterError("unseen doesn't go with 'target', which ranks a new level by the overall mean.")
            return (yield from encode_with_target([x], table, "rank", "auto"))
        key = table.key(x)
        order = self.order.get(x.name) if isinstance(self.order, Mapping) else self.order
        if order is not None:
            levels, how = given_levels(order, key), self.about
        elif self.method == "first_seen":
            first = yield stats.Groups([key], {"first": stats.minimum(ROW_NUMBER)})
            levels, how = first.sort("first")["key0"].drop_nulls(), "in order of appearance"
        else:
            counts = yield stats.Groups([key])
            if self.method == "count":
                counts = counts.sort("rows", descending=True, maintain_order=True)
            levels = counts["key0"].drop_nulls()
            how = "in sorted order" if self.method == "sorted" else "with the commonest first"
        code = lookup([key], pl.DataFrame({"key0": levels, "code": pl.int_range(len(levels), eager=True)}), self.unseen)
        if self.unseen is not None and not levels.has_nulls():
            code = where(key.is_missing(), None, code)
        learnt = {"levels": len(levels), "first": levels.head(8).to_list()}
        return Output(code, f"The values of {x.name} are numbered from 0, {how}.", learnt)


class CountEncode(ColumnStep):
    """How often the value occurs in training: as a `count`, or as a `share` of the rows. A new value gets 0.

    `others` is the count without the row itself, so that a training row whose value is unique gets 0, as a
    later row with a new value does.
    """

    columns: Columns = categorical()
    method: Literal["count", "share", "others"] = "count"

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key, how = table.key(x), "share" if self.method == "share" else "count"
        counts = yield stats.Groups([key], {how: stats.rows()})
        if how == "share":
            counts = counts.with_columns(share=counts["share"].to_numpy() / counts["share"].sum())
        count, others = lookup([key], counts, 0), self.method == "others"
        sentence = f"The {how.replace('count', 'number')} of {'other ' * others}training rows with the same {x.name}."
        training = coalesce(table.if_kept(call("int", count - 1)), count) if others else None
        return Output(count, sentence, {"levels": len(counts)}, training=training)


class GroupRare(ColumnStep):
    """Merge the rare levels, and any new one. A gap stays a gap.

    A level is rare below `min_count` rows or `min_share` of the rows, or outside the `max_levels`
    commonest. With none of these given, it is rare below 1% of the rows.

    - `label`: they become `label`.
    - `commonest`: they become the commonest level.
    - `flag`: the column stays, and `<column>_rare` marks them.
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
        counts = yield stats.Groups([key])
        share = 0.01 if self.min_count is self.min_share is self.max_levels is None else self.min_share or 0
        least = max(self.min_count or 1, share * counts["rows"].sum() - 1e-9)
        counts = counts.drop_nulls()
        common = commonest(counts, least, self.max_levels)["key0"].to_list()
        rare, learnt = ~key.is_in(common), {"common": len(common), "rare": len(counts) - len(common)}
        which = f"{x.name} is not among its {counted(len(common), 'common value')}"
        if self.method == "flag":
            return Output(call("flag", rare), f"1 where {which}.", learnt, tag="rare")
        label: Any = self.label
        if self.method == "commonest":
            label = next(iter(commonest(counts, most=1)["key0"]), None)
        elif key.type != "text":
            key = call("text", key)
        return Output(where(rare, label, key), f"Where {which}, it becomes {shown(label)}.", learnt)


class BinaryEncode(ColumnStep):
    """The level's number, from 1 in sorted order, as binary digits: `<column>_0` is the highest.

    A few columns hold many levels. A gap is a level if training has one, and a new level is all zeros.
    """

    columns: Columns = categorical()
    makes_family = True

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key = table.key(x)
        levels = (yield stats.Groups([key]))["key0"]
        code = lookup([key], pl.DataFrame({"key0": levels, "code": range(1, len(levels) + 1)}), 0)
        digits = len(levels).bit_length()
        return [
            Output(
                call("flag", (call("floor", code / 2 ** (digits - 1 - i)) % 2).eq(1)),
                f"Binary digit {i + 1} of {digits} of the number that {x.name} has among its levels.",
                {"levels": len(levels)},
                tag=str(i),
            )
            for i in range(digits)
        ]


class HashEncode(ColumnStep):
    """Spread the levels over `buckets` by a hash, as `dummies` or as `codes`. No level is stored."""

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
