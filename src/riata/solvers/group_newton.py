"""The exact solver for groups, for Hessians on which descent would crawl.

A block's norm is the least over s >= 0 of (|x|^2 / s + kink^2 s) / (2 kink). With the s fixed, x is a
ridge regression, and what remains is smooth and convex in s. Newton's method minimises that, taking
each step within s >= 0 by the active-set method, so collinear columns cost no extra steps.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.threads import checkpoint
from riata.solvers.active_set import least_within

_MOST_STEPS = 100


class _Ridge(NamedTuple):
    """The ridge regression at one s."""

    slack: Floats  # s
    inside: Ints  # the variables whose s is positive, and the unpenalised ones
    factor: Floats  # L, where L L' is their Hessian plus 1 / s
    coefs: Floats
    pull: Floats
    breach: Floats  # for each block, |pull|^2 / kink^2 - 1
    value: float


def minimise_groups(
    hessian: Floats, terms: Terms, linear: Floats, alpha: float, start: Floats, target: float
) -> Floats:
    """Minimise x'Hx/2 - linear'x + the penalty, without bounds, to a relative breach of `target`."""
    starts, kink = terms.starts[:-1], alpha * terms.l1
    hessian = hessian + np.diag(terms.per_variable(alpha * terms.l2))
    penalised = kink > 0
    kink = np.where(penalised, kink, 1.0)
    jitter = 4 * len(linear) * EPSILON * hessian.diagonal()

    def regress(slack: Floats) -> _Ridge:
        inside = np.flatnonzero(terms.per_variable((slack > 0) | ~penalised))
        stiffness = terms.per_variable(penalised / np.where(slack > 0, slack, 1.0))
        matrix = hessian[np.ix_(inside, inside)] + np.diag(np.maximum(stiffness, jitter)[inside])
        factor = cholesky(matrix, lower=True, check_finite=False)
        half = solve_triangular(factor, linear[inside], lower=True, check_finite=False)
        coefs = np.zeros(len(linear))
        coefs[inside] = solve_triangular(factor, half, "T", lower=True, check_finite=False)
        pull = linear - hessian @ coefs
        breach = (np.add.reduceat(pull * pull, starts) / kink**2 - 1) * penalised
        return _Ridge(slack, inside, factor, coefs, pull, breach, kink**2 @ slack - half @ half)

    def distance(at: _Ridge) -> float:
        return np.where(at.slack > 0, np.abs(at.breach), at.breach).max() / 2

    now = regress(np.sqrt(np.add.reduceat(start * start, starts)) / kink * penalised)
    for _ in range(_MOST_STEPS):
        checkpoint()
        if distance(now) <= target:
            break
        moving = np.flatnonzero(penalised & ((now.slack > 0) | (now.breach > 0)))
        pulled = np.add.reduceat(hessian * now.pull, starts, axis=1)[:, moving]
        absorbed = solve_triangular(now.factor, pulled[now.inside], lower=True, check_finite=False)
        curvature = np.add.reduceat(now.pull[:, None] * pulled, starts)[moving]
        floor = 1e-13 * curvature.diagonal() + 1e-300
        curvature += np.diag(floor) - absorbed.T @ absorbed
        step = np.zeros(len(kink))
        slope, room = (now.breach * kink**2)[moving] / 2, np.full(len(moving), np.inf)
        step[moving] = least_within(curvature, slope, -now.slack[moving], room, room**0, 0.0)
        for length in 0.25 ** np.arange(12):
            trial = regress(np.maximum(now.slack + length * step, 0))
            is_level = trial.value <= now.value + 1e-12 * abs(now.value)
            if is_level and (distance(trial) < distance(now) or trial.value < now.value):
                break
        else:
            break
        now = trial
    return now.coefs
