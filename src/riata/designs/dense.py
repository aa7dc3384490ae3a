"""A NumPy array of any real dtype, order and strides, read where it lies."""

import numpy as np

from riata.designs.base import Design, Moments
from riata.designs.columns import DenseColumns
from riata.designs.products import column_products
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel
from riata.runtime.lanes import LANES, load, store, zero_like
from riata.runtime.threads import parallel_ranges

_NARROW = 72  # Up to this width BLAS spends more on packing a Gram block than on computing it.
_ENTRIES_PER_CALL = 1 << 27  # Bounds the wait for Ctrl-C.


class DenseDesign(Design):
    def __init__(self, array: np.ndarray) -> None:
        if array.dtype == bool:
            array = array.view(np.uint8)
        elif array.dtype.char in "eg" or not (array.dtype.isnative and array.flags.aligned):
            array = array.astype(np.float32 if array.dtype.char == "e" else np.float64)
        self.array = array.view(np.ndarray)
        self.array.flags.writeable = False  # Also spares a second compilation for read-only input.
        self.shape = array.shape
        by_rows = abs(array.strides[1]) < abs(array.strides[0])
        # Columns are gathered from a band of rows, which must be thin if rows are contiguous.
        self.band = 16 if by_rows else 4096

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        return column_products(self.array, vectors, centre)

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        # Measured from one of its own entries, a constant column is exactly 0, and a large mean
        # costs no accuracy.
        origin = self.row(int(weights.argmax()))
        second = np.zeros(self.shape[1])
        sums = column_products(self.array, np.concatenate([weights[None], vectors]), origin, second)
        first = sums[0]
        products = sums[1:] - vectors.sum(axis=1)[:, None] * first
        return Moments(origin + first, second - first * first, products)

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        n, p = self.shape
        if len(columns) < p or 2 * len(rows) < n:
            return super().multiply(columns, coefs, rows)
        return column_products(self.array.T, coefs).take(rows, axis=1)

    def row(self, index: int) -> Floats:
        return self.array[index].astype(float)

    def take(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> DenseColumns:
        taken = np.empty((len(columns), len(rows)))

        def fill(start: int, stop: int) -> None:
            part = slice(start, stop)
            _take(
                self.array, self.band, columns[part], rows, centre[part], scale[part], taken[part]
            )

        parallel_ranges(fill, len(columns), 8 * taken.size)
        return DenseColumns(taken)

    def scatter_rows(self, width: int) -> int:
        return super().scatter_rows(width) if width > _NARROW else _ENTRIES_PER_CALL // width**2

    def add_products(
        self, rows: Ints, roots: Floats, response: Floats, origin: Floats, total: Floats
    ) -> None:
        if len(total) > _NARROW:
            super().add_products(rows, roots, response, origin, total)
        else:
            _add_products(self.array, rows, roots, response, origin, total)


@kernel
def _take(
    X: np.ndarray, band: int, columns: Ints, rows: Ints, centre: Floats, scale: Floats, out: Floats
) -> None:
    for top in range(0, len(rows), band):
        for slot in range(len(columns)):
            j, shift, factor = np.uintp(columns[slot]), centre[slot], scale[slot]
            for i in range(np.uintp(top), np.uintp(min(top + band, len(rows)))):
                out[slot, i] = (X[np.uintp(rows[i]), j] - shift) * factor


@kernel
def _add_products(
    X: np.ndarray, rows: Ints, roots: Floats, response: Floats, origin: Floats, total: Floats
) -> None:
    """Gather a band of rows, and sum its outer products in tiles of 4 x LANES."""
    p, band = X.shape[1], 128
    packs = (len(total) - 1) // LANES + 1
    width = packs * LANES
    block, sums = np.zeros((band, width)), np.zeros((width, width))
    zero = zero_like(block)
    for top in range(0, len(rows), band):
        count = min(band, len(rows) - top)
        for i in range(count):
            row = np.uintp(rows[top + i])
            root = roots[row] if len(roots) else 1.0
            for j in range(p):
                block[i, j] = (X[row, j] - origin[j]) * root
            for k in range(len(response)):
                block[i, p + k] = (response[k, row] - origin[p + k]) * root
            block[i, len(origin)] = root
        for j in range(0, len(total), 4):
            a, b, c, d = np.uintp(j), np.uintp(j + 1), np.uintp(j + 2), np.uintp(j + 3)
            for pack in range(j // LANES + 1):
                sa = sb = sc = sd = zero
                for i in range(count):
                    v = load(block, i * packs + pack)
                    sa, sb = sa + v * block[i, a], sb + v * block[i, b]
                    sc, sd = sc + v * block[i, c], sd + v * block[i, d]
                at = j * packs + pack
                store(sums, at, load(sums, at) + sa)
                store(sums, at + packs, load(sums, at + packs) + sb)
                store(sums, at + 2 * packs, load(sums, at + 2 * packs) + sc)
                store(sums, at + 3 * packs, load(sums, at + 3 * packs) + sd)
    for j in range(len(total)):
        for k in range(len(total)):
            total[j, k] += sums[max(j, k), min(j, k)]
