"""The families of candidates. Each is one function from the search's state to proposals.

A family makes a cheap `Draft` of each feature, lets `state.pick` screen them, and proposes the picks. Where it computes
values without the real step, for speed, tests/discover/test_search.py holds the two equal.
"""

from featwright.discover.families.arithmetic import formulas
from featwright.discover.families.column_parts import column_parts, row_statistics
from featwright.discover.families.crosses import code_crosses, crosses
from featwright.discover.families.curves import curves, products
from featwright.discover.families.fragments import fragments
from featwright.discover.families.groups import group_comparisons, group_means
from featwright.discover.families.keys import keys
from featwright.discover.families.places import diagonals, distances, neighbourhoods, planes
from featwright.discover.families.residuals import residuals
from featwright.discover.families.scores import score
from featwright.discover.state import CandidateFamily

__all__ = ["FAMILIES", "score"]

_COLUMNS: list[CandidateFamily] = [column_parts, fragments, row_statistics]
_PAIRS: list[CandidateFamily] = [distances, planes, crosses, code_crosses]
# The simplest come first: a later one is kept only for what it adds to them.
FAMILIES: dict[str, list[CandidateFamily]] = {
    "trees": [
        *_COLUMNS,
        keys,
        neighbourhoods,
        formulas,
        residuals,
        diagonals,
        *_PAIRS,
        group_means,
        group_comparisons,
        score,
    ],
    "linear": [*_COLUMNS, neighbourhoods, formulas, curves, keys, *_PAIRS, products, group_comparisons, score],
}
