"""Cholesky factors for a path's supports, each of which keeps most of the one before it."""

import numpy as np
from scipy.linalg.blas import dtrsm

from riata.runtime.arrays import Bools, Floats, Ints


class NestedFactor:
    """`root.T @ root` is the matrix on the variables in `order`.

    A variable that leaves spoils the factor from its place on. So those that will stay longest go
    first, which is known since the whole path is.
    """

    def __init__(self, matrix: Floats, selected: Bools) -> None:
        self.matrix = matrix
        self.selected = np.vstack([selected, np.zeros(len(matrix), bool)])
        self.order: Ints = np.empty(0, np.intp)
        self.root: Floats = np.empty((0, 0))

    def advance(self, position: int) -> None:
        """To the variables that are selected at this position, which is not before the last."""
        ahead = self.selected[position:]
        is_kept, is_new = ahead[0, self.order], ahead[0].copy()
        kept = len(is_kept) if is_kept.all() else int(is_kept.argmin())
        is_new[self.order[:kept]] = False
        new = np.flatnonzero(is_new)
        new = new[(-ahead[:, new].argmin(axis=0)).argsort(kind="stable")]
        self.order = np.concatenate([self.order[:kept], new])

        columns = self.matrix.take(new, axis=0).take(self.order, axis=1).T
        old, self.root = self.root[:kept, :kept], np.zeros((len(self.order),) * 2, order="F")
        above = dtrsm(1.0, old, columns[:kept], trans_a=True) if kept else columns[:0]
        self.root[:kept, :kept], self.root[:kept, kept:] = old, above
        self.root[kept:, kept:] = np.linalg.cholesky(columns[kept:] - above.T @ above, upper=True)
