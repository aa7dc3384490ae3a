"""Flags that take a list of names."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from riata.cli.values import items

Result = TypeVar("Result")
Split = Callable[[Sequence[str]], list[str]]


def split(typed: Sequence[str]) -> list[str]:
    """The items of a flag that takes a list and may be repeated."""
    return list(dict.fromkeys(item for text in typed for item in items(text)))


def sparing_commas(path: str, read: Callable[[Split], Result]) -> Result:
    """Call `read`, and where a list names no columns, try it as one name, such as "Price, USD"."""
    seen: set[str] = set()
    whole: set[str] = set()

    def names(typed: Sequence[str]) -> list[str]:
        seen.update(typed)
        parts = ([text] if text in whole else items(text) for text in typed)
        return list(dict.fromkeys(name for part in parts for name in part))

    errors = []
    while True:
        try:
            return read(names)
        except ValueError as error:
            errors.append(error)
            blamed = {
                text
                for text in seen - whole
                if "," in text and any(f"no column {it!r}" in str(error) for it in items(text))
            }
            if path == "-" or not blamed:
                is_typo = any(f"no column {text!r}" in str(error) for text in whole)
                raise errors[-1 - is_typo] from None
            whole |= blamed
