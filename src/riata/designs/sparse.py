"""A SciPy sparse matrix of any format, held by columns and never made dense."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.designs.base import Design, Moments
from riata.designs.columns import SparseColumns
from riata.runtime.arrays import Floats, Ints, read_only
from riata.runtime.compile import kernel, tight_kernel
from riata.runtime.lanes import LANES, lane, load, to_lanes, zero_like
from riata.runtime.sparse_lanes import sparse_dot
from riata.runtime.threads import parallel_ranges


class SparseDesign(Design):
    """Columns that are mostly stored are centred entry by entry, so that a large mean costs no
    accuracy. The mean of any other column is small beside its spread, and is subtracted afterwards.
    """

    is_sparse = True

    def __init__(self, matrix: Any) -> None:
        if matrix.dtype != np.float64 and not getattr(matrix, "has_canonical_format", True):
            matrix = matrix.astype(bool if matrix.dtype == bool else float)  # Sums could overflow.
        columns = matrix.tocsc()
        if not columns.has_canonical_format:
            columns = columns.copy()
            columns.sum_duplicates()
        self.shape = columns.shape
        self.transposed = sp.csr_array(
            (columns.data.astype(float, copy=False), columns.indices, columns.indptr),
            shape=self.shape[::-1],
        )
        self.arrays = (
            _frozen(self.transposed.data),
            _frozen(columns.indices.astype(np.int32, copy=False).view(np.uint32)),
            _frozen(columns.indptr.astype(np.uintp)),
        )
        self.counts = np.diff(columns.indptr)

    def entries_per_column(self) -> Ints:
        return self.counts

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        products = np.empty((len(vectors), self.shape[1]))
        if len(vectors) <= 2 and 2 * self.counts.max() <= self.shape[0]:  # Lanes would be empty.
            for vector, out in zip(vectors, products, strict=True):
                np.subtract(self.transposed @ vector, vector.sum() * centre, out=out)
            return products
        for first in range(0, len(vectors), LANES):
            self._correlate_pack(vectors[first : first + LANES], centre, products[first:][:LANES])
        return products

    def _correlate_pack(self, vectors: Floats, centre: Floats, out: Floats) -> None:
        pack, totals = to_lanes(vectors), to_lanes(vectors.sum(axis=1)[:, None])
        parallel_ranges(
            lambda start, stop: _correlate(*self.arrays, pack, totals, centre, start, stop, out),
            self.shape[1],
            10 * len(self.arrays[0]),
        )

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        mean, variance = np.empty(self.shape[1]), np.empty(self.shape[1])
        _moments(*self.arrays, weights, int(np.count_nonzero(weights)), mean, variance)
        return Moments(mean, variance, self.correlate(vectors, mean))

    def take(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> SparseColumns:
        position = np.full(self.shape[0], -1, np.int32)
        position[rows] = np.arange(len(rows), dtype=np.int32)
        counts = self.counts[columns]
        mostly_stored = (2 * counts > self.shape[0]) & (centre != 0)
        size = int(np.where(mostly_stored, len(rows), counts).sum())
        data, indices = np.empty(size), np.empty(size, np.int32)
        starts = np.zeros(len(columns) + 1, np.int64)
        explicit = np.where(mostly_stored, centre, 0.0)
        _take(*self.arrays, columns, position, explicit, scale, data, indices, starts)
        pointers = starts.astype(np.int32) if size < 2**31 else starts
        taken = data[: starts[-1]], indices[: starts[-1]], pointers
        values = sp.csr_array(taken, shape=(len(columns), len(rows)))
        return SparseColumns(values, (centre - explicit) * scale)


def _frozen(array: np.ndarray) -> np.ndarray:
    return read_only(np.ascontiguousarray(array))


@tight_kernel
def _correlate(
    data: Floats,
    indices: Ints,
    starts: Ints,
    pack: Floats,
    totals: Floats,
    centre: Floats,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    n = len(pack)
    for j in range(start, stop):
        entry, end = starts[j], starts[j + 1]
        total = zero_like(pack)
        if 2 * (end - entry) > n:
            for i in range(n):
                stored = entry < end and indices[entry] == i
                total += load(pack, i) * ((data[entry] if stored else 0.0) - centre[j])
                entry += np.uintp(stored)
        else:
            total = sparse_dot(data, indices, entry, end, pack) - load(totals, 0) * centre[j]
        for v in range(len(out)):
            out[v, j] = lane(total, v)


@kernel
def _moments(
    data: Floats,
    indices: Ints,
    starts: Ints,
    weights: Floats,
    rows_with_weight: int,
    mean: Floats,
    variance: Floats,
) -> None:
    for j in range(len(mean)):
        first = covered = some_entry = 0.0
        count = 0
        for at in range(starts[j], starts[j + 1]):
            weight = weights[indices[at]]
            first += weight * data[at]
            covered += weight
            count += weight > 0
            some_entry = data[at] if weight > 0 else some_entry
        # Measured from one of its own entries, a constant column is exactly 0.
        full = count == rows_with_weight
        origin, absent = (some_entry, 0.0) if full else (first, max(1 - covered, 0.0))
        first, second = -absent * origin, absent * origin * origin
        for at in range(starts[j], starts[j + 1]):
            difference = data[at] - origin
            first += weights[indices[at]] * difference
            second += weights[indices[at]] * difference * difference
        mean[j], variance[j] = origin + first, second - first * first


@kernel
def _take(
    data: Floats,
    indices: Ints,
    starts: Ints,
    columns: Ints,
    position: Ints,
    centre: Floats,
    scale: Floats,
    new_data: Floats,
    new_indices: Ints,
    new_starts: Ints,
) -> None:
    """Gather columns onto the rows that have a position. Those with a centre are filled in."""
    size = 0
    for slot in range(len(columns)):
        entry, end = starts[columns[slot]], starts[columns[slot] + 1]
        if centre[slot] != 0:
            for i in range(len(position)):
                stored = entry < end and indices[entry] == i
                if position[i] >= 0:
                    value = (data[entry] if stored else 0.0) - centre[slot]
                    new_data[size], new_indices[size] = value * scale[slot], position[i]
                    size += 1
                entry += np.uintp(stored)
        else:
            for at in range(entry, end):
                if position[indices[at]] >= 0:
                    new_data[size] = data[at] * scale[slot]
                    new_indices[size] = position[indices[at]]
                    size += 1
        new_starts[slot + 1] = size
