"""The levels of a categorical column, as text, so that no library's types need be kept."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Ints

FEW_LEVELS = 10  # So few do no harm as categories, whatever they are.
MONTH_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")

Tally = dict[str | None, int]  # the rows of each word that occurs, in the words' order


class Levels(NamedTuple):
    words: list[str | None]  # distinct and in order, ending with None for the missing level
    codes: Ints  # each row's index among them

    @classmethod
    def of(cls, values: list[Any], codes: Ints) -> "Levels":
        """From values of any type, and indices into them in which -1 is a gap."""
        spelled = [None if is_missing(value) else spell(value) for value in values]
        words = [*sorted({word for word in spelled if word is not None}, key=_order), None]
        index = {word: at for at, word in enumerate(words)}
        renumbered = [index[word] for word in [*spelled, None]]
        return cls(words, np.array(renumbered, np.min_scalar_type(len(words))).take(codes))

    def counts(self, rows: Ints | slice = slice(None)) -> Ints:
        return np.bincount(self.codes[rows], minlength=len(self.words))

    def tally(self, rows: Ints | slice = slice(None)) -> Tally:
        counted = zip(self.words, self.counts(rows).tolist(), strict=True)
        return {word: count for word, count in counted if count}


def is_missing(value: Any) -> bool:
    if type(value) is str:
        return False
    # NaN differs from itself, and pandas' NA gives no plain answer.
    return value is None or not isinstance(value == value, bool | np.bool_) or value != value


def spell(value: Any) -> str:
    """A whole number is spelled alike as an integer and as a float, which a gap turns it into."""
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if is_whole else value)


def meaning(word: str) -> Decimal | str:
    """What the spellings of one level share: "7", "007" and "7.0"; or "true", "True" and "1"."""
    word = " ".join(unicodedata.normalize("NFC", word).split())
    if _NUMBER.fullmatch(word):
        return Decimal(word)
    return {"false": Decimal(0), "true": Decimal(1)}.get(word.lower(), word)


@lru_cache(256)  # The columns of a wide table mostly share their levels.
def _order(word: str) -> tuple[bool, Decimal | str, str]:
    meant = meaning(word)
    return isinstance(meant, str), meant, word


def match(words: Iterable[str | None], known: Sequence[str | None]) -> Ints:
    """The index of each word among the known ones, or of the only one that means it, or else -1."""
    exact = {level: at for at, level in enumerate(known)}
    found = {word: exact.get(word, -1) for word in words}
    if unmatched := [word for word, at in found.items() if at < 0 and word is not None]:
        meanings = [None if level is None else meaning(level) for level in known]
        times = Counter(meanings)
        loose = {meant: at for at, meant in enumerate(meanings) if times[meant] == 1}
        found.update((word, loose.get(meaning(word), -1)) for word in unmatched)
    return np.array(list(found.values()))
