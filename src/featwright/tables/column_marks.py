"""The choice of a decimal mark for each column of a file."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from featwright.errors import DataError
from featwright.parsing import Mark
from featwright.parsing.amounts import OTHER_MARK
from featwright.parsing.formats import outvotes
from featwright.tables.numerals import NumberEvidence
from featwright.tables.options import Trained

_USUAL_MARK: dict[str, Mark] = {",": ".", ";": ","}  # in a file with this separator


def _votes(mark: Mark, columns: Sequence[NumberEvidence]) -> tuple[int, int, int]:
    """The cells against a mark, those for it, and the ambiguous ones."""
    against, own = (sum(x.shown[shown] for x in columns) for shown in (OTHER_MARK[mark], mark))
    return against, own, sum(x.ambiguous for x in columns)


def _unless_outvoted(mark: Mark, column: NumberEvidence) -> Mark:
    return OTHER_MARK[mark] if outvotes(*_votes(mark, [column])) else mark


@dataclass(frozen=True)
class MarkChoice:
    """`evidence` has the file's columns of numbers, and `trained` those of them that training has settled."""

    evidence: Mapping[str, NumberEvidence]
    trained: Mapping[str, Trained]
    given: Mark | None
    separator: str

    def of(self, name: str) -> Mark:
        evidence = self.evidence[name]
        if name in self.trained:
            return _unless_outvoted(self.given, evidence) if self.given else self._by_training(name)
        return evidence.marks.pop() if len(evidence.marks) == 1 else self.given or self._by_file(name)

    @functools.cached_property
    def _file_marks(self) -> set[Mark]:
        return {mark for evidence in self.evidence.values() for mark in evidence.marks}

    def _by_file(self, name: str) -> Mark:
        evidence, file_marks = self.evidence[name], self._file_marks
        if not evidence.ambiguous:
            return max(file_marks or OTHER_MARK, key=lambda mark: (evidence.shown[mark], mark == "."))
        if len(file_marks) == 1:
            return min(file_marks)
        if "," in evidence.example[None]:
            usual = self.separator == "," and not evidence.shown[","]
        else:
            usual = self.separator != ";"
        if usual and not file_marks:
            return "."
        raise self._ambiguity(name)

    @functools.cached_property
    def _votes(self) -> dict[Mark, tuple[int, int, int]]:
        return {
            mark: _votes(mark, [self.evidence[name] for name, x in self.trained.items() if x.marks[0] == mark])
            for mark in OTHER_MARK
        }

    def _by_training(self, name: str) -> Mark:
        """The columns that had one mark in training keep it or change it together."""
        evidence, marks = self.evidence[name], self.trained[name].marks
        mark, other = marks[0], OTHER_MARK[marks[0]]
        against, own, ambiguous = self._votes[mark]
        if outvotes(against, own, ambiguous) or _unless_outvoted(mark, evidence) == other:
            return other
        if own:
            return mark
        # No cell shows training's mark, so the separator and the file's other columns count as evidence too.
        by_separator = _USUAL_MARK.get(self.separator) == other
        by_file = by_separator and self._file_marks == {other}
        doubtful = evidence.example.get(None, "")
        # Training recorded no format if its numbers were plain, or came in a frame that lost it, as a pandas copy does.
        is_open = self.trained[name].format.decimal is None
        if by_separator and mark in doubtful and (is_open or other not in marks):
            raise self._ambiguity(name)
        if other not in marks:  # training makes it likelier that the other mark separates thousands
            return other if by_file and against > ambiguous else mark
        if by_file and (against or other in doubtful):
            return other
        if other in doubtful and (by_separator or against or (is_open and self.separator != ",")):
            raise self._ambiguity(name)
        return mark

    def _ambiguity(self, name: str) -> DataError:
        cell = self.evidence[name].example[None]
        return DataError(
            f"In {name!r}, {cell} may have a decimal {'comma' if ',' in cell else 'point'} "
            "or a thousands separator. Say which mark is the decimal one, with --decimal."
        )
