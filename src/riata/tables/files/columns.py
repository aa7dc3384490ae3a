"""Decide what each column of words holds: numbers, dates, truth values or text.

The distinct words of all columns are examined once, together. A column is then a vector of
indices into those words, so that neither many rows nor many columns make this slow.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from riata.tables.files.dates import DATE_LIKE, read_dates
from riata.tables.files.numbers import (
    LARGEST_EXACT,
    MARK_NAMES,
    OTHER_MARK,
    find_decimal,
    split_numbers,
)
from riata.tables.files.table import Request, Table
from riata.tables.levels import FEW_LEVELS
from riata.tables.names import list_names

MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "NaT", "\\N",
           "#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]  # fmt: skip
# These can be real levels of a text column, so they are gaps only among numbers or dates.
MISSING_NUMBER = ["none", "missing", "na", "n.a.", "n/a", "nan", "null", "nil",
                  "?", ".", "..", "...", "-", "--", "\u2013", "\u2014"]  # fmt: skip
PADDING = " \t\r\n\0\xa0\u3000\ufeff"
NO_BREAK_SPACES = ["\xa0", "\u202f"]
_UNUSED_DATES = "Left out dates that cannot all be read in one way: {}."


def number_column(name: str, values: np.ndarray) -> pl.Series:
    """Floats, in which NaN is a gap, as Int64 if all are whole and otherwise as Float64."""
    column = pl.Series(name, values, nan_to_null=True)
    for part in (values[:100], values):  # The first few usually settle it.
        if ((np.floor(part) < part) | (np.abs(part) >= LARGEST_EXACT)).any():
            return column
    return column.cast(pl.Int64)


def numbers_among(words: Sequence[str]) -> list[float]:
    return pl.Series(words, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()


def assemble(
    columns: dict[str, pl.Series],
    rows: np.ndarray,
    request: Request,
    row_word: str,
    decimal: str | None,
) -> Table:
    """The table of these columns, of which the Categorical ones are yet to be given a type."""
    if not len(rows):
        raise ValueError("It has column names but no rows.")
    unread = {name: column for name, column in columns.items() if column.dtype == pl.Categorical}
    remarks: dict[str, list[str]] = defaultdict(list)
    problems = {}
    if unread:
        reader = _WordReader(list(unread.values()), rows, request, row_word, decimal, remarks)
        decimal = reader.decimal
        for name, cells in zip(unread, reader.cells, strict=True):
            try:
                columns[name] = reader.typed(name, cells)
            except ValueError as problem:
                problems[name] = problem
    if problems:
        first, *others = problems
        also = f" Also check {list_names(others)}." if others else ""
        raise ValueError(f"{problems[first]}{also}")

    named, explained = set(request.named), set(remarks.get(_UNUSED_DATES, ()))
    # A number that stands for a gap does so however it is written or stored: -9, -9.0 or -9e0.
    gaps = numbers_among(request.missing_values)
    for name, column in list(columns.items()):
        if gaps and column.dtype.is_numeric():
            columns[name] = column = column.set(column.cast(pl.Float64).is_in(gaps), None)
        if column.null_count() == len(rows) and name not in named:
            del columns[name]
            if name not in explained:
                remarks["Left out empty columns: {}."].append(name)
    if decimal == "," and not request.decimal:
        request.notices.append("Read commas in numbers as decimal marks.")
    request.notices.extend(text.replace("{}", list_names(names)) for text, names in remarks.items())
    return Table(list(columns), rows, row_word, request.notices, frame=pl.DataFrame(columns))


def _vocabulary(columns: list[pl.Series]) -> tuple[pl.Series, np.ndarray]:
    """The distinct words in order, "" first, and a row of indices into them for each column."""
    cells = pl.concat(columns, rechunk=False)
    distinct = cells.unique().drop_nulls()
    tidy = distinct.cast(pl.String).str.normalize("NFC").str.strip_chars(PADDING)
    tidy = pl.concat([tidy.str.replace_many(NO_BREAK_SPACES, [" "]), pl.Series([""])])
    rank = tidy.rank("dense").to_numpy() - 1
    codes = distinct.to_physical().to_numpy()
    empty = int(codes.max(initial=0)) + 1
    index_of_code = np.zeros(empty + 1, dtype=np.uint32)
    index_of_code[codes] = rank[:-1]
    indices, step = np.empty(len(cells), dtype=np.uint32), 1 << 18
    for start in range(0, len(cells), step):  # In parts, since each step below makes a copy.
        part = cells.slice(start, step).to_physical().fill_null(empty).to_numpy()
        indices[start : start + step] = index_of_code[part]
    return tidy.gather(np.unique(rank, return_index=True)[1]), indices.reshape(len(columns), -1)


def _then_null(values: pl.Series) -> pl.Series:
    return values.extend_constant(None, 1)


class _WordReader:
    """What every distinct word could mean, in arrays whose entry 0 stands for an empty cell."""

    def __init__(
        self,
        columns: list[pl.Series],
        rows: np.ndarray,
        request: Request,
        row_word: str,
        decimal: str | None,
        remarks: dict[str, list[str]],
    ) -> None:
        self.rows, self.request, self.row_word, self.remarks = rows, request, row_word, remarks
        self.named, self.targets = set(request.named), set(request.target)
        self.as_text, self.as_numbers = set(request.text_columns), set(request.number_columns)

        words, self.cells = _vocabulary(columns)
        self.words = words
        self.position = np.empty(len(words), dtype=np.uint32)  # Working space for `_spread`.
        self.enums: dict[bytes, pl.Series] = {}

        lower = words.str.to_lowercase()
        self.caseless = lower.rank("dense").to_numpy()
        self.missing = words.is_in([*MISSING, *request.missing_values]).to_numpy()
        self.missing_number = lower.is_in(MISSING_NUMBER).to_numpy()
        self.true, self.false = (lower == "true").to_numpy(), (lower == "false").to_numpy()
        self.code = words.str.contains(r"^(?:0[0-9]+|[0-9]{16,})$").to_numpy()
        self.date_like = words.str.contains(DATE_LIKE).to_numpy()
        self.decimal = decimal or find_decimal(words)
        numbers = split_numbers(words)
        self.value = {mark: numbers[mark].to_numpy() for mark in OTHER_MARK}
        self.number_like = ~(np.isnan(self.value["."]) & np.isnan(self.value[","]))
        self.units = numbers["unit"].unique().sort()  # The first is "", no unit.
        self.unit = numbers["unit"].cast(pl.Enum(self.units)).to_physical().to_numpy()

    def typed(self, name: str, cells: np.ndarray) -> pl.Series:
        cells[self.missing[cells]] = 0
        levels, counts = np.unique(cells[cells > 0], return_counts=True)
        if name not in self.as_text:
            firm = ~self.missing_number[levels]
            for reading in (self._numbers, self._dates, self._truth_values):
                typed = reading(name, cells, levels[firm], counts[firm])
                if typed is not None:
                    if not firm.all():
                        gaps = list_names(self.words.gather(levels[~firm]).to_list())
                        self.remarks[f"Took {gaps} for a missing value in {{}}."].append(name)
                    return typed
        if len(np.unique(self.caseless[levels])) < len(levels):
            self.remarks["Kept apart values that differ only in case, in {}."].append(name)
        key = levels.tobytes()  # The columns of a wide table mostly share their levels.
        if key not in self.enums:
            words = self.words.gather(levels)
            self.enums[key] = _then_null(words.cast(pl.Enum(words)))
        return self._spread(self.enums[key], cells, levels)

    def _numbers(
        self, name: str, cells: np.ndarray, levels: np.ndarray, counts: np.ndarray
    ) -> pl.Series | None:
        required = name in self.as_numbers
        like = self.number_like[levels]
        if not (required or like.any()):
            return None
        units = self.unit[levels]
        unit = int(np.bincount(units[like & (units > 0)], minlength=1).argmax())
        symbol = self.units[unit]
        # Only money is commonly written both with and without its unit.
        is_word = symbol[:1].isalpha() and not symbol.endswith("$")
        fits = like & ((units == unit) | ((units == 0) & (not is_word) & (symbol != "%")))
        if not required:
            if not fits.all():
                many = like.sum() > max(FEW_LEVELS, (~like).sum())
                if is_word and (units[like] > 0).all():  # "2 Story" and "12 High" are not amounts.
                    if fits.sum() <= max(FEW_LEVELS, len(levels) / 2):
                        return None
                elif not many and 2 * counts[like].sum() < counts.sum():
                    return None
            if self.code[levels].any() and not unit and name not in self.targets:
                values = self.value["."][levels[like]]
                if (np.floor(values) == values).all():
                    self.remarks[
                        "Read as text the codes with zeros in front or over 15 digits: {}. "
                        "--numeric reads them as numbers."
                    ].append(name)
                    return None
        if not fits.all():
            if counts[fits].sum() < counts[like & ~fits].sum():
                fits = like & ~fits  # Blame the rarer spelling.
            remedy = "Correct it, or pass --missing-values with it if it means a gap"
            if not required:
                remedy += (
                    ". If the column is not numbers, pass --categorical or --drop with its name"
                )
            if not like[levels == cells[0]].all() and counts[~fits].sum() == 1:
                remedy += f". If this {self.row_word} holds units or more names, delete it"
            raise self._fault(name, cells, levels[~fits], f"among numbers. {remedy}.")

        values = self.value[self.decimal or "."]
        if self.decimal is None:
            unsure = values[levels] != self.value[","][levels]
            fault = "which is another number with a decimal comma than with a decimal point"
        else:
            unsure = np.isnan(values[levels])
            fault = f"but the file's numbers were read with a decimal {MARK_NAMES[self.decimal]}"
        if unsure.any():
            remedy = "Pass --decimal , or --decimal . to choose, or --categorical if it is a code"
            raise self._fault(name, cells, levels[unsure], f"{fault}. {remedy}.")
        if symbol == "%":
            self.remarks["Read percentages as fractions in {}."].append(name)
        elif symbol:
            self.remarks[f"Read the numbers without their unit {symbol!r} in {{}}."].append(name)
        return number_column(name, values[cells])

    def _dates(
        self, name: str, cells: np.ndarray, levels: np.ndarray, counts: np.ndarray
    ) -> pl.Series | None:
        if 2 * counts[self.date_like[levels]].sum() <= counts.sum():
            return None
        dates, *rival = read_dates(self.words.gather(levels), self.request.date_order)
        unread = dates.is_null().to_numpy()
        if 4 * counts[unread].sum() > counts.sum():
            return None
        if not (rival or unread.any()):
            return self._spread(_then_null(dates), cells, levels)
        if name not in self.named:
            self.remarks[_UNUSED_DATES].append(name)
            return dates.clear(len(cells))
        if unread.any():
            raise self._fault(name, cells, levels[unread], "among dates. Write it like the others.")
        fault = "which could have the day or the month first. Pass --date-order dmy or mdy."
        raise self._fault(name, cells, levels[(dates != rival[0]).to_numpy()], fault)

    def _truth_values(
        self, name: str, cells: np.ndarray, levels: np.ndarray, counts: np.ndarray
    ) -> pl.Series | None:
        if not (len(levels) and (self.true[levels] | self.false[levels]).all()):
            return None
        return self._spread(_then_null(pl.Series(self.true[levels])), cells, levels)

    def _spread(self, values: pl.Series, cells: np.ndarray, levels: np.ndarray) -> pl.Series:
        """Give each cell the value of its level, or the last of `values` if it has no level."""
        self.position[cells] = len(levels)
        self.position[levels] = np.arange(len(levels))
        return values[self.position[cells]]

    def _fault(self, name: str, cells: np.ndarray, bad: np.ndarray, fault: str) -> ValueError:
        first = np.isin(cells, bad).argmax()
        word = self.words[int(cells[first])][:60]
        return ValueError(
            f"On {self.row_word} {self.rows[first]}, column {name!r} has {word!r} {fault}"
        )
