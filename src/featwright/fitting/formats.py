"""What the fitted expressions show about the formats of the text inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from featwright.expr import Call, Expr, Input, call, walk
from featwright.fitting.tasks import Task
from featwright.parsing.text import COMBINING, SPECIAL_SPACE
from featwright.plan import stats

_TAKE_APART = {"part", "extract", "matches", "count", "contains", "length", "replace", "concat"}


def _text_inputs(roots: Iterable[Expr]) -> list[Input]:
    return [x for x in walk(roots) if isinstance(x, Input) and x.type == "text"]


def taken_apart(nodes: Sequence[Expr]) -> list[Input]:
    """The text inputs whose characters matter, and not just which value each is."""
    return _text_inputs(node for node in nodes if isinstance(node, Call) and node.operator.name in _TAKE_APART)


def learn_formats(nodes: Sequence[Expr]) -> Task[None]:
    """Complete each text input's format. Nothing that is set here changes how a training row is read."""
    for node in (node for node in nodes if isinstance(node, Call)):
        name = node.operator.name
        if name == "amount":  # so that a number is written with the mark that this reads
            for x in _text_inputs([node]):
                x.format = replace(x.format, decimal=node.options[0])
        elif name == "offset" or (name == "date" and node.options[2]):  # so that a timestamp keeps its offset
            for x in _text_inputs([node]):
                x.format = replace(x.format, zone=node.options[2] if name == "date" else "UTC")
    if inputs := taken_apart(nodes):
        counts = yield [
            [stats.total(call("flag", call("matches", x, pattern))) for pattern in (SPECIAL_SPACE, COMBINING)]
            for x in inputs
        ]
        for x, (special_spaces, decomposed) in zip(inputs, counts, strict=True):
            x.format = replace(x.format, plain_spaces=not special_spaces, composed=not decomposed)
