"""Checking a batch, solved on a working set, against all the columns."""

import numpy as np

from riata.runtime.arrays import Bools, Floats
from riata.solvers.batch import Batch
from riata.solvers.certificate import certify
from riata.solvers.problem import Problem

_SUSPECT = 1e-11  # Rounding above this share of the response is checked for what it might hide.


def check_batch(
    problem: Problem, batch: Batch, tol: float, is_screened: bool
) -> tuple[Floats, Floats | None, Floats | None]:
    """The gaps over all columns, the blocks' scores, and for each alpha that needs a larger
    working set the score above which a block is missing from it (else infinity).
    """
    objective, penalty, alphas = problem.objective, problem.penalty, batch.alphas
    noise = objective.noise(batch.coefs, batch.intercepts, batch.terms.norm)
    pull = batch.pull.take(batch.variables, axis=1)
    scores = ceiling = bar = None
    if is_screened:
        threshold = alphas * penalty.l1_ratio
        scores = penalty.scores(batch.pull)
        if noise.max() * penalty.rounding.max() > 1e-3 * tol * threshold[-1]:
            scores -= noise[:, None] * penalty.rounding
        inside = scores[:, batch.blocks]
        scores[:, batch.blocks] = 0
        worst = scores.max(axis=1)
        scores[:, batch.blocks] = inside
        ceiling = np.divide(threshold, worst, np.ones(len(worst)), where=worst > threshold)
    fit = batch.coefs, pull, batch.loss, batch.pearson, noise
    found = certify(batch.terms, alphas, *fit, objective.null_loss, ceiling)
    gaps = found.gap
    if alphas[0] == 0:
        # The dual has no room for error here. The largest gradient stands in for the gap.
        assert scores is not None
        outside = np.divide(scores, penalty.rounding, np.zeros_like(scores), where=scores > 0)
        outside[:, batch.blocks] = 0  # Inside, a bound may absorb the gradient.
        gaps = np.maximum(found.free_pull, outside.max(axis=1)) / (objective.magnitude or 1.0)
    elif len(penalty.free):
        gaps = np.where(found.free_pull <= 16 * noise, gaps, 1.0)
    if alphas[0] > 0 and noise.max() > _SUSPECT * objective.magnitude:
        # What passes for rounding grows with the coefficients, and must not hide a real breach.
        bare = certify(batch.terms, alphas, *fit[:4], 0 * noise, objective.null_loss, ceiling)
        is_hidden = objective.cancels(batch.coefs, batch.terms.norm) & (bare.violation > 0.5)
        gaps = np.where(is_hidden, np.maximum(gaps, bare.gap), gaps)
    gaps[~np.isfinite(batch.loss)] = np.inf
    if is_screened:
        # A column need not join for a breach like those inside, such as a twin of theirs shares.
        excused = np.where(gaps <= tol, 4 * found.violation, 0.0) + min(tol / 4, 1e-9)
        bar = np.where(worst > threshold * (1 + excused), threshold, np.inf)
    return gaps, scores, bar


def find_violators(batch: Batch, scores: Floats, bar: Floats | None, accepted: int) -> Bools | None:
    if bar is None or not (bar[accepted:] < np.inf).any():
        return None
    violators = np.logical_or.reduce(scores[accepted:] > bar[accepted:, None])
    violators[batch.blocks] = False
    return violators
