"""A run in plain words, for a terminal. Each paragraph is a function that yields its lines.

The public functions give the sentences that the run's page shows too.
"""

from __future__ import annotations

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from featwright.errors import counted, joined, listed
from featwright.models.metrics import METRICS
from featwright.report import wording
from featwright.report.drivers import merged_features
from featwright.report.run_record import ByMetric, GroupedBy, RunRecord, SplitRecord

_MOST_COLUMNS_NAMED = 5
_MOST_FEATURES_EXPLAINED = 3
_ABOUT_THE_POSITIVE_CLASS = ("f1", "precision", "recall", "average_precision")
_WITH_OWN_LOSS = ("poisson", "gamma", "tweedie", "quantile")  # squared errors say little about such a model
_IMBALANCED = 0.85  # the most frequent class's share, from which accuracy says little
_NO_BETTER = 0.99  # a loss above this share of the baseline's is as good as none


def run_summary(run: RunRecord, report: Mapping[str, Any] | None = None) -> str:
    """With the `report`'s data, it also names the most important columns and explains the top discovered features."""
    paragraphs = [
        [*_leaks(run), *table_leak_sentences(run)],
        [*_data(run), *problem_sentences(run), *split_sentences(run)],
        _models(run),
        _scores(run),
        _comparisons(run),
        _columns(run, report),
        _features(run, report),
    ]
    return wording.printable("\n\n".join(filter(None, ("\n".join(map(_wrapped, lines)) for lines in paragraphs))))


def _wrapped(line: str) -> str:
    """A line that starts with a space is laid out already."""
    return line if line.startswith(" ") else textwrap.fill(line, wording.WIDTH, break_on_hyphens=False)


def headline_metrics(run: RunRecord) -> list[str]:
    """The two that most readers know, and the one that models were chosen by."""
    problem = run.problem
    if not problem.labels:
        usual = [] if problem.metric in _WITH_OWN_LOSS else ["mae", "r2"]
    elif run.scores.baseline.get("accuracy", 0) >= _IMBALANCED:
        usual = ["roc_auc", "average_precision" if problem.task == "binary" else "f1"]
    else:
        usual = ["accuracy", "roc_auc"]
    return [name for name in dict.fromkeys([*usual, problem.metric]) if name in run.scores.score]


def is_about_positive_class(metric: str, run: RunRecord) -> bool:
    return metric in _ABOUT_THE_POSITIVE_CLASS and run.problem.positive is not None


def in_words(scores: ByMetric, run: RunRecord) -> str:
    """Such as "Accuracy 81.9%, ROC AUC 0.870"."""
    names = [name for name in headline_metrics(run) if name in scores]
    return ", ".join(f"{METRICS[name].title} {wording.score(scores[name], name)}" for name in names)


def leak_remedy(run: RunRecord) -> str:
    """The options of `featwright train` that take the suspected columns' advantage away."""
    keys = run.checks.suspected_keys[:1]
    options = {"--group": keys, "--drop": [name for name in run.checks.suspects if name not in keys]}
    return " ".join(f"{option} {shlex.quote(','.join(names))}" for option, names in options.items() if names)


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


def table_leak_sentences(run: RunRecord) -> Iterator[str]:
    for leak in run.checks.table_leaks:
        yield (
            f"Possible leak: the related table {joined(leak.columns)} may give {run.problem.target} away. {leak.why} "
            "If you won't know that when you predict, the score is too good. Then take that column out of the table."
        )


def _data(run: RunRecord) -> Iterator[str]:
    problem, data, labels = run.problem, run.data, run.problem.labels
    kind = f"{len(labels)} classes: {listed(labels)}" if labels else "a number"
    yield f"Trained to predict {problem.target} ({kind}) from {counted(data.rows, 'row')}."
    if problem.task_was_found and len(labels) > 2 and not isinstance(labels[0], str):
        yield "If these numbers are a rating, --task regression predicts them as a number."
    if data.rows_in_table > data.rows + data.rows_without_target + data.rows_without_weight:
        yield f"They are a sample of its {data.rows_in_table:,}; --max-rows sets how many."
    if data.rows_without_target:
        yield f"Left out {counted(data.rows_without_target, 'row')} with no {problem.target}."
    if data.rows_without_weight:
        amounts = " or ".join(filter(None, [problem.weight, problem.exposure]))
        yield f"Left out {counted(data.rows_without_weight, 'row')} where {amounts} is 0."
    yield from (table.link + " No feature needs them." * (not table.used) for table in data.related)


def problem_sentences(run: RunRecord) -> Iterator[str]:
    """What was asked for beyond a plain prediction."""
    problem = run.problem
    if problem.quantile is not None:
        yield f"It predicts the {problem.quantile:g} quantile, not the mean."
    if problem.tweedie_power is not None:
        yield f"The Tweedie power is {problem.tweedie_power:g}."
    if problem.weight:
        yield f"Rows are weighted by {problem.weight}, in the scores too."
    if problem.exposure:
        yield f"Predictions are proportional to {problem.exposure}. The scores are per unit of it, and weighted by it."
    ways = {"rises": -1, "falls": 1}
    columns = {verb: [name for name, own in problem.monotone.items() if own == sign] for verb, sign in ways.items()}
    if never := [f"never {verb} with {' or '.join(names)}" for verb, names in columns.items() if names]:
        subject = f"The probability of {problem.positive!r}" if problem.labels else "The prediction"
        yield f"{subject} {', and '.join(never)}."


def split_sentences(run: RunRecord) -> Iterator[str]:
    """What the folds assumed about the rows."""
    yield from filter(None, [assumption(run.splits)])
    if horizon := run.splits.horizon:
        yield f"The horizon is {horizon}, so every fold learns only from rows at least that long before it."


def assumption(splits: SplitRecord) -> str | None:
    """One sentence on the time or the groups that were found."""
    if splits.time and splits.time_was_found:
        time = joined(splits.time)
        if splits.found_from_test:
            return f"The test rows come later by {time}, so all folds run forward in time."
        return (
            f"Shuffled folds would be optimistic, as the rows change over time ({time}), so it is assumed that new "
            "rows come later, and all folds run forward (--no-time turns that off)."
        )
    if not (splits.group and splits.group_was_found):
        return None
    names = joined(splits.group, _MOST_COLUMNS_NAMED)
    if splits.found_from_test:
        return f"The test rows have new values of {names}, so each value's rows stay in one fold."
    if splits.grouped_by == "copies":
        return f"{grouping_in_words(splits.group, 'copies')}, so those stay in one fold (--no-group turns that off)."
    return (
        f"{grouping_in_words(splits.group, splits.grouped_by)}. New rows are assumed to come from new groups, "
        "so each group stays in one fold (--no-group turns that off)."
    )


def grouping_in_words(columns: Sequence[str], grouped_by: GroupedBy | None) -> str:
    names = joined(columns, _MOST_COLUMNS_NAMED)
    sentences: dict[GroupedBy | None, str] = {
        "copies": "Many rows are near-copies of each other",
        "runs": f"Neighbouring rows with the same {names} belong together",
        "restarts": f"{names} starts again with each run of rows, as if each run were one entity",
    }
    return sentences.get(grouped_by, f"Rows with the same {names} belong together")


def uses(splits: SplitRecord) -> tuple[str, str]:
    """The rows that the score is for, and the easier ones."""
    if splits.time:
        return "later rows", "more rows from the period that it was trained on"
    if splits.group and splits.grouped_by != "copies":
        groups = f"values of {joined(splits.group)}" if splits.grouped_by in (None, "key") else "groups"
        return f"new {groups}", f"more rows of the {groups} that it was trained on"
    return "new rows", ""


def _columns(run: RunRecord, report: Mapping[str, Any] | None) -> Iterator[str]:
    columns = [x for x in report["columns"][:_MOST_COLUMNS_NAMED] if x["importance"] >= 0.005] if report else []
    if shares := [f"{column['name']} ({column['importance']:.0%})" for column in columns]:
        yield f"Predictions depend most on {joined(shares)}."
    if left_out := [f"{name} ({why})" for name, why in run.features.columns_left_out.items()]:
        yield f"Not used: {joined(left_out, _MOST_COLUMNS_NAMED)}."


def _features(run: RunRecord, report: Mapping[str, Any] | None) -> Iterator[str]:
    features = run.features
    made = f"{counted(features.features, 'feature')} from {counted(features.columns_used, 'column')}"
    found = [x for x in merged_features(report["recipes"], run) if x["gain"] is not None] if report else []
    if not (count := len(found) or len(features.discovered)):
        yield from filter(None, [discovery_outcome(run), f"Made {made}."])
        return
    sample = f" in {features.rows_searched:,} of the rows" * (features.rows_searched < run.models.rows_compared)
    lead = f"Discovered {counted(count, 'feature')}{sample}{', led by' * (count > _MOST_FEATURES_EXPLAINED)}"
    yield f"{lead}:" if found else f"{lead}: {joined(features.discovered[:_MOST_FEATURES_EXPLAINED])}."
    for feature in found[:_MOST_FEATURES_EXPLAINED]:
        line = f"{feature['name']}: {feature['meaning']}"
        yield from textwrap.wrap(line, wording.WIDTH, initial_indent="  ", subsequent_indent="    ")
    yield from filter(None, [discovery_outcome(run)])


def discovery_outcome(run: RunRecord) -> str | None:
    """A sentence if discovery made the test score no better."""
    if run.features.features_helped is not False:
        return None
    if run.features.discovered:  # only in format 1
        return "Discovered features didn't help on unseen rows: the same models score as well on the raw columns."
    if not run.scores.with_discovery:
        return None
    scores = in_words(run.scores.with_discovery, run)
    return f"Discovered features didn't help on unseen rows ({scores}), so default preprocessing is used."


def model_in_words(run: RunRecord) -> str:
    """Such as "a vote of 3 models: boosted trees in 2 settings and a linear model"."""
    (chosen,) = (row for row in run.models.leaderboard if row.chosen)
    members = Counter(member.title for member in run.models.members)
    titles = [title + f" in {count} settings" * (count > 1) for title, count in members.items()]
    return chosen.title + f": {joined(titles)}" * (len(run.models.members) > 1)


def choice_reason(run: RunRecord) -> str:
    """Why the chosen model is not the first on the leaderboard. It is empty if it is."""
    best = run.models.leaderboard[0]
    if best.chosen:
        return ""
    if run.models.guessing_won:
        rule = "on the held-out rows it did no better than guessing"
    elif best.note:
        rule = "see its note"
    elif METRICS[run.problem.metric].of_labels:
        rule = "this metric moves in steps, so the choice weighs log loss too"
    else:
        rule = "its lead is not statistically significant"
    return f"The first row was not chosen: {rule}."


def _models(run: RunRecord) -> Iterator[str]:
    models, metric = run.models, run.problem.metric
    scored = [row for row in models.leaderboard if row.score is not None or row.chosen]
    skipped = [row for row in models.leaderboard if row not in scored]
    width = max(len(row.model) for row in scored)
    yield f"Leaderboard, by {METRICS[metric].title} (optimistic, as these scores chose the winner):"
    for row in scored:
        score = "" if row.score is None else wording.score(row.score, metric)
        yield f"  {'*' if row.chosen else ' '} {row.model:<{width}} {score:>8}  {row.note}".rstrip()
    for note in dict.fromkeys(row.note for row in skipped):
        yield f"    {', '.join(row.model for row in skipped if row.note == note)}: {note}"
    yield f"Chose {model_in_words(run)}."
    if not models.guessing_won:
        yield from filter(None, [choice_reason(run)])
    else:
        yield "On unseen rows no model did better than that, so it is the one that predicts."
    if models.threshold is not None:
        yield f"It predicts {run.problem.positive!r} from a probability of {models.threshold:.3g}."
    if run.setup.cut_short:
        yield f"Cut short by {run.setup.cut_short}: this is the best run so far."


def _scores(run: RunRecord) -> Iterator[str]:
    scores, rows = run.scores, counted(run.scores.scored_rows, "row")
    yield f"What to expect for {uses(run.splits)[0]}, measured on {rows} that it had not seen ({scores.scored_by}):"
    width = max(9, *(len(METRICS[name].title) for name in headline_metrics(run)))
    for name in headline_metrics(run):
        metric, score = METRICS[name], wording.score(scores.score[name], name)
        interval = " to ".join(wording.score(end, name) for end in scores.interval.get(name, ()))
        line = f"  {metric.title:<{width}} {score:>7}  {f'(95% CI {interval})  ' * bool(interval)}"
        yield from textwrap.wrap(metric.meaning, wording.WIDTH, initial_indent=line, subsequent_indent=" " * len(line))
    if scores.predicted_to_observed is not None:
        yield f"The predicted total is {scores.predicted_to_observed:.1%} of the observed one."
    if titles := [METRICS[name].title for name in headline_metrics(run) if is_about_positive_class(name, run)]:
        verb = "are" if titles[1:] else "is"
        yield f"{joined(titles)} {verb} about the class {run.problem.positive!r} (see --positive)."


def _comparisons(run: RunRecord) -> Iterator[str]:
    scores, baseline = run.scores, run.scores.baseline
    if run.problem.labels:
        loss, accuracy = "log_loss", wording.score(baseline["accuracy"], "accuracy")
        earlier = " of earlier rows" * bool(run.splits.time)  # which may be the rarer one later
        guessing = f"Always guessing the most frequent class{earlier} would be right {accuracy} of the time."
    elif (loss := run.problem.metric) in _WITH_OWN_LOSS:
        guessing = (
            f"Always guessing one value would give a {METRICS[loss].title} of {wording.score(baseline[loss], loss)}."
        )
    else:
        loss, guessing = "rmse", f"Always guessing the average would be off by {wording.score(baseline['mae'], 'mae')}."
    if scores.score[loss] > _NO_BETTER * baseline[loss]:
        yield f"{guessing} The model does no better than that: these columns say little about the target."
    else:
        is_unclear = baseline[loss] <= scores.interval.get(loss, [0.0])[-1]
        yield guessing + " The model's lead is within the margin of error." * is_unclear
        if scores.raw and scores.raw != scores.score and run.features.features_helped is not False:
            yield f"Its main models on the raw columns: {in_words(scores.raw, run)}."
    yield from score_caveats(run)
    yield from easier_use(run)
    if run.checks.test_drift:
        yield run.checks.test_drift


def score_caveats(run: RunRecord) -> Iterator[str]:
    """Why the score may be optimistic."""
    if run.features.recipe_was_discovered:
        yield "Your recipe's features were discovered with a target. If that was on these rows, the score is too good."
    if forward := run.scores.forward:
        yield (
            f"For the latest rows by {forward.date}, from the earlier ones: {in_words(forward.score, run)}. "
            f"If you will predict the future, train with --time {shlex.quote(forward.date)}."
        )


def easier_use(run: RunRecord) -> Iterator[str]:
    """The score for easier rows than those that the test score is for."""
    if easier := run.scores.easier_use:
        yield f"For {uses(run.splits)[1]}: {in_words(easier, run)}."
