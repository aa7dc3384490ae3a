"""Excel and OpenDocument workbooks, through calamine."""

from collections.abc import Iterator
from typing import IO, Any

import polars as pl
import python_calamine as calamine

from riata.tables.files.grid import read_grid
from riata.tables.files.layout import HEAD_ROWS, Block, Row, find_header
from riata.tables.files.numbers import find_decimal
from riata.tables.files.table import Request, Table
from riata.tables.names import fold_name, list_names, resolve_name


def read_excel(file: IO[bytes], request: Request) -> Table:
    def values_of(name: str, count: int | None = None) -> list[list[Any]]:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:
            sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
        values = sheet.to_python(skip_empty_area=False, nrows=count)
        for (top, j), (bottom, _) in merged:  # A cell that spans rows belongs to each of them.
            for row in values[top + 1 : bottom + 1]:
                row[j : j + 1] = values[top][j : j + 1]
        return values

    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        visible = calamine.SheetVisibleEnum.Visible
        sheets = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        if request.sheet is not None:
            sheets = [resolve_name(request.sheet, book.sheet_names, kind="sheet")]
        if len(sheets) != 1:
            heads = {name: _filled(_rows(values_of(name, HEAD_ROWS), ".")) for name in sheets}
            sheets = [_only_sheet(heads, request)]
        values = values_of(sheets[0])
    except calamine.CalamineError as error:
        raise ValueError(f"The workbook is damaged or has a password ({error}).") from error

    # Numbers are written out with the mark that text cells use, so that both are read alike.
    typed = [cell for row in values[:HEAD_ROWS] for cell in row if isinstance(cell, str)]
    decimal = request.decimal or find_decimal(pl.Series(typed, dtype=pl.String)) or "."
    rows = _rows(values, decimal)
    head = _filled(rows)[: (request.header or 0) + HEAD_ROWS]
    header = find_header(head, request, "row")
    body = [row for row in rows if row.line > header.line]

    def blocks(floats: set[int]) -> Iterator[Block]:
        yield Block.of(body, len(header.cells))

    return read_grid(header, [], blocks, request, "row", decimal)


def _rows(values: list[list[Any]], decimal: str) -> list[Row]:
    return [Row(at, [_as_text(cell, decimal) for cell in row]) for at, row in enumerate(values, 1)]


def _filled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.filled]


def _only_sheet(heads: dict[str, list[Row]], request: Request) -> str:
    """The one sheet that holds anything or, among several, the columns that were asked for."""
    named = {fold_name(name) for name in request.named}
    filled = [name for name, head in heads.items() if head]
    fitting = [
        name for name in filled if any(named <= {*map(fold_name, row.cells)} for row in heads[name])
    ]
    sheets = fitting or filled
    if not sheets:
        raise ValueError("It is empty.")
    if len(sheets) > 1:
        raise ValueError(f"It has the sheets {list_names(sheets)}. Choose one with --sheet.")
    request.notices.append(f"Read the sheet {sheets[0]!r}.")
    return sheets[0]


def _as_text(value: Any, decimal: str) -> str:
    """A cell as a CSV file would hold it, with every digit."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return str(value).upper() if isinstance(value, bool) else str(value)
