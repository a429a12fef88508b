"""Default preprocessing: the features that a table has before any search, and what a search may build on."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, NameRegistry, derive, from_step
from featwright.discover.encodings import as_features
from featwright.discover.sample import SearchSample
from featwright.discover.structure import StructureReader
from featwright.tables.kinds import ColumnKind


def pool_and_defaults(
    columns: Sequence[Candidate],
    kinds: Mapping[Candidate, ColumnKind],
    groups: Collection[Candidate],
    names: NameRegistry,
    sample: SearchSample | None,
    linear: bool,
) -> tuple[list[Candidate], list[Candidate]]:
    """A column that has no kind passes through, and nothing is built on it. Of `groups`, only parts are tried."""
    reader, pool, plain = StructureReader(names), list[Candidate](), list[Candidate]()
    for x in columns:
        if x not in kinds:
            plain.append(x)
        elif (kind := kinds[x]) != "constant":
            parts = reader.read(x, kind)
            if x in groups:
                pool += parts
                continue
            defaults = [part for part in parts if part.is_default]
            usable = kind == "category" or (kind == "number" and not x.is_category)
            plain += defaults or [x] * usable
            # A default in the number's own order, such as minutes for 1430, says the same with truer distances.
            superseded = not x.is_category and any(np.array_equal(part.codes, x.codes) for part in defaults)
            pool += [x] * ((usable and not superseded) or kind == "text") + parts
    pool += reader.across([x for x in kinds if x not in groups], pool)
    own = [x for x in plain if x in pool]
    flags = [_missing_flag(x, names) for x in own if linear and x.has_nulls and not x.is_category]  # lost by imputing
    adjusts = sample and sample.rows >= th.ADJUST_ROWS and sample.problem.outputs == 1
    adjust_for = sorted(own, key=lambda x: not x.is_category)[: th.ADJUST_COLUMNS] if adjusts else []
    features = as_features(plain + flags, sample, linear, adjust_for)
    return pool + flags, features


def _missing_flag(x: Candidate, names: NameRegistry) -> Candidate:
    name, about = names.new(f"{x.name}_missing"), f"whether {x.name} is missing"
    return from_step(name, derive(name, f"flag(missing({x.term}))", about), [x], about)
