"""Time limits and Ctrl-C. Both only ask long work to wrap up, so that what is done so far is kept."""

from __future__ import annotations

import contextlib
import contextvars
import math
import signal
import threading
import time
from collections.abc import Iterator

_DEADLINE = contextvars.ContextVar("deadline", default=math.inf)
_INTERRUPTED: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("interrupted", default=None)


def interrupted() -> bool:
    return (event := _INTERRUPTED.get()) is not None and event.is_set()


def seconds_left() -> float:
    return 0.0 if interrupted() else max(_DEADLINE.get() - time.monotonic(), 0.0)


def time_is_up() -> bool:
    return not seconds_left()


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """A limit inside another can only shorten it."""
    token = _DEADLINE.set(min(_DEADLINE.get(), time.monotonic() + (math.inf if seconds is None else seconds)))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def share_of_time(share: float) -> contextlib.AbstractContextManager[None]:
    return time_limit(share * seconds_left())


@contextlib.contextmanager
def wrapping_up_on_interrupt() -> Iterator[None]:
    """The first Ctrl-C ends the time, and a second ends the work. A program's own handler is left in place."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    event = threading.Event()

    def handle(*_: object) -> None:
        if event.is_set():
            raise KeyboardInterrupt
        event.set()

    token = _INTERRUPTED.set(event)
    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _INTERRUPTED.reset(token)
