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
from featwright.report.summary import grouping_in_words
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
_TOO_MANY_FOR_ONE_HOT, _MANY_CATEGORIES = 15, 50
_FAR_OUTLIER = 5  # interquartile ranges from the median
_TAIL_SHARE = 0.05  # of the rows; more outliers than this are a long tail


@dataclass
class TableFinding:
    topic: str
    importance: float  # from 0 to 100
    sentence: str
    columns: Sequence[str]
    chart: Sequence[str | int]  # the path to its evidence in the summary
    code: str | None = None  # of the steps that would help
    train_options: Mapping[str, Any] | None = None  # or the keywords of `train` that would
    recipe_options: Mapping[str, Any] | None = None  # that a recipe of those steps needs, or it would leak
    figures: Sequence[str] = ()  # that the sentence compares


def findings(summary: Section) -> list[dict[str, Any]]:
    found = [*_of_the_structure(summary), *_of_the_table(summary), *_of_pairs(summary), *_of_the_test_rows(summary)]
    found += _of_missing_words(summary["columns"])
    if summary["target"]:
        found += _of_the_target(summary)
    unusable, folds = unusable_columns(summary), _fold_options(summary)
    for i, column in enumerate(summary["columns"]):
        if column["name"] not in unusable:  # nothing else matters about it
            found += _of_the_signal(column, ("columns", i), folds, summary["options"].get("task"))
            found += _of_the_values(column, ("columns", i), summary["rows"])
    seen, kept = Counter[str](), []
    for finding in sorted(found, key=lambda finding: -finding.importance):
        earlier = 0 if finding.topic == "leak" else seen[finding.topic]
        seen[finding.topic] += 1
        if earlier < _MOST_OF_A_TOPIC:
            finding.importance = round(max(finding.importance - _REPEAT_PENALTY * earlier, 1), 1)
            kept.append(finding)
    return [asdict(finding) for finding in sorted(kept, key=lambda finding: -finding.importance)]


def unusable_columns(structure: Section) -> set[str]:
    """Possible leaks, and the key of the entities. What they seem to predict would not hold for new rows."""
    return {name for leak in structure["leaks"] for name in leak["columns"]} | {
        *_fold_options(structure).get("group", ())
    }


def _fold_options(structure: Section) -> dict[str, list[str]]:
    """The keywords by which a recipe or `train` follows the time or the groups that were found."""
    time, group = structure["time"], structure["group"]
    return (
        {"time": time["columns"]}
        if time
        else {"group": group["columns"]}
        if group and group["grouped_by"] == "key"
        else {}
    )


def _contrast(rates: Section, subject: str | None = None) -> tuple[str, list[str]]:
    """A sentence about the groups with the highest lower and the lowest upper bound, and their two figures."""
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
        labels = [_in_a_sentence(rates, axis, int(group)) for axis, group in enumerate(np.unravel_index(cell, shape))]
        names = ["it"] if again and len(shape) == 1 else [subject] if subject else rates["columns"]
        return " and ".join(f"{name} is {label}" for name, label in zip(names, labels, strict=True))

    is_mean = rates["task"] == "regression"
    most, least = map(figure if is_mean else percent, value[[top, bottom], which])
    verb = f"averages {most}" if is_mean else f"is {rates['classes'][which]} in {most} of rows"
    sentence = f"{rates['target']} {verb} where {where(top, False)}, against {least} where {where(bottom, True)}."
    return sentence, [most, least]


def _in_a_sentence(rates: Section, axis: int, group: int) -> str:
    labels = rates["labels"][axis]
    if rates["has_missing"][axis] and group == len(labels) - 1:
        return "missing"
    return "a rarer value" if group == rates["others"][axis] else str(labels[group])


def _weight(strength: float) -> float:
    return 55 * math.sqrt(strength)


def _of_the_structure(summary: Section) -> Iterator[TableFinding]:
    position = {column["name"]: i for i, column in enumerate(summary["columns"])}
    dropped = list(dict.fromkeys(name for leak in summary["leaks"] if not leak["is_key"] for name in leak["columns"]))
    options = summary["options"] | ({"drop": dropped} if dropped else {})  # no advice may train on a leak
    for leak in summary["leaks"]:
        names = leak["columns"]
        chart = ("columns", position[names[0]], "rates")
        if leak["is_key"]:
            sentence = f"{leak['why']} It tells entities apart: to predict for new ones, group the rows by it."
            yield TableFinding("leak", 100, sentence, names, chart, train_options={"group": names} | options)
        else:
            sentence = f"{leak['why']} If that isn't known when a prediction is needed, it is a leak."
            yield TableFinding("leak", 100, sentence, names, chart, step_code(Drop(names)))
    if time := summary["time"]:
        names = time["columns"]
        sentence = f"The rows are ordered in time by {joined(names)}, and shuffled folds would be optimistic."
        sentence += " Training assumes that new rows come later."
        evidence = ("over_time",) if summary["over_time"] else ("columns", position[names[0]])
        yield TableFinding("time", 95, sentence, names, evidence, train_options={"time": names} | options)
    if group := summary["group"]:
        names, is_key = group["columns"], group["grouped_by"] == "key"
        sentence = grouping_in_words(names, group["grouped_by"])
        sentence += ", so shuffled folds would be optimistic. Training keeps such rows in one fold."
        chart_of_key = ("columns", position[names[0]]) if is_key else ("columns",)
        by_key = {"group": names} | options if is_key else None
        yield TableFinding("group", 95, sentence, names, chart_of_key, train_options=by_key)


def _of_the_table(summary: Section) -> Iterator[TableFinding]:
    position = {column["name"]: i for i, column in enumerate(summary["columns"])}
    if copies := summary["repeated_rows"]:
        share = copies / summary["rows"]
        apart = ", ids apart" * any(column["kind"] == "id" for column in summary["columns"])
        sentence = f"{counted(copies, 'row')} ({percent(share)}) repeat{'s' * (copies == 1)} an earlier row{apart}."
        yield TableFinding("duplicates", 25 + 40 * math.sqrt(share), sentence, [], ("overview",))
    # The time and the key govern the folds, and an id may have a part that predicts: those must not be dropped.
    needed = {name for names in _fold_options(summary).values() for name in names}
    droppable = [c for c in summary["columns"] if c["name"] not in needed and not c.get("part")]
    for kind, importance, one, several in (
        ("id", 30, "is different in nearly every row, like an id.", "are different in nearly every row, like ids."),
        ("constant", 32, "is constant, so it carries no information.", "are constant, so they carry no information."),
    ):
        if names := [c["name"] for c in droppable if c["kind"] == kind]:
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
            "missing",
            44,
            f"{sentence} If it means a missing value, recode it.",
            names,
            ("columns", min(found)),
            step_code(step),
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
            sentence = f"The classes are imbalanced: {name} is {rarest['label']} in only {percent(share)} of rows"
            yield TableFinding("target", 58, f"{sentence}, so accuracy alone would mislead.", [name], chart)
    elif numbers := target.get("numbers"):
        if numbers["skew"] > 1.5:
            yield TableFinding("target", 45, _long_tail(name, numbers), [name], chart)
        if target["distinct"] > 50 and numbers["at_max"] > max(0.02 * rows, 10 * rows / target["distinct"]):
            sentence = f"{name} looks capped: {percent(numbers['at_max'] / rows)} of rows are at its highest value,"
            yield TableFinding("target", 55, f"{sentence} {figure(numbers['max'], 6)}.", [name], chart)


def _of_the_signal(
    column: Section, path: tuple[str, int], folds: Mapping[str, Any], task: str | None
) -> Iterator[TableFinding]:
    """What a column, or a part of it, says about the target."""
    name, kind, part, missingness = column["name"], column["kind"], column.get("part"), column.get("missingness")
    only_missingness = (
        missingness and missingness["significant"] and missingness["strength"] > 0.75 * column["strength"]
    )
    if column.get("significant") and not only_missingness and not (part and kind in ("id", "text")):
        importance = (25 if column["mostly_rare"] else 40) + _weight(column["strength"])
        sentence, figures = _contrast(column["rates"])
        found = TableFinding("signal", importance, sentence, [name], (*path, "rates"), figures=figures)
        if kind == "id" and name not in folds.get("time", ()):
            found.sentence = (
                f"{name} looks like an id, yet it predicts the target. The rows may be sorted, or it may leak."
            )
        elif kind == "category" and column["distinct"] > _TOO_MANY_FOR_ONE_HOT:
            found.code, found.recipe_options = (
                step_code(TargetEncode(name)),
                {**folds, **({"task": task} if task else {})},
            )
        yield found
    if part:
        sentence, figures = _contrast(part["rates"], part["about"] + "," * ("," in part["about"]))
        importance = 32 + _weight(part["strength"])
        yield TableFinding(
            "hidden", importance, sentence, [name], (*path, "part", "rates"), part["code"], figures=figures
        )


def _of_the_values(column: Section, path: tuple[str, int], rows: int) -> Iterator[TableFinding]:
    """What a column may need before a model can use it."""
    name, kind, is_parsed = column["name"], column["kind"], bool(column.get("read_by"))

    def finding(topic: str, importance: float, sentence: str, step: Step | str | None) -> TableFinding:
        code = step if isinstance(step, str | None) else step_code(step)
        return TableFinding(topic, importance, sentence, [name], (*path, "distribution"), code)

    if kind != "constant" and (share := column["missing"] / rows):
        sentence, fill = f"{name} is missing in {percent(share)} of rows", None if is_parsed else _imputation(column)
        if (missingness := column.get("missingness")) and missingness["significant"]:
            sentence += f", and its being missing predicts {missingness['rates']['target']}."
            importance = 30 + 10 * share + _weight(missingness["strength"])
            code = step_code(fill if fill and share < 0.5 else IsMissing(name))
            yield TableFinding("missing", importance, sentence, [name], (*path, "missingness", "rates"), code)
        else:
            yield finding("missing", 15 + 30 * math.sqrt(share), f"{sentence}.", fill)
    if is_parsed:
        yield finding(
            "format", 42, f"{name} holds numbers written as text, such as {column['examples'][0]}.", column["read_by"]
        )
    for sentinel in column.get("sentinels", ()):
        sentence = f"{name} seems to hold a placeholder for missing values. Try adding {sentinel['about']}."
        yield finding("format", 50, sentence, sentinel["code"])
    if (
        kind == "category"
        and column["distinct"] > _MANY_CATEGORIES
        and not (column.get("part") or column.get("significant"))
    ):
        sentence = f"{name} has {column['distinct']:,} different values, too many for one-hot encoding."
        yield finding("cardinality", 20, sentence, GroupRare(name, max_levels=20))
    if (outliers := column.get("outliers")) and not column["sentinels"]:
        numbers, farthest = column["numbers"], outliers["farthest"][0]
        reach = abs(farthest["value"] - numbers["median"]) / (numbers["q3"] - numbers["q1"])
        is_tail = outliers["rows"] > _TAIL_SHARE * rows
        clip = outliers["safe_to_clip"] and not is_tail
        step = None if is_parsed else Outliers(name, "iqr") if clip else Transform(name, "yeojohnson")
        if is_tail and numbers["skew"] > _SKEWED:
            yield finding("shape", 24, _long_tail(name, numbers), step)
        elif reach > _FAR_OUTLIER and not is_tail:
            sentence = (
                f"{name} has {counted(outliers['rows'], 'outlier')}. The farthest is {figure(farthest['value'])}, "
                f"in row {farthest['row']}, where the median is {figure(numbers['median'])}. {outliers['advice']}"
            )
            yield finding("outliers", min(15 + 10 * math.log10(reach), 48), sentence, step)


def _imputation(column: Section) -> Impute | None:
    """One that keeps the fact that a value was missing: as a category of its own, or as a flag."""
    if column["kind"] not in ("number", "category"):
        return None
    if column["is_text"]:
        return Impute(column["name"], "constant")
    return Impute(column["name"], "median" if column["kind"] == "number" else "mode", indicator=True)


def _long_tail(name: str, numbers: Section) -> str:
    median, highest = figure(numbers["median"]), figure(numbers["max"])
    return f"{name} has a long upper tail: its median is {median}, and it reaches {highest}."


def _of_pairs(summary: Section) -> Iterator[TableFinding]:
    kinds = {column["name"]: column for column in summary["columns"]}
    for i, pair in enumerate(summary["pairs"]):
        names, code = pair["columns"], None
        as_stored = not any(kinds[name].get("read_by") or kinds[name]["kind"] == "date" for name in names)
        # Later rows would fall in none of the combinations with a time.
        if pair["interacts"] and as_stored and not {*names} & {*_fold_options(summary).get("time", ())}:
            steps = [Bin(pair["binned"], "quantile", bins=4, suffix="_bin")] if pair["binned"] else []
            keys = [f"{name}_bin" if name in pair["binned"] else name for name in names]
            code = ", ".join(map(step_code, [*steps, Cross(keys)]))
        importance = 33 + _weight(pair["strength"]) - 6 * i
        sentence, figures = _contrast(pair["rates"])
        yield TableFinding("pair", importance, sentence, names, ("pairs", i, "rates"), code, figures=figures)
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
