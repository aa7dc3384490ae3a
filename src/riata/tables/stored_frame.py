"""Some rows of a Parquet table, whose numbers are on disk and whose other columns are in memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from riata.designs.blocks import LocalBlocks, Place, spans
from riata.runtime.arrays import Ints
from riata.tables.files.parquet_blocks import ParquetBlocks
from riata.tables.stored import StoredTable


class Numbers(NamedTuple):
    blocks: ParquetBlocks
    gaps: list[float]  # numbers that stand for a missing value


class _Rows(LocalBlocks):
    """`rows` are ascending positions in the file, and `held` has those rows of its columns."""

    def __init__(self, numbers: Numbers, rows: Ints, held: pl.DataFrame, names: list[str]) -> None:
        self.numbers, self.rows, self.held, self.names = numbers, rows, held, names
        file = numbers.blocks.with_columns([name for name in names if name not in held])
        assert file is not None
        self.file, self.row_edges = file, rows.searchsorted(file.row_edges)
        self.column_edges = np.array([0, len(names)])

    def with_columns(self, names: list[str]) -> "_Rows":
        return _Rows(self.numbers, self.rows, self.held, names)

    def read(self, place: Place) -> pl.DataFrame:
        band = slice(*self.row_edges[place[0] : place[0] + 2].tolist())
        columns = self.held[band].to_dict()
        if self.file.names:
            block, rows = self.file.read(place), self.rows[band] - self.file.row_edges[place[0]]
            block = (block if len(rows) == len(block) else block[rows]).cast(pl.Float64)
            if gaps := self.numbers.gaps:
                block = block.select(pl.all().replace(gaps, None))
            columns |= block.to_dict()
        return pl.DataFrame([columns[name] for name in self.names])


class StoredFrame(StoredTable):
    """Indexed like a data frame. Ascending rows stay on disk, and chosen columns are loaded."""

    blocks: _Rows

    def __init__(
        self, numbers: Numbers, rows: Ints, held: pl.DataFrame, columns: Sequence[str]
    ) -> None:
        self.columns = list(columns)
        super().__init__(_Rows(numbers, rows, held, self.columns), self.columns)

    def __getitem__(self, index: Any) -> Any:
        own = self.blocks
        if isinstance(index, str):
            return self._loaded([index]).to_series()
        if isinstance(index, tuple):
            return self._loaded([self.columns[at] for at in index[1]])[index[0]]
        return StoredFrame(own.numbers, own.rows[index], own.held[index], self.columns)

    def _loaded(self, names: list[str]) -> pl.DataFrame:
        blocks = self.blocks.with_columns(names)
        return pl.concat(blocks.read((at, 0)) for at, _ in spans(blocks.row_edges))
