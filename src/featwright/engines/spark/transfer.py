"""Moving small tables between Polars and Spark, through Arrow."""

from __future__ import annotations

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from featwright.engines.spark.versions import version_of

_ROWS_PER_ARRAY = 100_000


def to_arrow(table: pl.DataFrame) -> pa.Table:
    return table.to_arrow(compat_level=pl.CompatLevel.oldest())


def fetch(frame: DataFrame) -> pl.DataFrame:
    if version_of(frame.sparkSession) >= (4, 0):
        return pl.DataFrame(frame.toArrow())
    batches = frame._collect_as_arrow()  # type: ignore[operator]
    return pl.DataFrame(pa.Table.from_batches(batches, None if batches else to_arrow_schema(frame.schema)))


def create(session: SparkSession, table: pl.DataFrame) -> DataFrame:
    rows = to_arrow(table)
    # Spark 3.5 knows no large lists, and takes no Arrow table.
    fields = [f.with_type(pa.list_(f.type.value_type)) if pa.types.is_large_list(f.type) else f for f in rows.schema]
    schema = from_arrow_schema(pa.schema(fields), prefer_timestamp_ntz=True)
    return session.createDataFrame(table.rows() if version_of(session) < (4, 0) else rows, schema)


def upload(session: SparkSession, table: pl.DataFrame) -> DataFrame:
    """The table travels as a few rows of arrays, as Spark's planner walks a local table's rows again for each join."""
    packed = pl.concat(part.select(pl.all().implode()) for part in table.iter_slices(_ROWS_PER_ARRAY))
    return create(session, packed).selectExpr("inline(arrays_zip(*))")
