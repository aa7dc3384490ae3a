"""The general solver: proximal Newton steps for a batch of alphas, which share one Hessian.

Gradients are exact, so the shared Hessian sets only the speed, and Anderson acceleration makes up
for most of its error. For least squares the first step is already the answer.
"""

import numpy as np

from riata.penalties.penalty import Penalty, Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.lanes import LANES
from riata.runtime.threads import checkpoint
from riata.solvers.active_set import ActiveSet
from riata.solvers.anderson import Anderson
from riata.solvers.batch import Batch, Limits
from riata.solvers.certificate import Certificate, certify
from riata.solvers.descent import Descent
from riata.solvers.objectives import Objective, Restriction
from riata.solvers.unpenalised import MOST_UNPENALISED, Iterate, settle

_ALWAYS_EXACT = 160  # Working sets up to this size go straight to the active-set method.
_LARGEST_EXACT = 5000
_PATIENCE = 25  # Newton steps without progress before rounding is taken to be the limit.


class _Model:
    """The quadratic model at one point, and whichever inner solver minimises it."""

    def __init__(
        self, solver: "Newton", local: Restriction, terms: Terms, current: Iterate, lane: int
    ) -> None:
        self.solver, self.local, self.terms, self.lane = solver, local, terms, lane
        self.eta = None if current.point.eta is None else current.point.eta[lane]
        self.steps = 0
        self.anderson = Anderson(np.append(terms.norm, np.ones(solver.objective.outputs)))
        size = len(terms.norm)
        self.can_be_exact = terms.is_elementwise and size <= _LARGEST_EXACT
        self.inner: ActiveSet | Descent
        if self.can_be_exact and (size <= _ALWAYS_EXACT or solver.descent_stalls):
            self._go_exact(current.coefs[0])
        else:
            factored, self.profile = local.factored_hessian(self.eta)
            self.inner = Descent(factored, terms)

    def _go_exact(self, start: Floats) -> None:
        self.hessian, self.profile = self.local.dense_hessian(self.eta, np.arange(len(start)))
        self.inner = ActiveSet(start, len(start))

    def is_stale(self, current: Iterate) -> bool:
        if self.solver.objective.is_quadratic:
            return False
        assert current.point.eta is not None
        drift = np.mean(np.square(current.point.eta[self.lane] - self.eta))
        return self.steps >= 10 or drift > 0.1

    def minimise(
        self, current: Iterate, alphas: Floats, target: Floats, budget: int
    ) -> tuple[Floats, Floats, int]:
        """The coefficients and intercepts that minimise the model, and the sweeps spent."""
        coefs, intercepts, point = current
        objective, sweeps = self.solver.objective, 1
        self.steps += 1
        if isinstance(self.inner, Descent):
            # Descent may spend what the exact method would cost, and then gives way to it.
            size = coefs.shape[1]
            worth = 300 + int(size * size * (size / 4 + 100) / self.inner.cost_of_sweep)
            allowed = min(budget, worth) if self.can_be_exact else budget
            forcing = 0.0 if objective.is_quadratic else 0.03
            pull = self.profile.pull(point.pull, point.intercept_pull)
            best, sweeps = self.inner.solve(pull, coefs, alphas, target, forcing, allowed)
            if sweeps == allowed < budget:
                self.solver.descent_stalls = True
                self._go_exact(best[0])
        if isinstance(self.inner, ActiveSet):
            linear = self.profile.pull(point.pull, point.intercept_pull) + coefs @ self.hessian
            order = slice(None, None, 1 if self.steps % 2 else -1)  # Start where the factor stands.
            problem = self.hessian, linear[order].copy(), self.terms, alphas[order].copy()
            noise = 2 * EPSILON * objective.magnitude
            best = self.inner.solve(*problem, noise, self.solver.limits.tol, budget)[order].copy()
        intercept_step = self.profile.intercept_step(best - coefs, point.intercept_pull)
        return best, intercepts + intercept_step * objective.has_intercept, sweeps


class Newton:
    screens = True
    most_alphas = LANES

    def __init__(
        self, objective: Objective, null_intercepts: Floats, penalty: Penalty, limits: Limits
    ) -> None:
        self.objective, self.penalty, self.limits = objective, penalty, limits
        self.null_intercepts = null_intercepts
        self.descent_stalls = False
        self.restricted: tuple[Ints, Restriction] | None = None

    def can_solve(self, blocks: Ints, alphas: Floats) -> bool:
        return True

    def solve(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        variables, terms = self.penalty.restrict(blocks)
        if self.restricted is None or not np.array_equal(self.restricted[0], variables):
            self.restricted = None  # Frees the old columns before the new ones are gathered.
            self.restricted = variables, self.objective.restrict(variables)
        local = self.restricted[1]
        free = np.flatnonzero(terms.per_variable((terms.l1 + terms.l2) * alphas[0] == 0))
        if len(free) > MOST_UNPENALISED:
            raise ValueError(
                f"at most {MOST_UNPENALISED:,} coefficients can be unpenalised, by alpha = 0 or by "
                "penalty_factor = 0. Use a small positive value instead."
            )
        coefs, intercepts = self._start(variables, terms, alphas, previous)
        current = Iterate(coefs, intercepts, local.evaluate(coefs, intercepts))
        converged = True
        if len(free) < len(variables):
            current, converged = self._iterate(local, terms, alphas, free, current)
        current = self._settle(local, terms, free, current)
        coefs, intercepts, point = current
        solution = coefs, intercepts, point.loss, point.pearson, local.pull_on_all(point)
        return Batch(alphas, blocks, variables, terms, *solution, not converged)

    def _start(
        self, variables: Ints, terms: Terms, alphas: Floats, previous: Batch | None
    ) -> tuple[Floats, Floats]:
        """Continue the line through the nearest two solutions, stopping at zero and the bounds."""
        if previous is None:
            intercepts = np.tile(self.null_intercepts, (len(alphas), 1))
            return np.zeros((len(alphas), len(variables))), intercepts
        known, coefs, intercepts = previous.alphas, previous.on(variables), previous.intercepts
        near = np.minimum((-known).searchsorted(-alphas), len(known) - 1)
        far = np.maximum(near - 1, 0)
        if not self.objective.is_quadratic:  # Coefficients then grow as -log(alpha).
            known, alphas = np.log(known + 1e-300), np.log(alphas + 1e-300)
        span = known[far] - known[near]
        ahead = np.divide(known[near] - alphas, span, np.zeros(len(span)), where=span > 0)
        ahead = np.where(ahead <= 2 * LANES, ahead, 0.0)[:, None]
        start = coefs[near] + ahead * (coefs[near] - coefs[far])
        start = np.clip(start * (start * coefs[near] > 0), terms.lower, terms.upper)
        return start, intercepts[near] + ahead * (intercepts[near] - intercepts[far])

    def _settle(self, local: Restriction, terms: Terms, free: Ints, current: Iterate) -> Iterate:
        if not (len(free) or self.objective.has_intercept):
            return current
        return settle(self.objective, local, terms, free, current, self.limits.allow_separation)

    def _certify(self, terms: Terms, alphas: Floats, current: Iterate) -> Certificate:
        coefs, intercepts, point = current
        noise = self.objective.noise(coefs, intercepts, terms.norm)
        fit = point.pull, point.loss, point.pearson
        return certify(terms, alphas, coefs, *fit, noise, self.objective.null_loss)

    def _iterate(
        self, local: Restriction, terms: Terms, alphas: Floats, free: Ints, current: Iterate
    ) -> tuple[Iterate, bool]:
        tol, budget = self.limits.tol, self.limits.max_iter
        model: _Model | None = None
        caution, best, idle = 1.0, np.inf, 0
        found = self._certify(terms, alphas, current)
        while True:
            checkpoint()
            allowed = _allowed_violation(found, current, tol)
            # With a ridge term the gap is small long before the coefficients are right.
            distance = np.maximum(found.gap / tol, found.violation / allowed / 30)
            if distance.max() <= 1 and (model is not None or not found.gap.any()):
                settled = self._settle(local, terms, free, current)
                if settled is current:
                    return current, True
                current, found = settled, self._certify(terms, alphas, settled)
                continue
            score = np.log(np.maximum(distance, 1)).sum() + 1e3 * np.log(found.objective).sum()
            best, idle = (score, 0) if score < best - 0.01 else (best, idle + 1)
            if budget <= 0 or idle > _PATIENCE:
                return current, bool(found.gap.max() <= tol)

            if model is None or model.is_stale(current):
                unfinished = np.flatnonzero(distance >= min(distance.max(), 1))
                model = _Model(self, local, terms, current, unfinished[len(unfinished) // 2])
            if terms.l1.any():
                target = caution * alphas * allowed
            else:
                target = caution * tol * np.sqrt(found.objective) / 10
            coefs, intercepts, sweeps = model.minimise(current, alphas, target, budget)
            budget -= sweeps
            current = self._advance(local, terms, alphas, model, current, found, coefs, intercepts)
            found = self._certify(terms, alphas, current)
            if self.objective.is_quadratic or sweeps == 1:
                caution /= 2

    def _advance(
        self,
        local: Restriction,
        terms: Terms,
        alphas: Floats,
        model: _Model,
        current: Iterate,
        found: Certificate,
        coefs: Floats,
        intercepts: Floats,
    ) -> Iterate:
        """Take the accelerated step, or else the plain one, shortened until the objective falls."""
        if self.objective.is_quadratic:
            return Iterate(coefs, intercepts, local.evaluate(coefs, intercepts))
        size = coefs.shape[1]
        start, plain = np.hstack(current[:2]), np.hstack([coefs, intercepts])
        trial = model.anderson.mix(start, plain)
        # Mixing must not bring back what the model has put at zero or on a bound.
        resting = (coefs == 0) | (coefs == terms.lower) | (coefs == terms.upper)
        if terms.is_elementwise:
            resting |= trial[:, :size] * coefs < 0
        coefs = np.clip(np.where(resting, coefs, trial[:, :size]), terms.lower, terms.upper)
        intercepts = trial[:, size:]
        ceiling = found.objective * (1 + 1e-12) + self.objective.noise(*current[:2], terms.norm)
        length = 1.0 if trial is not plain else 0.5
        while True:
            point = local.evaluate(coefs, intercepts)
            worse = ~(point.loss + alphas * terms.value(coefs) <= ceiling)
            if not worse.any() or length == 0:
                return Iterate(coefs, intercepts, point)
            length *= length > 1e-12
            shorter = plain[worse] + (1 - length) * (start[worse] - plain[worse])
            coefs, intercepts = coefs.copy(), intercepts.copy()
            coefs[worse], intercepts[worse] = shorter[:, :size], shorter[:, size:]
            length /= 3
            model.steps += 2  # A model that misleads is soon replaced.


def _allowed_violation(found: Certificate, current: Iterate, tol: float) -> Floats:
    """The relative breach v of the optimality conditions that leaves a gap of about tol / 2.

    It costs v times the penalty, and the lesser of v times the loss and v^2 times Pearson's sum.
    """
    loss, allowed = current.point.loss, tol / 2 * found.objective + 1e-300
    penalty = found.objective - loss
    curved = penalty + np.sqrt(penalty**2 + 4 * allowed * np.minimum(current.point.pearson, 1e100))
    return np.maximum(tol / 2, np.minimum(2 * allowed / (curved + 1e-300), 1e-4))
