"""The manual's examples run, and its reference pages match the code. docs/make_outputs.py describes the examples."""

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

RUNNER = runpy.run_path(str(ROOT / "docs" / "make_outputs.py"))
REFERENCE = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
PAGES = RUNNER["PAGES"]
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
RUN_MEMBERS = {*dir(fw.Run), *(field.name for field in dataclasses.fields(fw.Run)), "json"}  # run.json is a file

pytestmark = pytest.mark.filterwarnings(
    "ignore:The new rows have", "ignore:Skipped 1 line above", "ignore:The rows of .* are matched"
)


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


@pytest.fixture(scope="module")
def demo_tables(tmp_path_factory):
    RUNNER["write_demo_tables"](files := tmp_path_factory.mktemp("demo"))
    return files


@pytest.fixture
def folder(demo_tables, tmp_path, monkeypatch):
    """The reader's working folder, in which every effort level is as fast as `quick`."""
    shutil.copytree(demo_tables, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for levels in (efforts.EFFORTS, discover.EFFORTS):
        for level in ("normal", "thorough"):
            monkeypatch.setitem(levels, level, levels["quick"])
    return tmp_path


@pytest.fixture(scope="module")
def titanic_files(data, tmp_path_factory):
    RUNNER["write_titanic_files"](data, files := tmp_path_factory.mktemp("titanic"))
    return files


@pytest.mark.parametrize("examples", list(pages_with_examples(on_spark=False)))
def test_examples_run(examples, folder, request):
    if any("lines.parquet" in e.code for e in examples):  # a tenth of the customers is enough
        lines = pl.read_parquet(request.getfixturevalue("data") / RUNNER["ORDER_LINES"])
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
    exempt = ["text", "pycon"] if page.name in REFERENCE["PAGES"] else ["text"]  # those run as doctests
    calls = [code for kind, code in blocks if kind not in exempt and re.search(r"\bfw\.|^\W*featwright ", code, re.M)]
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


def test_recipes_in_toml_run(folder):
    texts = [text for page in PAGES for text in re.findall(r"^```toml\n(.*?)^```", text_of(page), re.M | re.S)]
    assert texts
    fw.write({"customer_id": [1, 1, 2], "ordered": ["2024-01-05"] * 3, "quantity": [2, 1, 5]}, "orders.csv")
    table = fw.read("demo/made_up_bookings.csv")
    table = table.with_columns(customer_id=pl.int_range(pl.len()) % 2 + 1, cutoff=pl.date(2024, 2, 1))
    for text in texts:
        (folder / "steps.toml").write_text(text)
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


@pytest.mark.parametrize("file", REFERENCE["PAGES"])
def test_the_reference_is_up_to_date(file):
    assert text_of(ROOT / "docs" / file) == REFERENCE["PAGES"][file](), "run python docs/make_reference.py"


def test_the_reference_has_every_public_name():
    steps, others = (set(" ".join(REFERENCE[x].values()).split()) for x in ("STEPS_BY_TOPIC", "API_BY_TOPIC"))
    assert steps == {name for name, step in STEPS.items() if step.__module__.startswith("featwright.")}
    assert set(fw.__all__) - steps - others == {"Columns"}  # a type alias, which has no docstring


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_names_and_options_that_a_page_mentions_exist(page):
    quoted = " ".join(re.findall(r"`([^`]+)`", without_code_blocks(page)))
    assert set(re.findall(r"\bfw\.(\w+)", quoted)) <= set(fw.__all__)
    assert [name for name in re.findall(r"(?<![\w/])run\.(\w+)", quoted) if name not in RUN_MEMBERS] == []
    if page.name not in ("benchmarks.md", "architecture.md"):  # which are about scripts
        assert set(OPTION.findall(quoted)) <= set(OPTION.findall(text_of(ROOT / "docs" / "commands.md")))


def without_code_blocks(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.M | re.S)


def anchors(page):
    return set(map(REFERENCE["anchor"], re.findall(r"^#+ (.*)", without_code_blocks(page), re.M)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_paths_in_the_guide_to_extending_exist():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", text_of(ROOT / "docs" / "extending.md"))
    assert len(paths) > 20
    assert [
        path for path in paths if not (ROOT / path).exists() and not (ROOT / "src/featwright" / path).exists()
    ] == []


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\]\(docs/([\w-]+\.md)\)", text_of(PAGES[0]).partition("## Documentation")[2])) == {
        page.name for page in PAGES[1:]
    }
