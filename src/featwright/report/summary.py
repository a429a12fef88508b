"""A run and a recipe in plain words, for a terminal."""

from __future__ import annotations

import shlex
import textwrap
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from featwright.errors import counted, joined, listed
from featwright.report import wording

_WIDTH = 100
_MOST_COLUMNS_NAMED = 5


def summary(run: Mapping[str, Any], metrics: Mapping[str, tuple[str, str]]) -> str:
    """`run` is what metrics.json holds. `metrics` has each one's title and meaning."""
    blocks = [_leaks(run, metrics), _data(run), _models(run, metrics), _scores(run, metrics), _context(run, metrics)]
    lines = [line for block in blocks if block for line in (*block, "")][:-1]
    wrapped = (line if line[:1] == " " else textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)
    return wording.printable("\n".join(wrapped))


def headline(run: Mapping[str, Any]) -> list[str]:
    names = dict.fromkeys([*(["accuracy", "roc_auc"] if run["labels"] else ["mae", "r2"]), run["metric"]])
    return [name for name in names if name in run["score"]]


def _in_words(scores: Mapping[str, float], run: Mapping[str, Any], metrics: Mapping[str, tuple[str, str]]) -> str:
    return ", ".join(
        f"{metrics[name][0]} {wording.score(scores[name], name)}" for name in headline(run) if name in scores
    )


def _leaks(run: Mapping[str, Any], metrics: Mapping[str, tuple[str, str]]) -> list[str]:
    lines = [f"{leak['why']} It was left out." for leak in run["leaks"] if leak["left_out"]]
    if suspects := [leak for leak in run["leaks"] if not leak["left_out"]]:
        names = [name for leak in suspects for name in leak["columns"]]
        lines.insert(
            0,
            f"Possible leak: {joined(names)} may give {run['target']} away. "
            + " ".join(leak["why"] for leak in suspects),
        )
        them = "them" if len(names) > 1 else "it"
        if run["without_suspects"]:
            lines.append(f"Without {them}: {_in_words(run['without_suspects'], run, metrics)}.")
        lines.append(f"If you won't know {them} when you predict, the score below is too good. Then train again with:")
        lines.append(f"  --drop {shlex.quote(','.join(names))}")
    return lines


def _data(run: Mapping[str, Any]) -> list[str]:
    labels = run["labels"]
    kind = f"{len(labels)} classes: {listed(labels)}" if labels else "a number"
    lines = [f"Learnt to predict {run['target']} ({kind}) from {counted(run['rows'], 'row')}."]
    if run.get("task_was_found") and len(labels) > 2 and not isinstance(labels[0], str):
        lines.append("If these numbers are a rating or a count, --task regression predicts them as a quantity.")
    if run["rows_in_table"] > run["rows"] + run["rows_without_target"]:
        lines.append(f"They are a sample of its {run['rows_in_table']:,}; --max-rows sets how many.")
    if run["rows_searched"] < run["rows_compared"]:
        lines.append(f"Searched at most {run['rows_searched']:,} of them for features.")
    if run["rows_without_target"]:
        lines.append(f"Left out {counted(run['rows_without_target'], 'row')} with no {run['target']}.")
    if run["time_was_found"]:
        lines.append(f"The test rows come later by {joined(run['time'])}, so all folds run forward in time.")
    if run.get("group_was_found"):
        lines.append(f"The test rows have new values of {joined(run['group'])}, so each value's rows stay in one fold.")
    lines.append(f"Made {counted(run['features'], 'feature')} from {counted(run['columns_used'], 'column')}.")
    if (found := run["discovered"]) and run.get("features_helped") is False:
        lines.append(f"Discovered {len(found)} of them, but that didn't help: the raw columns score as well or better.")
    elif found:
        lines.append(f"Discovered {len(found)} of them{', above all' if len(found) > 3 else ':'} {joined(found[:3])}.")
    if left_out := [f"{name} ({why})" for name, why in run["columns_left_out"].items()]:
        lines.append(f"Not used: {joined(left_out, _MOST_COLUMNS_NAMED)}.")
    return lines


def _models(run: Mapping[str, Any], metrics: Mapping[str, tuple[str, str]]) -> list[str]:
    board, metric = run["leaderboard"], run["metric"]
    scored = [row for row in board if row["score"] is not None or row["chosen"]]
    width = max(len(row["model"]) for row in scored)
    lines = [f"Compared on {counted(run['rows_compared'], 'row')}, by {metrics[metric][0]} (a little optimistic):"]
    for row in scored:
        score = "" if row["score"] is None else wording.score(row["score"], metric)
        lines.append(f"  {'*' if row['chosen'] else ' '} {row['model']:<{width}} {score:>8}  {row['note']}".rstrip())
    for note in dict.fromkeys(row["note"] for row in board if row not in scored):
        lines.append(
            f"    {', '.join(row['model'] for row in board if row not in scored and row['note'] == note)}: {note}"
        )
    chosen, members = next(row for row in board if row["chosen"]), Counter(m["title"] for m in run["members"])
    titles = [title + f" in {count} settings" * (count > 1) for title, count in members.items()]
    lines.append(f"Chose {chosen['title']}" + (f": {joined(titles)}." if len(run["members"]) > 1 else "."))
    if run["threshold"] is not None:
        lines.append(f"It says {run['positive']!r} from a probability of {run['threshold']:.3g}.")
    if run["cut_short"]:
        lines.append(f"Cut short by {run['cut_short']}: this is the best run so far.")
    return lines


def _scores(run: Mapping[str, Any], metrics: Mapping[str, tuple[str, str]]) -> list[str]:
    rows = counted(run["scored_rows"], "row")
    lines = [f"What to expect on new rows, measured on {rows} that it had not seen ({run['scored_by']}):"]
    for name in headline(run):
        title, meaning = metrics[name]
        likely = " to ".join(wording.score(end, name) for end in run["interval"].get(name, ()))
        lines.append(f"  {title:<9} {wording.score(run['score'][name], name):>7}  (likely {likely})  {meaning}")
    return lines


def _context(run: Mapping[str, Any], metrics: Mapping[str, tuple[str, str]]) -> list[str]:
    baseline = run["baseline"]
    if run["labels"]:
        loss, right = "log_loss", wording.score(baseline["accuracy"], "accuracy")
        lines = [f"Always guessing the commonest class would be right {right} of the time."]
    else:
        loss, lines = "rmse", [f"Always guessing the average would be off by {wording.score(baseline['mae'], 'mae')}."]
    if run["score"][loss] > 0.99 * baseline[loss]:
        lines[0] += " The model does no better than that: these columns say little about the target."
    elif run["raw"] and run["raw"] != run["score"]:
        lines.append(f"The same models on the raw columns: {_in_words(run['raw'], run, metrics)}.")
    if run.get("recipe_was_discovered"):
        lines.append(
            "Your recipe's features were discovered with a target. If that was on these rows, the score is too good."
        )
    if forward := run["forward"]:
        scores = _in_words(forward["score"], run, metrics)
        lines.append(
            f"For the latest rows by {forward['date']}, from the earlier ones: {scores}. "
            f"If you will predict the future, train with --time {shlex.quote(forward['date'])}."
        )
    return lines + ([run["test_drift"]] if run.get("test_drift") else [])


def explanation(features: pl.DataFrame) -> str:
    """`features` is what `describe` gives."""
    blocks = []
    for row in features.iter_rows(named=True):
        lines = [
            row["feature"],
            textwrap.fill(row["sentence"], _WIDTH, initial_indent="  ", subsequent_indent="  "),
        ]
        lines += [f"  formula: {row['formula']}", f"  from:    {', '.join(row['sources']) or 'no column'}"]
        lines += [f"  learnt:  {row['learnt']}"] if row["learnt"] else []
        lines += [] if row["gain"] is None else [f"  gain:    {row['gain']:+.2%} of the loss, on held-out rows"]
        blocks.append("\n".join(lines))
    return wording.printable("\n\n".join(blocks))


def discoveries(findings: pl.DataFrame, turned_down: bool) -> str:
    """`findings` is what the recipe's method of that name gives."""
    kept, others = findings.filter("kept").sort("gain", descending=True), findings.filter(~pl.col("kept"))
    lines = [f"Discovered {counted(len(kept), 'feature')}, each shown with the share of the loss that it cuts:"]
    lines = lines if len(kept) else ["No new feature helped beyond noise."]
    lines += [f"  {row['gain']:+7.2%}  {row['feature']}: {row['about']}" for row in kept.iter_rows(named=True)]
    if len(others):
        lines.append(f"Turned down {len(others)} more that had passed screening{':' if turned_down else '.'}")
        lines += [f"  {row['feature']}: {row['why_not']}" for row in others.iter_rows(named=True) if turned_down]
    return wording.printable("\n".join(lines))
