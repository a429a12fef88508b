"""For linear models: logarithms, hinges and steps of numbers, and products of the features so far."""

from __future__ import annotations

import functools
import itertools

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate, derive
from featwright.discover.picking import Screened
from featwright.discover.search import Search
from featwright.expr.printing import shown

_KNOTS = (0.03, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95, 0.99)


def _candidate(
    search: Search,
    values: np.ndarray,
    parents: list[Candidate],
    name: str,
    formula: str,
    about: str,
    operations: int = 1,
) -> Screened:
    def make() -> Candidate:
        search.seen.add(formula)
        free = search.sample.names.new(name)
        step = derive(free, formula, about)
        return Candidate(
            free, [step], parents, values=pl.Series(values, nan_to_null=True), about=about, tags={"combined"}
        )

    return Screened(values, make, parents, operations)


def _row_wise(search: Search) -> list[Candidate]:
    return search.ranked(x for x in search.features if x in search.pool and not x.is_category)


def curves(search: Search) -> None:
    candidates = []
    for x in [x for x in _row_wise(search) if x.levels > 2][:40]:
        add, values = functools.partial(_candidate, search, parents=[x]), x.numbers
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if low >= 0 and high > 3 * low:
            function = "log" if low > 0 else "log1p"
            about = f"the logarithm of {'1 plus ' * (low == 0)}{x.name}"
            candidates.append(
                add(
                    getattr(np, function)(values),
                    name=f"log_{x.name}",
                    formula=f"{function}({x.term})",
                    about=about,
                    operations=0,
                )
            )
        for knot in sorted(
            {
                float(f"{knot:.3g}") if high - low > abs(knot) / 5 else float(knot)
                for knot in np.nanquantile(values, _KNOTS)
            }
        ):
            if low < knot < high:
                formula, about = f"min({x.term}, {knot!r})", f"{x.name}, capped at {shown(knot)}"
                candidates.append(
                    add(np.minimum(values, knot), name=f"{x.name}_up_to_{shown(knot)}", formula=formula, about=about)
                )
        for end in (low, high):
            if 0.02 < (values == end).mean() < 0.98:
                formula, about = f"flag({x.term} == {float(end)!r})", f"whether {x.name} is {shown(float(end))}"
                candidates.append(
                    add((values == end) * 1.0, name=f"{x.name}_is_{shown(float(end))}", formula=formula, about=about)
                )
    search.consider("curve", search.pick(candidates, 2 * search.effort.picks))


def interactions(search: Search) -> None:
    """Centred, so that a product says only what its factors don't."""
    factors: list[tuple[Candidate, np.ndarray, str, str]] = []
    for x in _row_wise(search)[:20]:
        centre = float(f"{np.nanmean(x.numbers):.4g}")
        factors.append((x, x.numbers - centre, f"({x.term} - {centre!r})", x.name))
    for key in [
        key for key in search.keys(12) if key.is_category and key.values is not None and key.values.dtype == pl.String
    ][:5]:
        counts = np.bincount(key.codes)
        for code in np.argsort(-counts, kind="stable")[: min(key.levels - 1, 3)]:
            level = key.values[int((key.codes == code).argmax())]  # type: ignore[index]
            if level is not None and level.isprintable() and not {*level} & {*"'\"\\"}:
                factors.append(
                    (key, (key.codes == code) * 1.0, f"flag({key.term} == '{level}')", f"{key.name}_{level}")
                )
    candidates = [
        _candidate(
            search,
            a[1] * b[1],
            [a[0], b[0]],
            f"{a[3]}_x_{b[3]}",
            f"{a[2]} * {b[2]}",
            f"the product of {a[3]} and {b[3]}",
        )
        for a, b in itertools.combinations(factors, 2)
        if a[0] is not b[0]
    ]
    search.consider("product", search.pick(candidates, 2 * search.effort.picks))
