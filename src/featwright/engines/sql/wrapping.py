"""Breaking a long SQL expression into lines, at its outermost WHEN, + or comma."""

from __future__ import annotations

import re

_WIDTH, _FULL_LINE = 110, 80  # a list is broken at the first comma after a full line
_QUOTED = {
    "duckdb": r"""'[^']*'|"[^"]*\"""",
    "postgres": r"""E'(?:[^'\\]|''|\\.)*'|'[^']*'|"[^"]*\"""",
    "spark": r"'[^']*'|`[^`]*`",
}
_BREAKS = (" WHEN ", " ELSE ", " + ", " - ", " || ", ", ")
_TOKENS = {
    dialect: re.compile(rf"({quoted}|\bCASE\b| END\b|[()]|{'|'.join(map(re.escape, _BREAKS))})", re.DOTALL)
    for dialect, quoted in _QUOTED.items()
}


class _Group(list["str | _Group"]):
    """From a bracket or a CASE to its end."""

    width = 0


def wrapped(sql: str, dialect: str, indent: str) -> str:
    if len(sql) <= _WIDTH:
        return sql
    open_groups = [_Group()]
    for token in filter(None, _TOKENS[dialect].split(sql)):
        if token in ("(", "CASE"):
            open_groups.append(_Group())
        open_groups[-1].append(token)
        open_groups[-1].width += len(token)
        if token in (")", " END"):
            closed = open_groups.pop()
            open_groups[-1].append(closed)
            open_groups[-1].width += closed.width
    return _lines(open_groups[0], indent)


def _lines(group: _Group, indent: str) -> str:
    """Spaces between tokens become line breaks, and nothing else changes."""
    present = [mark for mark in _BREAKS if group.width > _WIDTH and mark in group]
    if group[0] == "CASE" and present:
        breaks: tuple[str, ...] = (" WHEN ", " ELSE ")
    else:
        breaks = tuple(present[:-1] if present[-1:] == [", "] and len(present) > 1 else present)
    inner, line, parts = indent + "  " * bool(breaks), 0, []
    for item in group:
        if isinstance(item, _Group):
            parts.append(_lines(item, inner))
        elif item == " END" and breaks:
            parts.append(f"\n{indent}END")
        elif item in breaks and (item != ", " or line > _FULL_LINE):
            parts.append(f",\n{inner}" if item == ", " else f"\n{inner}{item[1:]}")
            line = 0
        else:
            parts.append(item)
        line += item.width if isinstance(item, _Group) else len(item)
    return "".join(parts)
