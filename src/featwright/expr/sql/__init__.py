"""Each operator in SQL, for DuckDB, PostgreSQL and Spark."""
