"""The SQL engine: expressions compiled to one SELECT, for DuckDB, PostgreSQL or Spark."""

from featwright.engines.sql.compiler import SourceColumn, SqlExpr, select
from featwright.engines.sql.export import Script, StoredTypes, export

__all__ = ["Script", "SourceColumn", "SqlExpr", "StoredTypes", "export", "select"]
