"""Reducing the statistics that steps request to the queries that a large table's engine can answer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from featwright.expr import Expr, Input
from featwright.expr.series import finite
from featwright.expr.types import typed
from featwright.fitting import ranks
from featwright.fitting.tasks import Task, asking, together
from featwright.parsing.text import folded_column
from featwright.plan import stats
from featwright.plan.plan import folded
from featwright.plan.queries import MERGEABLE, AggregateQuery, DistinctQuery, SampleQuery, key_names
from featwright.plan.stats import Groups, Present, Request, Sample, Spellings, Stat

_MOST_WORDS = 2_000  # to test each row against
_OF_NO_ROWS = {"rows": 0, "count": 0, "distinct": 0, "sum": 0.0}


class Reduction:
    """Answers one round of requests about the `rows` rows for which `kept` is true.

    `values` caches the distinct values of each column that has been grouped by, which saves later rounds a pass.
    """

    def __init__(self, kept: Expr | None, rows: int, values: dict[Expr, pl.Series]) -> None:
        self.kept, self.rows, self.values = kept, rows, values

    def answers(self, requests: Sequence[Request]) -> Task[list[Any]]:
        mergeable: list[Stat] = []
        samples: defaultdict[tuple[int, int], list[Sample]] = defaultdict(list)
        others: list[Request] = []
        for request in requests:
            if isinstance(request, Stat) and request.how in MERGEABLE:
                mergeable.append(request)
            elif isinstance(request, Sample):
                samples[request.rows, request.seed].append(request)
            else:
                others.append(request)
        tasks = [self._mergeable(mergeable), *map(self._samples, samples.values()), together(map(self._other, others))]
        found = [answer for part in (yield from together(tasks)) for answer in part]
        answers = dict(
            zip([*mergeable, *(s for alike in samples.values() for s in alike), *others], found, strict=True)
        )
        return [answers[request] for request in requests]

    def _mergeable(self, requests: list[Stat]) -> Task[list[Any]]:
        wanted = {str(i): stat for i, stat in enumerate(requests) if stat.x is not None}
        found = (yield AggregateQuery([], wanted, self.kept)) if wanted else None
        return [self.rows if stat.x is None else _scalar(found, str(i), stat) for i, stat in enumerate(requests)]

    def _samples(self, requests: list[Sample]) -> Task[list[Any]]:
        columns = list({x: None for request in requests for x in request.columns})
        drawn = (
            (yield SampleQuery(columns, requests[0].rows, requests[0].seed, self.rows, self.kept)) if columns else []
        )
        found = dict(zip(columns, drawn, strict=True))
        return [[found[x].alias("") for x in request.columns] for request in requests]

    def _other(self, request: Request) -> Task[Any]:
        if isinstance(request, Groups):
            return (yield from self._groups(request))
        if isinstance(request, Present):
            x = request.x
            values = yield from self._values(x, x.is_in(sorted(request.words)) | x.is_missing())
            return set(values.filter(values.is_in(list(request.words)) | values.is_null()))
        if isinstance(request, Spellings):
            like = folded_column(request.like.drop_nulls()).unique().sort()
            wanted = folded(request.x).is_in(like) if len(like) <= _MOST_WORDS else None
            return (yield from self._values(request.x, wanted))
        assert isinstance(request, Stat)
        assert request.x is not None
        if request.how in ("distinct", "mode"):
            return _scalar((yield DistinctQuery([], request.x, self.kept)), request.how, request)
        found = yield from ranks.quantiles(request.x, [0.5] if request.how == "median" else request.levels, self.kept)
        found = [typed(value)[0] for value in found]
        return found[0] if request.how == "median" else found

    def _values(self, x: Input, wanted: Expr | None) -> Task[pl.Series]:
        if x in self.values:
            return self.values[x].unique()
        values: pl.Series = (yield AggregateQuery([x], {"rows": stats.rows()}, wanted))["key0"]
        return values

    def _groups(self, request: Groups) -> Task[pl.DataFrame]:
        keys, names, kept = request.keys, key_names(request.keys), None if request.trimmed_too else self.kept
        mergeable = {name: stat for name, stat in request.stats.items() if stat.how in MERGEABLE}
        others = {name: stat for name, stat in request.stats.items() if name not in mergeable}
        aggregates = asking(AggregateQuery(keys, mergeable or {"": stats.rows()}, kept))
        found, *parts = yield from together([aggregates, *(_by_key(keys, stat, kept) for stat in others.values())])
        for (name, stat), part in zip(others.items(), parts, strict=True):
            part = part.select(*(pl.col(key).cast(found[key].dtype) for key in names), pl.col(stat.how).alias(name))
            found = found.join(part, names, "left", nulls_equal=True)
            found = found.with_columns(pl.col(name).fill_null(0)) if stat.how == "distinct" else found
        found = found.sort(names, nulls_last=True)
        if kept is None:
            self.values |= {x: found[n] for x, n in zip(keys, names, strict=True) if isinstance(x, Input)}
        columns = [found[name] for name in (*names, *request.stats)]
        return pl.DataFrame([finite(c).alias(c.name) if c.dtype.is_float() else c for c in columns])


def _by_key(keys: Sequence[Expr], stat: Stat, kept: Expr | None) -> Task[pl.DataFrame]:
    assert stat.x is not None
    return ranks.medians(keys, stat.x, kept) if stat.how == "median" else asking(DistinctQuery(keys, stat.x, kept))


def _scalar(found: Any, name: str, stat: Stat) -> Any:
    return typed(found[name][0])[0] if len(found) else _OF_NO_ROWS.get(stat.how)
