"""The manual's examples run, and its reference pages are what the code says."""

import re
import runpy
import shutil
import sys
import types

import pytest
from conftest import ROOT

import featwright as fw
from featwright.steps import STEPS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.filterwarnings("ignore:The new rows have")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_examples_run(page, ferry, tmp_path, monkeypatch):
    shutil.copytree(ferry[0].parent, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for code in blocks(page, "python"):
        exec(code, vars(module))
    for text in blocks(page, "toml"):
        (tmp_path / "steps.toml").write_text(text)
        assert "fare_each" in fw.load("steps.toml").fit_transform(fw.read(ferry[0]), "no_show").columns


def test_a_saved_recipe_runs_without_its_users_own_step(tmp_path):
    class Centre(fw.ColumnStep):
        def learn(self, x, table):
            return fw.Output(x - (yield fw.stats.mean(x)), "Centred.")

    Centre("x").fit({"x": [1, 3]}).save(tmp_path / "r.json")
    del STEPS["Centre"]
    loaded = fw.load(tmp_path / "r.json")
    assert loaded.transform_row({"x": 5}) == {"x": 3}
    with pytest.raises(fw.ParameterError, match="define its step 'Centre'"):
        loaded.fit({"x": [1]})


def test_the_reference_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    own = {name for name, cls in STEPS.items() if cls.__module__.startswith("featwright.")}
    assert {name for names in reference["PURPOSES"].values() for name in names} == own
    for file, page in reference["PAGES"].items():
        assert (ROOT / "docs" / file).read_text(encoding="utf-8") == page(), "run python docs/make_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
