"""Proximal Newton steps for a pack of alphas, which share one Hessian.

Gradients are exact, so the shared Hessian sets only the speed, and Anderson acceleration makes up
for most of its error. For least squares the first step is already the answer.
"""

from collections.abc import Sequence

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.threads import checkpoint
from riata.solvers.anderson import Anderson
from riata.solvers.batch import Limits
from riata.solvers.certificate import Certificate, certify
from riata.solvers.model import Experience, Model, is_always_exact
from riata.solvers.objectives import Objective, Restriction
from riata.solvers.remote import RemoteRestriction
from riata.solvers.unpenalised import Iterate, settle

_PATIENCE = 25  # Newton steps without progress before rounding is taken to be the limit.
_NET_SLACK = 30  # How much more than the Lasso an elastic net may breach its conditions.
_SHARED_STEPS = 24
_SLOW = 40  # So many steps show that a stand-in for the Hessian is too poor.


class Newton:
    """Keeps its model of the loss, and what it has learned of the data, from pack to pack."""

    def __init__(self, objective: Objective, l1_ratio: float, limits: Limits) -> None:
        self.objective, self.l1_ratio, self.limits = objective, l1_ratio, limits
        self.experience = Experience()
        self.model: Model | None = None

    def solve(
        self,
        local: Restriction,
        terms: Terms,
        alphas: Floats,
        free: Ints,
        start: Iterate,
        is_cold: bool,
    ) -> tuple[Iterate, bool]:
        """The solutions on a working set, and whether they all reached `tol`."""
        if len(free) == len(terms.norm):
            return self._settle(local, terms, free, start), True
        if len(free) and is_cold:
            start = self._settle(local, terms, free, start)
        found = self.certify(terms, alphas, start)
        current, converged = self._iterate(local, terms, alphas, free, start, found)
        # An exact start is kept: at the top alpha, steps would add coefficients of 1e-17.
        return start.where(self._is_exact(terms, start, found), current), converged

    def _one_by_one(
        self, local: Restriction, terms: Terms, alphas: Floats, free: Ints, current: Iterate
    ) -> tuple[Iterate, bool]:
        """Near separation curvature changes too fast along the path for a Hessian to be shared."""
        lanes, converged = [], True
        for at, alpha in enumerate(alphas[:, None]):
            self.model = None
            lane, has_converged = self.solve(local, terms, alpha, free, current.lane(at), False)
            lanes.append(lane)
            converged &= has_converged
        return Iterate.joined(lanes), converged

    def _settle(self, local: Restriction, terms: Terms, free: Ints, current: Iterate) -> Iterate:
        if isinstance(local, RemoteRestriction):
            noise = self.objective.noise(*current[:2], terms.norm)
            return Iterate(current.coefs, *local.best_intercepts(*current, noise))
        return settle(self.objective, local, terms, free, current, self.limits.allow_separation)

    def certify(self, terms: Terms, alphas: Floats, current: Iterate) -> Certificate:
        coefs, intercepts, point = current
        noise = self.objective.noise(coefs, intercepts, terms.norm)
        fit = point.pull, point.loss, point.pearson
        return certify(terms, alphas, coefs, *fit, noise, self.objective.null_loss)

    def _is_exact(self, terms: Terms, current: Iterate, found: Certificate) -> Bools:
        is_exact = (found.violation <= 1e-11) & (found.gap <= self.limits.tol)
        if is_exact.any():
            drift = np.maximum(found.free_pull, np.abs(current.point.intercept_pull).max(axis=1))
            is_exact &= drift <= 16 * self.objective.noise(*current[:2], terms.norm)
        return is_exact

    def _iterate(
        self,
        local: Restriction,
        terms: Terms,
        alphas: Floats,
        free: Ints,
        current: Iterate,
        found: Certificate,
    ) -> tuple[Iterate, bool]:
        objective, tol, budget = self.objective, self.limits.tol, self.limits.max_iter
        anderson, is_settled = None, False
        caution, best, idle, steps = 1.0, np.inf, 0, 0
        # For one small model, another step or two cost next to nothing.
        loosest = min(tol**0.5 / 2, 10 * tol if len(alphas) == 1 and is_always_exact(terms) else 1)
        while True:
            checkpoint()
            if anderson is None or idle:
                allowed = _allowed_violation(found, current, tol)
            # With a ridge term the gap is small long before the coefficients are right.
            breach = found.violation / np.minimum(_NET_SLACK * allowed, loosest)
            distance = np.maximum(found.gap * (1 / tol), breach)
            farthest = distance.max()
            if farthest <= 1 and (anderson is not None or not found.gap.any()):
                settled = current if is_settled else self._settle(local, terms, free, current)
                if settled is current:
                    return current, True
                current, found, is_settled = settled, self.certify(terms, alphas, settled), True
                continue
            score = (np.log(np.maximum(distance, 1)) + 1e3 * np.log(found.objective + 1e-300)).sum()
            best, idle = (score, 0) if score < best - 0.01 else (best, idle + 1)
            steps += 1
            if steps > _SHARED_STEPS and len(alphas) > 1 and not objective.is_quadratic:
                return self._one_by_one(local, terms, alphas, free, current)
            is_misled = steps == _SLOW and objective.couples_rows
            if (idle > _PATIENCE or is_misled) and self.experience.escalate():
                self.model, best, idle = None, np.inf, 0
            if budget <= 0 or idle > _PATIENCE or np.isnan(farthest):
                return self._settle(local, terms, free, current), bool(found.gap.max() <= tol)

            if self.model is None or self.model.is_stale(current, anderson is None):
                unfinished = np.flatnonzero(distance >= min(farthest, 1))
                lane = unfinished[len(unfinished) // 2]
                self.model = anderson = None
                self.model = Model(objective, local, terms, current, lane, self.experience)
            if anderson is None:
                anderson = Anderson(terms, len(alphas), objective.outputs)
                allowed = _allowed_violation(found, current, tol)
            if self.l1_ratio:
                slack = 1 if self.l1_ratio == 1 else _NET_SLACK / 2
                target = caution * alphas * np.minimum(slack * allowed, tol**0.5 / 4)
            else:
                target = caution * tol * np.sqrt(found.objective) / 10
            *proposal, sweeps = self.model.minimise(current, alphas, target, tol, budget)
            budget, is_settled = budget - sweeps, False
            if objective.is_quadratic:
                current = Iterate.at(local, *proposal)
                found = self.certify(terms, alphas, current)
            else:
                current, found = self._advance(
                    local, terms, alphas, anderson, current, found, proposal
                )
            if sweeps <= 2 or (objective.is_quadratic and farthest < 100):
                caution /= 2

    def _advance(
        self,
        local: Restriction,
        terms: Terms,
        alphas: Floats,
        anderson: Anderson,
        current: Iterate,
        found: Certificate,
        proposal: Sequence[Floats],
    ) -> tuple[Iterate, Certificate]:
        """Take the accelerated step, or else the plain one, shortened until the objective falls."""
        assert self.model is not None
        size = len(terms.norm)
        start, plain = np.concatenate(current[:2], axis=1), np.concatenate(proposal, axis=1)
        if not np.isfinite(plain.sum()):  # Rounding has left the model without a minimum.
            plain = np.where(np.isfinite(plain.sum(axis=1, keepdims=True)), plain, start)
        trial = anderson.mix(start, plain)
        ceiling = found.objective * (1 + 1e-12)
        length = 1.0 if anderson.steps_taken > 1 else 0.5
        while True:
            coefs, intercepts = trial[:, :size].copy(), trial[:, size:]
            reached = Iterate.at(local, coefs, intercepts)
            proof = self.certify(terms, alphas, reached)
            worse = ~(proof.objective <= ceiling)
            if worse.any():
                worse &= ~(
                    proof.objective <= ceiling + self.objective.noise(*current[:2], terms.norm)
                )
            if not worse.any() or length == 0:
                return reached, proof
            length *= length > 1e-12
            trial[worse] = plain[worse] + (1 - length) * (start[worse] - plain[worse])
            length /= 3
            self.model.steps += 2  # A model that misleads is soon replaced.


def _allowed_violation(found: Certificate, current: Iterate, tol: float) -> Floats:
    """The relative breach v of the optimality conditions that leaves a gap of about tol / 2.

    It costs v times the penalty, and the lesser of v times the loss and v^2 times Pearson's sum.
    """
    loss, allowed = current.point.loss, tol / 2 * found.objective + 1e-300
    penalty = found.objective - loss
    curved = penalty + np.sqrt(penalty**2 + 4 * allowed * np.minimum(current.point.pearson, 1e100))
    return np.maximum(tol / 2, np.minimum(2 * allowed / (curved + 1e-300), 1e-4))
