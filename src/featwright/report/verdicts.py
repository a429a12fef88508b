"""What a run's page concludes from its figures: whether to trust the score, and how good it is."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from featwright.errors import joined
from featwright.models.scorecard import POINTS_AT_EVEN_ODDS, POINTS_PER_LOG_ODDS
from featwright.report import summary, wording
from featwright.report.counting import ChartData
from featwright.report.run_record import RunRecord

_COMPARED = {
    "score": "this run",
    "without_suspects": "without the suspects",
    "raw": "raw columns",
    "baseline": "baseline",
}


class Check(NamedTuple):
    """One line of the answer to whether the score can be trusted."""

    topic: str
    tone: Literal["good", "neutral", "warn"]
    text: str


def checks(run: RunRecord, primary: Mapping[str, Any]) -> Iterator[Check]:
    """Leaks, then the use that the score assumes, and then the score. A leak in use has a notice of its own."""
    if not run.checks.suspected_leaks:
        text = f"No column seems to give {run.problem.target} away. Still, check that each is known when you predict."
        yield Check("leaks", "good", text)
    yield from (Check("leaks", "neutral", f"{x.why} It was left out.") for x in run.checks.leaks if x.left_out)
    yield Check("use", "neutral", " ".join([_use(run), *summary.split_sentences(run), *summary.easier_use(run)]))
    yield from (Check("caution", "warn", text) for text in summary.score_caveats(run))
    if problem := " ".join(summary.problem_sentences(run)):
        yield Check("task", "neutral", problem)
    if run.checks.test_drift is not None:
        drift = run.checks.test_drift
        yield Check("drift", "warn" if drift else "good", drift or "The test table looks like the training rows.")
    if run.setup.cut_short:
        yield Check("caution", "warn", f"Cut short by {run.setup.cut_short}: this is the best run so far.")
    if run.models.guessing_won:
        text = "No model beat guessing on the held-out rows, so this run predicts the same for every row."
        yield Check("score", "warn", text)
    else:
        beats_baseline = _clear_sign(primary, primary["baseline"]) > 0
        yield Check("score", "good" if beats_baseline and not run.checks.suspects else "warn", verdict(primary))


def _use(run: RunRecord) -> str:
    splits = run.splits
    if splits.time:
        return f"The score is for later rows: each was predicted from earlier ones, by {joined(splits.time)}."
    if splits.group and splits.grouped_by != "copies":
        return f"The score is for {summary.uses(splits)[0]}, of which the model has seen no row."
    return (
        "The score is for new rows from the same source and period. If you will predict the future, or for new "
        "people or places, train with --time or --group."
    )


def comparison(row: Mapping[str, Any]) -> ChartData:
    """The chart of one row of a report's scores."""
    scores = [(label, row[key]) for key, label in _COMPARED.items() if row[key] is not None]
    return {
        "type": "scores",
        "title": row["title"],
        "labels": [label for label, _ in scores],
        "values": [value for _, value in scores],
        "texts": [wording.score(value, row["metric"]) for _, value in scores],
        "interval": [row["low"], row["high"]],
    }


def verdict(row: Mapping[str, Any]) -> str:
    """One row of a report's scores against the baseline and the raw columns."""
    score, metric = row["score"], row["metric"]
    clauses = []
    for key, name in ("baseline", "a constant prediction"), ("raw", "the main models on the raw columns"):
        if (other := row[key]) not in (None, score):
            side = "better" if (score > other) == row["higher_is_better"] else "worse"
            against = f"{side} than {name} ({wording.score(other, metric)})"
            clauses.append(
                f"clearly {against}" if _clear_sign(row, other) else f"{against} by less than the margin of error"
            )
    return f"{row['title']} is {wording.score(score, metric)}{': ' * bool(clauses)}{', and '.join(clauses)}."


def _clear_sign(row: Mapping[str, Any], other: float | None) -> int:
    """1 if the score is better than the other, and -1 if it is worse; but 0 if that lies within its interval."""
    if other is None or row["low"] is None or row["low"] <= other <= row["high"]:
        return 0
    return 1 if (row["score"] > other) == row["higher_is_better"] else -1


def scorecard_scale(run: RunRecord) -> str:
    even, doubling = POINTS_AT_EVEN_ODDS, -POINTS_PER_LOG_ODDS * math.log(2)
    event = f"{run.problem.target} is {run.problem.positive}"
    return f"At {even:.0f} points the probability that {event} is 50%. Each {doubling:.0f} points more halve its odds."
