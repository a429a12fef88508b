"""A step's work is a generator: it yields requests for statistics, and is sent their answers."""

from __future__ import annotations

import inspect
from collections.abc import Generator, Iterable, Iterator
from typing import Any, TypeVar

from featwright.plan.stats import Request

Result = TypeVar("Result")
# What is yielded is a request, or a list or tuple of them to any depth. The answer has the same shape.
Task = Generator[Any, Any, Result]


def as_task(result: Task[Result] | Result) -> Task[Result]:
    """Work that needs no statistics may be a plain function."""
    if inspect.isgenerator(result):
        result = yield from result
    return result  # type: ignore[return-value]


def together(tasks: Iterable[Task[Result]]) -> Task[list[Result]]:
    """Run tasks in step, so that each round of their requests shares a pass."""
    running = dict(enumerate(tasks))
    results: list[Any] = [None] * len(running)
    answers = list(results)
    while True:
        requests = []
        for (i, task), answer in zip(list(running.items()), answers, strict=True):
            try:
                requests.append(task.send(answer))
            except StopIteration as stop:
                results[i] = stop.value
                del running[i]
        if not running:
            return results
        answers = yield requests


def flatten(requests: Any, kinds: Any = Request) -> list[Any]:
    if isinstance(requests, list | tuple):
        return [request for part in requests for request in flatten(part, kinds)]
    if not isinstance(requests, kinds):
        raise TypeError(f"A step must yield requests from featwright.stats, not {requests!r}.")
    return [requests]


def shaped_like(requests: Any, answers: Iterator[Any]) -> Any:
    if isinstance(requests, list | tuple):
        return [shaped_like(part, answers) for part in requests]
    return next(answers)
