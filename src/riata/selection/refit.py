"""Refitting chosen columns without the Lasso's penalty, even where they separate the outcomes."""

from typing import NamedTuple

import numpy as np

from riata.designs.base import Design
from riata.designs.dense import DenseDesign
from riata.designs.sparse import SparseDesign
from riata.runtime.arrays import Ints
from riata.solvers.batch import Limits, Method
from riata.solvers.path import solve_path
from riata.solvers.problem import set_up
from riata.solvers.solution import Solution
from riata.solvers.task import Task
from riata.solvers.unpenalised import SeparationError

# The ridge is a normal prior with this standard deviation on each standardised coefficient.
PRIOR_SPREAD = 2.5
# A fit whose predictors span more than this is all but separated: its odds reach 1e17.
WIDEST_SPAN = 40.0


class Refit(NamedTuple):
    solution: Solution  # one model, indexed by the columns of the whole design
    ridge: float  # the alpha of the ridge that separation called for; otherwise 0


def refit(task: Task, columns: Ints, limits: Limits) -> Refit:
    """The maximum likelihood fit on some sorted columns, within the task's bounds.

    Where there is none, or it is all but separated, a ridge of 1 / (PRIOR_SPREAD^2 n) keeps it
    finite. The ridge acts on columns of unit variance, so it does not depend on their units.
    """
    part, rows = _on_columns(task, columns), task.weighted_rows()
    limits = Limits(min(limits.tol, 1e-10), limits.max_iter, method=Method())
    try:
        solution = solve_path(set_up(part, np.zeros(1)), np.zeros(1), limits)
        is_finite = task.family.is_quadratic or (
            np.ptp(solution.predictor(part.design, None, rows), axis=2).max() <= WIDEST_SPAN
        )
    except SeparationError:
        is_finite = False
    ridge = np.array([0.0 if is_finite else 1 / (PRIOR_SPREAD**2 * len(rows))])
    if not is_finite:
        solution = solve_path(set_up(part._replace(l1_ratio=0.0), ridge), ridge, limits)
    output, position = np.divmod(solution.indices, part.design.shape[1])
    indices = output * task.design.shape[1] + columns[position]
    return Refit(solution._replace(indices=indices), float(ridge[0]))


def _on_columns(task: Task, columns: Ints) -> Task:
    n, k = task.design.shape[0], len(columns)
    design: Design
    if k == task.design.shape[1] and isinstance(task.design, DenseDesign):
        design = task.design
    elif k:
        values = task.design.take(columns, np.arange(n), np.zeros(k), np.ones(k)).values
        design = DenseDesign(values.T) if isinstance(values, np.ndarray) else SparseDesign(values.T)
    else:  # The solvers need a column, and ignore one of zeros.
        design = DenseDesign(np.zeros((n, 1)))
    limited = task.bounds if k else None
    return task._replace(
        design=design,
        l1_ratio=1.0,
        # Standardising would drop a constant column that stands in for the intercept.
        standardize=task.standardize or task.fit_intercept,
        penalty_factor=None,
        bounds=limited and (limited[0][columns], limited[1][columns]),
        groups=None,
        joint=False,
    )
