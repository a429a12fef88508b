"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import contextlib
import os
import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import featwright
from featwright.errors import FileError

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer(
    help="From a raw table to leak-free, explained features, a model, an honest score and predictions.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


Table = Annotated[str, typer.Argument(metavar="TABLE", help="A CSV, TSV, Parquet, Arrow or JSON Lines file.")]
Saved = Annotated[str, typer.Argument(metavar="RUN|RECIPE", help="A run's folder, or a recipe's file.")]
Out = Annotated[str | None, _option("FILE", "A .csv, .tsv, .parquet, .arrow or .jsonl file. [default: print CSV]")]
Separator = Annotated[str | None, _option("CHAR", "The separator of a text file. [default: found]")]
Encoding = Annotated[str | None, _option("NAME", "The encoding of a text file. [default: found]")]
Decimal = Annotated[str | None, _option(".|,", "The decimal mark of a text file. [default: found]")]
Target = Annotated[str, _option("COLUMN", "The column to predict.")]
Task = Annotated[str | None, _option("NAME", "binary, multiclass or regression. [default: found]")]
Metric = Annotated[str | None, _option("NAME", "What to improve. [default: log_loss or rmse]")]
Id = Annotated[str | None, _option("COLUMN", "The column that names each row. [default: found]")]
Use = Annotated[list[str] | None, _option("COLUMNS", "Learn from these columns only: a,b,c.")]
Drop = Annotated[list[str] | None, _option("COLUMNS", "Leave these columns out.")]
Group = Annotated[list[str] | None, _option("COLUMNS", "Keep each group, such as a person, in one fold.")]
Time = Annotated[list[str] | None, _option("COLUMNS", "Learn only from earlier rows.")]
OwnSteps = Annotated[str | None, _option("FILE", "Your own steps, which run first: .toml, or a saved recipe.")]
Discover = Annotated[bool, typer.Option(help="Search for new features, or only make the columns usable.")]
Effort = Annotated[str | None, _option("LEVEL", "quick, normal or thorough. [default: normal]")]
TimeLimit = Annotated[float | None, _option("SECONDS", "Stop searching for features after this long.")]
MaxFeatures = Annotated[int | None, _option("N", "The most columns to add. [default: 50 for trees, 200 for linear]")]
Seed = Annotated[int, _option("N", "Settles everything random. [default: 0]")]


def _given(context: typer.Context) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if value not in (None, (), [])}


def _version(asked: bool) -> None:
    if asked:
        print(f"featwright {featwright.__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def train(
    context: typer.Context,
    table: Table,
    target: Target,
    test: Annotated[str | None, _option("FILE", "Rows to predict, into predictions.csv.")] = None,
    out: Annotated[str, _option("FOLDER", "Where to save the run. [default: run]")] = "run",
    task: Task = None,
    metric: Metric = None,
    positive: Annotated[str | None, _option("LABEL", "Of two classes, the one that F1 is about.")] = None,
    id: Id = None,
    use: Use = None,
    drop: Drop = None,
    group: Group = None,
    time: Time = None,
    folds: Annotated[int, _option("N", "Folds of cross-validation. [default: 5]")] = 5,
    validation: Annotated[str | None, _option("FILE|FRACTION", "Score on these rows instead.")] = None,
    models: Annotated[list[str] | None, _option("NAMES", "The models to compare. [default: all]")] = None,
    recipe: OwnSteps = None,
    discover: Discover = True,
    effort: Effort = None,
    time_limit: TimeLimit = None,
    max_features: MaxFeatures = None,
    seed: Seed = 0,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Find features, choose a model, and score it honestly."""
    keywords = _given(context)
    if validation is not None and not os.path.exists(validation):
        with contextlib.suppress(ValueError):
            keywords["validation"] = float(validation)
    run = featwright.train(**keywords)
    print(f"{run.summary()}\n\nThe run is saved in {out}.")
    if run.test_predictions is not None:
        print(f"Its {len(run.test_predictions):,} predictions are in {os.path.join(out, 'predictions.csv')}.")
    print(f"  To see each feature:  featwright explain {shlex.quote(out)}")
    print(f"  To predict new rows:  featwright predict {shlex.quote(out)} new.csv --out predictions.csv")


@app.command()
def features(
    context: typer.Context,
    table: Table,
    target: Target,
    out: Annotated[str, _option("FILE", "Where to save the recipe. [default: recipe.json]")] = "recipe.json",
    model: Annotated[str, _option("KIND", "What the features are for: trees or linear. [default: trees]")] = "trees",
    task: Task = None,
    metric: Metric = None,
    id: Id = None,
    use: Use = None,
    drop: Drop = None,
    group: Group = None,
    time: Time = None,
    recipe: OwnSteps = None,
    discover: Discover = True,
    effort: Effort = None,
    time_limit: TimeLimit = None,
    max_features: MaxFeatures = None,
    seed: Seed = 0,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Find features, and save them as a recipe."""
    from featwright.report.summary import discoveries
    from featwright.run.training import find_features
    from featwright.tables.writing import check_not_input

    check_not_input(out, [table, recipe])
    if not out.lower().endswith(".json"):
        raise FileError(f"A recipe is saved as JSON, so its name must end in .json, not {out!r}.")
    keywords = {name: value for name, value in _given(context).items() if name != "out"}
    reading = {name: keywords.pop(name, None) for name in ("separator", "encoding", "decimal")}
    found = find_features(reading=reading, **keywords)
    found.save(out)
    print(f"{discoveries(found.findings(), turned_down=False)}\n\nThe recipe is saved in {out}.")
    print(f"  To see each feature:     featwright explain {shlex.quote(out)}")
    print(f"  To make them for a file: featwright transform {shlex.quote(out)} new.csv --out features.parquet")


@app.command()
def predict(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder.")],
    table: Table,
    out: Out = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Predict new rows: the id column, then the target."""
    _check(out, table)
    loaded = featwright.load(run)
    if not isinstance(loaded, featwright.Run):
        raise FileError(f"{run} is a recipe, which has no model. Give the run's folder.")
    _write(loaded.predictions(table, proba=proba, separator=separator, encoding=encoding, decimal=decimal), out)


@app.command()
def transform(
    saved: Saved,
    table: Table,
    out: Out = None,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Make the features for new rows."""
    from featwright.run.run import input_types, load_recipe

    _check(out, table)
    recipe = load_recipe(saved)
    reading: dict[str, Any] = {"separator": separator, "encoding": encoding, "decimal": decimal}
    _write(recipe.transform(featwright.read(table, types=input_types(recipe), **reading)), out)


@app.command()
def explain(saved: Saved) -> None:
    """Show each feature's meaning, formula, sources and gain."""
    from featwright.report.summary import discoveries, explanation
    from featwright.run.run import load_recipe

    recipe = load_recipe(saved)
    print(explanation(recipe.describe()))
    if len(findings := recipe.findings()):
        print(f"\n{discoveries(findings, turned_down=True)}")


def _check(out: str | None, table: str) -> None:
    from featwright.tables.writing import check_output

    if out not in (None, "-"):
        check_output(out, [table])


def _write(table: "pl.DataFrame", out: str | None) -> None:
    from featwright.tables.writing import write

    if out is None or out == "-":
        sys.stdout.buffer.write(table.write_csv().encode())
    else:
        write(table, out)
        print(f"Wrote {len(table):,} row{'s' * (len(table) != 1)} to {out}.", file=sys.stderr)
