"""What stands out in a summary, in sentences that are ranked by how much they matter."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from featwright.errors import counted, joined
from featwright.exploration.levels import GAP
from featwright.report.python import step_code
from featwright.report.wording import figure, percent
from featwright.steps import (
    Bin,
    Cross,
    Drop,
    GroupRare,
    Impute,
    IsMissing,
    Outliers,
    Recode,
    Step,
    TargetEncode,
    Transform,
)

Part = Mapping[str, Any]

_MOST_OF_A_TOPIC = 8
_COST_OF_REPEATING = 7  # so that the top of the list is varied
_MOST_NAMED = 6
_FEW_ROWS = 10
_SKEWED = 2.0
_REDUNDANT = 0.9


@dataclass
class Finding:
    topic: str
    importance: float  # from 0 to 100
    sentence: str
    columns: Sequence[str]
    chart: Sequence[str | int]  # the path to its evidence in the summary
    code: str | None = None


def findings(summary: Part) -> list[dict[str, Any]]:
    found = [*_of_the_table(summary), *_of_pairs(summary), *_of_the_test_rows(summary)]
    found += _of_gap_words(summary["columns"])
    if summary["target"]:
        found += _of_the_target(summary)
    leaking = {name for leak in summary["leaks"] for name in leak["columns"]}
    for i, column in enumerate(summary["columns"]):
        if column["name"] not in leaking:  # nothing else matters about it
            found += _of_a_column(column, ("columns", i), summary["rows"])
    seen, kept = Counter[str](), []
    for finding in sorted(found, key=lambda finding: -finding.importance):
        earlier = 0 if finding.topic == "leak" else seen[finding.topic]
        seen[finding.topic] += 1
        if earlier < _MOST_OF_A_TOPIC:
            finding.importance = round(max(finding.importance - _COST_OF_REPEATING * earlier, 1), 1)
            kept.append(finding)
    return [asdict(finding) for finding in sorted(kept, key=lambda finding: -finding.importance)]


def contrast(rates: Part, subject: str | None = None) -> str:
    """The two groups that most surely differ: the highest lower bound against the lowest upper bound."""
    value, low, high = (np.array(rates[key], float) for key in ("value", "low", "high"))
    shape, which = np.shape(rates["rows"]), 0
    value, low, high = (array.reshape(math.prod(shape), -1) for array in (value, low, high))
    low, high = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    if rates["task"] == "multiclass":
        which = int((low.max(axis=0) - high.min(axis=0)).argmax())
    rows = np.ravel(rates["rows"])
    if subject and rates["labels"][0][-1] == GAP and np.count_nonzero(rows) > 2:
        rows = rows[:-1]  # a part's gaps are its column's, which have their own finding
    filled = np.flatnonzero(rows >= (_FEW_ROWS if (rows >= _FEW_ROWS).sum() > 1 else 1)).tolist()
    top = max(filled, key=lambda cell: low[cell, which])
    bottom = min(filled, key=lambda cell: (cell == top, high[cell, which]))

    def where(cell: int, again: bool) -> str:
        labels = [labels[i] for labels, i in zip(rates["labels"], np.unravel_index(cell, shape), strict=True)]
        names = ["it"] if again and len(shape) == 1 else [subject] if subject else rates["columns"]
        return " and ".join(f"{name} is {_spoken(label)}" for name, label in zip(names, labels, strict=True))

    most, least = value[top, which], value[bottom, which]
    if rates["task"] == "regression":
        said = f"averages {figure(most)} where {where(top, False)}, against {figure(least)}"
    else:
        said = f"is {rates['classes'][which]} in {percent(most)} of rows where {where(top, False)}"
        said += f", against {percent(least)}"
    return f"{rates['target']} {said} where {where(bottom, True)}."


def _spoken(label: str) -> str:
    return (
        "missing" if label == GAP else "a rarer value" if label.startswith("(") and label.endswith("others)") else label
    )


def _weight(strength: float) -> float:
    return 55 * math.sqrt(strength)


def _of_the_table(summary: Part) -> Iterator[Finding]:
    position = {column["name"]: i for i, column in enumerate(summary["columns"])}
    for leak in summary["leaks"]:
        sentence = f"{leak['why']} If that isn't known when a prediction is needed, it is a leak."
        chart = ("columns", position[leak["columns"][0]], "rates")
        yield Finding("leak", 100, sentence, leak["columns"], chart, step_code(Drop(leak["columns"])))
    if copies := summary["repeated_rows"]:
        share = copies / summary["rows"]
        apart = ", ids apart" * any(column["kind"] == "id" for column in summary["columns"])
        sentence = f"{counted(copies, 'row')} ({percent(share)}) repeat{'s' * (copies == 1)} an earlier row{apart}."
        yield Finding("duplicates", 25 + 40 * math.sqrt(share), sentence, [], ("overview",))
    for kind, importance, one, several in (
        ("id", 30, "is different in nearly every row, like an id.", "are different in nearly every row, like ids."),
        ("constant", 32, "never varies, so it says nothing.", "never vary, so they say nothing."),
    ):
        if names := [c["name"] for c in summary["columns"] if c["kind"] == kind]:
            sentence = f"{joined(names, _MOST_NAMED)} {one if len(names) == 1 else several}"
            yield Finding(kind, importance, sentence, names, ("columns", position[names[0]]), step_code(Drop(names)))


def _of_gap_words(columns: Sequence[Part]) -> Iterator[Finding]:
    if found := {i: column["name"] for i, column in enumerate(columns) if column.get("missing_words")}:
        names, words = list(found.values()), sorted({word for i in found for word in columns[i]["missing_words"]})
        sentence = f"In {joined(names, _MOST_NAMED)}, the text {' or '.join(map(repr, words))} counts as a category."
        step = Recode(names, dict.fromkeys(words))
        yield Finding("gaps", 44, f"{sentence} It may mean missing.", names, ("columns", min(found)), step_code(step))


def _of_the_target(summary: Part) -> Iterator[Finding]:
    target, chart = summary["target"], ("target", "distribution")
    name, rows = target["name"], summary["rows"] - target["missing"]
    if target["missing"]:
        sentence = f"{name} is missing in {counted(target['missing'], 'row')}, which rates and models leave out."
        yield Finding("target", 35 + 50 * target["missing"] / summary["rows"], sentence, [name], chart)
    if target["distinct"] == 1:
        yield Finding("target", 90, f"{name} has one value only, so there is nothing to predict.", [name], chart)
    elif not summary["pairs"] and not any(c.get("stands_out") or c.get("part") for c in summary["columns"]):
        yield Finding(
            "target", 60, f"No column by itself says more about {name} than chance would.", [name], ("columns",)
        )
    if len(counts := target.get("classes", [])) > 1:
        rarest = min(counts, key=lambda entry: entry["rows"])
        if (share := rarest["rows"] / rows) < 0.3 / len(counts):
            sentence = f"The classes are uneven: {name} is {rarest['label']} in only {percent(share)} of rows"
            yield Finding("target", 58, f"{sentence}, so accuracy alone would mislead.", [name], chart)
    elif numbers := target.get("numbers"):
        if numbers["skew"] > 1.5:
            sentence = f"{name} has a long upper tail: its median is {figure(numbers['median'])}, and it reaches"
            yield Finding("target", 45, f"{sentence} {figure(numbers['max'])}.", [name], chart)
        if target["distinct"] > 50 and numbers["at_max"] > max(0.02 * rows, 10 * rows / target["distinct"]):
            sentence = f"{name} looks capped: {percent(numbers['at_max'] / rows)} of rows are at its highest value,"
            yield Finding("target", 55, f"{sentence} {figure(numbers['max'], 6)}.", [name], chart)


def _of_a_column(column: Part, path: tuple[str, int], rows: int) -> Iterator[Finding]:
    name, kind = column["name"], column["kind"]
    step: Step | None

    def finding(topic: str, importance: float, sentence: str, chart: str, step: Step | str | None = None) -> Finding:
        code = step if isinstance(step, str | None) else step_code(step)
        return Finding(topic, importance, sentence, [name], (*path, chart), code)

    part, gaps = column.get("part"), column.get("gaps")
    only_gaps = gaps and gaps["stands_out"] and gaps["strength"] > 0.75 * column["strength"]
    if column.get("stands_out") and not only_gaps and not (part and kind in ("id", "text")):
        importance = (25 if column["mostly_rare"] else 40) + _weight(column["strength"])
        if kind == "id":
            sentence = f"{name} looks like an id, yet it predicts the target. The rows may be sorted, or it may leak."
            yield finding("signal", importance, sentence, "rates")
        else:
            step = TargetEncode(name) if kind == "category" and column["distinct"] > 15 else None
            yield finding("signal", importance, contrast(column["rates"]), "rates", step)
    if part:
        sentence = contrast(part["rates"], part["about"] + "," * ("," in part["about"]))
        yield Finding(
            "hidden", 32 + _weight(part["strength"]), sentence, [name], (*path, "part", "rates"), part["code"]
        )
    if kind != "constant" and (share := column["missing"] / rows):
        sentence = f"{name} is missing in {percent(share)} of rows"
        number, stored = "numbers" in column, kind in ("number", "category") and not column.get("read_by")
        fill = Impute(name, "median" if number else "constant", indicator=number) if stored else None
        if gaps and gaps["stands_out"]:
            sentence += f", and its being missing predicts {gaps['rates']['target']}."
            importance = 30 + 10 * share + _weight(gaps["strength"])
            step = fill if fill and share < 0.5 else IsMissing(name)
            yield Finding("gaps", importance, sentence, [name], (*path, "gaps", "rates"), step_code(step))
        else:
            yield finding("gaps", 15 + 30 * math.sqrt(share), f"{sentence}.", "distribution", fill)
    if column.get("read_by"):
        sentence = f"{name} holds numbers written as text, such as {column['examples'][0]}."
        yield finding("format", 42, sentence, "distribution", column["read_by"])
    for sentinel in column.get("sentinels", ()):
        sentence = f"It may be better to read {sentinel['about']}."
        yield finding("format", 50, sentence, "distribution", sentinel["code"])
    if kind == "category" and column["distinct"] > 50 and not part and not column.get("stands_out"):
        sentence = f"{name} has {column['distinct']:,} different values, too many for a column each."
        yield finding("levels", 20, sentence, "distribution", GroupRare(name, max_levels=20))
    if (outliers := column.get("outliers")) and not column["sentinels"]:
        numbers, farthest, as_given = column["numbers"], outliers["farthest"][0], not column.get("read_by")
        reach = abs(farthest["value"] - numbers["median"]) / (numbers["q3"] - numbers["q1"])
        many = outliers["rows"] > 0.05 * rows
        if many and numbers["skew"] > _SKEWED:
            sentence = f"{name} has a long upper tail: its median is {figure(numbers['median'])}, and it reaches"
            step = Transform(name, "yeojohnson") if as_given else None
            yield finding("shape", 24, f"{sentence} {figure(numbers['max'])}.", "distribution", step)
        elif reach > 5 and not many:
            sentence = (
                f"{name} has {counted(outliers['rows'], 'outlier')}. The farthest is {figure(farthest['value'])}, "
                f"in row {farthest['row']}, where the median is {figure(numbers['median'])}."
            )
            step = Outliers(name, "iqr") if as_given else None
            yield finding("outliers", min(15 + 10 * math.log10(reach), 48), sentence, "distribution", step)


def _of_pairs(summary: Part) -> Iterator[Finding]:
    kinds = {column["name"]: column for column in summary["columns"]}
    for i, pair in enumerate(summary["pairs"]):
        names, code = pair["columns"], None
        if pair["interacts"] and not any(kinds[n].get("read_by") or kinds[n]["kind"] == "date" for n in names):
            steps = [Bin(pair["binned"], "quantile", bins=4, suffix="_bin")] if pair["binned"] else []
            keys = [f"{name}_bin" if name in pair["binned"] else name for name in names]
            code = ",\n".join(map(step_code, [*steps, Cross(keys)]))
        importance = 33 + _weight(pair["strength"]) - 6 * i
        yield Finding("pair", importance, contrast(pair["rates"]), names, ("pairs", i, "rates"), code)
    for i, found in enumerate(summary["maps"]):
        names = [found["y"]["column"], found["x"]["column"]]
        yield Finding(
            "place", 52, f"{joined(names)} look like coordinates, so rows can be put on a map.", names, ("maps", i)
        )
    for pair in summary["associations"]["pairs"] if summary["associations"] else ():
        if abs(pair["value"]) >= _REDUNDANT:
            sentence = f"{joined(pair['columns'])} say nearly the same: their {pair['measure']} is {pair['value']:.2f}."
            yield Finding("overlap", 36 * abs(pair["value"]), sentence, pair["columns"], ("associations", "matrix"))


def _of_the_test_rows(summary: Part) -> Iterator[Finding]:
    if not (test := summary["test"]):
        return
    if absent := test["absent"]:
        them = "it" if len(absent) == 1 else "them"
        sentence = f"The test table lacks {joined(absent, _MOST_NAMED)}, so a model can't use {them}."
        yield Finding("drift", 80, sentence, absent, ("test",), step_code(Drop(absent)))
    for i, column in enumerate(test["columns"]):
        name, chart = column["column"], ("test", i) if "chart" in column else ("test",)
        if column["shifted"]:
            sentence = (
                f"{name} is distributed differently in the test rows: its stability index is {column['psi']:.2f}."
            )
            yield Finding("drift", 55 + 20 * min(column["psi"], 1), sentence, [name], chart)
        elif (share := column["unseen"] / test["rows"]) > 0.02:
            sentence = f"In {percent(share)} of test rows, {name} has a value that training never saw."
            yield Finding("drift", 20 + 20 * share, sentence, [name], chart)
        if column["unreadable"]:
            sentence = f"{name} has {counted(column['unreadable'], 'value')} of another type in the test rows."
            yield Finding("drift", 45, sentence, [name], chart)
