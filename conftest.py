"""The examples in docstrings run as tests, each in a folder of its own."""

import polars as pl
import pytest

import featwright as fw


@pytest.fixture(autouse=True)
def _docstring_example(request, doctest_namespace, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(fw=fw, pl=pl, __name__="__main__")
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
