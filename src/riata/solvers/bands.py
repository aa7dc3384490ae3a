"""The loss and its pull on tall columns, a band of rows at a time.

Taken whole, the predictors, the residuals and the columns would each go to memory and back.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from riata.designs.columns import Columns, DenseColumns, SparseColumns, csr_arrays
from riata.designs.products import along_rows, down_columns
from riata.families.base import Family, evaluate_one
from riata.runtime.arrays import Floats, Ints, read_only
from riata.runtime.compile import OPTIONS, kernel, step
from riata.runtime.lanes import LANES, load, store
from riata.runtime.sparse_lanes import sparse_add, sparse_dot
from riata.runtime.threads import checkpoint, parallel_sum
from riata.solvers.objectives import Point

_BAND = 512
_WIDEST, _SHORTEST = 256, 8000  # Wider bands leave the cache, and shorter columns stay in it.
_ROWS_PER_CALL = 1 << 18  # Bounds the wait for Ctrl-C.


class Bands:
    def __init__(self, family: Family, columns: Columns, offset: Floats | None) -> None:
        self.data, (self.size, self.n) = family.data, columns.values.shape
        self.offset = np.empty(0) if offset is None else offset[0]
        self.add: Callable[..., None]
        self.arrays: tuple[np.ndarray, ...]
        if isinstance(columns, SparseColumns):
            self.add, self.arrays = _add_sparse_bands, csr_arrays(columns.values.T.tocsr())
            self.centre = columns.centre
        else:
            self.add, self.arrays = _add_dense_bands, (read_only(columns.values), np.zeros(self.n))
            self.centre = np.zeros(self.size)

    @staticmethod
    def pay(family: Family, columns: Columns) -> bool:
        if not (isinstance(columns, DenseColumns | SparseColumns) and hasattr(family.data, "band")):
            return False
        size, n = columns.values.shape
        widest = n // 4 if isinstance(columns, SparseColumns) else _WIDEST
        return n >= _SHORTEST and 1 < size <= widest

    def evaluate(self, coefs: Floats, intercepts: Floats) -> Point:
        """For up to LANES alphas."""
        size, n, count = self.size, self.n, len(coefs)
        eta, residual = np.empty((count + 3, n)), np.empty((count, n))  # With the spare sums.
        model = read_only(coefs), intercepts[:, 0] - coefs @ self.centre, self.offset

        def over_rows(top: int, bottom: int) -> Floats:
            sums = np.zeros((count, size + 3))
            for start in range(top, bottom, _ROWS_PER_CALL):
                checkpoint()
                rows = start, min(start + _ROWS_PER_CALL, bottom)
                self.add(self.data, *self.arrays, *model, rows, eta, residual, sums)
            return sums

        sums = parallel_sum(over_rows, n, count * (self.arrays[0].size + 40 * n))
        loss, pearson, total = sums[:, size:].T.copy()
        pull = sums[:, :size] - total[:, None] * self.centre
        return Point(loss, pearson, pull, total[:, None], eta[:count, None], residual[:, None])


def _band(data: Any, top: int, bottom: int) -> Any:
    """Inside a kernel, the `band` of a family's `data`."""
    raise NotImplementedError


@overload(_band, jit_options=OPTIONS, strict=False)
def _compiled_band(data: Any, top: Any, bottom: Any) -> Any:
    return data.instance_class.band


@step
def _add_loss(
    data: Any,
    intercepts: Floats,
    offset: Floats,
    top: int,
    bottom: int,
    eta: Floats,
    residual: Floats,
    sums: Floats,
) -> None:
    """Complete a band's predictors. The sums end with the loss, Pearson's sum and the residuals."""
    own = _band(data, top, bottom)
    for a in range(len(residual)):
        predictor, part = eta[a, top:bottom], residual[a, top:bottom]
        for i in range(len(part)):
            predictor[i] += intercepts[a] + (offset[np.uintp(top + i)] if len(offset) else 0.0)
        loss, pearson = evaluate_one(own, predictor.reshape(1, -1), part.reshape(1, -1))
        total = 0.0
        for i in range(len(part)):
            total += part[i]
        sums[a, -3] += loss
        sums[a, -2] += pearson
        sums[a, -1] += total


@kernel
def _add_dense_bands(
    data: Any,
    values: Floats,
    no_centre: Floats,
    coefs: Floats,
    intercepts: Floats,
    offset: Floats,
    rows: tuple[int, int],
    eta: Floats,
    residual: Floats,
    sums: Floats,
) -> None:
    every, nothing = (0, len(values)), np.empty(0)
    for top in range(rows[0], rows[1], _BAND):
        bottom = min(top + _BAND, rows[1])
        for a in range(len(coefs)):
            for i in range(np.uintp(top), np.uintp(bottom)):
                eta[a, i] = 0.0
        along_rows(values, no_centre, coefs, every, (top, bottom), eta, nothing)
        _add_loss(data, intercepts, offset, top, bottom, eta, residual, sums)
        down_columns(values.T, None, residual, (top, bottom), every, sums, nothing)


@kernel
def _add_sparse_bands(
    data: Any,
    values: Floats,
    indices: Ints,
    starts: Ints,
    coefs: Floats,
    intercepts: Floats,
    offset: Floats,
    rows: tuple[int, int],
    eta: Floats,
    residual: Floats,
    sums: Floats,
) -> None:
    """The columns come by rows, and the alphas in lanes."""
    count, size = coefs.shape
    packed, pull, band = np.zeros((size, LANES)), np.zeros((size, LANES)), np.zeros((_BAND, LANES))
    for a in range(count):
        for j in range(size):
            packed[j, a] = coefs[a, j]
    for top in range(rows[0], rows[1], _BAND):
        first, bottom = np.uintp(top), min(top + _BAND, rows[1])
        own = range(first, np.uintp(bottom))
        for i in own:
            store(band, i - first, sparse_dot(values, indices, starts[i], starts[1:][i], packed))
        for a in range(count):
            for i in own:
                eta[a, i] = band[i - first, a]
        _add_loss(data, intercepts, offset, top, bottom, eta, residual, sums)
        for a in range(count):
            for i in own:
                band[i - first, a] = residual[a, i]
        for i in own:
            sparse_add(values, indices, starts[i], starts[1:][i], pull, load(band, i - first))
    for a in range(count):
        for j in range(size):
            sums[a, j] += pull[j, a]
