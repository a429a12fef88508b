"""Features of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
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
_SAMPLE_ROWS = 50_000
_BETWEEN_WORDS = r"[^\pL\pM\pN]+"


class Extract(AddingStep):
    r"""Add the part of a text that matches a regular expression.

    No match, and an empty match, give a missing value.

    Parameters
    ----------
    columns : str, selector or list
        The columns to search.
    pattern : str
        A regular expression, in RE2's syntax. The result is its first group, or else the whole match.
    name : str, optional
        The new column's name. The default is `<column>_extract`.
    number : bool
        Read the result as a number.
    suffix : str, optional
        Name the result `<column><suffix>`.

    Examples
    --------
    >>> step = fw.Extract("name", r" (\w+)\.", name="title")
    >>> step.fit_transform({"name": ["Braund, Mr. Owen"]})["title"].to_list()
    ['Mr']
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
    """Add the first letter, the first word or the last word of a text.

    Parameters
    ----------
    columns : str, selector or list
        The columns of text.
    method : str
        `first_letter`, `first_word` or `last_word`.
    name : str, optional
        The new column's name. The default is `<column>_<method>`.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> fw.TextPart("cabin", name="deck").fit_transform({"cabin": ["C85"]})["deck"].to_list()
    ['C']
    """

    columns: Columns = categorical()
    method: Literal["first_letter", "first_word", "last_word"] = "first_letter"
    _: KW_ONLY
    name: str | None = None

    def learn(self, x: Column, table: Table) -> Outputs:
        part, sentence = call("extract", x, _PARTS[self.method]), f"The {self.method.replace('_', ' ')} of {x.name}."
        return Output(part, sentence, tag=self.method, name=self.name or "", named_by_user=self.name is not None)


class TextStat(AddingStep):
    """Add a count of the characters or words in a text, as `<column>_<method>`.

    Parameters
    ----------
    columns : str, selector or list
        The columns of text.
    method : str
        What is counted: `length` (characters), `words`, `digits`, `capitals` or `punctuation`.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> fw.TextStat("note", "words").fit_transform({"note": ["Call me back"]})["note_words"].to_list()
    [3]
    """

    columns: Columns = categorical()
    method: Literal["length", "words", "digits", "capitals", "punctuation"] = "length"

    def learn(self, x: Column, table: Table) -> Outputs:
        count = call("length", x) if self.method == "length" else call("count", x, _COUNTS[self.method])
        what = {"length": "characters", "punctuation": "punctuation marks"}.get(self.method, self.method)
        return Output(count, f"The number of {what} in {x.name}.", tag=self.method)


class SplitMixed(AddingStep):
    """Add the label and the number of a value that mixes both, as `<column>_label` and `<column>_number`.

    Parameters
    ----------
    columns : str, selector or list
        The columns of text.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> fw.SplitMixed("ticket").fit_transform({"ticket": ["PC 17599"]}).to_dicts()
    [{'ticket': 'PC 17599', 'ticket_label': 'PC', 'ticket_number': 17599.0}]
    """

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
    """Add the parts of a text between separators, as `<column>_1`, `<column>_2`, and so on.

    A part that holds only numbers in training becomes a number.

    Parameters
    ----------
    columns : str, selector or list
        The columns to split.
    separator : str
        The text between parts. It is not a regular expression.
    names : list of str, optional
        A name for each part. Without names, there are as many parts as the longest training value has.
    max_parts : int
        The maximum number of parts to add without `names`.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> fw.Split("cabin", "/", names=["deck", "number"]).fit_transform({"cabin": ["B/12"]}).to_dicts()
    [{'cabin': 'B/12', 'deck': 'B', 'number': 12.0}]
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
    """Add the amount, unit or duration that a text states.

    Parameters
    ----------
    columns : str, selector or list
        The columns of text.
    method : str
        What is read.

        - `amount`: the first number, as in `23.4 kmpl`, `$1,200` or `45%` (0.45).
        - `unit`: the unit that follows that number, in lower case.
        - `duration`: seconds, from text such as `1h 30m`, `2 days`, `PT1H30M`, `1:30:00` or `1:30` (hours and minutes).
    units : dict, optional
        A factor for each unit of an amount, with `""` for no unit. An amount in any other unit becomes missing.
    decimal : str, optional
        The decimal mark, "." or ",". By default it is learnt from the training rows.
    name : str, optional
        The new column's name. The default is `<column>_<method>`.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> step = fw.ReadNumber("weight", units={"kg": 1000, "g": 1}, name="grams")
    >>> step.fit_transform({"weight": ["1.5 kg", "200 g"]})["grams"].to_list()
    [1500.0, 200.0]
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
    """Add a 0/1 column for each frequent word of a text, named like `<column>_has_urgent`.

    Letter case and punctuation are ignored. Words are counted in 50,000 rows at most, and one that every row has is
    left out.

    Parameters
    ----------
    columns : str, selector or list
        The columns of text.
    max_words : int
        The number of most frequent words that get a column.
    min_count : int
        The minimum number of training rows that contain a word.
    words : list of str, optional
        The words to make columns for, instead of learning them.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> table = {"note": ["Urgent!", "Not urgent", "Thanks"]}
    >>> fw.Tokens("note").fit_transform(table)["note_has_urgent"].to_list()
    [1, 1, 0]
    """

    columns: Columns = categorical()
    _: KW_ONLY
    max_words: Count = 20
    min_count: Count = 2
    words: Sequence[str] | None = None

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        spaced, words = spaced_words(x), self.words
        if words is None:
            (sample,), weights = yield from table.sample([call("lower", x)], _SAMPLE_ROWS)
            counts = word_counts(sample, weights).filter(pl.col("count").is_between(self.min_count, sample.count() - 1))
            words = counts["word"].head(self.max_words).to_list()
        return [
            Output(
                call("flag", call("contains", spaced, f" {_without_punctuation(word)} ")),
                f"1 where {x.name} has the word {shown(word)}.",
                tag=f"has_{word}",
            )
            for word in words
        ]


def _without_punctuation(word: str) -> str:
    return pattern(_BETWEEN_WORDS).replace(word.lower(), " ").strip()


def spaced_words(x: Expr) -> Expr:
    """The words in lower case, with one space before and after each."""
    return call("concat", " ", call("replace", call("lower", x), _BETWEEN_WORDS, " "), " ")


def word_counts(lower_case: pl.Series, weights: np.ndarray | None = None) -> pl.DataFrame:
    """Each `word` with the `count` of values that have it. The most frequent, by the values' weights, come first."""
    words = lower_case.str.extract_all(r"[\pL\pM\pN]+").list.unique().to_frame("word")
    words = words.with_columns(weight=1 if weights is None else weights).explode("word").drop_nulls()
    counts = words.group_by("word").agg(pl.col("weight").sum(), count=pl.len())
    return counts.sort(["weight", "word"], descending=[True, False]).drop("weight")
