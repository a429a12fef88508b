"""The engine for Spark DataFrames. It runs the SQL form, so no row passes through Python."""

from featwright.engines.spark.table import SparkTable

__all__ = ["SparkTable"]
