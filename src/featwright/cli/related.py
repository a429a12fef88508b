"""`--related`: the files of related tables, for training and for new rows."""

import os
import shlex
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from featwright.cli.app import option
from featwright.errors import FileError, ParameterError, listed, nearest

if TYPE_CHECKING:
    from featwright.cli.engines import LocalEngine
    from featwright.recipe import Recipe

RelatedOption = Annotated[
    list[str] | None,
    option("[NAME=]FILE", "A related table that the features need, or a TOML file that lists them. May repeat."),
]


def _name_and_path(text: str) -> tuple[str, str]:
    """`orders=new.csv` names its table. Otherwise the file's name does."""
    from featwright.history.inference import table_name

    name, _, path = text.partition("=")
    return (name, path) if path and "/" not in name and not os.path.exists(text) else (table_name(text), text)


def _is_toml(text: str) -> bool:
    return Path(text).suffix.lower() == ".toml"


def related_files(given: Sequence[str] | None) -> list[tuple[str, str]]:
    """Each table's name and path, also of those that a TOML file lists."""
    from featwright.history.related import all_related
    from featwright.recipe import Recipe

    files: list[tuple[str, str]] = []
    for text in given or ():
        stated = all_related(Recipe.load(text).related) if _is_toml(text) else None
        files += [_name_and_path(text)] if stated is None else [(x.name, x.table) for x in stated if x.table]
    return files


def input_paths(given: Sequence[str] | None) -> list[str]:
    """The files that no output may replace."""
    return [*filter(_is_toml, given or ()), *(path for _, path in related_files(given))]


def example_options(names: Collection[str]) -> str:
    """For a command that is suggested to the user."""
    return "".join(f" --related {shlex.quote(f'{name}=FILE')}" for name in names)


def with_related_tables(keywords: dict[str, Any], engine: "LocalEngine") -> dict[str, Any]:
    """`train`'s keywords with `related` as it takes it. A type such as `orders.date` applies to that table's column.

    On a terminal, the user is asked about an ambiguous key or time.
    """
    from featwright.history.inference import UnlinkedTable
    from featwright.tables.reading import read

    ask = _ask if sys.stdin is not None and sys.stdin.isatty() else None
    types, related = dict(keywords.get("types") or {}), list[Any]()
    for text in dict.fromkeys(keywords.get("related") or ()):
        if _is_toml(text):
            related.append(text)
            continue
        name, path = _name_and_path(text)
        own = {x.removeprefix(f"{name}."): types.pop(x) for x in list(types) if x.startswith(f"{name}.")}
        related.append(UnlinkedTable(name, read(path, types=own) if own else engine.related_table(path), ask))
    return keywords | {"related": related} | ({"types": types} if "types" in keywords else {})


def _ask(question: str, answers: Sequence[str]) -> int:
    numbers = [str(number) for number in range(1, len(answers) + 1)]
    print(
        question, *(f"  {n}. {answer}" for n, answer in zip(numbers, answers, strict=True)), sep="\n", file=sys.stderr
    )
    while (reply := typer.prompt("Number", err=True).strip()) not in numbers:
        pass
    return numbers.index(reply)


def tables_for(given: Sequence[str] | None, recipes: Collection["Recipe"], engine: "LocalEngine") -> dict[str, Any]:
    """The tables of fitted recipes, by name. Where only one is wanted, its file may have any name."""
    from featwright.plan.history import event_inputs

    known = {name: None for recipe in recipes for name in recipe._related_tables.tables}
    needed = event_inputs(x for recipe in recipes for x in recipe.plan_.attached)
    files = related_files(given)
    absent, unknown = [x for x in needed if x not in dict(files)], [x for x in files if x[0] not in known]
    if len(absent) == len(unknown) == 1 and unknown[0][1] in (given or ()):
        files = [(absent.pop(), file[1]) if file in unknown else file for file in files]
    for name, path in files:
        if name not in known:
            hint = nearest(name, known) or (f" Give {path} as NAME=FILE, for {listed(known)}." if known else "")
            raise ParameterError(f"No related table named {name!r} was used in training.{hint}")
    if len(dict(files)) < len(files):
        raise ParameterError("--related gives more than one file for the same table.")
    if absent:
        raise FileError(f"The related table {absent[0]!r} is needed. Give it with --related {absent[0]}=FILE.")
    return {name: engine.related_table(path) for name, path in files}
