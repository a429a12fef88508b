"""Every step once, on real tables, with the first column that it makes.

python examples/tour.py DATA_FOLDER
"""

import sys
from pathlib import Path

import featwright as fw

SALARIES = "employee_salaries/employee_salaries.csv"
# Those who were hired in the same division before each employee, and a small table of our own.
HIRES = fw.Related("hires", Path(sys.argv[1]) / SALARIES, "division", time="date_first_hired", at="date_first_hired")
PORTS = fw.Related("ports", {"Embarked": ["S", "C", "Q"], "country": ["England", "France", "Ireland"]}, "Embarked")

TOUR = {
    ("titanic/train.csv", "Survived"): [
        fw.Impute("Age", "regression", using=["Pclass", "SibSp", "Fare"]),
        fw.IsMissing("Cabin"),
        fw.Outliers("Fare", "iqr", action="clip"),
        fw.Scale("Age", "robust"),
        fw.Transform("Fare", "yeojohnson"),
        fw.Spline("Age", "cubic"),
        fw.Bin("Age", "tree", bins=3, output="labels"),
        fw.OneHot("Embarked"),
        fw.Ordinal("Embarked", order=["S", "C", "Q"]),
        fw.CountEncode("Ticket", min_count=1),
        fw.GroupRare("Cabin", min_count=2),
        fw.Recode("Sex", {"female": 1, "male": 0}),
        fw.IsIn("Pclass", [1, 2]),
        fw.TargetEncode(["Sex", "Pclass"], "woe", cross=True),
        fw.WeightOfEvidence("Fare", monotone=True),
        fw.TargetRank("Embarked"),
        fw.Extract("Name", r" ([A-Za-z]+)\.", name="Title"),
        fw.TextPart("Cabin", "first_letter"),
        fw.TextStat("Name", "words"),
        fw.SplitMixed("Ticket"),
        fw.Derive({"Alone": "SibSp + Parch == 0"}),
        fw.GroupStat("Fare", "median", by="Pclass", relative="ratio"),
        fw.Cross(["Sex", "Embarked"]),
        fw.Join(PORTS),
        fw.Select(method="mutual_info", keep=3),
        fw.Prune(method="sparse", threshold=0.5),
        fw.Drop("PassengerId"),
        fw.Predictors(["Sex", "Age"]),
        fw.Keep(fw.numeric()),
    ],
    (SALARIES, "current_annual_salary"): [
        fw.DateParts("date_first_hired", "month", cyclical=True),
        fw.DateDiff("date_first_hired", "2000-01-01", unit="years"),
        fw.Holidays("date_first_hired", "US", parts="days_since_holiday"),
        fw.Aggregate(HIRES, statistics="count", windows="365d"),
        fw.Lag(HIRES, "current_annual_salary"),
        fw.SeasonalLag(HIRES, "current_annual_salary"),
        fw.TimeSince(HIRES),
        fw.AsOfJoin(HIRES, "employee_position_title"),
        fw.Tokens("employee_position_title", max_words=5),
        fw.Tidy("division"),
        fw.BinaryEncode("department"),
        fw.HashEncode("division", output="codes"),
    ],
    ("used_cars/car_details_v3.csv", "selling_price"): [fw.ReadNumber("mileage")],
    ("spaceship_titanic/train.csv", "Transported"): [
        fw.Split("Cabin", "/", names=["Deck", "Number", "Side"]),
        fw.RowStat(["RoomService", "FoodCourt", "Spa"], "sum", name="Spending"),
    ],
    ("california_housing/california_housing.csv", "MedHouseVal"): [
        fw.LinearScore(["MedInc", "HouseAge", "AveOccup"]),
        fw.Polynomial(["MedInc", "HouseAge"]),
        fw.Distance(["Latitude", "Longitude"], to=[37.77, -122.42], name="KmToSanFrancisco"),
        fw.LocalTarget(["Latitude", "Longitude"]),
    ],
}

for (file, target), steps in TOUR.items():
    table = fw.read(Path(sys.argv[1]) / file)
    for step in steps:
        result = step.fit_transform(table, target)
        print(step)
        if isinstance(step, fw.Drop | fw.Keep | fw.Predictors | fw.Prune | fw.Select):
            dropped = [name for name in table.columns if name not in (*result.columns, target)]
            print(f"    drops {', '.join(dropped)}")
        else:
            made = next(row for row in step.describe().to_dicts() if not row["sentence"].endswith("is as given."))
            print(f"    {made['sentence']}\n    {made['feature']}: {result[made['feature']].head(3).to_list()}")
