"""The figures that the classic Titanic and California housing walk-throughs publish."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

import featwright as fw


def by(table, key, value):
    return dict(table.select(key, value).unique().sort(key).iter_rows())


def approx(expected):
    return pytest.approx(expected, abs=1e-6)


def test_missing_values(titanic, data):
    def missing_values(table):
        flags = fw.Recipe([fw.IsMissing(), fw.Keep(fw.matches("_missing$"))]).fit_transform(table)
        return {name.removesuffix("_missing"): count for name, count in flags.sum().row(0, named=True).items() if count}

    assert missing_values(titanic) == {"Age": 177, "Cabin": 687, "Embarked": 2}
    assert missing_values(fw.read(data / "titanic" / "test.csv")) == {"Age": 86, "Fare": 1, "Cabin": 327}


def test_survival_by_deck(titanic):
    steps = [
        fw.TextPart("Cabin", name="Deck"),
        fw.Impute("Deck", value="H"),
        fw.TargetEncode("Deck", smoothing=0, suffix="_rate"),
    ]
    rates = by(fw.Recipe(steps).fit(titanic, "Survived").transform(titanic), "Deck", "Deck_rate")
    expected = [0.466667, 0.744681, 0.593220, 0.757576, 0.75, 0.615385, 0.5, 0.299854, 0]
    assert rates == approx(dict(zip("ABCDEFGHT", expected, strict=True)))


def test_age_bands(titanic):
    steps = [
        fw.Impute("Age", value=29.7),
        fw.Bin("Age", edges=[1, 5, 16, 27, 39, 49, 69]),
        fw.CountEncode("Age", suffix="_rows"),
        fw.GroupStat("Survived", "sum", by="Age", name="survivors"),
    ]
    result = fw.Recipe(steps).fit_transform(titanic)
    assert list(by(result, "Age", "Age_rows").values()) == [14, 30, 56, 237, 391, 89, 67, 7]
    assert list(by(result, "Age", "survivors").values()) == [12, 19, 24, 86, 140, 34, 26, 1]


def test_survivors_by_sex_and_class(titanic):
    steps = [
        fw.TargetEncode(["Sex", "Pclass"], cross=True, smoothing=0, name="rate"),
        fw.Cross(["Sex", "Pclass"], name="k"),
    ]
    rates = by(fw.Recipe(steps).fit(titanic, "Survived").transform(titanic), "k", "rate")
    assert list(rates.values()) == approx([91 / 94, 70 / 76, 72 / 144, 45 / 122, 17 / 108, 47 / 347])
    assert next(iter(rates)) == "female | 1"


def test_mean_fare_by_class_after_trimming(titanic):
    steps = [
        fw.Outliers("Fare", "bounds", upper=500, action="trim"),
        fw.GroupStat("Fare", "mean", by="Pclass", name="m"),
    ]
    X, y = fw.Recipe(steps).prepare(titanic, "Survived")
    assert len(X) == len(y) == 888
    assert by(X, "Pclass", "m") == approx({1: 78.124061, 2: 20.662183, 3: 13.675550})


def test_three_standard_deviations_of_age(titanic):
    clipped = (
        fw.Outliers("Age", "zscore").fit(titanic).transform(titanic.head(2).with_columns(Age=pl.Series([-99, 999])))
    )
    assert clipped["Age"].to_list() == pytest.approx([-13.849845805, 73.248081100], abs=1e-9)


def test_fares_beyond_three_standard_deviations(titanic):
    found = fw.Outliers("Fare", "zscore").find(titanic)
    assert len(found) == fw.Outliers("Fare", "zscore", action="flag").fit_transform(titanic)["Fare_outlier"].sum() == 20
    assert titanic["Fare"].gather(found["row"]).to_list() == found["value"].to_list()


def test_fare_quartiles(titanic):
    assert np.bincount(fw.Bin("Fare", "quantile", bins=4).fit_transform(titanic)["Fare"]).tolist() == [
        223,
        224,
        222,
        222,
    ]


def test_distinct_tickets(titanic):
    steps = [fw.TextPart("Ticket", "last_word", name="last"), fw.Ordinal(["Ticket", "last"], min_count=1)]
    assert fw.Recipe(steps).fit_transform(titanic).select("Ticket", "last").max().row(0) == (681 - 1, 679 - 1)


@pytest.mark.parametrize(
    ("method", "expected"), [("ratio", [1.7, 0.896907, 0.319892]), ("log_odds", [0.530628, -0.108803, -1.139770])]
)
def test_odds_by_class(titanic, method, expected):
    fitted = fw.TargetEncode("Pclass", method, smoothing=0, suffix="_odds").fit(titanic, "Survived")
    assert list(by(fitted.transform(titanic), "Pclass", "Pclass_odds").values()) == approx(expected)


def test_the_california_ratio(data):
    table = fw.read(data / "california_housing" / "california_housing.csv")
    X, X_test, y, y_test = train_test_split(
        table.drop("MedHouseVal"), table["MedHouseVal"], test_size=0.2, random_state=0
    )
    ratio = fw.Derive({"ratio": "AveRooms / AveBedrms"})
    for recipe, expected in [(fw.Recipe([]), [0.60890, 0.59432]), (ratio, [0.61645, 0.60117])]:
        model = LinearRegression().fit(recipe.fit_transform(X), y)
        scores = [model.score(recipe.transform(X), y), model.score(recipe.transform(X_test), y_test)]
        assert scores == pytest.approx(expected, abs=1e-5)
    assert np.corrcoef(ratio.transform(table)["ratio"], table["MedHouseVal"])[0, 1] == approx(0.383672)
