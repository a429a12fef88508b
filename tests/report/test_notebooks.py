"""What a notebook shows."""

import sys
import types

import polars as pl
import pytest
from support.training import quick, table

import featwright as fw


@pytest.fixture(scope="module")
def run():
    return quick(table("binary"), models="linear")


def test_tables_show_whole_sentences_and_every_row(run):
    findings = fw.explore(table("binary"), "y").findings
    assert len(findings["sentence"][0]) > 40
    assert findings["sentence"][0] in findings._repr_html_()
    assert "…" not in repr(fw.rates(table("binary"), "y", by="x", bins=20))
    assert "…" in repr(pl.DataFrame({"x": range(20)}))


def test_drift_says_what_it_found(run):
    assert "like those of training" in repr(run.drift(table("binary")))
    assert "1 column shifted" in repr(run.drift(table("binary").with_columns(pl.col("x") + 3)))


def test_progress_is_shown_and_then_cleared(monkeypatch):
    shown = []

    def display(bundle, **_):
        shown.append(bundle["text/html"])
        return types.SimpleNamespace(update=display)

    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    monkeypatch.setattr("builtins.get_ipython", type("ZMQInteractiveShell", (), {}), raising=False)
    quick(table("binary"), models="linear")
    assert any("<progress value=" in part and "Final model" in part for part in shown)
    assert shown[-1] == ""
