"""The loss as a function of the standardised coefficients: from rows, or from a Gram matrix."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from riata.designs.columns import cross_products, self_products, sparse_products
from riata.designs.standardized import Standardized
from riata.families.base import Curvature, Evaluation, Family
from riata.penalties.groups import GroupPenalty
from riata.penalties.penalty import Penalty
from riata.runtime.arrays import EPSILON, Bools, Floats, Ints
from riata.solvers.hessians import FactoredHessian, Profile

_CANCELLATION = 1e4
_SMALL_PRODUCT = 5e6  # It takes less time than a loop over the outputs.


class Point(NamedTuple):
    """The loss at a batch of coefficients. A pull is minus a gradient."""

    loss: Floats
    pearson: Floats
    pull: Floats  # (alphas, variables of the working set)
    intercept_pull: Floats
    eta: Floats | None  # (alphas, outputs, n), where there are rows
    evidence: Floats  # what the objective needs to extend the pull to all columns


class Objective(ABC):
    p: int
    outputs: int
    null_loss: float
    magnitude: float  # the size of the numbers whose difference is a residual
    is_quadratic: bool
    is_sparse: bool
    couples_rows = False  # Whether descent may have to take a diagonal for the family's Hessian.
    has_intercept = False  # Least squares has none: centring takes its place.

    @abstractmethod
    def restrict(self, variables: Ints) -> "Restriction": ...

    @abstractmethod
    def hessian_times(self, coefs: Floats) -> Floats:
        """For least squares, over all variables."""

    def floor(self, penalty: Penalty, alphas: Floats, variables: Ints) -> Floats | None:
        """Where a rough pass is cheaper: the pulls below which only that fact matters."""
        return None

    def cancels(self, coefs: Floats, norm: Floats) -> Bools:
        """Whether the predictor is a small difference of huge terms."""
        return np.abs(coefs) @ norm > _CANCELLATION * (self.magnitude if self.is_quadratic else 1)

    def noise(self, coefs: Floats, intercepts: Floats, norm: Floats) -> Floats:
        """The rounding error of the pull on a column of norm 1."""
        reach = np.abs(coefs) @ norm
        if not self.is_quadratic:
            reach = self.magnitude * (reach + np.abs(intercepts).sum(axis=1))
        return 16 * EPSILON * (self.magnitude + reach)


class Restriction(ABC):
    """An objective on a working set of variables."""

    output: Ints  # of each variable

    @abstractmethod
    def evaluate(self, coefs: Floats, intercepts: Floats) -> Point: ...

    @abstractmethod
    def pull_on_all(self, point: Point, floor: Floats | None = None) -> Floats: ...

    @abstractmethod
    def dense_hessian(self, eta: Floats | None, which: Ints) -> tuple[Floats, Profile]:
        """The exact Hessian of some of the variables."""

    @abstractmethod
    def factored_hessian(
        self, eta: Floats | None, dtype: DTypeLike
    ) -> tuple[FactoredHessian, Profile]:
        """The Hessian, or a stand-in for it, in whichever form makes descent cheapest."""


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


def quadratic_loss(null_loss: float, linear: Floats, coefs: Floats, pull: Floats) -> Floats:
    return np.maximum(null_loss - (coefs @ linear + np.vecdot(coefs, pull)) / 2, 0.0)


class RowsObjective(Objective):
    def __init__(
        self,
        view: Standardized,
        family: Family,
        offset: Floats | None,
        has_intercept: bool,
        null_loss: float,
    ) -> None:
        self.view, self.family, self.offset = view, family, offset
        self.has_intercept, self.null_loss = has_intercept, null_loss
        self.p, self.outputs = view.design.shape[1], family.outputs
        self.is_quadratic, self.is_sparse = family.is_quadratic, view.design.is_sparse
        self.couples_rows = family.shift_invariant or (self.outputs > 1 and not self.is_quadratic)
        self.magnitude = (2 * null_loss) ** 0.5 if family.is_quadratic else family.magnitude

    def restrict(self, variables: Ints) -> "RowsRestriction":
        return RowsRestriction(self, variables)

    def floor(self, penalty: Penalty, alphas: Floats, variables: Ints) -> Floats | None:
        if not self.view.design.has_rough_pass or isinstance(penalty, GroupPenalty):
            return None
        if len(variables) == len(penalty.free):  # The top of the grid comes from these pulls.
            return None
        floor = np.outer(alphas * penalty.l1_ratio, penalty.strength)
        floor[:, variables] = 0
        return floor.reshape(-1, self.p)

    def hessian_times(self, coefs: Floats) -> Floats:
        fitted = self.view.combine(coefs.reshape(-1, self.p))
        return self.view.correlate(fitted * self.family.weights).reshape(coefs.shape)


class RowsRestriction(Restriction):
    def __init__(self, objective: RowsObjective, variables: Ints) -> None:
        self.objective, self.variables = objective, variables
        self.output, column = np.divmod(variables, objective.p)
        self.slot = np.arange(len(column))
        if objective.outputs > 1:
            column, self.slot = np.unique(column, return_inverse=True)
        self.column, self.columns = column, objective.view.take(column)
        self.position = self.output * len(column) + self.slot

    def evaluate(self, coefs: Floats, intercepts: Floats) -> Point:
        objective, count = self.objective, len(coefs)
        if objective.outputs > 1:
            grid = np.zeros((count, objective.outputs * len(self.column)))
            grid[:, self.position] = coefs
            coefs = grid.reshape(count * objective.outputs, len(self.column))
        eta = self.columns.combine(coefs).reshape(count, objective.outputs, -1)
        if objective.has_intercept:
            eta += intercepts[:, :, None]
        if objective.offset is not None:
            eta += objective.offset
        return self.point(eta, objective.family.evaluate(eta))

    def point(self, eta: Floats, evaluation: Evaluation) -> Point:
        objective, (count, outputs, _), (loss, residual, pearson) = (
            self.objective,
            eta.shape,
            evaluation,
        )
        pull = self.columns.correlate(residual.reshape(count * outputs, -1)).reshape(count, -1)
        if objective.outputs > 1:
            pull = pull.take(self.position, axis=1)
        intercept_pull = residual.sum(axis=2) * objective.has_intercept
        return Point(loss, pearson, pull, intercept_pull, eta, residual)

    def pull_on_all(self, point: Point, floor: Floats | None = None) -> Floats:
        count, outputs, n = point.evidence.shape
        if len(self.variables) < outputs * self.objective.p:
            residuals = point.evidence.reshape(-1, n)
            return self.objective.view.correlate(residuals, floor).reshape(count, -1)
        pull = np.empty_like(point.pull)
        pull[:, self.variables] = point.pull
        return pull

    def _curvature(self, eta: Floats | None) -> Curvature:
        assert eta is not None
        family = self.objective.family
        curvature = family.curvature(eta)
        if family.is_quadratic:
            return curvature
        # Saturated rows have none, and a column that touches only those would take no finite step.
        floor = 1e-14 * family.magnitude * family.weights
        surrogate = None if curvature.surrogate is None else curvature.surrogate + floor
        return Curvature(curvature.diagonal + floor, curvature.coupling, surrogate)

    def dense_hessian(self, eta: Floats | None, which: Ints) -> tuple[Floats, Profile]:
        return self._dense_hessian(self._curvature(eta), which, float)

    def _dense_hessian(
        self, curvature: Curvature, which: Ints, dtype: DTypeLike
    ) -> tuple[Floats, Profile]:
        objective, slot, output = self.objective, self.slot[which], self.output[which]
        diagonal, coupling, _ = curvature
        whole = objective.outputs == 1 and len(which) == len(self.slot)
        columns = self.columns if whole else self.columns.pick(slot)
        if objective.outputs == 1:
            hessian = columns.gram(diagonal[0], dtype)
        elif len(which) ** 2 * diagonal.shape[1] <= _SMALL_PRODUCT:
            scaled = columns.dense() * np.sqrt(diagonal)[output]
            hessian = (scaled @ scaled.T).astype(dtype, copy=False) * (output[:, None] == output)
        else:
            hessian = np.zeros((len(which), len(which)), dtype)
            for k in np.unique(output):
                own = np.flatnonzero(output == k)
                hessian[np.ix_(own, own)] = columns.pick(own).gram(diagonal[k], dtype)
        rounding = 8 * np.finfo(hessian.dtype).eps * hessian.diagonal()
        if coupling is not None:
            coupled = coupling(columns.dense(), output).astype(dtype, copy=False)
            hessian -= self_products(coupled)
        profile = Profile.none(objective.outputs, len(which))
        if objective.has_intercept:
            cross = columns.correlate(diagonal) * (np.arange(objective.outputs)[:, None] == output)
            if coupling is None:
                inverse = np.diag(1 / diagonal.sum(axis=1))
            else:
                ones = coupling(np.ones_like(diagonal), np.arange(objective.outputs))
                cross -= ones @ coupled.T
                # Moving all intercepts together changes nothing; a constant pins that direction.
                own = np.diag(diagonal.sum(axis=1)) - ones @ ones.T
                inverse = np.linalg.inv(own + own.diagonal().mean())
            profile = Profile(inverse, inverse @ cross)
            hessian -= np.dot(cross.T.astype(dtype), profile.shift.astype(dtype))
        np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), 0) + rounding)
        return hessian, profile

    def factored_hessian(
        self, eta: Floats | None, dtype: DTypeLike
    ) -> tuple[FactoredHessian, Profile]:
        objective, curvature = self.objective, self._curvature(eta)
        size = len(self.column if objective.is_quadratic else self.slot)
        if self._gram_is_cheaper(size, curvature.coupling is not None):
            if objective.is_quadratic:
                gram = self.columns.gram(objective.family.weights, dtype)
                profile = Profile.none(objective.outputs, len(self.slot))
                return FactoredHessian.of_gram(gram, self.slot, self.output), profile
            every = np.arange(size)
            matrix, profile = self._dense_hessian(curvature, every, dtype)
            return FactoredHessian.of_gram(matrix, every, 0 * every), profile
        weights = curvature.diagonal if curvature.surrogate is None else curvature.surrogate
        profiled = objective.has_intercept or objective.family.shift_invariant
        parts = self.columns, weights, self.slot, self.output, profiled, dtype
        return FactoredHessian.of_columns(*parts)

    def _gram_is_cheaper(self, size: int, is_coupled: bool) -> bool:
        """Nanoseconds for the sweeps of a typical batch, and for forming the matrix."""
        n, sweeps = len(self.objective.view.rows), 60
        if self.objective.view.design.leaves_in_place(len(self.column), n) and not is_coupled:
            return True
        each = self.columns.values.size / len(self.column) if self.objective.is_sparse else n
        entries = each * len(self.slot)
        by_rows = sweeps * entries * (4 if is_coupled else 1)
        if self.objective.is_sparse:
            forming = 5 * entries**2 / n + is_coupled * size * n * (10 + size / 70)
        else:
            forming = size * size * n / 70
        return forming + sweeps * 0.4 * size * len(self.slot) < by_rows
