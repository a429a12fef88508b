"""A recipe written by hand, as TOML."""

from __future__ import annotations

import ast
import dataclasses
import re
import tomllib
from pathlib import Path
from typing import Any

from featwright.errors import FeatwrightError, FileError, ParameterError, check_keywords, nearest
from featwright.fitting.parameters import check_arguments
from featwright.fitting.selectors import KINDS, Selector, as_selector
from featwright.fitting.training_table import FitSettings
from featwright.history.related import Related
from featwright.steps.base import CUSTOM_STEPS, STEPS, Step
from featwright.steps.loading import is_outside_working_folder, make_step
from featwright.tables import limits, sources
from featwright.tables.writing import PathLike

_SELECTOR_CALL = re.compile(rf"\b(?:{'|'.join(KINDS)})\(")
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")  # pasted from Markdown
_TAKES_COLUMNS = ("columns", "by", "using", "adjust_for")


def read_toml(path: PathLike) -> tuple[list[Step], dict[str, Any]]:
    """The steps, and the recipe's own arguments."""
    with sources.reading_from(path), sources.small_file(Path(path).expanduser(), limits.TOML_BYTES) as file:
        return _recipe(file, path)


def _recipe(file: sources.File, path: PathLike) -> tuple[list[Step], dict[str, Any]]:
    try:
        with sources.in_utf8(file, None) as utf8, sources.as_text(utf8) as text:
            content = tomllib.loads(_FENCE.sub("", text.read()))
        entries = content.pop("steps", [] if "related" in content else None)
        known = ["steps", *(field.name for field in dataclasses.fields(FitSettings))]
        for key in content.keys() - known:
            raise ParameterError(f"A recipe has no setting {key!r}.{nearest(key, known)}")
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise ParameterError(
                'It needs a list of steps, each starting with [[steps]] and step = "Impute" or the like.'
            )
        if "related" in content:
            content["related"] = _related(content["related"])
        return [_step(entry, number) for number, entry in enumerate(entries, 1)], content
    except FeatwrightError as error:
        raise type(error)(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        hint = " Put a pattern in single quotes, so that its backslashes stay." * ("\\" in str(error))
        raise FileError(f"{path} is not valid TOML: {error}.{hint}") from None


def _related(entries: Any) -> list[Related]:
    """From [[related]] sections. `table` is a file's path, and may be left out to be given later."""
    if not isinstance(entries, list) or not all(isinstance(entry, dict) and "name" in entry for entry in entries):
        raise ParameterError('Each related table must start with [[related]] and name = "orders" or the like.')
    for entry in entries:
        check_keywords("A related table", entry, [field.name for field in dataclasses.fields(Related)])
        if not isinstance(entry.get("table", ""), str) or is_outside_working_folder(entry.get("table")):
            raise ParameterError(f"The table of {entry['name']!r} must be a file in the working folder, or below it.")
    return [Related(**{"table": None} | entry | {"related": _related(entry.get("related", []))}) for entry in entries]


def _step(entry: dict[str, Any], number: int) -> Step:
    try:
        name = entry.pop("step", None)
        if not isinstance(name, str):
            raise ParameterError('Say which step it is, as in step = "Impute".')
        if is_outside_working_folder(entry.get("against")):
            raise ParameterError("against must be a file in the working folder, or below it.")
        if name not in (known := CUSTOM_STEPS | STEPS):
            raise ParameterError(f"There is no step {name!r}.{nearest(name, known)}")
        step = make_step(known[name], {key: _columns(v) if key in _TAKES_COLUMNS else v for key, v in entry.items()})
        check_arguments(step)
        return step
    except FeatwrightError as error:
        raise type(error)(f"Step {number}: {error}") from None


def _columns(value: Any) -> Any:
    """Text that calls a selector is one, as in "numeric() & ~matches('^id')". Other text is a name."""
    if isinstance(value, list):
        return [_columns(item) for item in value]
    if not (isinstance(value, str) and _SELECTOR_CALL.search(value)):
        return value
    try:
        return _selector(ast.parse(value.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ParameterError(f"{value!r} is not a selector, such as \"numeric() & ~matches('^id')\".") from None


def _selector(node: ast.expr) -> Selector:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _selector(left) | _selector(right)
        case ast.BinOp(left, ast.BitAnd(), right):
            return _selector(left) & _selector(right)
        case ast.BinOp(left, ast.Sub(), right):
            return _selector(left) - _selector(right)
        case ast.UnaryOp(ast.Invert(), operand):
            return ~_selector(operand)
        case ast.Call(ast.Name(kind), args, []) if kind in KINDS:
            return Selector(kind, tuple(map(_text, args)))
        case ast.List(items):
            return as_selector([_text(item) for item in items])
    return as_selector(_text(node))


def _text(node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    raise ValueError
