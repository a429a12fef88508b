"""Exported SQL as users meet it: names, values, options, refusals and the command."""

import decimal

import polars as pl
import pytest
from support import databases
from support.engines import assert_rows_equal, in_database

import featwright as fw
from featwright.cli import main

ODD = [
    "O'Brien",
    "back\\slash\\",
    'x"; DROP TABLE t; --',
    "`",
    "a\r\nb",
    "%s %(a)s {0} :a ?",
    "/* é 😀",
    "'); --",
    " END",
]
LEVELS = pl.DataFrame({"id": range(60), "key": [f"k{i % 40}" for i in range(60)], "x": [i / 7 for i in range(60)]})


def test_names_and_values_stay_text(database):
    values = [*ODD, "${env:HOME}", "$$", "\u2028\x01", "\\u0041", *(f"{word}{i}" for word in ODD for i in range(2))]
    table = pl.DataFrame({name: values[i:] + values[:i] for i, name in enumerate([*ODD, "select", "key0", "step_1"])})
    table = pl.concat([table, table[:3]])
    steps = [
        fw.CountEncode(table.columns, suffix=" count", min_count=1),
        fw.Recode(ODD[0], {value: value[::-1] for value in values}),
        fw.Recode(ODD[1], {value: value * 2 for value in values[:13]}),
        fw.IsIn(ODD[2], values[::2]),
        fw.Impute(ODD[3], "constant", value=ODD[2]),
    ]
    in_database(database, fw.Recipe(steps).fit(table), pl.concat([table, table.clear(1)]))


@pytest.mark.parametrize("name", ['x"; DROP TABLE t; --', "read_1", "Lookup_1"])
def test_any_name_may_be_the_tables(database, name):
    if database.dialect == "spark":
        name = name.replace(";", "").replace(" ", "")
    recipe = fw.CountEncode("key", min_count=1).fit(LEVELS)
    database.load(LEVELS, name)
    assert_rows_equal(database.rows(recipe.to_sql(name, database.dialect)), recipe.transform(LEVELS).to_dicts())


def test_a_dot_parts_the_schema_from_the_table_unless_given_in_a_list():
    duckdb, recipe = databases.DuckDB(), fw.Keep("id").fit(LEVELS)
    duckdb.load(LEVELS[:1], "t")
    duckdb.load(LEVELS[:2], "main.t")
    assert [len(duckdb.rows(recipe.to_sql(table))) for table in ("main.t", ["main.t"])] == [1, 2]


def test_long_names_stay_apart_in_postgres(postgres):
    stem = "é" * 31
    table = pl.DataFrame({f"{stem} long": ["a", "b"]})
    recipe, database = fw.OneHot(table.columns).fit(table), databases.Postgres(postgres)
    with pytest.warns(fw.FeatwrightWarning, match="63 bytes"):
        recipe.to_sql("t", "postgres")
    assert [list(row.values()) for row in in_database(database, recipe, table)] == [[1, 0], [0, 1]]
    with pytest.raises(fw.FeatwrightError, match="can't tell the columns"):
        fw.Scale().fit({f"{stem} 1": [1], f"{stem} 2": [2]}).to_sql("t", "postgres")


def test_names_that_differ_only_in_case(postgres):
    table = pl.DataFrame({"x": [1.0, 2.0], "X": [10.0, 30.0]})
    recipe = fw.Recipe([fw.Derive({"difference": "X - x"}), fw.Keep("difference")]).fit(table)
    in_database(databases.Postgres(postgres), recipe, table)
    with pytest.raises(fw.FeatwrightError, match="DuckDB can't tell the columns 'X' and 'x' apart"):
        recipe.to_sql("t")
    duckdb = databases.DuckDB()
    duckdb.load(table.rename({"X": "big"}))
    assert duckdb.rows(recipe.to_sql("t", columns={"X": "big"})) == [{"difference": 9}, {"difference": 28}]


def test_long_ids_keep_every_digit_and_later_fractions_stay(database):
    ids = [2**60 + i for i in range(20)]
    train = pl.DataFrame({"id": ids, "size": range(20), "y": range(20)})
    recipe = fw.Recipe([fw.GroupStat("y", "mean", by="id", name="of_id", min_count=1), fw.Drop("y")]).fit(train)
    rows = in_database(database, recipe, train.with_columns(pl.col("size") / 2))
    assert [(row["id"], row["of_id"]) for row in rows] == list(zip(ids, range(20), strict=True))
    as_text = in_database(database, recipe, train.cast(pl.String), types={"id": "text", "size": "text"})
    assert [row["id"] for row in as_text] == list(map(decimal.Decimal, ids))


def test_large_lookups_in_tables_of_their_own(database):
    recipe = fw.Recipe(
        [fw.GroupStat("x", "mean", by=["key", "id"], min_count=1), fw.CountEncode("key", min_count=1)]
    ).fit(LEVELS)
    script = recipe.to_sql("t", database.dialect, tables_over=50, keep="id")
    assert len(script.setup) == 1
    assert script == f"{script.setup[0]};\n\n{script.query}"
    assert len(script.query) < len(recipe.to_sql("t", database.dialect, keep="id")) - 1000
    database.load(LEVELS)
    for statement in script.setup * 2:  # a second run does no harm
        database.rows(statement)
    rows = sorted(database.rows(script.query), key=lambda row: row["id"])
    assert_rows_equal(rows, recipe.transform(LEVELS).to_dicts())


def test_lookups_with_the_same_keys_share_a_join(database):
    recipe = fw.Recipe([fw.GroupStat("x", how, by="key", min_count=1) for how in ("min", "max")]).fit(LEVELS)
    assert recipe.to_sql("t", database.dialect).count("JOIN") == 2  # the other is for the key's spellings
    in_database(database, recipe, LEVELS)


def test_a_float_key_from_a_date_in_text(database):
    """Joined as a float, it would keep Spark's planner busy until the memory ran out."""
    table = pl.DataFrame({"day": [None, *(f"{1 + i % 20}/12/1969 12:00" for i in range(30)), "1/1/1970"]})
    steps = [fw.Derive({"days": "seconds(date(day, 'dmy')) / 86400"}), fw.CountEncode("days", min_count=1)]
    in_database(database, fw.Recipe(steps).fit(table), table)


def test_nulls_among_several_keys_and_the_order_of_rows(database):
    train = pl.DataFrame({"a": [None, "", "x", "y", "z"] * 6, "b": [None, 0, 1, 2, 3, 4] * 5, "x": range(30)})
    table = pl.concat([train, train.with_columns(pl.col("b") + 3)]).sample(3000, with_replacement=True, seed=0)
    in_database(database, fw.GroupStat("x", "mean", by=["a", "b"], min_count=1).fit(train), table, types="training")


def test_short_lookups_with_null_keys_several_keys_or_no_values(database):
    table = pl.DataFrame({"a": [None, "x", "y"] * 4, "b": [None, 1] * 6, "x": range(12), "empty": [None] * 12})
    table = table.cast({"empty": pl.Float64})
    steps = [fw.GroupStat(x, "mean", by=by) for x, by in [("x", "a"), ("x", ["a", "b"]), ("empty", "a")]]
    recipe = fw.Recipe(steps).fit(table)
    in_database(database, recipe, pl.concat([table, table.with_columns(pl.col("b") + 1)]))


def test_a_wide_recipe_and_a_long_sum(database):
    table = pl.DataFrame(
        {f"x{i}": [i / 3, -1.0, None, 1e200] for i in range(400 if database.dialect != "spark" else 60)}
    )
    recipe = fw.Recipe([fw.Impute(fw.numeric(), "median"), fw.RowStat(fw.numeric(), "sum")]).fit(table)
    in_database(database, recipe, table)


def test_spark_without_ansi_mode(spark):
    table = pl.DataFrame({"s": ["1", "x", "2020-02-30", "2020-02-03"], "x": [0.0, 1e300, -1.0, None]})
    formulas = {"a": "number(s) / x", "b": "int(x)", "c": "text(date(s))", "d": "hash(s, x, 0, 99)", "e": "text(x)"}
    spark.conf.set("spark.sql.ansi.enabled", "false")
    try:
        in_database(databases.Spark(spark), fw.Derive(formulas).fit(table), table)
    finally:
        spark.conf.unset("spark.sql.ansi.enabled")


@pytest.mark.parametrize(
    ("dialect", "formula", "message"),
    [
        ("postgres", "extract(key, '(?:(k)|1)+')", "inside a repeat"),
        ("spark", "extract(key, '(?:k*)*1')", "can be empty"),
        ("postgres", "matches(key, 'k{300}')", "over 255"),
        ("postgres", "key + '\0'", "NUL"),
        pytest.param("postgres", f"extract(key, '{'(?:k|k1)?' * 200}1')", "too many ways", id="ambiguous pattern"),
    ],
)
def test_what_a_dialect_cannot_express_is_refused_by_name(dialect, formula, message):
    recipe = fw.Recipe([fw.Derive({"odd one": formula}), fw.CountEncode("odd one", suffix="_count", min_count=1)]).fit(
        LEVELS
    )
    with pytest.raises(fw.FeatwrightError, match=f"^'odd one' can't be exported to .*{message}"):
        recipe.to_sql("t", dialect)
    in_database(databases.DuckDB(), recipe, LEVELS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dialect": "postgre"}, "Did you mean 'postgres'"),
        ({"table": "shop."}, "table must be a name"),
        ({"table": None}, "table must be a name"),
        ({"table": "${a}", "dialect": "spark"}, "can't have the name"),
        ({"keep": "key"}, "new column of that name"),
        ({"types": {"kye": "text"}}, "Did you mean 'key'"),
        ({"types": {"key": "txt"}}, "Did you mean 'text'"),
        ({"types": "text"}, "types must be"),
        ({"tables_over": -1}, "number of rows"),
        ({"tables_over": 0, "table_prefix": "p" * 50, "dialect": "postgres"}, "too long"),
    ],
)
def test_bad_options(arguments, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        fw.CountEncode("key", min_count=1).fit(LEVELS).to_sql(**{"table": "t"} | arguments)


def test_too_many_columns_for_postgres():
    with pytest.raises(fw.FeatwrightError, match="1,600 columns"):
        fw.HashEncode("key", buckets=2000).fit(LEVELS).to_sql("t", "postgres")


class TestCommand:
    @pytest.fixture
    def saved(self, tmp_path):
        fw.Recipe([fw.Drop("id"), fw.CountEncode("key", min_count=1)]).fit(LEVELS).save(tmp_path / "recipe.json")
        return str(tmp_path / "recipe.json")

    def test_it_prints_or_writes_a_script_that_runs(self, saved, tmp_path, capsysbinary):
        command = ["sql", saved, "--table", "t", "--keep", "id", "--typed", "--column", "key=clé", "--tables-over", "9"]
        assert main(command) == main([*command, "--out", str(tmp_path / "q.sql")]) == 0
        assert capsysbinary.readouterr().out == (tmp_path / "q.sql").read_bytes()
        duckdb = databases.DuckDB()
        duckdb.load(LEVELS.rename({"key": "clé"}))
        rows = duckdb.rows((tmp_path / "q.sql").read_text(encoding="utf-8"))
        assert_rows_equal(
            sorted(rows, key=lambda row: row["id"]), fw.CountEncode("key", min_count=1).fit_transform(LEVELS).to_dicts()
        )

    @pytest.mark.parametrize(
        ("more", "message"),
        [
            (["--dialect", "mysql"], "dialect must be"),
            (["--column", "key"], "--column takes"),
            (["--out"], "is an input"),
        ],
    )
    def test_bad_input_gets_one_line(self, saved, more, message, capsys):
        assert main(["sql", saved, "--table", "t", *more, *[saved] * (more == ["--out"])]) == 1
        out, err = capsys.readouterr()
        assert (out, len(err.splitlines())) == ("", 1)
        assert message in err
        assert fw.load(saved).transform(LEVELS).width == 2
