"""The related tables of a training job: read once, linked and checked. A table's own past is one of them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.stale_events import PAST, cutoff_ticks
from featwright.engines.large import as_large
from featwright.errors import DataError, ParameterError, notify
from featwright.fitting.coercion import as_moment
from featwright.fitting.related import LinkedTable, linked_table
from featwright.fitting.roles import Exclusion
from featwright.fitting.training_table import FitSettings, InMemoryTrainingTable, as_column_names
from featwright.history.inference import Asker, UnlinkedTable, candidate_keys, infer_link, link_sentence, table_name
from featwright.history.overlap import overlapping_steps
from featwright.history.related import Related, all_related, as_related
from featwright.history.spans import Span, months_as_days, span_ticks
from featwright.numerics.groups import row_codes
from featwright.plan.history import TICKS_PER_DAY, Link
from featwright.recipe import Recipe
from featwright.tables.frames import formats_of, to_frame, with_formats
from featwright.tables.reading import read
from featwright.tables.sources import is_path
from featwright.training.data import Data, Horizon
from featwright.training.options import Options
from featwright.training.sampling import TableSample

_ROWS_TO_INFER_FROM = 1_000_000  # of a table that is not in memory


def related_entries(given: Any, ask: Asker | None = None) -> list[Related | UnlinkedTable]:
    """What a user may give as `related`: declarations, TOML files of them, and bare tables by path or by name."""
    if isinstance(given, Mapping):
        return [UnlinkedTable(str(name), table, ask) for name, table in given.items()]
    entries: list[Related | UnlinkedTable] = []
    for item in [] if given is None else given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, Related | UnlinkedTable):
            entries.append(item)
        elif not is_path(item):
            raise ParameterError("related must be a list of fw.Related(name, table, on=...), or of files.")
        elif Path(item).suffix.lower() == ".toml":
            entries += Recipe.load(item).related
        else:
            entries.append(UnlinkedTable(table_name(item), item, ask))
    return entries


def with_declared(given: Any, declared: Sequence[Related]) -> list[Related | UnlinkedTable]:
    """With the tables that the user's recipe declares."""
    entries = related_entries(given)
    stated = {item.name for item in entries if isinstance(item, Related)}
    return entries + [item for item in as_related(declared) if item.name not in stated]


def resolve_related(options: Options, sample: TableSample) -> Options:
    """The options with each table read and linked, and with the cutoff as the time.

    A bare table supplies the rows of a declared one of the same name.
    """
    entries = related_entries(options.related)
    stated = [item for item in entries if isinstance(item, Related) and not (options.has_past and item.name == PAST)]
    bare = [dataclasses.replace(x, table=_opened(x.table)) for x in entries if isinstance(x, UnlinkedTable)]
    tables = {x.name: x.table for x in all_related(stated)} | {x.name: x.table for x in bare}
    for name in [name for name, table in tables.items() if table is None]:
        raise DataError(f"The related table {name!r} is needed. Give its file with --related, or in related=.")
    related = [item.with_tables({x.name: _opened(tables[x.name]) for x in all_related([item])}) for item in stated]
    time, main = as_column_names(options.time or None), dict(sample.frame.columns)
    del main[options.target]
    cutoff = time[0] if len(time) == 1 and time[0] in main else None
    unlinked = [item for item in bare if item.name not in {other.name for other in all_related(stated)}]
    related = [_with_cutoff(item, cutoff) for item in as_related([*related, *_inferred(unlinked, main, cutoff)])]
    cutoffs = [item.at for item in related if item.at in main]
    if cutoffs and options.time is None:
        options = dataclasses.replace(options, time=cutoffs[:1])
    if cutoffs and as_column_names(options.time or None) == cutoffs[:1] and main[cutoffs[0]].n_unique() == 1:
        options = dataclasses.replace(options, time=None)  # one cutoff for all rows puts them in no order
    return dataclasses.replace(options, related=related)


def _opened(table: Any) -> Any:
    """Each fold's fit would otherwise read or convert it again."""
    if is_path(table):
        return read(table)
    return table if as_large(table) else with_formats(to_frame(table).to_polars(), formats_of(table))


def _with_cutoff(related: Related, cutoff: str | None) -> Related:
    """Stated, as a fold whose rows share one moment has no time of its own."""
    if related.time and not (related.at or cutoff):
        raise ParameterError(
            f"The related table {related.name!r} has a time, so name the table's one cutoff column as time (--time)."
        )
    return dataclasses.replace(related, at=related.at or cutoff) if related.time else related


def _inferred(tables: Sequence[UnlinkedTable], main: Mapping[str, pl.Series], cutoff: str | None) -> list[Related]:
    """A table that shares no key with the main one may belong with one that does, as products do with orders."""
    columns = {
        x.name: to_frame(large.sample(_ROWS_TO_INFER_FROM) if (large := as_large(x.table)) else x.table).columns
        for x in tables
    }
    keys = {x.name: candidate_keys(columns[x.name], {n: v for n, v in main.items() if n != cutoff}) for x in tables}
    found = {x.name: infer_link(x, columns[x.name], main, cutoff, keys[x.name]) for x in tables if keys[x.name]}
    for table in [x for x in tables if not keys[x.name]]:
        own = columns[table.name]
        for name, parent in found.items():
            if through := candidate_keys(own, {n: v for n, v in columns[name].items() if n != parent.time}):
                nested = infer_link(table, own, columns[name], parent.time or None, through)
                found[name] = dataclasses.replace(parent, related=[*parent.related, nested])
                break
        else:
            found[table.name] = infer_link(table, own, main, cutoff, [])
    for item in all_related(list(found.values())):
        notify(link_sentence(item))
    return list(found.values())


def with_related(data: Data, options: Options, sample: TableSample, new: Mapping[str, pl.Series] | None) -> Data:
    """The data with its related tables, checked, and its horizon. `new` are the test or validation rows."""
    related = list(options.related)
    if not (related or options.has_past):
        return data
    table = _linked(data, related)
    overlap = None if options.horizon is not None or table.horizon else _overlap(data, table)
    if options.has_past:
        past = _past(data, options, sample)
        related.append(dataclasses.replace(past, delay=_horizon(options.horizon, past, data, new, overlap)))
        table = _linked(data, as_related(related))
    data = dataclasses.replace(data, related=related)
    links = [x.link for x in table.linked.values() if data.target.name in x.columns] if table.horizon else []
    if (link := max(links, key=lambda x: x.delay, default=overlap)) is None:
        return data
    (moments,) = table.engine.columns([table.run(as_moment(table.time[0]))])
    length = link.delay / (1e6 if link.has_dates else link.unit)
    horizon = Horizon(length, moments.cast(pl.Float64).to_numpy(), link.short_span(link.delay))
    return dataclasses.replace(data, horizon=horizon)


def _overlap(data: Data, table: InMemoryTrainingTable) -> Link | None:
    """If the rows are the same keys at a few cutoffs and their targets overlap, a link whose delay is the horizon."""
    tables: list[LinkedTable] = list(table.linked.values())
    for linked in tables:
        link, at = linked.link, linked.related.at
        keys = list(dict(linked.related.keys)) or [name for name in linked.value_columns if name in data.X.columns]
        is_forecast = data.target.name in linked.columns  # a series' values may well drift like overlapping totals
        if not keys or [at] != list(data.roles.time) or is_forecast or data.problem.classes > 2:
            continue
        ticks = cutoff_ticks(link, data.X.to_dict())
        cutoffs, step = np.unique(ticks, return_inverse=True)
        entities, entity = np.unique(row_codes(data.X.select(keys).get_columns()), return_inverse=True)
        are_snapshots = len(cutoffs) < len(entities) and len(ticks) == len(data.X) == data.X.n_unique([*keys, str(at)])
        if are_snapshots and (steps := overlapping_steps(entity, step, data.y)):
            link = dataclasses.replace(link, delay=int((cutoffs[steps:] - cutoffs[:-steps]).min()))
            notify(
                f"{data.target.name!r} seems to look {link.short_span(link.delay)} ahead, past the next cutoff, so "
                "that is used as the horizon. If that is wrong, set horizon (--horizon)."
            )
            return link
    return None


def _linked(data: Data, related: Sequence[Related]) -> InMemoryTrainingTable:
    settings = FitSettings(time=[name for name in data.roles.time if name in data.X.columns], related=related)
    table = InMemoryTrainingTable(to_frame(data.X), data.target.decode(data.y), settings, data.formats)
    for item in related:
        linked_table(table, item)
    return table


def _past(data: Data, options: Options, sample: TableSample) -> Related:
    """All rows of the table, not only the sample. A column that the test rows lack is still known for past rows."""
    if len(time := list(data.roles.time)) != 1 or time[0] not in data.X.columns:
        raise ParameterError("entity and horizon need time, the one column that says when each row is.")
    entity = as_column_names(options.entity)
    unwanted = {name for name, why in data.roles.excluded.items() if why is not Exclusion.NOT_IN_TEST}
    names = [name for name in sample.frame.columns if name in (*entity, *time) or name not in unwanted]
    if (large := as_large(sample.whole)) is not None:
        table = large.select({}, names)
    else:
        table = dataclasses.replace(sample.frame, columns={x: sample.frame.columns[x] for x in names}).to_polars()
    return Related(PAST, with_formats(table, sample.formats), entity, time=time[0], at=time[0])


def extended_past(data: Data, rows: pl.DataFrame) -> dict[str, pl.DataFrame] | None:
    """The table's past with these rows added, so that each sees those that are a horizon before it, as in use."""
    (past,) = (item.table for item in data.related if item.name == PAST)
    if not isinstance(past, pl.DataFrame):  # it is larger than memory
        return None
    added = pl.DataFrame([x for x in rows if x.name in past.columns])
    return {PAST: pl.concat([past, added], how="diagonal_relaxed")}


def _horizon(
    given: Span | None, past: Related, data: Data, new: Mapping[str, pl.Series] | None, overlap: Link | None
) -> Span | None:
    """The given horizon, checked. By default, the longer of the targets' overlap and the reach of the new rows."""
    link = _linked(data, [past]).linked[PAST].link
    if given is not None:
        steps = np.diff(np.unique(cutoff_ticks(link, data.X.to_dict())))
        given = months_as_days(given, is_monthly=bool((steps >= 28 * TICKS_PER_DAY).all()))
        span_ticks(given, link, "The horizon")
        return given
    ticks = overlap.delay if overlap else 0
    if new is not None:
        latest, end = (cutoff_ticks(link, columns).max(initial=-(2**62)) for columns in (data.X.to_dict(), new))
        if end <= latest:
            raise DataError(f"The rows to predict are not after the training rows by {past.time!r}. Give a horizon.")
        ticks = max(ticks, int(end - latest))
    return link.short_span(ticks) if ticks else None
