"""Building a candidate from a step or a formula, with the values that it gives."""

from __future__ import annotations

from dataclasses import dataclass, replace

from featwright.discover.candidates import Candidate, Derived, Measure, NameRegistry, derive, from_step
from featwright.steps import Step


@dataclass
class Maker:
    names: NameRegistry

    def made(
        self,
        parent: Candidate,
        name: str,
        step: Step,
        about: str,
        kind: Derived = Derived.PLAIN,
        default: bool = False,
        measure: Measure | None = None,
        unit: str = "",
    ) -> Candidate:
        return replace(from_step(name, step, [parent], about, kind), is_default=default, measure=measure, unit=unit)

    def derived(
        self,
        parent: Candidate,
        tag: str,
        formula: str,
        about: str,
        kind: Derived = Derived.PLAIN,
        default: bool = False,
        measure: Measure | None = None,
        unit: str = "",
    ) -> Candidate:
        """`{}` in the formula stands for the parent."""
        name = self.names.new(f"{parent.name}_{tag}")
        step = derive(name, formula.replace("{}", parent.term), about)
        return self.made(parent, name, step, about, kind, default, measure, unit)


def signature(candidate: Candidate) -> tuple[bool, bool, bytes]:
    """Equal for candidates that put the rows in the same order."""
    return (
        candidate.is_category,
        candidate.values is not None and candidate.values.has_nulls(),
        candidate.codes.tobytes(),
    )
