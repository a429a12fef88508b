import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from support.engines import on_both_engines
from support.raw_columns import readable

import featwright as fw
from featwright.cli import main

ROWS = 4000


def planted(what, noise_columns=50, rows=ROWS):
    """A table, and the feature that its target is made of. The names give nothing away."""
    rng = np.random.default_rng(0)
    columns = {f"v{i:02}": rng.uniform(1, 5, rows) for i in range(noise_columns + 4)}
    a, b, c, d = (columns[name] for name in list(columns)[1::2][:4])
    if what == "ratio":
        feature = a / b
    elif what == "three columns":
        feature = (a + b) / c
    elif what == "distance":
        feature = np.hypot(a - b, c - d)
    elif what == "group":
        shop = rng.integers(0, 60, rows)
        usual = rng.uniform(0, 40, 60)[shop]
        columns |= {"k": np.char.add("s", shop.astype(str)), "w": usual + rng.normal(size=rows)}
        feature = columns["w"] - usual
    else:
        prefixes = np.array([x + z for x in "ABCD" for z in "PQR"])
        kind = rng.integers(0, 12, rows)
        columns["k"] = np.char.add(prefixes[kind], rng.integers(10**5, 10**6, rows).astype(str))
        feature = rng.normal(size=12)[kind]
    return pl.DataFrame(columns), feature, (feature - feature.mean()) / feature.std() + rng.normal(0, 0.3, rows)


def kept(auto):
    return auto.findings().filter("kept")


def closest(features, names, feature):
    """The best rank correlation of a discovered column with the planted one."""
    ranks = pl.Series(feature).rank()
    return max(abs(np.corrcoef(features[name].fill_null(0).rank(), ranks)[0, 1]) for name in names if name in features)


@pytest.mark.parametrize("model", ["trees", "linear"])
@pytest.mark.parametrize("what", ["ratio", "three columns", "group", "prefix", "distance"])
def test_a_planted_feature_is_found_among_fifty_columns_of_noise(what, model):
    X, feature, y = planted(what)
    auto = fw.AutoFeatures(model)
    features = auto.fit_transform(X, y)
    simple = kept(auto).filter(pl.col("family") != "score")
    if (what, model) == ("prefix", "linear"):  # it comes as dummies
        dummies = features.select(pl.col(f"^{simple['feature'][0]}_.*$"))
        assert LinearRegression().fit(dummies, feature).score(dummies, feature) > 0.99
    else:
        assert closest(features, simple["feature"], feature) > 0.97
    assert simple["gain"].sum() > 0.05


@pytest.mark.parametrize("classes", [2, 4])
def test_a_ratio_is_found_for_classes(classes):
    X, feature, y = planted("ratio", noise_columns=10)
    labels = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    auto = fw.AutoFeatures()
    assert closest(auto.fit_transform(X, labels), kept(auto)["feature"], feature) > 0.99


def test_the_simpler_of_two_equal_features_wins():
    X, _, y = planted("ratio", noise_columns=4)
    auto = fw.AutoFeatures().fit(X.with_columns(nearly_one=np.random.default_rng(1).normal(1, 1e-3, ROWS)), y)
    best = auto.describe().sort("gain", descending=True, nulls_last=True).row(0, named=True)
    a, b = best["feature"].split("_per_")
    assert ({a, b}, best["formula"], best["sentence"]) == ({"v01", "v03"}, f"{a} / {b}", f"{a} divided by {b}.")


@pytest.mark.parametrize("model", ["trees", "linear"])
@pytest.mark.parametrize("seed", range(4))
def test_on_a_random_target_nothing_is_added(model, seed):
    rng = np.random.default_rng(seed)
    rows = 3500 if seed % 2 else 600
    X = planted("prefix", noise_columns=12, rows=rows)[0].with_columns(c=rng.choice(list("abcdefgh"), rows))
    y = rng.integers(0, 2, rows) if seed < 2 else rng.normal(size=rows)
    auto = fw.AutoFeatures(model)
    assert auto.fit_transform(X, y).columns == fw.AutoFeatures(model, discover=False).fit_transform(X, y).columns
    assert kept(auto).is_empty()


def test_a_linear_model_on_california_passes_an_r2_of_80_percent(data):
    table = fw.read(data / "california_housing" / "california_housing.csv")
    X, X_test, y, y_test = train_test_split(
        table.drop("MedHouseVal"), table["MedHouseVal"], test_size=0.2, random_state=0
    )
    auto = fw.AutoFeatures("linear")
    assert LinearRegression().fit(auto.fit_transform(X, y), y).score(auto.transform(X_test), y_test) > 0.80


def test_on_titanic_the_title_is_kept_and_the_other_usual_features_are_shown_as_tried(titanic):
    auto = fw.AutoFeatures().fit(titanic, "Survived")
    assert "Name_title" in " ".join(kept(auto)["feature"])
    assert {"sum_of_SibSp_Parch", "Cabin_letters", "Ticket_count"} <= {*auto.findings()["feature"]}


@pytest.mark.parametrize("kind", readable(np.random.default_rng(0), 1))
def test_structure_is_read_from_raw_values(kind):
    rng = np.random.default_rng(0)
    columns, hidden = readable(rng, ROWS)[kind]
    X = pl.DataFrame({"other": rng.normal(size=ROWS)} | columns)
    auto = fw.AutoFeatures("linear" if kind in ("sentinel", "place") else "trees")
    auto.fit(X, (hidden - hidden.mean()) / hidden.std() + rng.normal(0, 0.3, ROWS))
    features = auto.transform(X)
    assert max(abs(np.corrcoef(column.fill_null(0), hidden)[0, 1]) for column in features.get_columns()) > 0.95
    on_both_engines(auto, X.head(30))


def test_integer_codes_are_read_as_categories():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 800, 8000)
    effect = rng.normal(size=800)[code]
    auto = fw.AutoFeatures()
    features = auto.fit_transform(pl.DataFrame({"x": code * 37 + 10_000}), effect + rng.normal(size=8000))
    assert closest(features, kept(auto)["feature"], effect) > 0.8


@pytest.mark.parametrize("model", ["trees", "linear"])
@pytest.mark.parametrize(
    "name", ["used_cars/car_details_v3.csv:selling_price", "spaceship_titanic/train.csv:Transported"]
)
def test_the_result_is_an_ordinary_recipe(data, name, model, tmp_path):
    file, target = name.split(":")
    table = fw.read(data / file).sample(4100, seed=0)
    train, new = table[:4000], table[4000:].drop(target)
    auto = fw.AutoFeatures(model)
    features = auto.fit_transform(train, target)
    auto.save(tmp_path / "r.json")
    loaded = fw.load(tmp_path / "r.json")
    assert_frame_equal(on_both_engines(loaded, new), auto.transform(new), check_exact=True)
    assert_frame_equal(loaded.findings(), auto.findings())
    assert not kept(auto).is_empty()
    assert loaded.describe()["gain"].count() >= len(kept(auto))
    assert all(auto.findings().filter(~pl.col("kept"))["why_not"])
    assert_frame_equal(loaded.fit_transform(train, target), features)
    assert_frame_equal(fw.AutoFeatures(model).fit_transform(train, target), features, check_exact=True)


def test_no_id_like_key_is_stored_with_a_target(titanic):
    tables = [node.table for node in fw.AutoFeatures().fit(titanic, "Survived").plan_.nodes if hasattr(node, "table")]
    stored = {key for table in tables if table.values[0].name not in ("count", "code") for key in table.keys[0]}
    single = titanic.filter(pl.col("Ticket").is_unique(), pl.col("Ticket").str.len_chars() > 3)  # not also a prefix
    assert stored & {*titanic["Ticket"]}
    assert not stored & {*single["Name"], *single["Ticket"]}


def test_groups_govern_the_search():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(700), 6)
    X = pl.DataFrame({"person": person, "badge": rng.permutation(10**5)[person], "x": rng.normal(size=4200)})
    y = (rng.normal(size=700)[person] + 0.5 * X["x"].to_numpy() > 0).astype(int)
    assert kept(fw.AutoFeatures().fit(X.drop("person"), y))["gain"].sum() > 0.1
    grouped = fw.AutoFeatures(group="person")
    features = grouped.fit_transform(X, y)
    assert "person" not in features
    assert max(roc_auc_score(y, column.fill_null(0)) for column in features.get_columns()) < 0.75


@pytest.mark.parametrize("group", [None, "shop"])
def test_time_governs_the_search(group):
    X, feature, y = planted("ratio", noise_columns=4)
    day = np.arange(ROWS) // 10
    X = X.with_columns(day=day, batch=(day * 7919 % 1000), shop=np.arange(ROWS) % 40)
    y = y + np.random.default_rng(0).normal(0, 0.5, ROWS // 10)[day]  # known only to the same day's rows
    auto = fw.AutoFeatures(time="day", group=group)
    assert closest(auto.fit_transform(X, y), kept(auto)["feature"], feature) > 0.97
    assert not any("target_by" in name for name in kept(auto)["feature"])


def test_the_metric_decides():
    """The ratio moves the mean of the target far more than its median, so it helps mainly the squared error."""
    X, feature, _ = planted("ratio", noise_columns=4)
    rng = np.random.default_rng(1)
    y = X["v00"].to_numpy() + (rng.random(ROWS) < 0.3) * 10 * (np.abs(feature - 1) < 0.2) + rng.normal(0, 0.1, ROWS)
    gains = {metric: kept(fw.AutoFeatures(metric=metric).fit(X, y))["gain"].sum() for metric in ("rmse", "mae")}
    assert gains["rmse"] > max(0.02, 2 * gains["mae"])
    assert not kept(fw.AutoFeatures(metric="roc_auc").fit(X, feature > 1)).is_empty()
    with pytest.raises(fw.ParameterError, match="metric must be one of 'rmse'"):
        fw.AutoFeatures(metric="f1").fit(X, y)


@pytest.mark.parametrize("effort", ["quick", "thorough"])
def test_effort_levels(effort):
    X, feature, y = planted("ratio", noise_columns=4)
    auto = fw.AutoFeatures(effort=effort)
    assert closest(auto.fit_transform(X, y), kept(auto)["feature"], feature) > 0.99


def test_the_cap_and_the_time_limit(monkeypatch):
    X, _, y = planted("three columns", noise_columns=4)
    assert fw.AutoFeatures("linear", max_features=1).fit_transform(X, y).width == X.width + 1
    clock = iter(range(0, 10**6, 10))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    assert fw.AutoFeatures(time_limit=5).fit_transform(X, y).columns == X.columns


def test_a_thousand_columns():
    X, feature, y = planted("ratio", noise_columns=996, rows=1500)
    auto = fw.AutoFeatures(effort="quick")
    features = auto.fit_transform(X, y)
    assert closest(features, kept(auto)["feature"], feature) > 0.99
    assert features.width < 200
    assert auto.dropped()["why"].str.contains("says too little").sum() > 800


def test_fifty_classes():
    X, feature, _ = planted("ratio", noise_columns=4, rows=3000)
    labels = np.char.add("c", np.digitize(feature, np.quantile(feature, np.arange(1, 50) / 50)).astype(str))
    auto = fw.AutoFeatures()
    assert closest(auto.fit_transform(X, labels), kept(auto)["feature"], feature) > 0.99


def test_a_linear_score_is_out_of_fold():
    X, _, y = planted("prefix", noise_columns=4, rows=600)
    X = X.with_columns(pl.col("k").str.head(3), pl.when(pl.col("v00") > 2).then("v00"))
    step = fw.LinearScore(products=3, penalty=2, log=False, parts=["k"])
    before = step.fit_transform(X, y)
    after = step.fit_transform(X, y + (np.arange(600) == 5))
    assert before[5, ["score", "k_effect"]].row(0) == pytest.approx(after[5, ["score", "k_effect"]].row(0), abs=1e-4)
    assert (before["score"] - after["score"]).abs().max() > 0.01
    assert np.corrcoef(before["score"], step.transform(X)["score"])[0, 1] > 0.95


def test_the_features_command(ferry, tmp_path, capsys):
    out = tmp_path / "recipe.json"
    assert main(["features", str(ferry[0]), "--target", "no_show", "--model", "linear", "--out", str(out)]) == 0
    assert "name_title" in capsys.readouterr().out
    assert main(["explain", str(out)]) == 0
    overview = capsys.readouterr().out
    assert overview.split()[:3] == ["Feature", "Gain", "Meaning"]
    assert len(overview.splitlines()) < 50
    assert "scaled" not in overview
    assert main(["explain", str(out), "--full"]) == 0
    assert "on validation rows" in capsys.readouterr().out
    assert len(fw.load(out).transform(fw.read(ferry[1]))) == 300
    assert main(["features", str(ferry[0]), "--target", "no_show", "--no-discover", "--out", str(out)]) == 0
    assert fw.load(out).findings().is_empty()


def test_a_pandas_category_of_integers_stays_a_category():
    codes = np.tile(np.arange(10), 20)
    X, y = pd.DataFrame({"k": pd.Categorical(codes)}), codes % 2 + np.linspace(0, 0.1, 200)
    as_text = X.assign(k=[f"level {code}" for code in codes])
    made, expected = (fw.AutoFeatures(max_features=0).fit_transform(table, y) for table in (X, as_text))
    pd.testing.assert_frame_equal(made, expected)


@pytest.mark.parametrize("spelt", [lambda x: f"${x * 1000:,.2f}", lambda x: f"{x:.4f}kg", lambda x: f"{x:.3f} €"])
def test_amounts_that_all_differ_are_read_as_numbers(spelt):
    x = np.random.default_rng(0).uniform(1, 90, 400)
    features = fw.AutoFeatures(discover=False).fit_transform({"paid": [spelt(value) for value in x]}, x)
    assert np.corrcoef(features["paid_amount"], x)[0, 1] > 0.999
