"""Delimited text that Polars can split, with the same result as the far slower csv module."""

import numpy as np
import polars as pl

from riata.tables.files.layout import Block


def split_regular(
    text: str, separator: str, width: int, line: int, floats: set[int]
) -> Block | None:
    """Split text in which every row is full and plainly quoted, or return None."""
    data = text.encode() if text.endswith("\n") else f"{text}\n".encode()
    if separator == " " and b'"' not in data:
        data = b"\n".join(b" ".join(it.split()) for it in data.split(b"\n"))
    elif separator == " " and any(it in b"\n" + data for it in (b"\t", b"  ", b"\n ", b" \n")):
        return None
    if b'"' in data and f'{separator} "'.encode() in data:
        return None
    if (found := _row_ends(data, separator)) is None:
        return None
    ends, starts = found
    # One more field in each row shows those that are short, which Polars would pad unseen.
    marked = ends.replace(b"\r", f"{separator}0\n".encode())
    schema = {str(j): pl.Float64 if j in floats else pl.String for j in range(width + 1)}
    try:
        cells = pl.read_csv(marked, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if cells.height != len(starts) or cells.drop_in_place(str(width)).has_nulls():
        return None
    return Block(line + starts, cells)


def _row_ends(data: bytes, separator: str) -> tuple[bytes, np.ndarray] | None:
    """The text with a carriage return to end each row, and how many lines come before each row.

    None if a quote spans lines and any is out of place, since readers disagree about such text.
    """
    characters = np.frombuffer(data, np.uint8).copy()
    breaks = np.flatnonzero(characters == ord("\n"))
    quotes = np.flatnonzero(characters == ord('"')) if b'"' in data else breaks[:0]
    ends = np.flatnonzero(quotes.searchsorted(breaks) % 2 == 0)
    if len(ends) < len(breaks):
        outside = characters[np.append(quotes[::2] - 1, quotes[1::2] + 1)]
        if len(quotes) % 2 or not np.isin(outside, list(f'{separator}\n"'.encode())).all():
            return None
    characters[breaks[ends]] = ord("\r")
    return characters.tobytes(), np.append(0, ends[:-1] + 1)
