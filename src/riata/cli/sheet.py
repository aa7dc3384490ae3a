"""A file's contents as the commands use them: a frame, and beside it any matrix."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from riata.cli.lists import split
from riata.cli.workflow import Workflow
from riata.runtime.arrays import Bools, Floats, Ints
from riata.tables.files import read_table
from riata.tables.names import resolve_names
from riata.tables.stored_frame import Numbers, StoredFrame

AnyFrame = pl.DataFrame | StoredFrame


class Sheet(NamedTuple):
    label: str  # the file, for messages
    frame: pl.DataFrame  # every column, or of a matrix file only the targets and those asked for
    rows: Ints  # where each row is in the file
    row_word: str
    targets: list[str]
    matrix: Any = None
    matrix_names: Sequence[str] = ()
    on_disk: Numbers | None = None  # Then `matrix_names` are all the columns, in the file's order.
    family: str | None = None  # where the file's conventions settle it

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.matrix_names, *self.frame.columns]))

    def spelled(self, names: Sequence[str]) -> list[str]:
        return resolve_names(names, self.names) if names else []

    def respelled(self, names: Sequence[str]) -> Self:
        """With its columns spelled as in `names`, which may differ in case and padding."""
        return self.renamed(dict(zip(self.spelled(names), names, strict=True)))

    def renamed(self, new: dict[str, str]) -> Self:
        frame = pl.DataFrame(
            [column.alias(new.get(column.name, column.name)) for column in self.frame]
        )
        targets, names = (
            [new.get(it, it) for it in old] for old in (self.targets, self.matrix_names)
        )
        return self._replace(frame=frame, targets=targets, matrix_names=names)

    def take(self, rows: Ints) -> Self:
        matrix = None if self.matrix is None else self.matrix[rows]
        return self._replace(frame=self.frame[rows], rows=self.rows[rows], matrix=matrix)

    def features(self, names: Sequence[str]) -> Any:
        """These columns, as the library takes them."""
        if self.on_disk:
            return StoredFrame(self.on_disk, self.rows - 1, self.frame, names)
        if self.matrix is None:
            return self.frame[list(names)]
        if names == self.matrix_names:
            return self.matrix
        position = {name: at for at, name in enumerate(self.matrix_names)}
        return self.matrix[:, [position[name] for name in names]]

    def framed(self, names: Sequence[str]) -> Self:
        """With these columns of the matrix copied into the frame."""
        if not (names := [name for name in dict.fromkeys(names) if name not in self.frame]):
            return self
        block = self.features(names)
        block = np.asarray(block.toarray() if sp.issparse(block) else block, float)
        columns = [pl.Series(*it, nan_to_null=True) for it in zip(names, block.T, strict=True)]
        return self._replace(frame=pl.DataFrame([*self.frame, *columns]))

    def without_matrix(self) -> Self:
        return self.framed(self.matrix_names)._replace(matrix=None, matrix_names=())

    def numbers(self, name: str) -> Floats:
        """With NaN in gaps."""
        return self.frame[name].cast(pl.Float64).to_numpy()

    def require(self, name: str, is_fine: Bools | pl.Series, complaint: str) -> None:
        """Raise at the first row where a column is not fine."""
        if not is_fine.all():
            at = int(np.argmin(is_fine))
            value = "no value" if (it := self.frame[name][at]) is None else repr(str(it)[:60])
            place = f"On {self.row_word} {self.rows[at]} of {self.label}"
            raise ValueError(f"{place}, column {name!r} has {value}, {complaint}.")


def read_sheet(
    path: str, args: Namespace, workflow: Workflow, notices: list[str], **columns: Any
) -> Sheet:
    """`columns` go to `read_table`. The workflow stands in for flags that were not given."""
    table = read_table(
        path,
        separator=args.separator,
        decimal=args.decimal or workflow.decimal,
        encoding=args.encoding,
        sheet=args.sheet,
        header=args.header,
        footer=args.footer,
        missing_values=[*workflow.missing_values, *split(args.missing_values)],
        date_order=args.date_order or workflow.date_order,
        **columns,
    )
    notices += table.notices
    label, targets = "standard input" if path == "-" else path, columns.get("target", [])
    if table.frame is not None:
        targets = list(dict.fromkeys(resolve_names(targets, table.names))) if targets else []
        return Sheet(label, table.frame, table.rows, table.row_word, targets)
    outcomes = [] if table.y is None else list(table.y.reshape(len(table.y), -1).T)
    if len(targets) != len(outcomes):
        targets = ["y"] if len(outcomes) == 1 else [f"y{at}" for at in range(len(outcomes))]
    frame = pl.DataFrame([_outcome(*it) for it in zip(targets, outcomes, strict=True)])
    return Sheet(label, frame, table.rows, table.row_word, targets, table.matrix, table.names)


def _outcome(name: str, values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "US":
        words = pl.Series(name, values.astype(str))
        return words.cast(pl.Enum(words.unique().sort()))
    return pl.Series(name, values, nan_to_null=True)
