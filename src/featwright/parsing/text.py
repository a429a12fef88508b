"""Text that reads the same but differs in letter case, spaces or Unicode form, and the words for true and false."""

from __future__ import annotations

import re
import unicodedata

import polars as pl

SPACES = " \t\r\n\u00a0"
FEW_WORDS = 500  # up to here Python is done before Polars has handed the work to its threads
TRUTH_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}

SPECIAL_SPACE = "[\u00a0\u2000-\u200a\u202f\u3000]"  # no-break, typographic and ideographic
COMBINING = "[\u0300-\u036f\u1160-\u11ff\u3099\u309a]"  # accents, Hangul letters and kana marks that NFC composes
_SPECIAL_SPACE, _COMBINING = re.compile(SPECIAL_SPACE), re.compile(COMBINING)


def folded_word(word: str) -> str:
    """In lower case, without the spaces around it."""
    return word.strip(SPACES).lower()


def folded_column(text: pl.Series) -> pl.Series:
    """`folded_word` of each value."""
    if len(text) <= FEW_WORDS:
        return pl.Series([word and folded_word(word) for word in text.to_list()], dtype=pl.String)
    return text.str.strip_chars(SPACES).str.to_lowercase()


def lookalikes(word: str) -> list[str]:
    """The word with its accents composed or decomposed, and with plain or no-break spaces."""
    forms = (unicodedata.normalize(form, word).replace("\u00a0", " ") for form in ("NFC", "NFD"))
    return [form.replace(" ", space) for form in forms for space in " \u00a0"]


def normalized_word(word: str, plain_spaces: bool, composed: bool) -> str:
    """With plain spaces in place of special ones, and with accents composed, each if asked for."""
    word = _SPECIAL_SPACE.sub(" ", word) if plain_spaces else word
    return unicodedata.normalize("NFC", word) if composed and _COMBINING.search(word) else word


def normalized_column(text: pl.Series, plain_spaces: bool, composed: bool) -> pl.Series:
    """`normalized_word` of each value."""
    if text.str.len_chars().equals(text.str.len_bytes()):  # all is ASCII, which this tells sooner than a pattern
        return text
    if plain_spaces:
        text = text.str.replace_all(SPECIAL_SPACE, " ")
    if composed and (decomposed := text.str.contains(COMBINING)).any():
        text = text.str.normalize("NFC").zip_with(decomposed, text)
    return text
