"""Basis pursuit on a matrix: follow the Lasso's path until the residual is short enough."""

import numpy as np

from riata.designs.base import Design
from riata.runtime.arrays import EPSILON, Floats
from riata.solvers.batch import Limits
from riata.solvers.lars import first_crossing, trace_knots
from riata.solvers.problem import Problem
from riata.solvers.pursuit import InfeasibleError, Recovered, System, allowed_residual
from riata.solvers.solution import Solution

_COARSE_LOSS = 1e-6  # Below this share of the empty model's, a Gram matrix's loss is too rough.


def pursue_by_lars(problem: Problem, system: System, noise: float, limits: Limits) -> Recovered:
    """For a problem that is neither centred nor scaled, and a b that is longer than `noise`."""
    design, b = problem.task.design, system.b
    radius = max(noise - 8 * EPSILON * float(np.linalg.norm(b)), 0.0)

    def progress(knots: Solution) -> Floats:
        if not radius:  # The last piece is wanted whole: a residual can round to 0 before its end.
            return -knots.alphas
        if knots.losses.min() > _COARSE_LOSS * problem.objective.null_loss:
            return -np.sqrt(2 * len(b) * knots.losses)
        return -np.linalg.norm(b - knots.link(problem.task, np.arange(len(b)))[:, 0], axis=1)

    ends = first_crossing(trace_knots(problem, np.zeros(1), limits), progress, -radius)
    signals = np.zeros((len(ends.alphas), design.shape[1]))
    signals[np.arange(len(signals)).repeat(ends.counts), ends.indices] = ends.values
    early, late = signals[0], signals[-1]
    far, near = b - system.forward(early), b - system.forward(late)
    x = late + _share_within(near, far - near, radius) * (early - late)
    residual = b - system.forward(x)
    length = float(np.linalg.norm(residual))
    if length > allowed_residual(b, noise, limits.tol) * (1 + 1e-9):
        raise InfeasibleError(length, noise)

    # On the last piece of an exact fit the residual keeps its direction as it vanishes.
    dual: Floats = residual if radius else far
    bound = max(system.lower_bound(noise, it, system.adjoint(it)) for it in (residual, far))
    if bound < (1 - limits.tol) * np.abs(x).sum():
        dual = _levelled(design, dual, np.sign(early + late))
        bound = max(bound, system.lower_bound(noise, dual, system.adjoint(dual)))
    return Recovered(x, residual, bound)


def _share_within(start: Floats, move: Floats, radius: float) -> float:
    """How much of the move, from none to all, keeps `start` within the radius."""
    room, along = radius**2 - start @ start, start @ move
    if room <= 0 or not move.any():
        return 0.0
    length = np.linalg.norm(move)
    along /= length
    return min(float((np.sqrt(along**2 + room) - along) / length), 1.0)


def _levelled(design: Design, residual: Floats, signs: Floats) -> Floats:
    """The nearest vector that pulls equally on all the columns in use, as a residual on the path
    does. A short one is a difference of long ones, and rounding has left its pulls uneven.
    """
    used = np.flatnonzero(signs)
    columns = design.values(used, np.arange(len(residual))) * signs[used, None]
    pulls, norms = columns @ residual, np.linalg.norm(columns, axis=1)
    level = pulls[norms.argmin()]
    return residual + np.linalg.lstsq(columns / norms[:, None], (level - pulls) / norms)[0]
