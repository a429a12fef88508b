import re
import runpy
import sys

import polars as pl
import pytest
from support import ROOT

from featwright.steps import STEPS


@pytest.fixture
def example(data, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, str(data), *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_titanic_by_hand(example, tmp_path):
    printed = example("titanic_by_hand.py", tmp_path / "submission.csv")
    scores = [tuple(map(float, pair)) for pair in re.findall(r"accuracy (\S+), ROC AUC (\S+)", printed)]
    assert len(scores) == 2
    assert all(accuracy > 0.81 and auc > 0.86 for accuracy, auc in scores)
    assert pl.read_csv(tmp_path / "submission.csv").shape == (418, 2)


def test_california_ratio(example):
    assert re.findall(r"0\.\d+", example("california_ratio.py")) == ["0.60890", "0.59432", "0.61645", "0.60117"]


def test_the_tour_visits_every_step(example):
    own = {name for name, cls in STEPS.items() if cls.__module__.startswith("featwright.")}
    assert set(re.findall(r"^(\w+)\(", example("tour.py"), re.MULTILINE)) == own
