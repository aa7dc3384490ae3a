"""Words, numbers and tables as plain text."""

import math
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

LONGEST_NAME = 40  # in a table
# Invisible, but Persian, Indic scripts and emoji are spelt with them.
_JOINERS = "\u200c\u200d"


class Summary(str):
    """Text that a prompt or a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def escape(character: str) -> str:
    return character.encode("unicode_escape").decode()


def printable(value: Any, most: int | None = None) -> str:
    """A user's text on one line, with what would act on a terminal or reorder a page spelt out.

    Text over `most` characters loses its middle, since names tend to differ at their ends.

    >>> printable("a\\tb"), printable("abcdefghij", 7)
    ('a\\\\tb', 'abc…hij')
    """
    text = str(value)
    if not text.isprintable():
        text = "".join(c if _is_harmless(c) else escape(c) for c in text)
    if most is not None and len(text) > most:
        text = f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"
    return text


def _is_harmless(character: str) -> bool:
    is_space = unicodedata.category(character) == "Zs"
    return character.isprintable() or is_space or character in _JOINERS


def number(value: float, digits: int = 4) -> str:
    """To some significant digits, but with the whole part written out below a trillion.

    >>> number(0.123456), number(1234567.8), number(-0.0)
    ('0.1235', '1,234,568', '0')
    """
    if math.isnan(value):
        return "n/a"
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e12
    return f"{value:,.0f}" if is_whole else f"{value + 0.0:,.{digits}g}"


def count(how_many: int, noun: str, plural: str | None = None) -> str:
    return f"{how_many:,} {noun if how_many == 1 else plural or noun + 's'}"


def wrapped(paragraph: str) -> str:
    return textwrap.fill(paragraph, 88, break_long_words=False, break_on_hyphens=False)


def table(rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> str:
    """Aligned columns: to the left for those at the positions `left`, otherwise to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - _width(cell))
        return cell + padding if position in left else padding + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows)


def _width(text: str) -> int:
    """In a terminal's cells."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.category(c) in ("Mn", "Cf") for c in text)
