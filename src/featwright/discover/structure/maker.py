"""Building a candidate from a step or a formula, with the values that it gives."""

from __future__ import annotations

from dataclasses import dataclass, replace

from featwright.discover.candidates import Candidate, Derived, NameRegistry, derive, from_step
from featwright.steps import Step


@dataclass
class Maker:
    names: NameRegistry

    def made(
        self, parent: Candidate, name: str, step: Step, about: str, kind: Derived = Derived.PLAIN, default: bool = False
    ) -> Candidate:
        return replace(from_step(name, step, [parent], about, kind), is_default=default)

    def derived(
        self,
        parent: Candidate,
        tag: str,
        formula: str,
        about: str,
        kind: Derived = Derived.PLAIN,
        default: bool = False,
    ) -> Candidate:
        """`{}` in the formula stands for the parent."""
        name = self.names.new(f"{parent.name}_{tag}")
        return self.made(parent, name, derive(name, formula.replace("{}", parent.term), about), about, kind, default)


def signature(candidate: Candidate) -> tuple[bool, bool, bytes]:
    """Equal for candidates that put the rows in the same order."""
    return (
        candidate.is_category,
        candidate.values is not None and candidate.values.has_nulls(),
        candidate.codes.tobytes(),
    )
