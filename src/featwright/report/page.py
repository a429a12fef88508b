"""A result's data as one HTML page, with its styles, scripts and charts inside it."""

from __future__ import annotations

import base64
import contextlib
import functools
import gzip
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import platformdirs
import vl_convert
from markupsafe import Markup

from featwright.errors import FileError, counted, joined
from featwright.report import drivers, python, summary, verdicts
from featwright.report.charts import CONFIG, Spec, caption, literal, specs
from featwright.report.counting import ChartData
from featwright.report.wording import figure, loss_change, percent, printable, probability, score
from featwright.tables.writing import replacing
from featwright.version import __version__

_TEMPLATES = Path(__file__).parent / "templates"
_PERCENTAGE = r"(?<![\w.,-])[<>]?-?\d[\d,]*(?:\.\d+)?%"


def render(template: str, data: Mapping[str, Any]) -> str:
    return _environment().get_template(template).render(data, data=data, charts=_Charts())


def standalone(title: str, data: ChartData) -> Spec:
    """One Vega-Lite chart, in the light theme's own colours."""
    panels = specs(data)
    for panel in panels:
        del panel["autosize"]
        size = panel.pop("usermeta")
        usual = max(520 if len(panels) == 1 else 320, size["least_width"])
        panel["width"] = panel["height"] * size["aspect"] if "aspect" in size else usual
    chart = panels[0] if len(panels) == 1 else {"concat": panels, "columns": 3 - (len(panels) == 4)}
    heading = {"text": literal(title), "subtitle": literal(caption(data)), "anchor": "start", "fontSize": 14}
    chart |= {"$schema": "https://vega.github.io/schema/vega-lite/v6.json", "title": heading | {"offset": 12}}
    chart |= {"config": CONFIG | {"font": "sans-serif"}, "background": "#ffffff", "padding": 14}
    colours = dict(re.findall(r"--([\w-]+): light-dark\((#\w+),", _asset("page.css")))
    spec: Spec = json.loads(re.sub(r'"var\(--([\w-]+)\)"', lambda m: f'"{colours.get(m[1], m[1])}"', json.dumps(chart)))
    return spec


class _Charts:
    """Collects a page's charts while its template asks for their places."""

    def __init__(self) -> None:
        self._specs: list[Spec] = []

    def add(self, data: ChartData) -> list[tuple[int, Spec]]:
        first, panels = len(self._specs), specs(data)
        self._specs += panels
        return list(enumerate(panels, first))

    def packed(self) -> Markup:
        """Specs are so alike that they shrink twentyfold, and in Base64 no text of a user's can end the script."""
        text = json.dumps({"config": CONFIG, "specs": self._specs}, separators=(",", ":"), allow_nan=False)
        return Markup(base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode())


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str and not value.isprintable() else value,
    )
    scripts = [Markup(_asset("page.js")), Markup(_vega())]
    hashes = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    filters: list[Callable[..., Any]] = [figure, percent, probability, score, loss_change, counted, joined, caption]
    filters += [_emphasised, _with_options, _breakable, _sentence_case, _sparkline, _at]
    environment.filters |= {function.__name__.lstrip("_"): function for function in filters}
    environment.globals |= {
        "version": __version__,
        "summary": summary,
        "verdicts": verdicts,
        "drivers": drivers,
        "recipe_snippet": python.recipe_snippet,
        "train_snippet": python.train_snippet,
        "style": Markup(_asset("page.css")),
        "scripts": scripts,
        "script_hashes": " ".join(f"'sha256-{digest}'" for digest in hashes),
    }
    return environment


def _asset(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


def _vega() -> str:
    """Bundling Vega's scripts takes over a second, so it is done once on a machine."""
    cached = platformdirs.user_cache_path("featwright") / f"vega-{vl_convert.__version__}.js"  # type: ignore[attr-defined]
    with contextlib.suppress(OSError):
        return cached.read_text(encoding="utf-8")
    bundle = vl_convert.javascript_bundle(None)  # type: ignore[arg-type]
    with contextlib.suppress(FileError), replacing(cached) as scratch:
        scratch.write_text(bundle, encoding="utf-8")
    return bundle


def _emphasised(sentence: str, names: Sequence[str]) -> Markup:
    """With these names and figures, and any percentage, in bold."""
    words = [rf"(?<![\w.,]){re.escape(name)}(?![.,]?\w)" for name in sorted(names, key=len, reverse=True) if name]
    return _marked(sentence, "|".join([*words, _PERCENTAGE]), Markup("<b>{}</b>"))


def _with_options(sentence: str) -> Markup:
    """Options of the command line as code, which keeps each on one line."""
    return _marked(sentence, r"(?<![\w-])--[a-z-]+", Markup('<code class="figure">{}</code>'))


def _marked(text: str, pattern: str, mark: Markup) -> Markup:
    parts = zip(itertools.cycle([Markup("{}"), mark]), re.split(f"({pattern})", text), strict=False)
    return Markup().join(form.format(printable(part)) for form, part in parts)


def _breakable(name: str) -> Markup:
    """A long name may wrap after an underscore, and not just anywhere."""
    return Markup("_<wbr>").join(printable(name).split("_"))


def _sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def _sparkline(data: Mapping[str, Any]) -> str:
    """A distribution's outline, as a path 20 high with a unit of width for each bar."""
    counts = [sum(column) for column in zip(*data["counts"][0], strict=True)]
    tallest = max(counts, default=0) or 1
    return "M0 20" + "".join(f"V{20 - max(round(20 * rows / tallest), rows > 0)}h1" for rows in counts) + "V20z"


def _at(data: Any, path: Sequence[str | int]) -> Any:
    """The chart data at a path in the summary, if there is one."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else data[key] if data else None
    return data if isinstance(data, dict) and "type" in data else None
