"""A database's own types and settings don't change what a query reads."""

import datetime as dt

import polars as pl
import pytest
from support import databases
from support.engines import assert_rows_equal, in_database

import featwright as fw


def test_postgres_domains_money_and_date_style(postgres):
    day = dt.date(2020, 3, 4)
    table = pl.DataFrame({"day": [day], "key": ["2020-03-04"], "price": [1234.5], "label": ["1234.5"]})
    steps = [fw.DateParts("day", "month"), fw.Drop("day"), fw.IsIn("key", ["2020-03-04"]), fw.IsIn("label", ["1234.5"])]
    recipe = fw.Recipe([*steps, fw.Derive({"double": "price * 2"})]).fit(table)
    with postgres.transaction(force_rollback=True):
        postgres.execute(
            "SET LOCAL DateStyle = 'SQL, DMY'; CREATE DOMAIN a_day AS date; CREATE TABLE odd AS SELECT"
            " '2020-03-04'::a_day AS day, '2020-03-04'::a_day AS key, 1234.5::money AS price, 1234.5::money AS label"
        )
        rows = databases.Postgres(postgres).rows(recipe.to_sql("odd", "postgres"))
    assert_rows_equal(rows, recipe.transform(table).to_dicts())


@pytest.mark.parametrize("types", [None, "training"])
def test_duckdb_tells_letter_case_apart_in_a_nocase_column(types):
    table, duckdb = pl.DataFrame({"key": ["a", "a", "A", "A", "A"]}), databases.DuckDB()
    duckdb.load(table, "given_rows")
    duckdb.rows("CREATE TABLE t (key VARCHAR COLLATE NOCASE); INSERT INTO t FROM given_rows")
    query = fw.CountEncode("key").fit(table).to_sql("t", types=types)
    assert [row["key"] for row in duckdb.rows(query)] == [2, 2, 3, 3, 3]


def test_an_amount_in_a_column_of_integers_that_passes_through(database):
    recipe, table = fw.Keep("n").fit({"n": [1, 2]}), pl.DataFrame({"n": ["$8,500", "9,007,199,254,740,993", "x"]})
    rows = in_database(database, recipe, table, types={"n": "text"} if database.dialect == "spark" else None)
    assert [row["n"] for row in rows] == [8500, 9_007_199_254_740_993, None]
