"""An RE2 pattern translated for Spark, which has Java's engine, and for PostgreSQL. DuckDB has RE2 itself.

Java prefers among matches as RE2 does: the first alternative that works, and as many repeats as work. PostgreSQL takes
the longest match instead. So for it, every later alternative gets a look-ahead which says that no earlier one works.
That leaves one way to match, and it is RE2's.
"""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass, replace

from featwright.errors import ExportError
from featwright.expr.sql.dialects import Dialect
from featwright.expr.sql.regex.syntax import (
    END,
    Alternation,
    Anchor,
    Capture,
    Characters,
    CodePoints,
    Concatenation,
    Node,
    Repeat,
    inverse,
    members,
    parse,
    union,
    without,
)

_WORD = "[0-9A-Za-z_]"
_ANCHORS = {
    r"\A": "^",
    "^": r"(?<![^\n])",
    "$": r"(?![^\n])",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}
_TEXT_END: CodePoints = ((END, END + 1),)  # as if it were a character
_ANYTHING: CodePoints = ((0, END + 1),)
_SURROGATES: CodePoints = ((0xD800, 0xE000),)
_MOST_COUNTED = 255  # PostgreSQL's limit in {m,n}
_LONGEST = 200_000
Rest = tuple[Node, ...]  # what must match after a node


@functools.lru_cache(maxsize=1024)
def translated(pattern: str, dialect: Dialect, group: int = 0, anywhere: bool = False) -> str:
    """Translate a pattern. `group` becomes its only capture. With `anywhere`, it only has to tell if it matches."""
    if dialect.name == "duckdb":
        return pattern
    try:
        tree = parse(pattern, group)
        if not anywhere:
            _check(tree, dialect)
        translator = _Translator(java=dialect.name == "spark")
        return translator.translate(tree, None if anywhere or translator.java else ())
    except RecursionError:
        raise ExportError(f"The pattern {pattern!r} is nested too deeply.") from None
    except ExportError as error:
        raise ExportError(f"In the pattern {pattern!r}, {error}") from None


def _parts(node: Node) -> tuple[Node, ...]:
    match node:
        case Concatenation(parts) | Alternation(parts):
            return parts
        case Repeat(item) | Capture(item):
            return (item,)
    return ()


def _captures(node: Node) -> bool:
    return isinstance(node, Capture) or any(map(_captures, _parts(node)))


def _may_be_empty(node: Node, anchors: bool = True) -> bool:
    """Without `anchors`: wherever it stands."""
    match node:
        case Characters() | Anchor():
            return anchors and isinstance(node, Anchor)
        case Repeat(least=0):
            return True
    return (any if isinstance(node, Alternation) else all)(_may_be_empty(part, anchors) for part in _parts(node))


def _check(node: Node, dialect: Dialect) -> None:
    if isinstance(node, Repeat) and node.most != 1:
        if node.least != node.most and _may_be_empty(node.item):
            raise ExportError("a repeated part can be empty, which engines treat differently.")
        if _captures(node.item) and not (dialect.name == "spark" and isinstance(node.item, Capture)):
            raise ExportError("the group is inside a repeat, which engines treat differently. Put it round the repeat.")
    for part in _parts(node):
        _check(part, dialect)


def _first(nodes: Rest) -> CodePoints:
    """The characters that can come next where these nodes match."""
    if not nodes:
        return _ANYTHING
    node, rest = nodes[0], nodes[1:]
    match node:
        case Characters(ranges):
            return ranges
        case Anchor(kind):
            return _TEXT_END if kind == r"\z" else _first(rest)
        case Alternation(options):
            return union(*(_first((option, *rest)) for option in options))
        case Repeat(item, 0):
            return union(_first((item,)), _first(rest))
    return _first((*_parts(node), *(() if isinstance(node, Repeat) else rest)))


def _exclusive(a: Rest, b: Rest) -> bool:
    """Whether the two can be seen never to match at the same place."""
    ranges = sorted([*_first(a), *_first(b)])
    return all(stop <= start for (_, stop), (start, _) in itertools.pairwise(ranges))


def _needed(rest: Rest) -> Rest:
    """Without the end that always matches."""
    while rest and _may_be_empty(rest[-1], anchors=False):
        rest = rest[:-1]
    return rest


@dataclass(frozen=True)
class _Translator:
    java: bool
    capturing: bool = True

    def translate(self, node: Node, rest: Rest | None) -> str:
        """With a `rest`, the choice among matches is settled by look-aheads."""
        match node:
            case Characters():
                return _set(node, self.java)
            case Anchor(kind):
                return _ANCHORS.get(kind) or (r"\z" if self.java else "$")
            case Capture(item):
                return f"({self.inside(item, rest)})" if self.capturing else self.translate(item, rest)
            case Concatenation(items):
                afters = [None if rest is None else (*items[i + 1 :], *rest) for i in range(len(items))]
                text = "".join(map(self.translate, items, afters))
            case Alternation():
                text = f"(?:{self.inside(node, rest)})"
            case Repeat():
                text = self.repeat(node, rest)
        if len(text) > _LONGEST:
            raise ExportError("there are too many ways to match for this database.")
        return text

    def inside(self, node: Node, rest: Rest | None) -> str:
        if not isinstance(node, Alternation):
            return self.translate(node, rest)
        texts = []
        for i, option in enumerate(node.options):
            earlier = (
                [] if rest is None else [x for x in node.options[:i] if not _exclusive((x, *rest), (option, *rest))]
            )
            guard = self.unless((Alternation(tuple(earlier)), *(rest or ()))) if earlier else ""
            texts.append(guard + self.translate(option, rest))
        return "|".join(texts)

    def unless(self, nodes: Rest) -> str:
        return f"(?!{replace(self, capturing=False).translate(Concatenation(_needed(nodes)), None)})"

    def repeat(self, node: Repeat, rest: Rest | None) -> str:
        item, least, most = node.item, node.least, node.most
        if rest is None:
            return self.counted(self.translate(item, None), node) + "?" * (node.lazy and self.java)
        single = isinstance(item, Characters)
        if single and (least == most or _exclusive((item,), rest) or not (rest or node.lazy)):
            return self.counted(self.translate(item, None), node)
        if most == 0:
            return ""
        fewer = replace(node, least=max(least - 1, 0), most=None if most is None else most - 1)
        after = rest if most == 1 else (fewer, *rest)
        if least and not (single and most is None and not node.lazy):
            return self.translate(item, after) + self.repeat(fewer, rest)
        settled = _exclusive((item,), rest)
        once = self.translate(item, after)
        if most is None and node.lazy:
            return f"(?:{'' if settled else self.unless(rest)}{once})*"
        again = replace(node, least=1) if _needed(rest) else item
        if most is None:
            return self.counted(once, node) + ("" if settled else self.unless((again, *rest)))
        more = once + self.repeat(fewer, rest)
        if settled:
            return f"(?:{more})?"
        return f"(?:{self.unless(rest)}{more})?" if node.lazy else f"(?:{more}|{self.unless((again, *rest))})"

    def counted(self, text: str, node: Repeat) -> str:
        least, most = node.least, node.most
        if not self.java and max(least, most or 0) > _MOST_COUNTED:
            raise ExportError(f"a count is over {_MOST_COUNTED}, PostgreSQL's limit.")
        times = {(0, None): "*", (1, None): "+", (0, 1): "?"}.get((least, most))
        times = times or (f"{{{least}}}" if least == most else f"{{{least},{most or ''}}}")
        return (text if isinstance(node.item, Characters) else f"(?:{text})") + times


@functools.lru_cache(maxsize=1024)
def _set(node: Characters, java: bool) -> str:
    ranges = without(node.ranges, _SURROGATES)
    if len(ranges) == 1 and ranges[0][1] - ranges[0][0] == 1:
        return _character(ranges[0][0], java, "\\.^$*+?()[]{}|")
    others = without(inverse(ranges), _SURROGATES)
    if not ranges or not others:
        return r"[\s\S]" if ranges else r"[^\s\S]"
    return min(f"[{_listed(node, ranges, java)}]", f"[^{_listed(node, others, java)}]", key=len)


def _listed(node: Characters, ranges: CodePoints, java: bool) -> str:
    """Java would try hundreds of ranges one by one, but knows Unicode's classes. PostgreSQL doesn't know them."""
    named = {name: members(rf"\p{{{name}}}") for name in node.properties if java and name[0] != "C"}
    named = {name: held for name, held in named.items() if not without(held, ranges)}
    parts = [rf"\p{{{name}}}" for name in named]
    for start, stop in without(ranges, union(*named.values())):
        first, last = (_character(code, java, "\\[]^-&") for code in (start, stop - 1))
        parts.append(first if stop - start == 1 else first + "-" * (stop - start > 2) + last)
    return "".join(parts)


def _character(code: int, java: bool, special: str) -> str:
    character = chr(code)
    if character in special:
        return "\\" + character
    if character.isprintable():
        return character
    if character in "\t\n\r\f":
        return "\\" + "tnrf"["\t\n\r\f".index(character)]
    return f"\\x{{{code:X}}}" if java else f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"
