"""The Lasso fit that an inference starts from, and the estimate of the noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import EPSILON, Ints
from riata.runtime.progress import Progress
from riata.selection.cross_validation import CrossValidator
from riata.selection.folds import make_folds
from riata.selection.halves import degeneracy
from riata.selection.refit import refit
from riata.selection.relaxed import refit_path
from riata.solvers.batch import Limits
from riata.solvers.grid import top_alpha
from riata.solvers.path import solve_path
from riata.solvers.problem import Problem, set_up
from riata.solvers.solution import Solution
from riata.solvers.task import Task

_FOLDS, _ALPHAS = 10, 50
LARGEST_REFIT = 2000


class Pilot(NamedTuple):
    solution: Solution  # at one alpha
    is_cut: bool  # whether the limit on its size, and not the data or the user, decided alpha

    def support(self, p: int) -> Ints:
        return np.unique(self.solution.indices % p)


def fit_pilot(
    task: Task,
    alpha: float | None,
    most: int,
    limits: Limits,
    rng: np.random.Generator,
    shares: Sequence[float] = (0.0,),
) -> Pilot:
    """The fit at `alpha`, or else with the best held-out score, with at most `most` columns.

    That score also chooses among `shares` of the refit, as for the relaxed Lasso.
    """
    if limits.max_features is not None:
        most = min(most, limits.max_features)
    if task.penalty_factor is not None and (free := (task.penalty_factor == 0).sum()) > most:
        raise ValueError(
            f"{free:,} columns are unpenalised, but these rows can support a model of only {most:,}"
        )
    limits = limits._replace(max_features=most, allow_separation=True)
    given = None
    if alpha is not None:
        problem = set_up(task, _ALPHAS, most)
        above = top_alpha(problem, limits) * np.logspace(0, -4, 2 * _ALPHAS)
        path = solve_path(problem, np.append(above[above > alpha], alpha), limits)
        if not len(path.alphas):
            raise ValueError(f"even the largest alpha selects more than {most:,} features")
        given = Pilot(path.part(len(path.alphas) - 1, len(path.alphas)), path.alphas[-1] > alpha)
        if not any(shares):
            return given
    weights = task.family.weights
    folds = make_folds(_FOLDS, None, task, rng)
    folds = [fold for fold in folds if not degeneracy(task, fold.training_weights(weights))]
    if not folds:
        if given:
            return given
        raise ValueError("there are too few rows of some class to choose alpha: give a number")
    measure = next(iter(task.family.measures.values()))
    alphas = given.solution.alphas if given else _ALPHAS
    with Progress("cross-validation", _ALPHAS * (len(folds) + 1)) as progress:
        validator = CrossValidator(task, folds, measure, alphas, limits, progress, shares)
        found = validator.along_grid(task)
    path = found.solution
    best = found.curve.choices(path.sizes == 0)[0]["min"]
    chosen = path.part(best, best + 1)
    if found.share:
        chosen = refit_path(found.problem, chosen).blend(found.share)
    return Pilot(chosen, given.is_cut if given else best + 1 == len(path.alphas) < _ALPHAS)


def usable_columns(problem: Problem) -> Ints:
    """Those that are neither constant nor left out."""
    factor = problem.task.penalty_factor
    return np.flatnonzero((problem.scaling.factor > 0) & (factor is None or factor < np.inf))


def residual_variance(problem: Problem, loss: float, parameters: int) -> float:
    """The residual sum of squares over the degrees of freedom left, and at least rounding error."""
    n = len(problem.task.weighted_rows())
    left = n - parameters - problem.task.fit_intercept
    if left < 1:
        raise ValueError(f"{n} rows are too few to estimate the noise from")
    return 2 * n * max(loss, 1e4 * EPSILON**2 * problem.objective.null_loss) / left


def estimate_noise(problem: Problem, limits: Limits, rng: np.random.Generator) -> float:
    """The noise's standard deviation, from the residuals of least squares on all the columns.

    With fewer than two rows a column, or very many columns, they are those of the cross-validated
    Lasso, which loses a degree of freedom for each one that it selects (Reid, Tibshirani and
    Friedman, 2016).
    """
    task, usable = problem.task, usable_columns(problem)
    n = len(task.weighted_rows())
    if len(usable) <= min(n // 2, LARGEST_REFIT):
        solution, parameters = refit(task, usable, limits).solution, len(usable)
    else:
        solution = fit_pilot(task, None, n // 2, limits, rng).solution
        parameters = int(solution.sizes[0])
    return residual_variance(problem, solution.losses[0], parameters) ** 0.5
