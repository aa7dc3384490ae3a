"""The automatic grid of alphas."""

from dataclasses import replace

import numpy as np

from riata.runtime.arrays import Floats
from riata.solvers.batch import Limits
from riata.solvers.general import General
from riata.solvers.problem import Problem


def top_alpha(problem: Problem, limits: Limits) -> float:
    """The smallest alpha at which no penalised column is in the model, ignoring bounds."""
    objective, penalty, pull = problem.objective, problem.penalty, problem.null_pull
    if len(penalty.free):
        reach = np.where(penalty.lower < penalty.upper, np.inf, 0.0)
        unbounded = replace(penalty, lower=-reach, upper=reach)
        solver = General(objective, problem.null_intercepts, unbounded, limits)
        pull = solver.solve(penalty.free, np.ones(1), None).pull
    top = penalty.scores(pull.reshape(1, -1).copy(), respect_bounds=False).max()
    # Where no column pulls at all, every alpha gives the same model.
    return float(top) / max(penalty.l1_ratio, 1e-3) if top > 0 else 1.0


def automatic_grid(problem: Problem, count: int, limits: Limits) -> Floats:
    floor = 1e-2 if np.count_nonzero(problem.task.family.weights) < problem.objective.p else 1e-4
    return top_alpha(problem, limits) * floor ** (np.arange(count) / max(count - 1, 1))
