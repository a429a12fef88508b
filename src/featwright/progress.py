"""A progress bar, shown only in a notebook or where standard error is a terminal."""

from __future__ import annotations

import contextlib
import contextvars
import html
import sys
from collections.abc import Callable, Iterator

from featwright.clock import interrupted

Show = Callable[[str, int, int | None], None]  # what is being done, the steps done, and all steps

_SHOWING = contextvars.ContextVar("showing", default=False)  # work inside other work shows no bar of its own


class Progress:
    def __init__(self, show: Show | None = None) -> None:
        self._show = show
        self._total: int | None = None
        self._started, self._stage, self._step = 0, "", ""

    def expect(self, steps: int) -> None:
        self._total = steps

    def stage(self, name: str) -> None:
        self._stage = f"{name}: "

    def step(self, doing: str) -> None:
        self._started, self._step = self._started + 1, doing
        self.doing(None)

    def doing(self, part: str | None) -> None:
        """A part of the step, or with None the step itself again."""
        doing = part or self._step
        if self._show:
            message = self._stage + doing[:1].lower() + doing[1:] if self._stage else doing
            done = self._started - 1 if self._total is None else min(self._started, self._total) - 1
            self._show(
                f"Wrapping up (Ctrl-C again to stop). {message}" if interrupted() else message, done, self._total
            )


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    from rich.console import Console

    in_notebook = Console().is_jupyter
    if _SHOWING.get() or not (in_notebook or (sys.stderr and sys.stderr.isatty())):
        yield Progress()
        return
    token = _SHOWING.set(True)
    try:
        with _notebook_bar() if in_notebook else _terminal_bar() as show:
            yield Progress(show)
    finally:
        _SHOWING.reset(token)


@contextlib.contextmanager
def _notebook_bar() -> Iterator[Show]:
    """Rich's own would need ipywidgets."""
    from IPython.display import display

    output = display({"text/html": "<progress></progress>"}, raw=True, display_id=True)

    def show(doing: str, done: int, total: int | None) -> None:
        amount = f' value="{done}" max="{total}"' if total else ""
        output.update({"text/html": f"<progress{amount}></progress> {html.escape(doing)}"}, raw=True)

    try:
        yield show
    finally:
        output.update({"text/html": ""}, raw=True)


@contextlib.contextmanager
def _terminal_bar() -> Iterator[Show]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.SpinnerColumn(),
        rich.BarColumn(24),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.description}", markup=False),
    )
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda doing, done, total: bar.update(task, description=doing, completed=done, total=total)
