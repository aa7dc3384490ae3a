"""Least squares as a function of the coefficients, from a Gram matrix alone."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from riata.designs.columns import cross_products, sparse_products
from riata.runtime.arrays import Floats, Ints
from riata.solvers.hessians import FactoredHessian, Profile
from riata.solvers.objectives import Objective, Point, Restriction, quadratic_loss


class GramObjective(Objective):
    """Least squares, with the Hessian `gram - mean mean'`. No row of X is read again."""

    is_quadratic = True

    def __init__(
        self, gram: Floats | sp.csr_array, mean: Floats, linear: Floats, null_loss: float
    ) -> None:
        self.gram, self.mean, self.linear, self.null_loss = gram, mean, linear, null_loss
        self.outputs, self.p = linear.shape
        self.magnitude = (2 * null_loss) ** 0.5
        self.is_sparse = not isinstance(gram, np.ndarray)

    @cached_property
    def squares(self) -> Floats:
        return self.gram.diagonal()

    def restrict(self, variables: Ints) -> "GramRestriction":
        return GramRestriction(self, variables)

    def hessian_times(self, coefs: Floats) -> Floats:
        vectors = coefs.reshape(-1, self.p)
        if self.is_sparse:
            product = sparse_products(self.gram, self.mean, vectors, vectors @ self.mean)
        else:
            product = cross_products(vectors, self.gram)
        return product.reshape(coefs.shape)


class GramRestriction(Restriction):
    def __init__(self, objective: GramObjective, variables: Ints) -> None:
        self.objective, self.variables = objective, variables
        self.output, self.column = np.divmod(variables, objective.p)

    def evaluate(self, coefs: Floats, intercepts: Floats) -> Point:
        objective, linear = self.objective, self.objective.linear.ravel()
        full = np.zeros((len(coefs), len(linear)))
        full[:, self.variables] = coefs
        pull_on_all = linear - objective.hessian_times(full)
        loss = quadratic_loss(objective.null_loss, linear, full, pull_on_all)
        pull = pull_on_all.take(self.variables, axis=1)
        return Point(loss, loss, pull, np.zeros_like(intercepts), None, pull_on_all)

    def pull_on_all(self, point: Point, floor: Floats | None = None) -> Floats:
        return point.evidence

    def dense_hessian(self, eta: Floats | None, which: Ints) -> tuple[Floats, Profile]:
        objective, column, output = self.objective, self.column[which], self.output[which]
        if not isinstance(objective.gram, np.ndarray):
            mean = objective.mean[column]
            block = objective.gram[column][:, column].toarray() - np.outer(mean, mean)
        else:
            block = objective.gram[np.ix_(column, column)]
        return block * (output[:, None] == output), Profile.none(objective.outputs, len(which))

    def factored_hessian(
        self, eta: Floats | None, dtype: DTypeLike
    ) -> tuple[FactoredHessian, Profile]:
        objective = self.objective
        profile = Profile.none(objective.outputs, len(self.column))
        if objective.is_sparse:
            moments = objective.mean[self.column], objective.squares[self.column]
            # One-hot data is singular, which float32 would blur; it would also save nothing here.
            lines = objective.gram, self.column, self.output
            return FactoredHessian.of(*lines, *moments, True), profile
        columns, slot = np.unique(self.column, return_inverse=True)
        gram = objective.gram.take(columns, axis=0).take(columns, axis=1).astype(dtype, copy=False)
        return FactoredHessian.of_gram(gram, slot, self.output), profile
