"""Saved recipes and runs: those of every format open, and those of strangers do no harm."""

import io
import json
import os
import re
import shutil
import sys

import numpy as np
import onnx
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import FIXTURES

import featwright as fw
from featwright.models import FAMILIES, Dataset, Loss, Problem
from featwright.tables import limits

sys.path.append(str(FIXTURES.parent.parent / "fuzz"))
import targets


@pytest.mark.parametrize("version", [1])
def test_a_recipe_of_each_format_gives_the_output_that_it_gave(version):
    recipe = fw.load(FIXTURES / f"recipe-{version}.json")
    made = recipe.transform(fw.read(FIXTURES / "rows.csv", types=recipe.file_types()))
    assert_frame_equal(made, pl.read_csv(FIXTURES / f"recipe-{version}.csv"), check_dtypes=False, rel_tol=1e-12)


@pytest.mark.parametrize("version", [1])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_run_of_each_format_gives_the_predictions_that_it_gave(tmp_path, version, line_end):
    """Also where Git has given its text files the line ends of Windows."""
    for file in (FIXTURES / f"run-{version}").iterdir():
        content = file.read_bytes()
        (tmp_path / file.name).write_bytes(
            content.replace(b"\n", line_end) if file.suffix in (".txt", ".json") else content
        )
    made = fw.load(tmp_path).predictions(FIXTURES / "rows.csv", proba=True)
    expected = pl.read_csv(FIXTURES / f"run-{version}.csv", schema_overrides={"id": pl.String})
    assert_frame_equal(made, expected, rel_tol=1e-6)


def test_a_file_saved_in_another_way_gives_the_same_predictions(tmp_path):
    rows = pl.read_csv(FIXTURES / "rows.csv", infer_schema=False).with_columns(
        port=" " + pl.col("port").str.to_lowercase(),
        size=pl.col("size").str.replace(".", ",", literal=True),
        member=pl.col("member").replace({"true": "Yes", "false": "No"}),
    )
    rows.rename(str.upper).select(pl.nth(range(rows.width)[::-1])).write_csv(tmp_path / "new.csv", separator=";")
    run = fw.load(FIXTURES / "run-1")
    with pytest.warns(fw.FeatwrightWarning, match="another decimal mark"):
        made = run.predictions(tmp_path / "new.csv", proba=True)
    assert_frame_equal(made, run.predictions(FIXTURES / "rows.csv", proba=True))


RUN_FILES = sorted(file.name for file in (FIXTURES / "run-1").iterdir())


OPTIONAL_FILES = ["metrics.json", "out_of_fold.parquet", "report.json"]


def cut_short(folder, name, with_checksum):
    """The saved run, with a third of one file."""
    targets.forged(folder, name, lambda content: content[: len(content) // 3])
    if not with_checksum and name != "run.json":
        shutil.copy(FIXTURES / "run-1" / "run.json", folder)
    return folder


@pytest.mark.parametrize("with_checksum", [False, True])
@pytest.mark.parametrize("name", [name for name in RUN_FILES if name not in OPTIONAL_FILES])
def test_a_required_file_that_is_cut_short_or_endless_is_named(tmp_path, name, with_checksum):
    with pytest.raises(fw.FileError, match=f"{name} (is damaged|has changed)"):
        fw.load(cut_short(tmp_path, name, with_checksum))
    (tmp_path / name).unlink()
    with pytest.raises(fw.FileError, match=f"{name} is missing|it has no {name}"):
        fw.load(tmp_path)
    os.mkfifo(tmp_path / name)
    with pytest.raises(fw.FileError, match=f"{name} is not a plain file"):
        fw.load(tmp_path)


@pytest.mark.parametrize("with_checksum", [False, True])
@pytest.mark.parametrize("name", OPTIONAL_FILES)
def test_an_optional_file_that_is_cut_short_is_named_and_blocks_nothing(tmp_path, name, with_checksum):
    with pytest.warns(fw.FeatwrightWarning, match=f"{name} (is damaged|has changed).*predicts without it"):
        run = fw.load(cut_short(tmp_path, name, with_checksum))
    assert run.predict(FIXTURES / "rows.csv").to_list() == pl.read_csv(FIXTURES / "run-1.csv")["late"].to_list()


def test_a_run_without_its_optional_files(tmp_path):
    shutil.copytree(FIXTURES / "run-1", tmp_path / "run", ignore=lambda *_: OPTIONAL_FILES)
    fw.load(tmp_path / "run").save(tmp_path / "again")
    run = fw.load(tmp_path / "again")
    assert run.predictions(FIXTURES / "rows.csv", reasons=1).shape == (12, 3)
    assert repr(run) == "A run that predicts 'late'."
    with pytest.raises(fw.FileError, match=r"metrics\.json was missing"):
        run.summary()


@pytest.mark.parametrize(
    "problem", [Problem(0), Problem(0, loss=Loss("absolute", level=0.5)), Problem(2), Problem(3)], ids=str
)
@pytest.mark.parametrize("signal", [0, 1])
@pytest.mark.filterwarnings("ignore:Line search")
def test_every_model_that_training_makes_passes_the_checks_unchanged(problem, signal):
    X = np.random.default_rng(0).normal(size=(90, 3)).round(1) * signal
    y = X[:, 0].argsort().argsort() * (problem.classes or 90) // 90
    path = {"rounds": 4, "penalty": 1.0, "max_depth": 4, "n_neighbors": 3, "steps": 5, "n_estimators": 3}
    for family in FAMILIES.values():
        settings = family.defaults(90, 5, problem) | {key: value for key, value in path.items() if key == family.path}
        model = family.fit(Dataset(X, y), problem, settings | ({"gamma": 2.0} if family.name == "xgboost" else {}))
        loaded = family.saved_as.from_bytes(model.for_saving().to_bytes(), 3, problem.classes)
        assert loaded.predict(X) == pytest.approx(model.predict(X), rel=1e-5, abs=1e-5)


def replacing(pattern, new):
    return lambda content: re.sub(pattern, new, content, count=1)


def in_forest(name, edit):
    def change(content):
        arrays = dict(np.load(io.BytesIO(content)))
        np.savez(file := io.BytesIO(), **arrays | {name: edit(arrays[name])})
        return file.getvalue()

    return change


def in_graph(edit):
    def change(content):
        model = onnx.load_from_string(content)
        edit(model.graph)
        return model.SerializeToString()

    return change


def from_another_file(graph):
    onnx.external_data_helper.set_external_data(tensor := onnx.numpy_helper.from_array(np.zeros(9), "w"), "secret")
    graph.node.append(onnx.helper.make_node("Constant", [], ["leak"], value=tensor))


def of_huge_size(graph):
    graph.initializer.extend(
        onnx.numpy_helper.from_array(np.zeros(shape, np.float32), name)
        for name, shape in [("a", (10**5, 1)), ("b", 10**5)]
    )
    graph.node.append(onnx.helper.make_node("Add", ["a", "b"], ["huge"]))


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("model.txt", replacing(rb"left_child=-?\d+", b"left_child=0"), "go round"),
        ("model.txt", replacing(rb"left_child=-?\d+", b"left_child=-999"), "leads nowhere"),
        ("model.txt", replacing(rb"split_feature=\d+", b"split_feature=999999"), "a column that there isn't"),
        ("model.txt", replacing(rb"num_leaves=\d+", b"num_leaves=2000000000"), "cut short"),
        ("model.txt", replacing(rb"num_cat=0", b"num_cat=1"), "unknown kind"),
        ("model.txt", replacing(rb"max_feature_idx=\d+", b"max_feature_idx=1"), "doesn't fit its features"),
        ("model-2.xgb.json", replacing(rb'"left_children":\[1', b'"left_children":[0'), "go round"),
        ("model-2.xgb.json", replacing(rb'"split_indices":\[\d+', b'"split_indices":[999999'), "there isn't"),
        ("model-2.xgb.json", replacing(rb'"tree_info":\[0', b'"tree_info":[7'), "miscounted"),
        ("model-3.json", replacing(rb'"intercept": \[[^,]+', b'"intercept": [NaN'), "no usable prediction"),
        ("model-4.npz", in_forest("children", lambda children: children[::-1]), "leads nowhere"),
        ("model-4.npz", in_forest("feature", lambda feature: feature + 999), "there isn't"),
        ("model-4.npz", in_forest("value", lambda value: value.astype(object)), "allow_pickle"),
        ("model-5.onnx", in_graph(from_another_file), "refers to another file"),
        ("model-5.onnx", in_graph(lambda graph: setattr(graph.node[0], "op_type", "Loop")), "operator 'Loop'"),
        ("model-5.onnx", in_graph(lambda graph: setattr(graph.node[0], "domain", "own.code")), "uses the operator"),
        ("model-5.onnx", in_graph(of_huge_size), "too much memory"),
        ("run.json", replacing(rb'"format": "txt"', b'"format": "../../secret"'), "is missing"),
        ("run.json", replacing(rb'"weights": \[0.2, ', b'"weights": ['), "weights don't match"),
        ("run.json", replacing(rb'"spellings": \["no"', b'"spellings": ["yes"'), "not distinct"),
        ("profile.json", replacing(rb'"edges": \[[^,]+', b'"edges": [null'), "edges are no numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_edited_run_with_its_checksums_put_right(tmp_path, name, edit, message):
    with pytest.raises(fw.FileError, match=f"is damaged.*{message}"):
        fw.load(targets.forged(tmp_path, name, edit))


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
