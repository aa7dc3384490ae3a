"""The values of flags, from the text that was typed."""

import csv
import math
from argparse import ArgumentTypeError
from collections.abc import Callable


def items(text: str) -> list[str]:
    """A list is a line of CSV, so quotes protect a comma.

    >>> items('a, b,"c, d"')
    ['a', 'b', 'c, d']
    """
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [cell for cell in cells if cell.strip()]


def whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) < 2**63):
            raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return parse


def amount(text: str) -> float:
    if not 0 <= (value := _number(text)) < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a finite number of at least 0")
    return value


def positive(text: str) -> float:
    if not 0 < (value := _number(text)) < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a positive number")
    return value


def numbers(text: str) -> list[float]:
    return [amount(item) for item in text.split(",")]


def grid(text: str) -> int | list[float]:
    return int(text) if text.isdecimal() else numbers(text)


def share(text: str) -> float:
    value = _number(text[:-1]) / 100 if text.endswith("%") else _number(text)
    if not 0 < value < 1:
        raise ArgumentTypeError(f"{text!r} is not a share between 0 and 1, such as 0.2 or 20%")
    return value


def factor(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"{text!r} is not COLUMN=FACTOR, such as age=0.5")
    return name, _number(value)


def bounds(text: str) -> tuple[str, tuple[float, float]]:
    """A column, or "" for all, and its limits.

    >>> bounds("price=:0"), bounds("0:")
    (('price', (-inf, 0.0)), ('', (0.0, inf)))
    """
    name, _, limits = text.rpartition("=")
    low, colon, high = limits.partition(":")
    if not colon:
        raise ArgumentTypeError(f"{text!r} is not [COLUMN=]LOW:HIGH, such as 0: or price=-2:0")
    return name, (_number(low or "-inf"), _number(high or "inf"))


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise ArgumentTypeError(f"{text!r} is not a number")
    return value
