"""The duality gap: a bound on how far an objective lies above the best possible.

The dual point is the residual times some t in [0, 1]. The gap is then a sum of terms that are each
at least 0: one for the loss, and Fenchel's inequality for each block of the penalty.
"""

from typing import NamedTuple

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats
from riata.runtime.compile import tight_kernel
from riata.runtime.lanes import LANES, if_positive, load, store, zero_like


class Certificate(NamedTuple):
    """One entry an alpha. The gap is a bound only once `free_pull` is down to rounding."""

    gap: Floats
    objective: Floats
    # The worst breach of a block's optimality condition, over its threshold. Ridge has none, and
    # takes the largest pull instead.
    violation: Floats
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
    fits = np.empty((5, len(alphas)))
    fits[0], fits[1], fits[2], fits[3] = alphas, loss, pearson, noise
    fits[4] = 1 if ceiling is None else ceiling
    certify_in_place(terms, coefs, pull, fits, null_loss, certificate_scratch(terms))
    return Certificate(*fits[:4])


def certificate_scratch(terms: Terms) -> Floats:
    return np.empty((5 + 2 * len(terms.norm) + len(terms.l1), LANES))


@tight_kernel
def certify_in_place(
    terms: Terms, coefs: Floats, pull: Floats, fits: Floats, null_loss: float, scratch: Floats
) -> None:
    """`fits` has rows of alpha, loss, Pearson's sum, noise and ceiling. The first four are
    replaced by the certificate.
    """
    (starts, l1, l2, lower, upper, norm), count = terms, fits.shape[1]
    scalars, X, pulls = scratch, scratch[5:], scratch[5 + len(norm) :]
    sizes, least_divisor = scratch[5 + 2 * len(norm) :], 1e-8 * null_loss
    zero = zero_like(X)
    for base in range(0, count, LANES):
        for slot in range(LANES):
            a = min(base + slot, count - 1)
            for row in range(5):
                scalars[row, slot] = fits[row, a]
            for v in range(len(norm)):
                X[v, slot], pulls[v, slot] = coefs[a, v], pull[a, v]
        alpha, fit, curved = load(scalars, 0), load(scalars, 1), load(scalars, 2)
        penalty = aligned = violation = free_pull = ridge_error = ridge_force = zero
        # Blocks without a ridge term must be feasible; the others may be, or may pay a conjugate.
        required = feasible = load(scalars, 4)
        for block in range(len(l1)):
            kink, ridge = alpha * l1[block], alpha * l2[block]
            first, last = np.uintp(starts[block]), np.uintp(starts[block + 1])
            is_single = last - first == 1
            squares = size = error = zero
            for v in range(first, last):
                squares += load(X, v) * load(X, v)
            length = abs(load(X, first)) if is_single else np.sqrt(squares)
            penalty += kink * length + ridge * squares * 0.5
            stiffness = ridge + if_positive(length, kink / length, 0.0)
            for v in range(first, last):
                x = load(X, v)
                excess = load(pulls, v) - stiffness * x
                # A bound absorbs whatever pushes against it.
                excess = if_positive(if_positive(excess, upper[v] - x, x - lower[v]), excess, 0.0)
                rounding = load(scalars, 3) * norm[v]
                unmet = excess - max(min(excess, rounding), zero - rounding)
                unmet = if_positive(kink + ridge, unmet, 0.0)
                free_pull = max(
                    if_positive(kink + ridge, 0.0, abs(excess)) * (1 / norm[v]), free_pull
                )
                dual = stiffness * x + unmet
                error = abs(unmet) if is_single else error + unmet * unmet
                size = abs(dual) if is_single else size + dual * dual
                aligned += dual * x
            if not is_single:
                size, error = np.sqrt(size), np.sqrt(error)
            store(sizes, block, size)
            if l1[block] > 0:
                breach = if_positive(length, error, size - kink) * (1 / l1[block])
                violation = max(violation, breach)
            else:
                ridge_error, ridge_force = max(ridge_error, error), max(ridge_force, size)
            share = if_positive(size - kink, kink / size, 1.0)
            feasible = min(feasible, share)
            required = min(required, if_positive(ridge, 1.0, share))
        conjugate = zero
        for block in range(len(l1)):
            if l2[block] > 0:
                over = max(required * load(sizes, block) - alpha * l1[block], 0.0)
                conjugate += over * over * (0.5 / l2[block])
        gap = zero + np.inf
        for t, cost in ((required, if_positive(alpha, conjugate / alpha, 0.0)), (feasible, zero)):
            slack = if_positive(1 - t, min((1 - t) * curved, fit) * (1 - t), 0.0)
            gap = min(gap, slack + penalty - t * aligned + cost)
        relative = if_positive(zero - gap, 0.0, gap) / max(fit + penalty, least_divisor)
        store(scalars, 0, relative if least_divisor > 0 else zero)
        store(scalars, 1, fit + penalty)
        violation = if_positive(alpha, violation / alpha, 0.0)
        store(scalars, 2, if_positive(ridge_force, ridge_error / ridge_force, violation))
        store(scalars, 3, free_pull)
        for row in range(4):
            for slot in range(min(LANES, count - base)):
                fits[row, base + slot] = scalars[row, slot]
