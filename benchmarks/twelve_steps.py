"""One pipeline, in Featwright and in scikit-learn with feature-engine.

Run as a script, it prints one contestant's memory, in a process that has loaded nothing else. That needs Linux.
"""

import re
import sys
from pathlib import Path

INCOMPLETE, PARTS = ["incomplete0", "incomplete1", "incomplete2"], ["year", "month", "hour"]


def ours():
    import featwright as fw

    return fw.Recipe(
        [
            fw.Impute(INCOMPLETE, "median", indicator=True),
            fw.Impute("some", "constant"),
            fw.GroupRare("some", min_share=0.02),
            fw.Outliers(INCOMPLETE, "iqr"),
            fw.Derive({"ratio": "full0 / full1"}),
            fw.Transform(["full0", "full1"], "log"),
            fw.Bin(["full2", "full3"], "quantile"),
            fw.Recipe([fw.DateParts("when", PARTS), fw.Drop("when")]),
            fw.CountEncode("most"),
            fw.TargetEncode("many"),
            fw.OneHot(["few", "some"]),
            fw.Scale([*INCOMPLETE, "full0", "full1", "ratio"]),
        ]
    )


def theirs():
    """For each step, the quicker of scikit-learn's and feature-engine's."""
    from feature_engine import creation, datetime, encoding, imputation, outliers, transformation
    from sklearn import compose, preprocessing
    from sklearn.pipeline import make_pipeline

    def on(columns, step):
        return compose.make_column_transformer(
            (step, columns), remainder="passthrough", verbose_feature_names_out=False
        ).set_output(transform="pandas")

    return make_pipeline(
        imputation.AddMissingIndicator(variables=INCOMPLETE),
        imputation.MeanMedianImputer("median", INCOMPLETE),
        imputation.CategoricalImputer(variables=["some"]),
        encoding.RareLabelEncoder(0.02, variables=["some"]),
        outliers.Winsorizer("iqr", "both", 1.5, variables=INCOMPLETE),
        creation.RelativeFeatures(["full0"], ["full1"], ["div"]),
        transformation.LogTransformer(["full0", "full1"]),
        on(["full2", "full3"], preprocessing.KBinsDiscretizer(encode="ordinal")),
        datetime.DatetimeFeatures(["when"], PARTS),
        encoding.CountFrequencyEncoder(variables=["most"]),
        on(["many"], preprocessing.TargetEncoder()),
        encoding.OneHotEncoder(variables=["few", "some"]),
        on([*INCOMPLETE, "full0", "full1", "full0_div_full1"], preprocessing.StandardScaler()),
    )


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


if __name__ == "__main__":
    import pickle

    who, path = sys.argv[1:]
    pipeline = {"ours": ours, "theirs": theirs}[who]()
    with open(path, "rb") as file:
        X, y = pickle.load(file)  # our own scratch file; unlike Parquet, it leaves no buffers behind
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = megabytes("VmRSS")
    pipeline.fit_transform(X, y)
    print(before, megabytes("VmHWM"))
