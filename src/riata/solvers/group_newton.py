"""The exact solver for groups, for Hessians on which descent would crawl.

A block's norm is the least over s >= 0 of (|x|^2 / s + kink^2 s) / (2 kink). With the s fixed, x
is a ridge regression, and what remains is smooth and convex in s. Newton's method minimises that,
taking each step within s >= 0 by the active-set method, so collinear columns cost no extra steps.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.threads import checkpoint
from riata.solvers.active_set import least_within

_MOST_STEPS = 100


class _Ridge(NamedTuple):
    """The ridge regression at one s."""

    slack: Floats  # s
    inside: Ints  # the variables off their bounds whose s is positive, or that are unpenalised
    factor: Floats  # L, where L L' is their Hessian plus 1 / s
    coefs: Floats
    pull: Floats  # 0 where a bound holds the variable
    held: Floats  # for each block, |x / s|^2 over those variables
    breach: Floats  # for each block, |x / s|^2 / kink^2 - 1, which at s = 0 is set by the pull
    value: float


def minimise_groups(
    hessian: Floats, terms: Terms, linear: Floats, alpha: float, start: Floats, target: float
) -> Floats:
    """Minimise x'Hx/2 - linear'x + the penalty, to a relative breach of `target`.

    x has a column for each of the outputs that share H, and a block is some of its rows.
    With bounds there is one column.
    """
    starts, kink = terms.starts[:-1], alpha * terms.l1
    hessian = _plus_diagonal(hessian.copy(), terms.per_variable(alpha * terms.l2))
    penalised = kink > 0
    kink = np.where(penalised, kink, 1.0)
    lower, upper, is_bounded = terms.lower, terms.upper, terms.is_bounded
    jitter = 4 * len(linear) * EPSILON * hessian.diagonal()

    def squares(values: Floats) -> Floats:
        return np.add.reduceat(np.vecdot(values, values), starts)

    def regress(slack: Floats) -> _Ridge:
        inside = np.flatnonzero(terms.per_variable((slack > 0) | ~penalised))
        stiffness = terms.per_variable(penalised / np.where(slack > 0, slack, 1.0))
        matrix = hessian.take(inside, axis=0).take(inside, axis=1)
        _plus_diagonal(matrix, np.maximum(stiffness, jitter)[inside])
        coefs = np.zeros(linear.shape)
        if is_bounded:
            box = lower[inside], upper[inside], terms.norm[inside]
            coefs[inside, 0] = least_within(matrix, linear[inside, 0], *box, 0.0)
            value = np.vdot(coefs[inside], matrix @ coefs[inside] - 2 * linear[inside])
            moves = ((lower < coefs[:, 0]) & (coefs[:, 0] < upper))[inside]
            inside, matrix = inside[moves], matrix[np.ix_(moves, moves)]
        factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        if not is_bounded:
            half = solve_triangular(factor, linear[inside], lower=True, check_finite=False)
            coefs[inside] = solve_triangular(factor, half, "T", lower=True, check_finite=False)
            value = -np.vdot(half, half)
        pull, value = linear - hessian @ coefs, value + np.vdot(kink**2, slack)
        is_held = np.where(pull > 0, coefs >= upper[:, None], coefs <= lower[:, None])
        held, pull = squares(is_held * coefs * stiffness[:, None]), pull * ~is_held
        breach = ((squares(pull) + held) / kink**2 - 1) * penalised
        return _Ridge(slack, inside, factor, coefs, pull, held, breach, float(value))

    def distance(at: _Ridge) -> float:
        return np.where(at.slack > 0, np.abs(at.breach), at.breach).max() / 2

    now = regress(np.sqrt(squares(start)) / kink * penalised)
    for _ in range(_MOST_STEPS):
        checkpoint()
        if distance(now) <= target:
            break
        moving = np.flatnonzero(penalised & ((now.slack > 0) | (now.breach > 0)))
        curvature = _curvature(hessian, terms, now, moving)
        step = np.zeros(len(kink))
        slope, room = (now.breach * kink**2)[moving] / 2, np.full(len(moving), np.inf)
        step[moving] = least_within(curvature, slope, -now.slack[moving], room, room**0, 0.0)
        for length in 0.25 ** np.arange(12 if distance(now) > 1e-9 else 1):
            trial = regress(np.maximum(now.slack + length * step, 0))
            change = (trial.value - now.value) / (abs(now.value) + 1e-300)
            is_level, has_fallen = change <= 1e-12, change < -1e-14
            if is_level and (distance(trial) < (1 - length / 4) * distance(now) or has_fallen):
                break
        else:
            break
        now = trial
    return now.coefs


def _curvature(hessian: Floats, terms: Terms, at: _Ridge, moving: Ints) -> Floats:
    """The Hessian in s, for some of the blocks."""
    size = len(hessian)
    direct, absorbed = np.zeros((2, len(moving), len(moving)))
    for pull in at.pull.T:
        by_block = csr_array((pull, np.arange(size), terms.starts), (len(terms.l1), size))[moving]
        pulled = by_block @ hessian
        half = solve_triangular(at.factor, pulled[:, at.inside].T, lower=True, check_finite=False)
        direct += by_block @ pulled.T
        absorbed += half.T @ half
    held = at.held[moving] / np.maximum(at.slack[moving], 1e-300)
    return _plus_diagonal(direct - absorbed, held + 1e-13 * direct.diagonal() + 1e-300)


def _plus_diagonal(matrix: Floats, diagonal: Floats) -> Floats:
    np.einsum("ii->i", matrix)[:] += diagonal
    return matrix
