"""Following the Lasso's solution exactly as alpha falls, on a working set.

Between knots the active variables move along d, where H d = pull / alpha, so that their pulls fall
in step with alpha. At a knot any number of variables may be tied. Letting them all in, or one at a
time, can be wrong: the direction is then a least-squares problem with a sign constraint on each
tied variable, which Lawson and Hanson's method solves. Without ties that is one step of LARS.
"""

from typing import Any

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.cholesky import GAPS, SIZE, Factor, close_gaps, forward, remove, update_pull
from riata.runtime.compile import kernel, step
from riata.runtime.lanes import LANES, store, zero_like

_ROUNDING = 32 * EPSILON
TIE = 1e-12  # Events this close, relative to alpha, share a knot.
_DEPENDENT = 1e-12  # The share of a column's diagonal below which its pivot counts as zero.
_FADING = 1e-11  # A coefficient that ends the path this near its rest, relatively, is on it.
_FOR_THIS_KNOT, _UNTIL_ONE_LEAVES = 1, 2


class Homotopy:
    """Keeps the Cholesky factor from one call to the next. The caller keeps the solution."""

    def __init__(self, rank: int, magnitude: float, keeps_signs: bool) -> None:
        self.rank, self.magnitude, self.keeps_signs = rank, magnitude, keeps_signs
        self.factor = Factor.empty(0)

    def members(self) -> Ints:
        return self.factor.members()

    def follow(
        self,
        hessian: Floats,
        terms: Terms,
        alpha: float,
        coefs: Floats,
        pull: Floats,
        stops: Floats,
        most: int,
    ) -> tuple[Floats, Floats]:
        """The solution at `alpha`, then at the next knots and `stops`: at most `most` in all."""
        needed = 9 * min(len(coefs), self.rank) // 8 + LANES
        if needed > len(self.factor.member):
            self.factor = self.factor.grown(min(2 * needed, 9 * self.rank // 8 + LANES))
        alphas, knots = np.empty(most), np.empty((most, len(coefs)))
        penalty = terms.l1, terms.lower, terms.upper, terms.norm, self.keeps_signs
        state: tuple[Any, ...] = (
            alpha,
            coefs.copy(),
            pull.copy(),
            *self.factor,
            stops,
            alphas,
            knots,
        )
        count = _follow(hessian, *penalty, self.rank, self.magnitude, *state)
        return alphas[:count], knots[:count]


@kernel
def _follow(
    H: Floats,
    l1: Floats,
    lower: Floats,
    upper: Floats,
    norm: Floats,
    keeps_signs: bool,
    rank: int,
    magnitude: float,
    alpha: float,
    x: Floats,
    pull: Floats,
    R: Floats,
    reciprocal: Floats,
    member: Ints,
    sign: Floats,
    half: Floats,
    counts: Ints,
    stops: Floats,
    alphas: Floats,
    knots: Floats,
) -> int:
    """At each knot: settle the direction, record the solution, and move to the next event.

    `half` is R times the direction. It is made from the pulls as they are, not as they should be,
    so rounding error shrinks with alpha. Events are timed from where the present line would end at
    alpha = 0, which keeps their precision however far alpha falls in one step.
    """
    m, capacity = len(x), len(member)
    d, trial, drift, nothing = np.zeros(m), np.zeros(m), np.zeros(m), np.zeros(m)
    outward = np.zeros(m)  # The way that a variable which joined at this knot must go.
    active, barred = np.zeros(m, np.intp), np.zeros(m, np.intp)
    columns, spikes = np.empty((capacity, LANES)), np.empty((LANES, capacity + 1))
    move = np.empty(capacity)

    def is_resting(j: int) -> bool:
        return (x[j] == 0 and l1[j] > 0) or x[j] <= lower[j] or x[j] >= upper[j]

    def next_rest(j: int) -> float:
        if keeps_signs and l1[j] > 0 and x[j] * d[j] < 0:
            return 0.0
        return upper[j] if d[j] > 0 else lower[j]

    # The factor may have run ahead to knots that the caller rejected.
    for i in range(counts[SIZE]):
        if member[i] >= 0 and not is_resting(member[i]):
            active[member[i]] = 1
    _drop_inactive(R, reciprocal, member, sign, half, counts, active, spikes)
    for i in range(counts[SIZE]):
        store(columns, i, zero_like(columns) + pull[max(member[i], 0)] / alpha)
    forward(R, reciprocal, counts[SIZE], columns)
    for i in range(counts[SIZE]):
        half[i] = columns[i, 0]
    for j in range(m):
        if not (active[j] or is_resting(j)) and counts[SIZE] - counts[GAPS] < rank:
            active[j] = _append(H, j, pull[j] / alpha, R, reciprocal, member, half, counts, columns)

    count = stop = 0
    is_knot = is_stale = True
    while True:
        joined, target, noise = -1, stops[stop], 0.0
        for _ in range(20 * m + 20 if alpha > stops[-1] else 0):
            if is_stale:
                _back(R, reciprocal, member, half, counts[SIZE], move, trial)
                # Go towards the new direction only until a tied variable would turn back.
                reach, blocker = 1.0, -1
                for j in range(m):
                    if outward[j] and outward[j] * trial[j] * alpha * norm[j] <= noise / 2:
                        share = min(d[j] / (d[j] - trial[j]), 1.0) if d[j] else 0.0
                        if share < 0 or share <= reach:
                            reach, blocker = (share if share >= 0 else reach), j
                for j in range(m):
                    d[j] = trial[j] if blocker < 0 else d[j] + reach * (trial[j] - d[j])
                if blocker >= 0:
                    d[blocker], outward[blocker], active[blocker] = 0.0, 0.0, 0
                    _drop_inactive(R, reciprocal, member, sign, half, counts, active, spikes)
                    if blocker == joined:
                        barred[blocker] = _FOR_THIS_KNOT
                    for j in range(m):
                        barred[j] &= _FOR_THIS_KNOT
                    continue
                update_pull(H, nothing, d, active, drift)  # How each pull changes as alpha falls.
                is_stale = False

            noise = magnitude
            for j in range(m):
                noise += (abs(x[j]) + alpha * abs(d[j])) * norm[j]
            noise *= _ROUNDING
            joined, heading, keenest, target = -1, 0.0, 0.0, stops[stop]
            for j in range(m if counts[SIZE] - counts[GAPS] < rank else 0):
                at_end = pull[j] + alpha * drift[j]
                way = 1.0 if at_end > 0 else -1.0
                is_held = x[j] >= upper[j] if at_end > 0 else x[j] <= lower[j]
                if active[j] or barred[j] or is_held or abs(at_end) <= noise * norm[j]:
                    continue
                kink = l1[j] * (way if x[j] == 0 else 1.0 if x[j] > 0 else -1.0)
                slack = way * (alpha * kink - pull[j])
                if slack > noise * norm[j] + TIE * alpha * l1[j]:
                    target = max(target, alpha * (abs(at_end) / (abs(at_end) + slack)))
                elif abs(at_end) > keenest * norm[j] * (1 + TIE):
                    joined, heading, keenest = j, way, abs(at_end) / norm[j]
            if joined < 0:
                break
            rate = pull[joined] / alpha
            if _append(H, joined, rate, R, reciprocal, member, half, counts, columns):
                active[joined], is_stale, is_knot = 1, True, True
                outward[joined] = heading if keeps_signs and is_resting(joined) else 0.0
            else:
                barred[joined] = _UNTIL_ONE_LEAVES

        if count == 0 or ((is_knot or alpha == stops[stop]) and alpha < alphas[count - 1]):
            alphas[count] = alpha
            for j in range(m):
                knots[count, j] = x[j]
            count += 1
        if count == len(alphas) or alpha <= stops[-1]:
            return count
        is_knot = False
        if alpha == stops[stop]:
            stop += 1
            continue

        for j in range(m):
            if d[j]:
                beyond = (x[j] + alpha * d[j] - next_rest(j)) / d[j]
                if beyond * abs(d[j]) * norm[j] > noise * (_FADING / _ROUNDING):
                    target = max(target, min(beyond, alpha))
        if target <= stops[stop] * (1 + TIE):  # Or a feature would enter by rounding error.
            target = stops[stop]
        fall = alpha - target
        near = noise * (1.0 if target > 0 else _FADING / _ROUNDING)
        for j in range(m):
            pull[j] = pull[j] * (target / alpha) if active[j] else pull[j] + fall * drift[j]
            outward[j] = 0.0
            barred[j] &= _UNTIL_ONE_LEAVES
            if d[j]:
                rest = next_rest(j)
                x[j] += fall * d[j]
                if (rest - x[j]) / d[j] <= near / (norm[j] * abs(d[j])) + TIE * target:
                    x[j], d[j], active[j] = rest, 0.0, 0
                    is_stale = is_knot = True
        alpha = target
        if is_stale:
            _drop_inactive(R, reciprocal, member, sign, half, counts, active, spikes)
            for j in range(m):
                barred[j] = 0


@step
def _append(
    H: Floats,
    j: int,
    rate: float,
    R: Floats,
    reciprocal: Floats,
    member: Ints,
    half: Floats,
    counts: Ints,
    columns: Floats,
) -> bool:
    """Add a variable to the factor, unless its column depends on those that are there."""
    k = counts[SIZE]
    for i in range(k):
        store(columns, i, zero_like(columns) + H[j, max(member[i], 0)])
    forward(R, reciprocal, k, columns)
    pivot = H[j, j]
    for i in range(k):
        R[i, k] = columns[i, 0]
        pivot -= R[i, k] * R[i, k]
        rate -= R[i, k] * half[i]
    if pivot <= _DEPENDENT * H[j, j]:
        return False
    R[k, k] = np.sqrt(pivot)
    reciprocal[k], half[k], member[k] = 1 / R[k, k], rate / R[k, k], j
    counts[SIZE] += 1
    return True


@step
def _back(
    R: Floats, reciprocal: Floats, member: Ints, half: Floats, k: int, move: Floats, d: Floats
) -> None:
    for j in range(len(d)):
        d[j] = 0.0
    for i in range(k - 1, -1, -1):
        total = half[i]
        for later in range(np.uintp(i + 1), np.uintp(k)):
            total -= R[i, later] * move[later]
        move[i] = total * reciprocal[i]
        if member[i] >= 0:
            d[member[i]] = move[i]


@step
def _drop_inactive(
    R: Floats,
    reciprocal: Floats,
    member: Ints,
    sign: Floats,
    half: Floats,
    counts: Ints,
    active: Ints,
    spikes: Floats,
) -> None:
    k = counts[SIZE]
    counts[GAPS] += remove(R, reciprocal, member, half, k, active, spikes)
    if 16 * counts[GAPS] > k:
        kept = 0
        for i in range(k):
            half[kept] = half[i]
            kept += member[i] >= 0
        counts[SIZE], counts[GAPS] = close_gaps(R, reciprocal, member, sign, k), 0
