"""The families of the third round, which build on the top-ranked proposals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.history import thresholds as th
from featwright.discover.history.proposals import (
    Proposals,
    RelatedFormula,
    RelatedProposal,
    Rollup,
    difference,
    ratio,
    rollups_in,
)
from featwright.discover.history.sources import Source


def repeated(proposal: RelatedProposal, values: Sequence[str]) -> Proposals:
    """A statistic that did well for one value, for other values of its table."""
    rollups = rollups_in(proposal)
    source, used = rollups[0].source, {x.value for x in rollups} - {None}
    if len(used) != 1 or not used <= source.values.keys():
        return
    adds = any(x.statistic.endswith("sum") for x in rollups)
    for value in (x for x in values if x not in source.link.same and (source.is_additive(x) or not adds)):
        moved = tuple(replace(x, value=x.value and value) for x in rollups)
        if isinstance(proposal, Rollup):
            yield from moved
        elif len(moved) == len(proposal.operands):
            yield replace(proposal, operands=moved)


def sides(proposal: RelatedProposal, sources: Sequence[Source]) -> Proposals:
    """One side against the other, where a table is related twice."""
    if not isinstance(proposal, Rollup):
        return
    source, value = proposal.source, proposal.value
    for other in filter(source.is_same_table, sources):
        is_number = value is None or value in other.values or proposal.statistic in ("share", "distinct")
        if is_number and not 0 < proposal.ago < other.link.delay:
            pair = sorted([proposal, replace(proposal, source=other)], key=lambda x: sources.index(x.source))
            yield from pair
            yield difference(*pair)
            second = pair[1].source
            side = "_".join(second.link.same) if other.name == source.name else second.name
            yield _mean(pair, f"{{0}}_averaged_with_{_literal(side)}")


def comparisons(a: RelatedProposal, b: RelatedProposal) -> Proposals:
    """Two levels of one value, or two totals over the same events, such as hits per attempt."""
    if not isinstance(a, Rollup) or not isinstance(b, Rollup) or a.source is not b.source:
        return
    are_totals = a.statistic == "sum" and b.statistic in ("sum", "count", "distinct")
    if a.value == b.value and a.is_level and b.is_level:
        yield difference(a, b)
    elif a.value != b.value and are_totals and a.source.is_positive(b.value):
        yield ratio(a, replace(b, window=a.window, where=a.where, ago=a.ago))


def blends(best: Sequence[RelatedProposal]) -> Proposals:
    """The mean of the top-ranked estimates of one value, whose errors partly cancel. Trees can't add them up."""
    estimates: dict[tuple[str, str | None], list[RelatedProposal]] = {}
    for proposal in best:
        first = rollups_in(proposal)[0]
        if proposal.is_level and first.statistic not in ("min", "max") and first.source.timing:
            estimates.setdefault((first.source.name, first.value), []).append(proposal)
    for own in list(estimates.values())[: th.BLENDED_VALUES]:
        for count in (count for count in th.BLEND_SIZES if count <= len(own)):
            yield _mean(own[:count], f"{_literal(rollups_in(own[0])[0].subject)}_blend_of_{count}")


def linear_forms(features: Sequence[Candidate]) -> dict[Candidate, list[RelatedFormula]]:
    """What a linear model needs beside each: the logarithm of a long tail, and a flag where it gets the mean."""
    forms: dict[Candidate, list[RelatedFormula]] = {x: [] for x in features}
    flagged: set[bytes] = set()
    for x in (x for x in features if x.values is not None and not x.is_category and not x.refit):
        missing = np.isnan(x.numbers)
        low, median, high = np.quantile(x.numbers[~missing], [th.TAIL_SHARE, 0.5, 1 - th.TAIL_SHARE])
        if low >= 0 and high > th.MIN_TAIL_RATIO * max(median, 1):
            forms[x].append(RelatedFormula((x,), "log1p(max({0}, 0))", "log_{0}", "the logarithm of 1 plus {0}"))
        if missing.mean() >= th.MIN_MISSING_SHARE and missing.tobytes() not in flagged:
            flagged.add(missing.tobytes())
            forms[x].append(
                RelatedFormula((x,), "flag(missing({0}))", "{0}_missing", "whether there is no value for {0}")
            )
    return forms


def _mean(proposals: Sequence[RelatedProposal], name: str) -> RelatedFormula:
    """One that is missing is replaced by the first that isn't."""
    slots = [f"{{{i}}}" for i in range(len(proposals))]
    total = " + ".join(f"coalesce({', '.join(dict.fromkeys([slot, *slots]))})" for slot in slots)
    return RelatedFormula(tuple(proposals), f"({total}) / {len(slots)}", name, f"the mean of: {'; '.join(slots)}")


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
