"""The debiased Lasso (Zhang and Zhang, 2014; van de Geer, Buehlmann, Ritov and Dezeure, 2014).

Coefficient j is corrected by the slope of the Lasso's residual r on z, the part of column j that
the other columns do not explain. The other selected columns have already absorbed some of any error
in it, so with t as what is left of z outside their span,

    estimate = lasso + z.r / t.x        standard error = sigma |t| / t.x

This is the adjustment for degrees of freedom of Bellec and Zhang (2022), in its exact form.
Logistic regression is the same on rows scaled by the root of their curvature. That is one step of
Newton's method, which cannot make up for all the shrinkage of a strong effect, so it starts from
the relaxed Lasso.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from riata.designs.base import BLOCK_ENTRIES
from riata.designs.standardized import Standardized
from riata.inference.estimates import Inverse, Pivots, reciprocal
from riata.inference.nodewise import VANISHED, residuals
from riata.inference.pilot import residual_variance, usable_columns
from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.runtime.threads import parallel_map
from riata.solvers.problem import Problem
from riata.solvers.solution import Solution

# By chance alone, this many columns for each row pass the bound on their correlation with z.
_PASSING = 0.6
_DEPENDENT = 1e-9  # A singular value below this share of the largest counts as 0.
_MOST_FACTORED = 1 << 23  # entries of X


class Linearised(NamedTuple):
    """The loss about the Lasso's fit, as weighted least squares."""

    view: Standardized
    curvature: Floats  # (rows,)
    residual: Floats  # (rows,) minus the gradient of the loss
    variance: Floats  # (rows,) of that gradient, over the noise's variance


def is_tall(problem: Problem) -> bool:
    """Whether z can be exact. Least squares then needs no Lasso, and gets its classical answer."""
    return 2 * len(usable_columns(problem)) <= len(problem.task.weighted_rows())


def debias(problem: Problem, lasso: Solution, sigma: float | None) -> tuple[Pivots, float | None]:
    """The pivots of all columns, and for least squares the noise's standard deviation."""
    task, usable, factor = problem.task, usable_columns(problem), problem.scaling.factor
    local = _linearise(problem, lasso)
    if is_tall(problem):
        step, spread, parameters = _exact_step(local, usable)
    else:
        step, spread = _nodewise_step(local, usable, usable.searchsorted(lasso.indices))
        parameters = len(lasso.indices)
    freedom = np.inf
    if task.family.is_quadratic and sigma is None:
        sigma = residual_variance(problem, lasso.losses[0], parameters) ** 0.5
        freedom = len(local.view.rows) - parameters - task.fit_intercept
    estimate, error = np.zeros(len(factor)), np.full(len(factor), np.inf)
    estimate[lasso.indices] = lasso.values
    known = spread < np.inf
    columns = usable[known]
    estimate[columns] += step[known] * factor[columns]
    error[columns] = (1.0 if sigma is None else sigma) * spread[known] * factor[columns]
    return Pivots(np.arange(len(factor)), estimate[None], error[None], freedom), sigma


def _linearise(problem: Problem, lasso: Solution) -> Linearised:
    task, scaling = problem.task, problem.scaling
    rows = task.weighted_rows()
    family, eta = task.family.on_rows(rows, task.family.weights[rows]), lasso.link(task, rows)
    curvature = family.curvature(eta[0]).diagonal[0]
    view = Standardized(task.design, rows, scaling)
    if task.fit_intercept and not family.is_quadratic:  # The intercept follows the other columns.
        shift = view.correlate(curvature[None] / curvature.sum())[0] * reciprocal(scaling.factor)
        view = view._replace(scaling=scaling._replace(centre=scaling.centre + shift))
    variance = curvature * (1 / len(rows) if family.is_quadratic else family.weights)
    return Linearised(view, curvature, family.evaluate(eta).residual[0, 0], variance)


def _exact_step(local: Linearised, usable: Ints) -> tuple[Floats, Floats, int]:
    columns = local.view.take(usable)
    inverse = Inverse.of(columns.gram(local.curvature))
    if inverse.rank < len(usable) and len(usable) * len(local.residual) <= _MOST_FACTORED:
        return _exact_step_from_rows(local, columns.dense())
    variance = np.vecdot(inverse.matrix @ columns.gram(local.variance), inverse.matrix)
    step = inverse.matrix @ columns.correlate(local.residual[None])[0]
    return step, np.where(inverse.is_determined, np.sqrt(np.abs(variance)), np.inf), inverse.rank


def _exact_step_from_rows(local: Linearised, lines: Floats) -> tuple[Floats, Floats, int]:
    """A Gram matrix has half the digits, too few to tell spectra from dependent columns."""
    roots = np.sqrt(local.curvature)
    unit = reciprocal(np.linalg.norm(lines * roots, axis=1))[:, None]
    vectors, values, axes = np.linalg.svd(lines * roots * unit, full_matrices=False)
    kept = values > _DEPENDENT * values[0]
    duals = (vectors[:, kept] * unit / values[kept]) @ axes[kept] * reciprocal(roots)
    is_determined = np.square(vectors) @ ~kept < 1e-10
    spread = np.where(is_determined, np.sqrt(np.square(duals) @ local.variance), np.inf)
    return duals @ local.residual, spread, int(kept.sum())


def _nodewise_step(local: Linearised, usable: Ints, selected: Ints) -> tuple[Floats, Floats]:
    roots = np.sqrt(local.curvature)
    lines = np.multiply(local.view.take(usable).dense(), roots, order="C")
    unit = reciprocal(np.linalg.norm(lines, axis=1))
    lines *= unit[:, None]
    p, n = lines.shape
    residual, variance = local.residual * reciprocal(roots), local.variance * reciprocal(roots**2)
    bound = -ndtri(min(_PASSING * n / p, 0.7) / 2) / np.sqrt(n)
    # Each selected column's dual is the direction that it adds to the span of the others.
    inverse = Inverse.of(lines[selected] @ lines[selected].T)
    duals = inverse.matrix @ lines[selected]
    own = np.full(p, -1)
    own[selected[inverse.is_determined]] = np.flatnonzero(inverse.is_determined)
    step, spread = np.empty((2, p))
    rough = lines.astype(np.float32)

    def correct(block: Ints) -> None:
        z = residuals(lines, rough, block, bound)
        t = z - (z @ lines[selected].T) @ duals
        is_selected = own[block] >= 0
        dual = duals[own[block[is_selected]]]
        t[is_selected] += dual * (np.vecdot(dual, z[is_selected]) / np.vecdot(dual, dual))[:, None]
        slope = np.vecdot(t, lines[block])
        is_determined = (np.linalg.norm(z, axis=1) >= VANISHED) & (slope > VANISHED**2)
        gain = unit[block] * reciprocal(slope)
        step[block] = z @ residual * gain
        spread[block] = np.where(is_determined, np.sqrt(t**2 @ variance) * gain, np.inf)
        progress.advance(len(block))

    length = int(np.clip(BLOCK_ENTRIES // p, 32, 128))
    with Progress("debiasing", p) as progress:
        parallel_map(correct, np.array_split(np.arange(p), -(-p // length)))
    return step, spread
