"""One hand-made feature, and what it adds to a linear regression.

    python examples/california_ratio.py DATA_FOLDER

DATA_FOLDER holds california_housing/california_housing.csv: the 1990 census table of Pace and Barry (1997),
with scikit-learn's column names.
"""

import sys
from pathlib import Path

from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import featwright as fw

table = fw.read(Path(sys.argv[1]) / "california_housing" / "california_housing.csv")
X, X_test, y, y_test = train_test_split(table.drop("MedHouseVal"), table["MedHouseVal"], test_size=0.2, random_state=0)

for name, steps in [("before", []), ("after", [fw.Derive({"RoomsPerBedroom": "AveRooms / AveBedrms"})])]:
    model = make_pipeline(fw.Recipe(steps), LinearRegression()).fit(X, y)
    print(f"{name}: R2 {model.score(X, y):.5f} on training rows, {model.score(X_test, y_test):.5f} on test rows")
