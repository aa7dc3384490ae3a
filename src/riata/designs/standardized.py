"""A design as the solvers see it: the rows that have weight, centred and scaled."""

from typing import NamedTuple

import numpy as np

from riata.designs.base import Design
from riata.designs.columns import Columns
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compile import tight_kernel

_NEAR_ZERO = 4  # A centre of so many spreads costs two bits if it is taken off afterwards.


class UnusableColumnError(ValueError):
    """A column's moments are not finite. The caller knows its name, and finds the cause."""

    def __init__(self, column: int) -> None:
        super().__init__(f"column {column} of X has no finite variance")
        self.column = column


class Scaling(NamedTuple):
    """Column j enters as (x - centre) * factor, so that c = b / factor is what is penalised."""

    centre: Floats
    factor: Floats  # 0 for a column that cannot be used
    norm: Floats  # the weighted root mean square of the column as it enters

    @classmethod
    def from_moments(
        cls, design: Design, mean: Floats, variance: Floats, standardize: bool, centred: bool
    ) -> "Scaling":
        squares = variance if centred else variance + mean * mean
        if not np.isfinite(squares.max()):
            raise UnusableColumnError(int(np.isfinite(squares).argmin()))
        usable = (variance if standardize else squares) > 0
        if standardize:
            spread = np.sqrt(np.where(usable, variance, 1.0))
            if design.fixed_scale is not None:
                spread = np.where(np.isnan(design.fixed_scale), spread, design.fixed_scale)
            factor = usable / spread
        else:
            factor = usable.astype(float)
        centre = mean if centred else np.zeros(len(mean))
        return cls(centre, factor, np.sqrt(np.abs(squares)) * factor)

    def has_small_centre(self) -> Bools:
        """Whether a column's centre may be taken off after a product, and not entry by entry."""
        return np.abs(self.centre) * self.factor <= _NEAR_ZERO * self.norm


class Standardized(NamedTuple):
    """A view that copies nothing, which is also how a fold sees X."""

    design: Design
    rows: Ints
    scaling: Scaling

    def correlate(self, vectors: Floats, floor: Floats | None = None) -> Floats:
        """Products that are proven smaller than their `floor` may be rough."""
        centre, factor, _ = self.scaling
        vectors = on_all_rows(vectors, self.rows, self.design.shape[0])
        is_dear = self.design.centres_slowly and len(vectors) > 1
        if is_dear and self.scaling.has_small_centre().all():
            products = self.design.correlate(vectors, np.zeros_like(centre))
            _centre_and_scale(products, vectors.sum(axis=1), centre, factor)
            return products
        if floor is None:
            products = self.design.correlate(vectors, centre)
        else:
            floor = np.divide(floor, factor, np.full(floor.shape, np.inf), where=factor > 0)
            products = self.design.correlate_above(vectors, centre, floor)
        products *= factor
        return products

    def combine(self, coefs: Floats) -> Floats:
        """One combination of all the columns for each row of `coefs`."""
        centre, factor, _ = self.scaling
        coefs = coefs * factor
        product = self.design.multiply(np.arange(len(factor)), coefs, self.rows)
        return product - (coefs @ centre)[:, None]

    def take(self, columns: Ints) -> Columns:
        centre, factor, _ = self.scaling
        return self.design.take(columns, self.rows, centre[columns], factor[columns])


@tight_kernel
def _centre_and_scale(products: Floats, totals: Floats, centre: Floats, factor: Floats) -> None:
    for v, total in enumerate(totals):
        for j in range(len(centre)):
            products[v, j] = (products[v, j] - total * centre[j]) * factor[j]


def on_all_rows(vectors: Floats, rows: Ints, n: int) -> Floats:
    """Vectors over some rows, with zeros on the others."""
    if len(rows) == n:
        return vectors
    spread = np.zeros((len(vectors), n))
    for full, vector in zip(spread, vectors, strict=True):
        full[rows] = vector
    return spread
