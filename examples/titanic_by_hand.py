"""The classic Titanic walk-through, without its leaks.

    python examples/titanic_by_hand.py DATA_FOLDER [submission.csv]

DATA_FOLDER holds titanic/train.csv and titanic/test.csv, from Kaggle's Titanic competition.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import featwright as fw

folder = Path(sys.argv[1]) / "titanic"
train, test = fw.read(folder / "train.csv"), fw.read(folder / "test.csv")
X, y = train.drop("Survived"), train["Survived"]

recipe = fw.Recipe(
    [
        # Trim the three fares above 500. Later steps don't learn from those rows.
        fw.Outliers("Fare", "bounds", upper=500, action="trim"),
        # Titles, decks and family size.
        fw.Extract("Name", r" ([A-Za-z]+)\.", name="Title"),
        fw.Recode("Title", {"Mlle": "Miss", "Ms": "Miss", "Mme": "Mrs"}),
        fw.GroupRare("Title", min_count=10),
        fw.TextPart("Cabin", "first_letter", name="Deck"),
        fw.Derive({"FamilySize": "SibSp + Parch + 1", "LargeFamily": "flag(FamilySize > 4)"}),
        # Clean.
        fw.Impute("Age", "median", by=["Title", "Pclass"], indicator=True),
        fw.Impute("Fare", "median", by=["Pclass", "FamilySize"]),
        fw.Impute("Embarked", "mode"),
        fw.Impute("Deck", value="None"),
        fw.Transform("Fare", "log1p"),
        # Survival rates. A training row's rate never includes that row.
        fw.TargetEncode(["Sex", "Pclass"], "log_odds", cross=True),
        fw.TargetEncode(["Deck", "Ticket"]),
        fw.Drop(["PassengerId", "Name", "Cabin"]),
        fw.OneHot(fw.categorical()),
        fw.Scale(),
        fw.Select(method="importance", keep=10),
    ]
)


def fit(model, X, y):
    fitted = clone(recipe)
    return fitted, clone(model).fit(*fitted.prepare(X, y))


models = {
    "logistic regression": LogisticRegression(),
    "random forest": RandomForestClassifier(300, min_samples_leaf=3, random_state=0),
}
accuracies = {}
for name, model in models.items():
    probability = np.zeros(len(y))
    for train, validation in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        features, fitted = fit(model, X[train], y[train])
        probability[validation] = fitted.predict_proba(features.transform(X[validation]))[:, 1]
    accuracies[name] = accuracy_score(y, probability > 0.5)
    print(f"{name}: accuracy {accuracies[name]:.3f}, ROC AUC {roc_auc_score(y, probability):.3f}")

features, fitted = fit(models[max(accuracies, key=accuracies.get)], X, y)
print("Kept:", ", ".join(features.get_feature_names_out()))
submission = pl.DataFrame({"PassengerId": test["PassengerId"], "Survived": fitted.predict(features.transform(test))})
submission.write_csv(sys.argv[2] if len(sys.argv) > 2 else "submission.csv")
