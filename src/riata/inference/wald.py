"""The classical estimates and standard errors of given columns, for any family."""

import numpy as np

from riata.families.base import Family
from riata.inference.estimates import Inverse, Pivots, reciprocal
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.selection.refit import Refit
from riata.solvers.task import Task


def wald(task: Task, columns: Ints, refitted: Refit, sigma: float | None) -> Pivots:
    """For least squares, weights are precisions. For a likelihood they are not assumed to be."""
    rows, outputs, k = task.weighted_rows(), task.family.outputs, len(columns)
    family = task.family.on_rows(rows, task.family.weights[rows])
    n, solution = len(rows), refitted.solution
    used, coefs = solution.compact(task.design.shape[1])
    estimate = np.zeros((outputs, k))
    estimate[:, columns.searchsorted(used)] = coefs[0]

    values = task.design.values(columns, rows)
    is_centred = task.fit_intercept or family.shift_invariant
    if is_centred:
        values = values - values[:, :1]
        values -= (values @ family.weights)[:, None]
    unit = reciprocal(np.sqrt(np.square(values) @ family.weights))
    values = values * unit[:, None]
    gram = Inverse.of((values * family.weights) @ values.T)
    left = n - gram.rank - is_centred
    if left < 1:
        return Pivots(columns, estimate, np.full((outputs, k), np.inf), np.inf)

    eta, freedom = solution.link(task, rows)[0], np.inf
    if not family.is_quadratic:
        has_intercept = task.fit_intercept and not family.shift_invariant
        variance = _likelihood_variance(family, eta, values, has_intercept, refitted.ridge)
        variance *= _dispersion(family, eta, left)
    elif sigma is None:
        squares = np.square(family.y - eta) + 1e4 * np.square(EPSILON * family.y)
        variance = np.outer(squares @ family.weights / left, gram.matrix.diagonal())
        freedom = left
    else:
        variance = np.full((outputs, 1), sigma**2 / n) * gram.matrix.diagonal()
    error = np.where(gram.is_determined, np.sqrt(variance) * unit, np.inf)
    return Pivots(columns, estimate, error, freedom)


def _likelihood_variance(
    family: Family, eta: Floats, values: Floats, has_intercept: bool, ridge: float
) -> Floats:
    """The sandwich of the information under the squared weights, which with equal weights is the
    inverse information. Multinomial coefficients are compared with their mean over the classes.
    """
    outputs, k = len(eta), len(values)
    values = np.vstack([values, np.ones((int(has_intercept), eta.shape[1]))])
    prior = np.diag(np.tile(ridge * (np.arange(len(values)) < k), outputs))
    bread = Inverse.of(_information(family, eta, values) + prior).matrix
    squares = np.square(family.weights)
    squared = type(family)(family.y, squares / squares.sum())
    meat = (_information(squared, eta, values) + prior) * squares.sum()
    rows = bread.reshape(outputs, len(values), len(bread))[:, :k]
    if outputs > 1:
        rows = rows - rows.mean(axis=0)
    return np.abs(np.vecdot(rows @ meat, rows))


def _information(family: Family, eta: Floats, values: Floats) -> Floats:
    """The Hessian of the loss in the coefficients of these columns, output after output."""
    curvature, k = family.curvature(eta), len(values)
    hessian = np.zeros((len(eta) * k, len(eta) * k))
    for output, diagonal in enumerate(curvature.diagonal):
        block = slice(output * k, (output + 1) * k)
        hessian[block, block] = (values * diagonal) @ values.T
    if curvature.coupling is not None:
        coupled = curvature.coupling(np.tile(values, (len(eta), 1)), np.arange(len(eta)).repeat(k))
        hessian -= coupled @ coupled.T
    return hessian


def _dispersion(family: Family, eta: Floats, left: int) -> float:
    """Counts mostly vary more than Poisson's law says, and their errors must then grow to match."""
    if family.name != "poisson":
        return 1.0
    mean, squares = family.mean(eta[0]), np.square(family.weights)
    pearson = (np.square(family.y[0] - mean) * reciprocal(mean)) @ squares / squares.sum()
    return max(1.0, float(pearson) * len(mean) / left)
