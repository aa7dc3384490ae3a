"""Parquet files read a block of rows at a time."""

import threading
from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
import polars as pl

from riata.designs import blocks
from riata.designs.blocks import LocalBlocks, Place
from riata.tables.files.parquet import PANDAS_INDEX, parquet_errors

# A read holds a whole row group, and already runs on all of Polars' threads.
_few_at_a_time = threading.Semaphore(2)


class ParquetBlocks(LocalBlocks):
    """The rows of each file in turn."""

    def __init__(self, files: Sequence[str]) -> None:
        self.files, self.lengths = files, []
        for file in files:
            with parquet_errors(f"Cannot read {file}: "):
                schema = _scan(file).collect_schema()
                self.lengths.append(_scan(file).select(pl.len()).collect().item())
            if file == files[0]:
                self.schema = schema
            elif dict(schema) != dict(self.schema):
                raise ValueError(f"{file} and {files[0]} differ in their columns' names or types.")
        self._cut([name for name in self.schema if not name.startswith(PANDAS_INDEX)])

    def with_columns(self, names: list[str]) -> Self | None:
        if not self.schema.keys() >= set(names):
            return None
        narrowed = copy(self)
        narrowed._cut(names)
        return narrowed

    def read(self, place: Place) -> pl.DataFrame:
        file, top, length = self.pieces[place[0]]
        with parquet_errors(f"Cannot read {file}: "), _few_at_a_time:
            columns = pl.selectors.by_name(self.names)
            block = _scan(file).slice(top, length).select(columns).collect()
        if len(block) != length:
            raise ValueError(f"Cannot read {file}: it has changed since it was opened.")
        return block

    def _cut(self, names: list[str]) -> None:
        self.names, most = names, max(1, 2 * blocks.BLOCK_ENTRIES // max(len(names), 16))
        self.pieces = [
            (file, top, min(most, n - top))
            for file, n in zip(self.files, self.lengths, strict=True)
            for top in range(0, n, most)
        ]
        self.row_edges = np.cumsum([0, *(length for *_, length in self.pieces)])
        self.column_edges = np.array([0, len(names)])


def _scan(file: str) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)
