"""A NumPy array of any real dtype, order and strides, read where it lies."""

import numpy as np

from riata.designs.base import Design, Moments
from riata.designs.columns import DenseColumns
from riata.designs.products import column_products
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel
from riata.runtime.threads import parallel_ranges
from riata.runtime.tiles import PADDING, WIDE, add_narrow_tiles, add_wide_tiles, aligned

_BAND = 128  # Rows that are gathered at a time.
_NARROW = 1024  # Up to this width, a gathered band and its sums stay in cache.
_ENTRIES_PER_CALL = 1 << 32  # Bounds the wait for Ctrl-C.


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
        self.centres_slowly = not by_rows
        # Columns are gathered from a band of rows, which must be thin if rows are contiguous.
        self.band = 16 if by_rows else 4096

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        return column_products(self.array, vectors, centre if centre.any() else None)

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
        if len(columns) < p or 2 * len(rows) < n or len(coefs) > 16:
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
    """Gather a band of rows, and sum its outer products over the upper triangle."""
    p, size = X.shape[1], len(total)
    width = (size + -size % WIDE) | 8  # An odd count of cache lines spreads a column over the cache
    block = aligned(np.zeros(_BAND * width + 8)).reshape(_BAND, width)
    sums = aligned(np.zeros((size + PADDING) * width + 8)).reshape(-1, width)
    band, root = np.empty(_BAND, np.uintp), np.ones(_BAND)
    for top in range(0, len(rows), _BAND):
        count = min(_BAND, len(rows) - top)
        for i in range(count):
            band[i] = rows[top + i]
            if len(roots):
                root[i] = roots[band[i]]
            for k in range(len(response)):
                block[i, p + k] = (response[k, band[i]] - origin[p + k]) * root[i]
            block[i, size - 1] = root[i]
        if abs(X.strides[1]) < abs(X.strides[0]):
            for i in range(count):
                line, weight = X[band[i]], root[i]
                for j in range(p):
                    block[i, j] = (line[j] - origin[j]) * weight
        else:
            for j in range(0, p - 3, 4):
                a, b, c, d = X[:, j], X[:, j + 1], X[:, j + 2], X[:, j + 3]
                oa, ob, oc, od = origin[j], origin[j + 1], origin[j + 2], origin[j + 3]
                out = block[:, j:]
                for i in range(count):
                    row, weight = band[i], root[i]
                    w, x, y, z = a[row] - oa, b[row] - ob, c[row] - oc, d[row] - od
                    out[i, 0], out[i, 1] = w * weight, x * weight
                    out[i, 2], out[i, 3] = y * weight, z * weight
            for j in range(np.uintp(p - p % 4), np.uintp(p)):
                for i in range(count):
                    block[i, j] = (X[band[i], j] - origin[j]) * root[i]
        for left in range(0, size, WIDE):
            columns = 0, min(left + WIDE, size)
            if 2 * (size - left) > WIDE:
                add_wide_tiles(block, None, (0, count), columns, block[:, left:], sums[:, left:])
            else:
                add_narrow_tiles(block, None, (0, count), columns, block[:, left:], sums[:, left:])
    for j in range(size):
        for k in range(size):
            total[j, k] += sums[min(j, k), max(j, k)]
