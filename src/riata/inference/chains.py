"""Running chains side by side, for as long as they need."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riata.inference.convergence import Convergence, assess
from riata.inference.estimates import reciprocal
from riata.inference.gibbs import PRIORS, Prior, State, run
from riata.inference.regression import Reduction
from riata.runtime.arrays import Floats
from riata.runtime.progress import Progress
from riata.runtime.threads import checkpoint, parallel_map
from riata.solvers.problem import Problem

WARM_UP = 500
_WORK_PER_CALL = 1e9  # Bounds the wait for Ctrl-C.
_WATCHED = 64


class Draws(NamedTuple):
    values: Floats  # (chains, draws, p + 3): the coefficients, the intercept, sigma and tau
    convergence: Convergence  # of each of those
    thinning: int


class Plan(NamedTuple):
    chains: int
    draws: int
    most_thinning: int


class Chain:
    """Its stream of random numbers is its own, so that threads do not change the draws."""

    def __init__(self, reduction: Reduction, prior: Prior, tau: float, seed: int) -> None:
        self.data, self.prior, self.rng = reduction.regression, prior, np.random.default_rng(seed)
        p, rows = self.data.lines.shape
        # Starts lie far apart, so that chains which agree have found the same thing.
        variances = np.exp(2 * self.rng.standard_normal(p))
        if PRIORS[prior.kind] == "spike_slab":
            variances = 1.0 * (self.rng.random(p) < self.rng.random() * min(rows / p, 1) / 2)
        if prior.cauchy or prior.shape:
            tau *= np.exp(self.rng.standard_normal())
        self.state = State(np.zeros(p), variances, np.ones(p), np.array([0.0, tau, 0.5]))
        self.length = 1 + int(_WORK_PER_CALL / (p * rows * min(p, rows)))

    def draw(self, count: int, thinning: int, adaptation: float = 0.0) -> Iterator[Floats]:
        """So many draws of (b, sigma, tau), a few at a time."""
        together = max(self.length // thinning, 1)
        for done in range(0, count, together):
            draws = np.empty((min(together, count - done), len(self.state.coefs) + 2))
            for swept in range(0, thinning, self.length):
                checkpoint()
                sweeps = len(draws) * min(self.length, thinning - swept)
                run(self.data, self.prior, self.state, self.rng, sweeps, adaptation, draws)
            yield draws


def sample(
    problem: Problem,
    reduction: Reduction,
    prior: Prior,
    tau: float,
    plan: Plan,
    rng: np.random.Generator,
) -> Draws:
    """While the draws are not good, every other one is dropped and the chains run as long again, at
    twice the thinning. So memory stays fixed, and the draws always span the whole run.
    """
    p = problem.task.design.shape[1]
    chains = [Chain(reduction, prior, tau, seed) for seed in rng.integers(2**63, size=plan.chains)]
    values, everything = np.zeros((plan.chains, plan.draws, p + 3)), np.arange(p + 3)
    thinning, kept, watched = 1, 0, None

    def extend(index: int) -> None:
        chain, own = chains[index], values[index]
        if not kept:
            next(chain.draw(1, WARM_UP, 0.05))
        own[:kept] = own[plan.draws - 2 * kept + 1 :: 2]
        at = kept
        for draws in chain.draw(plan.draws - kept, thinning):
            _restore(problem, reduction, draws, chain.rng, own[at : (at := at + len(draws))])
            progress.advance(len(draws))

    with Progress("sampling", plan.chains * plan.draws) as progress:
        while True:
            parallel_map(extend, range(plan.chains))
            is_last = 2 * thinning > plan.most_thinning
            if watched is None:
                _, factor, norm = problem.scaling
                spread = values[0, :, :p].std(axis=0) * norm * reciprocal(factor)
                watched = np.append(spread.argsort()[-_WATCHED:], everything[p:])
            # Assessing all of a wide model costs as much as sampling it, so the likeliest to fail
            # go first.
            if is_last or p <= 2 * _WATCHED or assess(values, watched).is_good:
                convergence = assess(values, everything)
                if is_last or convergence.is_good:
                    return Draws(values, convergence, thinning)
                watched = np.union1d(watched, convergence.shortfall.argsort()[-_WATCHED:])
            thinning, kept = 2 * thinning, plan.draws // 2


def _restore(
    problem: Problem, reduction: Reduction, draws: Floats, rng: np.random.Generator, out: Floats
) -> None:
    """Put draws in the user's units, and draw the free coefficients and intercept given them."""
    task, coefs, sigma = problem.task, draws[:, :-2], draws[:, -2:-1]
    noise = sigma * rng.standard_normal((len(draws), len(reduction.free) + 1))
    out[:, reduction.columns], out[:, -2:] = coefs * reduction.unit, draws[:, -2:]
    out[:, reduction.free] = (
        reduction.least - coefs @ reduction.shift + noise[:, 1:] @ reduction.root
    )
    if task.fit_intercept:
        mean = problem.response_mean - out[:, :-3] @ problem.scaling.centre
        out[:, -3] = mean + noise[:, 0] / np.sqrt(reduction.n)
