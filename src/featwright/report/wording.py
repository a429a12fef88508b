"""Numbers and text as people read them."""

from __future__ import annotations

import math
import re

from featwright.models.metrics import METRICS

WIDTH = 100  # of text in a terminal
_LONGEST_WORD = 24  # that a chart's label shows whole
_BREAK = re.compile(r"(?<=[ _])|(?<=[^\W\d][-/])|(?<=[a-z])(?=[A-Z])")  # between words, also those of a name


def figure(value: float | None, digits: int = 3) -> str:
    """Rounded to a few digits, but never within its whole part. A year gets no comma."""
    if value is None or not math.isfinite(value):
        return "n/a"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None or not math.isfinite(share):
        return "n/a"
    if 0 < share < 0.0001 or 0.9999 < share < 1:
        return "<0.01%" if share < 0.5 else ">99.99%"
    rest = min(share, 1 - share)
    decimals = 0 if rest == 0 or 0.0995 <= share < 0.99 else 2 if rest < 0.001 else 1
    return f"{share:.{decimals}%}"


def probability(value: float) -> str:
    """With enough decimals to tell those near 1 apart."""
    return figure(value, 3 if not 0.99 < value < 1 else 1 - math.floor(math.log10(1 - value)))


def loss_change(gain: float) -> str:
    """`gain` is the share of the loss that a feature removes, and is negative if it adds to it."""
    return f"{abs(gain):.2%} {'lower' if gain >= 0 else 'higher'} loss"


def shortened(text: str, most: int = 60) -> str:
    """Never cut inside a number, which would then read as another one."""
    if len(text) <= most:
        return text
    return f"{re.sub(r'[0-9 .,:%-]+$', '', text[: most - 1]) or text[: most - 1]}…"


def wrapped(text: str, letters: int) -> list[str]:
    """One or two lines of about so many letters, broken between words. What doesn't fit is shortened."""
    words = [word for word in _BREAK.split(text) if word]
    if len(text) <= letters or len(words) < 2:
        return [shortened(text, max(letters, _LONGEST_WORD))]
    splits = [("".join(words[:i]).rstrip(), "".join(words[i:])) for i in range(1, len(words))]
    lines = min(splits, key=lambda lines: (len(lines[0]) > letters, max(map(len, lines))))
    return [shortened(line, max(letters, _LONGEST_WORD)) for line in lines]


def printable(text: str) -> str:
    """With control characters escaped, which a terminal would otherwise obey."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def score(value: float, metric: str) -> str:
    """A metric from 0 to 1 has three decimals. An error has the target's scale, so its digits count instead."""
    if metric == "accuracy":
        return f"{value:.1%}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if METRICS[metric].higher_is_better:
        return f"{value:.3f}"
    return f"{value:#.{3 if value < 1 else 4}g}"
