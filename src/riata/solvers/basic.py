"""From any Lasso solution to a basic one, whose selected columns are independent.

Where the solution is not unique, descent spreads weight over dependent columns. Moving along their
null directions, as the simplex method does, leaves the predictions alone and empties some of them.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from riata.runtime.arrays import Floats
from riata.runtime.threads import checkpoint


def basic_solution(gram: Floats, coefs: Floats, l1: Floats) -> Floats:
    """For non-zero coefficients and their columns' Gram matrix. The penalty does not rise."""
    norm = np.sqrt(gram.diagonal())
    R, order, rank, _ = dpstrf(gram / norm / norm[:, None], tol=1e-11)
    order = order - 1
    x, cost = (coefs * norm)[order], (l1 * np.sign(coefs) / norm)[order]
    basis = np.arange(rank)
    # Each row writes a dependent column in terms of the basis.
    tableau = solve_triangular(R[:rank, :rank], R[:rank, rank:], check_finite=False).T.copy()
    for row, extra in enumerate(range(rank, len(x))):
        checkpoint()
        involved, direction = np.append(basis, extra), np.append(tableau[row], -1.0)
        direction[np.abs(direction) < 1e-9] = 0
        direction *= np.sign(x[extra])
        if cost[involved] @ direction > 1e-12 * abs(cost[extra]):
            direction = -direction
        shrinks = direction * np.sign(coefs[order[involved]]) < 0
        reach = np.divide(-x[involved], direction, np.full(rank + 1, np.inf), where=shrinks)
        leaving = int(reach.argmin())
        x[involved] += reach[leaving] * direction
        x[involved[leaving]] = 0
        if leaving < rank:
            share = tableau[row + 1 :, leaving] / tableau[row, leaving]
            tableau[row + 1 :] -= np.outer(share, tableau[row])
            tableau[row + 1 :, leaving], basis[leaving] = share, extra
    reduced = np.empty(len(x))
    reduced[order] = x
    return np.where(reduced * coefs > 0, reduced / norm, 0.0)
