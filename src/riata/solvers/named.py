"""The solvers that `solver=` names, under the engine's working sets and certificate.

Each is a short iterator over improving solutions, which `Iterative` drives.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats, Ints
from riata.solvers.batch import Limits
from riata.solvers.hessians import FactoredHessian, Profile
from riata.solvers.iterative import Iterative, WorkingSet, eta_of
from riata.solvers.lars import trace_grid
from riata.solvers.path import trace, trace_with
from riata.solvers.problem import Problem
from riata.solvers.proximal import Probe, ProximalGradient
from riata.solvers.solution import Solution
from riata.solvers.sweeps import GREEDIEST, CoordinateDescent
from riata.solvers.unpenalised import Iterate

_LARGEST_GRAM = 5000
_STEPS_A_CHECK = 4


def trace_named(problem: Problem, alphas: Floats, limits: Limits) -> Iterator[Solution]:
    """As `path.trace`. On an operator, "auto" is FISTA."""
    name = limits.method.name
    if name == "lars":
        yield from trace_grid(problem, alphas, limits)
        return
    kind = _Coordinates if name in ("cyclic", "random", "greedy") else _Gradients
    positive = np.count_nonzero(alphas)
    yield from trace_with(problem, alphas[:positive], limits, kind(problem, limits))
    if positive < len(alphas):  # There is nothing to threshold, so the engine solves these.
        yield from trace(problem, alphas[positive:], limits)


class _Coordinates(Iterative):
    """Sweeps on the quadratic model of the loss, which for least squares is the loss itself."""

    def __init__(self, problem: Problem, limits: Limits) -> None:
        super().__init__(problem, limits)
        self.model: tuple[WorkingSet, CoordinateDescent, Profile] | None = None

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.method.seed)

    def _orders(self, blocks: int) -> Ints:
        if self.method.name == "greedy":
            return np.full((1, blocks), GREEDIEST)
        if self.method.name == "cyclic":
            return np.arange(blocks)[None]
        return self.rng.permuted(np.tile(np.arange(blocks), (2 + 4096 // blocks, 1)), axis=1)

    def _improve(
        self, work: WorkingSet, alpha: float, current: Iterate, epochs: int
    ) -> Iterator[tuple[Iterate, int]]:
        is_quadratic = self.objective.is_quadratic
        while epochs > 0:
            coefs, intercepts, point = current
            if self.model is None or self.model[0] is not work or not is_quadratic:
                hessian, profile = self._hessian(work, eta_of(current))
                self.model = work, CoordinateDescent(hessian, work.terms, self._orders), profile
            _, descent, profile = self.model
            # Moves shrink as the breach does, which far from the solution is well above the gap.
            breach = self._certify(work, alpha, current).violation[0] / self.limits.tol
            forcing = 0.7 / max(self._distance(work, alpha, current), breach / 2, 1)
            forcing = max(forcing, 1e-9 if is_quadratic else 0.03)
            pull = profile.pull(point.pull, point.intercept_pull)[0]
            allowed = epochs if self.method.epochs is None else 1
            best, sweeps = descent.descend(pull, coefs[0], alpha, forcing, allowed)
            if (best == coefs).all() and not self.objective.has_intercept:
                return
            best = best[None]
            if is_quadratic:
                current = work.at(best, intercepts)
            else:
                current = self._step_towards(work, alpha, current, best, profile)
            epochs -= sweeps
            yield current, sweeps

    def _step_towards(
        self, work: WorkingSet, alpha: float, current: Iterate, best: Floats, profile: Profile
    ) -> Iterate:
        """The model of a likelihood can mislead, so the step is halved until it does no harm."""
        coefs, intercepts, point = current
        step = profile.intercept_step(best - coefs, point.intercept_pull)
        step *= self.objective.has_intercept
        noise = self.objective.noise(coefs, intercepts, work.terms.norm)[0]
        ceiling = work.objective(alpha, current) * (1 + 1e-12) + noise
        for _ in range(60):
            trial = work.at(best, intercepts + step)
            if work.objective(alpha, trial) <= ceiling:
                break
            best, step = (coefs + best) / 2, step / 2
        return trial

    def _hessian(self, work: WorkingSet, eta: Floats | None) -> tuple[FactoredHessian, Profile]:
        every = np.arange(len(work.variables))
        if self.is_operator and len(every) > _LARGEST_GRAM:
            raise ValueError(
                f"coordinate descent takes up to {_LARGEST_GRAM:,} columns of an operator at once, "
                f"and this fit needs {len(every):,}. Use solver='fista'."
            )
        # Greedy order reads every slope at every step, and an operator has no columns to read.
        if (self.is_operator or self.method.name == "greedy") and len(every) <= _LARGEST_GRAM:
            matrix, profile = work.local.dense_hessian(eta, every)
            return FactoredHessian.of_gram(matrix, every, 0 * every), profile
        return work.local.factored_hessian(eta, float)


class _Gradients(Iterative):
    """ISTA or FISTA on the coefficients, followed by the intercepts."""

    def __init__(self, problem: Problem, limits: Limits) -> None:
        super().__init__(problem, limits)
        self.stiffness = 1.0 if self.objective.is_quadratic else self.objective.magnitude
        if self.is_operator:  # A product with a few of its columns costs as much as with all.
            self.screens, self.most_alphas = False, 1

    def _improve(
        self, work: WorkingSet, alpha: float, current: Iterate, epochs: int
    ) -> Iterator[tuple[Iterate, int]]:
        loss = _Loss(work, self.objective.is_quadratic)
        terms = _with_intercepts(work.terms, self.objective.outputs)
        squares = np.maximum.reduceat(terms.norm, terms.starts[:-1]) ** 2
        # Columns share one step, as in the textbook, unless their scales are far apart.
        typical = np.sort(squares)[len(squares) // 2]
        metric = 16 ** np.round(np.log2(squares / typical) / 4)
        method = ProximalGradient(
            terms, metric, self.stiffness * typical, self.method.name != "ista"
        )
        stride = _STEPS_A_CHECK if self.method.epochs is None else 1
        unreported = 0
        for done, probe in enumerate(method.iterates(loss, alpha, loss.probe(current)), 1):
            self.stiffness, unreported = method.stiffness / typical, unreported + 1
            if done == epochs:
                break
            if unreported == stride:
                yield probe.detail, unreported
                unreported = 0
        if unreported:
            yield probe.detail, unreported


class _Loss(NamedTuple):
    work: WorkingSet
    is_quadratic: bool

    def probe(self, current: Iterate) -> Probe[Iterate]:
        coefs, intercepts, point = current
        pull = np.concatenate([point.pull[0], point.intercept_pull[0]])
        return Probe(np.concatenate([coefs[0], intercepts[0]]), pull, current)

    def at(self, x: Floats) -> Probe[Iterate]:
        size = len(self.work.variables)
        return self.probe(self.work.at(x[None, :size], x[None, size:]))

    def pull_beyond(
        self, x: Floats, now: Probe[Iterate], before: Probe[Iterate], momentum: float
    ) -> Floats:
        if self.is_quadratic:
            return now.pull + momentum * (now.pull - before.pull)
        return self.at(x).pull


def _with_intercepts(terms: Terms, outputs: int) -> Terms:
    starts = np.append(terms.starts, terms.starts[-1] + 1 + np.arange(outputs))
    padded = zip(terms[1:], (0, 0, -np.inf, np.inf, 1), strict=True)
    return Terms(starts, *(np.append(array, np.full(outputs, value)) for array, value in padded))
