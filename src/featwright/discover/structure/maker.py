"""Readings as ideas: a step, with the values that it gives."""

from __future__ import annotations

from dataclasses import dataclass

from featwright.discover.ideas import Idea, Names, Tag, derive
from featwright.steps import Step


@dataclass
class Maker:
    names: Names

    def made(self, parent: Idea, name: str, step: Step, about: str, *tags: Tag) -> Idea:
        values = step.fit_transform({parent.name: parent.values})[name]
        return Idea(name, [step], [parent], values=values, about=about, tags=set(tags))

    def derived(self, parent: Idea, tag: str, formula: str, about: str, *tags: Tag) -> Idea:
        """`{}` in the formula stands for the parent."""
        name = self.names.new(f"{parent.name}_{tag}")
        return self.made(parent, name, derive(name, formula.replace("{}", parent.term), about), about, *tags)


def signature(idea: Idea) -> tuple[bool, bool, bytes]:
    """Equal for ideas that put the rows in the same order."""
    return idea.is_category, idea.values is not None and idea.values.has_nulls(), idea.codes.tobytes()
