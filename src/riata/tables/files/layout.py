"""Where the data lies among the rows of a sheet or text file: below titles, above totals."""

import math
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from riata.tables.files.table import Request
from riata.tables.names import fold_name

HEAD_ROWS = 100
NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
TOTAL = re.compile(
    r"((grand|overall) )?(total[set]?|totaal|sum|summe|suma|gesamt|insgesamt|average|mean)"
    r"( général| result)?:?"
)
SOURCE = re.compile(r"(sources?|notes?|quelle|fuente) ?:")
MARKED = re.compile("[*#(©`\x1a]")
SENTENCE = re.compile(r": |[^\W\d]+\W+\w+\W+[^\W\d]+")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


class Block(NamedTuple):
    """Consecutive rows, as columns of text or floats in which an empty cell is null."""

    lines: np.ndarray
    cells: pl.DataFrame

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> "Block":
        flat = [cell for row in rows for cell in (row.cells + [""] * width)[:width]]
        cells = pl.Series(flat, dtype=pl.String).replace("", None)
        columns = {str(j): cells.gather_every(width, j) for j in range(width)}
        return cls(np.array([row.line for row in rows], dtype=np.int64), pl.DataFrame(columns))


def find_header(head: Sequence[Row], request: Request, row_word: str) -> Row:
    """The row of column names among a file's first rows that are not empty."""
    if not head:
        raise ValueError("It is empty.")
    if request.header == 0:
        return Row(0, [""] * max(len(row.cells) for row in head))
    if request.header:
        for row in head:
            if row.line == request.header:
                return row
        raise ValueError(f"--header is {request.header}, but that {row_word} holds no names.")

    typical = statistics.median_high(len(row.filled) for row in head)
    candidates = [row for row in head if 2 * len(row.filled) > typical]
    named = {fold_name(name) for name in request.named}
    header = next((row for row in candidates if named & {*map(fold_name, row.cells)}), None)
    if header is None:
        header = _header_by_shape(candidates, row_word)
    if header is not head[0]:
        request.notices.append(
            f"Took the column names from {row_word} {header.line} and skipped what is above it."
        )
    return header


def _header_by_shape(rows: Sequence[Row], row_word: str) -> Row:
    """The first row, unless fuller rows of words follow it, as names follow a title."""
    header, *below = rows
    for row in below:
        unnamed_index = not header.cells[0].strip()
        if len(row.filled) <= len(header.filled) + unnamed_index or _numbers_in(row):
            break
        header = row
    numbers = _numbers_in(header)
    years_or_positions = len(numbers) > 2 and all(number.isdigit() for number in numbers)
    if years_or_positions and len(set(np.diff([int(number) for number in numbers]))) == 1:
        return header
    if 2 * len(numbers) >= len(header.filled):
        raise ValueError(
            f"{row_word.capitalize()} {header.line} holds numbers such as {numbers[0]!r} where the "
            f"column names should be. Pass --header with the {row_word} of the names, "
            "or --header 0 if there are none."
        )
    return header


def _numbers_in(row: Row) -> list[str]:
    return [cell.strip() for cell in row.cells if NUMBER.fullmatch(cell)]


def count_footer(last: Block, names: Sequence[str], request: Request) -> int:
    """How many rows at the end of a file are totals or notes, not data."""
    if request.footer is not None:
        return request.footer
    count, is_excerpt = 0, request.only_wanted or request.every_row
    for i in range(len(last.lines) - 1, 0, -1):
        cells = ["" if cell is None else fold_name(str(cell)) for cell in last.cells.row(i)]
        j, label = next(((j, cell) for j, cell in enumerate(cells) if cell), (0, ""))
        if TOTAL.fullmatch(label):
            # A label that is used further up is a level of its column.
            above = last.cells.to_series(j).head(i).str.strip_chars().str.to_lowercase()
            # Among a few rows to predict, a rating such as "Average" may well occur only once.
            may_be_level = is_excerpt and label in ("average", "mean")
            is_footer = not (may_be_level or (above == label).any())
        else:
            alone = len(cells) > 1 and not any(cells[1:])
            set_apart = last.lines[i] > last.lines[i - 1] + 1 and not re.match(r"[-\d]", label)
            may_be_value = request.every_row and names[j] not in request.number_columns
            prose = len(cells) > 2 and (set_apart or (SENTENCE.search(label) and not may_be_value))
            is_footer = bool(SOURCE.match(cells[0]) or (alone and (prose or MARKED.match(label))))
        if not is_footer:
            break
        count += 1
    return count


def ends_with_sums(frame: pl.DataFrame) -> bool:
    """Whether the last row, whatever its label, is mostly the sums of the columns above it."""
    if frame.height < 4 or not frame.width:
        return False
    last = frame.row(-1)
    numbers = [j for j, value in enumerate(last) if type(value) in (int, float)]

    def is_sum(j: int) -> bool:
        above = frame.to_series(j).head(-1).cast(pl.Float64)
        return math.isclose(above.sum(), last[j], rel_tol=1e-6) and (above != 0).sum() > 2

    sums = sum(map(is_sum, numbers[:20]))
    return 2 * sums > len(numbers[:20]) and (sums > 1 or None in last)
