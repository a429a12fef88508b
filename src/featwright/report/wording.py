"""Numbers and text as people read them."""

from __future__ import annotations

import math

WIDTH = 100  # of text in a terminal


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


def loss_change(gain: float) -> str:
    """`gain` is the share of the loss that a feature removes, and is negative if it adds to it."""
    return f"{abs(gain):.2%} {'lower' if gain >= 0 else 'higher'} loss"


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def printable(text: str) -> str:
    """With control characters escaped, which a terminal would otherwise obey."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def score(value: float, metric: str) -> str:
    if metric == "accuracy":
        return f"{value:.1%}"
    return (
        f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}" if metric not in ("rmse", "mae") else f"{value:.4g}"
    )
