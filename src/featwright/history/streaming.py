"""Attaching in bounded memory: rows and events are split on disk by their key's hash, and attached part by part."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from featwright.engines.base import LargeTable
from featwright.engines.streaming import Stream
from featwright.expr import Expr
from featwright.expr.nodes import ROW_NUMBER
from featwright.expr.types import NUMERIC
from featwright.history.index import EventIndex
from featwright.plan.history import Aggregation, Attached, Link, as_read, by_link, event_columns

PART_VALUES = 10_000_000  # of the events, the rows and their results together, in one part


class _WithFiles(Stream):
    """Holds on to what its frame reads: temporary files are deleted when their owner is."""

    def __init__(self, frame: pl.LazyFrame, *owners: object) -> None:
        super().__init__(frame)
        self._owners = owners


def attach_streamed(
    table: Stream, leaves: Sequence[Attached], events: Mapping[Link, LargeTable], keep: Sequence[str]
) -> Stream:
    """The table's `keep` columns and the leaves. `events` have the columns of their own nested tables already."""
    table.fix_order()
    folder = tempfile.TemporaryDirectory(prefix="featwright-")
    frames = [table.select({}, keep)] if keep else []
    for number, (link, aggregations) in enumerate(by_link(x.aggregation for x in leaves).items()):
        results = _results(table, events[link], link, aggregations, Path(folder.name, str(number)))
        own = [x for x in leaves if x.aggregation.link is link]
        frames.append(results.select(pl.col(str(aggregations.index(x.aggregation))).alias(x.name) for x in own))
    return _WithFiles(pl.concat(frames, how="horizontal"), folder, table)


def _results(
    table: Stream, events: LargeTable, link: Link, aggregations: Sequence[Aggregation], folder: Path
) -> pl.LazyFrame:
    """The aggregations, named by their positions, in the order of the rows."""
    values, own = event_columns(aggregations), len(link.event_columns)

    def attached(rows: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
        columns = events.get_columns()[1:]
        index = EventIndex(link, columns[:own], len(events))
        found = dict(zip(values, columns[own:], strict=True))
        made = index.aggregate(aggregations, found, rows.get_columns()[1:], len(rows))
        return pl.DataFrame({"position": rows["position"], **{str(i): column for i, column in enumerate(made)}})

    sides = [_numbered(table, link.row_columns), _numbered(events, [*link.event_columns, *values])]
    size = table.rows * (own + len(aggregations)) + events.rows * (own + len(values))
    if (parts := math.ceil(size / PART_VALUES)) <= 1 or not link.keys or not table.rows:
        return attached(*(side.collect(engine="streaming") for side in sides)).lazy()
    row_files = _split(sides[0], _key_hash(link.keys) % parts, folder / "rows")
    event_files = _split(sides[1], _key_hash(link.keys) % parts, folder / "events")
    no_events = pl.DataFrame(schema=sides[1].collect_schema())
    files = [folder / f"part{part}.parquet" for part in row_files]
    for file, (part, rows) in zip(files, row_files.items(), strict=True):
        found = event_files[part].collect() if part in event_files else no_events
        attached(rows.collect(), found).write_parquet(file, compression="lz4")
    # The order is restored in the same way, by splitting into runs of rows that are each small enough to sort.
    run = pl.col("position") // math.ceil(table.rows / parts)
    runs = _split(pl.scan_parquet(files, glob=False), run, folder / "results")
    files = [folder / f"run{part}.parquet" for part in runs]
    for file, rows in zip(files, runs.values(), strict=True):
        rows.collect().sort("position").write_parquet(file, compression="lz4")
    return pl.scan_parquet(files, glob=False)


def _numbered(table: LargeTable, columns: Sequence[Expr]) -> pl.LazyFrame:
    selected = {"position": ROW_NUMBER} | {f"column{i}": as_read(x) for i, x in enumerate(columns)}
    frame: pl.LazyFrame = table.select(selected)
    return frame


def _key_hash(keys: Sequence[Expr]) -> pl.Expr:
    """The same for an integer and the float that equals it."""
    columns = [pl.col(f"column{i}") for i in range(len(keys))]
    return pl.struct(x.cast(pl.Float64) if k.type in NUMERIC else x for x, k in zip(columns, keys, strict=True)).hash()


def _split(frame: pl.LazyFrame, part: pl.Expr, folder: Path) -> dict[int, pl.LazyFrame]:
    """Write the frame in one pass, and return its parts that have rows, in order."""
    folder.mkdir(parents=True)
    frame.sink_parquet(pl.PartitionBy(folder, key={"part": part}, include_key=False), compression="lz4", mkdir=True)
    found = {int(path.name.partition("=")[2]): sorted(path.iterdir()) for path in folder.iterdir()}
    return {number: pl.scan_parquet(found[number], glob=False, hive_partitioning=False) for number in sorted(found)}
