"""Run the tutorial, and rewrite the output that it shows: python docs/make_outputs.py TITANIC_FOLDER

A `text` block straight after an example is what that example prints. After the word `text`, `varies` says that it
depends on the models, and `from=WORD` that it is only the paragraph which starts so. tests/docs runs every
page with this code, and compares the output that doesn't vary.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
import types
from dataclasses import dataclass
from pathlib import Path

from featwright.cli import main

_EXAMPLE = re.compile(
    r"^```(?P<language>python|console)\n(?P<code>.*?)^```\n(?:\n```text(?P<marks>[^\n]*)\n(?P<shown>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Example:
    language: str
    code: str
    shown: str | None
    marks: list[str]
    shown_at: slice

    def part_of(self, printed):
        for start in (mark.removeprefix("from=") for mark in self.marks if mark.startswith("from=")):
            (paragraph,) = (text for text in printed.split("\n\n") if text.split()[:1] == [start])
            return paragraph + "\n"
        return printed


def examples_in(text):
    found = [
        Example(m["language"], m["code"], m["shown"], (m["marks"] or "").split(), slice(*m.span("shown")))
        for m in _EXAMPLE.finditer(text)
    ]
    return [example for example in found if example.language == "python" or commands_in(example.code)]


def commands_in(code):
    """The lines that call featwright. Others, such as `make test`, are no examples of it."""
    lines = re.findall(r"^\$ (.*)", code.replace("\\\n", " "), re.MULTILINE)
    return [line for line in lines if re.search(r"(^|[|&;] |=\S* )featwright ", line)]


def _run_command(line):
    """In this process, which has the libraries loaded already."""
    program, *arguments = shlex.split(line, comments=True)
    if program != "featwright" or {"|", "&&", "<"} & set(arguments):
        raise ValueError(f"An example has to be one command, with at most `> FILE` after it: {line}")
    with contextlib.ExitStack() as stack:
        if arguments[-2:-1] == [">"]:
            *arguments, _, path = arguments
            stack.enter_context(contextlib.redirect_stdout(stack.enter_context(open(path, "w", encoding="utf-8"))))
        if code := main(arguments):
            raise RuntimeError(f"Exit code {code} from: {line}")


def outputs(examples, **names):
    """What each example prints, when they run in order in the working folder. Python's share their variables."""
    module = sys.modules["example"] = types.ModuleType("example")
    vars(module).update(names)
    printed = []
    for example in examples:
        out = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\n", write_through=True)  # `sql` writes bytes
        with contextlib.redirect_stdout(out):
            if example.language == "python":
                exec(example.code, vars(module))
            else:
                for line in commands_in(example.code):
                    _run_command(line)
        printed.append(out.buffer.getvalue().decode())
    return printed


def rewrite(page, titanic):
    text = page.read_text(encoding="utf-8")
    examples = examples_in(text)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in ("train.csv", "test.csv"):
            shutil.copy(titanic / name, name)
        printed = outputs(examples)
    for example, output in reversed(list(zip(examples, printed, strict=True))):
        if example.shown is not None:
            text = text[: example.shown_at.start] + example.part_of(output) + text[example.shown_at.stop :]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    rewrite(Path(__file__).resolve().with_name("tutorial.md"), Path(sys.argv[1]).resolve())
