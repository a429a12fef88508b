"""The `featwright` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

import contextlib
import importlib
import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence

import typer

from featwright.cli.app import app
from featwright.cli.output import discard_standard_output
from featwright.errors import FeatwrightError, FeatwrightWarning

# In the order of the help.
for command in ("train", "predict", "explore", "features", "targets", "transform", "explain", "sql"):
    importlib.import_module(f"{__name__}.{command}")


class _Terminated(BaseException):
    """SIGTERM arrived. As an exception it lets every `finally` remove its temporary files."""


def _print_message(prefix: str, message: object) -> None:
    from featwright.report.wording import printable

    print(f"{prefix}: {printable(' '.join(str(message).split()))}", file=sys.stderr)


@contextlib.contextmanager
def _raising_on_sigterm() -> Iterator[None]:
    def terminate(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not interrupt the cleanup
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        if signal.signal(signal.SIGTERM, previous or signal.SIG_DFL) == signal.SIG_IGN:
            raise _Terminated  # again, as Polars turns what a callback raises into an error of its own


def _prepare_standard_output() -> None:
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if sys.stdout is sys.__stdout__ and isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED, Python ignores a write that a full disk cut short.
        sys.stdout = open(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, closefd=False)  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a column name's letters


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. Bad input ends in one plain line, never in a traceback."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    _prepare_standard_output()
    try:
        code = _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        code = 1
    except (FeatwrightError, OSError) as error:
        _print_message("Error", error)
        code = 1
    if code:
        try:
            sys.stdout.flush()
        except OSError:
            discard_standard_output()
    return code


def _run(arguments: list[str]) -> int:
    try:
        with _raising_on_sigterm(), warnings.catch_warnings(action="default", category=FeatwrightWarning):
            warnings.showwarning = lambda message, *_, **__: _print_message("Note", message)
            code = int(app(arguments, prog_name="featwright", standalone_mode=False) or 0)
        if code == 128 + signal.SIGINT:  # Typer's silent answer to Ctrl-C
            raise KeyboardInterrupt
        return code
    except typer.TyperException as error:
        _print_message("Error", getattr(error, "format_message", error.__str__)())
        return 2
    except (KeyboardInterrupt, typer.Abort, _Terminated) as stop:
        _print_message("Stopped", "no unfinished file was kept.")
        return 128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
