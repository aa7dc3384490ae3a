"""Write a frame as CSV in which text stays text, in a spreadsheet and at a terminal."""

import sys

import polars as pl

from riata.display.text import printable
from riata.tables.atomic import write_atomically

# A spreadsheet takes these for formulas, unless they are a plain number or a lone sign.
_FORMULA = r"^(?:[\t\r]|\s*[-=+@][\s\S])"
_NUMBER = r"^[-+]\d*\.?\d+(?:[eE][-+]?\d+)?$"


def write_csv(columns: list[pl.Series], path: str | None) -> None:
    """To a file, or to standard output for None."""
    is_shown, safe, taken = path is None, [], set()
    for column in reversed(columns):  # If a copied column has a prediction's name, it gives way.
        name = _as_text(pl.Series([column.name]), is_shown)[0]
        while name in taken:
            name += "_copy"
        taken.add(name)
        is_text = column.dtype in (pl.String, pl.Enum)
        safe.append((_as_text(column.cast(pl.String), is_shown) if is_text else column).alias(name))
    # A lone gap is quoted, or its row would be a blank line, which readers skip.
    text = pl.DataFrame(safe[::-1]).write_csv(
        datetime_format="%Y-%m-%d %H:%M:%S%.f", null_value='""' if len(safe) == 1 else ""
    )
    if path is None:
        sys.stdout.write(text)
    else:
        write_atomically(path, text)


def _as_text(words: pl.Series, is_shown: bool) -> pl.Series:
    if is_shown and len(odd := words.filter(words.str.contains(r"\p{C}")).unique()):
        words = words.replace(odd, [printable(word) for word in odd])
    is_formula = words.str.contains(_FORMULA) & ~words.str.contains(_NUMBER)
    return ("'" + words).zip_with(is_formula.fill_null(False), words)
