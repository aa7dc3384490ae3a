"""The exact solver: an active-set method on an updated Cholesky factor.

It minimises x'Hx/2 - c'x + alpha (l1'|x| + l2'x^2/2) inside a box. Active variables have fixed
signs and move freely; the others rest at zero or on a bound. On such a face the objective is a
quadratic, so one triangular solve finds its minimum, however collinear the columns are.
"""

from typing import NamedTuple

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.cholesky import (
    GAPS,
    SIZE,
    Factor,
    backward_one,
    close_gaps,
    forward,
    forward_one,
    remove,
    update_pull,
)
from riata.runtime.compile import tight_kernel, tight_step
from riata.runtime.lanes import LANES, lane, lane_zeros, load, zero_like
from riata.runtime.threads import checkpoint
from riata.runtime.vectors import dot

# A column whose pivot is this small a share of its diagonal depends on the active ones. Raising the
# pivot to it makes the next step run along the null direction until some variable leaves.
_PIVOT_FLOOR = 1e-14
_NEARLY_DEPENDENT = 1e-11
_DAMPING = 1e-11  # of the stiffest column's curvature, as a last resort
_WORK_PER_CALL = 3e8  # Bounds the wait for Ctrl-C.
_ALPHA, _ROUNDS = 2, 3  # In a factor's counts: the alpha being solved, and the rounds spent on it.


class Scratch(NamedTuple):
    floats: Floats  # rows of pull, urge, direction, move, rest, overshoot and earlier pull
    ints: Ints  # rows of active, entering and blocked
    columns: Floats  # of the factor, for variables that enter
    spikes: Floats  # rows of the factor, for variables that leave


class ActiveSet:
    """Holds the coefficients and the factor from one call to the next."""

    def __init__(self, start: Floats, expected_size: int = 0) -> None:
        self.coefs = start.copy()
        self.factor = Factor.empty(min(len(start), max(expected_size, 256)) + 2 * LANES)

    def extend(self, size: int) -> None:
        """Make room for new variables, which start at zero."""
        self.coefs = np.concatenate([self.coefs, np.zeros(size - len(self.coefs))])

    def in_use(self) -> Ints:
        """The variables that are in the factor or away from zero."""
        return np.concatenate([self.factor.members(), np.flatnonzero(self.coefs)])

    def scratch(self) -> Scratch:
        capacity = len(self.factor.member)
        width = max(capacity, len(self.coefs))
        vectors = np.empty((7, width)), np.empty((3, width), np.intp)
        return Scratch(*vectors, lane_zeros(capacity), np.empty((LANES, capacity + 1)))

    def solve(
        self,
        hessian: Floats,
        linear: Floats,
        terms: Terms,
        alphas: Floats,
        noise: float,
        tol: float,
        max_iter: int,
    ) -> Floats:
        """The minimiser at each alpha. `linear` has one row for all alphas, or a row for each.

        Only the leading block of `hessian` is used. A slope below `noise` times a column's norm is
        taken for rounding error.
        """
        start, rest = self.coefs.copy(), (terms, alphas, noise, tol, max_iter)
        solutions = self._run(hessian, linear, *rest)
        if np.isfinite(solutions).all():
            return solutions
        # Rounding left the Hessian indefinite, and the steps ran away. Hold them to the start.
        block, squares = hessian[: len(start), : len(start)], terms.norm**2
        damping = _DAMPING * squares * (block.diagonal() / (squares + (squares == 0))).max()
        self.coefs, self.factor = start, Factor.empty(len(self.factor.member))
        hessian, linear = block + np.diag(damping), linear + damping * start
        lost = ~np.isfinite(solutions).all(axis=1)
        solutions[lost] = self._run(hessian, linear, *rest)[lost]
        self.factor = Factor.empty(len(self.factor.member))  # It was of the damped Hessian.
        return solutions

    def _run(
        self,
        hessian: Floats,
        linear: Floats,
        terms: Terms,
        alphas: Floats,
        noise: float,
        tol: float,
        max_iter: int,
    ) -> Floats:
        solutions = np.empty((len(alphas), len(self.coefs)))
        self.factor.counts[_ALPHA:] = 0
        resumed = False
        while True:
            problem = hessian, linear, terms, alphas, noise, tol, max_iter
            _solve(*problem, self.factor, self.scratch(), self.coefs, solutions, resumed)
            if self.factor.counts[_ALPHA] == len(alphas):
                return solutions
            checkpoint()
            resumed = True
            size = self.factor.counts[SIZE]
            if size + LANES > len(self.factor.member):
                self.factor = self.factor.grown(2 * size)


def least_within(
    hessian: Floats, linear: Floats, lower: Floats, upper: Floats, norm: Floats, noise: float
) -> Floats:
    """The minimiser of x'Hx/2 - linear'x inside a box that holds 0."""
    nothing = np.zeros(len(linear))
    box = Terms(np.arange(len(linear) + 1), nothing, nothing, lower, upper, norm)
    solver = ActiveSet(nothing, len(linear))
    return solver.solve(hessian, linear[None], box, np.zeros(1), noise, 0.0, 100 * len(linear))[0]


@tight_step
def solve_one(
    H: Floats,
    linear: Floats,
    terms: Terms,
    alpha: Floats,
    noise: float,
    tol: float,
    factor: Factor,
    scratch: Scratch,
    x: Floats,
    is_same_alpha: bool,
) -> bool:
    """For kernels: move x to the minimiser at one alpha. False if it got only part of the way."""
    factor.counts[_ALPHA] = factor.counts[_ROUNDS] = 0
    discard, rounds = scratch.floats, 100 * len(x)  # The solution is wanted only in x.
    _solve(H, linear, terms, alpha, noise, tol, rounds, factor, scratch, x, discard, is_same_alpha)
    return factor.counts[_ALPHA] == 1


@tight_kernel
def _solve(
    H: Floats,
    linear: Floats,
    terms: Terms,
    alphas: Floats,
    noise_floor: float,
    tol: float,
    max_iter: int,
    factor: Factor,
    scratch: Scratch,
    x: Floats,
    solutions: Floats,
    resumed: bool,
) -> None:
    """At each alpha, alternate: reach the minimum of the face; let in variables that want to move.

    The objective falls in every round, so no face is met twice. Returns early, in a state from
    which it can go on, when the factor is full or the call has run long.
    """
    (_, l1, l2, lower, upper, norm), (R, reciprocal, member, sign, pending, counts) = terms, factor
    m, capacity, columns = len(x), len(member), scratch.columns
    pull, urge, direction = scratch.floats[0, :m], scratch.floats[1, :m], scratch.floats[2, :m]
    active, entering = scratch.ints[0, :m], scratch.ints[1, :LANES]
    earlier_pull, solved = scratch.floats[6], 0
    has_ridge, pull_is_known, work = False, False, 0.0
    for j in range(m):
        has_ridge |= l2[j] > 0
    while counts[_ALPHA] < len(alphas):
        alpha, c = alphas[counts[_ALPHA]], linear[min(counts[_ALPHA], len(linear) - 1)]
        if has_ridge and not resumed:  # The ridge term is in the factor, which is now outdated.
            counts[SIZE] = counts[GAPS] = 0
        resumed = False
        for j in range(m):
            active[j] = 0
        if not pull_is_known or len(linear) > 1:
            update_pull(H, c, x, active, pull)
        for i in range(counts[SIZE]):
            j = member[i]
            pending[i] = 0.0
            if j >= 0:
                active[j] = 1
                pending[i] = pull[j] - alpha * (l1[j] * sign[i] + l2[j] * x[j])
        forward_one(R, reciprocal, counts[SIZE], pending)

        is_settled = False  # Whether x is the minimum of its face at this alpha.
        # Along a path, the trend of a variable's pull tells if it will enter, and saves a round.
        has_trend = len(linear) == 1 and solved >= 2
        # First come the variables that are off their rests, however little they pull.
        restoring = False
        for j in range(m):
            restoring |= (x[j] != 0) & (active[j] == 0) & (lower[j] < x[j]) & (x[j] < upper[j])
        while True:
            noise = noise_floor
            for j in range(m):
                noise += 2 * EPSILON * abs(x[j] * H[j, j]) / norm[j] if x[j] != 0 else 0.0
            wanting = 0
            for j in range(m):
                urge[j] = 0.0
                if active[j]:
                    continue
                slope, kink = pull[j] - alpha * l2[j] * x[j], alpha * l1[j]
                if has_trend and not is_settled:
                    slope += pull[j] - earlier_pull[j]
                up = slope - (kink if x[j] >= 0 else -kink) if x[j] < upper[j] else 0.0
                down = -slope - (kink if x[j] <= 0 else -kink) if x[j] > lower[j] else 0.0
                direction[j] = 1.0 if up > down else -1.0
                if restoring:
                    urge[j] = abs(x[j]) * norm[j] if lower[j] < x[j] < upper[j] else 0.0
                elif (is_settled or has_trend) and max(up, down) > noise * norm[j] + 1e-13 * kink:
                    urge[j] = max(up, down) / norm[j]
                wanting += urge[j] > 0
            for j in range(0 if is_settled else m):
                earlier_pull[j] = pull[j]
            if is_settled and (wanting == 0 or counts[_ROUNDS] >= max_iter):
                break

            before = counts[SIZE]
            while wanting > 0:
                k = counts[SIZE]
                if k + LANES > capacity or work > _WORK_PER_CALL:
                    return
                work += k * k
                count = _most_urgent(urge, entering)
                wanting -= count
                for i in range(k):
                    for a in range(LANES):
                        columns[i, a] = H[entering[min(a, count - 1)], max(member[i], 0)]
                forward(R, reciprocal, k, columns)
                dependent = False
                for a in range(count):
                    j, at = entering[a], counts[SIZE]
                    s = direction[j] if x[j] == 0 else 1.0 if x[j] > 0 else -1.0
                    diagonal = H[j, j] + alpha * l2[j]
                    pivot, slope = diagonal, pull[j] - alpha * (l1[j] * s + l2[j] * x[j])
                    overlap = zero_like(columns)
                    for i in range(at):
                        overlap += load(columns, i) * columns[i, a]
                        slope -= columns[i, a] * pending[i]
                    pivot -= lane(overlap, a)
                    # The slope is now that at the minimum of the face with those let in so far.
                    needed = noise * norm[j] + 1e-13 * alpha * l1[j]
                    dependent = pivot < _NEARLY_DEPENDENT * diagonal
                    if dependent:
                        needed = 8 * needed + min(tol / 8, 1e-9) * alpha * l1[j]
                    is_idle = not restoring and slope * direction[j] <= needed
                    if is_idle or (dependent and not is_settled):
                        dependent = False
                        continue
                    root = np.sqrt(max(pivot, _PIVOT_FLOOR * diagonal))
                    for i in range(at):
                        R[i, at] = columns[i, a]
                    for b in range(LANES):
                        columns[at, b] = (
                            H[j, entering[min(b, count - 1)]] - lane(overlap, b)
                        ) / root
                    R[at, at], reciprocal[at], pending[at] = root, 1 / root, slope / root
                    member[at], sign[at], active[j] = j, s, 1
                    counts[SIZE] += 1
                    if dependent:
                        break
                joined = counts[SIZE] - before
                crowded = joined > before // 4 or 4 * (counts[SIZE] - k) <= count
                if dependent or (crowded and not restoring and (joined or not is_settled)):
                    break
            if is_settled and counts[SIZE] == before:
                break
            counts[_ROUNDS] += is_settled
            restoring, is_settled = False, True

            k = counts[SIZE]
            while _advance(H, terms, alpha, noise, factor, scratch, x):
                counts[GAPS] += remove(R, reciprocal, member, pending, k, active, scratch.spikes)
                work += k * k
            if 16 * counts[GAPS] > k:
                counts[SIZE], counts[GAPS] = close_gaps(R, reciprocal, member, sign, k), 0
            for i in range(counts[SIZE]):
                pending[i] = 0.0
                j = member[i]
                if j >= 0:
                    pull[j] = alpha * (l1[j] * sign[i] + l2[j] * x[j])
            update_pull(H, c, x, active, pull)
            pull_is_known = True
            work += k * m

        for j in range(m):
            solutions[counts[_ALPHA], j] = x[j]
        counts[_ALPHA] += 1
        solved += 1
        counts[_ROUNDS] = 0


@tight_step
def _most_urgent(urge: Floats, chosen: Ints) -> int:
    """Move the largest positive urges into `chosen`, in order, the first among equals first."""
    count = 0
    for j in range(len(urge)):
        if urge[j] > (urge[chosen[count - 1]] if count == len(chosen) else 0.0):
            count = min(count + 1, len(chosen))
            at = count - 1
            while at > 0 and urge[chosen[at - 1]] < urge[j] * (1 - 1e-12):
                chosen[at] = chosen[at - 1]
                at -= 1
            chosen[at] = j
    for at in range(count):
        urge[chosen[at]] = 0.0
    return count


@tight_step
def _advance(
    H: Floats, terms: Terms, alpha: float, noise: float, factor: Factor, scratch: Scratch, x: Floats
) -> bool:
    """Step towards the minimum of the face. Returns whether some variables met a rest on the way.

    Either stop where the first one does, or go all the way with each held at its rest: whichever
    ends lower. The second lets many leave for the price of one solve.
    """
    (_, l1, l2, lower, upper, norm), (R, reciprocal, member, sign, pending, counts) = terms, factor
    move, rest, overshoot = scratch.floats[3], scratch.floats[4], scratch.floats[5]
    k, active, blocked = counts[SIZE], scratch.ints[0], scratch.ints[2]
    backward_one(R, reciprocal, k, pending, move)
    descent = dot(pending[:k], pending)

    count, reach = 0, 1.0
    for i in range(k):
        j = member[i]
        if j < 0:
            continue
        keeps_sign = alpha * l1[j] > 0
        at_zero = keeps_sign and sign[i] * move[i] <= 0
        limit = 0.0 if at_zero else upper[j] if move[i] > 0 else lower[j]
        beyond = x[j] + move[i] - limit
        if sign[i] * beyond * H[j, j] <= noise * norm[j] / 2 if at_zero else beyond * move[i] > 0:
            blocked[count], rest[count], overshoot[count] = i, limit, beyond
            reach = min(reach, (limit - x[j]) / move[i] if move[i] != 0 else 0.0)
            count += 1
    loss_if_held = 0.0
    for a in range(count):
        j = member[blocked[a]]
        loss_if_held += alpha * l2[j] * overshoot[a] ** 2
        for b in range(count):
            # The last term covers the rounding in a step along a null direction.
            product = overshoot[a] * H[j, member[blocked[b]]] * overshoot[b]
            loss_if_held += product + 4 * _PIVOT_FLOOR * abs(product)
    all_the_way = loss_if_held < (1 - reach) ** 2 * descent

    for a in range(count):
        i = blocked[a]
        j = member[i]
        if all_the_way or move[i] == 0 or (rest[a] - x[j]) / move[i] <= reach:
            x[j], active[j] = rest[a], 0
    for i in range(k):
        j = member[i]
        if j >= 0 and active[j]:
            x[j] = min(max(x[j] + (1.0 if all_the_way else reach) * move[i], lower[j]), upper[j])
        pending[i] *= 0.0 if all_the_way else 1 - reach
    for a in range(count if all_the_way else 0):
        for i in range(blocked[a] + 1):
            pending[i] += R[i, blocked[a]] * overshoot[a] if member[i] >= 0 else 0.0
    return count > 0
