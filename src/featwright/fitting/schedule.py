"""Steps fitted in order, in as few passes as their needs allow.

A step starts ahead of its turn, on the table as it stands. If it then reaches for a column that an
earlier step may still change, it is started again later. Edits are always applied in order.
"""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from featwright.errors import ColumnError, FeatwrightError
from featwright.expr import Column, Feature, walk
from featwright.fitting.formats import learn_formats
from featwright.fitting.parameters import check_arguments
from featwright.fitting.related import linked_table
from featwright.fitting.roles import Exclusion
from featwright.fitting.spellings import learn_spellings
from featwright.fitting.table import Edit, Learner, NotYet, Output, Table
from featwright.fitting.tasks import Task, as_task, together
from featwright.fitting.training_table import TrainingTable
from featwright.naming import free_name
from featwright.plan import Dropped, Plan

_MOST_WAITING = 12  # looking further ahead would make long chains of steps quadratic


class _Job:
    def __init__(self, step: Learner, number: int, training: TrainingTable) -> None:
        self.step, self.name, self.table = step, type(step).__name__, Table(training)
        self.title = f"{self.name} (step {number})" if number else self.name
        self.task: Task[Edit] | None = None
        self.requests: Any = None
        self.edit: Edit | None = None
        with self.named_errors():
            check_arguments(step)
        self.changes = step.changes()

    @contextlib.contextmanager
    def named_errors(self) -> Iterator[None]:
        try:
            yield
        except FeatwrightError as error:
            raise type(error)(f"{self.title}: {error}") from None

    def advance(self, answers: Any = None) -> None:
        try:
            with self.named_errors():
                self.task = self.task or as_task(self.step.edit(self.table))
                self.requests = self.task.send(answers)
        except StopIteration as stop:
            self.task, self.edit = None, stop.value
        except NotYet:
            self.task = None


def fit_plan(whole: Learner, training: TrainingTable) -> tuple[Plan, list[Learner]]:
    """Fit a step or a recipe. Return its plan, and the plain steps that it expanded to."""
    for related in training.settings.related:
        if related.table is not None:
            linked_table(training, related)
    steps = _fit_steps(whole, training)
    outputs = list(training.columns.values())
    reads_text = training.linked or any(x.type == "text" for x in training.inputs.values())
    nodes = walk(outputs) if reads_text else []
    tasks: list[Task[Any]] = [learn_spellings(nodes), learn_formats(nodes)]
    (aliases, levels), _ = training.run(together(tasks))
    notes = training.remarks, training.dropped, training.findings
    plan = Plan(list(training.inputs), outputs, aliases, *notes, levels)
    if training.linked:
        training.related_tables.leaves = plan.attached
    return plan, steps


def _fit_steps(whole: Learner, training: TrainingTable) -> list[Learner]:
    """The result is left in `training.columns`."""
    jobs = deque([_Job(whole, 0, training)])
    fitted = []
    while jobs:
        job = jobs[0]
        job.table.unsettled = None
        if job.task is None and job.edit is None:
            job.advance()
        if job.edit is None:
            running = _start_what_can(jobs)
            for other, answers in zip(running, training.ask_weighted([j.requests for j in running]), strict=True):
                other.advance(answers)
            continue
        jobs.popleft()
        training.findings += job.edit.findings
        if job.edit.steps is None:
            with job.named_errors():
                _apply(job.edit, job.name, training)
            fitted.append(job.step)
        else:
            numbered = enumerate(job.edit.steps, 1)
            jobs.extendleft([_Job(step, i * (job.step is whole), training) for i, step in numbered][::-1])
    for name in training.roles.excluded:
        training.columns.pop(name, None)
    return fitted


def _start_what_can(jobs: Iterable[_Job]) -> list[_Job]:
    running: list[_Job] = []
    unsettled: frozenset[str] = frozenset()
    waiting = 0
    for job in jobs:
        if running:
            job.table.unsettled = unsettled
        if job.task is None and job.edit is None:
            job.advance()
        if job.task is not None:
            running.append(job)
        waiting += job.task is None and job.edit is None
        if job.changes is None or waiting > _MOST_WAITING:
            break
        unsettled = unsettled.union(job.changes)
    return running


def _apply(edit: Edit, step: str, training: TrainingTable) -> None:
    columns = training.columns
    # A name is free again only for the column that held it, so no name ever changes its meaning.
    taken = {*columns, training.roles.target}

    def feature(output: Output, instead_of: str | None = None) -> Feature:
        name = output.name
        if name != instead_of and name in taken:
            if output.named_by_user:
                raise ColumnError(f"There is already a column named {name!r}. Choose another name.")
            name = free_name(name, taken.__contains__)
        taken.add(name)
        if output.keep is not None:
            keeps.append(output.keep)
        earlier = columns[name] if name == instead_of else None
        family = output.family or (earlier.family if isinstance(earlier, Feature) else None)
        made = Feature(
            name, output.expr, step, output.sentence, output.learnt, family, output.training, output.from_target
        )
        if output.refit is not None:
            training.refits[made] = output.refit
        return made

    if edit.predictors is not None:
        others = [
            name
            for name in training.roles.predictors(columns)
            if name in training.inputs and name not in edit.predictors
        ]
        training.roles = training.roles.excluding(others, Exclusion.REQUESTED)
        training.dropped += [Dropped(name, step, "It is not a predictor.") for name in others]
    for name, remark in edit.remarks.items():
        if edit.replaced.get(name) == []:
            training.dropped.append(Dropped(name, step, remark))
        else:
            training.remarks.setdefault(columns[name], []).append(remark)

    keeps: list[Any] = []
    made = {name: [feature(output, name) for output in outputs] for name, outputs in edit.replaced.items()}
    if all(len(new) == 1 and new[0].name == name for name, new in made.items()):
        columns.update((name, new[0]) for name, new in made.items())
    else:
        ordered: list[Column] = [new for name, old in columns.items() for new in made.get(name, [old])]
        training.columns = columns = {column.name: column for column in ordered}
    columns.update((new.name, new) for new in map(feature, edit.added))
    if keeps:
        training.trim(keeps)
