"""Polars' threads don't survive a fork. A row needs none of them, and a table is refused instead of hanging."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support.training import quick

import featwright as fw

PROGRAM = """
import os, signal, sys
import featwright as fw

run, row = fw.load(sys.argv[1]), {"v": "$1,000", "town": "new\\xa0york ", "when": "2021-06-01T11:00:00Z"}
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
print(run.predict_row(row))
for batch in (run.predict, run.recipe.transform):
    try:
        batch([row])
    except fw.FeatwrightError as error:
        print(error)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_process_predicts_rows_and_refuses_tables(tmp_path):
    v = np.arange(60) * 100.0
    when = [f"2021-06-01T{hour % 24:02}:00:00+09:00" for hour in range(60)]
    table = {"v": v, "town": ["New York", "Zürich"] * 30, "when": when, "y": v + np.arange(60) % 7}
    quick(table, models="linear", out=tmp_path / "run")
    done = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path / "run"], capture_output=True, text=True, check=True)
    predicted, *refusals = done.stdout.splitlines()
    plain = {"v": 1000, "town": "New York", "when": when[20]}
    assert float(predicted) == pytest.approx(fw.load(tmp_path / "run").predict_row(plain))
    assert ["spawn" in message for message in refusals] == [True, True]
