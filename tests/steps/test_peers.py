"""Where scikit-learn, SciPy or feature-engine defines the same thing, our values equal theirs.

Where they differ on purpose, the test names the reason and holds what remains equal.
"""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from feature_engine import creation, datetime, discretisation, encoding, imputation, outliers, selection, transformation
from feature_engine.scaling import MeanNormalizationScaler
from sklearn import feature_selection, impute, metrics, preprocessing
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import featwright as fw

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning")


def make(seed, rows=800):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "a": rng.lognormal(0, 0.7, rows),
            "b": rng.normal(1, 3, rows),
            "with_nulls": np.where(rng.random(rows) < 0.2, np.nan, rng.poisson(6, rows)),
            "c": rng.choice(list("uvwxyz"), rows, p=[0.4, 0.25, 0.15, 0.12, 0.05, 0.03]),
            "when": pd.Timestamp("2019-12-20") + pd.to_timedelta(rng.integers(0, 9e7, rows), "s"),
        }
    )
    return table, pd.Series(rng.random(rows) < 0.2 + 0.4 * (table["c"] < "w") + 0.3 * (table["a"] > 1.3)).astype(int)


(TRAIN, Y), (NEW, _) = make(0), make(1)
AB, A, WITH_NULLS, C, WHEN = ["a", "b"], ["a"], ["with_nulls"], ["c"], ["when"]
PARTS = [
    "year",
    "semester",
    "quarter",
    "month",
    "week",
    "day",
    "day_of_year",
    "weekday",
    "weekend",
    "hour",
    "minute",
    "second",
]
THEIR_PARTS = [{"day": "day_of_month", "weekday": "day_of_week"}.get(part, part) for part in PARTS]

SAME = [
    (WITH_NULLS, fw.Impute(method="mean"), impute.SimpleImputer()),
    (WITH_NULLS, fw.Impute(method="median"), impute.SimpleImputer(strategy="median")),
    (WITH_NULLS, fw.Impute(method="mode"), impute.SimpleImputer(strategy="most_frequent")),
    (WITH_NULLS, fw.Impute(value=-1, indicator=True),
     impute.SimpleImputer(strategy="constant", fill_value=-1, add_indicator=True)),
    (WITH_NULLS, fw.IsMissing(), imputation.AddMissingIndicator()),
    (AB, fw.Outliers(), outliers.Winsorizer("iqr", tail="both", fold=1.5)),
    (AB, fw.Outliers(method="zscore", factor=2), outliers.Winsorizer("gaussian", tail="both", fold=2)),
    (AB, fw.Outliers(method="percentile", side="upper"), outliers.Winsorizer("quantiles", tail="right", fold=0.05)),
    (A, fw.Outliers(method="bounds", upper=2), outliers.ArbitraryOutlierCapper({"a": 2})),
    (AB + WITH_NULLS, fw.Scale(), preprocessing.StandardScaler()),
    (AB + WITH_NULLS, fw.Scale(method="minmax", between=(-1, 3)), preprocessing.MinMaxScaler((-1, 3))),
    (AB + WITH_NULLS, fw.Scale(method="robust"), preprocessing.RobustScaler()),
    (AB + WITH_NULLS, fw.Scale(method="maxabs"), preprocessing.MaxAbsScaler()),
    (AB, fw.Scale(method="mean"), MeanNormalizationScaler()),
    (A, fw.Transform(method="log"), transformation.LogTransformer()),
    (A, fw.Transform(method="log1p"), transformation.LogCpTransformer(C=1)),
    (A, fw.Transform(method="sqrt"), transformation.PowerTransformer(exp=0.5)),
    (A, fw.Transform(method="power", power=1.7), transformation.PowerTransformer(exp=1.7)),
    (AB, fw.Transform(method="reciprocal"), transformation.ReciprocalTransformer()),
    (AB, fw.Transform(method="exp"), preprocessing.FunctionTransformer(np.exp)),
    (AB, fw.Transform(method="arcsinh"), preprocessing.FunctionTransformer(np.arcsinh)),
    (A, fw.Transform(method="boxcox"), preprocessing.PowerTransformer("box-cox", standardize=False)),
    (AB + WITH_NULLS, fw.Transform(), preprocessing.PowerTransformer(standardize=False)),
    (AB, fw.Transform(method="uniform"), preprocessing.QuantileTransformer(n_quantiles=800)),
    (AB, fw.Spline(method="linear"), preprocessing.SplineTransformer(4, 1, knots="quantile")),
    (AB, fw.Spline(method="quadratic"), preprocessing.SplineTransformer(4, 2, knots="quantile")),
    (AB, fw.Spline(method="cubic", knots=5), preprocessing.SplineTransformer(5, 3, knots="quantile")),
    (AB, fw.Bin(closed="left"), preprocessing.KBinsDiscretizer(encode="ordinal", quantile_method="linear")),
    (AB, fw.Bin(method="width", output="dummies"),
     preprocessing.KBinsDiscretizer(encode="onehot-dense", strategy="uniform")),
    (AB, fw.Bin(method="kmeans"), preprocessing.KBinsDiscretizer(encode="ordinal", strategy="kmeans")),
    (AB, fw.Bin(bins=7), discretisation.EqualFrequencyDiscretiser(q=7)),
    (AB, fw.Bin(method="width"), discretisation.EqualWidthDiscretiser(bins=5)),
    (A, fw.Bin(edges=[-np.inf, 1, 2, np.inf]), discretisation.ArbitraryDiscretiser({"a": [-np.inf, 1, 2, np.inf]})),
    (C, fw.OneHot(), preprocessing.OneHotEncoder(sparse_output=False)),
    (C, fw.OneHot(drop_first=True), preprocessing.OneHotEncoder(drop="first", sparse_output=False)),
    (C, fw.Ordinal(), preprocessing.OrdinalEncoder()),
    (C, fw.Ordinal(order=list("zuyvxw")), preprocessing.OrdinalEncoder(categories=[list("zuyvxw")])),
    (C, fw.Ordinal(method="first_seen"), encoding.OrdinalEncoder("arbitrary")),
    (C, fw.Ordinal(method="target"), encoding.OrdinalEncoder("ordered")),
    (C, fw.CountEncode(), encoding.CountFrequencyEncoder()),
    (C, fw.CountEncode(method="share"), encoding.CountFrequencyEncoder("frequency")),
    (C, fw.GroupRare(min_share=0.1), encoding.RareLabelEncoder(0.1, n_categories=2)),
    (C, fw.TargetEncode(smoothing=0), encoding.MeanEncoder()),
    (C, fw.TargetEncode(smoothing=20), preprocessing.TargetEncoder(smooth=20)),
    (C, fw.TargetEncode(method="woe", smoothing=0), encoding.WoEEncoder()),
    (WHEN, fw.Recipe([fw.DateParts(parts=PARTS), fw.Drop("when")]),
     datetime.DatetimeFeatures(features_to_extract=THEIR_PARTS)),
    (AB, fw.Polynomial(degree=3), preprocessing.PolynomialFeatures(3, include_bias=False)),
    (AB, fw.Polynomial(powers=False), preprocessing.PolynomialFeatures(interaction_only=True, include_bias=False)),
    *((AB, fw.RowStat(method=how), creation.MathFeatures(AB, how)) for how in ("sum", "mean", "min", "max")),
    (AB, fw.Derive({"r": "a / b"}), creation.RelativeFeatures(A, ["b"], ["div"])),
]  # fmt: skip


@pytest.mark.parametrize(("columns", "ours", "theirs"), SAME, ids=[repr(case[1])[:70] for case in SAME])
def test_same_values_on_new_rows(columns, ours, theirs):
    got, expected = (np.asarray(maker.fit(TRAIN[columns], Y).transform(NEW[columns])) for maker in (ours, theirs))
    assert got.shape == expected.shape
    if isinstance(ours, fw.GroupRare):
        assert (got == expected).all()
    else:
        np.testing.assert_allclose(got.astype(float), expected.astype(float), rtol=1e-5, atol=1e-7)


def test_powers_and_ranks_equal_scipys():
    assert np.allclose(fw.Transform("a", "boxcox").fit_transform(TRAIN)["a"], scipy.stats.boxcox(TRAIN["a"])[0], 1e-5)
    assert np.allclose(fw.Transform("b").fit_transform(TRAIN)["b"], scipy.stats.yeojohnson(TRAIN["b"])[0], 1e-5)
    ranks = fw.Transform("with_nulls", "rank").fit_transform(TRAIN.dropna())["with_nulls"]
    assert ranks.tolist() == scipy.stats.rankdata(TRAIN["with_nulls"].dropna(), "dense").tolist()
    assert np.allclose(fw.Scale("b", sample=True).fit_transform(TRAIN)["b"], scipy.stats.zscore(TRAIN["b"], ddof=1))


def test_the_mad_rule_differs_only_as_feature_engine_rounds_its_constant():
    theirs = outliers.Winsorizer("mad", tail="both", fold=3.29).fit_transform(TRAIN[AB])
    np.testing.assert_allclose(fw.Outliers(method="mad").fit_transform(TRAIN[AB]), theirs, rtol=1e-4)


def test_the_tail_takes_the_populations_deviation_like_every_other_step():
    """feature-engine takes the sample's here, though the population's for outliers."""
    count = TRAIN["with_nulls"].count()
    ours = fw.Impute(method="tail", factor=3 * (count / (count - 1)) ** 0.5).fit_transform(TRAIN[WITH_NULLS])
    np.testing.assert_allclose(ours, imputation.EndTailImputer(fold=3).fit_transform(TRAIN[WITH_NULLS]))


def test_normal_scores_differ_only_at_the_ends():
    """scikit-learn puts the least and greatest values at -5.2 and 5.2, making outliers; we put them half a row in."""
    ours = fw.Transform(method="normal").fit_transform(TRAIN[A])["a"]
    theirs = preprocessing.QuantileTransformer(n_quantiles=800, output_distribution="normal").fit_transform(TRAIN[A])[
        :, 0
    ]
    assert np.isclose(ours, theirs).sum() == 798
    assert ours.max() == pytest.approx(scipy.stats.norm.isf(0.5 / 800))


def test_automatic_smoothing_differs_for_small_pure_levels():
    """scikit-learn goes by each category's own variance, so it doesn't shrink a category whose rows all agree."""
    X, y = pd.concat([TRAIN[C], pd.DataFrame({"c": ["once"]})]), [*Y, 1]
    ours = fw.TargetEncode().fit(X, y).transform(X)["c"].to_numpy()
    theirs = preprocessing.TargetEncoder().fit(X, y).transform(X)[:, 0]
    np.testing.assert_allclose(ours[:-1], theirs[:-1], atol=0.05)
    assert (theirs[-1], ours[-1] < 0.8) == (1, True)


@pytest.mark.parametrize(("y", "kind"), [(TRAIN["b"], "continuous"), (Y + (TRAIN["b"] > 2), "multiclass")])
def test_target_encoding_of_other_targets(y, kind):
    theirs = preprocessing.TargetEncoder(smooth=5, target_type=kind).fit(TRAIN[C], y).transform(NEW[C])
    np.testing.assert_allclose(fw.TargetEncode(smoothing=5).fit(TRAIN[C], y).transform(NEW[C]), theirs)


def test_regression_imputation_is_least_squares():
    known, missing = TRAIN.dropna(), NEW[NEW["with_nulls"].isna()]
    expected = LinearRegression().fit(known[AB], known["with_nulls"]).predict(missing[AB])
    np.testing.assert_allclose(
        fw.Impute("with_nulls", "regression").fit(TRAIN).transform(missing)["with_nulls"], expected
    )


def test_tree_bins_are_a_trees_leaves():
    leaves = DecisionTreeClassifier(max_leaf_nodes=4, min_samples_leaf=0.05).fit(TRAIN[A], Y).apply(TRAIN[A])
    assert metrics.adjusted_rand_score(leaves, fw.Bin("a", "tree", bins=4).fit_transform(TRAIN, Y)["a"]) == 1


@pytest.mark.parametrize("how", ["mean", "median", "min", "max", "sum", "count"])
def test_group_statistics_equal_pandas(how):
    ours = fw.GroupStat("with_nulls", how, by="c", name="stat").fit_transform(TRAIN)["stat"]
    np.testing.assert_allclose(ours, TRAIN.groupby("c")["with_nulls"].transform(how))


def test_haversine_distance():
    ours = fw.Distance(AB, to=[48.9, 2.35]).fit_transform(TRAIN)["distance"]
    theirs = metrics.pairwise.haversine_distances(np.radians(TRAIN[AB]), np.radians([[48.9, 2.35]]))[:, 0]
    np.testing.assert_allclose(ours, 6371.0088 * theirs)


def test_cyclical_parts_go_by_the_calendars_period():
    """feature-engine takes the greatest value seen as the period, which makes hours 0 and 23 the same."""
    ours = fw.DateParts(parts="hour", cyclical=True).fit_transform(TRAIN)[["when_hour_sin", "when_hour_cos"]]
    hours = pd.DataFrame({"hour": TRAIN["when"].dt.hour})
    np.testing.assert_allclose(
        ours, creation.CyclicalFeatures(max_values={"hour": 24}, drop_original=True).fit_transform(hours)
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (fw.Prune(), selection.DropConstantFeatures()),
        (fw.Prune(threshold=0.9), selection.DropConstantFeatures(tol=0.9)),
        (fw.Prune(method="duplicate"), selection.DropDuplicateFeatures()),
        (fw.Prune(method="correlated", threshold=0.9), selection.DropCorrelatedFeatures(threshold=0.9)),
        (fw.Select(fw.matches("^(a|b|z_near)$"), "correlation", keep=2), None),
    ],
    ids=repr,
)
def test_the_same_columns_are_dropped(ours, theirs):
    table = TRAIN[AB].assign(one=1, mostly=(TRAIN["a"] > 4) * 1, z_copy=TRAIN["b"], z_near=TRAIN["a"] + TRAIN["b"] / 50)
    if theirs is None:
        table, theirs = table[["a", "b", "z_near"]], feature_selection.SelectKBest(k=2)
    assert list(ours.fit(table, Y).get_feature_names_out()) == list(theirs.fit(table, Y).get_feature_names_out())


def test_mutual_information_is_counted_in_bins_less_its_bias():
    """scikit-learn's estimate for numbers uses neighbours and random jitter; for categories it is the plain count."""
    sentence = fw.Select("c", "mutual_info").fit(TRAIN[C], Y).describe()["sentence"][0]
    assert f"is {metrics.mutual_info_score(TRAIN['c'], Y) - 5 / 1600:.4f}".rstrip("0") + "." in sentence
