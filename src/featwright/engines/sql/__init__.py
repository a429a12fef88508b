"""The SQL engine: expressions compiled to one SELECT, for DuckDB, PostgreSQL or Spark."""

from featwright.engines.sql.compiler import Query, Source, select
from featwright.engines.sql.export import Script, to_sql
from featwright.expr.sql.dialects import ExportError

__all__ = ["ExportError", "Query", "Script", "Source", "select", "to_sql"]
