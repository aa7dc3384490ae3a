"""What a reader is asked for, and what it gives back."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riata.tables.names import fold_name, list_names, resolve_names

if TYPE_CHECKING:
    import polars as pl

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Table:
    """The contents of a file: either `frame`, or `matrix` with its `y` where it has one.

    Attributes
    ----------
    names : The columns of the frame or matrix.
    rows : Where each row is in the file, counting from 1.
    row_word : What `rows` counts: "line" in a text file, otherwise "row".
    notices : Sentences on what was skipped, converted or assumed.
    frame : Columns of Float64, Int64, Boolean, Date, Datetime or, for text, Enum with sorted
        levels. Every missing value is null.
    matrix : A NumPy array or SciPy sparse array, in the file's own dtype.
    y : The outcome that is stored with the matrix, or its `target` columns.
    """

    names: list[str]
    rows: np.ndarray
    row_word: str
    notices: list[str]
    frame: pl.DataFrame | None = None
    matrix: Any = None
    y: np.ndarray | None = None


@dataclass(kw_only=True)
class Request:
    """The options of `read_table`, and the notices gathered while answering them.

    Attributes
    ----------
    target : The outcome's columns. They must exist once, and zeros in front do not make them text.
    wanted : Other columns that must exist. They help to find the header and the sheet.
    text_columns, number_columns : Wanted columns whose type is given, not inferred.
    text_if_present : Columns that are read as text, and that the file need not have.
    drop : Columns not to read, unless they are also named above.
    only_wanted : Read no columns but those named above.
    every_row : Keep rows that could be data: empty ones, and a last one that may be sums or a note.
    separator, decimal, encoding, sheet : How the file is written; by default, found from it.
    header : The line of the column names, counting from 1; 0 if there is none.
    footer : How many rows at the end are not data; by default, those that are totals or notes.
    missing_values : More words that mean a missing value.
    date_order : "dmy", "mdy" or "ymd", for dates such as 01/02/03.
    """

    target: Sequence[str] = ()
    wanted: Sequence[str] = ()
    text_columns: Sequence[str] = ()
    number_columns: Sequence[str] = ()
    text_if_present: Sequence[str] = ()
    drop: Sequence[str] = ()
    only_wanted: bool = False
    every_row: bool = False
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    footer: int | None = None
    missing_values: Sequence[str] = ()
    date_order: str | None = None
    notices: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.separator = self.separator and SEPARATOR_NAMES.get(self.separator, self.separator)
        if self.separator is not None and not (
            len(self.separator.encode()) == 1 and self.separator not in '"\r\n'
        ):
            raise ValueError(f"--separator must be one character or tab, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError(f"--date-order must be dmy, mdy or ymd, not {self.date_order!r}.")
        if min(self.header or 0, self.footer or 0) < 0:
            raise ValueError("--header and --footer cannot be negative.")

    @property
    def named(self) -> list[str]:
        """The columns that the caller will use, and that therefore must exist."""
        return [*self.target, *self.wanted, *self.text_columns, *self.number_columns]

    def distinct(self, header: Sequence[str]) -> list[str]:
        """A name of its own for each column: column_3 where it has none, x_2 for a second x."""
        tidy = [" ".join(unicodedata.normalize("NFC", name).split()) for name in header]
        targets, taken = {fold_name(name) for name in self.target}, set(tidy)
        names: list[str] = []
        renamed = []
        uses: Counter[str] = Counter()
        for j, name in enumerate(tidy, 1):
            name = stem = name or f"column_{j}"
            uses[stem] += 1
            if uses[stem] > 1:
                if fold_name(stem) in targets:
                    raise ValueError(f"Two columns are named {stem!r}. Rename one of them.")
                while (name := f"{stem}_{uses[stem]}") in taken:
                    uses[stem] += 1
                renamed.append(name)
            taken.add(name)
            names.append(name)
        if renamed:
            self.notices.append(f"Numbered the columns that repeat a name: {list_names(renamed)}.")
        return names

    def spelled_as(self, names: Sequence[str]) -> Request:
        """The same request, with every column spelled as it is in `names`."""
        roles = ("target", "wanted", "text_columns", "number_columns", "drop")
        spelled: dict[str, Any] = {
            role: resolve_names(getattr(self, role), names) for role in roles if getattr(self, role)
        }
        if optional := set(map(fold_name, self.text_if_present)):
            present = [name for name in names if fold_name(name) in optional]
            spelled["text_columns"] = [*spelled.get("text_columns", ()), *present]
        return replace(self, **spelled)

    def kept(self, names: Sequence[str]) -> list[int]:
        """The positions of the columns to read."""
        named, drop = set(self.named), set(self.drop)
        return [
            j
            for j, name in enumerate(names)
            if name in named or not (self.only_wanted or name in drop)
        ]
