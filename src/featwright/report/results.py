"""The results that users get: plain data that renders itself as a page, as JSON and as tables."""

from __future__ import annotations

import html
import json
import math
import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from featwright.errors import FileError, counted, listed
from featwright.report.run_record import RunRecord
from featwright.report.wording import printable
from featwright.tables.display import Readable
from featwright.tables.writing import PathLike, check_outputs, replacing

_FINDINGS_PRINTED = 8


def plain_data(value: Any) -> Any:
    """The value in JSON's types: lists for arrays and tuples, and None for what is not finite."""
    if isinstance(value, Mapping):
        return {key: plain_data(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return value.tolist() if finite else plain_data(value.tolist())
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Document:
    """A result that can be rendered and saved. `data` holds all of it, as dicts and lists."""

    template: ClassVar[str]
    formats: ClassVar[tuple[str, ...]] = (".html", ".json")

    def __init__(self, data: dict[str, Any], inputs: Sequence[PathLike] = ()) -> None:
        self.data, self._inputs = data, inputs

    def to_html(self) -> str:
        """Return one HTML page, which needs no network."""
        from featwright.report.page import render

        return render(self.template, self._context())

    def _context(self) -> dict[str, Any]:
        return self.data

    def to_json(self) -> str:
        """Return `data` as JSON."""
        return json.dumps(self.data, allow_nan=False)

    @classmethod
    def check_output(cls, path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
        """Raise a FileError if `save` could not write to this path, or if it is one of the inputs."""
        check_outputs([path], inputs)
        if Path(path).suffix.lower() not in cls.formats:
            raise FileError(f"Can't tell a format from the name {os.fspath(path)!r}. Known are {listed(cls.formats)}.")

    def save(self, path: PathLike) -> None:
        """Write a file.

        Parameters
        ----------
        path : str or Path
            Its ending selects the format: .html or .json, and for a chart also .svg or .png.
        """
        self.check_output(path, self._inputs)
        content = getattr(self, f"to_{Path(path).suffix.lower()[1:]}")()
        with replacing(path) as scratch:
            scratch.write_bytes(content if isinstance(content, bytes) else content.encode())

    def _table(self, rows: Iterable[Mapping[str, Any]], /, **schema: Any) -> pl.DataFrame:
        columns = [[row.get(name) for name in schema] for row in rows]
        return Readable(columns, schema=schema, orient="row", strict=False)


class Page(Document):
    @property
    def drift(self) -> pl.DataFrame:
        """Drift by column. `psi` is the population stability index, and `unseen` counts new categories."""
        rows, shares = self.data["test"]["columns"] if self.data["test"] else [], pl.Float64
        return self._table(
            rows,
            column=pl.String,
            psi=pl.Float64,
            shifted=pl.Boolean,
            unseen=pl.Int64,
            missing_in_training=shares,
            missing=shares,
        )

    def _repr_html_(self) -> str:
        """In a frame of its own, so that the page and the notebook can't touch each other."""
        return (
            f'<iframe sandbox="allow-scripts allow-modals" allow="clipboard-write" title="Featwright report" '
            f'style="width:100%;height:800px;border:0;resize:vertical" srcdoc="{html.escape(self.to_html())}"></iframe>'
        )


class Exploration(Page):
    """The findings and charts about a table, which `explore` returns.

    Attributes
    ----------
    findings, columns, outliers, pairs, associations, drift : polars.DataFrame
        Its parts as tables.
    data : dict
        All of it, as `save("explore.json")` writes it.

    Examples
    --------
    >>> found = fw.explore(pl.DataFrame({"age": [31, None, 45, 52], "plan": ["a", "b", "a", "a"]}))
    >>> found.columns.select("name", "missing").rows()
    [('age', 1), ('plan', 0)]
    """

    template = "exploration.html"

    @property
    def findings(self) -> pl.DataFrame:
        """The findings, most important first, each with the code of a step where one would help."""
        text = pl.String
        rows = self.data["findings"]
        return self._table(rows, sentence=text, topic=text, columns=pl.List(text), importance=pl.Float64, code=text)

    @property
    def columns(self) -> pl.DataFrame:
        """A row for each column but the target. `strength` is the share of the target's variance that it explains."""
        rows = (
            column | column.get("numbers", {}) | {"outliers": (column.get("outliers") or {}).get("rows")}
            for column in self.data["columns"]
        )
        numbers = dict.fromkeys(("strength", "mean", "std", "min", "q1", "median", "q3", "max"), pl.Float64)
        counts = dict.fromkeys(("missing", "distinct"), pl.Int64)
        return self._table(rows, name=pl.String, kind=pl.String, **counts, **numbers, outliers=pl.Int64)

    @property
    def outliers(self) -> pl.DataFrame:
        """The most extreme outliers of each column. Rows count from 0."""
        rows = (
            {"column": column["name"]} | found | outlier
            for column in self.data["columns"]
            if (found := column.get("outliers"))
            for outlier in found["farthest"]
        )
        return self._table(rows, row=pl.Int64, column=pl.String, value=pl.Float64, lower=pl.Float64, upper=pl.Float64)

    @property
    def associations(self) -> pl.DataFrame:
        """The pairs of columns that are most strongly associated."""
        rows = self.data["associations"]["pairs"] if self.data["associations"] else []
        return self._table(rows, columns=pl.List(pl.String), measure=pl.String, value=pl.Float64)

    @property
    def pairs(self) -> pl.DataFrame:
        """The pairs of columns that together best predict the target."""
        return self._table(self.data["pairs"], columns=pl.List(pl.String), strength=pl.Float64, interacts=pl.Boolean)

    def __repr__(self) -> str:
        data = self.data
        width = len(data["columns"]) + bool(data["target"])
        lines = [f"{data['title']}: {counted(data['rows'], 'row')}, {counted(width, 'column')}."]
        for number, finding in enumerate(data["findings"][:_FINDINGS_PRINTED], 1):
            sentence = printable(finding["sentence"]).replace("\n", "\\n")
            lines.append(textwrap.fill(sentence, 100, initial_indent=f"{number:>3}. ", subsequent_indent=" " * 5))
        if (more := len(data["findings"]) - _FINDINGS_PRINTED) > 0:
            lines.append(f"     And {counted(more, 'more finding')}.")
        return printable("\n".join(lines))


class RunReport(Page):
    """A trained run's scores, errors and features, as `run.report` holds them.

    Attributes
    ----------
    scores, columns, features, confusion, drift : polars.DataFrame
        Its parts as tables.
    data : dict
        All of it, as the run's report.json holds it.

    Examples
    --------
    >>> table = pl.DataFrame({"size": [i * 7 % 40 for i in range(60)]}).with_columns(price=pl.col("size") ** 0.5)
    >>> run = fw.train(table, "price", effort="quick", models=["linear"], discover=False, validation=0.3)
    >>> run.report.features["name"].to_list()
    ['size']
    >>> run.report.save("report.html")
    """

    template = "run.html"

    def _context(self) -> dict[str, Any]:
        return self.data | {"run": RunRecord.from_data(self.data["metrics"])}

    @property
    def scores(self) -> pl.DataFrame:
        """A row for each metric: the test score with its 95% interval, and those of raw columns and of the baseline."""
        numbers = dict.fromkeys(("score", "low", "high", "raw", "baseline"), pl.Float64)
        return self._table(self.data["scores"], metric=pl.String, **numbers)

    @property
    def columns(self) -> pl.DataFrame:
        """Each source column's importance to the whole ensemble, largest first. The shares add up to 1."""
        return self._table(self.data["columns"], name=pl.String, importance=pl.Float64)

    @property
    def features(self) -> pl.DataFrame:
        """Each recipe's features, most important first. Columns that belong together, such as dummies, are one row."""
        rows = ({"recipe": recipe["kind"]} | row for recipe in self.data["recipes"] for row in recipe["features"])
        texts, lists = pl.String, pl.List(pl.String)
        return self._table(
            rows,
            recipe=texts,
            name=texts,
            importance=pl.Float64,
            sentence=texts,
            formula=texts,
            sources=lists,
            members=lists,
        )

    @property
    def confusion(self) -> pl.DataFrame:
        """The held-out rows by their true class and the predicted one. It is empty for regression."""
        found = self.data["diagnostics"].get("confusion", {"labels": [], "counts": []})
        rows = (
            {"truth": truth, "predicted": predicted, "rows": rows}
            for truth, counts in zip(found["labels"], found["counts"], strict=True)
            for predicted, rows in zip(found["labels"], counts, strict=True)
        )
        return self._table(rows, truth=pl.String, predicted=pl.String, rows=pl.Int64)

    def __repr__(self) -> str:
        return printable(f"The report on {self.data['metrics']['target']}. To read it: .save('report.html')")


class Chart(Document):
    """One chart, which `plot` returns. It is saved as .svg, .png or .html, or as its counts in .json.

    Attributes
    ----------
    spec : dict
        The chart as Vega-Lite, to restyle.
    data : dict
        Its title, and the counts that it is drawn from.

    Examples
    --------
    >>> chart = fw.plot(pl.DataFrame({"plan": ["basic", "plus", "basic"]}), "plan")
    >>> chart.data["chart"]["labels"]
    ['basic', 'plus']
    >>> chart.save("plans.svg")
    """

    template = "chart.html"
    formats = (".svg", ".png", ".html", ".json")

    def __init__(self, title: str, data: Mapping[str, Any]) -> None:
        super().__init__({"title": title, "chart": plain_data(data)})

    @property
    def spec(self) -> dict[str, Any]:
        """The chart as Vega-Lite, which `altair.Chart.from_dict` takes too."""
        from featwright.report.page import standalone

        return standalone(self.data["title"], self.data["chart"])

    def to_svg(self) -> str:
        """Return the chart as SVG text."""
        import vl_convert

        return vl_convert.vegalite_to_svg(self.spec)

    def to_png(self) -> bytes:
        """Return the chart as a PNG image."""
        import vl_convert

        return vl_convert.vegalite_to_png(self.spec, scale=2)

    _repr_svg_ = to_svg

    def __repr__(self) -> str:
        return printable(f"A chart of {self.data['title']}. To see it outside a notebook: .save('chart.png')")
