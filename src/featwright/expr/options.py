"""Checks for the fixed values that operators take. Each returns the value as the operator's forms use it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from featwright.errors import ParameterError, no_such_choice
from featwright.expr import hashing


def choice(*choices: str | None) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if value not in choices:
            raise no_such_choice("The option", value, filter(None, choices))
        return value

    return check


def _of_type(kind: type, described: str) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if type(value) is not kind:
            raise ParameterError(f"Expected {described}, not {value!r}.")
        return value

    return check


whole, words = _of_type(int, "a whole number"), _of_type(str, "text")


def power_of_ten(digits: Any) -> float:
    if not 0 <= whole(digits) <= 15:
        raise ParameterError(f"Digits must be from 0 to 15, not {digits}.")
    return float(10**digits)


def hash_size(size: Any) -> int:
    if not 0 < whole(size) <= hashing.PRIME:
        raise ParameterError(f"A hash's size must be from 1 to {hashing.PRIME}, not {size}.")
    return int(size)


def separator(text: Any) -> str:
    if not words(text):
        raise ParameterError("A separator can't be empty.")
    return str(text)


def position(number: Any) -> int:
    if not 1 <= whole(number) <= 10_000:
        raise ParameterError(f"Parts are counted from 1 to 10,000, not {number}.")
    return int(number)


def real(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e308:
        raise ParameterError(f"Expected a finite number, not {value!r}.")
    return float(value)


def reciprocal(value: Any) -> float:
    if not abs(real(value)) > 1e-308:
        raise ParameterError(f"Can't divide by {value!r}.")
    return 1 / float(value)


def bound(open_end: float) -> Callable[[Any], float]:
    return lambda value: open_end if value is None else real(value)


def numbers(values: Any) -> list[float]:
    return [real(value) for value in _of_type(list, "a list of numbers")(values)]


def edges(values: Any) -> list[float]:
    checked = numbers(values)
    if any(a >= b for a, b in itertools.pairwise(checked)):
        raise ParameterError(f"Edges must increase, and {checked} don't.")
    return checked
