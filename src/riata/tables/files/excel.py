"""Excel and OpenDocument workbooks, through calamine."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from riata.tables.files.grid import read_grid
from riata.tables.files.layout import HEAD_ROWS, Block, Row, find_header
from riata.tables.files.table import Request, Table
from riata.tables.names import fold_name, list_names, resolve_name


def read_excel(file: IO[bytes], request: Request) -> Table:
    try:
        import python_calamine as calamine
    except ImportError:
        raise ValueError(
            'Excel files need an extra. In a clone of Riata, run: pip install ".[excel]"'
        ) from None

    # Numbers are written out with a known mark, so that 1.234 is never taken for thousands.
    decimal = request.decimal or "."
    request = replace(request, decimal=decimal)

    def rows_of(name: str, count: int | None = None) -> list[Row]:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:
            sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
        values = sheet.to_python(skip_empty_area=False, nrows=count)
        for (top, j), (bottom, _) in merged:  # A cell that spans rows belongs to each of them.
            for row in values[top + 1 : bottom + 1]:
                row[j : j + 1] = values[top][j : j + 1]
        rows = (
            Row(number, [_as_text(value, decimal) for value in row])
            for number, row in enumerate(values, 1)
        )
        return [row for row in rows if row.filled]

    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        visible = calamine.SheetVisibleEnum.Visible
        sheets = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        if request.sheet is not None:
            sheets = [resolve_name(request.sheet, book.sheet_names, kind="sheet")]
        if len(sheets) != 1:
            sheets = [_only_sheet({name: rows_of(name, HEAD_ROWS) for name in sheets}, request)]
        rows = rows_of(sheets[0])
    except calamine.CalamineError as error:
        raise ValueError(f"The workbook is damaged or has a password ({error}).") from error

    header = find_header(rows[: (request.header or 0) + HEAD_ROWS], request, "row")
    body = [row for row in rows if row.line > header.line]

    def blocks(floats: set[int]) -> Iterator[Block]:
        yield Block.of(body, len(header.cells))

    return read_grid(header, body[:HEAD_ROWS], blocks, request, "row", decimal)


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
