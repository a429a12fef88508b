"""The findings of an exploration: sentences about its summary, ranked by importance."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from featwright.errors import counted, joined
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

Section = Mapping[str, Any]  # a part of the summary that `explore` computes

_MOST_OF_A_TOPIC = 8
_REPEAT_PENALTY = 7  # so that the top of the list is varied
_MOST_NAMED = 6
_FEW_ROWS = 10
_SKEWED = 2.0
_REDUNDANT = 0.9


@dataclass
class TableFinding:
    topic: str
    importance: float  # from 0 to 100
    sentence: str
    columns: Sequence[str]
    chart: Sequence[str | int]  # the path to its evidence in the summary
    code: str | None = None  # of the steps that would help
    train_options: Mapping[str, Any] | None = None  # or the keywords of `train` that would


def findings(summary: Section) -> list[dict[str, Any]]:
    found = [*_of_the_structure(summary), *_of_the_table(summary), *_of_pairs(summary), *_of_the_test_rows(summary)]
    found += _of_missing_words(summary["columns"])
    if summary["target"]:
        found += _of_the_target(summary)
    leaking = {name for leak in summary["leaks"] for name in leak["columns"]}
    keys = summary["group"]["columns"] if summary["group"] and summary["group"]["is_key"] else []
    for i, column in enumerate(summary["columns"]):
        if column["name"] not in {*leaking, *keys}:  # nothing else matters about it
            found += _of_a_column(column, ("columns", i), summary["rows"])
    seen, kept = Counter[str](), []
    for finding in sorted(found, key=lambda finding: -finding.importance):
        earlier = 0 if finding.topic == "leak" else seen[finding.topic]
        seen[finding.topic] += 1
        if earlier < _MOST_OF_A_TOPIC:
            finding.importance = round(max(finding.importance - _REPEAT_PENALTY * earlier, 1), 1)
            kept.append(finding)
    return [asdict(finding) for finding in sorted(kept, key=lambda finding: -finding.importance)]


def contrast(rates: Section, subject: str | None = None) -> str:
    """A sentence about the two groups that most surely differ: by the highest lower and lowest upper bound."""
    value, low, high = (np.array(rates[key], float) for key in ("value", "low", "high"))
    shape, which = np.shape(rates["rows"]), 0
    value, low, high = (array.reshape(math.prod(shape), -1) for array in (value, low, high))
    low, high = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    if rates["task"] == "multiclass":
        which = int((low.max(axis=0) - high.min(axis=0)).argmax())
    rows = np.ravel(rates["rows"])
    if subject and rates["has_missing"][0] and np.count_nonzero(rows) > 2:
        rows = rows[:-1]  # a part is missing where its column is, which has its own finding
    filled = np.flatnonzero(rows >= (_FEW_ROWS if (rows >= _FEW_ROWS).sum() > 1 else 1)).tolist()
    top = max(filled, key=lambda cell: low[cell, which])
    bottom = min(filled, key=lambda cell: (cell == top, high[cell, which]))

    def where(cell: int, again: bool) -> str:
        labels = [_in_a_sentence(rates, axis, int(level)) for axis, level in enumerate(np.unravel_index(cell, shape))]
        names = ["it"] if again and len(shape) == 1 else [subject] if subject else rates["columns"]
        return " and ".join(f"{name} is {label}" for name, label in zip(names, labels, strict=True))

    most, least = value[top, which], value[bottom, which]
    if rates["task"] == "regression":
        verb = f"averages {figure(most)} where {where(top, False)}, against {figure(least)}"
    else:
        verb = f"is {rates['classes'][which]} in {percent(most)} of rows where {where(top, False)}"
        verb += f", against {percent(least)}"
    return f"{rates['target']} {verb} where {where(bottom, True)}."


def _in_a_sentence(rates: Section, axis: int, level: int) -> str:
    labels = rates["labels"][axis]
    if rates["has_missing"][axis] and level == len(labels) - 1:
        return "missing"
    return "a rarer value" if level == rates["others"][axis] else str(labels[level])


def _weight(strength: float) -> float:
    return 55 * math.sqrt(strength)


def _of_the_structure(summary: Section) -> Iterator[TableFinding]:
    position = {column["name"]: i for i, column in enumerate(summary["columns"])}
    for leak in summary["leaks"]:
        names = leak["columns"]
        chart = ("columns", position[names[0]], "rates")
        if leak["is_key"]:
            sentence = f"{leak['why']} It tells entities apart: to predict for new ones, group the rows by it."
            yield TableFinding("leak", 100, sentence, names, chart, train_options={"group": names})
        else:
            sentence = f"{leak['why']} If that isn't known when a prediction is needed, it is a leak."
            yield TableFinding("leak", 100, sentence, names, chart, step_code(Drop(names)))
    if time := summary["time"]:
        names = time["columns"]
        sentence = f"The rows are ordered in time by {joined(names)}, and shuffled folds would be optimistic."
        sentence += " Training assumes that new rows come later."
        yield TableFinding("time", 95, sentence, names, ("columns", position[names[0]]), train_options={"time": names})
    if group := summary["group"]:
        names, options = group["columns"], {"group": group["columns"]} if group["is_key"] else None
        if group["are_copies"]:
            sentence = "Many rows are near-copies of each other"
        else:
            sentence = f"Rows with the same {joined(names, _MOST_NAMED)} belong together"
        sentence += ", so shuffled folds would be optimistic. Training keeps such rows in one fold."
        chart_of_key = ("columns", position[names[0]]) if group["is_key"] else ("columns",)
        yield TableFinding("group", 95, sentence, names, chart_of_key, train_options=options)


def _of_the_table(summary: Section) -> Iterator[TableFinding]:
    position = {column["name"]: i for i, column in enumerate(summary["columns"])}
    if copies := summary["repeated_rows"]:
        share = copies / summary["rows"]
        apart = ", ids apart" * any(column["kind"] == "id" for column in summary["columns"])
        sentence = f"{counted(copies, 'row')} ({percent(share)}) repeat{'s' * (copies == 1)} an earlier row{apart}."
        yield TableFinding("duplicates", 25 + 40 * math.sqrt(share), sentence, [], ("overview",))
    for kind, importance, one, several in (
        ("id", 30, "is different in nearly every row, like an id.", "are different in nearly every row, like ids."),
        ("constant", 32, "is constant, so it carries no information.", "are constant, so they carry no information."),
    ):
        if names := [c["name"] for c in summary["columns"] if c["kind"] == kind]:
            sentence = f"{joined(names, _MOST_NAMED)} {one if len(names) == 1 else several}"
            yield TableFinding(
                kind, importance, sentence, names, ("columns", position[names[0]]), step_code(Drop(names))
            )


def _of_missing_words(columns: Sequence[Section]) -> Iterator[TableFinding]:
    if found := {i: column["name"] for i, column in enumerate(columns) if column.get("missing_words")}:
        names, words = list(found.values()), sorted({word for i in found for word in columns[i]["missing_words"]})
        sentence = f"In {joined(names, _MOST_NAMED)}, the text {' or '.join(map(repr, words))} counts as a category."
        step = Recode(names, dict.fromkeys(words))
        yield TableFinding(
            "missing", 44, f"{sentence} It may mean missing.", names, ("columns", min(found)), step_code(step)
        )


def _of_the_target(summary: Section) -> Iterator[TableFinding]:
    target, chart = summary["target"], ("target", "distribution")
    name, rows = target["name"], summary["rows"] - target["missing"]
    if target["missing"]:
        sentence = f"{name} is missing in {counted(target['missing'], 'row')}, which rates and models leave out."
        yield TableFinding("target", 35 + 50 * target["missing"] / summary["rows"], sentence, [name], chart)
    if target["distinct"] == 1:
        yield TableFinding("target", 90, f"{name} has one value only, so there is nothing to predict.", [name], chart)
    elif not summary["pairs"] and not any(c.get("significant") or c.get("part") for c in summary["columns"]):
        yield TableFinding(
            "target", 60, f"No column by itself predicts {name} better than chance.", [name], ("columns",)
        )
    if len(counts := target.get("classes", [])) > 1:
        rarest = min(counts, key=lambda entry: entry["rows"])
        if (share := rarest["rows"] / rows) < 0.3 / len(counts):
            sentence = f"The classes are uneven: {name} is {rarest['label']} in only {percent(share)} of rows"
            yield TableFinding("target", 58, f"{sentence}, so accuracy alone would mislead.", [name], chart)
    elif numbers := target.get("numbers"):
        if numbers["skew"] > 1.5:
            sentence = f"{name} has a long upper tail: its median is {figure(numbers['median'])}, and it reaches"
            yield TableFinding("target", 45, f"{sentence} {figure(numbers['max'])}.", [name], chart)
        if target["distinct"] > 50 and numbers["at_max"] > max(0.02 * rows, 10 * rows / target["distinct"]):
            sentence = f"{name} looks capped: {percent(numbers['at_max'] / rows)} of rows are at its highest value,"
            yield TableFinding("target", 55, f"{sentence} {figure(numbers['max'], 6)}.", [name], chart)


def _of_a_column(column: Section, path: tuple[str, int], rows: int) -> Iterator[TableFinding]:
    name, kind = column["name"], column["kind"]
    step: Step | None

    def finding(
        topic: str, importance: float, sentence: str, chart: str, step: Step | str | None = None
    ) -> TableFinding:
        code = step if isinstance(step, str | None) else step_code(step)
        return TableFinding(topic, importance, sentence, [name], (*path, chart), code)

    part, missingness = column.get("part"), column.get("missingness")
    only_missingness = (
        missingness and missingness["significant"] and missingness["strength"] > 0.75 * column["strength"]
    )
    if column.get("significant") and not only_missingness and not (part and kind in ("id", "text")):
        importance = (25 if column["mostly_rare"] else 40) + _weight(column["strength"])
        if kind == "id":
            sentence = f"{name} looks like an id, yet it predicts the target. The rows may be sorted, or it may leak."
            yield finding("signal", importance, sentence, "rates")
        else:
            step = TargetEncode(name) if kind == "category" and column["distinct"] > 15 else None
            yield finding("signal", importance, contrast(column["rates"]), "rates", step)
    if part:
        sentence = contrast(part["rates"], part["about"] + "," * ("," in part["about"]))
        yield TableFinding(
            "hidden", 32 + _weight(part["strength"]), sentence, [name], (*path, "part", "rates"), part["code"]
        )
    if kind != "constant" and (share := column["missing"] / rows):
        sentence = f"{name} is missing in {percent(share)} of rows"
        number, stored = "numbers" in column, kind in ("number", "category") and not column.get("read_by")
        fill = Impute(name, "median" if number else "constant", indicator=number) if stored else None
        if missingness and missingness["significant"]:
            sentence += f", and its being missing predicts {missingness['rates']['target']}."
            importance = 30 + 10 * share + _weight(missingness["strength"])
            step = fill if fill and share < 0.5 else IsMissing(name)
            yield TableFinding(
                "missing", importance, sentence, [name], (*path, "missingness", "rates"), step_code(step)
            )
        else:
            yield finding("missing", 15 + 30 * math.sqrt(share), f"{sentence}.", "distribution", fill)
    if column.get("read_by"):
        sentence = f"{name} holds numbers written as text, such as {column['examples'][0]}."
        yield finding("format", 42, sentence, "distribution", column["read_by"])
    for sentinel in column.get("sentinels", ()):
        sentence = f"It may be better to read {sentinel['about']}."
        yield finding("format", 50, sentence, "distribution", sentinel["code"])
    if kind == "category" and column["distinct"] > 50 and not part and not column.get("significant"):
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
                f"in row {farthest['row']}, where the median is {figure(numbers['median'])}. {outliers['advice']}"
            )
            remedy = Transform(name, "yeojohnson") if outliers["predictive"] else Outliers(name, "iqr")
            step = remedy if as_given else None
            yield finding("outliers", min(15 + 10 * math.log10(reach), 48), sentence, "distribution", step)


def _of_pairs(summary: Section) -> Iterator[TableFinding]:
    kinds = {column["name"]: column for column in summary["columns"]}
    for i, pair in enumerate(summary["pairs"]):
        names, code = pair["columns"], None
        if pair["interacts"] and not any(kinds[n].get("read_by") or kinds[n]["kind"] == "date" for n in names):
            steps = [Bin(pair["binned"], "quantile", bins=4, suffix="_bin")] if pair["binned"] else []
            keys = [f"{name}_bin" if name in pair["binned"] else name for name in names]
            code = ",\n".join(map(step_code, [*steps, Cross(keys)]))
        importance = 33 + _weight(pair["strength"]) - 6 * i
        yield TableFinding("pair", importance, contrast(pair["rates"]), names, ("pairs", i, "rates"), code)
    for i, found in enumerate(summary["maps"]):
        names = [found["y"]["column"], found["x"]["column"]]
        yield TableFinding(
            "place", 52, f"{joined(names)} look like coordinates, so rows can be put on a map.", names, ("maps", i)
        )
    for pair in summary["associations"]["pairs"] if summary["associations"] else ():
        if abs(pair["value"]) >= _REDUNDANT:
            sentence = (
                f"{joined(pair['columns'])} are nearly redundant: their {pair['measure']} is {pair['value']:.2f}."
            )
            yield TableFinding(
                "overlap", 36 * abs(pair["value"]), sentence, pair["columns"], ("associations", "matrix")
            )


def _of_the_test_rows(summary: Section) -> Iterator[TableFinding]:
    if not (test := summary["test"]):
        return
    if absent := test["absent"]:
        them = "it" if len(absent) == 1 else "them"
        sentence = f"The test table lacks {joined(absent, _MOST_NAMED)}, so a model can't use {them}."
        yield TableFinding("drift", 80, sentence, absent, ("test",), step_code(Drop(absent)))
    for i, column in enumerate(test["columns"]):
        name, chart = column["column"], ("test", i) if "chart" in column else ("test",)
        if column["shifted"]:
            sentence = (
                f"{name} is distributed differently in the test rows: its stability index is {column['psi']:.2f}."
            )
            yield TableFinding("drift", 55 + 20 * min(column["psi"], 1), sentence, [name], chart)
        elif (share := (column["unseen"] or 0) / test["rows"]) > 0.02:
            sentence = f"In {percent(share)} of test rows, {name} has a value that training never saw."
            yield TableFinding("drift", 20 + 20 * share, sentence, [name], chart)
        if column["unreadable"]:
            sentence = f"{name} has {counted(column['unreadable'], 'value')} of another type in the test rows."
            yield TableFinding("drift", 45, sentence, [name], chart)
