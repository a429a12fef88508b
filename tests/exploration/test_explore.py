"""`explore`, `rates` and `plot`: their figures, against counts made another way."""

import datetime as dt
import json
import struct
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import featwright as fw
from featwright.cli import main


@pytest.fixture(scope="module")
def voyage(data):
    return fw.explore(data / "titanic" / "train.csv", "survived", test=data / "titanic" / "test.csv")


def column(found, name):
    return next(entry for entry in found.data["columns"] if entry["name"] == name)


def topics(found, topic):
    return found.findings.filter(pl.col("topic") == topic)


def planted(rows=3_000, seed=0):
    rng = np.random.default_rng(seed)
    a, b, size = rng.integers(0, 2, rows), rng.integers(0, 2, rows), rng.normal(size=rows)
    return pl.DataFrame(
        {
            "noise": rng.normal(size=rows),
            "a": np.array(["left", "right"])[a],
            "b": b,
            "size": size,
            "twin": 3 * size + rng.normal(0, 0.1, rows),
            "y": (rng.random(rows) < np.where(a == b, 0.8, 0.2)).astype(int),
        }
    )


def test_it_opens_with_what_matters_on_the_titanic(voyage):
    sentences = voyage.findings["sentence"].to_list()
    assert sentences[0] == "Survived is 1 in 74% of rows where Sex is female, against 19% where it is male."
    assert "Cabin is missing in 77% of rows, and its being missing predicts Survived." in sentences[:6]
    assert any("the title in Name is Mrs" in sentence for sentence in sentences[:6])
    assert voyage.pairs["columns"][0].to_list() == ["Sex", "Pclass"]
    assert voyage.findings["importance"].is_sorted(descending=True)
    assert topics(voyage, "leak").is_empty()
    assert sentences[0] in repr(voyage)


def test_the_columns_figures_are_those_of_pandas(voyage, titanic):
    expected = titanic.to_pandas()
    for row in voyage.columns.iter_rows(named=True):
        values = expected[row["name"]]
        assert (row["missing"], row["distinct"]) == (values.isna().sum(), values.nunique())
        if row["kind"] == "number":
            got = [row[key] for key in ("mean", "std", "min", "q1", "median", "q3", "max")]
            assert got == pytest.approx(values.describe().iloc[1:].tolist())
    kinds = dict(voyage.columns["name", "kind"].iter_rows())
    assert (kinds["PassengerId"], kinds["Name"], kinds["Sex"]) == ("id", "text", "category")


def test_outliers_are_those_of_the_step_with_their_rows(voyage, titanic):
    expected = fw.Outliers("Fare").find(titanic)
    assert column(voyage, "Fare")["outliers"]["rows"] == len(expected)
    farthest = expected.sort("value", "row", descending=[True, False]).head(5)
    assert_frame_equal(voyage.outliers.filter(pl.col("column") == "Fare"), farthest)


def test_associations_are_those_of_scipy():
    table = planted().with_columns(
        twin=pl.when(pl.col("noise") < 1).then("twin"),
        side=pl.when(pl.col("noise") < 0.5).then("a").otherwise(pl.lit("none")),
        band=pl.when(pl.col("size") > 0).then(pl.lit("high")).otherwise(pl.lit("low")),
    )
    found = {tuple(names): (how, value) for names, how, value in fw.explore(table).associations.iter_rows()}
    frame = table.to_pandas()
    rho = stats.spearmanr(frame["size"], frame["twin"], nan_policy="omit").statistic
    v = stats.contingency.association(pd.crosstab(frame["a"], frame["side"]).to_numpy())
    ratio = abs(stats.pearsonr(frame["size"].rank(), frame["band"] == "high").statistic)
    assert found["size", "twin"] == ("rank correlation", pytest.approx(rho, abs=0.002))
    assert found["a", "side"] == ("Cramér's V", pytest.approx(v, abs=0.002))
    assert found["size", "band"] == ("correlation ratio", pytest.approx(ratio, abs=0.002))
    assert ("noise", "size") not in found


def test_a_pair_is_found_where_neither_column_says_anything():
    found = fw.explore(planted(), "y")
    assert [(set(names), interacts) for names, _, interacts in found.pairs.iter_rows()] == [({"a", "b"}, True)]
    assert topics(found, "signal").is_empty()
    assert topics(found, "overlap")["columns"].to_list() == [["size", "twin"]]


@pytest.mark.parametrize("classes", [2, 5])
def test_noise_gives_no_findings_about_the_target(classes):
    rng = np.random.default_rng(1)
    table = pl.DataFrame({f"x{i}": rng.normal(size=400) for i in range(60)} | {"y": rng.integers(0, classes, 400)})
    assert fw.explore(table, "y").findings["sentence"].to_list() == [
        "No column by itself predicts y better than chance."
    ]


def test_leaks_copies_ids_constants_and_missing_targets():
    table = planted(500).with_columns(refund=pl.col("y") * 7, unit=pl.lit("kg"))
    table = pl.concat([table, table.head(40)]).with_row_index("row_id")
    table = table.with_columns(y=pl.when(~pl.col("row_id").is_between(100, 109)).then("y"))
    found = fw.explore(table, "y")
    assert found.findings.row(0, named=True)["code"] == "fw.Drop(['refund'])"
    assert found.data["repeated_rows"] == 40
    assert topics(found, "id")["columns"].to_list() == [["row_id"]]
    assert topics(found, "constant")["columns"].to_list() == [["unit"]]
    assert "y is missing in 10 rows" in topics(found, "target")["sentence"][0]
    assert sum(column(found, "a")["rates"]["rows"]) == 530


def test_train_against_test():
    train, test = planted(), planted(800, seed=1).drop("y", "twin")
    test = test.with_columns(pl.col("size") + 2, a=pl.when(pl.col("noise") > 1.5).then(pl.lit("new")).otherwise("a"))
    found = fw.explore(train, "y", test=test)
    drift = {row["column"]: row for row in found.drift.iter_rows(named=True)}
    assert drift["size"]["shifted"]
    assert not drift["noise"]["shifted"]
    assert drift["a"]["unseen"] == (test["a"] == "new").sum()
    assert found.findings["sentence"][0] == "The test table lacks twin, so a model can't use it."
    assert [sum(side) for side in found.data["test"]["columns"][0]["chart"]["counts"][0]] == [3_000, 800]


def test_text_is_read_as_the_numbers_and_dates_that_it_holds(ferry):
    found, table = fw.explore(ferry[0], "no_show"), fw.read(ferry[0])
    kilos = table["luggage"].str.strip_suffix(" kg").cast(pl.Float64)
    assert column(found, "luggage")["numbers"]["mean"] == pytest.approx(kilos.mean())
    days = table["sailing"].str.to_date("%d/%m/%Y")
    assert column(found, "sailing")["dates"] == {"first": str(days.min()), "last": str(days.max())}
    assert "weekday" in column(found, "sailing")["part"]["about"]


def test_coordinates_get_a_map_and_other_pairs_dont(data):
    (found,) = fw.explore(data / "california_housing" / "california_housing.csv", "MedHouseVal").data["maps"]
    assert (found["x"]["column"], found["y"]["column"], sum(found["rows"])) == ("Longitude", "Latitude", 20_640)
    assert fw.explore(fw.read(data / "diamonds" / "diamonds.csv").head(5_000)).data["maps"] == []


def test_before_and_after_a_recipe(titanic, tmp_path):
    recipe = fw.Recipe([fw.Impute("Age", "median"), fw.OneHot("Embarked"), fw.TargetEncode("Sex"), fw.Drop("Name")])
    shown = fw.explore(titanic, "Survived", recipe=recipe).data["recipe"]
    changed = {entry["name"]: entry for entry in shown["columns"]}
    assert list(changed) == ["Sex", "Age", "Embarked"]
    assert np.sum(changed["Age"]["before"]["counts"]) == 714
    assert np.sum(changed["Age"]["after"][0]["chart"]["counts"]) == 891
    assert {644, 168, 77} <= set(changed["Embarked"]["after"][0]["chart"]["counts"][0][0])
    assert [entry["column"] for entry in shown["dropped"]] == ["Name"]
    with pytest.raises(fw.NotFittedError):
        recipe.describe()
    recipe.fit(titanic, "Survived").save(tmp_path / "recipe.json")
    assert fw.explore(titanic, recipe=tmp_path / "recipe.json").data["recipe"]["columns"][1]["name"] == "Age"


def test_a_long_table_is_counted_in_full_and_its_page_is_no_larger():
    short, long = (fw.explore(planted(rows), "y") for rows in (3_000, 120_000))
    shape = column(long, "size")["distribution"]
    assert np.sum(shape["counts"]) + shape["below"] + shape["above"] == 120_000
    assert sum(column(long, "size")["rates"]["rows"]) == np.sum(long.data["pairs"][0]["rates"]["rows"]) == 120_000
    assert len(long.to_html()) - len(short.to_html()) < 5_000


def test_any_library_gives_the_same_summary(titanic):
    expected = fw.explore(titanic, "Survived")
    assert json.loads(expected.to_json()) == expected.data
    assert fw.explore(titanic.lazy(), "Survived").to_html() == expected.to_html()
    for other in (titanic.to_pandas(), titanic.to_arrow()):
        assert_frame_equal(fw.explore(other, "Survived").findings, expected.findings)


VALUES = [
    st.floats(),
    st.floats(-1, 1).map(lambda x: 1e9 + x * 1e-6),
    st.integers(-(2**63), 2**63 - 1),
    st.integers(0, 3),
    st.booleans(),
    st.text(max_size=4),
    st.sampled_from(["a", "b", "(missing)", "", "1", "2 kg", "01/02/2020"]),
    st.dates(),
    st.datetimes(dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 2)),
    st.lists(st.integers(0, 1), max_size=2),
    st.none(),
]


@st.composite
def odd_tables(draw):
    rows = draw(st.sampled_from([1, 2, 15, 40]))

    def values(choices):
        kind = draw(st.sampled_from(choices))
        return draw(st.lists(draw(st.sampled_from([kind, kind | st.none()])), min_size=rows, max_size=rows))

    names = draw(
        st.lists(st.sampled_from(["a", "^x$", "*", "", "rows", "value", "lat", "lon"]), max_size=3, unique=True)
    )
    return {name: values(VALUES) for name in names} | {"y": values(VALUES[:7])}


@settings(max_examples=settings().max_examples // 2)
@given(odd_tables())
def test_any_table_gets_a_page_that_counts_each_row(table):
    rows = len(table["y"])
    has_target = any(value is not None and value == value and value not in (np.inf, -np.inf) for value in table["y"])
    found = fw.explore(table, "y" if has_target else None, test=table)
    for entry in found.data["columns"]:
        if shape := entry.get("distribution"):
            beyond = shape["below"] + shape["above"] + entry["missing"] if shape["type"] == "histogram" else 0
            assert np.sum(shape["counts"]) + beyond == rows
    assert json.loads(found.to_json())["rows"] == rows
    assert "<h1>" in found.to_html()
    assert len(found.columns) == len(table) - has_target


# rates


def test_rates_of_two_columns(titanic):
    got = fw.rates(titanic, "Survived", by=["Sex", "Pclass"])
    expected = titanic.group_by("Sex", "Pclass").agg(rows=pl.len(), count=pl.sum("Survived"), rate=pl.mean("Survived"))
    assert_frame_equal(got.drop("low", "high"), expected, check_row_order=False, check_dtypes=False)
    for row in got.iter_rows(named=True):
        wilson = stats.binomtest(row["count"], row["rows"]).proportion_ci(method="wilson")
        assert (row["low"], row["high"]) == pytest.approx(wilson)
    assert fw.rates(titanic, "Survived", positive=0)["rows", "count"].rows() == [(891, 549)]
    assert len(fw.rates(titanic, "Survived", "Ticket")) == titanic["Ticket"].n_unique()


def test_rates_by_bins(titanic):
    got = fw.rates(titanic, "Survived", "Age", bins=[12, 18, 60])
    assert got["Age"].to_list() == ["up to 12", "12 to 18", "18 to 60", "over 60", None]
    cut = pd.cut(titanic["Age"].to_numpy(), [0, 12, 18, 60, 100])
    assert got["rows"].to_list() == [*cut.value_counts(), 177]
    even = fw.rates(titanic, "Survived", ["Fare", "Sex"], bins={"Fare": 3}).group_by("Fare").agg(pl.sum("rows"))
    assert even["rows"].to_list() == pytest.approx([297] * 3, abs=40)
    ties = fw.rates({"x": [0] * 80 + list(range(1, 21)), "y": [0, 1] * 50}, "y", "x")
    assert ties["x", "rows"].rows() == [("0", 80), ("over 0", 20)]


def test_rates_of_a_number_and_of_many_classes(titanic):
    for row in fw.rates(titanic, "Age", "Sex").iter_rows(named=True):
        ages = titanic.filter(pl.col("Sex") == row["Sex"])["Age"].drop_nulls().to_numpy()
        assert (row["rows"], row["mean"]) == (len(ages), pytest.approx(ages.mean()))
        assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(ages, 0).confidence_interval())
    expected = titanic.drop_nulls("Embarked").group_by("Sex", "Embarked").len("count")
    got = fw.rates(titanic, "Embarked", "Sex")["Sex", "Embarked", "count"]
    assert_frame_equal(got, expected, check_row_order=False, check_dtypes=False)


def test_a_users_column_keeps_its_name_in_rates():
    got = fw.rates({"rate": ["a", "a", "b"], "y": [1, 0, 1]}, "y", "rate")
    assert got["rate", "rate_"].rows() == [("a", 0.5), ("b", 1.0)]


# plot


@pytest.mark.parametrize(
    ("column", "by", "keywords", "drawn"),
    [
        ("Age", [], {}, "histogram"),
        ("Age", ["Survived", "Sex"], {}, "histogram"),
        ("Age", ["Survived", "Sex"], {"kind": "density"}, "density"),
        ("Age", [], {"bins": [18, 60]}, "bars"),
        ("Age", "SibSp", {}, "boxes"),
        ("Age", ["Pclass", "Sex"], {"kind": "strip"}, "boxes"),
        ("Embarked", "Fare", {}, "boxes"),
        ("Pclass", ["Survived", "Sex"], {}, "bars"),
        ("Fare", ["Age", "Sex"], {}, "scatter"),
        ("Fare", "Age", {"target": "Survived", "kind": "scatter"}, "scatter"),
        ("Age", [], {"target": "Embarked"}, "rates"),
        ("Sex", "Pclass", {"target": "Fare"}, "pair"),
    ],
)
def test_plot_draws_the_chart_that_fits(titanic, column, by, keywords, drawn):
    chart = fw.plot(titanic, column, by, **keywords)
    assert chart.data["chart"]["type"] == drawn
    picture = chart._repr_svg_()
    svg = ET.fromstring(picture)
    assert column in "".join(svg.itertext())
    assert sum(len(group) for group in svg.iter() if "role-mark" in group.get("class", "")) > 3
    assert "var(--" not in picture


def test_a_charts_counts_and_files(titanic, tmp_path):
    chart = fw.plot(titanic, "Age", ["Survived", "Sex"])
    shape = chart.data["chart"]
    women = titanic.filter(Sex="female", Survived=1)["Age"].drop_nulls().to_numpy()
    assert (
        shape["counts"][shape["panels"]["labels"].index("female")][1] == np.histogram(women, shape["edges"])[0].tolist()
    )
    curves = fw.plot(titanic, "Age", "Survived", kind="density").data["chart"]
    assert np.sum(curves["curves"]) * np.diff(curves["edges"])[0] == pytest.approx(1)
    first_class = fw.plot(titanic, "Fare", "Pclass", kind="box").data["chart"]["boxes"][0]
    assert first_class["box"][1:4] == pytest.approx(np.quantile(titanic.filter(Pclass=1)["Fare"], [0.25, 0.5, 0.75]))
    chart.save(tmp_path / "ages.png")
    assert struct.unpack(">I", (tmp_path / "ages.png").read_bytes()[16:20])[0] > 1_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: fw.explore(t, "Survive"), "Did you mean 'Survived'"),
        (lambda t: fw.explore(t.head(0)), "no rows"),
        (lambda t: fw.explore(t, taget="Sex"), "Did you mean 'target'"),
        (lambda t: fw.explore(t, "Sex", positive="woman"), "the classes are"),
        (lambda t: fw.explore(t, "Sex", task="binry"), "Did you mean 'binary'"),
        (lambda t: fw.explore(t, positive=1), "none is given"),
        (lambda t: fw.explore(t, recipe=3), "must be a Recipe"),
        (lambda t: fw.rates(t, "Survived", ["Sex", "sex"]), "named twice"),
        (lambda t: fw.rates(t, "Survived", "Age", bins=[30, 20]), "rising edges"),
        (lambda t: fw.rates(t, "Survived", "Sex", bins=3), "bins is for numbers"),
        (lambda t: fw.rates(t, "Survived", "Age", bins={"Fare": 3}), "'Fare'"),
        (lambda t: fw.plot(t, "Age", ["Sex", "Fare", "Pclass"]), "three columns"),
        (lambda t: fw.plot(t, "Sex", kind="density"), "numbers"),
        (lambda t: fw.plot(t, "Age", kind="pie"), "must be one of"),
        (lambda t: fw.plot(t, "Age").save("ages.gif"), "Known are"),
    ],
)
def test_bad_input_gets_a_clear_line(titanic, call, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        call(titanic)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    planted(300).rename({"a": "a\x1b[2J"}).write_csv("t.csv")
    assert main(["explore", "t.csv", "--target", "y"]) == 0
    printed = capsys.readouterr().out
    assert "a\\x1b[2J" in printed
    assert "\x1b" not in printed
    assert (tmp_path / "explore.html").read_text(encoding="utf-8") == fw.explore("t.csv", "y").to_html()
    assert main(["explore", "t.csv", "--out", "t.json"]) == 0
    assert json.loads((tmp_path / "t.json").read_text())["rows"] == 300
    planted(50).write_json("rows.json")
    before = (tmp_path / "rows.json").read_bytes()
    assert main(["explore", "rows.json", "--out", "rows.json"]) == 1
    with pytest.raises(fw.FileError, match="is an input"):
        fw.explore("rows.json").save("rows.json")
    assert (tmp_path / "rows.json").read_bytes() == before


def test_a_declared_category_keeps_its_order():
    sizes = pd.Categorical(["large"] * 5 + ["small"] * 3 + ["medium"] * 4, ["small", "medium", "large", "huge"], True)
    table = pd.DataFrame({"size": sizes, "y": [0, 1] * 6})
    assert fw.rates(table, "y", by="size").select("size", "rows").rows() == [("small", 3), ("medium", 4), ("large", 5)]


def test_new_values_are_not_zero_where_none_were_counted(voyage):
    unseen = dict(voyage.drift["column", "unseen"].iter_rows())
    assert (unseen["Sex"], unseen["Name"], unseen["Age"]) == (0, None, None)
    assert "not counted" in voyage.to_html()


def texts(chart):
    return [text.strip() for text in ET.fromstring(chart.to_svg()).itertext()]


def test_every_box_has_its_label():
    names = [f"area {letter}" for letter in "abcdefghijklmno"]
    table = {"price": np.random.default_rng(0).normal(size=300), "area": names * 20}
    assert set(names) <= set(texts(fw.plot(table, "price", by="area", kind="box")))


def test_categories_are_drawn_in_the_order_of_the_target():
    table = {"port": ["big"] * 4 + ["mid"] * 3 + ["small"] * 2 + [None], "y": [2.1] * 4 + [1.2] * 3 + [3.3] * 2 + [9.4]}
    order = ["small", "big", "mid", "(missing)"]
    assert [text for text in texts(fw.plot(table, "port", target="y")) if text in order] == order


def test_a_columns_type_can_be_given(tmp_path):
    (path := tmp_path / "t.csv").write_text("zip,y\n" + "".join(f"{1000 + i % 40},{i % 2}\n" for i in range(200)))
    assert column(fw.explore(path, "y", test=path, types={"zip": "text"}), "zip")["stored_as"] == "String"
    with pytest.raises(fw.ColumnError, match="Did you mean 'zip'"):
        fw.explore(path, types={"zipp": "text"})


def test_it_finds_the_entities_that_training_would_group_by():
    rng = np.random.default_rng(0)
    person = rng.permutation(np.repeat(np.arange(150), 6))
    traits = rng.normal(size=(150, 4))[person] + rng.normal(0, 0.05, (900, 4))
    table = pl.DataFrame(traits).with_columns(person=np.char.add("p", person.astype(str)))
    table = table.with_columns(y=rng.integers(0, 2, 150)[person])
    found = fw.explore(table, "y")
    assert found.findings["topic", "columns", "code"].row(0) == ("group", ["person"], None)
    assert "fw.Drop(['person'])" not in found.findings["code"]
    assert found.data["findings"][0]["train_options"] == {"group": ["person"]}


def test_a_key_that_looks_like_a_leak_is_to_be_grouped_by_and_not_dropped():
    person = np.random.default_rng(0).permutation(np.repeat(np.arange(150), 6))
    found = fw.explore({"person": [f"p{i}" for i in person], "y": person % 2}, "y")
    assert found.data["findings"][0]["train_options"] == {"group": ["person"]}
    assert found.findings["code"][0] is None


def test_it_finds_the_time_that_training_would_follow():
    rng = np.random.default_rng(0)
    days = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(900)]
    table = pl.DataFrame({"day": days, "x": rng.normal(size=900), "y": rng.normal(size=900).cumsum()})
    found = fw.explore(table.with_columns(pl.col("y") + 4 * pl.col("x")), "y")
    assert topics(found, "time")["columns"].to_list() == [["day"]]
    assert topics(fw.explore(table.with_columns(y=pl.col("x") + rng.normal(size=900)), "y"), "time").is_empty()
