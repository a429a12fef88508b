"""Recipes and runs of every format's version open whole. Each was saved by the release that wrote that format."""

import dataclasses

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import FIXTURES, databases

import featwright as fw
from featwright.models.ensemble import Blend

pytestmark = pytest.mark.filterwarnings("ignore::featwright.errors.FeatwrightWarning")


def saved(pattern):
    return [
        pytest.param(path, id=f"{path.parent.name}-{path.stem}")
        for path in sorted(match.parent if match.name == "run.json" else match for match in FIXTURES.glob(pattern))
    ]


every_recipe = pytest.mark.parametrize("path", saved("format-*/*.json"))
every_run = pytest.mark.parametrize("path", saved("format-*/*/run.json"))


def rows_for(path, name="new.csv"):
    return path.with_name(f"continental-{name}" if path.name == "continental" else name)


def as_text(path):
    return pl.read_csv(rows_for(path), separator=";" if path.name == "continental" else ",", infer_schema=False)


def assert_as_saved(made, path):
    expected = pl.read_csv(path.with_suffix(".expected.csv"), infer_schema=False)
    made = made.with_columns(pl.selectors.boolean().cast(pl.String), pl.selectors.numeric().cast(pl.Float64))
    assert made.columns == expected.columns
    assert_frame_equal(made, expected.cast(made.schema), rel_tol=1e-6 if path.is_dir() else 1e-9)


def from_duckdb(query, rows):
    database = databases.DuckDB()
    database.load(rows)
    return pl.DataFrame(database.rows(query), infer_schema_length=None)


@every_recipe
def test_a_recipe_gives_the_features_that_it_gave(path, tmp_path):
    recipe, rows = fw.load(path), pl.read_csv(rows_for(path), schema_overrides={"id": pl.String})
    assert_as_saved(recipe.transform(rows), path)
    assert_as_saved(pl.DataFrame(map(recipe.transform_row, rows.to_dicts()), infer_schema_length=None), path)
    assert_as_saved(from_duckdb(recipe.to_sql("t"), rows), path)
    recipe.save(tmp_path / "again.json")
    assert_as_saved(fw.load(tmp_path / "again.json").transform(rows), path)


@every_recipe
def test_a_recipe_is_explained_and_refitted(path, command):
    recipe, table = fw.load(path), pl.read_csv(rows_for(path, "train.csv"), schema_overrides={"id": pl.String})
    names = recipe.describe()["feature"].to_list()
    code, explained, _ = command("explain", path, "--full")
    assert code == 0
    assert all(name in explained for name in names)
    assert "fw.Recipe(" in command("explain", path, "--python")[1]
    assert recipe.fit_transform(table.drop("late", "grade", "cost"), table["cost"]).columns == names


@every_run
def test_a_run_gives_the_predictions_that_it_gave(path, tmp_path):
    run = fw.load(path)
    proba, target = bool(run.labels), run.metrics["target"]
    assert_as_saved(made := run.predictions(rows_for(path), proba=proba), path)
    assert_as_saved(run.predictions(as_text(path), proba=proba), path)
    by_row = [run.predict_row(row) for row in as_text(path).to_dicts()]
    assert by_row == (made[target].to_list() if proba else pytest.approx(made[target].to_list(), rel=1e-6))
    assert run.predictions(rows_for(path), reasons=1)["reason_1"].count() > 0
    assert not any(column["unreadable"] for column in run.drift(rows_for(path)).columns())
    run.save(tmp_path)
    again = fw.load(tmp_path)
    assert_as_saved(again.predictions(rows_for(path), proba=proba), path)
    assert (again.summary(), again.metrics) == (run.summary(), run.metrics)


@every_run
def test_a_run_as_sql(path):
    run = fw.load(path)
    if run.ensemble.members[-1].family == "knn":  # which SQL can't run
        blend = Blend(run.ensemble.blend.weights[:-1], run.ensemble.blend.intercept)
        run.ensemble = dataclasses.replace(run.ensemble, members=run.ensemble.members[:-1], blend=blend)
    proba, rows = bool(run.labels), fw.read(rows_for(path))
    made = from_duckdb(run.to_sql("t", proba=proba), rows)
    assert_frame_equal(made, run.predictions(rows_for(path), proba=proba), rel_tol=1e-5, check_dtypes=False)


@every_run
def test_a_run_describes_itself(path, command):
    run = fw.load(path)
    metric, target = run.metrics["metric"], run.metrics["target"]
    assert target in run.summary()
    assert run.leaderboard.filter("chosen")[metric].count() == 1
    assert run.report.scores.filter(metric=metric)["score"].item() == run.score[metric]
    assert run.report.features["name"][0] in run.report.to_html()
    assert run.out_of_fold["row"].count() > 0
    code, explained, _ = command("explain", path, "--full")
    assert code == 0
    assert all(name in explained for recipe in run.recipes.values() for name in recipe.describe()["feature"])


@pytest.mark.parametrize("path", saved("format-*/discovered/run.json") + saved("format-*/continental/run.json"))
def test_a_run_lends_its_recipe_to_training(path):
    old = fw.load(path)
    table, target = fw.read(rows_for(path, "train.csv")).drop("late", "grade", strict=False), old.metrics["target"]
    new = fw.train(table, target, recipe=path, discover=False, models="linear", effort="quick", validation=0.3)
    assert new.score["r2"] > 0.6
    assert len(new.predict(rows_for(path))) == 12
