"""Any family's loss as a function of the coefficients, from the rows of X."""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from riata.designs.columns import self_products
from riata.designs.standardized import Standardized
from riata.families.base import Curvature, Evaluation, Family
from riata.penalties.groups import GroupPenalty
from riata.penalties.penalty import Penalty
from riata.runtime.arrays import Floats, Ints
from riata.runtime.lanes import LANES
from riata.solvers.bands import Bands
from riata.solvers.hessians import FactoredHessian, Profile
from riata.solvers.objectives import Objective, Point, Restriction

_SMALL_PRODUCT = 5e6  # It takes less time than a loop over the outputs.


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

    @cached_property
    def bands(self) -> Bands | None:
        family, columns = self.objective.family, self.columns
        return Bands(family, columns, self.objective.offset) if Bands.pay(family, columns) else None

    def evaluate(self, coefs: Floats, intercepts: Floats) -> Point:
        objective, count = self.objective, len(coefs)
        if 1 < count <= LANES and self.bands is not None:
            point = self.bands.evaluate(coefs, intercepts)
            return point._replace(intercept_pull=point.intercept_pull * objective.has_intercept)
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
        """Rough costs of the sweeps of a typical batch, and for forming the matrix."""
        n, sweeps = len(self.objective.view.rows), 60
        if self.objective.view.design.leaves_in_place(len(self.column), n) and not is_coupled:
            return True
        each = self.columns.values.size / len(self.column) if self.objective.is_sparse else n
        entries = each * len(self.slot)
        by_rows = (
            sweeps * entries * (4 if is_coupled else 1) * (3 if self.objective.is_sparse else 1)
        )
        if self.objective.is_sparse:
            forming = 5 * entries**2 / n + is_coupled * size * n * (10 + size / 70)
        else:
            forming = size * size * n / 70
        return forming + sweeps * 0.4 * size * len(self.slot) < by_rows
