"""`explain --python` prints a recipe that runs, and gives the same features."""

import datetime as dt
import runpy

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featwright as fw
from featwright.cli import main
from featwright.steps.base import CUSTOM_STEPS


@pytest.fixture
def as_python(tmp_path, capsys):
    def run(fitted, **names):
        fitted.save(tmp_path / "recipe.json")
        assert main(["explain", str(tmp_path / "recipe.json"), "--python"]) == 0
        code = capsys.readouterr().out
        (tmp_path / "made.py").write_text(code, encoding="utf-8")
        return code, lambda: runpy.run_path(str(tmp_path / "made.py"), names)["recipe"]

    return run


@pytest.mark.parametrize("model", ["trees", "linear"])
def test_discovered_features(ferry, as_python, model):
    table = fw.read(ferry[0]).drop_nulls("no_show")
    auto = fw.AutoFeatures(model, effort="quick", seed=3)
    expected = auto.fit_transform(table, "no_show")
    recipe = as_python(auto)[1]()
    assert_frame_equal(recipe.fit_transform(table, "no_show"), expected)
    assert_frame_equal(recipe.transform(table), auto.transform(table))


def test_selectors_settings_and_odd_values(as_python):
    odd = "it's \"x\"\n'''\\\x1b"
    table = pl.DataFrame(
        {
            odd: ["a", odd, None, "a"] * 5,
            "size": np.arange(20.0),
            "when": [dt.date(2020, 1, day) for day in range(1, 21)],
            "person": list(range(10)) * 2,
            "y": [0, 1, 1, 0, 1] * 4,
        }
    )
    steps = [
        fw.Recode(odd, {odd: "odd", "a": "plain"}),
        fw.TargetEncode(odd, smoothing=np.float64(2)),
        fw.DateDiff("when", dt.date(2019, 12, 31)),
        fw.Bin("size", edges=np.array([3.5, 7.0]), suffix="_bin"),
        fw.Scale(fw.numeric() - fw.matches("_bin$") & ~fw.named("person") | ["size"], "minmax"),
    ]
    recipe = fw.Recipe(steps, group="person", folds=2, seed=7)
    expected = recipe.fit_transform(table, "y")
    code, made = as_python(recipe)
    assert "\x1b" not in code
    assert_frame_equal(made().fit_transform(table, "y"), expected)


def test_a_users_own_step_is_named_even_where_it_isnt_defined(as_python):
    class Shift(fw.ColumnStep):
        by: float = 0

        def learn(self, x, table):
            return fw.Output(x + self.by, "Shifted.")

    del CUSTOM_STEPS["Shift"]
    code, made = as_python(fw.Recipe([Shift(fw.numeric(), 2)]).fit({"x": [1]}), Shift=Shift)
    assert "# Import or define your own step 'Shift' here." in code
    assert made().fit_transform({"x": [5]})["x"].to_list() == [7]
