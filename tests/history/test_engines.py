"""Every engine gives what a brute-force reference does, with ties, missing keys, empty histories and clock changes."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.databases import DuckDB
from support.engines import in_database
from support.large import collected, on_spark

import featwright as fw
from featwright.history import index, streaming


@pytest.mark.parametrize("seed", range(4))
def test_in_memory(world_of, seed, monkeypatch):
    monkeypatch.setattr(index, "_BLOCK_EVENTS", 10**seed)
    world = world_of(seed)
    recipe = world.recipe()
    world.check(recipe.fit_transform(world.rows))
    world.check(pl.from_pandas(recipe.transform(world.rows.to_pandas(), related={"log": world.events.to_pandas()})))


@pytest.mark.parametrize("seed", range(2))
def test_one_row(world_of, seed):
    world = world_of(seed)
    recipe, rows = world.recipe().fit(world.rows), world.rows.to_dicts()
    world.check([recipe.transform_row(row) for row in rows])
    for events in (world.events, world.events.to_dicts()):
        world.check([recipe.transform_row(row, related={"log": events}) for row in rows])


@pytest.mark.parametrize("part_values", [10**6, 900])
def test_streamed(world_of, part_values, monkeypatch):
    monkeypatch.setattr(streaming, "PART_VALUES", part_values)
    world = world_of(0)
    recipe = world.recipe(world.events.lazy())
    world.check(recipe.fit_transform(world.rows.lazy()).collect())
    world.check(recipe.transform(world.rows.lazy(), related={"log": world.events}).collect())
    world.check(recipe.transform(world.rows))


def check_sql(world, database, **options):
    database.load(world.rows, "t")
    database.load(world.events, "raw log")
    database.load(world.tables["items"], "items")
    sql = world.recipe().fit(world.rows).to_sql("t", database.dialect, related={"log": "raw log"}, **options)
    world.check(database.rows(sql))


@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
@pytest.mark.parametrize("types", [None, "training"])
def test_sql(world_of, database, types):
    check_sql(world_of(1 + bool(types)), database, types=types)


# Spark is slow to plan these queries, so it gets one shape as exported SQL, and another as a frame.
@pytest.mark.parametrize("database", ["spark"], indirect=True)
@pytest.mark.parametrize("world_of", [("numbers", (), 3)], indirect=True)
def test_spark_sql(world_of, database):
    check_sql(world_of(1), database, types="training")


@pytest.mark.parametrize("world_of", [("zoned", ("user",), 2)], indirect=True)
def test_spark(world_of, spark):
    world = world_of(2)
    recipe = world.recipe(on_spark(spark, world.events))
    world.check(collected(recipe.fit_transform(on_spark(spark, world.rows))))


def test_spark_fits_later_steps_and_serves_rows_in_memory(spark):
    events = pl.DataFrame({"user": [1, 1, 2, 3], "amount": [1.0, 2.0, 5.0, 9.0]})
    rows = pl.DataFrame({"user": [3, 4, 1, 2]})
    recipe = fw.Recipe([fw.Aggregate("log"), fw.Impute()], related=[fw.Related("log", events, "user")])
    expected = recipe.fit_transform(rows)
    assert_frame_equal(collected(recipe.fit_transform(on_spark(spark, rows))), expected, check_dtypes=False)
    assert_frame_equal(recipe.transform(rows, related={"log": on_spark(spark, events)}), expected)


def test_a_saved_recipe_gives_the_same_and_holds_no_events(world_of, tmp_path):
    world = world_of(3)
    world.recipe().fit(world.rows).save(path := tmp_path / "recipe.json")
    loaded = fw.load(path)
    world.check(loaded.transform(world.rows, related=world.tables))
    world.check(loaded.with_related(world.tables).fit_transform(world.rows))
    assert "blue" not in path.read_text()
    with pytest.raises(fw.DataError, match="related table 'log' is needed"):
        loaded.transform(world.rows)


def test_shuffling_the_events_changes_no_bit(world_of):
    world = world_of(4)
    recipe = world.recipe()
    expected = recipe.fit_transform(world.rows)
    for seed in range(3):
        shuffled = world.events.sample(fraction=1, shuffle=True, seed=seed)
        assert_frame_equal(recipe.transform(world.rows, related={"log": shuffled}), expected, check_exact=True)


def test_changing_or_removing_what_a_row_could_not_know_changes_no_bit(world_of):
    world = world_of(5)
    recipe, events = world.recipe(), world.raw_events.to_dicts()
    expected = recipe.fit_transform(world.rows)
    for i, row in enumerate(world.raw_rows.head(8).to_dicts()):
        known = pl.Series([world.is_known(e, row) and all(e[k] == row[k] for k in world.keys) for e in events])
        changed = world.events.with_columns(
            amount=pl.when(known).then("amount").otherwise(1e200), kind=pl.when(known).then("kind").otherwise(None)
        )
        for table in (world.events.filter(known), changed):
            assert_frame_equal(recipe.transform(world.rows[i], related={"log": table}), expected[i], check_exact=True)


def test_a_joined_category_is_respelt_as_any_other_input_is():
    database, colours = DuckDB(), pl.DataFrame({"id": [1, 2, 3, 4], "colour": ["Red", "Red", "Blue", "Blue"]})
    recipe = fw.Recipe([fw.Join("t2"), fw.OneHot("t2_colour")], related=[fw.Related("t2", colours, "id")])
    recipe = recipe.fit(rows := colours.select("id")).with_related({"t2": colours.with_columns(colour=pl.lit(" RED"))})
    database.load(colours.with_columns(colour=pl.lit(" RED")), "t2")
    assert [row["t2_colour_Red"] for row in in_database(database, recipe, rows)] == [1] * 4
