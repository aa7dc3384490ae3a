"""Columns that would make a senseless model if they were taken as they stand."""

import re
from typing import Any, Literal, NamedTuple

import numpy as np

from riata.tables.frames import Frame
from riata.tables.levels import Levels

FEW_LEVELS = 10  # So few do no harm as categories, whatever they are.
_LEAST_IDENTIFIERS = 20

_AMOUNT = re.compile(r"\s*[-+(]?[$€£¥]?\s?[-+]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s?[%€)]?\s*")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\s*((1[6-9]|20)\d\d([-/.]\d\d?[-/.]\d\d?|[-/](0[1-9]|1[0-2])|[- ]?Q[1-4])"
    rf"|\d\d?([-/]\d\d?[-/](\d\d)?|\.\d\d?\.\d\d|[- ]{_MONTH}[- ](\d\d)?)\d\d"
    rf"|{_MONTH}\.? (\d\d?,? )?\d{{4}})([T ]\d\d?:.*)?\s*",
    re.IGNORECASE,
)
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number|index))$|(ID|[a-z]Id)$")


class Suspect(NamedTuple):
    kind: Literal["identifier", "date", "stray", "integer identifier", "code"]
    reason: str  # follows the column's name in a sentence


DATES = Suspect("date", "holds dates or times")


def suspects(table: Any) -> dict[str, Suspect]:
    """The columns of a data frame that look like something other than a predictor.

    "identifier" is text that hardly ever repeats; "date" is dates or times, typed or as text;
    "stray" is numbers stored as text, usually for a word among them; "integer identifier" is row
    numbers and their like; "code" is digits with zeros in front.

    >>> import polars as pl
    >>> suspects(pl.DataFrame({"id": range(30), "zip": ["01234", "90210"] * 15}))["zip"].kind
    'code'
    """
    frame = Frame.of(table)
    if frame is None:
        raise TypeError(f"expected a data frame, not {type(table).__name__}")
    found = {}
    for at, (name, kind) in enumerate(zip(frame.names, frame.kinds, strict=True)):
        if kind == "date":
            found[name] = DATES
        elif kind not in ("float", "decimal"):
            suspect = _of_integers(frame, at) if kind == "integer" else of_levels(frame.levels(at))
            if suspect:
                found[name] = suspect
    return found


def of_levels(levels: Levels) -> Suspect | None:
    counts = levels.counts()[:-1]
    words = [str(word) for word, count in zip(levels.words, counts, strict=False) if count]
    many = len(words) > FEW_LEVELS
    sample = words[:: 1 + len(words) // 100]
    if many and 2 * sum(bool(_DATE.fullmatch(word)) for word in sample) > len(sample):
        return DATES
    others = [word for word in words if not _AMOUNT.fullmatch(word)]
    amounts = set(words).difference(others)
    is_whole = all(word.isdigit() for word in amounts)
    padded = min((word for word in amounts if word[0] == "0" and len(word) > 1), default=None)
    is_code = is_whole and padded is not None
    if len(amounts) > max(FEW_LEVELS, len(others)) and not is_code:
        if others:
            row = (levels.codes == levels.words.index(others[0])).argmax()
            return Suspect("stray", f"holds numbers, but has {others[0][:60]!r} in row {row}")
        if not is_whole:
            return Suspect("stray", "holds numbers that are stored as text")
    if len(words) >= max(_LEAST_IDENTIFIERS, 0.9 * counts.sum()):
        reason = f"has {len(words):,} different values in {counts.sum():,} rows, like an identifier"
        return Suspect("identifier", reason)
    if is_code and len(amounts) > len(others):
        return Suspect("code", f"holds codes with zeros in front, such as {padded!r}")
    return None


def _of_integers(frame: Frame, position: int) -> Suspect | None:
    column = np.asarray(frame.column(position))
    for part in (column[:1000], column):  # The first few usually settle it.
        values = np.sort(part[part == part])
        if len(values) < _LEAST_IDENTIFIERS or (values[1:] == values[:-1]).any():
            return None
    is_serial = int(values[-1]) - int(values[0]) < 2 * len(values)
    if is_serial or _IDENTIFIER_NAME.search(frame.names[position]):
        return Suspect("integer identifier", "has another whole number in every row")
    return None
