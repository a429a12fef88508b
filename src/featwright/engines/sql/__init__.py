"""The SQL engine: expressions compiled to one SELECT, for DuckDB, PostgreSQL or Spark."""

from featwright.engines.sql.compiler import SourceColumn, SqlExpr, select
from featwright.engines.sql.export import Script, StoredTypes, export, to_sql

Source, Written = SourceColumn, SqlExpr

__all__ = ["Script", "Source", "SourceColumn", "SqlExpr", "StoredTypes", "Written", "export", "select", "to_sql"]
