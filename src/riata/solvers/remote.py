"""A loss that is summed where the rows are, so that no predictor or residual travels."""

from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from riata.designs.base import Design
from riata.designs.blocked import InBlocks
from riata.designs.blocks import Job
from riata.designs.standardized import Scaling, Standardized
from riata.families.base import Family
from riata.runtime.arrays import Floats, Ints
from riata.solvers.hessians import FactoredHessian, Profile
from riata.solvers.objectives import Point, Restriction
from riata.solvers.rows_objective import RowsRestriction

_MOST_STEPS = 100


def where_the_rows_are(local: Restriction) -> Restriction:
    """The remote form of a restriction with no unpenalised variables, if it has one."""
    if isinstance(local, RowsRestriction) and isinstance(local.columns, InBlocks):
        objective = local.objective
        if objective.outputs == 1 and not (objective.is_quadratic or objective.couples_rows):
            return RemoteRestriction(local, local.columns)
    return local


class RemoteRestriction(Restriction):
    """A point's `eta` stands for its predictor: it holds the coefficients and the intercept, scaled
    to the mean square that uncorrelated columns would give. Its `evidence` is the pull on all
    columns, and then the intercept's curvature.
    """

    def __init__(self, local: RowsRestriction, columns: InBlocks) -> None:
        self.local, self.columns, self.objective = local, columns, local.objective
        self.output = local.output
        norm = np.append(self.objective.view.scaling.norm[local.column], 1)
        self.unit = np.where(norm > 0, norm, 1) * len(norm) ** 0.5

    def evaluate(self, coefs: Floats, intercepts: Floats) -> Point:
        objective, column = self.objective, self.local.column
        family, offset = objective.family, objective.offset

        def job(band: slice, rows: Ints) -> Job:
            shift = 0.0 if offset is None else offset[0, band]
            model = objective.view.scaling, column, coefs, intercepts
            return partial(
                _sums, type(family), family.y[:, band], family.weights[band], shift, rows, *model
            )

        (loss, pearson, total), evidence = np.split(self.columns.summed(job).T, [3])
        eta = (np.hstack([coefs, intercepts]) * self.unit)[:, None]
        pull, intercept_pull = evidence[column].T.copy(), total[:, None] * objective.has_intercept
        return Point(loss.copy(), pearson.copy(), pull, intercept_pull, eta, evidence.T)

    def pull_on_all(self, point: Point, floor: Floats | None = None) -> Floats:
        return point.evidence[:, :-1].copy()

    def dense_hessian(self, eta: Floats | None, which: Ints) -> tuple[Floats, Profile]:
        return self.local.dense_hessian(self._predictor(eta), which)

    def factored_hessian(
        self, eta: Floats | None, dtype: DTypeLike
    ) -> tuple[FactoredHessian, Profile]:
        return self.local.factored_hessian(self._predictor(eta), dtype)

    def best_intercepts(
        self, coefs: Floats, intercepts: Floats, point: Point, noise: Floats
    ) -> tuple[Floats, Point]:
        """A step of log(1 + Newton's) cannot overshoot: curvature changes by at most e a unit."""
        for _ in range(_MOST_STEPS):
            if (np.abs(point.intercept_pull[:, 0]) <= noise).all():
                break
            step = point.intercept_pull / (point.evidence[:, -1:] + 1e-14)
            intercepts = intercepts + np.copysign(np.log1p(np.abs(step)), step)
            point = self.evaluate(coefs, intercepts)
        return intercepts, point

    def _predictor(self, eta: Floats | None) -> Floats:
        assert eta is not None
        model, offset = eta / self.unit, self.objective.offset
        return (
            self.columns.combine(model[:, :-1]) + model[:, -1:] + (0 if offset is None else offset)
        )


def _sums(
    kind: type[Family],
    y: Floats,
    weights: Floats,
    offset: Floats | float,
    rows: Ints,
    scaling: Scaling,
    columns: Ints,
    coefs: Floats,
    intercepts: Floats,
    block: Design,
) -> Floats:
    """For each alpha, a block's part of the loss, Pearson's sum, the residuals and the evidence."""
    family, view = kind(y.copy(), weights / weights.sum()), Standardized(block, rows, scaling)
    eta = (_combined(view, columns, coefs) + intercepts + offset)[:, None]
    loss, residual, pearson = family.evaluate(eta)
    curvature = [family.curvature(lane).diagonal.sum() for lane in eta]
    sums = loss, pearson, residual.sum(axis=2), view.correlate(residual[:, 0]), curvature
    return np.column_stack(sums) * weights.sum()


def _combined(view: Standardized, columns: Ints, coefs: Floats) -> Floats:
    """A pass over all columns is quicker than gathering some, but a large mean would cancel."""
    if not view.scaling.has_small_centre()[columns].all():
        return view.take(columns).combine(coefs)
    padded = np.zeros((len(coefs), view.design.shape[1]))
    padded[:, columns] = coefs
    return view.combine(padded)
