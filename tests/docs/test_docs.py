"""The manual's examples run, and its reference pages are what the code says.

A page's Python blocks and `$ featwright` lines run in order, in a folder that holds the made-up tables in demo/,
Titanic's train.csv and test.csv (also as new.csv), and a `run` and a recipe.json that were trained on them.
"""

import dataclasses
import importlib
import pkgutil
import re
import runpy
import shutil

import numpy as np
import polars as pl
import pytest
from support import ROOT

import featwright as fw
from featwright import discover
from featwright.steps import STEPS
from featwright.training import efforts

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNER = runpy.run_path(str(ROOT / "docs" / "make_outputs.py"))

pytestmark = pytest.mark.filterwarnings("ignore:The new rows have")


def text_of(page):
    return page.read_text(encoding="utf-8")


def pages_with_examples(on_spark):
    for page in PAGES:
        examples = RUNNER["examples_in"](text_of(page))
        if wanted := [e for e in examples if bool(re.search(r"spark\.read|--spark ", e.code)) == on_spark]:
            yield pytest.param(wanted, id=page.name)


def check(examples, **names):
    assert [url for e in examples for url in re.findall(r"\b(?!file:)\w+://\S*", e.code)] == [], "no other hosts"
    for example, printed in zip(examples, RUNNER["outputs"](examples, **names), strict=True):
        if example.shown is not None and "varies" not in example.marks:
            assert example.part_of(printed).split() == example.shown.split(), "run python docs/make_outputs.py"


@pytest.fixture
def folder(ferry, tmp_path, monkeypatch):
    """The reader's working folder, where every effort is the least."""
    shutil.copytree(ferry[0].parent, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    for levels in (efforts.EFFORTS, discover.EFFORTS):
        for level in ("normal", "thorough"):
            monkeypatch.setitem(levels, level, levels["quick"])
    return tmp_path


@pytest.fixture(scope="module")
def titanic_files(data, tmp_path_factory):
    files = tmp_path_factory.mktemp("titanic")
    for name, source in {"train.csv": "train.csv", "test.csv": "test.csv", "new.csv": "test.csv"}.items():
        shutil.copyfile(data / "titanic" / source, files / name)
    run = fw.train(files / "train.csv", "Survived", effort="quick", validation=0.3, portable=True)
    run.save(files / "run")
    run.recipe.save(files / "recipe.json")
    return files


@pytest.mark.parametrize("examples", list(pages_with_examples(on_spark=False)))
def test_examples_run(examples, folder, request):
    if any("lines.parquet" in e.code for e in examples):  # a tenth of the customers is enough
        lines = pl.read_parquet(request.getfixturevalue("data") / "history" / "online_retail" / "lines.parquet")
        lines.filter(pl.col("CustomerID") % 10 == 0).write_parquet("lines.parquet")
    if any(e.language == "console" or re.search(r"\b(train|test|new)\.csv", e.code) for e in examples):
        try:
            shutil.copytree(request.getfixturevalue("titanic_files"), folder, dirs_exist_ok=True)
        except pytest.skip.Exception:
            python = [example for example in examples if example.language == "python"]
            if python and "demo/" in python[0].code:  # these need no real table
                check(python)
            raise
    check(examples)


@pytest.mark.parametrize("examples", list(pages_with_examples(on_spark=True)))
def test_examples_run_on_spark(examples, folder, spark):
    """A local folder stands in for the shop's bucket, and the tests' session for its cluster."""
    rng = np.random.default_rng(0)
    orders = pl.DataFrame({"order": range(100), "price": rng.normal(50, 9, 100), "returned": rng.random(100) < 0.3})
    orders.write_parquet("orders")
    orders.drop("returned").write_parquet("new")
    fw.train(orders, "returned", id="order", models="linear", discover=False, validation=0.3).save("run")
    for number, example in enumerate(examples):
        code = re.sub(r"s3a://shop/(features|scores)", rf"s3a://shop/\1-{number}", example.code)
        code = code.replace("s3a://shop", folder.as_uri()).replace("spark://head:7077", "local")
        check([dataclasses.replace(example, code=code)], spark=spark)
        for written in ("features", "scores"):
            assert len(pl.read_parquet(f"{written}-{number}/*.parquet")) == len(orders)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_in_a_block_that_is_not_run(page):
    blocks = re.findall(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", text_of(page), re.MULTILINE | re.DOTALL)
    calls = [code for kind, code in blocks if kind != "text" and re.search(r"\bfw\.|^\W*featwright ", code, re.M)]
    run = [example.code for example in RUNNER["examples_in"](text_of(page))]
    assert [code for code in calls if code not in run] == []


@pytest.mark.parametrize(
    ("page", "error"),
    [
        ("```console\n$ featwright explain nowhere\n```\n", "Exit code 1"),
        ("```console\n$ cat t.csv | featwright explore -\n```\n", "one command"),
        ("```python\nprint(1)\n```\n\n```text\n2\n```\n", "make_outputs"),
    ],
)
def test_a_wrong_example_fails(page, error, folder):
    with pytest.raises((RuntimeError, ValueError, AssertionError), match=error):
        check(RUNNER["examples_in"](page))


def test_recipes_in_toml_run(ferry, tmp_path, monkeypatch):
    texts = [text for page in PAGES for text in re.findall(r"^```toml\n(.*?)^```", text_of(page), re.M | re.S)]
    assert texts
    monkeypatch.chdir(tmp_path)
    fw.write({"customer_id": [1, 1, 2], "ordered": ["2024-01-05"] * 3, "quantity": [2, 1, 5]}, "orders.csv")
    table = fw.read(ferry[0]).with_columns(customer_id=pl.int_range(pl.len()) % 2 + 1, cutoff=pl.date(2024, 2, 1))
    for text in texts:
        (tmp_path / "steps.toml").write_text(text)
        assert set(fw.load("steps.toml").fit_transform(table, "no_show").columns) - set(table.columns)


EQUIVALENTS = text_of(ROOT / "docs" / "equivalents.md")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(("heading", "package"), [("scikit-learn", "sklearn"), ("feature-engine", "feature_engine")])
def test_the_peers_have_the_classes_that_the_equivalents_name(heading, package):
    section = EQUIVALENTS.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    named = {name for cell in re.findall(r"^\| (`.*?) \|", section, re.M) for name in re.findall("`(.*?)`", cell)}
    assert len(named) > 50
    if package == "sklearn":
        importlib.import_module("sklearn.experimental.enable_iterative_imputer")
        known = dict(importlib.import_module("sklearn.utils").all_estimators())
    else:
        modules = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
        known = {name for module in modules if module.ispkg for name in dir(importlib.import_module(module.name))}
    assert named - set(known) == set()


def test_the_equivalents_name_only_what_featwright_has():
    assert set(re.findall(r"\bfw\.(\w+)", EQUIVALENTS)) <= set(fw.__all__)


@pytest.mark.parametrize("call", dict.fromkeys(re.findall(r"`(fw\.\w+\(.*?\))`", EQUIVALENTS)))
def test_each_equivalent_runs_and_changes_the_table(call):
    rng, rows = np.random.default_rng(0), 200
    a, hours = rng.lognormal(0, 1, rows), pl.Series(np.arange(rows) * 3_600_000 * 7)
    table = pl.DataFrame(
        {
            "a": pl.Series(a).scatter([3, 4], None),
            "b": rng.normal(size=rows),
            "c": pl.Series(rng.choice(["low", "mid", "high"], rows)).scatter([5, 6], [None, "LOW"]),
            "text": rng.choice(["call me", "all is well"], rows),
            "when": hours.cast(pl.Datetime("ms")),
            "since": (hours // 2).cast(pl.Datetime("ms")),
            "constant": 1,
            "trend": np.arange(rows),
            "copy": np.arange(rows),
        }
    )
    features, _ = eval(call).prepare(table, a > 1)
    assert not features.equals(table)


def test_the_reference_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert {name for names in reference["PURPOSES"].values() for name in names} == set(STEPS)
    for file, page in reference["PAGES"].items():
        assert text_of(ROOT / "docs" / file) == page(), "run python docs/make_reference.py"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"^```.*?^```", "", text_of(page), flags=re.M | re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", text_of(PAGES[0]), re.M)) == {page.name for page in PAGES[1:]}
