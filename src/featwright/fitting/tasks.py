"""A step's work is a generator: it yields requests for statistics, and is sent their answers."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from types import GeneratorType
from typing import Any, TypeVar

from featwright.plan.stats import Request

Result = TypeVar("Result")
# What is yielded is a request, or a list or tuple of them to any depth. The answer has the same shape.
Task = Generator[Any, Any, Result]
_NESTING = (list, tuple)


def as_task(result: Task[Result] | Result) -> Task[Result]:
    """Work that needs no statistics may be a plain function."""
    return result if isinstance(result, GeneratorType) else _finished(result)  # type: ignore[arg-type]


def _finished(result: Result) -> Task[Result]:
    yield from ()
    return result


def asking(request: Any) -> Task[Any]:
    """A task that makes one request, and returns its answer."""
    return (yield request)


def complete(task: Task[Result], answer: Callable[[Any], Any]) -> Result:
    """Run a task to its end, answering each round of its requests."""
    answers = None
    while True:
        try:
            requests = task.send(answers)
        except StopIteration as stop:
            result: Result = stop.value
            return result
        answers = answer(requests)


def together(tasks: Iterable[Task[Result]]) -> Task[list[Result]]:
    """Run tasks in step, so that each round of their requests shares a pass."""
    running = list(enumerate(tasks))
    results: list[Any] = [None] * len(running)
    answers = list(results)
    while True:
        requests, unfinished = [], []
        for entry, answer in zip(running, answers, strict=True):
            try:
                requests.append(entry[1].send(answer))
                unfinished.append(entry)
            except StopIteration as stop:
                results[entry[0]] = stop.value
        if not (running := unfinished):
            return results
        answers = yield requests


def flatten(requests: Any, kinds: Any = Request) -> list[Any]:
    """The requests in nested lists and tuples, as one list."""
    flat: list[Any] = []
    _extend(flat, [requests])
    for kind, example in dict(zip(map(type, flat), flat, strict=True)).items():
        if not issubclass(kind, kinds):
            raise TypeError(f"A step must yield requests from featwright.stats, not {example!r}.")
    return flat


def _extend(flat: list[Any], parts: Iterable[Any]) -> None:
    for part in parts:
        if isinstance(part, _NESTING):
            _extend(flat, part)
        else:
            flat.append(part)


def shaped_like(requests: Any, answers: Iterator[Any]) -> Any:
    """The inverse of `flatten`, for the answers."""
    if not isinstance(requests, _NESTING):
        return next(answers)
    return [shaped_like(part, answers) if isinstance(part, _NESTING) else next(answers) for part in requests]
