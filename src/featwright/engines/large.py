"""Choosing the engine for a table that is not held in memory."""

from __future__ import annotations

import sys
from typing import Any

import polars as pl

from featwright.engines.base import LargeTable

__all__ = ["LargeTable", "as_large", "is_spark"]


def is_spark(table: Any) -> bool:
    """Whether the table is a Spark DataFrame. It doesn't import Spark, which such a table would have loaded."""
    loaded = sys.modules.get("pyspark.sql")
    return loaded is not None and isinstance(table, loaded.DataFrame)


def as_large(table: Any) -> LargeTable | None:
    """Wrap a Polars LazyFrame or a Spark DataFrame in its engine. Any other table gives None."""
    if isinstance(table, pl.LazyFrame):
        from featwright.engines.streaming import Stream

        return Stream(table)
    if is_spark(table):
        from featwright.engines.spark import SparkTable

        return SparkTable(table)
    return None
