"""A model with a given number of features."""

import numpy as np

from riata.runtime.progress import Progress
from riata.solvers.batch import Limits
from riata.solvers.grid import top_alpha
from riata.solvers.path import solve_path
from riata.solvers.problem import Problem
from riata.solvers.solution import Solution

_DECADES = 6
_STEPS_A_DECADE = 50


def solve_for_size(
    problem: Problem, size: int, limits: Limits, progress: Progress, exact: bool = True
) -> Solution:
    """The least shrunk model of this size that the path reaches before it first grows larger.

    Where the path has none, that is an error if `exact`, and otherwise a smaller model will do.
    """
    limits = limits._replace(max_features=size)
    # Columns in small units, or with large penalty factors, enter that much further down.
    reach = problem.penalty.rounding[problem.penalty.rounding > 0]
    decades = _DECADES + (int(np.ptp(np.log10(reach))) if len(reach) else 0)
    alphas = top_alpha(problem, limits) * np.logspace(0, -decades, decades * _STEPS_A_DECADE + 1)
    path = solve_path(problem, alphas, limits, progress)
    if not len(path.alphas):
        raise ValueError(
            f"no alpha selects exactly {size} features: more than that are in the model at every "
            "alpha, because they are unpenalised or l1_ratio is near 0"
        )
    ended_early = len(path.alphas) < len(alphas)
    while not (path.sizes == size).any() and len(path.alphas) < len(alphas):
        above, below = alphas[len(path.alphas) - 1], alphas[len(path.alphas)]
        if above - below < 1e-9 * above:
            break
        finer = solve_path(problem, between := np.linspace(above, below, 8), limits)
        if not len(finer.alphas):
            break
        path, alphas = finer, between
    best = len(path.sizes) - 1 - int(path.sizes[::-1].argmax())
    if path.sizes[best] != size and exact:
        reason = (
            f"at alpha = {path.alphas[-1]:.6g} several enter together, as tied or grouped columns "
            f"do, and the count jumps from {path.sizes[-1]} to more than {size}"
            if ended_early
            else f"the path never holds more than {path.sizes[best]}"
        )
        raise ValueError(f"no alpha selects exactly {size} features: {reason}")
    return path.part(best, best + 1)
