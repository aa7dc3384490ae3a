"""Columns that would make a senseless model if they were taken as they stand."""

import re
from typing import Any, Literal, NamedTuple

import numpy as np

from riata.tables.frames import Frame
from riata.tables.levels import FEW_LEVELS, MONTH_NAMES, Levels

_LEAST_IDENTIFIERS = 20
_MANY_LEVELS, _FEW_ROWS_A_LEVEL = 100, 10
_SERIAL_DAYS = 18_264, 54_789  # 1950 to 2050, as a spreadsheet counts days

_AMOUNT = re.compile(r"\s*[-+(]?[$€£¥]?\s?[-+]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s?[%€)]?\s*")
_MONTH = f"({MONTH_NAMES})[a-z]*"
_DATE = re.compile(
    rf"\s*((1[6-9]|20)\d\d([-/.]\d\d?[-/.]\d\d?|[-/](0[1-9]|1[0-2])|[- ]?Q[1-4])"
    rf"|\d\d?([-/]\d\d?[-/](\d\d)?|\.\d\d?\.\d\d|[- ]{_MONTH}[- ](\d\d)?)\d\d"
    rf"|{_MONTH}\.? (\d\d?,? )?\d{{4}})([T ]\d\d?:.*)?\s*",
    re.IGNORECASE,
)
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number|index))$|(ID|[a-z]Id)$")
_PLAINLY_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[Dd]$")
_DATE_NAME = re.compile(r"(?i:(^|[\W_])date([\W_]|$))|[a-z]Date$")


class Suspect(NamedTuple):
    kind: Literal[
        "identifier", "date", "stray", "integer identifier", "integer date", "shared identifier"
    ]
    reason: str  # follows the column's name in a sentence


DATES = Suspect("date", "holds dates or times")
_SHARED = Suspect("shared identifier", "looks like an identifier that some rows share")


def suspects(table: Any) -> dict[str, Suspect]:
    """The columns of a data frame that look like something other than a predictor.

    "identifier" is text that hardly ever repeats; "date" is dates or times, typed or as text;
    "stray" is numbers stored as text, usually for a word among them; "integer identifier" is row
    numbers and their like; "integer date" is 20240131, or a spreadsheet's count of days; "shared
    identifier" names something that has a few rows, such as a patient.

    >>> import polars as pl
    >>> suspects(pl.DataFrame({"id": range(30), "zip": ["01234", "90210"] * 15}))
    {'id': Suspect(kind='integer identifier', reason='has another whole number in every row')}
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
    is_code = is_whole and any(word[0] == "0" and len(word) > 1 for word in amounts)
    if len(amounts) > max(FEW_LEVELS, len(others)) and not is_code:
        if others:
            row = (levels.codes == levels.words.index(others[0])).argmax()
            return Suspect("stray", f"holds numbers, but has {others[0][:60]!r} in row {row}")
        if not is_whole:
            return Suspect("stray", "holds numbers that are stored as text")
    if len(words) >= max(_LEAST_IDENTIFIERS, 0.9 * counts.sum()):
        reason = f"has {len(words):,} different values in {counts.sum():,} rows, like an identifier"
        return Suspect("identifier", reason)
    if len(words) > max(_MANY_LEVELS, counts.sum() / _FEW_ROWS_A_LEVEL):
        return _SHARED
    return None


def _of_integers(frame: Frame, position: int) -> Suspect | None:
    column, name = np.asarray(frame.column(position)), frame.names[position]
    parts = [column[:1000], column]  # The first few usually settle it.
    if all(_are_dates(part[part == part], name) for part in parts):
        return Suspect("integer date", "holds dates, written as whole numbers")
    for part in parts:
        values = np.sort(part[part == part])
        if len(values) < _LEAST_IDENTIFIERS or (values[1:] == values[:-1]).any():
            is_named = _PLAINLY_IDENTIFIER_NAME.search(name)
            return _SHARED if is_named and len(np.unique(column)) > FEW_LEVELS else None
    is_serial = int(values[-1]) - int(values[0]) < 2 * len(values)
    if is_serial or _IDENTIFIER_NAME.search(name):
        return Suspect("integer identifier", "has another whole number in every row")
    return None


def _are_dates(values: np.ndarray, name: str) -> bool:
    if len(values) < _LEAST_IDENTIFIERS:
        return False
    low, high = values.min(), values.max()
    if _SERIAL_DAYS[0] <= low and high < _SERIAL_DAYS[1]:  # These could be prices too.
        return bool(_DATE_NAME.search(name))
    if not (low > 1900_00_00 and high < 2100_00_00):
        return False
    month, day = values // 100 % 100, values % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
