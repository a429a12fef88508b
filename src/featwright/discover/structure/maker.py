"""Readings as ideas: a step, with the values that it gives."""

from __future__ import annotations

from dataclasses import dataclass

from featwright.discover.candidates import Candidate, Names, Tag, derive
from featwright.steps import Step


@dataclass
class Maker:
    names: Names

    def made(self, parent: Candidate, name: str, step: Step, about: str, *tags: Tag) -> Candidate:
        values = step.fit_transform({parent.name: parent.values})[name]
        return Candidate(name, [step], [parent], values=values, about=about, tags=set(tags))

    def derived(self, parent: Candidate, tag: str, formula: str, about: str, *tags: Tag) -> Candidate:
        """`{}` in the formula stands for the parent."""
        name = self.names.new(f"{parent.name}_{tag}")
        return self.made(parent, name, derive(name, formula.replace("{}", parent.term), about), about, *tags)


def signature(idea: Candidate) -> tuple[bool, bool, bytes]:
    """Equal for ideas that put the rows in the same order."""
    return idea.is_category, idea.values is not None and idea.values.has_nulls(), idea.codes.tobytes()
