"""An array that stays on disk or on a cluster."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.designs.base import Design
from riata.designs.blocked import BlockedDesign
from riata.designs.blocks import Blocks
from riata.designs.dense import DenseDesign
from riata.designs.sparse import SparseDesign
from riata.runtime.arrays import Floats
from riata.tables.model import Encoding
from riata.tables.stored import StoredTable
from riata.tables.unloaded import Unloaded


class StoredArray(Unloaded):
    """Only to have its gaps filled is it treated as a table."""

    def __init__(self, blocks: Blocks, is_sparse: bool = False) -> None:
        self.blocks, self.is_sparse = blocks, is_sparse

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks.shape

    def learn(self, weights: Floats, impute: bool) -> tuple[Design, Encoding | None]:
        if not impute or self.is_sparse:
            return self._design(), None
        design, encoding = StoredTable(self.blocks.by_rows(), None).learn(weights, impute)
        is_whole = design.shape == self.shape and weights.all()
        return self._design() if is_whole else design, encoding

    def apply(self, encoding: Encoding | None, impute: bool) -> tuple[Design, list[str]]:
        if encoding is None:
            return self._design(), []
        return StoredTable(self.blocks.by_rows(), None).apply(encoding, impute)

    def _design(self) -> Design:
        return BlockedDesign(self.blocks, _open, self.is_sparse)


def is_sparse_chunk(chunk: Any) -> bool:
    """True of SciPy's sparse arrays and of PyData's."""
    return sp.issparse(chunk) or hasattr(chunk, "to_scipy_sparse")


def _open(chunk: Any) -> Design:
    if is_sparse_chunk(chunk):
        return SparseDesign(
            chunk if sp.issparse(chunk) else chunk.asformat("coo").to_scipy_sparse()
        )
    if np.ma.is_masked(chunk):
        chunk = chunk.astype(float).filled(np.nan)
    return DenseDesign(np.asarray(chunk))
