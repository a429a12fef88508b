"""The searched rows beside their related tables, where proposals become candidates with values."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from featwright.discover.candidates import Candidate, Measure, NameRegistry, derive, with_ancestors
from featwright.discover.defaults import pool_and_defaults
from featwright.discover.history import thresholds as th
from featwright.discover.history.proposals import RelatedFormula, RelatedProposal, Rollup, rollups_in
from featwright.discover.history.sources import Source
from featwright.discover.sample import SearchSample
from featwright.expr import Expr, Input
from featwright.fitting.related import LinkedTable
from featwright.fitting.selectors import everything
from featwright.fitting.table import Table
from featwright.history.wording import feature_name, sentence
from featwright.plan.history import column_name
from featwright.steps import Derive
from featwright.tables.kinds import kind_of, named_like_an_id


def link_columns(table: Table) -> list[Expr]:
    """The keys and cutoffs that the search needs for each sampled row."""
    tables = (x for linked in _searched(table) for x in (linked, *_narrowed(table, linked).values()))
    return list({x: None for linked in tables for x in linked.link.row_columns})


def _searched(table: Table) -> list[LinkedTable]:
    """The related tables. One with events but no key is also searched by each column that it shares with the rows."""
    tables = list(table.related.values())
    for linked in [x for x in tables if x.link.time is not None and not x.link.keys]:
        shared = _narrowed(table, linked)
        ids = [name for name in shared if linked.columns[name].type == "text" or named_like_an_id(name)]
        tables += [shared[name] for name in ids[: th.MAX_MATCHED_COLUMNS]]
    return tables


def _narrowed(table: Table, linked: LinkedTable) -> dict[str, LinkedTable]:
    """For each other column that both tables have, the events that equal the row in it."""
    types = {name: x.type for name, x in linked.value_columns.items() if name in linked.events.inputs}
    shared = [
        x.name
        for x in table.select(everything())
        if isinstance(x, Input) and x.type == types.get(x.name) and x.type in ("text", "integer", "boolean")
    ]
    keys = set(map(column_name, linked.link.row_columns))
    return {} if linked.is_parent else {name: linked.matching([name]) for name in shared if name not in keys}


class RelatedRows:
    """`values` start with those of `link_columns`. `pool` and `features` are the table's default preprocessing."""

    def __init__(
        self,
        table: Table,
        values: Sequence[pl.Series],
        pool: Sequence[Candidate],
        features: Sequence[Candidate],
        names: NameRegistry,
        sample: SearchSample | None,
        linear: bool,
        monotone: Collection[str],
    ) -> None:
        self._monotone = monotone
        self.pool, self.features, self.linear = pool, features, linear
        self._table, self._names, self._sample = table, names, sample
        self._link_values = dict(zip(link_columns(table), values, strict=False))
        self.link_names = {column_name(x) for own in _searched(table) for x in own.link.row_columns}
        self.key_names = {column_name(x) for own in _searched(table) for x in own.link.keys}
        self.target_name = table.target.name if table.has_target and not table.target.labels else None
        self.has_groups = bool(table.group)
        self.time_names = {x.name for x in table.time}
        self.columns = {x.name: x for x in with_ancestors(pool) if not x.parents}  # of the main table
        self.made: dict[RelatedProposal, Candidate] = {}

    @functools.cached_property
    def sources(self) -> list[Source]:
        tables = _searched(self._table)
        keys = {*self.link_names, *_key_names(tables)}
        sources = (Source(x, self._row_columns(x), keys, self._table.seed) for x in tables if self._is_free(x))
        return [source for source in sources if len(source.events)]

    def narrowed(self, source: Source) -> list[Source]:
        """Its events that match the row in one more column, unless those are a source of their own."""
        searched = {(x.name, frozenset(x.link.same)) for x in self.sources}
        found = (
            source.narrowed(name, x, self._row_columns(x))
            for name, x in _narrowed(self._table, source.linked).items()
            if (x.name, frozenset(x.link.same)) not in searched and self._is_free(x)
        )
        return list(itertools.islice(filter(None, found), th.MAX_MATCHED_COLUMNS))

    def _is_free(self, linked: LinkedTable) -> bool:
        """Whether no key has a monotone constraint. Features that are looked up by one could move either way."""
        return all(column_name(x) not in self._monotone for x in linked.link.row_columns)

    def _row_columns(self, linked: LinkedTable) -> list[pl.Series]:
        return [self._link_values[x] for x in linked.link.row_columns]

    def make(self, proposals: Iterable[RelatedProposal]) -> None:
        """Adds them to `made`. Those of one table are computed together, as they share most of the work."""
        new = [x for x in dict.fromkeys(proposals) if x not in self.made]
        rollups = [x for x in dict.fromkeys(x for own in new for x in rollups_in(own)) if x not in self.made]
        for source in dict.fromkeys(x.source for x in rollups):
            self._make_rollups(source, [x for x in rollups if x.source is source])
        self._make_formulas([x for x in new if isinstance(x, RelatedFormula)])

    def _make_rollups(self, source: Source, rollups: Sequence[Rollup]) -> None:
        steps = [rollup.step() for rollup in rollups]
        aggregations = [step.aggregations(source.linked)[0] for step in steps]
        columns = source.linked.values(aggregations, source.row_columns)
        for rollup, step, aggregation, values in zip(rollups, steps, aggregations, columns, strict=True):
            if (name := self._names.new(feature_name(aggregation))) != feature_name(aggregation):
                step.name = name
            about = sentence(aggregation).removesuffix(".")
            is_code = rollup.statistic == "value" and rollup.value in source.categories
            about, measure = about[0].lower() + about[1:], Measure.CODE if is_code else None
            self.made[rollup] = Candidate(name, [step], values=values, about=about, measure=measure)

    def _make_formulas(self, formulas: Sequence[RelatedFormula]) -> None:
        drafts = {}
        for formula in formulas:
            parents = [x if isinstance(x, Candidate) else self.made[x] for x in formula.operands]
            first = formula.operands[0]
            names = [self._short_name(x, first) for x in formula.operands[1:]]
            name = self._names.new(formula.name.format(parents[0].name, *names))
            about = formula.about.format(*(x.about or x.name for x in parents))
            drafts[formula] = name, formula.formula.format(*(x.term for x in parents)), about, parents
        if drafts:
            given = {x.name: x.series for *_, parents in drafts.values() for x in parents}
            made = Derive({name: text for name, text, *_ in drafts.values()}).fit_transform(given)
            for formula, (name, text, about, parents) in drafts.items():
                step = derive(name, text, about)
                self.made[formula] = Candidate(name, [step], parents, values=made[name].alias(""), about=about)

    def _short_name(self, x: RelatedProposal | Candidate, first: RelatedProposal | Candidate) -> str:
        """Beside orders_amount_sum_7d, orders_amount_sum_90d is 90d, orders_amount_sum is all, and so on."""
        if isinstance(x, Candidate):
            return x.name
        name = self.made[x].name
        if not isinstance(x, Rollup) or not isinstance(first, Rollup) or x.source.name != first.source.name:
            return name
        if x.value != first.value:
            return name.removeprefix(f"{x.source.name}_")
        words, others = name.split("_"), self.made[first].name.split("_")
        while words and others and words[0] == others[0]:
            del words[0], others[0]
        return "_".join(words) or "all"

    def preprocessed(self, candidates: Sequence[Candidate]) -> tuple[list[Candidate], list[Candidate]]:
        """What a later search may build on, and the features that stand for these candidates."""
        kinds = {x: kind_of(x.name, x.series) for x in candidates}
        return pool_and_defaults(candidates, kinds, (), self._names, self._sample, self.linear)


def _key_names(tables: Iterable[LinkedTable]) -> Iterable[str]:
    for table in tables:
        yield from map(column_name, [*table.link.keys, *table.link.event_keys])
        yield from _key_names(table.nested)
