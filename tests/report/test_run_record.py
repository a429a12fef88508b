"""A run's typed record, and the plain data that it is saved as."""

import dataclasses
import json

import pytest
from support.training import quick, table

import featwright as fw
from featwright.report.run_record import RunRecord
from featwright.report.summary import run_summary


@pytest.fixture(scope="module")
def metrics():
    return json.loads(json.dumps(quick(table("binary"), models="linear").metrics))


def test_no_two_sections_share_a_key(metrics):
    record = RunRecord.from_data(metrics)
    assert sum(map(len, dataclasses.asdict(record).values())) == len(metrics)
    assert record.to_data() == metrics


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"rows": "300"}, "rows must be a whole number"),
        ({"rows": 0}, "rows must be a whole number of 1 or more"),
        ({"columns": ["x", 1]}, "columns must be a list"),
        ({"score": {"accuracy": None}}, "score must be a dict"),
        ({"leaks": [{"columns": ["x"], "why": 3, "left_out": False}]}, "why must be text"),
        ({"members": None}, "members must be a list"),
    ],
)
def test_loading_checks_every_type(metrics, edit, message):
    with pytest.raises(ValueError, match=message):
        RunRecord.from_data(metrics | edit)


def test_a_vote_counts_the_models_of_one_family(metrics):
    members = [metrics["members"][0] | {"title": title} for title in ("trees", "a line", "trees")]
    assert "trees in 2 settings and a line." in run_summary(RunRecord.from_data(metrics | {"members": members}))


def test_the_summary_says_why_the_first_row_was_not_chosen(metrics):
    chosen = next(row for row in metrics["leaderboard"] if row["chosen"])
    rows = [chosen | {"chosen": False}, chosen]
    assert "The first row was not chosen" in run_summary(RunRecord.from_data(metrics | {"leaderboard": rows}))


def test_the_summary_names_the_top_columns():
    assert "Predictions depend most on x (" in quick(table("regression"), models="linear").summary()


def test_columns_that_the_users_steps_drop_are_told_from_useless_ones():
    data = table("binary").with_columns(unit=1, a=2.0, b=3.0)
    steps = [fw.Recipe([fw.Drop("a", why="Mine.")]), fw.Drop(fw.matches("^b$"), why="Mine too.")]
    left_out = quick(data, models="linear", recipe=steps).metrics["columns_left_out"]
    assert [left_out[name] for name in ("a", "b", "unit")] == ["by your Drop", "by your Drop", "nothing to learn from"]
