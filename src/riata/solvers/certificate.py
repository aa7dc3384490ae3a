"""The duality gap: a bound on how far an objective lies above the best possible.

The dual point is the residual times some t in [0, 1]. The gap is then a sum of terms that are each
at least 0: one for the loss, and Fenchel's inequality for each block of the penalty.
"""

from typing import NamedTuple

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel


class Certificate(NamedTuple):
    """One entry an alpha. The gap is a bound only once `free_pull` is down to rounding."""

    gap: Floats
    objective: Floats
    violation: Floats  # the worst breach of a block's optimality condition, over its threshold
    free_pull: Floats  # the largest gradient of an unpenalised variable, over its column's norm


def certify(
    terms: Terms,
    alphas: Floats,
    coefs: Floats,
    pull: Floats,
    loss: Floats,
    pearson: Floats,
    noise: Floats,
    null_loss: float,
    ceiling: Floats | None = None,
) -> Certificate:
    """The certificate of a working set, where `pull` is minus the gradient of the loss.

    It holds over all columns if, with t at most `ceiling`, no block outside passes its threshold.
    Differences below `noise` times a column's norm are taken for rounding error.
    """
    if ceiling is None:
        ceiling = np.ones(len(alphas))
    found = np.empty((4, len(alphas)))
    _certify(*terms, alphas, coefs, pull, loss, pearson, noise, ceiling, 1e-8 * null_loss, found)
    return Certificate(*found)


@kernel
def _certify(
    starts: Ints,
    l1: Floats,
    l2: Floats,
    lower: Floats,
    upper: Floats,
    norm: Floats,
    alphas: Floats,
    coefs: Floats,
    pull: Floats,
    loss: Floats,
    pearson: Floats,
    noise: Floats,
    ceiling: Floats,
    least_divisor: float,
    found: Floats,
) -> None:
    sizes = np.empty(len(l1))
    for a in range(len(alphas)):
        penalty = aligned = violation = free_pull = 0.0
        # Blocks without a ridge term must be feasible; the others may be, or may pay a conjugate.
        required = feasible = ceiling[a]
        for block in range(len(l1)):
            kink, ridge = alphas[a] * l1[block], alphas[a] * l2[block]
            first, last = np.uintp(starts[block]), np.uintp(starts[block + 1])
            squares = 0.0
            for v in range(first, last):
                squares += coefs[a, v] ** 2
            length = np.sqrt(squares)
            penalty += kink * length + ridge * squares / 2
            stiffness = ridge + (kink / length if length > 0 else 0.0)
            size = error = 0.0
            for v in range(first, last):
                x = coefs[a, v]
                excess = pull[a, v] - stiffness * x
                # A bound absorbs whatever pushes against it.
                if (x >= upper[v] and excess > 0) or (x <= lower[v] and excess < 0):
                    unmet = 0.0
                elif kink == 0 and ridge == 0:
                    free_pull = max(free_pull, abs(excess) / norm[v])
                    unmet = 0.0
                else:
                    rounding = noise[a] * norm[v]
                    unmet = excess - max(min(excess, rounding), -rounding)
                error += unmet**2
                size += (stiffness * x + unmet) ** 2
                aligned += (stiffness * x + unmet) * x
            sizes[block] = size = np.sqrt(size)
            if kink > 0:
                violation = max(violation, (np.sqrt(error) if length > 0 else size - kink) / kink)
            if size > kink:
                feasible = min(feasible, kink / size)
                required = required if ridge > 0 else min(required, kink / size)
        conjugate = 0.0
        for block in range(len(l1) if required > feasible else 0):
            over = required * sizes[block] - alphas[a] * l1[block]
            if over > 0 and l2[block] > 0:
                conjugate += over * over / (2 * alphas[a] * l2[block])
        gap = np.inf
        for t, cost in ((required, conjugate), (feasible, 0.0)):
            slack = min(loss[a], (1 - t) * pearson[a]) * (1 - t) if t < 1 else 0.0
            gap = min(gap, slack + penalty - t * aligned + cost)
        objective = loss[a] + penalty
        found[0, a] = max(gap, 0.0) / max(objective, least_divisor) if least_divisor > 0 else 0.0
        found[1, a], found[2, a], found[3, a] = objective, violation, free_pull
