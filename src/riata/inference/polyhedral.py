"""Exact inference given what the Lasso selected (Lee, Sun, Sun and Taylor, 2016).

The responses that give the same support and signs form a polyhedron. Along the line on which only
one least-squares estimate changes, that is an interval, so the estimate is a truncated normal. Of
the polyhedron's faces only the signs of the selected coefficients matter: the others bound the
residual, which does not change along that line.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import erf, erfcx, expit

from riata.designs.standardized import Standardized
from riata.inference.estimates import Estimates, Inverse
from riata.runtime.arrays import Floats, Ints
from riata.solvers.problem import Problem
from riata.solvers.solution import Solution

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class Truncated(NamedTuple):
    """Normal estimates, each known to lie within `below` and `above` standard errors of itself."""

    columns: Ints
    estimate: Floats
    error: Floats
    below: Floats
    above: Floats

    def log_odds(self, z: Floats) -> Floats:
        """Of a smaller estimate, if the one seen is z standard errors above the true value."""
        return _log_mass(-z, self.below) - _log_mass(z, self.above)

    def at(self, level: float) -> Estimates:
        pvalue = 2 * expit(-np.abs(self.log_odds(self.estimate / self.error)))
        # The odds rise with z. Near an edge, an end lies arbitrarily far out: so bisect asinh(z).
        target = np.log((1 + level) / (1 - level)) * np.array([[1], [-1]])
        low, high = np.full((2, 2, len(self.columns)), [[[-100.0]], [[100.0]]])
        for _ in range(60):
            middle = (low + high) / 2
            is_above = self.log_odds(np.sinh(middle)) > target
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        interval = (self.estimate - np.sinh(low) * self.error).T
        return Estimates(self.columns, self.estimate[None], pvalue[None], interval[None])


def truncate(problem: Problem, lasso: Solution, sigma: float) -> Truncated:
    """For an exact solution whose columns are independent. `sigma` is for a row of mean weight."""
    task, columns = problem.task, lasso.indices
    if not len(columns):
        return Truncated(columns, *np.empty((4, 0)))
    rows, factor = task.weighted_rows(), problem.scaling.factor[columns]
    selected = Standardized(task.design, rows, problem.scaling).take(columns)
    inverse = Inverse.of(selected.gram(task.family.weights[rows]))
    if not inverse.is_determined.all():
        raise ValueError(
            "the selected columns are linearly dependent, so they have no least-squares "
            "coefficients: use a larger alpha, or leave out unpenalised columns that repeat others"
        )
    shrunk = lasso.values / factor
    strength = 1.0 if task.penalty_factor is None else task.penalty_factor[columns]
    pull = lasso.alphas[0] * strength * np.sign(shrunk)
    estimate = shrunk + inverse.matrix @ pull
    spread = np.sqrt(inverse.matrix.diagonal())
    unit = sigma / np.sqrt(len(rows))
    # As estimate j rises by its standard error, coefficient k nears 0 by approach[j, k] of itself.
    approach = -unit * inverse.matrix / spread[:, None] / shrunk * (pull != 0)
    with np.errstate(divide="ignore"):
        below, above = (1 / np.abs(it.max(axis=1, initial=0)) for it in (-approach, approach))
    return Truncated(columns, estimate * factor, unit * spread * factor, below, above)


def _log_mass(z: Floats, width: Floats) -> Floats:
    """The log of the normal mass from z to z + width, over the density at z.

    Taken relative to that density, it keeps its digits however far out z is.
    """
    z, width = np.broadcast_arrays(z, width)
    root, scale = np.sqrt(2), np.sqrt(np.pi / 2)
    with np.errstate(all="ignore"):  # Each formula is used only where it is sound.
        end, fall = z + width, width * (z + width / 2)  # The log density falls this much.
        t = width[..., None] * (1 + _NODES) / 2
        narrow = np.log(np.exp(-t * (z[..., None] + t / 2)) @ _WEIGHTS * width / 2)
        right = np.log(scale * (erfcx(z / root) - np.exp(-fall) * erfcx(end / root)))
        left = np.log(scale * (erfcx(-end / root) - np.exp(fall) * erfcx(-z / root))) - fall
        across = np.log(scale * (erf(end / root) - erf(z / root))) + z * z / 2
        is_narrow = width * (np.abs(z) + width) < 0.5
    return np.select([is_narrow, z >= 0, end <= 0], [narrow, right, left], across)
