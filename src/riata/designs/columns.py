"""A few columns of X in float64: the only form of the data that the inner solvers see."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from riata.designs.products import column_products, weighted_gram
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel, tight_kernel
from riata.runtime.lanes import LANES, lane, lane_zeros, load, to_lanes
from riata.runtime.sparse_lanes import sparse_add, sparse_dot
from riata.runtime.threads import checkpoint, parallel_ranges, parallel_sum

_SMALL = 100_000  # BLAS copies an array of up to this many entries without leaving the cache.
_MANY_COLUMNS = 48


def cross_products(left: Floats, right: Floats) -> Floats:
    """`left @ right.T` on the threads at hand."""
    if right.flags.c_contiguous:
        is_quicker = right.size * len(left) > 10 * _SMALL and 4 * len(right) > len(left)
    else:
        is_quicker = right.size > _SMALL and len(left) <= 2 * LANES
    if is_quicker and right.dtype == float:
        return column_products(right.T, left)
    product = np.empty((len(left), len(right)), left.dtype)

    def fill(start: int, stop: int) -> None:
        np.matmul(left, right[start:stop].T, out=product[:, start:stop])

    parallel_ranges(fill, len(right), right.size * (1 + len(left) / 8))
    return product


def self_products(vectors: Floats, roots: Floats | None = None, dtype: DTypeLike = float) -> Floats:
    """`vectors @ vectors.T` on the threads at hand, after scaling each entry by its root."""
    length = max(2048, 4 * len(vectors))  # A scaled block should still be in cache when it is used.

    def product(start: int, stop: int) -> Floats:
        checkpoint()
        part = vectors[:, start:stop]
        if roots is not None:
            part = np.multiply(part, roots[start:stop], out=np.empty(part.shape, dtype))
        return part @ part.T

    def over(start: int, stop: int) -> Floats:
        total = product(start, min(start + length, stop))
        for first in range(start + length, stop, length):
            total += product(first, min(first + length, stop))
        return total

    return parallel_sum(over, vectors.shape[1], vectors.size * len(vectors) / 32)


def sparse_products(
    matrix: sp.csr_array, centre: Floats, vectors: Floats, totals: Floats
) -> Floats:
    """`vectors @ matrix.T - outer(totals, centre)`."""
    if len(vectors) == 1:
        return (matrix @ vectors[0] - totals * centre)[None]
    products = np.empty((len(vectors), matrix.shape[0]))
    for first in range(0, len(vectors), LANES):
        part = slice(first, first + LANES)
        _gather(*csr_arrays(matrix), to_lanes(vectors[part]), centre, totals[part], products[part])
    return products


def csr_arrays(matrix: sp.csr_array) -> tuple[Floats, Ints, Ints]:
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.data, indices, matrix.indptr.astype(np.uintp)


class DenseColumns(NamedTuple):
    """Columns as the rows of an array."""

    values: Floats

    def dense(self) -> Floats:
        return self.values

    def pick(self, which: Ints) -> "DenseColumns":
        return DenseColumns(self.values[which])

    def combine(self, coefs: Floats) -> Floats:
        """One linear combination of the columns for each row of `coefs`."""
        return cross_products(coefs, self.values.T)

    def correlate(self, vectors: Floats) -> Floats:
        return cross_products(vectors, self.values)

    def gram(self, weights: Floats, dtype: DTypeLike = float) -> Floats:
        if dtype is float and len(self.values) >= _MANY_COLUMNS:
            return weighted_gram(self.values, weights)
        return self_products(self.values, np.sqrt(weights), dtype)


class SparseColumns(NamedTuple):
    """Columns as the rows of a CSR matrix, each less a constant that is never filled in."""

    values: sp.csr_array
    centre: Floats

    def dense(self) -> Floats:
        return self.values.toarray() - self.centre[:, None]

    def pick(self, which: Ints) -> "SparseColumns":
        return SparseColumns(self.values[which], self.centre[which])

    def combine(self, coefs: Floats) -> Floats:
        shifts = coefs @ self.centre
        if len(coefs) == 1:
            return (self.values.T @ coefs[0] - shifts)[None]
        combined = np.empty((len(coefs), self.values.shape[1]))
        for first in range(0, len(coefs), LANES):
            part = slice(first, first + LANES)
            sums = lane_zeros(self.values.shape[1])
            _spread(*csr_arrays(self.values), coefs[part], shifts[part], sums, combined[part])
        return combined

    def correlate(self, vectors: Floats) -> Floats:
        return sparse_products(self.values, self.centre, vectors, vectors.sum(axis=1))

    def gram(self, weights: Floats, dtype: DTypeLike = float) -> Floats:
        means = self.values @ weights - self.centre * weights.sum() / 2
        half = np.outer(-means, self.centre)
        _add_half_gram(*csr_arrays(self.values.tocsc()), np.array(weights), half)
        return (half + half.T).astype(dtype, copy=False)

    def uncentred_gram(self, weights: Floats) -> sp.csr_array:
        values = self.values
        by_rows = values.T.tocsr()
        by_rows.data *= weights.repeat(np.diff(by_rows.indptr))
        # Each thread gets as many entries as the others.
        parts = parallel_ranges(
            lambda *ends: values[slice(*values.indptr.searchsorted(ends))] @ by_rows,
            values.nnz + 1,
            50 * values.nnz,
        )
        return parts[0] if len(parts) == 1 else sp.vstack(parts, format="csr")


Columns = DenseColumns | SparseColumns


@tight_kernel
def _add_half_gram(
    data: Floats, indices: Ints, starts: Ints, weights: Floats, half: Floats
) -> None:
    """Row by row, add what with its transpose is the Gram matrix."""
    for i in range(len(weights)):
        for at in range(starts[i], starts[i + 1]):
            line, weighted = half[indices[at]], weights[i] * data[at]
            line[indices[at]] += weighted * data[at] / 2
            for other in range(starts[i], at):
                line[indices[other]] += weighted * data[other]


@tight_kernel
def _gather(
    data: Floats,
    indices: Ints,
    starts: Ints,
    pack: Floats,
    centre: Floats,
    totals: Floats,
    out: Floats,
) -> None:
    for j in range(len(centre)):
        total = sparse_dot(data, indices, starts[j], starts[j + 1], pack)
        for v in range(len(out)):
            out[v, j] = lane(total, v) - totals[v] * centre[j]


@kernel
def _spread(
    data: Floats,
    indices: Ints,
    starts: Ints,
    coefs: Floats,
    shifts: Floats,
    sums: Floats,
    out: Floats,
) -> None:
    pack = np.zeros((coefs.shape[1], LANES))
    for j in range(len(pack)):
        for v in range(len(out)):
            pack[j, v] = coefs[v, j]
    for j in range(len(pack)):
        sparse_add(data, indices, starts[j], starts[j + 1], sums, load(pack, j))
    for i in range(len(sums)):
        for v in range(len(out)):
            out[v, i] = sums[i, v] - shifts[v]
