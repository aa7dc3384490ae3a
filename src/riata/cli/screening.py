"""Which of the columns on offer are fit to be features."""

from collections import defaultdict
from collections.abc import Collection

import polars as pl

from riata.cli.sheet import Sheet
from riata.tables.levels import FEW_LEVELS
from riata.tables.names import list_names
from riata.tables.suspects import suspects

MOST_NAMED = 50  # A reviewer must be able to see what was left out.
_NOTICES = {
    "identifier": "Left out text that hardly ever repeats, like an identifier: {}. "
    "--categorical keeps it.",
    "date": "Left out dates: {}. For rows in time order, use --time.",
    "integer date": "Left out whole numbers that look like dates: {}. --numeric keeps them.",
    "shared identifier": "Used as features, although they look like identifiers that rows share: "
    "{}. --group holds such rows out together, for honest scores, and --drop leaves them out.",
    "integer identifier": "Used as numbers, although they look like identifiers or row numbers: "
    "{}. --drop leaves them out.",
}


def screen(
    sheet: Sheet, offered: list[str], vouched: Collection[str], notices: list[str]
) -> list[str]:
    """Those that are neither identifiers nor dates. The user has `vouched` for some."""
    types, by_kind = sheet.frame.schema, defaultdict[str, list[str]](list)
    doubtful = [
        name
        for name in offered
        if name in types and name not in vouched and _may_mislead(types[name])
    ]
    for name, (kind, reason) in suspects(sheet.frame[doubtful]).items() if doubtful else ():
        if kind == "stray":
            raise ValueError(
                f"Column {name!r} {reason}. Correct it, or use --categorical or --drop."
            )
        by_kind[kind].append(name)
    said = [
        text.format(list_names(by_kind[kind], MOST_NAMED))
        for kind, text in _NOTICES.items()
        if by_kind[kind]
    ]
    left_out = {*by_kind["identifier"], *by_kind["date"], *by_kind["integer date"]}
    if not (features := [name for name in offered if name not in left_out]):
        raise ValueError(" ".join(["No column is left to predict from.", *said]))
    notices += said
    return features


def _may_mislead(dtype: pl.DataType) -> bool:
    """Many rows take time to examine, and these types need no examining."""
    if isinstance(dtype, pl.Enum):
        return len(dtype.categories) > FEW_LEVELS
    return not (dtype.is_float() or dtype == pl.Boolean)
