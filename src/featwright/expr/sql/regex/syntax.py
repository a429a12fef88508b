"""An RE2 pattern, already known to be valid, as a tree whose leaves are sets of characters."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

import numpy as np
import re2

from featwright.errors import ExportError
from featwright.expr.patterns import CLASS

CodePoints = tuple[tuple[int, int], ...]  # ranges: the first, and one past the last
END = 0x110000


@dataclass(frozen=True)
class Characters:
    ranges: CodePoints
    properties: tuple[str, ...] = ()  # the Unicode classes that the pattern named for it


@dataclass(frozen=True)
class Anchor:
    kind: str  # \A, \z, \b, \B, or ^ and $ for the ends of lines


@dataclass(frozen=True)
class Concatenation:
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Alternation:
    options: tuple[Node, ...]


@dataclass(frozen=True)
class Repeat:
    item: Node
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Capture:
    item: Node


Node = Characters | Anchor | Concatenation | Alternation | Repeat | Capture

_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)|(?P<anchor>[$^]|\\[AzbB])|\(\?(?P<flags>[imsU-]*)(?P<scope>[:)])"
    r"|(?P<capture>\((?:\?P?<\w+>)?)|(?P<end>[|)])"
    r"|(?P<repeat>[*+?]|\{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\})(?P<lazy>\??)"
    rf"|(?P<set>{CLASS}|\\[pPx]\{{[^}}]*\}}|\\[pP].|\\x..|\\[0-7]{{1,3}}|\\.|.)",
    re.DOTALL,
)


def inverse(ranges: CodePoints) -> CodePoints:
    edges = [0, *(edge for pair in ranges for edge in pair), END]
    return tuple((start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop)


def union(*sets: CodePoints) -> CodePoints:
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(pair for ranges in sets for pair in ranges):
        if merged and start <= merged[-1][1]:
            start, before = merged.pop()
            stop = max(stop, before)
        merged.append((start, stop))
    return tuple(merged)


def without(ranges: CodePoints, others: CodePoints) -> CodePoints:
    return inverse(union(inverse(ranges), others))


@functools.cache
def _every_character() -> bytes:
    return np.arange(END, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass").encode(errors="surrogatepass")


@functools.lru_cache(maxsize=1024)
def members(source: str, flags: str = "") -> CodePoints:
    """RE2 itself says what a class holds, so its classes and its folding of case need no second definition."""
    plain = source.removeprefix("\\")
    if len(plain) == 1 and "i" not in flags and (source != "." if plain == source else not plain.isalnum()):
        return ((ord(plain), ord(plain) + 1),)
    runs = re2.compile(f"(?{flags}:{source})+".encode()).finditer(_every_character())
    texts = ((run[0][:4].decode(errors="ignore"), run[0][-4:].decode(errors="ignore")) for run in runs)
    return tuple((ord(first[0]), ord(last[-1]) + 1) for first, last in texts)


def parse(pattern: str, group: int = 0) -> Node:
    """Only the group of that number is kept as a capture."""
    return _PatternParser(pattern, group).alternation(frozenset())


class _PatternParser:
    def __init__(self, pattern: str, group: int) -> None:
        self.tokens, self.until_capture = _TOKEN.finditer(pattern), group

    def alternation(self, flags: frozenset[str]) -> Node:
        options: list[list[Node]] = [[]]
        for token in self.tokens:
            items = options[-1]
            if token["end"] == ")":
                break
            if token["end"]:
                options.append([])
            elif token["scope"]:
                on, _, off = token["flags"].partition("-")
                changed = (flags | set(on)) - set(off)
                if token["scope"] == ")":
                    flags = changed
                else:
                    items.append(self.alternation(changed))
            elif token["capture"]:
                self.until_capture -= 1
                items.append(Capture(self.alternation(flags)) if self.until_capture == 0 else self.alternation(flags))
            elif token["repeat"]:
                items.append(Repeat(items.pop(), *_times(token["repeat"]), bool(token["lazy"]) != ("U" in flags)))
            elif kind := token["anchor"]:
                items.append(Anchor(kind if "m" in flags else {"^": r"\A", "$": r"\z"}.get(kind, kind)))
            else:
                sources = [token["set"]] if token["set"] else [re.escape(c) for c in token["quoted"]]
                items += [_characters(source, flags) for source in sources]
        series = [items[0] if len(items) == 1 else Concatenation(tuple(items)) for items in options]
        return series[0] if len(series) == 1 else Alternation(tuple(series))


def _times(quantifier: str) -> tuple[int, int | None]:
    least, comma, most = {"*": "0,", "+": "1,", "?": "0,1"}.get(quantifier, quantifier[1:-1]).partition(",")
    return int(least), int(most) if most else None if comma else int(least)


def _characters(source: str, flags: frozenset[str]) -> Characters:
    if source == r"\C":
        raise ExportError(r"\C matches one byte, and this database matches characters.")
    names = [short or long for short, long in re.findall(r"\\[pP](?:([A-Z])|\{\^?([A-Z][a-z]?)\})", source)]
    return Characters(members(source, "".join(sorted(flags & {"i", "s"}))), tuple(dict.fromkeys(names)))
