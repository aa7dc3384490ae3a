"""From blocks of text cells to columns, holding only one block of text at a time.

Each block's columns are laid end to end and converted at once, so that a wide table costs about
as much as a tall one. Plain numbers become floats. Any other column is kept as codes into its
distinct words, which `columns` reads afterwards.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from riata.tables.files.columns import MISSING, assemble, number_column
from riata.tables.files.layout import Block, Row, count_footer
from riata.tables.files.numbers import LARGEST_EXACT, find_decimal
from riata.tables.files.table import Request, Table


def read_grid(
    header: Row,
    head: Sequence[Row],
    blocks: Callable[[], Iterator[Block]],
    request: Request,
    row_word: str,
    usual_decimal: str | None,
) -> Table:
    """The table under `header`, whose first rows are `head`. `blocks` may be called twice."""
    names = request.distinct(header.cells)
    request = request.spelled_as(names)
    sample = pl.Series([cell for row in head for cell in row.cells], dtype=pl.String)
    decimal = request.decimal or find_decimal(sample) or usual_decimal

    keep = request.kept(names)
    as_text = set(request.text_columns)
    pieces: dict[int, list[pl.Series]] = {j: [] for j in keep}
    numeric = [j for j in keep if names[j] not in as_text]
    late: list[int] = []  # Columns that stopped being plain numbers after the first block.
    lines: list[np.ndarray] = []
    skipped: list[int] = []
    for block in _data(blocks(), request, skipped):
        columns = block.cells.get_columns()
        values, plain = _plain_numbers([columns[j] for j in numeric], decimal, request)
        if lines:
            late += [j for j, ok in zip(numeric, plain, strict=True) if not ok]
        for j, row, ok in zip(numeric, values, plain, strict=True):
            if ok:
                pieces[j].append(pl.Series(row.copy()))
        numeric = [j for j, ok in zip(numeric, plain, strict=True) if ok]
        for j in pieces.keys() - {*numeric, *late}:
            pieces[j].append(columns[j].cast(pl.Categorical))
        lines.append(block.lines)
    if late:
        pieces.update({j: [] for j in late})
        for block in _data(blocks(), request, []):
            for j in late:
                pieces[j].append(block.cells.to_series(j).cast(pl.Categorical))
    if not lines:
        raise ValueError("It has column names but no rows.")
    if skipped:
        request.notices.append(
            f"Skipped the totals or notes from {row_word} {skipped[0]} on. --footer 0 keeps them."
        )

    found = {}
    for j in keep:
        column = pl.concat(pieces.pop(j), rechunk=True)
        is_text = column.dtype == pl.Categorical
        found[names[j]] = column if is_text else number_column(names[j], column.to_numpy())
    if header.line:
        _drop_unnamed(found, header, names, request)
    return assemble(found, np.concatenate(lines), request, row_word, decimal)


def _data(blocks: Iterator[Block], request: Request, skipped: list[int]) -> Iterator[Block]:
    """The blocks without empty rows and the footer, whose lines are added to `skipped`."""
    held: Block | None = None
    for block in map(_without_empty_rows, blocks):
        if held is None:
            held = block
        elif len(block.lines) < max(len(held.lines) // 2, request.footer or 0):
            # The short block at the end joins the one before, lest the footer lie across both.
            held = Block(np.append(held.lines, block.lines), held.cells.vstack(block.cells))
        else:
            if len(held.lines):
                yield held
            held = block
    if held is not None:
        end = max(len(held.lines) - count_footer(held, request), 0)
        skipped += held.lines[end:].tolist()
        if end:
            yield Block(held.lines[:end], held.cells.head(end))


def _without_empty_rows(block: Block) -> Block:
    empty = np.ones(len(block.lines), dtype=bool)
    for column in block.cells:
        empty &= (column.str.strip_chars() == "").fill_null(True).to_numpy()
        if not empty.any():
            return block
    return Block(block.lines[~empty], block.cells.filter(~empty))


def _plain_numbers(
    columns: list[pl.Series], decimal: str | None, request: Request
) -> tuple[np.ndarray, np.ndarray]:
    """The columns as the rows of an array, and which of them hold only plain numbers and gaps."""
    if not columns:
        return np.empty((0, 0)), np.empty(0, dtype=bool)
    shape = len(columns), len(columns[0])
    cells = spelled = pl.concat(columns, rechunk=False)
    if decimal != ".":
        # A point may group thousands here, so it must not pass for plain.
        spelled = spelled.str.replace(".", "?", literal=True)
    if decimal == ",":
        spelled = spelled.str.replace(",", ".", literal=True)
    values = spelled.cast(pl.Float64, strict=False).to_numpy().reshape(shape)

    odd = ~np.isfinite(values) & cells.is_not_null().to_numpy().reshape(shape)
    if odd.any():
        odd[odd] = ~cells.filter(odd.ravel()).is_in(MISSING).to_numpy()
    plain = ~odd.any(axis=1)
    if request.missing_values:
        plain &= ~cells.is_in(list(request.missing_values)).fill_null(False).to_numpy().reshape(
            shape
        ).any(axis=1)

    # Whole numbers may be codes, whose leading zeros or last digits a float would lose.
    whole = np.flatnonzero(plain & ~(np.floor(values) < values).any(axis=1))
    if len(whole):
        digits = pl.concat([columns[j] for j in whole], rechunk=False)
        padded = ((digits >= "00") & (digits < "0:")).fill_null(False).to_numpy()
        code = padded.reshape(len(whole), -1) | (np.abs(values[whole]) >= LARGEST_EXACT)
        plain[whole] = ~code.any(axis=1)
    return values, plain


def _drop_unnamed(
    columns: dict[str, pl.Series], header: Row, names: list[str], request: Request
) -> None:
    """Leave out columns with no name: margins, remarks, and the row labels of pandas and R."""
    named = set(request.named)
    for name, cell in zip(names, header.cells, strict=True):
        if not cell.strip() and name in columns and name not in named:
            column = columns.pop(name)
            if column.null_count() < len(column):
                request.notices.append(f"Left out {name}, which has no name in the header.")
