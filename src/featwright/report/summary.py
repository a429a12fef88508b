"""A run in plain words, for a terminal. Each paragraph is a function that yields its lines."""

from __future__ import annotations

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from featwright.errors import counted, joined, listed
from featwright.models.metrics import METRICS
from featwright.report import wording
from featwright.report.migration import migrate_metrics
from featwright.report.recipe_text import discoveries as discoveries
from featwright.report.run_record import ByMetric, RunRecord

_MOST_COLUMNS_NAMED = 5


def summary(metrics: Mapping[str, Any], _: Any) -> str:
    return run_summary(RunRecord.from_data(migrate_metrics(dict(metrics))))


def run_summary(run: RunRecord) -> str:
    """A line that starts with a space is part of a table, and is not wrapped."""
    paragraphs = [
        _leaks(run),
        [*_data(run), *split_sentences(run), *_features(run)],
        _models(run),
        _scores(run),
        _comparisons(run),
    ]
    return wording.printable("\n\n".join(filter(None, ("\n".join(map(_wrapped, lines)) for lines in paragraphs))))


def _wrapped(line: str) -> str:
    return line if line.startswith(" ") else textwrap.fill(line, wording.WIDTH, break_on_hyphens=False)


def headline_metrics(run: RunRecord) -> list[str]:
    """The two that most readers know, and the one that models were chosen by."""
    usual = ["accuracy", "roc_auc"] if run.problem.labels else ["mae", "r2"]
    return [name for name in dict.fromkeys([*usual, run.problem.metric]) if name in run.scores.score]


def in_words(scores: ByMetric, run: RunRecord) -> str:
    """Such as "Accuracy 81.9%, ROC AUC 0.870"."""
    names = [name for name in headline_metrics(run) if name in scores]
    return ", ".join(f"{METRICS[name].title} {wording.score(scores[name], name)}" for name in names)


def leak_remedy(run: RunRecord) -> str:
    """The option of `featwright train` that leaves the suspected columns out."""
    return f"--drop {shlex.quote(','.join(run.checks.suspects))}"


def _leaks(run: RunRecord) -> Iterator[str]:
    suspects = run.checks.suspects
    if suspects:
        reasons = " ".join(leak.why for leak in run.checks.leaks_in_use)
        yield f"Possible leak: {joined(suspects)} may give {run.problem.target} away. {reasons}"
    yield from (f"{leak.why} It was left out." for leak in run.checks.leaks if leak.left_out)
    if suspects:
        them = "them" if len(suspects) > 1 else "it"
        if run.scores.without_suspects:
            yield f"Without {them}: {in_words(run.scores.without_suspects, run)}."
        yield f"If you won't know {them} when you predict, the score below is too good. Then train again with:"
        yield f"  {leak_remedy(run)}"


def _data(run: RunRecord) -> Iterator[str]:
    problem, data, labels = run.problem, run.data, run.problem.labels
    kind = f"{len(labels)} classes: {listed(labels)}" if labels else "a number"
    yield f"Learnt to predict {problem.target} ({kind}) from {counted(data.rows, 'row')}."
    if problem.task_was_found and len(labels) > 2 and not isinstance(labels[0], str):
        yield "If these numbers are a rating or a count, --task regression predicts them as a quantity."
    if data.rows_in_table > data.rows + data.rows_without_target:
        yield f"They are a sample of its {data.rows_in_table:,}; --max-rows sets how many."
    if run.features.rows_searched < run.models.rows_compared:
        yield f"Searched at most {run.features.rows_searched:,} of them for features."
    if data.rows_without_target:
        yield f"Left out {counted(data.rows_without_target, 'row')} with no {problem.target}."


def split_sentences(run: RunRecord) -> Iterator[str]:
    """What the folds assumed about the rows. The report's page shows these sentences too."""
    splits = run.splits
    if splits.time and splits.time_was_found:
        yield f"The test rows come later by {joined(splits.time)}, so all folds run forward in time."
    if splits.group and splits.group_was_found:
        yield f"The test rows have new values of {joined(splits.group)}, so each value's rows stay in one fold."


def _features(run: RunRecord) -> Iterator[str]:
    features, found = run.features, run.features.discovered
    yield f"Made {counted(features.features, 'feature')} from {counted(features.columns_used, 'column')}."
    if found and features.features_helped is False:
        yield f"Discovered {len(found)} of them, but that didn't help: the raw columns score as well or better."
    elif found:
        yield f"Discovered {len(found)} of them{', above all' if len(found) > 3 else ':'} {joined(found[:3])}."
    if left_out := [f"{name} ({why})" for name, why in features.columns_left_out.items()]:
        yield f"Not used: {joined(left_out, _MOST_COLUMNS_NAMED)}."


def _models(run: RunRecord) -> Iterator[str]:
    models, metric = run.models, run.problem.metric
    scored = [row for row in models.leaderboard if row.score is not None or row.chosen]
    skipped = [row for row in models.leaderboard if row not in scored]
    width = max(len(row.model) for row in scored)
    yield f"Compared on {counted(models.rows_compared, 'row')}, by {METRICS[metric].title} (a little optimistic):"
    for row in scored:
        score = "" if row.score is None else wording.score(row.score, metric)
        yield f"  {'*' if row.chosen else ' '} {row.model:<{width}} {score:>8}  {row.note}".rstrip()
    for note in dict.fromkeys(row.note for row in skipped):
        yield f"    {', '.join(row.model for row in skipped if row.note == note)}: {note}"
    (chosen,) = (row for row in scored if row.chosen)
    members = Counter(member.title for member in models.members)
    titles = [title + f" in {count} settings" * (count > 1) for title, count in members.items()]
    yield f"Chose {chosen.title}" + (f": {joined(titles)}." if len(models.members) > 1 else ".")
    if models.threshold is not None:
        yield f"It says {run.problem.positive!r} from a probability of {models.threshold:.3g}."
    if run.setup.cut_short:
        yield f"Cut short by {run.setup.cut_short}: this is the best run so far."


def _scores(run: RunRecord) -> Iterator[str]:
    scores, rows = run.scores, counted(run.scores.scored_rows, "row")
    yield f"What to expect on new rows, measured on {rows} that it had not seen ({scores.scored_by}):"
    for name in headline_metrics(run):
        metric, score = METRICS[name], wording.score(scores.score[name], name)
        likely = " to ".join(wording.score(end, name) for end in scores.interval.get(name, ()))
        yield f"  {metric.title:<9} {score:>7}  (likely {likely})  {metric.meaning}"


def _comparisons(run: RunRecord) -> Iterator[str]:
    scores, baseline = run.scores, run.scores.baseline
    if run.problem.labels:
        loss, accuracy = "log_loss", wording.score(baseline["accuracy"], "accuracy")
        guessing = f"Always guessing the commonest class would be right {accuracy} of the time."
    else:
        loss, guessing = "rmse", f"Always guessing the average would be off by {wording.score(baseline['mae'], 'mae')}."
    if scores.score[loss] > 0.99 * baseline[loss]:
        yield f"{guessing} The model does no better than that: these columns say little about the target."
    else:
        yield guessing
        if scores.raw and scores.raw != scores.score:
            yield f"The same models on the raw columns: {in_words(scores.raw, run)}."
    yield from score_caveats(run)
    if run.checks.test_drift:
        yield run.checks.test_drift


def score_caveats(run: RunRecord) -> Iterator[str]:
    """When the score won't hold, and the score for that case. The report's page shows these sentences too."""
    if run.features.recipe_was_discovered:
        yield "Your recipe's features were discovered with a target. If that was on these rows, the score is too good."
    if forward := run.scores.forward:
        yield (
            f"For the latest rows by {forward.date}, from the earlier ones: {in_words(forward.score, run)}. "
            f"If you will predict the future, train with --time {shlex.quote(forward.date)}."
        )
