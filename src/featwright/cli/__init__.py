"""The `featwright` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

import typer

from featwright.cli.app import app
from featwright.errors import FeatwrightError, FeatwrightWarning
from featwright.report.wording import printable

for command in ("train", "predict", "explore", "features", "transform", "explain", "sql"):  # in the order of the help
    importlib.import_module(f"{__name__}.{command}")


def _say(prefix: str, message: object) -> None:
    print(f"{prefix}: {printable(' '.join(str(message).split()))}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Bad input ends in one plain line and a non-zero exit, never in a traceback."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a column name's letters
    try:
        with warnings.catch_warnings(action="default", category=FeatwrightWarning):
            warnings.showwarning = lambda message, *_, **__: _say("Note", message)
            return int(app(arguments, prog_name="featwright", standalone_mode=False) or 0)
    except FeatwrightError as error:
        _say("Error", error)
        return 1
    except typer.TyperException as error:
        _say("Error", getattr(error, "format_message", error.__str__)())
        return 2
    except (KeyboardInterrupt, typer.Abort):
        _say("Stopped", "nothing was written.")
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
