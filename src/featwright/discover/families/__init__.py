"""The families of candidates. Each screens its own, and hands the best to the gate."""

from collections.abc import Callable

from featwright.discover.families.arithmetic import formulas
from featwright.discover.families.crosses import crosses
from featwright.discover.families.curves import curves, interactions
from featwright.discover.families.groups import against_groups
from featwright.discover.families.keys import keys
from featwright.discover.families.places import places
from featwright.discover.families.readings import readings
from featwright.discover.families.scores import score
from featwright.discover.search import Search

Family = Callable[[Search], None]

# The simplest come first: a later one is kept only for what it adds to them.
FAMILIES: dict[str, list[Family]] = {
    "trees": [readings, keys, formulas, places, crosses, against_groups, score],
    "linear": [readings, formulas, curves, keys, places, crosses, interactions, against_groups, score],
}
