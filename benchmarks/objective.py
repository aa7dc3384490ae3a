"""The objective, computed apart from every solver. Losses are half the mean deviance."""

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln, kl_div, logsumexp

from .problem import Answer, Problem


def objective(problem: Problem, answer: Answer) -> np.ndarray:
    """One value an alpha."""
    count, outputs, p = len(problem.alphas), problem.outputs, problem.X.shape[1]
    coefs = sp.csr_matrix(answer.coefs)
    if coefs.shape[0] != count:
        raise ValueError(f"the path ends after {coefs.shape[0]} of {count} alphas")
    coefs = coefs.toarray().reshape(count * outputs, p)
    eta = coefs @ problem.X.T + np.reshape(answer.intercepts, (-1, 1))
    if problem.offset is not None:
        eta += problem.offset
    loss = LOSSES[problem.family]
    losses = [loss(problem.y.T, each) for each in eta.reshape(count, outputs, -1)]

    squares = coefs.reshape(count, outputs, p) ** 2
    ridge = squares.sum((1, 2)) / 2
    lasso = block_norms(problem, squares).sum((1, 2)) * np.sqrt(problem.group_size)
    penalty = problem.l1_ratio * lasso + (1 - problem.l1_ratio) * ridge
    return np.array(losses) / len(problem.y) + problem.alphas * penalty


def block_norms(problem: Problem, squares: np.ndarray) -> np.ndarray:
    """The norm of each block that enters whole, from squares shaped (..., outputs, p)."""
    if problem.joint:
        squares = squares.sum(-2, keepdims=True)
    if problem.group_size > 1:
        squares = squares.reshape(*squares.shape[:-1], -1, problem.group_size).sum(-1)
    return np.sqrt(squares)


def cox(y: np.ndarray, eta: np.ndarray) -> float:
    """Efron's rule: the k-th of d tied deaths sees the risk set less k/d of the tied."""
    time, died, eta = y[0], y[1] > 0, eta[0]
    moment = np.unique(time, return_inverse=True)[1]
    hazard = np.exp(eta)
    at_risk = np.bincount(moment, hazard)[::-1].cumsum()[::-1]
    tied, deaths = np.bincount(moment, hazard * died), np.bincount(moment, died)
    at = np.sort(moment[died])
    rank = np.arange(len(at)) - np.searchsorted(at, at)
    risk = at_risk[at] - rank / deaths[at] * tied[at]
    return np.log(risk).sum() - eta[died].sum() - gammaln(deaths + 1).sum()


# Each takes y and eta with the rows along the last axis, and sums over them.
LOSSES = {
    "gaussian": lambda y, eta: ((y - eta) ** 2).sum() / 2,
    "binomial": lambda y, eta: (np.logaddexp(0, eta) - y * eta).sum(),
    "multinomial": lambda y, eta: logsumexp(eta, axis=0).sum() - (y * eta).sum(),
    "poisson": lambda y, eta: kl_div(y, np.exp(eta)).sum(),
    "cox": cox,
}
