"""Candidates that are parsed out of one column's raw values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate, Derived, Measure, derive
from featwright.discover.structure import times
from featwright.discover.structure.maker import Maker, signature
from featwright.parsing.amounts import ANY_AMOUNT
from featwright.parsing.durations import WITH_UNITS
from featwright.parsing.missing import MISSING_WORDS
from featwright.steps import Ordinal, ReadNumber, Tokens
from featwright.steps.text import word_counts
from featwright.tables.kinds import ColumnKind

_PROBE_ROWS = 1_000
_MOST_WORDS = 150
_NUMBER = r"\d+(?:\.\d+)?"
_MEASURE = rf"^[\s<>~(\p{{Sc}}+-]{{0,3}}{ANY_AMOUNT}(\s?[\pL\p{{Sc}}%°+)]|\s*$)"
_ONLY_A_MEASURE = rf"^\D{{0,3}}{ANY_AMOUNT}\s?[\pL\p{{Sc}}%°/]*\s*$"
_POINT = r"({}-?\d{{1,3}}\.\d{{3,}})°?[,;\s]+({}-?\d{{1,3}}\.\d{{3,}})"  # each {} may switch its group off
# Units that one column may mix. "" is no unit.
_UNIT_FACTORS: list[dict[str, float]] = [
    {"": 1, "k": 1e3, "thousand": 1e3, "m": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9},
    {"": 1, "k": 1e3, "l": 1e5, "lac": 1e5, "lakh": 1e5, "cr": 1e7, "crore": 1e7},
    {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"mg": 1e-3, "g": 1, "oz": 28.35, "lb": 453.6, "lbs": 453.6, "kg": 1e3, "t": 1e6},
    {"mm": 1e-3, "cm": 0.01, "in": 0.0254, "ft": 0.3048, "m": 1, "km": 1e3, "mi": 1609.3, "miles": 1609.3},
    {"ml": 1e-3, "cl": 0.01, "l": 1},
]
_SEPARATORS = "/-_.:|,;@"
_SENTINEL = re.compile(r"-?9{2,}(\.9+)?|-[19]|9{2,}[78]")
_GRADES = [
    "very low, low, medium|mid|med|moderate|average|normal, high, very high|vhigh",
    "very poor|very bad|terrible, poor|bad, fair, average|ok|okay|typical, good, very good, great, excellent",
    "never, rarely|seldom, sometimes|occasionally, often|frequently, usually|very often, always",
    "strongly disagree, disagree, neutral, agree, strongly agree",
    "none, mild|minor|slight, moderate, severe|major, critical|extreme",
    "tiny|xxs, xs, small|s, medium|med|m, large|big|l, xl|huge, xxl",
    "first|1st, second|2nd, third|3rd, fourth|4th, fifth|5th, sixth|6th",
    "zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve",
    "monday|mon, tuesday|tue, wednesday|wed, thursday|thu, friday|fri, saturday|sat, sunday|sun",
    "january|jan, february|feb, march|mar, april|apr, may, june|jun, july|jul, august|aug, september|sep, "
    "october|oct, november|nov, december|dec",
]


def _characters(count: int) -> str:
    return f"{count} characters" if count > 1 else "character"


class StructureReader(Maker):
    """Finds the candidates that columns hold."""

    def read(self, column: Candidate, kind: ColumnKind) -> list[Candidate]:
        """The column's candidates, without constant ones and those that order the rows as an earlier one does."""
        assert column.values is not None
        if kind == "date":
            found = list(times.parts_of_date(self, column))
        elif column.values.dtype == pl.String:
            found = list(self._text(column, kind))
        else:
            found = list(self._integer_or_number(column, kind)) if column.values.dtype.is_numeric() else []
        distinct = {signature(column): column} if kind in ("number", "category") and found else {}
        for candidate in found:
            if candidate.is_default and distinct.get(signature(candidate)) is column:  # its order, with truer distances
                distinct[signature(candidate)] = candidate
            distinct.setdefault(signature(candidate), candidate)
        return [candidate for candidate in distinct.values() if candidate is not column and candidate.levels > 1]

    def across(self, columns: Sequence[Candidate], known: Sequence[Candidate]) -> list[Candidate]:
        return times.across_columns(self, columns, known)

    def _integer_or_number(self, column: Candidate, kind: ColumnKind) -> Iterator[Candidate]:
        values = column.numbers[~np.isnan(column.numbers)]
        levels, counts = np.unique(values, return_counts=True)
        if kind != "number" or len(levels) < 5:
            return
        for end, rest in ((0, levels[1:]), (-1, levels[:-1])):
            far = np.abs(rest - levels[end]).min() > (rest[-1] - rest[0]) / 2 or levels[end] < 0 <= rest[0]
            if far and counts[end] > 1 and _SENTINEL.fullmatch(text := f"{levels[end]:g}"):
                about = f"{column.name} (with {text} read as missing)"
                yield self.derived(column, "known", f"None if {{}} == {text} else {{}}", about)
        yield from times.in_number(self, column, levels)

    def _text(self, column: Candidate, kind: ColumnKind) -> Iterator[Candidate]:
        assert column.values is not None
        name, present = column.name, column.values.filter(~column.values.is_in(list(MISSING_WORDS))).drop_nulls()
        probe = present[:: len(present) // _PROBE_ROWS + 1]

        def share(pattern: str) -> float:
            return float(probe.str.contains(pattern).sum()) / max(len(probe), 1)

        if kind == "number":
            yield self.derived(column, "number", "amount({})", f"{name} as a number", default=True)
            return
        if column.levels <= 2:
            return
        yield from self._grades(column, present)
        if column.levels <= 5:
            return
        dated = times.in_text(self, column, share)
        yield from dated
        if dated and share(r"^.{0,45}$") > 0.9:  # there is no room for more than the date
            return
        if share(_POINT.format("", "")) > 0.5:
            for tag, groups in (("first", ("", "?:")), ("second", ("?:", ""))):
                formula, about = f"number(extract({{}}, '{_POINT.format(*groups)}'))", f"the {tag} coordinate in {name}"
                yield self.derived(
                    column, f"{tag}_coordinate", formula, about, default=True, measure=Measure.COORDINATE
                )
        measured = column.levels > 12
        if (
            share(r"^\s*\d\d?:\d\d(:\d\d)?\s*([AaPp][Mm])?\s*$") > 0.9
            and probe.str.contains(r"^\s*([01]?\d|2[0-3]):").all()
        ):
            yield self.derived(
                column,
                "hours",
                "clock({}) / 3600",
                f"{name} in hours since midnight",
                default=measured,
                measure=Measure.MOMENT,
                unit="hour",
            )
        elif share(WITH_UNITS) > 0.8 or share(r"^\s*\d+:\d\d(:\d\d)?\s*$") > 0.9:
            new = self.names.new(f"{name}_seconds")
            yield self.made(
                column,
                new,
                ReadNumber(name, "duration", name=new),
                f"{name} in seconds",
                default=measured,
                measure=Measure.AMOUNT,
                unit="second",
            )
        elif share(_MEASURE) > 0.8 and share(r"^\d+$") < 0.8:
            yield from self._amounts(column, measured and kind != "id" and share(r"^\d+\pL+\d") < 0.5)
            if measured and kind != "id" and share(_ONLY_A_MEASURE) > 0.9:  # its digits and words say nothing more
                return
        if column.levels > 20:
            yield from self._parts(column, kind, share)

    def _amounts(self, column: Candidate, measured: bool) -> Iterator[Candidate]:
        name = column.name
        of_amount, of_unit = self.names.new(f"{name}_amount"), self.names.new(f"{name}_unit")
        unit = self.made(column, of_unit, ReadNumber(name, "unit", name=of_unit), f"the unit in {name}")
        assert unit.values is not None
        seen = set(unit.values.drop_nulls().unique())
        units = next((factors for factors in _UNIT_FACTORS if len(seen) > 1 and seen <= factors.keys()), None)
        step = ReadNumber(name, "amount", units=units, name=of_amount)
        measure, shared = Measure.AMOUNT if measured else Measure.CODE, min(seen) if len(seen) == 1 else ""
        yield self.made(
            column,
            of_amount,
            step,
            f"the {'amount' if measured else 'number'} in {name}",
            Derived.PLAIN,
            measured,
            measure,
            shared,
        )
        yield unit

    def _grades(self, column: Candidate, present: pl.Series) -> Iterator[Candidate]:
        levels = present.unique().sort().to_list() if column.levels <= 14 else []
        for scale in _GRADES:
            rank = {word: i for i, words in enumerate(scale.split(", ")) for word in words.split("|")}
            bare = {level: re.sub(r"[\s_-]+", " ", level.lower()).strip() for level in levels}
            found = {level: rank.get(word, rank.get(word.split(" ")[0])) for level, word in bare.items()}
            order = sorted((level for level in levels if found[level] is not None), key=lambda level: found[level] or 0)
            if len(order) >= max(3, 0.75 * len(levels)):
                new = self.names.new(f"{column.name}_grade")
                step = Ordinal(column.name, order=order, unseen=None, suffix=new[len(column.name) :])
                yield self.made(column, new, step, f"{column.name} as an ordered grade", measure=Measure.LEVEL)
                return

    def _parts(self, column: Candidate, kind: ColumnKind, share: Callable[[str], float]) -> Iterator[Candidate]:
        name = column.name

        def text(tag: str, pattern: str, about: str, kind: Derived = Derived.PLAIN) -> Candidate:
            return self.derived(column, tag, f"extract({{}}, '{pattern}')", f"{about} {name}", kind)

        def number(tag: str, pattern: str, about: str) -> Candidate:
            return self.derived(
                column, tag, f"number(extract({{}}, '{pattern}'))", f"{about} {name}", measure=Measure.CODE
            )

        spaced, prose = share(r"\S\s+\S"), share(r"(\S+\s+){7}") > 0.3
        if share(title := r"(?:^|\s)(\pL{2,})\.\s") > 0.5 and not prose:
            yield text("title", title, "the title in")
        for separator in _SEPARATORS if not prose else "":
            escaped = re.escape(separator)
            if (
                share(rf"\S\s*{escaped}\s*\S") > (0.9 if separator == "." else 0.6)
                and share(rf"\d{escaped}\d+\s?\pL") < 0.5
            ):
                count = next(n for n in range(1, 7) if share(f"({escaped}.*){{{n}}}") < 0.3 or n == 6)
                yield from (self._part(column, separator, position) for position in range(1, count + 1))
        if spaced > 0.1:
            yield text("first_word", r"\S+", "the first word of")
            yield text("last_word", r"(\S+)\s*$", "the last word of")
            yield self.derived(
                column, "words", r"count({}, '\S+')", f"the number of words in {name}", measure=Measure.LEVEL
            )
        if share(r"\S\s+\S+\s+\S") > 0.3:
            yield text("first_words", r"\S+(?:\s+\S+)?", "the first two words of")
        if share(r"\d") > 0.3 and not prose:
            yield text("letters", r"^\s*(\pL+)", "the letters that start")
            yield number("number", _NUMBER, "the first number in")
            for count, which in enumerate(("second", "third"), 1):
                if share(rf"(?:{_NUMBER}[^\d.]\D*){{{count + 1}}}\d") > 0.6:  # one that isn't the last
                    before = rf"^\D*(?:{_NUMBER}[^\d.]\D*){{{count}}}"
                    yield number(f"{which}_number", f"{before}({_NUMBER})", f"the {which} number in")
            if share(times.CLOCK) > 0.8:
                formula = f"clock(extract({{}}, '{times.CLOCK}')) / 3600"
                yield self.derived(
                    column,
                    "time",
                    formula,
                    f"the time in {name}, in hours since midnight",
                    measure=Measure.MOMENT,
                    unit="hour",
                )
            yield number("last_number", rf"({_NUMBER})\D*$", "the last number in")
        if spaced < 0.5 and column.levels > 40:
            yield from (
                text(f"start_{n}", f"^.{{1,{n}}}", f"the first {_characters(n)} of", Derived.AFFIX) for n in (1, 2, 3)
            )
            yield from (
                text(f"end_{n}", f".{{1,{n}}}$", f"the last {_characters(n)} of", Derived.AFFIX) for n in (1, 2)
            )
        if column.levels > 100:
            yield self.derived(
                column,
                "length",
                "length({})",
                f"the length of {name}",
                Derived.TEXT_LENGTH,
                kind == "text",
                Measure.LEVEL,
            )
        if column.levels > 40 and (spaced > 0.3 or share(r"\pL[,;|]\pL") > 0.3):
            yield from self._words(column)

    def _part(self, column: Candidate, separator: str, position: int) -> Candidate:
        about = f"part {position} of {column.name} (split at {separator!r})"
        candidate = self.derived(column, f"part{position}", f"part({{}}, '{separator}', {position})", about)
        assert candidate.values is not None
        if candidate.values.cast(pl.Float64, strict=False).count() < 0.98 * candidate.values.count():
            return candidate
        step = derive(candidate.name, f"number(part({column.term}, '{separator}', {position}))", about)
        return self.made(column, candidate.name, step, about, Derived.CODE_PART, measure=Measure.CODE)

    def _words(self, column: Candidate) -> Iterator[Candidate]:
        assert column.values is not None
        rows = len(column.values)
        counts = word_counts(column.values[:5_000].str.to_lowercase())
        common = counts.filter(pl.col("count").is_between(max(10, min(rows, 5_000) / 250), 0.9 * min(rows, 5_000)))
        words: Sequence[str] = common["word"].filter(common["word"].str.contains(r"^\pL")).head(_MOST_WORDS).to_list()
        words = [word for word in words if self.names.new(wanted := f"{column.name}_has_{word}") == wanted]
        made = Tokens(column.name, words=words).fit_transform({column.name: column.values})
        for word, values in zip(words, made.get_columns()[1:], strict=True):
            step, about = Tokens(column.name, words=[word]), f"whether {column.name} has the word {word!r}"
            yield Candidate(values.name, [step], [column], values=values.alias(""), about=about, kind=Derived.WORD)
