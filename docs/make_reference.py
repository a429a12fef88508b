"""Write steps.md and formulas.md from the code, so that they can't drift: python docs/make_reference.py"""

import dataclasses
import inspect
import re
from pathlib import Path

from featwright.expr.operators import OPERATORS
from featwright.steps import STEPS

PURPOSES = {
    "Missing values": ["Impute", "IsMissing"],
    "Outliers": ["Outliers"],
    "Scale and shape": ["Scale", "Transform", "Spline", "Bin"],
    "Categories": [
        "OneHot",
        "Ordinal",
        "CountEncode",
        "BinaryEncode",
        "HashEncode",
        "GroupRare",
        "Tidy",
        "Recode",
        "IsIn",
    ],
    "Target encodings": ["TargetEncode", "WeightOfEvidence", "TargetRank", "LocalTarget", "LinearScore"],
    "Dates": ["DateParts", "DateDiff", "Holidays"],
    "Related tables": ["Aggregate", "Lag", "SeasonalLag", "TimeSince", "Join", "AsOfJoin"],
    "Text": ["Extract", "TextPart", "TextStat", "Split", "SplitMixed", "ReadNumber", "Tokens"],
    "Combinations": ["Derive", "GroupStat", "RowStat", "Polynomial", "Cross", "Distance"],
    "Selection": ["Drop", "Keep", "Predictors", "Prune", "Select"],
}
NOTICE = "<!-- Written by make_reference.py from the code. Edit that, not this. -->"
SPELT_AS_SYMBOLS = {"add", "sub", "mul", "div", "mod", "pow", "neg", "eq", "ne", "lt", "le", "gt", "ge"}
SPELT_AS_WORDS = {"and", "or", "not", "in", "if"}


def signature(cls):
    def spelt(field):
        return field.name if field.default is dataclasses.MISSING else f"{field.name}={field.default!r}"

    fields = dataclasses.fields(cls)
    keywords = sorted((f for f in fields if f.kw_only), key=lambda field: field.name == "suffix")
    parts = [*(spelt(f) for f in fields if not f.kw_only), *["*"] * bool(keywords), *map(spelt, keywords)]
    return f"{cls.__name__}({', '.join(parts)})"


def as_markdown(docstring):
    """A NumPy-style docstring as its description, a list of its parameters, and its example."""
    description, *sections = re.split(r"\n\n(\w+)\n-+\n", docstring)
    parts = [description]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title == "Parameters":
            text = re.sub(r"^(\w.*?) : (.*)\n {4}", r"- **`\1`** (\2): ", text, flags=re.MULTILINE)
            parts.append(re.sub(r"^ {4}", "  ", text.replace("\n\n", "\n"), flags=re.MULTILINE))
        else:
            parts.append(f"```text\n{text}\n```" if title == "Examples" else text)
    return "\n\n".join(parts)


def steps():
    lines = [
        NOTICE,
        "# Steps",
        "A step's first argument is its columns (or a [related table](history.md)), and its second is the method. "
        "Steps whose description starts with "
        '"Add" keep their columns. The others rewrite them in place, or keep them when given `suffix=`. '
        "[Recipes](recipes.md) has the rules that they all follow. The examples start from "
        "`import featwright as fw` and `import polars as pl`, and run as doctests.",
        "\n".join(
            ["| Purpose | Steps |", "|---|---|"]
            + [f"| {p} | {', '.join(f'[{n}](#{n.lower()})' for n in names)} |" for p, names in PURPOSES.items()]
        ),
    ]
    for purpose, names in PURPOSES.items():
        lines.append(f"## {purpose}")
        for name in names:
            lines += [f"### {name}", f"`{signature(STEPS[name])}`", as_markdown(inspect.getdoc(STEPS[name]))]
    return "\n\n".join(lines) + "\n"


def formulas():
    functions = [
        f"| `{name}` | {', '.join(entry.takes)}{', ...' * entry.variadic}{', fixed value' * len(entry.options)} "
        f"| {entry.meaning} |"
        for name, entry in OPERATORS.items()
        if name not in SPELT_AS_SYMBOLS | SPELT_AS_WORDS
    ]
    return f"""{NOTICE}

# Formulas

`Derive` takes formulas, and `describe` shows them. They are parsed, never executed.

| Kind | Spelling |
|---|---|
| Names | `Age`, or `` `1st floor` `` in backticks; a backtick in a name is doubled |
| Arithmetic | `+ - * / // % **`, in 64-bit floats. `+` also joins text, and one date minus another is days. |
| Tests | `== != < <= > >=`, `x in [1, 2]`, `x is None`, `and`, `or`, `not` |
| Choice | `a if c else b`, where a missing condition gives `b` |
| Text | `'...'` or `"..."`, in which backslashes stay as they are |

A missing argument gives a missing result, unless a function says otherwise. A result that is not a finite number is
missing too: a division by zero, the log of 0, an overflow. `and` and `or` follow SQL: `False and` null is false.
`-1 % 5` is 4.

In `describe`, numbers are rounded, long lists are cut, and `mean[Class]` stands for a look-up in a learnt table.

## Patterns

Patterns are RE2, which matches in linear time: no look-around and no
back-references. `\\w`, `\\d`, `\\s` and `\\b` are ASCII; `\\pL` is any letter.

## Functions

"alike" arguments are brought to one type, and a "scalar" is anything but a date.

| Function | Arguments | Meaning |
|---|---|---|
{chr(10).join(functions)}
"""


PAGES = {"steps.md": steps, "formulas.md": formulas}

if __name__ == "__main__":
    for file, page in PAGES.items():
        Path(__file__).with_name(file).write_text(page(), encoding="utf-8")
