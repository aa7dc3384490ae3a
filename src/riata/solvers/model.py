"""The quadratic model of the loss at one point, and the choice of a solver to minimise it."""

from functools import partial

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.threads import parallel_map
from riata.solvers.active_set import ActiveSet
from riata.solvers.curvature import sharing
from riata.solvers.descent import Descent
from riata.solvers.group_newton import minimise_groups
from riata.solvers.hessians import FactoredHessian
from riata.solvers.objectives import Objective, Restriction
from riata.solvers.unpenalised import Iterate

_ALWAYS_EXACT = 160  # Working sets up to this size go straight to the active-set method.
_LARGEST_EXACT = 5000
_SINGLE_RANGE = 1e6  # Products of a few numbers within this factor of 1 stay inside float32.


def is_always_exact(terms: Terms) -> bool:
    return terms.is_elementwise and len(terms.norm) <= _ALWAYS_EXACT


class Experience:
    """What the models of one path learn of its data."""

    def __init__(self) -> None:
        self.is_ill_conditioned = False
        self.measured_size, self.measured_sharing = 0, 0.0

    def sharing(self, hessian: FactoredHessian) -> float:
        """It changes slowly along the path, so it is measured only as the working set doubles."""
        if len(hessian.diagonal) >= 2 * self.measured_size:
            self.measured_size, self.measured_sharing = len(hessian.diagonal), sharing(hessian)
        return self.measured_sharing

    def escalate(self) -> bool:
        """Ask for float64 and an exact solver from here on. False if that was done before."""
        was_calm, self.is_ill_conditioned = not self.is_ill_conditioned, True
        return was_calm


class Model:
    def __init__(
        self,
        objective: Objective,
        local: Restriction,
        terms: Terms,
        current: Iterate,
        lane: int,
        experience: Experience,
    ) -> None:
        self.objective, self.local, self.terms = objective, local, terms
        self.experience, self.lane, self.steps = experience, lane, 0
        self.layout = self._layout()
        self.eta = None if current.point.eta is None else current.point.eta[lane].copy()
        self._prepare(current.coefs[0])

    def _layout(self) -> Ints:
        """The variables, with a column for each output if the outputs share one Hessian."""
        outputs, output = self.objective.outputs, self.local.output
        may_share = outputs > 1 and self.objective.is_quadratic
        if may_share and not (self.terms.is_elementwise or self.terms.is_bounded):
            firsts, lasts = self.terms.starts[:-1], self.terms.starts[1:] - 1
            if (output[lasts] - output[firsts] == outputs - 1).all():
                return output.argsort(kind="stable").reshape(outputs, -1).T
        return np.arange(len(output))[:, None]

    def _prepare(self, start: Floats) -> None:
        terms, size, is_hard = self.terms, len(self.layout), self.experience.is_ill_conditioned
        self.descent: Descent | None = None
        if is_always_exact(terms) or (is_hard and size <= _LARGEST_EXACT):
            self.hessian, self.profile = self.local.dense_hessian(self.eta, self.layout[:, 0])
            self.active = ActiveSet(start, size) if terms.is_elementwise else None
            return
        sizes = terms.norm.min(), terms.norm.max(), self.objective.magnitude
        is_single = not is_hard and all(1 / _SINGLE_RANGE < it < _SINGLE_RANGE for it in sizes)
        factored, self.profile = self.local.factored_hessian(self.eta, "f" if is_single else "d")
        self.descent = Descent(factored, terms, self.experience.sharing(factored))

    def is_stale(self, current: Iterate, is_new_batch: bool) -> bool:
        if self.objective.is_quadratic:
            return False
        eta = current.point.eta
        assert eta is not None
        if is_new_batch:
            self.lane, self.steps = len(eta) // 2, 0
        drift = (eta[self.lane] - self.eta).ravel()
        return self.steps >= 10 or drift @ drift > (0.002 if is_new_batch else 0.1) * len(drift)

    def minimise(
        self, current: Iterate, alphas: Floats, target: Floats, tol: float, budget: int
    ) -> tuple[Floats, Floats, int]:
        """The coefficients and intercepts that minimise the model, and the sweeps spent."""
        coefs, intercepts, point = current
        best, sweeps = coefs, 1
        self.steps += 1
        if self.descent is not None:
            # Descent may spend what an exact method would cost, and then gives way to it.
            size, sharers = self.layout.shape
            per_cube = 0.25 if self.terms.is_elementwise else sharers
            worth = 300 + int(size * size * (size * per_cube + 100) / self.descent.cost_of_sweep)
            allowed = budget if self.experience.is_ill_conditioned else min(budget, worth, 5000)
            forcing = 0.0 if self.objective.is_quadratic else 0.03
            pull = self.profile.pull(point.pull, point.intercept_pull)
            best, sweeps = self.descent.solve(pull, coefs, alphas, target, forcing, allowed)
            if sweeps == allowed < budget:
                self.experience.escalate()
                self._prepare(best[0])
        if self.descent is None:
            linear = np.empty_like(coefs)
            for shared in self.layout.T:
                pull = self.profile.pull(point.pull[:, shared], point.intercept_pull)
                linear[:, shared] = pull + coefs[:, shared] @ self.hessian
            best = self._solve_exactly(linear, best, alphas, target, tol, budget)
        if self.objective.has_intercept:
            intercepts = intercepts + self.profile.intercept_step(
                best - coefs, point.intercept_pull
            )
        return best, intercepts, sweeps

    def _solve_exactly(
        self, linear: Floats, start: Floats, alphas: Floats, target: Floats, tol: float, budget: int
    ) -> Floats:
        if self.active is None:
            layout, best = self.layout, np.empty_like(start)
            terms = self.terms.of_one_output(layout[:, 0])
            lanes = zip(
                linear[:, layout], alphas, start[:, layout], target / alphas / 4, strict=True
            )
            solve = partial(minimise_groups, self.hessian, terms)
            best[:, layout] = parallel_map(lambda lane: solve(*lane), list(lanes))
            return best
        order = slice(None, None, 1 if self.steps % 2 else -1)  # Start where the factor stands.
        problem = self.hessian, linear[order].copy(), self.terms, alphas[order].copy()
        noise = 2 * EPSILON * self.objective.magnitude
        return self.active.solve(*problem, noise, tol, budget)[order].copy()
