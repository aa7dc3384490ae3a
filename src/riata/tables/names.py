"""Match the column names that people type to those that a table has."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence


def fold_name(name: str) -> str:
    """The name without the differences that people overlook: case, padding, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def list_names(names: Sequence[str], most: int = 6) -> str:
    """Quote the first few names for a message, and count the rest."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def resolve_name(name: str, names: Iterable[str], *, kind: str = "column") -> str:
    """The one of `names` that `name` means: itself, or its only match but for case and padding.

    Otherwise raise a ValueError that suggests the nearest names.

    >>> resolve_name(" saleprice", ["Lot Area", "SalePrice"])
    'SalePrice'
    """
    return resolve_names([name], names, kind=kind)[0]


def resolve_names(
    wanted: Iterable[str], names: Iterable[str], *, kind: str = "column"
) -> list[str]:
    """`resolve_name` for each of `wanted`, with one pass over `names`."""
    spellings = defaultdict(list)
    for name in dict.fromkeys(names):
        spellings[fold_name(name)].append(name)

    def resolve(name: str) -> str:
        matches = spellings.get(fold_name(name), [])
        if name in matches:
            return name
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"{name!r} could be any of {list_names(matches)}. Type it exactly.")
        near = difflib.get_close_matches(fold_name(name), spellings)
        if near:
            hint = f"Did you mean {' or '.join(repr(spellings[key][0]) for key in near)}?"
        else:
            hint = f"The {kind}s are {list_names([group[0] for group in spellings.values()], 12)}."
        raise ValueError(f"There is no {kind} {name!r}. {hint}")

    return [resolve(name) for name in wanted]
