"""A run as SQL predicts what the run does."""

import dataclasses
import functools
import math

import numpy as np
import polars as pl
import pytest
from support import databases
from support.engines import same
from support.training import quick, table

import featwright as fw
from featwright.cli import main
from featwright.models.ensemble import Blend, Decision, Ensemble

pytestmark = pytest.mark.filterwarnings("ignore::featwright.errors.FeatwrightWarning")

SMALL = {"lightgbm": {"rounds": [35]}, "xgboost": {"rounds": [12]}, "forest": {"n_estimators": [3]}}


def rows(task, count=300, seed=0):
    """One feature has missing values and one has none. Values repeat, so that rows lie on a tree's thresholds."""
    made = table(task.replace("skewed", "regression"), count, seed).with_columns(
        pl.when(pl.row_index() % 7 > 0).then(pl.col("x").round(1)).alias("x"), near=(pl.col("x") * 3).round() / 10
    )
    return made.with_columns((pl.col("y") / 2).exp()) if task == "skewed" else made


def new_rows(task):
    strange = {
        "row_id": range(6),
        "x": [math.nan, math.inf, 1e300, -1e300, 1e-300, 0.0],
        "colour": ["RED ", "O'Brien", None, "", "green", "red"],
        "near": [None, -1e300, 0.0, 5e-324, None, 1e39],
    }
    return pl.concat([rows(task, 60, seed=1).drop("y"), pl.DataFrame(strange)])


@functools.cache
def trained(task, model):
    return quick(rows(task), models=[model], grid={model: SMALL[model]} if model in SMALL else None)


def blend_of(task, models, blend, decision=Decision()):  # noqa: B008
    runs = [trained(task, model) for model in models]
    members = [member for run in runs for member in run.ensemble.members]
    assert [member.family for member in members] == models
    recipes = {kind: recipe for run in runs for kind, recipe in run.recipes.items()}
    ensemble = Ensemble(members, blend, decision, runs[0].ensemble.floor)
    return dataclasses.replace(runs[0], recipes=recipes, ensemble=ensemble)


def assert_predicts_alike(database, run, new, tolerance=1e-9):
    database.load(new)
    proba = bool(run.labels)
    got, expected = (
        database.rows(run.to_sql("t", database.dialect, proba=proba)),
        run.predictions(new, proba=proba),
    )
    assert [list(row) for row in got] == [expected.columns] * len(new)
    assert expected["y"].to_list() == run.predict(new).to_list()
    for a, b in zip(got, expected.to_dicts(), strict=True):
        assert all(same(a[name], b[name], tolerance) for name in a), (a, b)
    assert expected["y"].n_unique() > 1


@pytest.mark.parametrize(
    ("task", "models", "blend", "decision"),
    [
        ("binary", ["lightgbm", "linear", "forest"], Blend([0.5, 0.3, 0.2]), Decision(0.7, 0)),
        ("multiclass", ["linear", "lightgbm", "tree"], Blend([0.7, 0.6, 0.1], [0.1, 0, -0.2]), Decision()),
        ("skewed", ["lightgbm", "linear", "mlp", "baseline"], Blend([0.6, 0.3, 0.2, 0.1], [-0.4]), Decision()),
    ],
    ids=["a vote with a threshold", "a stack of three classes", "a stack on the log scale"],
)
def test_blends(database, task, models, blend, decision):
    run = blend_of(task, models, blend, decision)
    if task == "skewed":
        assert any(member.scale.shift for member in run.ensemble.members)
    assert_predicts_alike(database, run, new_rows(task))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_xgboost_to_its_own_32_bits(database, task):
    assert_predicts_alike(database, trained(task, "xgboost"), new_rows(task), tolerance=1e-5)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_offsets_move_the_rows_of_known_keys_alone(database, task, tmp_path):
    plain, new = trained(task, "linear"), new_rows(task)
    sizes = [1.5, -0.5, 0.25] if task == "multiclass" else [1.5]
    formulas = {f"offset_{i}": f"{size} if colour == 'green' else 0" for i, size in enumerate(sizes)}
    offsets = fw.Recipe([fw.Derive(formulas), fw.Impute(list(formulas), "constant", value=0), fw.Keep(list(formulas))])
    dataclasses.replace(plain, recipes={**plain.recipes, "offsets": offsets.fit(rows(task))}).save(tmp_path)
    run, green = fw.load(tmp_path), (new["colour"] == "green").fill_null(False).to_numpy()
    before, after = (x.predict_proba(new) if x.labels else x.predict(new).to_numpy() for x in (plain, run))
    assert np.array_equal(after[~green], before[~green])
    green[-6:] = False  # the extreme rows, whose probabilities may be 0
    if task == "regression":
        assert after[green] - before[green] == pytest.approx(1.5)
    else:
        change = np.log(after[green] / before[green])
        assert np.allclose(change[:, 1] - change[:, 0], 1.5 if task == "binary" else -2)
    by_row = [run.predict_row(row) for row in new.to_dicts()]
    assert by_row == pytest.approx(run.predict(new).to_list())
    assert_predicts_alike(database, run, new)


def test_a_model_that_sql_cannot_run_is_named():
    with pytest.raises(fw.FeatwrightError, match=r"SQL can't run .*neighbours.*--portable"):
        blend_of("binary", ["linear", "knn"], Blend([0.5, 0.5])).to_sql("t")


def test_the_command(tmp_path, capsys):
    run, new, duckdb = trained("binary", "lightgbm"), new_rows("binary"), databases.DuckDB()
    run.save(tmp_path / "run")
    duckdb.load(new)

    def sql(*options, saved=tmp_path / "run"):
        code = main(["sql", str(saved), "--table", "t", *options])
        out, err = capsys.readouterr()
        return pl.DataFrame(duckdb.rows(out)) if code == 0 else err

    assert sql("--predict").equals(run.predictions(new))
    assert np.allclose(sql("--predict", "--proba")["y_no", "y_yes"], run.predict_proba(new), rtol=1e-9, atol=0)
    assert sql("--predict", "--no-id", "--keep", "colour").columns == ["colour", "y"]
    assert sql().columns == run.recipe.transform(new).columns
    assert "has no model" in sql("--predict", saved=tmp_path / "run" / "recipe.json")
    assert "goes with --predict" in sql("--proba")
    assert "is an input" in sql("--out", str(tmp_path / "run" / "recipe.json"))


@pytest.mark.parametrize("model", ["linear", "lightgbm", "xgboost"])
def test_a_log_link_an_exposure_and_an_interval(database, model):
    def with_years(made):
        return made.with_columns(years=(pl.row_index() % 4 + 1) / 2)

    data, grid = with_years(rows("skewed")), {model: SMALL[model]} if model in SMALL else None
    run = quick(data, models=model, grid=grid, metric="tweedie", exposure="years")
    database.load(new := with_years(new_rows("skewed")))
    got, expected = database.rows(run.to_sql("t", database.dialect, interval=0.9)), run.predictions(new, interval=0.9)
    assert pl.DataFrame(got).sort("row_id", "y").to_numpy() == pytest.approx(
        expected.sort("row_id", "y").to_numpy(), 1e-4
    )
