"""An exploration's advice: each snippet runs as it is copied from the page, and is safe to follow."""

import datetime as dt
import functools
import html
import re

import numpy as np
import polars as pl
import pytest

import featwright as fw


def snippets(found):
    return [html.unescape(code) for code in re.findall(r"<pre[^>]*><code>(.*?)</code>", found.to_html(), re.S)]


def executed(snippet):
    names = {}
    exec(snippet, names)
    return names


def codes(found, topic):
    return {names[0]: code for names, code in found.findings.filter(topic=topic)["columns", "code"].iter_rows()}


def patients(rows=900):
    """The outcome belongs to the patient, whose number would therefore seem to predict it."""
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.arange(rows) % 150)
    ward, traits = np.arange(150) % 20, rng.normal(size=(150, 4))
    died = rng.random(150) < np.where(ward < 10, 0.2, 0.8)
    table = pl.DataFrame(traits[patient] + rng.normal(0, 0.05, (rows, 4)))
    return table.with_columns(patient=patient, ward=np.char.add("w", ward[patient].astype(str)), died=died[patient])


def test_every_snippet_runs_in_an_empty_namespace_and_changes_the_table(ferry, data):
    used = set()
    for path, target in [
        (ferry[0], "no_show"),
        (data / "titanic" / "train.csv", "Survived"),
        (data / "ames" / "train.csv", "SalePrice"),
        (data / "titanic" / "train.csv", None),
    ]:
        for names in map(executed, dict.fromkeys(snippets(fw.explore(path, target)))):
            assert len(names["features"]) == len(names["table"])
            assert not names["features"].equals(names["table"].drop(target or []))
            used |= {type(step).__name__ for step in names["recipe"].steps}
    assert used >= {"Cross", "Derive", "Drop", "Impute", "IsMissing", "Outliers", "ReadNumber", "TargetEncode"}


def test_a_snippet_reads_the_file_as_the_exploration_did(tmp_path):
    (path := tmp_path / "it's.csv").write_text("zip,y\n" + "".join(f"{1000 + i % 20},{i % 2}\n" for i in range(400)))
    names = executed(snippets(fw.explore(path, "y", types={"zip": "text"}))[0])
    assert names["table"]["zip"].dtype == pl.String


def test_a_snippet_about_a_frame_runs_too_and_shows_the_line_that_needs_it(titanic):
    snippet = snippets(fw.explore(titanic, "Survived"))[0]
    names = executed(snippet) | {"table": titanic}
    exec(snippet.splitlines()[-1].removeprefix("# "), names)
    assert len(names["features"]) == len(titanic)


def test_advice_on_groups_trains_by_them_and_builds_nothing_on_their_key(tmp_path, monkeypatch):
    patients().write_csv(path := tmp_path / "patients.csv")
    found = fw.explore(path, "died")
    assert found.findings["topic", "columns"].row(0) == ("group", ["patient"])
    assert not [names for names in found.findings["columns"][1:] if "patient" in names]
    monkeypatch.setattr(fw, "train", functools.partial(fw.train, effort="quick", models="linear", discover=False))
    assert executed(snippets(found)[0])["run"].metrics["group"] == ["patient"]
    (encoding,) = (executed(snippet)["recipe"] for snippet in snippets(found) if "TargetEncode" in snippet)
    assert encoding.group == ["patient"]


def test_advice_on_the_time_leaves_the_leaks_out_and_keeps_the_time():
    rng = np.random.default_rng(0)
    x = rng.normal(size=900)
    table = pl.DataFrame({"day": np.arange(900), "x": x, "y": rng.normal(size=900).cumsum() + 4 * x})
    found = fw.explore(table.with_columns(invoice=pl.col("y") * 1.2), "y")
    (advice,) = (finding for finding in found.data["findings"] if finding["topic"] == "time")
    assert advice["train_options"] == {"time": ["day"], "drop": ["invoice"]}
    assert "fw.Drop(['day'])" not in found.findings["code"]


def test_outliers_are_clipped_only_where_they_are_known_not_to_be_a_class():
    rng = np.random.default_rng(0)
    y = np.array(["giant"] * 30 + ["a", "b"] * 485)
    area, typos = rng.normal(size=1_000) + 20 * (y == "giant"), rng.normal(size=1_000) + 20 * (np.arange(1_000) > 995)
    table = {"area": area, "typos": typos, "rival": area + rng.normal(0, 6, 1_000), "y": y}
    transform = "fw.Transform('area', 'yeojohnson')"
    assert codes(fw.explore(table, "y"), "outliers") == {"area": transform, "typos": "fw.Outliers('typos', 'iqr')"}
    assert codes(fw.explore(table), "outliers")["area"] == transform


@pytest.mark.parametrize("values", [[True, False], ["a", "b"], [1.5, 2.5]])
def test_imputation_keeps_missing_values_apart(values):
    table = pl.DataFrame({"x": [*values * 20, None], "z": np.sin(range(41))})
    step = eval(codes(fw.explore(table), "missing")["x"])
    filled = step.fit_transform(table).drop("z")
    assert filled.null_count().sum_horizontal().item() == 0
    assert filled.row(-1) not in filled[:-1].rows()


@pytest.mark.parametrize("spread", [False, True])
def test_the_target_over_time(spread):
    rng = np.random.default_rng(0)
    day = pl.Series("day", [dt.date(2020, 1, 2) + dt.timedelta(int(i)) for i in np.repeat(np.arange(700), 8)])
    y = np.repeat(rng.normal(size=700).cumsum(), 8) + rng.normal(size=len(day))
    time = {"year": day.dt.year(), "month": day.dt.month(), "day": day.dt.day()} if spread else {"day": day}
    chart = fw.explore(time | {"y": y}, "y").data["over_time"]
    (part,) = chart["parts"]
    assert chart["period"] == "1 week"
    assert part["value"] == pytest.approx(y.reshape(100, 56).mean(axis=1))
    assert dt.datetime.fromtimestamp(part["x"][0], dt.UTC).date() == dt.date(2020, 1, 5)
