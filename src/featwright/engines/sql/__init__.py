"""The SQL engine: expressions compiled to one SELECT, for DuckDB, PostgreSQL or Spark."""

from featwright.engines.sql.compiler import Query, Source, Written, select
from featwright.engines.sql.export import Script, StoredTypes, export, to_sql

SqlExpr = Written

__all__ = ["Query", "Script", "Source", "SqlExpr", "StoredTypes", "Written", "export", "select", "to_sql"]
