"""Text and mixed values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Literal

import polars as pl

from featwright.errors import ParameterError
from featwright.expr import Column, Expr, call, coalesce, lookup, sum_of, where
from featwright.expr.patterns import pattern
from featwright.expr.printing import shown
from featwright.fitting.coercion import decimal_mark
from featwright.fitting.parameters import Count
from featwright.fitting.selectors import Columns, categorical
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.parsing.amounts import Mark, amount_pattern, first_amount_patterns
from featwright.parsing.durations import DURATION_TERMS
from featwright.plan import stats
from featwright.steps.base import AddingStep, Outputs

_PARTS = {"first_letter": r"\pL", "first_word": r"\S+", "last_word": r"(\S+)\s*$"}
_COUNTS = {"words": r"\S+", "digits": r"\d", "capitals": r"\p{Lu}", "punctuation": r"\pP"}
_TOKEN_ROWS = 50_000
_BETWEEN_WORDS = r"[^\pL\pM\pN]+"


class Extract(AddingStep):
    """Add what a pattern's first group captures (or its whole match), as `name` or `<column>_extract`.

    Patterns are RE2. No match, and an empty capture, give a gap. `number=True` reads it as a number.
    """

    pattern: str
    _: KW_ONLY
    name: str | None = None
    number: bool = False

    def learn(self, x: Column, table: Table) -> Outputs:
        found = call("extract", x, self.pattern)
        return Output(
            call("number", found) if self.number else found,
            f"The {'number in' if self.number else 'part of'} {x.name} that matches {shown(self.pattern)}.",
            tag=None if self.suffix else "extract",
            name=self.name or "",
            named_by_user=self.name is not None,
        )


class TextPart(AddingStep):
    """Add the `first_letter`, `first_word` or `last_word`, as `name` or `<column>_<method>`."""

    columns: Columns = categorical()
    method: Literal["first_letter", "first_word", "last_word"] = "first_letter"
    _: KW_ONLY
    name: str | None = None

    def learn(self, x: Column, table: Table) -> Outputs:
        part, sentence = call("extract", x, _PARTS[self.method]), f"The {self.method.replace('_', ' ')} of {x.name}."
        return Output(part, sentence, tag=self.method, name=self.name or "", named_by_user=self.name is not None)


class TextStat(AddingStep):
    """Add the text's `length` in characters, or its number of `words`, `digits`, `capitals` or `punctuation` marks."""

    columns: Columns = categorical()
    method: Literal["length", "words", "digits", "capitals", "punctuation"] = "length"

    def learn(self, x: Column, table: Table) -> Outputs:
        count = call("length", x) if self.method == "length" else call("count", x, _COUNTS[self.method])
        what = {"length": "characters", "punctuation": "punctuation marks"}.get(self.method, self.method)
        return Output(count, f"The number of {what} in {x.name}.", tag=self.method)


class SplitMixed(AddingStep):
    """Add the label and the number of a mixed value: `PC 17599` gives `<column>_label` and `<column>_number`."""

    columns: Columns = categorical()

    def learn(self, x: Column, table: Table) -> Outputs:
        before_a_number = call("extract", x, r"^\s*(\S*[^\d\s]\S*)\s(?:.*\s)?\d+\s*$")
        label = coalesce(before_a_number, call("extract", x, r"[^\d\s.,](?:\D*[^\d\s])?"))
        digits = coalesce(call("extract", x, r"(?:^|\s)(\d+)\s*$"), call("extract", x, r"\d+(?:\.\d+)?"))
        return [
            Output(label, f"The label in {x.name}, without its number.", tag="label"),
            Output(call("number", digits), f"The number in {x.name}, without its label.", tag="number"),
        ]


class Split(AddingStep):
    """Add the parts between separators, as `<column>_1`, `<column>_2`, ... or under the given `names`.

    There are as many as the longest training value has, up to `max_parts`. A part that holds only numbers
    in training becomes a number.
    """

    separator: str
    _: KW_ONLY
    names: Sequence[str] | None = None
    max_parts: Count = 10

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        count = self.max_parts if self.names is None else len(self.names)
        parts = [call("part", x, self.separator, position) for position in range(1, count + 1)]
        counts = yield [(stats.count(part), stats.count(call("number", part))) for part in parts]
        if self.names is None:
            parts = parts[: max((i for i, (present, _) in enumerate(counts, 1) if present), default=1)]
        return [
            Output(
                call("number", part) if 0 < numbers == present else part,
                f"Part {i + 1} of {x.name}, split at {shown(self.separator)}.",
                tag=str(i + 1),
                name="" if self.names is None else self.names[i],
                named_by_user=self.names is not None,
            )
            for i, (part, (present, numbers)) in enumerate(zip(parts, counts, strict=False))
        ]


class ReadNumber(AddingStep):
    """Add the number that a text states, as `name` or `<column>_<method>`.

    - `amount`: the first number, as in `23.4 kmpl`, `$1,200` or `45%` (0.45).
      `units` converts, as in `{"kg": 1, "g": 0.001}`;
      a value in any other unit is then a gap. `""` stands for no unit.
    - `unit`: the unit that follows that number, in lower case.
    - `duration`: seconds, from the likes of `1h 30m`, `2 days`, `PT1H30M` and `1:30:00` (or `1:30`, in hours).

    Whether the decimal mark is a point or a comma, as in `1.234,5 kg`, is learnt from training, or set by `decimal`.
    """

    columns: Columns = categorical()
    method: Literal["amount", "unit", "duration"] = "amount"
    _: KW_ONLY
    units: Mapping[str, float] | None = None
    decimal: Mark | None = None
    name: str | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        self.only_for(self.method, units=["amount"])
        mark = self.decimal or (yield from decimal_mark(x))
        amount = amount_pattern(mark)
        unit = call("lower", call("extract", x, rf"^\D*(?:{amount})\s*([\pL%°][^\s\d@,;()]*)"))
        if self.method == "unit":
            value, sentence = unit, f"The unit in {x.name}."
        elif self.method == "duration":
            text = call("lower", x if mark == "." else call("replace", x, ",", "."))
            value, sentence = _duration(text), f"{x.name} as a duration in seconds."
        else:
            found = coalesce(*(call("extract", x, form) for form in first_amount_patterns(mark)))
            value = coalesce(call("amount", x, mark), call("amount", found, mark))
            sentence = f"The first number in {x.name}."
        if self.units is not None:
            factors = {name.lower(): float(factor) for name, factor in self.units.items()}
            if len(factors) < len(self.units) or not factors:
                raise ParameterError("units needs at least one unit, and letter case doesn't tell units apart.")
            if "%" in factors:  # which the amount has been divided by already
                factors["%"] *= 100
            value *= lookup(
                [coalesce(unit, "")], pl.DataFrame({"unit": list(factors), "factor": list(factors.values())})
            )
            sentence = f"The amount in {x.name}, converted to one unit."
        return Output(value, sentence, tag=self.method, name=self.name or "", named_by_user=self.name is not None)


def _duration(text: Expr) -> Expr:
    terms = [call("number", call("extract", text, form)) * seconds for form, seconds in DURATION_TERMS.items()]
    return where(coalesce(*terms).is_missing(), None, sum_of(coalesce(term, 0) for term in terms))


class Tokens(AddingStep):
    """Add a 0/1 column for each frequent word, named like `<column>_has_urgent`.

    They are the given `words`, or else the `max_words` that most rows have, if at least `min_count` do and
    some don't. Letter case and punctuation are ignored.
    """

    columns: Columns = categorical()
    _: KW_ONLY
    max_words: Count = 20
    min_count: Count = 2
    words: Sequence[str] | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        spaced, words = spaced_words(x), self.words
        if words is None:
            (sample,) = yield stats.Sample([call("lower", x)], _TOKEN_ROWS, table.seed)
            counts = word_counts(sample).filter(pl.col("count").is_between(self.min_count, sample.count() - 1))
            words = counts["word"].head(self.max_words).to_list()
        return [
            Output(
                call("flag", call("contains", spaced, f" {_bare(word)} ")),
                f"1 where {x.name} has the word {shown(word)}.",
                tag=f"has_{word}",
            )
            for word in words
        ]


def _bare(word: str) -> str:
    return pattern(_BETWEEN_WORDS).replace(word.lower(), " ").strip()


def spaced_words(x: Expr) -> Expr:
    """The words in lower case, with one space before and after each."""
    return call("concat", " ", call("replace", call("lower", x), _BETWEEN_WORDS, " "), " ")


def word_counts(lower_case: pl.Series) -> pl.DataFrame:
    """Each `word` with the `count` of values that have it, the commonest first."""
    words = lower_case.str.extract_all(r"[\pL\pM\pN]+").list.unique().explode().drop_nulls()
    return words.alias("word").value_counts().sort(["count", "word"], descending=[True, False])
