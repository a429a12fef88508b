"""A run's saved report holds no value of a single row, and no figure that gives one row's target away."""

import base64
import gzip
import json
import re

import numpy as np
import polars as pl
import pytest
from support.training import quick

from featwright.report.counting.grouping import MIN_GROUP_ROWS

ROWS = 240


def people(task):
    """Each column has values that only one row has."""
    rng = np.random.default_rng(0)
    x, team = rng.normal(size=ROWS), rng.integers(0, 3, ROWS)
    signal = 2 * x + team + rng.normal(size=ROWS)
    return pl.DataFrame(
        {
            "x": [None, *x[1:]],
            "email": [f"secret{i}@example.org" if i < 6 else f"team{team[i]}@example.org" for i in range(ROWS)],
            "city": ["Secretville", *np.array(["Aby", "Berg", "Calder"])[team[1:]]],
            "children": [0, 4711, *team[2:]],
            "y": signal if task == "regression" else np.where(signal > 1, "yes", "no"),
        }
    )


@pytest.fixture(scope="module", params=["binary", "regression"])
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private") / "run"
    quick(people(request.param), models=["linear"], validation=0.5, out=folder)
    return folder, json.loads((folder / "report.json").read_text())


def test_no_value_of_a_single_row_is_in_either_file(saved):
    folder, report = saved
    page = (folder / "report.html").read_text(encoding="utf-8")
    charts = gzip.decompress(base64.b64decode(re.search(r'"application/gzip">([^<]+)', page)[1])).decode()
    text = "\n".join([json.dumps(report), page[: page.index("<script")], charts]).lower()
    assert "team1@example.org" in text
    assert "secret" not in text
    labels = [label for feature in report["recipes"][0]["features"] for label in feature["rates"]["labels"][0]]
    assert "4711" not in labels


def test_every_rate_is_of_several_rows_and_none_is_left_to_work_out(saved):
    features = saved[1]["recipes"][0]["features"]
    assert {source for feature in features for source in feature["sources"]} == {"x", "email", "city", "children"}
    for feature in features:
        assert min(feature["rates"]["rows"]) >= MIN_GROUP_ROWS
        assert sum(feature["rates"]["rows"]) == ROWS


def test_a_rows_prediction_does_not_lead_to_its_target(saved):
    charts = saved[1]["diagnostics"]
    if "roc" in charts:
        (curve,), (negatives, positives) = (
            charts["roc"]["curves"],
            np.sum(charts["confusion"]["counts"], axis=1)[[1 - charts["roc"]["positive"], charts["roc"]["positive"]]],
        )
        rows = positives * np.array(curve["true_positive_rate"]) + negatives * np.array(curve["false_positive_rate"])
        assert len(rows) > 10
        assert np.diff(rows).round().min() >= MIN_GROUP_ROWS
    else:
        for chart in (charts["fit"], charts["residuals"]):
            assert 1 not in np.bincount(chart["cells"][0], chart["rows"])
            assert 0 < chart["withheld"] == ROWS / 2 - sum(chart["rows"])
