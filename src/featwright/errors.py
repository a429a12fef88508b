"""Everything Featwright raises or warns about, and the wording that its messages share."""

from __future__ import annotations

import contextlib
import contextvars
import difflib
import os
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator

_QUIET = contextvars.ContextVar("quiet", default=False)  # the filters of `warnings` are shared by all threads


class FeatwrightError(ValueError):
    """The root of every error. Its message is one line that names the cause."""


class ColumnError(FeatwrightError):
    """A column is absent, named twice, or of a type that the work can't use."""


class ParameterError(FeatwrightError):
    """An argument, option, formula or pattern is wrong."""


class DataError(FeatwrightError):
    """The rows don't allow the work: there are none, say, or they hold one class."""


class FileError(FeatwrightError):
    """A file can't be read or written."""


class ExportError(FeatwrightError):
    """A dialect can't express a feature, a name or a model."""


class NotFittedError(FeatwrightError, AttributeError):
    """A transformer was used before `fit`."""


class FeatwrightWarning(UserWarning):
    """A warning: the work continued with a defined result that you should know about."""


def notify(message: str) -> None:
    """Warn, pointing at the first caller outside this package."""
    if _QUIET.get():
        return
    package, frame, level = os.path.dirname(__file__), sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FeatwrightWarning, stacklevel=level)


@contextlib.contextmanager
def without_notices() -> Iterator[None]:
    """For work whose notices would only repeat others, such as that on parts of the rows."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


def listed(items: Iterable[object], most: int = 8) -> str:
    """`'a', 'b' and 3 more`."""
    return joined(map(repr, items), most)


def joined(words: Iterable[str], most: int | None = None) -> str:
    """`a, b and c`, or `a, b and 3 more`."""
    shown = list(words)
    if most is not None and len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    *first, last = shown or [""]
    return f"{', '.join(first)} and {last}" if first else last


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300]


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def nearest(word: object, known: Iterable[str]) -> str:
    """` Did you mean 'Age'?`, or nothing where no known word is close."""
    by_lower_case = {option.lower(): option for option in known}
    close = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def no_such_columns(absent: Iterable[str], known: Iterable[str], where: str = "The table") -> ColumnError:
    absent, known = list(absent), list(known)
    hint = nearest(absent[0], known) or (f" It has {listed(known)}." if known else "")
    return ColumnError(f"{where} has no column{'s' * (len(absent) > 1)} {listed(absent)}.{hint}")


def check_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for keyword in given:
        if keyword not in known:
            raise ParameterError(f"{function} has no keyword {keyword!r}.{nearest(keyword, known)}")


def no_such_choice(what: str, value: object, choices: Iterable[str]) -> ParameterError:
    choices = list(choices)
    allowed = ", ".join(map(repr, choices))
    return ParameterError(f"{what} must be one of {allowed}, not {value!r}.{nearest(value, choices)}")
