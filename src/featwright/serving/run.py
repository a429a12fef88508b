"""A trained run: its scores and explanations, and how it is saved and loaded."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import polars as pl

from featwright.errors import FileError, ParameterError, nearest
from featwright.recipe import Recipe
from featwright.report.run_record import RunRecord
from featwright.report.summary import run_summary
from featwright.serving.explanation import explain_features
from featwright.serving.folder import MANIFEST, METRICS
from featwright.serving.predicting import PredictingRun
from featwright.serving.scorecard import scorecard_table
from featwright.serving.storage import read_recipes, read_run, save_run
from featwright.tables.display import Readable
from featwright.tables.writing import PathLike
from featwright.threads import check_not_forked


class Run(PredictingRun):
    """A trained model with its features and scores, as `train` returns it and `load` opens it.

    Its methods take raw rows: a Polars or pandas frame, a dict of columns, an array, or the path of a file. A Polars
    LazyFrame or a Spark DataFrame is predicted in batches, and gives a frame of the same kind.

    Attributes
    ----------
    id : str or None
        The column that names each prediction.
    recipes : dict
        The fitted Recipe for each kind of model in the ensemble, such as "trees" and "linear".
    report : RunReport or None
        The report, with its tables and `save("report.html")`.
    out_of_fold : polars.DataFrame or None
        Each model's out-of-fold predictions for the training rows, by row position.
    test_predictions : polars.DataFrame or None
        The predictions for the `test` table of `train`. A loaded run has them in `predictions.csv` only.

    Examples
    --------
    >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
    >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
    >>> run.predict_row({"age": 58})
    'yes'
    """

    @property
    def recipe(self) -> Recipe:
        """The fitted features of the top-weighted model. `recipes` also has those of an ensemble's other models."""
        return next(iter(self.recipes.values()))

    @property
    def task(self) -> str:
        """One of "binary", "multiclass" and "regression"."""
        return self.target.task

    @property
    def score(self) -> dict[str, float]:
        """The test score by metric, from rows that took no part in choosing features or models."""
        return dict(self._record.scores.score)

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`: scores, intervals, the leaderboard, suspected leaks and versions."""
        return self._record.to_data()

    @property
    def leaderboard(self) -> pl.DataFrame:
        """The models that were compared, best first. `metrics["leaderboard"]` has their other scores too."""
        rows, metric = self._record.models.leaderboard, self._record.problem.metric
        schema: dict[str, Any] = {"model": pl.String, metric: pl.Float64, "training": pl.Float64}
        schema |= {"folds": pl.List(pl.Float64), "chosen": pl.Boolean, "note": pl.String, "settings": pl.String}
        return Readable([vars(row) | {metric: row.score, "settings": json.dumps(row.settings)} for row in rows], schema)

    @property
    def scorecard(self) -> pl.DataFrame:
        """The bins of a run with `models="scorecard"`: column, bin, rows, event_rate, woe, iv and points.

        A row's score is the sum of its bins' points. 600 points mean odds of 50 to 1 against the positive class, and
        each 20 more double those odds. The run's folder has the table as `scorecard.csv`.
        """
        if (table := scorecard_table(self)) is None:
            raise ParameterError("This run's model is no scorecard. Train with scorecard as the only one of models.")
        return Readable(table)

    def summary(self) -> str:
        """Describe the data, the features, the model and its score in plain words. Printing a run shows this."""
        return run_summary(self._record, self.report.data if self.report else None)

    def explain(self, full: bool = False) -> str:
        """List the most important features, each with its meaning, as `featwright explain` does.

        Parameters
        ----------
        full : bool, default False
            List every feature with its formula, imputation and scaling, and the candidates that were rejected.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> "age" in run.explain()
        True
        """
        return explain_features(self.recipes, self.report, full)

    def save(self, path: PathLike) -> None:
        """Write the run to a folder of plain data files, with no pickle.

        A run that is already there is replaced atomically. Its files' permissions are kept, and so are all other
        files in the folder.

        Parameters
        ----------
        path : str or path
            The folder, which is created if need be.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> run.save("run")
        >>> fw.load("run").score == run.score
        True
        """
        save_run(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Run:
        """Open a saved run. `fw.load` does the same, and also opens recipes.

        Parameters
        ----------
        path : str or path
            The run's folder.
        """
        check_not_forked()
        return cls(**vars(read_run(path)))

    def __repr__(self) -> str:
        return self.summary() if self.record else f"A run that predicts {self.target.name!r}."

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_() if self.report else None

    @property
    def _record(self) -> RunRecord:
        if self.record is None:
            raise FileError(f"This run has no scores, as its {METRICS} was missing or damaged when it was loaded.")
        return self.record


def load(path: PathLike) -> Any:
    """Open a saved run or recipe. No code in the files is run.

    Parameters
    ----------
    path : str or path
        A run's folder, a fitted recipe's JSON file, or a TOML file that lists steps.

    Returns
    -------
    Run or Recipe
        A `Run` for a folder. A `Recipe` for a file, which is unfitted if it comes from TOML.

    Examples
    --------
    >>> fw.Scale("x").fit({"x": [1, 3]}).save("recipe.json")
    >>> fw.load("recipe.json").transform_row({"x": 3})
    {'x': 1.0}
    """
    return Run.load(path) if _existing(path).is_dir() else Recipe.load(path)


def load_recipe(path: PathLike) -> Recipe:
    """A fitted recipe from its file, or from a run's folder without loading the models."""
    recipe = next(iter(read_recipes(path).values())) if Path(_existing(path), MANIFEST).exists() else Recipe.load(path)
    if not recipe.__sklearn_is_fitted__():
        raise FileError(f"{path} lists steps, which have to be fitted first: give it to train as --recipe.")
    return recipe


def _existing(path: PathLike) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        beside = map(str, found.parent.glob("*"))
        raise FileError(f"There is no run or recipe at {str(path)!r}.{nearest(found, beside)}")
    return found
