"""From blocks of text cells to columns, holding only one block of text at a time.

Each block's columns are laid end to end and converted at once, so that a wide table costs about
as much as a tall one. Plain numbers become floats. Any other column is kept as codes into its
distinct words, which `columns` reads afterwards.
"""

import re
from array import array
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl

from riata.tables.files.columns import MISSING, MISSING_NUMBER, assemble, number_column
from riata.tables.files.layout import NUMBER, Block, Row, count_footer, ends_with_sums
from riata.tables.files.numbers import LARGEST_EXACT, find_decimal
from riata.tables.files.table import Request, Table
from riata.tables.names import list_names

FLOAT = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def read_grid(
    header: Row,
    head: Sequence[Row],
    blocks: Callable[[set[int]], Iterator[Block]],
    request: Request,
    row_word: str,
    usual_decimal: str | None,
) -> Table:
    """The table under `header`, whose first rows are `head`.

    `blocks` gives the rows, and may be called twice. It is told which columns it may give as
    Float64, if it can do so faster than as text.
    """
    names = request.distinct(header.cells)
    request = request.spelled_as(names)
    sample = pl.Series([cell for row in head for cell in row.cells], dtype=pl.String)
    decimal = request.decimal or find_decimal(sample) or usual_decimal

    keep = request.kept(names)
    if request.only_wanted:
        _refuse_units(head, keep, request, row_word)
    as_text = set(request.text_columns)
    # An array grows in place, where joining pieces would need the memory twice.
    numbers = {j: array("d") for j in keep if names[j] not in as_text}
    words: dict[int, list[pl.Series]] = {j: [] for j in keep if j not in numbers}
    late: list[int] = []  # Columns that stopped being plain numbers after the first block.
    lines: list[np.ndarray] = []
    skipped: list[int] = []
    empty: list[int] = []
    usual = decimal == "." and not request.missing_values
    floats = {j for j in numbers if usual and _starts_with_fractions(head, j)}
    with closing(_one_ahead(_data(blocks(floats), names, request, skipped, empty))) as data:
        for block in data:
            columns = block.cells.get_columns()
            for j, values in _plain_numbers({j: columns[j] for j in numbers}, decimal, request):
                if values is not None:
                    numbers[j].frombytes(values.tobytes())
                    continue
                del numbers[j]
                if lines:
                    late.append(j)
                else:
                    words[j] = []
            for j, pieces in words.items():
                text = columns[j] if j not in floats else columns[j].cast(pl.String)
                pieces.append(text.cast(pl.Categorical))
            lines.append(block.lines)
    if late:
        for block in _data(blocks(set()), names, request, [], []):
            for j in late:
                words.setdefault(j, []).append(block.cells.to_series(j).cast(pl.Categorical))
    if not lines:
        raise ValueError("It has column names but no rows.")

    found = {
        names[j]: number_column(names[j], np.frombuffer(numbers.pop(j)))
        if j in numbers
        else pl.concat(words.pop(j), rechunk=False)
        for j in keep
    }
    if header.line:
        _drop_unnamed(found, header, names, request)
    table = assemble(found, np.concatenate(lines), request, row_word, decimal)
    if request.every_row:
        table = _with_empty_rows(table, [it for it in empty if not skipped or it < table.rows[-1]])
        empty = []
    elif request.footer is None and table.frame is not None and ends_with_sums(table.frame):
        skipped.insert(0, table.rows[-1])
        table = replace(table, frame=table.frame.head(-1), rows=table.rows[:-1])
    if inside := [line for line in empty if line < table.rows[-1]]:
        request.notices.append(
            f"Skipped empty rows: {len(inside):,}, the first on {row_word} {inside[0]}."
        )
    if skipped:
        request.notices.append(
            f"Skipped the totals or notes from {row_word} {skipped[0]} on. --footer 0 keeps them."
        )
    return table


def _with_empty_rows(table: Table, lines: list[int]) -> Table:
    if not lines or table.frame is None:
        return table
    rows = np.append(table.rows, lines)
    order = rows.argsort()
    columns = [column.extend_constant(None, len(lines))[order] for column in table.frame]
    return replace(table, rows=rows[order], frame=pl.DataFrame(columns))


def _refuse_units(head: Sequence[Row], keep: list[int], request: Request, row_word: str) -> None:
    """A row of units shows as words over numbers, perhaps only in columns that are not read."""
    if len(head) < 2 or any(map(NUMBER.fullmatch, head[0].cells)):
        return
    first, *below = head
    gaps = {word.lower() for word in (*MISSING, *MISSING_NUMBER, *request.missing_values)}
    filled = {j for j, cell in enumerate(first.cells) if cell.strip().lower() not in gaps}

    def is_over_numbers(j: int) -> bool:
        cells = [row.cells[j] for row in below if j < len(row.cells) and row.cells[j].strip()]
        return bool(cells) and all(map(NUMBER.fullmatch, cells))

    units = [first.cells[j] for j in sorted(filled) if is_over_numbers(j)]
    # One word, beside values that are read, may only stand for an unknown target.
    if len(units) > (not filled.isdisjoint(keep)):
        raise ValueError(
            f"{row_word.capitalize()} {first.line} has {list_names(units)} above numbers. If this "
            f"{row_word} holds units or more names, delete it."
        )


def _starts_with_fractions(head: Sequence[Row], j: int) -> bool:
    cells = [row.cells[j] for row in head if j < len(row.cells) and row.cells[j]]
    return all(map(FLOAT.fullmatch, cells)) and any("." in cell for cell in cells)


def _one_ahead(blocks: Iterator[Block]) -> Generator[Block, None, None]:
    """The same blocks, each split in another thread while the one before is converted."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _data(
    blocks: Iterator[Block],
    names: list[str],
    request: Request,
    skipped: list[int],
    empty: list[int],
) -> Iterator[Block]:
    """The blocks without the footer and empty rows, whose lines are added to the two lists."""
    held: Block | None = None
    for whole in blocks:
        block = _without_empty_rows(whole)
        if block is not whole:
            empty += np.setdiff1d(whole.lines, block.lines).tolist()
        if held is None:
            held = block
        elif len(block.lines) < max(len(held.lines) // 2, request.footer or 0):
            # The short block at the end joins the one before, lest the footer lie across both.
            cells = pl.concat([held.cells, block.cells], how="vertical_relaxed")
            held = Block(np.append(held.lines, block.lines), cells)
        else:
            if len(held.lines):
                yield held
            held = block
    if held is not None:
        end = max(len(held.lines) - count_footer(held, names, request), 0)
        skipped += held.lines[end:].tolist()
        if end:
            yield Block(held.lines[:end], held.cells.head(end))


def _without_empty_rows(block: Block) -> Block:
    empty = np.ones(len(block.lines), dtype=bool)
    for column in block.cells:
        blank = column.str.strip_chars() == "" if column.dtype == pl.String else column.is_null()
        empty &= blank.fill_null(True).to_numpy()
        if not empty.any():
            return block
    return Block(block.lines[~empty], block.cells.filter(~empty))


def _plain_numbers(
    columns: dict[int, pl.Series], decimal: str | None, request: Request
) -> Iterator[tuple[int, np.ndarray | None]]:
    """Each column's values, or None if it holds anything but plain numbers and gaps."""
    text = {j: column for j, column in columns.items() if column.dtype == pl.String}
    for j in columns.keys() - text.keys():
        values = columns[j].to_numpy()
        yield j, None if np.isinf(values).any() else values
    if text:
        converted, plain = _converted(list(text.values()), decimal, request)
        for j, values, is_plain in zip(text, converted, plain, strict=True):
            yield j, values if is_plain else None


def _converted(
    columns: list[pl.Series], decimal: str | None, request: Request
) -> tuple[np.ndarray, np.ndarray]:
    """The columns as the rows of an array, and which of them hold only plain numbers and gaps."""
    shape = len(columns), len(columns[0])
    if any(" " in (column[0] or "") for column in columns[:10]):
        # Padded numbers would be read rightly as words too, but far more slowly.
        columns = [column.str.strip_chars() for column in columns]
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
    if request.missing_values:  # These may be numbers, such as -999.
        odd |= cells.is_in(request.missing_values).fill_null(False).to_numpy().reshape(shape)
    plain = ~odd.any(axis=1)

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
