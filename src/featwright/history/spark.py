"""Attaching on Spark, by its own windows and joins. No events come to the driver."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import polars.selectors as cs
from pyspark.sql import functions

from featwright.engines.base import LargeTable
from featwright.engines.spark import SparkTable
from featwright.engines.spark.transfer import create
from featwright.engines.spark.versions import is_connect
from featwright.expr import Expr
from featwright.expr.nodes import ROW_NUMBER
from featwright.expr.sql.dialects import dialect_named
from featwright.history.sql import POSITION, AttachQuery
from featwright.plan import Plan
from featwright.plan.history import Attached, Link


class _Reordered(SparkTable):
    """Rows that joins have shuffled. Spark drops a sort that comes before a join, so results are sorted last."""

    def select(
        self, outputs: Mapping[str, Expr], keep: Sequence[str] = (), plan: Plan | None = None, where: Expr | None = None
    ) -> Any:
        keep = [POSITION, *(name for name in keep if name != POSITION)]
        return super().select(outputs, keep, plan, where).orderBy(POSITION).drop(POSITION)


def attach_on_spark(
    table: LargeTable, leaves: Sequence[Attached], events: Mapping[Link, LargeTable], keep: Sequence[str]
) -> SparkTable:
    """The table's `keep` columns and the leaves. `events` have the columns of their own nested tables already."""
    query, plain = AttachQuery(leaves), [f"c{i}" for i in range(len(keep))]
    columns = query.row_columns | {POSITION: ROW_NUMBER}
    rows = table.select(columns, keep).toDF(*plain, *columns)
    views = {f"events{i}": events[link].select(query.event_columns(link)) for i, link in enumerate(events)}
    names = {link: f"{{{name}}}" for link, name in zip(events, views, strict=True)}
    # Dropping a view uncaches any table that equals it, so these must differ from the user's.
    views = {name: view.withColumn("unused", functions.lit(0)) for name, view in (views | {"rows": rows}).items()}
    joined = rows.sparkSession.sql(
        query.sql("{rows}", names, [POSITION, *plain], dialect_named("spark")), None, **views
    )
    for view in views.values() if is_connect(rows) else ():  # as in `SparkTable`, to keep their checkpoints alive
        joined = joined.join(view.limit(0).select(), how="left_anti")
    return _Reordered(joined.toDF(POSITION, *keep, *(x.name for x in leaves)))


def uploaded(columns: Mapping[str, pl.Series], beside: LargeTable) -> SparkTable:
    """Columns in memory as a table in the session of another."""
    assert isinstance(beside, SparkTable)
    frame = pl.DataFrame({f"c{i}": column for i, column in enumerate(columns.values())}).with_columns(
        cs.unsigned_integer().cast(pl.Int64),
        (cs.enum() | cs.categorical()).cast(pl.String),
        cs.datetime().dt.cast_time_unit("us"),
    )
    return SparkTable(create(beside.session, frame).toDF(*columns))
