"""An array of another library, such as CuPy or PyTorch, which stays on its device.

Everything here goes through the array API. Only vectors, working sets and Gram matrices cross.
"""

from collections.abc import Iterator
from typing import Any

import array_api_compat as compat
import numpy as np

from riata.designs.base import Design, Moments
from riata.designs.columns import DenseColumns
from riata.designs.memory import memory_budget
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import checkpoint

_BLOCK_ENTRIES = 1 << 24  # Bounds the float64 copies that are made on the device.
_BAND = 4096  # Rows that are summed in float32. The rounding margin grows with it.
_SINGLE = np.finfo(np.float32)


def to_host(array: Any) -> np.ndarray:
    if compat.is_torch_array(array):
        return array.detach().cpu().numpy()
    return array.get() if compat.is_cupy_array(array) else np.from_dlpack(array, device="cpu")


class DeviceDesign(Design):
    def __init__(self, array: Any) -> None:
        self.array = array.detach() if compat.is_torch_array(array) else array
        self.shape = int(array.shape[0]), int(array.shape[1])
        self.device, xp = compat.device(array), self.xp
        if xp.isdtype(array.dtype, "complex floating"):
            raise ValueError(f"X must hold real numbers, not {array.dtype}")
        if "float64" not in xp.__array_namespace_info__().dtypes(device=self.device):
            raise ValueError(f"X is on {self.device}, which has no float64. Move it to the CPU.")
        self.has_rough_pass = array.dtype == xp.float32
        self.memory = memory_budget()
        self._lengths: Any = None

    @property
    def xp(self) -> Any:
        return compat.array_namespace(self.array)

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        return self._correlate(vectors, centre, None)

    def correlate_above(self, vectors: Floats, centre: Floats, floor: Floats) -> Floats:
        """A pass in float32 that reads X where it lies, and another in float64 over near misses.

        A sum of m products in float32 is off by at most m eps / 2 times the vectors' lengths.
        """
        xp, n = self.xp, self.shape[0]
        sizes = np.abs(vectors).max(axis=1, keepdims=True) + np.finfo(float).tiny
        unit = vectors / sizes
        single = self._put(unit.astype(np.float32))
        sums = xp.zeros((len(vectors), self.shape[1]), dtype=xp.float64, device=self.device)
        for top in range(0, n, _BAND):
            band = slice(top, min(top + _BAND, n))
            sums += xp.astype(single[:, band] @ self.array[band, :], xp.float64)
        products = (to_host(sums) - np.outer(unit.sum(axis=1), centre)) * sizes
        rounding = (min(n, _BAND) + 2) * float(_SINGLE.eps) * np.linalg.norm(unit, axis=1)
        margin = (np.outer(rounding, self._column_lengths()) + n * float(_SINGLE.tiny)) * sizes
        near = np.flatnonzero(~(np.abs(products) + margin < floor).all(axis=0))
        exact = self._correlate(vectors, centre[near], near)
        if (np.abs(exact - products[:, near]) > margin[:, near]).any():
            return self.correlate(vectors, centre)  # The library is set to a lower precision.
        products[:, near] = exact
        return products

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        # Measured from one of its own entries, a constant column is exactly 0.
        origin, both = self.row(int(weights.argmax())), self._put(np.vstack([weights, vectors]))
        sums = second = 0.0
        for band, block in self._blocks(None, origin):
            sums = sums + both[:, band] @ block
            second = second + both[:1, band] @ (block * block)
        first, products = to_host(sums)[0], to_host(sums)[1:]
        products = products - np.outer(vectors.sum(axis=1), first)
        return Moments(origin + first, to_host(second)[0] - first * first, products)

    def row(self, index: int) -> Floats:
        return to_host(self.xp.astype(self.array[index, :], self.xp.float64))

    def take(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> DenseColumns:
        self.require_room(len(columns), len(rows))
        taken, factor = np.empty((len(columns), len(rows))), self._put(scale)
        for band, block in self._blocks(columns, centre):
            part = slice(*rows.searchsorted([band.start, band.stop]))
            if part.stop - part.start < band.stop - band.start:
                block = self.xp.take(block, self._put(rows[part] - band.start), axis=0)
            taken[:, part] = to_host(block * factor).T
        return DenseColumns(taken)

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        product, weights = np.empty((len(coefs), self.shape[0])), self._put(coefs)
        for band, block in self._blocks(columns, np.zeros(len(columns))):
            product[:, band] = to_host(weights @ block.T)
        return product[:, rows]

    def scatter_rows(self, width: int) -> int:
        return max(1, _BLOCK_ENTRIES // width)

    def add_products(
        self, rows: Ints, roots: Floats, response: Floats, origin: Floats, total: Floats
    ) -> None:
        xp, p = self.xp, self.shape[1]
        tail = np.vstack([response[:, rows] - origin[p:, None], np.ones(len(rows))]).T
        block = xp.astype(xp.take(self.array, self._put(rows), axis=0), xp.float64)
        block = xp.concat([block - self._put(origin[:p]), self._put(tail)], axis=1)
        if len(roots):
            block *= self._put(roots[rows, None])
        total += to_host(block.T @ block)

    def _correlate(self, vectors: Floats, centre: Floats, columns: Ints | None) -> Floats:
        there = self._put(vectors)
        products = (there[:, band] @ block for band, block in self._blocks(columns, centre))
        return np.array(to_host(sum(products, 0.0)))

    def _column_lengths(self) -> Floats:
        if self._lengths is None:
            blocks = self._blocks(None, np.zeros(self.shape[1]))
            squares = sum((self.xp.sum(block * block, axis=0) for _, block in blocks), 0.0)
            self._lengths = np.sqrt(to_host(squares))
        return self._lengths

    def _blocks(self, columns: Ints | None, centre: Floats) -> Iterator[tuple[slice, Any]]:
        """Bands of rows of some columns, or of all, centred and in float64."""
        xp, n, shift = self.xp, self.shape[0], self._put(centre)
        chosen = None if columns is None else self._put(columns)
        length = max(1, _BLOCK_ENTRIES // max(1, len(centre)))
        for top in range(0, n, length):
            checkpoint()
            band = slice(top, min(top + length, n))
            block = self.array[band, :]
            if chosen is not None:
                block = xp.take(block, chosen, axis=1)
            yield band, xp.astype(block, xp.float64, copy=False) - shift

    def _put(self, values: np.ndarray) -> Any:
        return self.xp.asarray(np.array(values, order="C"), device=self.device)
