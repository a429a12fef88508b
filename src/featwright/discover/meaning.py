"""What each number measures, and which numbers share a unit. Families build only what makes sense for those.

Values decide where they can. A column's name is a hint, through a few words that any table might use.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Measure
from featwright.discover.screening import Residuals
from featwright.parsing.dates import MONTHS
from featwright.tables.kinds import named_like_an_id

Point = tuple[Candidate, Candidate]

QUANTITIES = frozenset({Measure.AMOUNT, Measure.COUNT, Measure.SHARE})

_CODE_WORDS = {"code", "zip", "zipcode", "postcode", "phone", "type", "class", "category", "no", "nr", "number"}
_CALENDAR_WORDS = {"month", "week", "weekday", "day", "hour", "minute", "quarter"}
_COUNT_WORDS = {"count", "n", "num", "number", "qty", "quantity", "total"}
_SHARE_WORDS = {"pct", "percent", "percentage", "share", "fraction", "proportion", "ratio"}
_LATITUDE_WORDS, _LONGITUDE_WORDS = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
# Words that qualify what a column measures, and so don't name it.
_QUALIFIERS = {"mean", "avg", "median", "sum", "total", "min", "max", "std", "last", "first", "value", *MONTHS}
_DIMENSIONS = {
    word: words[0]
    for words in (
        ["price", "cost", "fee", "income", "salary", "revenue", "payment", "balance", "debt", "tax", "spend"],
        ["length", "width", "height", "depth", "diameter", "radius"],
        ["area", "sf", "sqft", "sqm"],
    )
    for word in words
}


def words_of(name: str) -> list[str]:
    return re.findall(r"[A-Z]{2,}(?![a-z])|[A-Z]?[^\W\dA-Z_]+|[A-Z]", name)


class Meanings:
    """The meanings of the candidates that a search starts with, and of any that are made from them."""

    def __init__(self, pool: Sequence[Candidate], null: Residuals) -> None:
        self._null, self._numbers = null, [x for x in pool if not x.is_category]
        self._measures: dict[Candidate, Measure] = {}
        self.points = coordinates([x for x in self._numbers if x.measure in (None, Measure.COORDINATE)])
        self._measures |= dict.fromkeys(itertools.chain(*self.points), Measure.COORDINATE)

    def of(self, x: Candidate) -> Measure:
        if x not in self._measures:
            self._measures[x] = Measure.CODE if x.is_category else x.measure or self._inferred(x)
        return self._measures[x]

    def is_quantity(self, x: Candidate) -> bool:
        return self.of(x) in QUANTITIES

    def is_rating(self, x: Candidate) -> bool:
        return self.of(x) is Measure.LEVEL and not x.parents and x.levels >= th.MIN_RATING_LEVELS

    def same_unit(self, a: Candidate, b: Candidate) -> bool:
        return not self._units_of.get(a, set()).isdisjoint(self._units_of.get(b, ()))

    @functools.cached_property
    def unit_sets(self) -> list[list[Candidate]]:
        """Quantities or moments that share a unit. A column may be in several sets."""
        numbers = [x for x in self._numbers if self.is_quantity(x) or self.of(x) is Measure.MOMENT]
        named = _grouped(numbers, lambda x: (self.of(x), x.unit or self._unit_in_name(x)))
        named = [own if own[0].unit else _of_one_size(own) for own in named]
        runs = _runs([x for x in self._numbers if not x.parents], self._look_alike)
        return _distinct([*named, *runs])

    @functools.cached_property
    def item_sets(self) -> list[list[Candidate]]:
        """Flags or ratings on one scale, such as a questionnaire's items: neighbours, or named alike."""

        def scale(x: Candidate) -> Hashable:
            is_item = self.of(x) in (Measure.FLAG, Measure.LEVEL, Measure.CALENDAR)  # even ratings look like weekdays
            return (np.nanmin(x.numbers), np.nanmax(x.numbers)) if is_item else x

        columns = [x for x in self._numbers if not x.parents]
        named = _grouped(columns, lambda x: (scale(x), *_lower_words(x)[:1]))
        return _distinct([*named, *_runs(columns, lambda a, b: scale(a) == scale(b))])

    @functools.cached_property
    def _units_of(self) -> dict[Candidate, set[int]]:
        found: dict[Candidate, set[int]] = {}
        for i, members in enumerate(self.unit_sets):
            for x in members:
                found.setdefault(x, set()).add(i)
        return found

    def _unit_in_name(self, x: Candidate) -> Hashable:
        """The last word names what is measured, as in `living_area` and `spend_jan`."""
        if self.of(x) is Measure.MOMENT:
            return "year"  # any other moment has its unit from the step that read it
        words = [word for word in _lower_words(x) if word not in _QUALIFIERS]
        last = max(words[::-1], key=lambda word: len(word) > 1, default=None)
        return _DIMENSIONS.get(last.removesuffix("s"), last) if last else x

    def _look_alike(self, a: Candidate, b: Candidate) -> bool:
        """For neighbours in the table: written as precisely, and of one size."""
        if self.of(a) != self.of(b) or not self.is_quantity(a) or a.decimals != b.decimals:
            return False
        if self.of(a) is Measure.COUNT:
            return True
        sparse = [(x.numbers == 0).mean() > th.MOSTLY_ZERO_SHARE for x in (a, b)]
        if all(sparse) or (any(sparse) and a.decimals > 0):  # such as spending, or ingredients
            return _within(th.SPARSE_SIZE_RATIO, *(np.nanquantile(x.numbers[x.numbers != 0], 0.9) for x in (a, b)))
        alike = all(_within(th.SIZE_RATIO, *pair) for pair in zip(a.magnitude, b.magnitude, strict=True))
        return alike and (a.decimals > 0 or correlation(a, b) > th.RELATED_CORRELATION)

    def _inferred(self, x: Candidate) -> Measure:
        levels, counts = np.unique(x.numbers[~np.isnan(x.numbers)], return_counts=True)
        words = _lower_words(x) or [""]
        if len(levels) <= 2:
            return Measure.FLAG
        low, high = levels[0], levels[-1]
        if not x.is_whole:
            return Measure.SHARE if (low >= 0 and high <= 1) or _SHARE_WORDS & {*words} else Measure.AMOUNT
        if named_like_an_id(_named(x)) or words[-1] in _CODE_WORDS:
            return Measure.CODE
        if th.YEARS[0] <= low and high <= th.YEARS[1]:
            return Measure.MOMENT
        if words[-1] in _CALENDAR_WORDS and "per" not in words and low in (0, 1) and high <= th.DAYS_IN_YEAR:
            return Measure.CALENDAR
        is_run = low in (0, 1) and len(levels) > th.DENSE_SHARE * high
        thins_out = counts[len(counts) * 2 // 3 :].mean() < th.THIN_TAIL * counts.max()
        is_plural = re.search("[^siu]s$", words[-1]) is not None
        if low >= 0 and high <= th.SMALL_COUNT and (is_plural or _COUNT_WORDS & {*words} or (low == 0 and thins_out)):
            return Measure.COUNT
        is_week = len(levels) == 7 and high <= 7 and _within(th.SIZE_RATIO, counts.min(), counts.max())
        if is_run and (is_week or len(levels) == high == 12):
            return Measure.CALENDAR
        if len(levels) <= th.SCALE_LEVELS and high - low < 2 * th.SCALE_LEVELS:
            return Measure.LEVEL
        if is_run and high in th.CALENDAR_ENDS and not thins_out:
            return Measure.CALENDAR
        is_mostly_zero = low == 0 and counts[0] > th.MOSTLY_ZERO_SHARE * counts.sum()
        if not is_mostly_zero and (_repeat_like_codes(levels, counts) or self._is_unordered(x, is_run)):
            return Measure.CODE
        return Measure.SHARE if _SHARE_WORDS & {*words} else Measure.AMOUNT

    def _is_unordered(self, x: Candidate, is_run: bool) -> bool:
        """Whether the target jumps between neighbouring values, as it does between stores but not between ages."""
        as_key, within_ranges = self._null.of(x, as_key=True), self._null.copy()
        within_ranges.remove_codes(x.codes[self._null.rows] * min(x.levels // 3, th.BINS[1]) // x.levels, 1)
        left = within_ranges.of(x, as_key=True)
        share = th.JUMPING_SHARE_OF_RUN if is_run else th.JUMPING_SHARE
        return bool(left.z > th.BEYOND_DOUBT_Z and left.gain > share * as_key.gain)


def _repeat_like_codes(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Long whole numbers that recur exactly. Amounts do so only where they are round, or just under."""
    low, median, high = levels[np.searchsorted(counts.cumsum(), counts.sum() * np.array([0.1, 0.5, 0.9]))]
    pairs = counts * (counts - 1.0) / counts.sum() ** 2
    odd = (levels % 5 != 0) & (levels % 100 != 99)
    return bool(
        median >= th.CODE_DIGITS_FROM
        and pairs[odd].sum() > max(th.CODE_REPEAT_RATIO / (high - low + 1), pairs[~odd].sum())
    )


def _named(x: Candidate) -> str:
    """A number that was read from one column goes by that column's name."""
    return x.parents[0].name if len(x.parents) == 1 else x.name


def _lower_words(x: Candidate) -> list[str]:
    return [word.lower() for word in words_of(_named(x))]


def coordinates(numbers: Sequence[Candidate]) -> list[Point]:
    """Latitude and longitude: named so and otherwise alike, or neighbours with the precision and range of degrees."""
    fractional = [x for x in numbers if x.levels > th.SCALE_LEVELS and x.decimals > 0]
    size = {x: float(np.nanquantile(np.abs(x.numbers), 0.99)) for x in fractional}

    def by_place(axis: set[str], most: int) -> dict[str, Candidate]:
        word = re.compile(rf"(?<![a-z])(?:{'|'.join(axis)})(?![a-z])")
        names = {x: re.sub("(?<=[a-z])(?=[A-Z])", "_", x.name).lower() for x in fractional if size[x] <= most}
        return {word.sub("", name): x for x, name in names.items() if word.search(name)}

    latitudes, longitudes = by_place(_LATITUDE_WORDS, 90), by_place(_LONGITUDE_WORDS, 360)
    points = [(x, longitudes[place]) for place, x in latitudes.items() if place in longitudes]
    regional = [x for x in size if x.decimals >= th.DEGREE_DECIMALS and th.MIN_DEGREES < size[x] <= 180]
    regional = [x for x in regional if np.nanstd(x.numbers) < size[x] * th.REGION_SPREAD]
    for a, b in itertools.pairwise(numbers):
        if a in regional and b in regional and {a, b}.isdisjoint(itertools.chain(*points)):
            spreads = [np.nanstd(x.numbers) for x in (a, b)]
            is_one_axis = abs(np.nanmedian(a.numbers) - np.nanmedian(b.numbers)) < max(spreads)
            if _within(th.MAX_AXIS_RATIO, *spreads) and not is_one_axis and min(size[a], size[b]) <= 90:
                points.append((a, b) if size[a] <= 90 else (b, a))
    return points


def _within(ratio: float, a: float, b: float) -> bool:
    return bool(max(abs(a), abs(b)) <= ratio * min(abs(a), abs(b)))


def correlation(a: Candidate, b: Candidate) -> float:
    u, v = (np.nan_to_num(x.numbers - np.nanmean(x.numbers)) for x in (a, b))
    return float(u @ v / (np.linalg.norm(u) * np.linalg.norm(v) or 1))


def _of_one_size(numbers: list[Candidate]) -> list[Candidate]:
    """Names mislead where the sizes are far apart."""
    sizes = [np.nanmax(np.abs(x.numbers)) for x in numbers]
    return [x for x, size in zip(numbers, sizes, strict=True) if _within(th.SPARSE_SIZE_RATIO, size, np.median(sizes))]


def _grouped(numbers: Iterable[Candidate], key: Callable[[Candidate], Hashable]) -> list[list[Candidate]]:
    groups: dict[Hashable, list[Candidate]] = {}
    for x in numbers:
        groups.setdefault(key(x), []).append(x)
    return list(groups.values())


def _runs(numbers: Sequence[Candidate], alike: Callable[[Candidate, Candidate], bool]) -> list[list[Candidate]]:
    runs = [[x] for x in numbers[:1]]
    for a, b in itertools.pairwise(numbers):
        runs += [] if alike(a, b) else [[]]
        runs[-1].append(b)
    return runs


def _distinct(sets: list[list[Candidate]]) -> list[list[Candidate]]:
    """The largest first."""
    return sorted({frozenset(own): own for own in sets if len(own) > 1}.values(), key=len, reverse=True)
