"""The same work in each library. A contestant takes a table and a target, fits, and returns the features.

It returns the kind of frame that it was given, so one that needs another kind pays for converting.
"""

import warnings

import category_encoders
import numpy as np
import polars as pl
import sklearn
from feature_engine import creation, datetime, discretisation, encoding, imputation, outliers, selection, transformation
from gators import clippers, data_cleaning, discretizers, encoders, imputers, scalers
from gators import feature_generation as generation
from gators import feature_generation_dt as generation_dt
from gators import feature_generation_str as generation_str
from gators.pipeline import Pipeline as GatorsPipeline
from polars_ds.pipeline import Blueprint
from sklearn import impute, preprocessing

import featwright as fw

warnings.simplefilter("ignore")
sklearn.set_config(assume_finite=True, skip_parameter_validation=True)

POWER_ROWS = 50_000  # we learn a power from this many rows, so the peers may too


def ours(make):
    return lambda X, y: make(list(X.columns)).fit_transform(X, y)


def scikit(make, fit_rows=None):
    def run(X, y):
        step = make(list(X.columns)).set_output(transform="polars" if isinstance(X, pl.DataFrame) else "pandas")
        return step.fit(X[:fit_rows]).transform(X) if fit_rows else step.fit_transform(X, y)

    return run


def on_pandas(make):
    def run(X, y):
        step = make(list(X.columns))
        if isinstance(X, pl.DataFrame):
            return pl.from_pandas(step.fit_transform(X.to_pandas(), y.to_pandas()))
        return step.fit_transform(X, y)

    return run


def on_polars(work):
    def run(X, y):
        return work(X, y) if isinstance(X, pl.DataFrame) else work(pl.from_pandas(X), pl.from_pandas(y)).to_pandas()

    return run


def gators(make):
    return on_polars(lambda X, y: make(X.columns).fit(X, y).transform(X))


def blueprint(build, X, y):
    table = X.with_columns(y)
    return build(Blueprint(table, target=y.name), X.columns).materialize(), table


def polars_ds(build):
    def work(X, y):
        pipeline, table = blueprint(build, X, y)
        return pipeline.transform(table)

    return on_polars(work)


WRAP = {
    "Featwright": ours,
    "scikit-learn": scikit,
    "feature-engine": on_pandas,
    "category_encoders": on_pandas,
    "gators": gators,
    "polars-ds": polars_ds,
}


def case(kind, fw_, sk=None, fe=None, ce=None, ga=None, ds=None, fit_rows=None):
    makers = dict(zip(WRAP, (fw_, sk, fe, ce, ga, ds), strict=True))
    contestants = {name: WRAP[name](make) for name, make in makers.items() if make}
    return kind, contestants | ({"scikit-learn": scikit(sk, fit_rows)} if fit_rows else {})


PARTS = ["year", "month", "hour"]

# For each step: the kind of column that it takes, and its contestants. Each maker is given the columns' names.
SINGLE = {
    "Impute, mean": case(
        "incomplete", lambda c: fw.Impute(c, "mean"), lambda c: impute.SimpleImputer(),
        lambda c: imputation.MeanMedianImputer("mean", c), ga=lambda c: imputers.NumericImputer(strategy="mean"),
        ds=lambda b, c: b.impute(c, "mean"),
    ),
    "Impute, median": case(
        "incomplete", lambda c: fw.Impute(c, "median"), lambda c: impute.SimpleImputer(strategy="median"),
        lambda c: imputation.MeanMedianImputer("median", c), ga=lambda c: imputers.NumericImputer(strategy="median"),
        ds=lambda b, c: b.impute(c, "median"),
    ),
    "Impute, mode": case(
        "incomplete text", lambda c: fw.Impute(c, "mode"), lambda c: impute.SimpleImputer(strategy="most_frequent"),
        lambda c: imputation.CategoricalImputer("frequent", variables=c),
        ga=lambda c: imputers.StringImputer(strategy="most_frequent"),
    ),
    "IsMissing": case(
        "incomplete", fw.IsMissing, lambda c: impute.MissingIndicator(), lambda c: imputation.AddMissingIndicator(),
        ga=lambda c: generation.IsNull(subset=c),
    ),
    "Outliers, iqr": case(
        "full", fw.Outliers, fe=lambda c: outliers.Winsorizer("iqr", "both", 1.5), ga=lambda c: clippers.IQRClipper()
    ),
    "Outliers, percentile": case(
        "full", lambda c: fw.Outliers(c, "percentile", share=0.01),
        fe=lambda c: outliers.Winsorizer("quantiles", "both", 0.01), ga=lambda c: clippers.QuantileClipper(),
        ds=lambda b, c: b.winsorize(c, 0.01, 0.99),
    ),
    "Scale, standard": case(
        "full", fw.Scale, lambda c: preprocessing.StandardScaler(), ga=lambda c: scalers.StandardScaler(),
        ds=lambda b, c: b.scale(c, "standard"),
    ),
    "Scale, minmax": case(
        "full", lambda c: fw.Scale(c, "minmax"), lambda c: preprocessing.MinMaxScaler(),
        ga=lambda c: scalers.MinmaxScaler(), ds=lambda b, c: b.scale(c, "min_max"),
    ),
    "Scale, robust": case(
        "full", lambda c: fw.Scale(c, "robust"), lambda c: preprocessing.RobustScaler(),
        ga=lambda c: scalers.RobustScaler(), ds=lambda b, c: b.robust_scale(c, 0.25, 0.75),
    ),
    "Transform, log1p": case(
        "full", lambda c: fw.Transform(c, "log1p"), lambda c: preprocessing.FunctionTransformer(np.log1p),
        lambda c: transformation.LogCpTransformer(C=1), ga=lambda c: scalers.Log1pScaler(),
    ),
    "Transform, yeojohnson": case(
        "full", fw.Transform, lambda c: preprocessing.PowerTransformer(standardize=False), fit_rows=POWER_ROWS
    ),
    "Transform, uniform": case(
        "full", lambda c: fw.Transform(c, "uniform"), lambda c: preprocessing.QuantileTransformer()
    ),
    "Spline, cubic": case(
        "full", lambda c: fw.Spline(c, "cubic"), lambda c: preprocessing.SplineTransformer(4, knots="quantile")
    ),
    "Bin, quantile": case(
        "full", fw.Bin, lambda c: preprocessing.KBinsDiscretizer(encode="ordinal"),
        lambda c: discretisation.EqualFrequencyDiscretiser(q=5),
        ga=lambda c: discretizers.EqualSizeDiscretizer(as_numerics=True),
    ),
    "Bin, width": case(
        "full", lambda c: fw.Bin(c, "width"),
        lambda c: preprocessing.KBinsDiscretizer(encode="ordinal", strategy="uniform"),
        lambda c: discretisation.EqualWidthDiscretiser(bins=5),
        ga=lambda c: discretizers.EqualLengthDiscretizer(as_numerics=True),
    ),
    "OneHot": case(
        "few", fw.OneHot, lambda c: preprocessing.OneHotEncoder(sparse_output=False, dtype=np.int8),
        ga=lambda c: encoders.OneHotEncoder(), ds=lambda b, c: b.one_hot_encode(c),
    ),
    "Ordinal": case(
        "many", fw.Ordinal, lambda c: preprocessing.OrdinalEncoder(), lambda c: encoding.OrdinalEncoder("arbitrary"),
        ga=lambda c: encoders.OrdinalEncoder(), ds=lambda b, c: b.ordinal_encode(c),
    ),
    "CountEncode": case(
        "many", fw.CountEncode, fe=lambda c: encoding.CountFrequencyEncoder(), ga=lambda c: encoders.CountEncoder()
    ),
    "GroupRare": case(
        "many", fw.GroupRare, fe=lambda c: encoding.RareLabelEncoder(0.01),
        ga=lambda c: encoders.RareCategoryEncoder(min_count=0.01),
    ),
    "BinaryEncode": case(
        "many", fw.BinaryEncode, ce=lambda c: category_encoders.BinaryEncoder(), ga=lambda c: encoders.BinaryEncoder()
    ),
    "HashEncode": case(
        "many", lambda c: fw.HashEncode(c, buckets=16, output="codes"), ga=lambda c: encoders.HashEncoder()
    ),
    # Only scikit-learn's and ours are out of fold. The others encode each row with its own target.
    "TargetEncode": case(
        "many", fw.TargetEncode, lambda c: preprocessing.TargetEncoder(), lambda c: encoding.MeanEncoder(),
        ga=lambda c: encoders.TargetEncoder(), ds=lambda b, c: b.target_encode(c),
    ),
    "DateParts": case(
        "dates", lambda c: fw.DateParts(c, PARTS), fe=lambda c: datetime.DatetimeFeatures(c, PARTS),
        ga=lambda c: generation_dt.OrdinalFeatures(subset=c, components=PARTS),
    ),
    "Extract": case(
        "codes", lambda c: fw.Extract(c, r"_(\d+)/"),
        ga=lambda c: generation_str.RegexExtractFeatures(subset=c, pattern=r"_(?P<n>\d+)/"),
    ),
    "TextStat, length": case("codes", fw.TextStat, ga=lambda c: generation_str.Length(subset=c)),
    "RowStat, mean": case(
        "full", lambda c: fw.RowStat(c, "mean"), fe=lambda c: creation.MathFeatures(c, "mean"),
        ga=lambda c: generation.RowStatisticsFeatures(column_groups={"all": c}, func=["mean"]),
    ),
    "Polynomial": case(
        "full", lambda c: fw.Polynomial(c[:4]), lambda c: preprocessing.PolynomialFeatures(include_bias=False),
        ga=lambda c: generation.PolynomialFeatures(subset=c[:4]),
    ),
    "Prune, correlated": case(
        "full", lambda c: fw.Prune(c, "correlated"), fe=lambda c: selection.DropCorrelatedFeatures(threshold=0.95),
        ga=lambda c: data_cleaning.CorrelationFilter(max_corr=0.95),
    ),
}  # fmt: skip


# For each of the cheapest steps: the kind of column that it takes, our step and scikit-learn's.
CHEAP = {
    "Impute, mean": ("incomplete", fw.Impute(method="mean"), impute.SimpleImputer()),
    "Impute, median": ("incomplete", fw.Impute(method="median"), impute.SimpleImputer(strategy="median")),
    "Scale, standard": ("full", fw.Scale(), preprocessing.StandardScaler()),
    "Scale, robust": ("full", fw.Scale(method="robust"), preprocessing.RobustScaler()),
    "Transform, log1p": ("full", fw.Transform(method="log1p"), preprocessing.FunctionTransformer(np.log1p)),
}


def shared_steps(X):
    """What polars-ds and gators both have, on whatever columns the table holds."""
    numbers = [c for c, dtype in X.schema.items() if dtype.is_numeric()]
    text = [c for c, dtype in X.schema.items() if dtype == pl.String]
    few = [c for c in text if X[c].n_unique() <= 50]
    many = [c for c in text if c not in few]
    by_target, by_order = many[::2], many[1::2]
    steps = [
        (numbers, fw.Impute(numbers, "median"), lambda b, c: b.impute(c, "median"),
         lambda c: imputers.NumericImputer(strategy="median", subset=c)),
        (numbers, fw.Outliers(numbers, "percentile", share=0.01), lambda b, c: b.winsorize(c, 0.01, 0.99),
         lambda c: clippers.QuantileClipper(subset=c)),
        (numbers, fw.Scale(numbers), lambda b, c: b.scale(c, "standard"), lambda c: scalers.StandardScaler(subset=c)),
        (few, fw.OneHot(few), lambda b, c: b.one_hot_encode(c), lambda c: encoders.OneHotEncoder(subset=c)),
        (by_order, fw.Ordinal(by_order), lambda b, c: b.ordinal_encode(c), lambda c: encoders.OrdinalEncoder(subset=c)),
        (by_target, fw.TargetEncode(by_target), lambda b, c: b.target_encode(c),
         lambda c: encoders.TargetEncoder(subset=c)),
    ]  # fmt: skip
    steps = [step for step in steps if step[0]]

    def build(plan, _):
        for columns, _, add, _ in steps:
            plan = add(plan, columns)
        return plan

    return {
        "Featwright": lambda _: fw.Recipe([step[1] for step in steps]),
        "polars-ds": build,
        "gators": lambda _: GatorsPipeline(steps=[(str(i), step[3](step[0])) for i, step in enumerate(steps)]),
    }
