"""What the design says about a fit's selection. Columns are scaled as the penalty sees them."""

from typing import NamedTuple

import numpy as np

from riata.designs.base import BLOCK_ENTRIES
from riata.designs.standardized import Standardized, on_all_rows
from riata.families.gaussian import Gaussian
from riata.inference.estimates import Inverse, reciprocal
from riata.inference.pilot import usable_columns
from riata.penalties.groups import GroupPenalty
from riata.runtime.arrays import Floats, Ints
from riata.solvers.batch import Limits
from riata.solvers.grid import top_alpha
from riata.solvers.path import solve_path
from riata.solvers.problem import Problem, set_up
from riata.solvers.solution import Solution

CONE = 3.0  # Directions v with |v outside the support|_1 <= CONE |v on it|_1 are those that count.
MOST_SELECTED = 2000  # Beyond this, the findings that need a matrix of that size are not made.
_TIED = 1e-7


class Twin(NamedTuple):
    column: int  # not selected
    selected: int  # the selected column that it is most like
    correlation: float


class Findings(NamedTuple):
    margin: Floats
    unique: bool | None
    twins: tuple[Twin, ...]
    irrepresentable: float
    rival: int | None  # the column that attains it
    restricted_eigenvalue: tuple[float, float]


def examine(problem: Problem, fit: Solution, limits: Limits, twin_correlation: float) -> Findings:
    task, p = problem.task, problem.task.design.shape[1]
    rows = task.weighted_rows()
    view, weights = Standardized(task.design, rows, problem.scaling), task.family.weights[rows]
    support, usable = np.unique(fit.indices % p), usable_columns(problem)
    outside = np.setdiff1d(usable, support)
    pull = view.correlate(
        task.family.on_rows(rows, weights).evaluate(fit.link(task, rows)).residual[0]
    )
    margin = _margins(problem, fit, pull)
    twins = _near_twins(view, weights, support, outside, twin_correlation)
    # A gap leaves the gradient uncertain by about as much as it misses on the selected columns.
    slack = max(_TIED, 2 * _breach(problem, fit, margin[support]))
    unique = _is_unique(
        problem, fit, pull, np.union1d(support, np.flatnonzero(margin <= slack)), slack
    )
    margin[support] = 0
    if task.family.outputs > 1 or task.groups is not None or not 0 < len(support) <= MOST_SELECTED:
        return Findings(margin, unique, twins, np.nan, None, (np.nan, np.nan))

    selected, strength = view.take(support), problem.penalty.strength
    gram = selected.gram(weights)
    direction = Inverse.of(gram).matrix @ (np.sign(fit.values) * strength[support])
    mimicry = np.abs(view.correlate(selected.combine(direction[None]) * weights)[0, outside])
    mimicry *= reciprocal(strength[outside])
    rival = int(outside[mimicry.argmax()]) if len(outside) else None
    bounds = _restricted_eigenvalue(problem, view, gram, support, outside, limits)
    return Findings(margin, unique, twins, float(mimicry.max(initial=0)), rival, bounds)


def _margins(problem: Problem, fit: Solution, pull: Floats) -> Floats:
    """1 less each column's pull as a share of its threshold: 1 for one that cannot enter at all."""
    penalty = problem.penalty
    scores = penalty.scores(pull.reshape(1, -1).copy())[0] / (fit.alphas[0] * penalty.l1_ratio)
    if isinstance(penalty, GroupPenalty):
        scores = scores[penalty.block]
    scores = np.where(penalty.lower < penalty.upper, scores, 0)
    margin = 1 - scores.reshape(pull.shape).max(axis=0)
    margin[_is_free(problem) & (problem.scaling.factor > 0)] = 0
    return margin


def _is_free(problem: Problem) -> np.ndarray:
    factor = problem.task.penalty_factor
    return np.zeros(problem.task.design.shape[1], bool) if factor is None else factor == 0


def _breach(problem: Problem, fit: Solution, margins: Floats) -> float:
    if problem.task.bounds is not None or problem.task.l1_ratio < 1:
        return float(fit.gaps[0])
    return float(np.abs(margins).max(initial=0))


def _is_unique(
    problem: Problem, fit: Solution, pull: Floats, tied: Ints, slack: float
) -> bool | None:
    """All solutions share one linear predictor, and use only the columns whose pull is at their
    threshold. So there is another just if those can be combined to 0, with each coefficient that is
    now at 0 or on a bound moving only the way that it may (Tibshirani, 2013).
    """
    task = problem.task
    if task.l1_ratio < 1:  # The ridge term is strictly convex in all the others.
        tied = tied[_is_free(problem)[tied]]
    coefs = np.zeros(pull.shape)
    coefs.ravel()[fit.indices] = fit.values
    if task.family.name == "multinomial" and not task.joint and task.l1_ratio == 1:
        # One number can be added to all of a column's coefficients, which is free up to a median.
        sides = np.array(
            [(sign * coefs[:, ~_is_free(problem)] > 0).sum(axis=0) for sign in (1, -1)]
        )
        if task.bounds is None and task.groups is None and (2 * sides == len(coefs)).any():
            return False
    if len(tied) > MOST_SELECTED:
        return None
    rows = task.weighted_rows()
    gram = (
        Standardized(task.design, rows, problem.scaling).take(tied).gram(task.family.weights[rows])
    )
    inverse = Inverse.of(gram)
    if inverse.rank == len(tied):
        return True
    if len(coefs) > 1 or task.groups is not None:
        return None

    from scipy.linalg import null_space
    from scipy.optimize import linprog

    values, pulls, threshold = (
        coefs[0, tied],
        pull[0, tied],
        fit.alphas[0] * problem.penalty.strength[tied],
    )
    way = np.where((values == 0) & (threshold > 0), np.sign(pulls), 0)
    can_move = np.ones(len(tied), bool)
    if task.bounds is not None:
        on_bound = (values == task.bounds[0][tied]) * 1 - (values == task.bounds[1][tied])
        way = np.where(on_bound != 0, on_bound, way)
        can_move = (on_bound == 0) | (np.abs(pulls) <= threshold + slack * fit.alphas[0])
    unit = gram.diagonal()[can_move] ** -0.5
    null = null_space(gram[np.ix_(can_move, can_move)] * unit * unit[:, None], 1e-11)
    one_sided = (null * way[can_move, None])[way[can_move] != 0]
    if not null.size:
        return True
    if not one_sided.size or np.linalg.matrix_rank(one_sided, 1e-6) < null.shape[1]:
        return False
    limits = np.vstack([-one_sided, one_sided]), np.repeat([0.0, 1.0], len(one_sided))
    return bool(-linprog(-one_sided.sum(axis=0), *limits, bounds=(None, None)).fun < 0.5)


def _near_twins(
    view: Standardized, weights: Floats, support: Ints, outside: Ints, least: float
) -> tuple[Twin, ...]:
    """Most alike first."""
    unit = reciprocal(view.scaling.norm)
    closest, partner = np.zeros(len(unit)), np.zeros(len(unit), int)
    length = max(8, BLOCK_ENTRIES // max(len(unit), len(weights)))
    for start in range(0, len(support), length):
        block = support[start : start + length]
        lines = view.take(block).dense() * unit[block, None] * weights
        correlations = np.vstack([closest, view.correlate(lines) * unit])
        best = np.abs(correlations).argmax(axis=0)
        closest = np.take_along_axis(correlations, best[None], 0)[0]
        partner = np.where(best > 0, block[best - 1], partner)
    found = outside[np.abs(closest[outside]) >= least - 1e-12]
    found = found[(-np.abs(closest[found])).argsort(kind="stable")]
    return tuple(Twin(int(j), int(partner[j]), float(np.clip(closest[j], -1, 1))) for j in found)


def _restricted_eigenvalue(
    problem: Problem, view: Standardized, gram: Floats, support: Ints, outside: Ints, limits: Limits
) -> tuple[float, float]:
    """Bounds on the least v'Gv / |v on the support|^2 in the cone, which is too hard to compute.

    Without the cone the least is an eigenvalue, which bounds it from below. Any v in the cone
    bounds it from above, and a Lasso finds the best v outside the support for a given v on it.
    """
    task, k = problem.task, len(support)
    weights = task.family.weights[view.rows]
    values, vectors = np.linalg.eigh(gram)
    lower, upper, starts = 0.0, max(float(values[0]), 0.0), [vectors[:, 0]]
    if not len(outside) or not upper:
        return upper, upper
    if k + len(outside) < min(len(view.rows), MOST_SELECTED):
        whole = view.take(np.append(support, outside)).gram(weights)
        regression = Inverse.of(whole[k:, k:]).matrix @ whole[k:, :k]
        values, vectors = np.linalg.eigh(gram - whole[:k, k:] @ regression)
        lower, weakest = max(float(values[0]), 0.0), vectors[:, 0]
        if np.abs(regression @ weakest).sum() <= CONE * np.abs(weakest).sum():
            return lower, lower
        starts.append(weakest)

    n, p = task.design.shape
    factor = np.full(p, np.inf)
    factor[outside] = 1
    others = task._replace(offset=None, l1_ratio=1.0, penalty_factor=factor, bounds=None)
    others = others._replace(fit_intercept=task.fit_intercept or task.family.shift_invariant)
    limits = limits._replace(max_features=MOST_SELECTED // 4)
    for start in starts:
        target = on_all_rows(view.take(support).combine(start[None]), view.rows, n)
        local = set_up(others._replace(family=Gaussian(target, task.family.weights)), 40)
        path = solve_path(local, top_alpha(local, limits) * np.logspace(0, -3, 40), limits)
        columns, coefs = path.compact(p)
        lengths = np.abs(coefs[:, 0]) @ reciprocal(problem.scaling.factor[columns])
        upper = 2 * path.losses[lengths <= CONE * np.abs(start).sum()].min(initial=upper / 2)
    return min(lower, upper), float(upper)
