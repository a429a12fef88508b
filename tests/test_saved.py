"""Saved recipes and runs: those of every format open, and those of strangers do no harm."""

import json
import os
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import featwright as fw
from featwright.tables import limits
from featwright.tables.documents import FORMAT_VERSIONS
from featwright.tables.reading import input_types

FIXTURES = Path(__file__).parent / "fixtures"
sys.path.append(str(FIXTURES.parent.parent / "fuzz"))
import targets  # noqa: E402


@pytest.mark.parametrize("version", range(1, FORMAT_VERSIONS["recipe"] + 1))
def test_a_recipe_of_each_format_gives_the_output_that_it_gave(version):
    recipe = fw.load(FIXTURES / f"recipe-{version}.json")
    made = recipe.transform(fw.read(FIXTURES / "rows.csv", types=input_types(recipe.plan_)))
    assert_frame_equal(made, pl.read_csv(FIXTURES / f"recipe-{version}.csv"), check_dtypes=False, rel_tol=1e-12)


@pytest.fixture
def edited(tmp_path):
    def load(edit):
        content = json.loads((FIXTURES / "recipe-1.json").read_text())
        edit(content)
        (tmp_path / "recipe.json").write_text(json.dumps(content))
        return fw.load(tmp_path / "recipe.json")

    return load


def chain(operator, options=(), arguments=1):
    """An output that applies the operator to its own result, sixty times."""

    def edit(content):
        nodes = content["nodes"]
        last = next(i for i, node in enumerate(nodes) if node.get("input") == "port")
        for _ in range(60):
            nodes.append({"op": operator, "args": [last] * arguments, "options": list(options)})
            last = len(nodes) - 1
        nodes.append({"feature": "long", "args": [last], "step": "Derive", "sentence": "", "learnt": {}})
        content["outputs"].append(last + 1)

    return edit


def first(content, key):
    return next(node for node in content["nodes"] if key in node)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (chain("concat", arguments=2), "100,000 times as long"),
        (chain("replace", [".", "xx"]), "100,000 times as long"),
        (chain("__import__", ["os"]), "no function"),
        (chain("matches", [r"(a+)+\1"]), "not valid"),
        (lambda c: first(c, "op").update(args=[len(c["nodes"]) - 1]), "is missing"),
        (lambda c: first(c, "input").update(zone="../../secret"), "no time zone"),
        (lambda c: first(c, "feature").update(feature="\ud800"), "surrogates"),
        (lambda c: first(c, "const").update(const=float("nan")), "NaN is no number"),
        (lambda c: (keys := c["tables"][0]["keys"][0]["data"]).__setitem__(0, keys[1]), "repeats a key"),
        (lambda c: c["steps"][0].update(step="print('x'); Drop"), "is no step"),
    ],
)
def test_an_edited_recipe_is_refused(edited, edit, message):
    with pytest.raises(fw.FileError, match=f"is damaged.*{message}"):
        edited(edit)


def test_a_recipe_names_no_file_outside_the_working_folder(edited, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def pruning(path):
        return edited(lambda c: c["steps"].append({"step": "Prune", "arguments": {"against": path}})).steps[-1]

    assert pruning("later.csv").against == "later.csv"
    for path in ("../secret.csv", str(tmp_path / "secret.csv"), "~/secret.csv", "-"):
        assert "not saved" in pruning(path).against
        (tmp_path / "steps.toml").write_text(f"[[steps]]\nstep = 'Prune'\nmethod = 'shift'\nagainst = '{path}'")
        with pytest.raises(fw.ParameterError, match="in the working folder"):
            fw.load(tmp_path / "steps.toml")


@pytest.mark.parametrize(("name", "limit"), [("r.json", limits.SAVED_BYTES), ("r.toml", limits.TOML_BYTES)])
def test_an_endless_or_huge_recipe_is_refused_unread(tmp_path, name, limit):
    os.mkfifo(path := tmp_path / name)
    with pytest.raises(fw.FileError, match="not a plain file"):
        fw.load(path)
    path.unlink()
    path.touch()
    os.truncate(path, limit + 1)
    with pytest.raises(fw.FileError, match=f"the limit is {limit:,}"):
        fw.load(path)


@pytest.mark.parametrize(("name", "start"), [("r.json", ""), ("r.toml", "steps = ")])
def test_a_deeply_nested_recipe(tmp_path, name, start):
    (tmp_path / name).write_text(start + "[" * 100_000)
    with pytest.raises(fw.FileError, match="recursion"):
        fw.load(tmp_path / name)


def derived(formula):
    return fw.Derive({"made": formula}).fit_transform(pl.DataFrame({"x": [1.0], "t": ["a"]}))["made"][0]


def test_formulas_up_to_the_limits():
    assert derived(" + ".join(["x"] * 2_000)) == 2_000
    assert derived("abs(" * 149 + "x" + ")" * 149) == 1
    assert derived("(0 < " * 100 + "x" + " < 2)" * 100) is True  # each level is wanted twice


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (" + ".join(["x"] * 2_001), "2,000 terms"),
        ("abs(" * 151 + "x" + ")" * 151, "150 levels"),
        ("-" * 100_000 + "x", "150 levels"),
        ("x" + " " * 200_000, "200,000 characters"),
        ("'" + "\\'" * 90_000, "never closed"),
        ("replace(" * 10 + "t" + ", '.', 'aaaaaaaaaa')" * 10, "times as long"),
    ],
    ids=lambda value: value[:20],
)
def test_formulas_beyond_the_limits(formula, message):
    with pytest.raises(fw.ParameterError, match=message):
        derived(formula)


@pytest.mark.parametrize("target", targets.SEEDS, ids=lambda target: target.__name__)
@settings(max_examples=settings().max_examples // 5)
@given(data=st.data())
def test_the_fuzzers_targets_on_their_seeds_with_a_few_bytes_changed(target, data):
    seed = data.draw(st.sampled_from(targets.SEEDS[target]))
    cut = data.draw(st.integers(0, len(seed)))
    target(seed[:cut] + data.draw(st.binary(max_size=4)) + seed[cut:])
