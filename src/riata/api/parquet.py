"""`open_parquet`."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from riata.tables.names import resolve_names
from riata.tables.stored import StoredTable

if TYPE_CHECKING:
    import polars as pl

    from riata.tables.files.parquet_blocks import ParquetBlocks

File = str | os.PathLike[str]


class ParquetTable(StoredTable):
    """Parquet files that stand in for X, and are read a block at a time."""

    blocks: "ParquetBlocks"

    def read(self, name: str) -> "pl.Series":
        """One column in memory, such as the target. It may be one that X leaves out."""
        import polars as pl

        column = self.blocks.with_columns(resolve_names([name], self.blocks.schema))
        assert column is not None
        return pl.concat([column.read((i, 0)) for i in range(len(column.pieces))]).to_series()

    def __repr__(self) -> str:
        return f"<ParquetTable: {self.shape[0]:,} rows and {self.shape[1]:,} columns>"


def _naturally(path: Path) -> list[str | int]:
    """The order in which Dask numbers the files that it writes, and reads them back."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def open_parquet(
    source: File | Iterable[File], columns: Sequence[str] | None = None, drop: Sequence[str] = ()
) -> ParquetTable:
    """A Parquet table as X, without loading it.

    Args:
        source: a file, a list of files, or a folder, whose `.parquet` files are taken in the order
            of their paths, with part.2 before part.10.
        columns: the names of those that X has; by default all.
        drop: the names of those that it leaves out, such as the target.

    Returns:
        A `ParquetTable`.

    Examples:
        >>> import polars as pl, riata
        >>> pl.DataFrame({"area": [1, 2, 3], "price": [3, 5, 7]}).write_parquet("sales.parquet")
        >>> X = riata.open_parquet("sales.parquet", drop=["price"])
        >>> riata.fit(X, X.read("price"), alpha=0.1).coef.round(2)
        array([1.88])
    """
    from riata.tables.files.parquet_blocks import ParquetBlocks

    paths = [Path(source)] if isinstance(source, str | os.PathLike) else list(map(Path, source))
    files = [
        str(file.absolute())
        for path in paths
        for file in (sorted(path.rglob("*.parquet"), key=_naturally) if path.is_dir() else [path])
        if not file.is_dir()
    ]
    if not files:
        raise ValueError(f"There is no Parquet file in {source}.")
    whole = ParquetBlocks(files)

    def spelled(names: Sequence[str]) -> list[str]:
        return resolve_names([names] if isinstance(names, str) else names, whole.schema)

    dropped, offered = set(spelled(drop)), whole.names if columns is None else spelled(columns)
    blocks = whole.with_columns([name for name in dict.fromkeys(offered) if name not in dropped])
    assert blocks is not None
    if 0 in blocks.shape:
        raise ValueError(f"X is empty: it has shape {blocks.shape}")
    return ParquetTable(blocks, blocks.names)
