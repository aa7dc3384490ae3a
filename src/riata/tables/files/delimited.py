"""CSV and its kin. Polars splits regular stretches of text, and the csv module all others."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

import chardet
import numpy as np

from riata.tables.files.grid import read_grid
from riata.tables.files.layout import HEAD_ROWS, Block, Row, find_header
from riata.tables.files.regular import split_regular
from riata.tables.files.table import Request, Table
from riata.tables.names import fold_name

SEPARATORS = "\t;|,"  # A tie goes to the first: commas are the likeliest to be part of a value.
# Not cp1250: a few accents cannot tell it from cp1252, and levels would vary from file to file.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252",
             "cp1251", "cp932", "cp949", "gb18030")  # fmt: skip
BLOCK_SIZE = 1 << 22
HEAD_SIZE = 1 << 18
SAMPLE_SIZE = 1 << 24
MAX_LINE = 1 << 26


def read_delimited(file: IO[bytes], request: Request) -> Table:
    encoding = request.encoding or _encoding(file, request.notices)
    try:
        stream = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is unknown. Try utf-8 or cp1252.") from None
    try:
        return _read_text(stream, request)
    except UnicodeError as error:
        raise ValueError(
            f"It is not all {encoding} text. Pass --encoding, such as cp1252, or save it as UTF-8."
        ) from error
    finally:
        stream.detach()


def _encoding(file: IO[bytes], notices: list[str]) -> str:
    found = chardet.detect(
        file.read(SAMPLE_SIZE), max_bytes=SAMPLE_SIZE, include_encodings=ENCODINGS
    )
    if (encoding := found["encoding"]) is None:
        raise ValueError("It is not CSV, Parquet, Excel, svmlight, npy or npz.")
    if not encoding.lower().startswith(("ascii", "utf")):
        notices.append(f"Read the text as {encoding}. If letters look wrong, pass --encoding.")
    return encoding.replace("ascii", "utf-8")


def _read_text(stream: IO[str], request: Request) -> Table:
    lines = _head_lines(stream, at_least=(request.header or 0) + 5)
    separator = request.separator or _separator(lines, request)
    rows = _rows(_from_line(1, stream), separator, 1)
    head = [row for row in _until(rows, len(lines)) if row.filled]
    header = find_header(head, request, "line")
    start = _last_line(header) + 1
    width = len(header.cells)
    short: set[int] = set()

    def blocks(floats: set[int]) -> Iterator[Block]:
        line = start
        source = _from_line(line, stream)
        # Each block costs something for each column, so wide tables take larger ones.
        size = max(BLOCK_SIZE, 2000 * width)
        while text := stream.read(size) + _line(stream):
            text += _lines_to_close_quote(text, stream) if '"' in text else ""
            if len(text) < size and text.endswith("\n"):  # Blank lines at the end are no rows.
                text = text.rstrip("\n") + "\n"
            if text == "\n":
                return
            block = split_regular(text, separator, width, line, floats)
            if block is None and floats:
                floats = set()  # What happened once will happen again, and costs a second pass.
                block = split_regular(text, separator, width, line, floats)
            if block is None:
                own = io.StringIO(text).readlines()
                # A quoted value may run on past the end of this text.
                rows = _rows(itertools.chain(own, source), separator, line)
                found = list(_until(rows, line + len(own) - 1))
                line = _last_line(found[-1]) + 1
                if (
                    request.every_row and width > 1
                ):  # A row has its separators, unlike a blank line.
                    found = [row for row in found if len(row.cells) > 1 or row.filled]
                block = Block.of([_fitted(row, width, short) for row in found], width)
            else:
                line += text.count("\n")
            yield block

    body = [row for row in head if row.line >= start]
    table = read_grid(header, body, blocks, request, "line", "." if separator == "," else None)
    padded = table.rows[np.isin(table.rows, list(short))]
    if len(padded):
        if padded[0] == table.rows[-1]:
            raise ValueError(
                f"Only the last row, on line {padded[0]}, has fewer than {width} fields, as if the "
                "file were cut off. Complete the row, or pass --footer 1 to skip it."
            )
        request.notices.append(
            f"Rows with fewer than {width} fields were taken to lack their last values: "
            f"{len(padded):,}, the first on line {padded[0]}."
        )
    return table


def _line(stream: IO[str]) -> str:
    line = stream.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise ValueError(f"A line is longer than the limit of {MAX_LINE:,} characters.")
    return line


def _from_line(number: int, stream: IO[str]) -> Iterator[str]:
    """Move the stream to the start of a line, and give the lines from there on."""
    stream.seek(0)
    if stream.read(1) != "\ufeff":
        stream.seek(0)
    for _ in range(number - 1):
        _line(stream)
    return iter(lambda: _line(stream), "")


def _head_lines(stream: IO[str], at_least: int) -> list[str]:
    lines, size = [], 0
    for line in _from_line(1, stream):
        lines.append(line)
        size += len(line)
        if len(lines) >= at_least + HEAD_ROWS or (len(lines) >= at_least and size > HEAD_SIZE):
            break
    return lines


def _separator(lines: list[str], request: Request) -> str:
    """The one that splits most evenly, or white space if that yields more of the named columns."""
    separator = max(SEPARATORS, key=lambda it: _regularity(lines, it))
    named = set(map(fold_name, [*request.named, *request.text_if_present]))

    def count(cells: list[str]) -> int:
        return len(named & {fold_name(cell.strip().strip('"')) for cell in cells})

    words = [line.split() for line in lines if line.strip()]
    if len(set(map(len, words))) != 1 or not (found := count(words[0])):
        return separator
    return separator if any(count(line.split(separator)) >= found for line in lines) else " "


def _regularity(lines: list[str], separator: str) -> int:
    """How many rows this separator splits into one and the same number of fields."""
    try:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
    except csv.Error:
        return 0


def _lines_to_close_quote(text: str, stream: IO[str]) -> str:
    """The next lines, as far as one that evens the number of quotes, if it comes soon."""
    lines: list[str] = []
    is_open = text.count('"') % 2
    while is_open and len(lines) < HEAD_ROWS:
        lines.append(_line(stream))
        is_open ^= lines[-1].count('"') % 2
    return "".join(lines)


def _rows(lines: Iterable[str], separator: str, line: int) -> Iterator[Row]:
    """The rows in `lines`, the first of which has the number `line`."""
    if separator == " ":
        lines = (text.replace("\t", " ") for text in lines)
    lines, raw = itertools.tee(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            own = list(itertools.islice(raw, reader.line_num - done))
            if len(own) > 1 or (cells and cells[-1].endswith("\n")):
                # Stray quotes are forgiven within a line, but must not swallow the next ones.
                next(csv.reader(own, reader.dialect, strict=True))
            yield Row(line + done, cells)
            done = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"Line {line + done} seems to open a quote that is not closed ({error}). "
            'Close it, and write a quote inside a value as "".'
        ) from error


def _last_line(row: Row) -> int:
    return row.line + "".join(row.cells).count("\n")


def _until(rows: Iterator[Row], line: int) -> Iterator[Row]:
    """The rows up to the one that covers `line`, without reading beyond it."""
    for row in rows:
        yield row
        if _last_line(row) >= line:
            return


def _fitted(row: Row, width: int, short: set[int]) -> Row:
    """The row, noted in `short` if it has too few fields and refused if it has too many."""
    if len(row.cells) < width and row.filled:
        short.add(row.line)
    elif extra := Row(row.line, row.cells[width:]).filled:
        raise ValueError(
            f"Line {row.line} has {len(row.cells)} fields and the header has {width}, which leaves "
            f"{extra[0][:60]!r} without a column. Put quotes around values that contain the "
            "separator, or pass --separator or --header."
        )
    return row
