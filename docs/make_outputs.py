"""Run the manual's examples, and rewrite the output that it shows.

    FEATWRIGHT_DATA=path/to/tables python docs/make_outputs.py [PAGE ...]

A `text` block straight after an example is what that example prints. Marks may follow the word `text`:

    varies      the output depends on the models, so tests/docs runs the example but doesn't compare it
    from=WORD   show only from the line that starts with this word, up to the next empty line
    head=N      show only the first N lines
    wrap        break long lines

A page's examples run in order, in a folder of their own. It holds the synthetic tables of `make demo` in demo/,
Titanic's train.csv and test.csv (also as new.csv), a `run` and a recipe.json that were trained on those, and Online
Retail's lines.parquet.
"""

import contextlib
import io
import os
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import textwrap
import types
from dataclasses import dataclass
from pathlib import Path

import featwright as fw
from featwright import cli

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ORDER_LINES = Path("history", "online_retail", "lines.parquet")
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
        marks = dict(mark.split("=") for mark in self.marks if "=" in mark)
        if "from" in marks:
            printed = printed[re.search(rf"^{marks['from']}\b", printed, re.MULTILINE).start() :].partition("\n\n")[0]
        lines = printed.splitlines()[: int(marks["head"]) if "head" in marks else None]
        if "wrap" in self.marks:
            lines = [textwrap.fill(line, 100, subsequent_indent=" " * 6) for line in lines]
        return "".join(f"{line.rstrip()}\n" for line in lines)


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
        if code := cli.main(arguments):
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


def write_demo_tables(folder):
    for script in ("make_ferry_table.py", "make_shop_tables.py"):
        runpy.run_path(str(ROOT / "examples" / script))["main"](folder / "demo")


def write_titanic_files(data, folder):
    for name, source in {"train.csv": "train.csv", "test.csv": "test.csv", "new.csv": "test.csv"}.items():
        shutil.copyfile(data / "titanic" / source, folder / name)
    run = fw.train(folder / "train.csv", "Survived", effort="quick", validation=0.3, portable=True)
    run.save(folder / "run")
    run.recipe.save(folder / "recipe.json")


def rewrite(page, files):
    text = page.read_text(encoding="utf-8")
    examples = examples_in(text)
    while examples and examples[-1].shown is None:
        examples.pop()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(files, folder, dirs_exist_ok=True)
        printed = outputs(examples)
    for example, output in reversed(list(zip(examples, printed, strict=True))):
        if example.shown is not None:
            text = text[: example.shown_at.start] + example.part_of(output) + text[example.shown_at.stop :]
    page.write_text(text, encoding="utf-8")


def main(pages):
    data = Path(os.environ["FEATWRIGHT_DATA"]).resolve()
    with tempfile.TemporaryDirectory() as name:
        files = Path(name)
        write_demo_tables(files)
        write_titanic_files(data, files)
        shutil.copyfile(data / ORDER_LINES, files / ORDER_LINES.name)
        for page in pages:
            print(page.name, flush=True)
            rewrite(page, files)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or PAGES)
