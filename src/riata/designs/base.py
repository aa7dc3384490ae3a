"""What the solvers ask of a storage. X is never written to, and never copied whole."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from riata.designs.columns import Columns
from riata.designs.memory import working_set_bytes
from riata.designs.scatter import Scatter
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import checkpoint, parallel_sum

BLOCK_ENTRIES = 1 << 20  # Blocks of this many numbers stay in cache.


class Moments(NamedTuple):
    """Weighted column moments. The variance of a constant column is exactly 0."""

    mean: Floats
    variance: Floats
    products: Floats  # vectors @ (X - mean), for the vectors that shared the pass


class Design(ABC):
    """A matrix of n rows and p columns. A storage must supply `correlate` and `take`."""

    shape: tuple[int, int]
    is_sparse = False
    has_cheap_scatter = False  # Whether `scatter` costs about one pass, even if X is sparse.
    # Where not NaN, the scale by which to standardise a column in place of its own spread.
    fixed_scale: Floats | None = None
    covariates: Ints | None = None  # columns that are never penalised
    # For a storage outside this process's memory: the bytes there are for columns taken from it.
    memory: float | None = None
    is_large = False  # Whether a path should end once held-out error has stopped improving.
    shares_passes = False  # Whether reading X costs more than the products of one fit.
    centres_slowly = False  # Whether `correlate` is cheaper where the centre is 0.
    has_rough_pass = False  # Whether `correlate_above` is cheaper than `correlate`.

    @abstractmethod
    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        """`vectors @ (X - centre)`, for vectors of shape (count, n). This is a pass over X."""

    @abstractmethod
    def take(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Columns:
        """`(X[rows, columns] - centre) * scale` in float64, for sorted, distinct rows."""

    def correlate_above(self, vectors: Floats, centre: Floats, floor: Floats) -> Floats:
        """As `correlate`, but a product that is proven smaller than its floor may be rough."""
        return self.correlate(vectors, centre)

    def leaves_in_place(self, columns: int, rows: int) -> bool:
        """Whether `take` would give columns that are read again for each product."""
        return False

    def require_room(self, columns: int, rows: int) -> None:
        """Refuse a working set that would have the system end the process, with nothing kept."""
        needed = working_set_bytes(columns, rows)
        if self.memory is not None and not self.is_sparse and needed > self.memory:
            raise MemoryError(
                f"a working set of {columns:,} columns needs {needed / 1e9:.3g} GB of memory, "
                f"and {self.memory / 1e9:.3g} GB is free"
            )

    def trained_on(self, weights: Floats | None) -> Self:
        """The design as seen by a fit with these row weights, if it learns anything from rows."""
        return self

    def entries_per_column(self) -> Ints | None:
        """How many entries each column stores, for storages where that varies."""
        return None

    def values(self, columns: Ints, rows: Ints) -> Floats:
        """`X[rows, columns].T` as a dense array."""
        return self.take(columns, rows, np.zeros(len(columns)), np.ones(len(columns))).dense()

    def row(self, index: int) -> Floats:
        return self.values(np.arange(self.shape[1]), np.array([index]))[:, 0]

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        """`coefs @ X[rows, columns].T`, for coefficients of shape (count, len(columns))."""
        product = np.empty((len(coefs), len(rows)))
        centre, scale = np.zeros(len(columns)), np.ones(len(columns))
        length = max(1, len(rows) if self.is_sparse else BLOCK_ENTRIES // (len(columns) + 1))
        for start in range(0, len(rows), length):
            checkpoint()
            block = self.take(columns, rows[start : start + length], centre, scale)
            product[:, start : start + length] = block.combine(coefs)
        return product

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        """Column moments under weights that sum to 1, and products with some vectors."""
        n, p = self.shape
        origin = self.row(int(weights.argmax()))
        first, second = np.empty(p), np.empty(p)
        for part in np.array_split(np.arange(p), min(p, 1 + n * p // BLOCK_ENTRIES)):
            block = self.take(part, np.arange(n), origin[part], np.ones(len(part))).dense()
            first[part], second[part] = block @ weights, block**2 @ weights
        mean = origin + first
        return Moments(mean, second - first**2, self.correlate(vectors, mean))

    def scatter(
        self, row_sets: Sequence[Ints], weights: Floats | None, response: Floats
    ) -> Scatter:
        """The scatter of each set of rows, with a response of shape (outputs, n), in one pass."""
        # Measured from one of its own entries, a constant column is exactly 0, and a large mean
        # costs no accuracy.
        heaviest = [rows[0 if weights is None else weights[rows].argmax()] for rows in row_sets]
        origins = np.array([np.concatenate([self.row(i), response[:, i]]) for i in heaviest])
        n, width = self.shape[0], origins.shape[1] + 1
        roots = np.empty(0) if weights is None else np.sqrt(weights)
        length = len(row_sets) * self.scatter_rows(width)

        def sum_over(start: int, stop: int) -> Floats:
            sums = np.zeros((len(row_sets), width, width))
            for first in range(start, stop, length):  # The sets advance together, to share cache.
                ends = first, min(first + length, stop)
                for total, rows, origin in zip(sums, row_sets, origins, strict=True):
                    checkpoint()
                    part = rows[slice(*rows.searchsorted(ends))]
                    self.add_products(part, roots, response, origin, total)
            return sums

        sums = parallel_sum(sum_over, n, n * width * width / 2)
        return Scatter.from_sums(sums, origins)

    def scatter_rows(self, width: int) -> int:
        """How many rows to give `add_products` at a time."""
        return max(512, BLOCK_ENTRIES // width)

    def add_products(
        self, rows: Ints, roots: Floats, response: Floats, origin: Floats, total: Floats
    ) -> None:
        """Add the rows' a a' to `total`, with a = root * ((x, y) - origin, 1). No roots means 1."""
        p = self.shape[1]
        block = self.take(np.arange(p), rows, origin[:p], np.ones(p)).dense()
        tail = np.vstack([response[:, rows] - origin[p:, None], np.ones(len(rows))])
        if len(roots):
            block *= roots[rows]
            tail *= roots[rows]
        cross = tail @ block.T
        total[:p, :p] += block @ block.T
        total[p:, :p] += cross
        total[:p, p:] += cross.T
        total[p:, p:] += tail @ tail.T

    def fold_scatters(
        self, folds: Sequence[Ints], weights: Floats | None, response: Floats
    ) -> Callable[[int | None], tuple[Scatter, Scatter]]:
        """For folds that partition the rows: a function from a fold to the scatters of its training
        and its held-out rows, both as its fit sees them. For None, the first is that of all rows.
        """
        parts = self.scatter(folds, weights, response)
        return lambda fold: (parts.merged(without=fold), parts.only(fold or 0))

    def first_unusable(self) -> tuple[int, int] | None:
        """The row and column of the first entry that is NaN or infinite."""
        n, p = self.shape
        sums = self.correlate(np.zeros((1, n)), np.zeros(p))[0]  # 0 * infinity is NaN too.
        if np.isfinite(sums).all():
            return None
        column = int(np.isfinite(sums).argmin())
        return int(np.isfinite(self.values(np.array([column]), np.arange(n))[0]).argmin()), column
