"""The facts about a trained run, as typed records. `metrics.json` and `run.metrics` are the same as plain data.

To add a fact, give it a field in one of the sections here, a value in `training/record.py`, and a value for older
runs in `migration.py`. Field names are the keys of `metrics.json`, so no two sections may share one.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from featwright.checks.entities import Grouping, Tie
from featwright.fitting.parameters import Count, argument_types, check_arguments
from featwright.fitting.target import TaskName

ByMetric = dict[str, float]  # a score for each metric that has a value
# One key column; columns that repeat together, anywhere or in runs of rows; a time that restarts with each entity;
# or near-copies of a row.
GroupedBy = Literal["key", "columns", "runs", "restarts", "copies"]
_GROUPED_BY: dict[Tie, GroupedBy] = {Tie.KEY: "key", Tie.RUN: "runs", Tie.RESTART: "restarts"}


def grouped_by(grouping: Grouping) -> GroupedBy:
    return "copies" if grouping.are_copies else _GROUPED_BY.get(grouping.link, "columns")


@dataclass(frozen=True)
class ProblemRecord:
    """What is predicted, and by which metric models are chosen."""

    task: TaskName
    task_was_found: bool  # inferred from the target's values, and not given by the user
    target: str
    labels: list[Any]  # as the training file spells them; none for regression
    positive: Any  # the positive label of a binary task
    metric: str
    quantile: float | None  # the level that is predicted
    tweedie_power: float | None
    weight: str | None
    exposure: str | None  # with one, all scores are of the target per unit of it, weighted by it
    monotone: dict[str, int]


@dataclass(frozen=True)
class RelatedRecord:
    """A related table, or the table's own past."""

    name: str
    link: str  # a sentence on which of its rows count for a row
    used: bool  # by any feature


@dataclass(frozen=True)
class DataRecord:
    """The training table."""

    rows: Count  # that were trained on
    rows_in_table: int  # more, if training took a sample or some rows have no target
    rows_without_target: int
    rows_without_weight: int  # or without exposure
    columns: list[str]
    data_hash: str
    related: list[RelatedRecord]


@dataclass(frozen=True)
class SplitRecord:
    """The columns that governed the folds."""

    group: list[str] | None
    time: list[str] | None
    time_was_found: bool
    group_was_found: bool
    found_from_test: bool  # the test rows showed them; otherwise they were assumed
    grouped_by: GroupedBy | None  # where the group was found
    known_groups_get_offsets: bool
    horizon: str | None  # the distance in time that the folds leave


@dataclass(frozen=True)
class ClassScores:
    label: Any
    rows: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Estimate:
    """Test scores of the whole training procedure, with 95% intervals."""

    score: ByMetric
    interval: dict[str, list[float]]
    scored_by: str  # such as "5-fold cross-validation"
    scored_rows: int


@dataclass(frozen=True)
class ForwardEstimate(Estimate):
    """The latest rows by a date column, predicted from the earlier ones."""

    date: str


@dataclass(frozen=True)
class ScoreRecord(Estimate):
    """The run's test scores, and those that they are compared with."""

    per_class: list[ClassScores]
    predicted_to_observed: float | None  # the ratio of the totals, for counts and costs
    baseline: ByMetric  # of always predicting the mean, or the classes' shares
    raw: ByMetric | None  # of the highest-weighted models with default preprocessing only
    with_discovery: ByMetric | None  # whether or not its features are used
    easier_use: ByMetric | None  # on more rows of the same groups or period, where the score is for new ones
    forward: ForwardEstimate | None  # only runs in format 1 have it
    without_suspects: ByMetric | None  # without the columns that may leak


@dataclass(frozen=True)
class MemberRecord:
    """One of the models that predict."""

    model: str
    title: str
    weight: float
    features: str  # the kind of recipe that it takes
    settings: dict[str, Any]


@dataclass(frozen=True)
class LeaderboardRow:
    """A model family's best configuration, or a blend. One that was skipped or failed has only a note."""

    model: str
    title: str
    chosen: bool = False
    score: float | None = None
    training: float | None = None  # the score on its own training rows
    folds: list[float | None] = dataclasses.field(default_factory=list)
    scores: ByMetric = dataclasses.field(default_factory=dict)
    per_class: list[ClassScores] = dataclasses.field(default_factory=list)
    tried: int = 0  # configurations
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # of a blend, its members' weights
    note: str = ""


@dataclass(frozen=True)
class ModelRecord:
    """The models that were compared, and the choice."""

    model: str
    members: list[MemberRecord]
    threshold: float | None
    leaderboard: list[LeaderboardRow]  # best first
    guessing_won: bool  # on the held-out rows, so that the baseline predicts
    rows_compared: int


@dataclass(frozen=True)
class FeatureRecord:
    """The features of the top-weighted model's recipe, and the columns that all recipes use."""

    features: int
    columns_used: int
    columns_left_out: dict[str, str]  # each with the reason
    discovered: list[str]  # largest gain first
    rows_searched: int
    features_helped: bool | None  # compared with default preprocessing; None if that was not measured
    recipe_was_discovered: bool  # the user's own recipe came from an earlier search


@dataclass(frozen=True)
class LeakRecord:
    columns: list[str]
    why: str
    left_out: bool


@dataclass(frozen=True)
class CheckRecord:
    """Suspected leaks, and drift in the test table."""

    suspected_leaks: list[str]
    leaks: list[LeakRecord]
    suspected_keys: list[str]  # those suspects that tell entities apart, whose remedy is to group by them
    table_leaks: list[LeakRecord]  # whose `columns` are the names of related tables
    test_drift: str | None  # a message, which is empty if nothing drifted; None without a test table

    @property
    def leaks_in_use(self) -> list[LeakRecord]:
        return [leak for leak in self.leaks if not leak.left_out]

    @property
    def suspects(self) -> list[str]:
        """The columns that may leak, and that the model uses."""
        return list(dict.fromkeys(name for leak in self.leaks_in_use for name in leak.columns))


@dataclass(frozen=True)
class SetupRecord:
    """What is needed to repeat the run."""

    effort: str
    cut_short: str | None  # what ended the run early
    seed: int
    versions: dict[str, str]


@dataclass(frozen=True)
class RunRecord:
    """Everything that a run says about itself."""

    problem: ProblemRecord
    scores: ScoreRecord
    checks: CheckRecord
    models: ModelRecord
    features: FeatureRecord
    splits: SplitRecord
    data: DataRecord
    setup: SetupRecord

    def to_data(self) -> dict[str, Any]:
        """The fields of all sections in one flat dict, as `metrics.json` holds them."""
        return {key: value for section in dataclasses.asdict(self).values() for key, value in section.items()}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> RunRecord:
        """The inverse of `to_data`. A missing key is a KeyError, and a value of the wrong type a ValueError."""
        record: type = cls
        return cls(**{name: _load(section, data) for name, section in argument_types(record).items()})


def _load(record: type, data: Mapping[str, Any]) -> Any:
    """A record from plain data, with the records inside it, and every field checked against its annotation."""
    values = {}
    for name, hint in argument_types(record).items():
        inner, value = next(filter(dataclasses.is_dataclass, [hint, *get_args(hint)]), None), data[name]
        if isinstance(inner, type) and value is not None:
            value = [_load(inner, item) for item in value] if isinstance(value, list) else _load(inner, value)
        values[name] = value
    check_arguments(loaded := record(**values))
    return loaded
