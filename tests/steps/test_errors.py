"""Arguments that don't fit together get one line that names the cause."""

import json

import polars as pl
import pytest

import featwright as fw

TABLE = pl.DataFrame({"a": [1.0, 2.0, 3.0, 4.0], "b": [4, 3, 1, 2], "c": list("uuvv"), "y": [0.5, 1.5, 2.5, 3.5]})


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (fw.Bin("a", "edges"), "needs edges"),
        (fw.Bin("a", edges=[2], labels=["only"]), "1 label for 2 bins"),
        (fw.OneHot("a", levels=["u"]), "'u' can't be among the values"),
        (fw.Ordinal("b", order=[1, "1"]), "given twice"),
        (fw.GroupStat("a", by=[]), "at least one column"),
        (fw.Polynomial(["a", "b"], degree=200), "more than 10,000 products"),
        (fw.Impute("a", "range", between=(2, 1)), "lower end first"),
        (fw.Scale("a", "minmax", between=(2, 1)), "lower end first"),
        (fw.Outliers("a", "bounds"), "needs lower, upper or both"),
        (fw.Outliers("a", "bounds", lower=2, upper=1), "must not be above upper"),
        (fw.Outliers("a", "percentile", share=0.5), "below 0.5"),
        (fw.Distance(["a", "b"], to=[1]), "a latitude and a longitude"),
        (fw.LocalTarget("a"), "needs two columns"),
        (fw.Prune(threshold=0.5), "above 0.5"),
        (fw.Prune(method="shift"), "needs a table in against"),
        (fw.TargetEncode("c", name="rate"), "name goes with cross=True"),
        (fw.TargetEncode("c", "woe"), "needs classes"),
        (fw.Transform("a", "power"), "needs a power"),
        (fw.Scale(fw.numeric() - "absent"), "no column 'absent'"),
    ],
    ids=repr,
)
def test_at_fit(step, message):
    with pytest.raises(fw.FeatwrightError, match=f"^{type(step).__name__}: .*{message}"):
        step.fit(TABLE, "y")


def test_outside_fit():
    with pytest.raises(fw.ParameterError, match=r"no parameter 'metod'\. Did you mean 'method'"):
        fw.Scale().set_params(metod="robust")
    with pytest.raises(fw.ParameterError, match="Did you mean 'pandas'"):
        fw.Scale().set_output(transform="panda")
    with pytest.raises(fw.ColumnError, match="no column 'a'"):
        fw.Outliers("a").fit(TABLE).find(TABLE.drop("a"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1", "needs a list of steps"),
        ('[[steps]]\ncolumns = "a"', "Say which step it is"),
        ('[[steps]]\nstep = "Prune"\nmethod = "shift"\nagainst = "../other.csv"', "in the working folder"),
    ],
)
def test_in_toml(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(fw.ParameterError, match=message):
        fw.load(tmp_path / "r.toml")


@pytest.mark.parametrize(("old", "new"), [('"Scale", "arguments"', '"a b", "arguments"'), ('"numeric"', '"other"')])
def test_a_saved_step_with_an_impossible_name_or_selector(tmp_path, old, new):
    fw.Scale().fit(TABLE).save(path := tmp_path / "r.json")
    path.write_text(json.dumps(json.loads(path.read_text())).replace(old, new))
    with pytest.raises(fw.FileError):
        fw.load(path)


@pytest.mark.parametrize("given", ["table", "path outside the working folder"])
def test_the_other_table_of_a_saved_recipe_must_be_given_again_to_refit(tmp_path, given):
    TABLE.write_parquet(other := tmp_path / "other.parquet")
    fw.Prune(method="shift", against=TABLE if given == "table" else other).fit(TABLE).save(tmp_path / "r.json")
    loaded = fw.load(tmp_path / "r.json")
    assert loaded.transform(TABLE).equals(TABLE)
    with pytest.raises(fw.FileError, match="a table, which is not saved"):
        loaded.fit(TABLE)
